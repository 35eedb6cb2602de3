#!/usr/bin/env bash
# Packs gpu_check.sh, the programs and their libraries into the archive named by the argument.
set -euo pipefail
source "$(dirname "$0")/common.sh"

programs=(spillway spillway_tests)
[[ $(build/bin/spillway --version) != *"no CUDA"* ]] || fail "this build has no CUDA; run scripts/setup.sh --cuda 12"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
top=$work/spillway-gpu-check
mkdir -p "$top"/{bin,lib/cuda,lib/glibc}
cp -r scripts/gpu_check.sh scripts/bench "$top"

for program in "${programs[@]}"; do
  strip -o "$top/bin/$program" "build/bin/$program"
  cp scripts/lib/bundled_program.sh "$top/$program"
  for library in $(ldd "build/bin/$program" | grep -o '/[^ ]*'); do
    case ${library##*/} in
      libcudart.*) cp -L "$library" "$top/lib/cuda" ;;
      libc.so.*) cp -L "${library%/*}"/{libc.so.6,libm.so.6,libdl.so.2,libpthread.so.0,librt.so.1} "$top/lib/glibc" ;;
      ld-linux* | libm.so.* | libdl.so.* | libpthread.so.* | librt.so.* | libresolv.so.*) cp -L "$library" "$top/lib/glibc" ;;
      *) cp -L "$library" "$top/lib" ;;
    esac
  done
done

tar -czf "$1" -C "$work" spillway-gpu-check
say "Wrote $(realpath "$1") ($(du -h "$1" | cut -f1)); unpack it and run spillway-gpu-check/gpu_check.sh"
