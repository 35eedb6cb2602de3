#!/usr/bin/env bash
# Makes a .deb, and a wheel that holds all the libraries it needs, in dist/ or in the folder that is named.
set -euo pipefail
out=$(realpath -m -- "${1:-$(dirname "$0")/../dist}")
source "$(dirname "$0")/lib/common.sh"

[[ ${1:-} != -* ]] || usage_is "[FOLDER]" "$1"
scripts/setup.sh
use_toolchain
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$out"

if grep -qs '^apt' "$toolchain/choice" && apt_install dpkg-dev file; then
  cpack --config build/CPackConfig.cmake -B "$work/deb" >/dev/null
  mv "$work"/deb/*.deb "$out"
else
  say "The .deb is left out, since it needs a build on Debian's own libraries"
fi

# The wheel is built as build/ is. auditwheel gives its libraries names of their own, which no other package has.
# An MPI in it would suit no launcher but its own.
settings=(--config-settings=cmake.define.SPILLWAY_MPI=OFF)
for name in SPILLWAY_CUDA CMAKE_PREFIX_PATH CUDAToolkit_ROOT CMAKE_{C,CXX,CUDA,CUDA_HOST}_COMPILER; do
  value=$(sed -n "s/^$name:[A-Z]*=//p" build/CMakeCache.txt)
  [[ -z $value ]] || settings+=("--config-settings=cmake.define.$name=$value")
done
use_python auditwheel patchelf wheel
python -m pip wheel --quiet --no-deps --wheel-dir "$work" --config-settings=build-dir=build-wheel "${settings[@]}" .
LD_LIBRARY_PATH=$toolchain/conda/lib auditwheel repair --wheel-dir "$work/repaired" "$work"/*.whl 2>"$work/log" ||
  fail "$(tail "$work/log")"

# Each library that auditwheel took in needs its notice. It has renamed libzip.so.4.2 to libzip-CHECKSUM.so.4.2.
python -m wheel unpack --dest "$work/unpacked" "$work"/repaired/*.whl >/dev/null
unpacked=$(echo "$work"/unpacked/*)
bundled=()
while read -r library; do
  name=$(basename "$(realpath "$library")")
  if compgen -G "$unpacked/spillway.libs/${name%%.*}-*" >/dev/null; then bundled+=("$library"); fi
done < <(LD_LIBRARY_PATH=$toolchain/conda/lib ldd build-wheel/lib/{libspillway.so.0,spillway/*.so} | library_paths)
scripts/lib/notices.sh "$unpacked"/*.data/data/share/doc/spillway/notices "${bundled[@]}"
python -m wheel pack --dest-dir "$out" "$unpacked" >/dev/null
say "Made $(cd "$out" && echo spillway*) in $out"
