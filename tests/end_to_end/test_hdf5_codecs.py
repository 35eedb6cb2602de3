"""zstd and Blosc in HDF5 and NetCDF, beside the plugins that others use."""

import h5py
import hdf5plugin
import numpy as np
import pytest
import xarray as xr

hdf5plugin.register(force=True)  # Once netCDF4 is imported, h5py would take its plugins, which are for another HDF5.
VALUES = np.random.default_rng(0).integers(0, 50, (30, 40, 50)).astype("f4")
FILTERS = {
    "zstd": hdf5plugin.Zstd(),
    "zstd, shuffled and checked": dict(hdf5plugin.Zstd(), shuffle=True, fletcher32=True),
    "blosc": hdf5plugin.Blosc(),
    "blosc, by bits": hdf5plugin.Blosc("zstd", shuffle=hdf5plugin.Blosc.BITSHUFFLE),
}


@pytest.fixture(autouse=True)
def no_plugins(monkeypatch):
    monkeypatch.setenv("HDF5_PLUGIN_PRELOAD", "::")  # netCDF4 names its own plugins in the environment.


@pytest.mark.parametrize("name", FILTERS)
def test_they_are_read_directly_and_behind_a_virtual_data_set(spillway, name):
    values = VALUES.copy()
    values[:7] = np.frombuffer(np.random.default_rng(1).bytes(4 * values[:7].size), "u4").reshape(7, 40, 50)
    with h5py.File("a.h5", "w") as file:
        layout = h5py.VirtualLayout(values.shape, values.dtype)
        layout[:] = h5py.VirtualSource(file.create_dataset("x", data=values, chunks=(7, 16, 50), **FILTERS[name]))
        file.create_virtual_dataset("view", layout)
    assert name.split(",")[0] in spillway.run("info", "a.h5:x").stdout
    for array in ("x", "view"):
        spillway.summary("convert", f"a.h5:{array}", f"{array}.npy")
        np.testing.assert_array_equal(np.load(f"{array}.npy"), values)


@pytest.mark.parametrize("compression", ["zstd", "blosc_lz4"])
def test_netcdf_is_read_and_added_to(spillway, compression):
    data = xr.Dataset({"x": (("a", "b", "c"), VALUES)})
    data.to_netcdf("a.nc", encoding={"x": {"compression": compression}})
    spillway.summary("convert", "a.nc:x", "x.npy")
    np.testing.assert_array_equal(np.load("x.npy"), VALUES)
    spillway.summary("convert", "x.npy", "a.nc:copy", "--force")
    xr.testing.assert_equal(xr.load_dataset("a.nc").x, data.x)


@pytest.mark.parametrize("out", ["b.h5", "b.nc"])
@pytest.mark.parametrize(("compression", "number"), [("zstd:9", "32015"), ("blosc", "32001")])
def test_the_plugins_read_what_is_written(spillway, out, compression, number):
    data = xr.Dataset({"x": (("a", "b"), VALUES.reshape(-1, 6))}, {"a": np.arange(10000.0)})
    data.to_netcdf("a.nc")
    spillway.summary("convert", "a.nc", out, "--compression", compression, "--chunks", "3000,4")
    with h5py.File(out) as file:
        for name in ("x", "a"):
            assert number in file[name]._filters
            assert file[name].id.get_storage_size() < file[name].nbytes * 0.7
            np.testing.assert_array_equal(file[name], data[name])


def test_a_corrupt_chunk_is_refused(spillway):
    with h5py.File("a.h5", "w") as file:
        array = file.create_dataset("x", data=VALUES, chunks=(10, 40, 50), **hdf5plugin.Zstd())
        array.id.write_direct_chunk((10, 0, 0), array.id.read_direct_chunk((10, 0, 0))[1][:-9])
    done = spillway.run("stats", "a.h5")
    assert done.returncode == 2
    assert "a chunk is corrupt" in done.stderr
