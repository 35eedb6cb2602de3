#!/usr/bin/env python3
"""Runs the standard cases of the weather models, and prints each figure beside its limits."""

import argparse
import sys
import tempfile
from pathlib import Path

import validate_atmosphere
import validate_sphere
import validate_storms
from common import add_program_option
from validation_sheet import Sheet


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--era5", type=Path, help="500 hPa analyses at 3 degrees, every 12 h from 2017-01-01")
    parser.add_argument("--quick", action="store_true", help="leave out the fine grids")
    parser.add_argument("--device", default="auto")
    add_program_option(parser)
    arguments = parser.parse_args()
    print("| Case | Figure | Measured | Accepted |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        sheet = Sheet(
            [str(arguments.spillway), "simulate", "--device", arguments.device], Path(folder), arguments.quick
        )
        for case in validate_atmosphere.CASES + validate_storms.CASES + validate_sphere.CASES:
            case(sheet)
        if arguments.era5:
            validate_sphere.forecast(sheet, arguments.era5)
    return 1 if sheet.failures else 0


if __name__ == "__main__":
    sys.exit(main())
