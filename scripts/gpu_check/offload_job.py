"""Trains a Llama in one way, and prints a line of JSON: plain PyTorch, spillway.offload, or FSDP with CPU offload."""

from __future__ import annotations

import argparse
import hashlib
import json
import os
import time
from pathlib import Path
from typing import Any

os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")  # Deterministic algorithms need it.

import results
import torch
import transformers
from package import load_library
from results import Json
from torch import nn

WARM_UP_STEPS = 3  # The first two are unlike the rest, so Spillway can predict all of a step from the fourth.
RANK = 16


class LoRA(nn.Module):  # type: ignore[misc]
    def __init__(self, frozen: Any) -> None:
        super().__init__()
        self.frozen = frozen
        self.down = nn.Linear(frozen.in_features, RANK, bias=False, dtype=frozen.weight.dtype)
        self.up = nn.Linear(RANK, frozen.out_features, bias=False, dtype=frozen.weight.dtype)

    def forward(self, x: Any) -> Any:
        return self.frozen(x) + self.up(self.down(x))


def start_offload(options: argparse.Namespace, ram: str, vram: str) -> Any:
    import spillway

    os.environ["SPILLWAY_LIBRARY"] = load_library("libspillway.so.0", options.libraries)
    return spillway.offload(ram=ram or None, vram=vram or None, scratch=options.scratch)


def make_model(job: Json, device: str) -> Any:
    config = transformers.AutoConfig.for_model(**job["config"], use_cache=False)
    with torch.device(device):
        torch.set_default_dtype(getattr(torch, job["dtype"]))
        model = transformers.AutoModelForCausalLM.from_config(config, attn_implementation="sdpa").train()
        torch.set_default_dtype(torch.float32)
        if job["lora"]:
            for layer in model.requires_grad_(False).model.layers:
                layer.self_attn.q_proj, layer.self_attn.v_proj = (
                    LoRA(layer.self_attn.q_proj),
                    LoRA(layer.self_attn.v_proj),
                )
    model.gradient_checkpointing_enable({"use_reentrant": False})
    return model


def shard(model: Any, device: str) -> None:
    """Each layer is a unit, whose weights, gradients and optimizer state live in pinned memory."""
    from torch.distributed._composable.fsdp import CPUOffloadPolicy, fully_shard

    backend = "nccl" if device == "cuda" else "gloo"
    torch.distributed.init_process_group(backend, store=torch.distributed.HashStore(), rank=0, world_size=1)
    mesh = torch.distributed.init_device_mesh(device, (1,))
    for unit in (*model.model.layers, model):
        fully_shard(unit, mesh=mesh, offload_policy=CPUOffloadPolicy(pin_memory=device == "cuda"))


def train(job: Json, way: str, device: str) -> Json:
    torch.manual_seed(0)
    torch.use_deterministic_algorithms(job["deterministic"])
    model = make_model(job, device)
    if way == "fsdp":
        shard(model, device)
        if device == "cuda":  # The model was made whole on the card, which a user of FSDP would avoid.
            torch.cuda.empty_cache()
            torch.cuda.reset_peak_memory_stats()
    weights = [weight for weight in model.parameters() if weight.requires_grad]
    optimizer = torch.optim.AdamW(weights, 1e-4, fused=True)
    ids = torch.randint(job["config"]["vocab_size"], (job["batch"], job["context"]), device=device)
    for step in range(WARM_UP_STEPS + job["steps"]):
        if step == WARM_UP_STEPS:
            float(ids[0, 0])  # It waits for the card.
            start = time.perf_counter()
        loss = model(input_ids=ids, labels=ids).loss
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    if not torch.isfinite(loss).item():
        raise ArithmeticError("the loss is not finite")
    entry: Json = {"step_seconds": (time.perf_counter() - start) / job["steps"]}
    if job["deterministic"]:
        hasher = hashlib.sha256()
        for weight in weights:
            hasher.update(weight.detach().cpu().flatten().view(torch.uint8).numpy())
        entry["bits"] = hasher.hexdigest()
    return entry | {"reserved": torch.cuda.max_memory_reserved() if device == "cuda" else 0}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", type=json.loads, help="the fields of a Tuning in offloading.py")
    parser.add_argument("--way", choices=["plain", "offload", "fsdp"], required=True)
    parser.add_argument("--device", choices=["cuda", "cpu"], required=True)
    parser.add_argument("--libraries", type=Path, nargs="+", required=True)
    parser.add_argument("--scratch", required=True)
    options = parser.parse_args()
    job = options.job
    handle = start_offload(options, job["ram"], job["vram"]) if options.way == "offload" else None
    entry: Json = {"status": results.SKIPPED, "reason": f"PyTorch {torch.__version__} cannot use the card"}
    try:
        if options.device == "cpu" or torch.cuda.is_available():
            entry = {"status": results.PASSED, **train(job, options.way, options.device)}
    except torch.cuda.OutOfMemoryError:
        if handle:
            raise
        entry["reason"] = "PyTorch ran out of GPU memory"
    print(json.dumps(entry | {"summary": handle.summary() if handle else {}}), flush=True)


if __name__ == "__main__":
    main()
