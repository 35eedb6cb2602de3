"""Element-wise operators share a task, and give the bits that NumPy gives for them one at a time in double."""

import json
import random
from collections import Counter
from pathlib import Path

import h5py
import numpy as np
import pytest
import spillway as sw

# IEEE 754 fixes the result of each of these.
UNARY = ["abs({})", "sqrt({})", "-({})", "floor({})", "ceil({})", "round({})", "({}) ** 2", "({0} * {0} + {0})"]
BINARY = ["({} + {})", "({} - {})", "({} * {})", "({} / {})", "minimum({}, {})", "maximum({}, {})"]
BINARY += ["where(({0} < 1) | isnan({1}), {0}, {1})", "where(isfinite({0}) & ({0} >= {1}), 0.25, {1})"]
NAMES = "abcdefghij"


def chain(chance, depth):
    if depth == 0:
        return f"({chance.choice(NAMES)} * {chance.uniform(-2, 2):.3f} + {chance.choice('ace')})"
    if chance.random() < 0.3:
        return chance.choice(UNARY).format(chain(chance, depth - 1))
    return chance.choice(BINARY).format(chain(chance, depth - 1), chain(chance, chance.randrange(depth)))


def write_inputs(seed, shape, types):
    """Returns the arrays as doubles."""
    generator, arrays = np.random.default_rng(seed), {}
    for name, kind in zip(NAMES, types, strict=False):
        values = (3 * generator.normal(size=shape)).astype(kind)
        if values.dtype.kind == "f":
            specials = [np.nan, np.inf, -np.inf, 0, np.finfo(kind).smallest_subnormal]
            values.flat[generator.choice(values.size, len(specials))] = specials
        np.save(f"{name}.npy", values)
        arrays[name] = values.astype("f8")
    return arrays


def job_of(text, arrays):
    words = "".join(letter if letter.isalnum() else " " for letter in text).split()
    return ["compute", text, *(f"{name}={name}.npy" for name in arrays if name in words), "--force"]


def by_numpy(text, arrays):
    with np.errstate(all="ignore"):
        return eval(text, vars(np) | {"abs": np.abs, "round": np.round}, arrays)


def count_tasks(path="trace.json"):
    return Counter(event["name"] for event in json.loads(Path(path).read_text())["traceEvents"] if event["ph"] == "X")


def check_random_chain(spillway, seed, *options, wrapper=()):
    chance = random.Random(seed)
    arrays = write_inputs(seed, (chance.randint(1, 40), chance.randint(5, 300)), ["f8", "f4"] * 4 + ["i2", "f2"])
    text = "0 + " + chain(chance, 5)
    spillway.summary(*job_of(text, arrays), *options, "--out", "out.npy", wrapper=wrapper)
    np.testing.assert_array_equal(np.load("out.npy"), by_numpy(text, arrays), err_msg=text)


@pytest.mark.parametrize("seed", range(20))
def test_a_random_chain_is_exact(spillway, seed):
    check_random_chain(spillway, seed, "--device", "cpu", *(["--tile", "16K", "--ram", "128K"] if seed % 2 else []))


@pytest.mark.parametrize("seed", range(3))
def test_a_random_chain_is_exact_on_the_emulated_gpu(spillway, emulator, seed):
    options = ["--device", "cuda", "--gpu-memory", "explicit", "--tile", "16K"]
    check_random_chain(spillway, seed, *options, wrapper=emulator("--seed", seed))


@pytest.mark.parametrize("kind", ["f4", "f8"])
@pytest.mark.parametrize(
    "text", ["sqrt(a*a + b*b) * 0.5 + c", "where(a > 0.5, (a + b) * (a + b), maximum(c, 0))", "a / 3"]
)
def test_a_chain_is_the_only_task_between_reading_and_writing(spillway, text, kind):
    arrays = write_inputs(0, (5 * 2**15 - 7,), [kind] * 3)
    job = job_of(text, arrays)
    spillway.summary(*job, "--device", "cpu", "--tile", "256K", "--trace", "trace.json", "--out", "out.npy")
    assert count_tasks() == {"read": 5 * sum(word.endswith(".npy") for word in job), "element-wise": 5, "write": 5}
    np.testing.assert_array_equal(np.load("out.npy"), by_numpy(text, arrays).astype(kind), strict=True)


@pytest.mark.parametrize("name", ["a.npy", "swapped.npy", "a.npz:a", "a.h5:a"])
@pytest.mark.parametrize("text", ["a[3:] * a[:-3]", "a[1:] + 0", "a.T * 2", "a - max(a, 0)"])
def test_long_runs_are_read_from_any_place_in_a_page(spillway, name, text):
    a = np.random.default_rng(4).normal(size=(90, 1001))
    np.save("a.npy", a)
    np.save("swapped.npy", a.astype(">f8"))
    np.savez("a.npz", before=np.zeros(3, "u1"), a=a)
    with h5py.File("a.h5", "w") as file:
        file["a"] = a
    spillway.summary("compute", text, f"a={name}", "--tile", "256K", "--device", "cpu", "--out", "out.npy")
    np.testing.assert_array_equal(np.load("out.npy"), by_numpy(text, {"a": a, "max": np.max}))


def test_a_result_of_floats_is_rounded_before_it_is_compared(spillway):
    a = np.float32([0.1, 0.2, 0.3] * 100)
    np.save("a.npy", a)
    spillway.summary("compute", "a * 3 == 0.3", "a=a.npy", "--out", "out.npy")
    expected = (a.astype("f8") * 3).astype("f4") == np.float32(0.3)
    assert expected.any()
    np.testing.assert_array_equal(np.load("out.npy"), expected)


@pytest.mark.parametrize(
    "text",
    [
        " + ".join(f"{name} * {name}" for name in NAMES),  # More inputs than a program has tiles,
        "a" + "".join(f" + {number}.5" for number in range(30)),  # more constants,
        "a" + " * b + a" * 60,  # more operators,
        "".join(f"(a + {number}) * (" for number in range(9)) + "b" + ")" * 9,  # and more values at once.
    ],
)
def test_a_chain_that_is_too_large_is_cut(spillway, text):
    arrays = write_inputs(1, (1000,), ["f8"] * len(NAMES))
    spillway.summary(*job_of(text, arrays), "--trace", "trace.json", "--out", "out.npy")
    assert 2 <= count_tasks()["element-wise"] <= 3
    np.testing.assert_array_equal(np.load("out.npy"), by_numpy(text, arrays))


def test_many_inputs_do_not_raise_the_least_budget(spillway):
    arrays = write_inputs(2, (3, 2**13), ["f8"] * len(NAMES))
    text = " + ".join(NAMES)
    job = [*job_of(text, arrays), "--device", "cpu", "--tile", "64K", "--ram", "256K", "--out", "out.npy"]
    assert spillway.summary(*job)["memory"]["ram_peak"] <= 4 * 2**16
    np.testing.assert_array_equal(np.load("out.npy"), by_numpy(text, arrays))


def test_a_value_that_is_shared_at_every_level_is_computed_once(spillway):
    expected = np.random.default_rng(3).uniform(size=500)
    value = sw.asarray(expected)
    for level in range(60):
        value, expected = ((x * x + (x[::-1] if level % 20 == 0 else x)) * 0.25 + 0.5 for x in (value, expected))
    value.save("out.npy", trace="trace.json", quiet=True)
    assert count_tasks()["element-wise"] < 15
    np.testing.assert_array_equal(np.load("out.npy"), expected)
