"""Lazy arrays."""

from __future__ import annotations

import functools
import inspect
import json
import math
import numbers
import operator
import os
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from ctypes import c_char_p, c_int, c_int64
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import ArrayLike, DTypeLike, NDArray

from ._errors import InputError
from ._jobs import Result, make_options, run_job, with_configured
from ._labels import Coordinates, Labels, attributes_of, json_of_data_array, selection_entry, to_data_array, values_of
from ._library import Handle, Subscript, c_text, check, library, pointers_to, text_of

Axes = int | str | tuple[int | str, ...] | None
_labels_lock = threading.Lock()  # A handle keeps one text at a time.


class Array(NDArrayOperatorsMixin):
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
        entries = [c_text(selection_entry(name, wanted)) for name, wanted in {**(indexers or {}), **named}.items()]
        arguments = self._handle, len(entries), (c_char_p * len(entries))(*entries), method is not None
        return Array(Handle("array", library().spillway_array_select, *arguments, needs=self))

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
        subscripts = [_subscript(one) for one in (index if isinstance(index, tuple) else [index])]
        arguments = self._handle, len(subscripts), (Subscript * len(subscripts))(*subscripts)
        return Array(Handle("array", library().spillway_array_index, *arguments, needs=self))

    def transpose(self, *axes: Any) -> Array:
        order = axes[0] if len(axes) == 1 else axes or None
        return _call("transpose", self, axis=_axes(order))

    def clip(self, min: Any = None, max: Any = None) -> Array:
        return _call("clip", self, -math.inf if min is None else min, math.inf if max is None else max)

    # An axis may be given by its name in the file, as in `z.mean("time")`.

    def sum(self, axis: Axes = None, *, keepdims: bool = False) -> Array:
        return _reduce("sum", self, axis, keepdims=keepdims)

    def mean(self, axis: Axes = None, *, keepdims: bool = False) -> Array:
        return _reduce("mean", self, axis, keepdims=keepdims)

    def var(self, axis: Axes = None, *, ddof: float = 0, keepdims: bool = False) -> Array:
        return _reduce("var", self, axis, ddof=ddof, keepdims=keepdims)

    def std(self, axis: Axes = None, *, ddof: float = 0, keepdims: bool = False) -> Array:
        return _reduce("std", self, axis, ddof=ddof, keepdims=keepdims)

    def min(self, axis: Axes = None, *, keepdims: bool = False) -> Array:
        return _reduce("min", self, axis, keepdims=keepdims)

    def max(self, axis: Axes = None, *, keepdims: bool = False) -> Array:
        return _reduce("max", self, axis, keepdims=keepdims)

    def areamean(self, axis: Axes = None, *, keepdims: bool = False) -> Array:
        """Weighted by the areas of the cells and skipping NaN, by default over latitude and longitude."""
        return _reduce("areamean", self, axis, keepdims=keepdims)

    def areastd(self, axis: Axes = None, *, keepdims: bool = False) -> Array:
        return _reduce("areastd", self, axis, keepdims=keepdims)

    def any(self, axis: Axes = None, *, keepdims: bool = False) -> Array:
        return _call("not_equal", self, 0).max(axis, keepdims=keepdims)

    def all(self, axis: Axes = None, *, keepdims: bool = False) -> Array:
        return _call("not_equal", self, 0).min(axis, keepdims=keepdims)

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
        lazy = _FUNCTIONS.get(name) or (functools.partial(_reduce, name) if takes_axes else None)
        if not lazy and len(arguments) == inputs and not keywords:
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


def _call(function: str, *operands: Any, **settings: object) -> Array:
    handles = [_operand(one) for one in operands]
    arguments = c_text(function), len(handles), pointers_to(handles), make_options(settings)
    return Array(Handle("array", library().spillway_array_call, *arguments, needs=handles))


def _axes(axes: Axes) -> list[int | str] | None:
    if axes is None:
        return None
    return [
        axis if isinstance(axis, str) else operator.index(axis)
        for axis in (axes if isinstance(axes, tuple | list) else [axes])
    ]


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


def _reduce(name: str, a: Array, axis: Axes = None, *, ddof: float = 0, keepdims: bool = False) -> Array:
    return _call(name, a, axis=_axes(axis), keepdims=bool(keepdims), ddof=float(ddof))


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "clip": lambda a, a_min=None, a_max=None, **named: asarray(a).clip(**{"min": a_min, "max": a_max} | named),
    "transpose": lambda a, axes=None: a.transpose(axes),
    "any": Array.any,
    "all": Array.all,
    "shape": lambda a: a.shape,
    "ndim": lambda a: a.ndim,
    "size": lambda a: a.size,
}


def open(name: str | os.PathLike[str], **options: object) -> Array:
    """`FILE[:NAME]`, where FILE may be a pattern. The options are `sel`, `nearest`, `decimal` and `dates`."""
    given = make_options(with_configured(options) | {"quiet": None})
    return Array(Handle("array", library().spillway_array_open, c_text(name), given))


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
