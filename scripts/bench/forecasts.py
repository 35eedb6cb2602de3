#!/usr/bin/env python3
"""Compares what --dry-run forecasts with what jobs then do, and times dry runs of terabyte jobs."""

import json
import statistics
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path

import h5py
import numpy as np
from common import MIB, Run, Spillway, Targets, drop_from_page_cache, run_cases

ROUNDS = 3
Job = Sequence[object]


def clear(folder: Path) -> None:
    """Removes the last result, and makes the inputs cold."""
    subprocess.run(["rm", "-rf", "--", *folder.glob("result*")], check=True)
    for path in folder.iterdir():
        if path.is_file():
            drop_from_page_cache(path)


def traffic(run: Run) -> int:
    return int(run.memory["disk_read"] + run.memory["disk_written"])


def compare(spillway: Spillway, folder: Path, targets: Targets, name: str, job: Job, budgets: Sequence[str]) -> None:
    command, *options = [str(word) for word in (*job, "--scratch", folder)]
    for ram in budgets:
        pairs = []
        for _ in range(ROUNDS):
            clear(folder)
            forecast = spillway.run(command, *options, "--ram", ram, "--dry-run")
            clear(folder)
            pairs.append((forecast, spillway.run(command, *options, "--ram", ram)))
        forecast, real = pairs[0]
        ratios = [guess.result["expected_seconds"] / run.seconds for guess, run in pairs]
        off = abs(traffic(forecast) - traffic(real))
        targets.report(
            f"{name}, --ram {ram}: {traffic(forecast) / MIB:.0f} MiB forecast, {traffic(real) / MIB:.0f} counted; "
            f"{statistics.median(run.seconds for _, run in pairs):.1f} s, forecast {statistics.median(ratios):.2f} "
            f"({min(ratios):.2f} to {max(ratios):.2f}) times that, by {forecast.result['bottleneck']}",
            "10%, and a factor of 1.5",
            off <= max(traffic(real) / 10, MIB) and 1 / 1.5 <= statistics.median(ratios) <= 1.5,
        )

    least = forecast.result["min_ram"]
    # The job is stopped once it has shown that it starts, or is refused, with status 2.
    statuses = []
    for budget in (least, least - 1):
        clear(folder)
        trial = ["timeout", "--preserve-status", "3", spillway.binary, command, *options, "--ram", str(budget)]
        done = subprocess.run([*map(str, trial), "--device", "cpu"], capture_output=True, text=True)
        statuses.append("works" if done.returncode == 0 or "stopped" in done.stderr else f"status {done.returncode}")
    targets.report(
        f"{name}: min_ram of {least / MIB:.2f} MiB {statuses[0]}; a byte less gives {statuses[1]}",
        "works, and is tight",
        statuses == ["works", "status 2"],
    )


def training(spillway: Spillway, folder: Path, targets: Targets) -> None:
    random = np.random.default_rng(0)
    images = random.integers(0, 16, (600_000, 28, 28), np.uint8)
    with h5py.File(folder / "data.h5", "w") as file:
        file["x"], file["y"] = images, random.integers(0, 10, len(images))
        file.create_dataset("packed", data=images, compression="gzip", chunks=(256, 28, 28))
    np.savez(folder / "few.npz", x=images[:4096], y=random.integers(0, 10, 4096))
    np.savez(folder / "photos.npz", x=random.integers(0, 256, (256, 64, 64, 3), np.uint8), y=np.arange(256) % 10)
    np.save(folder / "tokens.npy", random.integers(0, 8000, 100_000))
    (folder / "gpt").mkdir()
    config = {"model_type": "gpt2", "n_embd": 384, "n_layer": 6, "n_head": 6, "vocab_size": 8000, "n_positions": 256}
    (folder / "gpt/config.json").write_text(json.dumps(config))

    def data(file: str, x: str = "x") -> Job:
        return ["train", "--x", f"{folder / file}:{x}", "--y", f"{folder / file}:y", "--out", folder / "result"]

    small = ["--model", "mlp:128,64", "--batch", 256, "--epochs", 2]
    wide = [*data("few.npz"), "--model", "mlp:4096,4096,4096", "--batch", 256, "--epochs", 1]
    resnet = [*data("photos.npz"), "--model", "resnet18", "--batch", 32, "--epochs", 2]
    gpt = ["train", "--tokens", folder / "tokens.npy", "--model", folder / "gpt", "--batch", 4, "--steps", 8]
    compare(spillway, folder, targets, "small MLP, 470 MB", [*data("data.h5"), *small], ["4G", "64M"])
    compare(spillway, folder, targets, "the same from gzip", [*data("data.h5", "packed"), *small], ["4G", "64M"])
    compare(spillway, folder, targets, "wide MLP", wide, ["4G", "64M"])
    compare(spillway, folder, targets, "ResNet-18", resnet, ["4G", "64M"])
    compare(spillway, folder, targets, "small GPT-2", gpt, ["4G", "64M"])


def simulation(spillway: Spillway, folder: Path, targets: Targets) -> None:
    out = ["--out", folder / "result.nc"]
    jobs: dict[str, Job] = {
        "heat": ["heat", "--grid", "512x512x384", "--steps", 100],
        "2D atmosphere with frames": ["density-current", "--grid", "2048x512", "--until", 20, "--every", 1, *out],
        "3D atmosphere": ["thermal", "--grid", "128x128x512", "--steps", 30, *out],
        "sphere with checkpoints": ["galewsky", "--grid", "2880x1440", "--steps", 90, "--checkpoint-every", 30, *out],
    }
    for name, job in jobs.items():
        compare(spillway, folder, targets, name, ["simulate", *job], ["4G", "12M" if "2D" in name else "32M"])


def arrays(spillway: Spillway, folder: Path, targets: Targets) -> None:
    values = np.random.default_rng(0).random((2048, 512, 512), np.float32)
    np.save(folder / "cube.npy", values)
    np.save(folder / "square.npy", values.reshape(-1)[: 6144**2].reshape(6144, 6144))
    with h5py.File(folder / "packed.h5", "w") as file:
        file.create_dataset("x", data=values[:512].round(2), compression="gzip", chunks=(1, 512, 512))
    cube, square, out = folder / "cube.npy", folder / "square.npy", folder / "result.npy"
    jobs: dict[str, Job] = {
        "stats, 2 GB": ["stats", cube],
        "anomaly": ["compute", "(a - mean(a, 0)) / std(a, 0)", f"a={cube}", "--out", out],
        "convert from gzip": ["convert", folder / "packed.h5", out],
        "matmul": ["compute", "a @ a.T", f"a={square}", "--out", out],
    }
    for name, job in jobs.items():
        compare(spillway, folder, targets, name, job, ["4G", "64M"])


def small_tiles(spillway: Spillway, folder: Path, targets: Targets) -> None:
    """So many tasks that the dry run has to sample its loops, as it does for a large job."""
    random = np.random.default_rng(0)
    np.save(folder / "square.npy", random.random((4096, 4096), np.float32))
    np.save(folder / "cube.npy", random.random((1024, 256, 512), np.float32))
    np.savez(folder / "few.npz", x=random.integers(0, 16, (4096, 28, 28), np.uint8), y=random.integers(0, 10, 4096))
    out = ["--out", folder / "result.npy"]
    data = ["--x", folder / "few.npz:x", "--y", folder / "few.npz:y"]
    jobs: dict[str, Job] = {
        "matmul": ["compute", "a @ a.T", f"a={folder}/square.npy", *out, "--tile", "8K"],
        "anomaly": ["compute", "(a - mean(a, 0)) / std(a, 0)", f"a={folder}/cube.npy", *out, "--tile", "32K"],
        "MLP": ["train", *data, "--model", "mlp:512,512", "--batch", 32, "--epochs", 2, "--tile", "32K"],
    }
    for name, job in jobs.items():
        compare(spillway, folder, targets, name, job, ["6M"])


def terabytes(spillway: Spillway, folder: Path, targets: Targets) -> None:
    def sparse(name: str, shape: tuple[int, ...], element: str) -> Path:
        np.lib.format.open_memmap(folder / name, "w+", element, shape)
        return folder / name

    x, y = sparse("x.npy", (1 << 28, 4096), "u1"), sparse("y.npy", (1 << 28,), "u1")
    cube, square = sparse("cube.npy", (1 << 18, 1024, 1024), "f4"), sparse("square.npy", (1 << 19, 1 << 19), "f4")
    out = folder / "result.npy"
    jobs: dict[str, Job] = {
        "training on 1 TiB": ["train", "--x", x, "--y", y, "--model", "mlp:1024,1024", "--classes", 10],
        "heat on 1 TiB": ["simulate", "heat", "--grid", "8192x8192x4096", "--steps", 10000],
        "2D atmosphere on 1 TiB": ["simulate", "thermal", "--grid", "262144x262144", "--steps", 10000],
        "3D atmosphere on 1 TiB": ["simulate", "thermal", "--grid", "4096x4096x3300", "--out", folder / "result.nc"],
        "stats of 1 TiB": ["stats", cube],
        "anomaly of 1 TiB": ["compute", "(a - mean(a, 0)) / std(a, 0)", f"a={cube}", "--out", out],
        "matmul of 1 TiB": ["compute", "a @ a.T", f"a={square}", "--out", out],
    }
    for name, (command, *options) in jobs.items():
        start = time.perf_counter()
        spillway.run(str(command), *options, "--ram", "16G", "--scratch", folder, "--dry-run")
        seconds = time.perf_counter() - start
        targets.report(f"{name}: answered in {seconds:.1f} s", "under 20 s", seconds < 20)


def rates(spillway: Spillway, folder: Path, _: Targets) -> None:
    print(spillway.run("doctor", "--bench", "--scratch", folder).result["bench"])


if __name__ == "__main__":
    CASES = (rates, small_tiles, training, simulation, arrays, terabytes)
    sys.exit(run_cases(__doc__, {case.__name__: case for case in CASES}))
