import json
import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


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
    return Emulator(shared / "cuda-emulator/run", spillway.folder)
