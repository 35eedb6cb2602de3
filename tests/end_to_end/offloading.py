"""Runs PyTorch programs in processes of their own, with and without spillway.offload."""

import contextlib
import ctypes
import gc
import hashlib
import multiprocessing
import os
import re
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import pretend_card
import spillway
import torch

MIB = 1 << 20
ALLOWANCE = 64 * MIB

# Importing takes longer than most programs, so each is forked from a process that has done it.
PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload(["offload_imports"])
os.environ["PYTHONPATH"] += os.pathsep + os.path.dirname(__file__)  # It does not take over sys.path.


class Outcome(NamedTuple):
    value: object
    summary: dict
    growth: int  # Of the peak RSS.


def digest(*values):
    hasher = hashlib.sha256()
    for value in values:
        # A copy would be one more operation, and a view of bytes is none.
        hasher.update(value.detach().reshape(-1).view(torch.uint8).numpy() if torch.is_tensor(value) else value)
    return hasher.hexdigest()


def status_of(key):
    return int(re.search(rf"{key}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024


def forget_peak():
    """Returns the RSS. The libraries' code is locked in, so that neither paging it in nor out hides any growth."""
    libc = ctypes.CDLL(None)
    for first, end in re.findall(r"^(\w+)-(\w+) r.-p .*\.so", Path("/proc/self/maps").read_text(), re.MULTILINE):
        libc.mlock(ctypes.c_void_p(int(first, 16)), ctypes.c_size_t(int(end, 16) - int(first, 16)))
    gc.collect()
    libc.malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    return status_of("VmRSS")


def _run(folder, program, arguments, ram, measures, threads, vram, seed):
    os.chdir(folder)
    warnings.simplefilter("ignore")
    torch.set_num_threads(threads)
    torch.manual_seed(0)
    card = pretend_card.install(pretend_card.PretendCard(seed, spares_ram=measures)) if vram else None
    before = forget_peak() if measures else 0
    with spillway.offload(ram=ram, vram=vram, scratch=folder) if ram else contextlib.nullcontext() as handle:
        value = program(*arguments)
        seen = card.figures() if card else {}
    return Outcome(value, handle.summary() | seen if handle else {}, status_of("VmHWM") - before)


def run(program, *arguments, ram=None, measures=False, threads=2, vram=None, seed=0):
    """With `vram` it runs on the pretend card, whose own figures join the summary."""
    with ProcessPoolExecutor(1, PROCESSES) as pool:
        return pool.submit(_run, os.getcwd(), program, arguments, ram, measures, threads, vram, seed).result(600)


def run_as_plain(program, *arguments, ram, keeps_budget=True, **options):
    """Under a budget that makes it spill."""
    plain = run(program, *arguments, **options)
    tight = run(program, *arguments, ram=ram, measures=keeps_budget, **options)
    assert tight.value == plain.value
    assert tight.summary["live_peak"] > ram >= tight.summary["ram_peak"]
    assert not keeps_budget or tight.growth <= ram + ALLOWANCE, tight
    return tight
