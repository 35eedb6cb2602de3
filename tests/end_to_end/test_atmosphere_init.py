"""An atmosphere that starts from a file which another program has rewritten."""

import numpy as np
import pytest
import xarray as xr
from models import notes_of

JOB = ["simulate", "atmosphere", "--dt", 0.5, "--steps", 2, "--force", "--out", "out.nc", "--init"]


@pytest.fixture(params=["12x8", "6x5x4"])
def state(spillway, request):
    """It has no symmetry, so that an axis which is turned round shows."""
    spillway.summary("simulate", "rest", "--grid", request.param, "--dt", 1, "--until", 30, "--out", "rest.nc")
    state = xr.load_dataset("rest.nc", decode_times=False)
    generator = np.random.default_rng(0)
    for field in state.data_vars.values():
        field += np.float32(0.01) * generator.random(field.shape, np.float32)
    return state


def continued(spillway, state, *options):
    state.drop_encoding().to_netcdf("in.nc")
    notes = notes_of(spillway, *JOB, "in.nc", *options)
    return xr.load_dataset("out.nc"), notes


def in_units(state, name, factor, units):
    return state.assign({name: (state[name].dims, state[name].values * factor, {"units": units})})


def test_axes_are_taken_by_name_in_any_order_and_direction(spillway, state):
    expected, notes = continued(spillway, state)
    assert "start:" not in notes
    backwards = slice(None, None, -1)
    for changed in [
        state.transpose(*reversed(state.u.dims)),
        state.assign(w=state.w.transpose("x", ...)),
        state.isel(time=-1),
        state.isel(dict.fromkeys(state.dims, backwards)),
        *(state.isel({axis: backwards}).transpose("x", ...) for axis in state.dims),
    ]:
        xr.testing.assert_identical(continued(spillway, changed)[0], expected)


def test_units_and_times_are_converted(spillway, state):
    expected, _ = continued(spillway, state)
    for name, factor, units in [
        ("x", 1e-3, "km"),
        ("z", 100, "cm"),
        ("u", 3.6, "km/h"),
        ("density", 1000, "g m-3"),
        ("theta_perturbation", 1, "degC"),
        ("time", 1 / 60, "minutes since 2000-01-01"),
    ]:
        state = in_units(state, name, factor, units)
    result, notes = continued(spillway, state, "--time", "30s")
    xr.testing.assert_allclose(result, expected, atol=1e-4)
    assert "from km/h to m s-1" in notes
    # xarray counts from the first date that it writes.
    xr.testing.assert_allclose(continued(spillway, xr.decode_cf(state).isel(time=[1]))[0], expected, atol=1e-4)
    later, _ = continued(spillway, in_units(state, "time", 1, "minutes since 2024-05-01"), "--until", 31)
    assert later.time[0] == np.datetime64("2024-05-01T00:00:30")


def test_unused_variables_are_named(spillway, state):
    assert "no use for tracer and rain" in continued(spillway, state.assign(tracer=state.u, rain=state.u[0, 0]))[1]


def test_unused_variables_are_in_the_summary(spillway, state):
    state.assign(tracer=state.u).to_netcdf("more.nc")
    assert spillway.summary(*JOB, "more.nc")["result"]["unused_variables"] == ["tracer"]


def test_what_would_be_moved_is_refused(spillway, state):
    for changed, cause in [
        (state.assign_coords(z=state.z * (0.5 + state.z / 2e4)), "z is unevenly spaced"),
        (state.roll(x=2, roll_coords=True), "x is unevenly spaced"),
        (state.isel(z=slice(1, None)), "from the ground up"),
        (state.drop_vars("x"), "no coordinate x"),
        (state.expand_dims(member=2), "holds 2 members; choose one"),
        (state.expand_dims(scenario=2), "2 places along 'scenario'"),
        (state.assign(w=state.w.isel(x=0, drop=True)), "give every field the axes"),
        (in_units(state, "w", 1, "Pa s-1"), "cannot be converted"),
        (in_units(state, "time", 1, "seconds since the start"), "cannot be decoded"),
    ]:
        changed.to_netcdf("in.nc")
        done = spillway.run(*JOB, "in.nc")
        assert (done.returncode, cause in done.stderr) == (2, True), done.stderr
