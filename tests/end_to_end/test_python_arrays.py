"""Lazy arrays against NumPy."""

import gc
import os
import sys

import h5py
import numpy as np
import pytest
import spillway as sw
import xarray as xr
from conftest import output_of

EXPRESSIONS = [
    "a",
    "(a - a.mean(0)) / a.std(0, ddof=1)",
    "-a[3:, ::-2].T ** 2 + 2 ** a[3:, ::-2].T",
    "a[None, -1, ...] * b[:, None]",
    "a[2, 3]",
    "a[()]",
    "n[1::3]",
    "a @ a.T",
    "b @ a.T",
    "np.ones((7, 1)) - a[:7]",
    "(a > 0) & ~(a > 1) | (n == 3)",
    "np.logical_xor(a > 0, n)[::2].T",
    "np.where(a < 0, np.sqrt(abs(a)), np.nan)",
    "np.nanmax(np.where(a < 1, a, np.nan), axis=(0,), keepdims=True)",
    "np.clip(a, -1, None) // 0.25 % 3",
    "np.transpose(np.hypot(a, 2)[..., None], (2, 0, 1)).sum((0, -1))",
    "np.any(a > 2, 1)",
    "np.all(n)",
    "n.clip(min=3)",
    "np.isin(n, range(4, 370))",
    "np.isin(np.where(n > 0, a, -np.inf), [np.nan, -np.inf])",
    "np.isin(n, [])",
    "(a > 0).mean()",
    "np.float64(2) * a",
]


@pytest.fixture
def arrays(spillway):
    random = np.random.default_rng(0)
    values = {"a": random.normal(size=(20, 30)).astype("f4"), "b": random.normal(size=30)}
    values["n"] = random.integers(9, size=(20, 30), dtype="i2")
    with h5py.File("data.h5", "w") as file:
        file.update(values)
    return values


@pytest.mark.parametrize("expression", EXPRESSIONS)
def test_an_expression_gives_what_numpy_does(arrays, expression):
    lazy = eval(expression, {"np": np} | {name: sw.open(f"data.h5:{name}") for name in arrays})
    expected = np.asarray(eval(expression, {"np": np} | arrays))
    assert isinstance(lazy, sw.Array)
    assert (lazy.shape, lazy.dtype.kind) == (expected.shape, expected.dtype.kind)
    np.testing.assert_allclose(np.asarray(lazy), expected, rtol=1e-5, atol=1e-5)


def test_types_stay_as_narrow_as_numpy_keeps_them(arrays):
    a, n = sw.open("data.h5:a"), sw.open("data.h5:n")
    assert [x.dtype for x in (a * 2.5, a + sw.open("data.h5:b"), n[0], a.sum())] == ["f4", "f8", "i2", "f4"]


@pytest.mark.parametrize(
    "values", [np.arange(24.0).reshape(4, 6).T, np.arange(6, dtype=">i4"), np.float16([1.5]), [[True, False]], 3.5]
)
def test_values_in_memory_are_taken_in_any_layout(values):
    lazy = sw.asarray(values)[...]
    gc.collect()
    np.testing.assert_array_equal(np.asarray(lazy), values)


def test_a_stored_float_equals_the_number_that_it_was_made_from():
    tenth = sw.asarray(np.float32([0.1]))
    assert ((tenth == 0.1).all().item(), f"{tenth.mean():.2f}") == (True, "0.10")


def test_a_pattern_is_read_in_a_folder_of_any_name(spillway):
    os.mkdir("run [1] at 10:30")
    os.chdir("run [1] at 10:30")
    for part in range(2):
        np.save(f"part{part}.npy", [part])
    assert np.asarray(sw.open("part*.npy")).tolist() == [0, 1]


def test_masked_values_are_missing():
    assert float(np.nanmean(sw.asarray(np.ma.masked_greater([1, 3, 999], 5)))) == 2


def test_names_and_coordinates_reach_a_saved_file(spillway):
    z = xr.DataArray(
        np.arange(24.0).reshape(2, 3, 4), {"level": [500, 850], "lat": [0.0, 1, 2]}, ("level", "lat", "time")
    )
    z.to_dataset(name="z").to_netcdf("z.nc")
    lazy = sw.open("z.nc:z", sel="level=850").mean("time")
    os.mkdir("elsewhere")
    os.chdir("elsewhere")
    assert lazy.save("mean.nc:z")["shape"] == [3]
    xr.testing.assert_allclose(xr.load_dataset("mean.nc").z, z.sel(level=850).mean("time"))


@pytest.mark.parametrize(
    ("mistake", "kind", "cause"),
    [
        ("sw.open('data.h5:aa')", sw.InputError, "did you mean 'a'"),
        ("a + a.T", ValueError, r"^[^^]*\(20, 30\)[^^]*$"),
        ("a[5:5]", ValueError, "selects nothing"),
        ("a[20]", ValueError, "20"),
        ("a[a > 0]", ValueError, "np.where"),
        ("a & a", ValueError, "truth values"),
        ("bool(a > 0)", ValueError, "not one value"),
        ("np.mean(a, dtype=int)", TypeError, "np.asarray"),
        ("np.sort(a)", TypeError, "np.asarray"),
        ("np.add(a, 1, out=np.empty(a.shape))", TypeError, "np.asarray"),
        ("sw.asarray(['a'])", ValueError, "give integers"),
        ("a.save('data.h5:c', force=True)", ValueError, "is an input"),
        ("a.read(ram='1K')", ValueError, "too small"),
        ("sum([a] * 1100)", ValueError, "save one on the way"),
    ],
)
def test_a_mistake_is_an_ordinary_exception(arrays, mistake, kind, cause):
    with pytest.raises(kind, match=cause):
        eval(mistake, {"np": np, "sw": sw, "a": sw.open("data.h5:a")})


def test_a_file_that_changed_is_not_read(spillway):
    np.save("a.npy", np.zeros(10))
    lazy = sw.open("a.npy")
    np.save("a.npy", np.zeros(99))
    with pytest.raises(sw.InputError, match="has changed"):
        np.asarray(lazy)


def test_the_budget_is_kept_and_changes_no_bit(spillway):
    np.save("a.npy", np.random.default_rng(0).random((400, 20000), np.float32))
    a = sw.open("a.npy")
    sw.configure(ram="4M")
    try:
        result = (a - a.mean(0)).save("small.npy")
    finally:
        sw.configure(ram=None)
    assert result.memory["ram_peak"] <= result.memory["ram_budget"] == 4 << 20
    np.testing.assert_array_equal(np.load("small.npy"), np.asarray(a - a.mean(0)))


def test_arrays_and_jobs_run_on_the_emulated_gpu(emulator):
    program = """
import numpy as np, spillway as sw
sw.configure(device="cuda")
x = np.random.default_rng(0).normal(size=(64, 5))
np.testing.assert_allclose(np.asarray(sw.asarray(x).std(0)), x.std(0))
print(sw.train(x=x, y=x[:, 0] > 0, model="mlp:4", epochs=1).device)
"""
    assert output_of(*emulator(), sys.executable, "-c", program) == "cuda:0\n"
