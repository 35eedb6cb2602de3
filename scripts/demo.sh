#!/usr/bin/env bash
# Builds Spillway, trains on Fashion-MNIST in a third of the data's size, and draws a short simulation.
# Options are those of setup.sh.
set -euo pipefail
source "$(dirname "$0")/lib/common.sh"

scripts/setup.sh "$@"
[[ " $* " != *" -h "* && " $* " != *" --help "* ]] || exit 0

data=${FASHION_MNIST:-/usr/share/datasets/fashion-mnist}
if [[ ! -d $data ]] && ! apt_install dataset-fashion-mnist; then
  data=$toolchain/data$data
  if [[ ! -d $data ]]; then
    (cd "$toolchain" && apt-get download dataset-fashion-mnist && dpkg -x dataset-fashion-mnist_*.deb data) ||
      fail "Fashion-MNIST could not be fetched; set FASHION_MNIST to a folder with its four .gz files"
  fi
fi

say "Training on 45 MiB of images with --ram 16MiB"
build/bin/spillway train --x "$data/train-images-idx3-ubyte.gz" --y "$data/train-labels-idx1-ubyte.gz" \
  --test-x "$data/t10k-images-idx3-ubyte.gz" --test-y "$data/t10k-labels-idx1-ubyte.gz" \
  --model mlp:256,128 --epochs 5 --ram 16MiB --out build/demo --force

say "Simulating six days of an unstable jet stream"
build/bin/spillway simulate galewsky --every 4h --variables vorticity --out build/demo/jet.nc --force
build/bin/spillway render build/demo/jet.nc --out build/demo/jet.png --force --quiet >/dev/null
build/bin/spillway render build/demo/jet.nc --out build/demo/jet.gif --force --quiet >/dev/null
say "Look at build/demo/jet.gif, jet.png and curves.svg"
