"""Groups, periods, windows, quantiles and the other work along an axis, against xarray."""

import json
import types
from pathlib import Path

import numpy as np
import pytest
import spillway as sw
import xarray as xr
from archives import CALENDARS, FAMILIES, archive, assert_like, by_xarray, compute_all

each_family = pytest.mark.parametrize("family", FAMILIES)
INPUT = ["a=t.nc:t", "--device", "cpu"]


@each_family
@pytest.mark.parametrize("calendar", CALENDARS)
def test_expressions_agree_with_xarray(spillway, calendar, family):
    a = archive(calendar)
    a.to_netcdf("t.nc")
    for text, found in zip(FAMILIES[family], compute_all(spillway, FAMILIES[family], *INPUT), strict=True):
        assert_like(found, by_xarray(text, a=a), text)


@each_family
def test_lazy_arrays_are_spelt_alike(spillway, family):
    a = archive(seed=1, dtype="f4")
    names = {"a": sw.asarray(a), "np": np, "xr": types.SimpleNamespace(concat=sw.concat)}
    for text in FAMILIES[family]:
        lazy = eval(text.replace("a.round()", "np.rint(a)"), names)
        assert_like(lazy.to_xarray(device="cpu"), by_xarray(text, a=a.astype("f8")), text, 1e-5)


@each_family
def test_no_budget_or_layout_changes_a_bit(spillway, family):
    a = archive(seed=2, shape=(1500, 6, 40), dtype="f4")
    for year, part in a.groupby("time.year"):
        part.to_netcdf(f"{year}.nc", encoding={"t": {"zlib": year == 2000}})
    job = [FAMILIES[family], "a=[12]*.nc:t", "--device", "cpu", "--tile", "16KiB"]
    ample = compute_all(spillway, *job, out="ample.nc")
    for text, tight, roomy in zip(job[0], compute_all(spillway, *job, "--ram", "1500KiB"), ample, strict=True):
        assert tight.values.tobytes() == roomy.values.tobytes(), text
        assert_like(tight, by_xarray(text, a=a.astype("f8")), text, 1e-5)


@each_family
@pytest.mark.parametrize("mode", ["explicit", "managed"])
def test_the_emulated_gpu_agrees(spillway, emulator, mode, family):
    a = archive(shape=(910, 4, 3))
    a.to_netcdf("t.nc")
    options = ["a=t.nc:t", "--device", "cuda", "--gpu-memory", mode, "--tile", "32KiB"]
    found = compute_all(spillway, FAMILIES[family], *options, wrapper=emulator("--seed", 1))
    for text, one in zip(FAMILIES[family], found, strict=True):
        assert_like(one, by_xarray(text, a=a), text)


@pytest.mark.parametrize("frequency", ["W", "2W-WED", "7h"])
def test_weeks_and_hours_of_the_real_calendar(spillway, frequency):
    a = archive()
    for text in (
        f"a.resample(time='{frequency}').count()",
        *(f"a.groupby('time.{part}').nanmax()" for part in ("dayofweek", "quarter")),
    ):
        assert_like(eval(text, {"a": sw.asarray(a)}).to_xarray(), by_xarray(text, a=a), text)


def test_periods_take_part_in_arithmetic_as_groups_do(spillway):
    a = archive()
    years = sw.asarray(a).resample(time="YS")
    assert_like(
        (years.nanmean() - years).to_xarray(),
        (a.groupby("time.year").mean() - a.groupby("time.year")).drop_vars("year"),
        "years",
    )


@pytest.mark.filterwarnings("ignore:All-NaN")
@pytest.mark.parametrize("seed", range(12))
def test_quantiles_are_exact_along_any_axes(spillway, seed):
    """Tiles are so small that the longer series take passes of histograms."""
    generator = np.random.default_rng(seed)
    shape = generator.permutation([int(generator.integers(1, 3000)), 3, int(generator.integers(1, 9))])
    values = generator.standard_normal(shape) * 10.0 ** generator.integers(-3, 30)
    values = (np.maximum(values, 0) if seed % 3 == 0 else values).astype("f4" if seed % 2 else "f8")
    values.flat[::17] = [np.nan, -0.0, 1e-42, np.nan][seed % 4]
    axes = tuple(map(int, generator.permutation(3)[: generator.integers(1, 4)]))
    shares = [0, 1, 0.5, *generator.random(2)]
    found = np.nanquantile(sw.asarray(values), shares, axes).read(tile="2KiB", ram="600KiB", device="cpu")
    expected = np.nanquantile(values.astype("f8"), shares, axes)
    np.testing.assert_allclose(found, expected.astype(values.dtype), rtol=1e-14 if seed % 2 == 0 else 0)


def test_numpys_spellings(spillway):
    values = np.random.default_rng(0).integers(-(2**60), 2**60, (6, 5, 4))
    for work in (
        lambda a: np.cumsum(a, 1),
        lambda a: np.diff(a, 2, axis=0),
        lambda a: np.roll(a, -2, 2),
        lambda a: np.argmax(a >> 40),
        lambda a: np.argmin(a >> 40, 1, keepdims=True),
        lambda a: np.percentile(a >> 40, 25, 0),
        lambda a: np.concatenate([a, a[:, :2]], 1),
        lambda a: np.stack([a, -a], -1),
    ):
        np.testing.assert_array_equal(work(sw.asarray(values)).read(), work(values), strict=True)


def test_stacked_axes_keep_their_coordinates(spillway):
    a = archive(shape=(950, 5, 7))
    found = sw.asarray(a).stack(point=("lon", "lat")).to_xarray(tile="1KiB")
    assert_like(found, a.stack(point=("lon", "lat")).reset_index("point"), "stack")


@pytest.mark.parametrize(("calendar", "days"), [("standard", 365.25), ("360_day", 360)])
def test_a_trend_is_for_each_year(spillway, calendar, days):
    a = archive(calendar)
    trend = sw.asarray(a).nantrend()
    slope = a.polyfit("time", 1).polyfit_coefficients.sel(degree=1, drop=True)
    assert_like(trend.to_xarray(), slope * days * 86400e9, "trend")
    assert trend.attrs["units"] == "K year-1"


@pytest.mark.filterwarnings("ignore:.*non-conforming")
def test_real_files(spillway, shared):
    path = shared / "data/weather/eraint_uvz.nc"
    texts = ["a.quantile([0.1, 0.9], 'longitude')", "a.rolling(latitude=9, center=True).mean()", "a.argmax('latitude')"]
    with xr.open_dataset(path) as file:
        for text, found in zip(texts, compute_all(spillway, texts, f"a={path}:u"), strict=True):
            assert_like(found, by_xarray(text, a=file.u), text, 1e-6)


def count_reads(spillway, program):
    summary = spillway.summary("compute", program, *INPUT, "--ram", "24MiB", "--out", "out.nc", "--force")
    Path("out.nc").unlink()
    return summary["memory"]["disk_read"] / Path("t.nc").stat().st_size


def test_results_share_their_passes(spillway):
    archive(shape=(1500, 64, 256), dtype="f4").to_netcdf("t.nc")
    monthly = "a.groupby('time.month')"
    assert count_reads(spillway, f"{monthly}.mean()") < 1.1
    first = f"_g = {monthly}; mean = _g.mean(); sd = _g.std(); top = a.resample(time='YS').max(); slope = a.trend()"
    assert count_reads(spillway, f"{first}; globe = a.areamean()") < 1.2
    assert (
        2 <= count_reads(spillway, f"{first}; anomaly = _g - mean; scaled = anomaly.groupby('time.month') / sd") < 2.4
    )


@each_family
def test_a_dry_run_names_the_least_budget(spillway, family):
    archive().to_netcdf("t.nc")
    job = [
        "compute",
        "; ".join(f"r{n} = {text}" for n, text in enumerate(FAMILIES[family][-6:])),
        *INPUT,
        "--out",
        "o.nc",
    ]
    least = spillway.summary(*job, "--dry-run")["result"]["min_ram"]
    assert spillway.summary(*job, "--ram", least)["memory"]["ram_peak"] <= least


def test_several_results_are_printed_by_name(spillway):
    np.save("a.npy", [1.0, 4, 2])
    program = "low = a.min()\n_twice = 2 * a\nsums = _twice.cumsum();"
    assert spillway.run("compute", program, "a=a.npy").stdout == "low: 1\nsums:\n2\n10\n14\n"
    arrays = json.loads(spillway.run("compute", program, "a=a.npy", "--json").stdout)["result"]["arrays"]
    assert (arrays["low"]["value"], arrays["sums"]["values"]) == (1, [2, 10, 14])


def test_python_saves_several_into_a_file_that_keeps_its_others(spillway):
    a = archive()
    a.to_netcdf("out.nc")
    lazy = sw.asarray(a)
    sw.save({"mean": lazy.mean("time"), "monthly": lazy.groupby("time.month").max()}, "out.nc", force=True)
    with xr.open_dataset("out.nc") as found:
        xr.testing.assert_equal(found.t, a)
        xr.testing.assert_equal(found.monthly, a.groupby("time.month").max(skipna=False))
        assert found["mean"].attrs["cell_methods"] == "time: mean"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a.groupby('time.month')", "needs a reduction"),
        ("a.rolling(time=3) + 1", "needs a reduction"),
        ("a.groupby('time.month')[0]", "needs a reduction"),
        ("a.groupby('time.mnoth').mean()", "month"),
        ("a.groupby('lat.month').mean()", "has no dates"),
        ("a.groupby('time.month').mean(lat)", "that axis alone"),
        ("a.groupby('time.month') - a[:9].groupby('time.month').mean()", "lacks the month 1"),
        ("a.groupby('time.month') - a.mean(time)", "needs an axis 'month'"),
        ("a.resample(time='fortnight').mean()", "is no frequency"),
        ("a.resample(time='s').mean()", "choose longer ones"),
        ("a[::-1].resample(time='MS').mean()", "goes back in time"),
        ("a.rolling(time=0).mean()", "whole number from 1"),
        ("a.rolling(time=3, centre=True).mean()", "one axis"),
        ("a.quantile(90, time)", "from 0 to 1"),
        ("a.quantile(0.5, time, method='lower')", "linear"),
        ("a.cumsum()", "name one"),
        ("a.polyfit(time, 2)", "straight line"),
        ("concat([a, a[:, 1:]], time)", "cannot be joined"),
        ("x = a.min(); a.max()", "needs a name"),
        ("x = a.min(); x = a.max()", "another name"),
        ("a.time.dt.season + 1", "a season is a text"),
        ("a.time.dt.season == ['DJF', 'JJA']", "a season is a text"),
        ("a > 280 & a.time.dt.season == 'DJF'", "put brackets round it"),
        ("a * a.time.dt.season != 'DJF'", "put brackets round it"),
        ("a.time.dt.season == 'DJF' & (a > 0)", "put brackets round it"),
        ("a.groupby(a.time.dt.season).mean()", "'time.month'"),
        ("a.isin(range(3))", "write a list out"),
        ("a.time.dt.season == 'winter'", "is no season"),
        ("a.isin(['DJF'])", "list of numbers"),
        pytest.param(f"a.isin({list(range(367))})", "at most 366", id="a long isin"),
        ("a.clip(0, min=1)", "once each"),
        ("(a > 0).rolling(time=3).any()", "cannot follow rolling"),
    ],
)
def test_a_refusal_names_the_cause(spillway, text, cause):
    archive(shape=(950, 3, 2)).to_netcdf("t.nc")
    done = spillway.run("compute", text, *INPUT, "--out", "out.nc")
    assert (done.returncode, cause in done.stderr, Path("out.nc").exists()) == (2, True, False), done.stderr


def test_a_period_without_data_has_no_true_value_and_no_false_one():
    a = archive()
    months = (sw.asarray(a) > 290).resample(time="MS")
    expected = (a > 290).resample(time="MS")
    assert expected.any().isnull().any()
    for found, wanted in ((months.any(), expected.any().fillna(0)), (months.all(), expected.all().fillna(1))):
        np.testing.assert_array_equal(found.read(), wanted.values.astype(bool), strict=True)


@pytest.mark.parametrize("text", ["a.lon == 0.1", "a.lon <= 0.1", "a.where(a['lon'] > 0.1)"])
def test_a_coordinate_in_float32_equals_the_number_that_it_was_made_from(text):
    a = xr.DataArray(np.arange(3.0), {"lon": np.float32([0, 0.1, 180])})
    assert_like(eval(text, {"a": sw.asarray(a)}).to_xarray(), by_xarray(text, a=a), text)


def test_the_dates_that_are_named_are_those_that_count():
    starts = xr.date_range("2001-01-29", periods=40, freq="D")
    valid = ("time", starts + np.arange(40) * np.timedelta64(20, "h"))
    a = xr.DataArray(np.arange(40.0) ** 2, {"time": starts, "valid_time": valid}, ["time"])
    lazy = sw.asarray(a)
    for text in ("a.groupby('valid_time.month').mean()", "a.resample(valid_time='MS').max()"):
        assert_like(eval(text, {"a": lazy}).to_xarray(), by_xarray(text, a=a), text)
    assert float(lazy.trend("valid_time")) == pytest.approx(float(lazy.trend("time")) * 24 / 44)
    with pytest.raises(sw.InputError, match="'valid_time' lies along 0 axes"):
        sw.asarray(a.assign_coords(valid_time=starts[0])).groupby("valid_time.month")
    ends = sw.concat([lazy.isel(time=0), lazy.isel(time=39)], "time").to_xarray()
    assert_like(ends, a.isel(time=[0, 39]), "concat")


def test_the_hours_of_thirty_years():
    hours = xr.date_range("1991-01-01T05", "2021-01-01", freq="h")
    a = xr.DataArray(np.random.default_rng(0).random(len(hours)), {"time": hours})
    text = "a.groupby('time.hour') - a.groupby('time.hour').mean()"
    assert_like(eval(text, {"a": sw.asarray(a)}).to_xarray(), by_xarray(text, a=a), text)


def test_an_axis_keeps_its_name_beside_a_coordinate_of_another_result(spillway):
    archive().to_netcdf("t.nc")
    text = "_m = a.groupby('time.month').mean(); anomaly = a.groupby('time.month') - _m; south = a[:, -1]; normal = _m"
    spillway.summary("compute", text, *INPUT, "--out", "all.nc")
    assert xr.load_dataset("all.nc").normal.dims == ("month", "lat", "lon")


def test_the_method_where_needs_truth_values(spillway):
    archive().to_netcdf("t.nc")
    assert "where(mask, x, y)" in spillway.run("compute", "(a > 0).where(a, 1).mean()", *INPUT).stderr
