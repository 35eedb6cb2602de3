"""Adapters against peft."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from ranks import mpirun

torch = pytest.importorskip("torch")
peft = pytest.importorskip("peft")

import transformers  # noqa: E402
from language_models import load, save_model, save_rows, train_in_pytorch  # noqa: E402
from safetensors.torch import load_file, save_file  # noqa: E402

JOB = ["train", "--model", "model", "--tokens", "rows.npz", "--batch", 3, "--epochs", 1]
TIGHT = ["--tile", "4KiB", "--ram", "300KiB"]


def prepare(name="llama", dtype=torch.bfloat16, **settings):
    """The adapter has been trained before, so neither factor is zero."""
    save_model(name, dtype)
    settings = {"r": 5, "lora_alpha": 12, "target_modules": "all-linear", "task_type": "CAUSAL_LM"} | settings
    config = peft.LoraConfig(init_lora_weights=False, fan_in_fan_out=name.startswith("gpt2"), **settings)
    model = peft.get_peft_model(load("model"), config)
    model.save_pretrained("adapter")
    return model, save_rows()


def factors_in(folder):
    return torch.cat([t.flatten() for _, t in sorted(load_file(f"{folder}/adapter_model.safetensors").items())])


def assert_same_update(found, expected, start):
    update = factors_in(expected) - factors_in(start)
    assert (factors_in(found) - factors_in(expected)).norm() < 1e-4 * update.norm()


def loss_of(model, rows):
    with torch.no_grad():
        return model.eval()(**rows).loss.item()


def scored(spillway, *model):
    return spillway.summary("predict", *model, "--tokens", "rows.npz")["result"]["loss"]


@pytest.mark.parametrize("budget", [[], TIGHT], ids=["ample", "tight"])
@pytest.mark.parametrize(
    ("name", "dtype", "settings"),
    [
        ("llama", torch.bfloat16, {}),
        ("qwen3", torch.bfloat16, {}),
        ("qwen3 biased", torch.float16, {"use_rslora": True, "r": 40}),
        ("gpt2", torch.float32, {}),
        ("mistral windowed", torch.bfloat16, {"target_modules": r".*\.1\..*\.(k|up)_proj"}),
        ("llama 3", torch.bfloat16, {"target_modules": ["down_proj"]}),
    ],
)
def test_four_steps_agree_with_peft(spillway, name, dtype, settings, budget):
    model, rows = prepare(name, dtype, **settings)
    options = ["--optimizer", "adamw", "--lr", 0.003, "--eps", 1e-5, "--shuffle", "none"]
    result = spillway.summary(*JOB, "--init", "adapter", *options, *budget, "--out", "run")["result"]

    # Adam magnifies the rounding of small gradients, so the reference keeps its own out of the comparison.
    losses = train_in_pytorch(model.double(), rows, 3, 4, torch.optim.AdamW(model.parameters(), 0.003, eps=1e-5))
    model.float().save_pretrained("expected")
    assert result["first_losses"] == pytest.approx(losses, abs=1e-5)
    assert (result["trained_parameters"], result["parameters"]) == model.get_nb_trainable_parameters()
    assert_same_update("run", "expected", "adapter")

    loss = loss_of(model, rows)
    assert loss_of(peft.AutoPeftModelForCausalLM.from_pretrained("run", dtype=torch.float32), rows) == pytest.approx(
        loss, abs=1e-5
    )
    assert scored(spillway, "run") == pytest.approx(loss, abs=1e-5)
    spillway.summary("export", "run", "--dtype", "f32", "--out", "merged", *budget)
    torch.testing.assert_close(load("merged").state_dict(), model.merge_and_unload().state_dict(), rtol=0, atol=1e-5)


def test_a_new_adapter_starts_as_pefts_does(spillway):
    model, rows = prepare()
    result = spillway.summary(*JOB, "--lora", 4, "--lora-targets", "q_proj,1.mlp.up_proj", "--steps", 0, "--out", "run")
    config = json.loads(Path("run/adapter_config.json").read_text())
    assert (config["r"], config["lora_alpha"]) == (4, 8)
    assert config["target_modules"] == ["model.layers.1.mlp.up_proj", "q_proj"]
    assert result["result"]["trained_parameters"] == 4 * (2 * (48 + 48) + 48 + 70)
    for name, factor in load_file("run/adapter_model.safetensors").items():
        assert 0.9 < factor.abs().max() * 48**0.5 <= 1 if "lora_A" in name else not factor.any()
    with model.disable_adapter():
        assert scored(spillway, "run") == pytest.approx(loss_of(model, rows), abs=1e-5)


@pytest.mark.parametrize("precision", ["f32", "bf16"])
@pytest.mark.parametrize("name", ["qwen3", "gpt2"])
def test_activations_are_computed_again_under_a_tight_budget_with_the_same_bits(spillway, name, precision):
    prepare(name, lora_dropout=0.2)
    job = [*JOB, "--init", "adapter", "--dropout", 0.1, "--precision", precision, "--tile", "4KiB", "--device", "cpu"]
    products = {}
    for ram in ("300KiB", "1GiB"):
        spillway.summary(*job, "--ram", ram, "--out", ram, "--trace", f"{ram}.json")
        products[ram] = Path(f"{ram}.json").read_text().count('"linear"')
    assert 1.2 * products["1GiB"] < products["300KiB"] < 1.5 * products["1GiB"]
    assert torch.equal(factors_in("300KiB"), factors_in("1GiB"))


def test_frozen_weights_are_never_written(spillway):
    config = transformers.LlamaConfig(
        vocab_size=203, hidden_size=512, intermediate_size=2048, num_hidden_layers=6, num_attention_heads=8
    )
    transformers.AutoModelForCausalLM.from_config(config).bfloat16().save_pretrained("model")
    save_rows()
    base = Path("model/model.safetensors").stat().st_size
    memory = spillway.summary(
        *JOB, "--lora", 1, "--batch", 1, "--tile", "256KiB", "--ram", "24MiB", "--device", "cpu", "--out", "run"
    )["memory"]
    assert memory["disk_written"] < base / 20 and memory["disk_read"] > 4 * base > 8 * memory["ram_peak"]
    assert spillway.summary(*JOB, "--lora", 1, "--device", "cpu")["memory"]["ram_peak"] < 1.9 * base
    spillway.summary(*JOB, "--freeze", "!model.norm", "--ram", "16MiB", "--out", "frozen")
    assert max(Path(run, "checkpoint.spillway").stat().st_size for run in ("run", "frozen")) < base / 40


@pytest.mark.parametrize("part", [["--lora", 3, "--lora-dropout", 0.1], ["--freeze", "model.layers.0,lm_head"]])
def test_a_run_goes_on_from_its_checkpoint_which_is_a_model_too(spillway, part):
    prepare()
    job = [*JOB, *part, "--epochs", 2]
    spillway.summary(*job, "--out", "whole")
    spillway.summary(*job, "--out", "parts", "--steps", 5)
    assert scored(spillway, "parts/checkpoint.spillway") == scored(spillway, "parts")

    Path("model").rename("moved")
    assert spillway.run("predict", "parts/checkpoint.spillway", "--tokens", "rows.npz").returncode == 2
    spillway.summary(*job, "--model", "moved", "--out", "parts", "--resume")
    assert len({next(Path(run).glob("*.safetensors")).read_bytes() for run in ("parts", "whole")}) == 1

    tensors = load_file("moved/model.safetensors")
    save_file({name: -tensor for name, tensor in tensors.items()}, "moved/model.safetensors")
    done = spillway.run(*job, "--model", "moved", "--out", "parts", "--resume", "--epochs", 3)
    assert done.returncode == 2 and "the model's weights" in done.stderr


@pytest.mark.usefixtures("has_mpi")
@pytest.mark.parametrize("ranks", [2, 4])
def test_ranks_give_the_adapter_of_one(spillway, ranks):
    prepare("qwen3", lora_dropout=0.2)
    job = [
        *JOB,
        "--init",
        "adapter",
        "--dropout",
        0.1,
        "--optimizer",
        "sgd",
        "--lr",
        0.1,
        "--val-split",
        0.2,
        "--eval-every",
        2,
        "--tile",
        "4KiB",
    ]
    alone = spillway.summary(*job, "--out", "alone")["result"]
    shared = spillway.summary(*job, "--out", "shared", "--ram", "600KiB", wrapper=mpirun(ranks))["result"]
    assert shared["first_losses"] == pytest.approx(alone["first_losses"], rel=1e-5)
    assert shared["evaluations"] == [pytest.approx(entry, rel=1e-5) for entry in alone["evaluations"]]
    assert_same_update("shared", "alone", "adapter")


@pytest.mark.parametrize(("mode", "precision"), [("explicit", "f32"), ("managed", "f32"), ("explicit", "bf16")])
def test_the_emulated_gpu_gives_the_cpus_adapter(spillway, emulator, mode, precision):
    prepare("qwen3", lora_dropout=0.2)
    job = [*JOB, "--init", "adapter", "--optimizer", "sgd", "--lr", 0.1, "--steps", 2, "--precision", precision]
    on_gpu = {"wrapper": emulator("--allow", "kernel-race", "--seed", 1)}
    spillway.summary(*job, "--device", "cpu", "--out", "cpu")
    spillway.summary(*job, "--device", "cuda", "--gpu-memory", mode, "--out", "gpu", **on_gpu)
    error, update = ((factors_in(other) - factors_in("cpu")).norm() for other in ("gpu", "adapter"))
    assert error < (1e-4 if precision == "f32" else 0.03) * update
    for device, options in (("cpu", {}), ("cuda", on_gpu)):
        spillway.summary("export", "cpu", "--device", device, "--out", f"merged on {device}", **options)
    torch.testing.assert_close(*(load_file(f"merged on {device}/model.safetensors") for device in ("cpu", "cuda")))


@pytest.mark.parametrize(("mode", "dtype"), [("explicit", torch.float16), ("managed", torch.float32)])
def test_the_emulated_gpu_gives_pefts_probabilities(spillway, emulator, mode, dtype):
    model, rows = prepare("gpt2", dtype)
    job = ["predict", "adapter", "--tokens", "rows.npz", "--probabilities", "--out", "all.npy", "--device", "cuda"]
    spillway.summary(*job, "--gpu-memory", mode, wrapper=emulator("--allow", "kernel-race"))
    expected = model(rows["input_ids"]).logits.softmax(-1).flatten(0, 1).detach()
    np.testing.assert_allclose(np.load("all.npy"), expected, atol=1e-5)


def test_a_dry_run_finds_the_least_ram_and_writes_nothing(spillway):
    prepare()
    job = [*JOB, "--lora", 2, "--device", "cpu", "--out", "run"]
    least = spillway.summary(*job, "--dry-run")["result"]["min_ram"]
    assert not Path("run").exists()
    assert spillway.summary(*job, "--ram", least)["memory"]["ram_peak"] <= least


def test_an_adapter_is_applied_however_it_is_named(spillway):
    model, rows = prepare()
    loss = pytest.approx(loss_of(model, rows), abs=1e-5)
    assert scored(spillway, "adapter") == loss
    Path("model").rename("moved")
    assert "--model" in spillway.run("predict", "adapter", "--tokens", "rows.npz").stderr
    assert scored(spillway, "moved", "--init", "adapter/adapter_model.safetensors") == loss
    assert scored(spillway, "adapter", "--model", "moved") == loss
    spillway.summary("export", "adapter", "--base", "moved", "--dtype", "f32", "--out", "merged")
    assert scored(spillway, "merged") == loss


@pytest.mark.parametrize("dtype", ["bf16", "f32"])
def test_export_keeps_the_bits_of_what_is_not_adapted(spillway, dtype):
    prepare(target_modules=["q_proj"])
    base = load_file("model/model.safetensors")
    name = "model.layers.0.mlp.up_proj.weight"
    base[name][0, :3] = torch.tensor([-0x8000, 1, -0x7FFF], dtype=torch.int16).view(torch.bfloat16)  # -0, subnormals
    save_file(base, "model/model.safetensors", {"format": "pt"})
    spillway.summary("export", "adapter", "--dtype", dtype, "--out", "merged")
    halves = load_file("merged/model.safetensors")[name].view(torch.int16)
    assert torch.equal(halves if dtype == "bf16" else halves[:, 1::2], base[name].view(torch.int16))


def test_export_rounds_once_to_bf16(spillway):
    prepare()
    spillway.summary("export", "adapter", "--dtype", "bf16", "--out", "merged")
    spillway.summary("export", "adapter", "--dtype", "f32", "--out", "exact")
    merged = transformers.AutoModelForCausalLM.from_pretrained("merged", dtype="auto")
    assert merged.dtype == torch.bfloat16
    torch.testing.assert_close(merged.state_dict(), load("exact").bfloat16().state_dict(), rtol=0, atol=0)
    for out in ("merged", "model", "adapter"):
        assert (
            spillway.run("export", "adapter", "--out", out, *(["--force"] if out != "merged" else [])).returncode == 2
        )


def test_a_merged_model_keeps_changes_too_small_for_bf16(spillway):
    prepare()
    spillway.summary(*JOB, "--lora", 4, "--optimizer", "adam", "--lr", 1e-5, "--steps", 2, "--out", "run")
    spillway.summary("export", "run", "--out", "merged")
    base, tuned, merged = (
        spillway.summary("predict", folder, "--tokens", "rows.npz")["result"]["loss"]
        for folder in ("model", "run", "merged")
    )
    assert abs(merged - tuned) < 0.02 * (base - tuned)
    assert transformers.AutoModelForCausalLM.from_pretrained("merged", dtype="auto").dtype == torch.float32


def test_any_run_is_exported_and_still_predicts(spillway):
    np.save("x.npy", np.random.default_rng(0).normal(size=(40, 3, 8, 8)))
    np.save("y.npy", np.arange(40) % 3)
    spillway.summary(
        "train",
        "--x",
        "x.npy",
        "--y",
        "y.npy",
        "--model",
        "conv 4 3, batchnorm, relu, flatten, linear 3",
        "--out",
        "run",
    )
    spillway.summary("export", "run", "--out", "small")
    expected = {
        name: t.bfloat16() if t.is_floating_point() else t for name, t in load_file("run/model.safetensors").items()
    }
    torch.testing.assert_close(load_file("small/model.safetensors"), expected, rtol=0, atol=0)
    losses = [
        spillway.summary("predict", run, "--x", "x.npy", "--y", "y.npy")["result"]["loss"] for run in ("run", "small")
    ]
    assert losses[1] == pytest.approx(losses[0], rel=0.01)


def test_a_folder_holds_one_kind_of_result(spillway):
    prepare()
    for part, names in (
        ([], {"config.json", "model.safetensors"}),
        (["--lora", 2], {"adapter_config.json", "adapter_model.safetensors"}),
        ([], {"config.json", "model.safetensors"}),
    ):
        spillway.summary(*JOB, *part, "--out", "run", "--force")
        assert {
            path.name for path in Path("run").iterdir() if path.name.endswith(("config.json", ".safetensors"))
        } == names | {"generation_config.json"}


def test_an_adapter_leaves_another_programs_weights_in_its_folder(spillway):
    prepare()
    Path("run").mkdir()
    Path("run/model.json").write_text("{}")
    Path("run/model.safetensors").write_text("theirs")
    for _ in range(2):
        spillway.summary(*JOB, "--lora", 2, "--out", "run", "--force")
        assert Path("run/model.safetensors").read_text() == "theirs"


def test_a_name_is_found_in_the_hubs_cache(spillway, monkeypatch):
    _, rows = prepare()
    monkeypatch.delenv("HF_HUB_CACHE", raising=False)
    monkeypatch.setenv("HF_HOME", "home")
    job = [*JOB, "--model", "owner/small-1.5", "--lora", 2, "--out", "run"]
    assert "hf download owner/small-1.5\n" in spillway.run(*job).stderr

    cached = Path("home/hub/models--owner--small-1.5")
    (cached / "refs").mkdir(parents=True)
    (cached / "refs/main").write_text("a" * 40)
    snapshot = Path(
        shutil.copytree("model", cached / "snapshots" / ("a" * 40), ignore=shutil.ignore_patterns("*.safetensors"))
    )
    assert "hf download owner/small-1.5\n" in spillway.run(*job).stderr
    (snapshot / "model.safetensors").symlink_to(Path("model/model.safetensors").resolve())
    spillway.summary(*job)
    config = json.loads(Path("run/adapter_config.json").read_text())
    assert (config["base_model_name_or_path"], config["revision"]) == ("owner/small-1.5", "a" * 40)
    assert scored(spillway, "owner/small-1.5") == pytest.approx(loss_of(load("model"), rows), abs=1e-5)
    (cached / "refs/main").write_text("b" * 40)  # The adapter keeps to the weights that it was trained on.
    assert scored(spillway, "run") == scored(spillway, "model", "--init", "run")


@pytest.mark.parametrize(
    ("settings", "options", "named"),
    [
        ({"use_dora": True}, ["--init", "adapter"], "use_dora"),
        ({"modules_to_save": ["lm_head"]}, ["--init", "adapter"], "modules_to_save"),
        ({"alpha_pattern": {"q_proj": 3}}, ["--init", "adapter"], "alpha_pattern"),
        ({"init_lora_weights": "pissa"}, ["--init", "adapter"], "pissa"),
        ({"bias": "all"}, ["--init", "adapter"], "bias"),
        ({"peft_type": "IA3"}, ["--init", "adapter"], "IA3"),
        ({"r": 6}, ["--init", "adapter"], "has the shape"),
        ({}, ["--init", "adapter", "--lora", 6], "has the rank 5"),
        ({}, ["--init", "adapter", "--lora-targets", "q_proj"], "the targets"),
        ({}, ["--lora", 2, "--lora-targets", "q_prj"], "q_proj"),
        ({}, ["--lora", 2, "--lora-targets", "lm_head"], "no linear layer"),
        ({}, ["--lora", 2, "--freeze", "lm_head"], "--freeze"),
        ({}, ["--lora", 2, "--init", "model"], "stay where they are"),
        ({}, ["--lora-alpha", 2], "--lora 16"),
        ({}, ["--lora", 2, "--model", "mlp:4"], "language model"),
    ],
)
def test_what_is_not_plain_lora_is_refused_by_name(spillway, settings, options, named):
    prepare()
    path = Path("adapter/adapter_config.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | settings))
    done = spillway.run(*JOB, *options, "--out", "run", "--quiet")
    assert (done.returncode, done.stderr.count("\n"), named in done.stderr) == (2, 1, True), done.stderr
    assert not Path("run").exists()
