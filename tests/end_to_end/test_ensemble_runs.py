"""Ensemble forecasts, and cycles of forecasts and analyses on the sphere."""

import letkf
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from ensembles import interpolated, stations, weights_of
from ranks import assert_same_frames, mpirun

FORECAST = ["simulate", "williamson5", "--resolution", 10, "--members", 5, "--until", "12h", "--every", "6h"]
CYCLES = [
    "assimilate",
    "williamson6",
    "--resolution",
    15,
    "--members",
    4,
    "--stations",
    40,
    "--radius",
    "2000km",
    "--cycles",
    2,
    "--every",
    "2h",
]


def run(spillway, *words, out="out.nc", **settings):
    result = spillway.summary(*words, "--out", out, "--force", **settings)["result"]
    return xr.load_dataset(out), result


@pytest.mark.parametrize(
    ("case", "field", "size"),
    [
        (["williamson6", "--resolution", 5, "--perturbation-length", "800km"], "height", 30),
        (["thermal", "--grid", "24x6x16", "--perturbation", 0.5], "theta_perturbation", 0.5),
        (["supercell", "--grid", "12x10x12", "--tile", "4K"], "theta_perturbation", 0.1),
        (["heat", "--grid", "8x9x10"], "temperature", 0.1),
    ],
)
def test_perturbed_members_with_their_mean_and_spread(spillway, case, field, size):
    frames, result = run(spillway, "simulate", *case, "--members", 6, "--steps", 3)
    assert frames[field].dims[:2] == ("member", "time")
    assert np.sqrt(frames[field][:, 0].var("member", ddof=1).mean()) == pytest.approx(size, rel=0.1)
    for name in (name for name in frames if "member" in frames[name].dims):
        members = frames[name].astype("f8")
        np.testing.assert_allclose(frames[f"{name}_mean"], members.mean("member"), rtol=1e-6, atol=1e-20)
        np.testing.assert_allclose(frames[f"{name}_spread"], members.std("member", ddof=1), rtol=1e-6, atol=1e-20)
    assert result["scores"][0]["spread"] > 0


@pytest.mark.parametrize("case", [["supercell", "--grid", "12x10x12"], ["thermal", "--grid", "24x16"]])
def test_each_member_of_a_file_runs_as_it_would_alone(spillway, case):
    first, _ = run(spillway, "simulate", *case, "--members", 3, "--steps", 2, out="first.nc")
    later = ["simulate", "atmosphere", "--steps", 3, "--dt", 0.5]
    frames, _ = run(spillway, *later, "--init", "first.nc", "--members", 3)
    alone, _ = run(spillway, *later, "--init", "first.nc", "--member", 2, out="alone.nc")
    for name in ("theta_perturbation", "u", "w"):
        np.testing.assert_array_equal(frames[name][2], alone[name])
    assert "holds 3 members" in spillway.run(*later, "--init", "first.nc").stderr
    assert "holds 3 members" in spillway.run(*later, "--init", "first.nc", "--members", 4).stderr
    for member in range(3):
        first.isel(member=member).to_netcdf(f"m{member}.nc")
    xr.testing.assert_identical(run(spillway, *later, "--init", "m?.nc", "--members", 3, out="files.nc")[0], frames)


def expected_scores(members, truth, weights):
    members, truth = members.astype("f8"), truth.astype("f8")
    crps = (
        abs(members - truth).mean("member")
        - abs(members - members.rename(member="other")).mean(["member", "other"]) / 2
    )
    squares = {"rmse": (members.mean("member") - truth) ** 2, "spread": members.var("member", ddof=1)}
    return {name: float(own.weighted(weights).mean()) ** 0.5 for name, own in squares.items()} | {
        "crps": float(crps.weighted(weights).mean())
    }


def test_scores_against_another_run(spillway):
    truth, _ = run(spillway, *FORECAST[:4], "--until", "9h", "--every", "3h", "--variables", "u", out="truth.nc")
    frames, result = run(spillway, *FORECAST, "--every", "3h", "--verify", "truth.nc", "--tile", "4K")
    assert [(score.pop("variable"), score.pop("lead_hours")) for score in result["scores"]] == [
        ("u", 3),
        ("u", 6),
        ("u", 9),
    ]
    assert result["scores"][1] == pytest.approx(
        expected_scores(frames.u[:, 2], truth.u[2], np.cos(np.radians(truth.lat)))
    )


def test_a_forecast_from_ten_members_of_era5(spillway, shared):
    init = shared / "data/weather/era5_z500_20170101_3deg_10members.nc"
    words = ["simulate", "forecast", "--init", init, "--resolution", 3, "--until", "12h", "--dt", 300, "--verify", init]
    frames, result = run(spillway, *words, "--members", 10)
    alone, single = run(spillway, *words, "--member", 7, out="alone.nc")
    np.testing.assert_allclose(frames.height[7], alone.height, atol=0.01)
    assert result["scores"][0]["rmse"] == pytest.approx(single["verification"][0]["rmse"], rel=0.1)
    assert result["scores"][0]["spread"] < result["scores"][0]["crps"] < result["scores"][0]["rmse"]


def test_500_stations_bring_the_error_below_a_third(spillway):
    words = [
        "williamson5",
        "--resolution",
        5,
        "--stations",
        500,
        "--radius",
        "1500km",
        "--inflation",
        1.05,
        "--cycles",
        10,
    ]
    frames, result = run(spillway, "assimilate", *words, "--mean-only", "--plot", "errors.png")
    assert (result["members"], len(result["cycles"]), frames.sizes["time"], "height" in frames) == (20, 10, 11, False)
    assert result["rmse"] < result["free_rmse"] / 3
    assert 0.7 < result["spread"] / result["rmse"] < 1.5


def test_a_cycle_is_a_forecast_and_then_the_letkf(spillway):
    shared = [*FORECAST[1:6], "--precision", "f64", "--tile", "4K"]
    background = run(spillway, "simulate", *shared, "--until", "6h", out="free.nc")[0].height[:, -1]
    table = stations(60, lat=(-85, 85), lon=(0, 360))
    table = table.assign(value=interpolated(background, table)[0] + table.value - 100, time="2000-01-01 07:00")
    pd.concat([table, table[:7].assign(time="2000-01-01 09:01")]).to_csv("obs.csv", index=False)
    frames, result = run(spillway, "assimilate", *shared, "--obs", "obs.csv", "--radius", "2000km", "--cycles", 1)
    assert (result["observations"]["used"], result["observations"]["other_times"]) == (60, 7)
    weights = weights_of(background, table, 2000)
    expected = letkf.analyse(background.values, interpolated(background, table), table.value, table.sd.values, weights)
    np.testing.assert_allclose(frames.height[:, -1], expected, rtol=0, atol=1e-7)


def test_a_cycled_forecast_takes_its_own_level_and_warns_of_other_units(spillway, shared):
    stations().assign(value=55000, time="2017-01-01 01:00", level=[500, 850] * 20).to_csv("obs.csv", index=False)
    init = ["--init", shared / "data/weather/era5_z500_20170101_3deg.nc", "--resolution", 10, "--members", 3]
    done = spillway.run(
        "assimilate", "forecast", *init, "--obs", "obs.csv", "--radius", 9, "--every", "1h", "--cycles", 1
    )
    assert "20 off the grid" in done.stdout
    assert "see that they are in its units (m)" in done.stderr


def test_observed_winds_correct_the_winds(spillway):
    truth = run(spillway, *FORECAST[:6], "--until", "6h", "--seed", 1, out="truth.nc")[0].isel(time=-1)
    table = stations(300, lat=(-85, 85), lon=(0, 360)).assign(sd=0.1, time=21600)
    pd.concat([table.assign(variable=name, value=interpolated(truth[name], table)[0]) for name in "uv"]).to_csv(
        "obs.csv", index=False
    )
    words = ["assimilate", *FORECAST[1:4], "--obs", "obs.csv", "--radius", "1500km", "--cycles", 1]
    frames, _ = run(spillway, *words)
    free, _ = run(spillway, *FORECAST[:4], "--members", 20, "--until", "6h", out="free.nc")
    for name in "uv":
        errors = [float((own[f"{name}_mean"][-1] - truth[name][0]).std()) for own in (frames, free)]
        assert errors[0] < errors[1] / 2


@pytest.mark.parametrize("job", [FORECAST, CYCLES], ids=["forecast", "cycles"])
class TestTheSameBits:
    @pytest.fixture
    def whole(self, spillway, job):
        return run(spillway, *job, "--device", "cpu", out="whole.nc")[1]

    def test_under_the_least_budget(self, spillway, job, whole):
        least = spillway.summary(*job, "--device", "cpu", "--out", "out.nc", "--dry-run")["result"]["min_ram"]
        assert run(spillway, *job, "--device", "cpu", "--ram", least, "--threads", 1)[1] == whole
        assert_same_frames("out.nc", "whole.nc")

    def test_on_two_ranks(self, spillway, has_mpi, job, whole):
        assert run(spillway, *job, "--device", "cpu", "--threads", 1, wrapper=mpirun(2))[1] == whole
        assert_same_frames("out.nc", "whole.nc")

    def test_after_stops(self, spillway, job, whole):
        words = [*job, "--device", "cpu", "--out", "out.nc", "--resume"]
        stops = 0
        while stops < 6 and spillway.run(*words, "--max-time", "0.001s").returncode == 75:
            stops += 1
        assert "--seed was" in spillway.run(*words, "--seed", 1).stderr
        assert (stops, spillway.summary(*words)["result"]) == (6, whole)
        assert_same_frames("out.nc", "whole.nc")


def test_cycles_on_the_emulated_gpu(spillway, emulator):
    words = [*CYCLES, "--every", "20min"]
    expected, result = run(spillway, *words, "--device", "cpu", out="cpu.nc")
    found, on_gpu = run(
        spillway,
        *words,
        "--device",
        "cuda",
        "--gpu-memory",
        "explicit",
        "--vram",
        "256K",
        wrapper=emulator("--seed", 2),
    )
    xr.testing.assert_allclose(found, expected, rtol=1e-6, atol=1e-4)
    assert on_gpu["crps"] == pytest.approx(result["crps"], rel=1e-4)
