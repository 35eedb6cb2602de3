"""All that offload asks of CUDA, by way of PyTorch. The tests put a pretend card in its place."""

import ctypes
import enum
import inspect
import os
from typing import Any

import torch

from .._errors import InputError


class Lane(enum.IntEnum):
    """As in engine/schedule/step.h."""

    COMPUTE = 0
    UPLOAD = 3
    DOWNLOAD = 4
    HOST = 6


def _use_expandable_segments() -> None:
    """The allocator can then give back any free page. A new setting replaces all others, so the user's are repeated."""
    given = os.environ.get("PYTORCH_CUDA_ALLOC_CONF") or os.environ.get("PYTORCH_ALLOC_CONF", "")
    if "expandable_segments" not in given and "backend" not in given:
        change = getattr(torch._C, "_accelerator_setAllocatorSettings", torch.cuda.memory._set_allocator_settings)
        change(",".join(filter(None, [given, "expandable_segments:True"])))


class CudaCard:
    """The first card that the program uses. Nothing here starts CUDA before the program has asked for it."""

    page_bytes = 20 << 20  # By which an expandable segment grows.

    def __init__(self) -> None:
        self.refuses_others = False
        self._index: int | None = None

    def _serves(self, index: int) -> bool:
        self._index = index if self._index is None else self._index
        if index != self._index and self.refuses_others:
            raise InputError(
                f"offload keeps one card within vram=, and the program uses cuda:{self._index} and cuda:{index}; "
                "use one card, or leave vram= out to have the second left alone"
            )
        return index == self._index

    def holds(self, holder: Any) -> bool:
        """Whether a tensor or a storage is the card's."""
        return bool(holder.is_cuda) and self._serves(holder.device.index)

    def receives(self, tensors: list[Any], device: Any) -> bool:
        """Whether the results of an operation on these tensors will be. `device` is the one that it names, if any."""
        if device is None:
            return any(map(self.holds, tensors))
        if device.type != "cuda":
            return False
        return self._serves(torch.cuda.current_device() if device.index is None else device.index)

    def open(self) -> None:
        _use_expandable_segments()
        self._streams = {lane: torch.cuda.Stream(self._index) for lane in (Lane.UPLOAD, Lane.DOWNLOAD)}
        self._streams[Lane.COMPUTE] = torch.cuda.current_stream(self._index)
        self._register = inspect.unwrap(torch.cuda.cudart().cudaHostRegister)  # The program itself is refused it.

    def capacity(self) -> tuple[int, int]:
        """The card's memory, and how much of it PyTorch could have."""
        free, total = torch.cuda.mem_get_info(self._index)
        return total, free + self.measure()[1]

    def follow_stream(self) -> None:
        """A program's own streams take turns, so that one event comes after all the kernels so far."""
        last = self._streams[Lane.COMPUTE]
        if torch._C._cuda_getCurrentRawStream(self._index) != last.cuda_stream:
            current = torch.cuda.current_stream(self._index)
            current.wait_stream(last)
            self._streams[Lane.COMPUTE] = current

    def resize(self, storage: Any, size: int) -> None:
        with torch.cuda.device(self._index):  # Older versions allocate on the current device.
            torch._C.StorageBase.resize_(storage, size)

    def copy(self, lane: Lane, storage: Any, offset: int, address: int, size: int) -> None:
        # Neither a mode nor a transform such as `vmap` is to hear of it.
        with (
            torch._C._DisableTorchDispatch(),
            torch._C._DisableFuncTorch(),
            torch._C.DisableTorchFunction(),
            torch.cuda.stream(self._streams[lane]),
        ):
            pinned = torch.frombuffer((ctypes.c_char * size).from_address(address), dtype=torch.uint8)
            part = torch.empty(0, dtype=torch.uint8, device=storage.device).set_(storage, offset, (size,))
            target, source = (part, pinned) if lane is Lane.UPLOAD else (pinned, part)
            target.copy_(source, non_blocking=True)

    def record(self, lane: Lane) -> Any:
        event = torch.cuda.Event(enable_timing=True)
        event.record(self._streams[lane])
        return event

    def wait(self, lane: Lane, event: Any) -> None:
        if lane is Lane.HOST:
            event.synchronize()
        else:
            self._streams[lane].wait_event(event)

    def has_passed(self, event: Any) -> bool:
        return bool(event.query())

    def seconds_between(self, first: Any, second: Any) -> float:
        """Both have passed."""
        return float(first.elapsed_time(second)) / 1000

    def pin(self, address: int, size: int) -> None:
        with torch.cuda.device(self._index):
            torch.cuda.check_error(self._register(address, size, 0))

    def unpin(self, address: int) -> None:
        with torch.cuda.device(self._index):
            torch.cuda.check_error(torch.cuda.cudart().cudaHostUnregister(address))

    def measure(self) -> tuple[int, int]:
        """The bytes that are allocated, and those that are reserved."""
        counts = torch.cuda.memory_stats_as_nested_dict(self._index)
        return counts["allocated_bytes"]["all"]["current"], counts["reserved_bytes"]["all"]["current"]

    def trim(self) -> None:
        torch.cuda.empty_cache()
