"""Follows the tutorial in one folder, and compares the answers and the pictures with those that the page shows."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from conftest import ROOT
from PIL import Image

TUTORIAL = ROOT / "docs/tutorial"
PAGE = (TUTORIAL / "README.md").read_text()
PROGRAMS = re.findall(r"^```python\n# (\S+)\n(.*?)^```", PAGE, re.DOTALL | re.MULTILINE)
STEPS = re.findall(r"^```sh\n([^`]*)```\n\n```text\n([^`]+)```", PAGE, re.MULTILINE)

NUMBER = re.compile(r"(-?\d+(?:\.\d+)?(?:e-\d+)?)")
# These lines tell of the machine or of the cost, so only their first words are compared.
COSTS = re.compile(
    r"^(Peak memory|Traffic|Time|Passes|Least RAM|Disk space|Busy|Bottleneck|CPU|Memory|Scratch|Build|GPU|Measured| ).*"
)
RATES = re.compile(r"(?<=, at )[\d.]+( million| thousand| billion)?|(?<=use at least --ram )\S+")


def without_costs(text):
    return [RATES.sub("", COSTS.sub(r"\1", line)) for line in text.splitlines()]


def same_number(shown, real, tolerance):
    if "e-" in shown:  # A drift, which is all rounding.
        return 0.01 < abs(float(real) / float(shown)) < 100
    if "." not in shown:
        return shown == real
    last_digit = 10.0 ** -len(shown.partition(".")[2])
    return float(real) == pytest.approx(float(shown), rel=tolerance, abs=1.5 * last_digit)


def same_line(shown, real, tolerance):
    shown, real = NUMBER.split(shown), NUMBER.split(real)
    numbers = zip(shown[1::2], real[1::2], strict=True)
    return shown[::2] == real[::2] and all(same_number(*pair, tolerance) for pair in numbers)


def first_line_not_printed(command, shown, printed):
    """The lines that are shown must come in their order. Lines of progress may come between them."""
    # Training rounds differently on other processors, and one of the days that are held out is 0.34% of them.
    tolerance = 4e-3 if re.match("spillway (train|predict)", command) else 1e-6
    real = iter(without_costs(printed))
    return next(
        (line for line in without_costs(shown) if not any(same_line(line, one, tolerance) for one in real)), None
    )


def follow(steps):
    for command, shown in steps:
        shell = ["bash", "-euo", "pipefail", "-c", command]
        done = subprocess.run(shell, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=600)
        assert done.returncode == 0, command + done.stdout
        assert first_line_not_printed(command, shown, done.stdout) is None, f"{command}printed this:\n{done.stdout}"


def pixels(path):
    return np.asarray(Image.open(path).convert("RGB"), float)


def test_the_tutorial_gives_what_it_shows(spillway, prefix, monkeypatch):
    assert (len(STEPS), len(PROGRAMS)) == (PAGE.count("```sh"), PAGE.count("```python"))
    monkeypatch.setenv("PATH", f"{prefix}/bin:{Path(sys.executable).parent}:{os.environ['PATH']}")
    monkeypatch.setenv("SPILLWAY_LIBRARY", str(prefix / "lib/libspillway.so.0"))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.setenv("OMP_NUM_THREADS", "1")  # Steps this small spend their time waiting for a busy second core.
    for name, code in PROGRAMS:
        Path(name).write_text(code)
    *steps, with_pytorch = STEPS
    follow(steps)

    pictures = re.findall(r"\((\S+\.png)\)", PAGE)
    assert sorted(pictures) == sorted(path.name for path in Path().glob("*.png"))
    for name in pictures:  # FreeType's versions shade letters differently.
        assert np.abs(pixels(name) - pixels(TUTORIAL / name)).mean() < 2, name

    pytest.importorskip("torch")
    follow([with_pytorch])


@pytest.mark.parametrize(
    ("right", "wrong"),
    [("23668200", "23668201"), ("96.92%", "95.92%"), ("56.15", "56.25"), ("status 75", "status 1"), ("e-11", "e-05")],
)
def test_a_wrong_answer_is_noticed(right, wrong):
    command, shown = next(step for step in STEPS if right in step[1])
    assert first_line_not_printed(command, shown, shown) is None
    assert right in first_line_not_printed(command, shown, shown.replace(right, wrong))
