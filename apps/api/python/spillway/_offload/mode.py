"""The dispatch mode, which tells the library's pool of each operation before PyTorch runs it."""

import contextlib
import functools
import os
import struct
import threading
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor
from torch.nn import Parameter
from torch.utils._python_dispatch import TorchDispatchMode, _get_current_dispatch_mode, _get_current_dispatch_mode_stack

from .._errors import Error, InputError
from .._library import check, library, message
from . import card_operations as on_card
from .card import CardTier, size_option
from .dispatch_keys import is_tracing, keep_lazy_signs, keep_views_and_versions, keeping_autocast
from .lists import groups_of, is_uniform
from .operators import REACH, Arguments, Keywords, Kind, Operator, extent_of, results_in, subject_of
from .postponed import Postponed
from .sizes import result_bytes, workspace_bytes
from .slices import slicing_of
from .storages import BLANK, EXPOSED, PARAMETER, SMALL_BYTES, UNUSED, WRITTEN, on_death

_SMALL_COUNT = SMALL_BYTES // 4
_FEW_ELEMENTS = 1 << 20
_MOST_UNREPORTED = 128  # Small operations between two looks at the memory.
_GROUP_BYTES = 1 << 20
_pack_operation, _pack_operand = struct.Struct("3Q").pack, struct.Struct("5Q").pack

_PLAIN, _VIEW = Kind.PLAIN, Kind.VIEW
_data_ptr = torch._C.TensorBase.data_ptr
_operators: dict[int, Operator] = {}


def _operator_of(function: Any) -> Operator:
    return _operators.setdefault(id(function), Operator(function))


def refuse_distributed(what: str) -> InputError:
    return InputError(f"offload cannot serve {what}: DDP, FSDP and torch.distributed need a process without it")


def is_in_ram(tensor: Any) -> bool:
    """Whether it is a plain tensor in one run of the CPU's memory."""
    return bool(
        tensor.is_cpu and tensor.layout is torch.strided and not tensor.is_nested and not tensor._is_zerotensor()
    )


class OffloadMode(TorchDispatchMode):  # type: ignore[misc]
    supports_higher_order_operators = True

    def __init__(self) -> None:
        super().__init__()
        self.is_off = True
        self.lock = threading.RLock()  # Large operations take turns, so that each has the whole budget.
        self.tier = CardTier()
        self.postponed = Postponed(self, self.tier)
        self._unreported = 0
        self._mark = f"_spillway_{os.getpid()}"
        self._begin, self._end = library().spillway_offload_begin, library().spillway_offload_end
        self._release = library().spillway_offload_release

    def turn_on(self, options: dict[str, object], ram: int) -> None:
        self.ram = ram
        self.tier.configure(options, ram)
        self.least, self.largest = 0, ""
        self.is_off = False

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        """Its wrapper would cost each operation microseconds. `_hide_from_dynamo` does the same."""
        return False

    @classmethod
    def ignore_compile_internals(cls) -> bool:
        """`flex_attention` and `fullgraph=True` need their graphs to be traced."""
        return True

    @contextlib.contextmanager
    def on_this_thread(self) -> Iterator[None]:
        if self not in _get_current_dispatch_mode_stack():
            torch._C._push_on_torch_dispatch_stack(self)
        try:
            yield
        finally:
            if _get_current_dispatch_mode() is self:  # Otherwise it stays, and passes everything on once it is off.
                torch._C._pop_torch_dispatch_stack(None)

    def __torch_dispatch__(self, function: Any, types: Any, arguments: Arguments = (), keywords: Any = None) -> Any:
        operator = _operators.get(id(function)) or _operator_of(function)
        # Most operations are views, or cannot touch much. They take the short way.
        if not (types or keywords):
            if operator.is_bounded and not self.tier.is_open:
                elements = 1
                for value in arguments:
                    if isinstance(value, Tensor):
                        count = value.numel()
                        elements *= count if count < _SMALL_COUNT and not value.dtype.is_complex else _FEW_ELEMENTS
                if 0 < elements < _FEW_ELEMENTS and self._unreported < _MOST_UNREPORTED:
                    self._unreported += 1
                    if not operator.is_arithmetic:
                        keep_lazy_signs()
                    return operator.call(*arguments)
            elif operator.kind is _VIEW and type(arguments[0]) is not Parameter:
                return operator.call(*arguments)
        keep_lazy_signs()
        if types and operator.kind is not Kind.FOREIGN and any(map(self._dispatches, types)):
            if is_tracing():
                return operator.call(*arguments, **keywords or {})
            return NotImplemented  # The subclass turns the operation into others on plain tensors, and those come here.
        return self._dispatch(operator, arguments, keywords or {})

    def _dispatches(self, subclass: Any) -> bool:
        if subclass.__name__ == "DTensor" and not self.is_off:
            raise refuse_distributed("a DTensor")
        return subclass.__torch_dispatch__ is not torch._C._disabled_torch_dispatch_impl

    def _dispatch(self, operator: Operator, arguments: Arguments, keywords: Keywords) -> Any:
        kind = operator.kind
        if kind is _PLAIN:
            return self._run(operator, arguments, keywords)
        if kind is _VIEW:
            if type(arguments[0]) is Parameter and not self.is_off:
                self._note_parameter(arguments[0])
            return operator.call(*arguments, **keywords)
        if kind is Kind.LISTS:
            keep_views_and_versions(operator.function)
            return self._run_in_groups(operator, arguments, keywords)
        if kind is Kind.AUTOCASTS:
            keep_views_and_versions(operator.function)
            with keeping_autocast(operator.function):
                return self._run(operator, arguments, keywords)
        if kind is Kind.DISTRIBUTED and not self.is_off:
            raise refuse_distributed(operator.title)
        if kind is Kind.COMPOSITE:
            return self._run_parts(operator, arguments, keywords)
        if kind is Kind.FOREIGN and self.tier.is_open and isinstance(operator.function, torch._ops.HigherOrderOperator):
            with self.lock:
                call = functools.partial(operator.call, *arguments, **keywords)
                return on_card.run_unseen(self.tier, operator.function.name(), call, (arguments, keywords))
        if kind is Kind.FOREIGN or self.is_off:
            return operator.call(*arguments, **keywords)
        return self._run_without_data(operator, arguments, keywords)

    def _run_without_data(self, operator: Operator, arguments: Arguments, keywords: Keywords) -> Any:
        kind, card = operator.kind, self.tier.card
        with self.lock:
            if kind is Kind.ADOPTS and card.holds(arguments[0]):
                return on_card.adopt(self.tier, operator, arguments, keywords)
            tensors = [tensor for tensor, _ in operator.tensors_in(arguments, keywords)]
            if kind is Kind.EMPTY and card.receives(tensors, keywords.get("device")):
                return on_card.make_empty(self.tier, operator, arguments, keywords)
            if kind is Kind.ADOPTS and len(arguments) > 1:  # `set_` makes a storage longer if it must.
                self.halt(arguments[1])
            result = operator.call(*arguments, **keywords)
            if results := self._describe_results(result, BLANK if kind is Kind.EMPTY else UNUSED):
                check(self._end(b"".join(results), len(results)))
        return result

    def _run_parts(self, operator: Operator, arguments: Arguments, keywords: Keywords) -> Any:
        """The operators that it calls come here in their turn."""
        if operator.inner_key == torch._C.DispatchKey.CPU and not is_in_ram(arguments[0]):
            return self._run(operator, arguments, keywords)
        if operator.has_card_kernel and any(tensor.is_cuda for tensor, _ in operator.tensors_in(arguments, keywords)):
            return self._run(operator, arguments, keywords)
        keep_views_and_versions(operator.function)
        with keeping_autocast(operator.function), self.on_this_thread():
            return operator.function._op_dk(operator.inner_key, *arguments, **keywords)

    def _run_function(self, function: Any, *arguments: Any, **keywords: Any) -> Any:
        return self._dispatch(_operators.get(id(function)) or _operator_of(function), arguments, keywords)

    def _owner_of(self, storage: Any) -> int:
        """The pool hears of the storage's death from now on."""
        owner: int = storage._cdata
        if self._mark not in storage.__dict__:
            storage.__dict__[self._mark] = on_death(storage, self._release, owner)
        return owner

    def _note_parameter(self, parameter: Any) -> None:
        if parameter.numel() < _SMALL_COUNT:
            return
        if not is_in_ram(parameter):
            return on_card.note_parameter(self.tier, parameter) if self.tier.is_open else None
        storage = parameter.untyped_storage()
        if storage.__dict__.get("_spillway_parameter") != self._mark:
            storage.__dict__["_spillway_parameter"] = self._mark
            with self.lock:
                check(self._end(_pack_operand(self._owner_of(storage), 0, 0, PARAMETER | UNUSED, 0), 1))

    def _describe_results(self, result: Any, flags: int, first_number: int = 0) -> list[bytes]:
        found = []
        for number, tensor in enumerate(results_in(result), first_number):
            if type(tensor) in (Tensor, Parameter) and is_in_ram(tensor):
                if (storage := tensor.untyped_storage()).nbytes() >= SMALL_BYTES:
                    found.append(_pack_operand(self._owner_of(storage), 0, 0, flags, number))
        return found

    def _run(self, operator: Operator, arguments: Arguments, keywords: Keywords) -> Any:
        if self.is_off:
            return operator.call(*arguments, **keywords)
        named = operator.tensors_in(arguments, keywords)
        tensors = [tensor for tensor, _ in named]
        card, device = self.tier.card, keywords.get("device")
        if card.receives(tensors, device) or (device is not None and any(map(card.holds, tensors))):
            with self.lock:
                if self.postponed.takes(operator, arguments, named):
                    return self.postponed.add(operator, arguments, keywords, named)
                run = functools.partial(self._run_beside_card, operator, arguments, keywords, named)
                return on_card.run_on_card(self.tier, operator, arguments, keywords, run)
        if device is not None and device.type == "meta":
            return operator.call(*arguments, **keywords)
        is_on_cpu = (device is None or device.type == "cpu") and all(map(is_in_ram, tensors))
        made = result_bytes(operator, arguments, keywords, tensors) if is_on_cpu else 0
        return self._run_in_ram(operator, arguments, keywords, named, made, is_on_cpu)

    def _run_beside_card(
        self, operator: Operator, arguments: Arguments, keywords: Keywords, named: Any, made: int
    ) -> Any:
        if made < SMALL_BYTES and not any(tensor.is_cpu for tensor, _ in named):
            return operator.call(*arguments, **keywords)
        return self._run_in_ram(operator, arguments, keywords, named, made, False)

    def _run_in_ram(
        self, operator: Operator, arguments: Arguments, keywords: Keywords, named: Any, made: int, is_on_cpu: bool
    ) -> Any:
        """`made` is what its results take in RAM. Unless it `is_on_cpu`, some of its tensors are elsewhere."""
        operands, largest = [], 0
        for number, (tensor, is_written) in enumerate(named):
            if (is_on_cpu or is_in_ram(tensor)) and (size := tensor.nbytes) >= SMALL_BYTES:
                if number == 0 and operator.skips_first(size, made):
                    continue
                largest = max(largest, size)
                flags = (WRITTEN if is_written else 0) | (PARAMETER if type(tensor) is Parameter else 0)
                owner = self._owner_of(tensor.untyped_storage())
                operands.append(_pack_operand(owner, _data_ptr(tensor), extent_of(tensor), flags, number))
        self._unreported += 1
        if (
            not operands
            and made < SMALL_BYTES
            and self._unreported < _MOST_UNREPORTED
            and is_on_cpu
            and not operator.may_resize
        ):
            return operator.call(*arguments, **keywords)
        self._unreported = 0

        with self.lock:
            if self.is_off:
                return operator.call(*arguments, **keywords)
            if operands or made >= SMALL_BYTES:
                tensors = [tensor for tensor, _ in named]
                is_large = is_on_cpu and made + largest >= 1 << 20
                workspace = workspace_bytes(operator, arguments, keywords, tensors, made) if is_large else 0
                packed = _pack_operation(operator.text_address, made, workspace) + b"".join(operands)
                need = self._begin_in_ram(packed, len(operands))
                if need > self.least or need > self.ram - self.tier.pinned_bytes():
                    can_be_cut = is_on_cpu or (operator.is_copy and all(t.layout is torch.strided for t in tensors))
                    size = result_bytes(operator, arguments, keywords, tensors) if can_be_cut else 0
                    slicing = slicing_of(operator, arguments, keywords, size) if can_be_cut else None
                    least = min(need, slicing.least) if slicing else need
                    if least > self.least:
                        self.least, self.largest = least, operator.title
                    if least > self.ram:
                        raise InputError(
                            f"{subject_of(operator, tensors)} needs more memory at once than "
                            f"{size_option('ram', self.ram)}; use at least {size_option('ram', least)}, or smaller tensors"
                        )
                    if need > (room := self.ram - self.tier.pinned_bytes()):
                        if slicing and least < need:
                            return slicing.run(self._run_function, max(room, least))
                        self.tier.leave_to_cpu(need)
                        self._begin_in_ram(packed, len(operands))
            if operator.may_resize:
                for tensor, is_written in named:
                    if is_written:
                        self.halt(tensor)
            result = operator.call(*arguments, **keywords)
            results = self._describe_results(result, 0, len(named)) if operator.makes or operator.may_resize else []
            check(self._end(b"".join(results), len(results)))
        return result

    def _begin_in_ram(self, packed: bytes, count: int) -> int:
        need: int = self._begin(packed, count)
        if need < 0:
            raise Error(message())
        return need

    def _run_in_groups(self, operator: Operator, arguments: Arguments, keywords: Keywords) -> Any:
        """A list may hold a whole model."""
        tensors = arguments[0]
        is_on_card = any(map(self.tier.card.holds, tensors))
        if len(tensors) < 2 or not (is_on_card or all(map(is_in_ram, tensors))) or operator.may_resize:
            return self._run(operator, arguments, keywords)
        if is_on_card and operator.name.startswith("_foreach_") and not is_uniform(arguments):
            with self.on_this_thread():  # CUDA would call this same kernel, which goes tensor by tensor.
                return operator.function._op_dk(operator.one_by_one_key(), *arguments, **keywords)

        def part_of(value: Any, part: slice) -> Any:
            is_list = isinstance(value, list | tuple) or (isinstance(value, Tensor) and value is scalars)
            return value[part] if is_list and len(value) == len(tensors) else value

        scalars = arguments[3] if operator.name.startswith("_foreach_addc") and len(arguments) > 3 else None
        results: list[Any] = []
        for part in groups_of([tensor.nbytes for tensor in tensors], self.group_bytes(is_on_card, _GROUP_BYTES)):
            result = self._run(operator, tuple(part_of(value, part) for value in arguments), keywords)
            results += result or []
        return results if operator.makes else None

    def group_bytes(self, is_on_card: bool, in_ram: int) -> int:
        """On a card, small groups would be bound by their launches."""
        if not is_on_card:
            return in_ram
        with self.lock:
            self.tier.open()
        return self.tier.vram // 64

    def halt(self, holder: Any) -> None:
        """No part of the tensor or storage moves until the next operation."""
        if isinstance(holder, Tensor):
            if not is_in_ram(holder) or not torch._C._has_storage(holder):
                return
            holder = holder.untyped_storage()
        library().spillway_offload_halt(holder._cdata)

    def expose(self, storage: Any, first: int, size: int) -> None:
        """Fetches memory that is about to be handed to NumPy or to a system call, if it fits."""
        with self.lock:
            operand = _pack_operand(self._owner_of(storage), first, size, EXPOSED, 0)
            self._begin_in_ram(_pack_operation(REACH.text_address, 0, 0) + operand, 1)
            check(self._end(b"", 0))
            self.halt(storage)


@functools.cache
def mode_of(process: int) -> OffloadMode:
    """A process has one, so that the threads that were started under one handle are served under the next."""
    return OffloadMode()


def _hide_from_dynamo() -> None:
    frames, dispatch = torch._C._dynamo.eval_frame, OffloadMode.__torch_dispatch__
    if hasattr(frames, "set_code_exec_strategy"):
        skip = frames._FrameAction.SKIP
        frames.set_code_exec_strategy(dispatch.__code__, frames._FrameExecStrategy(skip, skip))
    else:
        OffloadMode.__torch_dispatch__ = torch._dynamo.disable(dispatch)  # type: ignore[method-assign]


_hide_from_dynamo()
