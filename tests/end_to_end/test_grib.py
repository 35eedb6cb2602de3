"""GRIB is read as cfgrib reads it."""

import itertools
import zipfile
from pathlib import Path

import cfgrib
import eccodes
import numpy as np
import pytest
import spillway as sw
import xarray as xr
from test_budgets import ALLOWANCE, peak_mib

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")

GLOBE = dict(
    Ni=12,
    Nj=7,
    latitudeOfFirstGridPointInDegrees=90,
    latitudeOfLastGridPointInDegrees=-90,
    longitudeOfFirstGridPointInDegrees=0,
    longitudeOfLastGridPointInDegrees=330,
    iDirectionIncrementInDegrees=30,
    jDirectionIncrementInDegrees=30,
)
SEEDS = itertools.count()


def message(sample="regular_ll_pl_grib2", values=None, gaps=False, **keys):
    handle = eccodes.codes_grib_new_from_samples(sample)
    keys = (GLOBE if sample.startswith("regular_ll") else {}) | {"dataDate": 20200229} | keys
    packing = keys.pop("packingType", None)
    for key, value in keys.items():
        eccodes.codes_set(handle, key, value)
    if values is None:
        count = keys["Ni"] * keys["Nj"] if "Ni" in keys else eccodes.codes_get_size(handle, "values")
        values = np.random.default_rng(next(SEEDS)).normal(280, 9, count)
    if gaps:
        eccodes.codes_set(handle, "bitmapPresent", 1)
        values[::5] = eccodes.codes_get(handle, "missingValue")
    eccodes.codes_set(handle, "bitsPerValue", 16)
    eccodes.codes_set_values(handle, values)
    if packing:
        eccodes.codes_set(handle, "packingType", packing)
    made = eccodes.codes_get_message(handle)
    eccodes.codes_release(handle)
    return made


def write(*messages, path="a.grib"):
    Path(path).write_bytes(b"".join(messages))
    return path


def reference(path="a.grib", **settings):
    return xr.load_dataset(path, engine="cfgrib", indexpath="", **settings)


def check_against_cfgrib(spillway, path):
    spillway.summary("convert", path, "out.nc")
    found, expected = xr.load_dataset("out.nc", decode_timedelta=True), reference(path)
    xr.testing.assert_equal(found, expected)
    for name, variable in expected.variables.items():
        assert found[name].dtype.kind == variable.dtype.kind
        # ecCodes words this one differently from one version to the next.
        for attributes in (found[name].attrs, variable.attrs):
            attributes.pop("GRIB_gridDefinitionDescription", None)
        np.testing.assert_equal(found[name].attrs, variable.attrs)
    assert found.attrs | {"history": ""} == expected.attrs | {"history": ""}


def refusal(spillway, *words):
    done = spillway.run(*words)
    assert done.returncode == 2, done.stderr
    assert "ECCODES" not in done.stderr
    return done.stderr


@pytest.mark.parametrize("name", ["era5-levels-members", "pl_regular_ll"])
def test_real_files_agree_with_cfgrib(spillway, shared, name):
    check_against_cfgrib(spillway, shared / f"data/weather/{name}.grib")


@pytest.mark.parametrize("edition", [1, 2])
def test_fields_in_any_order_and_with_gaps_are_stacked(spillway, edition):
    template = {"productDefinitionTemplateNumber": 1} if edition == 2 else {}
    made = [
        message(
            f"regular_ll_pl_grib{edition}",
            gaps=level == 850,
            **template,
            **dict(shortName=name, number=number, dataTime=time, stepRange=step, level=level),
        )
        for name, number, time, step, level in itertools.product("tu", (0, 3), (0, 1230), (0, 6), (500, 850))
    ]
    del made[5]
    np.random.default_rng(0).shuffle(made)
    check_against_cfgrib(spillway, write(b"HTXA50 KWBC\r\r\n", b"\0\0\0".join(made), bytes(300)))


GRIDS = {
    "Gaussian": dict(sample="regular_gg_sfc_grib1"),
    "reduced": dict(sample="reduced_gg_pl_32_grib2"),
    "rotated": dict(sample="rotated_ll_sfc_grib1"),
    "stereographic": dict(sample="polar_stereographic_pl_grib2"),
    "from the date line": dict(longitudeOfFirstGridPointInDegrees=180, longitudeOfLastGridPointInDegrees=150),
    "from the south": dict(
        jScansPositively=1, latitudeOfFirstGridPointInDegrees=-90, latitudeOfLastGridPointInDegrees=90
    ),
    "to and fro": dict(alternativeRowScanning=1),
    "JPEG 2000": dict(packingType="grid_jpeg"),
    "CCSDS": dict(packingType="grid_ccsds", gaps=True),
    "complex packing": dict(packingType="grid_complex_spatial_differencing"),
    "second order": dict(sample="regular_ll_pl_grib1", packingType="grid_second_order"),
}


@pytest.mark.parametrize("kind", GRIDS)
def test_grids_and_packings_agree_with_cfgrib(spillway, kind):
    write(*(message(dataTime=time, **GRIDS[kind]) for time in (0, 600)))
    spillway.summary("convert", "a.grib", "out.nc")
    found, expected = xr.load_dataset("out.nc", decode_timedelta=True), reference()
    xr.testing.assert_allclose(found, expected, rtol=0, atol=1e-5)  # Versions of ecCodes round the places differently.


def test_values_stay_at_their_places_however_the_grid_is_scanned(spillway):
    """cfgrib takes every regular grid to be scanned in rows, from the west."""
    lat, lon = np.meshgrid(np.arange(90, -91, -30), np.arange(330, -1, -30))
    west = dict(iScansNegatively=1, longitudeOfFirstGridPointInDegrees=330, longitudeOfLastGridPointInDegrees=0)
    write(message(values=(lat + lon / 30).ravel(), jPointsAreConsecutive=1, **west))
    spillway.summary("convert", "a.grib", "out.nc")
    found = xr.load_dataset("out.nc").t
    np.testing.assert_allclose(found - found.latitude - found.longitude / 30, 0, atol=0.01)


def test_steps_may_be_minutes(spillway):
    write(*(message(indicatorOfUnitOfTimeRange=0, forecastTime=minutes) for minutes in (0, 15, 60, 100)))
    spillway.summary("convert", "a.grib", "out.nc")
    found = xr.load_dataset("out.nc")
    assert ((found.valid_time - found.time) / np.timedelta64(1, "m")).values.tolist() == [0, 15, 60, 100]


def sections_of(whole):
    sections, rest = {}, whole[16:-4]
    while rest:
        length = int.from_bytes(rest[:4], "big")
        sections[rest[4]], rest = rest[:length], rest[length:]
    return sections


def test_a_message_may_hold_several_fields_with_one_bitmap(spillway):
    u, v = (message(shortName=name, gaps=True) for name in "uv")
    second = sections_of(v)
    body = u[16:-4] + second[4] + second[5] + b"\0\0\0\6\6\xfe" + second[7] + b"7777"
    write(u[:8], (16 + len(body)).to_bytes(8, "big"), body)
    expected = reference(write(u, v, path="apart.grib"))
    for name in "uv":
        np.testing.assert_array_equal(sw.open(f"a.grib:{name}"), expected[name])


def test_a_long_message_of_edition_1_is_read_within_the_budget(spillway):
    fine = dict(Ni=3600, Nj=1201, iDirectionIncrementInDegrees=0.1, jDirectionIncrementInDegrees=0.15)
    values = np.arange(3600 * 1201.0) % 60000
    made = message("regular_ll_pl_grib1", values, longitudeOfLastGridPointInDegrees=359.9, **fine)
    assert len(made) > 1 << 23
    write(made, message(shortName="u"))
    job = ["compute", "max(a, 1)", "a=a.grib:t2m", "--out", "ends.npy", "--ram", "256M", "--device", "cpu"]
    assert peak_mib(spillway.binary, *job) <= 256 + ALLOWANCE
    np.testing.assert_array_equal(np.load("ends.npy"), values.reshape(1201, 3600).max(1))


def test_variables_whose_coordinates_differ_are_in_groups(spillway):
    near_ground = [message("regular_ll_sfc_grib2", shortName=name) for name in ("2t", "10u", "10v")]
    write(*near_ground, message(level=500), message(level=850), message("regular_ll_sfc_grib2", shortName="t"))
    spillway.summary("convert", "a.grib", "out.zarr")
    tree = xr.open_datatree("out.zarr", engine="zarr", decode_timedelta=True)
    ours = [array for node in tree.leaves for array in node.data_vars.values()]
    theirs = [array for one in cfgrib.open_datasets("a.grib", indexpath="") for array in one.data_vars.values()]
    assert len(ours) == len(theirs) == 5
    assert all(any(array.equals(other) for other in ours) for array in theirs)
    np.testing.assert_array_equal(sw.open("a.grib:u10"), reference(filter_by_keys={"shortName": "10u"}).u10)
    assert "isobaricInhPa/t" in refusal(spillway, "stats", "a.grib:t")
    assert sw.open("a.grib:isobaricInhPa/t").shape == (2, 7, 12)


def test_a_repeated_field_is_not_lost(spillway):
    first, again = message(), message()
    write(first, again)
    np.testing.assert_array_equal(sw.open("a.grib:t"), reference().t)
    np.testing.assert_array_equal(sw.open("a.grib:repeat1/t"), reference(write(again, path="b.grib")).t)


def test_patterns_archives_and_training_read_it(spillway):
    days = [[message(dataDate=20200101 + day, dataTime=100 * hour) for hour in range(4)] for day in range(10)]
    for day, messages in enumerate(days):
        write(*messages, path=f"day{9 - day}.grib2")
    expected = reference(write(*itertools.chain(*days))).t
    spillway.summary("convert", "day*.grib2:t", "t.npy", "--sel", "time=2020-01-02:2020-01-10,lat=30")
    np.testing.assert_array_equal(np.load("t.npy"), expected.sel(time=slice("2020-01-02", None), latitude=30))
    with zipfile.ZipFile("download.zip", "w") as archive:
        archive.write("a.grib")
    np.testing.assert_array_equal(sw.open("download.zip"), expected)
    np.savez("plain.npz", x=expected, y=np.arange(40) % 2)
    for source, out in [("a.grib", "run"), ("plain.npz:x", "plain")]:
        spillway.summary("train", "--x", source, "--y", "plain.npz:y", "--model", "mlp:3", "--epochs", 1, "--out", out)
    assert Path("run/model.safetensors").read_bytes() == Path("plain/model.safetensors").read_bytes()


FAULTS = {
    "cut in the values": (lambda one: one + one[:-9], "truncated"),
    "cut in the signature": (lambda one: one + one[:6], "truncated"),
    "no end": (lambda one: one[:-4] + b"0000" + one, "do not add up"),
    "no start": (lambda one: one + b"XXXX" + one[4:] + one, "has no start"),
    "no such date": (lambda one: one.replace(b"\x02\x1d", b"\x02\x1f", 1), "has the date"),
}


@pytest.mark.parametrize("edition", [1, 2])
@pytest.mark.parametrize("fault", FAULTS)
def test_a_broken_file_gets_one_message(spillway, fault, edition):
    spoil, cause = FAULTS[fault]
    write(spoil(message(f"regular_ll_pl_grib{edition}")))
    assert cause in refusal(spillway, "stats", "a.grib")


def test_only_a_job_that_reads_grib_loads_eccodes(spillway, monkeypatch):
    np.save("a.npy", np.ones(3))
    write(message())
    monkeypatch.setenv("LD_DEBUG", "files")
    assert ["libeccodes" in spillway.run("info", name).stderr for name in ("a.npy", "a.grib")] == [False, True]
