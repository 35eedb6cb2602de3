"""Long phases draw a bar on a terminal. Each job here would take far longer than it is given, and is stopped."""

import contextlib
import os
import pty
import re
import subprocess
from pathlib import Path

import h5py
import numpy as np
import pytest


def shows_a_bar(spillway, activity, *arguments):
    bar = re.compile(rb"\[=* *\] +\d+%[^\r]*/s  [^\r]* left  " + activity.encode())
    terminal, its_end = pty.openpty()
    shown = b""
    with subprocess.Popen([spillway.binary, *arguments], stdout=its_end, stderr=its_end) as job:
        os.close(its_end)
        with contextlib.suppress(OSError):  # The job has ended.
            while not bar.search(shown):
                shown += os.read(terminal, 4096)
        job.kill()
    os.close(terminal)
    assert bar.search(shown), shown


def write_unfilled(**shapes):
    """Chunks that were never written take no room, and read as zeros."""
    with h5py.File("in.h5", "w") as file:
        for name, shape in shapes.items():
            file.create_dataset(name, shape, "f4", chunks=(min(shape[0], 512), *(min(n, 512) for n in shape[1:])))


def test_render_shows_one_for_a_single_frame(spillway):
    write_unfilled(x=(200_000, 200_000))
    shows_a_bar(spillway, "reading", "render", "in.h5:x", "--out", "x.png")


def test_training_shows_one_while_it_surveys_the_data(spillway):
    write_unfilled(x=(2_000_000_000, 4), y=(2_000_000_000,))
    job = ["train", "--x", "in.h5:x", "--y", "in.h5:y", "--model", "mlp:4", "--device", "cpu"]
    shows_a_bar(spillway, "reading through the data", *job)


def test_training_shows_one_for_the_checksum_of_its_input(spillway):
    np.save("y.npy", np.arange(8) % 2)
    np.save("x.npy", np.ones((8, 2)))
    os.truncate("x.npy", 200 << 30)
    job = ["train", "--x", "x.npy", "--y", "y.npy", "--model", "mlp:4", "--device", "cpu", "--out", "run"]
    try:
        shows_a_bar(spillway, "taking a checksum", *job)
    finally:
        Path("x.npy").unlink()


@pytest.mark.parametrize("command", ["info", "render"])
def test_a_pattern_shows_one_while_its_files_are_opened(spillway, command):
    write_unfilled(x=(2, 2))
    for number in range(30_000):
        os.link("in.h5", f"part{number}.h5")
    shows_a_bar(spillway, "opening the files", command, "part*.h5:x", *(["--out", "x.png"] * (command == "render")))
