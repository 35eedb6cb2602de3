"""Hugging Face folders against transformers."""

import json
from pathlib import Path

import numpy as np
import pytest

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")
safetensors = pytest.importorskip("safetensors.torch")

from language_models import MODELS, load, save_model  # noqa: E402

CONTEXT, BATCH, STEPS = 21, 3, 6
JOB = ["train", "--model", "model", "--tokens", "ids.npy", "--context", CONTEXT, "--batch", BATCH, "--epochs", 1]


def prepare(name, dtype=torch.float32, **saving):
    save_model(name, dtype, **saving)
    ids = torch.randint(203, (CONTEXT * BATCH * STEPS + 5,))
    ids[::7] = 3
    np.save("ids.npy", ids.numpy().astype(np.uint16))
    return load("model"), ids.unfold(0, CONTEXT + 1, CONTEXT)


def loss_of(model, windows):
    return torch.nn.functional.cross_entropy(model(windows[:, :-1]).logits.flatten(0, 1), windows[:, 1:].flatten())


def change_config(**settings):
    path = Path("model/config.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | settings))


@pytest.mark.parametrize("name", MODELS)
def test_training_agrees_and_transformers_loads_the_result(spillway, name):
    model, windows = prepare(name)
    schedule = "linear" if name.startswith("gpt2") else "cosine"
    options = ["--optimizer", "adamw", "--lr", 0.003, "--eps", 1e-5, "--clip-norm", 1.5, "--warmup", 2]
    options += ["--schedule", schedule, "--shuffle", "none", "--tile", "4KiB", "--ram", "600KiB"]
    summary = spillway.summary(*JOB, *options, "--out", "run")

    optimizer = torch.optim.AdamW(model.parameters(), 0.003, eps=1e-5)
    scheduler = transformers.get_scheduler(schedule, optimizer, 2, STEPS)
    losses = []
    for batch in windows.split(BATCH):
        optimizer.zero_grad()
        losses.append(loss_of(model, batch))
        losses[-1].backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.5)
        optimizer.step()
        scheduler.step()
    assert summary["result"]["first_losses"] == pytest.approx([loss.item() for loss in losses], abs=1e-5)
    assert summary["result"]["parameters"] == model.num_parameters()
    torch.testing.assert_close(load("run").state_dict(), model.state_dict(), rtol=0, atol=2e-5)

    scored = spillway.summary("predict", "run", "--tokens", "ids.npy", "--logits", "--out", "logits.npy")["result"]
    assert scored["loss"] == pytest.approx(loss_of(model, windows).item(), abs=1e-5)
    np.testing.assert_allclose(np.load("logits.npy"), model(windows[:, :-1]).logits.flatten(0, 1).detach(), atol=1e-4)


def test_logits_are_kept_where_there_is_room_and_give_the_same_bits(spillway):
    prepare("gpt2")
    products = {}
    for ram in ("600KiB", "1GiB"):
        spillway.summary(
            *JOB, "--tile", "4KiB", "--device", "cpu", "--ram", ram, "--out", ram, "--trace", f"{ram}.json"
        )
        products[ram] = Path(f"{ram}.json").read_text().count('"readout"')
    assert products["600KiB"] == 2 * products["1GiB"] > 0
    assert Path("600KiB/model.safetensors").read_bytes() == Path("1GiB/model.safetensors").read_bytes()


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_shards_of_half_precision_come_back_as_float32(spillway, dtype):
    model, _ = prepare("llama", dtype, max_shard_size="20KB")
    assert len(list(Path("model").glob("*.safetensors"))) > 2
    spillway.summary(*JOB, "--steps", 0, "--out", "run")
    torch.testing.assert_close(
        transformers.AutoModelForCausalLM.from_pretrained("run").state_dict(), model.state_dict(), rtol=0, atol=0
    )


def test_gpt2_is_read_as_it_was_published(spillway):
    model, windows = prepare("gpt2")
    tensors = model.transformer.state_dict() | {"h.0.attn.bias": torch.ones(1, 1, 30, 30).tril()}
    safetensors.save_file(tensors, "model/model.safetensors")
    np.savez_compressed("ids.npz", ids=np.load("ids.npy"))
    result = spillway.summary("predict", "model", "--tokens", "ids.npz:ids", "--context", CONTEXT)["result"]
    assert result["loss"] == pytest.approx(loss_of(model, windows).item(), abs=1e-5)


def scored_loss(spillway):
    return spillway.summary("predict", "model", "--tokens", "ids.npy", "--context", CONTEXT)["result"]["loss"]


@pytest.mark.parametrize("prefix", ["module.", "_orig_mod.", "_orig_mod.module."])
def test_the_prefixes_of_wrappers_are_ignored(spillway, prefix):
    model, windows = prepare("llama")
    safetensors.save_file({prefix + name: t for name, t in model.state_dict().items()}, "model/model.safetensors")
    assert scored_loss(spillway) == pytest.approx(loss_of(model, windows).item(), abs=1e-5)


@pytest.mark.parametrize("name", ["gpt2", "llama 3"])
@pytest.mark.parametrize("keeps_both", [False, True])
def test_a_tied_matrix_may_be_stored_as_the_output_layer(spillway, name, keeps_both):
    model, windows = prepare(name)
    tensors = {key: t.clone() for key, t in model.state_dict().items()}
    if not keeps_both:
        del tensors[next(iter(tensors))]
    safetensors.save_file(tensors, "model/model.safetensors")
    assert scored_loss(spillway) == pytest.approx(loss_of(model, windows).item(), abs=1e-5)
    assert spillway.summary(*JOB, "--steps", 0)["result"]["parameters"] == model.num_parameters()


@pytest.mark.parametrize("name", ["gpt2 untied", "llama"])
def test_an_output_layer_of_its_own_is_kept_under_a_tied_config(spillway, name):
    model, windows = prepare(name)
    change_config(tie_word_embeddings=True)
    assert scored_loss(spillway) == pytest.approx(loss_of(model, windows).item(), abs=1e-5)
    spillway.summary(*JOB, "--steps", 0, "--out", "run")
    torch.testing.assert_close(load("run").state_dict(), model.state_dict(), rtol=0, atol=0)


def test_mistral_has_its_window_unless_the_config_says_null(spillway):
    prepare("mistral")
    ids = torch.randint(203, (1, 4401))
    ids[:, :300] = 5  # These leave the window.
    np.save("ids.npy", ids[0].numpy())
    path = Path("model/config.json")
    without = {key: value for key, value in json.loads(path.read_text()).items() if key != "sliding_window"}
    last_logits = []
    for config in (without, without | {"sliding_window": None}):
        path.write_text(json.dumps(config))
        spillway.summary(
            "predict", "model", "--tokens", "ids.npy", "--context", 4400, "--logits", "-o", "l.npy", "--force"
        )
        with torch.no_grad():
            last_logits.append(load("model")(ids[:, :-1]).logits[0, -1])
        np.testing.assert_allclose(np.load("l.npy")[-1], last_logits[-1], atol=1e-3)
    assert (last_logits[0] - last_logits[1]).abs().max() > 0.01


def test_dropout_follows_the_config_unless_it_is_overridden(spillway):
    prepare("gpt2")

    def first_loss(*options):
        return spillway.summary(*JOB, "--steps", 1, *options)["result"]["first_losses"][0]

    without = first_loss()
    for key in ("embd_pdrop", "attn_pdrop", "resid_pdrop"):
        change_config(**{key: 0.3})
        assert first_loss() != without
        assert first_loss("--dropout", 0) == without
        change_config(**{key: 0})


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"model_type": "gemma"}, '"gemma"'),
        ({"model_type": "phi3"}, "spillway.offload"),
        ({"architectures": ["LlamaForSequenceClassification"]}, "LlamaForSequenceClassification"),
        ({"rope_scaling": {"type": "yarn", "factor": 4.0}}, '"yarn"'),
        ({"hidden_act": "relu2"}, "hidden_act"),
        ({"use_sliding_window": True}, "use_sliding_window"),
        ({"partial_rotary_factor": 0.5}, "partial_rotary_factor"),
        ({"quantization_config": {"bits": 4}}, "quantization_config"),
        ({"num_key_value_heads": 4}, "num_key_value_heads"),
        ({"hidden_size": "48"}, "hidden_size"),
        ({"num_hidden_layers": 1}, "model.layers.1."),
        ({"num_hidden_layers": 3}, "lacks model.layers.2."),
        ({"vocab_size": 100}, "vocabulary has 100"),
        ({"max_position_embeddings": 16}, "--context 21"),
    ],
)
def test_what_is_not_supported_is_refused_by_name(spillway, settings, named):
    prepare("llama")
    change_config(**settings)
    done = spillway.run(*JOB, "--out", "run", "--quiet")
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert named in done.stderr
    assert not Path("run").exists()
