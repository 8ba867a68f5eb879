"""Lays the datasets of a sweep's points side by side."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import xarray as xr

# A variable with more values than this over all points is left out.
KEPT_VALUES = 50_000_000
# Points may differ in these and still be laid side by side.
ALIGNED = ("algorithm", "step", "stretch", "fault", "cause")
# A variable along one of these is left out if the points differ in it.
MUST_MATCH = ("sensor", "run", "parameter", "reference", "probe", "sender", "receiver")


def trimmed(data: xr.Dataset, points: int) -> xr.Dataset:
    return data.drop_vars([name for name, values in data.data_vars.items() if values.size * points > KEPT_VALUES])


def joined(points: Sequence[xr.Dataset | None], axes: dict[str, list[Any]]) -> xr.Dataset:
    """Joins the points, with a dimension for each varied key. They come in product order, and None marks a failure."""
    axes = {key: _storable(values) for key, values in axes.items()}
    done = [point for point in points if point is not None]
    if not done:
        return xr.Dataset(coords=axes)
    first, shape = done[0], [len(values) for values in axes.values()]
    uneven = _uneven_dimensions(done)
    union = {
        dim: list(dict.fromkeys(value for point in done if dim in point.coords for value in point[dim].values.tolist()))
        for dim in ALIGNED
    }
    union["step"].sort()
    union["stretch"].sort()
    indices = {dim: {value: index for index, value in enumerate(values)} for dim, values in union.items()}
    stacked: dict[Any, tuple[tuple, np.ndarray]] = {}
    for row, point in enumerate(points):
        if point is None:
            continue
        for name, values in point.data_vars.items():
            if uneven & set(values.dims):
                continue
            if name not in stacked:
                sizes = [len(union[dim]) if dim in union else size for dim, size in values.sizes.items()]
                stacked[name] = (*axes, *values.dims), np.full((len(points), *sizes), np.nan)
            if "cause" in values.dims:  # A cause that a point lacks dropped nothing there.
                values = values.reindex(cause=union["cause"], fill_value=0)
            cells: list[Any] = [
                [indices[dim][label] for label in values[dim].values.tolist()] if dim in indices else range(size)
                for dim, size in values.sizes.items()
            ]
            stacked[name][1][row, *np.ix_(*cells)] = values.values
    variables = {name: (dims, values.reshape(*shape, *values.shape[1:])) for name, (dims, values) in stacked.items()}
    coords = {
        name: values for name, values in first.coords.items() if name not in union and not uneven & set(values.dims)
    }
    coords |= {dim: np.array(values, int if dim in ("step", "stretch") else str) for dim, values in union.items()}
    return xr.Dataset(variables, {**coords, **axes}, first.attrs)


def _uneven_dimensions(points: list[xr.Dataset]) -> set[Hashable]:
    """Returns the dimensions along which the points cannot be joined, because their labels differ."""
    first = points[0]
    return {
        dim
        for point in points
        for name in MUST_MATCH
        if name in first.coords and not (name in point.coords and np.array_equal(point[name], first[name]))
        for dim in first[name].dims
    }


def _storable(values: list[Any]) -> list[Any]:
    """Returns values that netCDF can store. Whole numbers past 64 bits, as a seed may be, become text."""
    return list(map(str, values)) if np.array(values).dtype == object else values
