#!/usr/bin/env bash
# Builds Spillway and runs its tests. Options are those of setup.sh.
set -euo pipefail
source "$(dirname "$0")/lib/common.sh"

scripts/setup.sh "$@"
[[ " $* " != *" -h "* && " $* " != *" --help "* ]] || exit 0
use_toolchain
build build
export GOMP_SPINCOUNT=${GOMP_SPINCOUNT:-4000} # As the command sets it for itself; see apps/cli/main.cpp.
(($(nproc) <= 2)) || export OMP_NUM_THREADS=2 # The tests' tight budgets have no room for more workspaces.
ctest --test-dir build --output-on-failure --no-tests=error

use_python --requirement tests/requirements.txt
python -m pytest
