"""Products read, multiply and write in turn, and give the same bits under any budget."""

import json
import random
from pathlib import Path

import h5py
import numpy as np
import pytest

USES = ["a @ b", "a @ t.T", "f @ b", "(a * 2) @ b", "sqrt(abs(a @ b)) + c", "a @ b - c.T.T + f @ b", "(a @ b).T"]
USES += ["a @ b - mean(a @ b, 0)", "(a @ b) @ t", "(a @ b)[::2, 3:]", "a @ b[:, 0]", "a[0] @ b"]


def write_factors(rows, inner, columns, kind):
    generator = np.random.default_rng(rows)
    shapes = {"a": (rows, inner), "b": (inner, columns), "c": (rows, columns), "t": (columns, inner)}
    arrays = {name: generator.normal(size=shape).astype(kind) for name, shape in shapes.items()}
    arrays["f"] = np.asfortranarray(arrays["a"])
    for name, values in arrays.items():
        np.save(f"{name}.npy", values)
    return {name: values.astype("f8") for name, values in arrays.items()}


def job_of(text):
    words = "".join(letter if letter.isalnum() else " " for letter in text).split()
    return ["compute", text, *(f"{name}={name}.npy" for name in "abctf" if name in words), "--force"]


@pytest.mark.parametrize("seed", range(2 * len(USES)))
def test_a_product_has_the_same_bits_under_any_budget(spillway, seed):
    chance, text = random.Random(seed), USES[seed // 2]
    arrays = write_factors(*(chance.randint(60, 330) for _ in range(3)), ["f4", "f8"][seed % 2])
    job = [*job_of(text), "--tile", "8K", "--device", "cpu"]
    spillway.summary(*job, "--out", "ample.npy")
    np.testing.assert_allclose(np.load("ample.npy"), eval(text, vars(np) | arrays), rtol=1e-4, atol=3e-3)
    for ram in ("500K", "1200K"):
        spillway.summary(*job, "--ram", ram, "--out", "tight.npy")
        assert Path("tight.npy").read_bytes() == Path("ample.npy").read_bytes()


@pytest.mark.parametrize("chunks", ["7,50", "100,33", "300,8"])
def test_chunks_need_not_line_up_with_the_tiles(spillway, chunks):
    arrays = write_factors(300, 150, 200, "f8")
    options = ["--tile", "8K", "--ram", "3M", "--chunks", chunks, "--compression", "gzip", "--device", "cpu"]
    spillway.summary(*job_of("a @ b"), *options, "--out", "out.h5:c")
    with h5py.File("out.h5") as file:
        np.testing.assert_allclose(file["c"], arrays["a"] @ arrays["b"], atol=1e-11)


@pytest.mark.parametrize("ram", ["64K", "64M"])
def test_reading_and_writing_lie_between_the_products(spillway, ram):
    write_factors(256, 128, 128, "f8")
    job = [*job_of("a @ b"), "--tile", "8K", "--ram", ram, "--device", "cpu", "--trace", "trace.json"]
    memory = spillway.summary(*job, "--out", "out.npy")["memory"]
    events = [event for event in json.loads(Path("trace.json").read_text())["traceEvents"] if event["ph"] == "X"]
    order = [event["name"] for event in sorted(events, key=lambda event: event["ts"])]
    assert "copy" not in order  # The compute thread only multiplies.
    if ram == "64M":
        assert "write spill" not in order
        return
    # Tasks that share so little memory can run in no other order.
    first, last = order.index("matmul"), len(order) - order[::-1].index("matmul")
    assert order[:first].count("read") <= order.count("read") / 3
    assert order[last:].count("write") <= order.count("write") / 3
    assert memory["ram_peak"] <= 2**16


def test_a_product_is_streamed_on_the_emulated_gpu(spillway, emulator):
    arrays = write_factors(200, 130, 150, "f4")
    job = [*job_of("a @ b + c"), "--tile", "8K", "--device", "cuda", "--gpu-memory", "explicit"]
    least = spillway.run(*job, "--vram", "1K", "--out", "out.npy", wrapper=emulator()).stderr
    spillway.summary(
        *job,
        "--vram",
        least.split("at least --vram ")[1].split()[0].strip(",;"),
        "--out",
        "out.npy",
        wrapper=emulator(),
    )
    np.testing.assert_allclose(np.load("out.npy"), arrays["a"] @ arrays["b"] + arrays["c"], atol=1e-4)
