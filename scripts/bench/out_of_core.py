#!/usr/bin/env python3
"""Trains on a cold 2 GB HDF5 file of each layout, under --ram 128MiB and with the data resident, to the same bits."""

import filecmp
import sys
import tempfile
from pathlib import Path
from typing import Any

import workloads
from common import Spillway, Targets, cool, make_parser

LAYOUTS: dict[str, dict[str, Any]] = {
    "contiguous": {},
    "gzip, 256 images a chunk": workloads.GZIP_CHUNKS,
    "gzip, automatic chunks": {"compression": "gzip"},
}


def compare(spillway: Spillway, folder: Path, job: workloads.Arguments, targets: Targets) -> None:
    for ram in ("128MiB", "4GiB"):
        cool(folder)
        run = spillway.run(*job, "--epochs", 2, "--ram", ram, "--out", folder / ram)
        print(f"--ram {ram}: {run.result['samples_per_second']:.0f} samples/s; whole job {run.seconds:.1f} s")
        targets.report_rss(run)
    same = filecmp.cmp(folder / "128MiB/model.safetensors", folder / "4GiB/model.safetensors", shallow=False)
    targets.report(f"weights: {'identical' if same else 'different'}", "identical", same)


def main() -> int:
    parser = make_parser(__doc__)
    parser.add_argument("--scratch", default="/var/tmp", help="a folder on the disk to measure, with 4 GB free")
    parser.add_argument("--layout", choices=LAYOUTS, action="append", help="default: all")
    arguments = parser.parse_args()
    targets = Targets()
    for name in arguments.layout or LAYOUTS:
        print(f"== {name}", flush=True)
        with tempfile.TemporaryDirectory(dir=arguments.scratch) as folder:
            job = workloads.shifted_digits(arguments.mnist, Path(folder) / "digits.h5", LAYOUTS[name])
            compare(Spillway(arguments.spillway), Path(folder), job, targets)
    return targets.status


if __name__ == "__main__":
    sys.exit(main())
