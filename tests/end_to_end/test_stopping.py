"""Signals and kills. scripts/bench/kills.py does the same at greater length."""

import os
import random
import shutil
import signal
import subprocess
import time
from pathlib import Path

import h5py
import numpy as np
import pytest
from conftest import ROOT, Spillway

TRAIN = [
    "train",
    "--x",
    "x.npy",
    "--y",
    "y.npy",
    "--model",
    "mlp:300",
    "--batch",
    16,
    "--tile",
    "64K",
    "--device",
    "cpu",
]
SIMULATE = ["simulate", "thermal", "--grid", "128x128", "--every", 3, "--device", "cpu"]
ENDLESS = [*TRAIN, "--epochs", 10**6]


@pytest.fixture(autouse=True)
def data(spillway):
    generator = np.random.default_rng(0)
    np.save("x.npy", generator.integers(256, size=(2000, 300), dtype=np.uint8))
    np.save("y.npy", generator.integers(4, size=2000))


def heed_signals():
    for number in (signal.SIGHUP, signal.SIGINT):
        signal.signal(number, signal.SIG_DFL)


def start(program, *arguments, **options):
    """Returns once the job has begun."""
    command = [program, *map(str, arguments)]
    process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True, preexec_fn=heed_signals, **options)
    while not (line := process.stderr.readline()).startswith("model:"):
        assert line
    return process


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGUSR1, signal.SIGHUP])
def test_a_signal_saves_the_job(spillway, number):
    with start(spillway.binary, *ENDLESS, "--out", "run") as process:
        assert "another process" in spillway.run(*ENDLESS, "--out", "run", "--resume").stderr
        process.send_signal(number)
        message = process.communicate(timeout=60)[1]
    assert process.returncode == 75
    step = int(message.split("after step ")[1].split()[0])
    of_epochs = ["metrics"] if step >= 2000 // 16 else []  # On a busy machine, an epoch may have ended meanwhile.
    assert sorted(name.split(".")[0] for name in os.listdir("run")) == ["checkpoint", "events", *of_epochs]
    resumed = spillway.summary(*ENDLESS, "--out", "run", "--resume", "--steps", step + 1)["result"]
    assert (resumed["resumed_from_step"], resumed["steps"]) == (step, step + 1)


def test_a_signal_stops_a_job_without_checkpoints_and_leaves_nothing(spillway):
    with start(spillway.binary, *ENDLESS, "--out", "run", "--checkpoint-every", "never") as process:
        process.terminate()
        assert "stopped on request" in process.communicate(timeout=60)[1]
    assert process.returncode == 1
    assert sorted(os.listdir()) == ["x.npy", "y.npy"]


def test_signals_that_arrive_during_large_products_do_no_harm(spillway):
    job = [*ENDLESS, "--model", "mlp:2048,2048", "--batch", 256, "--tile", "4M", "--out", "run"]
    with start(spillway.binary, *job) as process:
        while process.poll() is None:
            process.terminate()
            time.sleep(0.001)
    assert process.returncode == 75


def test_a_second_interrupt_does_not_wait_for_the_pass(spillway):
    job = ["simulate", "thermal", "--grid", "2048x2048", "--steps-per-pass", 1000, "--out", "run.nc", "--device", "cpu"]
    with start(spillway.binary, *job) as process:
        while process.poll() is None:
            process.send_signal(signal.SIGINT)
            time.sleep(0.05)
    assert process.returncode == -signal.SIGINT


def test_slurms_end_is_the_default_limit(spillway, monkeypatch):
    monkeypatch.setenv("SLURM_JOB_END_TIME", str(int(time.time()) + 8))
    stopped = spillway.run(*ENDLESS, "--out", "run")
    assert stopped.returncode == 75
    assert "time limit" in stopped.stderr


@pytest.mark.parametrize(("number", "requeued"), [(signal.SIGUSR1, "requeue 42\n"), (signal.SIGTERM, "")])
def test_the_slurm_script_requeues_unless_it_is_cancelled(spillway, number, requeued):
    Path("scontrol").write_text('#!/bin/sh\necho "$@"\n')
    Path("scontrol").chmod(0o755)
    settings = {"PATH": f"{spillway.folder}:{os.environ['PATH']}", "SPILLWAY": spillway.binary, "SLURM_JOB_ID": "42"}
    script = ROOT / "apps/examples/batch/requeue.sh"
    with start(script, *ENDLESS, "--out", "run", env=os.environ | settings, stdout=subprocess.PIPE) as process:
        process.send_signal(number)
        assert process.communicate(timeout=60)[0] == requeued
    assert process.returncode == 75


def test_the_slurm_script_requeues_only_its_own_task_of_an_array(spillway):
    Path("scontrol").write_text('#!/bin/sh\necho "$@"\n')
    Path("scontrol").chmod(0o755)
    settings = {"PATH": f"{spillway.folder}:{os.environ['PATH']}", "SPILLWAY": spillway.binary}
    settings |= {"SLURM_JOB_ID": "42", "SLURM_ARRAY_JOB_ID": "42", "SLURM_ARRAY_TASK_ID": "3"}
    script = ROOT / "apps/examples/batch/requeue.sh"
    with start(script, *ENDLESS, "--out", "run", env=os.environ | settings, stdout=subprocess.PIPE) as process:
        process.send_signal(signal.SIGUSR1)
        assert process.communicate(timeout=60)[0] == "requeue 42_3\n"


def contents(out):
    if Path(out).is_dir():
        rows = Path(out, "metrics.csv").read_text().splitlines()
        return Path(out, "model.safetensors").read_bytes(), [row.rsplit(",", 1)[0] for row in rows]
    with h5py.File(out) as file:
        return {name: array[:].tobytes() for name, array in file.items()}


@pytest.mark.parametrize("job", [[*TRAIN, "--epochs", 4], [*SIMULATE, "--steps", 500]], ids=["train", "simulate"])
def test_kills_under_changing_budgets_change_nothing(spillway, job, tmp_path_factory):
    def checkpoint_version():
        return [path.stat().st_mtime_ns for path in Path().glob("killed*/checkpoint.spillway")]

    def has_ended():
        return Path("killed").is_file() or Path("killed/model.json").exists()

    copy = tmp_path_factory.mktemp("killed") / "copy"
    spillway.summary(*job, "--out", "calm")
    Path("scratch").mkdir()
    chance = random.Random(0)
    resumed = [*job, "--out", "killed", "--resume", "--checkpoint-every", 3, "--scratch", "scratch"]
    hits = first_step = 0
    for _ in range(12):
        saved = checkpoint_version()
        with start(spillway.binary, *resumed, "--ram", chance.choice(["1300K", "2M", "1G"])) as process:
            while not hits and checkpoint_version() == saved and process.poll() is None:
                time.sleep(0.001)
            time.sleep(chance.uniform(0, 0.06) if hits else 0)
            process.kill()
        hits += process.returncode == -signal.SIGKILL and not has_ended()
        if hits == 1 and not first_step:
            shutil.copytree(".", copy, ignore=shutil.ignore_patterns(".*"))
            first_step = Spillway(copy).summary(*resumed, "--checkpoint-every", 100)["result"]["resumed_from_step"]
    assert hits > 0
    assert first_step >= 3
    spillway.summary(*resumed, "--checkpoint-every", 100)
    assert contents("killed") == contents("calm")
    assert not [*Path("scratch").iterdir(), *Path().rglob(".spillway-*"), *Path().rglob("frames-from-*")]
