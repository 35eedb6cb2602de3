"""Input that is past the limits, lies about itself, changes under the job, or has an awkward name."""

import gzip
import json
import os
import shutil
import struct
import subprocess
import zipfile
from pathlib import Path

import h5py
import numpy as np
import pytest
from PIL import Image

# A refusal that needed more memory or processor time than this would end in a signal or in another message.
CAPPED = ["prlimit", f"--data={400 << 20}", "--cpu=20"]
TRAIN = ["train", "--x", "x.npy", "--y", "y.npy", "--device", "cpu"]
DEEP = "[" * 10**6 + "]" * 10**6


@pytest.fixture(autouse=True)
def data(spillway):
    np.save("x.npy", np.random.default_rng(0).random((64, 6), np.float32))
    np.save("y.npy", np.arange(64) % 3)


def npy(shape, padding=0):
    header = f"{{'descr': '<f4', 'fortran_order': False, 'shape': {shape}}}".encode() + b" " * padding
    return b"\x93NUMPY\2\0" + struct.pack("<I", len(header)) + header + bytes(64)


def safetensors(header):
    return struct.pack("<Q", len(header)) + header.encode() + bytes(64)


def assert_refused(spillway, arguments, words):
    before = sorted(os.listdir())
    done = spillway.run(*arguments, "--quiet", wrapper=CAPPED)
    assert (done.returncode, done.stderr.count("spillway: error: ")) == (2, 1), done.stderr[:1000]
    assert words in done.stderr
    assert sorted(os.listdir()) == before


FILES = {
    "npy with a long header": (lambda: npy((4,), 2 << 20), "impossibly long"),
    "npy with many axes": (lambda: npy((1,) * 65), "65 axes"),
    "npy that claims a terabyte": (lambda: npy((1 << 38,)), "truncated"),
    "gzip that claims a terabyte": (lambda: gzip.compress(npy((1 << 38,))), "truncated"),
    "npy whose size overflows": (lambda: npy((1 << 32, 1 << 32)), "claims the shape"),
    "npy with a negative length": (lambda: npy((-4,)), "claims the shape"),
    "IDX whose size overflows": (lambda: b"\0\0\x08\3" + b"\xff" * 12, "claims the shape"),
    "safetensors that claims a header": (lambda: struct.pack("<Q", 99 * 10**6) + b"{}", "truncated"),
    "safetensors with a long header": (lambda: safetensors('{"a":[' + "0," * (20 << 20) + "0]}"), "longer than"),
    "safetensors with a deep header": (lambda: safetensors('{"a":' + DEEP + "}"), "nested"),
    "safetensors past its end": (
        lambda: safetensors(json.dumps({"a": {"dtype": "U8", "shape": [1 << 40], "data_offsets": [0, 1 << 40]}})),
        "truncated",
    ),
    "CSV with endless cells": (lambda: gzip.compress(b"1," * 10**8, 1), "more than 1000000 cells"),
    "CSV with an endless cell": (lambda: gzip.compress(b"a" * 10**8, 1), "not text"),
    "CSV with an endless line": (lambda: gzip.compress((b"a" * 10**5 + b",") * 2000, 1), "32.0 MiB"),
}


@pytest.mark.parametrize("name", FILES)
def test_a_file_past_the_limits_is_refused_quickly(spillway, name):
    make, words = FILES[name]
    Path("input").write_bytes(make())
    assert_refused(spillway, ["stats", "input"], words)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["compute", "(" * 1000 + "a" + ")" * 1000, "a=x.npy"], "nested too deeply"),
        (["compute", "a+" * 50000 + "a", "a=x.npy"], "longer than 4096"),
        ([*TRAIN, "--model", "mlp:16777216,16777216"], "2^40 weights"),
        ([*TRAIN, "--model", "mlp:" + "1," * 40000 + "1"], "65536 tensors"),
        ([*TRAIN, "--model", "mlp:4", "--ram", "99999999P"], "not a size"),
        (["simulate", "heat", "--grid", "1000000x1000000x1000000"], "10^13 cells"),
        (["simulate", "supercell", "--grid", "8x8x10001"], "4 to 10000 levels"),
        (["simulate", "williamson6", "--members", "1025"], "from 2 to 1024"),
        (["assimilate", "lorenz96", "--size", "100001"], "from 4 to 100000"),
        (["train", "--model", ".", "--tokens", "y.npy", "--lora", "4097"], "from 1 to 4096"),
        (["render", "x.npy", "--width", "8001", "--out", "x.png"], "from 320 to 8000"),
    ],
    ids=["nesting", "length", "weights", "layers", "size", "cells", "levels", "members", "ring", "rank", "pixels"],
)
def test_an_option_past_the_limits_is_refused_quickly(spillway, arguments, words):
    assert_refused(spillway, arguments, words)


@pytest.mark.parametrize(
    ("name", "text", "arguments", "words"),
    [
        ("config.json", '{"a":' + DEEP + "}", ["train", "--model", ".", "--tokens", "y.npy"], "nested"),
        ("model.json", DEEP, ["predict", ".", "--x", "x.npy"], "nested"),
        ("jobs.toml", "a." * 10**6 + "a = 1", ["run", "jobs.toml"], "longer than"),
        ("jobs.toml", "a = " + "[" * 8000 + "]" * 8000, ["run", "jobs.toml"], "not TOML"),
    ],
    ids=["config", "card", "dotted key", "nested list"],
)
def test_settings_past_the_limits_are_refused_quickly(spillway, name, text, arguments, words):
    Path(name).write_text(text)
    assert_refused(spillway, arguments, words)


@pytest.mark.parametrize(
    ("text", "factor"),
    [("a+" * 2047 + "a", 2048), ("(" * 150 + "(a>-1)*1.0" + ")**2" * 150 + "*a", 1)],
    ids=["long", "deep"],
)
def test_an_expression_at_the_limits_works(spillway, text, factor):
    spillway.summary("compute", text, "a=x.npy", "--out", "out.npy", "--device", "cpu", wrapper=CAPPED)
    np.testing.assert_allclose(np.load("out.npy"), factor * np.load("x.npy"), rtol=1e-4)


def overwrite(path):
    with open(path, "r+b") as file:
        file.seek(-64, os.SEEK_END)
        file.write(bytes(64))


@pytest.mark.parametrize("change", [overwrite, lambda path: os.truncate(path, 100000)], ids=["changes", "shrinks"])
@pytest.mark.parametrize(
    ("path", "name"),
    [("big.npy", "big.npy"), ("big.h5", "big.h5:x"), ("part-3.npy", "part-*.npy"), ("big.h5", "virtual.h5:x")],
)
def test_an_input_that_changes_is_noticed(spillway, path, name, change):
    values = np.random.default_rng(0).random((12, 200, 500), np.float32)
    np.save("big.npy", values.reshape(-1, 500))
    np.save("y.npy", np.arange(2400) % 3)
    with h5py.File("big.h5", "w") as file:
        file.create_dataset("x", data=values.reshape(-1, 500), chunks=(1, 500))
    for number, part in enumerate(values):
        np.save(f"part-{number}.npy", part)
    layout = h5py.VirtualLayout((2400, 500), np.float32)
    layout[1200:] = h5py.VirtualSource("big.h5", "x", (2400, 500))[:1200]
    with h5py.File("virtual.h5", "w") as file:
        file.create_virtual_dataset("x", layout)
    check_change_is_noticed(spillway, [*TRAIN, "--x", name, "--ram", "4M"], path, change)


def test_an_image_that_is_replaced_is_noticed(spillway):
    for number, pixels in enumerate(np.random.default_rng(0).integers(256, size=(300, 96, 96, 3), dtype="u1")):
        Path(f"photos/{number % 2}").mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(f"photos/{number % 2}/{number}.jpg")
    job = ["train", "--x", "photos", "--device", "cpu", "--ram", "8M", "--batch", "4"]
    check_change_is_noticed(
        spillway, job, "photos/1/7.jpg", lambda path: os.replace(shutil.copy("photos/1/9.jpg", "."), path)
    )


def check_change_is_noticed(spillway, words, path, change):
    job = [spillway.binary, *words, "--model", "mlp:4", "--epochs", "1000000", "--out", "run"]
    with subprocess.Popen(["timeout", "60", *job], stderr=subprocess.PIPE, text=True) as process:
        while not (line := process.stderr.readline()).startswith("model:"):
            assert line
        change(path)
        message = process.communicate()[1].splitlines()[-1]
    assert process.returncode == 2
    assert path in message
    assert "while it was being read" in message
    assert not Path("run").exists()


def test_paths_may_have_spaces_colons_and_other_scripts(spillway):
    folder = Path("мои данные: 天気 'a' $(touch hit)")
    folder.mkdir()
    with h5py.File(folder / "10:30 é.h5", "w") as file:
        file["группа/x y"], file["y"] = np.load("x.npy"), np.load("y.npy")
    x, y = (f"{folder}/10:30 é.h5:{name}" for name in ("группа/x y", "y"))
    job = ["train", "--x", x, "--y", y, "--model", "mlp:4", "--out", folder / "模型: 1", "--scratch", folder]
    spillway.summary(*job, "--epochs", 1)
    assert spillway.summary(*job, "--epochs", 2, "--resume")["result"]["resumed_from_step"] == 1
    spillway.summary("predict", folder / "模型: 1", "--x", x, "--out", folder / "ответ 12:00.csv")
    assert len((folder / "ответ 12:00.csv").read_text().splitlines()) == 65
    spillway.summary("compute", "2 * a", f"a={x}", "--out", f"{folder}/b: c.nc:z")
    assert spillway.summary("stats", f"{folder}/b: c.nc:z")["result"]["max"] == pytest.approx(
        2 * np.load("x.npy").max()
    )
    spillway.summary("simulate", "thermal", "--grid", "16x16", "--steps", 2, "--out", folder / "気象 06:00.nc")
    spillway.summary("render", f"{folder}/気象 06:00.nc:w", "--out", folder / "a:b c.gif")
    assert sorted(os.listdir()) == ["x.npy", "y.npy", folder.name]


def test_names_inside_files_lead_no_write_astray(spillway):
    os.makedirs("work/scratch")
    with zipfile.ZipFile("work/a.zip", "w") as archive:
        archive.writestr("../../escaped.csv", "a\n1\n")
    spillway.summary("stats", "work/a.zip", "--scratch", "work/scratch")
    Path("work/jobs.toml").write_text(
        "[jobs.a]\ncommand = 'compute'\nexpression = 'a'\ninputs = {a = '../x.npy'}\nout = 'results/out.npy'\n"
        "sweep.scratch = ['scratch/../..', 'scratch']\n"
    )
    spillway.summary("run", "work/jobs.toml")
    assert len(os.listdir("work/results")) == 2
    Path("work/jobs.toml").write_text("[jobs.'../../escaped']\ncommand = 'doctor'\n")
    assert "cannot name a job" in spillway.run("run", "work/jobs.toml").stderr
    Path("work/jobs.toml").write_text("[jobs.a]\ncommand = 'stats'\narray = '$(touch ../hit); `touch ../hit`'\n")
    assert "cannot open $(touch" in spillway.run("run", "work/jobs.toml").stderr
    assert sorted(os.listdir()) == ["work", "x.npy", "y.npy"]
    assert os.listdir("work/scratch") == []


@pytest.mark.parametrize("command", ["train", "predict", "simulate", "compute", "convert", "render", "run", "doctor"])
def test_help_spells_its_options_as_flags(spillway, command):
    page = spillway.run(command, "--help").stdout
    assert "--json" in page
    assert "``" not in page
