"""Spillway out of core against itself in memory."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import workloads
from common import MIB, Run, cool
from race import Race, Races, Rival, Track

AMPLE = "75%"


@dataclass(frozen=True)
class Load:
    work: str
    write: Callable[[Track], workloads.Arguments]
    size: int  # Of the data set, of weights and Adam's state, of the grid, or of the three matrices.
    seconds: Callable[[Run], float] = lambda run: run.step_seconds

    def run(self, track: Track, job: workloads.Arguments, ram: object) -> Run:
        cool(track.folder)
        run = track.spillway.run(*job, "--ram", ram)
        if run.peak_rss > run.allowed_rss:
            sys.exit(f"{self.work}: a peak RSS of {run.peak_rss // MIB} MiB under --ram {ram}")
        return run

    def time(self, track: Track, job: workloads.Arguments, ram: object) -> float:
        return self.seconds(self.run(track, job, ram))


def simulation(case: str, grid: str, steps: int, track: Track) -> workloads.Arguments:
    return ["simulate", case, "--grid", grid, "--steps", steps, "--scratch", track.folder]


def data_set(track: Track) -> workloads.Arguments:
    """Two epochs, since data that is used once is never kept."""
    return [*workloads.shifted_digits(track.mnist, track.folder / "digits.h5", {}), "--epochs", 2]


LOADS = {
    "data-set": Load("Epoch over 2 GB of HDF5", data_set, 43 * 60000 * 784, lambda run: run.epoch_seconds),
    "wide-mlp": Load("Step of 8 layers of 4096", lambda track: workloads.wide_mlp(track.folder), 12 * 120_725_514),
    "gpt2": Load("Step of GPT-2", lambda track: workloads.gpt2(track.folder), 12 * 124_439_808),
    "atmosphere": Load(
        "Step of the 3D atmosphere, 256x2048x128", partial(simulation, "thermal", "256x2048x128", 24), 20 << 26
    ),
    "sphere": Load(
        "Step of shallow water, 11520x5760", partial(simulation, "williamson6", "11520x5760", 96), 12 * 11520 * 5760
    ),
    "product": Load("8192³ product", lambda track: workloads.product(track.folder), 12 << 26, lambda run: run.seconds),
}


def under_an_eighth(load: Load, track: Track) -> Race:
    job, ram = load.write(track), load.size // 8
    in_memory = Rival("In memory", [partial(load.time, track, job, AMPLE)], 0.85)
    return Race(f"{load.work}, under {ram // MIB} MiB", partial(load.time, track, job, ram), [in_memory])


RACES: Races = {f"{name}-8x": partial(under_an_eighth, LOADS[name]) for name in ("data-set", "product")}
