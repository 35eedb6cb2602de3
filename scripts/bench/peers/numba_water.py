#!/usr/bin/env python3
"""Spillway's shallow-water scheme in Numba, on Williamson's case 6. Prints the seconds for a step.

A state is (latitudes + 1, variable, longitudes + 4): two ghost cells at each end let every inner loop vectorise.
"""

import argparse
import time
from typing import Any

import numpy as np
from numba import float32 as f32
from numba import njit, prange

RADIUS, ROTATION, GRAVITY, MEAN_LEVEL = 6.37122e6, 7.292e-5, 9.80616, 9500
BAND = 16  # Circles whose vorticity stays in the cache.
compiled = njit(fastmath=True, error_model="numpy")


def first_state(centres: Any, faces: Any, nx: int) -> Any:
    rate, n, lon = 7.848e-6, 4, (np.arange(nx + 4) - 2) * 2 * np.pi / nx
    c, s = np.cos(centres)[:, None], np.sin(centres)[:, None]
    a = rate * (2 * ROTATION + rate) * c**2 / 2
    a += rate**2 / 4 * c**6 * ((n + 1) * c**4 + (2 * n * n - n - 2) * c**2 - 2 * n * n)
    b = 2 * (ROTATION + rate) * rate * c**4 * (n * n + 2 * n + 2 - (n + 1) ** 2 * c**2) / ((n + 1) * (n + 2))
    d = rate**2 / 4 * c**8 * ((n + 1) * c**2 - (n + 2))
    state = np.zeros((len(faces), 3, nx + 4), np.float32)
    state[:-1, 0] = 8000 - MEAN_LEVEL + RADIUS**2 / GRAVITY * (a + b * np.cos(n * lon) + d * np.cos(2 * n * lon))
    state[:-1, 1] = RADIUS * rate * (c + c**3 * (n * s * s - c * c) * np.cos(n * (lon - np.pi / nx)))
    state[:, 2] = np.outer(-RADIUS * rate * n * np.cos(faces) ** 3 * np.sin(faces), np.sin(n * lon))
    return state


def filter_decays(latitudes: Any) -> Any:
    crowding = 0.5 / np.cos(latitudes)
    strength = np.where(crowding <= 2, np.maximum(crowding - 1, 0), crowding**2 / 4)
    return (np.sqrt(1 + strength) - 1) / (np.sqrt(1 + strength) + 1)


@compiled
def wrap(line: Any) -> None:
    line[0], line[1], line[-2], line[-1] = line[-4], line[-3], line[2], line[3]


@compiled
def carried(speed: Any, coriolis: Any, first: Any, second: Any, third: Any, fourth: Any) -> Any:
    centred = f32(7 / 12) * (second + third) - f32(1 / 12) * (first + fourth)
    return speed * (coriolis + centred) + abs(speed) * (f32(1 / 12) * (fourth - first) - f32(0.25) * (third - second))


@compiled
def find_vorticity(out: Any, state: Any, j: int, centres: Any) -> None:
    ny, nx = len(centres), len(out) - 4
    if j <= 0 or j >= ny:
        gain = np.cos(centres[-1]) / (RADIUS * (1 - np.sin(centres[-1])))
        pole = -gain * state[0, 1, 2:-2].mean() if j <= 0 else gain * state[ny - 1, 1, 2:-2].mean()
        out[:] = pole
        if j < 0 or j > ny:
            find_vorticity(out, state, 1 if j < 0 else ny - 1, centres)
            out[:] = 2 * pole - out
        return
    area = RADIUS * (np.sin(centres[j]) - np.sin(centres[j - 1]))
    of_v, north, south = f32(nx / (2 * ny * area)), f32(np.cos(centres[j]) / area), f32(np.cos(centres[j - 1]) / area)
    u, u_south, v = state[j, 1], state[j - 1, 1], state[j, 2]
    for i in range(nx):
        out[i + 2] = of_v * (v[i + 2] - v[i + 1]) - (north * u[i + 2] - south * u_south[i + 2])
    wrap(out)


@compiled
def find_bernoulli(out: Any, state: Any, j: int) -> None:
    h, u, v, v_north = state[j, 0], state[j, 1], state[j, 2], state[j + 1, 2]
    for i in range(len(out) - 1):
        out[i] = f32(GRAVITY) * h[i] + f32(0.25) * (u[i] ** 2 + u[i + 1] ** 2 + v[i] ** 2 + v_north[i] ** 2)


@compiled
def find_tendencies(out: Any, state: Any, spin: Any, energy: Any, j: int, centres: Any, faces: Any) -> None:
    """`spin` begins one face south of the circle, and `energy` one circle south."""
    ny, nx = len(centres), out.shape[1] - 4
    area = RADIUS * (np.sin(faces[j + 1]) - np.sin(faces[j]))
    east, north, south = f32(nx / (2 * ny * area)), f32(np.cos(faces[j + 1]) / area), f32(np.cos(faces[j]) / area)
    per_dx, per_dy = f32(nx / (2 * np.pi * RADIUS * np.cos(centres[j]))), f32(ny / (np.pi * RADIUS))
    coriolis, face_coriolis = f32(2 * ROTATION * np.sin(centres[j])), f32(2 * ROTATION * np.sin(faces[j]))
    h, h_south, h_north = state[j, 0], state[max(j - 1, 0), 0], state[min(j + 1, ny - 1), 0]
    u, u_south, v, v_north = state[j, 1], state[max(j - 1, 0), 1], state[j, 2], state[j + 1, 2]
    dh, du, dv, e_south, e = out[0], out[1], out[2], energy[0], energy[1]
    z0, z1, z2, z3 = spin[0], spin[1], spin[2], spin[3]
    half, quarter = f32(0.5), f32(0.25)
    for i in range(nx):
        own = f32(MEAN_LEVEL) + half * h[i + 2]
        dh[i + 2] = (
            east * (u[i + 2] * (own + half * h[i + 1]) - u[i + 3] * (own + half * h[i + 3]))
            + south * v[i + 2] * (own + half * h_south[i + 2])
            - north * v_north[i + 2] * (own + half * h_north[i + 2])
        )
    for i in range(nx):
        speed = quarter * (v[i + 1] + v[i + 2] + v_north[i + 1] + v_north[i + 2])
        du[i + 2] = carried(speed, coriolis, z0[i + 2], z1[i + 2], z2[i + 2], z3[i + 2])
        du[i + 2] -= per_dx * (e[i + 2] - e[i + 1])
    for i in range(nx):
        speed = quarter * (u_south[i + 2] + u[i + 2] + u_south[i + 3] + u[i + 3])
        dv[i + 2] = per_dy * (e_south[i + 2] - e[i + 2])
        dv[i + 2] -= carried(speed, face_coriolis, z1[i + 1], z1[i + 2], z1[i + 3], z1[i + 4])


@compiled
def filter_ring(ring: Any, spare: Any, decay: float) -> None:
    """By cyclic reduction, which vectorises where a tridiagonal sweep does not. `spare` holds three rings."""
    n, distance = len(ring), 1
    while decay > 1e-3:
        weight = f32(decay / (1 + decay) ** 2)
        west, middle, east = spare[n - distance :], spare[n:], spare[n + distance :]
        for i in range(n):
            middle[i] = ring[i]
        for i in range(distance):
            west[i], middle[n + i] = ring[n - distance + i], ring[i]
        for i in range(n):
            ring[i] = middle[i] + weight * (west[i] + east[i] - f32(2) * middle[i])
        distance, decay = 2 * distance % n, decay * decay


@njit(fastmath=True, error_model="numpy", parallel=True)
def take_stage(out: Any, state: Any, start: Any, dt: float, centres: Any, faces: Any, decays: Any) -> None:
    ny, width = len(centres), state.shape[2]
    for pole, nearest in ((0, 1), (ny, ny - 1)):
        ring = state[nearest, 2, 2:-2]
        state[pole, 2, 2:-2] = (ring - np.roll(ring, len(ring) // 2)) / 2
        wrap(state[pole, 2])
    for band in prange((ny + BAND - 1) // BAND):
        first, end = band * BAND, min(ny, (band + 1) * BAND)
        spin, energy = np.empty((BAND + 3, width), f32), np.empty((BAND + 1, width), f32)
        rates, spare = np.empty((3, width), f32), np.empty(3 * width, f32)
        for j in range(first - 1, end + 2):
            find_vorticity(spin[j - first + 1], state, j, centres)
        for j in range(first - 1, end):
            find_bernoulli(energy[j - first + 1], state, max(j, 0))
        for j in range(first, end):
            find_tendencies(rates, state, spin[j - first :], energy[j - first :], j, centres, faces)
            for variable in range(3):
                rate, old, new = rates[variable, 2:-2], start[j, variable, 2:-2], out[j, variable, 2:-2]
                filter_ring(rate, spare, decays[j, variable])
                for i in range(len(rate)):
                    new[i] = old[i] + f32(dt) * rate[i]
                wrap(out[j, variable])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("grid", type=lambda text: [int(size) for size in text.split("x")])
    parser.add_argument("--steps", type=int, required=True)
    parser.add_argument("--dt", type=float, required=True)
    parser.add_argument("--out", help="an npy file for the last height")
    job = parser.parse_args()
    nx, ny = job.grid
    faces = np.linspace(-np.pi / 2, np.pi / 2, ny + 1)
    centres = (faces[1:] + faces[:-1]) / 2
    decays = np.stack([filter_decays(centres), filter_decays(centres), np.r_[0, filter_decays(faces[1:-1])]], 1)
    now = first_state(centres, faces, nx)
    first, second = now.copy(), now.copy()
    take_stage(first, now, now, job.dt, centres, faces, decays)  # Compiles it.
    start = time.perf_counter()
    for _ in range(job.steps):
        for out, state, share in ((first, now, 1 / 3), (second, first, 1 / 2), (now, second, 1.0)):
            take_stage(out, state, now, share * job.dt, centres, faces, decays)
    print((time.perf_counter() - start) / job.steps)
    if job.out:
        np.save(job.out, now[:-1, 0, 2:-2] + MEAN_LEVEL)


if __name__ == "__main__":
    main()
