#!/usr/bin/env python3
"""Times users' own PyTorch programs under spillway.offload, beside plain PyTorch and Accelerate's disk offload.

Each run is a process of its own. It needs 10 GB of memory for plain PyTorch, and 12 GB of scratch.
"""

import json
import os
import statistics
import subprocess
import sys
from pathlib import Path
from typing import Any

from common import MIB, ROOT, Spillway, Targets, cool, run_cases

BUDGET = 512 * MIB
ALLOWANCE = 64 * MIB


def run(spillway: Spillway, folder: Path, program: str, ram: int = 0, *arguments: object) -> dict[str, Any]:
    cool(folder)
    environment = os.environ | {
        "PYTHONPATH": str(ROOT / "apps/api/python"),
        "SPILLWAY_LIBRARY": str(spillway.binary.resolve().parents[1] / "lib/libspillway.so.0"),
    }
    command = [sys.executable, Path(__file__).parent / "peers/offload_programs.py", program, ram, *arguments]
    printed = subprocess.check_output([str(word) for word in command], cwd=folder, env=environment)
    return dict(json.loads(printed.splitlines()[-1]))


def report_memory(targets: Targets, run: dict[str, Any]) -> None:
    most = run["ram_budget"] + ALLOWANCE
    targets.report(f"RSS grows by {run['growth'] / MIB:.0f} MiB", f"at most {most // MIB}", run["growth"] <= most)


def compare(targets: Targets, plain: dict[str, Any], ours: dict[str, Any], least: float) -> None:
    theirs, own = (statistics.median(run["seconds"]) for run in (plain, ours))
    print(
        f"under {ours['ram_budget'] // MIB} MiB, with {ours['live_peak'] // MIB} MiB live: read "
        f"{ours['disk_read'] // MIB} MiB, wrote {ours['disk_written'] // MIB}, waited {ours['stall_seconds']:.1f} s; "
        f"the other's RSS grows by {plain['growth'] // MIB} MiB"
    )
    targets.report(f"{own:.2f} s against {theirs:.2f} s: {theirs / own:.0%}", f"{least:.0%}", theirs / own >= least)
    targets.report("the bits", "the same", plain["value"] == ours["value"])
    report_memory(targets, ours)


def operations(spillway: Spillway, folder: Path, targets: Targets) -> None:
    plain, ours = (run(spillway, folder, "operations", ram)["value"] for ram in (0, 16 * BUDGET))
    for name, cost in plain.items():
        targets.report(f"{name}: {cost:.1f} us, and {ours[name] - cost:.1f} us more", "8", ours[name] - cost <= 8)


def bert(spillway: Spillway, folder: Path, targets: Targets) -> None:
    plain = run(spillway, folder, "bert")
    compare(targets, plain, run(spillway, folder, "bert", 24 * BUDGET), 0.97)
    compare(targets, plain, run(spillway, folder, "bert", BUDGET), 0.85)


def llama(spillway: Spillway, folder: Path, targets: Targets) -> None:
    report_memory(targets, run(spillway, folder, "save_llama", BUDGET))
    compare(targets, run(spillway, folder, "lora"), run(spillway, folder, "lora", BUDGET), 0.85)
    for tokens in (1, 256):
        print(f"prediction of {tokens} tokens, against Accelerate's disk offload")
        peer = run(spillway, folder, "predict", 0, tokens, BUDGET)
        compare(targets, peer, run(spillway, folder, "predict", BUDGET, tokens), 1)


def lengths(spillway: Spillway, folder: Path, targets: Targets) -> None:
    ours = run(spillway, folder, "lengths", 32 * MIB)
    report_memory(targets, ours)
    share = ours["scratch_peak"] / ours["live_peak"]
    targets.report(f"the spill file is {share:.2f} of {ours['live_peak'] // MIB} MiB live", "1.25", share <= 1.25)


def reads(spillway: Spillway, folder: Path, targets: Targets) -> None:
    for model in ("unet", "bert", "albert", "vit", "gpt2", "t5"):
        ram, bound = run(spillway, folder, "belady", 0, model)["value"]
        share = run(spillway, folder, "reads", ram, model)["value"] / bound
        most = 1.4 if model == "albert" else 1.25
        targets.report(f"{model} under {ram // MIB} MiB reads {share:.2f} of Belady's bound", str(most), share <= most)


if __name__ == "__main__":
    sys.exit(run_cases(__doc__, {case.__name__: case for case in (operations, bert, llama, lengths, reads)}))
