import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

pytest.register_assert_rewrite("models", "ranks")

USUAL_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
ROOT = Path(__file__).resolve().parents[2]
# The Python package is tested where it stands, with the library of the build.
os.environ["SPILLWAY_LIBRARY"] = str(ROOT / "build/lib/libspillway.so.0")
os.environ["PYTHONPATH"] = str(ROOT / "apps/api/python")
# mpirun would look for X displays on the ports from 6000 up, and hang on any other server there, such as TensorBoard.
os.environ["HWLOC_COMPONENTS"] = "-gl"
os.environ["HF_HUB_OFFLINE"] = "1"  # Every model of the tests is made on the spot.


def output_of(*command, **options):
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True, timeout=1500, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def need(program):
    return shutil.which(program) or pytest.skip(f"{program} is not installed")


def need_mpi():
    if not (ROOT / "build/lib/spillway/libmpi_transport.so").exists():
        pytest.skip("this build has no MPI")
    if "Open MPI" not in output_of(need("mpirun"), "--version"):
        pytest.skip("the tests use the options of Open MPI")


def build_setting(name):
    found = re.search(f"^{name}:\\w+=(.*)", (ROOT / "build/CMakeCache.txt").read_text(), re.MULTILINE)
    return found and found[1]


def build_project(source, folder, prefix, *settings):
    """With the compilers of the build, which may be conda's."""
    compilers = {name: build_setting(name) for name in ("CMAKE_C_COMPILER", "CMAKE_CXX_COMPILER")}
    given = [f"-D{name}={path}" for name, path in compilers.items()]
    output_of("cmake", "-S", source, "-B", folder, "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}", *given, *settings)
    output_of("cmake", "--build", folder)
    return folder


class Spillway:
    """Runs the built program in a test's own folder."""

    binary = ROOT / "build/bin/spillway"

    def __init__(self, folder):
        self.folder = folder

    def run(self, *arguments, wrapper=(), **options):
        command = [str(word) for word in (*wrapper, self.binary, *arguments)]
        return subprocess.run(command, cwd=self.folder, capture_output=True, text=True, timeout=600, **options)

    def summary(self, *arguments, **options):
        done = self.run(*arguments, "--json", **options)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)


@pytest.fixture
def spillway(tmp_path, monkeypatch, tmp_path_factory):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.getbasetemp() / "cache"))
    monkeypatch.chdir(tmp_path)
    return Spillway(tmp_path)


@pytest.fixture(scope="session")
def shared():
    folder = os.environ.get("SPILLWAY_TEST_SHARED")
    if not folder or not Path(folder).is_dir():
        pytest.skip("SPILLWAY_TEST_SHARED does not name the shared data")
    return Path(folder)


@pytest.fixture(scope="session")
def has_mpi():
    need_mpi()


@pytest.fixture(scope="session")
def prefix(tmp_path_factory):
    """The build, installed and then moved."""
    folder = tmp_path_factory.mktemp("installed")
    output_of("cmake", "--install", ROOT / "build", "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved here")


class Emulator:
    def __init__(self, program, folder):
        self.program = program
        self.report_file = folder / "report.json"

    def __call__(self, *options):
        """The words that go before a command."""
        return [self.program, "--quiet", "--fail-on-leak", "--report", self.report_file, *options, "--"]

    def report(self):
        return json.loads(self.report_file.read_text())


@pytest.fixture
def emulator(shared, spillway, monkeypatch):
    if "CUDA 13" not in spillway.run("--version").stdout:
        pytest.skip("the emulator runs only CUDA 13 builds")
    monkeypatch.delenv("SPILLWAY_GPU_MEMORY", raising=False)
    # It takes minutes to compile itself and the kernels, so it keeps its usual cache, which the C++ tests fill too.
    if not (link := Path(os.environ["XDG_CACHE_HOME"], "cuda-emulator")).exists():
        for folder in (link.parent, USUAL_CACHE / link.name):
            folder.mkdir(parents=True, exist_ok=True)
        link.symlink_to(USUAL_CACHE / link.name)
    return Emulator(shared / "cuda-emulator/run", spillway.folder)
