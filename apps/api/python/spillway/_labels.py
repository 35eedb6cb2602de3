"""Names, coordinates and attributes, between the library's JSON and NumPy or xarray."""

import datetime
import json
import math
import numbers
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._errors import InputError

Labels = dict[str, Any]


class Coordinates(dict[str, NDArray[Any]]):
    @property
    def variables(self) -> Any:
        """xarray asks for this when a DataArray is the left operand, which would pair the values by position."""
        raise TypeError(
            "a DataArray cannot come before a lazy array; write spillway.asarray(it), which keeps its labels"
        )


def _stored_values(coordinate: Labels) -> NDArray[Any]:
    return np.array(coordinate["values"], coordinate["type"]).reshape(coordinate["shape"])


def values_of(coordinate: Labels) -> NDArray[Any]:
    """Dates are datetime64, or text on a calendar that NumPy lacks."""
    if "dates" not in coordinate:
        return _stored_values(coordinate)
    dates = np.array(coordinate["dates"]).reshape(coordinate["shape"])
    try:
        return dates.astype("datetime64") if coordinate["real_calendar"] else dates
    except ValueError:  # The standard calendar has leap days before 1582 that NumPy's does not.
        return dates


def attributes_of(owner: Labels) -> dict[str, Any]:
    return {name: math.nan if value is None else value for name, value in owner["attrs"].items()}


def to_data_array(values: NDArray[Any], labels: Labels) -> Any:
    import xarray

    dims = [name or f"dim_{axis}" for axis, name in enumerate(labels["dims"])]
    coordinates = {
        name: (one["dims"], _stored_values(one), {k: v for k, v in attributes_of(one).items() if k != "bounds"})
        for name, one in labels["coords"].items()
    }
    decoded = xarray.decode_cf(xarray.Dataset(coords=coordinates), decode_timedelta=True)
    return xarray.DataArray(values, decoded.coords, dims, attrs=attributes_of(labels))


def _plain_attributes(attributes: dict[Any, Any]) -> dict[str, Any]:
    """What no file could hold as numbers or text is kept as it prints."""
    plain = {str(name): np.asarray(value) for name, value in attributes.items()}
    return {
        name: _plain(value if value.ndim < 2 else value.ravel()) if value.dtype.kind in "iufU" else str(value)
        for name, value in plain.items()
    }


def _plain(values: NDArray[Any]) -> Any:
    if values.dtype.kind == "f":
        return np.where(np.isfinite(values), values.astype(object), np.array(None)).tolist()
    return (values if values.dtype.kind in "iu" else values.astype(int if values.dtype == bool else str)).tolist()


def json_of_data_array(array: Any) -> str:
    from xarray.conventions import encode_cf_variable

    coordinates = {}
    for name, coordinate in array.coords.items():
        if isinstance(coordinate.values.flat[0], tuple):  # A stacked axis, whose levels are coordinates too.
            continue
        variable = coordinate.variable.to_base_variable()
        variable.encoding = {}
        if variable.dtype.kind in "mM" or hasattr(variable.values.flat[0], "calendar"):
            variable = encode_cf_variable(variable)
        coordinates[str(name)] = {
            "dims": [str(dim) for dim in variable.dims],
            "type": variable.dtype.name,
            "values": _plain(variable.values.ravel()),
            "attrs": _plain_attributes(variable.attrs),
        }
    dims = [str(dim) for dim in array.dims]
    return json.dumps({"dims": dims, "attrs": _plain_attributes(array.attrs), "coords": coordinates})


def place_text(place: object) -> str:
    if getattr(place, "ndim", None) == 0:
        place = np.asarray(place)[()]
    if isinstance(place, datetime.date) or hasattr(place, "calendar"):
        return str(place.isoformat())  # type: ignore[attr-defined]
    if isinstance(place, np.timedelta64 | datetime.timedelta):
        return f"{np.timedelta64(place) / np.timedelta64(1, 's')} s"
    if isinstance(place, str | numbers.Real | np.datetime64):
        return str(place)
    raise InputError(f"sel cannot take a {type(place).__name__}; give one value, or a slice")


def selection_entry(name: str, wanted: object) -> str:
    """As the option `sel` has it."""
    if not isinstance(wanted, slice):
        return f"{name}={place_text(wanted)}"
    if wanted.step is not None:
        raise InputError("a slice in sel cannot have a step; take that afterwards, as in [::2]")
    return f"{name}=" + ":".join("" if end is None else place_text(end) for end in (wanted.start, wanted.stop))
