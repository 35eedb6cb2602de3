"""The ways in which a program reaches the card's memory without an operation. An evicted storage has no memory there,
so each must first bring it back, or is refused.
"""

import contextlib
import functools
import importlib.machinery
import sys
import types
from collections.abc import Callable
from typing import Any, NoReturn

import torch
from torch import Tensor, UntypedStorage

from .._errors import InputError
from .card_operations import is_plain_tensor, run_unseen, storages_on
from .loans import Purpose
from .mode import OffloadMode
from .storages import WRITTEN
from .wrapping import replace, wrap

_READ_STORAGE = ("__getitem__", "_write_file", "tolist")
_WRITE_STORAGE = (
    "__setitem__",
    "fill_",
    "resize_",
    "_set_from_file",
    "_byteswap",
    "_swap_data_ptr_",
    "_resize_with_addr_",
)
_TO_DLPACK = {id(value) for name, value in vars(torch._C).items() if name.startswith("_to_dlpack")}
_JITERATOR = "_cuda_jiterator_compile_and_launch_kernel"
_NO_GRAPHS = "CUDA graphs", "they replay addresses, which change as tensors move; run without them"


def _refusal(what: str, why: str) -> Callable[..., NoReturn]:
    def refuse(*arguments: Any, **keywords: Any) -> NoReturn:
        raise InputError(f"offload cannot serve {what}: {why}")

    return refuse


def _takes_tensors(value: Any) -> bool:
    """pybind11 writes a function's signature into its docstring."""
    is_native = type(value) is types.BuiltinFunctionType and str(value.__module__).partition(".")[0] not in (
        "torch",
        "None",
    )
    return is_native and "torch.Tensor" in (value.__doc__ or "").partition("->")[0]


@functools.cache
def _is_unseen(packet: Any) -> bool:
    """Another library's operator without a kernel for a device runs before any mode hears of it."""
    namespace = packet._qualified_op_name.partition("::")[0]
    names = [] if namespace in ("aten", "prim", "prims", "profiler") else packet.overloads()
    forms = [form for name in names if torch._C._dispatch_has_kernel((form := getattr(packet, name)).name())]
    keys = (
        torch._C.DispatchKey.CompositeImplicitAutograd,
        torch._C.DispatchKey.Autograd,
        torch._C.DispatchKey.AutogradCUDA,
    )
    is_native = not any(form.name() in torch._library.custom_ops.OPDEFS for form in forms)
    return is_native and any(form.has_kernel_for_dispatch_key(key) for form in forms for key in keys)


def install_refusals(undo: contextlib.ExitStack) -> None:
    """These hold from the start, since each may be the first thing that a program does with the card."""
    wrap(undo, torch.cuda.graph, "__enter__", _refusal(*_NO_GRAPHS))
    wrap(undo, torch.cuda.CUDAGraph, "capture_begin", _refusal(*_NO_GRAPHS))
    sharing = _refusal("CUDA tensors that other processes share", "they could not be moved; send a copy on the CPU")
    wrap(undo, UntypedStorage, "_share_cuda_", sharing)
    if hasattr(torch._C, "_cudart"):
        pinning = _refusal("cudaHostRegister", "a tensor in RAM changes its pages as it moves; use pin_memory()")
        wrap(undo, torch._C._cudart, "cudaHostRegister", pinning)


def install_card_hooks(mode: OffloadMode, undo: contextlib.ExitStack) -> None:
    tier = mode.tier

    def storage_of(holder: Any) -> Any:
        if not tier.is_open:  # A program may keep a wrapper for longer than its handle.
            return None
        if isinstance(holder, UntypedStorage):
            return holder if tier.card.holds(holder) else None
        found = storages_on(tier, [holder]) if is_plain_tensor(holder) and holder.layout is torch.strided else []
        return found[0] if found else None

    def pointer(original: Any, holder: Any) -> Any:
        if (storage := storage_of(holder)) is None:
            return original(holder)
        with mode.lock:
            mark = tier.reach(storage)
            address = original(holder)
            if not mark or not address:
                return address
            offset = address - torch._C.StorageBase.data_ptr(storage)
            purpose = Purpose.of_module(sys._getframe(2).f_globals.get("__name__", ""))
            return tier.loans.lend(mark.number, storage.nbytes(), address, offset, purpose)

    def export(original: Any, tensor: Any, *arguments: Any, **keywords: Any) -> Any:
        if (storage := storage_of(tensor)) is None:
            return original(tensor, *arguments, **keywords)
        with mode.lock:
            mark = tier.reach(storage)
            exported = original(tensor, *arguments, **keywords)  # It raises for those who only ask whether it can.
            if mark:
                tier.loans.for_life.add(mark.number)
            return exported

    def with_storages(flags: int, original: Any, storage: Any, *arguments: Any, **keywords: Any) -> Any:
        call = functools.partial(original, storage, *arguments, **keywords)
        with mode.lock:
            return run_unseen(tier, f"a storage's {original.__name__}", call, (storage, arguments), flags)

    def read_unseen(original: Any, tensor: Any, *arguments: Any, **keywords: Any) -> Any:
        if (
            not tier.is_open
            or not is_plain_tensor(tensor)
            or not any(map(tier.storages.known, storages_on(tier, [tensor])))
        ):
            return original(tensor, *arguments, **keywords)
        with mode.lock:
            return run_unseen(tier, "a tensor", functools.partial(original, tensor, *arguments, **keywords), tensor, 0)

    def copy_storage(original: Any, storage: Any, *arguments: Any, **keywords: Any) -> Any:
        """PyTorch refuses a storage without memory. As tensors they need none, and the copy is an operation."""
        source = arguments[0] if arguments else keywords["src"]
        source = source._untyped_storage if isinstance(source, torch.TypedStorage) else source
        if not (tier.card.holds(storage) or tier.card.holds(source)) or storage.nbytes() != source.nbytes():
            return original(storage, *arguments, **keywords)
        target, origin = (torch.empty(0, dtype=torch.uint8, device=one.device).set_(one) for one in (storage, source))
        target.copy_(origin, bool(arguments[1] if len(arguments) > 1 else keywords.get("non_blocking")))
        return storage

    def clone_storage(original: Any, storage: Any) -> Any:
        if not tier.card.holds(storage):
            return original(storage)
        return torch.empty(0, dtype=torch.uint8, device=storage.device).set_(storage).clone().untyped_storage()

    def move_storage(original: Any, storage: Any, *, device: Any, **keywords: Any) -> Any:
        """`torch.load` allocates so."""
        if tier.card.holds(storage) or not tier.card.receives([], torch.device(device)):
            return original(storage, device=device, **keywords)
        return torch.empty(storage.nbytes(), dtype=torch.uint8, device=device).untyped_storage().copy_(storage)

    def native(original: Any, *arguments: Any, **keywords: Any) -> Any:
        call = functools.partial(original, *arguments, **keywords)
        with mode.lock:
            return run_unseen(tier, original.__name__, call, (arguments, keywords)) if tier.is_open else call()

    def call_operator(original: Any, function: Any, /, *arguments: Any, **keywords: Any) -> Any:
        call = functools.partial(original, function, *arguments, **keywords)
        if torch.compiler.is_compiling() or not _is_unseen(getattr(function, "_overloadpacket", function)):
            return call()
        with mode.lock:
            return run_unseen(tier, str(function), call, (arguments, keywords))

    def wrap_natives(module: Any) -> None:
        for name, value in list(vars(module).items()):
            if id(value) in _TO_DLPACK:
                wrap(undo, module, name, export)
            elif _takes_tensors(value):
                wrap(undo, module, name, native)

    def load_extension(original: Any, loader: Any, module: Any) -> None:
        original(loader, module)
        wrap_natives(module)

    for holder in (Tensor, UntypedStorage):
        wrap(undo, holder, "data_ptr", pointer)
    if hasattr(Tensor, "const_data_ptr"):
        wrap(undo, Tensor, "const_data_ptr", pointer)
    wrap(undo, Tensor, "__dlpack__", export)
    interface = vars(Tensor)["__cuda_array_interface__"].fget
    replace(undo, Tensor, "__cuda_array_interface__", property(functools.partial(export, interface)))
    if "__dlpack_c_exchange_api__" in vars(Tensor):  # Those who would have used this then call `__dlpack__`.
        undo.callback(setattr, Tensor, "__dlpack_c_exchange_api__", Tensor.__dlpack_c_exchange_api__)
        del Tensor.__dlpack_c_exchange_api__
    for flags, names in ((0, _READ_STORAGE), (WRITTEN, _WRITE_STORAGE)):
        for name in filter(functools.partial(hasattr, UntypedStorage), names):
            wrap(undo, UntypedStorage, name, functools.partial(with_storages, flags))
    # PyTorch turns every mode off while it prints a tensor, or makes one from a list of others.
    wrap(undo, torch._tensor_str, "_str", read_unseen)
    for name in ("__float__", "__int__", "__index__", "__bool__", "__complex__"):
        wrap(undo, Tensor, name, read_unseen)
    if hasattr(torch._C, _JITERATOR):
        wrap(undo, torch._C, _JITERATOR, native)
    wrap(undo, UntypedStorage, "copy_", copy_storage)
    wrap(undo, UntypedStorage, "clone", clone_storage)
    wrap(undo, UntypedStorage, "to", move_storage)
    for kind in (torch._ops.OpOverload, torch._ops.OpOverloadPacket):
        wrap(undo, kind, "__call__", call_operator)
    for module in list(sys.modules.values()):
        if type(module) is types.ModuleType:
            wrap_natives(module)
    wrap(undo, importlib.machinery.ExtensionFileLoader, "exec_module", load_extension)
