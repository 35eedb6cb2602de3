#!/usr/bin/env python3
"""Counts what a step of full-size training asks of an RTX 4090, under the CUDA counter, beside each figure's target.

The counter runs no kernel. Its times come from a model of the card, and compare schedules; they measure no speed.
"""

import argparse
import json
import math
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from common import MIB, Targets, add_program_option

LLAMA = {"model_type": "llama", "vocab_size": 32000, "hidden_size": 2048, "intermediate_size": 5632}
LLAMA |= {"num_hidden_layers": 22, "num_attention_heads": 32, "num_key_value_heads": 4}
LLAMA_8B = {"model_type": "llama", "vocab_size": 128256, "hidden_size": 4096, "intermediate_size": 14336}
LLAMA_8B |= {"num_hidden_layers": 32, "num_attention_heads": 32, "num_key_value_heads": 8}
LENGTHS = (2, 4)
# The loss comes back as three doubles, and the counter answers that download with a first one of 1.
COUNTER_OPTIONS = ["--card", "rtx4090", "--slow", 2, "--answer", "24:000000000000f03f"]

Counts = dict[str, Any]


def write_llama_8b(folder: Path) -> None:
    """In bf16, as a sparse file."""
    width, inner, keys, tokens = 4096, 14336, 1024, 128256
    shapes = {"model.embed_tokens": [tokens, width], "lm_head": [tokens, width], "model.norm": [width]}
    block = {"input_layernorm": [width], "post_attention_layernorm": [width], "mlp.down_proj": [width, inner]}
    block |= {f"mlp.{name}_proj": [inner, width] for name in ("gate", "up")}
    block |= {f"self_attn.{name}_proj": [keys if name in "kv" else width, width] for name in "qkvo"}
    shapes |= {f"model.layers.{level}.{name}": shape for level in range(32) for name, shape in block.items()}
    header, end = {}, 0
    for name, shape in shapes.items():
        start, end = end, end + 2 * math.prod(shape)
        header[f"{name}.weight"] = {"dtype": "BF16", "shape": shape, "data_offsets": [start, end]}
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    folder.mkdir()
    (folder / "config.json").write_text(json.dumps(LLAMA_8B))
    with (folder / "model.safetensors").open("wb") as file:
        file.truncate(file.write(len(text).to_bytes(8, "little") + text) + end)


@dataclass(frozen=True)
class Counter:
    per_step: Path
    spillway: Path
    folder: Path

    def zeros(self, name: str, shape: tuple[int, ...], dtype: type) -> Path:
        """A sparse file."""
        np.lib.format.open_memmap(self.folder / name, "w+", dtype, shape)
        return self.folder / name

    def train(self, *options: object, machine: tuple[object, ...] = (*LENGTHS, "--host-memory", "128G")) -> Counts:
        job = [self.spillway, "train", *options, "--device", "cuda", "--steps", "{steps}", "--quiet"]
        command = [str(word) for word in (self.per_step, *machine, *COUNTER_OPTIONS, "--", *job)]
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode != 0:
            sys.exit(done.stderr)
        counts: Counts = json.loads(done.stdout)
        return counts | {"traffic_lines": re.findall("^Traffic +(.*)", done.stderr, re.MULTILINE)}

    def language_model(self, config: dict[str, Any], *options: object) -> Counts:
        (self.folder / "config.json").write_text(json.dumps(config))
        tokens = self.zeros("tokens.npy", (4 * 1024 * LENGTHS[1] + 1,), np.uint16)
        return self.train("--model", self.folder, "--tokens", tokens, "--context", 1024, "--batch", 4, *options)

    def llama(self, mode: str, vram: str) -> Counts:
        return self.language_model(LLAMA, "--precision", "bf16", "--gpu-memory", mode, "--vram", vram)

    def lora(self) -> Counts:
        write_llama_8b(self.folder / "8b")
        job: list[object] = [
            "--model",
            self.folder / "8b",
            "--tokens",
            self.zeros("tokens.npy", (8 * 1024 * 6 + 1,), np.uint16),
        ]
        job += ["--context", 1024, "--batch", 8, "--lora", 16, "--precision", "bf16", "--vram", "8G"]
        self.train(*job, machine=(1, 2, "--host-memory", "16G"))  # A virtual machine is slow to give pages at first.
        return self.train(*job, machine=(2, 6, "--host-memory", "16G"))

    def resnet(self, *options: object) -> Counts:
        images = self.zeros("x.npy", (32 * LENGTHS[1], 3, 224, 224), np.uint8)
        labels = self.zeros("y.npy", (32 * LENGTHS[1],), np.uint8)
        data = ["--x", images, "--y", labels, "--classes", 1000, "--batch", 32]
        return self.train("--model", "resnet18", *data, *options)


def traffic(counts: Counts) -> float:
    return float(counts["bytes_to_device"] + counts["bytes_from_device"])


def count_all(counter: Counter, targets: Targets) -> None:
    def at_most(figure: str, value: float, most: float) -> None:
        targets.report(f"{figure}: {value:,.{0 if most > 100 else 3}f}", f"at most {most:,}", value <= most)

    explicit = counter.llama("explicit", "8G")
    print(f"Llama 1.1B, explicit, GB over the link: {traffic(explicit) / 1e9:.1f}")
    at_most("Llama 1.1B, explicit, overlap", explicit["overlap"], 1.25)
    at_most("Llama 1.1B, explicit, seconds", explicit["span_seconds"], 0.87)
    at_most("Llama 1.1B, explicit, host waits", explicit["host_waits"], 700)
    at_most("Llama 1.1B, explicit, MiB pinned in one call", explicit["largest_pinning"] / MIB, 256)

    managed = counter.llama("managed", "8G")
    print(f"Llama 1.1B, managed, seconds: {managed['span_seconds']:.3f}")
    at_most("Llama 1.1B, managed, overlap", managed["overlap"], 1.35)
    at_most("Llama 1.1B, managed, host waits", managed["host_waits"], 1000)
    at_most("Llama 1.1B, managed, calls on managed memory", managed["managed_calls"], 5000)
    at_most("Llama 1.1B, managed, traffic over explicit's", traffic(managed) / traffic(explicit), 1.1)

    lora = counter.lora()
    print(f"Llama 8B with LoRA, seconds: {lora['span_seconds']:.2f}; GB over the link: {traffic(lora) / 1e9:.1f}")
    at_most("Llama 8B with LoRA, overlap", lora["overlap"], 1.2)
    at_most("Llama 8B with LoRA, MiB on the card", lora["device_bytes_peak"] / MIB, 8192)
    moved = lora["traffic_lines"][-1]
    targets.report(f"Llama 8B with LoRA, in six steps: {moved}", "nothing written", " 0 B written" in moved)

    for precision in ("f32", "bf16"):
        resnet = counter.resnet("--precision", precision)
        gpt2 = counter.language_model({"model_type": "gpt2"}, "--dropout", 0, "--precision", precision)
        for name, counts, most in (("ResNet-18", resnet, 650), ("GPT-2", gpt2, 1200)):
            at_most(f"{name}, {precision}, launches", counts["launches"], most)
            at_most(f"{name}, {precision}, unaligned products", counts["unaligned_products"], 0)

    for mode in ("explicit", "managed"):
        left = counter.llama(mode, "100%")["device_bytes_left_at_peak"] / MIB
        targets.report(f"Llama 1.1B, {mode}, MiB left free under --vram 100%: {left:,.0f}", "at least 256", left >= 256)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("counter", type=Path, help="the counter's `per-step`")
    add_program_option(parser)
    arguments = parser.parse_args()
    targets = Targets()
    with tempfile.TemporaryDirectory() as folder:
        count_all(Counter(arguments.counter, arguments.spillway, Path(folder)), targets)
    return targets.status


if __name__ == "__main__":
    sys.exit(main())
