#!/usr/bin/env python3
"""Times simulations on the CPU, by turns: against a plain loop, against miniWeather, and out of core."""

import argparse
import os
import re
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from common import MIB, Spillway, Targets, add_program_option, with_range

EIGHT_TIMES_THE_BUDGET = {
    "atmosphere": (["thermal", "--grid", "256x2048x128", "--steps", "24"], 160),
    "sphere": (["williamson6", "--grid", "11520x5760", "--steps", "48"], 94),
}


def race(name: str, ours: Callable[[], float], theirs: Callable[[], float], rounds: int) -> list[float]:
    """Each callable returns cell-steps a second."""
    pairs = [(ours(), theirs()) for _ in range(rounds)]
    own, peer = (with_range([pair[side] / 1e6 for pair in pairs], ".1f") for side in (0, 1))
    print(f"{name}: {own} against {peer} million cell-steps/s")
    return [own / peer for own, peer in pairs]


def versus_plain_loop(spillway: Spillway, rounds: int, targets: Targets) -> None:
    edge, steps = 512, 64
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder) / "plain_heat"
        source = Path(__file__).with_name("plain_heat.cpp")
        subprocess.run(
            [os.environ.get("CXX", "c++"), "-O3", "-march=native", "-fopenmp", source, "-o", program], check=True
        )
        ratios = race(
            "heat, 512^3",
            lambda: spillway.simulate("heat", "--grid", f"{edge}x{edge}x{edge}", "--steps", steps).cell_rate,
            lambda: edge**3 / float(subprocess.check_output([program, str(edge), str(steps)]).split()[0]),
            rounds,
        )
    targets.report(f"{with_range(ratios, '.2f')} times a plain OpenMP loop", "1.3", statistics.median(ratios) >= 1.3)


def miniweather_rate(command: list[str]) -> float:
    with tempfile.TemporaryDirectory() as folder:
        output = subprocess.check_output(command, cwd=folder, text=True)
    grid = re.search(r"nx_glob, nz_glob: *(\d+) +(\d+)", output)
    seconds = re.search(r"CPU Time: *(\S+)", output)
    steps = output.count("Elapsed Time")
    if not (grid and seconds and steps) or grid.groups() != ("4096", "2048"):
        sys.exit("miniWeather must be built for 4096x2048, with its progress lines and without output files")
    return 4096 * 2048 * steps / float(seconds[1])


def versus_miniweather(spillway: Spillway, command: list[str], rounds: int, targets: Targets) -> None:
    job = ["thermal", "--grid", "4096x2048", "--precision", "f64", "--steps", "30"]
    ratios = race("2D atmosphere", lambda: spillway.simulate(*job).cell_rate, lambda: miniweather_rate(command), rounds)
    targets.report(f"{with_range(ratios, '.2f')} times miniWeather", "2", statistics.median(ratios) >= 2)


def out_of_core(spillway: Spillway, name: str, rounds: int, targets: Targets) -> None:
    job, budget = EIGHT_TIMES_THE_BUDGET[name]
    streamed = []

    def under_budget(*options: object) -> float:
        streamed.append(spillway.simulate(*job, "--ram", f"{budget}MiB", *options))
        return streamed[-1].cell_rate

    shares = [100 * ratio for ratio in race(name, under_budget, lambda: spillway.simulate(*job).cell_rate, rounds)]
    under_budget("--steps-per-pass", 1, "--steps", 4)
    for result in (streamed[-1].result, streamed[0].result):
        print(f"{result['steps_per_pass']} steps a pass: {result['disk_bytes_per_step'] // MIB} MiB of traffic a step")
    state = streamed[0].result["state_bytes"] // MIB
    figure = f"a state of {state} MiB under {budget}: {with_range(shares, '.0f')} % of the speed"
    targets.report(figure, "75", statistics.median(shares) >= 75)
    rss = max(run.peak_rss for run in streamed) / MIB
    targets.report(f"peak RSS: {rss:.0f} MiB", f"at most {budget + 64}", rss <= budget + 64)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--miniweather", help="the path of a binary for 4096x2048, with a launcher if it needs one")
    parser.add_argument("--only", choices=["heat", "miniweather", *EIGHT_TIMES_THE_BUDGET])
    parser.add_argument("--rounds", type=int, default=5)
    add_program_option(parser)
    arguments = parser.parse_args()
    spillway, targets = Spillway(arguments.spillway), Targets()
    if arguments.only in (None, "heat"):
        versus_plain_loop(spillway, arguments.rounds, targets)
    if arguments.only == "miniweather" and not arguments.miniweather:
        parser.error("--only miniweather needs --miniweather")
    if arguments.only in (None, "miniweather") and arguments.miniweather:
        versus_miniweather(spillway, arguments.miniweather.split(), arguments.rounds, targets)
    for name in EIGHT_TIMES_THE_BUDGET:
        if arguments.only in (None, name):
            out_of_core(spillway, name, arguments.rounds, targets)
    return targets.status


if __name__ == "__main__":
    sys.exit(main())
