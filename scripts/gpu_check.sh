#!/usr/bin/env bash
# Runs the GPU tests and a short benchmark, and prints a table. That needs nothing but bash and coreutils.
# With Python it then races PyTorch and cuBLASXt.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
started_in=$PWD

usage() {
  cat <<EOF
Usage: gpu_check.sh [--managed] [--no-peers] [--bundle [FILE.tar.gz]]

  --managed   Check Unified Memory too, with and without hints. Leave it out on a card that others use.
  --no-peers  Leave out the races, which take some minutes and 10 GB in \$TMPDIR. \$PYTHON runs them.
  --bundle    Check nothing; pack this script and the programs for a machine that has only a driver and cuBLAS.
EOF
}

modes=(explicit) bundle='' peers=yes race_options=(--rounds 2)
while (($# > 0)); do
  case $1 in
    --managed) modes=(explicit managed) race_options+=(--managed) ;;
    --no-peers) peers= ;;
    --bundle)
      bundle=$here/../build/spillway-gpu-check.tar.gz
      if [[ ${2:--} != -* ]]; then bundle=$(realpath -m "$2") && shift; fi
      ;;
    -h | --help) usage && exit ;;
    *) usage >&2 && exit 2 ;;
  esac
  shift
done
if ((${#modes[@]} == 1)); then
  export SPILLWAY_GPU_MEMORY=explicit
elif [[ ${SPILLWAY_GPU_MEMORY:-} == explicit ]]; then
  echo "gpu_check.sh: SPILLWAY_GPU_MEMORY=explicit rules managed memory out; leave out --managed" >&2
  exit 2
fi

if [[ -x $here/spillway_tests ]]; then
  bin=$here
else
  source "$here/lib/common.sh"
  [[ -f build/CMakeCache.txt ]] || scripts/setup.sh
  use_toolchain
  if have cmake; then build build >&2; fi
  bin=$PWD/build/bin
  if [[ -n $bundle ]]; then exec scripts/lib/bundle.sh "$bundle"; fi
  cd "$started_in"
fi

work=$(mktemp -d "${TMPDIR:-/var/tmp}/spillway-gpu-check.XXXXXX")
trap 'rm -rf "$work"' EXIT
status=0

# field NAME FILE prints the first value of that name in a JSON summary.
field() { grep -o "\"$1\":\(\"[^\"]*\"\|[^,}]*\)" "$2" | sed -n '1s/^[^:]*:"\?\([^"]*\)"\?$/\1/p'; }
scaled() { awk -v value="$1" -v unit="$2" 'BEGIN { printf "%.2f", value / unit }'; }
row() { printf '%-58s %s\n' "$1" "$2" >>"$work/table"; }

# verdict LABEL COMMAND...
verdict() {
  if "${@:2}" >&2; then row "$1" passed; else row "$1" FAILED && status=1; fi
}

# random_npy FILE SHAPE RANGE writes bytes from that range of tr's.
random_npy() {
  printf '\x93NUMPY\x01\x00\x76\x00%-117s\n' "{'descr': '|u1', 'fortran_order': False, 'shape': ($2,), }" >"$1"
  head -c "$((${2//,/*}))" < <(LC_ALL=C tr -dc "$3" </dev/urandom) >>"$1"
}

# timed LABEL NAME COMMAND... runs a job, keeping its result as NAME unless that is empty.
timed() {
  if "$bin/spillway" "${@:3}" --device cuda --json --quiet ${2:+--out "$work/$2"} >"$work/summary"; then
    row "$1" "$(scaled "$(field step_seconds "$work/summary")" 1e-3) ms a step"
  else
    row "$1" FAILED && status=1
  fi
}

"$bin/spillway" doctor --device cuda --bench --vram 320MiB --json >"$work/doctor"
grep -o '"gpus":.*' "$work/doctor" >"$work/gpus"
row "Card" "$(field name "$work/gpus")"
row "Build" "$("$bin/spillway" --version)"
row "float32 matmul" "$(scaled "$(field gpu_matmul_flops "$work/doctor")" 1e9) GFLOP/s"
for rate in gpu_memory to_device from_device; do
  row "Bandwidth: ${rate/_/ }" "$(scaled "$(field "${rate}_bytes_per_second" "$work/doctor")" 1e9) GB/s"
done

# A slow device gets less work, to keep within the time.
flops=$(field gpu_matmul_flops "$work/doctor")
if awk -v flops="$flops" 'BEGIN { exit flops < 1e12 }'; then
  width=4096 batch=1024 steps=24 scarce=(--vram 192MiB)
  weather=(simulate thermal --grid 256x2048x128 --steps 48) weather_vram=192MiB
  convnet=resnet18 side=224 samples=32 context=1024 gpt2='{"model_type": "gpt2"}' model_vram=512MiB
else
  peers=
  width=1024 batch=8 steps=2 scarce=(--vram 48MiB --tile 1MiB)
  weather=(simulate thermal --grid 64x256x32 --steps 2) weather_vram=48MiB
  convnet='conv 8 3, batchnorm, relu, maxpool 2, flatten, linear 10' side=16 samples=8 context=16 model_vram=48MiB
  gpt2='{"model_type": "gpt2", "vocab_size": 256, "n_embd": 32, "n_head": 2, "n_layer": 1}'
fi
random_npy "$work/x.npy" "$((batch * steps)),784" '\000-\377'
random_npy "$work/y.npy" "$((batch * steps))" '\000-\011'
random_npy "$work/images.npy" "$((samples * steps)),3,$side,$side" '\000-\377'
random_npy "$work/labels.npy" "$((samples * steps))" '\000-\011'
random_npy "$work/tokens.npy" "$((2 * context * steps + 1))" '\000-\377'
echo "$gpt2" >"$work/config.json"
images=(--x "$work/images.npy" --y "$work/labels.npy" --model "$convnet" --loss cross-entropy --batch "$samples")
tokens=(--tokens "$work/tokens.npy" --model "$work" --context "$context" --batch 2 --lr 1e-4)

# compare_budgets MODE LABEL OPTION... times a model in float32 under two budgets, and in TF32.
compare_budgets() {
  local job=(train "${@:3}" --epochs 1 --gpu-memory "$1" --force)
  timed "$1: $2" ample "${job[@]}"
  timed "$1: the same with --vram $model_vram" scarce "${job[@]}" --vram "$model_vram"
  verdict "$1: same weights under both budgets" cmp "$work"/{ample,scarce}/model.safetensors
  timed "$1: the same in TF32" "" "${job[@]}" --precision tf32
}

training=(train --x "$work/x.npy" --y "$work/y.npy" --loss cross-entropy --epochs 1)
wide=("${training[@]}" --model "mlp:$width,$width,$width,$width,$width" --batch "$batch" "${scarce[@]:2}")

for mode in "${modes[@]}"; do
  verdict "$mode: tests" env SPILLWAY_TEST_GPU=required "$bin/spillway_tests" --gtest_filter="*gpu_$mode*" --gtest_brief=1
  timed "$mode: mlp:128,64, batch 64" "" "${training[@]}" --model mlp:128,64 --batch 64 --gpu-memory "$mode"
  timed "$mode: 5 layers of $width, batch $batch" "ample-$mode" "${wide[@]}" --gpu-memory "$mode"
  timed "$mode: the same with ${scarce[*]:0:2}" "scarce-$mode" "${wide[@]}" --gpu-memory "$mode" "${scarce[@]:0:2}"
  verdict "$mode: same weights under both budgets" cmp "$work"/{ample,scarce}-"$mode"/model.safetensors
  compare_budgets "$mode" "${convnet%%,*}, $samples images of ${side}x$side" "${images[@]}"
  compare_budgets "$mode" "GPT-2, 2 sequences of $context" "${tokens[@]}"
  timed "$mode: atmosphere, ${weather[3]}" "" "${weather[@]}" --gpu-memory "$mode"
  timed "$mode: the same with --vram $weather_vram" "" "${weather[@]}" --gpu-memory "$mode" --vram "$weather_vram"
done

cat "$work/table"
if [[ -n $peers ]]; then
  python=${PYTHON:-python3}
  if "$python" -c 'import h5py, numpy' 2>/dev/null && type -P time >/dev/null; then
    "$python" "$here/bench/versus_gpu_peers.py" --spillway "$bin/spillway" --scratch "$work" "${race_options[@]}" || status=1
  else
    echo "The races with peers were left out; they need GNU time, and NumPy and h5py in $python." >&2
  fi
fi
exit "$status"
