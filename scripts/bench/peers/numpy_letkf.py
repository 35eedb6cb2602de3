#!/usr/bin/env python3
"""A batched LETKF in NumPy: MEMBERS.nc OBS.csv RADIUS_KM OUT.nc. It prints its seconds, without the imports.

A k-d tree finds each point's observations, and each thread takes batches of points through LAPACK. A batch whose points
have fewer observations than members solves the smaller eigenproblem, that of the observations.
"""

import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor

os.environ["OPENBLAS_NUM_THREADS"] = os.environ["MKL_NUM_THREADS"] = "1"  # The batches are the threads' work.

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray
from scipy.interpolate import RegularGridInterpolator
from scipy.spatial import KDTree

Floats = NDArray[np.float64]
EARTH = 6371
BATCH = 256


def on_sphere(lat: Floats, lon: Floats) -> Floats:
    lat, lon = np.radians(lat), np.radians(lon)
    return np.stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)], -1)


def gaspari_cohn(r: Floats) -> Floats:
    near = 1 + r * r * (-5 / 3 + r * (5 / 8 + r * (0.5 - r / 4)))
    return np.where(r <= 1, near, (2 - r).clip(0) ** 4 * (r * (2 * r + 4) - 1) / (24 * r.clip(1)))


def increments(x: Floats, s: Floats, d: Floats) -> Floats:
    """`x` has each point's anomalies, and `s` and `d` the scaled anomalies and departures of its observations."""
    if s.shape[1] < s.shape[2]:
        values, vectors = np.linalg.eigh(s @ s.mT)
        root = np.sqrt(1 + values)[..., None]
        along = vectors.mT @ (s @ x)
        found = (along / root**2).mT @ (vectors.mT @ d) - s.mT @ (vectors @ (along / (root * (1 + root))))
    else:
        values, vectors = np.linalg.eigh(s.mT @ s)
        root = np.sqrt(1 + values)[..., None]
        along = vectors.mT @ x
        found = (along / root**2).mT @ (vectors.mT @ (s.mT @ d)) + vectors @ (along / root) - x
    return np.asarray(found[..., 0])


def main(members_path: str, table_path: str, radius_text: str, out: str) -> None:
    began, radius = time.perf_counter(), float(radius_text)
    field, table = xr.load_dataarray(members_path), pd.read_csv(table_path)
    ring = np.moveaxis(np.concatenate([field.values, field.values[..., :1]], -1), 0, -1).astype("f8")
    observed = RegularGridInterpolator((field.lat.values, np.r_[field.lon, 360]), ring)(
        table[["lat", "lon"]].to_numpy()
    )
    scale = 1 / (table.sd.to_numpy() * np.sqrt(len(field) - 1))[:, None]
    mean = observed.mean(1, keepdims=True)
    # The tree pads a short list of neighbours with one more row.
    rows = np.pad(np.hstack([observed - mean, table.value.to_numpy()[:, None] - mean]) * scale, ((0, 1), (0, 0)))
    tree = KDTree(on_sphere(table.lat.to_numpy(), table.lon.to_numpy()))
    lat, lon = np.meshgrid(field.lat, field.lon, indexing="ij")
    points, states = on_sphere(lat.ravel(), lon.ravel()), field.values.reshape(len(field), -1)
    reach = 2 * np.sin(radius / EARTH)

    def analyse(first: int) -> None:
        own = slice(first, first + BATCH)
        most = max(1, tree.query_ball_point(points[own], reach, return_length=True).max())
        chords, near = tree.query(points[own], range(1, most + 1), distance_upper_bound=reach)
        weights = gaspari_cohn(2 * EARTH / radius * np.arcsin(chords.clip(0, reach) / 2))
        local = rows[near] * np.sqrt(weights)[..., None]
        x = states[:, own].T.astype("f8")
        states[:, own] = (x + increments((x - x.mean(1, keepdims=True))[..., None], local[..., :-1], local[..., -1:])).T

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as threads:
        list(threads.map(analyse, range(0, len(points), BATCH)))
    field.to_netcdf(out)
    print(time.perf_counter() - began)


if __name__ == "__main__":
    main(*sys.argv[1:])
