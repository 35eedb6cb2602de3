"""What an operator's schema and name say of how it uses its tensors."""

import ctypes
import enum
import functools
from typing import Any

import torch
from torch import Tensor

Arguments = tuple[Any, ...]
Keywords = dict[str, Any]

_COMPOSITE = torch._C.DispatchKey.CompositeImplicitAutograd
_CUDA = torch._C.DispatchKey.CUDA
COMPARISONS = {"eq", "ne", "lt", "le", "gt", "ge", "isnan", "isinf", "logical_and", "logical_or", "logical_not"}
# These take lists, and treat each tensor of a list by itself.
_ON_LISTS = ("_foreach_", "_fused_ada", "_fused_sgd", "_amp_foreach_")
_EMPTY = {"empty", "empty_like", "empty_strided", "empty_permuted", "new_empty", "new_empty_strided"}
# Of their first argument they use only the shape and the type.
_LIKE = {"zeros_like", "ones_like", "full_like", "rand_like", "randn_like", "new_zeros", "new_ones", "new_full"}
_ELEMENTWISE = {"fill", "zero", "copy", "clone", "_to_copy", "normal_", "uniform_", "_fused_adam", "_fused_adamw"}
_ELEMENTWISE |= {"_fused_sgd", "_fused_adagrad", "zeros_like", "ones_like", "full_like", "rand_like", "randn_like"}
# Whole numbers with these names never make a result larger.
_HARMLESS = {"dim", "dims", "dtype", "layout", "memory_format", "input_dtype", "reduction", "ignore_index", "index"}
_HARMLESS |= {"normalized_shape", "padding_idx", "correction"}
# Schemas do not say that these arguments are written.
_WRITTEN = {"running_mean", "running_var", "noise", "dropout_state", "reserve", "workspace"}
PRODUCTS = {"mm", "addmm", "_addmm_activation"}
# Their CPU kernels are made of other operators, with temporaries far larger than their operands.
_OPENED = {"_transformer_encoder_layer_fwd", "_native_multi_head_attention"}


class Kind(enum.Enum):
    PLAIN = enum.auto()
    VIEW = enum.auto()  # It touches no data.
    ADOPTS = enum.auto()  # Its result has a storage that was made elsewhere.
    EMPTY = enum.auto()
    COMPOSITE = enum.auto()  # It only calls others. Autograd would have done that, but for inference mode.
    AUTOCASTS = enum.auto()  # Its kernel may call operators that autocast deals with.
    LISTS = enum.auto()
    FOREIGN = enum.auto()  # It runs code of the user's, or is not about tensors.
    DISTRIBUTED = enum.auto()


def _is_pointwise(name: str) -> bool:
    """Older versions tag only some of an operator's forms."""
    if name in _ELEMENTWISE or (name := name.removeprefix("_foreach_").removesuffix("_")) in _ELEMENTWISE:
        return True
    packet = None if name in ("max", "min", "equal") else getattr(torch.ops.aten, name, None)
    forms = [getattr(packet, form) for form in packet.overloads()] if packet else []
    return any(torch.Tag.pointwise in form.tags for form in forms)


class Operator:
    def __init__(self, function: Any) -> None:
        self.function = self.call = function
        self.kind, self.is_bounded = Kind.FOREIGN, False
        if not isinstance(function, torch._ops.OpOverload) or function.namespace in ("profiler", "prim"):
            return
        schema = function._schema
        self.call = function._op
        self.title: str = schema.name
        self.name = self.title.removeprefix("aten::")
        self._text = ctypes.create_string_buffer(self.title.encode())
        self.text_address = ctypes.addressof(self._text)
        self.is_aten = function.namespace == "aten"
        self.is_pointwise = self.is_aten and _is_pointwise(self.name)
        self.is_copy = self.name in ("copy_", "_to_copy")
        self.reads_first = self.name not in _LIKE
        self.gathers = self.name in ("embedding", "index_select", "index")

        arguments = list(enumerate(schema.arguments))
        written = [a.name for _, a in arguments if (a.alias_info and a.alias_info.is_write) or a.name in _WRITTEN]
        self.tensors = [(place, a.name, a.name in written) for place, a in arguments if "Tensor" in str(a.type)]
        takes_lists = any("List" in str(a.type) and "Tensor" in str(a.type) for _, a in arguments)
        self.may_resize = any(a.is_out for _, a in arguments) or self.name.startswith("resize_")
        self.makes = any(r.alias_info is None and "Tensor" in str(r.type) for r in schema.returns)
        sizes = ("int", "float") if "upsample" in self.name else ("int",)
        takes_sizes = any(a.name not in _HARMLESS and any(kind in str(a.type) for kind in sizes) for _, a in arguments)
        self.kind = self._find_kind()
        self.has_card_kernel = self.kind is Kind.COMPOSITE and function.has_kernel_for_dispatch_key(_CUDA)
        self.inner_key = torch._C.DispatchKey.CPU if self.name in _OPENED else _COMPOSITE
        self.is_arithmetic = self.is_pointwise or self.name in PRODUCTS
        # Its results then have no more elements than the product of its arguments' counts.
        is_simple = self.kind is Kind.PLAIN and bool(self.tensors) and not takes_lists and not self.may_resize
        self.is_bounded = is_simple and (self.is_pointwise or not takes_sizes)

    def _find_kind(self) -> Kind:
        function = self.function
        if "c10d" in function.namespace:
            return Kind.DISTRIBUTED
        if not torch._C._dispatch_has_kernel(function.name()):
            return Kind.FOREIGN
        has_kernel = functools.partial(torch._C._dispatch_has_kernel_for_dispatch_key, function.name())
        if self.name in _OPENED:
            return Kind.COMPOSITE
        if has_kernel(_COMPOSITE) and not has_kernel(torch._C.DispatchKey.CPU) and self.name != "detach":
            is_explicit = has_kernel(torch._C.DispatchKey.CompositeExplicitAutograd)
            if not is_explicit and not has_kernel(torch._C.DispatchKey.CompositeExplicitAutogradNonFunctional):
                return Kind.COMPOSITE
        if self.name in ("set_", "lift_fresh"):
            return Kind.ADOPTS
        is_reshaping = torch.Tag.inplace_view in function.tags and not self.may_resize
        if function.is_view or is_reshaping or self.name in ("_unsafe_view", "unsafe_split", "is_same_size"):
            return Kind.VIEW
        if not self.is_aten or self.name in ("_trilinear", "linalg_polar"):
            return Kind.AUTOCASTS
        if self.name in _EMPTY:
            return Kind.EMPTY
        return Kind.LISTS if self.name.startswith(_ON_LISTS) else Kind.PLAIN

    def tensors_in(self, arguments: Arguments, keywords: Keywords) -> list[tuple[Any, bool]]:
        """Each tensor, and whether it is written."""
        found = []
        for place, name, is_written in self.tensors:
            value = arguments[place] if place < len(arguments) else keywords.get(name)
            if isinstance(value, Tensor):
                found.append((value, is_written))
            elif isinstance(value, list | tuple):
                found += [(one, is_written) for one in value if isinstance(one, Tensor)]
        return found

    def one_by_one_key(self) -> Any:
        """Of a `_foreach_` operator's kernel that calls the plain operator for each tensor."""
        keys = torch._C.DispatchKey.CPU, torch._C.DispatchKey.CompositeExplicitAutograd
        return next(filter(self.function.has_kernel_for_dispatch_key, keys))

    def skips_first(self, first_bytes: int, made: int) -> bool:
        """Whether it reads little or nothing of its first argument, which can then stay on the disk."""
        return not self.reads_first or (self.gathers and 0 < 8 * made < first_bytes)


# Stands for a use of memory that is no operation.
REACH = Operator(torch.ops.aten.alias.default)


def subject_of(operator: Operator, tensors: list[Any]) -> str:
    shapes = ", ".join(str(list(tensor.shape)) for tensor in tensors[:4] if not tensor.is_nested)
    return f"{operator.title} of {shapes}" if shapes else operator.title


def extent_of(tensor: Any) -> int:
    """The bytes from its first element to its last."""
    if tensor.is_contiguous():
        return int(tensor.nbytes)
    last = sum([(length - 1) * stride for length, stride in zip(tensor.shape, tensor.stride(), strict=True)])
    return int((last + 1) * tensor.itemsize)


def results_in(result: Any) -> list[Any]:
    if isinstance(result, Tensor):
        return [result]
    return [one for part in result for one in results_in(part)] if isinstance(result, list | tuple) else []
