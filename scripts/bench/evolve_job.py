#!/usr/bin/env python3
"""Diffuses an array with a rule in NumPy. It takes options and ends as the command does, so that the same scripts can
fail it, kill it and time it."""

import argparse
import json
import os
import sys
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT / "apps/api/python"))
os.environ.setdefault("SPILLWAY_LIBRARY", str(ROOT / "build/lib/libspillway.so.0"))

import spillway  # noqa: E402 - It needs the two settings above.


def diffuse(u: Any) -> Any:
    centre = u[1:-1, 1:-1]
    return centre + 0.2 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:] - 4 * centre)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=["evolve"])
    parser.add_argument("start", help="an array with two axes")
    parser.add_argument("--steps", type=int, required=True)
    for name in ("out", "ram", "scratch", "device", "checkpoint-every"):
        parser.add_argument(f"--{name}")
    for name in ("resume", "force", "quiet", "json"):
        parser.add_argument(f"--{name}", action="store_true")
    given = parser.parse_args()
    spillway.configure(ram=given.ram, scratch=given.scratch, device=given.device, quiet=given.quiet)
    try:
        end = spillway.evolve(diffuse, spillway.open(given.start), steps=given.steps)
        result = end.save(given.out, force=given.force, resume=given.resume, checkpoint_every=given.checkpoint_every)
    except spillway.Error as failure:
        print(f"spillway: error: {failure}", file=sys.stderr)
        return 1
    if given.json:
        print(json.dumps({"result": result, "memory": result.memory, "seconds": result.seconds}))
    return 0


if __name__ == "__main__":
    sys.exit(main())
