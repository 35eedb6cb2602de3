#!/usr/bin/env python3
"""Works on the yearly files of a folder with xarray, Dask's threads and unlimited memory, writes peer.nc there, and
prints the seconds that it took. Like Spillway's `mean` and `quantile`, it does not look for NaN."""

import argparse
import os
import time
from pathlib import Path

import xarray as xr


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", choices=["anomalies", "percentile"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--tuned", action="store_true", help="with flox for groups, and bands of latitudes for series")
    job = parser.parse_args()
    xr.set_options(use_flox=job.tuned)
    start = time.perf_counter()
    chunks = {"lat": 12} if job.tuned and job.work == "percentile" else {}
    with xr.open_mfdataset(sorted(job.folder.glob("year-*.nc")), chunks=chunks) as files:
        a = files["t"]
        if job.work == "anomalies":
            result = a.groupby("time.month") - a.groupby("time.month").mean(skipna=False).compute()
        else:
            result = a.chunk(time=-1, lat=12).quantile(0.9, "time", skipna=False)
        result.to_netcdf(job.folder / "peer.nc")
    os.fsync(os.open(job.folder / "peer.nc", os.O_RDONLY))  # Durably, as Spillway's results are.
    print(time.perf_counter() - start)


if __name__ == "__main__":
    main()
