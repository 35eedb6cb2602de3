#!/usr/bin/env python3
"""Usage: devito_heat.py CELLS_ALONG_AN_EDGE STEPS. Prints the seconds for a step, with the blocks autotuned."""

import sys
import time

import numpy as np
from devito import Eq, Grid, Operator, TimeFunction, configuration


def main() -> None:
    edge, steps = map(int, sys.argv[1:3])
    configuration.update("language", "openmp")
    configuration.update("log-level", "ERROR")
    grid = Grid(shape=(edge,) * 3, extent=(edge - 1,) * 3, dtype=np.float32)
    heat = TimeFunction(name="heat", grid=grid, space_order=2)
    wave = np.cos(np.pi * (2 * np.arange(edge) + 1) / edge).astype(np.float32)
    heat.data_with_halo[:] = 20  # It keeps these walls, which costs less than Spillway's periodic ones.
    heat.data[:] = 20 + 10 * wave[:, None, None] * wave[:, None] * wave
    operator = Operator(Eq(heat.forward, heat + 0.125 * heat.laplace), subs=grid.spacing_map)
    tuned = operator.arguments(time_M=1000, autotune=("aggressive", "destructive"))
    blocks = {name: size for name, size in tuned.items() if "_blk" in name or name == "nthreads"}
    start = time.perf_counter()
    operator.apply(time_M=steps - 1, **blocks)
    print((time.perf_counter() - start) / steps)


if __name__ == "__main__":
    main()
