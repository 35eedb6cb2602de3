"""Rows of tokens with labels, against transformers."""

from pathlib import Path

import numpy as np
import pytest
import spillway as sw
from conftest import need

torch = pytest.importorskip("torch")
pytest.importorskip("transformers")

from language_models import load, save_model, save_rows, train_in_pytorch  # noqa: E402

JOB = ["train", "--model", "model", "--batch", 3, "--epochs", 1, "--optimizer", "sgd", "--lr", 0.1]


@pytest.mark.parametrize("name", ["gpt2", "mistral windowed", "qwen3"])
def test_a_whole_model_learns_what_is_labelled(spillway, name):
    save_model(name)
    rows, held_out = save_rows(), save_rows("val.npz", 5, 18, seed=1)
    data = ["--tokens", "rows.npz:input_ids", "--labels", "rows.npz:labels", "--val-tokens", "val.npz"]
    result = spillway.summary(*JOB, *data, "--shuffle", "none", "--tile", "4KiB", "--ram", "600KiB", "--out", "run")[
        "result"
    ]
    model = load("model")
    losses = train_in_pytorch(model, rows, 3, 4, torch.optim.SGD(model.parameters(), 0.1))
    assert result["first_losses"] == pytest.approx(losses, abs=1e-5)
    assert result["epochs"][0]["val_loss"] == pytest.approx(model(**held_out).loss.item(), abs=1e-5)
    torch.testing.assert_close(load("run").state_dict(), model.state_dict(), rtol=0, atol=1e-5)

    scored = sw.predict(
        "run", tokens=held_out["input_ids"].numpy(), labels=held_out["labels"].numpy(), probabilities=True
    )
    assert scored["loss"] == pytest.approx(result["epochs"][0]["val_loss"], abs=1e-5)
    np.testing.assert_allclose(
        scored.answers, model(held_out["input_ids"]).logits.softmax(-1).flatten(0, 1).detach(), atol=1e-5
    )


@pytest.mark.parametrize("seed", range(4))
def test_each_row_keeps_its_length_however_the_rows_are_shuffled_and_split(spillway, seed):
    save_model("llama")
    rows = save_rows(count=331 + seed, width=70, seed=seed)
    options = ["--lr", 0, "--batch", 7, "--seed", seed, "--shuffle-window", ["16KiB", "80KiB"][seed % 2]]
    [epoch] = spillway.summary(*JOB, "--tokens", "rows.npz", *options)["result"]["epochs"]
    assert epoch["loss"] == pytest.approx(load("model")(**rows).loss.item(), abs=2e-6)


def test_padding_costs_no_products(spillway):
    save_model("llama")
    rows = {name: array.numpy() for name, array in save_rows(width=32).items()}
    wide = {"input_ids": 3, "labels": -100}
    np.savez("wide.npz", **{name: np.pad(rows[name], ((0, 0), (0, 900)), constant_values=wide[name]) for name in wide})
    products = []
    for name in ("rows", "wide"):
        spillway.summary(
            *JOB,
            "--tokens",
            f"{name}.npz",
            "--shuffle",
            "none",
            "--tile",
            "4KiB",
            "--trace",
            f"{name}.json",
            "--out",
            name,
        )
        products.append(Path(f"{name}.json").read_text().count('"linear"'))
    assert products[0] == products[1] > 0
    assert Path("rows/model.safetensors").read_bytes() == Path("wide/model.safetensors").read_bytes()


def test_rows_of_many_lengths_keep_to_the_budget(spillway):
    save_model("qwen3")
    save_rows(count=450, width=900)
    job = [*JOB, "--tokens", "rows.npz", "--lora", 8, "--ram", "16MiB", "--device", "cpu"]
    spillway.summary(*job, wrapper=[need("time"), "-f", "%M", "-o", "rss"])
    assert int(Path("rss").read_text()) < (16 + 64) * 1024


def test_padding_that_is_labelled_is_learnt_with_a_note(spillway):
    save_model("llama")
    save_rows()
    job = [*JOB, "--tokens", "rows.npz"]
    assert "padding" not in spillway.run(*job).stderr
    assert "seems to count the padding" in spillway.run(*job, "--labels", "rows.npz:input_ids").stderr


def test_a_batch_without_labels_changes_nothing(spillway):
    save_model("llama")
    rows = {name: array.numpy() for name, array in save_rows().items()}
    rows["labels"][:3] = -100
    np.savez("rows.npz", **rows)
    np.savez("rest.npz", **{name: array[3:] for name, array in rows.items()})
    for name in ("rows", "rest"):
        spillway.summary(*JOB, "--tokens", f"{name}.npz", "--shuffle", "none", "--checkpoint-every", "1", "--out", name)
    assert Path("rows/model.safetensors").read_bytes() == Path("rest/model.safetensors").read_bytes()


def test_context_cuts_rows_short_and_flat_ids_take_labels_too(spillway):
    save_model("llama")
    rows, model = save_rows(), load("model")
    done = spillway.run("predict", "model", "--tokens", "rows.npz", "--context", 20)
    assert f"{(rows['attention_mask'].sum(1) > 20).sum()} of the 12 rows" in done.stderr
    loss = spillway.summary("predict", "model", "--tokens", "rows.npz", "--context", 20)["result"]["loss"]
    assert loss == pytest.approx(model(**{name: array[:, :20] for name, array in rows.items()}).loss.item(), abs=1e-5)

    ids, labels = (rows[name].flatten() for name in ("input_ids", "labels"))
    loss = sw.predict("model", tokens=ids.numpy(), labels=labels.numpy(), context=10)["loss"]
    assert loss == pytest.approx(model(ids.unfold(0, 11, 10), labels=labels.unfold(0, 11, 10)).loss.item(), abs=1e-5)


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (lambda ids, labels: {"input_ids": ids}, "padded with the id 3"),
        (lambda ids, labels: {"input_ids": ids[:, ::-1], "labels": labels[:, ::-1]}, "padded at their start"),
        (lambda ids, labels: {"input_ids": ids, "labels": np.roll(labels, -1, 1)}, "shifted by one already"),
        (lambda ids, labels: {"input_ids": ids, "labels": labels[:, 1:]}, "one label for each token"),
        (lambda ids, labels: {"input_ids": ids, "labels": np.maximum(labels, -1)}, "the id -1 at position 0 of row 0"),
        (lambda ids, labels: {"input_ids": ids, "labels": labels.astype(np.uint16)}, "signed type"),
        (lambda ids, labels: {"input_ids": ids, "labels": labels * 0 - 100}, "no token to learn"),
        (lambda ids, labels: {"input_ids": np.tile(ids, 2), "labels": np.tile(labels, 2)}, "--context 30"),
    ],
)
def test_rows_that_would_teach_the_wrong_thing_are_refused(spillway, change, named):
    save_model("gpt2")
    rows = save_rows()
    np.savez("rows.npz", **change(rows["input_ids"].numpy(), rows["labels"].numpy()))
    done = spillway.run(*JOB, "--tokens", "rows.npz", "--quiet")
    assert (done.returncode, named in done.stderr) == (2, True), done.stderr
