"""PyTorch's storages, as the library's pools know them."""

import ctypes
import itertools
import weakref
from collections.abc import Callable
from functools import partial
from typing import Any

import torch

from .._library import library

SMALL_BYTES = 64 << 10  # A smaller tensor is not worth a call.
# As in engine/offload/operation.h.
WRITTEN, PARAMETER, UNUSED, BLANK, EXPOSED, ABSENT = 1, 2, 4, 8, 16, 32

_untrack = ctypes.PYFUNCTYPE(None, ctypes.py_object)(("PyObject_GC_UnTrack", ctypes.pythonapi))
_numbers = itertools.count(1)
_BY_ROWS, _BY_COLUMNS = ("crow_indices", "col_indices", "values"), ("ccol_indices", "row_indices", "values")
_PARTS = {torch.sparse_coo: ("_indices", "_values"), torch.sparse_csr: _BY_ROWS, torch.sparse_bsr: _BY_ROWS}
_PARTS |= {torch.sparse_csc: _BY_COLUMNS, torch.sparse_bsc: _BY_COLUMNS}


def on_death(storage: Any, release: Callable[..., None], key: int) -> Any:
    """`release` is the library's, and is given `key` as long as what this returns is kept."""
    # The callback runs no Python, so Ctrl-C cannot cut it short. The garbage collector would also call it for a storage
    # that only a dead cycle names while a tensor still uses it, and so is kept away.
    _untrack(storage)
    return weakref.ref(storage, partial(release, key))


def storages_of(tensor: Any) -> list[Any]:
    if tensor.layout is torch.strided:
        return [tensor.untyped_storage()] if torch._C._has_storage(tensor) and not tensor._is_zerotensor() else []
    return [getattr(tensor, part)().untyped_storage() for part in _PARTS.get(tensor.layout, ())]


class Mark:
    """What is known of a storage on the card."""

    __slots__ = ("flags", "is_activation", "number", "watch")

    def __init__(self, storage: Any) -> None:
        self.number = next(_numbers)
        self.flags = 0
        self.is_activation = False
        self.watch = on_death(storage, library().spillway_card_release, self.number)


class CardStorages:
    """Those that are moved. It keeps none of them alive."""

    def __init__(self) -> None:
        self._by_number: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()

    @staticmethod
    def known(storage: Any) -> Mark | None:
        mark: Mark | None = storage.__dict__.get("_spillway_card")
        return mark

    def mark(self, storage: Any) -> Mark | None:
        """Nothing for one that is small, or whose memory is another library's."""
        mark = self.known(storage)
        if mark is None and storage.nbytes() >= SMALL_BYTES and storage.resizable():
            mark = Mark(storage)
            self._by_number[mark.number] = storage
            storage.__dict__["_spillway_card"] = mark
        return mark

    def get(self, number: int) -> Any:
        """None if it has died."""
        storage = self._by_number.get(number)
        if storage is not None:
            storage._fix_weakref()  # Older versions would otherwise let the memory go while Python holds it.
        return storage

    def all(self) -> list[Any]:
        return [storage for storage in map(self.get, list(self._by_number)) if storage is not None]
