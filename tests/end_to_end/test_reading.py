"""Files as people save them."""

import gzip
import os
import resource
import zipfile
from pathlib import Path

import h5py
import netCDF4
import numpy as np
import pytest
import xarray as xr


def read(spillway, name, *options, **keywords):
    spillway.summary("convert", name, "read.npy", "--force", *options, **keywords)
    return np.load("read.npy")


def refusal(spillway, name):
    done = spillway.run("stats", name, "--quiet")
    assert done.returncode == 2
    return done.stderr


TABLES = {
    "plain": b"name,size\na,1234.5\nb,\nc,-0.25\n",
    "german": "Name;Size\r\nä;1.234,5\r\nb;#N/A\r\nc;-0,25\r\n".encode("cp1252"),
    "excel text": 'name\tSIZE\r\na\t"1,234.5"\r\nb\tnull\r\nc\t(0.25)'.encode("utf-16"),
    "titled": b"\xef\xbb\xbfSizes of 2024,\n,\nname,size\n\na,$1234.50\n,\nb,NaN\nc,-25%\n",
    "hinted": b"sep=|\nname|size\na|1 234,5\nb|NA\nc|-,25\n",
    "old mac": b'name , size\r"a, ""the\rfirst""" , 1.2345e3\rb , n/a\rc , -.25\r',
    "pandas": gzip.compress(b",size\n0,1234.5\n1,\n2,-0.25\n"),
    "one column": b'size\n1234.5\n""\n-0.25\n',
    "numpy": b"# rank size\n1   1234.5\n2   nan\n3   -0.25\n",
}


@pytest.mark.parametrize("form", TABLES)
def test_a_table_reads_the_same_however_it_was_saved(spillway, form):
    Path("table.csv").write_bytes(TABLES[form])
    np.testing.assert_array_equal(read(spillway, "table.csv:size"), [1234.5, np.nan, -0.25])


@pytest.mark.parametrize(
    "date",
    [
        "2024-02-13",
        "13.02.2024",
        "2/13/24",
        "13 Feb 2024",
        '"February 13, 2024"',
        "2024-02-13T01:00+01:00",
        "13/02/2024 12:00 AM",
    ],
)
def test_dates_are_read_in_the_usual_spellings(spillway, date):
    Path("table.csv").write_text(f"day,x\n{date},1\n")
    assert read(spillway, "table.csv:day") == np.datetime64("2024-02-13", "s").astype(float)


@pytest.mark.parametrize(
    ("text", "advice", "option", "value"),
    [
        ("x;y\n1.234;5\n2.500;6\n", "line 2 of table.csv has '1.234'", ["--decimal", "comma"], 1234),
        ("x,y\n01/02/1970,5\n", "--dates day-first", ["--dates", "month-first"], 86400),
    ],
)
def test_an_ambiguous_table_needs_to_be_settled(spillway, text, advice, option, value):
    Path("table.csv").write_text(text)
    assert advice in refusal(spillway, "table.csv:x")
    assert read(spillway, "table.csv:x", *option)[0] == value


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("x,y\n1,2\n3,4\n?,5\n6,7\n", "line 4 of table.csv has '?'"),
        ("x\n1,5\n2,5\n", "line 2 has 2 fields where the header has 1"),
        ('x,y\n1,"open\n2,b\n', "never closed"),
        ("x,x\n1,2\n", "2 columns called 'x'"),
    ],
)
def test_a_faulty_table_is_refused_with_its_line(spillway, text, advice):
    Path("table.csv").write_text(text)
    assert advice in refusal(spillway, "table.csv:x")


def test_a_thousand_shards_join_in_natural_order_with_few_descriptors(spillway):
    for number in range(1000):
        with h5py.File(f"part{number}.h5", "w") as file:
            file["x"] = np.full((1 + number % 2, 3), number, "f4" if number % 7 else "i2")
    found = read(spillway, "part*.h5:x", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64)))
    np.testing.assert_array_equal(found[:, 2], np.repeat(np.arange(1000), 1 + np.arange(1000) % 2))


def test_shards_that_disagree_are_refused(spillway):
    def write(name, time, lat):
        xr.DataArray(np.zeros((len(time), len(lat))), {"time": time, "lat": lat}, name="t").to_netcdf(name)

    write("a.nc", [0, 1], [10, 20])
    for time, lat, advice in [
        ([2], [10, 20, 30], "shapes"),
        ([2], [20, 10], "'lat' differ"),
        ([1, 2], [10, 20], "overlap"),
    ]:
        write("b.nc", time, lat)
        assert advice in refusal(spillway, "?.nc:t")
    for name, rows in [("1.npz", (3, 2)), ("2.npz", (2, 3))]:
        np.savez(name, x=np.zeros((rows[0], 2)), y=np.zeros(rows[1]))
    assert "has 3 rows" in spillway.run("train", "--x", "*.npz:x", "--y", "*.npz:y", "--model", "mlp:2").stderr


@pytest.mark.parametrize("form", ["NETCDF3_CLASSIC", "NETCDF3_64BIT_DATA", "NETCDF4"])
def test_netcdf_is_unpacked_also_from_a_zip_and_never_padded(spillway, form):
    with netCDF4.Dataset("data.nc", "w", format=form) as file:
        file.createDimension("time")
        file.createDimension("x", 3)
        file.createVariable("other", "f8", ["time"])[:] = [1, 2]
        packed = file.createVariable("t", "i2", ["time", "x"])
        packed.setncatts({"scale_factor": 0.5, "missing_value": np.array([7, 9], "i2")})
        packed.set_auto_maskandscale(False)
        packed[:] = [[1, 7, 3], [9, 5, -32767]]
    with zipfile.ZipFile("download.nc", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write("data.nc", "data_stream-oper.nc")
    for name in ("data.nc:t", "download.nc:t"):
        np.testing.assert_array_equal(read(spillway, name), [[0.5, np.nan, 1.5], [np.nan, 2.5, np.nan]])
    os.truncate("data.nc", os.path.getsize("data.nc") - 4)
    assert "damaged" in refusal(spillway, "data.nc:t")


def test_lzf_is_read_behind_a_virtual_data_set(spillway):
    values = np.arange(600).reshape(20, 30) // 50
    with h5py.File("real.h5", "w") as file:
        layout = h5py.VirtualLayout(values.shape, values.dtype)
        layout[:] = h5py.VirtualSource(file.create_dataset("x", data=values, compression="lzf", chunks=(7, 30)))
    with h5py.File("virtual.h5", "w") as file:
        file.create_virtual_dataset("x", layout)
    np.testing.assert_array_equal(read(spillway, "virtual.h5", "--tile", "64"), values)
