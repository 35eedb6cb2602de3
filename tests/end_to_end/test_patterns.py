"""A labelled array is cut into files in many ways, and a pattern must put it together again."""

import itertools
import resource
import zipfile

import h5py
import netCDF4
import numpy as np
import pytest
import xarray as xr

DATES = xr.coders.CFDatetimeCoder(use_cftime=True)


def field(*axes, calendar="standard"):
    places = {
        "time": xr.date_range("2003-02-26", periods=6, freq="30h", calendar=calendar, use_cftime=True),
        "number": [0, 1, 2],
        "level": [500.0, 850.0],
        "lat": [60.0, 50, 40, 30],
        "lon": [0.0, 10, 20, 30, 40],
        "station": ["Oslo", "Lima", "Nairobi", "Perth"],
    }
    shape = [len(places[axis]) for axis in axes]
    values = np.arange(np.prod(shape), dtype="f4").reshape(shape)
    return xr.DataArray(values, {axis: places[axis] for axis in axes}, axes, name="t", attrs={"units": "K"})


def write(parts, **options):
    """Each counts time from its own first date, as xarray does."""
    for number, part in enumerate(parts):
        part.to_netcdf(f"part{number}.nc", **options)


def joined(spillway, *options, expression="a", pattern="part*.nc:t"):
    (spillway.folder / "joined.nc").unlink(missing_ok=True)
    spillway.summary("compute", expression, f"a={pattern}", "--out", "joined.nc:t", *options)
    return xr.load_dataset("joined.nc", decode_times=DATES, decode_timedelta=True)


def refusal(spillway):
    done = spillway.run("stats", "part*.nc:t")
    assert done.returncode == 2, done.stdout + done.stderr
    return done.stderr


THIRDS = [slice(4, 6), slice(0, 1), slice(1, 4)]
HALVES = [slice(2, None), slice(0, 2)]


@pytest.mark.parametrize(
    "axes, cuts",
    [
        ("time lat lon", {"time": THIRDS}),
        ("number time lon", {"time": THIRDS}),
        ("lat lon time", {"time": THIRDS}),
        ("time lat lon", {"time": [3, 0, 5, 1, 2, 4]}),
        ("time", {"time": [3, 0, 5, 1, 2, 4]}),
        ("number time lat", {"number": [2, 0, 1]}),
        ("number time lat", {"number": [2, 0, 1], "time": THIRDS}),
        ("number time lat", {"time": [3, 0, 5, 1, 2, 4], "number": [2, 0, 1]}),
        ("time number lat", {"number": HALVES}),
        ("level time lat", {"level": [1, 0], "time": HALVES}),
        ("time lat lon", {"lat": HALVES}),
        ("time lat lon", {"lon": HALVES, "time": THIRDS, "lat": HALVES}),
        ("time station", {"station": HALVES[::-1]}),
    ],
)
def test_files_are_put_where_their_coordinates_say(spillway, axes, cuts):
    whole = field(*axes.split())
    write(whole.isel(dict(zip(cuts, cut, strict=True))) for cut in itertools.product(*cuts.values()))
    xr.testing.assert_equal(joined(spillway).t, whole)
    inner = joined(spillway, expression=f"a[{', '.join(['1:'] * whole.ndim)}]")
    xr.testing.assert_equal(inner.t, whole[(slice(1, None),) * whole.ndim])


@pytest.mark.parametrize("calendar", ["standard", "julian", "noleap", "all_leap", "360_day"])
@pytest.mark.parametrize("form", ["NETCDF3_CLASSIC", "NETCDF4"])
def test_origins_and_units_of_time_are_rebased_with_bounds_and_auxiliaries(spillway, calendar, form):
    whole = field("lat", "time", calendar=calendar).to_dataset()
    step = whole.time.values[1] - whole.time.values[0]
    whole["time_bounds"] = (("time", "ends"), np.stack([whole.time.values, whole.time.values + step], 1))
    whole.coords["orbit"] = ("time", np.arange(6.0) // 2)
    whole.time.attrs["bounds"] = "time_bounds"
    for number, units in enumerate(["days since 2003-01-01", "hours since 2001-07-01 06:00", "minutes since 2004-1-1"]):
        part = whole.isel(time=THIRDS[number])
        part.time.encoding = {"units": units, "dtype": "f8"}
        part.time_bounds.encoding = {"dtype": "f8"}
        part.to_netcdf(f"part{number}.nc", format=form)
    xr.testing.assert_equal(joined(spillway), whole)
    days = joined(spillway, pattern="part*.nc:time_bounds", expression="a[:, 0] - a[0, 0]").t
    np.testing.assert_allclose(days, np.arange(6) * 1.25)


def test_identical_times_are_members_even_without_numbers(spillway):
    whole = field("number", "time", "lat").drop_vars("number").rename(number="member")
    write(whole[member, times] for member in range(3) for times in HALVES)
    xr.testing.assert_equal(joined(spillway).t, whole)


def test_the_runs_of_a_forecast_keep_their_valid_times(spillway):
    whole = field("time", "lat").expand_dims(step=np.array([0, 30], "m8[h]").astype("m8[ns]"), axis=1)
    whole.coords["valid_time"] = (
        ("time", "step"),
        [[start, start + np.timedelta64(30, "h").item()] for start in whole.time.values],
    )
    for parts in (whole[::-1], [whole[run, step] for run in range(6) for step in range(2)]):
        write(parts)
        xr.testing.assert_equal(joined(spillway).t, whole)


def test_the_terms_of_model_levels_are_joined(spillway):
    whole = field("time", "level", "lat").to_dataset()
    whole["ps"] = field("time", "lat") + 1000
    whole.level.attrs["formula_terms"] = "sigma: level ps: ps"
    write(whole.isel(time=cut) for cut in THIRDS)
    np.testing.assert_array_equal(joined(spillway).ps, whole.ps)


def test_units_are_converted_and_rounding_is_forgiven(spillway):
    whole = field("time", "lat").assign_coords(lat=[60.1, 50.1, 40.1, 30.1]).assign_attrs(units="hPa")
    later = (whole[2:] * 100).assign_attrs(units="Pa").assign_coords(lat=whole.lat.astype("f4"))
    write([whole[:2].assign_attrs(source="a"), later.assign_attrs(source="b")])
    found = joined(spillway).t
    xr.testing.assert_allclose(found, whole)
    assert found.units == "hPa" and "source" not in found.attrs


@pytest.mark.parametrize(
    "change, advice",
    [
        (lambda part: part.assign_attrs(units="degC"), "units are 'K' and 'degC'"),
        (lambda part: part.assign_attrs(units="m"), "units are 'K' and 'm'"),
        (lambda part: part.convert_calendar("noleap"), "calendars"),
        (lambda part: part.assign_coords(lat=part.lat + 1), "'lat' differ"),
        (lambda part: part.assign_coords(level=500.0), "'level' differ"),
        (lambda part: part.assign_coords(number=1), "'number' differ"),
        (lambda part: part.assign_coords(time=field("time").time[1:5].values), "overlap along 'time'"),
        (lambda part: part.drop_vars("time"), "only one has the coordinate 'time'"),
        (lambda part: part.T, "different places"),
        (lambda part: part[:, 1:], "shapes"),
    ],
)
def test_files_that_do_not_belong_together_are_refused(spillway, change, advice):
    whole = field("time", "lat").assign_coords(level=850.0, number=0)
    write([whole[:2], change(whole[2:])])
    assert advice in refusal(spillway)


def test_a_repeated_or_missing_file_is_refused(spillway):
    whole = field("number", "time", "lat")
    write([whole[0], whole[0]])
    assert "overlap" in refusal(spillway)
    write(part.drop_vars("number") for part in (whole[0, :2], whole[0, 2:], whole[0, 2:]))
    assert "part1.nc and part2.nc overlap" in refusal(spillway)
    write([whole[0, :2], whole[0, 2:], whole[1, 2:]])
    assert "not every combination" in refusal(spillway)


def test_different_variables_are_not_taken_for_members(spillway):
    write(field("time", "lat").rename(name) for name in "uv")
    assert "overlap" in spillway.run("stats", "part*.nc").stderr


@pytest.mark.parametrize("cuts", [THIRDS, range(6)])
def test_a_coordinate_that_the_files_share_is_read_once(spillway, cuts):
    whole = field("time", "lat")
    write(whole[cut] for cut in cuts)
    np.testing.assert_array_equal(joined(spillway, pattern="part*.nc:lat").t, whole.lat)


def test_zipped_files_join_along_an_inner_axis_within_a_small_budget(spillway):
    whole = xr.DataArray(np.random.default_rng(0).random((3, 12, 100_000)), {"time": range(12)}, ("z", "time", "x"))
    for number in range(12):
        whole[:, [11 - number]].rename("t").to_netcdf("inner.nc")
        with zipfile.ZipFile(f"part{number}.zip", "w") as archive:
            archive.write("inner.nc")
    found = joined(spillway, "--ram", "16M", expression="mean(a, time)", pattern="part*.zip:t")
    np.testing.assert_allclose(found.t, whole.mean("time"))


def test_samples_that_each_file_numbers_anew_go_in_natural_order(spillway):
    write(xr.DataArray(np.full(rows, rows), {"sample": np.arange(rows)}, name="t") for rows in (3, 2, 3))
    assert joined(spillway).t.values.tolist() == [3, 3, 3, 2, 2, 3, 3, 3]


def test_integers_keep_their_digits_and_each_file_its_own_marker(spillway):
    for number, values in enumerate([np.array([-1], "i4"), np.array([2**62 + 1])]):
        np.save(f"part{number}.npy", values)
    assert joined(spillway, pattern="part*.npy").t.values.tolist() == [-1, 2**62 + 1]
    for number, marker in enumerate([1, 2]):
        with h5py.File(f"part{number}.h5", "w") as file:
            file.create_dataset("t", data=np.array([1, 2], "i2")).attrs["_FillValue"] = np.int16(marker)
    spillway.summary("convert", "part*.h5:t", "both.nc:t")
    np.testing.assert_array_equal(xr.load_dataset("both.nc").t, [np.nan, 2, 1, np.nan])


@pytest.mark.parametrize("chunks", [None, (1, 50)])
def test_many_files_with_long_coordinates_need_few_descriptors(spillway, chunks):
    files, count = 80, 2000
    for number in range(files):
        with netCDF4.Dataset(f"part{files - number}.nc", "w") as file:
            file.createDimension("lat", 2)
            file.createDimension("time", count)
            file.createVariable("time", "f8", "time")[:] = np.arange(count)
            file["time"].units = f"seconds since {np.datetime64('2020-01-01T00:00:00') + number * count}"
            file.createVariable("t", "f4", ("lat", "time"), chunksizes=chunks)[:] = number * count + np.arange(count)
    spillway.summary(
        "convert", "part*.nc:t", "all.nc:t", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
    )
    found = xr.load_dataset("all.nc")
    np.testing.assert_array_equal(found.t[1], np.arange(files * count))
    np.testing.assert_array_equal(found.time, np.datetime64("2020-01-01T00:00:00") + np.arange(files * count))
