#!/usr/bin/env python3
"""Runs jobs under ever smaller budgets, and draws their speed against that in memory."""

import math
import statistics
import subprocess
import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
from common import ROOT, Spillway, make_parser
from race import Track
from races_with_budget import AMPLE, LOADS, Load

TIMES_THE_BUDGET = [2, 4, 8, 16, 32]
BAD_INPUT = 2


def seconds_under(ram: object, load: Load, track: Track, job: list[object]) -> float:
    """NaN where the job is refused for want of memory, which ends its line."""
    try:
        return load.time(track, job, ram)
    except subprocess.CalledProcessError as failure:
        if failure.returncode != BAD_INPUT or ram == AMPLE:
            raise
        return math.nan


def shares_of_speed(load: Load, track: Track) -> list[float]:
    """The job runs in memory first and last, since a machine's speed drifts."""
    job = load.write(track)
    budgets = [AMPLE, *(load.size // times for times in TIMES_THE_BUDGET), AMPLE]
    first, *spilled, last = (seconds_under(ram, load, track, job) for ram in budgets)
    return [100 * statistics.mean((first, last)) / seconds for seconds in spilled]


def draw(shares: dict[str, list[float]], path: Path) -> None:
    figure, axes = plt.subplots(figsize=(7, 3.8), layout="constrained")
    for (work, percents), marker in zip(shares.items(), "os^vDP", strict=False):
        axes.plot([1, *TIMES_THE_BUDGET], [100, *percents], marker=marker, label=work)
    axes.set_xscale("log", base=2)
    axes.set_xticks([1, *TIMES_THE_BUDGET], ["fits", *map(str, TIMES_THE_BUDGET)])
    axes.set(xlabel="Size of the data over --ram", ylabel="Speed, % of that in memory", ylim=(0, None))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", alpha=0.3)
    axes.legend(frameon=False, loc="lower left")
    figure.savefig(path, dpi=100)


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("--only", choices=LOADS, nargs="+", default=["data-set", "wide-mlp", "atmosphere", "product"])
    parser.add_argument("--scratch", default="/var/tmp", help="a folder on the disk to measure")
    parser.add_argument("--out", type=Path, default=ROOT / "docs/spill.png")
    arguments = parser.parse_args()
    shares = {}
    for load in (LOADS[name] for name in arguments.only):
        with tempfile.TemporaryDirectory(dir=arguments.scratch) as folder:
            track = Track(Spillway(arguments.spillway), Path(folder), arguments.mnist, [])
            shares[load.work] = shares_of_speed(load, track)
        print(load.work + ":", *(f"{percent:.0f}%" for percent in shares[load.work]), flush=True)
    draw(shares, arguments.out)


if __name__ == "__main__":
    main()
