"""LoRA with peft, in memory: MODEL ROWS RANK BATCH DTYPE. It prints the median seconds of a step."""

import statistics
import sys
import time

import numpy as np
import peft
import torch
import transformers


def main(folder: str, path: str, rank: str, batch: str, dtype: str) -> None:
    base = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=getattr(torch, dtype))
    model = peft.get_peft_model(base, peft.LoraConfig(r=int(rank), target_modules="all-linear", task_type="CAUSAL_LM"))
    optimizer = torch.optim.Adam([weights for weights in model.parameters() if weights.requires_grad], 1e-4)
    seconds = []
    for ids in torch.from_numpy(np.load(path)).split(int(batch)):
        began = time.perf_counter()
        model(input_ids=ids, labels=ids, use_cache=False).loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        seconds.append(time.perf_counter() - began)
    print(statistics.median(seconds))


if __name__ == "__main__":
    main(*sys.argv[1:])
