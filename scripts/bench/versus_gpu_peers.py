#!/usr/bin/env python3
"""Races Spillway on a GPU against PyTorch, cuBLASXt and Unified Memory without hints. gpu_check.sh calls it."""

import argparse
import ctypes
import os
import re
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import races_with_peers
import workloads
from common import MIB, Mnist, Spillway, add_program_option
from numpy.typing import NDArray
from race import Race, Races, Rival, Track, add_race_options, run_races
from races_with_budget import AMPLE, LOADS, Load
from races_with_peers import cold

LEFT_FREE = 1024 * MIB  # A process's context takes about half of this, so no job fits in the rest.


class MadeUpDigits(Mnist):
    """As large as MNIST and as sparse, so that the check needs no data."""

    def load(self, part: str = "train") -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
        noise = np.random.default_rng(0).integers(256, size=(60000, 28, 28), dtype=np.uint8)
        return noise * (noise > 205), (np.arange(60000) % 10).astype(np.uint8)


def cuda_library(track: Track, name: str) -> str:
    version = subprocess.check_output([track.spillway.binary, "--version"], text=True)
    major = re.findall(r"CUDA (\d+)", version)[0]
    return f"lib{name}.so.{major}"


def versus_pytorch(on_any_device: Callable[[Track], Race], track: Track) -> Race:
    race = on_any_device(track)
    return replace(race, rivals=[replace(rival, target=1) for rival in race.rivals if rival.name.startswith("PyTorch")])


def versus_cublasxt(track: Track) -> Race:
    job = workloads.product(track.folder)
    peer = partial(track.peer, "cublasxt_product.py", track.folder, "--library", cuda_library(track, "cublas"))
    ways = [cold(track, peer("--block", block)) for block in (1024, 2048, 4096)]
    return Race("8192³ product", cold(track, lambda: track.spillway.run(*job).seconds), [Rival("cuBLASXt", ways, 1)])


@contextmanager
def nearly_full_card(track: Track) -> Iterator[None]:
    """The driver pages only when the card is really full, whatever --vram says."""
    runtime = ctypes.CDLL(cuda_library(track, "cudart"))
    free, total, ballast = ctypes.c_size_t(), ctypes.c_size_t(), ctypes.c_void_p()
    status = runtime.cudaMemGetInfo(ctypes.byref(free), ctypes.byref(total))
    if status or runtime.cudaMalloc(ctypes.byref(ballast), ctypes.c_size_t(max(0, free.value - LEFT_FREE))):
        sys.exit("the card could not be filled; leave out --managed if others use it")
    try:
        yield
    finally:
        runtime.cudaFree(ballast)


def versus_no_hints(load: Load, track: Track) -> Race:
    job = [*load.write(track), "--gpu-memory", "managed", "--ram", AMPLE]

    def run(hints: str) -> float:
        with nearly_full_card(track):
            return load.seconds(track.spillway.run(*job, SPILLWAY_GPU_HINTS=hints))

    rival = Rival("Unified Memory without hints", [cold(track, partial(run, "off"))], 1)
    return Race(f"{load.work}, with {LEFT_FREE // MIB} MiB of the card free", cold(track, partial(run, "on")), [rival])


PYTORCH: Races = {
    name: partial(versus_pytorch, races_with_peers.RACES[name])
    for name in ("small-mlp", "rmsprop", "wide-mlp", "gpt2", "resnet18", "hdf5", "hdf5-gzip")
}
CUBLASXT: Races = {"product": versus_cublasxt}
MANAGED: Races = {
    f"{name}-hints": partial(versus_no_hints, LOADS[name])
    for name in ("wide-mlp", "gpt2", "atmosphere", "sphere", "product")
}


def has_pytorch_for_cuda() -> bool:
    probe = "import torch, torchvision, transformers; assert torch.cuda.is_available()"
    return subprocess.run([sys.executable, "-c", probe], capture_output=True).returncode == 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_program_option(parser)
    add_race_options(parser, PYTORCH | CUBLASXT | MANAGED)
    parser.add_argument("--managed", action="store_true", help="fill the card and page; not if others use it")
    arguments = parser.parse_args()
    if not arguments.managed:
        os.environ["SPILLWAY_GPU_MEMORY"] = "explicit"
    elif os.environ.get("SPILLWAY_GPU_MEMORY") == "explicit":
        parser.error("SPILLWAY_GPU_MEMORY=explicit rules managed memory out; leave out --managed")
    races = CUBLASXT | (MANAGED if arguments.managed else {})
    if has_pytorch_for_cuda():
        races |= PYTORCH
    else:
        print("PyTorch is left out; it needs torch for CUDA, torchvision and transformers", file=sys.stderr)
    spillway = Spillway(arguments.spillway, "cuda")
    run_races(races, arguments, lambda folder: Track(spillway, folder, MadeUpDigits(Path()), []))


if __name__ == "__main__":
    main()
