"""Random labelled arrays, selections and expressions agree with xarray, or are refused where it would drop places."""

import os

import numpy as np
import pytest
import xarray as xr

SEEDS = int(os.environ.get("SPILLWAY_TEST_SEEDS", "60"))
CALENDARS = ["standard", "noleap", "360_day", "julian", "all_leap"]
EXPRESSIONS = {
    "a - b": lambda a, b, _: a - b,
    "b * a + 1": lambda a, b, _: b * a + 1,
    "where(a > b, a, b)": lambda a, b, _: xr.where(a > b, a, b),
    "a - mean(b, {})": lambda a, b, axis: a - b.mean(axis, skipna=False),
    "nanmax(a + b, {})": lambda a, b, axis: (a + b).max(axis),
    "(a - b) / nansum(abs(b), {}, keepdims=True)": lambda a, b, axis: (a - b) / abs(b).sum(axis),
    "nanmean(b, {}) - a": lambda a, b, axis: b.mean(axis) - a,
}


def random_places(rng):
    start, calendar = f"{rng.integers(1850, 2100)}-{rng.integers(1, 13):02}-20", rng.choice(CALENDARS)
    times = xr.date_range(
        start, periods=rng.integers(3, 9), freq=rng.choice(["9D", "30h"]), calendar=calendar, use_cftime=True
    )
    return {
        "time": times.values,
        "level": np.sort(rng.choice([1000.0, 850, 700, 500, 200, 50, 5], rng.integers(3, 5), replace=False)),
        "lat": np.sort(rng.choice(np.arange(-89.9, 90, 0.7), rng.integers(3, 5), replace=False)),
        "lon": np.arange(0.0, 360, rng.choice([45, 72, 90, 120])),
        "station": np.array(["Oslo", "Lima", "Åre", "Suva"], object),
    }


def random_array(rng, places, dims):
    values = rng.normal(size=[len(places[dim]) for dim in dims])
    values[rng.random(values.shape) < 0.05] = np.nan
    return xr.DataArray(values, {dim: places[dim] for dim in dims}, dims, name="v", attrs={"units": "m"})


def store_in_other_terms(rng, array, path, may_disguise):
    """The same data as another centre would write it."""
    encoding = {}
    if may_disguise:
        array = array.isel({dim: rng.permutation(length) for dim, length in array.sizes.items() if rng.random() < 0.4})
        if "level" in array.dims and rng.random() < 0.5:
            array = array.assign_coords(level=("level", array.level.values * 100, {"units": "Pa"}))
        if "lon" in array.dims and rng.random() < 0.5:
            array = array.assign_coords(lon=(array.lon + 180) % 360 - 180).sortby("lon")
        if "lat" in array.dims and rng.random() < 0.5:
            array = array.assign_coords(lat=array.lat.astype("f4")).rename(lat="latitude")
    if "time" in array.dims:
        unit = rng.choice(["days", "hours", "seconds"])
        encoding["time"] = {"units": f"{unit} since {rng.integers(1800, 2000)}-01-01", "dtype": "f8"}
    array.to_netcdf(path, encoding=encoding)


def random_selection(rng, places, dim):
    """As the option has it, and as xarray does."""
    first, last = np.sort(rng.choice(len(places[dim]), 2, replace=False))
    spell = {"time": lambda date: date.strftime("%Y-%m-%dT%H")}.get(dim, str)
    if dim in ("station", "lon") or rng.random() < 0.4:
        return f"{dim}={spell(places[dim][first])}", places[dim][first]
    return f"{dim}={spell(places[dim][first])}:{spell(places[dim][last])}", slice(*places[dim][[first, last]])


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("seed", range(SEEDS))
def test_against_xarray(spillway, seed):
    rng = np.random.default_rng(seed)
    places = random_places(rng)
    dims = [str(dim) for dim in rng.permutation(list(places))[: rng.integers(2, 5)]]
    a = random_array(rng, places, dims)
    b = random_array(rng, places, [str(dim) for dim in rng.permutation(dims)[: rng.integers(1, len(dims) + 1)]])
    axis, chosen = b.dims[0], dims[-1]
    differs = b.ndim > 1 and b.dims[1] in ("level", "lat", "lon") and b.dims[1] != chosen and rng.random() < 0.4
    if differs:
        b = b.assign_coords({b.dims[1]: b[b.dims[1]] + (np.arange(b.shape[1]) == 1) * 0.5})
    store_in_other_terms(rng, a, "a.nc", False)
    store_in_other_terms(rng, b, "b.nc", True)
    options = ["--tile", rng.choice(["64", "1M"])]
    if chosen != axis and rng.random() < 0.7:
        entry, wanted = random_selection(rng, places, chosen)
        options += ["--sel", entry]
        a, b = (one.sel({chosen: wanted}) if chosen in one.dims else one for one in (a, b))
    text = rng.choice(list(EXPRESSIONS))
    done = spillway.run("compute", text.format(axis), "a=a.nc:v", "b=b.nc:v", "--out", "out.nc:r", *options)
    if differs:
        assert done.returncode == 2 and "select the same places" in done.stderr, done.stderr
        return
    assert done.returncode == 0, done.stderr
    wanted = EXPRESSIONS[text](a, b, axis)
    got = xr.load_dataarray("out.nc", decode_times=xr.coders.CFDatetimeCoder(use_cftime=True))
    got = got.rename({"latitude": "lat"} if "latitude" in got.coords else {})
    if "level" in got.coords and got.level.attrs.get("units") == "Pa":
        got["level"] = got.level / 100
    if "lon" in got.coords:
        got["lon"] = got.lon % 360
    assert sorted(got.dims) == sorted(wanted.dims)
    got, wanted = (one.transpose(*wanted.dims).sortby(list(wanted.dims)) for one in (got, wanted))
    np.testing.assert_allclose(got, wanted, rtol=1e-9, atol=1e-12)
    for name, coordinate in wanted.coords.items():
        if coordinate.dtype.kind == "f":
            np.testing.assert_allclose(got[name], coordinate, rtol=1e-6)
        else:
            assert got[name].values.tolist() == coordinate.values.tolist()
