"""Checks spillway.offload: its bits, what it reserves, and its speed beside plain PyTorch and FSDP's CPU offload."""

from __future__ import annotations

import importlib.util
import json
import sys
from dataclasses import asdict, dataclass, replace

import results
from check import Check
from package import run_program
from results import Failed, Json, Skipped
from works import FULL, LLAMA, SMALL_LLAMA

LLAMA_7B = {"model_type": "llama", "vocab_size": 32000}  # The other sizes are transformers' defaults.


@dataclass(frozen=True)
class Tuning:
    """All are trained with gradient checkpointing and fused AdamW."""

    title: str
    config: Json
    batch: int
    context: int
    vram: str
    ram: str = ""
    lora: bool = False
    dtype: str = "bfloat16"
    deterministic: bool = False
    steps: int = 2


LARGE = {
    "bits": Tuning(
        "Two layers of Llama 1.1B",
        {**LLAMA, "num_hidden_layers": 2},
        2,
        512,
        "1536M",
        "2G",
        dtype="float32",
        deterministic=True,
        steps=1,
    ),
    "lora": Tuning("LoRA on Llama 7B, 16,000 tokens", LLAMA_7B, 8, 2000, "7G", lora=True),
    "adamw": Tuning("AdamW on Llama 1.1B, 8,000 tokens", LLAMA, 4, 2000, "4G"),
}
_WIDER = {**SMALL_LLAMA, "hidden_size": 256, "intermediate_size": 1024, "num_hidden_layers": 2}
_TINY = Tuning("A small Llama", _WIDER, 2, 16, "256M", "8M", dtype="float32", steps=1)
SMALL = {"bits": replace(_TINY, deterministic=True), "lora": replace(_TINY, title="LoRA on it", lora=True)}


def judge(ours: Json, plain: Json | None) -> None:
    summary = ours["summary"]
    if not summary.get("uploaded", summary["disk_read"]):
        raise Failed("nothing had to be moved")
    if ours["reserved"] > summary.get("vram_budget", 0):
        raise Failed(f"it reserved {ours['reserved']} bytes, under a budget of {summary['vram_budget']}")
    if "bits" in ours and not plain:
        raise Skipped("plain PyTorch gave no bits to compare with")
    if plain and ours.get("bits") != plain.get("bits"):
        raise Failed("the weights differ from plain PyTorch's")


def check_offload(check: Check) -> None:
    """Each way is a process of its own. FSDP comes last, so that it is what goes if time runs out."""
    if check.results["emulated"]:
        raise Skipped("PyTorch cannot use an emulated card")
    for package in ("torch", "transformers"):
        if not importlib.util.find_spec(package):
            raise Skipped(f"{sys.executable} has no {package}; $PYTHON names another interpreter")
    jobs = LARGE if check.sizes is FULL else SMALL
    runs = [(name, way) for name in jobs for way in ("plain", "offload")]
    runs += [(name, "fsdp") for name, job in jobs.items() if not job.deterministic and not check.options.no_peers]
    for name, way in runs:
        with check.measuring(f"{name}-{way}") as entry:
            entry.update(title=jobs[name].title, way=way)
            entry.update(run_program(check, "offload_job.py", json.dumps(asdict(jobs[name])), "--way", way))
            if way == "offload":
                judge(entry, results.passed(check.results, "offload").get(f"{name}-plain"))
