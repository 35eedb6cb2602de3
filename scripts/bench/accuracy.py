#!/usr/bin/env python3
"""Measures test accuracy on MNIST as the median of five seeds, also in bf16 and from files sorted by label."""

import statistics
import sys
import tempfile
from pathlib import Path

import h5py
import numpy as np
from common import Mnist, Spillway, Targets, make_parser, with_range

SMALL = ["--model", "mlp:128,64", "--optimizer", "adam", "--lr", "1e-3", "--batch", "64", "--epochs", "5"]
LARGE = [
    *["--model", "flatten, linear 512, relu, dropout 0.2, linear 512, relu, dropout 0.2, linear 10"],
    *["--optimizer", "rmsprop", "--lr", "1e-3", "--alpha", "0.9", "--eps", "1e-7", "--batch", "128", "--epochs", "20"],
]


def write_sorted(mnist: Mnist, folder: Path) -> None:
    images, labels = mnist.load()
    order = np.argsort(labels, kind="stable")
    np.save(folder / "x.npy", images[order])
    np.save(folder / "y.npy", labels[order])
    with h5py.File(folder / "sorted.h5", "w") as file:
        file.create_dataset("x", data=images[order], compression="gzip")
        file.create_dataset("y", data=labels[order], compression="gzip")


def main() -> int:
    arguments = make_parser(__doc__).parse_args()
    spillway = Spillway(arguments.spillway)
    mnist = arguments.mnist
    targets = Targets()

    def measure(name: str, least: float, *options: object) -> None:
        results = [spillway.train(*options, *mnist.test_options(), "--seed", seed).result for seed in range(5)]
        percents = [100 * result["test_accuracy"] for result in results]
        figure = f"{name}, {results[0]['parameters']} parameters: {with_range(percents, '.2f')} %"
        targets.report(figure, f"{least}", statistics.median(percents) >= least)

    for precision in ("f32", "bf16"):
        data = [*mnist.training_options(), "--precision", precision]
        measure(f"mlp:128,64 in {precision}", 97.0, *data, *SMALL)
        measure(f"784-512-512-10 in {precision}", 98.0, *data, *LARGE)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_sorted(mnist, folder)
        streamed = [*SMALL, "--shuffle-window", "2MiB", "--ram", "16MiB"]
        measure("sorted npy", 96.5, "--x", folder / "x.npy", "--y", folder / "y.npy", *streamed)
        measure("sorted gzip HDF5", 96.5, "--x", folder / "sorted.h5:x", "--y", folder / "sorted.h5:y", *streamed)
    return targets.status


if __name__ == "__main__":
    sys.exit(main())
