"""Stores of zarr-python and xarray are read, and those read Spillway's."""

import json
import os
import shutil
from pathlib import Path

import numcodecs
import numpy as np
import pytest
import spillway as sw
import xarray as xr
import zarr
from test_budgets import ALLOWANCE, peak_mib
from zarr import codecs
from zarr.codecs import numcodecs as wrapped

# Both libraries warn of what version 3 has not standardised yet, such as consolidated metadata.
pytestmark = pytest.mark.filterwarnings("ignore::zarr.errors.ZarrUserWarning", "ignore::FutureWarning")

VALUES = (np.random.default_rng(0).normal(size=(7, 11, 13)) * 50).astype("f4")
INDEX_FIRST = codecs.ShardingCodec(chunk_shape=(1, 2, 5), index_location="start", index_codecs=[codecs.BytesCodec()])
LAYOUTS = {
    "2": dict(zarr_format=2),
    "2, nested and plain": dict(zarr_format=2, compressors=None, chunk_key_encoding={"name": "v2", "separator": "/"}),
    "2, Fortran's order": dict(zarr_format=2, order="F", dtype=">f8", compressors=numcodecs.Zlib()),
    "2, gzip": dict(zarr_format=2, dtype="f2", compressors=numcodecs.GZip(), fill_value=-2.5),
    "2, LZ4": dict(zarr_format=2, dtype=">i4", compressors=numcodecs.LZ4(), filters=numcodecs.Shuffle(4)),
    "2, differences": dict(zarr_format=2, dtype="i2", filters=numcodecs.Delta("<i2")),
    "2, rounded": dict(zarr_format=2, filters=[numcodecs.BitRound(5), numcodecs.Fletcher32()]),
    "2, no fill": dict(zarr_format=2, fill_value=None),
    **{
        f"2, Blosc's {name}": dict(zarr_format=2, compressors=numcodecs.Blosc(name, shuffle=shuffle))
        for name, shuffle in [("lz4", 1), ("zstd", 2), ("blosclz", 0), ("zlib", 1)]
    },
    "3": dict(fill_value=np.nan),
    "3, truth values": dict(dtype=bool, fill_value=True),
    "3, long integers": dict(dtype="u8", fill_value=2**64 - 1, chunk_key_encoding={"name": "v2"}),
    "3, big-endian": dict(serializer=codecs.BytesCodec(endian="big"), compressors=codecs.GzipCodec()),
    "3, transposed": dict(filters=codecs.TransposeCodec(order=(2, 0, 1)), compressors=None),
    "3, checked": dict(compressors=[codecs.BloscCodec(), codecs.Crc32cCodec()], fill_value=-np.inf),
    "3, numcodecs": dict(compressors=lambda: [wrapped.Shuffle(elementsize=4), wrapped.Zlib(level=1)]),
    "3, shards": dict(shards=(6, 8, 10)),
    "3, plain shards": dict(serializer=INDEX_FIRST, compressors=None),
}


def store(path="a.zarr", values=VALUES, **settings):
    settings = {"dtype": values.dtype, "chunks": (3, 4, 5), **settings}
    array = zarr.create_array(path, shape=values.shape, **settings)
    array[...] = values
    return array


def climate(first=0, count=6):
    generator = np.random.default_rng(first)
    t = generator.normal(280, 9, (count, 4, 5)).astype("f4")
    t[0, 1, 2] = np.nan
    return xr.Dataset(
        {
            "t": (("time", "lat", "lon"), t, {"units": "K", "range": [0.5, np.inf], "note": 'é "NaN" \\'}),
            "is_land": (("lat", "lon"), np.arange(20).reshape(4, 5) % 3 == 0),
            "count": ("time", np.arange(count, dtype="i2")),
        },
        {
            "time": xr.date_range("2001-02-25", periods=first + count, calendar="noleap", use_cftime=True)[first:],
            "lat": [-45.0, -15, 15, 45],
            "lon": np.arange(5) * 72.0,
            "zone": ("lat", ["süd", "b", "", "north"]),
            "height": 2.0,
        },
        {"title": "a test"},
    )


def assert_same(found, expected):
    found.attrs.pop("history")
    xr.testing.assert_identical(found.load(), expected)


def refusal(spillway, *words):
    done = spillway.run(*words)
    assert done.returncode == 2, done.stderr
    assert done.stderr.count("error:") == 1
    return done.stderr


def files_of(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_is_read_as_zarr_reads_it(spillway, layout):
    settings = {"dtype": "f4", "chunks": (3, 4, 5), "fill_value": 7, **LAYOUTS[layout]}
    if callable(settings.get("compressors")):
        settings["compressors"] = settings["compressors"]()
    array = zarr.create_array("a.zarr", shape=VALUES.shape, **settings)
    array[:6, :, 5:] = abs(VALUES[:6, :, 5:]).astype(array.dtype)  # The other chunks have no files.
    ours = sw.open("a.zarr")
    for part in (np.s_[:], np.s_[2:7:2, 3:9, 4]):
        found = np.asarray(ours[part])
        np.testing.assert_array_equal(found, array[part])
        assert found.dtype.kind == array.dtype.kind


@pytest.mark.parametrize("order", "CF")
def test_a_plain_chunk_may_be_larger_than_the_budget(spillway, order):
    values = np.arange(6_000_000, dtype="f4").reshape(3, 1000, 2000)
    store(values=values, chunks=values.shape, compressors=None, zarr_format=2, order=order)
    spillway.summary("compute", "a[1:, 5:900:7, 3:]", "a=a.zarr", "--out", "b.npy", "--ram", "20M")
    np.testing.assert_array_equal(np.load("b.npy"), values[1:, 5:900:7, 3:])


@pytest.mark.parametrize("version", [2, 3])
def test_stores_of_xarray_keep_their_labels_and_their_gaps(spillway, version):
    data = climate().assign(u=lambda own: own.t - 280, v=lambda own: own.t * 2)
    packing = {"u": dict(dtype="i2", scale_factor=0.01, _FillValue=-999), "v": dict(_FillValue=1e20)}
    data.to_zarr("in.zarr", zarr_format=version, encoding=packing)
    spillway.summary("convert", "in.zarr/", "out.nc")
    assert_same(xr.open_dataset("out.nc"), xr.open_zarr("in.zarr", chunks=None).load())
    spillway.summary("convert", "in.zarr/:v", "v.npy", "--sel", "time=2001-03,lat=15")
    np.testing.assert_array_equal(np.load("v.npy"), data.v.sel(time="2001-03", lat=15))


@pytest.mark.parametrize("version", [2, 3])
def test_dates_of_numpy_are_dates(spillway, version):
    names = dict(dimension_names=["time"]) if version == 3 else dict(attributes={"_ARRAY_DIMENSIONS": ["time"]})
    group = zarr.create_group("a.zarr", zarr_format=version)
    group.create_array("time", data=np.arange("2020-01-30", "2020-02-03", dtype="M8[D]").astype("M8[ns]"), **names)
    group.create_array("x", data=np.arange(1.0, 5), **names)
    spillway.summary("convert", "a.zarr:x", "x.npy", "--sel", "time=2020-02")
    assert np.load("x.npy").tolist() == [3, 4]


@pytest.mark.parametrize(
    "options",
    [
        "",
        "--zarr-format 2",
        "--zarr-format 2 --compression blosc:9 --chunks 4,3,2",
        "--zarr-format 2 --compression gzip",
        "--compression none --chunks 4,3,2",
        "--compression gzip:1 --shards 4,9,4 --chunks 2,3,2 --tile 1K",
        "--compression blosc --shards 4,3,99",
    ],
)
def test_xarray_opens_what_is_written(spillway, options):
    climate().to_netcdf("in.nc")
    spillway.summary("convert", "in.nc", "out.zarr/", *options.split())
    assert_same(xr.open_zarr("out.zarr", chunks=None, consolidated=True), climate())
    written = zarr.open("out.zarr")["t"]
    assert written.metadata.zarr_format == (2 if "format 2" in options else 3)
    assert (written.shards is not None) == ("shards" in options)
    assert "4,3,2" not in options or written.chunks == (4, 3, 2)
    spillway.summary("convert", "out.zarr", "back.nc")
    assert_same(xr.open_dataset("back.nc"), climate())


@pytest.mark.parametrize("version", [2, 3])
def test_integers_keep_their_marker_of_missing_values(spillway, version):
    data = xr.Dataset({"n": ("x", [0, 1, np.nan]), "all": ("x", [0, 1, 2]), "one": 2.5})
    data.to_netcdf("in.nc", encoding={"n": dict(dtype="i2", _FillValue=-9)})
    spillway.summary("convert", "in.nc", "out.zarr", "--zarr-format", version)
    xr.testing.assert_equal(xr.open_zarr("out.zarr", chunks=None), data)
    assert zarr.open("out.zarr")["n"][:].tolist() == [0, 1, -9]


@pytest.mark.parametrize("version", [2, 3])
def test_a_store_keeps_its_other_arrays_and_files(spillway, version):
    climate().to_zarr("out.zarr", zarr_format=version)
    Path("out.zarr/README").write_text("mine")
    climate(count=3).to_netcdf("in.nc")
    job = ["compute", "2 * t", "t=in.nc:t", "--out"]
    assert "--force" in refusal(spillway, *job, "out.zarr:twice")
    for name in ("twice", "count", "deep/er/twice"):
        spillway.summary(*job, f"out.zarr:{name}", "--force")
    found = xr.open_zarr("out.zarr", chunks=None, consolidated=True)
    xr.testing.assert_identical(found.t, climate().t)
    for array in (found.twice, found["count"], xr.open_zarr("out.zarr", group="deep/er", chunks=None).twice):
        np.testing.assert_array_equal(array, 2 * climate(count=3).t)
    assert (found.title, Path("out.zarr/README").read_text()) == ("a test", "mine")
    assert sorted(os.listdir()) == ["in.nc", "out.zarr"]


def test_a_whole_store_replaces_one_of_the_same_arrays(spillway):
    climate(count=9).to_zarr("out.zarr", zarr_format=2, encoding={"t": {"chunks": (1, 4, 5)}})
    climate().to_netcdf("in.nc")
    spillway.summary("convert", "in.nc", "out.zarr", "--force", "--zarr-format", 3)
    spillway.summary("convert", "in.nc", "new.zarr")
    assert files_of("out.zarr") == files_of("new.zarr")


def test_what_would_be_lost_is_left_alone(spillway):
    climate().to_zarr("in.zarr", zarr_format=2)
    store("lone.zarr")
    store("bad.zarr")
    Path("bad.zarr/c/2/2/2").write_bytes(b"cut")
    for folder in ("papers.zarr", "in.zarr/notes"):
        Path(folder).mkdir()
        Path(folder, "thesis.txt").write_text("mine")
    Path("file.zarr").write_text("mine")
    before = files_of(".")
    for source, out, cause in [
        ("in.zarr:t", "in.zarr:new", "is an input"),
        ("in.zarr/t", "in.zarr:new", "is an input"),
        ("in.zarr:t", "papers.zarr", "not a plain file or a Zarr store"),
        ("in.zarr:t", "file.zarr", "is a file"),
        ("in.zarr:t", "lone.zarr", "is one array"),
        ("lone.zarr", "in.zarr:notes", "would be lost"),
        ("lone.zarr", "in.zarr:.zattrs", "cannot have the name"),
        ("lone.zarr", "in.zarr:new --zarr-format 3", "keeps that version"),
        ("lone.zarr", "in.zarr:new --shards 3,4,5", "has no shards"),
        ("lone.zarr", "new.zarr --shards 3,4,5 --chunks 2,2,2", "no multiple"),
        ("lone.zarr", "new.nc --shards 3,4,5", "for .zarr results"),
        ("bad.zarr", "in.zarr:t", "bad.zarr/c/2/2/2 is damaged"),
    ]:
        assert cause in refusal(spillway, "convert", source, *out.split(), "--force")
    assert files_of(".") == before


def test_an_array_may_have_as_many_axes_as_in_other_formats(spillway):
    values = np.arange(6.0).reshape(2, *[1] * 38, 3)
    zarr.create_array("a.zarr", data=values, config={"write_empty_chunks": True})  # Its test for those takes 32 axes.
    spillway.summary("convert", "a.zarr", "a.npy")
    np.testing.assert_array_equal(np.load("a.npy"), values, strict=True)


def edit(path="a.zarr/zarr.json", **changes):
    Path(path).write_text(json.dumps(json.loads(Path(path).read_text()) | changes))


def cut(path, end):
    Path(path).write_bytes(Path(path).read_bytes()[:end])


def flip(path, place):
    data = bytearray(Path(path).read_bytes())
    data[place] ^= 1
    Path(path).write_bytes(data)


def dangle(path):
    os.unlink(path)
    os.symlink("nowhere", path)


CHUNK = "a.zarr/c/0/0/0"
FAULTS = {
    "a short chunk": ({}, lambda: cut(CHUNK, 30), "cut short or corrupt"),
    "an empty chunk": ({}, lambda: cut(CHUNK, 0), "cut short or corrupt"),
    "a short plain chunk": (dict(compressors=None), lambda: cut(CHUNK, -4), "cut short or corrupt"),
    "a short Blosc chunk": (dict(compressors=codecs.BloscCodec()), lambda: cut(CHUNK, -4), "cut short or corrupt"),
    "a changed bit": (dict(compressors=codecs.Crc32cCodec()), lambda: flip(CHUNK, 9), "corrupt"),
    "a chunk that is elsewhere": ({}, lambda: dangle(CHUNK), f"cannot open {CHUNK}"),
    "a short shard": (dict(shards=(6, 8, 10)), lambda: cut(CHUNK, -1), "does not match its checksum"),
    "a stump of a shard": (dict(shards=(6, 8, 10)), lambda: cut(CHUNK, 9), "too short"),
    "short metadata": ({}, lambda: cut("a.zarr/zarr.json", 40), "not a JSON object"),
    "no metadata": ({}, lambda: os.unlink("a.zarr/zarr.json"), "without the zarr.json"),
    "a later version": ({}, lambda: edit(zarr_format=4), "zarr_format 4"),
    "a negative length": ({}, lambda: edit(shape=[7, -11, 13]), "impossible 'shape'"),
    "too few axes": ({}, lambda: edit(shape=[7]), "impossible 'chunk_shape'"),
    "a vast shape": ({}, lambda: edit(shape=[2**40] * 3), "claims the shape"),
    "too many axes": ({}, lambda: edit(shape=[1] * 65), "impossible 'shape'"),
    "a word for a number": ({}, lambda: edit(fill_value="none"), "impossible 'fill_value'"),
    "no grid": ({}, lambda: edit(chunk_grid=None), "not Zarr's"),
    "another grid": ({}, lambda: edit(chunk_grid={"name": "rectilinear"}), "chunk grid 'rectilinear'"),
    "an extension": ({}, lambda: edit(novelty={}), "extension 'novelty'"),
    "another codec": (dict(zarr_format=2, compressors=numcodecs.LZMA()), lambda: None, "codec 'lzma'"),
    "complex numbers": (dict(dtype="c8"), lambda: None, "'complex64'"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_broken_or_unsupported_store_gets_one_message(spillway, fault):
    settings, spoil, cause = FAULTS[fault]
    store(**settings)
    spoil()
    assert cause in refusal(spillway, "stats", "a.zarr")


def test_other_ways_to_name_a_store_are_explained(spillway):
    store()
    assert "name its folder" in refusal(spillway, "info", "a.zarr/zarr.json")
    assert "unpack it" in refusal(spillway, "info", shutil.make_archive("a", "zip", "a.zarr"))


def test_a_store_that_is_written_while_it_is_read_is_refused(spillway):
    array = store(values=np.ones((4000, 1000), "f4"), chunks=(100, 1000))
    batches = iter(sw.Loader("a.zarr", batch_size=10, shuffle=False, ram="12M"))
    next(batches)
    array[:] = 2
    with pytest.raises(sw.InputError, match="changed while it was being read"):
        list(batches)


def test_a_pattern_joins_stores_of_both_versions(spillway):
    parts = [climate(0, 6), climate(6, 3)]
    for part, name, version in zip(parts, "ba", (2, 3), strict=True):
        part.to_zarr(f"{name}.zarr", zarr_format=version)
    spillway.summary("convert", "?.zarr", "all.zarr")
    xr.testing.assert_equal(xr.open_zarr("all.zarr", chunks=None).t, xr.concat([part.t for part in parts], "time"))


def test_training_reads_a_store_and_notices_when_it_changes(spillway):
    x = np.random.default_rng(1).normal(size=(200, 6)).astype("f4")
    y = (x[:, 0] > 0).astype("i8")
    np.savez("data.npz", x=x, y=y)
    inputs = store("x.zarr", x, chunks=(16, 6), shards=(64, 6))
    group = zarr.create_group("data.zarr")
    group.create_array("y", data=y)
    model = ["--model", "mlp:4", "--device", "cpu", "--epochs"]
    job = ["train", "--x", "x.zarr", "--y", "data.zarr:y", "--out", "run", *model]
    spillway.summary(*job, 1)
    group.create_array("other", data=x)
    spillway.summary(*job, 2, "--resume")
    spillway.summary("train", "--x", "data.npz:x", "--y", "data.npz:y", "--out", "plain", *model, 2)
    assert Path("run/model.safetensors").read_bytes() == Path("plain/model.safetensors").read_bytes()
    inputs[150, 3] = 9
    assert "--x was" in refusal(spillway, *job, 3, "--resume")


def test_a_job_file_runs_again_when_a_chunk_changes(spillway):
    array = store()
    Path("jobs.toml").write_text(
        "version = 1\n[jobs.a]\ncommand = 'compute'\nexpression = 'a + 1'\ninputs = ['a=a.zarr']\nout = 'b.zarr'\n"
    )
    spillway.summary("run", "jobs.toml")
    first = Path("b.zarr").stat().st_ino
    spillway.summary("run", "jobs.toml")
    assert Path("b.zarr").stat().st_ino == first
    array[6, 10, 12] = 5
    spillway.summary("run", "jobs.toml")
    assert zarr.open("b.zarr")["data"][6, 10, 12] == 6


def test_the_budget_is_kept_and_does_not_change_the_store(spillway):
    values = np.random.default_rng(2).integers(0, 99, (96, 400, 500)).astype("f4")
    store(values=values, chunks=(1, 400, 500))
    job = ["convert", "a.zarr", "--chunks", "96,20,20", "--shards", "96,200,200", "--device", "cpu"]
    assert spillway.run(*job, "--out", "dry.zarr", "--dry-run").returncode == 0
    assert os.listdir() == ["a.zarr"]
    assert peak_mib(spillway.binary, *job, "--out", "small.zarr", "--ram", "16M") <= 16 + ALLOWANCE
    spillway.summary(*job, "--out", "large.zarr")
    assert files_of("small.zarr") == files_of("large.zarr")
    np.testing.assert_array_equal(zarr.open("small.zarr")["data"], values)
