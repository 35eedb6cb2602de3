#!/usr/bin/env python3
"""Runs Spillway and each peer by turns on the same work, and prints the table of docs/performance.md.

It needs the packages of requirements.txt, a C++ compiler, oneDNN's headers and 10 GB of scratch.
"""

import sys
import tempfile
from pathlib import Path

import races_with_budget
import races_with_peers
from common import Spillway, make_parser
from race import Track

RACES = races_with_peers.RACES | races_with_budget.RACES
LIMITS = {
    "cpu_matmul_flops": "float32 products at {:.0f} GFLOP/s",
    "cpu_memory_bytes_per_second": "memory at {:.0f} GB/s",
    "disk_read_bytes_per_second": "disk reads at {:.1f} GB/s",
    "disk_write_bytes_per_second": "disk writes at {:.1f} GB/s",
}


def main() -> int:
    parser = make_parser(__doc__)
    parser.add_argument("--only", choices=RACES, nargs="+", default=RACES)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--scratch", default="/var/tmp", help="a folder on the disk to measure")
    parser.add_argument("--miniweather", default="", help="a binary for 4096x2048, with its launcher if it needs one")
    arguments = parser.parse_args()
    spillway = Spillway(arguments.spillway)

    rates = spillway.run("doctor", "--bench", "--scratch", arguments.scratch).result["bench"]
    print("This machine has", ", ".join(text.format(rates[key] / 1e9) for key, text in LIMITS.items()) + ".\n")
    print("| Work | Spillway | Against | Its time | Times as fast | Target |\n|---|---|---|---|---|---|", flush=True)
    missed = False
    for name in arguments.only:
        with tempfile.TemporaryDirectory(dir=arguments.scratch) as folder:
            race = RACES[name](Track(spillway, Path(folder), arguments.mnist, arguments.miniweather.split()))
            race.run(arguments.rounds if race.rivals else 0)
        print(*map(race.row, race.rivals), sep="\n", flush=True)
        if not race.rivals:
            print(f"{name} was left out, since its peer was not named; see --help", file=sys.stderr)
        missed |= not all(map(race.meets, race.rivals))
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
