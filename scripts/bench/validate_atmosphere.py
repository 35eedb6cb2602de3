"""The atmosphere's cases. References are published values where there are some, or else another solver's."""

import numpy as np
import xarray as xr
from validation_sheet import Sheet

DOUBLE = ["--precision", "f64"]


def rest(sheet: Sheet) -> None:
    grid = "20x10" if sheet.quick else "200x100"
    sheet.case = f"`rest`, {grid}, three backgrounds"
    for name, options, limit in [
        ("f64", DOUBLE, 1e-10),
        ("f32", [], 1e-4),
        ("f64, in wind", [*DOUBLE, "--wind", "20"], 1e-6),
    ]:
        runs = [
            sheet.simulate("rest", "--grid", grid, "--background", kind, *options)[0]
            for kind in ("neutral", "stable", "isothermal")
        ]
        sheet.below(f"largest w, {name} (m/s)", max(float(abs(frames.w).max()) for frames in runs), limit)
    for kind, expected in [("neutral", 0.744974), ("stable", 0.716608), ("isothermal", 0.703532)]:
        frames, _ = sheet.simulate("rest", "--grid", "4x25", "--background", kind, "--steps", 1, *DOUBLE)
        sheet.near(f"{kind} density at 5 km (kg/m³)", frames.density[0].sel(z=5000)[0], expected, 1e-6)


def front_of(state: xr.Dataset) -> float:
    theta, x = state.theta_perturbation[0].values, state.x.values
    last = np.nonzero(theta <= -1)[0][-1]
    return float(np.interp(-1, theta[last : last + 2], x[last : last + 2]))


def density_current(sheet: Sheet) -> None:
    limits = {200: (-12, -9, 14700, 16300, 0), 100: (-10.4, -9.4, 15150, 15700, 7), 50: (-9.9, -9.6, 15300, 15600, 3)}
    for spacing in [100] if sheet.quick else limits:
        coldest, warmest, nearest, farthest, percent = limits[spacing]
        end = sheet.simulate("density-current", "--grid", f"{51200 // spacing}x{6400 // spacing}")[0].isel(time=-1)
        sheet.case = f"`density-current`, {spacing} m"
        sheet.between("least θ (K)", end.theta_perturbation.min(), coldest, warmest)
        sheet.between("front (m)", front_of(end), nearest, farthest)
        right = end.sel(x=slice(0, None))
        for wind, greatest, least in [("u", 36.46, -15.19), ("w", 12.93, -15.95)] if percent else []:
            sheet.within_percent(f"greatest {wind} (m/s)", right[wind].max(), greatest, percent)
            sheet.within_percent(f"least {wind} (m/s)", right[wind].min(), least, percent)


def thermal(sheet: Sheet) -> None:
    frames, result = sheet.simulate("thermal", "--grid", "200x100", *DOUBLE)
    theta, w = frames.theta_perturbation[-1], frames.w[-1]
    weighted = theta * frames.density[0].isel(x=0)
    heat = (frames.density * (300 + frames.theta_perturbation)).values.astype(np.longdouble).sum(axis=(1, 2))
    sheet.case = "`thermal`, 100 m, f64"
    sheet.between("greatest θ (K)", theta.max(), 1.8, 2.25)
    sheet.above("least θ (K)", theta.min(), -0.25)
    sheet.within_percent("greatest w (m/s)", w.max(), 14.54, 5)
    sheet.within_percent("least w (m/s)", w.min(), -8.58, 8)
    sheet.near("centroid (m)", (weighted * frames.z).sum() / weighted.sum(), 6150, 60)
    sheet.below("asymmetry of θ (K)", abs(theta.values - theta.values[:, ::-1]).max(), 1e-6)
    sheet.below("drift of mass", result["mass_drift"], 1e-12)
    sheet.below("drift of heat", abs(heat[-1] / heat[0] - 1), 1e-12)

    across, up, dt = (40, 20, 0.5) if sheet.quick else (200, 100, 0.16)
    flat = sheet.simulate("thermal", "--grid", f"{across}x{up}", "--dt", dt, *DOUBLE)[0].w[-1].values
    for plane, grid, uniform in [("xz", f"{across}x3x{up}", "y"), ("yz", f"3x{across}x{up}", "x")]:
        deep = sheet.simulate("thermal", "--grid", grid, "--symmetry", plane, "--dt", dt, *DOUBLE)[0]
        sheet.below(
            f"w in the {plane} plane of 3D, less 2D (m/s)",
            abs(deep.w[-1].transpose(uniform, ...).values - flat).max(),
            1e-9,
        )


def gravity_wave(sheet: Sheet) -> None:
    end = sheet.simulate("gravity-wave", "--grid", "300x40")[0].isel(time=-1)
    theta, w = 1000 * end.theta_perturbation, 1000 * end.w
    sheet.case = "`gravity-wave`, 1000 by 250 m"
    sheet.within_percent("greatest θ (mK)", theta.max(), 2.788, 3)
    sheet.within_percent("least θ (mK)", theta.min(), -1.519, 3)
    sheet.within_percent("greatest w (mm/s)", w.max(), 2.720, 6)
    sheet.within_percent("least w (mm/s)", w.min(), -2.736, 6)
    kilometres = 160 + np.array([0, 20, 40, 50, 60, 70, 80, 90, 100, 120])
    expected = [0.00, -0.37, 0.15, 0.66, -1.44, 0.54, 2.59, 2.41, 1.41, 0.30]
    profile = np.interp(1000 * kilometres, end.x, theta[19:21].mean("z"))
    sheet.below("error of θ along 5 km (mK)", abs(profile - expected).max(), 0.2)


CASES = [rest, density_current, thermal, gravity_wave]
