"""What the benchmarks share: running Spillway, reading MNIST, and judging a figure against its target."""

import argparse
import gzip
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

ROOT = Path(__file__).resolve().parents[2]
MIB = 1 << 20


@dataclass(frozen=True)
class Run:
    result: dict[str, Any]
    memory: dict[str, Any]
    seconds: float
    peak_rss: int

    @property
    def allowed_rss(self) -> int:
        """The program and its libraries are outside the budget."""
        return int(self.memory["ram_budget"]) + 64 * MIB

    @property
    def step_seconds(self) -> float:
        return float(self.result["step_seconds"])

    @property
    def epoch_seconds(self) -> float:
        """The median, without the first."""
        return float(statistics.median(epoch["seconds"] for epoch in self.result["epochs"][1:]))


@dataclass(frozen=True)
class Spillway:
    binary: Path
    device: str = "cpu"
    launcher: Sequence[object] = ()

    def for_job(self, job: object) -> list[str]:
        """The program that runs it. Users' rules have no command, so a Python program stands in for one."""
        words = [sys.executable, ROOT / "scripts/bench/evolve_job.py"] if job == "evolve" else [self.binary]
        return [str(word) for word in (*self.launcher, *words, job)]

    def train(self, *options: object) -> Run:
        return self.run("train", *options)

    def predict(self, *options: object) -> Run:
        return self.run("predict", *options)

    def simulate(self, *options: object) -> Run:
        return self.run("simulate", *options)

    def run(self, job: object, *options: object, **environment: str) -> Run:
        # GNU time stands between, since a child's peak RSS would otherwise start from this process's.
        with tempfile.NamedTemporaryFile("r") as rss:
            program = ["time", "-f", "%M", "-o", rss.name, *self.for_job(job)]
            command = [*program, "--device", self.device, "--json", "--quiet", *options]
            output = subprocess.check_output([str(word) for word in command], env=os.environ | environment)
            summary = json.loads(output)
            return Run(summary["result"], summary["memory"], summary["seconds"], int(rss.read()) * 1024)


@dataclass(frozen=True)
class Mnist:
    """A folder with the four gzipped IDX files of MNIST or Fashion-MNIST."""

    folder: Path

    def images(self, part: str) -> Path:
        return self.folder / f"{part}-images-idx3-ubyte.gz"

    def labels(self, part: str) -> Path:
        return self.folder / f"{part}-labels-idx1-ubyte.gz"

    def training_options(self) -> list[object]:
        return ["--x", self.images("train"), "--y", self.labels("train")]

    def test_options(self) -> list[object]:
        return ["--test-x", self.images("t10k"), "--test-y", self.labels("t10k")]

    def load(self, part: str = "train") -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
        images = np.frombuffer(gzip.decompress(self.images(part).read_bytes()), np.uint8, offset=16)
        labels = np.frombuffer(gzip.decompress(self.labels(part).read_bytes()), np.uint8, offset=8)
        return images.reshape(-1, 28, 28).copy(), labels.copy()


class Targets:
    """Prints each figure beside its target, and gives the exit status."""

    def __init__(self) -> None:
        self.status = 0

    def report(self, figure: str, target: str, met: bool) -> None:
        print(f"{figure}; target {target}: {'met' if met else 'MISSED'}", flush=True)
        self.status |= not met

    def report_rss(self, run: Run) -> None:
        most = run.allowed_rss
        self.report(f"peak RSS: {run.peak_rss / MIB:.0f} MiB", f"at most {most // MIB}", run.peak_rss <= most)


def make_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("mnist", type=lambda text: Mnist(Path(text)), help="a folder with MNIST's gzipped IDX files")
    add_program_option(parser)
    return parser


def add_program_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--spillway", type=Path, default=ROOT / "build/bin/spillway", help="the program to measure")


def run_cases(description: str | None, cases: dict[str, Callable[[Spillway, Path, Targets], None]]) -> int:
    """Runs those that the command line names, each in a scratch folder of its own, and gives the exit status."""
    parser = argparse.ArgumentParser(description=description)
    add_program_option(parser)
    parser.add_argument("--scratch", default="/var/tmp", help="a folder on the disk to measure")
    parser.add_argument("--case", choices=cases, action="append", help="default: all")
    arguments = parser.parse_args()
    targets = Targets()
    for name in arguments.case or cases:
        print(f"== {name}", flush=True)
        with tempfile.TemporaryDirectory(dir=arguments.scratch) as folder:
            cases[name](Spillway(arguments.spillway), Path(folder), targets)
    return targets.status


def model_folder(name: str) -> Path:
    """The folder of that name, or else a download from the Hugging Face hub."""
    if Path(name).is_dir():
        return Path(name)
    from huggingface_hub import snapshot_download  # Only some benchmarks need it installed.

    return Path(
        snapshot_download(name, allow_patterns=["*.json", "model*.safetensors", "merges.txt"], ignore_patterns="*/*")
    )


def with_range(values: Sequence[float], form: str) -> str:
    """The median, then the least and the greatest."""
    return f"{statistics.median(values):{form}} ({min(values):{form}} to {max(values):{form}})"


def drop_from_page_cache(path: Path) -> None:
    with path.open("rb") as file:
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def cool(folder: Path) -> None:
    """Leaves none of the folder's files in the page cache, and no earlier result to be deleted on the clock."""
    for path in folder.iterdir():
        if path.name in ("out.npy", "out.h5", "peer.npy"):
            path.unlink()
        elif path.name == "out.zarr":
            shutil.rmtree(path)
    for path in filter(Path.is_file, folder.rglob("*")):
        drop_from_page_cache(path)
    os.sync()
