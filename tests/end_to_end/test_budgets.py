"""Budgets, as the system sees them: the peak resident size of a process that has no special settings."""

import os
import re
import sys

import h5py
import numpy as np
import pandas as pd
import pytest
from conftest import output_of

ALLOWANCE = 64
# A child of pytest itself would start from pytest's own peak.
LAUNCHER = """
import os, sys
_, status, usage = os.wait4(os.spawnvp(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0)
print(usage.ru_maxrss >> 10)
sys.exit(status != 0)
"""
TRAINING = {"x": "x.npy", "y": "y.npy", "model": "mlp:1500,1700,1300", "batch": 96, "epochs": 1, "device": "cpu"}


def peak_mib(*command, **settings):
    plain = {name: value for name, value in os.environ.items() if not name.startswith(("GLIBC_", "MALLOC_"))}
    return int(output_of(sys.executable, "-S", "-c", LAUNCHER, *command, env=plain | settings).split()[-1])


@pytest.fixture
def samples(spillway):
    generator = np.random.default_rng(0)
    np.save("x.npy", generator.random((1000, 700), np.float32))
    np.save("y.npy", generator.integers(10, size=1000))


@pytest.mark.parametrize("instructions", ["AVX2", "ALL"])
def test_training_on_16_threads(spillway, samples, instructions):
    job = [spillway.binary, "train", *(f"--{name}={value}" for name, value in TRAINING.items()), "--threads=16"]
    assert peak_mib(*job, "--ram=24M", ONEDNN_MAX_CPU_ISA=instructions) <= 24 + ALLOWANCE


@pytest.mark.parametrize("instructions", ["AVX2", "ALL"])
def test_training_on_16_threads_in_python(samples, instructions):
    before = peak_mib(sys.executable, "-c", "import numpy")
    program = f"import spillway; spillway.train(**{TRAINING}, threads=16, ram='24M')"
    assert peak_mib(sys.executable, "-c", program, ONEDNN_MAX_CPU_ISA=instructions) - before <= 24 + ALLOWANCE


def test_a_larger_budget_shows_in_the_measure(spillway, samples):
    job = [spillway.binary, "train", *(f"--{name}={value}" for name, value in TRAINING.items())]
    assert peak_mib(*job, "--ram=1G") > 24 + ALLOWANCE


def test_a_simulation(spillway):
    job = ["simulate", "heat", "--grid", "400x300x300", "--steps", 2, "--device", "cpu", "--ram", "24M"]
    assert peak_mib(spillway.binary, *job) <= 24 + ALLOWANCE


def test_compressing(spillway):
    np.lib.format.open_memmap("a.npy", "w+", "f4", (5000, 8000))[::7] = 1
    job = ["convert", "a.npy", "a.h5:a", "--compression", "gzip", "--device", "cpu", "--ram", "64M"]
    assert peak_mib(spillway.binary, *job) <= 64 + ALLOWANCE
    with h5py.File("a.h5") as file:
        assert file["a"][4998].sum() == 8000


def test_a_wide_table_of_categories(spillway):
    cells = np.random.default_rng(0).choice([f"cat{k}" for k in range(40)], (100, 8000))
    pd.DataFrame(cells).add_prefix("c").assign(y=["a", "b"] * 50).to_csv("t.csv", index=False)
    job = ["train", "--x", "t.csv", "--y", "y", "--model", "mlp:4", "--epochs", 1, "--device", "cpu", "--out", "run"]
    assert peak_mib(spillway.binary, *job, "--ram", "100M") <= 100 + ALLOWANCE
    assert "raise it" in spillway.run("predict", "run", "--x", "t.csv", "--ram", "4M").stderr


def test_the_records_of_very_many_tiles(spillway):
    np.save("x.npy", np.ones((8, 1024), np.float32))
    np.save("y.npy", np.arange(8))
    model = "mlp:" + ",".join(["1024"] * 16)
    job = ["train", "--x=x.npy", "--y=y.npy", "--model", model, "--epochs=1", "--device=cpu", "--tile=1KiB"]
    least = int(re.search(r"use at least --ram (\d+)MiB", spillway.run(*job, "--ram=8M").stderr)[1])
    assert peak_mib(spillway.binary, *job, f"--ram={least + 16}M") <= least + 16 + ALLOWANCE
