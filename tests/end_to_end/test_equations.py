"""spillway.evolve and spillway.map_blocks against NumPy."""

import gc
import inspect
import os
import sys
import threading
import weakref

import netCDF4
import numpy as np
import pytest
import spillway as sw
import xarray as xr
from conftest import output_of

PADDING = {"wall": "symmetric", "periodic": "wrap"}


def heat(u):
    return u[1:-1, 1:-1] + 0.2 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:] - 4 * u[1:-1, 1:-1])


def padded(values, reach, boundaries):
    for axis, (more, boundary) in enumerate(zip(reach, boundaries, strict=True)):
        values = np.pad(values, [(more * (axis == other),) * 2 for other in range(values.ndim)], PADDING[boundary])
    return values


def heated(u, steps):
    for _ in range(steps):
        u = heat(np.pad(u, 1, "wrap"))
    return u


def field(*shape, dtype=np.float64):
    return np.random.default_rng(0).random(shape).astype(dtype)


class Counted:
    """Counts the cells that it has made."""

    def __init__(self, rule):
        self.rule, self.cells = rule, 0

    def __call__(self, *blocks):
        made = self.rule(*blocks)
        self.cells += (made[0] if isinstance(made, tuple) else made).size
        return made


@pytest.mark.parametrize("seed", range(60))
def test_a_random_rule_gives_numpys_bits(seed):
    random = np.random.default_rng(seed)
    rank = 1 + seed % 4
    shape = (int(random.choice([1, 2, 7, 61, 300])), *random.integers(1, 9, rank - 1))
    reach = [int(one) for one in random.choice([0, 1, 1, 2, 6, 11][: 7 - rank], rank)]
    boundaries = list(random.choice(list(PADDING), rank))
    shifts = random.integers(0, 2 * np.array(reach) + 1, (4, rank))
    steps = int(random.integers(0, 8))
    u, v = random.random(shape, np.float32), random.random(shape)
    mask, profile = random.random(shape) > 0.3, random.integers(9, size=shape[-1], dtype=np.int16)

    def rule(u, v, mask, profile, position, time):
        def at(values, shift):
            return values[tuple(slice(k, n - 2 * r + k) for k, n, r in zip(shift, values.shape, reach, strict=True))]

        forcing = sum(index * (axis + 1) for axis, index in enumerate(position)) * time
        first = np.where(at(mask, shifts[0]), at(u, shifts[1]) / 3, at(v, shifts[2]).astype(np.float32))
        return first, at(u, shifts[3]) - at(v, reach) * 0.5 + at(profile, shifts[0]) + forcing

    options = {"reach": reach, "boundary": boundaries, "dt": 0.25, "start": 2}
    results = sw.evolve(rule, u, sw.asarray(v) * 1, fixed=[mask, profile], steps=steps, **options)
    for step in range(steps):
        blocks = (padded(np.broadcast_to(one, shape), reach, boundaries) for one in (u, v, mask, profile))
        u, v = rule(*blocks, np.indices(shape, sparse=True), 2 + step / 4)
    for found, expected in zip(results, (u, v), strict=True):
        assert found.dtype == expected.dtype
        np.testing.assert_array_equal(found.read(tile="4K"), expected)


def test_life_runs_on_truth_values_and_subnormal_numbers_are_kept():
    def life(cells):
        rows, columns = cells.shape
        alive = sum(cells[i : rows - 2 + i, j : columns - 2 + j].astype(int) for i in range(3) for j in range(3))
        return (alive == 3) | (cells[1:-1, 1:-1] & (alive == 4))

    board = np.zeros((12, 12), bool)
    board[[0, 1, 2, 2, 2], [1, 2, 0, 1, 2]] = True
    found = np.asarray(sw.evolve(life, board, steps=44))
    assert found.dtype == bool
    np.testing.assert_array_equal(found, np.roll(board, (11, 11), (0, 1)))
    tiny = field(9, 9, dtype=np.float32) * np.float32(1e-40)
    np.testing.assert_array_equal(
        np.asarray(sw.evolve(heat, tiny, steps=2)).view(np.int32), heated(tiny, 2).view(np.int32)
    )


def test_a_grid_of_eight_budgets_keeps_the_budget_and_takes_several_steps_in_a_pass(spillway):
    u = field(4096, 8192, dtype=np.float32)
    np.save("u.npy", u)
    program = f"""
import re, spillway as sw
exec({inspect.getsource(heat)!r})
peak = lambda: int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
u, before = sw.open("u.npy"), peak()
memory = sw.evolve(heat, u, steps=6).save("out.npy", ram="16M").memory
print(peak() - before, memory["disk_written"])
"""
    grown_kib, written = map(float, output_of(sys.executable, "-c", program).split())
    assert grown_kib <= (16 + 6) << 10  # The rest is code that had not run before.
    assert 2 * u.nbytes < written < 4 * u.nbytes
    np.testing.assert_array_equal(np.load("out.npy"), heated(u, 6))


@pytest.mark.parametrize(("shape", "options"), [((40, 30), {}), ((300, 200), {"tile": "32K", "ram": "2M"})])
def test_frames_of_all_fields_come_from_one_run(spillway, shape, options):
    axes = {"y": np.arange(shape[0]) * 2.0, "x": np.arange(shape[1]) * 3.0, "time": 7.0}
    start = xr.DataArray(field(*shape), axes, ["y", "x"], attrs={"units": "K"})
    rule = Counted(lambda u, v: (heat(u), u[1:-1, 1:-1]))
    u, v = sw.evolve(rule, start, 0 * start.values, steps=7, every=3, dt=0.5)
    expected = np.stack([heated(start.values, steps) for steps in (0, 3, 6, 7)])
    np.testing.assert_array_equal(u[::-2, 5].read(**options), expected[::-2, 5])  # The first run also checks the reach.
    for extra in ({}, {"mean": u.mean(("y", "x"))}):
        rule.cells = 0
        sw.save({"u": u, "v": v * 2, **extra}, "frames.nc", force=True, **options)
        assert rule.cells == 7 * start.size
        with xr.open_dataset("frames.nc") as file:
            assert (file.u.dims, file.u.units, list(file.time)) == (("time", "y", "x"), "K", [0, 1.5, 3, 3.5])
            np.testing.assert_array_equal(file.x, start.x)
            np.testing.assert_array_equal(file.u, expected)
            np.testing.assert_array_equal(file.v[-1], 2 * expected[2])
            assert not extra or np.allclose(file["mean"], expected.mean((1, 2)))


def test_frames_go_to_the_file_without_a_stay_in_scratch(spillway):
    frames = sw.evolve(heat, field(256, 256), steps=40, every=1)
    assert frames.save("frames.npy", ram="8M").memory["disk_written"] < 1.1 * frames.nbytes


def test_a_rule_may_change_and_keep_its_blocks():
    kept = []

    def rule(u, k, origin, step):
        kept.append((origin[0], step, u, u.copy()))
        k[:] += 1
        return u[1:-1] + k[2:]

    start = np.arange(3000.0)
    found = sw.evolve(rule, start, fixed=np.ones(3000), steps=3)
    del rule
    gc.collect()
    found.read()  # The first run also checks the reach.
    kept.clear()
    np.testing.assert_array_equal(found.read(tile="8K"), start + 6)
    assert len(kept) > 3
    for first, step, block, copy in kept:
        assert block[1] == first + 2 * step
        np.testing.assert_array_equal(block, copy)


def test_a_parameter_with_a_default_stays_the_rules_own():
    assert float(sw.evolve(lambda time, step=0.25: time + step, np.zeros(1), reach=0, steps=4)[0]) == 1


def test_fixed_fields_pair_by_their_labels():
    u = xr.DataArray(field(3, 3), {"lat": [1.0, 2, 3], "lon": [4.0, 5, 6]})
    found = sw.evolve(lambda u, k: u + k, u, fixed=u.lat[::-1], reach=0)
    np.testing.assert_array_equal(found.to_xarray(), u + u.lat)


def test_map_blocks_gives_numpys_values_however_it_is_read():
    a, b = field(400, 3, 50, dtype=np.float32), np.arange(50, dtype=np.int16)
    rule = Counted(lambda a, b: (np.cumsum(a * b, axis=2), a > 0.5))
    sums, high = sw.map_blocks(rule, a, b, dtype=(np.float32, bool), check=False)
    expected = np.cumsum(a * b, axis=2)
    np.testing.assert_array_equal(np.where(high, sums, 0).read(tile="16K"), np.where(a > 0.5, expected, 0))
    assert rule.cells == a.size
    np.testing.assert_array_equal(sums[7].read(tile="16K"), expected[7])
    assert rule.cells < 1.1 * a.size
    np.testing.assert_array_equal(sums.T.read(tile="4K"), expected.T)
    assert rule.cells < 7 * a.size
    np.testing.assert_array_equal(sw.map_blocks(np.arctan2, a, 2 * a), np.arctan2(a, 2 * a))
    np.testing.assert_array_equal(sw.map_blocks(lambda b, position: position[0][::-1], b, check=False), b[::-1])


@pytest.mark.parametrize("error", [ZeroDivisionError("mine"), SystemExit(3), KeyboardInterrupt()])
@pytest.mark.parametrize("options", [{}, {"resume": True}])
def test_an_exception_reaches_the_caller_and_leaves_nothing(spillway, error, options):
    def rule(u, step):
        if step == 2:
            raise error
        return heat(u)

    os.mkdir("scratch")
    descriptors = len(os.listdir("/proc/self/fd"))
    frames = sw.evolve(rule, field(600, 600), steps=5, every=1, key="failing")
    with pytest.raises(type(error)) as caught:
        frames.save("out.nc", ram="3M", tile="64K", scratch="scratch", **options)
    assert caught.value is error
    assert caught.traceback[-1].name == "rule"
    assert np.isfinite(caught.traceback[-1].locals["u"]).all()
    assert (os.listdir(), os.listdir("scratch")) == (["scratch"], [])
    assert len(os.listdir("/proc/self/fd")) == descriptors
    with pytest.raises(type(error)):
        next(iter(sw.Loader(frames, batch_size=1)))


def test_a_rule_keeps_its_threads_data_for_as_long_as_the_job():
    local, made = threading.local(), []

    def rule(u):
        if not hasattr(local, "plan"):
            local.plan = np.ones(1)
            made.append(weakref.ref(local.plan))
        return u + local.plan

    assert float(sw.evolve(rule, np.zeros(1), reach=0, steps=5)[0]) == 5
    assert [one() for one in made] == [None]


def test_numpys_settings_for_errors_reach_the_rule():
    with np.errstate(divide="raise"), pytest.raises(FloatingPointError):
        np.asarray(sw.map_blocks(np.log, np.zeros(3)))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda u: sw.evolve(lambda u: u[2:-2, 2:-2], u), r"shift by no more than the reach, which is \(1, 1\)"),
        (lambda u: sw.evolve(lambda u: u, u), r"shape \(8, 7\) for a block of the shape \(6, 5\)"),
        (lambda u: sw.evolve(lambda u: None, u), "returned None"),
        (lambda u: sw.evolve(lambda u: "warm", u), "returned <U4"),
        (lambda u: sw.evolve(lambda u: heat(u) * 1j, u), "returned complex128"),
        (lambda u: sw.evolve(heat, u.astype(int)), "float64 for an array of int64"),
        (lambda u: sw.evolve(lambda u, v: heat(u), u, u)[0], "number 1, and should be 2"),
        (lambda u: sw.evolve(heat, u, u), "of which there are 2"),
        (lambda u: sw.evolve(u, heat), "cannot be used"),
        (lambda u: sw.evolve(3, u), "give a function first"),
        (lambda u: sw.evolve(heat), "no field"),
        (lambda u: sw.evolve(heat, "u.npy"), "spillway.open"),
        (lambda u: sw.evolve(heat, 1.0), "single number"),
        (lambda u: sw.evolve(lambda u, v: (u, v), u, u[0]), "field 2 has the shape"),
        (lambda u: sw.evolve(heat, u, steps=-1), "0 or more"),
        (lambda u: sw.evolve(heat, u, steps=1.5), "whole number"),
        (lambda u: sw.evolve(heat, u, every=0), "at least 1"),
        (lambda u: sw.evolve(heat, u, reach=10**9), "from 0 to 65536"),
        (lambda u: sw.evolve(heat, u, reach=60000), "lower the reach"),
        (lambda u: sw.evolve(heat, u, boundary="walls"), "did you mean 'wall'"),
        (lambda u: sw.evolve(heat, u, boundary=["wall"] * 3), "3 entries, and the fields have 2 axes"),
        (lambda u: sw.map_blocks(lambda u: u.sum(1), u), "one value for each cell"),
        (lambda u: sw.map_blocks(lambda u: (u, u), u), "dtype= a tuple"),
        (lambda u: sw.map_blocks(np.sqrt, u, dtype=int), "with dtype="),
        (lambda u: sw.map_blocks(np.sqrt, u, dtype=complex), "complex128"),
    ],
)
def test_a_mistake_is_named(make, message):
    with pytest.raises(sw.InputError, match=message):
        np.asarray(make(field(6, 5)))


def test_missing_integers_are_not_made_up(spillway):
    with netCDF4.Dataset("n.nc", "w") as file:
        file.createVariable("n", "i2", file.createDimension("x", 3).name)[::2] = [1, 3]
    with pytest.raises(sw.InputError, match=r"multiply it by 1\.0"):
        sw.map_blocks(np.negative, sw.open("n.nc:n")).save("out.npy")
    np.testing.assert_array_equal(sw.map_blocks(np.negative, sw.open("n.nc:n") * 1.0), [-1, np.nan, -3])


def beyond_its_memory(u):
    """As compiled code without checks would read. It does so only where that is safe, in a part of a larger array."""
    shifted = (
        np.lib.stride_tricks.as_strided(u[3:], (len(u) - 2, u.shape[1]), u.strides) if u.base is not None else u[2:]
    )
    return shifted[:, 1:-1]


@pytest.mark.parametrize(
    "rule",
    [
        lambda u: np.roll(u, 2, 0)[1:-1, 1:-1],
        lambda u: np.roll(u, -3, 0)[1:-1, 1:-1],
        lambda u: (u + 0.1 * np.roll(u, 2, 1))[1:-1, 1:-1],
        lambda u: (u + 0.1 * np.roll(u, -5, 1))[1:-1, 1:-1],
        lambda u: u[1:-1, 1:-1] - u[1:-1, 1:-1].mean(),
        lambda u: u[1:-1, 1:-1] / (1 + u.max()),
        lambda u: np.vstack([np.ones((1, 64)), u[2:-1, 1:-1]]),
        beyond_its_memory,
    ],
)
def test_a_rule_that_wraps_round_or_leaves_its_block_is_an_error(rule):
    start = np.zeros((900, 64))
    start[700:] = np.random.default_rng(0).random((200, 64))
    with pytest.raises(sw.InputError, match="further than its reach"):
        sw.evolve(rule, start, steps=2, boundary="wall").read()


def test_a_function_of_blocks_is_checked_too_unless_that_is_not_wanted():
    values = np.random.default_rng(0).random((40, 3))
    with pytest.raises(sw.InputError, match="where blocks are cut"):
        sw.map_blocks(lambda block: block - block.mean(0), values).read()
    np.testing.assert_array_equal(sw.map_blocks(lambda b: b - b.mean(0), values, check=False), values - values.mean(0))


def test_a_rule_may_use_whole_lines_transforms_and_random_numbers():
    start = np.random.default_rng(0).random((40, 30))
    level = np.asarray(sw.evolve(lambda u: u[1:-1, 1:-1] - u[1:-1, 1:-1].mean(1, keepdims=True), start))
    np.testing.assert_allclose(level, start - start.mean(1, keepdims=True), atol=1e-15)
    draw = np.random.default_rng(1).random
    noise = np.asarray(sw.evolve(lambda u: u[1:-1, 1:-1] + draw(u[1:-1, 1:-1].shape), start)) - start
    assert 0.4 < noise.mean() < 0.6
    for _ in range(40):
        assert sw.evolve(lambda u: u[1:-1] + (draw(len(u) - 2) < 0.02), start[0]).read().min() >= start[0].min()
    rounded = sw.evolve(lambda u: np.fft.ifft2(np.fft.fft2(u)).real[1:-1, 1:-1], start.astype("f4"))
    np.testing.assert_allclose(rounded, start, atol=1e-6)
