"""A pretend card with a clock. Its tensors are on the meta device, so they have shapes and no data.

A kernel takes as long as its arithmetic or its memory traffic, whichever is longer, and a copy as long as its bytes
take on the link. The launching thread has a clock too, and runs ahead of the card as far as CUDA's queue of launches
lets it.
"""

import os
import tempfile
from collections import Counter, deque
from concurrent.futures import ProcessPoolExecutor
from typing import NamedTuple

import peft
import pretend_card
import spillway
import torch
import transformers
from pretend_card import Lane, PretendCard, tensors_in, touches_data
from spillway._offload.mode import mode_of
from torch.utils.flop_counter import flop_registry

GIB = 1 << 30
# An RTX 4090 on PCIe 4.0.
FLOPS = {torch.float32: 52e12, torch.bfloat16: 155e12}
MEMORY_RATE, LINK_RATE = 0.88e12, 24e9
KERNEL_SECONDS = COPY_SECONDS = 4e-6
QUEUED_LAUNCHES = 1024
CONTEXT_BYTES = 400 << 20
# These costs of the launching thread are assumed.
PLAIN_OPERATION_SECONDS, OFFLOADED_OPERATION_SECONDS, ORDER_SECONDS = 10e-6, 150e-6, 50e-6
PAGE_SECONDS = 200e-6  # To map a page of the card, and again to unmap it.


class TimedEvent(NamedTuple):
    lane: Lane
    after: dict
    time: float


class ClockCard(PretendCard):
    page_bytes, small_bytes = 20 << 20, 1 << 20
    device = "meta"

    def __init__(self, memory, operation_seconds):
        super().__init__(memory=memory)
        self.operation_seconds = operation_seconds
        self.times = dict.fromkeys(Lane, 0.0)
        self.busy = Counter()
        self.launches = deque(maxlen=QUEUED_LAUNCHES)

    def occupy(self, lane, seconds):
        self.times[lane] = max(self.times[lane], self.times[Lane.HOST]) + seconds
        self.busy[lane.name.lower()] += seconds

    def capacity(self):
        return self.memory, self.memory - CONTEXT_BYTES

    def receives(self, tensors, device):
        return any(map(self.holds, tensors)) if device is None else device.type == self.device

    def record(self, lane):
        return TimedEvent(*super().record(lane), max(self.times[lane], self.times[Lane.HOST]))

    def wait(self, lane, event):
        super().wait(lane, event)
        self.times[lane] = max(self.times[lane], event.time)

    def has_passed(self, event):
        if event.time > self.times[Lane.HOST]:
            return False
        self.learn(event.after)
        return True

    def seconds_between(self, first, second):
        return second.time - first.time

    def synchronize(self):
        self.times[Lane.HOST] = max(self.times[Lane.HOST], self.times[Lane.COMPUTE])
        return self.times[Lane.HOST]

    def pin(self, address, size):
        self.pinned[address] = size

    def poison(self, storage, size):
        pass

    def enqueue(self, lane, storage, offset, address, size):
        self.occupy(Lane.HOST, ORDER_SECONDS)
        self.occupy(lane, COPY_SECONDS + size / LINK_RATE)

    def allocate(self, size):
        pages = len(self.allocator.pages)
        block = super().allocate(size)
        self.occupy(Lane.HOST, (len(self.allocator.pages) - pages) * PAGE_SECONDS)
        return block

    def trim(self):
        self.synchronize()
        pages = len(self.allocator.pages)
        super().trim()
        self.occupy(Lane.HOST, (pages - len(self.allocator.pages)) * PAGE_SECONDS)

    def compute(self, function, arguments, keywords):
        given = [tensor for tensor in tensors_in([*arguments, *keywords.values()]) if tensor.is_meta]
        if given and function is torch.ops.aten._local_scalar_dense.default:
            self.synchronize()
            return False
        result = function._op(*arguments, **keywords)
        self.occupy(Lane.HOST, self.operation_seconds)
        touched = given + [tensor for tensor in tensors_in(result) if tensor.is_meta]
        if touched and touches_data(function):
            if len(self.launches) == QUEUED_LAUNCHES:
                self.times[Lane.HOST] = max(self.times[Lane.HOST], self.launches[0])
            self.occupy(
                Lane.COMPUTE, KERNEL_SECONDS + self.kernel_seconds(function, arguments, keywords, result, touched)
            )
            self.launches.append(self.times[Lane.COMPUTE])
        return result

    def kernel_seconds(self, function, arguments, keywords, result, touched):
        if function._schema.name.endswith("_") and result is None:  # It writes its first list.
            touched = touched + tensors_in(arguments[0])
        moved = sum(min(tensor.nbytes, tensor.untyped_storage().nbytes()) for tensor in touched)
        count = flop_registry.get(function._overloadpacket)
        flops = count(*arguments, **keywords, out_val=result) if count else 0
        if "attention" in function._schema.name:
            flops /= 2  # It is causal.
        return max(moved / MEMORY_RATE, flops / FLOPS.get(touched[0].dtype, FLOPS[torch.float32]))


def flash_attention(module, query, key, value, mask, **ignored):
    """What a card would choose. On the meta device PyTorch writes out the whole matrix of scores."""
    attended = torch.ops.aten._scaled_dot_product_flash_attention(query, key, value, 0.0, True)[0]
    return attended.transpose(1, 2).contiguous(), None


def llama_7b(layers):
    transformers.AttentionInterface.register("pretend", flash_attention)
    config = transformers.LlamaConfig(num_hidden_layers=layers, use_cache=False, attn_implementation="pretend")
    with torch.device("meta"):
        return transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)


class Job(NamedTuple):
    """A Llama of 7B weights in bfloat16, on sequences of 2,000 tokens."""

    lora: bool = True
    sequences: int = 8
    checkpointing: bool = True
    foreach: bool = True
    layers: int = 32


def train(job, card):
    """The seconds of its last step, and how long each lane was busy in it."""
    model = llama_7b(job.layers)
    if job.checkpointing:
        model.gradient_checkpointing_enable({"use_reentrant": False, "preserve_rng_state": False})
    if job.lora:
        with torch.device("meta"):
            model = peft.get_peft_model(model, peft.LoraConfig(r=16, target_modules=["q_proj", "v_proj"]))
    weights = [weight for weight in model.train().parameters() if weight.requires_grad]
    optimizer = torch.optim.AdamW(weights, foreach=job.foreach)
    for _ in range(5):
        start, busy = card.synchronize(), Counter(card.busy)
        ids = torch.zeros(job.sequences, 2000, dtype=torch.int64, device="meta")
        model(input_ids=ids, labels=ids).loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    return {"seconds": card.synchronize() - start, "busy": card.busy - busy}


def _time(job, memory):
    card = pretend_card.install(
        ClockCard(memory or 1 << 40, OFFLOADED_OPERATION_SECONDS if memory else PLAIN_OPERATION_SECONDS)
    )
    torch.utils.checkpoint._infer_device_type = lambda *_: "cpu"  # The meta device has no autocast or generator.
    if not memory:
        return train(job, card) | card.figures()
    handle = spillway.offload(ram="1G", scratch=tempfile.gettempdir())
    mode_of(os.getpid()).tier._ram = 128 * GIB  # No page of it is ever touched.
    return train(job, card) | card.figures() | handle.summary()


def time_step(job, memory=None, processes=None):
    """On a card of so much memory, or else in plain PyTorch on one that holds everything."""
    with ProcessPoolExecutor(1, processes) as pool:
        return pool.submit(_time, job, memory).result(600)


if __name__ == "__main__":
    for shown in (Job(), *(Job(lora=False, sequences=count) for count in (8, 4, 1))):
        step = time_step(shown, 8 * GIB)
        busy = ", ".join(f"{lane} {seconds:.2f} s" for lane, seconds in sorted(step["busy"].items()))
        print(f"{shown}: {time_step(shown)['seconds']:.2f} s in memory, {step['seconds']:.2f} s on 8 GiB ({busy})")
