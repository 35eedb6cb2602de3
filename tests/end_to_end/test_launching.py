"""How ranks start, fail and stop."""

import json
import os
import shutil
import signal
import struct
import subprocess
import time
from pathlib import Path

import h5py
import pytest
from conftest import need, output_of
from PIL import Image
from ranks import assert_same_frames, assert_same_training, mpirun, write_samples

pytestmark = pytest.mark.usefixtures("has_mpi")

SIMULATE = ["simulate", "thermal", "--grid", "32x41x32", "--every", 20, "--dt", 0.5, "--device", "cpu"]


def training():
    return [*write_samples((2000, 300)), "--model", "mlp:300", "--batch", 16, "--eps", 1e-3, "--device", "cpu"]


def on_last_rank(script):
    """Two ranks, the second of which first runs `script`."""
    return [*mpirun(2), "sh", "-c", f'if [ "$OMPI_COMM_WORLD_RANK" = 1 ]; then {script}; fi; exec "$@"', "sh"]


def only_message(done, status):
    (message,) = [line for line in done.stderr.splitlines() if line.startswith("spillway:")]
    assert (done.returncode, done.stdout) == (status, ""), done.stderr
    return message


def start(spillway, *job):
    """Returns the launcher and the second rank's process, once the job has begun."""
    command = [str(word) for word in (*on_last_rank("echo $$ > rank.pid"), spillway.binary, *job)]
    launcher = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    while not (line := launcher.stderr.readline()).startswith("model:"):
        assert line
    return launcher, int(Path("rank.pid").read_text())


def finish(launcher):
    out, err = launcher.communicate(timeout=100)
    return subprocess.CompletedProcess([], launcher.returncode, out, err)


def saved_step(checkpoint):
    content = checkpoint.read_bytes()
    (description_length,) = struct.unpack_from("<Q", content, 32)
    return json.loads(content[-description_length:])["step"]


def test_a_run_without_a_launcher_does_not_load_mpi(spillway):
    def loads_mpi(*wrapper):
        return "libmpi" in spillway.run(*SIMULATE, "--steps", 1, wrapper=[*wrapper, "env", "LD_DEBUG=files"]).stderr

    assert not loads_mpi()
    assert loads_mpi(*mpirun(2))


def test_ranks_divide_the_machine_and_speak_once(spillway, monkeypatch):
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "2000")
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    done = spillway.run(*training(), "--epochs", 1, wrapper=mpirun(2))
    threads = max(1, spillway.summary("doctor")["result"]["cpu"]["threads"] // 2)
    assert f"cpu ({threads} thread" in done.stderr
    assert "budget 750 MiB" in done.stderr
    assert (done.stderr.count("epoch 1/1"), done.stdout.count("Training")) == (1, 1)
    assert "2, whose samples were 1000 on cpu and 1000 on cpu" in done.stdout


def test_the_default_binding_to_one_core_is_undone(spillway, monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)

    def threads(*launcher):
        return spillway.summary("doctor", wrapper=launcher)["result"]["cpu"]["threads"]

    assert threads(*mpirun(1)) == threads()
    assert threads(*mpirun(1, "--bind-to", "hwthread")) == 1


@pytest.mark.parametrize("name", ["prterun", "prted"])
def test_the_default_binding_of_open_mpi_5_is_undone(spillway, monkeypatch, name):
    """The stand-in has the launcher's name and variable, and shows its options only on its own command line."""
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    core = min(os.sched_getaffinity(0))
    Path(name).write_text(f'#!/bin/sh\nwhile [ "$1" != -- ]; do shift; done; shift\ntaskset -c {core} "$@" || exit\n')
    Path(name).chmod(0o755)

    def threads(*launcher):
        return spillway.summary("doctor", wrapper=launcher)["result"]["cpu"]["threads"]

    launcher = ["env", "PRTE_LAUNCHED=1", f"./{name}"]
    assert threads(*launcher, "-n", 1, "--") == threads()
    for choice in ("--bind-to core", "--map-by core:PE=1", "--prtemca hwloc_default_binding_policy core"):
        assert threads(*launcher, *choice.split(), "--") == 1
    assert threads("env", "PRTE_MCA_hwloc_default_binding_policy=core", *launcher, "--") == 1


def test_other_commands_say_that_they_are_not_distributed(spillway):
    training()
    assert "only train, simulate, assimilate, compute and convert" in only_message(
        spillway.run("stats", "x.npy", wrapper=mpirun(3)), 2
    )
    apart = spillway.run("stats", "x.npy", "--json", wrapper=[*mpirun(2), "env", "SPILLWAY_MPI=off"])
    assert apart.stdout.count('"command":"stats"') == 2


def test_a_launcher_that_mpi_does_not_know_is_refused(spillway, monkeypatch):
    monkeypatch.setenv("PMI_RANK", "0")
    monkeypatch.setenv("PMI_SIZE", "2")
    assert "2 ranks were started, and MPI sees 1" in only_message(spillway.run(*SIMULATE), 2)
    assert "--grid" in spillway.run("simulate", "--help").stdout


def test_a_build_without_mpi_says_so(spillway, prefix):
    shutil.copytree(prefix, "bare", symlinks=True, ignore=shutil.ignore_patterns("libmpi_transport.so"))
    spillway.binary = prefix / "bin/spillway"
    assert len(spillway.summary(*SIMULATE, "--steps", 1, wrapper=mpirun(2))["ranks"]) == 2
    spillway.binary = "bare/bin/spillway"
    assert "built without MPI" in only_message(spillway.run(*SIMULATE, wrapper=mpirun(2)), 2)


@pytest.mark.parametrize(
    ("script", "options", "status", "words"),
    [
        ("true", ["--model", "relux"], 2, "error: --model"),
        ("true", ["--lr", 1e9], 1, "error: training diverged"),
        ("cd /", [], 2, "rank 1: "),
        ('set -- "$@" --seed 1', [], 2, "rank 0 has no --seed, and rank 1 has --seed 1"),
        ('set -- "$@" --dry-run', [], 2, "rank 1 has --dry-run"),
        (
            'set -- prlimit --fsize=9000000 "$@"',
            ["--model", "mlp:2000,2000", "--ram", "9M", "--tile", "256K"],
            1,
            "rank 1: ",
        ),
    ],
    ids=["all refuse", "all diverge", "one lacks the data", "one differs", "one only plans", "one cannot spill"],
)
def test_a_failure_ends_all_with_one_message(spillway, script, options, status, words):
    done = spillway.run(*training(), *options, "--out", "run", wrapper=on_last_rank(script))
    assert words in only_message(done, status)
    assert sorted(os.listdir()) == ["x.npy", "y.npy"]


def test_a_stale_copy_of_the_data_is_refused(spillway):
    job = [*training(), "--epochs", 1]
    os.mkdir("copy")
    for name in ("x.npy", "y.npy"):
        shutil.copy2(name, "copy")
    assert len(spillway.summary(*job, wrapper=on_last_rank("cd copy"))["ranks"]) == 2
    os.utime("copy/x.npy", (0, 0))
    assert "bytes of x.npy from 1970" in only_message(spillway.run(*job, wrapper=on_last_rank("cd copy")), 2)


@pytest.mark.parametrize(
    ("stale", "words"), [("start/model.safetensors", "model.safetensors from 1970"), ("photos/0/2.png", "6 images in")]
)
def test_a_stale_copy_of_the_weights_or_of_an_image_is_refused(spillway, stale, words):
    for number in range(6):
        Path(f"photos/{number % 2}").mkdir(parents=True, exist_ok=True)
        Image.new("L", (8, 8), 40 * number).save(f"photos/{number % 2}/{number}.png")
    job = ["train", "--x", "photos", "--model", "mlp:4", "--epochs", 1, "--device", "cpu"]
    spillway.summary(*job, "--out", "start")
    for folder in ("photos", "start"):
        shutil.copytree(folder, f"copy/{folder}")
    job += ["--init", "start/model.safetensors"]
    assert len(spillway.summary(*job, wrapper=on_last_rank("cd copy"))["ranks"]) == 2
    os.utime(f"copy/{stale}", (0, 0))
    assert words in only_message(spillway.run(*job, wrapper=on_last_rank("cd copy")), 2)


def test_a_blow_up_is_found_where_one_rank_finds_it(spillway):
    spillway.summary("simulate", "thermal", "--grid", "200x40", "--steps", 1, "--out", "start.nc")
    with h5py.File("start.nc", "r+") as file:
        file["theta_perturbation"][-1, 30, 150] = 900
    job = ["simulate", "atmosphere", "--init", "start.nc", "--until", "10min", "--dt", 0.3, "--every", 0.3]
    job += ["--device", "cpu", "--out", "run.nc"]
    alone = only_message(spillway.run(*job), 1)
    os.rename("run.nc", "alone.nc")
    assert only_message(spillway.run(*job, wrapper=mpirun(3)), 1) == alone
    assert_same_frames("run.nc", "alone.nc")


def test_a_signal_to_any_rank_stops_all(spillway):
    job = [*training(), "--epochs", 10**6, "--out", "run"]
    launcher, rank = start(spillway, *job, "--checkpoint-every", "never")
    os.kill(rank, signal.SIGTERM)
    assert "error: stopped on request" in only_message(finish(launcher), 1)
    assert not Path("run").exists()

    launcher, rank = start(spillway, *job)
    os.kill(rank, signal.SIGTERM)
    step = int(only_message(finish(launcher), 75).split("after step ")[1].split()[0])
    assert spillway.summary(*job, "--resume", "--steps", step + 1)["result"]["resumed_from_step"] == step
    assert "time limit" in only_message(spillway.run(*job, "--resume", "--max-time", "1s", wrapper=mpirun(3)), 75)


@pytest.mark.parametrize("kind", ["train", "simulate"])
def test_a_killed_rank_ends_the_job_and_resuming_finishes_it(spillway, kind):
    job = [*training(), "--epochs", 10**6] if kind == "train" else [*SIMULATE, "--steps", 10**4]
    launcher, rank = start(spillway, *job, "--out", "killed", "--checkpoint-every", 40)
    while not list(Path().glob("killed*/checkpoint.spillway")):
        assert launcher.poll() is None
        time.sleep(0.005)
    os.kill(rank, signal.SIGKILL)
    assert finish(launcher).returncode == 128 + signal.SIGKILL

    (checkpoint,) = Path().glob("killed*/checkpoint.spillway")
    step = saved_step(checkpoint)
    job += ["--steps", step + 400]
    resumed = spillway.summary(*job, "--out", "killed", "--resume", wrapper=mpirun(2))
    assert resumed["result"]["resumed_from_step"] == step >= 40
    spillway.summary(*job, "--out", "calm", wrapper=mpirun(2))
    if kind == "train":
        assert Path("killed/model.safetensors").read_bytes() == Path("calm/model.safetensors").read_bytes()
    else:
        assert_same_frames("killed", "calm")
    assert not list(Path().rglob(".spillway-*"))


@pytest.fixture
def two_hosts():
    """Network namespaces, joined by a cable and to nothing else."""
    names = [f"spillway-{os.getpid()}-{side}" for side in (1, 2)]
    if subprocess.run([need("ip"), "netns", "add", names[0]], capture_output=True).returncode != 0:
        pytest.skip("network namespaces cannot be made here")
    try:
        output_of("ip", "netns", "add", names[1])
        output_of("ip", "-n", names[0], "link", "add", "cable", "type", "veth", "peer", "cable", "netns", names[1])
        for side, name in enumerate(names, 1):
            output_of("ip", "-n", name, "address", "add", f"10.77.0.{side}/24", "dev", "cable")
            for link in ("lo", "cable"):
                output_of("ip", "-n", name, "link", "set", link, "up")
        yield names
    finally:
        for name in names:
            subprocess.run(["ip", "netns", "delete", name], capture_output=True)


def test_two_hosts_work_over_tcp(spillway, two_hosts):
    agent = Path("agent").resolve()  # It stands in for ssh.
    agent.write_text(f'#!/bin/sh\nshift\nexec ip netns exec {two_hosts[1]} unshare --uts sh -c "hostname second; $*"\n')
    agent.chmod(0o755)
    hosts = ["--host", "10.77.0.1,10.77.0.2", "--mca", "plm_rsh_agent", agent, "--mca", "btl", "tcp,self"]
    inside = ["ip", "netns", "exec", two_hosts[0]]
    wrapper = [*inside, *mpirun(2, *hosts), "env", "OMP_NUM_THREADS=1"]

    job = [*training(), "--steps", 20]
    shared = spillway.summary(*job, "--out", "shared", wrapper=wrapper)
    assert_same_training(("shared", shared), ("alone", spillway.summary(*job, "--out", "alone")))
    assert (
        int(output_of(*inside, "cat", "/sys/class/net/cable/statistics/tx_bytes"))
        > shared["ranks"][0]["memory"]["to_ranks"]
        > 0
    )

    spillway.summary(*SIMULATE, "--steps", 50, "--out", "shared.nc", wrapper=wrapper)
    spillway.summary(*SIMULATE, "--steps", 50, "--out", "alone.nc")
    assert_same_frames("shared.nc", "alone.nc")
