#!/usr/bin/env python3
"""Trains GPT-2 or ResNet-18 on random data, and prints the seconds for a step."""

import argparse
import statistics
import time
from collections.abc import Callable

import torch
from torch import nn

Work = tuple[nn.Module, Callable[[], torch.Tensor]]


def gpt2(batch: int, context: int) -> Work:
    import transformers  # Each model needs only its own package.

    model = transformers.GPT2LMHeadModel(transformers.GPT2Config(resid_pdrop=0, embd_pdrop=0, attn_pdrop=0))
    ids = torch.randint(model.config.vocab_size, (batch, context + 1))
    inputs, targets = ids[:, :-1].contiguous(), ids[:, 1:].flatten()
    return model, lambda: nn.functional.cross_entropy(model(inputs, use_cache=False).logits.flatten(0, 1), targets)


def resnet18(batch: int, side: int) -> Work:
    import torchvision

    model = torchvision.models.resnet18().to(memory_format=torch.channels_last)
    images = torch.rand(batch, 3, side, side).contiguous(memory_format=torch.channels_last)
    labels = torch.randint(1000, (batch,))
    return model, lambda: nn.functional.cross_entropy(model(images), labels)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=["gpt2", "resnet18"])
    parser.add_argument("--batch", type=int, required=True)
    parser.add_argument("--size", type=int, required=True, help="the context, or the side of an image")
    parser.add_argument("--steps", type=int, default=3)
    parser.add_argument("--compile", action="store_true")
    parser.add_argument("--autocast", action="store_true")
    job = parser.parse_args()
    torch.set_flush_denormal(True)
    model, find_loss = (gpt2 if job.model == "gpt2" else resnet18)(job.batch, job.size)
    if job.compile:
        find_loss = torch.compile(find_loss)
    optimizer = torch.optim.Adam(model.parameters(), 1e-4, fused=True)
    seconds = []
    for _ in range(1 + job.steps):  # The first compiles and allocates.
        start = time.perf_counter()
        optimizer.zero_grad()
        with torch.autocast("cpu", torch.bfloat16, job.autocast):
            loss = find_loss()
        loss.backward()
        optimizer.step()
        seconds.append(time.perf_counter() - start)
    print(statistics.median(seconds[1:]))


if __name__ == "__main__":
    main()
