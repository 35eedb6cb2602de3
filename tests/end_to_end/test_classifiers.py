"""Weights and scores of classes, against PyTorch and scikit-learn; and what predict writes beside a label."""

import csv
from pathlib import Path

import numpy as np
import pytest
import spillway as sw
from ranks import mpirun
from safetensors.numpy import load_file
from sklearn import metrics
from sklearn.utils.class_weight import compute_class_weight

DATA = ["--x", "x.npy", "--y", "y.npy"]


def save_samples(classes, count=90, seed=0):
    generator = np.random.default_rng(seed)
    labels = np.minimum(generator.geometric(0.5, count) - 1, classes - 1)
    labels[:classes] = np.arange(classes)
    inputs = (generator.normal(size=(count, 5)) + labels[:, None]).astype(np.float32)
    np.save("x.npy", inputs)
    np.save("y.npy", labels)
    return inputs, labels


@pytest.mark.parametrize(
    ("outputs", "one_hot", "asked"),
    [(4, False, "balanced"), (4, True, "1,0,2.5,3"), (1, False, "balanced"), (4, False, "2=7")],
)
def test_class_weights_are_pytorchs(spillway, outputs, one_hot, asked):
    torch = pytest.importorskip("torch")
    inputs, labels = save_samples(max(outputs, 2))
    if one_hot:
        np.save("y.npy", np.eye(outputs)[labels])
    job = ["train", *DATA, "--model", f"linear {outputs}", "--normalize", "none", "--optimizer", "sgd", "--lr", 0.1]
    spillway.summary(*job, "--steps", 0, "--out", "start")
    options = ["--batch", 40, "--epochs", 1, "--shuffle", "none", "--tile", "4KiB", "--class-weights", asked]
    result = spillway.summary(*job, *options, "--out", "run")["result"]

    balanced = compute_class_weight("balanced", classes=np.unique(labels), y=labels)
    weights = torch.tensor({"balanced": balanced, "2=7": [1, 1, 7, 1]}.get(asked, [1, 0, 2.5, 3])).float()
    model = torch.nn.Sequential(torch.nn.Linear(5, outputs))
    model.load_state_dict(
        {name: torch.from_numpy(array) for name, array in load_file("start/model.safetensors").items()}
    )
    optimizer, losses = torch.optim.SGD(model.parameters(), 0.1), []
    for x, y in zip(torch.from_numpy(inputs).split(40), torch.from_numpy(labels).split(40), strict=True):
        logits = model(x) if outputs > 1 else torch.nn.functional.pad(model(x), (1, 0))
        losses.append(torch.nn.functional.cross_entropy(logits, y, weights))
        optimizer.zero_grad()
        losses[-1].backward()
        optimizer.step()
    assert result["first_losses"] == pytest.approx([loss.item() for loss in losses], rel=1e-5)
    np.testing.assert_allclose(load_file("run/model.safetensors")["0.weight"], model[0].weight.detach(), atol=1e-6)


def test_python_takes_weights_and_ids_in_its_own_forms(spillway):
    inputs, labels = save_samples(2)
    job = {"x": inputs, "y": labels, "model": "mlp:4", "epochs": 1, "out": "run", "force": True}
    forms = ["1,5", [1, 5], np.array([1, 5.0]), {1: 5}, {np.int64(0): 1, "1": 5.0}, None]
    losses = [sw.train(**job, class_weights=weights)["first_losses"] for weights in forms]
    assert losses[:5] == [losses[0]] * 5 and losses[5] != losses[0]
    sw.predict("run", x=inputs, id=np.arange(90) * 3, out="answers.csv")
    assert Path("answers.csv").read_text().splitlines()[3].startswith("6,")


def assert_scores(found, prefix, labels, predicted, classes):
    macro = metrics.precision_recall_fscore_support(labels, predicted, average="macro", zero_division=0)
    assert [found[prefix + name] for name in ("precision", "recall", "f1")] == pytest.approx(macro[:3])
    each = metrics.precision_recall_fscore_support(labels, predicted, labels=range(classes), zero_division=0)
    for name, expected in zip(("precision", "recall", "f1", "support"), each, strict=True):
        assert [entry[name] for entry in found[prefix + "classes"]] == pytest.approx(expected)
    confusion = metrics.confusion_matrix(labels, predicted, labels=range(classes)).tolist() if classes <= 200 else None
    assert found.get(prefix + "confusion_matrix") == confusion


def job_with_scores(outputs):
    held_out = ["--val-x", "x.npy", "--val-y", "y.npy", "--test-x", "x.npy", "--test-y", "y.npy"]
    return [
        "train",
        *DATA,
        *held_out,
        "--model",
        f"linear {outputs}",
        "--batch",
        44,
        "--lr",
        0.05,
        "--epochs",
        3,
        "--tile",
        "4KiB",
    ]


@pytest.mark.parametrize("outputs", [1, 2, 7, 210])
def test_every_score_is_scikit_learns(spillway, outputs):
    classes = max(outputs, 2)
    _, labels = save_samples(min(classes, 5), seed=outputs)
    result = spillway.summary(*job_with_scores(outputs), "--out", "run")["result"]
    scored = spillway.summary("predict", "run", *DATA, "--out", "labels.npy")["result"]
    for found, prefix in ((result["epochs"][-1], "val_"), (result, "test_"), (scored, "")):
        assert_scores(found, prefix, labels, np.load("labels.npy"), classes)
    assert all("val_f1" in epoch for epoch in result["epochs"])


@pytest.mark.parametrize("other", ["ranks", "gpu"])
def test_ranks_and_the_emulated_gpu_weigh_and_count_alike(spillway, request, other):
    if other == "ranks":
        request.getfixturevalue("has_mpi")
    wrapper = mpirun(3) if other == "ranks" else request.getfixturevalue("emulator")("--seed", 1)
    save_samples(4)
    job = [*job_with_scores(4), "--class-weights", "balanced"]
    expected = spillway.summary(*job, "--device", "cpu")["result"]
    found = spillway.summary(*job, "--device", "cuda" if other == "gpu" else "cpu", wrapper=wrapper)["result"]
    assert found["first_losses"] == pytest.approx(expected["first_losses"], rel=1e-5)
    assert found["test_confusion_matrix"] == expected["test_confusion_matrix"]


@pytest.mark.parametrize("model", ["linear 1", "mlp:4"])
def test_answers_carry_an_id_as_it_was_written_and_every_probability(spillway, model):
    inputs, labels = save_samples(2, 9000)
    ids = ["007", "a,b", "", "9007199254740993", "=1+1", "Zoë", *(f"row {number}" for number in range(8994))]
    with Path("table.csv").open("w", newline="") as file:
        csv.writer(file).writerows(
            [["key", "a", "kind"], *zip(ids, inputs[:, 0], np.array(["ham", "spam, tinned"])[labels], strict=True)]
        )
    spillway.summary(
        "train",
        "--x",
        "table.csv:a",
        "--y",
        "kind",
        "--model",
        model,
        "--class-weights",
        "ham=1, spam, tinned=2",
        "--epochs",
        1,
        "--out",
        "run",
    )
    predict = ["predict", "run", "--x", "table.csv"]
    header, *rows = csv.reader(spillway.run(*predict, "--id", "key", "--probabilities").stdout.splitlines())
    assert header == ["key", "label", "probability", "probability_ham", "probability_spam, tinned"]
    assert [row[0] for row in rows] == [*ids[:4], "'=1+1", *ids[5:]]
    _, *plain = csv.reader(spillway.run(*predict).stdout.splitlines())
    assert [row[1:3] for row in rows] == plain

    spillway.summary(*predict, "--probabilities", "--out", "all.npy")
    spillway.summary(*predict, "--logits", "--out", "logits.npy")
    odds = np.exp(np.pad(np.load("logits.npy"), ((0, 0), (model == "linear 1", 0))))
    np.testing.assert_allclose(np.load("all.npy"), odds / odds.sum(1, keepdims=True), atol=1e-6)
    np.testing.assert_array_equal(np.array([row[3:] for row in rows], np.float32), np.load("all.npy"))

    np.save("keys.npy", 2**60 + np.arange(9000))
    assert spillway.run(*predict, "--id", "keys.npy").stdout.splitlines()[2].startswith(f"{2**60 + 1},")
    np.save("keys.npy", np.arange(5))
    assert "has 5 values" in spillway.run(*predict, "--id", "keys.npy").stderr


@pytest.mark.parametrize(
    ("options", "named"),
    [
        (["1,2"], "3 classes"),
        (["cat=2"], "no class"),
        (["1=2,1=3"], "two weights"),
        (["1,-1,1"], "0 or more"),
        (["0,0,0"], "all 0"),
        (["balanced", "--loss", "mse"], "one class"),
    ],
)
def test_weights_that_do_not_fit_are_refused(spillway, options, named):
    save_samples(3)
    done = spillway.run("train", *DATA, "--model", "mlp:4", "--class-weights", *options)
    assert (done.returncode, named in done.stderr) == (2, True), done.stderr
