"""One known state in the layouts of the common converters and servers, beside fields that must not be taken."""

import numpy as np
import pytest
import xarray as xr
from models import notes_of

LAT = xr.DataArray(np.arange(-90.0, 91, 10), dims="lat", attrs={"units": "degrees_north"})
LON = xr.DataArray(np.arange(0.0, 360, 10), dims="lon", attrs={"units": "degrees_east"})
ONES = xr.DataArray(np.ones((19, 36)), {"lat": LAT, "lon": LON})
COSINE = ONES * np.cos(np.radians(ONES.lat.values))[:, None]
STATE = {"z": 5600 * ONES, "u": 20 * COSINE, "v": 4 * COSINE}
UNITS = {"z": "gpm", "u": "m s**-1", "v": "m/s"}
DATE = np.datetime64("2020-02-28T06", "ns")
HOUR = np.timedelta64(3600 * 10**9, "ns")
JOB = ["simulate", "forecast", "--grid", "36x18", "--steps", 1, "--force", "--out", "out.nc"]


def fields(names, factor=1, kinds="zuv", **attributes):
    """The state under these names. Any factor but 1 makes a decoy. An attribute may be a list, with one for each."""
    made = xr.Dataset()
    for number, (name, kind) in enumerate(zip(names.split(), kinds, strict=True)):
        own = {key: value[number] if isinstance(value, list) else value for key, value in attributes.items()}
        own = {key: value for key, value in ({"units": UNITS[kind]} | own).items() if value is not None}
        made[name] = (factor * STATE[kind]).drop_attrs(deep=False).assign_attrs(own)
    return made


def winds(names, **attributes):
    return fields(names, 0.2, "uv", **attributes)


def on_levels(names, axis, per_hpa=1, about=None, **attributes):
    levels = xr.Variable(axis, np.float32([850, 500, 250]) * np.float32(per_hpa), about)
    return xr.concat([fields(names, factor, **attributes) for factor in (0.3, 1, 2)], levels)


def dated(*parts):
    return xr.merge(parts, compat="override").expand_dims(time=[DATE])


def described(level, form="{level} {what}", what=("geopotential height", "u-component of wind", "v-component of wind")):
    return [form.format(level=level, what=one) for one in what]


def cfgrib(state, start, step):
    return state.assign_coords(time=((), start, {"standard_name": "forecast_reference_time"}), step=step)


def two_releases():
    state = on_levels("z u v", "level", about={"units": "millibars"})
    return dated(xr.concat([state * np.nan, state], xr.Variable("expver", [1, 5])))


def grads():
    units = ["[gpm] ", "[m/s] ", "[m/s] "]
    aloft = [f"** (850 500 250) {what} {unit}" for what, unit in zip(described("", "{what}"), units, strict=True)]
    state = xr.merge(
        [
            winds("ugrd10m vgrd10m", units=None, long_name=described("** 10 m above ground")[1:]),
            fields("hgttrop ugrdtrop vgrdtrop", 2, units=None, long_name=described("** tropopause")),
            on_levels(
                "hgtprs ugrdprs vgrdprs",
                "lev",
                about={"units": "millibar", "long_name": "altitude"},
                units=None,
                long_name=aloft,
            ),
        ],
        compat="override",
    )
    # The year 1 is Julian, and begins two days before the Gregorian one.
    days = DATE.astype("datetime64[D]").item().toordinal() + 1.25
    return state.expand_dims("time").assign_coords(time=("time", [days], {"units": "days since 1-1-1 00:00:0.0"}))


def thredds():
    stems = ["Geopotential_height", "u-component_of_wind", "v-component_of_wind"]
    names = lambda level: " ".join(f"{stem}_{level}" for stem in stems)  # noqa: E731
    layer = described("Level at specified pressure difference from ground to level layer", "{what} @ {level}")
    return dated(
        on_levels(names("pressure_difference_layer"), "layer", 100, {"units": "Pa"}, long_name=layer) / 2,
        fields(names("maximum_wind"), 2, long_name=described("Maximum wind level", "{what} @ {level}")),
        on_levels(names("isobaric"), "isobaric1", 100, {"units": "Pa"}),
    ).assign_coords(reftime=DATE - 6 * HOUR)


def ncl(names, axis):
    start = {"initial_time": "02/27/2020 (18:00)", "forecast_time": 12, "forecast_time_units": "hours"}
    about = {"long_name": described("", "{what}"), **start}
    state = on_levels(names, axis, 100, {"units": "Pa"}, level_type="Isobaric surface (Pa)", **about)
    decoy = fields("HGT_P0_L7_GLL0 UGRD_P0_L7_GLL0 VGRD_P0_L7_GLL0", 2, **about)
    return xr.merge([decoy, state], compat="override").rename(lat="lat_0", lon="lon_0")


MEANINGS = ["geopotential_height", "eastward_wind", "northward_wind"]
LAYOUTS = {
    "cfgrib": lambda: cfgrib(on_levels("gh u v", "isobaricInhPa"), DATE - 30 * HOUR, 30 * HOUR),
    "cfgrib merged": lambda: cfgrib(
        xr.merge([winds("u10 v10", standard_name=MEANINGS[1:]), fields("gh u v")], compat="override"), DATE, 0 * HOUR
    ).assign_coords(heightAboveGround=10.0, isobaricInhPa=500.0, valid_time=DATE),
    "old data store": two_releases,
    "new data store": lambda: dated(on_levels("z u v", "pressure_level")).rename(time="valid_time"),
    "wgrib2": lambda: dated(
        winds("UGRD_10maboveground VGRD_10maboveground", long_name=described("", "{what}")[1:]),
        *(
            fields(f"HGT_{level}mb UGRD_{level}mb VGRD_{level}mb", 500 / level, level=f"{level} mb")
            for level in (50, 500, 850)
        ),
    ),
    "thredds": thredds,
    "ncl": lambda: ncl("HGT_P0_L100_GLL0 UGRD_P0_L100_GLL0 VGRD_P0_L100_GLL0", "lv_ISBL0"),
    "ncl of GRIB 1": lambda: ncl("HGT_3_ISBL U_GRD_3_ISBL V_GRD_3_ISBL", "lv_ISBL3"),
    "grads": grads,
    "merra": lambda: dated(
        winds("U10M V10M", long_name=["10-meter_eastward_wind", "10-meter_northward_wind"]),
        fields("H250 U250 V250", 2),
        fields("H500 U500 V500", standard_name=described("", "{what}_at_500_hPa", ["height", *MEANINGS[1:]])),
    ),
    "cdo": lambda: dated(on_levels("var7 var33 var34", "plev", 100, long_name=described("", "{what}"))),
    "kilopascals": lambda: dated(on_levels("hgt uwnd vwnd", "p", 0.1, {"units": "kPa"})),
    "a scalar in bars": lambda: dated(fields("zg ua va")).assign_coords(p=((), 0.5, {"units": "bar"})),
    "an attribute": lambda: dated(
        fields("a b c", 2, standard_name=MEANINGS, level="25000 Pa"),
        fields("d e f", standard_name=MEANINGS, level="50000 Pa"),
    ),
    "knots and decametres": lambda: dated(
        fields("z", 0.1, "z", units="dam"), fields("u v", 3600 / 1852, "uv", units="knots")
    ),
    "dates as text": lambda: fields("z u v").expand_dims(time=["2020-02-28T06:00"]),
}


def assert_start(spillway, *options, date=DATE):
    notes = notes_of(spillway, *JOB, *options)
    first = xr.load_dataset("out.nc").isel(time=0)
    assert first.time == date
    assert abs(first.height - 5600).max() < 0.1
    for name, speed in [("u", 20), ("v", 4)]:
        assert first[name].sel(lat=5).values == pytest.approx(speed, rel=0.02)
    return notes


def refusal(spillway, *options):
    done = spillway.run(*JOB, *options)
    assert done.returncode == 2, done.stderr
    return done.stderr


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_level_and_the_date_are_found(spillway, layout):
    LAYOUTS[layout]().to_netcdf("in.nc")
    assert_start(spillway, "--init", "in.nc")
    if layout not in ("knots and decametres", "dates as text"):
        assert "no level of 700 hPa" in refusal(spillway, "--init", "in.nc", "--level", 700)


def test_fields_may_be_in_a_group(spillway):
    dated(on_levels("z u v", "level")).to_netcdf("in.nc", group="model/aloft")
    assert_start(spillway, "--init", "in.nc")


DECOYS = {
    "a scalar height": lambda: winds("u v").assign_coords(height=((), 10.0, {"units": "m"})),
    "an axis of heights": lambda: winds("u v").expand_dims(height_above_ground=[10.0, 500]),
    "the name": lambda: winds("uas vas", standard_name=MEANINGS[1:]),
    "a number": lambda: winds("u100 v100"),
    "the description": lambda: winds("uwnd vwnd", long_name="4xDaily wind at sigma level 995"),
    "the kind of level": lambda: winds("uwnd vwnd", level_desc="Surface"),
    "GRIB's kind of level": lambda: winds("u v", GRIB_typeOfLevel="maxWind"),
    "a model's levels": lambda: (
        winds("u v").expand_dims("level").assign_coords(level=("level", [500], {"long_name": "model_level_number"}))
    ),
    "nothing": lambda: winds("u v"),
}


@pytest.mark.parametrize("decoy", DECOYS)
def test_winds_of_other_levels_are_never_taken(spillway, decoy):
    state = dated(on_levels("zg ua va", "plev", 100, {"units": "Pa"}))
    dated(DECOYS[decoy]()).to_netcdf("decoy.nc")
    state[["ua", "va"]].to_netcdf("winds.nc")
    heights = state.zg if decoy == "nothing" else state.zg.isel(plev=1)
    heights.to_netcdf("heights.nc")
    assert_start(spillway, "--init", "decoy.nc,winds.nc,heights.nc")
    notes = notes_of(spillway, *JOB, "--init", "decoy.nc,heights.nc")
    assert "geostrophic" in notes
    assert "decoy.nc:u" in notes
    assert abs(xr.load_dataset("out.nc").u[0]).max() < 1e-3


def test_the_ground_is_no_height_of_a_level(spillway):
    dated(fields("z", 0.5, "z", standard_name="geopotential", GRIB_typeOfLevel="surface")).to_netcdf("ground.nc")
    dated(fields("z", 0.5, "z", standard_name="geopotential")).to_netcdf("bare.nc")
    dated(fields("z500 u500 v500")).to_netcdf("in.nc")
    assert_start(spillway, "--init", "ground.nc,bare.nc,in.nc")
    assert "no geopotential" in refusal(spillway, "--init", "ground.nc")


def test_winds_that_lack_the_level_are_refused(spillway):
    dated(fields("z500", 1, "z"), winds("u850 v850")).to_netcdf("in.nc")
    assert "in.nc:u850 has no level of 500 hPa" in refusal(spillway, "--init", "in.nc")


@pytest.mark.parametrize("has_valid_time", [False, True])
def test_an_archive_of_forecasts_is_dated_by_start_and_step(spillway, has_valid_time):
    axes = {"step": HOUR * np.array([6, 30]), "time": DATE - HOUR * np.array([30, 6])}
    factors = xr.DataArray([[0.5, 1], [0.7, 0.9]], axes)
    with xr.set_options(keep_attrs=True):
        state = fields("gh u v") * factors
    if has_valid_time:
        state = state.assign_coords(valid_time=state.time + state.step)
    state.to_netcdf("in.nc")
    assert_start(spillway, "--init", "in.nc", "--time", "2020-02-28T06")
    spillway.summary(*JOB, "--init", "in.nc")
    assert xr.load_dataset("out.nc").time[0] == DATE - 24 * HOUR
    assert "has no --time" in refusal(spillway, "--init", "in.nc", "--time", "2020-02-28T00")


def test_a_reference_time_alone_is_no_date(spillway):
    cfgrib(fields("gh u v"), DATE, 6).to_netcdf("in.nc")
    assert "'step' that is not known as a length of time" in refusal(spillway, "--init", "in.nc")
    cfgrib(fields("gh u v"), DATE, 6).drop_vars("step").to_netcdf("in.nc")
    assert "when its forecast began" in refusal(spillway, "--init", "in.nc")
    cfgrib(fields("gh u v"), DATE - 6 * HOUR, 6 * HOUR).reset_coords("step").to_netcdf("in.nc")
    assert_start(spillway, "--init", "in.nc")


def series(values, factors, **about):
    return xr.concat([fields("z u v", factor) for factor in factors], xr.Variable("time", values, about))


def test_a_climate_models_calendar_is_kept_to(spillway):
    series([57, 58, 59], [0.5, 1, 1], units="days since 2020-01-01", calendar="noleap").to_netcdf("in.nc")
    date = np.datetime64("2020-02-28")
    assert "noleap" in assert_start(spillway, "--init", "in.nc", "--time", date, date=date)
    job = ["simulate", "forecast", "--grid", "36x18", "--init", "in.nc", "--time", 1, "--verify"]
    assert [score["lead_hours"] for score in spillway.summary(*job, "in.nc")["result"]["verification"]] == [24]
    series([59], [1], units="days since 2020-01-01").to_netcdf("real.nc")
    assert "different calendars" in spillway.run(*job, "real.nc").stderr


def test_undecodable_dates_are_not_taken_for_numbers(spillway):
    series([0, 1], [1, 1], units="days since the flood").to_netcdf("in.nc")
    assert "no date can be decoded" in assert_start(spillway, "--init", "in.nc", date=np.datetime64("2000-01-01"))
    assert "needs dates" in refusal(spillway, "--init", "in.nc", "--verify", "in.nc")
    series([0, 1], [1, 1], units="days since the drought")[["u", "v"]].to_netcdf("winds.nc")
    series([0, 1], [1, 1], units="days since the flood").z.to_netcdf("heights.nc")
    assert "has no wind for" in refusal(spillway, "--init", "heights.nc,winds.nc")


def test_an_unknown_axis_is_refused(spillway):
    dated(fields("z u v").expand_dims(scenario=2)).to_netcdf("in.nc")
    assert "2 places along 'scenario'" in refusal(spillway, "--init", "in.nc")
