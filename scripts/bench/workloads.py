"""The jobs that more than one benchmark runs. Each function writes its inputs, and returns Spillway's arguments."""

import json
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import xarray as xr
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


def archive(folder: Path, years: int) -> str:
    """Daily maps of one degree, in yearly NetCDF files. It returns their pattern."""
    generator = np.random.default_rng(0)
    latitudes = xr.Variable("lat", np.arange(-89.5, 90), {"units": "degrees_north"})
    longitudes = xr.Variable("lon", np.arange(0.5, 360), {"units": "degrees_east"})
    for year in range(2001, 2001 + years):
        days = xr.date_range(f"{year}-01-01", f"{year}-12-31")
        values = 280 + 5 * generator.standard_normal((len(days), 180, 360), np.float32)
        maps = xr.DataArray(values, {"time": days, "lat": latitudes, "lon": longitudes}, name="t", attrs={"units": "K"})
        maps.to_netcdf(folder / f"year-{year}.nc", encoding={"time": {"units": "days since 2001-01-01"}})
    return f"{folder}/year-*.nc:t"


def lora(folder: Path, blocks: int, width: int, steps: int) -> Arguments:
    """An adapter for a Llama with random weights."""
    import transformers  # Only some benchmarks need it installed.

    sizes = {"vocab_size": 512, "hidden_size": width, "intermediate_size": 3 * width, "num_hidden_layers": blocks}
    config = transformers.LlamaConfig(num_attention_heads=4, **sizes)
    transformers.AutoModelForCausalLM.from_config(config).save_pretrained(folder / "base")
    np.save(folder / "ids.npy", np.random.default_rng(0).integers(512, size=(2 * steps, 128)))
    data: Arguments = ["--tokens", folder / "ids.npy", "--batch", 2]
    return ["train", "--model", folder / "base", *data, "--lora", 8, "--epochs", 1]


def expression(folder: Path, text: str, **shapes: tuple[int, ...]) -> Arguments:
    inputs = [f"{name}={random_array(folder / f'{name}.npy', shape)}" for name, shape in shapes.items()]
    return ["compute", text, *inputs, "--scratch", folder, "--out", folder / "out.npy", "--force"]


def anomaly(folder: Path, days: int = 2000) -> Arguments:
    return expression(folder, "a - mean(a, 0)", a=(days, 361, 720))


def product(folder: Path, edge: int = 8192) -> Arguments:
    return expression(folder, "a @ b", a=(edge, edge), b=(edge, edge))
