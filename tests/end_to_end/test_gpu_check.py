"""The check for a borrowed card: its bundle under the emulator, its rehearsal on the CPU, and its report."""

import json
import math
import os
import runpy
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from conftest import ROOT, Spillway, need, output_of
from test_installed import check_notices

MIB = 1 << 20
CHECK = [ROOT / "scripts/gpu_check.sh", "--build", ROOT / "build"]
REHEARSAL = [*CHECK, "--rehearse"]
PATIENT = ["--seconds", 4000]  # The stages' limits grow with it, so a busy machine reaches none of them.
PROJECT_FILES = ["docs/performance.md", "engine/estimate/gpu_costs.h"]

# The stand-ins for NVIDIA's tools note their options, run the job that follows those, and answer as the tools do.
RUNS_THE_JOB = """
import json, subprocess, sys
if sys.argv[1] == "--help":
    sys.exit(print("--clock-control arg (=boost)\\n--pipeline-boost-state arg (=stable)"))
start = next(index for index, word in enumerate(sys.argv) if word.endswith("bin/spillway"))
options = sys.argv[1:start]
with open(sys.argv[0] + ".calls", "a") as calls:
    print(json.dumps(options), file=calls)
subprocess.run(sys.argv[start:], check=True)
def value(option):
    return options[options.index(option) + 1]
"""
SANITIZER = f"""{RUNS_THE_JOB}
print("========= COMPUTE-SANITIZER")
if value("--tool") == "memcheck" and "thermal" in sys.argv:
    print("========= Invalid __global__ write of size 4 bytes\\n========= ERROR SUMMARY: 1 error")
    sys.exit(int(value("--error-exitcode")))
print("========= ERROR SUMMARY: 0 errors")
"""
NCU = f"""{RUNS_THE_JOB}
with open(value("--log-file"), "w") as log:
    log.write('''==PROF== Connected to process 7 (spillway)
"ID","Process ID","Kernel Name","Block Size","Grid Size","Section Name","Metric Name","Metric Unit","Metric Value",\\
"Rule Name"
"0","7","add(float *, int)","(256, 1, 1)","(9, 1, 1)","GPU Speed Of Light Throughput","Duration","ns","12,480",
"0","7","add(float *, int)","(256, 1, 1)","(9, 1, 1)","GPU Speed Of Light Throughput","Memory Throughput","%","61.5",
"0","7","add(float *, int)","(256, 1, 1)","(9, 1, 1)","SpeedOfLight","","","","SOLBottleneck"
"1","7","gemm","(128, 1, 1)","(4, 4, 1)","Launch Statistics","Function Cache Configuration","","CachePreferNone",
''')
"""
HANGS = """
import os, sys, time
if sys.argv[1] != "--help":
    with open(sys.argv[0] + ".partial", "w") as file:
        file.write(str(os.getpid()))
    os.rename(sys.argv[0] + ".partial", sys.argv[0] + ".pid")
    time.sleep(1000)
"""
CUBLASXT = """
#include <stddef.h>
int cublasXtCreate(void** handle) { return 0; }
int cublasXtDeviceSelect(void* handle, int count, int* devices) { return 0; }
int cublasXtSetBlockDim(void* handle, int edge) { return 0; }
int cublasXtSetPinningMemMode(void* handle, int mode) { return 0; }
int cublasXtSgemm(void* handle, int turn_a, int turn_b, size_t m, size_t n, size_t k, const float* alpha,
                  const float* a, size_t lda, const float* b, size_t ldb, const float* beta, float* c, size_t ldc) {
  for (size_t row = 0; row < m; ++row) {
    for (size_t column = 0; column < n; ++column) {
      float sum = 0;
      for (size_t i = 0; i < k; ++i) sum += a[row + i * lda] * b[i + column * ldb];
      c[row + column * ldc] = *alpha * sum + *beta * c[row + column * ldc];
    }
  }
  return turn_a || turn_b;
}
"""


@pytest.fixture(autouse=True)
def surroundings(spillway, monkeypatch):
    monkeypatch.setenv("PYTHON", sys.executable)
    monkeypatch.setenv("TMPDIR", str(spillway.folder))
    # A share of the C++ tests shows that the check runs them; .ci/run runs them all.
    monkeypatch.setenv("GTEST_TOTAL_SHARDS", "16")
    monkeypatch.setenv("GTEST_SHARD_INDEX", "0")


def stand_in(name, code):
    path = Path(name).absolute()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!{sys.executable}\n{code}")
    path.chmod(0o755)
    return path


def run(*command):
    return subprocess.run([str(word) for word in command], capture_output=True, text=True, timeout=1500)


def check(*command, status=0):
    """Returns the results' stages, and what was printed."""
    done = run(*command, "--out", "results.json")
    assert done.returncode == status, done.stdout + done.stderr
    assert not list(Path().glob("spillway-gpu-check.*/"))
    return json.loads(Path("results.json").read_text())["stages"], done.stdout


def statuses(entries):
    return {name: entry["status"] for name, entry in entries.items()}


def copy_of_project():
    """The scripts and the files that report.py writes, so that a mistake cannot reach the real ones."""
    shutil.copytree(ROOT / "scripts", "project/scripts")
    for name in PROJECT_FILES:
        Path("project", name).parent.mkdir(parents=True)
        shutil.copy(ROOT / name, Path("project", name))
    return Path("project").absolute()


def report(*arguments, project=ROOT):
    return run(sys.executable, "-B", project / "scripts/gpu_check/report.py", *arguments)


def wait_until(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def has_ended(pid_file):
    try:
        return Path(f"/proc/{Path(pid_file).read_text()}/stat").read_text().rpartition(") ")[2].startswith("Z")
    except (FileNotFoundError, ProcessLookupError):
        return True


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    if "no CUDA" in output_of(Spillway.binary, "--version"):
        pytest.skip("this build has no CUDA")
    need("xz")
    path = tmp_path_factory.mktemp("bundle") / "bundle.tar.gz"
    output_of(*CHECK, "--bundle", path)
    return path


def test_the_bundle_has_room_for_five_architectures(bundle):
    missing = max(0, 5 - output_of(Spillway.binary, "--version").count("sm_"))
    assert bundle.stat().st_size + missing * 1.35 * MIB <= 30 * MIB


def test_a_bundle_that_is_too_large_is_not_written(monkeypatch):
    """A program without Spillway's libraries is quick to pack."""
    need("xz")
    for name in ("bin/spillway", "bin/spillway_tests", "lib/libspillway.so.0"):
        Path("build", name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(need("true"), f"build/{name}")
    Path("build/share/notices").mkdir(parents=True)
    monkeypatch.setenv("SPILLWAY_BUNDLE_MIB", "0")
    done = run(CHECK[0], "--build", "build", "--bundle", "bundle.tar.gz")
    assert done.returncode == 1
    assert "the bundle would take" in done.stderr
    assert not Path("bundle.tar.gz").exists()


@pytest.fixture
def some_of_the_tests(monkeypatch):
    """The stage `tests` then takes an eighth of the C++ tests, all of which are also run by themselves."""
    monkeypatch.setenv("GTEST_TOTAL_SHARDS", "8")
    monkeypatch.setenv("GTEST_SHARD_INDEX", "0")


def test_the_bundle_passes_on_the_emulator_without_managed_memory(bundle, emulator, some_of_the_tests):
    output_of("tar", "xf", bundle)
    stages, printed = check(*emulator("--allow", "kernel-race"), "spillway-gpu-check/gpu_check.sh", *PATIENT)
    ran = [name for name, status in statuses(stages).items() if status == "passed"]
    assert ran == ["card", "tests", "costs", "agreement", "table", "traces"]
    assert "emulated CUDA device" in printed
    assert emulator.report()["launches"]["total"] > 100
    assert emulator.report()["memory"]["peak_managed_bytes"] == 0

    # However they are tiled, a layer has three products, except that the first needs no gradient of its input.
    mlp = stages["traces"]["measurements"]["mlp"]
    multiplications = sum(math.prod(shape[key] for key in ("count", "batch", *"mnk")) for shape in mlp["products"])
    assert multiplications == mlp["steps"] * 64 * (2 * 784 * 128 + 3 * 128 * 64 + 3 * 64 * 10)

    project = copy_of_project()
    refused = report("results.json", project=project)
    assert refused.returncode == 1
    assert "emulated card" in refused.stderr
    assert report("results.json", "--header", "costs.h").returncode == 0
    assert 'kGpuCostsSource = "CPU-emulated CUDA device 0";' in Path("costs.h").read_text()


def test_managed_memory_is_raced_with_and_without_hints_when_asked_for(emulator):
    wrapper = emulator("--allow", "kernel-race", "--vram", "1040M")
    stages, printed = check(*wrapper, *CHECK, *PATIENT, "--managed", "--only", "hints")
    assert statuses(stages["hints"]["measurements"]) == {"mlp": "passed", "product": "passed"}
    assert "Unified Memory without hints" in printed
    managed = emulator.report()["managed"]
    assert 0 < managed["demand_faulted_share"] < 1


def test_a_checkout_without_a_build_runs_its_bundle(bundle):
    project = copy_of_project()
    (project / "build").mkdir()
    shutil.copy(bundle, project / "build/spillway-gpu-check.tar.gz")
    stages, _ = check(project / "scripts/gpu_check.sh", "--rehearse", *PATIENT, "--only", "agreement")
    assert statuses(stages) == {"card": "passed", "agreement": "passed"}

    # The bundle must hold all that its programs load, since the other machine has no HDF5.
    programs = project / "build/spillway-gpu-check/programs"
    folders = ":".join(str(programs / name) for name in ("libexec", "libexec/glibc", "lib"))
    loader = [programs / "libexec/glibc/ld-linux-x86-64.so.2", "--library-path", folders, "--list"]
    loaded = [line for line in output_of(*loader, programs / "libexec/spillway_tests").splitlines() if "=>" in line]
    assert any("hdf5" in line for line in loaded)
    assert [line for line in loaded if f"=> {programs}" not in line] == []
    check_notices(programs / "notices", "hdf5", "netcdf", "freetype", "gtest")


def test_the_bundles_library_loads_beside_pytorch(bundle):
    pytest.importorskip("transformers")
    output_of("tar", "xf", bundle)
    stages, _ = check("spillway-gpu-check/gpu_check.sh", "--rehearse", *PATIENT, "--no-peers", "--only", "offload")
    assert list(statuses(stages["offload"]["measurements"]).values()) == ["passed"] * 4


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"bits": "b"}, "weights differ"),
        ({"reserved": 9}, "it reserved 9"),
        ({"summary": {"disk_read": 0}}, "nothing had"),
    ],
)
def test_what_is_wrong_with_an_offloaded_run_is_caught(changes, reason, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "scripts/gpu_check")
    judge = runpy.run_path(ROOT / "scripts/gpu_check/offloading.py")["judge"]
    right = {"bits": "a", "reserved": 8, "summary": {"vram_budget": 8, "uploaded": 1, "disk_read": 0}}
    judge(right, {"bits": "a"})
    with pytest.raises(Exception, match=reason):
        judge(right | changes, {"bits": "a"})


def test_the_rehearsal_runs_every_stage_and_race(some_of_the_tests):
    for package in ("torch", "torchvision", "transformers"):
        pytest.importorskip(package)
    output_of(need("cc"), "-x", "c", "-", "-shared", "-fPIC", "-o", "libxt.so", input=CUBLASXT)
    sanitizer = stand_in("sanitizer", RUNS_THE_JOB + 'print("========= ERROR SUMMARY: 0 errors")')
    tools = ["--cublas", "libxt.so", "--ncu", stand_in("ncu", NCU), "--compute-sanitizer", sanitizer]
    stages, printed = check(*REHEARSAL, *PATIENT, *tools)
    assert list(stages)[:7] == ["card", "tests", "sanitizer", "costs", "agreement", "table", "eager"]
    for stage in stages.values():
        assert set(statuses(stage["measurements"]).values()) == {"passed"}

    ours, eager = (stages[name]["measurements"] for name in ("table", "eager"))
    compiled = stages["compiled"]["measurements"] | stages["more-compiled"]["measurements"]
    assert eager.keys() == compiled.keys() == ours.keys() - {"heat", "atmosphere", "storm", "llama-scarce"}
    for name, peer in [*eager.items(), *compiled.items()]:
        assert peer["parameters"] == ours[name]["parameters"]
        assert peer["autocast"] == peer["title"].endswith("bf16")
        assert peer["tf32_products"] == (not peer["title"].endswith(", f32"))
    assert compiled["mlp"]["backend"] == "inductor"
    assert "| Spillway | PyTorch | PyTorch, compiled |" in printed
    assert "| cuBLASXt |" in printed
    assert list(stages["offload"]["measurements"]) == [
        "bits-plain",
        "bits-offload",
        "lora-plain",
        "lora-offload",
        "lora-fsdp",
    ]
    assert ", with the same bits |" in printed

    calls = [" ".join(json.loads(line)) for line in Path("ncu.calls").read_text().splitlines()]
    profiles = stages["ncu"]["measurements"].values()
    assert len(calls) == 5
    for call, profile in zip(calls, profiles, strict=True):
        assert "--clock-control none --pipeline-boost-state dynamic" in call
        assert f"--nvtx-include {profile['task']}/" in call.replace("\\", "")
        add, gemm = profile["launches"]
        assert add["GPU Speed Of Light Throughput"]["Duration"] == {"value": 12480, "unit": "ns"}
        assert gemm["kernel"] == "gemm"


def test_a_sanitizers_finding_fails_the_check_and_the_rest_goes_on():
    tool = ["--compute-sanitizer", stand_in("sanitizer", SANITIZER)]
    stages, printed = check(*REHEARSAL, *PATIENT, *tool, "--only", "sanitizer", "traces", status=1)
    assert statuses(stages) == {"card": "passed", "sanitizer": "failed", "traces": "passed"}
    failed = [name for name, status in statuses(stages["sanitizer"]["measurements"]).items() if status != "passed"]
    assert failed == ["memcheck of the atmosphere"]
    assert "Invalid __global__ write" in printed


def test_tools_that_the_machine_refuses_are_skipped():
    sanitizer = stand_in("sanitizer", "print('========= Error: Device not supported.'); exit(255)")
    ncu = stand_in("ncu", "print('==ERROR== ERR_NVGPUCTRPERM - The user does not have permission'); exit(1)")
    tools = ["--compute-sanitizer", sanitizer, "--ncu", ncu]
    stages, printed = check(*REHEARSAL, *PATIENT, *tools, "--no-peers", "--only", "sanitizer", "eager", "ncu")
    assert [stages[name]["status"] for name in ("sanitizer", "eager", "ncu")] == ["skipped"] * 3
    assert "ERR_NVGPUCTRPERM" in printed


def test_a_peer_that_crashes_loses_only_its_row(monkeypatch):
    stand_in("packages/torch.py", "import os; os._exit(9)")
    monkeypatch.setenv("PYTHONPATH", "packages")
    stages, _ = check(*REHEARSAL, *PATIENT, "--only", "compiled", status=1)
    assert [entry["reason"] for entry in stages["compiled"]["measurements"].values()] == ["exit status 9: "] * 3


def test_results_that_depend_on_the_budget_are_caught():
    code = f"""
import os, sys
other = {{"train": ["--weight-decay", "0.1"], "simulate": ["--dt", "0.12"]}}
os.execv("{Spillway.binary}", sys.argv + (other[sys.argv[1]] if "--ram" in sys.argv else []))
"""
    stand_in("wrong/bin/spillway", code)
    stages, _ = check(CHECK[0], "--build", "wrong", "--rehearse", *PATIENT, "--only", "agreement", status=1)
    reasons = [entry.get("reason", "") for entry in stages["agreement"]["measurements"].values()]
    expected = ["is off the CPU's", "does not have the CPU's bits", *["has other weights"] * 3]
    assert all(words in reason for words, reason in zip(expected, reasons, strict=True)), reasons


def test_a_hang_costs_only_its_stage():
    tool = ["--compute-sanitizer", stand_in("sanitizer", HANGS), "--limit", "sanitizer=3"]
    stages, _ = check(*REHEARSAL, *PATIENT, *tool, "--only", "sanitizer", "table", status=1)
    assert statuses(stages) == {"card": "passed", "sanitizer": "out of time", "table": "passed"}
    assert has_ended("sanitizer.pid")


def test_the_deadline_ends_the_check():
    tool = ["--compute-sanitizer", stand_in("sanitizer", HANGS)]
    stages, _ = check(*REHEARSAL, "--seconds", 8, *tool, "--only", "sanitizer", "table", status=1)
    assert statuses(stages) == {"card": "passed", "sanitizer": "out of time", "table": "out of time"}


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
def test_a_run_that_is_cut_short_still_gives_a_table(stop):
    command = [*REHEARSAL, *PATIENT, "--ncu", stand_in("ncu", HANGS), "--only", "table", "ncu", "cublasxt"]
    words = [str(word) for word in (*command, "--out", "results.json")]
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as running:
        try:
            wait_until(lambda: Path("ncu.pid").exists() or running.poll() is not None)
        finally:
            running.send_signal(stop)
        printed = running.communicate()[0]
    if stop == signal.SIGTERM:
        assert running.returncode == 128 + stop
        assert "| ncu | unfinished |" in printed
    wait_until(lambda: has_ended("ncu.pid"))
    stages = json.loads(Path("results.json").read_text())["stages"]
    assert list(statuses(stages).values()) == ["passed", "passed", "passed", "unfinished", "not started"]

    assert report("results.json", "--page", "page.md", "--header", "costs.h").returncode == 0
    page = " ".join(Path("page.md").read_text().split())
    assert "a rehearsal" in page
    assert "cut short" in page
    assert "| ResNet-18, 2 x 32², bf16 |" in page
    assert not Path("costs.h").exists()


def test_without_a_card_the_check_says_why_and_stops(emulator):
    stages, printed = check(*emulator("--profile", "no-device"), *CHECK, status=1)
    assert set(statuses(stages).values()) == {"failed", "not started"}
    assert "sees no GPU" in printed


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--managed"], "rules managed memory out"),
        (["--only", "hints"], "needs --managed"),
        (["--limit", "races=3"], "there is no stage 'races'"),
        (["--seconds", "0"], "invalid seconds"),
        (["--out", "nowhere/results.json"], "cannot be written"),
        (["--bundle", "--rehearse"], "checks nothing"),
        (["--from-bundle", "missing.tar.gz"], "needs a file"),
    ],
)
def test_wrong_options_are_refused(options, message, monkeypatch):
    monkeypatch.setenv("SPILLWAY_GPU_MEMORY", "explicit")
    done = run(*CHECK, *options)
    assert done.returncode == 2
    assert message in done.stderr


def test_cublas_is_found_among_pytorchs_packages(monkeypatch):
    """The program claims a CUDA whose libraries no machine has, and works only with the folder on its path."""
    folder = Path("packages/nvidia/cu99/lib").absolute()
    folder.mkdir(parents=True)
    (folder / "libcublas.so.99").touch()
    code = f"""
import json, os, sys
assert sys.argv[1] == "--version" or "{folder}" in os.environ["LD_LIBRARY_PATH"].split(":")
card = json.dumps({{"device": "cuda:0", "result": {{"gpus": [{{"name": "A card"}}]}}}})
print("spillway (CUDA 99.0)" if sys.argv[1] == "--version" else card)
"""
    stand_in("other/bin/spillway", code)
    monkeypatch.setenv("PYTHONPATH", os.path.abspath("packages"))
    stages, _ = check(CHECK[0], "--build", "other", "--only", "card")
    assert stages["card"]["measurements"]["doctor"]["cublas"] == str(folder / "libcublas.so.99")


def write_made_up_results(**changes):
    def stage(**measurements):
        return {
            "status": "passed",
            "measurements": {name: {"status": "passed"} | m for name, m in measurements.items()},
        }

    rates = {"gpu_launches_per_second": 312345.6, "gpu_waits_per_second": 91234, "gpu_copies_per_second": 250000}
    stages = {
        "tests": {"status": "failed"},
        "costs": stage(rates=rates | {"pinning_bytes_per_second": 3.456e9}),
        "table": stage(
            mlp={"title": "An MLP", "step_seconds": 0.000171}, llama={"title": "Llama", "step_seconds": 1.2345}
        ),
        "eager": stage(mlp={"step_seconds": 0.0006, "title": "An MLP", "torch": "2.11"}),
    }
    run = {"format": 1, "started": "2026-01-02T03:04:05Z", "finished": True, "rehearsal": False, "emulated": False}
    results = run | {"card": "Made-up card", "build": "spillway 0.1.0", "stages": stages}
    Path("results.json").write_text(json.dumps(results | changes))


def test_the_report_rewrites_the_table_and_the_constants():
    project = copy_of_project()
    page, header = (project / name for name in PROJECT_FILES)
    old_page, old_header = page.read_text(), header.read_text()
    write_made_up_results()
    for _ in range(2):
        assert report("results.json", project=project).returncode == 0

    before, rest = page.read_text().split("<!-- gpu-check:begin -->")
    table, after = rest.split("<!-- gpu-check:end -->")
    assert old_page.startswith(before) and old_page.endswith(after)
    for part in (
        "Made-up card",
        "| An MLP | 0.171 | 0.6 |",
        "| Llama | 1,230 |  |",
        "| A launch | 3.2 µs |",
        "`tests`",
    ):
        assert part in table

    def without_values(text):
        return [line.partition(" = ")[0] for line in text.splitlines()]

    assert without_values(header.read_text()) == without_values(old_header)
    values = [line.partition(" = ")[2] for line in header.read_text().splitlines() if " = " in line]
    assert values == ['"Made-up card";', "312000;", "91200;", "250000;", "3460000000;"]


@pytest.mark.parametrize("changes", [{"rehearsal": True}, {"emulated": True}, {"stages": {}}, {"format": 0}])
def test_the_report_keeps_unfit_results_out_of_the_project(changes):
    project = copy_of_project()
    write_made_up_results(**changes)
    for options in ([], ["--page", "project/docs/../docs/performance.md"], ["--header", project / PROJECT_FILES[1]]):
        done = report("results.json", *options, project=project)
        assert done.returncode == 1
        assert "Traceback" not in done.stderr
    for name in PROJECT_FILES:
        assert (project / name).read_text() == (ROOT / name).read_text()
