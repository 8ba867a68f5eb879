"""Links sensors by where they stand."""

import numpy as np

from netemu.core.arrays import Array
from netemu.core.limits import within_limit

EARTH_RADIUS = 6_371_008.8  # This is the mean radius, in metres.


def within_radius(points: Array, radius: float) -> tuple[Array, Array]:
    from scipy.spatial import KDTree

    tree = KDTree(points)
    sample = points[:: 1 + len(points) // 200]  # Up to 200 points estimate the number of links.
    within_limit("links", tree.query_ball_point(sample, radius, return_length=True).mean() * len(points) / 2)
    # A sensor exactly at the radius is linked, however its distance rounds.
    pairs = tree.query_pairs(radius * (1 + 1e-12), output_type="ndarray")
    return pairs[:, 0], pairs[:, 1]


def nearest(points: Array, count: int) -> tuple[Array, Array]:
    """Returns the two ends of the links from each point to its `count` nearest others."""
    from scipy.spatial import KDTree

    count = min(count, len(points) - 1)
    within_limit("links", count * len(points))
    found = KDTree(points).query(points, range(1, count + 2))[1]
    own = np.arange(len(points))[:, None]
    # Among sensors in one spot, a sensor need not come first in its own list.
    others = np.take_along_axis(found, np.argsort(found == own, axis=1, kind="stable"), axis=1)[:, :count]
    return np.repeat(own, count), others.ravel()


def on_the_globe(latitude: Array, longitude: Array) -> Array:
    """Returns points in space, whose straight distances rank as great-circle distances do."""
    lat, lon = np.radians(latitude), np.radians(longitude)
    return EARTH_RADIUS * np.column_stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)])


def chord(arc: float) -> float:
    return 2 * EARTH_RADIUS * float(np.sin(min(arc / (2 * EARTH_RADIUS), np.pi / 2)))
