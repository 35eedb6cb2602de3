#!/usr/bin/env bash
# Builds Spillway and runs its tests. Options are those of setup.sh.
set -euo pipefail
source "$(dirname "$0")/lib/common.sh"

scripts/setup.sh "$@"
[[ " $* " != *" -h "* && " $* " != *" --help "* ]] || exit 0
use_toolchain
build build
ctest --test-dir build --output-on-failure --no-tests=error

use_python --requirement tests/requirements.txt
python -m pytest
