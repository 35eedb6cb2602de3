# shellcheck shell=bash
# Decides which CUDA a build gets.

has_card() {
  [[ -e /dev/nvidiactl || -e /usr/lib/wsl/lib/libcuda.so.1 ]] || nvidia-smi -L &>/dev/null ||
    grep -qsx 0x10de /sys/class/drm/card*/device/vendor
}

find_nvcc() { PATH=$PATH:/usr/local/cuda/bin command -v nvcc; }

major_version_of() { "$1" --version | sed -n 's/.*release \([0-9]*\)\..*/\1/p'; }

# CUDA 13 needs driver 580 or later, and dropped every card before compute capability 7.5.
cards_run_cuda_13() {
  nvidia-smi --query-gpu=driver_version,compute_cap --format=csv,noheader 2>/dev/null |
    awk -F, '$1 + 0 < 580 || $2 + 0 < 7.5 { unfit = 1 } END { exit unfit || NR == 0 }'
}

# choose_cuda auto|12|13|none prints "none", or the major version and then the path of nvcc or "fetch".
choose_cuda() {
  local wanted=$1 nvcc major=0
  if nvcc=$(find_nvcc); then major=$(major_version_of "$nvcc"); fi
  if [[ $wanted == auto ]]; then
    if has_card; then
      if ((major >= 13)) && cards_run_cuda_13; then wanted=$major; else wanted=12; fi
    elif ((major >= 12)); then
      wanted=$major
    else
      wanted=none
    fi
  fi
  case $wanted in
    none) echo none ;;
    "$major") echo "$major $nvcc" ;;
    *) echo "$wanted fetch" ;;
  esac
}
