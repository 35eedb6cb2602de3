"""Selection, matching, units, types and areas, against xarray and NumPy."""

import cftime
import numpy as np
import pytest
import xarray as xr


def save(name, values, dims, attrs=None, **coords):
    xr.DataArray(values, coords, dims, name="v", attrs=attrs).to_netcdf(name + ".nc")
    return f"{name}={name}.nc:v"


def line(name, dim, places, units=None, values=None, attrs=None):
    values = np.arange(len(places), dtype=float) if values is None else values
    return save(name, values, dim, attrs, **{dim: (dim, places, {"units": units} if units else {})})


def result(spillway, *arguments):
    return spillway.summary("compute", *arguments)["result"]


def written(spillway, *arguments):
    spillway.summary("compute", *arguments, "--out", "out.nc:r", "--force")
    return xr.load_dataset("out.nc", decode_coords="all").r


def refusal(spillway, *arguments):
    done = spillway.run("compute", *arguments)
    assert done.returncode == 2, done.stdout + done.stderr
    return done.stderr


@pytest.mark.parametrize("first", [0, -180])
@pytest.mark.parametrize(
    ("wanted", "west", "east"),
    [("350:30", -10, 30), ("-10:30", -10, 30), ("170:-170", 170, 190), ("170:190", 170, 190), ("10W:30E", -10, 30)],
)
def test_longitudes_in_either_numbering_and_across_either_seam(spillway, first, wanted, west, east):
    lon = np.arange(first, first + 360.0, 10)
    got = written(spillway, "a", line("a", "lon", lon, "degrees_east", lon % 360), "--sel", f"lon={wanted}")
    np.testing.assert_array_equal(got, np.arange(west, east + 1, 10) % 360)
    np.testing.assert_array_equal(got.lon, np.arange(west, east + 1, 10))


@pytest.mark.parametrize(("units", "scale"), [("hPa", 1), ("Pa", 100), ("millibars", 1), ("kPa", 0.1)])
def test_levels_are_in_hectopascals(spillway, units, scale):
    a = line("a", "plev", np.array([850.0, 500, 50, 5]) * scale, units)
    got = written(spillway, "a", a, "--sel", "level=500")
    assert (got.item(), got.plev.item()) == (1, 500 * scale)
    assert result(spillway, "a", a, "--sel", "level=600", "--nearest")["value"] == 1
    assert "--nearest" in refusal(spillway, "a", a, "--sel", "level=600")


@pytest.mark.parametrize("calendar", ["standard", "proleptic_gregorian", "julian", "noleap", "all_leap", "360_day"])
def test_dates_on_every_calendar(spillway, calendar):
    days, units = np.arange(0.5, 3000), "days since 1897-01-01"
    a = save("a", days, "time", time=("time", days, {"units": units, "calendar": calendar}))
    dates = cftime.num2date(days, units, calendar)
    for wanted, keeps in [
        ("1899:1901", lambda d: 1899 <= d.year <= 1901),
        ("1900-02", lambda d: (d.year, d.month) == (1900, 2)),
    ]:
        kept = days[[keeps(date) for date in dates]]
        np.testing.assert_array_equal(written(spillway, "a", a, "--sel", f"time={wanted}"), kept)


def test_dates_in_an_auxiliary_coordinate_and_dates_that_cannot_be_decoded(spillway):
    a = save("a", np.arange(8.0), "Time", XTIME=("Time", np.arange(8) * 720.0, {"units": "minutes since 2019-07-01"}))
    assert result(spillway, "a", a, "--sel", "time=2019-07-02")["values"] == [2, 3]
    b = line("b", "time", np.arange(2000.0, 2010), "days since the flood")
    assert "cannot be decoded" in refusal(spillway, "b", b, "--sel", "time=2005:2006")


def test_operands_are_matched_by_name_and_put_in_order(spillway):
    rng = np.random.default_rng(0)
    one = xr.DataArray(rng.normal(size=(3, 3, 4)), {"level": [850, 500, 200], "y": [1, 2, 3]}, ["level", "y", "x"])
    other = (one * 3).isel(level=[1, 2, 0], y=[2, 1, 0]).transpose("x", "y", "level")
    one.to_dataset(name="v").to_netcdf("a.nc")
    other.to_dataset(name="v").to_netcdf("b.nc")
    inputs = "a=a.nc:v", "b=b.nc:v"
    xr.testing.assert_allclose(written(spillway, "b - a", *inputs).transpose(*one.dims).reindex_like(one), one * 2)
    xr.testing.assert_allclose(written(spillway, "a - mean(b, y)", *inputs), one - other.mean("y"))
    np.testing.assert_allclose(written(spillway, "a[1:] - a[:-1]", *inputs), np.diff(one, axis=0))
    column = one.values[:, 0, 0]
    np.testing.assert_allclose(written(spillway, "a[:, 0, 0, None] - a[:, 0, 0]", *inputs), column[:, None] - column)
    assert "would pair" in refusal(spillway, "a[..., 0] - a[..., 0].T", *inputs)


def test_the_same_places_in_other_terms_agree(spillway):
    hours = line("a", "time", np.arange(4.0) * 24, "hours since 2000-01-02")
    days = line("b", "valid_time", np.arange(1, 5), "days since 2000-01-01")
    assert result(spillway, "a - b", hours, days)["values"] == [0] * 4
    lon = np.arange(0.1, 360, 30)
    east = line("a", "lon", lon, "degrees_east", lon)
    centred = line("b", "longitude", np.roll(lon - 360 * (lon > 180), 6).astype("f4"), None, np.roll(lon, 6))
    assert result(spillway, "a - b", east, centred)["values"] == [0] * 12


@pytest.mark.parametrize("theirs", [[500, 850, 300], [500, 850], [500], [500.5, 850, 200]])
def test_other_places_are_refused_unless_labels_are_dropped(spillway, theirs):
    inputs = line("a", "level", [500, 850, 200], "hPa"), line("b", "level", theirs, "hPa")
    assert "'level'" in refusal(spillway, "a - b", *inputs)
    assert result(spillway, "a[:1] - b.values[:1]", *inputs)["values"] == [0]


def test_curvilinear_grids_must_be_the_same(spillway):
    lat = np.arange(6.0).reshape(2, 3)
    grids = [
        save(name, lat, ["y", "x"], lat=(["y", "x"], lat + shift)) for name, shift in zip("abc", [0, 0, 5], strict=True)
    ]
    assert written(spillway, "a - b", *grids).lat.values.tolist() == lat.tolist()
    assert "different grids" in refusal(spillway, "a - c", *grids)


@pytest.mark.parametrize(
    ("expression", "value", "units"),
    [
        ("k - c", 280 - 278.15, "K"),
        ("k > c", 1, None),
        ("(k - k) + c", 278.15, "K"),
        ("(k + k) / 2", 280, "K"),
        ("0.3 * k + 0.7 * k", 280, "K"),
        ("k - 273.15", 6.85, None),
        ("u * 86400", 172800, None),
        ("maximum(u, w)", 10, "m s-1"),
        ("u * u", 4, "m2 s-2"),
        ("sqrt(u ** 2)", 2, "m s-1"),
        ("w / u", 5, "1"),
        ("u * (k > 0)", 2, "m s-1"),
        ("var(u)", 0, "m2 s-2"),
        ("sum(u) / count(u)", 2, "m s-1"),
        ("u / 9.81 - k", 2 / 9.81 - 280, None),
    ],
)
def test_units_follow_through_arithmetic(spillway, expression, value, units):
    given = {"k": (280.0, "K"), "c": (5.0, "degC"), "u": (2.0, "m s-1"), "w": (36.0, "km/h")}
    inputs = [save(name, [number], "x", {"units": own}) for name, (number, own) in given.items()]
    got = result(spillway, expression, *inputs)
    assert (got["values"][0], got.get("units")) == (pytest.approx(value), units)


def test_unlike_units_are_refused(spillway):
    inputs = [save(name, [1.0], "x", {"units": units}) for name, units in [("k", "K"), ("c", "degC"), ("m", "m")]]
    for expression in ["k - m", "k < m", "where(k > 0, k, m)"]:
        assert "cannot be converted" in refusal(spillway, expression, *inputs)
    assert "difference" in refusal(spillway, "k + c", *inputs)


def test_a_saved_difference_of_temperatures_converts_without_an_offset(spillway):
    k, c = save("k", [280.0], "x", {"units": "K"}), save("c", [5.0], "x", {"units": "degC", "valid_min": 4.0})
    spillway.summary("compute", "c - 2 * c / 2 + (c - c)", c, "--out", "d.nc:v")
    assert result(spillway, "k + d", k, "d=d.nc:v")["values"] == [280]


INTEGERS = {
    "big": np.array([2**62 + 1, -(2**53) - 1, 7, 0]),
    "huge": np.array([2**64 - 1, 2**63 + 3, 1, 0], "u8"),
    "flags": np.array([1, 4, 131, 255], "u1"),
    "small": np.array([-128, 5, -3, 100], "i1"),
    "mask": np.array([True, False, True, False]),
    "f": np.array([0.1, -999.9, 1e-40, 3], "f4"),
    "h": np.array([0.1, 0.3, 1e-7, 3], "f2"),
}
TYPED = """
    big + 1; big - big[::-1]; -big; abs(big); big // 7; big % -5; big == 4611686018427387904; big.max(); big.sum();
    huge - 1; huge >> 60; huge.min(); huge > 9223372036854775810; where(mask, big, 9007199254740993); ~big; big & 0xff;
    flags & 4; flags | flags[::-1]; ~flags; flags << 1; small << 2; small >> 1; flags ^ small; mask & flags; ~mask;
    mask ^ (flags > 2); mask.max(); minimum(flags, 100); flags.max(); 1 << big % 40; f == -999.9; f <= 0.1; f > 0;
    h == 0.1; h >= 0.3; h == 1e-7; f * 2; 0.1 == f
"""


@pytest.mark.parametrize("expression", [text.strip() for text in TYPED.split(";")])
def test_types_and_digits_are_numpys(spillway, expression):
    for name, values in INTEGERS.items():
        np.save(name, values)
    wanted = np.asarray(eval(expression, vars(np) | INTEGERS))
    inputs = [f"{name}={name}.npy" for name in INTEGERS]
    spillway.summary("compute", expression, *inputs, "--out", "out.npy")
    np.testing.assert_array_equal(np.load("out.npy"), wanted, strict=True)
    if wanted.dtype.kind != "f":
        printed = result(spillway, expression, *inputs)
        assert (printed["values"], printed["type"]) == (wanted.ravel().tolist(), wanted.dtype.name)


def test_integers_that_turn_out_to_be_missing_become_nan(spillway):
    xr.Dataset({"v": ("x", [1, -1, 3])}).to_netcdf("a.nc", encoding={"v": {"_FillValue": -1}})
    assert result(spillway, "nansum(a)", "a=a.nc:v")["value"] == 4
    assert result(spillway, "a & 2", "a=a.nc:v")["values"] == [0, None, 2]


@pytest.mark.parametrize("kind", ["bounds", "midpoints", "radians", "areas", "curvilinear", "corners"])
def test_areamean_weighs_by_the_true_area(spillway, kind):
    edges = np.concatenate([np.arange(-90, -14, 2), np.arange(-14, 14, 0.5), np.arange(14, 91, 2)])
    lat, lon = (edges[1:] + edges[:-1]) / 2, np.arange(0.0, 360, 5)
    lats, lons = np.meshgrid(lat, lon, indexing="ij")
    data = xr.Dataset({"v": (["y", "x"], (abs(lats) < 10) * 1.0)})
    if kind in ("curvilinear", "corners"):
        data = data.assign_coords(lat=(["y", "x"], lats), lon=(["y", "x"], lons))
    else:
        scale, units = (np.pi / 180, "radians") if kind == "radians" else (1, "degrees")
        data = data.rename(y="lat", x="lon").assign_coords(lat=("lat", lat * scale, {"units": units}), lon=lon)
    if kind == "bounds":
        data["edges"], data.lat.attrs["bounds"] = (["lat", "n"], np.c_[edges[:-1], edges[1:]]), "edges"
    if kind == "areas":
        data["area"] = ["lat", "lon"], np.diff(np.sin(np.radians(edges)))[:, None] + 0 * lons
        data = data.drop_vars("lat")
        data.v.attrs["cell_measures"] = "area: area"
    if kind == "corners":
        rows = np.c_[edges[:-1], edges[:-1], edges[1:], edges[1:]]
        data["lat_c"], data.lat.attrs["bounds"] = (["y", "x", "n"], rows[:, None] + 0 * lons[..., None]), "lat_c"
        data["lon_c"], data.lon.attrs["bounds"] = (["y", "x", "n"], lons[..., None] + [-2.5, 2.5, 2.5, -2.5]), "lon_c"
    data.to_netcdf("a.nc")
    share, tolerance = np.sin(np.radians(10)), 1e-12 if kind in ("bounds", "areas") else 5e-4
    assert result(spillway, "areamean(a)", "a=a.nc:v")["value"] == pytest.approx(share, abs=tolerance)
    spread = np.sqrt(share * (1 - share))
    assert result(spillway, "areastd(a.T)", "a=a.nc:v")["value"] == pytest.approx(spread, abs=tolerance)


def test_a_range_of_longitudes_is_never_turned_into_the_rest_of_the_globe(spillway):
    regional = line("a", "lon", np.arange(100.0, 161, 20), "degrees_east")
    assert "selects nothing" in refusal(spillway, "a", regional, "--sel", "lon=350:30")
    assert result(spillway, "a", regional, "--sel", "lon=140:120")["values"] == [1, 2]
    gapped = line("b", "lon", np.arange(20.0, 341, 10), "degrees_east")
    assert written(spillway, "b", gapped, "--sel", "lon=330:30").lon.values.tolist() == [-30, -20, 20, 30]
    whole = line("c", "lon", np.arange(0.0, 360, 90), "degrees_east")
    got = written(spillway, "c", whole, "--sel", "lon=-180:180")
    assert (got.lon.values.tolist(), got.values.tolist()) == ([-90, 0, 90, 180], [3, 0, 1, 2])


@pytest.mark.parametrize("dims", [["station"], ["y", "x"]])
def test_the_nearest_point_is_found_on_the_sphere(spillway, dims):
    shape = (4,) if len(dims) == 1 else (2, 2)
    lat, lon, values = (np.reshape(own, shape) for own in ([50.0, 52, 51, -50], [120.0, 359, 4, 0], [0.0, 1, 2, 3]))
    a = save("a", values, dims, lat=(dims, lat), lon=(dims, lon))
    got = written(spillway, "a", a, "--sel", "lat=50,lon=0", "--nearest")
    assert (got.item(), got.lat.item(), got.lon.item()) == (1, 52, 359)


def test_steps_are_selected_and_converted_exactly(spillway):
    hours = line("a", "step", np.arange(0, 48, 6), "hours")
    for wanted, place in [("1day", 4), ("360min", 1), ("21600s", 1)]:
        assert result(spillway, "a", hours, "--sel", f"step={wanted}")["value"] == place
    days, others = save("d", [0.25], "x", {"units": "days"}), save("h", [6.0], "x", {"units": "hours"})
    assert result(spillway, "d == h", days, others)["values"] == [True]


def test_salinities_and_anomalies_are_not_rescaled_or_shifted(spillway):
    attrs = {
        "psu": {"units": "psu"},
        "one": {"units": "1"},
        "ka": {"units": "K", "standard_name": "air_temperature_anomaly"},
        "ca": {"units": "degC", "long_name": "SST Anomaly"},
        "c": {"units": "degC"},
    }
    inputs = [save(name, [2.0], "x", own) for name, own in attrs.items()]
    for expression in ["psu - one", "one - psu", "ka - ca", "ca - ka", "(c + ka) - (ka + c)"]:
        assert result(spillway, expression, *inputs)["values"] == [pytest.approx(0, abs=1e-12)]
    assert "difference" in refusal(spillway, "ka - c", *inputs)


def test_float32_packing_gives_the_values_of_xarray(spillway):
    stored = np.arange(-2000, 2000, dtype="i2")
    a = save("a", stored, "x", {"scale_factor": np.float32(0.01), "add_offset": np.float32(3.3)})
    np.testing.assert_array_equal(written(spillway, "a", a), xr.load_dataarray("a.nc"), strict=True)


def test_grids_round_different_poles_are_refused(spillway):
    for name, pole in zip("abc", [-162, 198, 30], strict=True):
        mapping = {"grid_mapping_name": "rotated_latitude_longitude", "grid_north_pole_longitude": float(pole)}
        field = ("rlon", [1.0, 2], {"grid_mapping": "pole"})
        xr.Dataset({"v": field, "pole": ((), 0, mapping)}, {"rlon": [0.0, 1]}).to_netcdf(name + ".nc")
    inputs = [f"{name}={name}.nc:v" for name in "abc"]
    assert result(spillway, "a - b + mean(c)", *inputs)["values"] == [1.5, 1.5]
    assert "grid mappings differ" in refusal(spillway, "a - c", *inputs)


def test_rotated_degrees_never_stand_for_true_ones(spillway):
    xr.Dataset({"v": (("rlat", "rlon"), [[1.0, 2], [3, 4]])}, {"rlat": [0.0, 9], "rlon": [0.0, 9]}).to_netcdf("a.nc")
    assert result(spillway, "a", "a=a.nc:v", "--sel", "rlat=9")["values"] == [3, 4]
    assert "only 'rlat'" in refusal(spillway, "a", "a=a.nc:v", "--sel", "lat=5:20")
    assert "rotated pole" in refusal(spillway, "a", "a=a.nc:v", "--sel", "lat=8,lon=1", "--nearest")


def test_a_scalar_time_belongs_only_to_the_variables_that_list_it(spillway):
    save("a", [1.0, 2], "x")
    dated = save("b", [3.0, 4], "x", time=np.datetime64("2020-01-01"))
    spillway.summary("compute", "b", dated, "--out", "a.nc:dated", "--force")
    assert "time" not in written(spillway, "a", "a=a.nc:v").coords
    assert "time" in written(spillway, "a", "a=a.nc:dated").coords


def test_the_steps_of_a_forecast_meet_the_times_of_an_analysis(spillway):
    times = xr.date_range("2020-01-01", periods=3, freq="6h")
    forecast = save("f", [1.0, 2, 3], "step", step=times - times[0], time=times[0], valid_time=("step", times))
    analysis = save("a", [30.0, 20, 10], "time", time=times[::-1])
    got = written(spillway, "f - a", forecast, analysis)
    assert got.values.tolist() == [-9, -18, -27]
    np.testing.assert_array_equal(got.valid_time, times)
    later = save("b", [1.0, 2, 3], "time", time=times + np.timedelta64(1, "D"))
    assert "same places" in refusal(spillway, "f - b", forecast, later)


def test_a_grid_that_is_stored_for_every_time_is_one_grid(spillway):
    lat, lon = np.meshgrid(np.arange(30.0, 70, 5), np.arange(0.0, 30, 5), indexing="ij")
    dims = ["Time", "south_north", "west_east"]
    for day in range(2):
        grid = {name: (dims, [own, own]) for name, own in [("XLAT", lat), ("XLONG", lon)]}
        times = {"Times": ("Time", np.array([f"2020-01-0{day + 1}_{hour}" for hour in ("00", "12")], "S"))}
        data = xr.Dataset({"T2": (dims, [lat + day, lat + day])} | times, grid)
        data.assign_coords(XTIME=("Time", [24 * day, 24 * day + 12], {"units": "hours since 2020-01-01"})).to_netcdf(
            f"wrf{1 - day}.nc"
        )
    for expression in ["a - a[0]", "mean(a, time)"]:
        assert (lat == written(spillway, expression, "a=wrf*.nc:T2")["XLAT"]).all()
    mean = np.average(lat, weights=np.cos(np.radians(lat)))
    assert result(spillway, "areamean(a)", "a=wrf*.nc:T2")["values"] == pytest.approx(mean + np.r_[0, 0, 1, 1], 1e-3)
    spillway.summary("convert", "wrf*.nc", "joined.nc")
    assert [text[9:] for text in xr.load_dataset("joined.nc").Times.values] == ["1_00", "1_12", "2_00", "2_12"]


def test_areamean_counts_repeated_columns_once_and_passes_over_blanked_land(spillway):
    lat, lon = np.arange(-20.0, 21, 5), np.arange(0.0, 361, 10)
    lats, lons = np.meshgrid(lat, lon, indexing="ij")
    seam = (lons % 360 == 0) * 1.0
    plain = save("a", seam, ["lat", "lon"], lat=lat, lon=lon)
    curved = save("b", seam, ["y", "x"], lat=(["y", "x"], lats), lon=(["y", "x"], lons))
    assert result(spillway, "areamean(a)", plain)["value"] == pytest.approx(1 / 36)
    assert result(spillway, "areamean(b)", curved)["value"] == pytest.approx(1 / 36, rel=0.01)
    land = (lats > 0) & (lons > 100) & (lons < 200)
    blanked = {name: (["y", "x"], np.where(land, -1, own)) for name, own in [("nav_lat", lats), ("nav_lon", lons)]}
    ocean = save("c", np.where(land, np.nan, lats), ["y", "x"], **blanked)
    wanted = np.average(lats[:, :-1], weights=(np.cos(np.radians(lats)) * ~land)[:, :-1])
    assert result(spillway, "areamean(c)", ocean)["value"] == pytest.approx(wanted, abs=0.02)


def test_attributes_that_no_longer_hold_are_dropped(spillway):
    a = save("a", np.ones((2, 2)), ["time", "x"], {"units": "K", "long_name": "temperature"})
    assert "cell_methods" not in written(spillway, "a - mean(a, time)", a).attrs
    assert "long_name" not in written(spillway, "count(a, time)", a).attrs
