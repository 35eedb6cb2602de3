"""Units, levels and times as people write them mean what a clean table does."""

import numpy as np
import pandas as pd
import pytest
import spillway as sw
import xarray as xr
from ensembles import GLOBE, analyse, ensemble, stations

RADIUS = ["--radius", "2000km"]


def refusal(spillway, field, table):
    field.to_netcdf("members.nc")
    table.to_csv("obs.csv", index=False)
    done = spillway.run("assimilate", "--ensemble", "members.nc", "--obs", "obs.csv", *RADIUS, "--out", "no.nc")
    assert done.returncode == 2
    return done.stderr


def assert_same_analysis(spillway, field, clean, *others):
    expected, result = analyse(spillway, field, clean, *RADIUS)
    assert result["observations"]["used"] == len(clean)
    for table in others:
        xr.testing.assert_allclose(analyse(spillway, field, table, *RADIUS)[0], expected, rtol=1e-11)


def with_levels(levels, **attributes):
    field = ensemble(axes={"lev": np.array(levels, "f8")} | GLOBE)
    field.lev.attrs = attributes
    return field


def test_units_in_headings(spillway):
    field = with_levels([100000, 50000, 1000, 100], units="Pa").assign_attrs(units="K")
    table = stations().assign(level=1000)
    written = {"lat": table.lat, "lon (°W)": -table.lon, "Value [degC]": table.value - 273.15, "sd": table.sd}
    clean = table.rename(columns={"level": "level (Pa)"})
    assert_same_analysis(spillway, field, clean, pd.DataFrame(written | {"pressure (hPa)": 10}))
    assert "more than one unit" in refusal(spillway, field, table)
    assert "cannot be converted to K" in refusal(spillway, field, clean.rename(columns={"value": "value (m/s)"}))

    plane = ensemble(axes={"x": np.arange(0.0, 9e6, 1e6)})
    plane.x.attrs["units"] = "m"
    table = stations(x=(0, 8e6))
    assert_same_analysis(spillway, plane, table, table.assign(**{"x (km)": table.x / 1000}).drop(columns="x"))


@pytest.mark.parametrize(
    ("levels", "attributes", "radius", "reached"),
    [
        ([1, 5, 9, 13, 137], {}, 3, 3),
        ([25, 50, 100, 200, 400], {"long_name": "depth", "positive": "down"}, 30, 3),
        ([25, 50, 100, 200, 400], {"units": "dbar"}, 30, 3),
        ([25, 50, 100, 200, 400], {}, 0.8, 4),
    ],
)
def test_only_the_airs_pressures_count_by_their_logarithm(spillway, levels, attributes, radius, reached):
    field = with_levels(levels, **attributes)
    found = analyse(spillway, field, stations().assign(level=levels[1]), *RADIUS, "--vertical-radius", radius)[0].z
    assert int((found != field).any(["member", "lat", "lon"]).sum()) == reached


def test_a_selected_level_keeps_observations_of_others_out(spillway):
    table = stations().assign(pressure=[500, 850] * 20)
    result = analyse(spillway, with_levels([500, 850], units="hPa"), table, *RADIUS, "--sel", "lev=500")[1]
    assert (result["observations"]["used"], result["observations"]["off_grid"]) == (20, 20)


def test_spellings_of_a_time(spillway):
    field = ensemble(axes={"time": pd.date_range("2017-01-01", periods=2).values} | GLOBE)
    spellings = [
        {"time": time} for time in (2017010106, 201701010600, "20170101T060000Z", "2017-01-01T08:00+02:00", 0.25)
    ]
    spellings += [{"date": "2017-01-01", "time": "06:00"}, {"date": 20170101, "hour": 6}]
    spellings += [{"year": 2017, "month": 1, "day": 1, "hour": 5, "minute": 60}]
    table = stations()
    assert_same_analysis(
        spillway, field, table.assign(time="2017-01-01 06:00"), *(table.assign(**one) for one in spellings)
    )


def test_a_day_that_only_a_models_calendar_has(spillway):
    field = ensemble(axes={"time": [58, 61]} | GLOBE)
    field.time.attrs = {"units": "days since 2001-01-01", "calendar": "360_day"}
    assert_same_analysis(
        spillway,
        field,
        stations().assign(time=[59, 60] * 20),
        stations().assign(time=["2001-02-30", "2001-03-01"] * 20),
    )


def test_a_forecast_is_valid_at_its_start_and_its_step(spillway):
    field = ensemble(axes={"step": [6, 12]} | GLOBE).assign_coords(time=np.datetime64("2017-01-01"))
    field.step.attrs["units"] = "hours"
    table = stations().assign(time=["2017-01-01 00:00"] * 10 + ["2017-01-01 06:00"] * 30)
    assert analyse(spillway, field, table, *RADIUS, "--sel", "step=6")[1]["observations"]["used"] == 30


def test_files_that_all_have_one_number_are_members_too(spillway):
    field = ensemble().assign_coords(time=np.datetime64("2017-01-01"))
    for member in field:
        member.drop_vars("member").assign_coords(number=0).to_netcdf(f"part{int(member.member)}.nc")
    np.testing.assert_array_equal(
        *(analyse(spillway, given, stations(), *RADIUS)[0].z for given in ("part*.nc", field))
    )


def test_arrays_as_python_programs_hold_them(spillway):
    field, table = ensemble(), stations()
    expected = analyse(spillway, field, table[1:], *RADIUS)[0].z
    masked = dict(table, value=np.ma.masked_array(table.value, table.index == 0))
    for given in (sw.open("members.nc:z"), list(field)):
        result = sw.assimilate(ensemble=given, obs=masked, radius="2000km", out="p.nc", force=True)
        assert result["observations"]["missing"] == 1
        np.testing.assert_array_equal(xr.load_dataset("p.nc").z, expected)
