"""Joins a sweep's points into one dataset, and says what they show."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import xarray as xr

from netemu.analysis.summary import Summary
from netemu.core.errors import counted

NO_FAILURE = "(none)"
# A variable with more values than this over all points is left out.
KEPT_VALUES = 50_000_000
# Points may differ in these and still be laid side by side.
ALIGNED = ("algorithm", "step", "fault", "cause")


def trimmed(data: xr.Dataset, points: int) -> xr.Dataset:
    return data.drop_vars([name for name, values in data.data_vars.items() if values.size * points > KEPT_VALUES])


def joined(points: Sequence[xr.Dataset | None], axes: dict[str, list[Any]]) -> xr.Dataset:
    """With a dimension for each varied key. Points are in the order of their product; None is one that failed."""
    done = [point for point in points if point is not None]
    if not done:
        return xr.Dataset(coords=axes)
    first, shape = done[0], [len(values) for values in axes.values()]
    uneven = {
        dim
        for point in done
        for name in ("sensor", "run", "parameter", "reference", "sender", "receiver")
        if name in first.coords and not (name in point.coords and np.array_equal(point[name], first[name]))
        for dim in first[name].dims
    }
    union = {
        dim: list(dict.fromkeys(value for point in done if dim in point.coords for value in point[dim].values.tolist()))
        for dim in ALIGNED
    }
    union["step"].sort()
    places = {dim: {value: place for place, value in enumerate(values)} for dim, values in union.items()}
    stacked: dict[Any, tuple[tuple, np.ndarray]] = {}
    for number, point in enumerate(points):
        for name, values in point.data_vars.items() if point is not None else ():
            if uneven & set(values.dims):
                continue
            if name not in stacked:
                sizes = [len(union[dim]) if dim in union else size for dim, size in values.sizes.items()]
                stacked[name] = (*axes, *values.dims), np.full((len(points), *sizes), np.nan)
            if "cause" in values.dims:  # a cause that a point lacks dropped nothing there
                values = values.reindex(cause=union["cause"], fill_value=0)
            at: list[Any] = [
                [places[dim][v] for v in values[dim].values.tolist()] if dim in places else range(size)
                for dim, size in values.sizes.items()
            ]
            stacked[name][1][number, *np.ix_(*at)] = values.values
    variables = {name: (dims, values.reshape(*shape, *values.shape[1:])) for name, (dims, values) in stacked.items()}
    coords = {
        name: values for name, values in first.coords.items() if name not in union and not uneven & set(values.dims)
    }
    coords |= {dim: np.array(values, int if dim == "step" else str) for dim, values in union.items()}
    return xr.Dataset(variables, {**coords, **axes}, first.attrs)


def point_figures(summary: Summary, errors: Sequence[float]) -> dict[str, Summary]:
    def status(found: Summary) -> str:
        if "failure" in found:
            return "diverged"
        return "done" if "expectation" not in found else "met" if found["expectation"]["met"] else "missed"

    return {
        name: {"error": error, "status": status(found)}
        for (name, found), error in zip(summary["algorithms"].items(), errors, strict=True)
    }


def thresholds(points: Sequence[Summary], keys: Sequence[str]) -> Iterator[Summary]:
    """Along the first key, for each setting of the others: where passing first turns to failing, or back."""
    lines: dict[str, list[Summary]] = {}
    for point in points:
        lines.setdefault(", ".join(f"{key}={point['values'][key]}" for key in keys[1:]), []).append(point)
    for others, line in lines.items():
        if not any(isinstance(point["values"][keys[0]], str) for point in line):
            line.sort(key=lambda point: point["values"][keys[0]])
        values, passes = [point["values"][keys[0]] for point in line], [point["passed"] for point in line]
        turn = next((place for place, passed in enumerate(passes) if passed != passes[0]), None)
        found: Summary = {"where": others, "passes_at": None, "fails_at": None}
        if turn is None:
            text = f"The expectation is {'met' if passes[0] else 'missed'} at every value of {keys[0]}"
        else:
            before, after = values[turn - 1], values[turn]
            found.update(passes_at=before if passes[0] else after, fails_at=after if passes[0] else before)
            change, last = ("stops", "passes") if passes[0] else ("starts", "fails")
            text = f"The network {change} meeting the expectation at {keys[0]}={after}; it still {last} at {before}"
            if passes[0] in passes[turn:]:
                text += f", and again at {values[passes.index(passes[0], turn)]}"
        yield {**found, "text": f"{text}{f' (with {others})' if others else ''}."}


def ranked(points: list[Summary], algorithm: str) -> list[Summary]:
    """The worst first, and a divergence before any number."""

    def badness(point: Summary) -> float:
        error = point["algorithms"][algorithm]["error"]
        return math.inf if math.isnan(error) else error

    return sorted(points, key=badness, reverse=True)


def weakest(points: list[Summary], algorithm: str, each: str, measure: str) -> str:
    """`points` are ranked."""
    errors = {next(iter(point["values"].values())): point["algorithms"][algorithm]["error"] for point in points}
    intact = errors.pop(NO_FAILURE)
    name, error = next(iter(errors.items()))
    effect = "does not finish" if math.isnan(error) else f"ends with a {measure} of {error:.3g}, against {intact:.3g}"
    return f"Of {counted(len(errors), each)}, {name} matters most: without it {algorithm} {effect}."
