#!/usr/bin/env bash
# Runs tests in builds without CUDA that Clang has instrumented.
set -euo pipefail
source "$(dirname "$0")/lib/common.sh"

usage() {
  cat <<EOF
Usage: scripts/sanitize.sh address | thread | fuzz [SECONDS [PARSER...]]

  address  The C++ tests, but for seven long ones, under AddressSanitizer and UBSan.
  thread   Those of the executor and the loader under ThreadSanitizer.
  fuzz     Each parser under libFuzzer: briefly and with a fixed seed, or for so many seconds. Inputs that it finds are
           kept in build-address/fuzz.

Set CXXFLAGS=-g for line numbers in the traces. The build then takes longer.
EOF
}

# build_with SANITIZER TARGET
build_with() {
  apt_install "${sanitizer_packages[@]}" || fail "this needs Debian or Ubuntu, and root"
  cmake -B "build-$1" -G Ninja --log-level=WARNING -DSPILLWAY_SANITIZE="$1" -DSPILLWAY_CUDA=OFF -DSPILLWAY_MPI=OFF \
    -DCMAKE_C_COMPILER=clang-14 -DCMAKE_CXX_COMPILER=clang++-14 -DCMAKE_BUILD_TYPE=None \
    -DCMAKE_CXX_FLAGS="-march=native ${CXXFLAGS:-}" >/dev/null
  build "build-$1" --target "$2" | { grep -v '^\[' || true; }
}

fuzz() {
  local program=$PWD/build-address/bin/spillway_fuzz kept=$PWD/build-address/fuzz
  local parsers=("${@:2}") parser length status=0
  work=$(mktemp -d)
  trap 'rm -rf "$work"' EXIT
  ((${#parsers[@]} > 0)) || mapfile -t parsers < <(cd "$work" && "$program")
  ((${#parsers[@]} > 0)) || fail "the fuzzer does not start"
  for parser in "${parsers[@]}"; do
    length=(-seed=1 -runs=2000)
    [[ $parser != *checkpoint && $parser != observations ]] || length=(-seed=1 -runs=100) # Each is a whole job.
    [[ -z ${1:-} ]] || length=(-max_total_time="$1")
    mkdir -p "$kept/$parser" "$work/$parser"
    (cd "$work/$parser" && SPILLWAY_FUZZ=$parser "$program" "${length[@]}" -timeout=20 -malloc_limit_mb=512 \
      -artifact_prefix="$kept/$parser-" "$kept/$parser") &>"$kept/$parser.log" || status=1
    say "$parser: $(grep '^Done' "$kept/$parser.log" || grep -v '^#' "$kept/$parser.log")"
  done
  return "$status"
}

export UBSAN_OPTIONS=print_stacktrace=1 KMP_BLOCKTIME=0 GOMP_SPINCOUNT=4000
case ${1:-} in
  address)
    build_with address spillway_tests
    # These repeat at length what others do briefly, and would take minutes each.
    long='*ARelay*:*DiskTrafficFalls*:*ALargerRun*:*BenchMeasures*:*FourPointsConverges*:*AnyPartCutOff*:*RandomPlans*'
    build-address/bin/spillway_tests --gtest_filter="-*gpu_*:$long" --gtest_brief=1
    ;;
  thread)
    build_with thread spillway_thread_tests
    TSAN_OPTIONS="halt_on_error=1 ignore_noninstrumented_modules=1" \
      build-thread/bin/spillway_thread_tests --gtest_filter='-*gpu_*' --gtest_brief=1
    ;;
  fuzz)
    build_with address spillway_fuzz
    fuzz "${@:2}"
    ;;
  *) usage && [[ ${1:-} == -h || ${1:-} == --help ]] ;;
esac
