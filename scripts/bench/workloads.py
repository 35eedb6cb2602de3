"""The jobs that more than one benchmark runs. Each function writes its inputs, and returns Spillway's arguments."""

import json
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from common import Mnist

WIDE_LAYERS = [4096] * 8
GZIP_CHUNKS = {"compression": "gzip", "chunks": (256, 28, 28)}
Arguments = list[object]


def commas(widths: list[int]) -> str:
    return ",".join(map(str, widths))


def samples(folder: Path, images: Any, labels: Any) -> Arguments:
    np.save(folder / "x.npy", images)
    np.save(folder / "y.npy", labels)
    return ["train", "--x", folder / "x.npy", "--y", folder / "y.npy", "--scratch", folder]


def random_samples(folder: Path, shape: tuple[int, ...]) -> Arguments:
    return samples(folder, np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8), np.arange(shape[0]) % 10)


def wide_mlp(folder: Path, steps: int = 5, layers: list[int] = WIDE_LAYERS) -> Arguments:
    data = random_samples(folder, (1024 * steps, 784))
    return [*data, "--model", "mlp:" + commas(layers), "--batch", 1024, "--epochs", 1]


def resnet18(folder: Path, batch: int = 32, steps: int = 5) -> Arguments:
    data = random_samples(folder, (batch * steps, 3, 224, 224))
    return [*data, "--model", "resnet18", "--classes", 1000, "--batch", batch, "--epochs", 1, "--lr", 1e-4]


def gpt2(folder: Path, batch: int = 2, steps: int = 4) -> Arguments:
    (folder / "config.json").write_text(json.dumps({"model_type": "gpt2"}))
    np.save(folder / "ids.npy", np.random.default_rng(0).integers(50257, size=batch * 512 * steps + 1))
    data = ["train", "--model", folder, "--tokens", folder / "ids.npy", "--scratch", folder]
    return [*data, "--context", 512, "--batch", batch, "--epochs", 1, "--dropout", 0, "--lr", 1e-4]


def shifted_digits(mnist: Mnist, path: Path, layout: dict[str, Any], dtype: str = "uint8") -> Arguments:
    """2 GB of copies of MNIST."""
    pixels, labels = mnist.load()
    images = pixels if dtype == "uint8" else (pixels / 255).astype(dtype)
    copies = round(2e9 / images.nbytes)
    shifted = [np.roll(images, (copy % 7 - 3, copy // 7 % 7 - 3), (1, 2)) for copy in range(copies)]
    with h5py.File(path, "w") as file:
        file.create_dataset("x", data=np.concatenate(shifted), **layout)
        file["y"] = np.tile(labels, copies)
    data = ["train", "--x", f"{path}:x", "--y", f"{path}:y", "--scratch", path.parent]
    return [*data, "--model", "mlp:128,64", "--batch", 256]


def random_array(path: Path, shape: tuple[int, ...]) -> Path:
    np.save(path, np.random.default_rng(0).random(shape, np.float32))
    return path


def expression(folder: Path, text: str, **shapes: tuple[int, ...]) -> Arguments:
    inputs = [f"{name}={random_array(folder / f'{name}.npy', shape)}" for name, shape in shapes.items()]
    return ["compute", text, *inputs, "--scratch", folder, "--out", folder / "out.npy", "--force"]


def anomaly(folder: Path, days: int = 2000) -> Arguments:
    return expression(folder, "a - mean(a, 0)", a=(days, 361, 720))


def product(folder: Path, edge: int = 8192) -> Arguments:
    return expression(folder, "a @ b", a=(edge, edge), b=(edge, edge))
