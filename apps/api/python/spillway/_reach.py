"""Finds a rule that looks further than its reach.

Slices that shift too far give the wrong shape, but `np.roll` and Numba's indices wrap round, or leave the block. So the
rule is tried on a block with some cells changed, and the results beyond the reach of those must stay as they were.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._errors import InputError

Block = NDArray[Any]
Part = tuple[slice, ...]

_GUARD = 4  # Planes before and after the block, for indices that are not checked.


def _along(axis: int, start: int | None, stop: int | None) -> Part:
    return (*[slice(None)] * axis, slice(start, stop))


def _trials(shape: Sequence[int], reach: Sequence[int]) -> Iterator[tuple[list[Part], Part]]:
    """The cells to change in a block with its guards, and the results that are out of their reach."""
    yield [_along(0, None, _GUARD), _along(0, -_GUARD, None)], ()
    # Along the axis that is cut, the outermost plane of the interior is changed too. That shows a mean over the block.
    depth = _GUARD + reach[0] + 1
    others = [axis for axis in range(1, len(shape)) if reach[axis] > 0]
    yield (
        [_along(0, None, depth), *(_along(axis, None, 1) for axis in others)],
        (slice(reach[0] + 1, None), *(slice(1 if cells else None, None) for cells in reach[1:])),
    )
    yield (
        [_along(0, -depth, None), *(_along(axis, -1, None) for axis in others)],
        (slice(None, -reach[0] - 1), *(slice(None, -1 if cells else None) for cells in reach[1:])),
    )


def check_reach(rule: Callable[[list[Block], int], Sequence[Any]], whole: list[Block], reach: Sequence[int]) -> bool:
    """`rule` gets a few planes of the blocks, and the number of the first. Raises InputError, or returns False if the
    blocks are uniform and so can show nothing.
    """
    known = (np.where(np.isnan(one), 0, one) for one in whole)
    varied = next((one for one in known if one.min() < one.max()), None)
    if varied is None:
        return False
    planes = min(len(varied), 8 * reach[0] + 3)
    first_change = int(np.argmax(varied != varied.flat[0])) // varied[0].size
    first = min(max(first_change - planes // 2, 0), len(varied) - planes)
    blocks, varied = [one[first : first + planes] for one in whole], varied[first : first + planes]
    # The changes are to the values of two real cells, so that the rule sees no state that it would not accept.
    high, low = np.argmax(varied), np.argmin(varied)
    guards = [(_GUARD, _GUARD), *[(0, 0)] * (varied.ndim - 1)]
    is_high = np.pad(varied == varied.flat[high], guards, "edge")

    def results_with(changed: list[Part]) -> list[Block]:
        guarded = [np.ascontiguousarray(np.pad(one, guards, "edge")) for one in blocks]
        for copy, one in zip(guarded, blocks, strict=True):
            for part in changed:
                copy[part] = np.where(is_high[part], one.flat[low], one.flat[high])
        with np.errstate(all="ignore"):
            return [np.array(result) for result in rule([copy[_GUARD:-_GUARD] for copy in guarded], first)]

    def differ(some: list[Block], others: list[Block], part: Part) -> bool:
        return not all(np.array_equal(a[part], b[part], equal_nan=True) for a, b in zip(some, others, strict=True))

    usual = results_with([])
    for changed, unreached in _trials(varied.shape, reach):
        if differ(usual, results_with(changed), unreached):
            if differ(usual, results_with([]), ()):
                break  # It draws random numbers.
            raise InputError(
                f"the rule looks further than its reach, which is {tuple(reach)}; "
                "raise reach, or use only the cells within it"
            )
    return True
