"""Lazy arrays."""

from __future__ import annotations

import contextlib
import functools
import inspect
import json
import math
import numbers
import operator
import os
import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from ctypes import c_char_p, c_int, c_int64
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import ArrayLike, DTypeLike, NDArray

from ._errors import InputError
from ._jobs import Result, make_options, run_job, with_configured
from ._labels import (
    Coordinates,
    Labels,
    attributes_of,
    json_of_data_array,
    place_text,
    selection_entry,
    to_data_array,
    values_of,
)
from ._library import Handle, Subscript, c_text, check, library, pointers_to, text_of
from ._reductions import Axes, DateParts, Fit, Grouped, Reductions, _reduction

_labels_lock = threading.Lock()  # A handle keeps one text at a time.


class Array(Reductions, NDArrayOperatorsMixin):
    """An array of any size, with NumPy's operators, slices and functions. It holds only how to get its values, so
    each `np.asarray`, `read`, `float` or `save` is a job of its own. `spillway.open` and `spillway.asarray` make one.
    """

    def __init__(self, handle: Handle) -> None:
        self._handle = handle
        self._stored_type = text_of(library().spillway_array_type(handle))
        self.shape: tuple[int, ...] = tuple(
            library().spillway_array_shape(handle)[axis] for axis in range(library().spillway_array_rank(handle))
        )
        numpy_type = "float32" if self._stored_type == "bfloat16" else self._stored_type
        self.dtype: np.dtype[Any] = np.dtype("bool" if library().spillway_array_is_boolean(handle) else numpy_type)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    @property
    def T(self) -> Array:
        return self.transpose()

    def _labels(self, with_coordinates: bool) -> Labels:
        text = c_char_p()
        with _labels_lock:
            check(library().spillway_array_labels(self._handle, with_coordinates, text))
            return dict(json.loads(text.value or b""))

    @property
    def dims(self) -> tuple[str, ...]:
        """An axis without a name is "dim_0" and so on, as in xarray."""
        return tuple(name or f"dim_{axis}" for axis, name in enumerate(self._labels(False)["dims"]))

    @property
    def attrs(self) -> dict[str, Any]:
        return attributes_of(self._labels(False))

    @functools.cached_property
    def coords(self) -> Mapping[str, NDArray[Any]]:
        return Coordinates({name: values_of(one) for name, one in self._labels(True)["coords"].items()})

    @property
    def values(self) -> NDArray[Any]:
        return self.read()

    def unlabelled(self) -> Array:
        """Without names, coordinates or units, so that it pairs with other arrays by position."""
        return _call("unlabelled", self)

    def sel(self, indexers: Mapping[str, object] | None = None, method: str | None = None, **named: object) -> Array:
        """By coordinates, as in `sel(level=500, lat=slice(30, 60), time="2020-01")`. `method` may be "nearest"."""
        if method not in (None, "nearest"):
            raise InputError(f"sel has no method '{method}'; it has 'nearest'")
        given: dict[str, Any] = {**(indexers or {}), **named}
        lists = {name: [place_text(one) for one in wanted] for name, wanted in given.items() if _is_list(wanted)}
        array = self._along("sel", lists, method=method) if lists else self
        entries = [c_text(selection_entry(name, wanted)) for name, wanted in given.items() if name not in lists]
        arguments = array._handle, len(entries), (c_char_p * len(entries))(*entries), method is not None
        return Array(Handle("array", library().spillway_array_select, *arguments, needs=array))

    def to_xarray(self, **options: object) -> Any:
        """All values, as a DataArray with the same labels. The options are those of `read`."""
        return to_data_array(self.read(**options), self._labels(True))

    def __repr__(self) -> str:
        return f"spillway.Array(shape={self.shape}, dtype={self.dtype})"

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("an array without axes has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator[Array]:
        return (self[row] for row in range(len(self)))

    def __reduce__(self) -> Any:
        raise TypeError("a lazy array cannot be pickled or copied; open its file again")

    def __getitem__(self, index: Any) -> Array:
        if isinstance(index, str):
            coordinate = self._apply("coordinate", name=index)
            vars(coordinate)["dt"] = DateParts(self, index)
            return coordinate
        subscripts = [_subscript(one) for one in (index if isinstance(index, tuple) else [index])]
        arguments = self._handle, len(subscripts), (Subscript * len(subscripts))(*subscripts)
        return Array(Handle("array", library().spillway_array_index, *arguments, needs=self))

    def transpose(self, *axes: Any) -> Array:
        order = axes[0] if len(axes) == 1 else axes or None
        return _call("transpose", self, axis=order)

    def clip(self, min: Any = None, max: Any = None) -> Array:
        raised = self if min is None else _call("maximum", self, min)
        return raised if max is None else _call("minimum", raised, max)

    def _apply(self, function: str, /, *others: Any, **settings: object) -> Array:
        return _call(function, self, *others, **settings)

    def _along(self, function: str, by_axis: Mapping[str, object], **settings: object) -> Array:
        return self._apply(function, **{**by_axis, **settings})

    argmin, nanargmin = _reduction("argmin"), _reduction("nanargmin")
    argmax, nanargmax = _reduction("argmax"), _reduction("nanargmax")
    cumsum, nancumsum = _reduction("cumsum"), _reduction("nancumsum")
    trend = _reduction("trend", "The slope of the line of least squares, which along dates is for each year.")
    nantrend = _reduction("nantrend")
    areamean = _reduction("areamean", "Weighted by the cells' areas and skipping NaN, by default over the map.")
    areastd = _reduction("areastd")

    # These are spelt as in xarray.

    def where(self, cond: ArrayLike | Array, other: ArrayLike | Array = math.nan) -> Array:
        """Its own values where `cond` holds, and `other` elsewhere."""
        return _call("where", cond, self, other)

    def fillna(self, value: ArrayLike | Array) -> Array:
        return self._apply("fillna", value)

    def isnull(self) -> Array:
        return self._apply("isnull")

    def notnull(self) -> Array:
        return self._apply("notnull")

    def isin(self, test_elements: ArrayLike) -> Array:
        """Whether each value equals one of these, of which there may be 366."""
        values = np.ravel(np.array(test_elements, object)).tolist()
        spelt = [str(one) if isinstance(one, float | np.floating) and not math.isfinite(one) else one for one in values]
        return self._apply("isin", test_elements=spelt)

    def groupby(self, group: str) -> Grouped:
        """By a part of the dates, as in "time.month", or by the values of a coordinate."""
        if not isinstance(group, str):
            raise InputError("groupby takes the name of a coordinate or of a part of the dates, as in 'time.month'")
        return Grouped(self._apply("groupby", group=group))

    def resample(self, indexer: Mapping[str, str] | None = None, **settings: object) -> Grouped:
        """As in `resample(time="YS")`, with `closed` and `label`."""
        return Grouped(self._along("resample", indexer or {}, **settings))

    def rolling(self, dim: Mapping[str, int] | None = None, **settings: object) -> Grouped:
        """As in `rolling(time=31)`, with `center` and `min_periods`."""
        return Grouped(self._along("rolling", dim or {}, **settings))

    def weighted(self, weights: ArrayLike | Array) -> Grouped:
        return Grouped(self._apply("weighted", weights))

    def isel(self, indexers: Mapping[str, object] | None = None, **named: object) -> Array:
        """By position, as in `isel(time=slice(0, 10), level=2)`."""
        return self._along("isel", indexers or {}, **named)

    def shift(self, shifts: Mapping[str, int] | None = None, **settings: object) -> Array:
        """As in `shift(time=1)`, with `fill_value`."""
        return self._along("shift", shifts or {}, **settings)

    def roll(self, shifts: Mapping[str, int] | None = None, **settings: object) -> Array:
        """As in `roll(lon=180)`, with `roll_coords`."""
        return self._along("roll", shifts or {}, **settings)

    def stack(self, dim: Mapping[str, Sequence[str]] | None = None, **named: Sequence[str]) -> Array:
        """Makes one axis of several, as in `stack(point=("lat", "lon"))`."""
        return self._along("stack", dim or {}, **named)

    def diff(self, dim: int | str, n: int = 1, *, label: str = "upper") -> Array:
        return self._apply("diff", axis=dim, n=n, label=label)

    def polyfit(self, dim: int | str, deg: int, skipna: bool | None = None) -> Fit:
        """Only of degree 1. A slope along dates is for each nanosecond; `trend` gives it for each year."""
        return Fit(self._apply("polyfit", axis=dim, deg=deg, skipna=skipna))

    def interp_like(self, other: ArrayLike | Array, method: str = "linear") -> Array:
        """On the latitudes and longitudes of `other`. `method` may also be "nearest" or "conservative"."""
        return self._apply("interp_like", other, method=method)

    def __getattr__(self, name: str) -> Array:
        """A coordinate of numbers as an array, as in `np.cos(np.deg2rad(a.lat))`."""
        if not name.startswith("_"):
            with contextlib.suppress(InputError):
                return self[name]
        raise AttributeError(f"a lazy array has no attribute or coordinate of numbers called '{name}'")

    def read(self, **options: object) -> NDArray[Any]:
        """All values. The options are those of every job, and the result is not counted against `ram`."""
        values = np.empty(self.shape, self.dtype)
        wanted = c_text("uint8" if self.dtype == bool else self.dtype.name)
        arguments = self._handle, values.ctypes, values.nbytes, wanted, make_options(with_configured(options))
        run_job(library().spillway_start_read, *arguments, shows_notes=False)
        return values

    def save(self, file: str | os.PathLike[str], **options: object) -> Result:
        """To a .npy, .csv, .h5[:NAME] or .nc[:NAME] file, with the options of `spillway compute`."""
        given = make_options(with_configured(options))
        return Result(run_job(library().spillway_start_save, self._handle, c_text(file), given, shows_notes=False))

    def item(self) -> Any:
        if self.size != 1:
            raise InputError(f"an array of the shape {self.shape} is not one value; reduce it, or use np.asarray")
        return self.read().item()

    def __format__(self, form: str) -> str:
        return format(self.item(), form) if form else repr(self)

    def __float__(self) -> float:
        return float(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __bool__(self) -> bool:
        return bool(self.item())

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise InputError("a lazy array has no values to share; leave out copy=False")
        return self.read().astype(dtype or self.dtype, copy=False)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **keywords: Any) -> Any:
        if any(isinstance(one, Grouped) for one in inputs):
            return NotImplemented
        name = "divide" if ufunc.__name__ == "true_divide" else ufunc.__name__
        # `a += 1` makes a new array, as it does of a number.
        outputs = keywords.pop("out", ())
        is_in_place = len(outputs) == 1 and outputs[0] is self and inputs[0] is self
        is_known = _describe(name) == (len(inputs), False)
        if not is_known or method != "__call__" or keywords or (outputs and not is_in_place):
            raise _not_lazy(name if method == "__call__" else f"{name}.{method}")
        if name == "power" and isinstance(inputs[1], numbers.Real) and float(inputs[1]) == 2:
            return _call("square", inputs[0])
        return _call(name, *inputs)

    def __array_function__(self, function: Any, types: Any, arguments: Any, keywords: dict[str, Any]) -> Any:
        name = {"amin": "min", "amax": "max"}.get(function.__name__, function.__name__)
        inputs, takes_axes = _describe(name)
        lazy = _FUNCTIONS.get(name) or (
            functools.partial(_reduce, name) if takes_axes and name not in _OTHERWISE else None
        )
        if not lazy and not takes_axes and len(arguments) == inputs and not keywords:
            return _call(name, *arguments)
        if not lazy:
            raise _not_lazy(name)
        try:
            inspect.signature(lazy).bind(*arguments, **keywords)
        except TypeError:
            raise _not_lazy(name) from None
        return lazy(*arguments, **keywords)


def _not_lazy(name: str) -> TypeError:
    return TypeError(f"a lazy array does not have this form of np.{name}; if it fits in memory, use np.asarray first")


def _describe(function: str) -> tuple[int, bool]:
    """How many arrays the library's function of that name takes, if there is one, and whether it takes axes."""
    takes_axes = c_int()
    return library().spillway_function_inputs(c_text(function), takes_axes), bool(takes_axes.value)


def _operand(one: Any) -> Handle:
    """Python's numbers leave the type to the arrays."""
    if type(one) is int and abs(one) < 2**64:
        return Handle("array", library().spillway_array_compute, c_text(str(one)), 0, None, None)
    if type(one) in (int, float):
        return Handle("array", library().spillway_array_number, float(one))
    return asarray(one)._handle


def _literal(setting: Any) -> Any:
    """What JSON lacks."""
    if isinstance(setting, slice):
        return {"slice": [setting.start, setting.stop, setting.step]}
    if isinstance(setting, np.ndarray | np.generic | range):
        return np.asarray(setting).tolist()
    raise InputError(f"a setting cannot be a {type(setting).__name__}; give a number, a text or a list")


def _call(function: str, /, *operands: Any, **settings: object) -> Array:
    handles = [_operand(one) for one in operands]
    # NaN is the default wherever it can be given.
    given = {name: one for name, one in settings.items() if not (isinstance(one, float) and math.isnan(one))}
    text = json.dumps({name: one for name, one in given.items() if one is not None}, default=_literal)
    arguments = c_text(function), len(handles), pointers_to(handles), make_options({"settings": text})
    return Array(Handle("array", library().spillway_array_call, *arguments, needs=handles))


def _is_list(wanted: object) -> bool:
    return isinstance(wanted, list | range) or (isinstance(wanted, np.ndarray) and wanted.ndim == 1)


def _subscript(index: Any) -> Subscript:
    def bound(place: Any) -> int:
        return Subscript.OPEN_END if place is None else max(-(2**62), min(operator.index(place), 2**62))

    if index is None or index is Ellipsis:
        return Subscript(Subscript.NEW_AXIS if index is None else Subscript.ELLIPSIS)
    if isinstance(index, slice):
        return Subscript(
            Subscript.SLICE, bound(index.start), bound(index.stop), 1 if index.step is None else bound(index.step)
        )
    if isinstance(index, numbers.Integral) and not isinstance(index, bool):
        return Subscript(Subscript.INDEX, bound(index))
    raise InputError(
        f"a lazy array cannot be indexed by a {type(index).__name__}; use whole numbers and slices, or np.where"
    )


def _reduce(
    name: str, a: Array, axis: Axes = None, *, ddof: float | None = None, keepdims: bool | None = None
) -> Array:
    return _call(name, a, axis=axis, keepdims=keepdims, ddof=ddof)


def _quantile(
    name: str, a: Array, q: Any, axis: Axes = None, *, method: str = "linear", keepdims: bool = False
) -> Array:
    return _call(name, a, q=q, axis=axis, method=method, keepdims=keepdims)


_OTHERWISE = {"polyfit"}  # NumPy means something else by these.
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: functools.partial(_quantile, name) for name in ("quantile", "nanquantile", "percentile", "nanpercentile")},
    "diff": lambda a, n=1, axis=-1: a.diff(axis, n),
    "roll": lambda a, shift, axis=None: _call("roll", a, shift=shift, axis=axis),
    "concatenate": lambda arrays, axis=0: concat(arrays, operator.index(axis)),
    "stack": lambda arrays, axis=0: _call("stack", *arrays, axis=axis),
    "clip": lambda a, a_min=None, a_max=None, **named: asarray(a).clip(**{"min": a_min, "max": a_max} | named),
    "transpose": lambda a, axes=None: a.transpose(axes),
    "isin": lambda element, test_elements: asarray(element).isin(test_elements),
    "shape": lambda a: a.shape,
    "ndim": lambda a: a.ndim,
    "size": lambda a: a.size,
}


def open(name: str | os.PathLike[str], **options: object) -> Array:
    """`FILE[:NAME]`, where FILE may be a pattern. The options are `sel`, `nearest`, `decimal` and `dates`."""
    given = make_options(with_configured(options) | {"quiet": None})
    return Array(Handle("array", library().spillway_array_open, c_text(name), given))


def concat(arrays: Sequence[ArrayLike | Array], dim: int | str) -> Array:
    """One after another along an axis. A name that the first lacks makes a new axis, which comes first."""
    return _call("concat", *arrays, axis=dim)


def save(arrays: Mapping[str, ArrayLike | Array], file: str | os.PathLike[str], **options: object) -> Result:
    """Several arrays under their names, into one file and in one job, in which they share their passes."""
    return _call("dataset", *arrays.values(), names=list(arrays)).save(file, **options)


def asarray(values: ArrayLike | Array) -> Array:
    """Values in memory as a lazy array. Those in C order are not copied, so later changes to them show.
    A DataArray of xarray keeps its labels.
    """
    if isinstance(values, Array):
        return values
    if isinstance(values, np.ma.MaskedArray) and np.ma.is_masked(values):
        values = np.where(np.ma.getmaskarray(values), np.nan, np.asarray(values))
    held = np.asarray(values)
    if held.dtype.kind not in "biuf" or held.dtype.itemsize > 8:
        raise InputError(f"an array of {held.dtype} cannot be used; give integers, floats or truth values")
    held = np.asarray(held, held.dtype.newbyteorder("="), order="C")
    arguments = held.ctypes, c_text(held.dtype.name), held.ndim, (c_int64 * held.ndim)(*held.shape)
    handle = Handle("array", library().spillway_array_borrow, *arguments, needs=held)
    if isinstance(values, getattr(sys.modules.get("xarray"), "DataArray", ())):
        handle = Handle(
            "array", library().spillway_array_label, handle, c_text(json_of_data_array(values)), needs=handle
        )
    return Array(handle)
