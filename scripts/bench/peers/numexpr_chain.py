#!/usr/bin/env python3
"""Evaluates an expression of a.npy, b.npy and c.npy with numexpr and unlimited memory, writes it durably to peer.npy as
float32, and prints the seconds that it took."""

import argparse
import os
import time
from pathlib import Path

import numexpr
import numpy as np


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--bands", action="store_true", help="go through the files 16 MiB at a time, and not whole")
    job = parser.parse_args()
    start = time.perf_counter()
    files = {name: (job.folder / f"{name}.npy").open("rb") for name in "abc"}
    for file in files.values():
        np.lib.format.read_magic(file)
        shape, _, dtype = np.lib.format.read_array_header_1_0(file)
    count = int(np.prod(shape))
    length = min(count, 4 << 20) if job.bands else count
    bands = {name: np.empty(length, dtype) for name in files}
    result = np.empty(length, np.float32)
    with (job.folder / "peer.npy").open("wb") as out:
        np.lib.format.write_array_header_1_0(out, {"descr": "<f4", "fortran_order": False, "shape": shape})
        for first in range(0, count, length):
            for name, file in files.items():
                file.readinto(bands[name].data)
            numexpr.evaluate(job.text, bands, out=result, casting="same_kind")
            out.write(result[: count - first].data)
        out.flush()
        os.fsync(out.fileno())
    print(time.perf_counter() - start)


if __name__ == "__main__":
    main()
