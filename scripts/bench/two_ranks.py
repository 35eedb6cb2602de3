#!/usr/bin/env python3
"""Two MPI ranks of one thread against one, and how soon a killed rank ends its job. It needs Open MPI's mpirun."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import median

import workloads
from common import Spillway, Targets, run_cases, with_range
from workloads import Arguments

ROUNDS = 7
LEAST_SPEED_UP = 1.7
MOST_SECONDS_TO_END = 5
MPIRUN = ["mpirun", "--allow-run-as-root", "--quiet", "-n", "2"]
Halves = Callable[[Path], tuple[Arguments, Arguments]]


def atmosphere(folder: Path) -> tuple[Arguments, Arguments]:
    job = ["simulate", "thermal", "--steps", 12, "--scratch", folder]
    return [*job, "--grid", "256x512x64"], [*job, "--grid", "256x256x64"]


def wide_mlp(folder: Path) -> tuple[Arguments, Arguments]:
    job = workloads.wide_mlp(folder, steps=3)
    return job, [*job, "--batch", 512, "--steps", 3]


def speed_up(write: Halves, rounds: int, spillway: Spillway, folder: Path, targets: Targets) -> None:
    """Two jobs of half the work, side by side and without messages, show what the two cores can give."""
    whole, half = ([*job, "--threads", 1] for job in write(folder))
    launched = replace(spillway, launcher=MPIRUN)
    alone, shared, apart = [], [], []
    for _ in range(rounds):
        alone.append(spillway.run(*whole).step_seconds)
        shared.append(launched.run(*whole).step_seconds)
        with ThreadPoolExecutor() as pool:
            apart.append(max(pool.map(lambda job: spillway.run(*job).step_seconds, [half, half])))
    gains, limits = ([one / two for one, two in zip(alone, times, strict=True)] for times in (shared, apart))
    print(f"a step: {median(alone):.3g} s, and {median(shared):.3g} s; unconnected halves: {with_range(limits, '.2f')}")
    targets.report(f"{with_range(gains, '.2f')} times as fast", str(LEAST_SPEED_UP), median(gains) >= LEAST_SPEED_UP)


def within_budget(spillway: Spillway, folder: Path, targets: Targets) -> None:
    """The peak RSS of mpirun is that of its largest child."""
    for job, ram in [(atmosphere(folder)[0], "24MiB"), (wide_mlp(folder)[0], "128MiB")]:
        targets.report_rss(replace(spillway, launcher=MPIRUN).run(*job, "--ram", ram))


def kill(spillway: Spillway, folder: Path, targets: Targets) -> None:
    job = [spillway.binary, *atmosphere(folder)[0], "--steps", 10**6, "--out", folder / "run.nc", "--resume", "--quiet"]
    seconds = []
    for attempt in range(ROUNDS):
        with subprocess.Popen([*MPIRUN, *map(str, job)]) as launcher:
            time.sleep(2)
            ranks = Path(f"/proc/{launcher.pid}/task/{launcher.pid}/children").read_text().split()
            os.kill(int(ranks[attempt % 2]), signal.SIGKILL)
            killed = time.monotonic()
        seconds.append(time.monotonic() - killed)
    targets.report(
        f"ended after {with_range(seconds, '.1f')} s", str(MOST_SECONDS_TO_END), max(seconds) <= MOST_SECONDS_TO_END
    )


CASES: dict[str, Callable[[Spillway, Path, Targets], None]] = {
    "atmosphere": partial(speed_up, atmosphere, 3 * ROUNDS),
    "wide-mlp": partial(speed_up, wide_mlp, ROUNDS),
    "memory": within_budget,
    "kill": kill,
}

if __name__ == "__main__":
    sys.exit(run_cases(__doc__, CASES))
