"""Array jobs go on from checkpoints, and divide their work among ranks, with the same bits."""

import re
import signal
import subprocess
import time
from pathlib import Path

import netCDF4
import numpy as np
import pytest
import spillway as sw
import xarray as xr
from archives import archive
from ranks import mpirun

EVERYTHING = (
    "anomaly = a.groupby('time.month') - a.groupby('time.month').nanmean(); hot = a.nanquantile(0.9, 'time');"
    "smooth = a.rolling(time=9, center=True).nanmean(); total = a.nancumsum('time'); spread = a.nanstd();"
    "middle = a.nanmedian(); peaks = a.resample(time='MS').nanmax(); gram = a[:, 5].T @ a[:, 4]"
)
SMALL = ["--device", "cpu", "--tile", "64KiB"]
JOB = ["compute", EVERYTHING, "a=t.nc:t", *SMALL]
STOPPED = 75
CHECKPOINT = Path("out.nc.checkpoint/arrays.spillway")


@pytest.fixture
def whole(spillway):
    archive(shape=(1000, 6, 60), dtype="f4").to_netcdf("t.nc")
    spillway.summary(*JOB, "--out", "whole.nc")


def assert_same_bits(path="out.nc"):
    with xr.open_dataset(path) as found, xr.open_dataset("whole.nc") as expected:
        xr.testing.assert_identical(found, expected)
    assert not CHECKPOINT.parent.exists()


def stop_once(spillway, *job, seconds="0.001", **more):
    """Gives the step at which it has stopped, and their number."""
    done = spillway.run(*job, "--out", "out.nc", "--resume", "--max-time", f"{seconds}s", **more)
    assert done.returncode == STOPPED, done.stderr
    assert not Path("out.nc").exists()
    return tuple(map(int, re.search(r"time limit after step (\d+) of (\d+)", done.stderr).groups()))


def test_a_job_that_stops_after_every_step_has_the_same_bits_under_changing_budgets(spillway, whole):
    _, steps = stop_once(spillway, *JOB)
    assert steps > 20
    for step in range(2, steps):
        assert stop_once(spillway, *JOB, *(["--ram", "6MiB"] if step % 2 else [])) == (step, steps)
    spillway.summary(*JOB, "--out", "out.nc", "--resume")
    assert_same_bits()


def test_what_has_been_read_is_not_read_again(spillway):
    np.save("a.npy", np.random.default_rng(0).random((200, 100000), dtype="f4"))
    job = ["compute", "a.std(0)[:5]", "a=a.npy", "--device", "cpu", "--tile", "1MiB"]
    everything = spillway.summary(*job, "--out", "whole.nc")["memory"]["disk_read"]
    step, steps = stop_once(spillway, *job)
    while step < steps - 1:
        step, _ = stop_once(spillway, *job)
    assert spillway.summary(*job, "--out", "out.nc", "--resume")["memory"]["disk_read"] < everything / 3
    assert_same_bits()


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
def test_a_job_resumes_after_a_signal(spillway, how):
    archive(shape=(1000, 6, 60), dtype="f4").to_netcdf("t.nc")
    job = [*JOB[:-1], "16KiB"]  # Hundreds of steps are still to come when the signal does.
    spillway.summary(*job, "--out", "whole.nc")
    command = [spillway.binary, *job, "--out", "out.nc", "--checkpoint-every", "1"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None and not CHECKPOINT.exists():
            time.sleep(0.001)
        process.send_signal(how)
    assert process.returncode == (STOPPED if how == signal.SIGTERM else -how)
    assert "add --resume" in spillway.run(*job, "--out", "out.nc").stderr
    spillway.summary(*job, "--out", "out.nc", "--resume")
    assert_same_bits()


def test_another_job_or_a_damaged_journal_is_refused(spillway):
    archive().to_netcdf("t.nc")
    job = ["compute", "a * 2", "a=t.nc:t", "--device", "cpu", "--tile", "4KiB"]
    stop_once(spillway, *job)

    def refusal(*changed):
        done = spillway.run(*changed, "--out", "out.nc", "--resume")
        assert done.returncode == 2
        return done.stderr

    assert "the expression was a * 2 and is now a * 3" in refusal(job[0], "a * 3", *job[2:])
    assert "--sel was" in refusal(*job, "--sel", "lat=0:60")
    archive(seed=1).to_netcdf("other.nc")
    assert "the input a was" in refusal(*job[:2], "a=other.nc:t", *job[3:])
    journal = CHECKPOINT.with_name("results.spillway")
    journal.write_bytes(b"\1" + journal.read_bytes()[1:])
    assert "has changed" in refusal(*job)
    journal.unlink()
    assert "missing or cut short" in refusal(*job)
    spillway.summary(*job, "--out", "out.nc", "--force")
    assert not CHECKPOINT.parent.exists()


def test_a_whole_file_is_converted_in_several_goes(spillway):
    xr.Dataset({"t": archive(), "u": archive(seed=1, dtype="f4")}).to_netcdf("t.nc")
    job = ["convert", "t.nc", "--device", "cpu", "--tile", "4KiB", "--sel", "lat=-30:60"]
    spillway.summary(*job, "--out", "whole.nc")
    stop_once(spillway, *job)
    stop_once(spillway, *job)
    spillway.summary(*job, "--out", "out.nc", "--resume")
    assert_same_bits()


def write_counts_with_a_late_gap():
    with netCDF4.Dataset("counts.nc", "w") as file:
        file.createDimension("x", 100000)
        file.createVariable("n", "i8", ["x"], fill_value=-1)[:] = np.r_[np.arange(99998), -1, 7]
    return ["compute", "a + 1", "a=counts.nc:n", "--device", "cpu", "--tile", "16KiB"]


@pytest.mark.parametrize("ranks", [1, 2])
def test_a_missing_integer_that_turns_up_after_a_checkpoint(spillway, request, ranks):
    wrapper = mpirun(ranks) if ranks > 1 and request.getfixturevalue("has_mpi") is None else ()
    job = write_counts_with_a_late_gap()
    spillway.summary(*job, "--out", "whole.nc")
    stop_once(spillway, *job)
    spillway.summary(*job, "--out", "out.nc", "--resume", "--checkpoint-every", 1, wrapper=wrapper)
    assert_same_bits()
    assert np.isnan(xr.load_dataarray("out.nc")[-2])


@pytest.mark.usefixtures("has_mpi")
@pytest.mark.parametrize("ranks", [2, 3])
def test_ranks_give_the_same_bits(spillway, whole, ranks):
    summary = spillway.summary(*JOB, "--out", "out.nc", "--ram", "6MiB", wrapper=mpirun(ranks))
    assert_same_bits()
    assert len(summary["ranks"]) == ranks


@pytest.mark.usefixtures("has_mpi")
@pytest.mark.parametrize("text", ["sqrt(a)", "a.mean()", "a.mean(0)", "a.quantile(0.9, 0)"])
def test_each_rank_reads_its_share(spillway, text):
    np.save("a.npy", np.random.default_rng(0).random((64, 65536), dtype="f4"))
    job = ["compute", text, "a=a.npy", "--device", "cpu"]
    spillway.summary(*job, "--out", "whole.nc")
    summary = spillway.summary(*job, "--out", "out.nc", wrapper=mpirun(2))
    assert_same_bits()
    assert 0.4 < summary["ranks"][1]["values"] / (64 * 65536) < 0.6
    planned = spillway.summary(*job, "--out", "out.nc", "--dry-run", "--ranks", 2)["result"]
    assert planned["ranks"] == 2


@pytest.mark.usefixtures("has_mpi")
def test_a_checkpoint_resumes_on_any_number_of_ranks(spillway, whole):
    for ranks in (2, 1, 3, 2):
        stop_once(spillway, *JOB, wrapper=mpirun(ranks))
    spillway.summary(*JOB, "--out", "out.nc", "--resume", "--checkpoint-every", 3, wrapper=mpirun(3))
    assert_same_bits()


def test_the_emulated_gpu_resumes(spillway, emulator):
    archive(shape=(1000, 4, 3)).to_netcdf("t.nc")
    text = "a.groupby('time.month') - a.groupby('time.month').nanmean()"
    job = ["compute", text, "a=t.nc:t", "--tile", "4KiB", "--device", "cuda", "--gpu-memory", "explicit"]
    spillway.summary(*job, "--out", "whole.nc", wrapper=emulator())
    for _ in range(2):
        stop_once(spillway, *job, wrapper=emulator())
    assert "--device was cuda" in spillway.run(*job[:5], "--device", "cpu", "--out", "out.nc", "--resume").stderr
    spillway.summary(*job, "--out", "out.nc", "--resume", wrapper=emulator())
    assert_same_bits()


def test_a_lazy_array_resumes_unless_it_is_another(spillway):
    a = sw.asarray(archive())
    options = {"device": "cpu", "tile": "4KiB"}
    a.shift(time=2, fill_value=5).nancumsum("time").save("whole.nc", **options)
    with pytest.raises(sw.Suspended):
        a.shift(time=2, fill_value=5).nancumsum("time").save("out.nc", max_time="0.001s", **options)
    with pytest.raises(sw.InputError, match="the checksum of the operations was"):
        a.shift(time=2, fill_value=6).nancumsum("time").save("out.nc", resume=True, **options)
    sw.asarray(archive()).shift(time=2, fill_value=5).nancumsum("time").save("out.nc", resume=True, **options)
    assert_same_bits()


def test_a_lazy_array_resumes_as_the_floats_that_an_early_gap_made_it(spillway):
    with netCDF4.Dataset("counts.nc", "w") as file:
        file.createDimension("x", 100000)
        file.createVariable("n", "i8", ["x"], fill_value=-1)[:] = np.r_[np.arange(3000), -1, np.arange(96999)]
    a = sw.open("counts.nc:n")
    options = {"device": "cpu", "tile": "4KiB"}
    a.save("whole.nc", **options)
    steps = []
    for _ in range(2):
        with pytest.raises(sw.Suspended) as stop:
            a.save("out.nc", resume=True, max_time="0.001s", **options)
        steps.append(int(re.search(r"after step (\d+)", str(stop.value))[1]))
    assert steps == [1, 2]
    a.save("out.nc", resume=True, **options)
    assert_same_bits()
