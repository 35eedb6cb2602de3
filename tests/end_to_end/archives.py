"""Small archives, and expressions that both Spillway and xarray can evaluate as they are written."""

import re
import warnings

import numpy as np
import xarray as xr

CALENDARS = ["standard", "noleap", "360_day"]
STATISTICS = ["sum", "mean", "var", "std", "min", "max", "median"]
PARTS = ["month", "year", "season", "dayofyear", "hour", "day"]
FREQUENCIES = ["YS", "YE", "2YS-JUL", "QS-DEC", "QS", "QE-NOV", "MS", "ME", "2MS", "5ME", "D", "5D", "36h", "1000min"]

GROUPS = [
    *(f"a.groupby('time.month').{way}{name}()" for name in STATISTICS for way in ("", "nan")),
    *(f"a.groupby('time.{part}').nanmean()" for part in PARTS[1:]),
    *(f"a.groupby('time.{part}') - a.groupby('time.{part}').nanmean('time')" for part in PARTS[:5]),
    "a.groupby('time.season').count()",
    "a.groupby('time.hour').nanstd(ddof=1)",
    "a.groupby('time.dayofyear').nanquantile([0.1, 0.9])",
    "a.groupby('time.month') > a.sel(time=slice('2000', '2000')).groupby('time.month').nanquantile(0.9)",
    "a.transpose('lat', 'lon', 'time').groupby('time.month').nanmax()",
    "~(a > 293).groupby('time.month').any() | (a > 268).groupby('time.month').all()",
]
PERIODS = [
    *(f"a.resample(time='{frequency}').nanmean()" for frequency in FREQUENCIES),
    *(f"a.resample(time='MS').{name}()" for name in ("sum", "nansum", "count", "max", "nanmin", "nanstd", "nanmedian")),
    "a.resample(time='D', closed='right', label='right').nanmax()",
    "a.resample(time='MS', label='right').nanquantile(0.25)",
    "a.resample(time='MS').nansum(min_count=50)",
    "(a > 295).resample(time='YS').any()",
]
WINDOWS = [
    *(f"a.rolling(time=31, center=True).nan{name}()" for name in STATISTICS),
    *(f"a.rolling(time=4, min_periods=2).nan{name}()" for name in STATISTICS),
    "a.rolling(time=6, center=True, min_periods=1).count()",
    "a.rolling(lon=3, center=True).mean()",
    "a.rolling(time=300, min_periods=5).nanmean()[::-1]",
    "a.rolling(time=5, center=True).nanmean().groupby('time.month').nanmax()",
]
SERIES = [
    *(f"a.{way}quantile(0.9, '{axis}')" for axis in ("time", "lat", "lon") for way in ("", "nan")),
    "a.nanquantile([0, 0.5, 1], ('lat', 'lon'))",
    "a.nanquantile(0.37)",
    "a.round().nanquantile(0.6, 'time')",
    "a.median('time')",
    "a.nanmedian(('time', 'lon'))",
    *(f"a[:, 1:].{name}('time')" for name in ("argmax", "argmin", "nanargmax", "nanargmin")),
    "a.round().argmax('lon')",
    *(f"a.{name}('{axis}')" for name in ("cumsum", "nancumsum") for axis in ("time", "lon")),
    "a.diff('time')",
    "a.diff('lat', 2)",
    "a.diff('lon', label='lower')",
    "a.shift(time=3)",
    "a.shift(lat=-1, lon=9, fill_value=0)",
    "a.roll(lon=2)",
    "a.roll(time=-7, lon=1, roll_coords=True)",
    "xr.concat([a[:10], a[50:90] * 2], 'time')",
    "xr.concat([a.isel(lat=3), a.isel(lat=1)], 'lat')",
    "xr.concat([a, a + 1], 'run')",
    *(
        f"a.weighted(np.cos(np.deg2rad(a.lat))).{way}{name}(('lat', 'lon'))"
        for name in STATISTICS[:4]
        for way in ("", "nan")
    ),
    "a.polyfit('time', 1).polyfit_coefficients",
    "a.isel(time=slice(2, 90, 7), lon=-1)",
    "a.isel(time=[9, 0, -1], lat=2).sel(lon=[0, 0])",
    "a.diff('time', n=2)",
    "a.where(a > 280)",
    "a.where(a.time.dt.month == 7, other=-1).fillna(a['lat'])",
    *(f"a.where(a.time.dt.season == '{season}').nanmean('time')" for season in ("DJF", "MAM", "JJA", "SON")),
    "a.where((a.time.dt.season != 'DJF') & ~a.time.dt.season.isin(['JJA', 'MAM']))",
    "a.where(a['time'].dt.month.isin([12, 1, 2]) & a.round().isin([279, 281.0, np.nan]))",
    "a.where((a + 1)['time'].dt.season == 'SON', 0)",
    "(a > 296).any('time') ^ (a > 270).all(dim=('lat', 'lon'))",
    "a.clip(min=278) - a.clip(max=a.nanmean('time')) + np.clip(a, None, 281) + a.clip(279, max=282)",
    "a.isnull().sum('time') - a.notnull().sum('time', keep_attrs=True)",
    "a.weighted(a.time.dt.days_in_month).nanmean('time')",
]
FAMILIES = {"groups": GROUPS, "periods": PERIODS, "windows": WINDOWS, "series": SERIES}


def archive(calendar="standard", seed=0, shape=(1500, 5, 7), dtype="f8"):
    """Twice a day from November 1999, without a spring. Values have gaps, and one place has no value at all."""
    generator = np.random.default_rng(seed)
    times = xr.date_range("1999-11-17T06", periods=shape[0] + 200, freq="12h", calendar=calendar)
    times = times[:900].append(times[1100:])
    values = (280 + 5 * generator.standard_normal(shape)).astype(dtype)
    values[:, :3][generator.random(shape)[:, :3] < 0.02] = np.nan
    values[:, 0, 0] = np.nan
    places = {"time": times, "lat": np.linspace(60, -60, shape[1]), "lon": np.arange(shape[2]) * 360 / shape[2]}
    return xr.DataArray(values, places, name="t", attrs={"units": "K"})


def by_xarray(text, **arrays):
    """Our `mean` is its `mean(skipna=False)`, and our `nanmean` its `mean`."""
    names = "|".join([*STATISTICS, "quantile", "argmax", "argmin", "cumsum"])
    arguments = r"((?:[^()]|\([^()]*\))*)"
    text = re.sub(rf"\.({names})\({arguments}\)", lambda m: f".{m[1]}({m[2]}{', ' if m[2] else ''}skipna=False)", text)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return eval(re.sub(rf"\.nan({names})\(", r".\1(", text), {"np": np, "xr": xr, **arrays})


def compute_all(spillway, texts, *options, out="all.nc", **more):
    """As the named results of one job. Each is taken out with the names that it would have in a file of its own."""
    program = "; ".join(f"r{number} = {text}" for number, text in enumerate(texts))
    summary = spillway.summary("compute", program, "--out", out, "--force", *options, **more)
    assert list(summary["result"]["arrays"]) == [f"r{number}" for number in range(len(texts))]
    results = []
    with xr.open_dataset(out) as found:
        for number in range(len(texts)):
            result = found[f"r{number}"].load()
            own = {*result.dims, *result.encoding.get("coordinates", "").split()}
            result = result.drop_vars(set(result.coords) - own)
            results.append(result.rename({name: re.sub(r"_\d+$", "", name) for name in own}))
    return results


def assert_like(found, expected, text, rtol=1e-9):
    assert found.dims == expected.dims, text
    assert set(found.coords) == set(expected.coords), text
    for name, coordinate in expected.coords.items():
        np.testing.assert_array_equal(found[name].values, coordinate.values, err_msg=f"{name} of {text}")
    wanted = expected.values.astype(float)
    scale = np.nanmax(
        np.abs(wanted), axis=tuple(range(1, wanted.ndim)) if "degree" in found.dims else None, keepdims=True, initial=0
    )
    scale = np.where(scale > 0, scale, 1)
    np.testing.assert_allclose(found.values / scale, wanted / scale, rtol=0, atol=rtol, err_msg=text)
