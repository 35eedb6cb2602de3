"""A race: Spillway and its rivals do the same work by turns, and each reports the seconds for it."""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from common import Mnist, Spillway, with_range

PEERS = Path(__file__).with_name("peers")
# A peer keeps its freed arrays, as under the allocators that PyTorch advises, so that no step pays for page faults.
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

        def run() -> float:
            start = [self.compiled(program)] if program.endswith(".cpp") else [sys.executable, PEERS / program]
            words = [str(word) for word in (*start, *arguments)]
            return float(subprocess.check_output(words, env=os.environ | KEEP_FREED_MEMORY | environment).split()[0])

        return run

    def compiled(self, source: str) -> Path:
        binary = self.folder / Path(source).stem
        if not binary.exists():
            flags = ["-O3", "-march=native", "-fopenmp", *os.environ.get("CXXFLAGS", "").split(), "-ldnnl"]
            subprocess.run([os.environ.get("CXX", "c++"), PEERS / source, *flags, "-o", binary], check=True)
        return binary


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
        return (
            f"| {self.work} | {ours} | {rival.name} | {theirs} | {with_range(self.ratios(rival), '.2f')} | {verdict} |"
        )


Races = dict[str, Callable[[Track], Race]]


def add_race_options(parser: argparse.ArgumentParser, races: Races) -> None:
    parser.add_argument("--only", choices=races, nargs="+", default=races)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--scratch", default="/var/tmp", help="a folder on the disk to measure")


def run_races(races: Races, arguments: argparse.Namespace, track_in: Callable[[Path], Track]) -> bool:
    """Prints a table, and returns whether all targets were met."""
    print("| Work | Spillway | Against | Its time | Times as fast | Target |\n|---|---|---|---|---|---|", flush=True)
    met = True
    for name in filter(races.__contains__, arguments.only):
        with tempfile.TemporaryDirectory(dir=arguments.scratch) as folder:
            race = races[name](track_in(Path(folder)))
            race.run(arguments.rounds if race.rivals else 0)
        for rival in race.rivals:
            print(race.row(rival), flush=True)
            met &= race.meets(rival)
        if not race.rivals:
            print(f"{name} was left out, since its peer was not named or does not suit this processor", file=sys.stderr)
    return met
