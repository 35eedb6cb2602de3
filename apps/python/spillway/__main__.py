"""The `spillway` command of the wheel."""

import os
import signal
import sys
from pathlib import Path


def main() -> None:
    program = str(Path(__file__).parent / "bin/spillway")
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, which the program would inherit.
    os.execv(program, [program, *sys.argv[1:]])


if __name__ == "__main__":
    main()
