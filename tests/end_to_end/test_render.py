import shutil
import subprocess
from pathlib import Path

import h5py
import numpy as np
import pytest
import xarray as xr
from PIL import Image


def place_of(picture, is_wanted):
    """Where such pixels lie in the plot, as shares of its width from the left and of its height from the top."""
    pixels = np.asarray(Image.open(picture).convert("RGB")).astype(int)
    dark = pixels.max(axis=2) < 40
    top, bottom = np.nonzero(dark.mean(axis=1) > 0.7)[0][[0, -1]]
    left, right = np.nonzero(dark[top:bottom].all(axis=0))[0][:2]
    rows, columns = np.nonzero(is_wanted(*pixels[top:bottom, left:right].transpose(2, 0, 1)))
    return columns.mean() / (right - left), rows.mean() / (bottom - top)


def is_red(red, _, blue):
    return red > blue + 40


def is_blue(red, _, blue):
    return blue > red + 40


@pytest.mark.parametrize("arrange", [lambda x: x, lambda x: x[::-1], lambda x: x.T, lambda x: x[:, ::-1]])
def test_a_map_has_north_up_however_it_is_stored(spillway, arrange):
    field = xr.DataArray(np.zeros((90, 180)), {"lat": np.arange(-89, 90, 2), "lon": np.arange(1, 360, 2)}, name="t")
    field.loc[40:50, 260:280] = 3
    field.loc[-50:-40, 80:100] = -3
    arrange(field).to_netcdf("in.nc")
    assert spillway.summary("render", "in.nc", "--out", "map.png")["result"]["colormap"] == "diverging"
    assert place_of("map.png", is_red) == pytest.approx((0.75, 0.25), abs=0.01)
    assert place_of("map.png", is_blue) == pytest.approx((0.25, 0.75), abs=0.01)


def as_scales(field):
    with h5py.File("in.h5", "w") as file:
        values = file.create_dataset("g/t", data=field.values)
        for axis, name in enumerate(field.dims):
            file[f"axes/{name}"] = field[name].values
            file[f"axes/{name}"].make_scale(name)
            values.dims[axis].attach_scale(file[f"axes/{name}"])


def along_other_axes(field):
    return field.rename(lat="j", lon="i").drop_vars(["j", "i"])


def with_auxiliary(field):
    places = {"lat": ("j", field.lat.values), "lon": ("i", field.lon.values)}
    along_other_axes(field).assign_coords(places).to_netcdf("in.nc", group="g")


def curvilinear(field):
    lat, lon = (along_other_axes(places) for places in xr.broadcast(field.lat, field.lon))
    along_other_axes(field).assign_coords(lat=lat, lon=lon).to_netcdf("in.nc", group="g")


def as_depths(field):
    depths = field.rename(lat="d").assign_coords(d=("d", 90 - field.lat.values, {"positive": "down"}))
    depths.T.to_netcdf("in.nc", group="g")


@pytest.mark.parametrize(
    "write", [lambda field: field.to_netcdf("in.nc", group="g"), as_scales, with_auxiliary, curvilinear, as_depths]
)
def test_coordinates_are_found_wherever_they_are(spillway, write):
    field = xr.DataArray(np.zeros((90, 180)), {"lat": np.arange(89, -90, -2), "lon": np.arange(359, 0, -2)}, name="t")
    field.loc[50:40, 280:260] = -3
    field[0, 0] = 3
    write(field)
    spillway.summary("render", f"{next(Path().glob('in.*'))}:g/t", "--out", "map.png")
    assert place_of("map.png", is_blue) == pytest.approx((0.75, 0.25), abs=0.01)


def test_frames_and_slices_are_chosen_by_meaning(spillway):
    axes = {
        "time": ("time", [57, 58, 59], {"units": "days since 2001-01-01", "calendar": "360_day"}),
        "step": ("step", [0, 12], {"units": "hours"}),
        "plev": ("plev", [85000, 50000, 25000], {"units": "Pa"}),
        "lat": [-10, 10],
        "lon": [0, 90, 180, 270],
    }
    values = np.arange(144.0).reshape(3, 2, 3, 2, 4)
    xr.DataArray(values, axes, list(axes), "t").to_netcdf("in.nc")
    job = ["render", "in.nc", "--force", "--out", "t.png", "--time", "2001-02-29T12"]
    for choice, part in [
        ([], values[1, 1, 1]),
        (["--slice", "level=250"], values[1, 1, 2]),
        (["--slice", "plev=85kPa"], values[1, 1, 0]),
        (["--slice", "lon=-80"], values[1, 1, ..., 3]),
    ]:
        result = spillway.summary(*job, *choice)["result"]
        assert (result["min"], result["max"]) == (part.min(), part.max())
    assert "from -10 to 10" in spillway.run(*job, "--slice", "lat=25").stderr
    assert spillway.run(*job, "--slice", "plev=700").returncode == 2


def test_the_budget_does_not_change_a_picture(spillway):
    field = xr.DataArray(np.random.default_rng(0).random((700, 900)), dims=["y", "x"], name="a")
    field.to_netcdf("in.nc", encoding={"a": {"chunksizes": (500, 400)}})
    job = ["render", "in.nc", "--width", 320, "--force", "--out", "a.png"]
    least = spillway.run(*job, "--ram", "100KiB").stderr.split()[-1]
    assert spillway.summary(*job, "--ram", least)["result"] == spillway.summary(*job)["result"]


def test_longitudes_may_start_again_on_the_way(spillway):
    field = xr.DataArray(np.zeros((90, 180)), {"lat": np.arange(-89, 90, 2), "lon": np.arange(1, 360, 2)}, name="t")
    field.loc[40:50, 260:280] = -3
    field.assign_coords(lon=(field.lon + 180) % 360 - 180).to_netcdf("in.nc")
    spillway.summary("render", "in.nc", "--out", "map.png")
    assert place_of("map.png", is_blue) == pytest.approx((0.75, 0.25), abs=0.01)


def test_slices_of_a_volume(spillway):
    spillway.summary("simulate", "thermal", "--grid", "40x20x20", "--steps", 1, "--out", "in.nc")
    field = ["render", "in.nc:theta_perturbation", "--colormap", "diverging", "--force", "--out", "cut.png"]
    spillway.summary(*field)
    assert place_of("cut.png", is_red) == pytest.approx((0.5, 0.8), abs=0.01)
    spillway.summary(*field, "--slice", "z=2000")
    assert place_of("cut.png", is_red) == pytest.approx((0.5, 0.5), abs=0.01)
    assert spillway.summary(*field, "--slice", "z=9000", "--time", 0)["result"]["max"] == 0
    assert spillway.summary("render", "in.nc:density", "--out", "density.png")["result"]["colormap"] == "sequential"


def test_a_field_larger_than_the_budget_is_averaged_as_it_is_read(spillway):
    values = np.tile(np.float32([0, 2]), (2000, 2100))
    values[500:1500, 1000:3000] = np.nan
    xr.DataArray(values, dims=["y", "x"], name="a").to_netcdf("in.nc")
    summary = spillway.summary("render", "in.nc", "--width", 550, "--ram", "4MiB", "--out", "a.png")
    assert summary["memory"]["disk_read"] > 8 * summary["memory"]["ram_peak"]
    assert (summary["result"]["min"] + summary["result"]["max"]) / 2 == pytest.approx(1, abs=0.1)
    assert summary["result"]["max"] < 1.5


@pytest.fixture
def film(spillway):
    spillway.summary("simulate", "density-current", "--grid", "64x16", "--every", 300, "--out", "in.nc")
    return "in.nc:w"


def test_a_gif_has_every_frame(spillway, film):
    spillway.summary("render", film, "--fps", 5, "--out", "w.gif")
    spillway.summary("render", film, "--time", "2000-01-01T00:15", "--range", "-20:20", "--out", "last.png")
    spillway.summary("render", film, "--range", "-20:20", "--out", "fixed.gif")
    gif = Image.open("w.gif")
    assert (gif.n_frames, gif.info["duration"], gif.info["loop"]) == (4, 200, 0)
    fixed = Image.open("fixed.gif")
    fixed.seek(3)
    np.testing.assert_array_equal(fixed.convert("RGB"), Image.open("last.png").convert("RGB"))


@pytest.mark.skipif(not shutil.which("ffprobe"), reason="ffmpeg is not installed")
def test_an_mp4_has_every_frame(spillway, film):
    spillway.summary("render", film, "--out", "w.mp4")
    probe = ["ffprobe", "-v", "error", "-show_entries", "stream=nb_frames", "-of", "csv=p=0", "w.mp4"]
    assert int(subprocess.check_output(probe)) == 4


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        (["in.nc:ww", "-o", "a.png"], "theta_perturbation, u, w and density"),
        (["in.nc:w", "-o", "a.jpg"], ".png, .gif or .mp4"),
        (["in.nc:w", "-o", "a.mp4"], "needs ffmpeg"),
        (["in.nc:w", "-o", "a.png", "--slice", "z=9000"], "from 200 to 6200"),
        (["in.nc:w", "-o", "a.png", "--time", 4], "from 0 to 3"),
    ],
)
def test_mistakes_are_refused(spillway, film, options, advice):
    done = spillway.run("render", *options, env={"PATH": "/nonexistent"})
    assert (done.returncode, advice in done.stderr) == (2, True), done.stderr
    assert sorted(Path().iterdir()) == [Path("in.nc"), Path("in.nc.checkpoint")]


@pytest.mark.parametrize("width", [500, 960])
def test_dates_beside_a_section_are_not_cut_off(spillway, width):
    axes = {"time": xr.date_range("2020", periods=366), "lon": np.arange(0, 360, 10)}
    xr.DataArray(np.random.default_rng(0).random((366, 36)), axes, name="t").to_netcdf("in.nc")
    spillway.summary("render", "in.nc", "--width", width, "--out", "section.png")
    is_inked = np.asarray(Image.open("section.png").convert("L")).min(axis=0) < 250
    assert 0 < is_inked.argmax() < 10
