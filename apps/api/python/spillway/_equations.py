"""Users' own rules, over arrays of any size."""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Sequence
from ctypes import c_void_p
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from . import _library
from ._array import Array, asarray
from ._errors import InputError
from ._jobs import make_options
from ._library import OK, Handle, c_text, library, pointers_to
from ._rule import Rule, type_for_rule


def evolve(
    rule: Callable[..., Any],
    *fields: ArrayLike | Array,
    steps: int = 1,
    reach: int | Sequence[int] = 1,
    boundary: str | Sequence[str] = "periodic",
    fixed: ArrayLike | Array | Sequence[ArrayLike | Array] = (),
    every: int | None = None,
    dt: float = 1.0,
    start: float = 0.0,
    device: str | None = None,
    key: str | None = None,
    check: bool = True,
) -> Any:
    """The fields after some steps: a lazy array for one, and a tuple for several.

    `rule` gets a block of each field and then of each of `fixed`, with `reach` more cells on every side, and returns
    the new interior of each field. It also gets any of `position`, `origin`, `step` and `time` that it has as a
    parameter without a default. `boundary` is "periodic" or "wall". It and `reach` are for all axes, or for each.

    With `every`, a result has a first axis of frames. With `device="cuda"`, blocks are on the GPU. `key` stands for the
    rule and its parameters in a checkpoint, where they cannot be told by themselves. With `check`, a rule that
    depends on more than the cells within its reach is refused.
    """
    others = fixed if isinstance(fixed, list | tuple) else [fixed]
    arrays = [_array_for_rule(one) for one in (*fields, *others)]
    own = Rule(rule, arrays, [type_for_rule(one) for one in arrays[: len(fields)]], key, check)
    options = {"steps": steps, "reach": reach, "boundary": boundary, "every": every, "dt": dt, "start": start}
    arguments = len(fields), len(others), pointers_to([one._handle for one in arrays])
    results = _results(
        library().spillway_array_evolve, own, arrays, *arguments, make_options(options | {"device": device})
    )
    shape = results[0].shape if every is None else results[0].shape[1:]
    own.lay_out(shape, [int(one) for one in np.broadcast_to(reach, len(shape))], float(start), float(dt))
    return results[0] if len(fields) == 1 else results


def map_blocks(
    function: Callable[..., Any],
    *arrays: ArrayLike | Array,
    dtype: DTypeLike | Sequence[DTypeLike] | None = None,
    device: str | None = None,
    key: str | None = None,
    check: bool = True,
) -> Any:
    """As `evolve`, but once and without neighbours. `function` gets a block of each array, and returns one of the same
    shape. The lazy result has the arrays' common type, or `dtype`. For a tuple of types it is a tuple.
    """
    if not arrays:
        raise InputError("map_blocks has no array; give at least one")
    inputs = [_array_for_rule(one) for one in arrays]
    wanted: Any = np.result_type(*map(type_for_rule, inputs)) if dtype is None else dtype
    is_several = isinstance(wanted, list | tuple)
    types = [np.dtype(np.dtype(one).name) for one in (wanted if is_several else [wanted])]
    own = Rule(function, inputs, types, key, check, is_map=True)
    arguments = len(inputs), pointers_to([one._handle for one in inputs]), c_text(",".join(one.name for one in types))
    results = _results(library().spillway_array_map_blocks, own, inputs, *arguments, make_options({"device": device}))
    own.lay_out(results[0].shape, [0] * results[0].ndim)
    return results if is_several else results[0]


def _array_for_rule(values: Any) -> Array:
    if isinstance(values, str):
        raise InputError(f"a rule cannot take the text {values!r}; give spillway.open({values!r})")
    return asarray(values)


def _results(maker: Any, rule: Rule, inputs: list[Array], *arguments: object) -> tuple[Array, ...]:
    made = (c_void_p * max(1, len(rule.output_types)))()
    _library.check(maker(ctypes.byref(rule.functions), *arguments, made))

    def adopt(pointer: int, out: Any) -> int:
        ctypes.cast(out, ctypes.POINTER(c_void_p))[0] = pointer
        return OK

    return tuple(Array(Handle("array", adopt, pointer, needs=[rule, *inputs])) for pointer in made)
