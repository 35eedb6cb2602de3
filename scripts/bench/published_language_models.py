#!/usr/bin/env python3
"""Fine-tunes published language models under --ram 256MiB, and in transformers, and compares the losses."""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch
from common import MIB, ROOT, Spillway, Targets, add_program_option, model_folder
from transformers import AutoModelForCausalLM

CONTEXT, BATCH, STEPS, RATE = 512, 2, 10, 5e-5


def loss_of(model: Any, windows: torch.Tensor, softmax_type: torch.dtype = torch.float32) -> Any:
    logits = model(windows[:, :-1], use_cache=False).logits.to(softmax_type)
    return torch.nn.functional.cross_entropy(logits.flatten(0, 1), windows[:, 1:].flatten())


def fine_tune(source: Path, batches: list[torch.Tensor], softmax_type: torch.dtype) -> tuple[Any, list[float]]:
    model = AutoModelForCausalLM.from_pretrained(source, dtype=torch.float32).eval()  # So without dropout.
    optimizer = torch.optim.AdamW(model.parameters(), RATE, fused=True)
    losses, seconds = [], []
    for windows in batches[:STEPS]:
        start = time.perf_counter()
        optimizer.zero_grad()
        loss = loss_of(model, windows, softmax_type)
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
        seconds.append(time.perf_counter() - start)
    print(f"transformers, in memory, with its softmax in {softmax_type}: {statistics.median(seconds):.1f} s a step")
    return model, losses


def compare(spillway: Spillway, source: Path, texts: list[Path], folder: Path, targets: Targets) -> None:
    ids = folder / "ids.npy"
    subprocess.run([sys.executable, ROOT / "datasets/tokenize_text.py", source, *texts, "--out", ids], check=True)
    job = ["--model", source, "--tokens", ids, "--context", CONTEXT, "--batch", BATCH, "--steps", STEPS, "--lr", RATE]
    job += ["--optimizer", "adamw", "--dropout", 0, "--shuffle", "none", "--ram", "256MiB", "--scratch", folder]
    run = spillway.train(*job, "--out", folder / "run")

    batches = torch.from_numpy(np.load(ids).astype(np.int64)).unfold(0, CONTEXT + 1, CONTEXT).split(BATCH)
    print(f"Spillway: {run.result['step_seconds']:.1f} s a step")
    targets.report(f"peak RSS: {run.peak_rss / MIB:.0f} MiB", "at most 320", run.peak_rss <= 320 * MIB)
    # On a CPU, PyTorch's float32 softmax can be the larger source of error, which the second run shows.
    for softmax_type in (torch.float32, torch.float64):
        model, losses = fine_tune(source, batches, softmax_type)
        error = max(abs(ours - theirs) for ours, theirs in zip(run.result["first_losses"], losses, strict=True))
        targets.report(f"losses from {losses[0]:.3f} to {losses[-1]:.3f} differ by {error:.1e}", "1e-3", error <= 1e-3)
    loaded, report = AutoModelForCausalLM.from_pretrained(folder / "run", output_loading_info=True)
    with torch.no_grad():
        error = abs(loss_of(loaded, batches[STEPS]).item() - loss_of(model, batches[STEPS]).item())
    whole = not any(report.values())
    targets.report(f"loaded whole: {whole}; its next loss differs by {error:.1e}", "1e-3", whole and error <= 1e-3)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("texts", nargs="+", type=Path, help="text files with 12,000 tokens or more between them")
    parser.add_argument("--model", action="append", help="a folder, or a name on the hub (default: GPT-2 and SmolLM2)")
    parser.add_argument("--scratch", default="/var/tmp")
    add_program_option(parser)
    arguments = parser.parse_args()
    targets = Targets()
    for name in arguments.model or ["openai-community/gpt2", "HuggingFaceTB/SmolLM2-135M-Instruct"]:
        print(f"== {name}", flush=True)
        with tempfile.TemporaryDirectory(dir=arguments.scratch) as folder:
            compare(Spillway(arguments.spillway), model_folder(name), arguments.texts, Path(folder), targets)
    return targets.status


if __name__ == "__main__":
    sys.exit(main())
