#!/usr/bin/env python3
"""Fails each call of a kind in turn, over small jobs, and checks that every run ends well.

A run must give the right result, or one message and its exit status. Either way nothing is left lying, and the result
that it was to replace is either whole or wholly replaced. When memory or a thread is refused, another library may
crash or complain instead, which must not damage the result either.
"""

import argparse
import errno
import os
import random
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import h5py
import numpy as np
from safetensors.numpy import load_file

BUILD = Path(__file__).resolve().parents[1] / "build"
PROGRAM = str(BUILD / "bin/spillway")
SECONDS_TO_HANG = 120
# Each job, one that makes the result which it replaces, and that result. The first three spill.
JOBS = {
    "train": (
        "train --x data.h5:x --y y.npy --model mlp:96,64 --batch 16 --epochs 1 --tile 16K --ram 200K "
        "--checkpoint-every 2",
        "train --x data.h5:x --y y.npy --model mlp:5",
        "run",
    ),
    "simulate": (
        "simulate thermal --grid 128x96 --steps 4 --ram 150K --checkpoint-every 2",
        "simulate thermal --grid 16x16 --steps 1",
        "run.nc",
    ),
    "compute": ("compute a.T@a-mean(b) a=a.npy b=data.h5:x --tile 16K --ram 400K", "compute a a=y.npy", "run.h5"),
    "anomaly": ("compute a-mean(a,0) a=a.npy --tile 16K --ram 400K", "convert y.npy", "run.nc"),
    "assimilate": (
        "assimilate --ensemble a.npy --obs obs.csv --radius 9 --tile 16K --ram 600K",
        "convert y.npy",
        "run.nc",
    ),
    "cycles": (
        "assimilate williamson6 --grid 16x8 --members 3 --stations 9 --radius 3000km --cycles 1 --every 20min "
        "--checkpoint-every 1",
        "convert y.npy",
        "run.nc",
    ),
    "convert": ("convert table.csv:b", "convert y.npy", "run.nc"),
}
SHORT = 0
GOOD_ENDS = {"right", "refused", "crashed"}


@dataclass(frozen=True)
class Fault:
    """The points are those of tests/faults/injector.cpp, and "size", which limits files to so many pages."""

    point: str
    effect: int
    lasts: bool = False
    is_harmless: bool = False
    places: int | None = None  # It is tried at only so many of the first calls.


FAULTS = {
    "malloc": Fault("malloc", errno.ENOMEM),
    "mmap": Fault("mmap", errno.ENOMEM),
    "thread": Fault("thread", errno.EAGAIN),
    "no-more-threads": Fault("thread", errno.EAGAIN, lasts=True),
    "open": Fault("open", errno.EMFILE),
    "read-error": Fault("read", errno.EIO),
    "read-short": Fault("read", SHORT, is_harmless=True),
    "read-interrupted": Fault("read", errno.EINTR, is_harmless=True),
    "write-error": Fault("write", errno.EIO),
    "write-short": Fault("write", SHORT, is_harmless=True),
    "write-interrupted": Fault("write", errno.EINTR, is_harmless=True),
    "disk-full": Fault("write", errno.ENOSPC, lasts=True),
    "size-limit": Fault("size", errno.EFBIG),
    "resize": Fault("resize", errno.ENOSPC),
    "fsync": Fault("fsync", errno.EIO),
    "rename": Fault("rename", errno.EIO),
    "no-direct": Fault("direct", errno.EINVAL, lasts=True, is_harmless=True),
    "no-locks": Fault("lock", errno.ENOLCK, lasts=True, is_harmless=True, places=1),
    "locks-lost": Fault("lock", errno.ENOLCK, lasts=True),
}
# "kernel" dies with a sticky error.
CUDA_CALLS = """kernel cudaMalloc cudaMallocManaged cudaHostAlloc cudaHostRegister cudaMemcpyAsync cudaMemsetAsync
    cudaMemPrefetchAsync cudaMemAdvise cudaMemDiscardBatchAsync cudaEventCreateWithFlags cudaEventRecord
    cudaEventSynchronize cudaStreamCreateWithFlags cudaStreamSynchronize cudaSetDevice cudaGetDeviceCount
    cudaGetDeviceProperties cudaMemGetInfo cublasCreate cublasSetStream cublasSetWorkspace cublasGemmEx"""
Contents = dict[str, bytes]
Attempt = Callable[[int], str]


def write_inputs(folder: Path) -> None:
    generator = np.random.default_rng(0)
    with h5py.File(folder / "data.h5", "w") as file:
        file.create_dataset("x", data=generator.random((64, 100), np.float32), chunks=(8, 100), compression="gzip")
    np.save(folder / "y.npy", np.arange(64) % 3)
    np.save(folder / "a.npy", generator.random((40, 330), np.float32))
    (folder / "obs.csv").write_text("x,value,sd\n" + "".join(f"{row * 6.5},0.5,0.2\n" for row in range(50)))
    (folder / "table.csv").write_text("a,b\n" + "".join(f"x{row},{row}.5\n" for row in range(50)))


def contents(result: Path) -> Contents:
    """Without times and checkpoints."""
    if result.is_dir():
        weights = {name: tensor.tobytes() for name, tensor in load_file(result / "model.safetensors").items()}
        losses = [row.rsplit(b",", 1)[0] for row in (result / "metrics.csv").read_bytes().splitlines()]
        return weights | {"card": (result / "model.json").read_bytes(), "losses": b"".join(losses)}
    with h5py.File(result) as file:
        attributes = {f"{name}@": repr(sorted(array.attrs)).encode() for name, array in file.items()}
        return {name: array[()].tobytes() for name, array in file.items()} | attributes


class Trial:
    """One job, in a folder that holds its inputs and an earlier result."""

    def __init__(self, name: str, folder: Path, options: list[str], wrapper: list[str]) -> None:
        job, earlier_job, self.result = JOBS[name]
        common = ["--out", self.result, "--scratch", ".", "--quiet", "--force"]
        self.command = [PROGRAM, *job.split(), *common, *options]
        self.folder = folder
        self.may_crash = False
        self.start = folder / "start"
        self.start.mkdir()
        write_inputs(self.start)
        subprocess.check_output([PROGRAM, *earlier_job.split(), *common, "--device", "cpu"], cwd=self.start)
        self.earlier = contents(self.start / self.result)
        with self.copy() as place:
            subprocess.check_output([*wrapper, *self.command], cwd=place)
            self.expected = contents(Path(place, self.result))

    def copy(self) -> tempfile.TemporaryDirectory[str]:
        place = tempfile.TemporaryDirectory(dir=self.folder)
        shutil.copytree(self.start, place.name, dirs_exist_ok=True)
        return place

    def run(self, wrapper: list[str], is_harmless: bool = False) -> tuple[str, str]:
        """Returns "right", "refused" or what went wrong, and the job's messages."""
        with self.copy() as place:
            settings = {"FAULT_FOLDER": place}
            try:
                done = subprocess.run(
                    [*wrapper, *self.command],
                    cwd=place,
                    env=os.environ | settings,
                    capture_output=True,
                    timeout=SECONDS_TO_HANG,
                )
            except subprocess.TimeoutExpired:
                return "a hang", ""
            messages = done.stderr.decode(errors="replace")
            return self.judge(Path(place), done.returncode, messages, is_harmless), messages

    def judge(self, place: Path, status: int, messages: str, is_harmless: bool) -> str:
        lines = [line for line in messages.splitlines() if not line.startswith("cuda-emulator: failing call")]
        if self.may_crash and (
            status not in (0, 1, 2) or not all(line.startswith("spillway: error: ") for line in lines)
        ):
            return "crashed" if self.is_whole(place, status) else "a damaged result"
        if status not in ((0,) if is_harmless else (0, 1, 2)):
            return f"the status {status}"
        if len(lines) != (status > 0) or not all(
            line.startswith("spillway: error: ") and ";" in line for line in lines
        ):
            return "unclear messages"
        if list(place.rglob(".*")) + list(place.rglob("spillway-*")):
            return "litter"
        if not self.is_whole(place, status):
            return "a wrong result"
        return "refused" if status > 0 else "right"

    def is_whole(self, place: Path, status: int) -> bool:
        try:
            found = contents(place / self.result)
        except (OSError, KeyError, RuntimeError):
            return False
        if status != 0 and (place / self.result / "unfinished.spillway").exists():
            found["losses"] = self.earlier["losses"]  # They grow while the run goes on.
        return found == self.expected or (status != 0 and found == self.earlier)


def verdict_with_reason(verdict: str, messages: str) -> str:
    return verdict if verdict in GOOD_ENDS else f"{verdict}: {messages.strip()[-300:]}"


def system_faults(trial: Trial, fault: Fault) -> tuple[int, Attempt]:
    """How many places the fault has, and how to try it at one."""

    def wrapper(call: int, *settings: str) -> list[str]:
        if fault.point == "size":
            return ["prlimit", f"--fsize={call * 4096}"]
        injector = [f"LD_PRELOAD={BUILD}/lib/libfault_injector.so", f"FAULT={fault.point}:{call}:{fault.effect}"]
        return ["env", *injector, *settings, *(["FAULT_LASTS=1"] if fault.lasts and call > 0 else [])]

    trial.may_crash = fault.point in ("malloc", "mmap", "thread")

    def attempt(call: int) -> str:
        return verdict_with_reason(*trial.run(wrapper(call), fault.is_harmless))

    if fault.point == "size":
        return count_while(lambda pages: trial.run(wrapper(pages))[0] != "right"), attempt
    count = trial.folder / "count"
    trial.run(wrapper(0, f"FAULT_COUNT={count}"))
    return fault.places or int(count.read_text()), attempt


def cuda_faults(trial: Trial, emulator: list[str], api: str) -> tuple[int, Attempt]:
    def run(call: int) -> tuple[str, str]:
        return trial.run([*emulator, "--fail", f"{api}:{call}", "--"])

    return count_while(lambda call: "failing call" in run(call)[1]), lambda call: verdict_with_reason(*run(call))


def count_while(holds: Callable[[int], bool]) -> int:
    """The last number for which it does, counting from 1."""
    low, high = 0, 1
    while holds(high):
        low, high = high, 4 * high
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if holds(middle) else (low, middle)
    return low


def campaigns(
    arguments: argparse.Namespace, job: str, folder: Path
) -> Iterator[tuple[str, Callable[[], tuple[int, Attempt]]]]:
    if not arguments.emulator:
        trial = Trial(job, folder, ["--device", "cpu"], [])
        for name in arguments.fault or FAULTS:
            yield name, partial(system_faults, trial, FAULTS[name])
        return
    emulator = [arguments.emulator, "--quiet", "--allow", "kernel-race"]
    options = ["--device", "cuda", "--gpu-memory", arguments.gpu_memory, "--ram", "64M"]
    trial = Trial(job, folder, options, [*emulator, "--"])
    for api in arguments.fault or CUDA_CALLS.split():
        yield api, partial(cuda_faults, trial, emulator, api)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--job", choices=JOBS, nargs="+", default=JOBS)
    parser.add_argument("--fault", nargs="+", help=f"of {', '.join(FAULTS)}, or CUDA calls (default: all)")
    parser.add_argument("--most", type=int, default=10**9, help="places to try for each fault, drawn with a fixed seed")
    parser.add_argument("--emulator", help="a CUDA emulator's launcher; CUDA calls fail in place of the system's")
    parser.add_argument("--gpu-memory", default="explicit", help="under the emulator")
    arguments = parser.parse_args()
    totals: Counter[str] = Counter()
    for job in arguments.job:
        with tempfile.TemporaryDirectory(dir="/var/tmp") as folder, ThreadPoolExecutor(os.cpu_count()) as pool:
            for name, prepare in campaigns(arguments, job, Path(folder)):
                places, attempt = prepare()
                calls = sorted(random.Random(0).sample(range(1, places + 1), min(places, arguments.most)))
                verdicts = dict(zip(calls, pool.map(attempt, calls), strict=True))
                found = Counter(verdict.split(":")[0] for verdict in verdicts.values())
                print(f"{job}, {name}: {len(calls)} of {places} places", dict(found), flush=True)
                for verdict, call in {text: call for call, text in verdicts.items() if ":" in text}.items():
                    print(f"  at {call}, {verdict}")
                totals += found
    print(f"{totals.total()} faults", dict(totals))
    return int(set(totals) - GOOD_ENDS != set())


if __name__ == "__main__":
    sys.exit(main())
