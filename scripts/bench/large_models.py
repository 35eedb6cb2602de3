#!/usr/bin/env python3
"""Trains models that are many times the budget: a wide MLP, VGG-16, and a Llama of 1.1 billion parameters.

It needs 25 GB of scratch.
"""

import filecmp
import json
import statistics
import sys
from pathlib import Path

import numpy as np
import workloads
from common import Run, Spillway, Targets, run_cases, with_range

TINY_LLAMA = {"model_type": "llama", "vocab_size": 32000, "hidden_size": 2048, "intermediate_size": 5632}
TINY_LLAMA |= {"num_hidden_layers": 22, "num_attention_heads": 32, "num_key_value_heads": 4}


def disk_per_step(short: Run, long: Run) -> float:
    """The difference of two runs leaves out starting and saving."""
    first, second = (run.memory["disk_read"] + run.memory["disk_written"] for run in (short, long))
    return float((second - first) / (long.result["steps"] - short.result["steps"]))


def wide_mlp(spillway: Spillway, folder: Path, targets: Targets) -> None:
    job = workloads.wide_mlp(folder, steps=8)

    def train(ram: str, steps: int = 6) -> Run:
        return spillway.run(*job, "--ram", ram, "--steps", steps, "--out", folder / ram, "--force")

    short = train("192MiB", 2)
    pairs = [(train("192MiB"), train("4GiB")) for _ in range(3)]
    for name, runs in zip(("under the budget", "in memory"), zip(*pairs, strict=True), strict=True):
        print(f"{name}: {with_range([run.result['step_seconds'] for run in runs], '.2f')} s a step")
    shares = [100 * free.result["step_seconds"] / tight.result["step_seconds"] for tight, free in pairs]
    targets.report(f"speed: {with_range(shares, '.0f')} % of that in memory", "75", statistics.median(shares) >= 75)
    tight = max((tight for tight, _ in pairs), key=lambda run: run.peak_rss)
    targets.report_rss(tight)
    same = filecmp.cmp(folder / "192MiB/model.safetensors", folder / "4GiB/model.safetensors", shallow=False)
    targets.report(f"weights: {'identical' if same else 'different'}", "identical", same)
    least = 7 * 4 * tight.result["parameters"] - 3 * tight.memory["ram_budget"]  # docs/performance.md derives it.
    moved = disk_per_step(short, tight)
    figure = f"disk: {moved / 1e9:.2f} GB a step, {moved / least:.2f} times the least, {least / 1e9:.2f} GB"
    targets.report(figure, "at most 1.25", moved <= 1.25 * least)


def measure_steps(spillway: Spillway, job: list[object], targets: Targets) -> None:
    short, long = (spillway.run(*job, "--steps", steps, "--force") for steps in (1, 3))
    print(f"{long.result['parameters']} parameters; losses {long.result['first_losses']}")
    print(f"{long.result['step_seconds']:.1f} s and {disk_per_step(short, long) / 1e9:.1f} GB of disk traffic a step")
    read, written = (short.memory[key] / 1e9 for key in ("disk_read", "disk_written"))
    print(f"a whole job of one step: {short.seconds:.0f} s, {read:.1f} GB read, {written:.1f} GB written")
    targets.report_rss(max(short, long, key=lambda run: run.peak_rss))


def vgg(spillway: Spillway, folder: Path, targets: Targets) -> None:
    job = [*workloads.random_samples(folder, (48, 3, 224, 224)), "--model", "vgg16", "--classes", 1000, "--batch", 16]
    measure_steps(spillway, [*job, "--lr", 1e-5, "--ram", "512MiB", "--out", folder / "run"], targets)


def billion(spillway: Spillway, folder: Path, targets: Targets) -> None:
    (folder / "config.json").write_text(json.dumps(TINY_LLAMA))
    np.save(folder / "ids.npy", np.random.default_rng(0).integers(1000, size=4096))
    job: list[object] = ["train", "--model", folder, "--tokens", folder / "ids.npy", "--context", 256, "--batch", 2]
    measure_steps(
        spillway, [*job, "--lr", 1e-4, "--ram", "1GiB", "--scratch", folder, "--out", folder / "run"], targets
    )


if __name__ == "__main__":
    sys.exit(run_cases(__doc__, {"mlp": wide_mlp, "vgg16": vgg, "billion": billion}))
