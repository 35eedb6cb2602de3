"""Starting from analyses: real files of each kind, and one known field in many layouts."""

from pathlib import Path

import numpy as np
import pytest
import xarray as xr

GRAVITY = 9.80665


@pytest.fixture
def weather(shared):
    return shared / "data/weather"


def first_frame(spillway, *options):
    spillway.summary("simulate", "forecast", "--resolution", 2, "--steps", 2, "--force", "--out", "out.nc", *options)
    return xr.load_dataset("out.nc").isel(time=0)


def refusal(spillway, *options):
    done = spillway.run("simulate", "forecast", "--quiet", "--out", "refused.nc", *options)
    assert done.returncode == 2
    assert done.stderr.count("\n") == 1
    assert not Path("refused.nc").exists()
    return done.stderr


def test_a_day_of_era5_beats_persistence(spillway, weather):
    era5 = weather / "era5_z500_20170101_3deg.nc"
    scores = spillway.summary("simulate", "forecast", "--init", era5, "--verify", era5, "--until", "36h")["result"][
        "verification"
    ]
    assert [score["lead_hours"] for score in scores] == [12, 24, 36]
    assert [score["persistence_rmse"] for score in scores] == pytest.approx([55.3, 89.7, 112.3], abs=0.05)
    assert scores[1]["rmse"] <= 72


@pytest.mark.parametrize(
    ("name", "date", "mean_height", "mean_u"),
    [
        ("era5_z500_20170101_3deg_10members.nc", "2017-01-01", 55382.68 / GRAVITY, None),
        ("eraint_uvz.nc", "2000-01-01", 55295.45 / GRAVITY, 7.28),
        ("era5_tl31_19590102T00.nc", "1959-01-02", 55153.58 / GRAVITY, 7.80),
        ("earthkit_test4.nc", "2007-01-01T12", 55372.10 / GRAVITY, None),
        ("ifs_zuv500_20240603_10deg.nc", "2024-06-03", 55906.76 / GRAVITY, None),
        ("hgt.nc", "1958-01-01", 5636.18, None),
    ],
)
def test_real_analyses_start_with_their_own_means(spillway, weather, name, date, mean_height, mean_u):
    state = first_frame(spillway, "--init", weather / name)
    means = state.weighted(np.cos(np.radians(state.lat))).mean()
    assert state.time == np.datetime64(date)
    assert means.height == pytest.approx(mean_height, abs=1.5)
    assert means.u == pytest.approx(mean_u or 6, abs=0.05 if mean_u else 3)


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("era5_1995-07-14T12.nc", [], "regional"),
        ("U500storm.cdf", [], "regional"),
        ("tas_rotated_grid_EUR11.nc", [], "rotated"),
        ("nc4uvt.nc", [], "no geopotential"),
        ("eraint_uvz.nc", ["--level", 300], "choose --level from 200, 500, 850"),
        ("era5_z500_20170101_3deg.nc", ["--time", "2017-01-03"], "2017-01-02 12:00"),
        ("era5_z500_20170101_3deg_10members.nc", ["--member", 10], "from 0 to 9"),
    ],
)
def test_unusable_analyses_are_refused_with_the_cause(spillway, weather, name, options, cause):
    assert cause in refusal(spillway, "--init", weather / name, *options)


@pytest.mark.parametrize(("name", "date"), [("era5-levels-members", "2017-01-01"), ("pl_regular_ll", "2024-06-03")])
def test_grib_starts_the_forecast_that_cfgribs_netcdf_does(spillway, weather, name, date):
    xr.load_dataset(weather / f"{name}.grib", engine="cfgrib", indexpath="").to_netcdf("converted.nc")
    first = first_frame(spillway, "--init", weather / f"{name}.grib")
    assert first.time == np.datetime64(date)
    xr.testing.assert_equal(first, first_frame(spillway, "--init", "converted.nc"))


def tilted_flow(lat, lon):
    """A solid rotation across the poles, and a height with no symmetry."""
    lat, lon = np.radians(lat), np.radians(lon)
    height = 5500 + 200 * np.sin(lat) + 100 * np.cos(lat) * np.sin(lon + 1)
    return {"z": height, "u": 20 * np.sin(lat) * np.cos(lon), "v": -20 * np.sin(lon) + 0 * lat}


def make_analysis(lat=None, lon=None):
    axes = xr.Dataset(
        coords={
            "lat": np.linspace(-90, 90, 46) if lat is None else lat,
            "lon": np.arange(0, 360, 4.0) if lon is None else lon,
        }
    )
    fields = xr.Dataset(tilted_flow(axes.lat, axes.lon)).transpose("lat", "lon")
    fields.z.attrs["units"] = "m"
    return fields.expand_dims(time=[np.datetime64("2020-02-29T06", "ns")]).copy(deep=True)


def as_geopotential():
    fields = make_analysis()
    return fields.assign(z=(fields.z * GRAVITY).assign_attrs(units="m**2 s**-2"))


def with_nonsense_on_the_poles():
    fields = make_analysis()
    fields.u[:, [0, -1]] = np.nan
    fields.v[:, [0, -1]] = 500
    return fields


def named_only_by_attributes():
    fields = make_analysis().rename(z="a", u="b", v="c", lat="j", lon="i")
    names = {"a": "geopotential_height", "b": "eastward_wind", "c": "northward_wind", "j": "latitude", "i": "longitude"}
    for name, standard_name in names.items():
        fields[name].attrs["standard_name"] = standard_name
    return fields.assign(z=fields.a.copy(data=0 * fields.a.values).drop_attrs(deep=False))


def packed():
    fields = make_analysis()
    fields.z.encoding = {"dtype": "int16", "scale_factor": -0.02, "add_offset": 5500, "_FillValue": -32767}
    return fields


LAYOUTS = {
    "plain": make_analysis,
    "north first, from -180": lambda: make_analysis(np.linspace(90, -90, 46), np.arange(-180, 180, 4.0)),
    "first meridian repeated": lambda: make_analysis(lon=np.arange(0, 361, 4.0)),
    "gaussian": lambda: make_analysis(np.degrees(np.arcsin(np.polynomial.legendre.leggauss(48)[0]))),
    "finer than the model": lambda: make_analysis(np.linspace(-90, 90, 361), np.arange(0, 360, 0.5)),
    "longitude first": lambda: make_analysis().transpose("time", "lon", "lat"),
    "levels in pascals": lambda: xr.concat([make_analysis() / 2, make_analysis()], xr.Variable("plev", [85000, 50000])),
    "geopotential": as_geopotential,
    "nonsense on the poles": with_nonsense_on_the_poles,
    "named only by attributes": named_only_by_attributes,
    "packed": packed,
}


def assert_is_tilted_flow(state):
    expected = tilted_flow(state.lat, state.lon)
    assert state.time == np.datetime64("2020-02-29T06")
    for name, field in [("z", state.height), ("u", state.u), ("v", state.v)]:
        assert abs(field - expected[name]).max() < 0.05


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_start(spillway, layout):
    LAYOUTS[layout]().to_netcdf("in.nc")
    assert_is_tilted_flow(first_frame(spillway, "--init", "in.nc"))


def test_fields_may_be_in_several_files(spillway):
    fields = make_analysis()
    earlier = (0 * fields).assign_coords(time=fields.time - np.timedelta64(6, "h"))
    fields.z.to_netcdf("in-z.nc")
    xr.concat([earlier, fields], "time").u.to_netcdf("in-u.nc")
    make_analysis(lon=np.arange(-180, 180, 3.0)).v.to_netcdf("in-v.nc", format="NETCDF3_CLASSIC")
    assert_is_tilted_flow(first_frame(spillway, "--init", "in-u.nc", "in-v.nc", "--init", "in-z.nc"))
    assert_is_tilted_flow(first_frame(spillway, "--init", "in-*.nc"))
    assert "one component" in refusal(spillway, "--init", "in-z.nc,in-u.nc")


def test_winds_are_geostrophic_where_there_are_none(spillway):
    make_analysis().z.to_netcdf("in.nc")
    state = first_frame(spillway, "--init", "in.nc").sel(lat=slice(25, 90))
    lat, lon = np.radians(state.lat), np.radians(state.lon)
    gain = 9.80616 / (6.37122e6 * 2 * 7.292e-5 * np.sin(lat))
    assert abs(state.u + gain * (200 * np.cos(lat) - 100 * np.sin(lat) * np.sin(lon + 1))).max() < 0.02
    assert abs(state.v - gain * 100 * np.cos(lon + 1)).max() < 0.02


def test_a_coarse_analysis_leaves_no_spike_at_the_poles(spillway, weather):
    state = first_frame(spillway, "--init", weather / "era5_tl31_19590102T00.nc", "--resolution", 0.25)
    assert abs(state.vorticity[[0, 1, -2, -1]]).max() < abs(state.vorticity.sel(lat=slice(-80, 80))).max()


def test_gaps_and_truncation_are_refused(spillway):
    fields = make_analysis()
    fields.to_netcdf("cut.nc", format="NETCDF3_CLASSIC")
    Path("cut.nc").write_bytes(Path("cut.nc").read_bytes()[:-5000])
    assert "truncated" in refusal(spillway, "--init", "cut.nc")
    fields.z[0, 30, 10] = np.nan
    fields.to_netcdf("gap.nc")
    assert "latitude 30, longitude 40" in refusal(spillway, "--init", "gap.nc")


def test_the_steps_of_one_forecast_are_times(spillway):
    fields = make_analysis().isel(time=0)
    steps = xr.concat([fields / 2, fields], xr.Variable("step", [0, 6]))
    dates = fields.time.values + np.array([-6, 0], "timedelta64[h]")
    steps.assign_coords(time=dates[0], valid_time=("step", dates)).to_netcdf("in.nc")
    assert_is_tilted_flow(first_frame(spillway, "--init", "in.nc", "--time", 1))


@pytest.mark.parametrize(
    "job", [["simulate", "forecast", "--steps", 1, "--init", "in.nc"], ["render", "in.nc:z", "-o", "z.png"]]
)
def test_the_budget_that_a_refusal_names_is_enough(spillway, job):
    LAYOUTS["finer than the model"]().to_netcdf("in.nc")
    least = spillway.run(*job, "--ram", "100KiB").stderr.split()[-1]
    memory = spillway.summary(*job, "--ram", least)["memory"]
    assert memory["ram_peak"] <= memory["ram_budget"] < 10 << 20


@pytest.mark.parametrize("case", ["williamson5", "williamson2 --tilt 45", "williamson6 --viscosity 3e6"])
def test_a_run_on_the_sphere_goes_on_with_its_own_physics(spillway, case):
    grid = ["--resolution", 5, "--every", "12h"]
    spillway.summary("simulate", *case.split(), *grid, "--until", "36h", "--out", "whole.nc")
    whole = xr.load_dataset("whole.nc").height
    for source, out in [("whole.nc", "second.nc"), ("second.nc", "third.nc")]:
        spillway.summary("simulate", "forecast", "--init", source, "--time", 1, *grid, "--until", "12h", "--out", out)
    assert abs(xr.load_dataset("third.nc").height[-1] - whole[-1]).max() < 10
    assert "name forecast" in spillway.run("simulate", *case.split(), "--init", "whole.nc").stderr


def test_an_ensemble_keeps_its_mountain(spillway):
    options = ["--resolution", 5, "--members", 3, "--every", "1d"]
    spillway.summary("simulate", "williamson5", *options, "--until", "2d", "--out", "whole.nc")
    spillway.summary("simulate", "forecast", "--init", "whole.nc", "--time", 1, *options, "--out", "on.nc")
    whole, continued = (xr.load_dataset(name).height.isel(time=-1) for name in ("whole.nc", "on.nc"))
    assert abs(continued - whole).max() < 10
