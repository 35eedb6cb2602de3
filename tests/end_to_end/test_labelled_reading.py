"""What NetCDF, plain HDF5 and tables say about their values is applied and kept."""

from pathlib import Path

import h5py
import netCDF4
import numpy as np
import pytest
import xarray as xr

FORMS = ["NETCDF3_CLASSIC", "NETCDF4", "HDF5"]


def read(spillway, name, *options, expression="a"):
    spillway.summary("compute", expression, f"a={name}", "--out", "read.npy", "--force", *options)
    return np.load("read.npy")


def labelled(spillway, name):
    spillway.summary("compute", "a", f"a={name}", "--out", "read.nc:a")
    return xr.load_dataset("read.nc")["a"]


def store(form, values, attributes):
    """Writes the values as they are, and returns the array's name."""
    if form == "HDF5":
        with h5py.File("stored.h5", "w") as file:
            file.create_dataset("group/v", data=values).attrs.update(attributes)
        return "stored.h5:group/v"
    others = dict(attributes)
    with netCDF4.Dataset("stored.nc", "w", format=form) as file:
        file.createDimension("x", len(values))
        variable = file.createVariable("v", values.dtype, "x", fill_value=others.pop("_FillValue", None))
        variable[:] = values
        variable.setncatts(others)
    return "stored.nc:v"


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    "stored, kind, attributes, meant",
    [
        ([1, -9999], "f4", {"_FillValue": np.float32(-9999)}, [1, np.nan]),
        ([1, -9999.9], "f4", {"missing_value": -9999.9}, [1, np.nan]),
        ([1, 7, 8], "i2", {"missing_value": np.array([7, 8], "i2")}, [1, np.nan, np.nan]),
        ([1, -9999], "f8", {"missing_value": "-9999"}, [1, np.nan]),
        ([10, -56, -1], "i1", {"valid_range": np.array([0, 250], "i2")}, [10, 200, np.nan]),
        ([-56, -1], "i1", {"_Unsigned": "True", "_FillValue": np.int8(-1)}, [200, np.nan]),
        ([2, 200], "i2", {"scale_factor": 0.5, "valid_max": np.int16(100)}, [1, np.nan]),
        (
            [-400, 0, 400],
            "i2",
            {"scale_factor": 0.25, "add_offset": 300.0, "valid_range": np.array([150, 350], "f4")},
            [200, 300, np.nan],
        ),
    ],
)
def test_missing_values_and_packing_apply_in_every_format(spillway, form, stored, kind, attributes, meant):
    np.testing.assert_array_equal(read(spillway, store(form, np.array(stored, kind), attributes)), meant)


def test_the_default_fill_is_missing_only_where_netcdf_would_write_it(spillway):
    with netCDF4.Dataset("a.nc", "w") as file:
        file.createDimension("time")
        file.createVariable("whole", "u2", "time", fill_value=False)[:] = [1, 2, 65535]
        file.createVariable("short", "i4", "time")[:2] = [1, 2]
    np.testing.assert_array_equal(read(spillway, "a.nc:whole"), [1, 2, 65535])
    np.testing.assert_array_equal(read(spillway, "a.nc:short"), [1, 2, np.nan])
    np.testing.assert_array_equal(read(spillway, store("HDF5", np.array([-32767], "i2"), {"units": "m"})), [-32767])


@pytest.mark.parametrize("form", FORMS[1:])
def test_attributes_keep_their_types(spillway, form):
    given = {"note": "café", "serial": np.int64(2**62 + 1), "flag_values": np.array([1, 2], "u1"), "by": ["a", "bc"]}
    kept = labelled(spillway, store(form, np.zeros(2), given)).attrs
    for name, value in given.items():
        np.testing.assert_array_equal(kept[name], value, strict=True)


@pytest.mark.parametrize("form", FORMS[:2])
def test_coordinates_of_text_are_read_and_selected(spillway, form):
    names = ["Oslo", "Lima", "Nairobi"]
    xr.DataArray([1.0, 2, 3], {"station": names}, name="t").to_netcdf("a.nc", format=form)
    assert list(labelled(spillway, "a.nc").station.values) == names
    assert read(spillway, "a.nc:t", "--sel", "station=Lima") == 2
    assert "strings" in spillway.run("stats", "a.nc:station").stderr


def test_a_group_takes_coordinates_from_above_and_a_variable_may_have_a_dimensions_name(spillway):
    with netCDF4.Dataset("a.nc", "w") as file:
        for name, length in [("level", 3), ("x", 3)]:
            file.createDimension(name, length)
        file.createVariable("level", "f4", "level")[:] = [1000, 850, 500]
        file.createVariable("x", "f4", "level")[:] = [7, 8, 9]
        file.createVariable("model/t", "f4", "level")[:] = [1, 2, 3]
    assert read(spillway, "a.nc:model/t", "--sel", "level=850") == 2
    np.testing.assert_array_equal(read(spillway, "a.nc:x"), [7, 8, 9])


def test_dimension_scales_and_labels_name_the_axes_of_plain_hdf5(spillway):
    values = np.arange(24.0).reshape(2, 3, 4)
    with h5py.File("a.h5", "w") as file:
        field = file.create_dataset("data/t", data=values)
        for axis, name, places in [(0, "site", np.array([b"north", b"south"])), (1, "lat", [10.0, 20, 30])]:
            scale = file.create_dataset(f"grid/{name}", data=places)
            scale.make_scale(name)
            field.dims[axis].attach_scale(scale)
        field.dims[2].label = "band"
    found = labelled(spillway, "a.h5")
    assert found.dims == ("site", "lat", "band")
    assert list(found.site.values) == ["north", "south"] and list(found.lat.values) == [10, 20, 30]
    assert not {"CLASS", "NAME", "DIMENSION_LABELS"} & {*found.attrs, *found.lat.attrs}
    mean = read(spillway, "a.h5", "--sel", "lat=20", expression="mean(a, band)")
    np.testing.assert_array_equal(mean, values[:, 1].mean(-1))


def test_a_netcdf_dimension_without_a_variable_gives_plain_hdf5_only_a_name(spillway):
    xr.DataArray(np.ones((2, 3)), {"x": [4, 5, 6]}, ("y", "x"), name="t").to_netcdf("a.h5", engine="netcdf4")
    with h5py.File("a.h5", "a") as file:
        del file.attrs["_NCProperties"]
    found = labelled(spillway, "a.h5")
    assert found.dims == ("y", "x") and list(found.coords) == ["x"]


@pytest.mark.parametrize("kind, numbers", [("i8", [2**53 + 1, -(2**63), 5]), ("u8", [2**64 - 1, 0, 2**63 + 1])])
def test_long_integers_of_a_table_keep_their_digits(spillway, kind, numbers):
    Path("t.csv").write_text("id,row\n" + "".join(f"{number},{row}\n" for row, number in enumerate(numbers)))
    np.testing.assert_array_equal(read(spillway, "t.csv:id"), np.array(numbers, kind), strict=True)
    assert read(spillway, "t.csv").tolist() == [[number, row] for row, number in enumerate(numbers)]


@pytest.mark.parametrize("last, columns", [(",1", "id"), ("1,0.5", "id,v"), (f"{10**25 + 1},1", "id")])
def test_long_integers_that_would_lose_digits_are_refused_by_name(spillway, last, columns):
    Path("t.csv").write_text(f"id,v\n{2**53 + 1},1\n{last}\n")
    done = spillway.run("convert", f"t.csv:{columns}", "out.csv")
    assert done.returncode == 2 and "line 2" in done.stderr and "'id'" in done.stderr
    assert "id" in spillway.run("info", "t.csv").stdout
