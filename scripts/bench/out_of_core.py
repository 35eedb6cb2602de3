#!/usr/bin/env python3
"""Trains on a cold 1.9 GB HDF5 file under --ram 128MiB, and with the data resident, by turns."""

import filecmp
import statistics
import sys
import tempfile
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from common import MIB, Mnist, Run, Spillway, Targets, drop_from_page_cache, make_parser, with_range

COPIES = 40
LAYOUTS: dict[str, dict[str, Any]] = {
    "contiguous": {},
    "gzip, 256 images a chunk": {"compression": "gzip", "chunks": (256, 28, 28)},
    "gzip, automatic chunks": {"compression": "gzip"},
}


def write_shifted_copies(mnist: Mnist, path: Path, layout: dict[str, Any]) -> None:
    images, labels = mnist.load()
    copies = np.concatenate([np.roll(images, (copy % 7 - 3, copy // 7 - 3), (1, 2)) for copy in range(COPIES)])
    with h5py.File(path, "w") as file:
        file.create_dataset("x", data=copies, **layout)
        file["y"] = np.tile(labels, COPIES)


def train_cold(spillway: Spillway, data: Path, ram: str, out: Path) -> Run:
    """Two epochs, since data that is used once is never kept."""
    drop_from_page_cache(data)
    job = ["--x", f"{data}:x", "--y", f"{data}:y", "--model", "mlp:128,64", "--batch", 256, "--epochs", 2]
    return spillway.train(*job, "--ram", ram, "--scratch", data.parent, "--out", out, "--force")


def compare(spillway: Spillway, data: Path, rounds: int, targets: Targets, judge_speed: bool) -> None:
    small, large = data.parent / "streamed", data.parent / "resident"
    pairs = [
        (train_cold(spillway, data, "128MiB", small), train_cold(spillway, data, "4GiB", large)) for _ in range(rounds)
    ]
    for name, runs in zip(("streamed", "resident"), zip(*pairs, strict=True), strict=True):
        rates = [run.result["samples_per_second"] for run in runs]
        whole = with_range([run.seconds for run in runs], ".1f")
        print(f"{name}: {with_range(rates, '.0f')} samples/s; whole job {whole} s; {runs[0].peak_rss // MIB} MiB RSS")

    shares = [100 * a.result["samples_per_second"] / b.result["samples_per_second"] for a, b in pairs]
    figure = f"streamed speed: {with_range(shares, '.0f')} % of resident"
    if judge_speed:
        targets.report(figure, "85", statistics.median(shares) >= 85)
    else:
        print(figure)
    rss = max(streamed.peak_rss for streamed, _ in pairs)
    targets.report(f"peak RSS: {rss / MIB:.0f} MiB", "at most 192", rss <= 192 * MIB)
    same = filecmp.cmp(small / "model.safetensors", large / "model.safetensors", shallow=False)
    targets.report(f"weights: {'identical' if same else 'different'}", "identical", same)


def main() -> int:
    parser = make_parser(__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--scratch", default="/var/tmp", help="a folder on the disk to measure, with 4 GB free")
    parser.add_argument("--layout", choices=LAYOUTS, action="append", help="default: all")
    arguments = parser.parse_args()
    targets = Targets()
    for name in arguments.layout or LAYOUTS:
        with tempfile.TemporaryDirectory(dir=arguments.scratch) as folder:
            data = Path(folder) / "images.h5"
            write_shifted_copies(arguments.mnist, data, LAYOUTS[name])
            print(f"== {name}: {data.stat().st_size / 1e9:.2f} GB", flush=True)
            compare(Spillway(arguments.spillway), data, arguments.rounds, targets, judge_speed=not LAYOUTS[name])
    return targets.status


if __name__ == "__main__":
    sys.exit(main())
