#!/usr/bin/env python3
"""Times an MNIST epoch of mlp:128,64 on the CPU, in Spillway and in PyTorch by turns."""

import statistics
import sys
import time

import torch
from common import Spillway, Targets, make_parser, with_range
from torch import nn

BATCH = 64
EPOCHS = 3


def pytorch_epochs(images: torch.Tensor, labels: torch.Tensor) -> list[float]:
    """At its best: float tensors in memory, no DataLoader, fused Adam, and no read of the loss within an epoch."""
    model = nn.Sequential(nn.Linear(784, 128), nn.ReLU(), nn.Linear(128, 64), nn.ReLU(), nn.Linear(64, 10))
    optimizer = torch.optim.Adam(model.parameters(), lr=1e-3, fused=True)
    seconds = []
    for _ in range(EPOCHS):
        start = time.perf_counter()
        for rows in torch.randperm(len(labels)).split(BATCH):
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(images.index_select(0, rows)), labels[rows]).backward()
            optimizer.step()
        seconds.append(time.perf_counter() - start)
    return seconds


def main() -> int:
    parser = make_parser(__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    torch.set_flush_denormal(True)  # As Spillway does; Adam's state would slow PyTorch down otherwise.
    stored_images, stored_labels = arguments.mnist.load()
    images = torch.from_numpy(stored_images).flatten(1) / 255
    labels = torch.from_numpy(stored_labels).long()
    threads = torch.get_num_threads()
    options = ["--model", "mlp:128,64", "--batch", BATCH, "--epochs", EPOCHS]

    ours, theirs = [], []
    for _ in range(arguments.rounds):
        run = Spillway(arguments.spillway).train(*arguments.mnist.training_options(), *options)
        ours.append(statistics.median(epoch["seconds"] for epoch in run.result["epochs"]))
        # Steps this small can be faster on one thread, so PyTorch gets the better of the two.
        candidates = []
        for count in {1, threads}:
            torch.set_num_threads(count)
            candidates.append(statistics.median(pytorch_epochs(images, labels)))
        theirs.append(min(candidates))

    print(f"Spillway: {with_range(ours, '.3f')} s an epoch")
    print(f"PyTorch {torch.__version__}: {with_range(theirs, '.3f')} s an epoch")
    ratios = [peer / own for own, peer in zip(ours, theirs, strict=True)]
    targets = Targets()
    targets.report(f"{with_range(ratios, '.2f')} times as fast", "2.5", statistics.median(ratios) >= 2.5)
    return targets.status


if __name__ == "__main__":
    sys.exit(main())
