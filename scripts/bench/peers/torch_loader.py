#!/usr/bin/env python3
"""Trains mlp:128,64 for one shuffled epoch over an HDF5 file with `x` and `y`, and prints the seconds that it took.
Batches come from spillway.Loader, or from tensors that were read into memory before the clock started."""

import argparse
import time

import h5py
import spillway
import torch
from torch_mlp import make_mlp, take_step


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path")
    parser.add_argument("--batch", type=int, required=True)
    parser.add_argument("--in-memory", action="store_true")
    job = parser.parse_args()
    torch.set_flush_denormal(True)
    model = make_mlp([784, 128, 64, 10])
    optimizer = torch.optim.Adam(model.parameters(), 1e-3, fused=True)
    if job.in_memory:
        with h5py.File(job.path) as file:
            tensors = [torch.from_numpy(file[name][:]) for name in "xy"]

    start = time.perf_counter()
    if job.in_memory:
        order = torch.randperm(len(tensors[0])).split(job.batch)
        batches = ([tensor.index_select(0, rows) for tensor in tensors] for rows in order)
    else:
        loader = spillway.Loader(job.path + ":x", job.path + ":y", batch_size=job.batch, ram="128MiB")
        batches = ([torch.from_numpy(array) for array in batch] for batch in loader)
    for x, y in batches:
        take_step(model, optimizer, x.flatten(1) if x.is_floating_point() else x.flatten(1) / 255, y.long())
    print(time.perf_counter() - start)


if __name__ == "__main__":
    main()
