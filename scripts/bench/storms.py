#!/usr/bin/env python3
"""Times the supercell: the whole of it at 2 km, and steps at finer spacings under an eighth of their state.

The disk is noisy, so the best of three rounds counts.
"""

import sys
from pathlib import Path

from common import MIB, Run, Spillway, Targets, run_cases

ROUNDS = 3


def whole_run(spillway: Spillway, folder: Path, targets: Targets) -> None:
    run = spillway.simulate("supercell", "--every", "30min", "--out", folder / "storm.nc")
    targets.report(f"Two hours at 2 km: {run.seconds:.1f} s", "120 s", run.seconds <= 120)


def under_an_eighth(spillway: Spillway, folder: Path, targets: Targets, grid: str, steps: int) -> None:
    job = ["supercell", "--grid", grid, "--steps", steps, "--scratch", folder]
    pairs: list[tuple[Run, Run]] = []
    for _ in range(ROUNDS):
        ample = spillway.simulate(*job)
        pairs.append((ample, spillway.simulate(*job, "--ram", ample.result["state_bytes"] // 8)))
    if len({run.result["water_drift"] for pair in pairs for run in pair}) > 1:
        sys.exit(f"{grid}: the budget has changed the answer")
    ample, scarce = (min(runs, key=lambda run: run.step_seconds) for runs in zip(*pairs, strict=True))
    share = ample.step_seconds / scarce.step_seconds
    traffic = scarce.result["disk_bytes_per_step"] / scarce.result["state_bytes"]
    targets.report(
        f"{grid}: {ample.step_seconds:.3g} s a step in memory, and {scarce.step_seconds:.3g} s under "
        f"{scarce.memory['ram_budget'] // MIB} MiB, which moves {traffic:.1f} states: {share:.0%}",
        "85%",
        share >= 0.85,
    )
    targets.report_rss(scarce)


def square(spillway: Spillway, folder: Path, targets: Targets) -> None:
    under_an_eighth(spillway, folder, targets, "336x336x40", 8)


def oblong(spillway: Spillway, folder: Path, targets: Targets) -> None:
    """The same 500 m, with as many planes as the case has at 100 m."""
    under_an_eighth(spillway, folder, targets, "336x1680x40", 4)


if __name__ == "__main__":
    sys.exit(run_cases(__doc__, {"whole": whole_run, "square": square, "oblong": oblong}))
