"""The few things that a program does to tensors without an operation, and that the mode must hear of."""

import contextlib
import sys
import threading
from typing import Any

import torch
from torch import Tensor, UntypedStorage
from torch.optim.optimizer import register_optimizer_step_post_hook, register_optimizer_step_pre_hook

from .lists import groups_of, is_uniform
from .mode import OffloadMode, refuse_distributed
from .operators import extent_of
from .ram import is_in_ram
from .storages import SMALL_BYTES
from .wrapping import wrap

_DISTRIBUTED = {"DistributedDataParallel", "FullyShardedDataParallel"}
_OPTIMIZER_GROUP_BYTES = 4 << 20


def _is_large(tensor: Any) -> bool:
    is_plain = type(tensor) in (Tensor, torch.nn.Parameter) and torch._C._has_storage(tensor)
    return (
        is_plain
        and is_in_ram(tensor)
        and not torch._C._functorch.is_functorch_wrapped_tensor(tensor)
        and tensor.untyped_storage().nbytes() >= SMALL_BYTES
    )


class _Groups(list[tuple[Any, Any]]):
    """A dictionary in which a key may recur, as far as optimizers use one."""

    def items(self) -> "_Groups":
        return self

    def values(self) -> list[Any]:
        return [group for _, group in self]


def _refuse_wrappers(module: Any, name: str, child: Any) -> None:
    for kind in type(module).__mro__:
        if kind.__name__ in _DISTRIBUTED:
            raise refuse_distributed(kind.__name__)


def install_hooks(mode: OffloadMode, undo: contextlib.ExitStack) -> None:
    def with_mode(original: Any, thread: Any) -> None:
        with mode.on_this_thread():
            original(thread)

    def pointer(original: Any, tensor: Any) -> Any:
        if _is_large(tensor):
            mode.ram.halt(tensor)
        return original(tensor)

    def numpy(original: Any, tensor: Any, **keywords: Any) -> Any:
        array = original(tensor, **keywords)
        if _is_large(tensor) and array.size:
            mode.ram.expose(tensor.untyped_storage(), torch._C.TensorBase.data_ptr(tensor), extent_of(tensor))
        return array

    def at_rest(original: Any, storage: Any, *arguments: Any, **keywords: Any) -> Any:
        with mode.lock:
            mode.ram.halt(storage)
            return original(storage, *arguments, **keywords)

    def in_small_groups(original: Any, lists: Any, with_indices: bool = False) -> _Groups:
        """An optimizer with `foreach` makes several passes over each group. A small one moves only once."""
        groups = _Groups()
        for key, (columns, indices) in original(lists, with_indices).items():
            is_on_card = mode.tier.card.holds(columns[0][0])
            shaped = [column for column in columns if column and all(t is not None for t in column)]
            shaped = [column for column in shaped if any(t.ndim for t in column)]  # Without the counts of steps.
            can_be_cut = (not shaped or is_uniform(shaped)) if is_on_card else all(map(is_in_ram, columns[0]))
            sizes = [tensor.nbytes if can_be_cut else 0 for tensor in columns[0]]
            most = mode.group_bytes(is_on_card, _OPTIMIZER_GROUP_BYTES)
            # The steps of large weights can be put off, so they are kept apart from small ones.
            least = mode.postponed.least_bytes() if is_on_card else 0
            for is_large in (False, True):
                places = [place for place, size in enumerate(sizes) if (size >= least) == is_large]
                for part in groups_of([sizes[place] for place in places], most) if places else ():
                    picked = [[one[place] for place in places[part]] if one else one for one in (*columns, indices)]
                    groups.append((key, (picked[:-1], picked[-1])))
        return groups

    # A mode belongs to one thread, and transformers loads a checkpoint on several.
    wrap(undo, threading.Thread, "_bootstrap_inner", with_mode)
    wrap(undo, Tensor, "data_ptr", pointer)
    wrap(undo, Tensor, "numpy", numpy)
    # These free a storage's memory, or have the kernel write to it.
    for name in ("resize_", "_share_fd_cpu_", "_share_filename_cpu_", "_set_from_file"):
        wrap(undo, UntypedStorage, name, at_rest)
    wrap(undo, torch.optim.Optimizer, "_group_tensors_by_device_and_dtype", in_small_groups, staticmethod)
    # Compiled kernels would make and use tensors unseen, so a traced graph runs one operation at a time.
    wrap(undo, torch._TorchCompileInductorWrapper, "__call__", lambda _, compiler, graph, *rest, **named: graph.forward)
    # For one line of its log, the tracer times its guards, and first writes 32 MiB to empty the processor's cache.
    for guards in (torch._C._dynamo.guards, sys.modules.get("torch._dynamo.guards")):
        if hasattr(guards, "profile_guard_manager"):
            wrap(undo, guards, "profile_guard_manager", lambda *_: 0.0)
    undo.callback(register_optimizer_step_pre_hook(mode.postponed.begin_step).remove)
    undo.callback(register_optimizer_step_post_hook(mode.postponed.end_step).remove)
    undo.callback(torch.nn.modules.module.register_module_module_registration_hook(_refuse_wrappers).remove)
