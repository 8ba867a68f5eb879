"""What a sweep's points show: where an expectation stops being met, and which failure matters most."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from netemu.analysis.dataset import FORMAT_VERSION, dataset
from netemu.analysis.diagnostics import diagnose
from netemu.analysis.stacking import joined, trimmed
from netemu.analysis.summary import Summary, finite, provenance, summarise
from netemu.core.arrays import Array
from netemu.core.errors import counted
from netemu.runtime.clock import Snapshot
from netemu.runtime.memory import channels
from netemu.scenario.plan import Plan

NO_FAILURE = "(none)"


class Point(NamedTuple):
    values: dict[str, Any]
    plan: Plan
    crashed: int | None = None  # the sensor that is left out of the score


class Findings:
    """Takes the points in order. With `each`, the first is the network with no failure."""

    def __init__(self, axes: dict[str, list[Any]], first: Plan, each: str | None) -> None:
        self._axes, self._first, self._each = axes, first, each
        self._lead = next((name for name in first.judged if channels(first)[name]), first.judged[0])
        self._scored = first.measure(self._lead) == "worst_error"
        self._measure = "largest mse" if self._scored else "squared shift of the estimates" if each else "disagreement"
        self._datasets: list[xr.Dataset | None] = []
        self._rows: list[Summary] = []
        self._problems: list[str] = []
        self._notes = list(first.notes)
        self._intact: Array | float = math.nan

    def add_failed(self, point: Point, error: str) -> None:
        failed = {name: {"error": math.nan, "status": "failed"} for name in point.plan.algorithms}
        self._rows.append({"values": point.values, "passed": None, "algorithms": failed})
        self._datasets.append(None)
        self._problems.append(f"The point {', '.join(f'{k}={v}' for k, v in point.values.items())} failed: {error}")

    def add(self, point: Point, snapshot: Snapshot) -> None:
        plan, data = point.plan, dataset(point.plan, snapshot)
        statuses = {name: _status(found) for name, found in summarise(plan, snapshot, data)["algorithms"].items()}
        passed = all(statuses[name] in ("done", "met") for name in plan.judged)
        if not self._rows:
            self._intact = data["estimate"].values
        errors = self._errors(data, point.crashed)
        figures = {
            name: {"error": error, "status": statuses[name]} for name, error in zip(statuses, errors, strict=True)
        }
        self._rows.append({"values": point.values, "passed": passed, "algorithms": figures})
        data = data.assign(diagnose(plan, data)[0]) if plan.scenario.diagnostics else data
        points = math.prod(map(len, self._axes.values()))
        self._datasets.append(trimmed(data.assign(final_error=("algorithm", errors), passed=passed), points))
        self._notes = [note for note in self._notes if note in plan.notes]  # those that hold at every point

    def _errors(self, data: xr.Dataset, crashed: int | None) -> Array:
        """For each algorithm. With no true θ, a failure is measured by how far it moves the estimates."""
        if self._scored:
            by_sensor = data["mse"].values[:, -1] if "mse" in data else np.nan * data["estimate"].values[:, 0, :, 0]
        elif self._each:
            by_sensor = ((data["estimate"].values - self._intact) ** 2).sum(axis=3).mean(axis=1)
        else:
            return data["disagreement"].values[:, -1].mean(axis=1)
        return np.delete(by_sensor, [] if crashed is None else crashed, axis=1).max(axis=1)

    def conclude(self) -> tuple[xr.Dataset, Summary]:
        rows, scenario = self._rows, self._first.scenario
        diverged = sum(any(found["status"] == "diverged" for found in row["algorithms"].values()) for row in rows)
        turns = list(_thresholds(rows, list(self._axes))) if scenario.expect and not self._each else []
        said = [turn["text"] for turn in turns]
        if self._each:  # the worst first, and a divergence before any number
            rows = sorted(rows, key=lambda row: -np.nan_to_num(row["algorithms"][self._lead]["error"], nan=np.inf))
            said = [self._weakest(rows)]
        said.append(f"Of {counted(len(rows), 'point')}, {diverged:,} diverged and {len(self._problems):,} failed.")
        summary = {
            "format_version": FORMAT_VERSION,
            "ok": not self._problems,
            "verdict": said[0],
            "name": scenario.name,
            "description": scenario.description,
            "problems": self._problems[:3],
            "notes": [*self._notes, *said[1:]],
            "keys": list(self._axes),
            "each": self._each,
            "algorithm": self._lead,
            "measure": self._measure,
            "diverged": diverged,
            "thresholds": turns,
            "points": rows,
            **provenance(self._first),
        }
        return joined(self._datasets, self._axes), finite(summary)

    def _weakest(self, ranked: list[Summary]) -> str:
        errors = {next(iter(row["values"].values())): row["algorithms"][self._lead]["error"] for row in ranked}
        intact, (name, error) = errors.pop(NO_FAILURE), next(iter(errors.items()))
        if math.isnan(intact):
            return f"{self._lead} does not finish even with no failure, so there is nothing to rank."
        if error <= intact:
            return f"No single {self._each} failure makes {self._lead} any worse."
        effect = (
            "does not finish"
            if math.isnan(error)
            else f"ends with a {self._measure} of {error:.3g}, against {intact:.3g}"
        )
        return f"Of {counted(len(errors), str(self._each))}, {name} matters most: without it {self._lead} {effect}."


def _status(found: Summary) -> str:
    if "failure" in found:
        return "diverged"
    return "done" if "expectation" not in found else "met" if found["expectation"]["met"] else "missed"


def _thresholds(points: Sequence[Summary], keys: Sequence[str]) -> Iterator[Summary]:
    """Along the first key, for each setting of the others: where passing first turns to failing, or back."""
    lines: dict[str, list[Summary]] = {}
    for point in (point for point in points if point["passed"] is not None):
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
