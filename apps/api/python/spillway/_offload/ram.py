"""The tier of RAM: it tells the library's pool which of the CPU's tensors an operation needs, and has them fetched."""

import os
import struct
import threading
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import Parameter

from .._errors import Error, InputError
from .._library import check, library, message
from .card import CardTier, size_option
from .operators import REACH, Arguments, Keywords, Operator, extent_of, results_in, subject_of
from .sizes import result_bytes, workspace_bytes
from .slices import slicing_of
from .storages import EXPOSED, PARAMETER, SMALL_BYTES, UNUSED, WRITTEN, on_death

MOST_UNREPORTED = 128  # Small operations between two looks at the memory.
_pack_operation, _pack_operand = struct.Struct("3Q").pack, struct.Struct("5Q").pack
_data_ptr = torch._C.TensorBase.data_ptr


def is_in_ram(tensor: Any) -> bool:
    """Whether it is a plain tensor in one run of the CPU's memory."""
    return bool(
        tensor.is_cpu and tensor.layout is torch.strided and not tensor.is_nested and not tensor._is_zerotensor()
    )


class RamTier:
    """It shares its budget with the card's pinned memory. The slices of an operation go to `run_function`."""

    def __init__(self, lock: "threading.RLock", card: CardTier, run_function: Callable[..., Any]) -> None:
        self.is_open = False
        self.unreported = 0
        self._lock, self._card, self._run_function = lock, card, run_function
        self._mark = f"_spillway_{os.getpid()}"
        self._begin, self._end = library().spillway_offload_begin, library().spillway_offload_end
        self._release = library().spillway_offload_release

    def open(self, budget: int) -> None:
        self.budget = budget
        self.least, self.largest = 0, ""
        self.is_open = True

    def _owner_of(self, storage: Any) -> int:
        """The pool hears of the storage's death from now on."""
        owner: int = storage._cdata
        if self._mark not in storage.__dict__:
            storage.__dict__[self._mark] = on_death(storage, self._release, owner)
        return owner

    def note_parameter(self, storage: Any) -> None:
        if storage.__dict__.get("_spillway_parameter") != self._mark:
            storage.__dict__["_spillway_parameter"] = self._mark
            with self._lock:
                check(self._end(_pack_operand(self._owner_of(storage), 0, 0, PARAMETER | UNUSED, 0), 1))

    def _describe_results(self, result: Any, flags: int, first_number: int = 0) -> list[bytes]:
        found = []
        for number, tensor in enumerate(results_in(result), first_number):
            is_served = type(tensor) in (Tensor, Parameter) and is_in_ram(tensor)
            if is_served and (storage := tensor.untyped_storage()).nbytes() >= SMALL_BYTES:
                found.append(_pack_operand(self._owner_of(storage), 0, 0, flags, number))
        return found

    def take_on(self, result: Any, flags: int) -> None:
        """For the results of an operation that reads no data."""
        if results := self._describe_results(result, flags):
            check(self._end(b"".join(results), len(results)))

    def run(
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
        self.unreported += 1
        if (
            not operands
            and made < SMALL_BYTES
            and self.unreported < MOST_UNREPORTED
            and is_on_cpu
            and not operator.may_resize
        ):
            return operator.call(*arguments, **keywords)
        self.unreported = 0

        with self._lock:
            if not self.is_open:
                return operator.call(*arguments, **keywords)
            if operands or made >= SMALL_BYTES:
                tensors = [tensor for tensor, _ in named]
                is_large = is_on_cpu and made + largest >= 1 << 20
                workspace = workspace_bytes(operator, arguments, keywords, tensors, made) if is_large else 0
                packed = _pack_operation(operator.text_address, made, workspace) + b"".join(operands)
                need = self._prepare(packed, len(operands))
                if need > self.least or need > self.budget - self._card.pinned_bytes():
                    can_be_cut = is_on_cpu or (operator.is_copy and all(t.layout is torch.strided for t in tensors))
                    size = result_bytes(operator, arguments, keywords, tensors) if can_be_cut else 0
                    slicing = slicing_of(operator, arguments, keywords, size) if can_be_cut else None
                    least = min(need, slicing.least) if slicing else need
                    if least > self.least:
                        self.least, self.largest = least, operator.title
                    if least > self.budget:
                        raise InputError(
                            f"{subject_of(operator, tensors)} needs more memory at once than "
                            f"{size_option('ram', self.budget)}; use at least {size_option('ram', least)}, "
                            "or smaller tensors"
                        )
                    if need > (room := self.budget - self._card.pinned_bytes()):
                        if slicing and least < need:
                            return slicing.run(self._run_function, max(room, least))
                        self._card.leave_to_cpu(need)
                        self._prepare(packed, len(operands))
            if operator.may_resize:
                for tensor, is_written in named:
                    if is_written:
                        self.halt(tensor)
            result = operator.call(*arguments, **keywords)
            results = self._describe_results(result, 0, len(named)) if operator.makes or operator.may_resize else []
            check(self._end(b"".join(results), len(results)))
        return result

    def _prepare(self, packed: bytes, count: int) -> int:
        need: int = self._begin(packed, count)
        if need < 0:
            raise Error(message())
        return need

    def halt(self, holder: Any) -> None:
        """No part of the tensor or storage moves until the next operation."""
        if isinstance(holder, Tensor):
            if not is_in_ram(holder) or not torch._C._has_storage(holder):
                return
            holder = holder.untyped_storage()
        library().spillway_offload_halt(holder._cdata)

    def expose(self, storage: Any, first: int, size: int) -> None:
        """Fetches memory that is about to be handed to NumPy or to a system call, if it fits."""
        with self._lock:
            operand = _pack_operand(self._owner_of(storage), first, size, EXPOSED, 0)
            self._prepare(_pack_operation(REACH.text_address, 0, 0) + operand, 1)
            check(self._end(b"", 0))
            self.halt(storage)
