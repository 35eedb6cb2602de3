"""The command line's jobs. Each takes that command's options as keywords, with `_` for `-`."""

import csv
import os
import tempfile
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._array import asarray, concat
from ._errors import InputError
from ._jobs import Result, make_options, run_job, with_configured
from ._library import c_text, library

_ARRAY_OPTIONS = [role + name for role in ("", "val_", "test_") for name in ("x", "y", "tokens", "labels")] + ["id"]


def _run(command: str, options: dict[str, Any]) -> dict[str, Any]:
    given: dict[str, Any] = with_configured(options)
    arrays = [name for name in _ARRAY_OPTIONS if name in given and not isinstance(given[name], str | os.PathLike)]
    given |= {name: asarray(given[name])._handle for name in arrays}
    return run_job(library().spillway_start, c_text(command), make_options(given))


def train(**options: Any) -> Result:
    """Trains a model. `x`, `y` and the other data are `FILE[:NAME]`, lazy arrays or NumPy's."""
    return Result(_run("train", options))


class Prediction(Result):
    """`answers` is what a .npy file would hold, unless they went to `out`."""

    answers: NDArray[Any] | None = None


def predict(model: str | os.PathLike[str], **options: Any) -> Prediction:
    """Applies a trained model to `x` or `tokens`."""
    summary = _run("predict", options | {"model": model, "keep_answers": True})
    prediction = Prediction(summary)
    prediction.answers = summary.get("answers")
    return prediction


def export(model: str | os.PathLike[str], **options: Any) -> Result:
    """Writes a run to `out` as a model in bf16, with its adapter merged."""
    return Result(_run("export", options | {"model": model}))


def simulate(case: str, **options: Any) -> Result:
    """Runs a weather model, as in `simulate("thermal", grid=(256, 128), until=600, out="thermal.nc")`."""
    return Result(_run("simulate", options | {"case": case}))


def _cells_of(column: Any) -> NDArray[Any]:
    """Floats keep all their digits, and masked values become empty cells."""
    cells = np.atleast_1d(column.astype(object).filled("") if np.ma.is_masked(column) else column)
    return cells.astype("f8") if cells.dtype.kind == "f" else cells


def _write_table(columns: Any, path: str) -> None:
    try:
        cells = np.broadcast_arrays(*(_cells_of(columns[name]) for name in columns))
    except ValueError as error:
        raise InputError(
            "the columns of 'obs' have different lengths; give each one value, or one for each row"
        ) from error
    with open(path, "w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(columns)
        writer.writerows(zip(*cells, strict=True))


def assimilate(case: str | None = None, **options: Any) -> Result:
    """Analyses `ensemble` with `obs`, or cycles the model `case`.

    `ensemble` is `FILE[:NAME]` or a list of those, or else an array of all members or a list with one for each.
    `obs` is the path of a table, a DataFrame, or a dict of columns.
    """
    ensemble = options.get("ensemble")
    names = ensemble if isinstance(ensemble, list | tuple) else [ensemble]
    if ensemble is not None and not all(isinstance(name, str | os.PathLike) for name in names):
        options["ensemble"] = (concat(names, "member") if names is ensemble else asarray(ensemble))._handle
        if isinstance(name := getattr(names[0], "name", None), str):
            options.setdefault("name", name)
    with tempfile.TemporaryDirectory() as folder:
        if hasattr(options.get("obs"), "keys"):
            _write_table(options["obs"], path := os.path.join(folder, "obs.csv"))
            options["obs"] = path
        return Result(_run("assimilate", options | {"case": case}))


def render(field: str | os.PathLike[str], **options: Any) -> Result:
    """Draws a field of a NetCDF file to `out`."""
    return Result(_run("render", options | {"field": field}))


def doctor(**options: Any) -> Result:
    """The devices and limits that jobs will have."""
    return Result(_run("doctor", options))
