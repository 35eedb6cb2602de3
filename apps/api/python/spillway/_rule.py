"""A user's function, as the library calls it for each block on a job's thread."""

from __future__ import annotations

import contextvars
import ctypes
import functools
import inspect
import itertools
import sys
import threading
from collections.abc import Callable, Sequence
from ctypes import c_int64, c_void_p
from typing import Any

import numpy as np

from ._array import Array
from ._device_blocks import DeviceBlock, wait_for
from ._errors import InputError
from ._fingerprint import fingerprint
from ._library import Place, RuleFunctions, c_text, check, library, rule_failures, rule_threads
from ._reach import check_reach, varies

_codes = itertools.count(1)
_EXTRAS = ("position", "origin", "step", "time")
# The kinds of result that each kind of array takes, as an assignment to it would without losing their sense.
_TAKES = {"b": "b", "i": "biu", "u": "biu", "f": "biuf"}


_held_threads: set[int] = set()


def _hold_thread() -> None:
    """Python would make and drop its state for a job's thread in every call, which costs as much as a small block, and
    loses whatever libraries keep for the thread.
    """
    if threading.get_ident() not in _held_threads:
        _held_threads.add(threading.get_ident())
        ctypes.pythonapi.PyGILState_Ensure()


def _leave_thread(_context: object) -> None:
    if threading.get_ident() in _held_threads:
        _held_threads.remove(threading.get_ident())
        ctypes.pythonapi.PyGILState_Release(0)  # What the other call returned, since the thread had the lock.


def type_for_rule(array: Array) -> np.dtype[Any]:
    return np.dtype(np.float32) if array.dtype == np.float16 else array.dtype


def _extras_of(function: Callable[..., Any], arrays: int) -> list[str]:
    """Those that it asks for after its arrays. Raises InputError if it could not be called."""
    if not callable(function):
        raise InputError(f"a rule cannot be a {type(function).__name__}; give a function first, and then the arrays")
    try:
        signature = inspect.signature(function)
    except (TypeError, ValueError):  # One that is compiled may not say.
        return []
    extras = [
        name
        for place, (name, one) in enumerate(signature.parameters.items())
        if name in _EXTRAS and one.default is one.empty and (place >= arrays or one.kind is one.KEYWORD_ONLY)
    ]
    try:
        signature.bind(*range(arrays), **dict.fromkeys(extras))
    except TypeError as error:
        raise InputError(
            f"the rule cannot be called with its arrays, of which there are {arrays} ({error}); "
            f"give it a parameter for each, and after those any of {', '.join(_EXTRAS)}"
        ) from None
    return extras


class Rule:
    def __init__(
        self,
        function: Callable[..., Any],
        inputs: Sequence[Array],
        output_types: Sequence[np.dtype[Any]],
        key: str | None,
        checks: bool,
        is_map: bool = False,
    ) -> None:
        self.output_types = output_types
        self._function, self._key, self._is_map = function, key, is_map
        # It is checked on the first block, and if that is uniform, again on the first that is not.
        self._is_unchecked = self._needs_varied_block = checks
        self._input_types = [type_for_rule(one) for one in inputs]
        self._extras = _extras_of(function, len(inputs)) if inputs else []
        self._context = contextvars.copy_context()  # It has NumPy's settings for errors.
        self._descriptions: set[bytes] = set()  # The library reads one after the call that gives it.
        self.functions = RuleFunctions(
            RuleFunctions.APPLY(functools.partial(self._guarded, self._apply)),
            RuleFunctions.DESCRIBE(functools.partial(self._guarded, self._describe)),
            RuleFunctions.LEAVE(_leave_thread),
        )

    def lay_out(self, shape: Sequence[int], reach: Sequence[int], start: float = 0, dt: float = 1) -> None:
        self._plane, self._reach, self._start, self._dt = tuple(shape[1:]), tuple(reach), start, dt
        self._padded_plane = tuple(cells + 2 * more for cells, more in zip(shape[1:], reach[1:], strict=True))

    def _guarded(self, method: Callable[..., None], _context: object, *arguments: object) -> int:
        try:
            _hold_thread()
            rule_threads.add(threading.get_ident())
            self._context.copy().run(method, *arguments)
            return 0
        except BaseException as error:
            code = next(_codes)
            rule_failures[code] = error
            return code
        finally:
            rule_threads.discard(threading.get_ident())

    def _describe(self, out: Any) -> None:
        text = f"'{self._key}'" if self._key is not None else f"code with the checksum {fingerprint(self._function)}"
        encoded = c_text(text)
        self._descriptions.add(encoded)
        out[0] = next(one for one in self._descriptions if one == encoded)

    def _apply(self, block: int, pointer: Any) -> None:
        place: Place = pointer[0]
        shape = (place.planes, *self._plane)
        padded = (place.planes + 2 * self._reach[0], *self._padded_plane)
        extras = self._extras_at(place, place.first_plane, shape)
        if place.on_gpu:
            return self._apply_on_gpu(block, shape, padded, extras)
        inputs = [np.empty(padded, one) for one in self._input_types]
        for index, values in enumerate(inputs):
            check(library().spillway_block_read(block, index, c_void_p(values.ctypes.data)))
        is_varied = self._needs_varied_block and varies(inputs) is not None
        originals = [one.copy() for one in inputs] if is_varied or self._is_unchecked else []
        for index, result in enumerate(self._call(inputs, extras)):
            if hasattr(result, "__cuda_array_interface__"):
                raise InputError("the rule returned an array on a GPU to a job on the CPU; add device='cuda'")
            if isinstance(result, np.ma.MaskedArray) and self.output_types[index].kind == "f":
                result = np.ma.filled(result.astype(self.output_types[index]), np.nan)
            values = np.asarray(result)
            self._require_fit(index, values.shape, values.dtype, shape)
            if values.dtype != self.output_types[index] or not values.flags.aligned:
                values = values.astype(self.output_types[index])
            _write(
                block, index, values.ctypes.data, None if values.flags.c_contiguous else values.strides, values.itemsize
            )
        if originals:
            check_reach(functools.partial(self._call_on_part, place), originals, self._reach)
            self._is_unchecked, self._needs_varied_block = False, not is_varied

    def _call_on_part(self, place: Place, inputs: list[Any], skipped: int) -> Sequence[Any]:
        shape = (len(inputs[0]) - 2 * self._reach[0], *self._plane)
        return self._call(inputs, self._extras_at(place, place.first_plane + skipped, shape))

    def _apply_on_gpu(
        self, block: int, shape: tuple[int, ...], padded: tuple[int, ...], extras: dict[str, Any]
    ) -> None:
        lent = [DeviceBlock(block, index, padded, one) for index, one in enumerate(self._input_types)]
        cupy = sys.modules.get("cupy")
        try:
            for index, result in enumerate(self._call([cupy.asarray(one) if cupy else one for one in lent], extras)):
                if not hasattr(result, "__cuda_array_interface__"):
                    raise InputError(
                        f"on a GPU the rule returned a {type(result).__name__}; "
                        "return an array with __cuda_array_interface__, or use device='cpu'"
                    )
                self._write_from_gpu(block, index, result, shape)
        finally:
            for one in lent:
                one.expire()

    def _write_from_gpu(self, block: int, index: int, result: Any, shape: tuple[int, ...]) -> None:
        interface, wanted = result.__cuda_array_interface__, self.output_types[index]
        self._require_fit(index, tuple(interface["shape"]), found := np.dtype(interface["typestr"]), shape)
        if found != wanted:
            if not hasattr(result, "astype"):
                raise InputError(f"on a GPU the rule returned {found} for an array of {wanted}; return {wanted}")
            wait_for(interface)
            result = result.astype(wanted)
            interface = result.__cuda_array_interface__
        wait_for(interface)
        _write(block, index, interface["data"][0], interface.get("strides"), wanted.itemsize)

    def _extras_at(self, place: Place, first_plane: int, shape: tuple[int, ...]) -> dict[str, Any]:
        return {name: self._extra(name, place, first_plane, shape) for name in self._extras}

    def _extra(self, name: str, place: Place, first_plane: int, shape: tuple[int, ...]) -> object:
        if name in ("step", "time"):
            return place.step if name == "step" else self._start + place.step * self._dt
        origin = (first_plane, *[0] * len(self._plane))
        if name == "origin":
            return origin
        arange = ((place.on_gpu and sys.modules.get("cupy")) or np).arange
        return tuple(
            arange(first, first + cells).reshape([cells if other == axis else 1 for other in range(len(shape))])
            for axis, (first, cells) in enumerate(zip(origin, shape, strict=True))
        )

    def _call(self, inputs: list[Any], extras: dict[str, Any]) -> Sequence[Any]:
        returned = self._function(*inputs, **extras)
        results = returned if isinstance(returned, tuple | list) else [returned]
        if any(one is None for one in results):
            raise InputError("the rule returned None; return the new values")
        if len(results) != len(self.output_types):
            advice = (
                "give dtype= a tuple with a type for each" if self._is_map else "return one for each field that changes"
            )
            raise InputError(
                f"the rule's results number {len(results)}, and should be {len(self.output_types)}; {advice}"
            )
        return results

    def _require_fit(self, index: int, shape: tuple[int, ...], found: np.dtype[Any], interior: tuple[int, ...]) -> None:
        wanted = self.output_types[index]
        if found.kind not in _TAKES[wanted.kind]:
            advice = (
                "name the result's type with dtype=" if self._is_map else "give the field the type that it is to have"
            )
            raise InputError(f"the rule returned {found} for an array of {wanted}; return that, or {advice}")
        if shape == interior:
            return
        advice = "return one value for each cell"
        if not self._is_map:
            advice = f"return the interior, and shift by no more than the reach, which is {self._reach}"
        raise InputError(f"the rule returned the shape {shape} for a block of the shape {interior}; {advice}")


def _write(block: int, index: int, address: int, strides: Sequence[int] | None, itemsize: int) -> None:
    steps = None if strides is None else (c_int64 * len(strides))(*(one // itemsize for one in strides))
    check(library().spillway_block_write(block, index, address, steps))
