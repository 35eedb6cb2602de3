"""spillway run."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from conftest import ROOT

EXAMPLES = ROOT / "apps/examples/batch"
CHAIN = """
[defaults]
command = "compute"
device = "cpu"

[jobs.total]
expression = "sum(a)"
inputs = { a = "{scale.out}" }

[jobs.scale]
expression = "-a * {factor}"
inputs.a = "{copy.out}"
out = "scaled.npy"
sweep.factor = [2, 3]
rank-by = "ram_budget"

[jobs.copy]
command = "convert"
array = "a.npy"
out = "copy.h5:a"

[jobs.apart]
command = "stats"
array = "b.npy"
"""


def states(done):
    return {job["name"]: job["state"] for job in json.loads(done.stdout)["result"]["jobs"]}


@pytest.fixture
def chain(spillway):
    """Runs a file in another folder."""
    Path("my jobs").mkdir()
    Path("my jobs/jobs.toml").write_text(CHAIN)
    np.save("my jobs/a.npy", np.arange(5.0))
    np.save("my jobs/b.npy", np.arange(3.0))
    return lambda *options: spillway.run("run", "my jobs/jobs.toml", "--json", *options)


def test_the_manuals_file_runs_and_picks_up_where_it_stopped(spillway, shared):
    text = re.search(r"```toml\n(.*?)```", (ROOT / "docs/batch.md").read_text(), re.DOTALL)[1]
    assert text == (EXAMPLES / "mnist.toml").read_text()
    Path("jobs.toml").write_text(text)
    for file in (shared / "data/mnist").iterdir():
        Path(file.name).symlink_to(file)

    with subprocess.Popen([spillway.binary, "run", "jobs.toml"], stderr=subprocess.PIPE, text=True) as process:
        beginnings = (line for line in process.stderr if line.startswith("model:"))
        next(beginnings), next(beginnings)
        process.terminate()
        process.stderr.read()
    assert process.returncode == 75

    result = spillway.summary("run", "jobs.toml")["result"]
    jobs = result["jobs"]
    assert [job["state"] for job in jobs] == ["skipped"] * 2 + ["done"] * 4
    assert jobs[2]["summary"]["result"]["resumed_from_step"] > 0
    ranked = [jobs[index] for index in result["rankings"]["fit"]["indices"]]
    assert [job["score"] for job in ranked] == sorted((job["score"] for job in jobs[1:5]), reverse=True)
    best = ["predict", ranked[0]["out"], "--x", "t10k-images-idx3-ubyte.gz"]
    assert spillway.run(*best).stdout == Path("work/labels.csv").read_text()
    assert jobs[5]["summary"]["result"]["accuracy"] > 0.95
    assert re.search(r"\n1 +0.003 +128 ", spillway.run("run", "jobs.toml").stdout)


def test_a_random_sweep_keeps_its_points_when_it_grows_and_a_run_is_extended(spillway):
    shutil.copy(EXAMPLES / "viscosity.toml", "jobs.toml")
    first = spillway.summary("run", "jobs.toml")["result"]["jobs"]
    viscosities = {float(job["values"]["viscosity"]) for job in first[:6]}
    assert len(viscosities) == 6
    assert 20 <= min(viscosities) < max(viscosities) <= 300
    Path("jobs.toml").write_text(Path("jobs.toml").read_text().replace("samples = 6", "samples = 7"))
    assert list(states(spillway.run("run", "jobs.toml", "--json")).values()) == ["skipped"] * 6 + ["done"] * 2
    Path("jobs.toml").write_text(Path("jobs.toml").read_text().replace("every = 300", "every = 300\nuntil = 960"))
    (extended,) = spillway.summary("run", "jobs.toml", "--index", 0)["result"]["jobs"]
    assert extended["summary"]["result"]["resumed_from_step"] == first[0]["summary"]["result"]["steps"]
    Path(extended["out"]).unlink()
    (again,) = spillway.summary("run", "jobs.toml", "--index", 0)["result"]["jobs"]
    assert again["summary"]["result"]["resumed_from_step"] == 0


def test_a_failure_stops_only_what_needs_it(chain):
    Path("my jobs/a.npy").rename("a.npy")
    failed = chain()
    assert failed.returncode == 1
    assert list(states(failed).values()) == ["blocked", "blocked", "blocked", "failed", "done"]
    Path("a.npy").rename("my jobs/a.npy")
    assert list(states(chain()).values()) == ["done"] * 4 + ["skipped"]
    np.testing.assert_array_equal(np.load("my jobs/scaled-factor-3.npy"), np.arange(5.0) * -3)


def test_only_what_has_changed_runs_again(chain):
    chain()
    Path("my jobs/jobs.toml").write_text(CHAIN.replace('device = "cpu"', 'ram = "64M"'))
    assert set(states(chain()).values()) == {"skipped"}
    Path("my jobs/scaled-factor-2.npy").unlink()
    assert list(states(chain()).values()) == ["done", "done", "skipped", "skipped", "skipped"]
    Path("my jobs/jobs.toml").write_text(CHAIN.replace("sum(a)", "max(a)"))
    assert list(states(chain()).values()) == ["done"] + ["skipped"] * 4


def test_a_file_that_no_job_wrote_is_never_replaced_unasked(chain):
    Path("my jobs/copy.h5").write_text("precious")
    assert [states(chain())["copy"] for _ in range(2)] == ["failed"] * 2
    assert Path("my jobs/copy.h5").read_text() == "precious"
    assert states(chain("--force", "--only", "copy")) == {"copy": "done"}


def test_a_job_that_failed_has_no_claim_on_its_output(chain):
    Path("my jobs/a.npy").rename("a.npy")
    chain()
    Path("a.npy").rename("my jobs/a.npy")
    Path("my jobs/copy.h5").write_text("precious")
    assert states(chain())["copy"] == "failed"


def test_a_time_limit_lets_each_run_do_one_job_at_least(chain):
    assert [chain("--max-time", 0).returncode for _ in range(5)] == [75] * 4 + [0]


def test_the_tasks_of_an_array_run_each_job_once(spillway, chain):
    assert set(states(chain("--list")).values()) == {"waiting"}
    command = [spillway.binary, "run", "my jobs/jobs.toml", "--json", "--quiet", "--index"]
    tasks = [subprocess.Popen([*command, str(index)], stdout=subprocess.PIPE) for index in range(5)]
    jobs = [job for task in tasks for job in json.loads(task.communicate(timeout=60)[0])["result"]["jobs"]]
    assert sorted(job["index"] for job in jobs if job["state"] == "done") == list(range(5))
    assert "from 0 to 4" in chain("--index", 5).stderr


@pytest.mark.parametrize(
    ("right", "wrong", "parts"),
    [
        ('array = "b.npy"', 'aray = "b.npy"', ["line 24", "'aray'", "did you mean 'array'"]),
        ('device = "cpu"', 'devise = "cpu"', ["line 4", "did you mean 'device'"]),
        ('device = "cpu"', 'ram = "lots"', ["line 4", "--ram"]),
        ('device = "cpu"', "seed = [1, 2]", ["line 4", "sweep.seed"]),
        ('device = "cpu"', "device = cpu", ["line 4", "not TOML"]),
        ("[defaults]", "version = 2\n[defaults]", ["version 2", "update"]),
        ("[jobs.apart]", '[jobs."../apart"]', ["line 22", "cannot name a job"]),
        ('"stats"', '"stat"', ["line 23", "did you mean 'stats'"]),
        ('array = "b.npy"', "", ["line 22", "needs the key array"]),
        ("{copy.out}", "{copy.otu}", ["line 12", "did you mean 'copy.out'"]),
        ('array = "a.npy"', 'array = "a.npy"\nneeds = "total"', ["circle"]),
        ('array = "a.npy"', 'array = "a.npy"\nneeds = ["aprt"]', ["did you mean 'apart'"]),
        ("[2, 3]", "{ min = 2, max = 3.0 }", ["line 10", "not both whole", "samples"]),
        ("[2, 3]", "{ min = 2, max = 3, log = true }", ["line 10", "logarithmic", "samples"]),
        ("[2, 3]", "{ min = 0, max = 1_000_000_000_000 }", ["line 10", "more than 10000"]),
        ("{scale.out}", "{scale.*.factor}", ["line 8", "JOB.*.out"]),
        ("{scale.out}", "{apart.*.out}", ["line 8", "names nothing"]),
        ('"sum(a)"', '"sum(a)"\nout = "copy.h5:b"', ["both write copy.h5"]),
    ],
)
def test_a_mistake_is_named_before_anything_runs(chain, right, wrong, parts):
    Path("my jobs/jobs.toml").write_text(CHAIN.replace(right, wrong))
    refused = chain()
    assert refused.returncode == 2
    assert refused.stderr.count("\n") == 1
    for part in parts:
        assert part in refused.stderr
    assert len(list(Path("my jobs").iterdir())) == 3


GATHERING = """
[jobs.all]
command = "compute"
expression = "a"
inputs.a = "{part.*.out}"
out = "all.npy"

[jobs.part]
command = "compute"
expression = "a * {k}"
inputs.a = "in{k}.npy"
out = "parts [old]/part.h5:a"
sweep.k = { min = -1, max = 2 }
rank-by = "seconds"
"""


@pytest.fixture
def gathering(spillway):
    Path("my jobs").mkdir()
    for k in range(-1, 3):
        np.save(f"my jobs/in{k}.npy", np.ones((1, 2)))

    def run(text=GATHERING, folder="my jobs"):
        Path(folder, "jobs.toml").write_text(text)
        return spillway.run("run", f"{folder}/jobs.toml", "--json")

    return run


def test_a_job_gathers_just_the_present_trials_in_their_order(gathering):
    first = gathering()
    assert set(states(first)) == {"part.k--1", "part.k-0", "part.k-1", "part.k-2", "all"}
    assert np.load("my jobs/all.npy")[:, 0].tolist() == [-1, 0, 1, 2]
    assert re.findall(r"\[=* *\] +(\d+)%.* left", first.stderr) == ["20", "40", "60", "80"]
    Path("my jobs").rename("moved")
    assert set(states(gathering(folder="moved")).values()) == {"skipped"}
    fewer = gathering(GATHERING.replace("{ min = -1, max = 2 }", "[2, -1]"), "moved")
    assert states(fewer) == {"part.k-2": "skipped", "part.k--1": "skipped", "all": "done"}
    assert np.load("moved/all.npy")[:, 0].tolist() == [2, -1]
    gathering(GATHERING.replace("min = -1", "min = 2"), "moved")
    assert np.load("moved/all.npy").tolist() == [[2, 2]]


def test_nothing_is_gathered_until_every_trial_has_worked(gathering):
    Path("my jobs/in1.npy").rename("aside.npy")
    partial = gathering()
    assert (partial.returncode, states(partial)["all"], Path("my jobs/all.npy").exists()) == (1, "blocked", False)
    Path("aside.npy").rename("my jobs/in1.npy")
    assert [name for name, state in states(gathering()).items() if state == "done"] == ["all", "part.k-1"]
    assert len(np.load("my jobs/all.npy")) == 4


def test_simulations_are_gathered_as_members(spillway):
    Path("jobs.toml").write_text("""
        [jobs.runs]
        command = "simulate"
        case = "density-current"
        grid = "32x8"
        until = 30
        out = "run.nc"
        sweep.viscosity = { min = 74, max = 76 }

        [jobs.spread]
        command = "compute"
        expression = "std(w, member)"
        inputs.w = "{runs.*.out}:w"
        out = "spread.npy"
    """)
    spillway.summary("run", "jobs.toml")
    members = [xr.load_dataset(f"run-viscosity-{viscosity}.nc").w for viscosity in (74, 75, 76)]
    expected = np.std(members, axis=0, dtype=float)
    assert expected.max() > 0
    np.testing.assert_allclose(np.load("spread.npy"), expected, atol=1e-4 * expected.max())
