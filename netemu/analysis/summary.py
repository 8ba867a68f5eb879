"""The headline figures of a result, and what they amount to in words."""

import math
import platform
import warnings
from importlib.metadata import version
from typing import Any

import numpy as np
import xarray as xr

from netemu.analysis.dataset import FORMAT_VERSION, scored_at_the_end
from netemu.analysis.verdict import far_from_the_answer, problems, verdict
from netemu.core.arrays import Array
from netemu.runtime.clock import Snapshot
from netemu.runtime.scoring import CAUSES, STEP
from netemu.scenario.plan import Plan

Summary = dict[str, Any]


def summarise(plan: Plan, snapshot: Snapshot, data: xr.Dataset) -> Summary:
    scenario, source = plan.scenario, plan.binding.source
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # means of nothing but NaN
        figures = {
            name: _figures(plan, snapshot, place, data.isel(algorithm=place))
            for place, name in enumerate(plan.algorithms)
        }
    for found in (found for found in figures.values() if "gap" in found):
        found["cost"] = {name: found["mse_max"] - figures[name]["mse_max"] for name in found["gap"]}
    return {
        "format_version": FORMAT_VERSION,
        "name": scenario.name,
        "description": scenario.description,
        "problems": list(problems(plan, snapshot.step, figures)),
        "warnings": plan.warnings,
        "notes": [*plan.notes, *far_from_the_answer(plan, figures)],
        "sensors": len(plan.graph),
        "sensors_scored": int(scored_at_the_end(data).sum()),
        "links": len(plan.graph.links) // 2,
        "samples": int(data["samples"].sum()),
        "steps": snapshot.step,
        "planned_steps": plan.steps,
        "runs": scenario.runs,
        "tolerance": scenario.tolerance,
        "errors_are_from_pooled_least_squares": bool(source.pooled_theta),
        "prediction_error_is_relative": source.explodes,
        "algorithms": figures,
        "faults": [fault.model_dump(include={"name", "kind", "start", "stop"}) for fault, _ in plan.faults],
        "conditions": [condition.row() for condition in plan.conditions],
    }


def provenance(plan: Plan) -> Summary:
    versions = {name: version(name) for name in ("netemu", "numpy", "numba", "ray")}
    inputs = [{"file": file.name, "sha256": plan.digest(file)} for file in plan.inputs()]
    return {"versions": {**versions, "python": platform.python_version()}, "inputs": inputs}


def concluded(summary: Summary) -> Summary:
    """With `ok` and the verdict in front, and fit for JSON."""
    return finite({"ok": not summary["problems"], "verdict": verdict(summary), **summary})


def finite(value: Any) -> Any:
    """JSON has no NaN."""
    if isinstance(value, dict):
        return {key: finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [finite(item) for item in value]
    value = value.item() if isinstance(value, np.generic) else value
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _figures(plan: Plan, snapshot: Snapshot, place: int, data: xr.Dataset) -> Summary:
    algorithm, expect = plan.scenario.algorithms[place], plan.scenario.expect
    figures: Summary = {"kind": algorithm.kind, "centralized": algorithm.centralized}
    scored, failed = scored_at_the_end(data) | algorithm.centralized, snapshot.record.failed[place]

    def over_sensors(values: Array) -> Array:
        return values[..., scored] if scored.any() else np.full((*values.shape[:-1], 1), np.nan)

    for variable in ("mse", "angle", "norm"):
        if variable in data:
            last = over_sensors(data[variable].values[-1])
            figures |= {f"{variable}_min": last.min(), f"{variable}_mean": last.mean(), f"{variable}_max": last.max()}
    figures["relative_error"] = over_sensors(data["relative_error"].values).max()
    figures["disagreement"] = np.nanmean(data["disagreement"].values[-1])
    last_tenth = data["stretch"].values > snapshot.step - max(1, (snapshot.step + 1) // 10)
    total, terms = snapshot.record.stretch_sums["prediction_error"][last_tenth, place].sum(axis=0)
    figures["prediction_error"] = np.nan if failed.all() else total / terms
    if failed.any():
        failures = snapshot.record.failures[place]
        run = min(np.flatnonzero(failed), key=lambda run: failures[run].tolist())
        _, sensor, cause = failures[run]
        first = {"cause": CAUSES[cause], "sensor": plan.graph.labels[sensor], "step": failures[run, STEP], "run": run}
        figures["failure"] = {**first, "runs": failed.sum(), "share_of_runs": failed.mean()}
    for unit in ("messages", "bytes"):
        figures |= {f"{unit}_{fate}": data[f"network_{unit}_{fate}"].values[-1] for fate in ("sent", "delivered")}
        figures[f"{unit}_dropped"] = dict(
            zip(data["cause"].values.tolist(), data[f"network_{unit}_dropped"].values[:, -1], strict=True)
        )
    if "gap" in data and not algorithm.centralized:
        gaps = zip(data["reference"].values, over_sensors(data["gap"].values).max(axis=1), strict=True)
        figures["gap"] = {reference: gap for reference, gap in gaps if not np.isnan(gap)}
    if "steps_to_tolerance" in data:
        figures["steps_to_tolerance"] = _over_runs(data["steps_to_tolerance"].values)
    if "steps_to_regain" in data:
        figures["steps_to_regain"] = dict(
            zip(data["fault"].values, map(_over_runs, data["steps_to_regain"].values), strict=True)
        )
    if expect and "meets_expectation" in data and algorithm.name in plan.judged:
        share = data["meets_expectation"].values.mean()
        figures["expectation"] = {"share_of_runs": share, "met": share >= expect.share_of_runs}
        figures["expectation"]["share_within_tolerance"] = data["within_expectation"].values.mean()
    if bounds := algorithm.bounds(plan.facts):
        figures["bounds"] = bounds
    return figures


def _over_runs(steps: Array) -> Summary:
    """A run that never got there counts as slower than any other."""
    median = np.sort(np.nan_to_num(steps, nan=np.inf))[len(steps) // 2]
    return {"median": median, "share_of_runs": np.isfinite(steps).mean()}
