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

from fault_jobs import JOBS, contents, write_inputs

BUILD = Path(__file__).resolve().parents[1] / "build"
PROGRAM = str(BUILD / "bin/spillway")
EVOLVE = str(Path(__file__).resolve().parent / "bench/evolve_job.py")
SECONDS_TO_HANG = 120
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
    "mkdir": Fault("mkdir", errno.ENOSPC),
    "no-exchange": Fault("exchange", errno.EINVAL, lasts=True, is_harmless=True),
    "no-links": Fault("link", errno.EPERM, lasts=True, is_harmless=True),
    "no-direct": Fault("direct", errno.EINVAL, lasts=True, is_harmless=True),
    "no-locks": Fault("lock", errno.ENOLCK, lasts=True, is_harmless=True, places=1),
    "locks-lost": Fault("lock", errno.ENOLCK, lasts=True),
}
# "kernel" dies with a sticky error.
CUDA_CALLS = """kernel cudaMalloc cudaMallocManaged cudaHostAlloc cudaHostRegister cudaMemcpyAsync cudaMemsetAsync
    cudaMemPrefetchAsync cudaMemAdvise cudaMemDiscardBatchAsync cudaEventCreateWithFlags cudaEventRecord
    cudaEventSynchronize cudaStreamCreateWithFlags cudaStreamSynchronize cudaSetDevice cudaGetDeviceCount
    cudaGetDeviceProperties cudaMemGetInfo cublasCreate cublasSetStream cublasSetWorkspace cublasGemmEx"""
Attempt = Callable[[int], str]


class Trial:
    """One job, in a folder that holds its inputs and an earlier result."""

    def __init__(self, name: str, folder: Path, options: list[str], wrapper: list[str]) -> None:
        job = JOBS[name]
        self.results = job.results
        common = ["--out", job.results[0], "--scratch", ".", "--quiet", "--force"]
        program = [sys.executable, EVOLVE] if job.words.startswith("evolve") else [PROGRAM]
        self.command = [*program, *job.words.split(), *common, *options]
        self.folder = folder
        self.may_crash = False
        self.start = folder / "start"
        self.start.mkdir()
        write_inputs(self.start, job)
        for words in job.preparation:
            subprocess.check_output([PROGRAM, *words.split(), "--quiet", "--device", "cpu"], cwd=self.start)
        subprocess.check_output([PROGRAM, *job.earlier.split(), *common, "--device", "cpu"], cwd=self.start)
        self.earlier = {result: contents(self.start / result) for result in job.results}
        with self.copy() as place:
            subprocess.check_output([*wrapper, *self.command], cwd=place)
            self.expected = {result: contents(Path(place, result)) for result in job.results}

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
        return all(self.is_whole_result(place / result, status) for result in self.results)

    def is_whole_result(self, result: Path, status: int) -> bool:
        try:
            found = contents(result)
        except (OSError, KeyError, RuntimeError, ValueError):
            return False
        earlier = self.earlier[result.name]
        if status != 0 and (result / "unfinished.spillway").exists():
            found["losses"] = earlier["losses"]  # They grow while the run goes on.
        return found == self.expected[result.name] or (status != 0 and found == earlier)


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
        if high > 10**9:
            sys.exit("the job goes wrong without a fault")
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
    parser.add_argument(
        "--emulator", type=os.path.abspath, help="a CUDA emulator's launcher; CUDA calls fail in place of the system's"
    )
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
