"""Users' own models on the pretend card, against plain PyTorch. Seed 0 runs every copy as late as it can."""

import functools
import re

import pytest

torch = pytest.importorskip("torch")
pytest.importorskip("transformers")
pytest.importorskip("peft")

from offload_models import MODELS, OPTIONS, generate, train, train_and_resume  # noqa: E402
from offloading import MIB, run  # noqa: E402

pytestmark = pytest.mark.usefixtures("spillway")
each_seed = pytest.mark.parametrize("seed", range(4))
STEPS = 3


@functools.cache
def references(program, *arguments):
    """Plain PyTorch's value, and the summary where everything fits."""
    plain = run(program, *arguments, threads=1)
    roomy = run(program, *arguments, threads=1, ram="1G", vram="768M")
    assert roomy.value == plain.value
    return plain.value, roomy.summary


def check_tight(seed, program, *arguments):
    """The seeds also take the card from its least budget up to about half of what the program needs."""
    value, roomy = references(program, *arguments)
    least, live = roomy["vram_least"], roomy["live_peak"]
    vram = least + max(live // 2 - least, 0) * seed // 3
    ram = max(live // 6, roomy["ram_least"])
    tight = run(program, *arguments, threads=1, ram=ram, vram=vram, seed=seed)
    assert tight.value == value
    assert tight.summary["reserved_peak"] <= vram < tight.summary["uploaded"]
    assert tight.summary["pinned_peak"] <= tight.summary["ram_peak"] <= ram < tight.summary["disk_read"]


@each_seed
@pytest.mark.parametrize("name", MODELS)
def test_pretend_card_trains_with_plain_bits(name, seed):
    check_tight(seed, train, name, "", STEPS)


@each_seed
@pytest.mark.parametrize("option", OPTIONS)
def test_pretend_card_trains_in_every_way(option, seed):
    check_tight(seed, train, "gpt2", option, 2 if option in ("autocast", "accumulation") else STEPS)


@each_seed
@pytest.mark.skipif(torch.__version__ < "2.6", reason="Trainer resumes only with torch 2.6 or later")
def test_pretend_card_under_trainer_with_resuming(seed):
    check_tight(seed, train_and_resume)


@each_seed
@pytest.mark.parametrize("guard", ["no_grad", "inference_mode"])
def test_pretend_card_generates(guard, seed):
    check_tight(seed, generate, guard)


def test_pretend_card_copies_nothing_while_all_fits_and_names_what_does_not():
    roomy = references(train, "gpt2", "", STEPS)[1]
    assert (roomy["uploaded"], roomy["downloaded"], roomy["pinned_peak"]) == (0, 0, 0)
    with pytest.raises(ValueError, match=re.escape(roomy["largest_card_operation"]) + ".*use at least vram="):
        run(train, "gpt2", "", STEPS, threads=1, ram="1G", vram=roomy["vram_least"] - MIB // 4)


def test_pretend_card_never_holds_up_the_launching_thread_while_ram_suffices():
    summary = run(train, "gpt2", "", STEPS, threads=1, ram="1G", vram="16M").summary
    assert summary["uploaded"] > summary["live_peak"]
    assert summary["host_waits"] == 3  # Its clock is read at the start, after the first step and at the end.
