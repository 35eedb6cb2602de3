"""Runs programs that import the Python package, with the library of the build or the bundle."""

from __future__ import annotations

import ctypes
import json
import os
import re
import sys
from pathlib import Path

import results
from check import Check
from results import Json, Skipped

HERE = Path(__file__).parent


def load_library(name: str, folders: list[Path]) -> str:
    """A bundle's libraries on the search path might displace PyTorch's own, so only the missing ones are loaded."""
    path = str(next(folder / name for folder in folders if (folder / name).exists()))
    while True:
        try:
            ctypes.CDLL(path)
        except OSError as error:
            if not (missing := re.match(r"([^/\s]+): cannot open shared object", str(error))):
                raise
            load_library(missing[1], folders)
        else:
            return path


def run_program(check: Check, name: str, *arguments: object) -> Json:
    """It also takes --device, --scratch and --libraries, and its last line is JSON with a status."""
    build = check.options.build
    package = next(folder for folder in (build / "python", HERE.parents[1] / "apps/api/python") if folder.exists())
    options = ["--device", "cpu" if check.rehearsal else "cuda", "--scratch", check.scratch]
    done = check.run(
        [sys.executable, "-B", HERE / name, *arguments, *options, "--libraries", build / "libexec", build / "lib"],
        LD_LIBRARY_PATH=os.environ.get("LD_LIBRARY_PATH", ""),
        PYTHONPATH=os.pathsep.join(filter(None, [str(package), os.environ.get("PYTHONPATH")])),
    )
    entry: Json = json.loads(done.require_success().output.splitlines()[-1])
    if entry.pop("status") != results.PASSED:
        raise Skipped(entry["reason"])
    return entry
