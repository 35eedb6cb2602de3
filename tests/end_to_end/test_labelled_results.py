"""What convert and compute write beside the values: coordinates, attributes, types, and whole files."""

import csv
import os
from pathlib import Path

import h5py
import netCDF4
import numpy as np
import pytest
import xarray as xr

BOTH = pytest.mark.parametrize("out", ["out.nc", "out.h5"])


def load(path, **options):
    """Both formats open in the NetCDF library, which takes HDF5's labels of axes for attributes."""
    dataset = xr.load_dataset(path, engine="netcdf4", **options)
    for variable in dataset.variables.values():
        variable.attrs.pop("DIMENSION_LABELS", None)
    return dataset


def projected(first_day=0, shift=0.0):
    grid = np.arange(12.0).reshape(3, 4)
    days = first_day + np.arange(2.0)
    times = {"units": "days since 2000-02-28", "calendar": "360_day", "bounds": "time_bnds"}
    attributes = {"units": "K", "grid_mapping": "crs", "cell_measures": "area: cell", "flags": np.array([1, 2], "i2")}
    attributes |= {"cell_methods": "time: mean", "tags": ["a", "b"], "serial": 2**53 + 1}
    fields = {
        "t": (("time", "y", "x"), np.stack([grid + day for day in days]).astype("f4"), attributes),
        "time_bnds": (("time", "nv"), np.stack([days, days + 1], 1)),
        "crs": ((), np.int32(0), {"grid_mapping_name": "lambert_conformal_conic", "standard_parallel": [30.0, 60.0]}),
        "cell": (("y", "x"), grid + 1, {"units": "m2"}),
    }
    coordinates = {
        "time": ("time", days, times),
        "x": ("x", np.arange(4, dtype="i2"), {"units": "km"}),
        "lat": (("y", "x"), 50 + grid + shift, {"units": "degrees_north"}),
        "lon": (("y", "x"), grid.astype("f4"), {"units": "degrees_east"}),
        "row": ("y", ["north", "mitté", ""]),
        "height": ((), 2.0, {"units": "m"}),
    }
    return xr.Dataset(fields, coordinates, {"title": "test", "history": "made", "version": np.int16(3)})


def assert_same_but_for_history(found, expected):
    assert found.attrs.pop("history").splitlines()[-1].startswith("spillway co")
    expected.attrs.pop("history", None)
    xr.testing.assert_identical(found, expected)


@BOTH
@pytest.mark.parametrize("storage", [[], ["--chunks", "1,2,3"], ["--compression", "gzip"]])
def test_an_array_keeps_all_its_labels(spillway, out, storage):
    projected().to_netcdf("in.nc")
    spillway.summary("convert", "in.nc:t", out, *storage)
    spillway.summary("convert", f"{out}:t", "again.nc")
    for path in (out, "again.nc"):
        found = load(path, decode_coords="all")
        assert found.attrs["history"].startswith("made\nspillway convert in.nc:t")
        assert_same_but_for_history(found, load("in.nc", decode_coords="all"))
        assert (found.x.dtype, found.lon.dtype, found.t.flags.dtype, found.version.dtype) == ("i2", "f4", "i2", "i2")


def test_hdf5_has_dimension_scales(spillway):
    projected().to_netcdf("in.nc")
    spillway.summary("compute", "2 * a", "a=in.nc:t", "--out", "out.h5:deep/t")
    with h5py.File("out.h5") as file:
        field = file["deep/t"]
        assert [axis.label for axis in field.dims] == ["time", "y", "x"]
        assert (field.dims[2][0].name, field.dims[2][0][:].tolist()) == ("/deep/x", [0, 1, 2, 3])
        assert (field.attrs["units"], file.attrs["title"]) == ("K", "test")
    assert spillway.summary("stats", "out.h5:deep/t", "--sel", "time=2000-02-29,x=0")["result"]["mean"] == 10


@BOTH
def test_a_group_can_be_named(spillway, out):
    projected().to_netcdf("in.nc", group="model")
    spillway.summary("convert", "in.nc:model/t", f"{out}:a/b/t")
    xr.testing.assert_identical(load(out, group="a/b"), load("in.nc", group="model"))


@BOTH
def test_a_long_coordinate_is_written_whole(spillway, out):
    stamps = 1_700_000_000_123_456_789 + np.arange(100_000)
    xr.Dataset({"v": ("n", np.zeros(stamps.size, "f4"))}, {"n": stamps}).to_netcdf("in.nc")
    spillway.summary("convert", "in.nc:v", out, "--compression", "gzip")
    np.testing.assert_array_equal(load(out).n, stamps)


@BOTH
def test_integers_keep_their_digits_and_markers(spillway, out):
    with netCDF4.Dataset("in.nc", "w") as file:
        file.createDimension("n", 3)
        file.createVariable("id", "i8", "n", fill_value=-1)[:] = np.ma.masked_equal([2**62 + 1, -1, 5], -1)
        file.createVariable("class", "i2", "n", fill_value=-9)[:] = np.ma.masked_equal([1, -9, 3], -9)
    for name, stored in [("id", np.array([2**62 + 1, -1, 5])), ("class", np.array([1, -9, 3], "i2"))]:
        spillway.summary("convert", f"in.nc:{name}", out, "--force")
        found = load(out, mask_and_scale=False)[name]
        np.testing.assert_array_equal(found.values, stored, strict=True)
        assert found.attrs["_FillValue"] == stored[1]


def test_truth_values_stay_truth_values(spillway):
    np.save("in.npy", [True, False])
    spillway.summary("convert", "in.npy", "out.nc:v")
    spillway.summary("convert", "out.nc:v", "out.h5")
    with h5py.File("out.h5") as file:
        for found in (load("out.nc").v.values, file["v"][:]):
            np.testing.assert_array_equal(found, np.array([True, False]), strict=True)


@BOTH
def test_labels_that_differ_get_other_names_and_are_replaced_with_their_array(spillway, out):
    projected().to_netcdf("in.nc")
    spillway.summary("convert", "in.nc:t", f"{out}:kept")
    sizes = []
    for day in (5, 7, 7):
        other = projected(day, shift=day)
        other["cell"] = other.cell.copy(data=other.cell.values * day)
        other.crs.attrs["standard_parallel"] = [10.0, day]
        other.to_netcdf("other.nc")
        spillway.summary("convert", "other.nc:t", f"{out}:t", "--force")
        found = load(out, decode_times=False)
        sizes.append(len(found.variables))
        assert found.t.dims == ("time_2", "y", "x")
        assert set(found.t.encoding["coordinates"].split()) == {"lat_2", "lon", "row", "height"}
        names = (found.t.grid_mapping, found.t.cell_measures, found.t.cell_methods, found.time_2.bounds)
        assert names == ("crs_2", "area: cell_2", "time_2: mean", "time_bnds_2")
        assert found.time_bnds_2.values.tolist() == other.time_bnds.values.tolist()
        assert (found.lat_2[0, 0], found.lat[0, 0], found.crs_2.standard_parallel[1]) == (50 + day, 50, day)
        np.testing.assert_array_equal(found.kept, projected().t)
    assert len(set(sizes)) == 1


def hybrid(pressure):
    levels = ("lev", [0.5, 0.9], {"formula_terms": "a: a ps: ps"})
    fields = {"t": (("lev", "y", "x"), np.ones((2, 1, 2))), "a": ("lev", [1.0, 2.0])}
    return xr.Dataset(fields | {"ps": (("y", "x"), [[pressure, pressure]])}, {"lev": levels})


@BOTH
def test_the_terms_of_a_formula_follow_their_levels(spillway, out):
    for name, pressure in [("first", 1000.0), ("second", 900.0)]:
        hybrid(pressure).to_netcdf("in.nc")
        spillway.summary("convert", "in.nc:t", f"{out}:{name}", "--force")
    found = load(out)
    assert (found.first.lev.formula_terms, found.second.lev_2.formula_terms) == ("a: a ps: ps", "a: a_2 ps: ps_2")
    assert (found.ps[0, 0], found.ps_2[0, 0]) == (1000, 900)


@BOTH
def test_a_replaced_coordinate_still_labels_the_arrays_along_it(spillway, out):
    projected().to_netcdf("in.nc")
    np.save("x.npy", [5.0, 6.0, 7.0, 8.0])
    spillway.summary("convert", "in.nc:t", out)
    spillway.summary("convert", "x.npy", f"{out}:x", "--force")
    assert load(out).t.x.values.tolist() == [5, 6, 7, 8]
    assert "is a dimension" in spillway.run("convert", "x.npy", f"{out}:time", "--force").stderr


@BOTH
def test_a_shared_coordinate_gains_the_bounds_that_it_lacked(spillway, out):
    projected().to_netcdf("in.nc")
    projected().drop_vars("time_bnds").to_netcdf("plain.nc")
    spillway.summary("convert", "plain.nc:t", f"{out}:plain")
    spillway.summary("convert", "in.nc:t", out, "--force")
    found = load(out, decode_times=False)
    assert found.t.dims == found.plain.dims == ("time", "y", "x")
    assert found[found.time.bounds].values.tolist() == [[0, 1], [1, 2]]


def test_attribute_names_that_netcdf_forbids_are_changed(spillway):
    with h5py.File("in.h5", "w") as file:
        file.create_dataset("v", data=[1.0], track_order=True).attrs.update(
            {"a/b": 1, "_Format": "mine", "table": np.arange(20000.0)}
        )
    spillway.summary("convert", "in.h5:v", "out.h5")
    spillway.summary("convert", "out.h5:v", "out.nc")
    found = load("out.nc").v.attrs
    assert (found["a_b"], found["_Format_"], found["table"].size) == (1, "mine", 20000)


def write_calls(spillway, *job):
    def so_far():
        return int(dict(line.split() for line in Path("/proc/self/io").read_text().splitlines())["syscw:"])

    before = so_far()
    spillway.summary(*job, "--device", "cpu")
    return so_far() - before


@BOTH
@pytest.mark.parametrize("storage", [["--chunks", "31,10,10"], ["--chunks", "31,10,10", "--compression", "gzip"], []])
def test_no_layout_is_written_row_by_row(spillway, out, storage):
    values = np.random.default_rng(0).random((31, 45, 95), "f4")
    np.save("in.npy", values)
    assert write_calls(spillway, "convert", "in.npy", f"{out}:v", "--tile", "4KiB", *storage) < 250
    with h5py.File(out) as file:
        np.testing.assert_array_equal(file["v"], values)


def table_of(spillway, source):
    spillway.summary("convert", source, "out.csv", "--force")
    with open("out.csv", encoding="utf-8") as file:
        return list(csv.reader(file))


def test_a_table_has_exact_and_distinct_labels(spillway):
    times = ("time", [0, 86400.25, 86400.25], {"units": "seconds since 2001-02-29", "calendar": "360_day"})
    values = 2**60 + np.arange(6).reshape(2, 3)
    fields = {"v": (("site", "time"), values), "w": (("id", "depth"), [[0.1, 0.2]])}
    coordinates = {"site": ["a,b", "c"], "time": times, "id": [2**60 + 1], "depth": [1000.0001, 1000.0002]}
    xr.Dataset(fields, coordinates).to_netcdf("in.nc")
    later = "time=2001-02-30 00:00:00.250"
    assert table_of(spillway, "in.nc:v") == [
        ["site", "time=2001-02-29 00:00:00", later, f"{later}#2"],
        ["a,b", *map(str, values[0])],
        ["c", *map(str, values[1])],
    ]
    assert table_of(spillway, "in.nc:w") == [
        ["id", "depth=1000.0001", "depth=1000.0002"],
        [str(2**60 + 1), "0.1", "0.2"],
    ]


def write_whole(path, form="NETCDF4", first_day=0):
    whole = projected(first_day)
    whole.t.attrs = {key: value for key, value in whole.t.attrs.items() if key not in ("tags", "serial")}
    whole["packed"] = ("time", [1.5 + first_day, np.nan])
    whole["remark"] = ("x", ["w", "x", "y", "z"])
    whole.coords["unused"] = [1.0, 2.0]
    packing = {"packed": {"dtype": "i2", "scale_factor": 0.5, "_FillValue": -9}}
    whole.to_netcdf(path, format=form, unlimited_dims=["time"], encoding=packing)
    return load(path)


@pytest.mark.parametrize("form", ["NETCDF4", "NETCDF4_CLASSIC", "NETCDF3_64BIT"])
def test_a_whole_file_is_copied_as_it_is_stored(spillway, form):
    expected = write_whole("in.nc", form)
    spillway.summary("convert", "in.nc", "out.nc", "--dry-run")
    assert not os.path.exists("out.nc")
    spillway.summary("convert", "in.nc", "out.nc")
    first = Path("out.nc").read_bytes()
    spillway.summary("convert", "in.nc", "out.nc", "--force")
    assert Path("out.nc").read_bytes() == first
    with netCDF4.Dataset("out.nc") as file:
        assert (file.data_model.startswith(form), file["packed"].dtype) == (True, "i2")
    assert_same_but_for_history(load("out.nc"), expected)


@BOTH
def test_a_whole_file_is_selected_and_rechunked(spillway, out):
    expected = write_whole("in.nc")
    with netCDF4.Dataset("in.nc", "a") as file:
        file.createDimension("spare", 7)
        file.createGroup("empty").note = "kept"
        file.createGroup("model").createVariable("v", "i4", "x")[:] = [4, 5, 6, 7]
    spillway.summary("convert", "in.nc", out, "--sel", "x=1:2", "--chunks", "1,3,1", "--compression", "gzip")
    assert_same_but_for_history(load(out), expected.sel(x=slice(1, 2)))
    with netCDF4.Dataset(out) as file:
        assert (file["t"].chunking(), file["cell"].filters()["zlib"]) == ([1, 3, 1], True)
        assert (file["empty"].note, file["model/v"][:].tolist(), list(file["model"].variables)) == (
            "kept",
            [5, 6],
            ["v"],
        )
        assert (len(file.dimensions["spare"]), file.dimensions["time"].isunlimited()) == (7, out == "out.nc")
    assert "so many axes" in spillway.run("convert", "in.nc", out, "--chunks", "1,1,1,1", "--force").stderr


def test_a_pattern_is_joined_into_one_file(spillway):
    parts = [write_whole(f"in{day}.nc", first_day=day) for day in (0, 2, 4)]
    spillway.summary("convert", "in?.nc", "out.nc")
    expected = xr.concat(parts, "time", data_vars="minimal", coords="minimal", compat="equals")
    assert_same_but_for_history(load("out.nc"), expected)
    parts[2].assign(more=1).to_netcdf("in4.nc")
    assert "holds 'more'" in spillway.run("convert", "in?.nc", "out.nc", "--force").stderr


@BOTH
def test_all_arrays_of_an_archive_are_copied_and_others_are_kept(spillway, out):
    arrays = {"a": np.arange(6).reshape(2, 3), "b": np.array([True, False, True]), "c": np.float32(2), "d": np.zeros(0)}
    np.savez_compressed("in.npz", **arrays)
    np.save("old.npy", [1.0])
    spillway.summary("convert", "old.npy", f"{out}:old")
    spillway.summary("convert", "in.npz", out, "--force", "--compression", "gzip")
    with h5py.File(out) as file:
        for name, values in (arrays | {"old": [1.0]}).items():
            np.testing.assert_array_equal(file[name][()], values)


def test_what_cannot_be_converted_is_copied_within_its_format_or_refused(spillway):
    with h5py.File("in.h5", "w") as file:
        file["records"] = np.array([(1, 2.0)], [("a", "i4"), ("b", "f8")])
        file["v"] = [1.0]
    spillway.summary("convert", "in.h5", "out.h5")
    with h5py.File("out.h5") as file:
        assert (file["records"][0]["b"], file.attrs["history"]) == (2, "spillway convert in.h5")
    assert "'records'" in spillway.run("convert", "in.h5", "out.nc").stderr


def test_many_arrays_are_compressed_within_the_budget(spillway):
    values = np.random.default_rng(0).random((300, 1000), "f4")
    xr.Dataset({f"v{index}": (("y", "x"), values + index) for index in range(24)}).to_netcdf("in.nc")
    job = ["convert", "in.nc", "out.nc", "--compression", "gzip:1", "--ram", "12M", "--device", "cpu"]
    assert spillway.summary(*job)["memory"]["ram_peak"] <= 12 << 20
    assert_same_but_for_history(load("out.nc"), load("in.nc"))


def test_a_whole_copy_can_lose_its_compression(spillway):
    xr.Dataset({"t": ("x", np.arange(100.0))}).to_netcdf("in.nc", encoding={"t": {"zlib": True}})
    spillway.summary("convert", "in.nc", "out.nc", "--compression", "none")
    copied = xr.load_dataset("out.nc").t
    assert not copied.encoding["zlib"] and copied.values.tolist() == list(range(100))


@pytest.mark.parametrize("target", ["out.nc:n", "out.h5:n"])
@pytest.mark.parametrize("kind", ["u2", "i4"])
def test_integers_that_were_never_written_stay_missing(spillway, kind, target):
    with netCDF4.Dataset("in.nc", "w") as file:
        file.createDimension("x", 3)
        file.createVariable("n", kind, ["x"])[:2] = [1, 2]
    spillway.summary("convert", "in.nc:n", target)
    assert spillway.summary("compute", "a", f"a={target}")["result"]["values"] == [1, 2, None]
