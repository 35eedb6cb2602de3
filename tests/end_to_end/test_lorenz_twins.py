"""The filters against their published scores. scripts/bench/assimilation.py runs every case with five seeds."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from PIL import Image


def twin(spillway, words, *more, **settings):
    return spillway.summary("assimilate", *words.split(), "--threads", 1, *more, **settings)["result"]


@pytest.mark.parametrize(
    ("filter_", "low", "high"),
    [
        ("enkf --members 40 --inflation 1.06", 0.20, 0.24),
        ("etkf --members 24 --inflation 1.02", 0.17, 0.20),
        ("letkf --members 7 --inflation 1.04 --radius 7.28 --rotate", 0.20, 0.24),
        ("letkf --members 10", 0.19, 0.23),
    ],
)
def test_kalman_filters_on_lorenz96(spillway, filter_, low, high):
    result = twin(spillway, f"lorenz96 --cycles 3000 --method {filter_}")
    assert low < result["rmse"] < high
    assert 0.9 < result["spread"] / result["rmse"] < 1.35
    assert (result["status"], result["spin_up"]) == ("tracking", 400)


@pytest.mark.parametrize(
    ("words", "most"),
    [
        ("lorenz96 --size 10 --obs-stride 2 --sd 1.5 --method particle --members 100 --jitter 1.3", 0.55),
        ("lorenz63 --method particle --members 100 --jitter 2.4 --threshold 0.3", 0.45),
        ("lorenz63 --method etkf --members 10 --inflation 1.02 --rotate", 0.7),
    ],
)
def test_small_problems(spillway, words, most):
    assert np.median([twin(spillway, words, "--seed", seed)["rmse"] for seed in range(3)]) < most


@pytest.mark.parametrize(
    ("filter_", "status"),
    [
        ("etkf --members 7", "diverged"),
        ("particle --members 100 --jitter 1.3", "collapsed"),
        ("letkf --inflation 10 --obs-stride 20", "diverged"),
    ],
)
def test_a_filter_that_fails_says_so_and_gives_its_scores(spillway, filter_, status):
    words = f"lorenz96 --cycles 800 --method {filter_}"
    result = twin(spillway, words)
    assert result["status"] == status
    assert result["rmse"] is None or result["rmse"] > 3
    assert f"has {status}" in spillway.run("assimilate", *words.split()).stdout


def test_the_scores_of_each_cycle_and_their_plot(spillway):
    result = twin(spillway, "lorenz96 --cycles 60 --spin-up 10 --out scores.csv --plot scores.png")
    table = pd.read_csv("scores.csv", index_col="cycle")
    assert table.loc[11:].mean().to_dict() == pytest.approx({name: result[name] for name in ("rmse", "spread")})
    twin(spillway, "lorenz96 --cycles 60 --ram 1M --out scores.nc")
    np.testing.assert_allclose(xr.load_dataset("scores.nc").to_dataframe(), table, rtol=1e-13)
    colours = {colour for _, colour in Image.open("scores.png").convert("RGB").getcolors()}
    assert {(0x21, 0x66, 0xAC), (0xD9, 0x5F, 0x02)} <= colours


@pytest.mark.parametrize(
    ("words", "memory"), [("lorenz96 --members 5", "managed"), ("lorenz63 --method particle --members 30", "explicit")]
)
def test_on_the_emulated_gpu(spillway, emulator, words, memory):
    found = twin(spillway, words, "--cycles", 4, "--device", "cuda", "--gpu-memory", memory, wrapper=emulator())
    expected = twin(spillway, words, "--cycles", 4, "--device", "cpu")
    assert (found["rmse"], found["spread"]) == pytest.approx((expected["rmse"], expected["spread"]), rel=1e-9)


def test_each_trial_of_a_sweep_has_its_own_plot(spillway):
    job = 'version = 1\n[jobs.twin]\ncommand = "assimilate"\ncase = "lorenz96"\ncycles = 20\nplot = "scores.png"\n'
    (spillway.folder / "jobs.toml").write_text(job + "sweep.members = [5, 10]\n")
    spillway.summary("run", "jobs.toml")
    assert len(list(spillway.folder.glob("scores-*.png"))) == 2
