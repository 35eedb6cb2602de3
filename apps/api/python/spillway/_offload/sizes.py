"""How much memory an operation will take, before it has run."""

import functools
import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_map_only

from .operators import COMPARISONS, PRODUCTS, Arguments, Keywords, Kind, Operator, results_in

# Temporaries, as multiples of the first argument.
_WORKSPACES = {"_safe_softmax": 1.5, "bernoulli_": 1, "native_dropout": 1, "sort": 2}
_TAKE_MASKS = {"where", "masked_fill", "masked_fill_"}
_FIND_PLACES = {"nonzero", "_to_sparse", "index", "index_put", "index_put_", "_index_put_impl_", "masked_select"}
_ACCUMULATE = {"sum", "nansum", "mean", "prod", "cumsum", "cumprod"}


def _bytes_of_places(name: str, tensors: list[Any], count: Callable[[Any], Any]) -> int:
    """A mask becomes a list of places along each of its axes."""
    first, is_own_mask = tensors[0], name in ("nonzero", "_to_sparse")
    masks = [
        one
        for one in ([first] if is_own_mask else tensors[1:])
        if one.numel() and (is_own_mask or one.dtype == torch.bool)
    ]
    row = 0 if name == "nonzero" or not masks else first.nbytes // masks[0].numel()
    return sum(int(count(mask)) * (8 * mask.ndim + row) for mask in masks)


def workspace_bytes(operator: Operator, arguments: Arguments, keywords: Keywords, tensors: list[Any], made: int) -> int:
    """What its kernel is likely to allocate and free again."""
    name = operator.name
    if not tensors:
        return 0
    first = tensors[0]
    if "conv" in name:  # oneDNN puts every operand and result into a layout of its own.
        return max(made + sum([int(tensor.nbytes) for tensor in tensors]), _unfolded_bytes(name, arguments, made))
    if operator.is_pointwise:
        return 0 if "copy" in name or operator.kind is Kind.LISTS else _cast_bytes(name, tensors, made)
    if name in _ACCUMULATE:  # The operand is first cast to the type of the sum.
        wide = keywords.get("dtype") or (
            first.dtype if first.is_floating_point() or first.is_complex() else torch.int64
        )
        wide = torch.float32 if name == "mean" and wide.itemsize < 4 else wide
        return 0 if wide == first.dtype else int(first.numel() * wide.itemsize)
    if name == "topk" and first.ndim:  # Each thread sorts pairs of a value and its place.
        length = int(first.shape[arguments[2] if len(arguments) > 2 else -1])
        return 16 * int(min(first.numel(), length * torch.get_num_threads()))
    if name in _FIND_PLACES and (places := _bytes_of_places(name, tensors, torch.count_nonzero)):
        return places
    if name in PRODUCTS or "flash_attention" in name or name == "cat":
        return 0
    copied = [t for t in tensors if not t.is_contiguous() and not (t.ndim > 1 and t.stride(-2) == 1)]
    return int(sum(tensor.nbytes for tensor in copied) + _WORKSPACES.get(name, 0) * first.nbytes)


def card_workspace_bytes(
    operator: Operator,
    arguments: Arguments,
    keywords: Keywords,
    tensors: list[Any],
    made: int,
    count: Callable[[Any], int],
) -> int:
    """The same for CUDA's kernels, which cast as they go. Only `count` may read a tensor, which it first brings."""
    name = operator.name
    if name in _FIND_PLACES:
        return _bytes_of_places(name, tensors, count)
    if not tensors or operator.is_pointwise or name in _ACCUMULATE or name == "topk":
        return 0
    if "conv" in name:  # cuDNN may put the channels last.
        return made + sum([int(tensor.nbytes) for tensor in tensors])
    if "attention" in name:  # The gradient of the queries is summed in float32.
        return 2 * int(tensors[0].nbytes) if "backward" in name else 0
    return (
        0 if "dropout" in name or "bernoulli" in name else workspace_bytes(operator, arguments, keywords, tensors, made)
    )


def _cast_bytes(name: str, tensors: list[Any], made: int) -> int:
    """Operands are first cast to one type."""
    cast = [t for t in tensors if t.ndim and not (t.dtype == torch.bool and name in _TAKE_MASKS)]
    if not cast or name.endswith("_like"):
        return 0
    widest = max(t.itemsize for t in cast)
    if not any(t.is_floating_point() for t in cast):
        widest = max(widest, made // max(math.prod(functools.reduce(broadcast, [t.shape for t in tensors])), 1))
    return sum(int(t.numel() * widest) for t in cast if t.itemsize < widest)


def _unfolded_bytes(name: str, arguments: Arguments, made: int) -> int:
    """Where oneDNN does not serve, a convolution first copies out every patch of its input."""
    if name == "convolution":
        (inputs, weight, _, *geometry), outputs = arguments, made
    elif name == "convolution_backward":
        (_, inputs, weight, _, *geometry, _), outputs = arguments, arguments[0].nbytes
    else:
        return 0
    size = int((inputs.nbytes if geometry[3] else outputs) // max(len(weight), 1) * weight[0].numel())
    if size < 1 << 24:
        return 0
    backend = torch._C._select_conv_backend(inputs, weight, None, *geometry).name
    return 0 if not backend.startswith("Slow") else (size if backend in ("Slow2d", "Slow3d") else size // len(inputs))


def _key_of(value: Any) -> Any:
    if isinstance(value, Tensor):
        return value.shape, value.dtype
    if isinstance(value, list | tuple):
        return tuple(map(_key_of, value))
    return None if isinstance(value, torch.Generator) else value


_sizes: dict[Any, int] = {}


def result_bytes(operator: Operator, arguments: Arguments, keywords: Keywords, tensors: list[Any]) -> int:
    if not operator.makes and not operator.may_resize:
        return 0
    if operator.may_resize or not operator.is_pointwise:
        return _bytes_by_shapes(operator, arguments, keywords, tensors)
    if operator.kind is Kind.LISTS:
        return sum(tensor.nbytes for tensor in arguments[0])
    shape, size, has_floats = (), 0, False
    for tensor in tensors:
        if tensor.ndim:
            has_floats = has_floats or tensor.dtype.is_floating_point
            shape = tensor.shape if tensor.shape == shape or not shape else broadcast(shape, tensor.shape)
            size = max(size, tensor.itemsize)
    wanted = torch.bool if operator.name in COMPARISONS else keywords.get("dtype")
    if size and not wanted and not has_floats and math.prod(shape) > 1 << 16:  # Integers may turn into floats.
        return _bytes_by_shapes(operator, arguments, keywords, tensors)
    return math.prod(shape) * (wanted.itemsize if wanted else size)


def broadcast(first: tuple[int, ...], second: tuple[int, ...]) -> Any:
    shorter, longer = sorted((first, second), key=len)
    return tuple(map(max, (1,) * (len(longer) - len(shorter)) + tuple(shorter), longer))


def _largest_of(tensors: list[Any]) -> int:
    return max((int(tensor.nbytes) for tensor in tensors), default=0)


def _bytes_by_shapes(operator: Operator, arguments: Arguments, keywords: Keywords, tensors: list[Any]) -> int:
    if operator.name in PRODUCTS and operator.makes:  # They are too frequent to ask about.
        return math.prod(tensors[-2].shape[:1] + tensors[-1].shape[1:]) * int(tensors[-1].itemsize)
    if not operator.is_aten:  # Another library's kernel might follow the null pointers of meta tensors.
        return _largest_of(tensors)
    key = operator, _key_of(arguments), _key_of(tuple(keywords.values()))
    if (known := _sizes.get(key)) is None:
        if len(_sizes) > 4096:
            _sizes.clear()
        known = _sizes[key] = _ask_meta_kernel(operator, arguments, keywords, tensors)
    return known


def on_meta(operator: Operator, arguments: Arguments, keywords: Keywords) -> Any:
    """Its results, without their data."""

    def twin_of(tensor: Any) -> Any:
        return torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype, device="meta")

    with torch._C._DisableTorchDispatch():  # The program's own modes are not to count it.
        twins, named = tree_map_only(Tensor, twin_of, (arguments, keywords))
        if any(argument.name == "device" for argument in operator.function._schema.arguments):
            named |= {"device": "meta", "pin_memory": None}
        return operator.call(*twins, **named)


def _ask_meta_kernel(operator: Operator, arguments: Arguments, keywords: Keywords, tensors: list[Any]) -> int:
    try:
        made = sum([result.nbytes for result in results_in(on_meta(operator, arguments, keywords))])
    except Exception:  # The size depends on the values, or the real call is about to raise its own error.
        return 0 if operator.gathers else _largest_of(tensors)
    present = sum(tensor.nbytes for tensor, is_written in operator.tensors_in(arguments, keywords) if is_written)
    return max(made - (present if operator.may_resize else 0), 0)
