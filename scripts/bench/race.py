"""A race: Spillway and its rivals do the same work by turns, and each reports the seconds for it."""

import os
import statistics
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from common import Mnist, Spillway, with_range

PEERS = Path(__file__).with_name("peers")
# A peer's freed arrays stay with it, as under the allocators that PyTorch advises, so that no step pays for page faults.
KEEP_FREED_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(1 << 36), "MALLOC_ARENA_MAX": "1"}
Runner = Callable[[], float]


@dataclass(frozen=True)
class Track:
    """What a race is run with. `folder` is empty, and on the disk to measure."""

    spillway: Spillway
    folder: Path
    mnist: Mnist
    miniweather: list[str]

    def peer(self, program: str, *arguments: object, **environment: str) -> Runner:
        """A program of peers/, in a process of its own so that no two thread pools meet."""
        command: list[object] = [sys.executable, PEERS / program]
        if program.endswith(".cpp"):
            command = [self.folder / Path(program).stem]
            flags = ["-O3", "-march=native", "-fopenmp", *os.environ.get("CXXFLAGS", "").split(), "-ldnnl"]
            subprocess.run([os.environ.get("CXX", "c++"), PEERS / program, *flags, "-o", str(command[0])], check=True)
        words = [str(word) for word in (*command, *arguments)]
        return lambda: float(subprocess.check_output(words, env=os.environ | KEEP_FREED_MEMORY | environment).split()[0])


@dataclass
class Rival:
    name: str
    ways: list[Runner]  # The first round tries them all, and the later ones only the fastest.
    target: float
    seconds: list[float] = field(default_factory=list)

    def run(self) -> None:
        times = [way() for way in self.ways]
        self.ways = [self.ways[times.index(min(times))]]
        self.seconds.append(min(times))


@dataclass
class Race:
    work: str
    ours: Runner
    rivals: list[Rival]
    seconds: list[float] = field(default_factory=list)

    def run(self, rounds: int) -> None:
        for _ in range(rounds):
            self.seconds.append(self.ours())
            for rival in self.rivals:
                rival.run()

    def ratios(self, rival: Rival) -> list[float]:
        return [theirs / ours for ours, theirs in zip(self.seconds, rival.seconds, strict=True)]

    def meets(self, rival: Rival) -> bool:
        return statistics.median(self.ratios(rival)) >= rival.target

    def row(self, rival: Rival) -> str:
        ours, theirs = (f"{statistics.median(side.seconds):.3g} s" for side in (self, rival))
        verdict = f"{rival.target:g}" + ("" if self.meets(rival) else ", **missed**")
        return f"| {self.work} | {ours} | {rival.name} | {theirs} | {with_range(self.ratios(rival), '.2f')} | {verdict} |"
