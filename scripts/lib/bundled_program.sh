#!/usr/bin/env bash
# In a bundle: runs the program of the same name with the bundle's libraries.
top=$(cd "$(dirname "$0")" && pwd)
program=$top/bin/$(basename "$0")
libraries=$top/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}:$top/lib/cuda:/usr/local/cuda/lib64

# The driver is tested with the machine's own C library, so ours is used only where that one is too old.
if LD_LIBRARY_PATH=$libraries "$top/bin/spillway" --version &>/dev/null; then
  LD_LIBRARY_PATH=$libraries exec "$program" "$@"
fi
exec "$top/lib/glibc/ld-linux-x86-64.so.2" --library-path "$top/lib/glibc:$libraries" "$program" "$@"
