"""The programs of offload.py. The arguments are a program's name, a budget or 0 for none, and the program's own."""

import contextlib
import hashlib
import json
import os
import re
import runpy
import sys
import time
import weakref
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import peft
import spillway
import torch
import torch._dynamo
import transformers
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves
from transformers import BertForMaskedLM, BertForSequenceClassification, LlamaForCausalLM

WORDS = 4096
ENCODER = {"hidden_size": 384, "num_hidden_layers": 6, "num_attention_heads": 6, "intermediate_size": 1536}
seconds: list[float] = []
handle: spillway.Offload | None = None


def status_of(key: str) -> int:
    return int(re.findall(rf"{key}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1024


def steps_of(model: Any, loss_of: Callable[[], Any], count: int) -> Iterator[float]:
    optimizer = torch.optim.AdamW([weight for weight in model.train().parameters() if weight.requires_grad], 1e-4)
    for step in range(count):
        start = time.perf_counter()
        loss = loss_of()
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        if step > 0:
            seconds.append(time.perf_counter() - start)
        yield loss.item()


def language_loss(model: Any, *shape: int) -> Any:
    ids = torch.randint(model.config.vocab_size, shape)
    return model(input_ids=ids, labels=ids).loss


def operations() -> dict[str, float]:
    """Microseconds for each."""
    small, square, large = torch.ones(16), torch.ones(16, 16), torch.ones(32768)
    costs = {}
    timed: dict[str, Callable[[], Any]] = {
        "a view": lambda: square.t(),
        "a sum of 16 numbers": lambda: small + small,
        "a product of 16x16": lambda: square @ square,
        "an update of 128 KiB": lambda: large.mul_(1),
        "a sum of 128 KiB": lambda: large + large,
    }
    for name, operation in timed.items():
        rounds = []
        for _ in range(9):
            start = time.perf_counter()
            for _ in range(2000):
                operation()
            rounds.append((time.perf_counter() - start) * 500)
        costs[name] = min(rounds)
    return costs


def bert(steps: int = 4) -> list[float]:
    model = BertForSequenceClassification(transformers.BertConfig())
    return list(
        steps_of(model, lambda: model(torch.randint(30522, (32, 128)), labels=torch.arange(32) % 2).loss, steps)
    )


def save_llama() -> None:
    """TinyLlama's shapes, with 1.1 billion weights."""
    config = transformers.LlamaConfig(
        hidden_size=2048, intermediate_size=5632, num_hidden_layers=22, num_attention_heads=32, num_key_value_heads=4
    )
    LlamaForCausalLM(config).save_pretrained(".")


def lora() -> list[float]:
    model = peft.get_peft_model(
        LlamaForCausalLM.from_pretrained("."), peft.LoraConfig(target_modules=["q_proj", "v_proj"])
    )
    return list(steps_of(model, lambda: language_loss(model, 2, 512), 3))


def predict(tokens: int, peer_memory: int = 0) -> str:
    placement = {"device_map": "auto", "max_memory": {"cpu": peer_memory}, "offload_folder": "offloaded"}
    model = LlamaForCausalLM.from_pretrained(".", **(placement if peer_memory else {}))
    ids = torch.randint(32000, (1, tokens))
    for _ in range(3):
        # The page cache would be a tier beyond the budget, for either side.
        for path in Path().rglob("*.safetensors"):
            with path.open("rb") as file:
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        start = time.perf_counter()
        with torch.no_grad():
            logits = model(ids).logits
        seconds.append(time.perf_counter() - start)
    return hashlib.sha256(logits.numpy()).hexdigest()


def lengths() -> None:
    shape = {"hidden_size": 256, "num_hidden_layers": 2, "num_attention_heads": 4, "intermediate_size": 1024}
    model = BertForMaskedLM(transformers.BertConfig(vocab_size=WORDS, **shape))
    list(steps_of(model, lambda: language_loss(model, 2, int(torch.randint(8, 256, ()))), 500))


def small_steps(name: str) -> Iterator[float]:
    if name == "unet":
        model = runpy.run_path(str(Path(__file__).parents[3] / "apps/examples/pytorch/unet_forecast.py"))["UNet"](2, 32)
        return steps_of(model, lambda: model(torch.randn(4, 2, 64, 64)).square().mean(), 4)
    if name == "vit":
        model = transformers.ViTForImageClassification(transformers.ViTConfig(image_size=128, **ENCODER))
        return steps_of(model, lambda: model(torch.randn(8, 3, 128, 128), labels=torch.arange(8) % 2).loss, 4)
    kind, shape = {
        "bert": ("BertForMaskedLM", ENCODER),
        "albert": ("AlbertForMaskedLM", ENCODER),
        "gpt2": ("GPT2LMHeadModel", {"n_embd": 384, "n_layer": 6, "n_head": 6}),
        "t5": ("T5ForConditionalGeneration", {"d_model": 384, "num_layers": 3, "decoder_start_token_id": 0}),
    }[name]
    maker = getattr(transformers, kind)
    model = maker(maker.config_class(vocab_size=WORDS, **shape))
    return steps_of(model, lambda: language_loss(model, 4, 128), 4)


def reads(name: str) -> int:
    """In the third and fourth steps."""
    assert handle
    totals = [int(handle.summary()["disk_read"]) for _ in small_steps(name)]
    return totals[3] - totals[1]


class Recorder(TorchDispatchMode):  # type: ignore[misc]
    """Lists the storages of each operation that touches data, without Spillway."""

    def __init__(self) -> None:
        super().__init__()
        self.operations: list[list[int]] = []
        self.sizes: list[int] = []
        self.live = self.peak = 0
        self._numbers: dict[int, int] = {}

    def _number_of(self, storage: Any) -> int:
        if storage._cdata not in self._numbers:
            self._numbers[storage._cdata] = len(self.sizes)
            self.sizes.append(storage.nbytes())
            self.live += storage.nbytes()
            self.peak = max(self.peak, self.live)
            weakref.finalize(storage, self._forget, storage._cdata)
        return self._numbers[storage._cdata]

    def _forget(self, key: int) -> None:
        self.live -= self.sizes[self._numbers.pop(key)]

    def __torch_dispatch__(self, function: Any, types: Any, arguments: Any = (), keywords: Any = None) -> Any:
        result = function(*arguments, **keywords or {})
        if not function.is_view and "_unsafe_view" not in function.name():
            storages = [one.untyped_storage() for one in tree_leaves((arguments, result)) if torch.is_tensor(one)]
            self.operations.append(list({self._number_of(one) for one in storages if one.nbytes() >= 64 << 10}))
        return result


def belady(name: str) -> tuple[int, int]:
    """A budget of an eighth of the live peak, or the least, and the fewest bytes that any policy reads under it."""
    with Recorder() as recorder:
        ends = [len(recorder.operations) for _ in small_steps(name)]
    sizes = recorder.sizes
    ram = max(recorder.peak // 8, *(sum(sizes[one] for one in named) + 4096 for named in recorder.operations))
    uses: dict[int, list[int]] = {}
    for time_of_use, named in reversed(list(enumerate(recorder.operations))):
        for one in named:
            uses.setdefault(one, []).append(time_of_use)
    held: dict[int, int] = {}
    seen: set[int] = set()
    read = 0
    for now, named in enumerate(recorder.operations):
        for one in named:
            read += sizes[one] - held.get(one, 0) if one in seen and now >= ends[1] else 0
            held[one] = sizes[one]
            uses[one].pop()
        seen.update(named)
        excess = sum(held.values()) - ram
        # It may even evict a part of a tensor.
        for one in sorted(held.keys() - named, key=lambda other: -uses[other][-1]) if excess > 0 else []:
            cut = min(held[one], excess)
            held[one], excess = held[one] - cut, excess - cut
        held = {one: size for one, size in held.items() if size and uses[one]}
    return ram, read


if __name__ == "__main__":
    program, ram, *given = sys.argv[1:]
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    torch.manual_seed(0)
    before = status_of("VmRSS")
    with spillway.offload(ram=int(ram), scratch=".") if int(ram) else contextlib.nullcontext() as handle:
        value = globals()[program](*(int(word) if word.isdigit() else word for word in given))
    measured = {"value": value, "seconds": seconds, "growth": status_of("VmHWM") - before}
    print(json.dumps(measured | (handle.summary() if handle else {})))
