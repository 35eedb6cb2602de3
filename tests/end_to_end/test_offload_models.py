"""Users' own models under spillway.offload, against plain PyTorch."""

import os
import re
import sys

import pytest
from conftest import output_of

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")
pytest.importorskip("peft")

from offload_models import EXAMPLES, MODELS, OPTIONS, generate, language_loss, llama, train, train_and_resume, with_lora  # noqa: E402
from offloading import ALLOWANCE, MIB, digest, run, run_as_plain  # noqa: E402

pytestmark = pytest.mark.usefixtures("spillway")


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


@pytest.mark.parametrize("option", OPTIONS)
def test_ways_to_train(option):
    run_as_plain(train, "gpt2", option, 3 if option == "autocast" else 10, ram=16 * MIB)


@pytest.mark.skipif(torch.__version__ < "2.6", reason="Trainer resumes only with torch 2.6 or later")
def test_trainer_with_resuming():
    run_as_plain(train_and_resume, ram=16 * MIB)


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
