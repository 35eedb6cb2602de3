#!/usr/bin/env bash
# Installs what the build needs, and builds build/bin/spillway.
set -euo pipefail
source "$(dirname "$0")/lib/common.sh"
source scripts/lib/choose_cuda.sh

usage() {
  cat <<EOF
Usage: scripts/setup.sh [--cuda auto|12|13|none] [--conda|--apt]

  --cuda   auto takes an nvcc that suits the card, and fetches CUDA 12 where there is a card and none does.
           Name a version where the card is elsewhere, as on a login node.
  --conda  Take the compiler and libraries from conda-forge, which needs no root. The default is apt where
           that is possible.

Both choices are remembered. CMAKE_ARGS in the environment is passed to CMake.
EOF
}

apt_packages=(g++ cmake ninja-build pkg-config libhdf5-dev libdnnl-dev libzip-dev libdeflate-dev zlib1g-dev
  libcli11-dev nlohmann-json3-dev libfmt-dev libgtest-dev libnetcdf-dev libpng-dev libjpeg-dev liblzf-dev libgif-dev libfreetype-dev
  fonts-dejavu-core libtomlplusplus-dev libxxhash-dev libutf8proc-dev libtbb-dev libudunits2-dev
  libhowardhinnant-date-dev libblis-serial-dev libzstd-dev libblosc-dev liblz4-dev libeccodes-dev libeigen3-dev)
conda_packages=(c-compiler cxx-compiler binutils cmake ninja pkg-config hdf5 'onednn=*=omp*' blis libzip libdeflate zlib
  cli11 nlohmann_json fmt gtest libnetcdf libpng libjpeg-turbo liblzf giflib freetype font-ttf-dejavu-sans-mono
  tomlplusplus xxhash libutf8proc tbb-devel udunits2 howardhinnant_date zstd blosc lz4-c eccodes eigen)

route=apt wanted_cuda=auto
if [[ -f $toolchain/options ]]; then read -r route wanted_cuda <"$toolchain/options"; fi
while (($# > 0)); do
  case $1 in
    --cuda) wanted_cuda=${2:-} && shift ;;
    --cuda=*) wanted_cuda=${1#*=} ;;
    --conda | --apt) route=${1#--} ;;
    -h | --help) usage && exit ;;
    *) fail "there is no option $1; see --help" ;;
  esac
  shift || true
done
[[ $wanted_cuda =~ ^(auto|12|13|none)$ ]] || fail "--cuda takes auto, 12, 13 or none"
options="$route $wanted_cuda"

read -r cuda nvcc < <(choose_cuda "$wanted_cuda")
if [[ $nvcc == fetch ]]; then
  # conda-forge's nvcc wants its own compiler, which in turn wants its own libraries.
  [[ -x $toolchain/conda/bin/nvcc ]] ||
    say "No nvcc of CUDA $cuda is installed, so it is fetched; --cuda none builds for the CPU alone"
  route=conda
fi
if [[ $route == apt ]] && ! apt_install "${apt_packages[@]}"; then
  say "apt cannot be used here, so everything comes from conda-forge"
  route=conda
fi

settings=()
if [[ $route == conda ]]; then
  [[ $cuda == none ]] || conda_packages+=("cuda-version=$cuda" cuda-nvcc cuda-cudart-dev cuda-nvtx-dev libcublas-dev)
  conda_install conda "${conda_packages[@]}"
  prefix=$toolchain/conda
  nvcc=$prefix/bin/nvcc
  settings+=(-DCMAKE_PREFIX_PATH="$prefix" -DCMAKE_C_COMPILER="$prefix/bin/cc" -DCMAKE_CXX_COMPILER="$prefix/bin/c++")
  [[ $cuda == none ]] || settings+=(-DCMAKE_CUDA_HOST_COMPILER="$prefix/bin/c++")
fi
if [[ $cuda == none ]]; then
  settings+=(-DSPILLWAY_CUDA=OFF)
else
  settings+=(-DSPILLWAY_CUDA=ON -DCUDAToolkit_ROOT="$(dirname "$(dirname "$nvcc")")" -DCMAKE_CUDA_COMPILER="$nvcc")
fi

# CMake cannot change the compilers of a configured folder.
if [[ $(cat "$toolchain/choice" 2>/dev/null) != "$route $cuda $nvcc" ]]; then rm -rf build/CMakeCache.txt build/CMakeFiles; fi
mkdir -p "$toolchain"
echo "$options" >"$toolchain/options"
echo "$route $cuda $nvcc" >"$toolchain/choice"
use_toolchain

read -ra extra_settings <<<"${CMAKE_ARGS:-}"
CMAKE_GENERATOR=Ninja cmake -B build --log-level=WARNING "${settings[@]}" "${extra_settings[@]}"
build build --target installable
say "Built build/bin/spillway: $(build/bin/spillway --version)"
