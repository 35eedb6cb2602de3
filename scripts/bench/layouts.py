#!/usr/bin/env python3
"""Runs the same jobs on one array in each layout, and compares the CPU time that they take.

Each figure is user plus system time, as a ratio to the best layout with the same compression. It needs 2 GB of scratch.
"""

import resource
import sys
from functools import partial
from pathlib import Path

import h5py
import netCDF4
import numpy as np
from common import MIB, Run, Spillway, Targets, run_cases
from numpy.typing import NDArray

SHAPE = (365, 241, 480)  # A year of daily maps at 0.75 degrees.
CHUNKS = {"maps": (1, 241, 480), "series": (365, 10, 10), "bricks": (46, 31, 60)}
MOST_RATIO = 3
JOBS = {
    "mean 0": ["mean(a, 0)", "--out", "out.npy"],
    "mean 1": ["mean(a, 1)", "--out", "out.npy"],
    "mean 2": ["mean(a, 2)", "--out", "out.npy"],
    "column": ["a[:, :, 7]", "--out", "out.npy"],
    "transpose": ["a.T", "--out", "out.npy"],
    "rechunk": ["a", "--out", "out.h5:a", "--chunks", "365,10,10"],
}


def write_layouts(folder: Path, a: NDArray[np.float32], compressed: bool) -> dict[str, str]:
    """Gives the name of each layout's array."""
    gzip = {"compression": "gzip", "compression_opts": 1, "shuffle": True} if compressed else {}
    names = {}
    if not compressed:
        for order in "CF":
            np.save(folder / f"{order}.npy", np.asarray(a, order="F" if order == "F" else "C"))
            names[f"npy {order}"] = f"{folder}/{order}.npy"
    for name, chunks in (CHUNKS if compressed else {"contiguous": None, **CHUNKS}).items():
        with h5py.File(folder / f"{name}.h5", "w") as file:
            file.create_dataset("a", data=a, chunks=chunks, **gzip)
        names[f"HDF5 {name}"] = f"{folder}/{name}.h5:a"
    for day, field in enumerate(a):
        with netCDF4.Dataset(folder / f"day{day:03}.nc", "w") as file:
            for axis, length in zip(("time", "y", "x"), (1, *field.shape), strict=True):
                file.createDimension(axis, length)
            time = file.createVariable("time", "f8", ("time",))
            time.units = "days since 2021-01-01"
            time[:] = day
            file.createVariable("a", "f4", ("time", "y", "x"), zlib=compressed, complevel=1)[0] = field
    return names | {"365 files": f"{folder}/day*.nc:a"}


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(spillway: Spillway, folder: Path, job: list[str], array: str, budget: int) -> tuple[float, Run]:
    words = [folder / word if word.startswith("out.") else word for word in job]
    for old in folder.glob("out.*"):
        old.unlink()
    before = cpu_seconds()
    run = spillway.run("compute", words[0], f"a={array}", *words[1:], "--ram", budget, "--scratch", folder)
    return cpu_seconds() - before, run


def compare(compressed: bool, spillway: Spillway, folder: Path, targets: Targets) -> None:
    a = np.random.default_rng(0).normal(280, 10, SHAPE).round(1).astype(np.float32)
    layouts = write_layouts(folder, a, compressed)
    for budget in (1024 * MIB, a.nbytes // 4):
        print(f"{f'--ram {budget // MIB}M':16}", *(f"{name:>9}" for name in JOBS))
        cells = {
            name: [measure(spillway, folder, job, array, budget) for job in JOBS.values()]
            for name, array in layouts.items()
        }
        seconds = np.array([[cpu for cpu, _ in row] for row in cells.values()])
        ratios = seconds / seconds.min(0)
        for name, row in zip(layouts, ratios, strict=True):
            print(f"{name:16}", *(f"{ratio:9.1f}" for ratio in row))
        print(f"{'best, seconds':16}", *(f"{best:9.3f}" for best in seconds.min(0)))
        for name, worst in zip(JOBS, ratios.max(0), strict=True):
            targets.report(f"{name}: at worst {worst:.1f} times the best", str(MOST_RATIO), worst <= MOST_RATIO)
        targets.report_rss(max((run for row in cells.values() for _, run in row), key=lambda run: run.peak_rss))


if __name__ == "__main__":
    sys.exit(run_cases(__doc__, {"plain": partial(compare, False), "gzip": partial(compare, True)}))
