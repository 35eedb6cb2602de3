"""Stands in for CUDA beneath spillway.offload, with CPU tensors.

Every result of an operation counts as being on the card, unless it is made within `host()`. Kernels run at once. Copies
run as late as their events allow, or with a seed at random moments before that. Memory that is freed or newly
allocated is poisoned, and a kernel and a copy that no event has put in order raise `Race`.
"""

import bisect
import contextlib
import ctypes
import random
import threading
import weakref
from collections import deque
from typing import NamedTuple

import torch
from spillway._offload import cuda
from spillway._offload.cuda import Lane
from spillway._offload.storages import _untrack, storages_of
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only

COPIERS = (Lane.UPLOAD, Lane.DOWNLOAD)
POISON = 0xFF  # Not a number, in every floating type.
MADV_POPULATE_WRITE = 23
_places = threading.local()


class Race(Exception):
    pass


@contextlib.contextmanager
def host():
    before, _places.is_host = getattr(_places, "is_host", False), True
    try:
        yield
    finally:
        _places.is_host = before


class Allocator:
    """Best fit, within one expandable segment for small blocks and one for large ones. A page stays reserved from its
    first use until it is trimmed.
    """

    LARGE = 1 << 50

    def __init__(self, page_bytes, small_bytes):
        self.page_bytes, self.small_bytes = page_bytes, small_bytes
        self.gaps = [(0, self.LARGE // 2), (self.LARGE // page_bytes * page_bytes + page_bytes, self.LARGE)]
        self.pages = set()
        self.allocated = self.reserved_peak = 0

    def reserved(self):
        return len(self.pages) * self.page_bytes

    def _pages_of(self, first, size):
        return range(first // self.page_bytes, (first + size - 1) // self.page_bytes + 1)

    def allocate(self, size):
        size = -(-size // 512) * 512

        def cost(place):
            first, length = self.gaps[place]
            return not self.pages.issuperset(self._pages_of(first, size)), length

        is_large = size >= self.small_bytes
        places = [
            n for n, (first, length) in enumerate(self.gaps) if length >= size and (first > self.LARGE) == is_large
        ]
        place = min(places, key=cost)
        first, length = self.gaps[place]
        self.gaps[place : place + 1] = [(first + size, length - size)] if length > size else []
        self.pages.update(self._pages_of(first, size))
        self.allocated += size
        self.reserved_peak = max(self.reserved_peak, self.reserved())
        return first, size

    def free(self, first, size):
        self.allocated -= size
        start = end = bisect.bisect(self.gaps, (first,))
        if self.gaps[end][0] == first + size:
            size, end = size + self.gaps[end][1], end + 1
        if start and sum(self.gaps[start - 1]) == first:
            start -= 1
            first, size = self.gaps[start][0], size + self.gaps[start][1]
        self.gaps[start:end] = [(first, size)]

    def trim(self):
        for first, size in self.gaps:
            whole = range(-(-first // self.page_bytes), (first + size) // self.page_bytes)
            self.pages -= {page for page in self.pages if page in whole}


class Memory:
    """What the card knows of a storage. The numbers count the steps of a lane."""

    def __init__(self, card, storage):
        self.card, self.block = card, None
        self.kernel = self.written = self.allocated = card.issued[Lane.COMPUTE]
        self.copies = dict.fromkeys(COPIERS, 0)
        _untrack(storage)
        self.watch = weakref.ref(storage, lambda _: self.resize(0))
        self.resize(storage.nbytes())

    def resize(self, size):
        card = self.card
        if self.block:
            for lane in COPIERS:
                card.require(Lane.COMPUTE, lane, self.copies[lane], "memory was freed under a copy")
            card.freed.append(self.block)
        self.size, self.allocated = size, card.issued[Lane.COMPUTE]
        self.block = card.allocate(size) if size else None


class Event(NamedTuple):
    lane: Lane
    after: dict  # The last step of each lane that comes before it.


class Kernels(TorchDispatchMode):
    """It lies beneath the product's mode, and so sees just what a card would be asked to do."""

    supports_higher_order_operators = True

    def __init__(self, card):
        super().__init__()
        self.card = card

    @classmethod
    def _should_skip_dynamo(cls):
        return False

    def __torch_dispatch__(self, function, types, arguments=(), keywords=None):
        keywords = keywords or {}
        is_operator = isinstance(function, torch._ops.OpOverload)
        if not is_operator or function.is_view or function.namespace in ("profiler", "prim"):
            return function(*arguments, **keywords)
        return self.card.launch(function, arguments, keywords)


def tensors_in(value):
    if isinstance(value, torch.Tensor):
        return [value]
    return [one for part in value for one in tensors_in(part)] if isinstance(value, list | tuple) else []


def touches_data(function):
    name = function._schema.name.removeprefix("aten::")
    is_shape = torch.Tag.inplace_view in function.tags or name in ("_unsafe_view", "unsafe_split", "is_same_size")
    return not is_shape and "empty" not in name and not name.endswith("_like") and not name.startswith("new_")


class PretendCard:
    page_bytes, small_bytes = 16 << 10, 64 << 10
    device = "cpu"

    def __init__(self, seed=0, memory=1 << 30, spares_ram=False):
        """Where RAM is measured, what the card has freed must not lie idle there."""
        self.memory, self.spares_ram = memory, spares_ram
        self.random = random.Random(seed) if seed else None
        self.allocator = Allocator(self.page_bytes, self.small_bytes)
        self.freed = []  # A storage may die in the middle of the allocator's work.
        self.issued = dict.fromkeys((Lane.COMPUTE, *COPIERS), 0)
        self.after = {lane: dict(self.issued) for lane in Lane}
        self.queues = {lane: deque() for lane in COPIERS}
        self.done = dict.fromkeys(COPIERS, 0)
        self.pinned, self.slab_copies = {}, {}
        self.races = []
        self.host_waits = self.trims = 0

    # What the product asks of a card.

    def holds(self, holder):
        if isinstance(holder, torch.Tensor):
            return any(map(self.holds, storages_of(holder)))
        return "_pretend" in holder.__dict__

    def receives(self, tensors, device):
        if getattr(_places, "is_host", False) and (device is not None or not any(map(self.holds, tensors))):
            return False
        return device is None or device.type == self.device

    def open(self):
        pass

    def capacity(self):
        return self.memory, self.memory

    def follow_stream(self):
        pass

    def resize(self, storage, size):
        memory = storage.__dict__["_pretend"]
        self.poison(storage, memory.size)
        memory.resize(size)
        self.raise_races()
        torch._C.StorageBase.resize_(storage, size)
        self.poison(storage, size)

    def copy(self, lane, storage, offset, address, size):
        memory = storage.__dict__["_pretend"]
        assert offset + size <= memory.size
        [slab] = [first for first, length in self.pinned.items() if first <= address <= first + length - size]
        if lane is Lane.UPLOAD:
            self.require(lane, Lane.COMPUTE, memory.allocated, "an upload may overwrite what a kernel is using")
        else:
            self.require(lane, Lane.COMPUTE, memory.written, "a download may come before the kernel that writes")
        other = Lane.DOWNLOAD if lane is Lane.UPLOAD else Lane.UPLOAD
        for earlier in list(self.queues[other]):
            if earlier.pinned < address + size and address < earlier.pinned + earlier.size:
                self.require(lane, other, earlier.after[other], "two copies may use pinned memory at once")
        self.raise_races()
        memory.copies[lane] = self.slab_copies.setdefault(slab, {})[lane] = self.step(lane)
        self.enqueue(lane, storage, offset, address, size)

    def record(self, lane):
        return Event(lane, dict(self.after[lane]))

    def wait(self, lane, event):
        for other, number in event.after.items():
            self.after[lane][other] = max(self.after[lane][other], number)
        if lane is Lane.HOST:
            self.host_waits += 1
            self.learn(event.after)
        elif lane is Lane.COMPUTE:
            self.run_until(event.after)

    def has_passed(self, event):
        self.run_some()
        passed = all(event.after[lane] <= self.done[lane] for lane in COPIERS)
        if passed:
            self.learn(event.after)
        return passed

    def seconds_between(self, first, second):
        return 0.0

    def pin(self, address, size):
        ctypes.CDLL(None).madvise(ctypes.c_void_p(address), ctypes.c_size_t(size), MADV_POPULATE_WRITE)
        self.pinned[address] = size

    def unpin(self, address):
        del self.pinned[address]
        for lane, number in self.slab_copies.pop(address, {}).items():
            self.require(Lane.HOST, lane, number, "memory was unpinned under a copy")
        self.raise_races()

    def measure(self):
        self.collect()
        return self.allocator.allocated, self.allocator.reserved()

    def trim(self):
        self.trims += 1
        self.collect()
        self.allocator.trim()

    # How it pretends.

    class Copy(NamedTuple):
        after: dict
        target: int
        source: int
        size: int
        pinned: int

    def figures(self):
        self.raise_races()
        return {"reserved_peak": self.allocator.reserved_peak, "host_waits": self.host_waits, "trims": self.trims}

    def collect(self):
        while self.freed:
            self.allocator.free(*self.freed.pop())

    def allocate(self, size):
        self.collect()
        if self.spares_ram:
            ctypes.CDLL(None).malloc_trim(0)
        return self.allocator.allocate(size)

    def poison(self, storage, size):
        if size:
            ctypes.memset(address_in(storage), POISON, size)

    def step(self, lane):
        self.issued[lane] += 1
        self.after[lane][lane] = self.issued[lane]
        return self.issued[lane]

    def require(self, lane, other, number, fault):
        if max(self.after[lane][other], self.after[Lane.HOST][other]) < number:
            self.races.append(fault)
            for queue in self.queues.values():  # They might reach memory that is no longer there.
                queue.clear()

    def raise_races(self):
        if self.races:
            raise Race(self.races[0])

    def enqueue(self, lane, storage, offset, address, size):
        on_card = address_in(storage) + offset
        ends = (on_card, address) if lane is Lane.UPLOAD else (address, on_card)
        self.queues[lane].append(self.Copy(dict(self.after[lane]), *ends, size, address))
        self.run_some()

    def run_until(self, after):
        for lane, queue in self.queues.items():
            while queue and self.done[lane] < after[lane]:
                self.run_next(lane)

    def run_next(self, lane):
        copy = self.queues[lane].popleft()
        self.run_until(copy.after | {lane: 0})
        ctypes.memmove(copy.target, copy.source, copy.size)
        self.done[lane] += 1

    def run_some(self):
        while self.random and self.random.random() < 0.15:
            lane = self.random.choice(COPIERS)
            if self.queues[lane]:
                self.run_next(lane)

    def learn(self, after):
        """The launching thread knows that these steps have ended."""
        self.run_until(after)
        for lane, number in after.items():
            self.after[Lane.HOST][lane] = max(self.after[Lane.HOST][lane], number)

    def memories_of(self, tensors):
        return [s.__dict__["_pretend"] for tensor in tensors for s in storages_of(tensor) if self.holds(s)]

    def use(self, tensors, writes):
        """As a kernel would, which a test may stand in for."""
        number = self.issued[Lane.COMPUTE]
        for memory in self.memories_of(tensors):
            if not memory.block and any(tensor.numel() for tensor in tensors):
                raise Race("a kernel was given a tensor that is not on the card")
            self.require(Lane.COMPUTE, Lane.UPLOAD, memory.copies[Lane.UPLOAD], "a kernel may come before an upload")
            if writes:
                self.require(
                    Lane.COMPUTE, Lane.DOWNLOAD, memory.copies[Lane.DOWNLOAD], "a kernel writes under a download"
                )
                memory.written = number
        self.raise_races()

    def follow_size(self, storage):
        memory = storage.__dict__["_pretend"]
        if memory.size != storage.nbytes() and address_in(storage):
            memory.resize(storage.nbytes())

    def launch(self, function, arguments, keywords):
        self.step(Lane.COMPUTE)
        given = []
        for place, parameter in enumerate(function._schema.arguments):
            tensors = tensors_in(arguments[place] if place < len(arguments) else keywords.get(parameter.name))
            given += tensors
            if tensors and touches_data(function):
                self.use(tensors, bool(parameter.alias_info and parameter.alias_info.is_write))
        is_made_here = self.receives(given, keywords.get("device"))
        known = {storage._cdata for tensor in given for storage in storages_of(tensor)}
        result = self.compute(function, arguments, keywords)
        for storage in (storage for tensor in tensors_in(result) for storage in storages_of(tensor)):
            if self.holds(storage):
                self.follow_size(storage)
            elif is_made_here and storage._cdata not in known and function._schema.name != "aten::set_":
                storage.__dict__["_pretend"] = Memory(self, storage)
        return result

    def compute(self, function, arguments, keywords):
        return function._op(*arguments, **keywords)


def _find_data_offset():
    storage = torch.UntypedStorage(64)
    return 8 * list((ctypes.c_uint64 * 10).from_address(storage._cdata)).index(storage.data_ptr())


DATA_OFFSET = _find_data_offset()


def address_in(storage):
    """None if it has no memory. PyTorch would not tell while the storage claims other bytes than it has."""
    return ctypes.c_void_p.from_address(storage._cdata + DATA_OFFSET).value


def to_host(value):
    """What `.cpu()` would do for the tensors of a real card."""

    def copied(tensor):
        with host():
            return tensor.to("cpu", copy=True) if not tensor.is_cpu else tensor

    return tree_map_only(torch.Tensor, copied, value)


def install(card):
    """For the rest of the process, and before the first call of spillway.offload."""
    import safetensors.torch

    cuda.CudaCard = lambda: card
    kernels, start, plain = Kernels(card), threading.Thread._bootstrap_inner, torch._C.TensorBase

    def start_with_kernels(thread):
        """The product's mode has been pushed by now, and must stay on top."""
        above = [torch._C._pop_torch_dispatch_stack(None) for _ in range(torch._C._len_torch_dispatch_stack())]
        for mode in (kernels, *reversed(above)):
            torch._C._push_on_torch_dispatch_stack(mode)
        start(thread)

    threading.Thread._bootstrap_inner = start_with_kernels
    torch._C._push_on_torch_dispatch_stack(kernels)
    if card.device != "cpu":
        return card

    def on_host(function):
        return lambda value, *rest, **named: function(to_host(value), *rest, **named)

    torch.Tensor.is_cpu = property(lambda tensor: plain.is_cpu.__get__(tensor) and not card.holds(tensor))
    torch.Tensor.cpu = to_host

    def resize(storage, size):
        torch._C.StorageBase.resize_(storage, size)
        if card.holds(storage):
            storage.__dict__["_pretend"].resize(size)
        return storage

    torch.UntypedStorage.resize_ = resize
    torch.Tensor.cuda = lambda tensor: tensor if card.holds(tensor) else tensor.to("cpu", copy=True)
    # These read a CPU tensor's memory themselves, where they would have copied a card's.
    torch.Tensor.tolist = on_host(plain.tolist)
    torch.Tensor.numpy = on_host(plain.numpy)
    torch.save = on_host(torch.save)
    for name in filter(lambda name: hasattr(safetensors.torch, name), ("_flatten", "_flatten_as_ptr")):
        setattr(safetensors.torch, name, on_host(getattr(safetensors.torch, name)))
    return card
