#!/usr/bin/env python3
"""Races a Numba rule under spillway.evolve, on a cold grid of 8 times the budget, against its own loop in memory."""

import argparse
import statistics
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numba
import numpy as np
import spillway
from common import MIB, Targets, cool, with_range
from numpy.typing import NDArray

Field = NDArray[np.float32]


@numba.njit
def diffuse_into(u: Field, new: Field) -> Field:
    for i in range(new.shape[0]):
        for j in range(u.shape[1] - 2):
            around = u[i, j + 1] + u[i + 2, j + 1] + u[i + 1, j] + u[i + 1, j + 2]
            new[i, j] = u[i + 1, j + 1] + np.float32(0.2) * (around - np.float32(4) * u[i + 1, j + 1])
    return new


@numba.njit
def diffuse(u: Field) -> Any:
    return diffuse_into(u, np.empty((u.shape[0] - 2, u.shape[1] - 2), np.float32))


def wrap_round(padded: Field) -> Field:
    padded[0], padded[-1] = padded[-2], padded[1]
    padded[:, 0], padded[:, -1] = padded[:, -2], padded[:, 1]
    return padded


def two_buffers(u: Field, steps: int) -> Field:
    """The same kernel, rewritten so that a step neither allocates nor copies."""
    now, then = np.pad(u, 1), np.pad(u, 1)
    for _ in range(steps):
        diffuse_into(wrap_round(now), then.ravel()[now.shape[1] + 1 :][: len(u) * now.shape[1]].reshape(len(u), -1))
        now, then = then, now
    return now[1:-1, 1:-1]


def own_loop(u: Field, steps: int) -> Field:
    """It fills one padded array again and again, which is faster than np.pad."""
    padded = np.pad(u, 1)
    for _ in range(steps):
        padded[1:-1, 1:-1] = u
        u = diffuse(wrap_round(padded))
    return u


def race(folder: Path, options: Any, targets: Targets) -> None:
    start = np.random.default_rng(0).random((options.edge, options.edge), np.float32)
    np.save(folder / "start.npy", start)
    diffuse(np.pad(start[:4], 1))
    lazy = spillway.evolve(diffuse, spillway.open(folder / "start.npy"), steps=options.steps)
    seconds: dict[str, list[float]] = {"evolve": [], "own_loop": [], "two_buffers": []}
    for _ in range(options.rounds):
        cool(folder)
        job = lazy.save(folder / "out.npy", ram=start.nbytes // 8, scratch=folder, tile=options.tile)
        seconds["evolve"].append(job.seconds)
        for loop in (own_loop, two_buffers):
            began = time.perf_counter()
            expected = loop(start, options.steps)
            seconds[loop.__name__].append(time.perf_counter() - began)
    print(f"Seconds for {options.steps} steps of {start.nbytes // MIB} MiB; evolve's are from a file to a file")
    for name, times in seconds.items():
        print(f"{name}: {with_range(times, '.2f')}")
    share, of_best = (
        statistics.median(seconds[name]) / statistics.median(seconds["evolve"]) for name in list(seconds)[1:]
    )
    targets.report(f"speed: {share:.0%} of its own loop's", "at least 80%", share >= 0.8)
    print(f"speed: {of_best:.0%} of the loop over two buffers")
    same = np.array_equal(np.load(folder / "out.npy", mmap_mode="r"), expected)
    targets.report(f"bits: {'identical' if same else 'different'}", "identical", same)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scratch", default="/var/tmp", help="a folder on the disk to measure, with 2 GB free")
    parser.add_argument("--edge", type=int, default=12288, help="cells along each side of the grid")
    parser.add_argument("--steps", type=int, default=100)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--tile", help="the size of a block (default: Spillway's choice)")
    options = parser.parse_args()
    spillway.configure(quiet=True)
    targets = Targets()
    with tempfile.TemporaryDirectory(dir=options.scratch) as folder:
        race(Path(folder), options, targets)
    return targets.status


if __name__ == "__main__":
    sys.exit(main())
