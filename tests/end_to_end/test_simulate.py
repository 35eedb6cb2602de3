import re
import shutil
import subprocess
import sys

import netCDF4
import numpy as np
import pytest
import xarray as xr
from conftest import ROOT


def test_the_coarse_validation_cases_are_within_their_limits():
    command = [sys.executable, ROOT / "scripts/bench/validate.py", "--quick", "--device", "cpu"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.count("\n") > 50


@pytest.mark.parametrize(
    ("case", "grid", "dimensions", "units"),
    [
        ("thermal", "20x10", ("z", "x"), {"theta_perturbation": "K", "u": "m s-1", "w": "m s-1", "density": "kg m-3"}),
        ("gravity-wave", "12x5x6", ("z", "y", "x"), {"v": "m s-1", "x": "m", "y": "m", "z": "m"}),
        ("williamson5", "24x12", ("lat", "lon"), {"height": "m", "vorticity": "s-1", "lat": "degrees_north"}),
        ("heat", "6x5x4", ("z", "y", "x"), {"temperature": "degC"}),
    ],
)
def test_xarray_opens_the_output(spillway, case, grid, dimensions, units):
    spillway.summary("simulate", case, "--grid", grid, "--until", "2min", "--every", 60, "--out", "out.nc")
    frames = xr.load_dataset("out.nc")
    assert list(frames.time.values) == [np.datetime64(f"2000-01-01T00:0{minute}") for minute in range(3)]
    assert {name: frames[name].units for name in units} == units
    for field in frames.data_vars.values():
        assert field.dims == ("time", *dimensions)
        assert field.shape[:0:-1] == tuple(map(int, grid.split("x")))
        assert set(field.coords) == set(field.dims)


@pytest.mark.skipif(not shutil.which("ncdump"), reason="ncdump is not installed")
def test_ncdump_reads_the_header(spillway):
    spillway.summary("simulate", "williamson2", "--steps", 1, "--out", "out.nc")
    header = subprocess.check_output(["ncdump", "-h", "out.nc"], text=True)
    assert "float height(time, lat, lon)" in header
    assert ':Conventions = "CF-1.8"' in header


@pytest.mark.parametrize("cut", [[], ["--tile", "8KiB", "--steps-per-pass", 50]])
def test_a_run_that_blows_up_says_where_and_keeps_its_sound_frames(spillway, cut):
    spillway.summary("simulate", "rest", "--grid", "200x40", "--steps", 1, "--out", "start.nc")
    with netCDF4.Dataset("start.nc", "a") as file:
        file["theta_perturbation"][-1, 30, 150] = 900
    job = ["simulate", "atmosphere", "--init", "start.nc", "--until", "10min", "--dt", 0.3, "--every", 0.3, *cut]
    done = spillway.run(*job, "--quiet", "--out", "out.nc")

    assert done.returncode == 1
    found = re.search(
        r"error: \w+ is no longer finite at x = (\S+) m, z = (\S+) m, at the time .* \(step (\d+)\)", done.stderr
    )
    assert found, done.stderr
    assert abs(float(found[1]) - 15050) < 1000
    assert abs(float(found[2]) - 7625) < 2500
    frames = xr.load_dataset("out.nc")
    assert frames.sizes["time"] == int(found[3]) > 1
    assert np.isfinite(frames.density).all()


def test_a_full_disk_gives_one_message_and_no_file(spillway):
    job = ["simulate", "thermal", "--until", 100, "--every", 1, "--quiet", "--out", "out.nc"]
    done = spillway.run(*job, wrapper=["prlimit", "--fsize=1000000"])
    assert done.returncode == 1
    assert re.fullmatch(r"spillway: error: cannot write out.nc: .*\n", done.stderr)
    assert not list(spillway.folder.iterdir())


@pytest.mark.parametrize("mode", ["explicit", "managed"])
@pytest.mark.parametrize(
    ("case", "grid"), [("thermal", "64x600x32"), ("williamson5", "2048x1024"), ("heat", "128x128x400")]
)
def test_a_card_smaller_than_the_grid_gives_the_cpus_bits(spillway, emulator, mode, case, grid):
    card = 24 << 20
    job = ["simulate", case, "--grid", grid, "--steps", 3]
    wrapper = emulator("--vram", card, "--seed", 2, "--allow", "kernel-race")
    summary = spillway.summary(*job, "--device", "cuda", "--gpu-memory", mode, "--out", "gpu.nc", wrapper=wrapper)
    spillway.summary(*job, "--device", "cpu", "--out", "cpu.nc")

    assert summary["result"]["state_bytes"] > card
    xr.testing.assert_identical(xr.load_dataset("gpu.nc"), xr.load_dataset("cpu.nc"))
    report = emulator.report()
    assert report["launches"]["total"] > 30
    if mode == "managed":
        assert report["memory"]["peak_managed_bytes"] > card
        assert report["managed"]["demand_faulted_share"] < 0.01
        assert report["managed"]["evicted_bytes"] == 0


@pytest.mark.parametrize("ram", ["1GiB", "56MiB"])
@pytest.mark.parametrize(("case", "grid"), [("williamson5", "2048x2048"), ("heat", "96x250x768")])
def test_relayed_stages_give_the_bits_of_single_ones(spillway, case, grid, ram):
    job = ["simulate", case, "--grid", grid, "--steps", 11, "--device", "cpu", "--threads", 2]
    spillway.summary(*job, "--ram", ram, "--trace", "relayed.json", "--out", "relayed.nc")
    spillway.summary(*job, "--tile", "1MiB", "--trace", "single.json", "--out", "single.nc")

    assert "stencil relay" in (spillway.folder / "relayed.json").read_text()
    assert "stencil relay" not in (spillway.folder / "single.json").read_text()
    xr.testing.assert_identical(xr.load_dataset("relayed.nc"), xr.load_dataset("single.nc"))


def test_what_a_killed_run_leaves_is_removed_by_the_next_but_not_before(spillway):
    def hidden_files():
        return list(spillway.folder.glob(".spillway-partial-*"))

    command = [spillway.binary, "simulate", "rest", "--until", "1000d", "--threads", "1", "--out", "long.nc"]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as process:
        while not hidden_files():
            assert process.poll() is None
        spillway.summary("simulate", "rest", "--steps", 1, "--out", "first.nc")
        while_running = hidden_files()
        process.kill()
    assert len(while_running) == 1
    spillway.summary("simulate", "rest", "--steps", 1, "--out", "second.nc")
    assert not hidden_files()
