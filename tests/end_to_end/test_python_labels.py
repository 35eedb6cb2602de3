"""The labels of lazy arrays, against xarray."""

import numpy as np
import pytest
import spillway as sw
import xarray as xr


@pytest.fixture
def field(spillway):
    coords = {
        "time": xr.date_range("2020-01-30", periods=6, freq="12h1ms"),
        "level": ("level", [850, 500], {"units": "hPa"}),
        "lat": np.linspace(60, -60, 5, dtype="f4"),
        "lon": np.arange(0.0, 360, 90),
        "height": 2.0,
        "name": ("lon", ["a", "b,c", "d", "é"]),
    }
    values = np.random.default_rng(0).normal(size=(6, 2, 5, 4))
    attrs = {"units": "K", "long_name": "temperature", "version": 3}
    made = xr.DataArray(values, coords, ["time", "level", "lat", "lon"], attrs=attrs)
    made.to_dataset(name="t").to_netcdf("t.nc")
    return made


@pytest.fixture(params=["file", "memory"])
def lazy(request, field):
    return sw.open("t.nc:t") if request.param == "file" else sw.asarray(field)


def test_labels_are_those_of_xarray(field, lazy):
    assert (lazy.dims, lazy.attrs, set(lazy.coords)) == (field.dims, field.attrs, set(field.coords))
    for name, coordinate in field.coords.items():
        np.testing.assert_array_equal(lazy.coords[name], coordinate)
    xr.testing.assert_identical(lazy.to_xarray(), field)
    lazy.save("again.nc:t")
    xr.testing.assert_equal(xr.load_dataarray("again.nc"), field)


@pytest.mark.parametrize(
    "wanted",
    [
        {"level": 500, "lat": slice(30, -30)},
        {"time": "2020-02"},
        {"time": slice(np.datetime64("2020-01-31"), None), "lon": slice(None, 100)},
        {"lat": 20.0, "time": np.datetime64("2020-01-31T05"), "method": "nearest"},
    ],
)
def test_sel(field, lazy, wanted):
    xr.testing.assert_equal(lazy.sel(**wanted).to_xarray(), field.sel(**wanted))


def test_sel_takes_text_as_it_is_and_refuses_what_it_cannot_do(field, lazy):
    np.testing.assert_array_equal(lazy.sel(name="b,c"), field[..., 1])
    xr.testing.assert_equal(lazy.sel(level=[500]).to_xarray(), field.sel(level=[500]))
    for wanted in [{"level": 600}, {"level": [500, 600]}, {"level": []}, {"lat": slice(0, 60, 2)}, {"depth": 1}]:
        with pytest.raises(sw.InputError):
            lazy.sel(**wanted)


def test_arithmetic_matches_labels(field, lazy):
    other = field.isel(lat=slice(None, None, -1)).mean("lon", keep_attrs=True).transpose()
    xr.testing.assert_allclose((lazy - other).to_xarray(), field - other)
    with pytest.raises(sw.InputError, match="same places"):
        lazy[1:] - field[:-1]
    np.testing.assert_allclose(lazy[1:] - sw.asarray(field[:-1]).unlabelled(), np.diff(field, axis=0))
    weights = np.cos(np.deg2rad(field.lat.astype("f8")))
    xr.testing.assert_allclose(lazy.areamean().to_xarray(), field.weighted(weights).mean(["lat", "lon"]))


def test_a_model_calendar_comes_back_as_it_went():
    times = xr.date_range("2001-02-28", periods=4, calendar="360_day", use_cftime=True)
    series = xr.DataArray(np.arange(4), {"time": times})
    lazy = sw.asarray(series)
    assert lazy.coords["time"][2].startswith("2001-02-30")
    xr.testing.assert_equal(lazy.sel(time=slice(times[1], "2001-02")).to_xarray(), series[1:3])


def test_integers_keep_their_digits_and_missing_ones_become_nan(spillway):
    big = np.array([2**62 + 1, 5, -1])
    np.testing.assert_array_equal((sw.asarray(big) + 1) & ~2, (big + 1) & ~2, strict=True)
    xr.Dataset({"v": ("x", big)}).to_netcdf("a.nc", encoding={"v": {"_FillValue": -1}})
    stored = sw.open("a.nc:v")
    np.testing.assert_array_equal(stored[:2], big[:2], strict=True)
    np.testing.assert_array_equal(stored * 1.0, [big[0], 5, np.nan])
    with pytest.raises(sw.InputError, match="missing values"):
        stored.read()


def test_a_selection_across_the_seam_is_matched_by_its_longitudes(lazy):
    np.testing.assert_array_equal(lazy.sel(lon=slice(-180, 179)) - lazy, 0)


def test_objects_of_xarray_are_taken_or_refused_by_name(field, lazy):
    np.testing.assert_array_equal(lazy.sel(lat=field.lat[1], time=field.time[2]), field[2, :, 1])
    stacked = field.stack(place=["lat", "lon"])
    np.testing.assert_array_equal(sw.asarray(stacked).coords["lat"], stacked.lat)
    with pytest.raises(TypeError, match="asarray"):
        field - lazy
