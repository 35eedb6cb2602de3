"""Users' own models, and the ways in which they train and run them."""

import runpy
from pathlib import Path

import peft
import torch
import transformers
from conftest import ROOT
from offloading import digest

EXAMPLES = ROOT / "apps/examples/pytorch"
WORDS = 2048
ENCODER = {"hidden_size": 192, "num_hidden_layers": 3, "num_attention_heads": 4, "intermediate_size": 512}


def llama(**changes):
    return transformers.LlamaForCausalLM(transformers.LlamaConfig(**{"vocab_size": WORDS} | ENCODER | changes))


def with_lora(model):
    return peft.get_peft_model(model, peft.LoraConfig(r=8, target_modules=["q_proj", "v_proj"], lora_dropout=0.1))


def language_loss(model, length=64):
    ids = torch.randint(WORDS, (4, length))
    return model(input_ids=ids, labels=ids).loss


MODELS = {
    "unet": lambda: runpy.run_path(EXAMPLES / "unet_forecast.py")["UNet"](2, 16),
    "pix2pix": lambda: runpy.run_path(EXAMPLES / "pix2pix.py")["Pix2Pix"](32),
    "bert": lambda: transformers.BertForMaskedLM(transformers.BertConfig(vocab_size=WORDS, **ENCODER)),
    "albert": lambda: transformers.AlbertForMaskedLM(
        transformers.AlbertConfig(vocab_size=WORDS, **ENCODER | {"num_hidden_layers": 6})
    ),
    "vit": lambda: transformers.ViTForImageClassification(transformers.ViTConfig(image_size=96, **ENCODER)),
    "gpt2": lambda: transformers.GPT2LMHeadModel(
        transformers.GPT2Config(vocab_size=WORDS, n_embd=192, n_layer=3, n_head=4)
    ),
    "t5": lambda: transformers.T5ForConditionalGeneration(
        transformers.T5Config(
            vocab_size=WORDS, d_model=192, d_ff=512, num_layers=2, num_heads=3, decoder_start_token_id=0
        )
    ),
    "lora": lambda: with_lora(llama(num_hidden_layers=6)),
}
OPTIONS = ["foreach", "fused", "clipping", "autocast", "checkpointing", "accumulation", "lengths"]
LOSSES = {
    "unet": lambda model: model(torch.randn(4, 2, 48, 48)).square().mean(),
    "vit": lambda model: model(torch.randn(8, 3, 96, 96), labels=torch.randint(2, (8,))).loss,
}


def train(name, option="", steps=10):
    model = MODELS[name]().train()
    if name == "pix2pix":
        errors = [model.step(*torch.randn(2, 4, 1, 64, 64)) for _ in range(steps)]
        return digest(*errors, *model.state_dict().values())
    if option == "checkpointing":
        model.gradient_checkpointing_enable()
    optimizer = torch.optim.AdamW(
        model.parameters(), 1e-3, **({option: True} if option in ("foreach", "fused") else {})
    )
    losses = []
    for _ in range(steps):
        for _ in range(3 if option == "accumulation" else 1):
            lengths = [int(torch.randint(8, 128, ()))] if option == "lengths" else []
            with torch.autocast("cpu", torch.bfloat16, enabled=option == "autocast"):
                loss = LOSSES.get(name, language_loss)(model, *lengths)
            loss.backward()
            losses.append(loss.item())
        if option in ("clipping", "foreach"):
            torch.nn.utils.clip_grad_norm_(model.parameters(), 0.5, foreach=option == "foreach")
        optimizer.step()
        optimizer.zero_grad()
    return losses, digest(*model.state_dict().values())


def train_and_resume():
    ids = torch.randint(WORDS, (64, 64))
    for resumes in (None, "run/checkpoint-2"):
        steps = {"max_steps": 4, "save_steps": 2, "per_device_train_batch_size": 4, "gradient_accumulation_steps": 2}
        arguments = transformers.TrainingArguments("run", **steps, report_to=[], disable_tqdm=True, use_cpu=True)
        trainer = transformers.Trainer(llama(), arguments, train_dataset=[{"input_ids": x, "labels": x} for x in ids])
        trainer.train(resume_from_checkpoint=resumes)
    return digest(Path("run/checkpoint-4/model.safetensors").read_bytes(), *trainer.model.state_dict().values())


def generate(guard):
    model = llama().eval()
    with getattr(torch, guard)():
        made = model.generate(
            torch.randint(WORDS, (2, 48)),
            max_new_tokens=8,
            do_sample=True,
            return_dict_in_generate=True,
            output_logits=True,
        )
    return digest(made.sequences, *made.logits)
