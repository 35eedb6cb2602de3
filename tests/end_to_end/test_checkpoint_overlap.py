"""Steps go on while a checkpoint is held up at its first write, and it still holds the state of its own step."""

import json
import os
import struct
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from conftest import ROOT
from ranks import assert_same_frames, mpirun, write_samples

HEADER = struct.Struct("<8s6Q")
TOLL = Path("toll")
SIMULATE = ["simulate", "thermal", "--grid", "64x48", "--dt", 0.1, "--every", 0.5, "--steps", 40, "--tile", "8K"]


@contextmanager
def held_at_checkpoints(spillway, *job):
    """Each checkpoint waits for a file at `TOLL` before it writes a number. The job is killed at the end."""
    settings = {"LD_PRELOAD": ROOT / "build/lib/libfault_injector.so", "FAULT_TOLL": f"{HEADER.size}:{TOLL}"}
    with subprocess.Popen([spillway.binary, *map(str, job), "--quiet"], env=os.environ | settings) as process:

        def wait_until(holds):
            patience = time.monotonic() + 120  # Only a failure takes it.
            while not holds():
                assert process.poll() is None
                assert time.monotonic() < patience
                time.sleep(0.01)

        try:
            yield wait_until
        finally:
            process.kill()


def description_of(checkpoint):
    contents = checkpoint.read_bytes()
    return json.loads(contents[HEADER.size + HEADER.unpack_from(contents)[2] :])


def without_times(result):
    epochs = [{key: value for key, value in epoch.items() if key != "seconds"} for epoch in result["epochs"]]
    return epochs, result["first_losses"], result["evaluations"]


@pytest.mark.parametrize("step", [18, 20])  # Within an epoch, and at the end of one.
def test_training_goes_on_while_a_checkpoint_is_written(spillway, step):
    job = [*write_samples((80, 50)), "--val-x", "x.npy", "--val-y", "y.npy", "--model", "mlp:200,100", "--batch", 16]
    job += ["--epochs", 9, "--eval-every", 7, "--tile", "16K", "--device", "cpu"]
    checkpoint, metrics = Path("run/checkpoint.spillway"), Path("run/metrics.csv")
    with held_at_checkpoints(spillway, *job, "--out", "run", "--checkpoint-every", step) as wait_until:
        wait_until(lambda: metrics.exists() and len(metrics.read_text().splitlines()) > 6)  # That is 30 steps.
        assert not checkpoint.exists()
        TOLL.touch()
        wait_until(checkpoint.exists)

    history = description_of(checkpoint)["state"]["history"]
    assert (history["steps"], history["samples"], len(history["first_losses"])) == (step, 16 * step, step - 1)
    assert [epoch["steps"] for epoch in history["epochs"]] == [5, 10, 15]
    assert [evaluation[0] for evaluation in history["evaluations"]] == [7, 14]
    resumed = spillway.summary(*job, "--out", "run", "--resume")["result"]
    unbroken = spillway.summary(*job, "--out", "unbroken")["result"]
    assert resumed["resumed_from_step"] == step
    assert without_times(resumed) == without_times(unbroken)
    assert Path("run/model.safetensors").read_bytes() == Path("unbroken/model.safetensors").read_bytes()


def test_a_simulation_goes_on_while_a_checkpoint_is_written(spillway):
    job = [*SIMULATE, "--device", "cpu"]
    folder = Path("run.nc.checkpoint")
    checkpoint = folder / "checkpoint.spillway"
    with held_at_checkpoints(spillway, *job, "--out", "run.nc", "--checkpoint-every", 12) as wait_until:
        # With the first frames sealed, the unfinished files are the checkpoint and the frame of step 15.
        wait_until((folder / "frames-from-0.nc").exists)
        wait_until(lambda: len(list(Path().rglob(".spillway-partial-*"))) == 2)
        assert not checkpoint.exists()
        TOLL.touch()
        wait_until(checkpoint.exists)

    state = description_of(checkpoint)["state"]
    assert (state["frames"]["count"], state["last_frame_step"]) == (3, 10)
    resumed = spillway.summary(*job, "--out", "run.nc", "--resume")["result"]
    unbroken = spillway.summary(*job, "--out", "unbroken.nc")["result"]
    assert (resumed["resumed_from_step"], resumed["mass_drift"]) == (12, unbroken["mass_drift"])
    assert_same_frames("run.nc", "unbroken.nc")


def test_ranks_save_what_one_process_does(spillway, has_mpi):
    job = [*SIMULATE, "--device", "cpu", "--checkpoint-every", 7]
    spillway.summary(*job, "--out", "alone.nc")
    spillway.summary(*job, "--out", "ranks.nc", wrapper=mpirun(3))
    alone, ranks = (Path(f"{name}.nc.checkpoint/checkpoint.spillway").read_bytes() for name in ("alone", "ranks"))
    assert ranks == alone
    assert_same_frames("ranks.nc", "alone.nc")


def test_the_leader_saves_the_scores_that_other_ranks_found(spillway, has_mpi, shared):
    era5 = shared / "data/weather/era5_z500_20170101_3deg.nc"
    job = ["simulate", "forecast", "--init", era5, "--verify", era5, "--until", "24h", "--device", "cpu"]
    spillway.summary(*job, "--out", "alone.nc")
    spillway.summary(*job, "--out", "ranks.nc", "--checkpoint-every", 100, wrapper=mpirun(2))
    alone, ranks = (description_of(Path(f"{name}.nc.checkpoint/checkpoint.spillway")) for name in ("alone", "ranks"))
    assert [any(findings) for findings in alone["state"]["verification"]] == [True, True]
    assert ranks["state"]["verification"] == alone["state"]["verification"]


@pytest.mark.parametrize("seed", [1, 2])
def test_checkpoints_change_nothing_on_the_emulated_gpu(spillway, emulator, seed):
    device = ["--device", "cuda", "--gpu-memory", "explicit"]
    training = [*write_samples((48, 20)), "--model", "mlp:24", "--batch", 16, "--epochs", 3, *device]
    often = ["--checkpoint-every", 2]
    spillway.summary(*training, "--out", "unbroken", wrapper=emulator())
    spillway.summary(*training, *often, "--steps", 5, "--out", "run", wrapper=emulator("--seed", seed))
    spillway.summary(*training, *often, "--resume", "--out", "run", wrapper=emulator("--seed", seed))
    assert Path("run/model.safetensors").read_bytes() == Path("unbroken/model.safetensors").read_bytes()

    spillway.summary(*SIMULATE, "--steps", 7, "--device", "cpu", "--out", "unbroken.nc")
    spillway.summary(*SIMULATE, "--steps", 7, *device, *often, "--out", "run.nc", wrapper=emulator("--seed", seed))
    assert_same_frames("run.nc", "unbroken.nc")
