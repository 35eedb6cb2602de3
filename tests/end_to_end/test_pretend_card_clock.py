"""How well the moves overlap the kernels, for a Llama of 7B weights. The clock is a model, so nothing here is timed."""

import pytest

pytest.importorskip("torch")
pytest.importorskip("peft")
pytest.importorskip("transformers", "4.53")

from offloading import PROCESSES
from pretend_clock import GIB, Job, time_step

pytestmark = pytest.mark.usefixtures("spillway")
CARD = 8 * GIB


def offloaded(job):
    step = time_step(job, CARD, PROCESSES)
    assert step["vram_peak"] <= step["reserved_peak"] <= step["vram_budget"] < CARD
    return step


def test_pretend_card_keeps_nine_tenths_of_the_speed_of_lora():
    plain, ours = time_step(Job(), None, PROCESSES), offloaded(Job())
    assert plain["reserved_peak"] > 2 * CARD
    assert plain["seconds"] / ours["seconds"] >= 0.9
    assert ours["bound_by"] == "compute"


@pytest.mark.parametrize(
    "job", [Job(lora=False), Job(lora=False, foreach=False), Job(lora=False, sequences=1)], ids=str
)
def test_pretend_card_takes_little_longer_than_the_busiest_lane_of_adamw(job):
    step = offloaded(job)
    assert step["seconds"] <= 1.2 * max(step["busy"][lane] for lane in ("compute", "upload", "download"))


@pytest.mark.parametrize(
    ("job", "change"),
    [
        (Job(lora=False, sequences=1, layers=12), "a larger batch"),
        (Job(checkpointing=False, sequences=2, layers=12), "gradient checkpointing"),
    ],
)
def test_pretend_card_says_what_would_help(job, change):
    step = offloaded(job)
    assert (step["bound_by"], change in step["advice"]) == ("link", True)
