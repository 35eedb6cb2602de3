"""Users' own models under spillway.offload, against plain PyTorch."""

import os
import re
import runpy
import sys
from pathlib import Path

import pytest
from conftest import ROOT, output_of

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")
peft = pytest.importorskip("peft")

from offloading import ALLOWANCE, MIB, digest, run, run_as_plain  # noqa: E402

pytestmark = pytest.mark.usefixtures("spillway")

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


@pytest.mark.parametrize("name", MODELS)
def test_bits_of_plain_pytorch_at_three_budgets(name):
    plain, roomy = run(train, name), run(train, name, ram="2G")
    assert roomy.value == plain.value
    assert roomy.summary["disk_written"] == 0
    least, live = roomy.summary["ram_least"], roomy.summary["live_peak"]
    assert least < live / 3
    for ram in (live // 2, least):
        tight = run(train, name, ram=ram, measures=True)
        assert tight.value == plain.value
        assert tight.summary["ram_peak"] <= ram < tight.summary["disk_written"]
        assert tight.growth <= ram + ALLOWANCE
        assert tight.summary["scratch_peak"] <= 1.25 * live
    with pytest.raises(ValueError, match=re.escape(roomy.summary["largest_operation"]) + ".*use at least ram="):
        run(train, name, "", 1, ram=least - 1)


@pytest.mark.parametrize(
    "option", ["foreach", "fused", "clipping", "autocast", "checkpointing", "accumulation", "lengths"]
)
def test_ways_to_train(option):
    run_as_plain(train, "gpt2", option, 3 if option == "autocast" else 10, ram=16 * MIB)


def train_and_resume():
    ids = torch.randint(WORDS, (64, 64))
    for resumes in (None, "run/checkpoint-2"):
        steps = {"max_steps": 4, "save_steps": 2, "per_device_train_batch_size": 4, "gradient_accumulation_steps": 2}
        arguments = transformers.TrainingArguments("run", **steps, report_to=[], disable_tqdm=True, use_cpu=True)
        trainer = transformers.Trainer(llama(), arguments, train_dataset=[{"input_ids": x, "labels": x} for x in ids])
        trainer.train(resume_from_checkpoint=resumes)
    return digest(Path("run/checkpoint-4/model.safetensors").read_bytes(), *trainer.model.state_dict().values())


@pytest.mark.skipif(torch.__version__ < "2.6", reason="Trainer resumes only with torch 2.6 or later")
def test_trainer_with_resuming():
    run_as_plain(train_and_resume, ram=16 * MIB)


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


@pytest.mark.parametrize("guard", ["no_grad", "inference_mode"])
def test_generate(guard):
    run_as_plain(generate, guard, ram=4 * MIB)


def save_large_model():
    llama(hidden_size=768, intermediate_size=2048, num_hidden_layers=8).save_pretrained("model")
    return digest(*transformers.LlamaForCausalLM.from_pretrained("model").state_dict().values())


def tune_lora():
    model = with_lora(transformers.LlamaForCausalLM.from_pretrained("model")).train()
    optimizer = torch.optim.AdamW(model.parameters(), 1e-3)
    for _ in range(2):
        language_loss(model, 2).backward()
        optimizer.step()
    return digest(*(weight for weight in model.parameters() if weight.requires_grad))


def load_in_another_type():
    return digest(*transformers.LlamaForCausalLM.from_pretrained("model", dtype=torch.bfloat16).state_dict().values())


def change_and_save_over_source():
    model = transformers.LlamaForCausalLM.from_pretrained("model")
    model.save_pretrained("copy")
    model = transformers.LlamaForCausalLM.from_pretrained("copy")
    with torch.no_grad():
        model.lm_head.weight *= 2
    model.save_pretrained("copy")
    return digest(*model.state_dict().values(), *type(model).from_pretrained("copy").state_dict().values())


@pytest.mark.skipif(int(transformers.__version__.split(".")[0]) < 5, reason="it copies a checkpoint into memory")
def test_a_checkpoint_far_larger_than_the_budget_is_saved_loaded_and_tuned():
    ram = 24 * MIB
    run_as_plain(save_large_model, ram=ram)
    size = os.path.getsize("model/model.safetensors")
    assert size > 2 * (ram + ALLOWANCE)
    tuned = run_as_plain(tune_lora, ram=ram).summary
    assert tuned["disk_written"] < size / 20 < size < tuned["disk_read"]
    run_as_plain(load_in_another_type, ram=ram)
    run_as_plain(change_and_save_over_source, ram=ram)


@pytest.mark.parametrize(
    ("example", "options"),
    [("unet_forecast", ["--epochs", 2]), ("pix2pix", ["--steps", 4]), ("albert_trainer", ["--steps", 4])],
)
def test_examples(example, options):
    printed = output_of(sys.executable, EXAMPLES / f"{example}.py", *options)
    assert int(re.search(r"'disk_written': (\d+)", printed)[1]) > 0
    errors = [float(error) for error in re.findall(r"error of ([\d.]+)", printed)]
    assert errors[-1] < errors[0] if errors else "eval_loss" in printed
