"""Element-wise operations in slices, with the bits that the whole would have had."""

import itertools
import math
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_map_only

from .operators import Arguments, Keywords, Kind, Operator

# PyTorch gives each thread one run of at least GRAIN elements. It takes the end of a run that fills no pair of vectors
# through scalar code, which may round differently. Slices must therefore leave just the same elements over.
GRAIN = 32768
VECTORS = 256
SERIAL = 1024  # No kernel shares so few among threads.

# The place of the shape among their arguments.
_FACTORIES = {"zeros": 0, "ones": 0, "full": 0, "rand": 0, "randn": 0, "new_zeros": 1, "new_ones": 1, "new_full": 1}
_RANDOM = ("rand", "normal_", "uniform_")
# These leave elements over only at the very end, however many threads there are.
_IN_ONE_RUN = (*_RANDOM, "_fused_")


def _is_dense(tensor: Any) -> bool:
    return bool(tensor.permute(sorted(range(tensor.ndim), key=tensor.stride, reverse=True)).is_contiguous())


def _lie_alike(one: Any, other: Any) -> bool:
    strides = zip(one.shape, one.stride(), other.stride(), strict=False)
    return one.shape == other.shape and all(mine == theirs or length == 1 for length, mine, theirs in strides)


def _overlap_in_part(one: Any, other: Any) -> bool:
    gap = one.storage_offset() * one.itemsize - other.storage_offset() * other.itemsize
    return bool(torch._C._is_alias_of(one, other) and gap != 0 and -one.nbytes < gap < other.nbytes)


class Slicing:
    """An operation whose operands are single numbers, or lie alike in memory."""

    def __init__(self, operator: Operator, arguments: Arguments, keywords: Keywords, model: Any, width: int) -> None:
        self._operator, self._arguments, self._keywords, self._model = operator, arguments, keywords, model
        self._threads = torch.get_num_threads()
        self._unit = self._threads * GRAIN
        self._unit_bytes = self._unit * width
        self.least = 2 * self._unit_bytes

    @classmethod
    def of(cls, operator: Operator, arguments: Arguments, keywords: Keywords, made: int) -> "Slicing | None":
        if operator.may_resize or len(operator.function._schema.returns) > 1:
            return None
        if operator.name in _FACTORIES:
            model, large = torch.empty(arguments[_FACTORIES[operator.name]], device="meta"), []
        else:
            tensors = [tensor for tensor, _ in operator.tensors_in(arguments, keywords)]
            large = [tensor for tensor in tensors if tensor.numel() > 1]
            if not operator.is_pointwise or not large or (operator.kind is Kind.LISTS and len(arguments[0]) > 1):
                return None
            model = large[0]
            if not all(t.is_cpu and t.ndim <= model.ndim for t in tensors) or not _is_dense(model):
                return None
        order = keywords.get("memory_format") or torch.preserve_format
        needs_c_order = order != torch.preserve_format or operator.name.startswith(_RANDOM)
        if order not in (torch.preserve_format, torch.contiguous_format) or (
            needs_c_order and not model.is_contiguous()
        ):
            return None
        if any(not _lie_alike(a, b) or _overlap_in_part(a, b) for a, b in itertools.combinations(large, 2)):
            return None
        if model.numel() < 2 * torch.get_num_threads() * GRAIN or keywords.get("pin_memory"):
            return None
        # A slice of the result is made, and then copied to its place. It may be wider than was expected.
        width = sum(tensor.itemsize for tensor in large) + (2 * max(made // model.numel(), 4) if made else 0)
        return cls(operator, arguments, keywords, model, width)

    def _cuts(self, most: int) -> Iterator[int]:
        """The end of each slice."""
        count = self._model.numel()
        is_one_run = self._operator.name.startswith(_IN_ONE_RUN)
        run = count if is_one_run else math.ceil(count / self._threads)
        for first in range(0, count, run):
            end = min(first + run, count)
            even = end if is_one_run else end - (end - first) % (self._threads * VECTORS)
            if even - first >= self._unit:
                yield from range(first + most, even - self._unit + 1, most)
                yield even
                first = even
            yield from range(first + SERIAL, end, SERIAL)
            if first < end:
                yield end

    def run(self, run_whole: Callable[..., Any], ram: int) -> Any:
        """`run_whole` runs an operation that fits, from a function and its arguments."""
        operator, arguments = self._operator, self._arguments
        whole = None
        start = 0
        for stop in self._cuts(max(ram // 8 // self._unit_bytes, 1) * self._unit):

            def cut(tensor: Any, start: int = start, count: int = stop - start) -> Any:
                if tensor.numel() == 1:
                    return tensor.reshape(1) if tensor.ndim else tensor
                return tensor.as_strided((count,), (1,), tensor.storage_offset() + start)

            if (place := _FACTORIES.get(operator.name)) is not None:
                parts, named = (*arguments[:place], [stop - start], *arguments[place + 1 :]), self._keywords
            else:
                parts, named = tree_map_only(Tensor, cut, (arguments, self._keywords))
            result = run_whole(operator.function, *parts, **named)
            if operator.makes:
                part = result[0] if operator.kind is Kind.LISTS else result
                if whole is None:
                    layout = self._model.shape, self._model.stride()
                    whole = run_whole(torch.ops.aten.empty_strided.default, *layout, dtype=part.dtype, device="cpu")
                run_whole(torch.ops.aten.copy_.default, cut(whole), part)
                del part
            del result
            start = stop
        if operator.kind is Kind.LISTS:
            return [whole] if operator.makes else None
        return whole if operator.makes else arguments[0]
