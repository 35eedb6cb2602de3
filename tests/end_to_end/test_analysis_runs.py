"""An analysis has the same bits under any budget, on ranks, after a stop, in any format and from Python."""

import numpy as np
import pytest
import spillway as sw
import xarray as xr
from ensembles import analyse, ensemble, stations
from ranks import mpirun
from test_budgets import ALLOWANCE, peak_mib

JOB = [
    "assimilate",
    "--ensemble",
    "members.nc",
    "--obs",
    "obs.csv",
    "--radius",
    "700km",
    "--inflation",
    "1.05",
    "--tile",
    "4K",
]


@pytest.fixture
def whole(spillway):
    field = ensemble(5, {"lat": np.linspace(-88, 88, 45), "lon": np.arange(0.0, 360, 8)}, dtype="f4")
    return analyse(spillway, field, stations(1500), *JOB[5:], "--device", "cpu", out="whole.nc")


def assert_same(summary, whole):
    assert summary["result"] == whole[1]
    xr.testing.assert_identical(xr.load_dataset("out.nc"), whole[0])


def test_ten_times_the_budget_is_read_twice(spillway):
    field = ensemble(16, {"lat": np.linspace(-90, 90, 721), "lon": np.arange(0, 360, 0.25)}, dtype="f4")
    for member in field:
        member.to_netcdf(f"member{int(member.member)}.nc")
    stations(2000).to_csv("obs.csv", index=False)
    job = ["assimilate", "--ensemble", "member*.nc", "--obs", "obs.csv", "--radius", "100km", "--device", "cpu"]
    scarce = spillway.summary(*job, "--ram", field.nbytes // 10, "--out", "out.nc")
    ample = spillway.summary(*job, "--threads", 1, "--out", "whole.nc")
    assert_same(scarce, (xr.load_dataset("whole.nc"), ample["result"]))
    assert scarce["memory"]["disk_written"] < 1.01 * field.nbytes  # Nothing but the result.
    assert scarce["memory"]["disk_read"] < 2 * field.nbytes * (1 + 4096 / 28800) + 2e6  # In whole pages, and headers.
    forecast = spillway.summary(*job, "--ram", field.nbytes // 10, "--out", "dry.nc", "--dry-run")
    assert forecast["memory"]["disk_read"] == pytest.approx(scarce["memory"]["disk_read"], rel=0.1)
    least = forecast["result"]["min_ram"]
    assert spillway.run(*job, "--ram", least - 1, "--out", "dry.nc").returncode == 2
    assert (
        peak_mib(spillway.binary, *job, f"--ram={least}", "--out", "least.nc", "--quiet") <= (least >> 20) + ALLOWANCE
    )


def test_on_three_ranks(spillway, has_mpi, whole):
    assert_same(spillway.summary(*JOB, "--device", "cpu", "--threads", 1, "--out", "out.nc", wrapper=mpirun(3)), whole)


def test_after_two_stops(spillway, whole):
    job = [*JOB, "--device", "cpu", "--out", "out.nc", "--resume"]
    for _ in range(2):
        assert spillway.run(*job, "--max-time", "0.001s").returncode == 75
    stations(1500, seed=5).to_csv("other.csv", index=False)
    assert "--obs was" in spillway.run(*job, "--obs", "other.csv").stderr
    assert_same(spillway.summary(*job, "--ram", "2M"), whole)


@pytest.mark.parametrize("memory", ["explicit", "managed"])
def test_on_the_emulated_gpu(spillway, emulator, whole, memory):
    small = ["--vram", "256K"] if memory == "explicit" else []
    summary = spillway.summary(
        *JOB, "--device", "cuda", "--gpu-memory", memory, *small, "--out", "out.nc", wrapper=emulator("--seed", 1)
    )
    assert summary["result"]["observations"] == whole[1]["observations"]
    np.testing.assert_array_max_ulp(xr.load_dataset("out.nc").z.values, whole[0].z.values, 1)


def test_other_formats(spillway, whole):
    job = [*JOB, "--device", "cpu"]
    spillway.summary(*job, "--out", "out.zarr")
    spillway.summary(*job, "--out", "out.npy")
    spillway.summary(*job, "--out", "out.nc:analysed", "--compression", "zstd", "--chunks", "2,10,10")
    for found in (xr.open_zarr("out.zarr").z, np.load("out.npy"), sw.open("out.nc:analysed")):
        np.testing.assert_array_max_ulp(np.asarray(found), whole[0].z.values, 1)


def test_from_python(whole):
    field, table = xr.load_dataarray("members.nc"), stations(1500)
    options = {"radius": "700km", "inflation": 1.05, "tile": "4K", "device": "cpu", "out": "out.nc", "force": True}
    for given in ({"ensemble": field, "obs": table}, {"ensemble": ["members.nc:z"], "obs": dict(table, variable="z")}):
        assert sw.assimilate(**given, **options) == whole[1]
        xr.testing.assert_identical(xr.load_dataset("out.nc").z, whole[0].z)
    assert sw.assimilate("lorenz63", method="etkf", cycles=50, device="cpu")["status"] == "tracking"
