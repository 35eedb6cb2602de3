"""What the tests of the moist atmosphere share."""

import numpy as np
import xarray as xr

# Cloud and rain come within a few steps, since the bubble is cold enough to saturate the air.
SMALL = ["simulate", "supercell", "--grid", "13x22x9", "--domain", "13x22x9km", "--closure", "smagorinsky"]
SMALL += ["--bubble", "x=1km,y=20km,z=1km,radius=5km,warming=-12", "--bubble", "radius=4km,warming=6"]
SMALL += ["--tracer", "0:1.5km", "--coriolis", 1e-4, "--viscosity", 50, "--dt", 6]
SERIES = ["--every", 30, "--variables", "all", "--slice", "z=0,4km", "--slice", "y=3km,21km", "--slice", "x=6km"]
SERIES += ["--slice-every", 12, "--statistics-every", 6]
SUFFIXES = ["", "-x", "-y", "-z", "-statistics"]


def load(path):
    return xr.load_dataset(path, decode_times=False)


def frames_of(spillway, *job):
    spillway.summary(*job, "--out", "frames.nc", "--force")
    return load("frames.nc")


def bits_of(stem):
    files = {suffix: load(f"{stem}{suffix}.nc") for suffix in SUFFIXES}
    return {(suffix, name): file[name].values.tobytes() for suffix, file in files.items() for name in file.variables}


def empty_state(shape, spacings):
    """Zeros on the last of the axes z, y and x, or on z and x."""
    names = ["z", "y", "x"] if len(shape) == 3 else ["z", "x"]
    axes = {name: (np.arange(cells) + 0.5) * step for name, cells, step in zip(names, shape, spacings, strict=True)}
    return xr.DataArray(np.zeros(shape), axes, names)


def run_from(spillway, fields, *options):
    """In float64, with nothing that the options do not ask for."""
    xr.Dataset(fields).to_netcdf("first.nc")
    plain = [] if "--closure" in options else ["--closure", "constant"]
    return frames_of(spillway, "simulate", "atmosphere", "--init", "first.nc", "--variables", "all", *plain, *options)
