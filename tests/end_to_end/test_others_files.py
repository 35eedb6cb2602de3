"""Files and arrays that a job did not make, or that another job has changed."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import h5py
import numpy as np
import pytest
import spillway as sw

TRAIN = ["train", "--x", "x.npy", "--y", "y.npy", "--model", "linear 1", "--batch", 16]
STOPPED = ["--epochs", 10**6, "--max-time", "0.5s"]


@pytest.fixture(autouse=True)
def data(spillway):
    x = np.random.default_rng(0).normal(size=(64, 4)).astype("f4")
    np.save("x.npy", x)
    np.save("y.npy", x[:, 0])


def test_a_file_that_takes_the_place_of_the_metrics_is_kept(spillway):
    command = [spillway.binary, *map(str, TRAIN), "--epochs", "20000", "--out", "run"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        while not (line := process.stderr.readline()).startswith("epoch"):
            assert line
        Path("mine").write_text("mine")
        os.replace("mine", "run/metrics.csv")
        process.communicate()
    assert (process.returncode, Path("run/metrics.csv").read_text()) == (0, "mine")
    assert len(Path("run/metrics-new.csv").read_text().splitlines()) == 20001


@pytest.mark.parametrize("kept", [0, 1])
def test_metrics_that_a_user_has_rewritten_or_added_to_survive_resuming(spillway, kept):
    spillway.summary(*TRAIN, "--epochs", 2, "--out", "run")
    spillway.summary(*TRAIN, "--epochs", 3, "--out", "run", "--resume")
    mine = kept * Path("run/metrics.csv").read_text() + "my notes\n"
    Path("run/metrics.csv").write_text(mine)
    spillway.summary(*TRAIN, "--epochs", 4, "--out", "run", "--resume")
    assert Path("run/metrics.csv").read_text() == mine
    assert [len(path.read_text().splitlines()) for path in Path("run").glob("metrics-*")] == [5]


def test_the_end_of_a_run_does_not_replace_its_metrics(spillway):
    command = [spillway.binary, *map(str, TRAIN), "--epochs", "2000", "--out", "run", "--quiet"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        while not Path("run/metrics.csv").exists():
            assert process.poll() is None or Path("run/metrics.csv").exists()
        os.link("run/metrics.csv", "first")
    assert Path("first").samefile("run/metrics.csv")


def test_the_file_behind_a_lazy_input_is_not_replaced(spillway):
    spillway.summary(*TRAIN, "--out", "run")
    with pytest.raises(sw.InputError, match="is an input"):
        sw.predict("run", x=sw.open("x.npy")[:10], out="x.npy", force=True)
    assert np.load("x.npy").shape == (64, 4)


def test_a_longer_simulation_does_not_drop_an_added_array(spillway):
    job = ["simulate", "heat", "--grid", "8x8x8", "--out", "b.nc", "--resume", "--steps"]
    spillway.summary(*job, 4)
    spillway.summary("convert", "x.npy", "b.nc:mine", "--force")
    assert "other arrays" in spillway.run(*job, 8).stderr
    np.testing.assert_array_equal(np.asarray(sw.open("b.nc:mine")), np.load("x.npy"))


def test_a_trial_whose_array_has_gone_runs_again(spillway):
    Path("j.toml").write_text('[jobs.a]\ncommand = "convert"\narray = "x.npy"\nout = "o.h5:x"\n')
    spillway.summary("run", "j.toml")
    with h5py.File("o.h5", "w") as file:
        file["other"] = [1]
    spillway.summary("run", "j.toml")
    with h5py.File("o.h5") as file:
        assert list(file) == ["other", "x"]


def test_a_short_raw_file_behind_a_data_set_is_refused(spillway):
    np.ones(4).tofile("raw.bin")
    with h5py.File("x.h5", "w") as file:
        file.create_dataset("d", (4,), "f8", external=[("raw.bin", 0, 32)])
    assert spillway.summary("stats", "x.h5:d")["result"]["mean"] == 1
    os.truncate("raw.bin", 16)
    assert "cut short" in spillway.run("stats", "x.h5:d").stderr


def test_a_run_resumes_after_the_one_that_it_began_from_has_moved_on(spillway):
    for out in (["a"], ["b", "--init", "a"]) * 2:
        assert spillway.run(*TRAIN, *STOPPED, "--resume", "--out", *out).returncode == 75


def test_a_stopped_language_model_hands_on_its_own_tokenizer(spillway):
    np.save("t.npy", np.arange(400) % 40)
    config = {"model_type": "gpt2", "vocab_size": 40, "n_embd": 8, "n_layer": 1, "n_head": 2, "n_positions": 16}
    for name in "ab":
        Path(name).mkdir()
        Path(name, "config.json").write_text(json.dumps(config))
        Path(name, "tokenizer.json").write_text(name)
    job = ["train", "--tokens", "t.npy", "--model"]
    spillway.summary(*job, "a", "--epochs", 1, "--out", "run")
    assert spillway.run(*job, "b", *STOPPED, "--out", "run", "--force").returncode == 75
    spillway.summary(*job, "run", "--steps", 0, "--out", "export")
    assert Path("export/tokenizer.json").read_text() == "b"


def test_an_unmarked_folder_of_version_1_with_a_later_checkpoint_is_refused(spillway):
    spillway.summary(*TRAIN, "--epochs", 2, "--out", "run", "--resume")
    card = json.loads(Path("run/model.json").read_text())
    Path("run/model.json").write_text(json.dumps(card | {"format_version": 1}))
    spillway.summary("predict", "run", "--x", "x.npy")
    assert spillway.run(*TRAIN, *STOPPED, "--out", "later").returncode == 75
    shutil.copy("later/checkpoint.spillway", "run")
    assert "its model is of the run before" in spillway.run("predict", "run", "--x", "x.npy").stderr
