"""The LETKF on users' ensembles, against a plain one in NumPy."""

import letkf
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from ensembles import GLOBE, analyse, ensemble, expected_analysis, interpolated, stations, weights_of


def assert_to_rounding(found, expected):
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-9)


def test_three_members_and_one_observation(spillway):
    members = xr.DataArray(
        np.reshape([1.0, 2, 3], (3, 1, 1)), {"member": range(3), "lat": [50.0], "lon": [8.0]}, name="t"
    )
    table = pd.DataFrame({"lat": [50, 50], "lon": [8, 8], "value": [4, np.nan], "sd": 2})
    found, result = analyse(spillway, members, table, "--radius", "900km")
    assert found.t.values.ravel() == pytest.approx([1.505573, 2.4, 3.294427], abs=1e-6)
    assert (result["observations"]["used"], result["observations"]["missing"]) == (1, 1)


@pytest.mark.parametrize("seed", range(8))
def test_random_grids_networks_and_tiles(spillway, seed):
    random = np.random.default_rng(seed)
    lat = np.sort(np.r_[-90, 90, random.uniform(-89, 89, random.integers(3, 20))])[:: random.choice([1, -1])]
    lon = np.roll(np.arange(0.0, 360, 20) + random.choice([0, -180, 7.5]), random.choice([0, 9]))[
        :: random.choice([1, -1])
    ]
    field = ensemble(random.choice([2, 3, 7, 24]), {"lat": lat, "lon": lon}, seed)
    table = stations(random.choice([1, 30, 300]), seed + 100)
    table.sd *= random.choice([0.02, 1, 30])
    radius, inflation = random.choice([500, 2000, 15000]), random.choice([1, 1.1])
    stored = field.transpose(*random.permutation(field.dims))
    options = ["--radius", f"{radius}km", "--inflation", inflation, "--tile", random.choice(["4K", "1M"])]
    found, result = analyse(spillway, stored, table, *options)
    assert found.z.dims == ("member", *(name for name in stored.dims if name != "member"))
    xr.testing.assert_identical(found.z.coords.to_dataset(), field.coords.to_dataset())
    assert_to_rounding(found.z.transpose(*field.dims), expected_analysis(field, table, radius, inflation))
    for when, state in {"before": field, "after": found.z}.items():
        observed = interpolated(state, table)
        departures = table.value - observed.mean(0)
        expected = {
            "mean": departures.mean(),
            "rms": np.sqrt(np.mean(departures**2)),
            "spread": np.sqrt(observed.var(0, ddof=1).mean()),
        }
        assert result["departures"]["z"][when] == pytest.approx(expected)


def test_ten_members_of_era5(spillway, shared):
    path = shared / "data/weather/era5_z500_20170101_3deg_10members.nc"
    field = xr.load_dataset(path).z.isel(valid_time=1, pressure_level=0).rename(latitude="lat", longitude="lon")
    table = stations(500)
    table = table.assign(value=interpolated(field, table)[3] + table.value - 100, sd=5 * table.sd)
    options = ["--sel", "valid_time=2017-01-01T12,level=500", "--radius", "900km", "--inflation", 1.05]
    found = analyse(spillway, f"{path}:z", table, *options)[0].z
    assert (found.dims, found.dtype, found.units) == (("number", "latitude", "longitude"), "f4", field.units)
    np.testing.assert_array_max_ulp(found.values, expected_analysis(field, table, 900, 1.05).astype("f4"), 1)
    assert abs(found.values - field.values).max() > 10


def test_without_localization_it_is_the_etkf(spillway):
    field, table = ensemble(), stations()
    expected = letkf.analyse(field.values, interpolated(field, table), table.value, table.sd.values, 1)
    for options in (["--radius", "inf"], ["--method", "etkf"]):
        assert_to_rounding(analyse(spillway, field, table, *options)[0].z, expected)


def test_a_point_out_of_reach_is_only_inflated(spillway):
    field, table = ensemble(dtype="f4"), stations(lat=(40, 60), lon=(0, 30))
    south = field.sel(lat=slice(0, -90))
    xr.testing.assert_identical(analyse(spillway, field, table, "--radius", "900km")[0].z.sel(lat=south.lat), south)
    found = analyse(spillway, field, table, "--radius", "8deg", "--inflation", 1.5)[0].z.sel(lat=south.lat)
    np.testing.assert_allclose(found, 1.5 * south - 0.5 * south.mean("member"), rtol=1e-6)


@pytest.mark.parametrize(("vertical_radius", "pascals"), [(np.inf, 1), (0.4, 100)])
def test_variables_with_levels_and_times(spillway, vertical_radius, pascals):
    times = pd.date_range("2020-03-01", periods=3, freq="3h").values
    aloft = ensemble(5, {"time": times, "level": np.array([1000.0, 850, 500, 200])} | GLOBE, name="t")
    ground = ensemble(5, {"time": times} | GLOBE, 2, name="ps")
    table = stations(90, lat=(-90, 90), lon=(0, 360), level=(200, 1000))
    table["time"] = times[0] + np.arange(90) * np.timedelta64(4, "m")
    table["variable"] = np.where(table.index < 60, "T", "ps")
    table.loc[60:, "level"] = np.nan
    observed = np.hstack([interpolated(aloft, table[:60]), interpolated(ground, table[60:])])
    stored = xr.merge([aloft, ground]).assign_coords(
        level=("level", pascals * aloft.level.values, {"units": "hPa" if pascals == 1 else "Pa"})
    )
    found, result = analyse(
        spillway, stored, table, "--radius", "2500km", "--vertical-radius", vertical_radius, "--tile", "8K"
    )
    assert {name: own["used"] for name, own in result["departures"].items()} == {"t": 60, "ps": 30}
    for field in (aloft, ground):
        weights = weights_of(field, table, 2500, vertical_radius)
        assert_to_rounding(
            found[field.name], letkf.analyse(field.values, observed, table.value, table.sd.values, weights)
        )


@pytest.mark.parametrize(("radius", "suffix"), [("3000m", "nc"), ("3", "nc"), ("3", "npy")])
def test_members_in_files_on_a_plane(spillway, radius, suffix):
    field = ensemble(11, {"y": np.arange(9.0), "x": np.arange(14.0)})
    field.x.attrs["units"] = field.y.attrs["units"] = "km"
    for number, member in enumerate(field.drop_vars("member")):
        member.to_netcdf(f"m{number}.nc") if suffix == "nc" else np.save(f"m{number}.npy", member)
    table = stations(x=(0, 13), y=(0, 8))
    distances = np.hypot(field.x.values[:, None] - table.x.values, field.y.values[:, None, None] - table.y.values)
    expected = letkf.analyse(
        field.values, interpolated(field, table), table.value, table.sd.values, letkf.gaspari_cohn(distances / 3)
    )
    assert_to_rounding(analyse(spillway, f"m*[0-9].{suffix}", table, "--radius", radius, "--name", "z")[0].z, expected)


def test_a_curvilinear_grid_across_the_pole(spillway):
    """Its cells are squares of the plane that touches the pole, and so small that they are nearly flat."""

    def angles(x, y):
        return 90 - np.degrees(np.arctan(np.hypot(x, y) / 6371)), np.degrees(np.arctan2(y, x))

    field = ensemble(5, {"y": np.arange(-55.0, 60, 10), "x": np.arange(-75.0, 80, 10)})
    lat, lon = angles(*np.meshgrid(field.x, field.y))
    field = field.assign_coords(lat=(("y", "x"), lat), lon=(("y", "x"), lon))
    table = stations(60, x=(-75, 75), y=(-55, 55))
    observed = interpolated(field, table)
    table["lat"], table["lon"] = angles(table.x, table.y)
    expected = letkf.analyse(field.values, observed, table.value, table.sd.values, weights_of(field, table, 30))
    table.loc[60] = [0, 0, 100, 1, 80, 0]
    found, result = analyse(spillway, field, table.drop(columns=["x", "y"]), "--radius", "30km")
    assert (result["observations"]["used"], result["observations"]["off_grid"]) == (60, 1)
    np.testing.assert_allclose(found.z, expected, atol=1e-3)


def test_what_cannot_be_used_is_left_out_and_counted(spillway):
    field = ensemble(axes={"lat": np.arange(30.0, 61, 3), "lon": np.arange(-20.0, 31, 5)})
    field = field.assign_coords(time=np.datetime64("2020-03-01T12"), level=500.0)
    field[2, 0, 0] = np.nan
    good = stations(lat=(35, 60), lon=(-10, 30)).assign(variable="z", level=500, time="2020-03-01 11:30")
    changes = {
        "missing": [{"value": np.nan}, {"sd": np.nan}, {"lat": np.nan}, {"value": np.inf}],
        "off_grid": [{"lat": 61}, {"lon": 100}, {"level": 850}],
        "other_times": [{"time": "2020-03-01 13:01"}],
        "other_variables": [{"variable": "q"}],
        "over_gaps": [{"lat": 31, "lon": 341}],
        "gross_errors": [{"value": 150}, {"value": -999}],
    }
    bad = pd.concat([good[:1].assign(**change) for some in changes.values() for change in some])
    found, result = analyse(
        spillway, field, pd.concat([bad, good]), "--radius", "500km", "--window", "1h", "--gross-error", 8
    )
    assert result["observations"] == {"total": 52, "used": 40} | {reason: len(some) for reason, some in changes.items()}
    expected = expected_analysis(field.fillna(0), good, 500)
    expected[:, 0, 0] = field[:, 0, 0]
    assert_to_rounding(found.z, expected)


def test_a_table_gives_the_same_bits_however_it_is_saved(spillway):
    field, table = ensemble(), stations(100).round(3)
    expected = analyse(spillway, field, table, "--radius", "2000km")[0]
    saved = table.sample(frac=1, random_state=0).assign(station="Zürich").iloc[:, ::-1]
    saved = saved.rename(columns={"lat": "Latitude", "lon": "LON", "sd": "SD (m)"})
    saved.to_csv("obs.csv", sep=";", decimal=",", encoding="utf-8-sig", lineterminator="\r\n")
    xr.testing.assert_identical(analyse(spillway, field, "obs.csv", "--radius", "2000 km")[0], expected)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda field, table: (field, table), ["--radius", 900], "write 900km"),
        (lambda field, table: (field, table), [], "needs --radius"),
        (lambda field, table: (field, table), ["--radius", 9, "--cycles", 3], "name a model first"),
        (lambda field, table: (field, table.drop(columns="sd")), None, "no column 'sd'"),
        (lambda field, table: (field, table.assign(sd=0)), None, "observation 1 of obs.csv has an sd of 0"),
        (lambda field, table: (field, table.assign(sd=1e-9)), None, "too exact"),
        (lambda field, table: (field[:1], table), None, "has 1 member"),
        (lambda field, table: (field.rename(member="run"), table), None, "--member-axis"),
        (lambda field, table: (field.expand_dims(level=[500, 850], axis=1), table), None, "no column 'level'"),
        (lambda field, table: (xr.Dataset({"a": field, "b": field}), table), None, "no column 'variable'"),
        (lambda field, table: (field.rename(lat="rlat", lon="rlon"), table), None, "rotated pole"),
        (lambda field, table: (field.isel(lat=[0, 2, 1]), table), None, "out of order"),
        (lambda field, table: (field.stack(cell=["lat", "lon"]).reset_index("cell"), table), None, "rows and columns"),
    ],
)
def test_a_mistake_gets_one_message(spillway, change, options, message):
    field, table = change(ensemble(), stations())
    field.to_netcdf("members.nc")
    table.to_csv("obs.csv", index=False)
    options = ["--radius", "900km"] if options is None else options
    done = spillway.run("assimilate", "--ensemble", "members.nc", "--obs", "obs.csv", *options, "--out", "out.nc")
    assert (done.returncode, message in done.stderr) == (2, True), done.stderr
    assert sorted(path.name for path in spillway.folder.iterdir()) == ["members.nc", "obs.csv"]
