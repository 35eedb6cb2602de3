#!/usr/bin/env python3
"""Runs each kind of job at one size and at ten times that, under one small budget, and compares time and memory."""

import json
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import workloads
from common import Run, Spillway, Targets, cool, run_cases
from workloads import Arguments

BUDGET = "64MiB"
MOST_GROWTH = 12.5  # Ten times, and a quarter for noise.
Writer = Callable[[Path, int], Arguments]


def samples(folder: Path, size: int) -> Arguments:
    return [*workloads.random_samples(folder, (120000 * size, 784)), "--model", "mlp:128,64", "--epochs", 1]


def layers(folder: Path, size: int, *options: object) -> Arguments:
    data = workloads.random_samples(folder, (512, 1024))
    return [*data, "--model", "mlp:" + workloads.commas([1024] * 8 * size), "--batch", 256, "--epochs", 1, *options]


def blocks(folder: Path, size: int) -> Arguments:
    job = workloads.gpt2(folder, steps=2)
    config = {"model_type": "gpt2", "n_layer": size, "vocab_size": 512}
    (folder / "config.json").write_text(json.dumps(config))
    np.save(folder / "ids.npy", np.load(folder / "ids.npy") % 512)
    return job


def table(folder: Path, size: int) -> Arguments:
    rows = np.random.default_rng(0).random((100000 * size, 8))
    np.savetxt(folder / "t.csv", rows, "%.5f", ",", header=",".join("abcdefgh"), comments="")
    data = ["train", "--x", folder / "t.csv", "--y", f"{folder}/t.csv:h", "--scratch", folder]
    return [*data, "--model", "mlp:64,64", "--epochs", 1]


def grid(case: str, shape: Callable[[int], str], steps: int, folder: Path, size: int) -> Arguments:
    return ["simulate", case, "--grid", shape(size), "--steps", steps, "--scratch", folder]


def days(folder: Path, size: int) -> Path:
    return workloads.random_array(folder / "a.npy", (200 * size, 361, 720))


def convert(folder: Path, size: int) -> Arguments:
    return ["convert", days(folder, size), folder / "out.h5", "--force"]


JOBS: dict[str, Writer] = {
    "samples": samples,
    "layers": layers,
    # Tiles so small that planning is most of the work.
    "planner": lambda folder, size: layers(folder, size, "--tile", "16KiB"),
    "images": lambda folder, size: workloads.resnet18(folder, batch=4 * size, steps=2),
    "blocks": blocks,
    "table": table,
    "heat": partial(grid, "heat", lambda size: f"512x256x{192 * size}", 32),
    "atmosphere": partial(grid, "thermal", lambda size: f"128x{384 * size}x64", 8),
    "sphere": partial(grid, "williamson6", lambda size: f"{round(1800 * size**0.5) * 2}x{round(1800 * size**0.5)}", 16),
    "stats": lambda folder, size: ["stats", days(folder, size)],
    "anomaly": lambda folder, size: workloads.anomaly(folder, 200 * size),
    "product": lambda folder, size: workloads.product(folder, round(3800 * size ** (1 / 3))),
    "convert": convert,
}


def best_run(spillway: Spillway, folder: Path, job: Arguments) -> Run:
    runs = []
    for _ in range(2):
        cool(folder)
        runs.append(spillway.run(*job, "--ram", BUDGET))
    return min(runs, key=lambda run: run.seconds)


def compare(write: Writer, spillway: Spillway, folder: Path, targets: Targets) -> None:
    small, large = (best_run(spillway, folder, write(folder, size)) for size in (1, 10))
    growth = large.seconds / small.seconds
    targets.report(
        f"{small.seconds:.2f} s, then {large.seconds:.2f} s: {growth:.1f} times",
        f"{MOST_GROWTH}",
        growth <= MOST_GROWTH,
    )
    targets.report_rss(small)
    targets.report_rss(large)


if __name__ == "__main__":
    sys.exit(run_cases(__doc__, {name: partial(compare, write) for name, write in JOBS.items()}))
