#!/usr/bin/env python3
"""Runs Spillway and each peer by turns on the same work, and prints the table of docs/performance.md.

It needs the packages of requirements.txt, a C++ compiler, oneDNN's headers, CDO and 10 GB of scratch.
"""

import sys

import races_with_archives
import races_with_budget
import races_with_peers
from common import Spillway, make_parser
from race import Track, add_race_options, run_races

RACES = races_with_peers.RACES | races_with_archives.RACES | races_with_budget.RACES
LIMITS = {
    "cpu_matmul_flops": "float32 products at {:.0f} GFLOP/s",
    "cpu_memory_bytes_per_second": "memory at {:.0f} GB/s",
    "disk_read_bytes_per_second": "disk reads at {:.1f} GB/s",
    "disk_write_bytes_per_second": "disk writes at {:.1f} GB/s",
}


def main() -> int:
    parser = make_parser(__doc__)
    add_race_options(parser, RACES)
    parser.add_argument("--miniweather", default="", help="a binary for 4096x2048, with its launcher if it needs one")
    arguments = parser.parse_args()
    spillway = Spillway(arguments.spillway)

    rates = spillway.run("doctor", "--bench", "--scratch", arguments.scratch).result["bench"]
    print("This machine has", ", ".join(text.format(rates[key] / 1e9) for key, text in LIMITS.items()) + ".\n")
    miniweather = arguments.miniweather.split()
    return int(not run_races(RACES, arguments, lambda folder: Track(spillway, folder, arguments.mnist, miniweather)))


if __name__ == "__main__":
    sys.exit(main())
