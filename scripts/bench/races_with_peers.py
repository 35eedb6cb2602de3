"""Spillway against other programs."""

import os
import re
import subprocess
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import workloads
from common import ROOT, cool
from race import Race, Races, Rival, Runner, Track

THREADS = len(os.sched_getaffinity(0))


def cold(track: Track, runner: Runner) -> Runner:
    def run() -> float:
        cool(track.folder)
        return runner()

    return run


def torch_mlp(track: Track, *options: object) -> list[Runner]:
    """Small steps can be faster on one thread."""
    data = (track.folder / "x.npy", track.folder / "y.npy")
    return [track.peer("torch_mlp.py", *data, *options, "--threads", count) for count in {1, THREADS}]


def small_mlp(track: Track) -> Race:
    job = [*workloads.samples(track.folder, *track.mnist.load()), "--model", "mlp:128,64", "--batch", 64]
    jax = track.peer("jax_mlp.py", track.folder / "x.npy", track.folder / "y.npy")
    return Race(
        "MNIST epoch, `mlp:128,64`, batch 64",
        lambda: track.spillway.run(*job, "--epochs", 7).epoch_seconds,
        [Rival("JAX", [jax], 1.6), Rival("PyTorch", torch_mlp(track, "--hidden", "128,64", "--batch", 64), 3.5)],
    )


def rmsprop_mlp(track: Track) -> Race:
    options = ["--batch", 128, "--optimizer", "rmsprop", "--epochs", 3]
    job = [*workloads.samples(track.folder, *track.mnist.load()), "--model", "mlp:512,512", "--lr", 1e-3, *options]
    return Race(
        "MNIST epoch, `mlp:512,512`, RMSprop, batch 128",
        lambda: track.spillway.run(*job).epoch_seconds,
        [Rival("PyTorch", torch_mlp(track, "--hidden", "512,512", *options), 2.5)],
    )


def wide_mlp(track: Track) -> Race:
    job = workloads.wide_mlp(track.folder)
    one_batch = track.folder / "one batch"
    one_batch.mkdir()
    workloads.wide_mlp(one_batch, steps=1)
    layers = ["--hidden", workloads.commas(workloads.WIDE_LAYERS), "--batch", 1024, "--epochs", 4]
    return Race(
        "Step of 8 layers of 4096, batch 1024",
        lambda: track.spillway.run(*job).step_seconds,
        [
            Rival("oneDNN's products", [track.peer("onednn_layers.cpp", 1024, 784, *workloads.WIDE_LAYERS, 10)], 0.85),
            Rival("PyTorch", [track.peer("torch_mlp.py", one_batch / "x.npy", one_batch / "y.npy", *layers)], 1.2),
        ],
    )


def published_model(work: str, job: workloads.Arguments, track: Track, target: float, *options: object) -> Race:
    ways = [track.peer("torch_models.py", *options, *mode) for mode in ([], ["--compile"])]
    return Race(work, lambda: track.spillway.run(*job).step_seconds, [Rival("PyTorch", ways, target)])


def gpt2(track: Track) -> Race:
    job = workloads.gpt2(track.folder)
    return published_model("Step of GPT-2, 2 x 512 tokens", job, track, 1.15, "gpt2", "--batch", 2, "--size", 512)


def gpt2_in_bf16(track: Track) -> Race:
    """Without instructions for bf16 both sides imitate them, and the race would say nothing."""
    job = [*workloads.gpt2(track.folder), "--precision", "bf16"]
    race = published_model("The same in bf16", job, track, 1, "gpt2", "--batch", 2, "--size", 512, "--autocast")
    return race if "avx512_bf16" in Path("/proc/cpuinfo").read_text() else replace(race, rivals=[])


def resnet18(track: Track) -> Race:
    job = workloads.resnet18(track.folder)
    return published_model("Step of ResNet-18, 32 x 224²", job, track, 1, "resnet18", "--batch", 32, "--size", 224)


def hdf5_epoch(name: str, layout: dict[str, Any], track: Track) -> Race:
    path = track.folder / "digits.h5"
    job = [*workloads.shifted_digits(track.mnist, path, layout), "--epochs", 1, "--ram", "256MiB"]
    ways = [track.peer("torch_hdf5.py", path, "--batch", 256, "--workers", count) for count in {0, THREADS // 2}]
    return Race(
        f"Epoch over 2 GB of {name} HDF5",
        cold(track, lambda: track.spillway.run(*job).seconds),
        [Rival("PyTorch and h5py", [cold(track, way) for way in ways], 3)],
    )


def loader(dtype: str, track: Track) -> Race:
    """PyTorch trains on both sides."""
    path = track.folder / "digits.h5"
    workloads.shifted_digits(track.mnist, path, {}, dtype)
    library = track.spillway.binary.resolve().parents[1] / "lib/libspillway.so.0"
    package = {"PYTHONPATH": str(ROOT / "apps/api/python"), "SPILLWAY_LIBRARY": str(library)}
    fed, in_memory = (
        track.peer("torch_loader.py", path, "--batch", 256, *way, **package) for way in ([], ["--in-memory"])
    )
    work = f"PyTorch's epoch from `spillway.Loader`, 2 GB of {dtype}"
    return Race(work, cold(track, fed), [Rival("Tensors in memory", [in_memory], 0.9)])


def heat(track: Track) -> Race:
    edge, steps = 512, 256
    return Race(
        "Step of `heat`, 512³",
        lambda: track.spillway.simulate("heat", "--grid", f"{edge}x{edge}x{edge}", "--steps", steps).step_seconds,
        [
            Rival("Devito", [track.peer("devito_heat.py", edge, steps)], 1.5),
            Rival("A plain OpenMP loop", [track.peer("plain_heat.cpp", edge, steps)], 2),
        ],
    )


def miniweather_step(track: Track) -> float:
    output = subprocess.check_output(track.miniweather, cwd=track.folder, text=True)
    grid = re.search(r"nx_glob, nz_glob: *(\d+) +(\d+)", output)
    seconds = re.search(r"CPU Time: *(\S+)", output)
    steps = output.count("Elapsed Time")
    if not (grid and seconds and steps) or grid.groups() != ("4096", "2048"):
        sys.exit("miniWeather must be built for 4096x2048, with its progress lines and without output files")
    return float(seconds[1]) / steps


def atmosphere(track: Track) -> Race:
    job = ["thermal", "--grid", "4096x2048", "--precision", "f64", "--steps", 30]
    rivals = [Rival("miniWeather", [partial(miniweather_step, track)], 4)] if track.miniweather else []
    return Race("Step of the 2D atmosphere, 4096x2048, f64", lambda: track.spillway.simulate(*job).step_seconds, rivals)


def check_numba_water(track: Track) -> None:
    """The race means something only if both sides compute the same."""
    steps, ours, theirs = ["--steps", 200, "--dt", 60], track.folder / "ours.nc", track.folder / "theirs.npy"
    track.spillway.simulate("williamson6", "--grid", "180x90", *steps, "--out", ours)
    track.peer("numba_water.py", "180x90", *steps, "--out", theirs)()
    with h5py.File(ours) as file:
        first, last = file["height"][0], file["height"][-1]
    if not np.abs(np.load(theirs) - last).max() < 1e-3 * np.abs(last - first).max():
        sys.exit("the scheme in Numba gives other heights than Spillway's")


def shallow_water(track: Track) -> Race:
    check_numba_water(track)
    steps = ["--steps", 200, "--dt", 5]
    return Race(
        "Step of shallow water, 2880x1440",
        lambda: track.spillway.simulate("williamson6", "--grid", "2880x1440", *steps).step_seconds,
        [Rival("Numba", [track.peer("numba_water.py", "2880x1440", *steps)], 2)],
    )


def versus_dask(work: str, job: workloads.Arguments, track: Track, name: str, target: float) -> Race:
    dask = track.peer("dask_arrays.py", name, track.folder, OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1")
    ours = cold(track, lambda: track.spillway.run(*job, "--ram", "128MiB").seconds)
    return Race(work + ", under 128 MiB", ours, [Rival("Dask", [cold(track, dask)], target)])


def stats(track: Track) -> Race:
    job: workloads.Arguments = ["stats", workloads.random_array(track.folder / "a.npy", (1 << 14, 1 << 16))]
    return versus_dask("`stats` of 4 GiB", job, track, "stats", 2)


def anomaly(track: Track) -> Race:
    return versus_dask("`a - mean(a, 0)` of 2 GB", workloads.anomaly(track.folder), track, "anomaly", 1.2)


def product(track: Track) -> Race:
    return versus_dask("8192³ product", workloads.product(track.folder), track, "product", 1.3)


def chain(track: Track) -> Race:
    text, shape = "sqrt(a * a + b * b) * 0.5 + c", (1 << 14, 1 << 13)
    job = workloads.expression(track.folder, text, a=shape, b=shape, c=shape)
    numexpr = [track.peer("numexpr_chain.py", text, track.folder, *way) for way in ([], ["--bands"])]
    return Race(
        "Six operators on three files of 512 MiB, under 128 MiB",
        cold(track, lambda: track.spillway.run(*job, "--ram", "128MiB").seconds),
        [Rival("numexpr", [cold(track, way) for way in numexpr], 1)],
    )


RACES: Races = {
    "small-mlp": small_mlp,
    "rmsprop": rmsprop_mlp,
    "wide-mlp": wide_mlp,
    "gpt2": gpt2,
    "gpt2-bf16": gpt2_in_bf16,
    "resnet18": resnet18,
    "hdf5": partial(hdf5_epoch, "plain", {}),
    "hdf5-gzip": partial(hdf5_epoch, "gzip", workloads.GZIP_CHUNKS),
    "loader": partial(loader, "uint8"),
    "loader-float32": partial(loader, "float32"),
    "heat": heat,
    "atmosphere": atmosphere,
    "shallow-water": shallow_water,
    "stats": stats,
    "anomaly": anomaly,
    "product": product,
    "chain": chain,
}
