"""Where to draw each sensor."""

import numpy as np
import xarray as xr

from netemu.core.arrays import Array


def places(data: xr.Dataset) -> Array:
    """Returns the sensors' positions if they have any, and otherwise lays them out."""
    if "position" in data:
        return data["position"].values
    return _layout(data.sizes["sensor"], data["sender"].values, data["receiver"].values)


def _layout(sensors: int, a: Array, b: Array) -> Array:
    """Flattens the distances in hops from a few sensors to two axes. A small network is then relaxed by springs."""
    import networkx as nx
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import shortest_path

    links = csr_array((np.ones(len(a)), (a, b)), (sensors, sensors))
    hops = shortest_path(links, directed=False, unweighted=True, indices=np.arange(0, sensors, 1 + sensors // 50))
    squares = np.nan_to_num(hops, posinf=hops[np.isfinite(hops)].max() + 2).T ** 2
    squares -= squares.mean(axis=0)
    left, values, _ = np.linalg.svd(squares - squares.mean(axis=1, keepdims=True), full_matrices=False)
    points = left[:, :2] * np.sqrt(values[:2])
    # Sensors at the same distances from all others would hide each other.
    points = points / (np.abs(points).max() or 1) + np.random.default_rng(0).normal(0, 0.015, (sensors, 2))
    if sensors > 200 or np.isinf(hops).any():
        return points
    relaxed = nx.spring_layout(nx.from_scipy_sparse_array(links), pos=dict(enumerate(points)), seed=0)
    return np.array([relaxed[sensor] for sensor in range(sensors)])
