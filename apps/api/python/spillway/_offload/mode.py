"""The dispatch mode, which hands each operation to the tier that holds its tensors before PyTorch runs it."""

import contextlib
import functools
import threading
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor
from torch.nn import Parameter
from torch.utils._python_dispatch import TorchDispatchMode, _get_current_dispatch_mode, _get_current_dispatch_mode_stack

from .._errors import InputError
from . import card_operations as on_card
from .card import CardTier
from .dispatch_keys import is_tracing, keep_lazy_signs, keep_views_and_versions, keeping_autocast
from .lists import groups_of, is_uniform
from .operators import Arguments, Keywords, Kind, Operator
from .postponed import Postponed
from .ram import MOST_UNREPORTED, RamTier, is_in_ram
from .sizes import result_bytes
from .storages import BLANK, SMALL_BYTES, UNUSED

_SMALL_COUNT = SMALL_BYTES // 4
_FEW_ELEMENTS = 1 << 20
# Under any mode, older versions fail where this makes an inference tensor of an ordinary one.
_VIEW_AS_TYPE = torch.ops.aten.view.dtype if torch.__version__ < "2.13" else None
_GROUP_BYTES = 1 << 20

_PLAIN, _VIEW = Kind.PLAIN, Kind.VIEW
_operators: dict[int, Operator] = {}


def _operator_of(function: Any) -> Operator:
    return _operators.setdefault(id(function), Operator(function))


def refuse_distributed(what: str) -> InputError:
    return InputError(f"offload cannot serve {what}: DDP, FSDP and torch.distributed need a process without it")


class OffloadMode(TorchDispatchMode):  # type: ignore[misc]
    supports_higher_order_operators = True

    def __init__(self) -> None:
        super().__init__()
        self.lock = threading.RLock()  # Large operations take turns, so that each has the whole budget.
        self.tier = CardTier()
        self.ram = RamTier(self.lock, self.tier, self._run_function)
        self.postponed = Postponed(self, self.tier)

    def turn_on(self, options: dict[str, object], ram: int) -> None:
        self.tier.configure(options, ram)
        self.ram.open(ram)

    @property
    def is_off(self) -> bool:
        return not self.ram.is_open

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
                if 0 < elements < _FEW_ELEMENTS and self.ram.unreported < MOST_UNREPORTED:
                    self.ram.unreported += 1
                    if not operator.is_arithmetic:
                        keep_lazy_signs()
                    return operator.call(*arguments)
            elif operator.kind is _VIEW and type(arguments[0]) is not Parameter and function is not _VIEW_AS_TYPE:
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
            if operator.function is _VIEW_AS_TYPE and torch.is_inference_mode_enabled():
                with torch.inference_mode(arguments[0].is_inference()):
                    return operator.call(*arguments, **keywords)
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
                self.ram.halt(arguments[1])
            result = operator.call(*arguments, **keywords)
            self.ram.take_on(result, BLANK if kind is Kind.EMPTY else UNUSED)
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

    def _note_parameter(self, parameter: Any) -> None:
        if parameter.numel() < _SMALL_COUNT:
            return
        if is_in_ram(parameter):
            self.ram.note_parameter(parameter.untyped_storage())
        elif self.tier.is_open:
            on_card.note_parameter(self.tier, parameter)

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
        return self.ram.run(operator, arguments, keywords, named, made, is_on_cpu)

    def _run_beside_card(
        self, operator: Operator, arguments: Arguments, keywords: Keywords, named: Any, made: int
    ) -> Any:
        if made < SMALL_BYTES and not any(tensor.is_cpu for tensor, _ in named):
            return operator.call(*arguments, **keywords)
        return self.ram.run(operator, arguments, keywords, named, made, False)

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
