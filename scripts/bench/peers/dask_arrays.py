#!/usr/bin/env python3
"""Usage: dask_arrays.py stats|anomaly|product FOLDER. Reads a.npy (and b.npy) there with Dask's threads and unlimited
memory, writes any result to peer.npy, and prints the seconds that it took."""

import os
import sys
import time
from pathlib import Path
from typing import Any

import dask
import dask.array as da
import numpy as np


def read_rows(path: Path, first: int, count: int) -> Any:
    whole = np.load(path, mmap_mode="r")
    offset = whole.offset + first * whole[0].nbytes
    return np.fromfile(path, whole.dtype, count * whole[0].size, offset=offset).reshape(count, *whole.shape[1:])


def open_in_bands(path: Path, band_bytes: int) -> Any:
    """Plain reads of whole bands, which beat the page faults of a mapped file when it is cold."""
    whole = np.load(path, mmap_mode="r")
    rows = band_bytes // whole[0].nbytes
    bands = [(first, min(rows, len(whole) - first)) for first in range(0, len(whole), rows)]
    read = dask.delayed(read_rows)
    return da.concatenate([da.from_delayed(read(path, *at), (at[1], *whole.shape[1:]), whole.dtype) for at in bands])


def save(result: Any, path: Path) -> None:
    """Durably, as Spillway's results are."""
    header = np.lib.format.open_memmap(path, "w+", result.dtype, result.shape)
    offset = header.offset
    descriptor, row_bytes = os.open(path, os.O_WRONLY), header.strides[0]

    class Bands:
        def __setitem__(self, where: tuple[slice, ...], band: Any) -> None:
            os.pwrite(descriptor, np.ascontiguousarray(band).data, offset + (where[0].start or 0) * row_bytes)

    da.store(result.rechunk(dict.fromkeys(range(1, result.ndim), -1)), Bands(), lock=False)
    os.fsync(descriptor)


def main() -> None:
    work, folder = sys.argv[1], Path(sys.argv[2])
    start = time.perf_counter()
    if work == "stats":
        a = open_in_bands(folder / "a.npy", 16 << 20)
        dask.compute(a.min(), a.max(), a.mean(), a.std())
    elif work == "anomaly":
        a = open_in_bands(folder / "a.npy", 32 << 20)
        save(a - a.mean(0), folder / "peer.npy")
    else:
        a, b = open_in_bands(folder / "a.npy", 64 << 20), open_in_bands(folder / "b.npy", 256 << 20)
        save(a.map_blocks(np.matmul, b, dtype=a.dtype), folder / "peer.npy")
    print(time.perf_counter() - start)


if __name__ == "__main__":
    main()
