"""Carries out the orders of the library's pool for the card."""

import ctypes
import enum
import struct
from typing import Any

from .._errors import Error
from .._library import library, message
from .cuda import CudaCard, Lane
from .lanes import Lanes
from .storages import CardStorages

# These three are as in engine/offload/card/orders.h.
_Kind = enum.IntEnum("_Kind", "ALLOCATE FREE COPY RECORD WAIT PIN UNPIN TRIM MEASURE PAUSE REFUSE", start=0)
_ORDER = struct.Struct("9Q")
_pack_report = struct.Struct("5Q").pack
_LANES = {lane.value: lane for lane in Lane}


class Orders:
    """An order counts as carried out only afterwards, so after Ctrl-C the next call takes up just where this ended."""

    def __init__(self, card: CudaCard, storages: CardStorages) -> None:
        self._card, self._storages = card, storages
        self.lanes = Lanes(card)
        self.pinned_bytes = 0
        self._pinned: dict[int, int] = {}
        self._carried_out = 0
        self._figures = 0, 0
        self._advance, self._claim = library().spillway_card_advance, library().spillway_card_claim

    def carry_out(self) -> int:
        """Until the operation can run. Returns 0, or the budget that it would need."""
        first, passed, refused = ctypes.c_void_p(), self.lanes.passed, 0
        while True:
            self.lanes.poll()
            report = _pack_report(self._carried_out, passed[Lane.UPLOAD], passed[Lane.DOWNLOAD], *self._figures)
            count = self._advance(report, first)
            if count <= 0:
                self.lanes.resume()
                if count < 0:
                    raise Error(message())
                return refused
            for order in _ORDER.iter_unpack(ctypes.string_at(first, count * _ORDER.size)):
                refused = self._obey(*order) or refused
                self._carried_out += 1

    def take_away(self, storage: Any, size: int) -> None:
        """It goes on claiming its size, since PyTorch checks every view against that."""
        self._resize(storage, 0, size)

    def _resize(self, storage: Any, size: int, claimed: int) -> None:
        try:
            self._claim(storage._cdata, 0)  # PyTorch would not resize one that claims bytes and has no memory.
            self._card.resize(storage, size)
        finally:
            self._claim(storage._cdata, claimed)

    def _obey(
        self,
        kind: int,
        lane: int,
        number: int,
        subject: int,
        offset: int,
        address: int,
        size: int,
        awaited: int,
        reason: int,
    ) -> int:
        storage = self._storages.get(subject) if subject else None
        mark = None if storage is None else self._storages.known(storage)
        if kind == _Kind.WAIT:
            if lane == Lane.HOST:
                self.lanes.pause()
            elif lane == Lane.COMPUTE:
                self.lanes.resume()
            self.lanes.wait(_LANES[lane], _LANES[awaited], number, reason)
        elif kind == _Kind.COPY:
            self.lanes.copy(_LANES[lane], number, storage, offset, address, size)
            self.lanes.activation_bytes += size if mark and mark.is_activation else 0
        elif kind == _Kind.RECORD:
            self.lanes.follow_kernels()
        elif kind == _Kind.ALLOCATE and mark:
            self._resize(storage, size, size)
        elif kind == _Kind.FREE and mark:
            self.take_away(storage, size)
        elif kind == _Kind.MEASURE:
            self._figures = self._card.measure()
        elif kind == _Kind.TRIM:
            self._card.trim()
        elif kind == _Kind.PAUSE:
            self.lanes.pause()
        elif kind in (_Kind.PIN, _Kind.UNPIN):
            if kind == _Kind.PIN and address not in self._pinned:
                self._card.pin(address, size)
                self._pinned[address] = size
            elif kind == _Kind.UNPIN and self._pinned.pop(address, 0):
                self._card.unpin(address)
            self.pinned_bytes = sum(self._pinned.values())
        return size if kind == _Kind.REFUSE else 0
