"""A storm's files, and that no way of running it changes a bit of them."""

import random
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from conftest import need
from ranks import mpirun
from storms import SERIES, SMALL, bits_of, frames_of, load

JOB = [*SMALL, *SERIES, "--until", 60]
FLAT = ["simulate", "moist-bubble", "--grid", "30x50", "--microphysics", "kessler", "--until", 40, "--viscosity", 20]


def run(spillway, stem, *options, job=JOB, **named):
    return spillway.summary(*job, "--out", f"{stem}.nc", "--force", *options, **named)


@pytest.mark.parametrize("precision", ["f32", "f64"])
def test_the_budget_and_the_cut_change_no_bit(spillway, precision):
    job = [*JOB, "--precision", precision, "--device", "cpu"]
    run(spillway, "ample", job=job)
    assert load("ample.nc").rainfall_amount.max() > 0
    for options in (["--tile", "1K", "--steps-per-pass", 3], ["--tile", "60K", "--threads", 1], ["--ram", "640K"]):
        memory = run(spillway, "other", *options, job=job)["memory"]
        assert bits_of("other") == bits_of("ample"), options
    assert memory["ram_peak"] <= 640 << 10 < memory["disk_read"]


def test_a_flat_storm_spills_too(spillway):
    ample = frames_of(spillway, *FLAT)
    assert run(spillway, "scarce", "--ram", "200K", job=FLAT)["memory"]["disk_read"] > 0
    xr.testing.assert_identical(load("scarce.nc"), ample)


@pytest.mark.usefixtures("has_mpi")
def test_ranks_change_no_bit(spillway):
    long = [*JOB, "--grid", "7x200x6", "--domain", "7x200x6km", "--until", 18, "--slice", "y=150km"]
    for job, ranks, options in [(JOB, 2, []), (long, 3, ["--tile", "1K", "--checkpoint-every", 2])]:
        alone = run(spillway, "alone", job=job)["result"]
        together = run(spillway, "together", "--threads", 1, *options, job=job, wrapper=mpirun(ranks))["result"]
        assert bits_of("together") == bits_of("alone")
        assert together["water_drift"] == alone["water_drift"]
    expected = frames_of(spillway, *FLAT)
    run(spillway, "flat", "--threads", 1, job=FLAT, wrapper=mpirun(2))
    xr.testing.assert_identical(load("flat.nc"), expected)


@pytest.mark.parametrize(("mode", "precision"), [("explicit", "f32"), ("managed", "f64")])
def test_a_small_card_gives_the_bits_of_the_cpu(spillway, emulator, mode, precision):
    job = [*JOB, "--precision", precision, "--until", 18]
    run(spillway, "cpu", "--device", "cpu", job=job)
    scarce = ["--vram", "700K"] if mode == "explicit" else ["--tile", "100K"]
    summary = run(spillway, "gpu", "--device", "cuda", "--gpu-memory", mode, *scarce, job=job, wrapper=emulator())
    assert bits_of("gpu") == bits_of("cpu")
    assert mode == "managed" or summary["memory"]["to_device"] > 5 * summary["result"]["state_bytes"]
    flat = [*FLAT, "--precision", precision, "--steps", 2, "--tile", "8K"]
    run(spillway, "flat", "--device", "cuda", "--gpu-memory", mode, job=flat, wrapper=emulator())
    xr.testing.assert_identical(load("flat.nc"), frames_of(spillway, *flat, "--device", "cpu"))


def test_kills_change_no_bit(spillway):
    job = [*JOB, "--until", 240, "--device", "cpu"]
    calm = run(spillway, "calm", job=job)["result"]
    resumed = [*job, "--out", "killed.nc", "--resume", "--checkpoint-every", 3]
    chance, checkpoint, hits = random.Random(0), Path("killed.nc.checkpoint/checkpoint.spillway"), 0
    for _ in range(4):
        before = checkpoint.exists() and checkpoint.stat().st_mtime_ns
        command = [spillway.binary, *map(str, resumed), "--quiet", "--ram", chance.choice(["700K", "1G"])]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
            while before == (checkpoint.exists() and checkpoint.stat().st_mtime_ns) and process.poll() is None:
                time.sleep(0.001)
            time.sleep(chance.uniform(0, 0.02))
            process.kill()
        hits += process.returncode == -signal.SIGKILL
    result = spillway.summary(*resumed, "--checkpoint-every", 100)["result"]
    assert hits > 0
    assert result["resumed_from_step"] >= 3
    assert bits_of("killed") == bits_of("calm")
    assert result["water_drift"] == calm["water_drift"]
    assert not [*Path().rglob("*frames-from-*"), *Path().rglob(".spillway-*")]


def test_a_longer_run_extends_every_file_and_another_is_refused(spillway):
    run(spillway, "whole", "--until", 120)
    run(spillway, "parts")
    for change in (["--bubble", "warming=1"], ["--slice", "z=8km"], ["--sponge", "1km"], ["--tracer", "2:3km"]):
        done = spillway.run(*JOB, *change, "--out", "parts.nc", "--resume", "--until", 120)
        assert (done.returncode, change[0] in done.stderr) == (2, True), done.stderr
    spillway.summary(*JOB, "--out", "parts.nc", "--resume", "--until", 120, "--domain", "13000x22000x9000")
    assert bits_of("parts") == bits_of("whole")


def test_slices_are_parts_of_the_frames(spillway):
    result = run(spillway, "storm")["result"]
    assert result["other_files"] == ["storm-x.nc", "storm-y.nc", "storm-z.nc", "storm-statistics.nc"]
    frames = load("storm.nc").sel(time=[0, 60])
    for axis, places in {"x": [5500], "y": [2500, 20500], "z": [500, 3500]}.items():
        slices = load(f"storm-{axis}.nc")
        assert list(slices.time) == [0, 12, 24, 36, 48, 60]
        xr.testing.assert_identical(
            slices.sel(time=[0, 60]), frames.sel({axis: places}).assign_attrs(sliced_along=axis)
        )
    assert "z = 500" in spillway.summary("render", "storm-z.nc:w", "--out", "w.png")["result"]["title"]
    assert frames.rainfall_amount.dims == ("time", "y", "x")
    assert load("storm-statistics.nc").sizes == {"time": 11}


@pytest.mark.parametrize(
    ("case", "cut", "chosen", "field"),
    [
        (FLAT[1:], "z=2km,9.9km", {"z": [1900, 9900]}, "w"),
        (["thermal", "--grid", "20x10", "--steps", 5], "x=10.2km", {"x": [10500]}, "w"),
        (["williamson6", "--resolution", 10, "--steps", 3], "lon=-14,12", {"lon": [10, 350]}, "height"),
    ],
)
def test_every_model_has_slices_and_statistics(spillway, case, cut, chosen, field):
    frames = frames_of(spillway, "simulate", *case, "--variables", "all", "--slice", cut, "--statistics-every", "1d")
    xr.testing.assert_equal(load(f"frames-{cut.split('=')[0]}.nc"), frames.sel(chosen))
    greatest = frames[field].max(frames[field].dims[1:])
    np.testing.assert_allclose(load("frames-statistics.nc")[f"{field}_max"], greatest, rtol=0.05)


def test_a_run_may_keep_slices_alone_and_overwrites_nothing(spillway):
    job = [*SMALL, "--steps", 2, "--variables", "none", "--slice", "z=1km", "--slice-variables", "qr", "--out", "a.nc"]
    Path("a-z.nc").write_text("mine")
    assert "a-z.nc" in spillway.run(*job).stderr
    assert sorted(path.name for path in Path().iterdir()) == ["a-z.nc"]
    spillway.summary(*job, "--force")
    assert [[name for name in load(file) if "sounding" not in name] for file in ("a.nc", "a-z.nc")] == [[], ["qr"]]


def test_a_storm_that_blows_up_keeps_the_sound_frames_of_every_file(spillway):
    job = ["simulate", "supercell", "--grid", "32x120", "--domain", "6.4x12km", "--viscosity", 0, "--dt", 4.5]
    job += ["--bubble", "radius=2km,warming=30", "--every", 9, "--slice", "z=1km", "--statistics-every", 9]
    done = spillway.run(*job, "--out", "a.nc")
    assert (done.returncode, "no longer finite" in done.stderr) == (1, True), done.stderr
    files = [load(f"a{suffix}.nc") for suffix in ("", "-z", "-statistics")]
    assert len({file.sizes["time"] for file in files}) == 1
    assert all(np.isfinite(field).all() for field in files[0].values())


def test_thousands_of_slices_keep_the_budget(spillway):
    job = ["simulate", "supercell", "--grid", "4x4x4", "--dt", 5, "--steps", 1500, "--ram", "2M", "--threads", 1]
    job += ["--every", 5, "--statistics-every", 5, "--slice", "z=1km", "--slice", "y=1km", "--checkpoint-every", 1400]
    spillway.summary(*job, "--out", "a.nc", "--device", "cpu", wrapper=[need("time"), "-f", "%M", "-o", "rss"])
    assert int(Path("rss").read_text()) <= (2 + 64) << 10


def test_a_dry_run_counts_the_slices_and_writes_nothing(spillway):
    job = ["simulate", "supercell", "--grid", "64x64x16", "--slice", "z=1km", "--slice-every", 60, "--out", "a.nc"]
    job += ["--until", 600, "--variables", "none", "--checkpoint-every", "never"]
    forecast = spillway.summary(*job, "--dry-run", "--assume-gpu", "24G")["result"]
    assert not list(Path().iterdir())
    assert forecast["launches"] > 0
    assert forecast["output_bytes"] == 11 * 16 * 64 * 64 * 4
