"""The stages in order of value, and how they share the time."""

from __future__ import annotations

import math
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import card
import correctness
import kernels
import offloading
import races
import results
import rules
from check import Check, describe

USUAL_SECONDS = 570  # Unpacking and cleaning up bring it to just under 10 minutes.
MANAGED_SECONDS = 400  # What --managed adds.


@dataclass(frozen=True)
class Stage:
    """The limits add up to more than the whole, since they are there for hangs and most stages end well before."""

    name: str
    run: Callable[[Check], None]
    limit: float
    each: float = math.inf  # The limit for one program, so that a hang in it leaves the stage some time.
    leaves: float = 0  # It ends this long before the deadline, for the stages after it.
    is_peer: bool = False
    is_extra: bool = False  # It fills the time that is left, so running out is no failure.
    memory: str = "explicit"


def pytorch(names: list[str], compiled: bool) -> Callable[[Check], None]:
    return partial(races.time_pytorch, names=names, compiled=compiled)


STAGES = [
    Stage("card", card.find_card, 45),
    Stage("tests", correctness.run_tests, 100),
    Stage("sanitizer", correctness.run_sanitizer, 60, each=25),
    Stage("costs", card.measure_costs, 30),
    Stage("agreement", correctness.check_agreement, 75, each=25),
    Stage("table", races.time_spillway, 150, each=50),
    Stage("eager", pytorch(races.EAGER, compiled=False), 90, is_peer=True),
    Stage("offload", offloading.check_offload, 240, each=70),
    Stage("rules", rules.check_rules, 20),
    Stage("compiled", pytorch(races.COMPILED_FIRST, compiled=True), 180, leaves=80, is_peer=True, is_extra=True),
    Stage("traces", kernels.trace_works, 50, each=25),
    Stage("ncu", kernels.profile_slowest, 75, each=25),
    Stage("cublasxt", races.race_cublasxt, 30, is_peer=True, is_extra=True),
    Stage("more-compiled", pytorch(races.COMPILED_LATER, compiled=True), 400, is_peer=True, is_extra=True),
    # These come last, since oversubscribing a card can hang it.
    Stage("managed-tests", correctness.run_tests, 100, memory="managed"),
    Stage("managed-agreement", correctness.check_agreement, 90, each=30, memory="managed"),
    Stage("managed-table", races.time_spillway, 180, each=60, memory="managed"),
    Stage("hints", races.race_hints, 180, each=45, memory="managed"),
]


def usual_seconds(managed: bool) -> float:
    return USUAL_SECONDS + (MANAGED_SECONDS if managed else 0)


def choose_stages(only: list[str] | None, managed: bool) -> list[Stage]:
    """Every stage needs `card`, and `ncu` needs `traces`."""
    wanted = {"card", *only, *(["traces"] if "ncu" in only else [])} if only else {stage.name for stage in STAGES}
    return [stage for stage in STAGES if stage.name in wanted and (managed or stage.memory == "explicit")]


def run_stage(check: Check, stage: Stage, later: list[Stage]) -> None:
    options = check.options
    # More time in all is for a slower machine, so the limits grow with it.
    stretch = max(1, options.seconds / usual_seconds(options.managed))
    own_limit = dict(options.limit).get(stage.name)
    left_for_later = stage.leaves if later else 0
    if stage.is_extra and any(other.memory == "managed" for other in later):
        left_for_later += MANAGED_SECONDS
    began = time.monotonic()
    deadline = check.began + options.seconds - left_for_later
    check.stage_ends = min(began + (own_limit or stretch * stage.limit), deadline)
    check.seconds_each = own_limit or stretch * stage.each
    check.memory = stage.memory
    check.stage = entry = check.results["stages"][stage.name]
    entry.update(status=results.UNFINISHED, measurements={})
    check.save()
    print(f"== {stage.name}, at {began - check.began:.0f} s", file=sys.stderr, flush=True)
    try:
        if stage.is_peer and options.no_peers:
            raise results.Skipped("--no-peers")
        if check.seconds_left() <= 0:
            raise results.OutOfTime("no time was left to start it")
        stage.run(check)
        entry["status"] = results.overall_status(list(entry["measurements"].values()))
    except Exception as error:
        entry.update(describe(error))
    finally:
        entry["seconds"] = round(time.monotonic() - began, 1)
        check.save()


def run_stages(check: Check, stages: list[Stage]) -> bool:
    """Returns whether all went well."""
    entries = check.results["stages"]
    entries.update({stage.name: {"status": results.NOT_STARTED} for stage in stages})
    for index, stage in enumerate(stages):
        run_stage(check, stage, stages[index + 1 :])
        if not check.results["card"]:
            return False  # Every other stage would fail for the same reason.
    check.results["finished"] = True
    statuses = [(stage, entries[stage.name]["status"]) for stage in stages]
    return not any(
        status == results.FAILED or (status == results.OUT_OF_TIME and not stage.is_extra) for stage, status in statuses
    )
