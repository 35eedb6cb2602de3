"""Races on 20 years of daily maps of one degree, in yearly NetCDF files."""

import os
import shutil
import subprocess
import time
from functools import partial

import numpy as np
import workloads
import xarray as xr
from race import Race, Races, Rival, Track
from races_with_peers import cold

EXPRESSIONS = {
    "anomalies": "a.groupby('time.month') - a.groupby('time.month').mean()",
    "percentile": "a.quantile(0.9, 'time')",
}
# CDO's percentile comes from a histogram, and so is not exact.
OPERATORS = {"anomalies": "ymonsub IN -ymonmean IN", "percentile": "timpctl,90 IN -timmin IN -timmax IN"}
TITLES = {"anomalies": "Monthly anomalies", "percentile": "The 90th percentile"}


def run_cdo(work: str, track: Track) -> float:
    words = OPERATORS[work].replace("IN", "[ -cat year-*.nc ]").split()
    start = time.perf_counter()
    command = ["cdo", "-s", "-O", "-L", "-P", str(os.cpu_count()), *words, "cdo.nc"]
    subprocess.run(command, cwd=track.folder, check=True, capture_output=True)
    with (track.folder / "cdo.nc").open() as result:
        os.fsync(result.fileno())
    return time.perf_counter() - start


def require_same_result(track: Track) -> None:
    with xr.open_dataarray(track.folder / "out.nc") as ours, xr.open_dataarray(track.folder / "peer.nc") as theirs:
        np.testing.assert_allclose(ours[::37], theirs[::37], atol=1e-3)


def race(work: str, track: Track) -> Race:
    archive = workloads.archive(track.folder, 20)
    job = ["compute", EXPRESSIONS[work], f"a={archive}", "--out", track.folder / "out.nc"]

    def ours() -> float:
        if (track.folder / "peer.nc").exists():
            require_same_result(track)
        for name in ("out.nc", "peer.nc", "cdo.nc"):
            (track.folder / name).unlink(missing_ok=True)
        return track.spillway.run(*job, "--scratch", track.folder, "--ram", "128MiB").seconds

    ways = [cold(track, track.peer("xarray_archive.py", work, track.folder, *way)) for way in ([], ["--tuned"])]
    rivals = [Rival("xarray with Dask", ways, 2)]
    if shutil.which("cdo"):
        rivals.append(Rival("CDO", [cold(track, partial(run_cdo, work, track))], 1))
    return Race(f"{TITLES[work]} of 20 years of days, under 128 MiB", cold(track, ours), rivals)


RACES: Races = {f"archive-{work}": partial(race, work) for work in EXPRESSIONS}
