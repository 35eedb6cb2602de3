#!/usr/bin/env python3
"""Runs four jobs under a tenth and a thirtieth of their state, and prints the share of their speed that they keep.

The disk is noisy, so the best round of each counts. Where a job misses its target, it also runs in memory beside as
much disk traffic as it caused, which shows what that traffic alone takes from this machine's cores.
"""

import mmap
import os
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from common import MIB, Run, Spillway, Targets, make_parser
from race import Track
from races_with_budget import AMPLE, LOADS, Load

JOBS = ("wide-mlp", "gpt2", "atmosphere", "sphere")
SHARES = {10: 0.92, 30: 0.85}


@contextmanager
def disk_traffic(folder: Path, bytes_per_second: float) -> Iterator[None]:
    """Direct writes and reads that nothing waits for, in pieces so large that requests cost little."""
    piece, pieces = mmap.mmap(-1, 16 * MIB, flags=mmap.MAP_PRIVATE), 64
    piece.madvise(mmap.MADV_HUGEPAGE)
    piece.write(os.urandom(len(piece)))
    descriptor, over = os.open(folder, os.O_TMPFILE | os.O_RDWR | os.O_DIRECT), threading.Event()

    def move() -> None:
        start, turn = time.perf_counter(), 0
        while not over.wait(max(0, start + 2 * len(piece) * turn / bytes_per_second - time.perf_counter())):
            os.pwrite(descriptor, piece, turn % pieces * len(piece))
            os.preadv(descriptor, [piece], turn % pieces * len(piece))
            turn += 1

    mover = threading.Thread(target=move)
    mover.start()
    try:
        yield
    finally:
        over.set()
        mover.join()
        os.close(descriptor)


def answer_of(run: Run) -> object:
    """Sums over the whole state, in all their digits."""
    return run.result["epochs"][-1]["loss"] if "epochs" in run.result else run.result["mass_drift"]


def measure(load: Load, track: Track, rounds: int, targets: Targets) -> None:
    job = load.write(track)
    budgets = [AMPLE, *(load.size // times for times in SHARES)]
    by_round = [[load.run(track, job, ram) for ram in budgets] for _ in range(rounds)]
    if len({answer_of(run) for runs in by_round for run in runs}) > 1:
        sys.exit(f"{load.work}: the budget has changed the answer")
    ample, *scarce = (min(runs, key=load.seconds) for runs in zip(*by_round, strict=True))
    print(f"{load.work}, in memory: {load.seconds(ample):.3g} s")
    for run, target in zip(scarce, SHARES.values(), strict=True):
        share = load.seconds(ample) / load.seconds(run)
        rate = (run.memory["disk_read"] + run.memory["disk_written"]) / run.seconds
        budget = run.memory["ram_budget"] // MIB
        figure = f"Under {budget} MiB: {load.seconds(run):.3g} s, {rate / 1e9:.2f} GB/s, {share:.0%}"
        targets.report(figure, f"{target:.0%}", share >= target)
        if share < target:
            with disk_traffic(track.folder, rate):
                print(f"In memory beside that traffic: {load.seconds(ample) / load.time(track, job, AMPLE):.0%}")


def main() -> int:
    parser = make_parser(__doc__)
    parser.add_argument("--only", choices=JOBS, nargs="+", default=JOBS)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--scratch", default="/var/tmp", help="a folder on the disk to measure")
    arguments = parser.parse_args()
    targets = Targets()
    for name in arguments.only:
        with tempfile.TemporaryDirectory(dir=arguments.scratch) as folder:
            track = Track(Spillway(arguments.spillway), Path(folder), arguments.mnist, [])
            measure(LOADS[name], track, arguments.rounds, targets)
    return targets.status


if __name__ == "__main__":
    sys.exit(main())
