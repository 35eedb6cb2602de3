#!/usr/bin/env python3
"""Runs each kind of job at one size and at ten times that, under one small budget, and compares time and memory."""

import json
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import eccodes
import numpy as np
import workloads
import xarray as xr
import zarr
from assimilation import write_problem
from common import Run, Spillway, Targets, cool, run_cases
from workloads import Arguments

BUDGET = "64MiB"
MOST_GROWTH = 12.5  # Ten times, and a quarter for noise.
Writer = Callable[[Path, int], Arguments]


def samples(folder: Path, size: int) -> Arguments:
    return [*workloads.random_samples(folder, (120000 * size, 784)), "--model", "mlp:128,64", "--epochs", 1]


def layers(folder: Path, size: int, *options: object) -> Arguments:
    data = workloads.random_samples(folder, (512, 1024))
    return [*data, "--model", "mlp:" + workloads.commas([1024] * 8 * size), "--batch", 256, "--epochs", 1, *options]


def blocks(folder: Path, size: int) -> Arguments:
    job = workloads.gpt2(folder, steps=2)
    config = {"model_type": "gpt2", "n_layer": size, "vocab_size": 512}
    (folder / "config.json").write_text(json.dumps(config))
    np.save(folder / "ids.npy", np.load(folder / "ids.npy") % 512)
    return job


def table(folder: Path, size: int) -> Arguments:
    rows = np.random.default_rng(0).random((100000 * size, 8))
    np.savetxt(folder / "t.csv", rows, "%.5f", ",", header=",".join("abcdefgh"), comments="")
    data = ["train", "--x", folder / "t.csv", "--y", f"{folder}/t.csv:h", "--scratch", folder]
    return [*data, "--model", "mlp:64,64", "--epochs", 1]


def grid(case: str, shape: Callable[[int], str], steps: int, folder: Path, size: int) -> Arguments:
    return ["simulate", case, "--grid", shape(size), "--steps", steps, "--scratch", folder]


def days(folder: Path, size: int) -> Path:
    return workloads.random_array(folder / "a.npy", (200 * size, 361, 720))


def convert(folder: Path, size: int) -> Arguments:
    return ["convert", days(folder, size), folder / "out.h5", "--force"]


def climate(text: str, out: str, folder: Path, size: int) -> Arguments:
    inputs = [f"a={workloads.archive(folder, 2 * size)}"]
    return ["compute", text, *inputs, "--scratch", folder, "--out", folder / out, "--force"]


def regridding(folder: Path, size: int) -> Arguments:
    axes = {"lat": np.arange(-88.75, 90, 2.5), "lon": np.arange(1.25, 360, 2.5)}
    xr.DataArray(np.zeros((72, 144)), axes, name="b").to_netcdf(folder / "coarse.nc")
    return [*climate("a.interp_like(b, method='conservative')", "out.h5", folder, size), f"b={folder}/coarse.nc"]


def zarr_store(folder: Path, size: int) -> Arguments:
    values = np.load(days(folder, size), mmap_mode="r")
    zarr.create_array(folder / "a.zarr", data=values, chunks=(4, 361, 360), shards=(40, 361, 720), overwrite=True)
    return ["stats", folder / "a.zarr"]


def grib(folder: Path, size: int) -> Arguments:
    handle = eccodes.codes_grib_new_from_samples("regular_ll_sfc_grib1")
    keys = {"Ni": 360, "Nj": 181, "iDirectionIncrementInDegrees": 1, "jDirectionIncrementInDegrees": 1}
    keys |= {"latitudeOfFirstGridPointInDegrees": 90, "latitudeOfLastGridPointInDegrees": -90}
    keys |= {"longitudeOfFirstGridPointInDegrees": 0, "longitudeOfLastGridPointInDegrees": 359, "bitsPerValue": 16}
    eccodes.codes_set_key_vals(handle, keys)
    eccodes.codes_set_values(handle, np.random.default_rng(0).random(360 * 181))
    with (folder / "a.grib").open("wb") as file:
        for day in xr.date_range("1901-01-01", periods=1000 * size):
            eccodes.codes_set(handle, "dataDate", int(day.strftime("%Y%m%d")))
            eccodes.codes_write(handle, file)
    eccodes.codes_release(handle)
    return ["stats", folder / "a.grib"]


def picture(folder: Path, size: int) -> Arguments:
    rows = round(4000 * size**0.5)
    axes = {"lat": np.linspace(-90, 90, rows), "lon": np.arange(2 * rows) * 180 / rows}
    values = np.random.default_rng(0).random((rows, 2 * rows), np.float32)
    xr.DataArray(values, axes, name="t").to_netcdf(folder / "map.nc")
    return ["render", folder / "map.nc", "--out", folder / "map.png", "--force"]


def rule(folder: Path, size: int) -> Arguments:
    start = workloads.random_array(folder / "start.npy", (4096 * size, 4096))
    return ["evolve", start, "--steps", 16, "--scratch", folder, "--out", folder / "out.npy"]


def members(words: str, folder: Path, size: int) -> Arguments:
    return [*words.split(), "--grid", "720x360", "--members", 4 * size, "--scratch", folder]


def analysis(folder: Path, size: int) -> Arguments:
    problem = write_problem(folder, 0.25, 2000 * size, west_of=36 * size)
    return ["assimilate", *problem, "--radius", "400km", "--scratch", folder, "--out", folder / "out.nc", "--force"]


JOBS: dict[str, Writer] = {
    "samples": samples,
    "layers": layers,
    # Tiles so small that planning is most of the work.
    "planner": lambda folder, size: layers(folder, size, "--tile", "16KiB"),
    "images": lambda folder, size: workloads.resnet18(folder, batch=4 * size, steps=2),
    "blocks": blocks,
    "table": table,
    "heat": partial(grid, "heat", lambda size: f"512x256x{192 * size}", 32),
    "atmosphere": partial(grid, "thermal", lambda size: f"128x{384 * size}x64", 8),
    "sphere": partial(grid, "williamson6", lambda size: f"{round(1800 * size**0.5) * 2}x{round(1800 * size**0.5)}", 16),
    "stats": lambda folder, size: ["stats", days(folder, size)],
    "anomaly": lambda folder, size: workloads.anomaly(folder, 200 * size),
    "product": lambda folder, size: workloads.product(folder, round(3800 * size ** (1 / 3))),
    "convert": convert,
    "lora": lambda folder, size: [*workloads.lora(folder, blocks=2 * size, width=1024, steps=3), "--scratch", folder],
    "storm": partial(grid, "supercell", lambda size: f"96x{384 * size}x40", 2),
    "rule": rule,
    "climatology": partial(climate, "a.groupby('time.month') - a.groupby('time.month').mean()", "out.h5"),
    "percentile": partial(climate, "a.quantile(0.9, 'time')", "out.h5"),
    "resampling": partial(climate, "a.resample(time='MS').max()", "out.h5"),
    "running-mean": partial(climate, "a.rolling(time=31, center=True).mean()", "out.h5"),
    "regridding": regridding,
    "to-zarr": partial(climate, "a", "out.zarr"),
    "from-zarr": zarr_store,
    "grib": grib,
    "map": picture,
    "ensemble": partial(members, "simulate williamson6 --steps 100"),
    "analysis": analysis,
    "cycles": partial(members, "assimilate williamson6 --stations 200 --radius 500km --cycles 1 --every 30min"),
}


def best_run(spillway: Spillway, folder: Path, job: Arguments) -> Run:
    runs = []
    for _ in range(2):
        cool(folder)
        runs.append(spillway.run(*job, "--ram", BUDGET))
    return min(runs, key=lambda run: run.seconds)


def compare(write: Writer, spillway: Spillway, folder: Path, targets: Targets) -> None:
    small, large = (best_run(spillway, folder, write(folder, size)) for size in (1, 10))
    growth = large.seconds / small.seconds
    targets.report(
        f"{small.seconds:.2f} s, then {large.seconds:.2f} s: {growth:.1f} times",
        f"{MOST_GROWTH}",
        growth <= MOST_GROWTH,
    )
    targets.report_rss(small)
    targets.report_rss(large)


if __name__ == "__main__":
    sys.exit(run_cases(__doc__, {name: partial(compare, write) for name, write in JOBS.items()}))
