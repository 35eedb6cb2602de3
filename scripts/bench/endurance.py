#!/usr/bin/env python3
"""Arrays of more than 2^32 elements, and whether memory and descriptors stay flat over a long run.

It needs 40 GB of scratch.
"""

import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import h5py
import numpy as np
import workloads
from common import MIB, Spillway, Targets, run_cases

ROWS, COLUMNS = 70_000, 65_536
MINUTES = 20
MOST_GROWTH = 4 * MIB


def marked_array(folder: Path) -> Path:
    """Zeros, but for the rows that lie wholly past element 2^32, which are of class 1. The file is sparse."""
    values = np.lib.format.open_memmap(folder / "x.npy", "w+", np.uint8, (ROWS, COLUMNS))
    values[COLUMNS:] = 255
    values.flush()
    np.save(folder / "y.npy", (np.arange(ROWS) >= COLUMNS).astype(np.uint8))
    return folder / "x.npy"


def large_training(spillway: Spillway, folder: Path, targets: Targets) -> None:
    x, y = marked_array(folder), folder / "y.npy"
    data = ["--x", x, "--y", y, "--test-x", x, "--test-y", y]
    run = spillway.train(*data, "--model", "linear 2", "--epochs", 1, "--lr", 0.01, "--ram", "256MiB")
    targets.report(f"accuracy: {run.result['test_accuracy']}", "1", run.result["test_accuracy"] == 1)
    targets.report_rss(run)


def large_expression(spillway: Spillway, folder: Path, targets: Targets) -> None:
    run = spillway.run(
        "compute", "a[::-1] > 0", f"a={marked_array(folder)}", "--out", folder / "out.npy", "--ram", "128MiB"
    )
    counts = np.load(folder / "out.npy", "r").sum(1)
    expected = np.where(np.arange(ROWS) < ROWS - COLUMNS, COLUMNS, 0)
    targets.report(f"wrong rows: {np.count_nonzero(counts != expected)}", "0", bool((counts == expected).all()))
    targets.report_rss(run)
    stats = spillway.run("stats", folder / "x.npy", "--ram", "128MiB").result
    is_right = stats["count"] == ROWS * COLUMNS and abs(stats["mean"] - 255 * (1 - COLUMNS / ROWS)) < 1e-9
    targets.report(f"stats: {stats['count']} values, mean {stats['mean']:.6f}", "exact", is_right)


def large_simulation(spillway: Spillway, folder: Path, targets: Targets) -> None:
    """Heat is conserved, and a cosine wave is its own mirror image, so the last planes must be the first ones."""
    job = ["heat", "--grid", "1024x1024x4200", "--steps", 2, "--checkpoint-every", "never", "--scratch", folder]
    run = spillway.simulate(*job, "--out", folder / "heat.nc", "--ram", "1GiB")
    targets.report(f"mass drift: {run.result['mass_drift']:.1e}", "1e-6", run.result["mass_drift"] < 1e-6)
    with h5py.File(folder / "heat.nc") as file:
        first, last = file["temperature"][-1, :100], file["temperature"][-1, -100:][::-1]
    difference = float(np.abs(first - last).max() / np.abs(first).max())
    targets.report(f"the ends differ by {difference:.1e}", "1e-6", difference < 1e-6)
    targets.report_rss(run)


def watch(process: subprocess.Popen[bytes]) -> tuple[int, int]:
    """Its resident bytes and open descriptors."""
    pages = int(Path(f"/proc/{process.pid}/statm").read_text().split()[1])
    return pages * 4096, len(list(Path(f"/proc/{process.pid}/fd").iterdir()))


def long_run(spillway: Spillway, folder: Path, targets: Targets) -> None:
    """Both jobs spill and keep checkpoints. The last quarter of the time is compared with the second."""
    training = [*workloads.random_samples(folder, (100_000, 784)), "--model", "mlp:2048,2048", "--epochs", 10**6]
    simulation = ["simulate", "thermal", "--grid", "128x512x32", "--steps", 10**5, "--every", 60, "--variables", "w"]
    common = ["--ram", "32MiB", "--threads", 1, "--checkpoint-every", "20s", "--scratch", folder, "--quiet"]
    jobs = {"training": [*training, "--lr", 1e-5], "simulation": simulation}
    processes = {
        name: subprocess.Popen([str(word) for word in (spillway.binary, *job, *common, "--out", folder / name)])
        for name, job in jobs.items()
    }
    seen: dict[str, list[tuple[int, int]]] = {name: [] for name in jobs}
    try:
        for _ in range(60 * MINUTES):
            time.sleep(1)
            for name, process in processes.items():
                if process.poll() is not None:
                    sys.exit(f"the {name} ended early")
                seen[name].append(watch(process))
    finally:
        for process in processes.values():
            process.terminate()
    for name, process in processes.items():
        targets.report(f"{name} ran until it was stopped, with the status {process.wait()}", "75", process.wait() == 75)
        _, early, _, late = np.array(seen[name]).reshape(4, -1, 2)
        rss = early[:, 0].max(), late[:, 0].max()
        targets.report(f"RSS: {rss[0] / MIB:.1f}, then {rss[1] / MIB:.1f} MiB", "flat", rss[1] <= rss[0] + MOST_GROWTH)
        descriptors = early[:, 1].min(), late[:, 1].min()
        targets.report(
            f"descriptors between checkpoints: {descriptors[0]}, then {descriptors[1]}",
            "flat",
            descriptors[1] <= descriptors[0],
        )


CASES: dict[str, Callable[[Spillway, Path, Targets], None]] = {
    "large-training": large_training,
    "large-expression": large_expression,
    "large-simulation": large_simulation,
    "long-run": long_run,
}

if __name__ == "__main__":
    sys.exit(run_cases(__doc__, CASES))
