"""The moist cases. The bubble's references are published, and the supercell's are another solver's."""

import numpy as np
import xarray as xr
from validate_atmosphere import DOUBLE
from validation_sheet import Sheet


def moist_bubble(sheet: Sheet) -> None:
    frames, result = sheet.simulate("moist-bubble", "--variables", "theta_e,qv,qc", "--statistics-every", 1000, *DOUBLE)
    warmth, end = frames.theta_e[-1] - 320, sheet.beside("statistics").isel(time=-1)
    sheet.case = "`moist-bubble`, 100 m, f64"
    sheet.near("greatest θe (K)", warmth.max(), 4.09521, 0.6)
    sheet.near("least θe (K)", warmth.min(), -0.305695, 0.2)
    sheet.near("greatest w (m/s)", end.w_max, 15.713, 1)
    sheet.near("least w (m/s)", end.w_min, -9.92698, 1)
    sheet.below("drift of dry air", result["mass_drift"], 1e-12)
    sheet.below("drift of water", result["water_drift"], 1e-12)
    still, _ = sheet.simulate("moist-bubble", "--bubble", "none", "--grid", "8x100", "--domain", "0.8x10km", *DOUBLE)
    sheet.below("largest w without the bubble (m/s)", abs(still.w).max(), 1e-6)


def at_height(profile: xr.DataArray, height: float) -> float:
    return float(np.exp(np.interp(height, profile.z, np.log(profile))))


def distance_of_updraft(frames: xr.Dataset, minutes: int) -> float:
    """From the mirror line, at a height of 5 km, in km."""
    w = frames.w.sel(time=60 * minutes, z=[4750, 5250]).mean("z")
    return abs(float(w.max("x").idxmax("y") - frames.y.mean())) / 1000


def supercell_at(sheet: Sheet, spacing: int, width: int, minutes: int, precision: str) -> None:
    """The spacing and the width are in km."""
    frames, result = sheet.simulate(
        *("supercell", "--domain", f"{width}x{width}x20km", "--grid", f"{width // spacing}x{width // spacing}x40"),
        *("--until", 60 * minutes, "--every", "30min", "--statistics-every", 20, "--precision", precision),
        *("--variables", "w,qv,qc,qr,pressure"),
    )
    series = sheet.beside("statistics")
    first_rain, early_updraft, distance, coldest, fallen = {
        2: (19.3, 23.4, 23, -4.8, 2.52),
        1: (19.1, 32.1, 23.5, -4.4, 1.99),
    }[spacing]
    sheet.case = f"`supercell`, {spacing} km, {precision}"
    for height, pressure in [(5, 546.65), (12, 202.08)]:
        sheet.near(
            f"p at {height} km (hPa)", at_height(frames.pressure[0, :, 0, 0], 1000 * height) / 100, pressure, 0.3
        )
    sheet.within_percent("qv at 5 km (g/kg)", 1000 * at_height(frames.sounding_qv, 5000), 2.753, 1)
    sheet.near("first rain over 10⁴ kg/s (min)", (series.rainfall_rate > 1e4).idxmax() / 60, first_rain, 4)
    sheet.within_percent("greatest w, 30 min (m/s)", series.w_max.sel(time=1800), early_updraft, 25)
    sheet.between("updraft from the mirror line, 60 min (km)", distance_of_updraft(frames, 60), 2, 9)
    if minutes == 120:
        sheet.between("greatest w, 120 min (m/s)", series.w_max[-1], 33, 50)
        sheet.near("updraft from the mirror line, 120 min (km)", distance_of_updraft(frames, 120), distance, 6)
        sheet.near("coldest θ at the ground, 120 min (K)", series.surface_theta_perturbation_min[-1], coldest, 1.5)
        sheet.within_percent("rain by 120 min (10¹⁰ kg)", series.rainfall_mass[-1] / 1e10, fallen, 35)
    sheet.near("asymmetry of w (m/s)", abs(frames.w.values - frames.w.values[:, :, ::-1]).max(), 0, 0)
    sheet.near("least water (kg/kg)", min(frames[name].min() for name in ("qv", "qc", "qr")), 0, 0)
    sheet.below("drift of water, with what fell", result["water_drift"], 1e-10 if precision == "f64" else 1e-6)


def supercell(sheet: Sheet) -> None:
    if sheet.quick:
        supercell_at(sheet, 2, 64, 60, "f32")
    else:
        supercell_at(sheet, 2, 168, 120, "f64")
        supercell_at(sheet, 1, 168, 120, "f32")


CASES = [moist_bubble, supercell]
