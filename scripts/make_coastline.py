#!/usr/bin/env python3
"""Makes apps/jobs/render/coastline.bin from the outlines of Natural Earth's land at 1:50 million.

Natural Earth is in the public domain. The file in the project comes from its version 2.0.0, which Debian 12 has:

    apt-get download libmagics++-data && dpkg -x libmagics++-data_*.deb magics
    scripts/make_coastline.py magics/usr/share/magics/50m/ne_50m_land.shp apps/jobs/render/coastline.bin

The result is little-endian int16: for each line its number of points, and then each point's longitude and latitude in
hundredths of a degree.
"""

import argparse
import itertools
import struct
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Line = NDArray[np.float64]
TOLERANCE = 0.015  # In degrees.
LEAST_LAKE = 1.2  # In square degrees of the equator, which is about 15,000 square kilometres.


def rings_of(shapefile: bytes) -> Iterator[Line]:
    """The rings of a shapefile of polygons."""
    at = 100
    while at < len(shapefile):
        (words,) = struct.unpack_from(">i", shapefile, at + 4)
        parts, count = struct.unpack_from("<2i", shapefile, at + 44)
        starts = struct.unpack_from(f"<{parts}i", shapefile, at + 52)
        points = np.frombuffer(shapefile, "<f8", 2 * count, at + 52 + 4 * parts).reshape(count, 2)
        yield from np.split(points, starts[1:])
        at += 8 + 2 * words


def is_small_lake(ring: Line) -> bool:
    """A shapefile's holes run anticlockwise, so this area is positive for a lake and negative for land."""
    x, y = ring.T
    area = np.sum(x[:-1] * y[1:] - x[1:] * y[:-1]) / 2 * np.cos(np.radians(y.mean()))
    return bool(0 < area < LEAST_LAKE)


def shores_of(ring: Line) -> Iterator[Line]:
    """Leaves out the edges at which the map cuts the land: the date line and the South Pole."""
    is_on_edge = (np.abs(ring[:, 0]) > 179.99) | (ring[:, 1] < -89)
    cuts = np.nonzero(is_on_edge[:-1] & is_on_edge[1:])[0] + 1
    for start, end in itertools.pairwise([0, *cuts, len(ring)]):
        if end - start > 1:
            yield ring[start:end]


def simplified(line: Line) -> Line:
    """Douglas and Peucker's method."""
    chord = line[-1] - line[0]
    offsets = line - line[0]
    along = np.clip(offsets @ chord / max(float(chord @ chord), 1e-30), 0, 1)
    distances = np.linalg.norm(offsets - along[:, None] * chord, axis=1)
    farthest = int(distances.argmax())
    if distances[farthest] <= TOLERANCE:
        return line[[0, -1]]
    return np.concatenate([simplified(line[: farthest + 1])[:-1], simplified(line[farthest:])])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("shapefile", type=Path)
    parser.add_argument("out", type=Path)
    arguments = parser.parse_args()
    rings = itertools.filterfalse(is_small_lake, rings_of(arguments.shapefile.read_bytes()))
    lines = [simplified(shore) for ring in rings for shore in shores_of(ring)]
    records = [struct.pack("<h", len(line)) + np.round(100 * line).astype("<i2").tobytes() for line in lines]
    arguments.out.write_bytes(b"".join(records))


if __name__ == "__main__":
    main()
