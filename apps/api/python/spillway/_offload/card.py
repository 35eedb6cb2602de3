"""The tier of the card: it tells the library's pool which storages an operation needs there, and has them brought."""

import math
import struct
from collections.abc import Callable
from typing import Any

import torch

from .._errors import Error, InputError
from .._jobs import make_options
from .._library import check, library, message
from . import cuda
from .loans import Loans
from .operators import REACH, Operator, extent_of
from .orders import Orders
from .storages import ABSENT, BLANK, SMALL_BYTES, UNUSED, WRITTEN, CardStorages, Mark

# Each storage, with the flags of its use.
Uses = list[tuple[Any, int]]
_pack_operation, _pack_operand = struct.Struct("3Q").pack, struct.Struct("4Q").pack


def size_option(name: str, size: int) -> str:
    return f"{name}='{math.ceil(size / 2**20)}MiB'"


class CardTier:
    """It opens when the program first uses the card. Whoever calls it holds the mode's lock."""

    def __init__(self) -> None:
        self.card = cuda.CudaCard()
        self.storages = CardStorages()
        self.loans = Loans()
        self.is_open = False
        self.checkpoints = False  # Whether the program computes activations again in its backward pass.
        self.on_opening: Callable[[], None] = lambda: None
        self.before_use: Callable[[list[Mark | None]], None] = lambda marks: None
        self._scopes: list[set[int]] = []
        self._unreported = 0
        self._begin, self._end = library().spillway_card_begin, library().spillway_card_end

    def configure(self, options: dict[str, object], ram: int) -> None:
        self._options, self._ram = options, ram
        self.card.refuses_others = "vram" in options
        if self.is_open:
            self._set_budget(options)

    def _set_budget(self, options: dict[str, object]) -> None:
        given = make_options(options)
        self.vram: int = library().spillway_card_open(given, self._ram, *self.card.capacity(), self.card.page_bytes)
        if self.vram < 0:
            raise Error(message())
        self.orders.lanes.restart("trace" in options)

    def open(self) -> None:
        if not self.is_open:
            self.card.open()
            self.orders = Orders(self.card, self.storages)
            self._set_budget(self._options)
            self.is_open = True
            self.on_opening()

    def close(self) -> bool:
        """Brings every storage back, unless the card cannot hold them all. Returns whether it has closed."""
        if not self.is_open:
            return True
        self.before_use(list(map(self.storages.known, self.storages.all())))
        self._set_budget(self._options | {"vram": "100%"})
        if self._prepare(REACH, [(storage, 0) for storage in self.storages.all()], 0, 0):
            return False
        self.leave_to_cpu(self._ram)
        self.is_open = False
        library().spillway_card_close()
        return True

    def pinned_bytes(self) -> int:
        return self.orders.pinned_bytes if self.is_open else 0

    def leave_to_cpu(self, size: int) -> None:
        """Unpins so much that an operation on the CPU can have `size` bytes of the budget."""
        check(library().spillway_card_begin_to_leave(size))
        self.orders.carry_out()

    def begin(self, operator: Operator, uses: Uses, made: int, workspace: int = 0, subject: Any = None) -> None:
        """Its kernel may be launched next. `subject` is asked for the words of a refusal."""
        self.open()
        self.card.follow_stream()
        if not uses and made < SMALL_BYTES and self._unreported + made < self.card.page_bytes // 2:
            self._unreported += made + 512
            return
        self.before_use([self.storages.known(storage) for storage, _ in uses])
        self._unreported = 0
        is_kernel = operator is not REACH and bool(uses)
        if is_kernel:
            self.loans.pass_operation(self.vram // 2)
        while needed := self._prepare(operator, uses, made, workspace):
            if not self.loans.revoke(needed - self.vram, spares_recent=not is_kernel):
                raise InputError(
                    f"{subject() if subject else 'a tensor whose address is taken'} needs more of the card at once "
                    f"than {size_option('vram', self.vram)}; use at least {size_option('vram', needed)}, "
                    "or smaller tensors. Those under 64 KiB never leave the card, and count too"
                )

    def is_holding(self) -> bool:
        return bool(self._scopes)

    def held(self) -> set[int]:
        """The numbers of the storages that must stay on the card."""
        return set(self.loans.numbers()).union(*self._scopes)

    def _prepare(self, operator: Operator, uses: Uses, made: int, workspace: int) -> int:
        operands = self._describe(uses, 0)
        held = []  # They must not die before the pool has heard of them.
        for number in self.held():
            if (storage := self.storages.get(number)) is None:
                self.loans.forget(number)
            else:
                held.append(storage)
                operands.append(_pack_operand(number, storage.nbytes(), UNUSED, 0))
        check(self._begin(_pack_operation(operator.text_address, made, workspace) + b"".join(operands), len(operands)))
        return self.orders.carry_out()

    def _describe(self, uses: Uses, first_number: int) -> list[bytes]:
        operands = []
        for place, (storage, flags) in enumerate(uses, first_number):
            if mark := self.storages.mark(storage):
                if self._scopes:  # Code that is not seen may write to whatever it has got hold of.
                    self._scopes[-1].add(mark.number)
                    flags = flags & ~BLANK | WRITTEN
                operands.append(_pack_operand(mark.number, storage.nbytes(), flags | mark.flags, place))
        return operands

    def end(self, results: list[Any], flags: int = 0, first_number: int = 0) -> None:
        """Takes on the storages of results."""
        described = self._describe([(storage, flags) for storage in results], first_number)
        if described or not self._unreported:
            check(self._end(b"".join(described), len(described)))

    def can_be_absent(self, size: int) -> bool:
        self.open()
        return size > max(self.vram // 2, SMALL_BYTES) and not self._scopes

    def make_absent(self, model: Any, device: Any) -> Any:
        """An empty tensor with the type and the layout of `model`, which gets its memory when it is first used."""
        tensor = torch.empty(0, dtype=model.dtype, device=device)
        storage = tensor.untyped_storage()
        library().spillway_card_claim(storage._cdata, extent_of(model))
        self.storages.mark(storage)
        self.orders.take_away(storage, extent_of(model))
        self.end([storage], BLANK | ABSENT)
        return tensor.as_strided_(model.shape, model.stride())

    def note_activations(self, results: list[Any]) -> None:
        self.checkpoints = self.checkpoints or torch._C._current_graph_task_id() >= 0
        for mark in filter(None, map(self.storages.known, results)):
            mark.is_activation = True

    def run_holding(self, uses: Uses, call: Callable[[], Any]) -> Any:
        """After `begin`, for code that may run other operations. What these touch or make stays as well."""
        depth = len(self._scopes)
        try:
            self._scopes.append({mark.number for storage, _ in uses if (mark := self.storages.known(storage))})
            return call()
        finally:
            del self._scopes[depth:]

    def reach(self, storage: Any) -> Mark | None:
        """Brings a storage whose address is about to be handed out. Nothing if it needs no loan to stay."""
        if self._scopes:
            mark = self.storages.known(storage)
            if mark is None or any(mark.number in scope for scope in self._scopes):
                return None
        mark = self.storages.mark(storage)
        self.begin(REACH, [(storage, WRITTEN)] if mark else [], 0)
        self.end([])
        return mark
