"""info, stats, convert and compute, against NumPy and xarray."""

import os
import warnings
from pathlib import Path

import h5py
import numpy as np
import pytest
import xarray as xr

EXPRESSIONS = [
    "(a - mean(a, 0)) / std(a, 0)",
    "-a[::-2, 3, None, 1:-1:3].T + 2**-1",
    "where((a > 1000) & ~(b < 0), sqrt(a), -b**2 % 0.3) // 0.01",
    "a.sum(axis=(0, 2), keepdims=True) - min(a, -1).max()",
    "nanstd(holes, 1, ddof=1) + nanmean(holes, 1) * nanmax(holes)",
    "mean(holes, 2)",
    "transpose(a, (1, 2, 0))[..., 5:40] * n[:35]",
    "clip(arctan2(b, 0.5), -1, 0.8) + log1p(abs(b)) - tanh(b) * cos(pi * b)",
    "(a[:, 2] - 1000) @ m.T @ m @ b[0]",
    "var(n) + sum(n >= 7)",
]


@pytest.fixture
def arrays(spillway):
    generator = np.random.default_rng(0)
    made = {"a": generator.normal(1000, 1, (61, 13, 47)), "b": generator.normal(size=(13, 47))}
    made |= {"m": generator.normal(size=(29, 47)), "n": generator.integers(20, size=61, dtype=np.int16)}
    made["holes"] = np.where(generator.random((61, 13, 47)) < 0.02, np.nan, made["a"])
    with h5py.File("in.h5", "w") as file:
        file.create_dataset("a", data=made["a"], chunks=(5, 4, 20), compression="lzf")
        file["b"] = made["b"]
    np.save("m.npy", np.asfortranarray(made["m"]))
    np.savez_compressed("rest.npz", n=made["n"], holes=made["holes"])
    return made


INPUTS = ["a=in.h5:a", "b=in.h5:b", "m=m.npy", "n=rest.npz:n", "holes=rest.npz:holes"]


def assert_agrees(expression, arrays):
    expected = eval(expression, vars(np) | arrays)
    np.testing.assert_allclose(np.load("out.npy"), expected, rtol=1e-9, atol=1e-9)
    assert np.load("out.npy").shape == np.shape(expected)


@pytest.mark.parametrize("expression", EXPRESSIONS)
def test_an_expression_agrees_with_numpy_under_any_budget(spillway, arrays, expression):
    job = ["compute", expression, *INPUTS, "--tile", "2KiB", "--device", "cpu"]
    spillway.summary(*job, "--ram", "200KiB", "--out", "out.npy")
    assert_agrees(expression, arrays)
    spillway.summary(*job, "--out", "ample.npy")
    assert Path("out.npy").read_bytes() == Path("ample.npy").read_bytes()


@pytest.mark.parametrize("mode", ["explicit", "managed"])
def test_the_emulated_gpu_agrees_too(spillway, emulator, arrays, mode):
    for expression in EXPRESSIONS:
        job = ["compute", expression, *INPUTS, "--device", "cuda", "--gpu-memory", mode, "--out", "out.npy", "--force"]
        spillway.summary(*job, wrapper=emulator())
        assert_agrees(expression, arrays)


@pytest.mark.parametrize("kind", ["u1", "i2", "i8", "u8"])
def test_integers_are_compared_and_clipped_exactly_by_numbers_beyond_their_type(spillway, kind):
    least, most = int(np.iinfo(kind).min), int(np.iinfo(kind).max)
    values = [least, least + 1, 1, most - 2, most]
    np.save("n.npy", np.array(values, kind))
    above, below = min(most + 1, 2**64 - 1), least - 1
    cases = {
        f"n == {above}": [value == above for value in values],
        f"n < {above}": [value < above for value in values],
        f"{below} < n": [True] * 5,
        f"n.isin([{above}, 1])": [value in (above, 1) for value in values],
        f"n.clip({below}, {above})": np.array(values, kind),
    }
    program = "; ".join(f"r{number} = {text}" for number, text in enumerate(cases))
    spillway.summary("compute", program, "n=n.npy", "--out", "out.nc")
    for (text, expected), found in zip(cases.items(), xr.load_dataset("out.nc").values(), strict=True):
        np.testing.assert_array_equal(found.values, np.asarray(expected), text, strict=True)


def test_an_expression_that_begins_with_a_minus_may_follow_options(spillway):
    np.save("h.npy", [1.0, -2.0])
    spillway.run("compute", "-q", "--out", "out.npy", "-h.clip(min=0)", "h=h.npy")
    np.testing.assert_array_equal(np.load("out.npy"), [-1, 0])


def test_a_float32_product_is_the_same_in_any_block(spillway):
    generator = np.random.default_rng(0)
    a, b = (generator.normal(size=shape).astype(np.float32) for shape in [(300, 170), (210, 170)])
    np.savez("in.npz", a=a, b=b)
    for ram in ("150KiB", "64MiB"):
        spillway.summary(
            "compute", "a @ b.T", "a=in.npz:a", "b=in.npz:b", "--tile", "2KiB", "--ram", ram, "-o", f"{ram}.npy"
        )
    assert Path("150KiB.npy").read_bytes() == Path("64MiB.npy").read_bytes()
    assert np.load("64MiB.npy").dtype == np.float32
    np.testing.assert_allclose(np.load("64MiB.npy"), a.astype(float) @ b.T, atol=1e-4)


def test_stats_are_stable_far_from_zero(spillway):
    values = np.random.default_rng(0).normal(1e9, 1, 100_003)
    values[:700] = np.nan
    np.save("x.npy", values)
    result = spillway.summary("stats", "x.npy")["result"]
    expected = {"min": np.nanmin(values), "max": np.nanmax(values), "mean": np.nanmean(values)}
    assert result.pop("shape") == [100_003]
    assert result.pop("std") == pytest.approx(np.nanstd(values), rel=1e-7)
    assert result == pytest.approx(expected | {"count": 99_303, "missing": 700}, rel=1e-13)


@pytest.fixture
def weather(spillway):
    """Three months, each packed by itself, under names that sort otherwise than by time."""
    time = np.arange("2020-01-01", "2020-04-01", dtype="datetime64[D]").astype("datetime64[ns]")
    coordinates = {
        "time": time,
        "level": [850, 500],
        "latitude": np.arange(90, -91, -10.0),
        "longitude": np.arange(0, 360, 15.0),
    }
    values = np.random.default_rng(0).normal(5000, 50, (91, 2, 19, 24))
    values[3, 1, 5, 7] = np.nan
    field = xr.DataArray(values, coordinates, name="z", attrs={"units": "m"})
    for month, name in enumerate(["jan", "feb", "mar"], 1):
        packing = {"dtype": "int16", "scale_factor": 0.01 * month, "add_offset": 5000.0 + month, "_FillValue": -32767}
        field.sel(time=f"2020-0{month}").to_netcdf(
            f"z-{name}.nc", format="NETCDF4" if month > 1 else "NETCDF3_64BIT", encoding={"z": packing}
        )
    return xr.concat([xr.load_dataarray(f"z-{name}.nc") for name in ["jan", "feb", "mar"]], "time")


def test_a_selection_of_shards_keeps_coordinates_and_units(spillway, weather):
    job = [
        "compute",
        "z - nanmean(z, time)",
        "z=z-*.nc:z",
        "--sel",
        "level=500,lat=30:60",
        "--sel",
        "time=2020-01-03:2020-02",
    ]
    spillway.summary(*job, "--out", "anomaly.nc:z")
    part = weather.sel(level=500, latitude=slice(60, 30), time=slice("2020-01-03", "2020-02"))
    found = xr.load_dataarray("anomaly.nc")
    xr.testing.assert_allclose(found, part - part.mean("time"), atol=1e-9)
    assert found.attrs["units"] == "m"


def test_area_weights_agree_with_xarray(spillway, weather):
    north, south = (np.sin(np.deg2rad((weather.latitude + half).clip(-90, 90))) for half in (5, -5))
    weighted = weather.sel(level=500).weighted(north - south)
    for name in ("mean", "std"):
        result = spillway.summary("compute", f"area{name}(z)", "z=z-*.nc", "--sel", "level=500")["result"]
        np.testing.assert_allclose(result["values"], getattr(weighted, name)(["latitude", "longitude"]), rtol=1e-10)


def test_only_what_is_selected_is_read(spillway):
    xr.DataArray(np.ones((200, 100, 200), np.float32), {"time": np.arange(200)}, ["time", "y", "x"], "z").to_netcdf(
        "z.nc"
    )
    assert (
        spillway.summary("stats", "z.nc:z", "--sel", "time=10:19")["memory"]["disk_read"] < os.path.getsize("z.nc") / 10
    )


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        (["maen(z)"], "position 1: there is no function 'maen'; did you mean 'mean'"),
        (["z + * 2"], "position 5"),
        (["z - mean(z, lon).values"], "position 3: the shapes"),
        (["z[0, 0, :, :19] - z[0, 0, :, :19].T"], "would pair the axis"),
        (["mean(z, tiem)"], "did you mean 'time'"),
        (["z > 1 & z < 2"], "brackets"),
        (["z.sel(time=z.time.dt.month == 1)"], "use where"),
        (["z"], "--out"),
        (["sum(z)", "--sel", "level=400"], "850, 500"),
        (["sum(z)", "--sel", "lon=1:2"], "selects nothing"),
        (["z", "--out", "z-feb.nc", "--force"], "is an input"),
    ],
)
def test_a_mistake_is_pointed_at(spillway, weather, words, advice):
    done = spillway.run("compute", words[0], "z=z-*.nc:z", *words[1:], "--quiet")
    assert done.returncode == 2
    assert advice in done.stderr


@pytest.mark.parametrize("dtype", ["u1", "i8", "f2", "f4", "f8"])
def test_convert_keeps_every_value_through_every_format(spillway, dtype):
    values = np.random.default_rng(0).integers(2**62 if dtype == "i8" else 200, size=(37, 23)).astype(dtype)
    np.save("in.npy", values)
    spillway.summary(
        "convert", "in.npy", "out.h5:group/x", "--chunks", "10,7", "--compression", "gzip:2", "--tile", "1KiB"
    )
    with h5py.File("out.h5") as file:
        assert (file["group/x"].chunks, file["group/x"].compression) == ((10, 7), "gzip")
        np.testing.assert_array_equal(file["group/x"], values)
    (entry,) = spillway.summary("info", "out.h5")["result"]["arrays"]
    assert (entry["name"], entry["shape"], entry["chunks"]) == ("group/x", [37, 23], [10, 7])
    spillway.summary("convert", "out.h5", "out.nc:x", "--compression", "gzip")
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        np.testing.assert_array_equal(xr.load_dataarray("out.nc"), values)
    spillway.summary("convert", "out.h5", "out.csv")
    np.testing.assert_array_equal(np.loadtxt("out.csv", dtype, delimiter=",", skiprows=1), values)


@pytest.mark.parametrize("out", ["copy.nc", "copy.zarr"])
def test_the_copy_of_a_whole_file_reports_each_array(spillway, out):
    xr.Dataset({"t": (("y", "x"), np.ones((2, 3))), "depth": ("x", np.ones(3))}, {"x": [1, 2, 3]}).to_netcdf("in.nc")
    arrays = spillway.summary("convert", "in.nc", out)["result"]["arrays"]
    assert {name: array["shape"] for name, array in arrays.items()} == {"t": [2, 3], "depth": [3]}
