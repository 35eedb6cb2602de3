"""Element-wise operations in slices, with the bits that the whole would have had."""

import abc
import functools
import itertools
import math
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_map_only

from .lists import lie_alike
from .operators import COMPARISONS, Arguments, Keywords, Kind, Operator, extent_of
from .sizes import broadcast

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
# These round once or not at all, and so alike in any code.
_EXACT = COMPARISONS | {"add", "sub", "mul", "div", "neg", "where", "masked_fill", "copy", "fill", "zero"}
_EXACT |= {"clone", "_to_copy"}
_THIN_BYTES = 1 << 20


class Slicing(abc.ABC):
    """A way to run an operation part by part, under a budget of `least` or more."""

    least: int

    def __init__(self, operator: Operator, arguments: Arguments, keywords: Keywords, shape: Any) -> None:
        self._operator, self._arguments, self._keywords, self._shape = operator, arguments, keywords, shape

    @abc.abstractmethod
    def _ends(self, ram: int) -> Iterator[int]:
        """Where each slice ends."""

    @abc.abstractmethod
    def _cut(self, start: int, stop: int, tensor: Any) -> Any: ...

    @abc.abstractmethod
    def _order_of_result(self) -> list[int]:
        """Its axes, from the outermost in memory."""

    def run(self, run_whole: Callable[..., Any], ram: int) -> Any:
        """`run_whole` runs an operation that fits, from a function and its arguments."""
        operator, arguments, keywords = self._operator, self._arguments, self._keywords
        whole = None
        for start, stop in itertools.pairwise([0, *self._ends(ram)]):
            cut = functools.partial(self._cut, start, stop)
            if (place := _FACTORIES.get(operator.name)) is not None:
                parts, named = (*arguments[:place], [stop - start], *arguments[place + 1 :]), keywords
            else:
                parts, named = tree_map_only(Tensor, cut, (arguments, keywords))
            part = run_whole(operator.function, *parts, **named)
            if operator.makes:
                part = part[0] if operator.kind is Kind.LISTS else part
                if whole is None:
                    layout = self._shape, self._order_of_result()
                    kind = {"dtype": part.dtype, "device": part.device}
                    whole = run_whole(torch.ops.aten.empty_permuted.default, *layout, **kind)
                run_whole(torch.ops.aten.copy_.default, cut(whole), part)
            del part
        if operator.kind is Kind.LISTS:
            return [whole] if operator.makes else None
        return whole if operator.makes else next(t for t, writes in operator.tensors_in(arguments, keywords) if writes)


class _InRuns(Slicing):
    """For operands that are single numbers, or lie in memory as `model` does. A place in all takes `width` bytes."""

    def __init__(self, operator: Operator, arguments: Arguments, keywords: Keywords, model: Any, width: int) -> None:
        super().__init__(operator, arguments, keywords, model.shape)
        self._order, self._threads = _order_of(model), torch.get_num_threads()
        self._unit = self._threads * GRAIN
        self._unit_bytes = self._unit * width
        self.least = 2 * self._unit_bytes

    def _ends(self, ram: int) -> Iterator[int]:
        count, most = math.prod(self._shape), max(ram // 8 // self._unit_bytes, 1) * self._unit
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

    def _cut(self, start: int, stop: int, tensor: Any) -> Any:
        if tensor.numel() == 1:
            return tensor.reshape(1) if tensor.ndim else tensor
        return tensor.as_strided((stop - start,), (1,), tensor.storage_offset() + start)

    def _order_of_result(self) -> list[int]:
        return self._order


class _AlongAxis(Slicing):
    """For exact operators, whose operands may be broadcast. A slice that is still too large is cut again."""

    def __init__(
        self, operator: Operator, arguments: Arguments, keywords: Keywords, large: list[Any], made: int
    ) -> None:
        super().__init__(operator, arguments, keywords, functools.reduce(broadcast, [t.shape for t in large]))

        def need(axis: int, places: int) -> int:
            self._axis = axis
            return sum(extent_of(self._cut(0, places, t)) for t in large) + 2 * made * places // int(self._shape[axis])

        def spread(axis: int) -> tuple[int, int]:
            """The outermost axis in memory leaves no gaps in a slice."""
            return need(axis, self._shape[axis] // 2) * self._shape[axis] // (self._shape[axis] // 2), axis

        axis = min((axis for axis in range(-len(self._shape), 0) if self._shape[axis] > 1), key=spread)
        self._first_bytes = self.least = need(axis, 1)
        self._step_bytes = max(need(axis, 2) - self._first_bytes, 1)
        if self.least > _THIN_BYTES:
            parts, named = tree_map_only(Tensor, functools.partial(self._cut, 0, 1), (arguments, keywords))
            if thinner := slicing_of(operator, parts, named, made // self._shape[axis]):
                self.least = min(self.least, thinner.least)
        self.least = max(self.least, _THIN_BYTES)

    def _ends(self, ram: int) -> Iterator[int]:
        length = self._shape[self._axis]
        places = max(min(ram // 8, (ram - self._first_bytes) // 2) // self._step_bytes, 1)
        places = min(places, length - 1)
        yield from range(places, length, places)
        yield length

    def _cut(self, start: int, stop: int, tensor: Any) -> Any:
        is_repeated = tensor.ndim < -self._axis or tensor.shape[self._axis] == 1
        return tensor if is_repeated else tensor.narrow(self._axis, start, stop - start)

    def _order_of_result(self) -> list[int]:
        """A thin slice would hide it, so a corner of the operands is tried."""
        corners, named = tree_map_only(Tensor, lambda t: t[(slice(2),) * t.ndim], (self._arguments, self._keywords))
        return _order_of(self._operator.call(*corners, **named))


def _order_of(tensor: Any) -> list[int]:
    if tensor.is_contiguous():
        return list(range(tensor.ndim))
    return sorted(range(tensor.ndim), key=lambda axis: (tensor.stride(axis), tensor.shape[axis]), reverse=True)


def _overlap_in_part(one: Any, other: Any) -> bool:
    gap = one.storage_offset() * one.itemsize - other.storage_offset() * other.itemsize
    overlap = torch._C._is_alias_of(one, other) and -extent_of(one) < gap < extent_of(other)
    return bool(overlap and not (gap == 0 and lie_alike(one, other)))


def _goes_in_runs(operator: Operator, keywords: Keywords, model: Any) -> bool:
    order = keywords.get("memory_format") or torch.preserve_format
    if order not in (torch.preserve_format, torch.contiguous_format) or keywords.get("pin_memory"):
        return False
    needs_c_order = order == torch.contiguous_format or operator.name.startswith(_RANDOM)
    is_dense = (model if needs_c_order else model.permute(_order_of(model))).is_contiguous()
    return bool(is_dense and model.numel() >= 2 * torch.get_num_threads() * GRAIN)


def slicing_of(operator: Operator, arguments: Arguments, keywords: Keywords, made: int) -> Slicing | None:
    """Nothing unless slices keep the bits. `made` is the size of the results."""
    named = operator.tensors_in(arguments, keywords)
    large = [tensor for tensor, _ in named if tensor.numel() > 1]
    written = [tensor for tensor, is_written in named if is_written]
    if len(operator.function._schema.returns) > 1 or (operator.may_resize and made > 0):
        return None
    if operator.name in _FACTORIES and not operator.may_resize:
        model, large = torch.empty(arguments[_FACTORIES[operator.name]], device="meta"), []
    elif not operator.is_pointwise or not large or (operator.kind is Kind.LISTS and len(arguments[0]) > 1):
        return None
    else:
        model = (written or large)[0]
        # Single numbers may have more axes than the others, and a result that is given may have to change its shape.
        shape = functools.reduce(broadcast, [tensor.shape for tensor, _ in named])
        if len(shape) > max(t.ndim for t in large) or any(tensor.shape != shape for tensor in written):
            return None
    if any(_overlap_in_part(one, other) for one in written for other in large):
        return None
    if all(lie_alike(model, other) for other in large) and _goes_in_runs(operator, keywords, model):
        # A slice of the result is made, and then copied to its place. It may be wider than was expected.
        width = sum(tensor.itemsize for tensor in large) + (2 * max(made // model.numel(), 4) if made else 0)
        return _InRuns(operator, arguments, keywords, model, width)
    name = operator.name.removesuffix("_")
    is_scaled = "alpha" in keywords or (name in ("add", "sub") and len(arguments) > 2)
    is_exact = name in _EXACT and not is_scaled and "rounding_mode" not in keywords
    is_real = not any(tensor.is_complex() for tensor, _ in named)
    return _AlongAxis(operator, arguments, keywords, large, made) if is_exact and is_real else None
