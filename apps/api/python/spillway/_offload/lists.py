"""Operations on lists of tensors, which may name a whole model, go group by group."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from .operators import extent_of

_IGNORES_SINGLE_AXES = torch.__version__ >= "2.5"


def groups_of(sizes: list[int], most: int) -> Iterator[slice]:
    """Runs of small tensors, and each larger one by itself."""
    first = total = 0
    for place, size in enumerate(sizes):
        if place > first and total + size > most:
            yield slice(first, place)
            first, total = place, 0
        total += size
    yield slice(first, len(sizes))


def lie_alike(one: Any, other: Any) -> bool:
    strides = zip(one.shape, one.stride(), other.stride(), strict=False)
    return one.shape == other.shape and all(mine == theirs or length == 1 for length, mine, theirs in strides)


def is_uniform(values: Any) -> bool:
    """Whether CUDA takes one kernel for the lists of tensors among these. Otherwise it goes tensor by tensor, which may
    round differently, so a group must never be more uniform than its list.
    """
    first = values[0]

    def suits(tensor: Any, model: Any) -> bool:
        is_dense = tensor.layout is torch.strided and extent_of(tensor) == tensor.nbytes
        is_same = is_dense and tensor.dtype == first[0].dtype and tensor.device == first[0].device
        return is_same and lie_alike(tensor, model) and (_IGNORES_SINGLE_AXES or tensor.stride() == model.stride())

    lists = [one for one in values if isinstance(one, list | tuple) and one and isinstance(one[0], Tensor)]
    return all(all(map(suits, tensors, first)) for tensors in lists)
