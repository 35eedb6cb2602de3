"""The shallow-water cases. References are exact, published, or from a spectral solver."""

from pathlib import Path

import numpy as np
import xarray as xr
from validation_sheet import Sheet

DOUBLE = ["--precision", "f64"]
RADIUS = 6.37122e6


def steady_errors(sheet: Sheet, resolution: float, tilt: int) -> tuple[float, float, float]:
    frames, result = sheet.simulate("williamson2", "--resolution", resolution, "--tilt", tilt, *DOUBLE)
    lat, lon, angle = np.radians(frames.lat), np.radians(frames.lon), np.radians(tilt)
    speed = 2 * np.pi * RADIUS / (12 * 86400)
    sine = np.sin(lat) * np.cos(angle) - np.cos(lon) * np.cos(lat) * np.sin(angle)
    exact = (2.94e4 - (RADIUS * 7.292e-5 * speed + speed**2 / 2) * sine**2) / 9.80616
    error = frames.height[-1] - exact
    l2 = np.sqrt((np.cos(lat) * error**2).sum() / (np.cos(lat) * exact**2).sum())
    return float(l2), float(abs(error).max() / exact.max()), result["mass_drift"]


def steady_flow(sheet: Sheet) -> None:
    errors = {tilt: steady_errors(sheet, 2.5, tilt) for tilt in (0, 45, 90)}
    sheet.case = "`williamson2`, 2.5°, f64"
    for tilt, (l2, largest, _) in errors.items():
        sheet.below(f"l2 error at a tilt of {tilt}°", l2, 5e-4)
        sheet.below(f"largest error at {tilt}°", largest, 1.5e-3)
    sheet.above("order from 2.5° to 1.25°", np.log2(errors[45][0] / steady_errors(sheet, 1.25, 45)[0]), 1.8)
    sheet.below("drift of mass", max(drift for _, _, drift in errors.values()), 1e-12)


def along_latitude(height: xr.DataArray, latitude: float) -> xr.DataArray:
    """For a latitude halfway between two circles."""
    return height.isel(lat=np.argsort(abs(height.lat.values - latitude))[:2]).mean("lat")


def mountain(sheet: Sheet) -> None:
    spectral = {
        45: [5482.8, 5477.3, 5428.2, 5389.2],
        0: [5904.7, 5931.6, 5900.7, 5912.7],
        -45: [5668.0, 5665.4, 5496.1, 5516.3],
    }
    for resolution, margin in [(2.5, 45), (1.25, 15)][: 1 if sheet.quick else 2]:
        frames, result = sheet.simulate("williamson5", "--resolution", resolution, *DOUBLE)
        height = frames.height[-1]
        errors = [along_latitude(height, lat).sel(lon=[0, 90, 180, 270]).values - row for lat, row in spectral.items()]
        sheet.case = f"`williamson5`, {resolution}°, f64, day 15"
        sheet.below("error of height at 12 points (m)", np.abs(errors).max(), margin)
        sheet.near("least height (m)", height.min(), 5031.9, 10)
        sheet.near("greatest height (m)", height.max(), 5954.0, 10)
        sheet.below("drift of mass", result["mass_drift"], 1e-12)


def rossby_haurwitz(sheet: Sheet) -> None:
    frames, result = sheet.simulate("williamson6", "--resolution", 2.5, "--every", "1d", *DOUBLE)
    waves = np.fft.rfft(along_latitude(frames.height, 45).values)
    shift = -np.degrees(np.unwrap(np.angle(waves[:, 4] / waves[0, 4]))) / 4
    sheet.case = "`williamson6`, 2.5°, f64"
    sheet.near("least height, day 7 (m)", frames.height[7].min(), 8249.6, 30)
    sheet.near("greatest height, day 7 (m)", frames.height[7].max(), 10537.0, 30)
    sheet.near("shift, day 7 (°)", shift[7], 78.9, 2)
    sheet.near("greatest height, day 14 (m)", frames.height[14].max(), 10535.1, 80)
    sheet.near("shift, day 14 (°)", shift[14], 158.4, 4)
    sheet.near("strongest wavenumber, day 14", 1 + abs(waves[14, 1:]).argmax(), 4, 0)
    sheet.below("drift of mass", result["mass_drift"], 1e-12)


def unstable_jet(sheet: Sheet) -> None:
    frames, result = sheet.simulate("galewsky", "--grid", "256x128", "--every", "4h", *DOUBLE)
    sheet.case = "`galewsky`, 1.4°, f64"
    sheet.near("least height, 4 h (m)", frames.height[1].min(), 9051.9, 5)
    sheet.near("greatest height, 4 h (m)", frames.height[1].max(), 10182.7, 5)
    sheet.near("least height, 144 h (m)", frames.height[-1].min(), 8631, 50)
    sheet.near("greatest height, 144 h (m)", frames.height[-1].max(), 10251, 50)
    sheet.below("drift of mass", result["mass_drift"], 1e-12)
    calm = sheet.simulate("galewsky", "--grid", "256x128", "--bump", 0, "--until", "5d", *DOUBLE)[0].height[-1]
    sheet.below("zonal spread without the bump, day 5 (m)", (calm.max("lon") - calm.min("lon")).max(), 1e-6)
    if sheet.quick:
        return

    fields = ["--variables", "height,vorticity,divergence"]
    frames, _ = sheet.simulate("galewsky", "--grid", "512x256", "--every", "4h", "--viscosity", 1e5, *fields)
    divergence, vorticity = 1e6 * frames.divergence[1], 1e5 * frames.vorticity[-1]
    sheet.case = "`galewsky`, 0.7°, viscous"
    sheet.near("least height, 4 h (m)", frames.height[1].min(), 9052.3, 5)
    sheet.near("greatest height, 4 h (m)", frames.height[1].max(), 10182.2, 5)
    sheet.within_percent("least divergence, 4 h (10⁻⁶/s)", divergence.min(), -2.07, 15)
    sheet.within_percent("greatest divergence, 4 h (10⁻⁶/s)", divergence.max(), 3.64, 15)
    sheet.within_percent("least vorticity, 144 h (10⁻⁵/s)", vorticity.min(), -7.32, 7)
    sheet.within_percent("greatest vorticity, 144 h (10⁻⁵/s)", vorticity.max(), 9.30, 7)
    sheet.near("least height, 144 h (m)", frames.height[-1].min(), 8909, 40)
    sheet.near("greatest height, 144 h (m)", frames.height[-1].max(), 10210, 40)


def forecast(sheet: Sheet, analyses: Path) -> None:
    _, result = sheet.simulate("forecast", "--init", analyses, "--verify", analyses, "--until", "24h")
    score = result["verification"][-1]
    sheet.case = "`forecast` from ERA5, 1°"
    sheet.below("error of height, 24 h (m)", score["rmse"], 72)
    sheet.near("that of persistence (m)", score["persistence_rmse"], 89.7, 0.05)


CASES = [steady_flow, mountain, rossby_haurwitz, unstable_jet]
