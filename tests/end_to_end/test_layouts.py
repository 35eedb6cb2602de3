"""Any layout gives NumPy's result, in long reads and writes, with each chunk decoded once. Nothing here is timed."""

import gzip
import io
import re
import zipfile
from pathlib import Path

import h5py
import numpy as np
import pytest
from conftest import need

MIB = 1 << 20


def noise(*shape, dtype="f4"):
    return np.random.default_rng(0).integers(0, 100, shape).astype(dtype)


def as_npy(a, order="C"):
    np.save(f"{order}.npy", np.asarray(a, order=order))
    return f"{order}.npy"


def as_hdf5(a, name="a.h5", **layout):
    with h5py.File(name, "w") as file:
        file.create_dataset("a", data=a, **layout)
    return name


def as_gzip(a, order):
    Path("a.npy.gz").write_bytes(gzip.compress(Path(as_npy(a, order)).read_bytes(), 1))
    return "a.npy.gz"


def as_files(a, order="C", rows=1):
    for first in range(0, len(a), rows):
        np.save(f"part{first:03}.npy", np.asarray(a[first : first + rows], order=order))
    return "part*.npy"


def calls_so_far():
    """The reads and writes of this process and of its children that have ended."""
    return sum(map(int, re.findall(r"sysc[rw]: (\d+)", Path("/proc/self/io").read_text())))


def compute(spillway, expression, arrays, *options, **files):
    """Checks the result, and gives the summary of memory with the count of system calls."""
    inputs = [f"{name}={file}" for name, file in files.items()]
    before = calls_so_far()
    summary = spillway.summary("compute", expression, *inputs, "-o", "out.npy", "--force", "--device", "cpu", *options)
    calls = calls_so_far() - before
    expected = eval(expression, vars(np) | {name: a.astype(float) for name, a in arrays.items()})
    np.testing.assert_allclose(np.load("out.npy"), expected, rtol=1e-6, atol=1e-5, err_msg=expression)
    assert summary["memory"]["ram_peak"] <= summary["memory"]["ram_budget"]
    return summary["memory"] | {"calls": calls, "staged": summary["memory"]["disk_written"] - size_of("out.npy")}


def size_of(name):
    return Path(name).stat().st_size


def least_budget(spillway, *job):
    refused = spillway.run(*job, "--device", "cpu", "--ram", "4K")
    assert refused.returncode == 2, refused.stderr
    return re.search(r"at least --ram (\w+)", refused.stderr)[1]


LAYOUTS = {
    "C": as_npy,
    "Fortran": lambda a: as_npy(a, "F"),
    "big-endian Fortran": lambda a: as_npy(a.astype(">i2"), "F"),
    "Fortran stream": lambda a: as_gzip(a, "F"),
    "C stream": lambda a: as_gzip(a, "C"),
    "plain series": lambda a: as_hdf5(a, chunks=(37, 5, 7)),
    "large plain chunks": lambda a: as_hdf5(a, chunks=(30, 61, 150)),
    "gzip maps": lambda a: as_hdf5(a, chunks=(1, 61, 173), compression="gzip", shuffle=True),
    "gzip series": lambda a: as_hdf5(a.astype("f8"), chunks=(37, 4, 4), compression="gzip", shuffle=True),
    "huge gzip chunks": lambda a: as_hdf5(a.astype("u2"), chunks=(30, 60, 150), compression="gzip", shuffle=True),
    "files": as_files,
    "Fortran files": lambda a: as_files(a, "F", rows=5),
}
EXPRESSIONS = [
    "mean(a, 0)",
    "std(a, 1).T",
    "max(a.T, 0)",
    "a.T",
    "a[:, :, 7]",
    "a[3:, 5:50, 11:].T[::-1]",
    "a[::9, ::-2, 1::50]",
    "a[1:] - a[:-1]",
    "a - mean(a, 0)",
    "a[:, :37, 3] @ a[:, :37, 100].T",
    "a[:, :, :37] + a[:, :, 100:137].T",
]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_numpys_result_and_the_same_bits_at_the_least_budget(spillway, layout):
    a = noise(37, 61, 173)
    file = LAYOUTS[layout](a)
    for expression in EXPRESSIONS:
        compute(spillway, expression, {"a": a}, a=file)
        ample = Path("out.npy").read_bytes()
        least = least_budget(spillway, "compute", expression, f"a={file}", "-o", "other.npy")
        compute(spillway, expression, {"a": a}, "--ram", least, a=file)
        assert Path("out.npy").read_bytes() == ample, expression


@pytest.mark.parametrize("budget", ["2M", "1G"])
@pytest.mark.parametrize(
    ("shape", "order", "expression"),
    [
        ((1_000_000, 4), "C", "a[:, 1]"),
        ((4, 1_000_000), "F", "a[2]"),
        ((1_000_000, 4), "C", "a.T"),
        ((4, 1_000_000), "C", "a.T"),
        ((2000, 2000), "C", "a.T"),
        ((60, 180, 360), "C", "a.T"),
        ((60, 180, 360), "F", "a"),
        ((60, 180, 360), "F", "mean(a * a, 2)"),
    ],
)
def test_short_runs_are_gathered(spillway, shape, order, expression, budget):
    a = noise(*shape)
    memory = compute(spillway, expression, {"a": a}, "--ram", budget, a=as_npy(a, order))
    assert memory["calls"] < 2 * a.nbytes / 4096
    assert memory["disk_read"] < 4 * a.nbytes


def test_crossing_chunks_are_decoded_once_in_memory_or_by_way_of_scratch(spillway):
    a = noise(60, 120, 360)
    maps = as_hdf5(a, "maps.h5", chunks=(1, 120, 360), compression="gzip")
    series = as_hdf5(2 * a, "series.h5", chunks=(60, 4, 4), compression="gzip")
    job = (spillway, "mean(a - b, 2)", {"a": a, "b": 2 * a})
    stored = size_of(maps) + size_of(series)
    ample = compute(*job, "--ram", "1G", a=maps, b=series)
    assert ample["disk_read"] < 1.1 * stored
    assert ample["staged"] == 0
    tight = compute(*job, "--ram", "4M", a=maps, b=series)
    assert a.nbytes <= tight["staged"] < 2.1 * a.nbytes
    assert tight["disk_read"] < 1.1 * stored + 1.5 * tight["staged"]


@pytest.mark.parametrize(("expression", "budget"), [("a - mean(a, 0)", "1G"), ("a[1:] - a[:-1]", "4M")])
def test_a_chunk_is_kept_from_its_first_use_to_its_last(spillway, expression, budget):
    a = noise(200, 120, 120)
    file = as_hdf5(a, chunks=(1, 120, 120), compression="gzip")
    memory = compute(spillway, expression, {"a": a}, "--ram", budget, a=file)
    assert memory["disk_read"] < 1.1 * size_of(file)
    assert memory["staged"] == 0


@pytest.mark.parametrize(("expression", "chunks"), [("a[:3, 5, 7]", 1), ("a[::16, :100]", 2)])
def test_only_the_huge_chunks_that_are_touched_are_decoded(spillway, expression, chunks):
    a = noise(32, 400, 200)
    file = as_hdf5(a, chunks=(8, 200, 200), compression="gzip", compression_opts=1)
    for budget in ("1G", least_budget(spillway, "compute", expression, f"a={file}", "-o", "other.npy")):
        memory = compute(spillway, expression, {"a": a}, "--ram", budget, a=file)
        assert memory["staged"] <= chunks * a.nbytes / 8
        assert memory["disk_read"] < (chunks + 0.5) * size_of(file) / 8 + memory["staged"]


def test_a_part_of_a_plain_chunk_is_read_alone(spillway):
    a = noise(64, 256, 256)
    memory = compute(spillway, "a[9]", {"a": a}, "--ram", "2M", a=as_hdf5(a, chunks=a.shape))
    assert memory["disk_read"] < 2 * a[9].nbytes


def test_a_dry_run_foresees_the_copy_in_scratch(spillway):
    a = noise(60, 120, 360)
    file = as_hdf5(a, chunks=(1, 120, 360), compression="gzip")
    for budget, staged in (("1G", 0), ("4M", a[10:].nbytes)):
        job = ["compute", "a[10:].T", f"a={file}", "-o", "other.npy", "--ram", budget, "--device", "cpu"]
        assert spillway.summary(*job, "--dry-run")["result"]["scratch_bytes"] == staged
        assert staged <= compute(spillway, job[1], {"a": a}, "--ram", budget, a=file)["staged"] <= 1.05 * staged


def test_a_corrupt_chunk_is_refused_on_every_route(spillway):
    file = as_hdf5(noise(60, 120, 360), chunks=(1, 120, 360), compression="gzip")
    with h5py.File(file) as opened:
        start = opened["a"].id.get_chunk_info(30).byte_offset
    with open(file, "r+b") as raw:
        raw.seek(start + 100)
        raw.write(bytes(100))
    for budget in ("1G", "4M"):
        done = spillway.run("compute", "a.T", f"a={file}", "-o", "out.npy", "--ram", budget)
        assert done.returncode == 2
        assert "corrupt" in done.stderr


def test_a_mean_goes_through_the_files_of_a_pattern_once(spillway):
    a = noise(40, 300, 400)
    pattern = as_files(a)
    one_pass = compute(spillway, "mean(a)", {"a": a}, a=pattern)["calls"]
    for axis in range(3):
        assert compute(spillway, f"mean(a, {axis})", {"a": a}, a=pattern)["calls"] < 8 * one_pass


def test_the_budget_that_a_refusal_names_covers_the_writer(spillway):
    job = ["convert", as_npy(np.zeros((3_000_000, 2), "f4")), "a.h5:a", "--chunks=3000000,2", "--compression=gzip:1"]
    spillway.summary(*job, "--device", "cpu", "--ram", least_budget(spillway, *job))


def test_the_directory_of_an_npz_is_read_once(spillway):
    member = io.BytesIO()
    np.save(member, np.zeros(3))
    calls = []
    for count in (100, 800):
        with zipfile.ZipFile("many.npz", "w") as archive:
            for number in range(count):
                archive.writestr(f"a{number}.npy", member.getvalue())
        before = calls_so_far()
        assert len(spillway.summary("info", "many.npz")["result"]["arrays"]) == count
        calls.append(calls_so_far() - before)
    assert calls[1] < 9 * calls[0]


@pytest.mark.parametrize(
    ("shape", "expression", "tile"),
    [
        ((3_000_000,), "a @ a", "4K"),
        ((1_000_000, 2), "a.T @ a", "4K"),
        ((2, 4_000_000), "mean(a, 0)", "1K"),
        ((4_000_000, 2), "a.T", "32K"),
        ((2,) * 22, "a.T", "32K"),
    ],
)
def test_extreme_shapes_stay_within_the_budget(spillway, shape, expression, tile):
    a = noise(*shape) % 2
    job = ["compute", expression, f"a={as_npy(a)}", "-o", "out.npy", "--ram", "4M", "--tile", tile, "--device", "cpu"]
    spillway.summary(*job, wrapper=[need("time"), "-f", "%M", "-o", "rss"])
    assert int(Path("rss").read_text()) * 1024 <= (4 + 64) * MIB
    np.testing.assert_allclose(np.load("out.npy"), eval(expression, vars(np) | {"a": a.astype(float)}), rtol=1e-6)
