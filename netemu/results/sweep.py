"""What a sweep's points show: where an expectation stops being met, and which failure matters most."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from netemu.clock.clock import Snapshot
from netemu.core.wording import counted, percent
from netemu.results.dataset import FORMAT_VERSION, dataset, scored_at_the_end
from netemu.results.headlines import headline_figures
from netemu.results.stacking import joined, trimmed
from netemu.results.summary import Summary, finite, provenance
from netemu.results.verdict import expectation_in_words
from netemu.scenario.plan import Plan
from netemu.theory.diagnostics import diagnose

NO_FAILURE = "(none)"
# The figures of a run that each point keeps beside its error.
CARRIED = ("mse_mean", "steady_mse", "steady_mse_se", "theory_steady_mse", "emse", "holdout_mse", "bytes_sent")


class Point(NamedTuple):
    values: dict[str, Any]
    plan: Plan


class SweepFindings:
    """Takes the points in order. With `each`, the first is the network with no failure."""

    def __init__(self, axes: dict[str, list[Any]], first: Plan, each: str | None) -> None:
        self._axes, self._first, self._each = axes, first, each
        # Points are ranked by the first algorithm that sends messages, as a failed link cannot harm any other.
        talking = (name for name in first.judged if first.try_out(first.algorithms[name]).channels)
        self._lead = next(talking, first.judged[0])
        problem = first.posed[first.algorithms[self._lead].problem]
        self._measure = problem.scores["mse"].root or "largest mse"
        if problem.stand_in:
            self._measure += f" from {problem.stand_in}"
        self._datasets: list[xr.Dataset | None] = []
        self._rows: list[Summary] = []
        self._problems: list[str] = []
        self._notes = list(first.notes)
        self._intact = np.full(len(first.graph), np.nan)  # each sensor's mse with no failure

    def add_failed(self, point: Point, error: str) -> None:
        failed = {name: {"error": math.nan, "status": "failed"} for name in point.plan.algorithms}
        self._rows.append({"values": point.values, "passed": None, "algorithms": failed})
        self._datasets.append(None)
        self._problems.append(f"The point {_setting(point.values)} failed: {error}")

    def add(self, point: Point, snapshot: Snapshot) -> None:
        plan, data = point.plan, dataset(point.plan, snapshot)
        figures = {name: _outcome(found) for name, found in headline_figures(plan, snapshot, data).items()}
        passed = all(figures[name]["status"] in ("done", "met") for name in plan.judged)
        errors = [found["error"] for found in figures.values()]
        self._rows.append({"values": point.values, "passed": passed, "algorithms": figures})
        if self._each:
            self._rows[-1]["hardest_hit"] = self._hardest_hit(data.sel(algorithm=self._lead))
        data = data.assign(diagnose(plan, data)[0]) if plan.scenario.diagnostics else data
        points = math.prod(map(len, self._axes.values()))
        self._datasets.append(trimmed(data.assign(final_error=("algorithm", errors), passed=passed), points))
        self._notes = [note for note in self._notes if note in plan.notes]  # A note must hold at every point.

    def _hardest_hit(self, data: xr.Dataset) -> Summary:
        """Returns the sensor whose mse rises most. The largest mse misses that if another sensor is always worse."""
        errors = np.where(scored_at_the_end(data), data["mse"].values[-1], np.nan)
        self._intact = errors if len(self._rows) == 1 else self._intact
        sensor = int(np.argmax(np.nan_to_num(errors - self._intact, nan=-np.inf)))
        return {"sensor": data["sensor"].values[sensor], "mse": errors[sensor], "intact_mse": self._intact[sensor]}

    def _harm(self, row: Summary) -> tuple[float, float, float]:
        found, hit = row["algorithms"][self._lead], row.get("hardest_hit", {"mse": 0, "intact_mse": 0})
        # A failure that makes runs diverge ranks above one that only raises the error.
        harms = found.get("diverged", 1), found["error"], hit["mse"] - hit["intact_mse"]
        return tuple(np.nan_to_num(harms, nan=np.inf))

    def conclude(self) -> tuple[xr.Dataset, Summary]:
        rows, scenario = self._rows, self._first.scenario
        diverged = sum(any(found["status"] == "diverged" for found in row["algorithms"].values()) for row in rows)
        turns = list(_thresholds(rows, list(self._axes))) if scenario.expect and not self._each else []
        said = [turn["text"] for turn in turns]
        if self._each:
            rows = sorted(rows, key=self._harm, reverse=True)
            said = [self._worst_failure(rows)]
        said.append(_tally(len(rows), diverged, len(self._problems)))
        # The table has the last step's error, which alone does not show why a point missed.
        if scenario.expect and not any(key.startswith("expect") for key in self._axes):
            said.append(expectation_in_words(self._first, self._lead))
        summary = {
            "format_version": FORMAT_VERSION,
            "ok": not self._problems,
            "verdict": said[0],
            "name": scenario.name,
            "description": scenario.description,
            "problems": self._problems[:3],
            "warnings": [text for text in self._first.warnings if text in self._notes],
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

    def _worst_failure(self, ranked: list[Summary]) -> str:
        rows = {next(iter(row["values"].values())): row for row in ranked}
        intact, (name, row) = rows.pop(NO_FAILURE)["algorithms"][self._lead], next(iter(rows.items()))
        found = row["algorithms"][self._lead]
        if math.isnan(intact["error"]):
            return f"{self._lead} does not finish even with no failure, so there is nothing to rank."
        if math.isnan(found["error"]):
            effect = "does not finish"
        elif found["diverged"] > intact["diverged"]:
            effect = f"diverges in {percent(found['diverged'])} of the runs"
        elif found["error"] > intact["error"]:
            effect = f"ends with a {self._measure} of {found['error']:.3g} instead of {intact['error']:.3g}"
        else:
            hits = {name: row["hardest_hit"] for name, row in rows.items()}
            name = max(hits, key=lambda name: np.nan_to_num(hits[name]["mse"] - hits[name]["intact_mse"]))
            sensor, mse, before = (hits[name][key] for key in ("sensor", "mse", "intact_mse"))
            if not mse > before:
                return f"No single {self._each} failure makes {self._lead} any worse."
            effect = f"ends with an mse of {mse:.3g} instead of {before:.3g} at sensor {sensor!r}"
        return f"Of {counted(len(rows), str(self._each))}, {name} matters most. Without it, {self._lead} {effect}."


def _tally(points: int, diverged: int, failed: int) -> str:
    ran = f"{points - failed:,} of its " if failed else ""
    outcome = f"an algorithm diverged at {diverged:,} of them" if diverged else "no algorithm diverged"
    return f"The sweep ran {ran}{counted(points, 'point')}, and {outcome}."


def _setting(values: dict[str, Any]) -> str:
    return ", ".join(f"{key}={value}" for key, value in values.items())


def _outcome(found: Summary) -> Summary:
    """Returns an algorithm's entry at one point. Its error is over the runs that did not diverge."""
    diverged = found.get("failure", {}).get("share_of_runs", 0.0)
    if diverged:
        status = "diverged"
    elif "expectation" in found:
        status = "met" if found["expectation"]["met"] else "missed"
    else:
        status = "done"
    return {
        "error": found.get("rmse", found["mse_max"]),
        "status": status,
        "diverged": diverged,
        **{key: found[key] for key in CARRIED if key in found},
    }


def _thresholds(points: Sequence[Summary], keys: Sequence[str]) -> Iterator[Summary]:
    """Yields where passing first turns to failing or back, along the first key, for each setting of the others."""
    lines: dict[str, list[Summary]] = {}
    for point in points:
        if point["passed"] is not None:
            lines.setdefault(_setting({key: point["values"][key] for key in keys[1:]}), []).append(point)
    for others, line in lines.items():
        yield _threshold(keys[0], {point["values"][keys[0]]: point["passed"] for point in line}, others)


def _threshold(key: str, passed: dict[Any, bool], others: str) -> Summary:
    """Takes whether each of a key's values passed, and the setting of the other keys."""
    values = list(passed) if any(isinstance(value, str) for value in passed) else sorted(passed)
    first, given = passed[values[0]], f" (with {others})" if others else ""
    outcome, opposite = ("met", "missed") if first else ("missed", "met")
    turn = next((index for index, value in enumerate(values) if passed[value] != first), None)
    if turn is None:
        text = f"The expectation is {outcome} at every value of {key}{given}."
        return {"where": others, "passes_at": None, "fails_at": None, "text": text}
    before, after = values[turn - 1], values[turn]
    text = f"The expectation is still {outcome} at {key}={before}, and is first {opposite} at {after}{given}."
    if again := [value for value in values[turn:] if passed[value] == first]:
        text += f" It is {outcome} again at {again[0]}."
    passes_at, fails_at = (before, after) if first else (after, before)
    return {"where": others, "passes_at": passes_at, "fails_at": fails_at, "text": text}
