"""What users give a storm: its domain, sounding, bubbles and first state."""

from pathlib import Path

import numpy as np
import pytest
import spillway as sw
import xarray as xr
from storms import SMALL, empty_state, frames_of, load, run_from

SOUNDING = """965.0 303.0 15.0
200 303.5 14.0 -5 2
1500 306 9.5 3.5 6
6000 322 1.2 20 4
9000 335 0.05 25 0
13000 360 0.002 31 -1
"""
TINY = ["simulate", "supercell", "--grid", "6x4x24", "--domain", "12x8x12km", "--steps", 1, "--precision", "f64"]


def refusal(spillway, *job):
    done = spillway.run(*job, "--quiet")
    assert done.returncode == 2, done.stderr
    return done.stderr


def test_a_sounding_is_interpolated_and_hydrostatic(spillway):
    Path("input_sounding").write_text(SOUNDING)
    job = [*TINY, "--sounding", "input_sounding", "--bubble", "none", "--variables", "all", "--steps", 30]
    frames = frames_of(spillway, *job)
    air = frames.isel(time=0, x=0, y=0)
    table = np.vstack([[0, 303, 15, -5, 2], np.loadtxt("input_sounding", skiprows=1)])
    for column, values in enumerate([air.theta, 1000 * air.qv, air.u, air.v], 1):
        np.testing.assert_allclose(values, np.interp(air.z, table[:, 0], table[:, column]), rtol=1e-13)
    heights = np.arange(0.5, 12000)
    theta, qv = (np.interp(heights, table[:, 0], table[:, column]) for column in (1, 2))
    buoyant = theta * (1 + qv / 1000 * 461.5 / 287.04) / (1 + qv / 1000)
    exner = 0.965 ** (287.04 / 1005.7) - np.cumsum(9.81 / 1005.7 / buoyant)
    np.testing.assert_allclose(air.pressure, np.interp(air.z, heights + 0.5, 1e5 * exner ** (1005.7 / 287.04)), atol=5)
    xr.testing.assert_allclose(frames.isel(time=1, drop=True), frames.isel(time=0, drop=True), atol=1e-12)


def test_a_sounding_reads_the_same_however_it_was_saved(spillway):
    def profiles(saved):
        Path("s.txt").write_bytes(saved)
        return frames_of(spillway, *TINY, "--sounding", "s.txt").isel(time=0)

    expected = profiles(SOUNDING.encode())
    forms = [SOUNDING.replace("\n", "\r\n").encode("utf-8-sig"), SOUNDING.encode("utf-16"), SOUNDING.strip().encode()]
    forms += [SOUNDING.replace(" ", between).encode() for between in ("\t", ", ", "    ")]
    forms.append(("# Norman, 00 UTC\n\n" + SOUNDING.replace("965.0", " +9.65D+02").replace("\n", " ! é\n")).encode())
    for saved in forms:
        xr.testing.assert_identical(profiles(saved), expected)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("965.0", "96500", "line 1 of s.txt gives '96500' for the pressure"),
        ("306 ", "33 ", "line 3 of s.txt gives '33' for the potential temperature"),
        (" 3.5 6", " 3.5", "line 3 of s.txt has 4 values and needs 5"),
        ("9.5", "9,5", "line 3 of s.txt has 6 values"),
        ("6000", "1500", "line 4 of s.txt is no higher"),
        ("13000", "11000", "ends at 11000 m, below the highest level at 11750 m"),
        ("1.2", "nan", "'nan' for the mixing ratio"),
        (SOUNDING, "", "has no levels"),
        ("965.0", "9" * 2000, "past the limit"),
    ],
    ids=range(9),
)
def test_a_faulty_sounding_is_refused_with_its_cause(spillway, old, new, cause):
    Path("s.txt").write_text(SOUNDING.replace(old, new))
    assert cause in refusal(spillway, *TINY, "--sounding", "s.txt")


def test_bubbles_add_up_and_wrap_round_the_sides_at_unchanged_pressure(spillway):
    bubbles = [
        "--bubble",
        "x=1km, y=7km, z=2km, radius=3km, vertical_radius=1km, warming=-2K",
        "--bubble",
        "radius=4km",
    ]
    air = frames_of(spillway, *TINY, *bubbles, "--variables", "all", "--tracer", "250m:1.25km").isel(time=0)

    def bubble(x, y, z, radius, vertical, warming):
        across = np.hypot((air.x - x + 6000) % 12000 - 6000, (air.y - y + 4000) % 8000 - 4000) / radius
        return warming * np.cos(np.pi / 2 * np.minimum(np.hypot(across, (air.z - z) / vertical), 1)) ** 2

    expected = bubble(1000, 7000, 2000, 3000, 1000, -2) + bubble(6000, 4000, 1500, 4000, 1500, 3)
    assert abs(air.theta_perturbation - expected).max() < 1e-12
    assert abs(air.pressure_perturbation).max() < 1e-9
    assert list(air.tracer1[:4, 0, 0]) == [0.5, 1, 0.5, 0]


@pytest.mark.parametrize(
    ("options", "sizes", "spacings"),
    [
        (["--domain", "20x12x10km"], (20, 6, 10), (500, 2000, 2000)),
        (["--domain", "30km X 8000 m"], (16, 15), (500, 2000)),
        (["--grid", "8x4x10"], (10, 4, 8), (2000, 21000, 21000)),
    ],
)
def test_the_domain_and_the_grid_complete_each_other(spillway, options, sizes, spacings):
    w = frames_of(spillway, "simulate", "supercell", "--steps", 1, *options).w[0]
    assert (w.shape, tuple(2 * float(w[axis][0]) for axis in w.dims)) == (sizes, spacings)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--domain", "168x168x20"], "only 20 m high"),
        (["--domain", "10x10km"], "give as many of each"),
        (["--domain", "10x10x10mi"], "is not a length"),
        (["--grid", "8x8x3"], "from 4 to 10000 levels"),
        (["--bubble", "x=13km"], "the domain reaches from 0 to 12000 m"),
        (["--bubble", "radios=1km"], "'radius'"),
        (["--bubble", "none", "--bubble", "x=1km"], "contradicts"),
        (["--bubble", "radius=8"], "no larger than a cell"),
        (["--sponge", 5], "reaches no level"),
        (["--tracer", "2km"], "the bottom and the top"),
        (["--tracer", "0:1km"] * 17, "at most 16 tracers"),
        (["--sponge", "13km"], "make --sponge shallower"),
        (["--dt", 100], "too long to be stable"),
        (["--slice", "z=1km"], "give --out"),
        (["--slice", "z=13km", "--out", "a.nc"], "outside the domain"),
        (["--slice", "lat=3", "--out", "a.nc"], "the choices are"),
        (["--slice-every", 60], "needs --slice"),
    ],
)
def test_options_that_cannot_be_met_are_refused(spillway, options, cause):
    assert cause in refusal(spillway, *TINY, *options)


def test_python_takes_lists_for_options_that_recur(spillway):
    words = ["--bubble", "x=3km", "--bubble", "radius=4000", "--tracer", "0:1km", "--tracer", "1:2km"]
    expected = frames_of(spillway, *TINY, *words)
    options = {"bubble": ["x=3km", {"radius": 4000}], "tracer": ["0:1km", "1:2km"], "slice": ["z=1km,5km", "x=3km"]}
    sizes = {"grid": (6, 4, 24), "domain": (12000, 8000, 12000), "precision": "f64"}
    result = sw.simulate("supercell", steps=1, out="a.nc", **sizes, **options)
    xr.testing.assert_identical(load("a.nc"), expected)
    assert result["other_files"] == ["a-x.nc", "a-z.nc"]


def test_the_step_allows_for_the_updraft_however_high_the_top_is(spillway):
    jobs = (["simulate", "supercell", "--domain", f"8x{top}km", "--steps", 1] for top in (20, 45))
    low, high = (spillway.summary(*job)["result"]["dt"] for job in jobs)
    assert high == pytest.approx(low, rel=0.01)


def test_fields_that_a_first_state_lacks_are_named(spillway):
    spillway.summary(*TINY, "--variables", "theta_perturbation,u,v,w,density", "--out", "part.nc")
    assert (
        "part.nc lacks qv, qc and qr"
        in spillway.run("simulate", "atmosphere", "--init", "part.nc", "--steps", 1).stderr
    )


def test_a_run_goes_on_from_its_own_frame(spillway):
    spillway.summary(*SMALL, "--precision", "f64", "--until", 120, "--every", 60, "--out", "first.nc")
    first = load("first.nc")
    later = frames_of(spillway, "simulate", "atmosphere", "--init", "first.nc", "--time", 1, "--until", 120, "--dt", 6)
    assert later.attrs == first.attrs
    for name in ("theta_perturbation", "density", "qv", "qc", "qr", "rainfall_amount", "tracer1"):
        np.testing.assert_allclose(later[name][0], first[name][1], rtol=1e-11, atol=1e-12)
    assert np.corrcoef(later.w[-1].values.ravel(), first.w[-1].values.ravel())[0, 1] > 0.97
    assert "sounding of its own" in refusal(spillway, "simulate", "supercell", "--init", "first.nc", "--sounding", "s")


def test_a_first_state_may_have_any_order_units_and_fewer_axes(spillway):
    zero = empty_state((6, 5, 4), (500, 1000, 1000))
    noise = np.random.default_rng(0).uniform(size=(3, *zero.shape))
    wind = zero.z / 500
    fields = {"theta": zero + 300 + noise[0], "qv": zero + 0.004 * noise[1], "u": zero + wind, "w": zero + noise[2]}
    expected = run_from(spillway, fields, "--steps", 2)
    np.testing.assert_allclose(expected.theta[0], fields["theta"], rtol=1e-14)
    np.testing.assert_allclose(expected.sounding_theta, fields["theta"].mean(["x", "y"]), rtol=1e-14)
    fields["theta"] = (fields["theta"] - 273.15).assign_attrs(units="degC").transpose("x", "z", "y")
    fields["qv"] = (1000 * fields["qv"]).assign_attrs(units="g/kg")
    other = xr.Dataset(fields | {"u": wind}).isel(z=slice(None, None, -1), y=slice(None, None, -1))
    xr.testing.assert_allclose(run_from(spillway, other.data_vars, "--steps", 2), expected, atol=1e-8)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"qv": 14}, "qv is 14 in cell 0 of x and 0 of z, and must be from 0 to 0.1"),
        ({"qc": -1e-6}, "qc is -1e-06"),
        ({"pressure": 900}, "check the units"),
        ({"theta": np.nan}, "theta is nan"),
        ({"theta": None}, "neither theta nor theta_perturbation"),
        ({"theta": None, "theta_perturbation": 1}, "no sounding that it departs from"),
    ],
)
def test_a_faulty_first_state_is_refused_with_its_cause(spillway, change, cause):
    values = {"theta": 300, "qv": 0.001} | change
    zero = empty_state((4, 4), (500, 500))
    xr.Dataset({name: zero + value for name, value in values.items() if value is not None}).to_netcdf("first.nc")
    assert cause in refusal(spillway, "simulate", "atmosphere", "--init", "first.nc")


def test_dry_air_takes_no_option_of_moist_air(spillway):
    spillway.summary("simulate", "thermal", "--grid", "8x8", "--steps", 1, "--out", "dry.nc")
    assert "is dry" in refusal(spillway, "simulate", "atmosphere", "--init", "dry.nc", "--tracer", "0:1km")
    assert "dry atmosphere" in refusal(spillway, "simulate", "supercell", "--init", "dry.nc")
    assert "not for thermal" in refusal(spillway, "simulate", "thermal", "--sponge", "1km")
