"""Finds a rule whose results depend on more than the cells within its reach.

Slices that shift too far give the wrong shape. But `np.roll` and Numba's indices wrap round or leave the block, and a
rule may take the block's maximum, or mistake its first row for the grid's. So the rule is tried on a few planes, then
on the halves of those, and then with cells changed that are out of reach.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._errors import InputError

Block = NDArray[Any]
Part = tuple[slice, ...]

_GUARD = 4  # Planes before and after a block, for indices that are not checked.
_REPEATS = 3  # Of a trial that differs, to tell whether chance was the cause.


class _Trial(NamedTuple):
    blocks: list[Block]
    skipped: int  # Planes before its first.
    own: Part  # These of its results must equal the next part of the usual ones.
    usual: Part
    is_changed: bool = False


def _along(axis: int, start: int | None, stop: int | None) -> Part:
    return (*[slice(None)] * axis, slice(start, stop))


def _known(block: Block) -> Block:
    return np.where(np.isnan(block), 0, block)


def varies(blocks: Sequence[Block]) -> Block | None:
    """The first that is not uniform."""
    return next((one for one in map(_known, blocks) if one.min() < one.max()), None)


def _trials(blocks: list[Block], reach: Sequence[int]) -> Iterator[_Trial]:
    if half := (len(blocks[0]) - 2 * reach[0]) // 2:
        yield _Trial([one[: half + 2 * reach[0]] for one in blocks], 0, (), _along(0, None, half))
        yield _Trial([one[half:] for one in blocks], half, (), _along(0, half, None))
    axes = [axis for axis in range(1, len(reach)) if reach[axis] > 0]
    if not axes or (varied := varies(blocks)) is None:
        return
    # The changes are to the values of two real cells, so that the rule sees no state that it would not accept.
    high, low = np.argmax(varied), np.argmin(varied)
    for outermost, others in [((None, 1), slice(1, None)), ((-1, None), slice(None, -1))]:
        changed = [one.copy() for one in blocks]
        for part in (_along(axis, *outermost) for axis in axes):
            for copy, one in zip(changed, blocks, strict=True):
                copy[part] = np.where(varied[part] == varied.flat[high], one.flat[low], one.flat[high])
        unreached = tuple(others if axis in axes else slice(None) for axis in range(len(reach)))
        yield _Trial(changed, 0, unreached, unreached, is_changed=True)


def _agree(found: Block, usual: Block, blocks: list[Block]) -> bool:
    """To rounding, since sums and transforms along an axis round by all that lies on it."""
    if found.dtype.kind != "f" or found.shape != usual.shape:
        return np.array_equal(found, usual)
    size = max(float(np.max(np.abs(one, dtype=float), where=np.isfinite(one), initial=0)) for one in [usual, *blocks])
    precision = max(np.finfo(one.dtype).eps for one in [found, *blocks] if one.dtype.kind == "f")
    return np.allclose(found, usual, rtol=0, atol=float(precision) ** 0.6 * size, equal_nan=True)


def check_reach(rule: Callable[[list[Block], int], Sequence[Any]], whole: list[Block], reach: Sequence[int]) -> None:
    """`rule` gets a few planes of the blocks, and the number of the first. Raises InputError."""
    planes, first = min(len(whole[0]), 8 * reach[0] + 3), 0
    if (varied := varies(whole)) is not None:
        # The value that stands out most then lies just before the second half.
        peak = int(np.argmax(varied != varied.flat[0]) if varied.dtype.kind == "b" else np.argmax(np.abs(varied)))
        first = min(max(peak // varied[0].size - 3 * reach[0], 0), len(varied) - planes)
    plain = _Trial([one[first : first + planes] for one in whole], 0, (), ())

    def results_of(trial: _Trial) -> list[Block]:
        guards = [(_GUARD, _GUARD), *[(0, 0)] * (len(reach) - 1)]
        guarded = [np.ascontiguousarray(np.pad(one, guards, "edge"))[_GUARD:-_GUARD] for one in trial.blocks]
        with np.errstate(all="ignore"):
            return [np.array(result) for result in rule(guarded, first + trial.skipped)]

    def repeats(trial: _Trial, results: list[Block]) -> bool:
        again = (zip(results_of(trial), results, strict=True) for _ in range(_REPEATS))
        return all(a.tobytes() == b.tobytes() for pairs in again for a, b in pairs)

    usual = results_of(plain)
    for trial in _trials(plain.blocks, reach):
        try:
            found = results_of(trial)
        except Exception:
            if trial.is_changed:  # The rule may well refuse values that the job would never give it.
                continue
            raise
        if all(_agree(a[trial.own], b[trial.usual], plain.blocks) for a, b in zip(found, usual, strict=True)):
            continue
        if repeats(plain, usual) and repeats(trial, found):
            raise InputError(
                f"the rule looks further than its reach, which is {tuple(reach)}, or depends on where blocks are cut "
                "along the first axis; use only the cells within reach, and position to find the grid's own ends, "
                "or pass check=False if this is meant"
            )
