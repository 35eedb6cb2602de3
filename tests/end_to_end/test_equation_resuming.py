"""A run of a Python rule is stopped, killed and resumed."""

import dataclasses
import functools
import os
import signal
import subprocess
import sys
import threading
import types
from pathlib import Path

import numpy as np
import pytest
import spillway as sw
from spillway._fingerprint import fingerprint

PROGRAM = """
import json, os, signal, sys, time
import numpy as np, spillway as sw

signal.signal(signal.SIGINT, signal.default_int_handler)  # A job in the background starts with it ignored.
RATE = float(os.environ.get("RATE", 0.2))
KINDS = {"warm", "cold", "wet", "dry"}

def laplacian(u):
    return u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:] - len(KINDS) * u[1:-1, 1:-1]

def rule(u, v, origin, step):
    os.write(1, b".")
    if (step, origin[0]) == (int(os.environ.get("AT", -1)), 0):
        for number in os.environ["SIGNALS"].split():
            os.kill(os.getpid(), int(number))
            time.sleep(0.3)
        while len(os.environ["SIGNALS"].split()) > 1:
            time.sleep(0.01)
    return u[1:-1, 1:-1] + RATE * laplacian(v), u[1:-1, 1:-1]

start = np.random.default_rng(int(os.environ.get("SEED", 0))).random((400, 300))
u, v = sw.evolve(rule, start, start, steps=90, every=20, boundary=("wall", "periodic"))
sw.save({"u": u, "v": v}, sys.argv[1], tile="64K", quiet=True, **json.loads(sys.argv[2]))
"""


def run(out, options="{}", **settings):
    environment = os.environ | {name: str(value) for name, value in settings.items()}
    command = [sys.executable, "-c", PROGRAM, out, options]
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)


def test_a_killed_run_resumes_to_the_same_bits_and_only_as_itself(spillway):
    whole = run("whole.nc")
    saving = '{"checkpoint_every": 12, "ram": "3M"}'
    assert run("out.nc", saving, AT=50, SIGNALS=int(signal.SIGKILL)).returncode == -signal.SIGKILL
    assert not Path("out.nc").exists()
    for change, name in [({"RATE": 0.21}, "rule 1 was"), ({"SEED": 1}, "input 1 was")]:
        assert name in run("out.nc", '{"resume": true}', **change).stderr
    stopped = run("out.nc", '{"resume": true, "ram": "5M", "max_time": "0.001s"}')
    assert "Suspended: stopped at the time limit" in stopped.stderr
    resumed = run("out.nc", '{"resume": true, "ram": "64M", "threads": 1}')
    assert resumed.returncode == 0, resumed.stderr
    assert len(stopped.stdout) + len(resumed.stdout) < 0.7 * len(whole.stdout)
    assert Path("out.nc").read_bytes() == Path("whole.nc").read_bytes()
    assert sorted(os.listdir()) == ["out.nc", "whole.nc"]


@pytest.mark.parametrize("signals", ["2", "2 2"], ids=["once", "twice for a rule that never returns"])
def test_ctrl_c_leaves_nothing(spillway, signals):
    done = run("out.nc", '{"ram": "3M", "scratch": "."}', AT=12, SIGNALS=signals)
    assert done.stderr.endswith("KeyboardInterrupt\n")
    assert os.listdir() == []


def test_a_rule_that_cannot_be_described_needs_a_key_only_for_checkpoints(spillway):
    lock = threading.Lock()

    def rule(u):
        with lock:
            return u + 1

    sw.map_blocks(rule, np.zeros(3)).save("plain.npy")
    with pytest.raises(sw.InputError, match="give key="):
        sw.map_blocks(rule, np.zeros(3)).save("out.npy", resume=True)
    sw.map_blocks(rule, np.zeros(3), key="plus one").save("out.npy", resume=True)
    assert sorted(os.listdir()) == ["out.npy", "plain.npy"]


def defined(code, name="rule"):
    module = types.ModuleType("mine")
    exec(code, vars(module))
    return module if name is None else vars(module)[name]


def with_module(x):
    rule = defined("def rule(u): return helpers.scale(u)")
    rule.__globals__["helpers"] = defined("def scale(u): return u * settings.rate", None)
    rule.__globals__["helpers"].settings = defined(f"rate = {x}", None)
    return rule


@dataclasses.dataclass
class Scaling:
    rate: object

    def __call__(self, u):
        return u * self.rate


@pytest.mark.parametrize(
    "make",
    [
        lambda x: lambda u: u * x,
        lambda x: lambda u, rate=x: u * rate,
        lambda x: defined(f"def rule(u): return u * {x}"),
        lambda x: defined(f"def rule(u): return u {'+-'[x]} 1"),
        lambda x: defined(f"import numpy as np\ndef rule(u): return np.{['sin', 'cos'][x]}(u)"),
        lambda x: defined(f"from numpy import {['sin', 'cos'][x]} as f\ndef rule(u): return f(u)"),
        lambda x: defined(
            f"R = {x}\ndef f(u, n): return f(u, n - 1) if n else [R for _ in u]\nrule = lambda u: f(u, 2)"
        ),
        lambda x: defined(
            f"class C:\n rate = {x}\n @staticmethod\n def f(u): return u * C.rate\nrule = lambda u: C.f(u)"
        ),
        lambda x: defined(f"class C:\n @classmethod\n def f(cls, u): return u * {x}\nrule = C.f"),
        lambda x: defined(f"import enum\nclass K(enum.Enum):\n A = {x}\nrule = lambda u: u * K.A.value"),
        lambda x: defined(f"import functools\n@functools.cache\ndef f(): return {x}\nrule = lambda u: u * f()"),
        lambda x: functools.partial(np.multiply, np.float32(x)),
        lambda x: Scaling(np.arange(5000) == 2500 + x),
        lambda x: Scaling({"rates": {x, "a"}}).__call__,
        lambda x: Scaling(np.random.default_rng(x)),
        lambda x: np.vectorize(lambda u: u * x),
        with_module,
    ],
)
def test_a_rule_is_known_by_all_that_it_refers_to(make):
    assert fingerprint(make(0)) == fingerprint(make(0)) != fingerprint(make(1))
