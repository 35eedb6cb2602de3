"""Writing one array into an HDF5 or NetCDF file that holds others."""

import os
import resource
from pathlib import Path

import h5py
import netCDF4
import numpy as np
import pytest
import spillway as sw
import xarray as xr

NEW = np.arange(6.0).reshape(2, 3)


@pytest.fixture
def write(spillway):
    np.save("new.npy", NEW)
    return lambda out, *options, **keywords: spillway.run("convert", "new.npy", out, "--force", *options, **keywords)


@pytest.fixture
def results():
    with h5py.File("results.h5", "w", userblock_size=512) as file:
        file.attrs["author"] = "me"
        file.create_dataset("group/old", data=np.arange(1e5), compression="gzip").attrs["units"] = "m"
        file["names"] = ["a", "b"]
        file["alias"] = h5py.SoftLink("/group/old")
        file["elsewhere"] = h5py.ExternalLink("other.h5", "/")
        file["b"] = np.zeros(5000)
    h5py.File("other.h5", "w").close()


@pytest.mark.parametrize("name", ["b", "c", "group/c", "deep/down/c"])
def test_hdf5_keeps_all_else(write, results, name):
    assert write(f"results.h5:{name}").returncode == 0
    with h5py.File("results.h5") as file:
        np.testing.assert_array_equal(file[name], NEW)
        np.testing.assert_array_equal(file["alias"], np.arange(1e5))
        old = file["group/old"]
        assert (file.attrs["author"], old.attrs["units"], old.compression) == ("me", "m", "gzip")
        assert (list(file["names"]), file.userblock_size) == ([b"a", b"b"], 512)
        assert file["b"].size == (6 if name == "b" else 5000)


def test_an_array_that_is_replaced_gives_up_its_space(spillway, results):
    sw.asarray(np.ones(5000)).save("results.h5:b", force=True)
    size = os.path.getsize("results.h5")
    for _ in range(3):
        sw.asarray(np.ones(5000)).save("results.h5:b", force=True)
    assert os.path.getsize("results.h5") < size + 20000


@pytest.mark.parametrize(
    ("name", "words"), [("group", "is a group"), ("elsewhere/c", "link to another file"), ("b/c", "is no group")]
)
def test_a_name_that_would_cost_other_arrays_is_refused(write, results, name, words):
    before = [Path(path).read_bytes() for path in ("results.h5", "other.h5")]
    assert words in write(f"results.h5:{name}").stderr
    assert [Path(path).read_bytes() for path in ("results.h5", "other.h5")] == before


@pytest.mark.parametrize("out", ["shared.h5", "shared.nc"])
def test_a_file_is_left_whole_when_the_array_cannot_be_added(spillway, write, out):
    sw.asarray(np.arange(1e4)).save(f"{out}:old")
    before = Path(out).read_bytes()
    assert "keep its other arrays" in spillway.run("convert", "new.npy", f"{out}:b").stderr
    np.save("new.npy", np.arange(1e5))
    for limit in (40000, 400000):
        full = write(f"{out}:b", preexec_fn=lambda most=limit: resource.setrlimit(resource.RLIMIT_FSIZE, (most, most)))
        assert (full.returncode, Path(out).read_bytes()) == (1, before)
    os.truncate(out, 5000)
    assert "cannot be kept" in write(f"{out}:b").stderr
    assert sorted(os.listdir()) == ["new.npy", out]


def weather(lat=(10.0, 20.0)):
    coordinates = {"time": np.array(["2020-01-01", "2020-01-02"], "M8[ns]"), "lat": list(lat)}
    values = np.arange(2.0 * len(lat)).reshape(2, -1)
    fields = {"t": (("time", "lat"), values, {"units": "K"}), "z": (("time", "lat"), -values)}
    return xr.Dataset(fields, coordinates, {"title": "weather"})


@pytest.mark.parametrize("form", ["NETCDF4", "NETCDF4_CLASSIC", "NETCDF3_64BIT"])
@pytest.mark.parametrize("name", ["z", "added"])
def test_netcdf_keeps_its_other_variables_and_shares_their_coordinates(spillway, form, name):
    packing = {"t": {"dtype": "i2", "scale_factor": 0.5, "_FillValue": -9}}
    for path in ("in.nc", "out.nc"):
        weather().to_netcdf(path, format=form, unlimited_dims=["time"], encoding=packing)
    spillway.summary("compute", "2 * t", "t=in.nc:t", "--out", f"out.nc:{name}", "--force")
    found = xr.load_dataset("out.nc")
    expected = weather().assign({name: (("time", "lat"), 2 * weather().t.values, {"units": "K"})})
    xr.testing.assert_identical(found, expected.assign_attrs(history="spillway compute '2 * t' t=in.nc:t"))
    assert (found.t.encoding["dtype"], found.encoding["unlimited_dims"]) == ("i2", {"time"})


def test_other_coordinates_get_a_dimension_of_their_own_while_the_old_ones_are_needed(spillway):
    weather().to_netcdf("out.nc")
    weather((30.0, 40.0)).to_netcdf("in.nc")
    for _ in range(2):
        spillway.summary("convert", "in.nc:z", "out.nc:z", "--force")
        found = xr.load_dataset("out.nc")
        xr.testing.assert_identical(found.t, weather().t)
        assert (found.z.dims, found.lat_2.values.tolist()) == (("time", "lat_2"), [30, 40])
    spillway.summary("convert", "in.nc:t", "out.nc:t", "--force")
    assert xr.load_dataset("out.nc").t.lat.values.tolist() == [30, 40]


@pytest.mark.parametrize("out", ["out.nc", "out.h5"])
def test_netcdf_keeps_groups_text_and_types_of_the_users_own(write, out):
    record = np.dtype([("id", "i4"), ("place", "f8", (2,))])
    records = np.array([(1, (2, 3)), (4, (5, 6))], record)
    with netCDF4.Dataset(out, "w") as file:
        file.createDimension("dim_0", 2)
        file.createDimension("dim_1", 4)
        file.createVariable("names", str, "dim_0")[:] = np.array(["north", "south"], object)
        file.createVariable("scalar", "i4")[...] = 7
        file.createVariable("sky", file.createEnumType("u1", "cloud", {"clear": 0, "grey": 1}), "dim_0")[:] = [1, 0]
        group = file.createGroup("station")
        group.setncattr_string("tags", ["a", "b"])
        group.createVariable("records", group.createCompoundType(record, "record"), "dim_0")[:] = records
        group.createVariable("ragged", group.createVLType("i4", "list"), "dim_0")[1] = np.arange(3, dtype="i4")
        group.createVariable("rain", "f4", "dim_1", zlib=True, complevel=7, fletcher32=True)[:2] = [1, 2]
    done = write(f"{out}:b")
    assert done.returncode == 0, done.stderr
    with netCDF4.Dataset(out) as file:
        np.testing.assert_array_equal(file["b"], NEW)
        assert (list(file["names"]), file["scalar"][...], list(file["sky"])) == (["north", "south"], 7, [1, 0])
        group = file["station"]
        assert (group.tags, group["ragged"][1].tolist()) == (["a", "b"], [0, 1, 2])
        np.testing.assert_array_equal(group["records"][:]["place"], records["place"])
        assert group["rain"][:].tolist() == [1, 2, None, None]
        assert (group["rain"].filters()["complevel"], group["rain"].filters()["fletcher32"]) == (7, True)
    assert "is a group" in write(f"{out}:station").stderr


def test_large_variables_are_copied_within_the_budget(spillway, write):
    values = np.random.default_rng(0).random((50, 300, 301), "f4")
    fields = xr.Dataset({name: (("a", "b", "c"), values) for name in ("plain", "chunked")})
    fields.to_netcdf("out.nc", encoding={"chunked": {"chunksizes": (7, 64, 50)}})
    assert spillway.summary("convert", "new.npy", "out.nc:d", "--force", "--ram", "2M")["memory"]["ram_peak"] <= 2 << 20
    xr.testing.assert_identical(
        xr.load_dataset("out.nc").drop_vars("d"), fields.assign_attrs(history="spillway convert new.npy")
    )
