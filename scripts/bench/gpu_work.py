#!/usr/bin/env python3
"""Counts the instructions and bytes of Spillway's own kernels under the CUDA emulator, beside each figure's target.

Each job runs at two lengths, and the difference leaves out its start and end. Instructions are those of PTX, and bytes
are those that threads ask for, as if there were no cache. cuBLAS is not counted. None of this measures speed.
"""

import argparse
import json
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from common import Spillway, Targets, add_program_option

LENGTHS = (2, 4)
GRID = (128, 64, 32)
GPT2 = {"model_type": "gpt2", "vocab_size": 256, "n_embd": 128, "n_head": 4, "n_layer": 2, "n_positions": 64}


@dataclass(frozen=True)
class Emulator:
    launcher: Path
    spillway: Path
    folder: Path

    def per_step(self, *job: object) -> dict[str, float]:
        report = self.folder / "report.json"
        launcher = [self.launcher, "--quiet", "--allow", "kernel-race", "--kernel-work", "--report", report, "--"]
        totals = []
        for steps in LENGTHS:
            Spillway(self.spillway, "cuda", launcher).run(*job, "--steps", steps, "--gpu-memory", "explicit")
            totals.append(json.loads(report.read_text())["kernel_work"]["total"])
        return {key: (totals[1][key] - totals[0][key]) / (LENGTHS[1] - LENGTHS[0]) for key in totals[0]}


def count_stencils(emulator: Emulator, targets: Targets) -> None:
    for case, most in (("heat", 45), ("thermal", 2000)):
        each = emulator.per_step("simulate", case, "--grid", "x".join(map(str, GRID)))["instructions"] / np.prod(GRID)
        targets.report(
            f"`{case}`, instructions for a cell's step: {each:,.0f}", f"at most {most:,}", bool(each <= most)
        )


def count_gpt2(emulator: Emulator, targets: Targets) -> None:
    (emulator.folder / "config.json").write_text(json.dumps(GPT2))
    np.save(emulator.folder / "ids.npy", np.random.default_rng(0).integers(256, size=8 * 64 * LENGTHS[1] + 1))
    job = ["train", "--model", emulator.folder, "--tokens", emulator.folder / "ids.npy", "--batch", 8]
    moved = {}
    for precision in ("f32", "bf16"):
        work = emulator.per_step(*job, "--precision", precision)
        moved[precision] = work["loaded_bytes"] + work["stored_bytes"]
        wide = (work["wide_loaded_bytes"] + work["wide_stored_bytes"]) / moved[precision]
        figure = f"GPT-2, {precision}: {moved[precision] / 1e6:.1f} MB, of which {wide:.0%} in accesses of 16 bytes"
        targets.report(figure, "at least 80%", wide >= 0.8)
    share = moved["bf16"] / moved["f32"]
    targets.report(f"GPT-2, bytes in bf16 over those in f32: {share:.2f}", "at most 0.9", share <= 0.9)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("emulator", type=Path, help="the emulator's `run`")
    add_program_option(parser)
    arguments = parser.parse_args()
    targets = Targets()
    with tempfile.TemporaryDirectory() as folder:
        emulator = Emulator(arguments.emulator, arguments.spillway, Path(folder))
        count_stencils(emulator, targets)
        count_gpt2(emulator, targets)
    return targets.status


if __name__ == "__main__":
    sys.exit(main())
