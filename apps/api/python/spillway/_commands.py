"""The command line's jobs. Each takes that command's options as keywords, with `_` for `-`."""

import os
from typing import Any

from numpy.typing import NDArray

from ._array import asarray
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


def render(field: str | os.PathLike[str], **options: Any) -> Result:
    """Draws a field of a NetCDF file to `out`."""
    return Result(_run("render", options | {"field": field}))


def doctor(**options: Any) -> Result:
    """The devices and limits that jobs will have."""
    return Result(_run("doctor", options))
