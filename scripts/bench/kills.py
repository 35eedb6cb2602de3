#!/usr/bin/env python3
"""Kills jobs at random moments, resumes them under changing budgets, and compares them with undisturbed runs."""

import csv
import itertools
import random
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

import h5py
import numpy as np
import workloads
from assimilation import write_problem
from common import Spillway, Targets, run_cases

KILLS = 60


def is_saving(folder: Path) -> bool:
    """Whether a kill has left a checkpoint half written."""
    return any(file.is_file() and file.stat().st_size > 0 for file in folder.glob(".spillway-partial-*"))


def survive(
    spillway: Spillway,
    folder: Path,
    targets: Targets,
    name: str,
    job: Sequence[object],
    budgets: Sequence[str],
    contents: Callable[[Path], object],
    suffix: str = ".nc",
) -> None:
    command, *options = map(str, job)
    scratch = folder / "scratch"
    scratch.mkdir(exist_ok=True)
    calm = folder / f"{name} calm{suffix}"
    seconds = spillway.run(command, *options, "--out", calm).seconds
    chance = random.Random(0)
    kills = in_checkpoints = runs = wrong = 0
    while kills < (KILLS if in_checkpoints > 0 else 10 * KILLS):  # Small checkpoints are seldom hit.
        runs += 1
        out = folder / f"{name} {runs}{suffix}"
        for attempt in itertools.count():
            line = [*spillway.for_job(command), *options, "--out", str(out), "--resume", "--checkpoint-every", "7"]
            line += ["--ram", chance.choice(budgets), "--scratch", str(scratch), "--device", "cpu", "--quiet"]
            patience = (
                seconds * (1 + attempt / 10) / 3
            )  # It grows, since a job may need longer to reach its next checkpoint.
            try:
                subprocess.run(line, check=True, stdout=subprocess.DEVNULL, timeout=chance.uniform(0, patience))
                break
            except subprocess.TimeoutExpired:  # By SIGKILL.
                kills += 1
                in_checkpoints += is_saving(out if command == "train" else Path(f"{out}.checkpoint"))
                if command != "train" and out.exists():  # The kill came after its end.
                    break
        wrong += contents(out) != contents(calm)
    litter = [*scratch.iterdir(), *folder.rglob(".spillway-*"), *folder.rglob("frames-from-*")]
    targets.report(
        f"{name}: {kills} kills in {runs} runs, {in_checkpoints} of them in a checkpoint; "
        f"{wrong} runs differ, {len(litter)} files are left",
        "the same bits, and nothing left",
        wrong == 0 and not litter and in_checkpoints > 0,
    )


def model_and_metrics(out: Path) -> object:
    with (out / "metrics.csv").open() as file:
        return next(out.glob("*model.safetensors")).read_bytes(), [
            row | {"seconds": ""} for row in csv.DictReader(file)
        ]


def frames(out: Path) -> object:
    with h5py.File(out) as file:
        return {name: array[()].tobytes() for name, array in file.items()}


def chunks(out: Path) -> object:
    return {file.relative_to(out): file.read_bytes() for file in out.glob("*/c/**/*") if file.is_file()}


def training(spillway: Spillway, folder: Path, targets: Targets) -> None:
    generator = np.random.default_rng(0)
    np.savez(folder / "data.npz", x=generator.integers(0, 256, (4000, 28, 28), np.uint8), y=np.arange(4000) % 10)
    job = ["train", "--x", folder / "data.npz:x", "--y", folder / "data.npz:y", "--val-split", 0.1, "--epochs", 3]
    wide = "flatten, linear 2048, relu, dropout 0.2, linear 1024, relu, linear 10"
    images = "conv 16 3 pad=1, batchnorm, relu, maxpool 2, conv 32 3, relu, flatten, dropout 0.1, linear 10"
    dense = [*job, "--model", wide, "--schedule", "cosine", "--warmup", 0.1, "--clip-norm", 1]
    survive(spillway, folder, targets, "MLP", dense, ["12M", "24M", "1G"], model_and_metrics)
    convolutional = [*job, "--model", images, "--batch", 50, "--random-flip", "--optimizer", "rmsprop", "--patience", 2]
    survive(spillway, folder, targets, "CNN", convolutional, ["16M", "24M", "1G"], model_and_metrics)


def lora(spillway: Spillway, folder: Path, targets: Targets) -> None:
    job = workloads.lora(folder, blocks=4, width=256, steps=60)
    survive(spillway, folder, targets, "LoRA", job, ["16M", "1G"], model_and_metrics)


def archive(spillway: Spillway, folder: Path, targets: Targets) -> None:
    results = "normal = a.groupby('time.month').mean(); high = a.quantile(0.9, 'time')"
    job = ["compute", results + "; monthly = a.resample(time='MS').max()", f"a={workloads.archive(folder, 3)}"]
    survive(spillway, folder, targets, "climatology", job, ["48M", "1G"], frames)
    job = ["compute", "smooth = a.rolling(time=5).mean()", f"a={folder}/year-2001.nc:t"]
    survive(spillway, folder, targets, "Zarr", job, ["48M", "1G"], chunks, ".zarr")


def rule(spillway: Spillway, folder: Path, targets: Targets) -> None:
    job = ["evolve", workloads.random_array(folder / "start.npy", (2048, 1024)), "--steps", 400]
    survive(spillway, folder, targets, "rule", job, ["12M", "1G"], frames)


def simulation(spillway: Spillway, folder: Path, targets: Targets) -> None:
    cases: dict[str, Sequence[object]] = {
        "atmosphere": ["thermal", "--grid", "96x96x96", "--steps", 200, "--every", 2],
        "sphere": ["galewsky", "--grid", "1440x720", "--steps", 300, "--every", "10min"],
    }
    for name, case in cases.items():
        survive(spillway, folder, targets, name, ["simulate", *case], ["6M", "12M", "1G"], frames)


def storm(spillway: Spillway, folder: Path, targets: Targets) -> None:
    job = ["simulate", "supercell", "--grid", "64x64x32", "--steps", 150, "--every", "10min"]
    survive(spillway, folder, targets, "storm", job, ["12M", "1G"], frames)


def ensembles(spillway: Spillway, folder: Path, targets: Targets) -> None:
    members = ["williamson6", "--resolution", 3, "--members", 10, "--every", "3h"]
    jobs: dict[str, Sequence[object]] = {
        "ensemble": ["simulate", *members, "--until", "2d"],
        "cycles": ["assimilate", *members, "--stations", 500, "--radius", "1500km"],
        "analysis": ["assimilate", *write_problem(folder, 0.5, 5000), "--radius", "900km"],
    }
    for name, job in jobs.items():
        survive(spillway, folder, targets, name, job, ["12M", "1G"], frames)


if __name__ == "__main__":
    cases = (training, lora, archive, rule, simulation, storm, ensembles)
    sys.exit(run_cases(__doc__, {case.__name__: case for case in cases}))
