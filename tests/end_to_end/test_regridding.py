"""interp_like, against xarray and against overlaps that are worked out in the plainest way."""

import numpy as np
import pytest
import spillway as sw
import xarray as xr
from archives import assert_like

pytestmark = pytest.mark.usefixtures("spillway")


def field(latitudes, longitudes, seed=0, gaps=0.0):
    generator = np.random.default_rng(seed)
    values = 280 + generator.standard_normal((3, len(latitudes), len(longitudes)))
    values[generator.random(values.shape) < gaps] = np.nan
    return xr.DataArray(values, {"level": [850, 500, 200], "lat": latitudes, "lon": longitudes}, name="t")


def globe(generator, gaps=0.0):
    """With its poles or without, in either order, and with longitudes from anywhere."""
    rows, columns = generator.integers(4, 60, 2)
    edges = np.linspace(-90, 90, rows + 1)
    latitudes = (edges if generator.random() < 0.5 else (edges[1:] + edges[:-1]) / 2)[:: generator.choice([1, -1])]
    return field(latitudes, generator.choice([0, -180, 7.3]) + np.arange(columns) * 360 / columns, rows, gaps)


@pytest.mark.parametrize("method", ["linear", "nearest"])
@pytest.mark.parametrize("seed", range(6))
def test_interpolation_agrees_with_xarray(seed, method):
    generator = np.random.default_rng(seed)
    a = field(np.sort(generator.uniform(-50, 60, 21))[:: (-1) ** seed], np.arange(10.0, 100, 3), seed, 0.03)
    b = field(generator.uniform(-60, 70, 33), np.arange(0.0, 110, 1.0 if seed < 3 else 7.1))
    order = [("level", "lat", "lon"), ("lon", "level", "lat")][seed % 2]
    found = sw.asarray(a.transpose(*order)).interp_like(b, method).to_xarray(tile="2KiB")
    assert_like(found, a.interp(lat=b.lat, lon=b.lon, method=method).transpose(*order), method, 1e-14)


def test_interpolation_goes_round_the_globe():
    a, b = field([-10.0, 10], np.arange(5.0, 360, 10)), field([0.0, 5], np.arange(-180.0, 180, 4))
    wrapped = xr.concat([a.assign_coords(lon=a.lon - 360), a], "lon")
    assert_like(sw.asarray(a).interp_like(b).to_xarray(), wrapped.interp(lat=b.lat, lon=b.lon), "wrapped", 1e-14)


def overlaps(old, new, turns, measure):
    def edges(points):
        halves = np.diff(points) / 2
        return np.sort([points - np.r_[halves[0], halves], points + np.r_[halves, halves[-1]]], axis=0)

    (start, end), (new_start, new_end) = edges(old.values), edges(new.values)[..., None]
    shared = [measure(np.minimum(end + turn, new_end)) - measure(np.maximum(start + turn, new_start)) for turn in turns]
    return np.where(np.array(shared) > 1e-12, shared, 0).sum(0)


@pytest.mark.parametrize("seed", range(10))
def test_conservative_regridding_keeps_the_area_mean(seed):
    generator = np.random.default_rng(seed)
    a, b = globe(generator, gaps=0.2 * (seed % 2)), globe(generator)
    lazy = sw.asarray(a)
    found = lazy.interp_like(b, method="conservative")
    rows = overlaps(a.lat, b.lat, [0], lambda latitude: np.sin(np.deg2rad(np.clip(latitude, -90, 90))))
    columns = overlaps(a.lon, b.lon, [-360, 0, 360], lambda longitude: longitude)
    with np.errstate(invalid="ignore"):
        expected = (rows @ a.fillna(0).values @ columns.T) / (rows @ a.notnull().values @ columns.T)
    assert_like(found.to_xarray(tile="1KiB"), b.copy(data=expected), "conservative", 1e-12)
    if seed % 2 == 0:
        np.testing.assert_allclose(found.areamean().read(), lazy.areamean().read(), rtol=1e-12)


@pytest.mark.parametrize("method", ["linear", "conservative"])
@pytest.mark.parametrize("mode", ["explicit", "managed"])
def test_the_emulated_gpu_gives_the_cpus_bits(spillway, emulator, mode, method):
    generator = np.random.default_rng(0)
    globe(generator, 0.1).astype("f4").to_netcdf("a.nc")
    globe(generator).to_netcdf("b.nc")
    job = ["compute", f"a.interp_like(b, method='{method}')", "a=a.nc", "b=b.nc", "--tile", "8KiB"]
    spillway.summary(*job, "--device", "cpu", "--out", "cpu.npy")
    spillway.summary(*job, "--device", "cuda", "--gpu-memory", mode, "--out", "gpu.npy", wrapper=emulator())
    np.testing.assert_array_equal(np.load("gpu.npy"), np.load("cpu.npy"))


def test_real_grids(spillway, shared):
    folder = shared / "data/weather"
    fine, coarse = sw.open(f"{folder}/eraint_uvz.nc:z"), sw.open(f"{folder}/era5_z500_20170101_3deg.nc:z")
    found = fine.interp_like(coarse, "conservative")
    assert found.shape[-2:] == coarse.shape[-2:]
    np.testing.assert_allclose(found.areamean().read(), fine.areamean().read(), rtol=1e-12)
    with pytest.raises(sw.InputError, match="different poles"):
        sw.open(f"{folder}/tas_rotated_grid_EUR11.nc:tas").interp_like(coarse)


def test_a_gaussian_grid_covers_the_poles():
    gaussian = field(np.rad2deg(np.arcsin(np.polynomial.legendre.leggauss(32)[0])), np.arange(0, 360, 5.625))
    plain = field(np.linspace(90, -90, 73), np.arange(0, 360, 2.5), seed=1)
    for old, new in ((gaussian, plain), (plain, gaussian)):
        result = sw.asarray(old).interp_like(new, method="conservative")
        assert np.isfinite(result.values).all()
        np.testing.assert_allclose(result.areamean().values, sw.asarray(old).areamean().values, rtol=1e-12)
