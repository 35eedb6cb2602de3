"""The storages that must stay where they are on the card, because somebody has their address."""

import enum
import weakref
from typing import Any, NamedTuple

_OPERATIONS_OF_A_LOAN = 16
_RECENT = 8  # So many addresses in a row are taken to be those of one kernel.
_SAVERS = {
    "torch.serialization",
    "torch.storage",
    "safetensors",
    "transformers",
    "huggingface_hub",
    "accelerate",
    "peft",
}


class Purpose(enum.Enum):
    KERNEL = enum.auto()
    COMPARISON = enum.auto()
    UNKNOWN = enum.auto()

    @classmethod
    def of_module(cls, name: str) -> "Purpose":
        """Those that save models take the address of every weight in a row, to find the tied ones."""
        package = name.partition(".")[0]
        if package in _SAVERS or name in _SAVERS:
            return cls.COMPARISON
        return cls.KERNEL if package == "triton" else cls.UNKNOWN


class _Token:
    """It lives as long as an address does. A number cannot be named by a weak reference."""


class Address(int):
    """What `data_ptr` returns. Programs compare addresses to find tied weights, and two storages may have the same one
    in turn, so these are equal only if they are the same place in the same storage.
    """

    _place: tuple[int, int]
    _token: _Token

    def __eq__(self, other: object) -> bool:
        return self._place == other._place if isinstance(other, Address) else int(self) == other

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return hash(self._place)

    def __reduce__(self) -> tuple[Any, ...]:
        return int, (int(self),)


class _Loan(NamedTuple):
    size: int
    ends: int
    token: "weakref.ref[_Token]"
    purpose: Purpose


class Loans:
    """Nobody says when an address is no longer needed. A loan lasts for a few operations, or as long as its `Address`
    lives, and ends sooner only if its room is needed.
    """

    def __init__(self) -> None:
        self._loans: dict[int, _Loan] = {}  # By the storages' numbers, oldest first.
        self._operations = 0
        self.for_life: set[int] = set()

    def numbers(self) -> list[int]:
        return [*self.for_life, *self._loans]

    def lend(self, number: int, size: int, address: int, offset: int, purpose: Purpose) -> Address:
        earlier = self._loans.pop(number, None)
        token = (earlier and earlier.token()) or _Token()
        self._loans[number] = _Loan(size, self._operations + _OPERATIONS_OF_A_LOAN, weakref.ref(token), purpose)
        lent = Address(address)
        lent._place, lent._token = (number, offset), token
        return lent

    def pass_operation(self, most_bytes: int) -> None:
        """Loans that are past their time keep at most so many bytes."""
        self._operations += 1
        for number, loan in reversed(list(self._loans.items())):
            if loan.ends < self._operations:
                most_bytes -= loan.size if loan.token() else 0
                if not loan.token() or most_bytes < 0:
                    del self._loans[number]

    def revoke(self, size: int, spares_recent: bool) -> bool:
        """Ends the oldest loans, of so many bytes or as many as it may. Returns whether it ended any."""
        count = len(self._loans)
        for place, (number, loan) in enumerate(list(self._loans.items())):
            is_new = loan.ends == self._operations + _OPERATIONS_OF_A_LOAN
            is_recent = loan.purpose is Purpose.UNKNOWN and place >= count - _RECENT
            if size > 0 and not (spares_recent and is_new and (loan.purpose is Purpose.KERNEL or is_recent)):
                del self._loans[number]
                size -= loan.size
        return len(self._loans) < count

    def forget(self, number: int) -> None:
        self._loans.pop(number, None)
        self.for_life.discard(number)
