"""The small jobs in which faults.py makes calls fail, their inputs, and what counts as their results."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import eccodes
import h5py
import hdf5plugin  # noqa: F401 - It lets h5py read zstd.
import numpy as np
import xarray as xr
import zarr
from safetensors.numpy import load_file

Contents = dict[str, bytes]


def write_arrays(folder: Path) -> None:
    generator = np.random.default_rng(0)
    with h5py.File(folder / "data.h5", "w") as file:
        file.create_dataset("x", data=generator.random((64, 100), np.float32), chunks=(8, 100), compression="gzip")
    np.save(folder / "y.npy", np.arange(64) % 3)
    np.save(folder / "a.npy", generator.random((40, 330), np.float32))
    (folder / "obs.csv").write_text("x,value,sd\n" + "".join(f"{row * 6.5},0.5,0.2\n" for row in range(50)))
    (folder / "table.csv").write_text("a,b\n" + "".join(f"x{row},{row}.5\n" for row in range(50)))


def write_archive(folder: Path) -> None:
    for year in (2001, 2002):
        axes = {"time": xr.date_range(str(year), periods=36, freq="10D"), "lat": np.arange(-80.0, 81, 20)}
        axes["lon"] = np.arange(0.0, 360, 20)
        values = np.random.default_rng(year).random((36, 9, 18), np.float32)
        xr.DataArray(values, axes, name="t").to_netcdf(folder / f"{year}.nc")


def write_grib(folder: Path) -> None:
    with (folder / "a.grib").open("wb") as file:
        for level in (300, 500, 850):
            handle = eccodes.codes_grib_new_from_samples("regular_ll_pl_grib2")
            eccodes.codes_set(handle, "level", level)
            count = eccodes.codes_get_size(handle, "values")
            eccodes.codes_set_values(handle, np.random.default_rng(level).normal(280, 9, count))
            eccodes.codes_write(handle, file)
            eccodes.codes_release(handle)


def write_sounding(folder: Path) -> None:
    (folder / "input_sounding").write_text("970 301 14\n100 301 14 -6 4\n4000 316 3 14 6\n21000 500 0 20 0\n")


def write_language_model(folder: Path) -> None:
    sizes = {"vocab_size": 50, "hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 1}
    (folder / "design").mkdir()
    (folder / "design/config.json").write_text(json.dumps({"model_type": "llama", "num_attention_heads": 2} | sizes))
    np.save(folder / "ids.npy", np.random.default_rng(0).integers(50, size=(8, 16)))


@dataclass(frozen=True)
class Job:
    words: str
    earlier: str = "convert y.npy"  # It makes the results that the job replaces.
    results: tuple[str, ...] = ("run.nc",)  # The first is the job's --out.
    write: Callable[[Path], None] | None = None  # Inputs besides those of write_arrays.
    preparation: tuple[str, ...] = ()  # Jobs that make more inputs.


SLICES = "--slice z=1km --statistics-every 1min"
BASE = "train --model design --tokens ids.npy --steps 1 --out base"
LORA = "train --model base --tokens ids.npy --batch 2 --lora"
# The small budgets make jobs spill.
JOBS = {
    "train": Job(
        "train --x data.h5:x --y y.npy --model mlp:96,64 --batch 16 --epochs 1 --tile 16K --ram 200K "
        "--checkpoint-every 2",
        "train --x data.h5:x --y y.npy --model mlp:5",
        ("run",),
    ),
    "lora": Job(
        f"{LORA} 4 --epochs 1 --checkpoint-every 2", f"{LORA} 2 --steps 1", ("run",), write_language_model, (BASE,)
    ),
    "export": Job(
        "export adapter --dtype f32",
        "export base --dtype f32",
        ("run",),
        write_language_model,
        (BASE, f"{LORA} 2 --lr 0.1 --out adapter"),
    ),
    "simulate": Job(
        "simulate thermal --grid 128x96 --steps 4 --ram 150K --checkpoint-every 2",
        "simulate thermal --grid 16x16 --steps 1",
    ),
    "storm": Job(
        f"simulate supercell --sounding input_sounding --grid 12x12x10 --steps 4 {SLICES} --checkpoint-every 2",
        f"simulate supercell --grid 8x8x8 --steps 1 {SLICES}",
        ("run.nc", "run-z.nc", "run-statistics.nc"),
        write_sounding,
    ),
    "evolve": Job("evolve a.npy --steps 6 --checkpoint-every 1"),
    "compute": Job("compute a.T@a-mean(b) a=a.npy b=data.h5:x --tile 16K --ram 400K", "compute a a=y.npy", ("run.h5",)),
    "anomaly": Job("compute a-mean(a,0) a=a.npy --tile 16K --ram 400K"),
    "climate": Job(
        "compute normal=t.groupby('time.month').mean();high=t.quantile(0.9,'time');smooth=t.rolling(time=3).mean() "
        "t=200?.nc:t --tile 16K --checkpoint-every 1",
        write=write_archive,
    ),
    "zarr": Job(
        "compute twice=2*t t=in.zarr:t --chunks 12,9,9 --shards 24,9,18",
        "compute kept=y;twice=y y=y.npy",
        ("run.zarr",),
        write_archive,
        ("convert 200?.nc:t in.zarr:t --chunks 18,9,18",),
    ),
    "grib": Job("convert a.grib --compression zstd", write=write_grib),
    "map": Job("render 2001.nc:t --sel time=2001-01-01 --width 320", "render a.npy", ("run.png",), write_archive),
    "assimilate": Job("assimilate --ensemble a.npy --obs obs.csv --radius 9 --tile 16K --ram 600K"),
    "cycles": Job(
        "assimilate williamson6 --grid 16x8 --members 3 --stations 9 --radius 3000km --cycles 1 --every 20min "
        "--checkpoint-every 1"
    ),
    "convert": Job("convert table.csv:b"),
}


def write_inputs(folder: Path, job: Job) -> None:
    write_arrays(folder)
    if job.write:
        job.write(folder)


def model_contents(folder: Path) -> Contents:
    (weights,) = folder.glob("*model.safetensors")
    found = {name: tensor.tobytes() for name, tensor in load_file(weights).items()}
    # An adapter names its base by the whole path, and each run has a folder of its own.
    any_run = re.escape(bytes(folder.parents[1])) + b"/[^/]+"
    found |= {card.name: re.sub(any_run, b"", card.read_bytes()) for card in folder.glob("*.json")}
    if (folder / "metrics.csv").exists():
        found["losses"] = b"".join(row.rsplit(b",", 1)[0] for row in (folder / "metrics.csv").read_bytes().splitlines())
    return found


def contents(result: Path) -> Contents:
    """Without times and checkpoints."""
    if result.suffix == ".png":
        return {"picture": result.read_bytes()}
    if result.suffix == ".zarr":
        return {name: np.asarray(array).tobytes() for name, array in zarr.open_group(result, mode="r").arrays()}
    if result.is_dir():
        return model_contents(result)
    with h5py.File(result) as file:
        attributes = {f"{name}@": repr(sorted(array.attrs)).encode() for name, array in file.items()}
        return {name: array[()].tobytes() for name, array in file.items()} | attributes
