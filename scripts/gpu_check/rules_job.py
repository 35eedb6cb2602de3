"""Runs a rule on a grid of four times its budget, compares the results with NumPy's, and prints a line of JSON."""

from __future__ import annotations

import argparse
import importlib
import json
import os
from pathlib import Path
from typing import Any

import numpy as np
import results
from package import load_library
from results import Json

STRIP = 128  # The grid repeats a strip of so many columns, so that NumPy need take only that.


def heat(u: Any, rate: Any) -> Any:
    centre = u[1:-1, 1:-1]
    return centre + rate[1:-1, 1:-1] * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:] - 4 * centre)


def reversed_squares(u: Any) -> Any:
    return (u * u)[:, ::-1] if hasattr(u, "astype") else (u * u).flip(1)


def allocated_by(library: Any) -> int:
    """These keep what they have once taken from the card."""
    if library.__name__ == "cupy":
        return int(library.get_default_memory_pool().total_bytes())
    return int(library.cuda.max_memory_reserved()) if library.__name__ == "torch" else 0


def run(options: argparse.Namespace) -> Json:
    library = importlib.import_module(options.library)
    os.environ["SPILLWAY_LIBRARY"] = load_library("libspillway.so.0", options.libraries)
    import spillway

    def taking_blocks(function: Any) -> Any:
        if options.library != "torch":
            return function
        return lambda *blocks: function(*(library.as_tensor(one, device="cuda") for one in blocks))

    rows, repeats = options.edge // 2, options.edge // STRIP
    random = np.random.default_rng(0)
    strip, rate = (random.random((rows, STRIP), np.float32) / scale for scale in (1, 4))
    grid, rates = np.tile(strip, repeats), np.tile(rate, repeats)
    budget = (grid.nbytes + rates.nbytes) // 4
    spillway.configure(device=options.device, scratch=options.scratch, quiet=True)
    given = {"vram" if options.device == "cuda" else "ram": budget, "force": True}
    out = Path(options.scratch, "rule.npy")

    def padded(values: Any) -> Any:
        return np.pad(np.pad(values, ((1, 1), (0, 0)), "symmetric"), ((0, 0), (1, 1)), "wrap")

    def repeats_strip(found: Any, expected: Any) -> bool:
        return bool((found.reshape(rows, repeats, -1) == expected[:, None]).all())

    def evolved(steps: int) -> Any:
        lazy = spillway.evolve(taking_blocks(heat), grid, fixed=rates, steps=steps, boundary=("wall", "periodic"))
        return lazy.save(out, **given)

    wrong = []
    spillway.map_blocks(taking_blocks(reversed_squares), grid).save(out, **given)
    if not repeats_strip(np.load(out, mmap_mode="r"), reversed_squares(strip)):
        wrong.append("map_blocks does not give NumPy's bits")
    evolved(1)  # The library compiles its kernels.
    short, long = evolved(1), evolved(1 + options.steps)
    for _ in range(1 + options.steps):
        strip = heat(padded(strip), padded(rate))
    if not repeats_strip(np.load(out, mmap_mode="r"), strip):
        wrong.append("evolve does not give NumPy's bits")
    out.unlink()
    if (taken := long.memory["vram_peak"] + allocated_by(library)) > budget:
        wrong.append(f"the job and the rule took {taken} bytes of the card, under a budget of {budget}")
    title = f"Heat in {options.library}, {rows} x {options.edge} with a fixed field, under {budget >> 20} MiB"
    step_seconds = (long.seconds - short.seconds) / options.steps
    return {"title": title, "step_seconds": step_seconds, "memory": long.memory, "taken": taken, "wrong": wrong}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", choices=["cupy", "torch", "numpy"])
    parser.add_argument("edge", type=int, help="the grid's columns, which are twice its rows")
    parser.add_argument("steps", type=int)
    parser.add_argument("--device", choices=["cuda", "cpu"], required=True)
    parser.add_argument("--libraries", type=Path, nargs="+", required=True)
    parser.add_argument("--scratch", required=True)
    print(json.dumps({"status": results.PASSED, **run(parser.parse_args())}), flush=True)


if __name__ == "__main__":
    main()
