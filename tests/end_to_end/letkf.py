"""A plain LETKF in NumPy, point by point and with an eigendecomposition at each."""

import numpy as np


def gaspari_cohn(r):
    near = 1 - 5 * r**2 / 3 + 5 * r**3 / 8 + r**4 / 2 - r**5 / 4
    with np.errstate(divide="ignore"):
        far = 4 - 5 * r + 5 * r**2 / 3 + 5 * r**3 / 8 - r**4 / 2 + r**5 / 12 - 2 / (3 * r)
    return np.where(r <= 1, near, np.where(r < 2, far.clip(0), 0))


def kilometres(lat, lon, other_lat, other_lon):
    """By the haversine, from each of the first places to each of the others."""
    lat, lon = (np.radians(np.asarray(angle, "f8"))[..., None] for angle in (lat, lon))
    other_lat, other_lon = np.radians(np.asarray(other_lat)), np.radians(np.asarray(other_lon))
    half = np.sin((lat - other_lat) / 2) ** 2 + np.cos(lat) * np.cos(other_lat) * np.sin((lon - other_lon) / 2) ** 2
    return 2 * 6371 * np.arcsin(np.sqrt(half.clip(0, 1)))


def analyse(members, observed, values, sd, weights, inflation=1):
    """`members` and `observed` have the members first. `weights` has one for each grid point and observation."""
    count = len(members)
    states = np.asarray(members, "f8").reshape(count, -1).T
    observed = np.asarray(observed, "f8")
    anomalies = observed - observed.mean(0)
    precision = np.broadcast_to(weights, (*members.shape[1:], len(values))).reshape(len(states), -1) / np.square(sd)
    weighted = anomalies * precision[:, None, :]
    eigenvalues, vectors = np.linalg.eigh((count - 1) * np.eye(count) + weighted @ anomalies.T)
    covariance = vectors / eigenvalues[:, None, :] @ vectors.swapaxes(1, 2)
    root = vectors * np.sqrt((count - 1) / eigenvalues)[:, None, :] @ vectors.swapaxes(1, 2)
    shift = covariance @ (weighted @ (np.asarray(values) - observed.mean(0)))[..., None]
    mean = states.mean(1, keepdims=True)
    return (mean + ((states - mean)[:, None, :] @ (shift + inflation * root))[:, 0]).T.reshape(members.shape)
