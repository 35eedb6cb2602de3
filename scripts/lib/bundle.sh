#!/usr/bin/env bash
# bundle.sh BUILD FILE packs the GPU check, the programs of a build and their libraries. Both paths are absolute.
set -euo pipefail
source "$(dirname "$0")/common.sh"
use_toolchain

folder=$1 archive=$2
most_mebibytes=${SPILLWAY_BUNDLE_MIB:-30}

# A build that was copied elsewhere would otherwise load the library of the original.
in_build() { LD_LIBRARY_PATH=$folder/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} "$@"; }

# Libraries of Unicode and of secure connections would be a third of the bundle. They serve only netCDF's requests to
# servers. In a stand-in, each of their symbols is a function that gives zero, under the version that it had.
write_stand_in() {
  local compiler symbols
  compiler=$(sed -n 's/^CMAKE_C_COMPILER:[A-Z]*=//p' "$folder/CMakeCache.txt" 2>/dev/null || true)
  symbols=$(nm --dynamic --defined-only "$1" | awk '$2 != "A" && $3 !~ /[^@]@[^@]/ { sub(/@@/, " "); print $3, $4 }')
  awk '$2 { names[$2] = names[$2] $1 ";" } END { for (version in names) print version " {" names[version] "};"
    print "STAND_IN {};" }' <<<"$symbols" >"$work/versions"
  awk 'BEGIN { print "static long zero(void) { return 0; }" } { print "long " $1 "(void) __attribute__((alias(\"zero\")));" }' \
    <<<"$symbols" |
    "${compiler:-cc}" -x c - -s -shared -fPIC -nostdlib -o "$2" \
      "-Wl,-soname,${1##*/},--version-script,$work/versions"
}

version=$(in_build "$folder/bin/spillway" --version)
[[ $version != *"no CUDA"* ]] || fail "this build has no CUDA; run scripts/setup.sh --cuda 12"
have xz || fail "packing needs xz; install xz-utils"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
top=$work/spillway-gpu-check
programs=$work/programs
# lib holds only the CUDA runtime, which the check's Python loads too. The others are for Spillway's programs alone.
mkdir -p "$top/gpu_check" "$programs"/{bin,lib,libexec/glibc}
cp scripts/gpu_check.sh "$top"
cp scripts/gpu_check/*.py "$top/gpu_check"

mkdir "$programs/python"
tar -c --exclude=__pycache__ -C apps/api/python spillway | tar -x -C "$programs/python"

for program in spillway spillway_tests; do
  strip -o "$programs/libexec/$program" "$folder/bin/$program"
  cp scripts/lib/bundled_program.sh "$programs/bin/$program"
done
strip -o "$programs/libexec/libspillway.so.0" "$folder/lib/libspillway.so.0"
needed=$(in_build ldd "$folder"/bin/spillway{,_tests} "$folder/lib/libspillway.so.0")
[[ $needed != *"not found"* ]] || fail "the programs lack libraries:" "$(grep 'not found' <<<"$needed")"
packed=()
while read -r library; do
  name=${library##*/}
  case $name in
    libcudart.*) cp -L "$library" "$programs/lib" ;;
    libc.so.*) cp -L "${library%/*}"/lib{c.so.6,m.so.6,dl.so.2,pthread.so.0,rt.so.1} "$programs/libexec/glibc" ;;
    ld-linux* | libm.so.* | libdl.so.* | libpthread.so.* | librt.so.* | libresolv.so.*)
      cp -L "$library" "$programs/libexec/glibc"
      ;;
    libicudata.* | libicuuc.* | libunistring.* | libgnutls.* | libp11-kit.* | libnettle.* | libhogweed.* | libkrb5.* | \
      libgssapi_krb5.* | libldap* | libssh2.* | librtmp.*)
      write_stand_in "$library" "$programs/libexec/$name"
      continue
      ;;
    libstdc++.* | libgomp.*) strip -o "$programs/libexec/$name" "$library" ;;
    *) cp -L "$library" "$programs/libexec" ;;
  esac
  packed+=("$library")
done < <(library_paths <<<"$needed")

# The build has the notices of what is compiled into the library. The tests have GoogleTest compiled in as well.
cp -r "$folder/share/notices" "$programs"
googletest=$(sed -n 's/^GTest_DIR:[A-Z]*=//p' "$folder/CMakeCache.txt" 2>/dev/null || true)
[[ ! -d $googletest ]] || packed+=("$googletest/GTestConfig.cmake")
scripts/lib/notices.sh "$programs/notices" "${packed[@]}"

# xz with its filter for machine code saves a third over gzip. The outer archive stays gzip, which every tar reads.
# The tests hold the library's kernels again, which a dictionary this long finds.
tar -c --owner=0 --group=0 --sort=name -C "$work" programs | xz --threads=1 --x86 --lzma2=preset=6,dict=128MiB >"$top/programs.tar.xz"
tar -c --owner=0 --group=0 -C "$work" spillway-gpu-check | gzip --fast >"$work/bundle.tar.gz"

bytes=$(stat -c %s "$work/bundle.tar.gz")
size=$(awk -v bytes="$bytes" 'BEGIN { printf "%.1f MiB", bytes / 1048576 }')
((bytes <= most_mebibytes << 20)) ||
  fail "the bundle would take $size, and may take $most_mebibytes; build for fewer cards, as with CUDAARCHS=90," \
    "or raise SPILLWAY_BUNDLE_MIB"
mkdir -p "$(dirname "$archive")"
mv "$work/bundle.tar.gz" "$archive"
say "Wrote $archive ($size); unpack it and run spillway-gpu-check/gpu_check.sh"
