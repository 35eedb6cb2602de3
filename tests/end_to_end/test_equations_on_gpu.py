"""Python's rules under the CUDA emulator, with a stand-in for CuPy."""

import json
import os
import sys

import pytest
from conftest import ROOT, output_of

SAME_BITS = """
import sys, cupy, numpy as np, spillway as sw

def rule(u, v, mask, position, time):
    first = u[2:-2, 1:-1] * mask[1:-3, 2:] + v[:-4, :-2] / 3
    return first, (u[4:, 1:-1] + position[0] * time)[:, ::-1]

random = np.random.default_rng(0)
u, v = random.random((2, int(sys.argv[3]), 130), np.float32)
lazy = np.stack(sw.evolve(rule, u, v, fixed=u > 0.2, steps=3, every=2, reach=(2, 1), boundary=("periodic", "wall")))
assert lazy.save("cpu.npy").device == "cpu"
job = lazy.save("gpu.npy", device="cuda", gpu_memory=sys.argv[1], vram=sys.argv[2], tile=sys.argv[4])
assert job.device == "cuda:0" and job.memory["to_device"] > 4 * u.nbytes, job.memory
assert np.array_equal(np.load("cpu.npy"), np.load("gpu.npy"))
"""
WITHOUT_CUPY = """
import numpy as np, spillway as sw

def message_of(function, **options):
    try:
        sw.map_blocks(function, np.arange(9.0), **options).read()
    except sw.InputError as error:
        return str(error)

kept = []
assert list(sw.map_blocks(lambda u: kept.append(u) or u, np.arange(3.0), device="cuda").read()) == [0, 1, 2]
assert "lasts only until" in message_of(lambda u: kept[0], device="cuda")
assert "import cupy" in message_of(np.sqrt, device="cuda")
assert "returned a ndarray" in message_of(lambda u: np.zeros(u.shape), device="cuda")
import cupy
assert "add device='cuda'" in message_of(cupy.asarray)
"""


@pytest.fixture
def on_card(emulator, monkeypatch):
    """The stand-in's pool is never freed, as CuPy's is not."""
    monkeypatch.setenv("PYTHONPATH", f"{ROOT}/tests/end_to_end/stand_ins:{os.environ['PYTHONPATH']}")
    return [*(word for word in emulator("--allow", "kernel-race") if word != "--fail-on-leak"), sys.executable, "-B"]


@pytest.mark.parametrize("settings", ["explicit 1M 600 32K", "managed 24M 8000 512K"])
def test_a_rule_gives_the_cpus_bits_and_takes_the_cpu_unasked(on_card, settings):
    output_of(*on_card, "-c", SAME_BITS, *settings.split())


def test_a_rule_on_the_wrong_device_is_told_so(on_card):
    output_of(*on_card, "-c", WITHOUT_CUPY)


def test_the_check_for_a_real_card_passes(on_card):
    options = ["--device", "cuda", "--scratch", ".", "--libraries", ROOT / "build/lib"]
    explicit = os.environ | {"SPILLWAY_GPU_MEMORY": "explicit"}
    found = json.loads(
        output_of(*on_card, ROOT / "scripts/gpu_check/rules_job.py", "cupy", 2048, 1, *options, env=explicit)
    )
    assert found["wrong"] == []
    assert found["memory"]["vram_peak"] < found["taken"]
