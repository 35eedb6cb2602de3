"""What a run shows while it goes."""

import json
import re
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader

CONFIG = {
    "model_type": "llama",
    "vocab_size": 50,
    "hidden_size": 16,
    "intermediate_size": 24,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
}
JOB = ["train", "--model", "model", "--tokens", "ids.npy", "--context", 8, "--batch", 2, "--val-split", 0.2]


@pytest.fixture(autouse=True)
def data(spillway):
    Path("model").mkdir()
    Path("model/config.json").write_text(json.dumps(CONFIG))
    np.save("ids.npy", np.arange(8 * 150 + 1) % 50)  # 60 steps an epoch.


def logged(folder):
    events = EventAccumulator(folder).Reload()
    return {tag: [(event.step, event.value) for event in events.Scalars(tag)] for tag in events.Tags()["scalars"]}


def test_tensorboard_reads_every_step(spillway):
    options = ["--epochs", 2, "--eval-every", 20, "--lr", 0.01, "--schedule", "linear", "--out", "run"]
    result = spillway.summary(*JOB, *options)["result"]
    scalars = logged("run")
    for tag in ("loss", "learning_rate", "tokens_per_second"):
        assert [step for step, _ in scalars[f"train/{tag}"]] == list(range(1, 121))
    assert [loss for _, loss in scalars["train/loss"][:100]] == pytest.approx(result["first_losses"])
    assert [rate for _, rate in scalars["train/learning_rate"]] == pytest.approx(np.linspace(0.01, 0, 121)[:-1])
    assert 120 * 16 / sum(16 / speed for _, speed in scalars["train/tokens_per_second"]) == pytest.approx(
        result["tokens_per_second"], rel=1e-3
    )

    expected = {entry["step"]: entry["val_loss"] for entry in result["evaluations"]}
    assert list(expected) == [20, 40, 80, 100]
    expected |= {60 * number: epoch["val_loss"] for number, epoch in enumerate(result["epochs"], 1)}
    assert dict(scalars["eval/loss"]) == pytest.approx(expected)
    lines = re.findall('<polyline points="([^"]*)"', Path("run/curves.svg").read_text())
    assert [len(line.split()) for line in lines] == [120, 6, 120, 6]


def test_an_evaluation_is_the_validation_of_its_step_and_changes_nothing(spillway):
    evaluated = spillway.summary(*JOB, "--steps", 30, "--eval-every", 7, "--out", "evaluated")["result"]
    spillway.summary(*JOB, "--steps", 30, "--out", "plain")
    assert Path("evaluated/model.safetensors").read_bytes() == Path("plain/model.safetensors").read_bytes()
    assert (
        evaluated["evaluations"][1]["val_loss"]
        == spillway.summary(*JOB, "--steps", 14)["result"]["epochs"][0]["val_loss"]
    )


@pytest.mark.parametrize("stop", [25, 33, 60])
def test_a_resumed_run_has_the_curves_of_a_whole_one(spillway, stop):
    job = [*JOB, "--epochs", 10, "--eval-every", 25]
    whole = spillway.summary(*job, "--out", "whole")["result"]
    spillway.summary(*job, "--out", "parts", "--steps", stop)
    assert spillway.summary(*job, "--out", "parts", "--resume")["result"]["evaluations"] == whole["evaluations"]
    assert Path("parts/curves.svg").read_text() == Path("whole/curves.svg").read_text()
    for tag in ("train/loss", "eval/loss"):
        assert logged("parts")[tag] == logged("whole")[tag]
    spillway.summary(*job, "--out", "parts", "--force", "--steps", 2)
    assert len(list(Path("parts").glob("events.*"))) == 1


def test_the_steps_can_be_read_while_the_run_goes(spillway):
    with subprocess.Popen([spillway.binary, *map(str, JOB), "--epochs", "1000000", "--quiet", "--out", "run"]) as job:
        try:
            while job.poll() is None and not (Path("run").exists() and logged_so_far()):
                time.sleep(0.05)
            assert job.poll() is None
        finally:
            job.kill()


def logged_so_far():
    return any(
        event.step > 70 for path in Path("run").glob("events.*") for event in LegacyEventFileLoader(str(path)).Load()
    )


def test_a_job_that_would_write_terabytes_says_so_first(spillway):
    large = {"hidden_size": 4096, "intermediate_size": 14336, "num_hidden_layers": 16, "num_attention_heads": 32}
    Path("model/config.json").write_text(json.dumps(CONFIG | large))
    job = [*JOB, "--device", "cpu", "--ram", "1GiB", "--dry-run"]
    done = spillway.run(*job, "--epochs", 1, "--json")
    [(said, ram)] = re.findall(r"will write about ([\d.]+) TB.*--lora 16.*--ram (\S+)", done.stderr)
    assert float(said) == pytest.approx(json.loads(done.stdout)["memory"]["disk_written"] / 1e12, rel=0.2)
    assert spillway.summary(*job, "--epochs", 1, "--ram", ram)["memory"]["disk_written"] == 0
    assert " TB" not in spillway.run(*job, "--steps", 10).stderr
    assert (
        " TB"
        in spillway.run(
            "simulate", "heat", "--grid", "512x512x512", "--steps", 10**7, "--ram", "64MiB", "--dry-run"
        ).stderr
    )
