"""render's maps, lines and titles."""

from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from PIL import Image
from test_render import is_blue, is_red, place_of

# Capes, as longitude and latitude, and places far from any coast.
CAPES = [(20.0, -34.8), (77.5, 8.1), (-109.9, 22.9), (51.3, 11.8), (-17.5, 14.7), (142.5, -10.7)]
OPEN = [(-140, -20), (10, 22), (80, -25), (-40, 22)]


def globe(lon=None, step=2):
    lat = np.arange(90.0, -91, -step)
    lon = np.arange(0.0, 360, step) if lon is None else lon
    return xr.DataArray(np.zeros((len(lat), len(lon))), {"lat": lat, "lon": lon}, name="t")


def bump(lon, lat, at):
    """It is 1 at a place, and falls off within a few degrees."""
    return np.exp(-(((lon - at[0] + 180) % 360 - 180) ** 2 * np.cos(np.radians(at[1])) ** 2 + (lat - at[1]) ** 2) / 6)


def draw(spillway, *options, field="in.nc", out="map.png"):
    return spillway.summary("render", field, *options, "--force", "--out", out)["result"]


def pixels_of(picture="map.png"):
    return np.asarray(Image.open(picture).convert("RGB")).astype(int)


def plot_of(picture="map.png"):
    """The pixels within the frame."""
    pixels = pixels_of(picture)
    dark = pixels.max(axis=2) < 40
    top, bottom = np.nonzero(dark.mean(axis=1) > 0.7)[0][[0, -1]]
    left, right = np.nonzero(dark[top:bottom].all(axis=0))[0][:2]
    return pixels[top + 1 : bottom, left + 1 : right]


def is_inked(pixels, x, y, reach=3):
    return pixels[round(y) - reach : round(y) + reach, round(x) - reach : round(x) + reach].max(axis=2).min() < 110


def centre_of(pixels, is_wanted):
    rows, columns = np.nonzero(is_wanted(*pixels.transpose(2, 0, 1)))
    return columns.mean() + 0.5, rows.mean() + 0.5


@pytest.mark.parametrize(("west", "out"), [(0, "map.png"), (-180, "map.png"), (20, "map.gif")])
def test_coasts_lie_where_they_belong(spillway, west, out):
    globe(np.arange(west + 1.0, west + 360, 2)).to_netcdf("in.nc")
    assert draw(spillway, out=out)["kind"] == "map"
    plot = plot_of(out)
    height, width, _ = plot.shape
    places = [place for place in CAPES + OPEN if place[0] != west]
    inked = [(x, y) for x, y in places if is_inked(plot, (x - west) % 360 / 360 * width, (90 - y) / 180 * height)]
    assert inked == [cape for cape in CAPES if cape in places]


def test_an_idealised_planet_has_no_coasts(spillway):
    spillway.summary("simulate", "galewsky", "--resolution", 6, "--steps", 1, "--out", "in.nc")
    for options, has_coasts in [([], False), (["--coastlines", "on"], True)]:
        draw(spillway, "--range", "-1000:1000", *options, field="in.nc:v")
        assert (plot_of().max(axis=2).min() < 110) == has_coasts


@pytest.mark.parametrize("west", [0, -180])
@pytest.mark.parametrize("order", [{}, {"lat": slice(None, None, -1)}, {"lon": slice(None, None, -1)}])
@pytest.mark.parametrize(("region", "left"), [("lon=-40:40", -40), ("lon=140:220", 140)])
def test_a_region_may_cross_the_seam(spillway, west, order, region, left):
    field = globe(np.arange(west, west + 360.0, 2))
    field += bump(field.lon, field.lat, (left + 20, 60)) - bump(field.lon, field.lat, (left + 60, 40))
    field += 9 * bump(field.lon, field.lat, (left + 130, 50))
    field.isel(order).to_netcdf("in.nc")
    result = draw(spillway, "--sel", "lat=30:70", "--sel", region, "--coastlines", "off", "--width", 480)
    assert (result["min"], result["max"]) == pytest.approx((-1, 1))
    assert place_of("map.png", is_red) == pytest.approx((0.25, 0.25), abs=0.01)
    assert place_of("map.png", is_blue) == pytest.approx((0.75, 0.75), abs=0.01)


@pytest.mark.parametrize("step", [1, -1])
def test_a_region_may_be_stored_in_two_parts(spillway, step):
    field = globe(np.r_[0.0:41:2, 320:360:2]).sel(lat=slice(70, 30))
    field += bump(field.lon, field.lat, (-20, 60)) - bump(field.lon, field.lat, (20, 40))
    field[:, ::step].to_netcdf("in.nc")
    draw(spillway, "--coastlines", "off", "--width", 480)
    assert place_of("map.png", is_red) == pytest.approx((0.25, 0.25), abs=0.01)
    assert place_of("map.png", is_blue) == pytest.approx((0.75, 0.75), abs=0.01)


@pytest.mark.parametrize(("pole", "centre"), [(1, 0), (-1, 0), (1, -90)])
def test_a_polar_view_is_stereographic(spillway, pole, centre):
    field = globe(step=1)
    field += 9 * bump(field.lon, field.lat, (0, 0)) - bump(field.lon, field.lat, (359, 50 * pole))
    field.to_netcdf("in.nc")
    view = ["--projection", "north-polar" if pole > 0 else "south-polar", "--central-longitude", centre]
    assert draw(spillway, *view, "--range", "-1:1")["max"] < 1e-6
    pixels = pixels_of()[:, :840]  # Without the colour bar.
    rows, columns = np.nonzero((pixels == 247).all(axis=2)[60:-70, 110:-10])
    middle = np.array([110 + (columns.min() + columns.max() + 1) / 2, 60 + (rows.min() + rows.max() + 1) / 2])
    painted = np.nonzero((pixels[round(middle[1]) + 5] == 247).all(axis=1))[0]
    radius = (painted.max() - painted.min()) / 2 + 1

    def where(lon, lat):
        turn = np.radians(lon - centre)
        distance = np.tan(np.radians(90 - pole * lat) / 2) / np.tan(np.radians(35))
        return middle + radius * distance * np.array([np.sin(turn), pole * np.cos(turn)])

    assert centre_of(pixels, is_blue) == pytest.approx(where(359, 50 * pole), abs=3)
    assert is_inked(pixels, *where(*CAPES[2 if pole > 0 else 0]), reach=4)


def rotated_grid():
    """EURO-CORDEX's pole. The true places follow from the rotated ones by spherical trigonometry."""
    rlat, rlon = np.arange(-20, 20.1, 0.25), np.arange(-25, 20.1, 0.25)
    x, y = np.meshgrid(np.radians(rlon), np.radians(rlat))
    sine, cosine = np.sin(np.radians(39.25)), np.cos(np.radians(39.25))
    lat = np.degrees(np.arcsin(sine * np.sin(y) + cosine * np.cos(y) * np.cos(x)))
    lon = 18 + np.degrees(np.arctan2(np.cos(y) * np.sin(x), sine * np.cos(y) * np.cos(x) - cosine * np.sin(y)))
    return xr.Dataset(
        coords={"rlat": rlat, "rlon": rlon, "lat": (("rlat", "rlon"), lat), "lon": (("rlat", "rlon"), lon)}
    )


@pytest.mark.parametrize("described_by", ["its pole", "its places"])
def test_a_rotated_grid_is_placed_on_the_earth(spillway, described_by):
    grid = rotated_grid()
    cape, sea = (-9.0, 37.0), (-15, 50)
    grid["t"] = 1e3 * grid.lat + grid.lon
    grid["spots"] = bump(grid.lon, grid.lat, cape) - bump(grid.lon, grid.lat, sea)
    stored = grid.drop_vars(["rlat", "rlon"]).rename(rlat="j", rlon="i")
    if described_by == "its pole":
        pole = {"grid_north_pole_latitude": 39.25, "grid_north_pole_longitude": -162.0}
        stored = grid.drop_vars(["lat", "lon"])
        stored.t.attrs = stored.spots.attrs = {"grid_mapping": "pole"}
        stored["pole"] = ((), 0, pole | {"grid_mapping_name": "rotated_latitude_longitude"})
    stored.assign(t=stored.t.expand_dims(year=[2001, 2002])).to_netcdf("in.nc")

    draw(spillway, "--coastlines", "off", "--range", "-1:1", field="in.nc:spots", out="bare.png")
    draw(spillway, "--range", "-100:100", field="in.nc:spots")
    strong = [
        centre_of(plot_of("bare.png"), lambda r, g, b, s=sign: (g < 30 + 25 * (1 - s)) & (s * (r - b) > 0))
        for sign in (1, -1)
    ]
    assert [is_inked(plot_of(), *spot, reach=5) for spot in strong] == [True, False]

    point = draw(spillway, "--sel", "lat=48.2,lon=16.4", field="in.nc:t")
    nearest = grid.t.isel(bump(grid.lon, grid.lat, (16.4, 48.2)).argmax(...))
    assert (point["kind"], point["max"]) == ("line", pytest.approx(float(nearest), abs=1e-6))
    inside = (abs(grid.lat - 46) <= 4) & (abs(grid.lon - 5) <= 10)
    block = grid.t[inside.any("rlon"), inside.any("rlat")]
    region = draw(spillway, "--sel", "lat=42N:50N,lon=355:15", field="in.nc:t")
    assert (region["min"], region["max"]) == pytest.approx((float(block.min()), float(block.max())), abs=1e-6)
    for outside in ("lat=-40,lon=10", "lat=-40:-30", "lat=50"):
        assert spillway.run("render", "in.nc:t", "--sel", outside, "--out", "none.png").returncode == 2


@pytest.fixture
def archive(spillway):
    """Two years in a file each."""
    axes = {"time": xr.date_range("2001-01-01", "2002-12-31", calendar="noleap", use_cftime=True)}
    axes |= {"plev": ("plev", [85000.0, 50000], {"units": "Pa"}), "lat": [60.0, 50, 40], "lon": [0.0, 10, 20, 350]}
    values = np.random.default_rng(0).normal(280, 5, (730, 2, 3, 4))
    field = xr.DataArray(values, axes, list(axes), "t", {"standard_name": "air_temperature", "units": "K"}).sortby(
        "lon"
    )
    Path("years").mkdir()
    for year, part in field.groupby("time.year"):
        part.to_netcdf(f"years/{year}.nc")
    return field


def test_a_pattern_gives_maps_films_and_lines(spillway, archive):
    def seen(*options, out="map.png"):
        result = draw(spillway, "--width", 320, *options, field="years/*.nc:t", out=out)
        return [result[key] for key in ("kind", "frames", "title", "time", "min", "max")]

    day = archive.sel(plev=85000, time="2002-03-04")
    title = "Air temperature at 850 hPa"
    assert seen("--sel", "level=850,time=2002-03-04") == ["map", 1, title, "2002-03-04", day.min(), day.max()]
    days = archive.sel(plev=85000, time=slice("2001-12-30", "2002-01-02"))
    film = seen("--sel", "level=850,time=2001-12-30:2002-01-02", out="film.gif")
    assert film == ["map", 4, title, "2002-01-02", days.min(), days.max()]
    series = archive.sel(plev=85000, lat=50, lon=350)
    line = ["line", 1, title + ", 50°N, 10°W", "", series.min(), series.max()]
    assert seen("--sel", "level=850,lat=52,lon=-9") == line
    assert seen("--sel", "level=900,lat=52,lon=-9", "--nearest") == line
    assert seen("--sel", "level=850,lon=10")[:4] == ["section", 1, title + ", 10°E", ""]


@pytest.mark.parametrize(
    ("axis", "value", "caption", "last"),
    [
        ("month", 7, "July", "December"),
        ("season", "JJA", "JJA", "SON"),
        ("year", 2001, "year 2001", "year 2002"),
        ("dayofyear", 45, "day 45 of the year", "day 365 of the year"),
        ("hour", 0, "hour 0", "hour 0"),
        ("quantile", 0.9, "quantile 0.9", "quantile 0.99"),
    ],
)
def test_groups_and_quantiles_are_named_in_the_title(spillway, archive, axis, value, caption, last):
    level = archive.sel(plev=85000)
    with xr.set_options(keep_attrs=True):
        result = (
            level.quantile([0.1, 0.9, 0.99], "time") if axis == "quantile" else level.groupby(f"time.{axis}").mean()
        )
    result["plev"] = level.plev  # xarray's quantile drops it.
    result.to_netcdf("in.nc")
    chosen = result.sel({axis: value})
    chosen.to_netcdf("one.nc")
    for drawn in (
        draw(spillway, "--width", 320, "--sel", f"{axis}={value}"),
        draw(spillway, "--width", 320, field="one.nc"),
    ):
        assert (drawn["title"], drawn["time"], drawn["max"]) == ("Air temperature at 850 hPa", caption, chosen.max())
    film = draw(spillway, "--width", 320, "--coastlines", "off", out="film.gif")
    assert (film["frames"], film["time"]) == (result.sizes[axis], last)


def test_seasons_follow_the_year(spillway):
    xr.DataArray([0.0, 2, 1, 3], {"season": ["DJF", "JJA", "MAM", "SON"]}, name="t").to_netcdf("in.nc")
    draw(spillway)
    rows, columns = np.nonzero(is_blue(*plot_of().transpose(2, 0, 1)))
    assert np.corrcoef(rows, columns)[0, 1] < -0.999


def test_a_long_line_keeps_its_peaks_and_its_gaps(spillway):
    hours = np.r_[0:100_000, 300_000:400_000]
    values = np.zeros(len(hours))
    values[[50_001, 150_001]] = 8, -8
    values[80_000:100_001] = np.nan
    time = ("time", hours, {"units": "hours since 1950-01-01"})
    xr.DataArray(values, {"time": time}, ["time"], "t").to_netcdf("in.nc")
    job = ["render", "in.nc", "--range", "-10:10", "--force", "--out", "line.png"]
    assert [spillway.summary(*job)["result"][key] for key in ("min", "max")] == [-8, 8]
    line = is_blue(*plot_of("line.png").transpose(2, 0, 1))
    rows, columns = (places / length for places, length in zip(np.nonzero(line), line.shape, strict=True))
    hour = (columns * 1.04 - 0.02) * 400_000
    assert (rows.min(), rows.max()) == pytest.approx((0.1, 0.9), abs=0.01)
    assert (hour[rows < 0.4].mean(), hour[rows > 0.6].mean()) == pytest.approx((50_000, 350_000), abs=1500)
    assert not any((hour > 82_000) & (hour < 298_000))
    roomy = Path("line.png").read_bytes()
    spillway.summary(*job, "--ram", spillway.run(*job, "--ram", "100KiB").stderr.split()[-1])
    assert Path("line.png").read_bytes() == roomy


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        (["--sel", "levl=500"], "time, plev, lat and lon"),
        (["--sel", "level=700"], "--nearest"),
        (["--sel", "lat=-60:-30"], "selects nothing"),
        (["--sel", "lat"], "like level=500"),
        (["--sel", "time=2001", "--time", 3], "chosen twice"),
        (["--sel", "level=500,lat=50,lon=0", "--time", 3], "single value"),
        (["--sel", "lon=0", "--projection", "north-polar"], "needs latitudes and longitudes"),
        (["--sel", "lon=0", "--coastlines", "on"], "need latitudes and longitudes"),
        (["--projection", "south-polar"], "no latitudes"),
        (["--sel", "lat=40:60", "--projection", "south-polar"], "other hemisphere"),
        (["--central-longitude", 90], "--sel lon=-180:180"),
    ],
)
def test_mistakes_are_refused(spillway, options, advice):
    axes = {"time": np.arange("2001-01", "2001-06", dtype="M8[M]").astype("M8[ns]"), "plev": [850, 500]}
    globe().sel(lat=slice(60, 40)).expand_dims(axes).to_netcdf("in.nc")
    done = spillway.run("render", "in.nc", *options, "--out", "map.png")
    assert (done.returncode, advice in done.stderr, Path("map.png").exists()) == (2, True, False), done.stderr


@pytest.mark.parametrize(
    ("field", "title", "time"),
    [
        ("era5_z500_20170101_3deg_10members.nc", "Geopotential at 500 hPa, member 0", "2017-01-02 12:00 UTC"),
        ("era5_tl31_19590102T00.nc:temperature", "Temperature, level = 500", "1959-01-02 00:00 UTC"),
        ("eraint_uvz.nc:u", "U component of wind at 500 hPa", "July"),
        ("hgt.nc", "Geopotential Height", "1977-02-01"),
        ("tas_rotated_grid_EUR11.nc", "Near-Surface Air Temperature at 2 m", "2006-01-16 12:00 UTC"),
    ],
)
def test_real_files_are_maps_with_titles(spillway, shared, field, title, time):
    result = draw(spillway, "--width", 320, field=shared / "data/weather" / field)
    assert (result["kind"], result["title"], result["time"]) == ("map", title, time)
