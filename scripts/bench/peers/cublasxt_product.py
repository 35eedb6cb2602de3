#!/usr/bin/env python3
"""Multiplies a.npy by b.npy with cuBLASXt, which streams blocks from host memory, and prints the job's seconds."""

import argparse
import ctypes
import os
import sys
import time
from pathlib import Path

import numpy as np


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--library", required=True, help="such as libcublas.so.13")
    parser.add_argument("--block", type=int, required=True)
    job = parser.parse_args()
    start = time.perf_counter()
    cublas, handle = ctypes.CDLL(job.library), ctypes.c_void_p()

    def call(name: str, *arguments: object) -> None:
        if status := getattr(cublas, f"cublasXt{name}")(*arguments):
            sys.exit(f"cublasXt{name} failed with status {status}")

    call("Create", ctypes.byref(handle))
    call("DeviceSelect", handle, 1, ctypes.byref(ctypes.c_int(0)))
    call("SetBlockDim", handle, job.block)
    call("SetPinningMemMode", handle, 1)
    a, b = (np.load(job.folder / name) for name in ("a.npy", "b.npy"))
    c = np.empty((len(a), b.shape[1]), np.float32)
    m, k, n = (ctypes.c_size_t(length) for length in (*a.shape, b.shape[1]))
    one, zero = (ctypes.byref(ctypes.c_float(value)) for value in (1, 0))
    call("Sgemm", handle, 0, 0, n, m, k, one, b.ctypes, n, a.ctypes, k, zero, c.ctypes, n)  # Column-major.
    with (job.folder / "peer.npy").open("wb") as file:
        np.save(file, c)
        file.flush()
        os.fsync(file.fileno())
    print(time.perf_counter() - start)
    np.testing.assert_allclose(c[-1], a[-1] @ b, rtol=1e-3)


if __name__ == "__main__":
    main()
