"""Made-up ensembles and observations, and what xarray and NumPy make of them."""

import letkf
import numpy as np
import pandas as pd
import xarray as xr

GLOBE = {"lat": np.linspace(90, -90, 13), "lon": np.arange(0.0, 360, 15)}


def ensemble(members=6, axes=GLOBE, seed=0, dtype="f8", name="z"):
    values = np.random.default_rng(seed).normal(100, 3, (members, *map(len, axes.values())))
    return xr.DataArray(values.astype(dtype), {"member": np.arange(members)} | axes, name=name)


def stations(count=40, seed=1, **ranges):
    random = np.random.default_rng(seed)
    columns = {
        name: random.uniform(*ends, count) for name, ends in (ranges or {"lat": (-90, 90), "lon": (-180, 180)}).items()
    }
    return pd.DataFrame(columns | {"value": random.normal(100, 3, count), "sd": random.uniform(0.3, 3, count)})


def interpolated(field, table):
    """With the members first. Pressures are interpolated in their logarithm."""
    field, places = field.astype("f8"), {name: table[name].to_numpy() for name in field.dims if name in table}
    if "lon" in places:
        field = field.assign_coords(lon=field.lon % 360).sortby("lon")
        field = xr.concat([field.assign_coords(lon=field.lon + turn) for turn in (-360, 0, 360)], "lon")
    if "level" in places:
        field, places["level"] = field.assign_coords(level=np.log(field.level)), np.log(places["level"])
    found = field.interp({name: xr.DataArray(values, dims="row") for name, values in places.items()})
    return found.transpose(..., "row").values


def weights_of(field, table, radius, vertical_radius=np.inf):
    grid = field[0].drop_vars(field.dims[0], errors="ignore")

    def along(name):
        return grid[name].broadcast_like(grid).transpose(*grid.dims).values

    weights = letkf.gaspari_cohn(letkf.kilometres(along("lat"), along("lon"), table.lat, table.lon) / radius)
    if "level" not in field.dims:
        return weights
    rises = np.nan_to_num(abs(np.log(along("level")[..., None] / table.level.to_numpy())))
    return weights * letkf.gaspari_cohn(rises / vertical_radius)


def expected_analysis(field, table, radius, inflation=1):
    return letkf.analyse(
        field.values,
        interpolated(field, table),
        table.value,
        table.sd.values,
        weights_of(field, table, radius),
        inflation,
    )


def analyse(spillway, ensemble, table, *options, out="out.nc", **settings):
    """Gives the result's file, and the summary's result."""
    if not isinstance(table, str):
        table.to_csv("obs.csv", index=False)
    if not isinstance(ensemble, str):
        ensemble.to_netcdf("members.nc")
    inputs = [
        "--ensemble",
        ensemble if isinstance(ensemble, str) else "members.nc",
        "--obs",
        table if isinstance(table, str) else "obs.csv",
    ]
    summary = spillway.summary("assimilate", *inputs, *options, "--out", out, "--force", **settings)
    return xr.load_dataset(out), summary["result"]
