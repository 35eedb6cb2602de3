#!/usr/bin/env python3
"""transformers' Trainer teaches ALBERT whether a sequence holds a certain token."""

import argparse
import tempfile

import spillway
import torch
import transformers

MARKED = 7


def samples(count: int, length: int) -> list[dict[str, object]]:
    ids, labels = torch.randint(MARKED + 1, 1000, (count, length)), torch.arange(count) % 2
    ids[(torch.rand(count, length) < 0.1) & (labels[:, None] == 1)] = MARKED
    return [{"input_ids": row, "labels": label} for row, label in zip(ids, labels, strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", help="such as albert/albert-base-v2 (default: a small one, untrained)")
    parser.add_argument("--steps", type=int, default=40)
    parser.add_argument("--ram", default="64M")
    options = parser.parse_args()
    offload = spillway.offload(ram=options.ram)
    transformers.set_seed(0)
    if options.model:
        model = transformers.AlbertForSequenceClassification.from_pretrained(options.model)
    else:
        config = transformers.AlbertConfig(
            vocab_size=1000, hidden_size=256, num_hidden_layers=6, num_attention_heads=4, intermediate_size=1024
        )
        model = transformers.AlbertForSequenceClassification(config)
    with tempfile.TemporaryDirectory() as folder:
        arguments = transformers.TrainingArguments(
            folder,
            max_steps=options.steps,
            per_device_train_batch_size=16,
            learning_rate=2e-4,
            logging_steps=10,
            report_to=[],
            use_cpu=True,
        )
        trainer = transformers.Trainer(model, arguments, train_dataset=samples(640, 64), eval_dataset=samples(64, 64))
        trainer.train()
        print(trainer.evaluate())
    print(offload.summary())


if __name__ == "__main__":
    main()
