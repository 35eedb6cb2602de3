#!/usr/bin/env python3
"""Times stats on a cold file and an out-of-core product, and checks expressions under a tenth of the data.

It needs 5 GB of scratch.
"""

import json
import mmap
import os
import statistics
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from common import MIB, Spillway, Targets, drop_from_page_cache, run_cases, with_range

EXPRESSIONS = ["(a - mean(a, 0)) / std(a, 0)", "std(a, (1, 2))", "max(where(a > 1000, a, 0).T, 1)", "sum(a)"]


def sequential_rate(path: Path) -> float:
    """Direct reads of 16 MiB in order, two in flight."""
    descriptor = os.open(path, os.O_RDONLY | os.O_DIRECT)
    offsets = iter(range(0, path.stat().st_size, 16 * MIB))

    def read(buffer: mmap.mmap) -> int:
        return sum(os.preadv(descriptor, [buffer], offset) for offset in offsets)

    buffers = [mmap.mmap(-1, 16 * MIB, mmap.MAP_PRIVATE) for _ in range(2)]
    for buffer in buffers:
        buffer.madvise(mmap.MADV_HUGEPAGE)  # With small pages a virtual disk can be five times slower.
    start = time.perf_counter()
    with ThreadPoolExecutor() as pool:
        total = sum(pool.map(read, buffers))
    os.close(descriptor)
    return total / (time.perf_counter() - start)


def cold_stats(spillway: Spillway, folder: Path, targets: Targets) -> None:
    path = folder / "a.npy"
    np.save(path, np.random.default_rng(0).random(1 << 30, np.float32))
    drop_from_page_cache(path)
    rates = [(path.stat().st_size / spillway.run("stats", path).seconds, sequential_rate(path)) for _ in range(5)]
    print(
        "stats, then the disk:",
        *(with_range([rate / 1e9 for rate in side], ".2f") + " GB/s" for side in zip(*rates, strict=True)),
    )
    shares = [100 * ours / disk for ours, disk in rates]
    targets.report(f"stats: {with_range(shares, '.0f')} % of the disk's rate", "80", statistics.median(shares) >= 80)


def product(spillway: Spillway, folder: Path, targets: Targets) -> None:
    a, b = np.random.default_rng(0).standard_normal((2, 8192, 8192), np.float32)
    for name, matrix in [("a", a), ("b", b)]:
        np.save(folder / f"{name}.npy", matrix)
        drop_from_page_cache(folder / f"{name}.npy")
    job: list[object] = ["a @ b.T", f"a={folder}/a.npy", f"b={folder}/b.npy", "--scratch", folder, "--force"]
    runs, shares = [], []
    for _ in range(3):
        # With tiles this large the product is one call of oneDNN, which the trace times.
        spillway.run("compute", *job, "--tile", "128MiB", "-o", folder / "whole.npy", "--trace", folder / "trace.json")
        events = json.loads((folder / "trace.json").read_text())["traceEvents"]
        (call,) = (event for event in events if event["name"] == "matmul")
        (folder / "c.npy").unlink(missing_ok=True)
        runs.append(spillway.run("compute", *job, "--ram", "128MiB", "--out", folder / "c.npy"))
        shares.append(100 * call["dur"] / 1e6 / runs[-1].seconds)
    error = np.abs(np.load(folder / "c.npy")[::512] - a[::512].astype(float) @ b.T).max()
    rss = max(run.peak_rss for run in runs) // MIB
    print(f"product: {with_range([run.seconds for run in runs], '.1f')} s, {rss} MiB RSS, largest error {error:.1e}")
    targets.report(f"product: {with_range(shares, '.0f')} % of oneDNN's rate", "80", statistics.median(shares) >= 80)


def accuracy(spillway: Spillway, folder: Path, targets: Targets) -> None:
    a = np.random.default_rng(0).normal(1000, 1, (400, 361, 720)).astype(np.float32)
    np.save(folder / "a.npy", a)
    budget = a.nbytes // 10
    for expression in EXPRESSIONS:
        run = spillway.run(
            "compute", expression, f"a={folder}/a.npy", "--ram", budget, "-o", folder / "out.npy", "--force"
        )
        expected = eval(expression, vars(np) | {"a": a.astype(float)})
        error = np.abs(np.load(folder / "out.npy") - expected).max() / np.abs(expected).max()
        figure = f"{expression}: {run.seconds:.2f} s, error {error:.0e}, {run.peak_rss // MIB} MiB RSS"
        targets.report(
            figure, f"1e-7 and {budget // MIB + 64} MiB", error <= 1e-7 and run.peak_rss <= budget + 64 * MIB
        )


if __name__ == "__main__":
    sys.exit(run_cases(__doc__, {"stats": cold_stats, "product": product, "accuracy": accuracy}))
