#!/usr/bin/env python3
"""Scores the filters on their standard cases, and times the LETKF: against NumPy, under a tenth of its ensemble, and at
ten times the work."""

import filecmp
import statistics
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from common import MIB, Run, Spillway, Targets, cool, run_cases, with_range

MEMBERS = 40
ROUNDS = 3
SEEDS = range(5)
LORENZ96 = "lorenz96 --cycles 3000 --method"
SPARSE = "lorenz96 --cycles 3000 --size 10 --obs-stride 2 --sd 1.5 --method particle"
# The median of the seeds' errors must lie between the two numbers.
STANDARD_CASES = {
    f"{LORENZ96} enkf --members 40 --inflation 1.06": (0.20, 0.24),
    f"{LORENZ96} etkf --members 24 --inflation 1.02": (0.17, 0.20),
    f"{LORENZ96} letkf --members 7 --inflation 1.04 --rotate": (0.20, 0.24),
    f"{LORENZ96} letkf --members 7 --inflation 1.04": (0.20, 0.24),
    f"{LORENZ96} letkf --members 10 --inflation 1.04": (0.19, 0.23),
    f"{LORENZ96} etkf --members 7 --inflation 1.04": (3, 9),
    f"{LORENZ96} particle --members 100 --jitter 1.3": (3, 9),
    f"{SPARSE} --members 100 --jitter 1.3": (0, 0.55),
    f"{SPARSE} --members 800 --jitter 0.8": (0, 0.37),
    "lorenz63 --method particle --members 100 --jitter 2.4 --threshold 0.3": (0, 0.45),
    "lorenz63 --method particle --members 800 --jitter 0.9": (0, 0.35),
    "lorenz63 --method etkf --members 10 --inflation 1.02 --rotate": (0, 0.7),
}


def lorenz(spillway: Spillway, folder: Path, targets: Targets) -> None:
    for words, (low, high) in STANDARD_CASES.items():
        results = [spillway.run("assimilate", *words.split(), "--seed", seed).result for seed in SEEDS]
        errors = [result["rmse"] for result in results]
        ratio = statistics.median(result["spread"] / result["rmse"] for result in results)
        tracks = statistics.mode(result["status"] for result in results) == "tracking"
        is_sound = not tracks if low > 1 else tracks and (0.9 <= ratio <= 1.35 or not words.startswith(LORENZ96))
        targets.report(
            f"{words}: {with_range(errors, '.3f')}, spread over error {ratio:.2f}",
            f"{low} to {high}",
            low < statistics.median(errors) < high and is_sound,
        )


def sphere(spillway: Spillway, folder: Path, targets: Targets) -> None:
    twin = ["--members", 20, "--stations", 500, "--radius", "1500km", "--inflation", 1.05, "--resolution", 2.5]
    for case in (["williamson5"], ["williamson6"], ["galewsky"], ["williamson5", "--perturbation-length", "1000km"]):
        result = spillway.run("assimilate", *case, *twin).result
        figure = (
            f"{' '.join(case)}: {result['rmse']:.1f} m, spread {result['spread']:.1f}, free {result['free_rmse']:.1f}"
        )
        if len(case) == 1:
            targets.report(figure, "under a third", result["rmse"] < result["free_rmse"] / 3)
        else:
            print(figure)


def write_problem(
    folder: Path, degrees: float, observations: int, in_files: bool = False, west_of: float = 360
) -> list[object]:
    """White noise on a global grid, or on its part from Greenwich to `west_of`. Gives the options that name it."""
    random = np.random.default_rng(0)
    folder.mkdir(exist_ok=True)
    axes = {"lat": np.linspace(-90, 90, round(180 / degrees) + 1), "lon": np.arange(0, west_of, degrees)}
    values = 5500 + 10 * random.standard_normal((MEMBERS, *map(len, axes.values())), "f4")
    field = xr.DataArray(values, {"member": np.arange(MEMBERS)} | axes, name="z")
    for name, part in (
        {f"member{int(one.member)}.nc": one for one in field}.items() if in_files else [("members.nc", field)]
    ):
        part.to_netcdf(folder / name)
    columns = {
        "lat": np.degrees(np.arcsin(random.uniform(-1, 1, observations))),
        "lon": random.uniform(0, west_of, observations),
    }
    pd.DataFrame(columns | {"value": random.normal(5500, 10, observations), "sd": 5}).to_csv(
        folder / "obs.csv", index=False
    )
    return ["--ensemble", folder / ("member*.nc" if in_files else "members.nc"), "--obs", folder / "obs.csv"]


def analyse(spillway: Spillway, folder: Path, *options: object, out: str = "analysis.nc") -> Run:
    (folder / out).unlink(missing_ok=True)
    cool(folder)
    return spillway.run("assimilate", *options, "--out", folder / out, "--scratch", folder)


def versus_numpy(observations: int, spillway: Spillway, folder: Path, targets: Targets) -> None:
    job = [*write_problem(folder, 1, observations), "--radius", "900km"]
    peer = [sys.executable, Path(__file__).parent / "peers/numpy_letkf.py", "members.nc", "obs.csv", "900", "peer.nc"]
    ours, theirs = [], []
    for _ in range(ROUNDS):
        ours.append(analyse(spillway, folder, *job).seconds)
        cool(folder)
        theirs.append(float(subprocess.check_output(list(map(str, peer)), cwd=folder)))
    found, expected = (xr.load_dataarray(folder / name).values for name in ("analysis.nc", "peer.nc"))
    np.testing.assert_array_max_ulp(found, expected, 1)
    ratios = [their / our for our, their in zip(ours, theirs, strict=True)]
    targets.report(
        f"{with_range(ours, '.2f')} s against {with_range(theirs, '.2f')} s: {with_range(ratios, '.1f')} times as fast",
        "5",
        statistics.median(ratios) >= 5,
    )


def report_share(pairs: list[tuple[Run, Run]], ample_result: Path, targets: Targets) -> Run:
    """Each pair has a run in memory and one under a small budget, the best of which is returned."""
    if not filecmp.cmp(ample_result, ample_result.with_name("scarce.nc"), shallow=False):
        sys.exit("the budget has changed the answer")
    ample, scarce = (min((pair[side] for pair in pairs), key=lambda run: run.seconds) for side in (0, 1))
    share = ample.seconds / scarce.seconds
    figure = f"{ample.seconds:.2f} s, and {scarce.seconds:.2f} s under {scarce.memory['ram_budget'] / MIB:.1f} MiB"
    targets.report(f"{figure}: {share:.0%}", "85%", share >= 0.85)
    targets.report_rss(scarce)
    return scarce


def under_a_tenth(in_files: bool, spillway: Spillway, folder: Path, targets: Targets) -> None:
    job = [*write_problem(folder, 0.25, 5000, in_files), "--radius", "500km"]
    size = MEMBERS * 721 * 1440 * 4
    pairs = [
        (analyse(spillway, folder, *job), analyse(spillway, folder, *job, "--ram", size // 10, out="scarce.nc"))
        for _ in range(ROUNDS)
    ]
    scarce = report_share(pairs, folder / "analysis.nc", targets)
    reads = scarce.memory["disk_read"] / size
    targets.report(f"read {reads:.2f} times, counting the unused ends of pages", "twice", reads <= 2)


def model_under_a_tenth(words: str, spillway: Spillway, folder: Path, targets: Targets) -> None:
    job = [*words.split(), "--members", 20, "--mean-only", "--variables", "height", "--scratch", folder, "--force"]
    pairs: list[tuple[Run, Run]] = []
    for _ in range(ROUNDS):
        ample = spillway.run(*job, "--out", folder / "ample.nc")
        pairs.append(
            (ample, spillway.run(*job, "--out", folder / "scarce.nc", "--ram", ample.result["state_bytes"] // 10))
        )
    report_share(pairs, folder / "ample.nc", targets)


def scaling(spillway: Spillway, folder: Path, targets: Targets) -> None:
    problems = {
        "the start": (0.5, 2000, 36),
        "ten times the cells": (0.5 / 10**0.5, 2000, 36),
        "ten times the area, with its observations": (0.5, 20000, 360),
    }
    seconds: list[float] = []
    for name, (degrees, observations, west_of) in problems.items():
        job = [*write_problem(folder, degrees, observations, west_of=west_of), "--radius", "400km", "--ram", "32M"]
        seconds.append(min(analyse(spillway, folder, *job).seconds for _ in range(ROUNDS)))
        growth = seconds[-1] / seconds[0]
        if len(seconds) > 1:
            targets.report(
                f"{name}: {seconds[-1]:.2f} s, or {growth:.2f} times as long", "at most 12.5", growth <= 12.5
            )


if __name__ == "__main__":
    cases: dict[str, Callable[[Spillway, Path, Targets], None]] = {
        "lorenz": lorenz,
        "sphere": sphere,
        "numpy-sparse": partial(versus_numpy, 500),
        "numpy": partial(versus_numpy, 5000),
        "tenth": partial(under_a_tenth, False),
        "tenth-in-files": partial(under_a_tenth, True),
        "tenth-forecast": partial(model_under_a_tenth, "simulate williamson6 --resolution 0.25 --steps 40"),
        "tenth-cycle": partial(
            model_under_a_tenth,
            "assimilate williamson6 --resolution 0.5 --stations 500 --radius 1500km --cycles 1 --every 2h",
        ),
        "tenth-large-cycle": partial(
            model_under_a_tenth,
            "assimilate williamson6 --resolution 0.25 --stations 500 --radius 1500km --cycles 1 --every 1h",
        ),
        "scaling": scaling,
    }
    sys.exit(run_cases(__doc__, cases))
