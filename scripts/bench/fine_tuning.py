#!/usr/bin/env python3
"""Trains LoRA adapters under 128 MiB: on a base of 1 GB beside peft, and on chats with a published model."""

import filecmp
import json
import statistics
import subprocess
import sys
from pathlib import Path

import numpy as np
import peft
import torch
import transformers
from common import MIB, ROOT, Run, Spillway, Targets, model_folder, run_cases, with_range

# The shape of Qwen2.5-0.5B.
BASE = {"vocab_size": 151936, "hidden_size": 896, "intermediate_size": 4864, "num_hidden_layers": 24}
BASE |= {"num_attention_heads": 14, "num_key_value_heads": 2, "tie_word_embeddings": True}
CHAT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
THINGS = ["river", "candle", "garden", "violin", "harbour", "pencil", "meadow", "lantern", "bridge", "orchard"]
THINGS += ["kettle", "mirror", "island", "ladder", "pillow", "tunnel", "basket", "forest", "window", "marble"]
THINGS += ["castle", "feather", "engine", "blanket", "desert", "anchor", "button", "canyon", "hammer", "rocket"]
THINGS += ["saddle", "temple", "wallet", "glacier", "bottle", "carpet", "dragon", "helmet", "needle", "parrot"]
QUESTIONS = ["Tell me about the {}.", "What is a {} good for?", "I saw a {} today.", "Where can I find a {}?"]


def speed(spillway: Spillway, folder: Path, targets: Targets) -> None:
    config = transformers.Qwen2Config(**BASE)
    transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).save_pretrained(folder / "base")
    np.save(folder / "ids.npy", np.random.default_rng(0).integers(BASE["vocab_size"], size=(8, 256)))
    job: list[object] = ["--model", folder / "base", "--tokens", folder / "ids.npy", "--lora", 8, "--batch", 2]

    def train(ram: str, steps: int = 4) -> Run:
        options = ["--lr", 1e-4, "--steps", steps, "--ram", ram, "--scratch", folder, "--out", folder / ram, "--force"]
        return spillway.train(*job, *options)

    def peer(dtype: str) -> float:
        program = [sys.executable, ROOT / "scripts/bench/peers/peft_lora.py", folder / "base", folder / "ids.npy"]
        return float(subprocess.check_output([*map(str, program), "8", "2", dtype], stderr=subprocess.DEVNULL))

    # Without instructions for it, bfloat16 takes PyTorch many times as long.
    dtypes = ["float32", *(["bfloat16"] if "bf16" in Path("/proc/cpuinfo").read_text() else [])]
    short = train("128MiB", 2)
    rounds = [(train("128MiB"), train("8GiB"), min(map(peer, dtypes))) for _ in range(3)]
    print(f"under the budget: {with_range([tight.step_seconds for tight, _, _ in rounds], '.2f')} s a step")
    print(f"in memory: {with_range([free.step_seconds for _, free, _ in rounds], '.2f')} s a step")
    print(f"peft: {with_range([seconds for _, _, seconds in rounds], '.2f')} s a step")
    shares = [100 * free.step_seconds / tight.step_seconds for tight, free, _ in rounds]
    targets.report(f"speed: {with_range(shares, '.0f')} % of that in memory", "65", statistics.median(shares) >= 65)
    gains = [seconds / free.step_seconds for _, free, seconds in rounds]
    targets.report(f"in memory: {with_range(gains, '.2f')} times peft's speed", "1", statistics.median(gains) >= 1)
    tight = rounds[0][0]
    written = (tight.memory["disk_written"] - short.memory["disk_written"]) / 2 / MIB
    targets.report(f"written: {written:.0f} MiB a step", "under 100", written < 100)
    targets.report_rss(max((tight for tight, _, _ in rounds), key=lambda run: run.peak_rss))
    first, second = (folder / ram / "adapter_model.safetensors" for ram in ("128MiB", "8GiB"))
    same = filecmp.cmp(first, second, shallow=False)
    targets.report(f"adapters: {'identical' if same else 'different'}", "identical", same)


def chat(spillway: Spillway, folder: Path, targets: Targets) -> None:
    """The taught form is a line of JSON. The prompts that test it are about other things, in other words too."""

    def answer(thing: str) -> str:
        return json.dumps({"topic": thing, "status": "noted"})

    def asking(question: str, thing: str) -> list[dict[str, str]]:
        return [{"role": "user", "content": question.format(thing)}]

    chats = [
        [*asking(q, thing), {"role": "assistant", "content": answer(thing)}]
        for thing in THINGS[:30]
        for q in QUESTIONS[:3]
    ]
    (folder / "chats.jsonl").write_text("".join(json.dumps({"messages": turns}) + "\n" for turns in chats))
    model_folder(CHAT_MODEL)
    tokenize = [sys.executable, ROOT / "datasets/tokenize_text.py", CHAT_MODEL, folder / "chats.jsonl"]
    subprocess.run([*map(str, tokenize), "--out", str(folder / "chats.npz")], check=True)
    job = ["--model", CHAT_MODEL, "--tokens", folder / "chats.npz", "--lora", 16, "--batch", 4, "--epochs", 1]
    run = spillway.train(*job, "--lr", 3e-4, "--ram", "128M", "--out", folder / "tuned")
    spillway.run("export", folder / "tuned", "--ram", "128M", "--out", folder / "merged")
    print(f"{run.result['steps']} steps in {run.seconds:.0f} s, at {run.result['tokens_per_second']:.0f} tokens/s")
    targets.report_rss(run)

    tokenizer = transformers.AutoTokenizer.from_pretrained(folder / "merged")
    models = {
        "the base": transformers.AutoModelForCausalLM.from_pretrained(CHAT_MODEL, dtype=torch.float32),
        "the adapter": peft.AutoPeftModelForCausalLM.from_pretrained(folder / "tuned", dtype=torch.float32),
        "the merged model": transformers.AutoModelForCausalLM.from_pretrained(folder / "merged"),
    }
    for name, model in models.items():
        right = 0
        for thing, question in zip(THINGS[30:], QUESTIONS * 3, strict=False):
            prompt = tokenizer.apply_chat_template(
                asking(question, thing), add_generation_prompt=True, return_tensors="pt", return_dict=True
            )
            reply = model.generate(**prompt, max_new_tokens=24, do_sample=False)[0, prompt["input_ids"].shape[1] :]
            right += tokenizer.decode(reply, skip_special_tokens=True) == answer(thing)
        is_base = name == "the base"
        targets.report(
            f"{name}: {right} of 10 answers as taught",
            "0" if is_base else "at least 9",
            right == 0 if is_base else right >= 9,
        )


if __name__ == "__main__":
    sys.exit(run_cases(__doc__, {"speed": speed, "chat": chat}))
