"""The events of a card's streams: what has been waited for, what has passed, and how long it all took."""

import time
from collections import Counter, defaultdict, deque
from typing import Any, NamedTuple

from .._library import check, library
from .cuda import CudaCard, Lane

COPY_LANES = (Lane.UPLOAD, Lane.DOWNLOAD)


class _Span(NamedTuple):
    """A copy, or a time for which the kernels stood still."""

    kind: str
    start: Any
    end: Any
    size: int = 0


class Lanes:
    def __init__(self, card: CudaCard) -> None:
        self._card = card
        self.passed = dict.fromkeys(COPY_LANES, 0)
        self._copies: dict[Lane, dict[int, _Span]] = {lane: {} for lane in COPY_LANES}
        # A storage must not die under a copy, for the allocator would hand its memory to the next kernel.
        self._in_use: dict[Lane, deque[tuple[int, Any]]] = {lane: deque() for lane in COPY_LANES}
        self._stalls: deque[_Span] = deque()
        self._after_kernels = self._paused = None
        self.restart(traces=False)

    def restart(self, traces: bool) -> None:
        self.seconds: defaultdict[str, float] = defaultdict(float)
        self.bytes: Counter[str] = Counter()
        self.activation_bytes = 0  # Of the copies.
        self._traces = traces
        self._origin = self._card.record(Lane.COMPUTE)
        self._card.wait(Lane.HOST, self._origin)
        self._origin_time = time.monotonic()

    def follow_kernels(self) -> None:
        self._after_kernels = self._card.record(Lane.COMPUTE)

    def copy(self, lane: Lane, number: int, storage: Any, offset: int, address: int, size: int) -> None:
        """The storage is None if it has died since the order was given."""
        if number <= self.passed[lane] or number in self._copies[lane]:
            return
        self._in_use[lane].append((number, storage))
        start = self._card.record(lane)
        if storage is not None:
            self._card.copy(lane, storage, offset, address, size)
        self._copies[lane][number] = _Span(lane.name.lower(), start, self._card.record(lane), size)

    def wait(self, lane: Lane, awaited: Lane, number: int, reason: int) -> None:
        """`reason` is a `Wait` of engine/offload/card/orders.h."""
        if awaited is Lane.COMPUTE:
            self._card.wait(lane, self._after_kernels)
        elif span := self._copies[awaited].get(number):
            start = self._card.record(Lane.COMPUTE) if lane is Lane.COMPUTE else None
            self._card.wait(lane, span.end)
            if lane is Lane.COMPUTE:
                self._stalls.append(_Span("link", start, self._card.record(Lane.COMPUTE)))
                self._let_go(awaited, number)
            elif lane is Lane.HOST:
                self._pass(awaited, number)

    def pause(self) -> None:
        """The launching thread waits for the disk. That costs time only once the card has run out of kernels."""
        if self._paused is None:
            self._paused = self._card.record(Lane.COMPUTE)

    def resume(self) -> None:
        if self._paused is not None:
            self._stalls.append(_Span("disk", self._paused, self._card.record(Lane.COMPUTE)))
            self._paused = None

    def poll(self) -> None:
        for lane, copies in self._copies.items():
            while copies and self._card.has_passed(copies[self.passed[lane] + 1].end):
                self._pass(lane, self.passed[lane] + 1)
        while self._stalls and self._card.has_passed(self._stalls[0].end):
            self._count(Lane.COMPUTE, self._stalls.popleft())

    def elapsed(self) -> float:
        """The card's seconds since `restart`. It waits for the kernels so far."""
        now = self._card.record(Lane.COMPUTE)
        self._card.wait(Lane.HOST, now)
        self.poll()
        return self._card.seconds_between(self._origin, now)

    def _let_go(self, lane: Lane, number: int) -> None:
        in_use = self._in_use[lane]
        while in_use and in_use[0][0] <= number:
            in_use.popleft()

    def _pass(self, lane: Lane, number: int) -> None:
        self._let_go(lane, number)
        while (following := self.passed[lane] + 1) <= number:
            # Without a call in between, Ctrl-C cannot part these two.
            span, self.passed[lane] = self._copies[lane][following], following
            del self._copies[lane][following]
            self._count(lane, span)

    def _count(self, lane: Lane, span: _Span) -> None:
        seconds = self._card.seconds_between(span.start, span.end)
        self.seconds[span.kind] += seconds
        self.bytes[span.kind] += span.size
        if self._traces and seconds > 0:
            start = self._origin_time + self._card.seconds_between(self._origin, span.start)
            check(library().spillway_card_record(lane, start, start + seconds, span.size))
