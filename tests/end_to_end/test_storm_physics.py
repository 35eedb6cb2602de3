"""Each process of the moist atmosphere alone, against exact solutions and formulas in NumPy."""

import numpy as np
import pytest
from storms import SMALL, empty_state, frames_of, load, run_from

RD, RV, CP, CPV, CL = 287.04, 461.5, 1005.7, 1870, 4190


def saturation(air):
    pressure = 611.2 * np.exp(17.67 * (air.temperature - 273.15) / (air.temperature - 29.65))
    return RD / RV * pressure / (air.pressure - pressure)


def test_a_wind_turns_at_the_inertial_frequency(spillway):
    zero = empty_state((4, 3, 3), (500, 2000, 2000))
    sounding = {"sounding_theta": zero[:, 0, 0].drop_vars(["x", "y"]) + 300}
    sounding["sounding_u"] = sounding["sounding_theta"] * 0 + 4
    fields = {"theta_perturbation": zero, "qv": zero, "u": zero + 14} | sounding
    frames = run_from(spillway, fields, "--coriolis", 1e-3, "--until", 1000, "--every", 250)
    turned = 4 + 10 * np.exp(-1e-3j * frames.time)
    np.testing.assert_allclose((frames.u + 1j * frames.v)[:, 2, 1, 1], turned, atol=1e-5)


def test_the_sponge_damps_departures_above_its_base(spillway):
    zero = empty_state((10, 4), (500, 2000))
    fields = {"theta_perturbation": zero, "qv": zero, "v": zero + 5, "sounding_theta": zero[:, 0].drop_vars("x") + 300}
    end = run_from(spillway, fields, "--sponge", "2km", "--until", 300).isel(time=-1, x=0)
    rate = np.sin(np.pi / 2 * np.maximum(end.z - 3000, 0) / 2000) ** 2 / 300
    np.testing.assert_allclose(end.v, 5 * np.exp(-300 * rate), rtol=1e-4)


def test_a_constant_viscosity_mixes_tracers_three_times_as_fast_as_the_wind(spillway):
    zero = empty_state((4, 32), (100, 100))
    wave = zero + np.cos(2 * np.pi * zero.x / 3200)
    fields = {"theta": zero + 300, "qv": zero, "v": wave, "tracer": 1 + wave}
    end = run_from(spillway, fields, "--viscosity", 100, "--until", 400, "--dt", 1).isel(time=-1)
    decay = 100 * (2 * np.sin(np.pi / 32) / 100) ** 2
    np.testing.assert_allclose(end.v, wave * (1 - decay) ** 400, atol=1e-10)
    np.testing.assert_allclose(end.tracer, 1 + wave * (1 - 3 * decay) ** 400, atol=1e-10)


@pytest.mark.parametrize("lapse", [0, 0.003])
def test_smagorinskys_viscosity_follows_the_shear_and_the_stability(spillway, lapse):
    zero = empty_state((24, 4), (50, 200))
    fields = {"theta": zero + 300 + lapse * zero.z, "qv": zero, "u": zero + 8 * np.tanh((zero.z - 600) / 150)}
    frames = run_from(spillway, fields, "--closure", "smagorinsky", "--steps", 1, "--dt", 1).isel(x=0)
    u, theta, density = (frames[name][0].values for name in ("u", "theta", "density"))
    shear = np.pad(np.diff(u) / 50, 1)
    production = (shear[1:] ** 2 + shear[:-1] ** 2) / 2 - 3 * 9.81 * lapse / theta
    viscosity = 0.18**2 * 50 * 200 * np.sqrt(np.maximum(production, 0))
    stress = np.pad((viscosity[1:] + viscosity[:-1]) * (density[1:] + density[:-1]) / 4, 1) * shear
    assert (viscosity == 0).any() == (lapse > 0)
    np.testing.assert_allclose(frames.u[1] - u, np.diff(stress) / 50 / density, atol=1e-9)


def test_transport_is_of_high_order_and_keeps_a_sharp_tracer_positive(spillway):
    errors = []
    for cells in (16, 32):
        zero = empty_state((4, cells), (500, 16000 / cells))
        smooth, sharp = zero + 2 + np.sin(2 * np.pi * zero.x / 16000), zero + (abs(zero.x - 8000) < 2000)
        fields = {"theta": zero + 300, "qv": zero, "u": zero + 80, "tracer_smooth": smooth, "tracer_sharp": sharp}
        end = run_from(spillway, fields, "--until", 200, "--dt", 16 / cells).isel(time=-1)
        errors.append(float(abs(end.tracer_smooth - smooth).max()))
        assert end.tracer_sharp.min() >= 0
        np.testing.assert_allclose(end.tracer_sharp.sum("x"), sharp.sum("x"), rtol=1e-13)
    assert np.log2(errors[0] / errors[1]) > 4.5


def test_a_uniform_tracer_stays_so_in_a_wind_that_crosses_more_than_a_cell_a_step(spillway):
    zero = empty_state((4, 8), (2000, 500))
    fields = {"theta": zero + 300, "qv": zero, "u": zero + 100, "tracer": zero + 1, "tracer2": zero + (zero.x < 2000)}
    end = run_from(spillway, fields, "--steps", 20, "--dt", 6.5).isel(time=-1)
    np.testing.assert_allclose(end.tracer, 1, rtol=1e-13)
    assert end.tracer2.min() >= 0


def test_condensation_saturates_the_air_and_keeps_its_energy(spillway):
    zero = empty_state((6, 40), (500, 1000))
    generator = np.random.default_rng(0)
    fields = {"theta": zero + 300, "qv": zero + generator.uniform(0.004, 0.016, zero.shape)}
    fields["qc"] = zero + generator.uniform(0, 0.002, zero.shape)
    frames = run_from(spillway, fields, "--microphysics", "cloud", "--steps", 2, "--dt", 1e-6)
    heat = 2.501e6 + (CL - CPV) * 273.15
    energy = (CP - RD + (CPV - RV) * frames.qv + CL * frames.qc) * frames.temperature + heat * frames.qv
    np.testing.assert_allclose(energy[1], energy[0], rtol=1e-8)
    end = frames.isel(time=-1)
    cloudy = (end.qc > 0).values
    assert 0.2 < cloudy.mean() < 0.8
    np.testing.assert_allclose(end.qv.values[cloudy], saturation(end).values[cloudy], rtol=1e-7)
    assert (end.qv < saturation(end)).values[~cloudy].all()


def test_rain_forms_falls_and_evaporates_at_kesslers_rates(spillway):
    zero = empty_state((6, 30), (500, 1000))
    generator = np.random.default_rng(1)
    calm = run_from(spillway, {"theta": zero + 300, "qv": zero + 0.005}, "--steps", 1).isel(time=0, drop=True)
    cloudy = zero.x > 15000
    fields = {"theta": calm.theta, "pressure": calm.pressure}
    fields["qv"] = (saturation(calm) * (0.6 + 0.4 * cloudy)).drop_attrs()
    fields["qc"] = (zero + generator.uniform(0, 0.003, zero.shape)) * cloudy
    fields["qr"] = zero + generator.uniform(0.0005, 0.005, zero.shape)
    dt = 1e-3
    frames = run_from(spillway, fields, "--steps", 1, "--dt", dt)
    air, rates = frames.isel(time=0), (frames.isel(time=1) - frames.isel(time=0)) / dt

    content = air.density * air.qr / 1000
    resting = air.density.mean("x")
    flux = 1000 * content * 36.34 * content**0.1364 * np.sqrt(float(resting[0]) / resting)
    gain = (flux.shift(z=-1, fill_value=0) - flux) / 500 / air.density
    collected = 0.001 * np.maximum(air.qc - 0.001, 0) + 2.2 * air.qc * air.qr**0.875
    most = saturation(air) * (RD / RV + air.qv) / (RD / RV + saturation(air))  # At the same volume.
    evaporated = (1.6 + 124.9 * content**0.2046) * content**0.525 * (1 - air.qv / most)
    evaporated /= air.density / 1000 * (5.4e5 + 2.55e6 / (air.pressure / 100 * most))
    np.testing.assert_allclose(rates.rainfall_amount, flux[0], rtol=1e-3)
    np.testing.assert_allclose(rates.qr, gain + collected - evaporated, atol=2e-8)
    np.testing.assert_allclose(rates.qv[:, :15], evaporated[:, :15], rtol=1e-3)
    np.testing.assert_allclose(air.reflectivity, 10 * np.log10(2.04e4 * (content * 1e6) ** 1.75), atol=0.01)


def test_a_storm_keeps_its_air_water_and_tracer(spillway):
    job = [*SMALL, "--precision", "f64", "--until", 600, "--every", 60, "--statistics-every", 60]
    frames = frames_of(spillway, *job)
    series = load("frames-statistics.nc")
    water = (frames.density * (frames.qv + frames.qc + frames.qr)).sum(["x", "y", "z"]) * 1e9
    fallen = frames.rainfall_amount.sum(["x", "y"]) * 1e6
    assert fallen[-1] > 1e-5 * water[0]
    for total in (
        water + fallen,
        frames.density.sum(["x", "y", "z"]),
        (frames.density * frames.tracer1).sum(["x", "y", "z"]),
    ):
        np.testing.assert_allclose(total, total[0], rtol=1e-13)
    assert min(frames[name].min() for name in ("qv", "qc", "qr", "tracer1", "rainfall_amount")) >= 0
    np.testing.assert_allclose(series.vapour_mass + series.cloud_mass + series.rain_mass, water, rtol=1e-13)
    np.testing.assert_allclose(series.rainfall_mass, fallen, rtol=1e-12, atol=1e-9)
    np.testing.assert_array_equal(series.qr_max, frames.qr.max(["x", "y", "z"]))
    np.testing.assert_array_equal(
        series.surface_theta_perturbation_min, frames.theta_perturbation[:, 0].min(["x", "y"])
    )


@pytest.mark.parametrize("across", ["x", "y"])
def test_a_flat_storm_is_a_slice_of_one_that_is_uniform_along_an_axis(spillway, across):
    job = ["simulate", "supercell", "--grid", "20x12", "--domain", "30x12km", "--bubble", "radius=5km,warming=8"]
    flat = frames_of(spillway, *job, "--until", 600, "--viscosity", 100)
    first = flat.isel(time=[-1]).astype("f8")
    options = ["--closure", "smagorinsky", "--steps", 20, "--dt", 5]
    fields = dict(first.data_vars)
    expected = run_from(spillway, fields, *options).isel(time=-1)
    assert expected.qr.max() > 1e-4
    swap = {"x": "y", "u": "v", "v": "u", "sounding_u": "sounding_v", "sounding_v": "sounding_u"}
    turned = first.rename(swap) if across == "x" else first
    # This spacing gives the eddies the length that they have in two dimensions.
    places = {across: (np.arange(3) + 0.5) * np.sqrt(1500 * 1000)}
    wide = {name: field if name.startswith("sounding") else field.expand_dims(places) for name, field in turned.items()}
    found = run_from(spillway, wide, *options).isel({"time": -1, across: 1})
    for name in ("w", "qr", "rainfall_amount"):
        np.testing.assert_allclose(found[name], expected[name], atol=0.01 * float(abs(expected[name]).max()) + 1e-12)
