"""Checks spillway.evolve and spillway.map_blocks with a rule that runs on the card."""

from __future__ import annotations

import importlib.util
import sys

from check import Check
from package import run_program
from results import Failed, Skipped
from works import FULL


def check_rules(check: Check) -> None:
    if check.results["emulated"]:
        raise Skipped("CuPy and PyTorch cannot use an emulated card")
    usable = ["numpy"] if check.rehearsal else ["cupy", "torch"]
    library = next((name for name in usable if importlib.util.find_spec(name)), None)
    if not library:
        raise Skipped(f"{sys.executable} has no {' or '.join(usable)}; $PYTHON names another interpreter")
    edge, steps = (12288, 24) if check.sizes is FULL else (2048, 3)
    with check.measuring("heat") as entry:
        entry.update(run_program(check, "rules_job.py", library, edge, steps))
        if entry["wrong"]:
            raise Failed("; ".join(entry["wrong"]))
