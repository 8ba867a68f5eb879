"""Each algorithm's headline figures, for a run's summary or a sweep's point. docs/results.md describes them."""

import warnings
from typing import Any

import numpy as np
import xarray as xr

from netemu.clock.clock import Snapshot
from netemu.clock.curves import last_tenth
from netemu.core.arrays import Array
from netemu.results.dataset import scored_at_the_end
from netemu.results.steady import standard_error
from netemu.scenario.plan import Plan

Figures = dict[str, Any]


def headline_figures(plan: Plan, snapshot: Snapshot, data: xr.Dataset) -> dict[str, Figures]:
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # Some means are of nothing but NaN.
        figures = {
            name: _of_algorithm(plan, snapshot, index, data.isel(algorithm=index))
            for index, name in enumerate(plan.algorithms)
        }
    for found in figures.values():
        if "gap" in found:
            found["cost"] = {name: found["mse_max"] - figures[name]["mse_max"] for name in found["gap"]}
    return figures


def held_out_mse(data: xr.Dataset, variable: str) -> float:
    """Returns the mean over the held-out samples of the sensors that are scored at the end."""
    errors = data[variable].values
    samples = data["holdout_samples"].values * scored_at_the_end(data) * ~np.isnan(errors)
    return np.nansum(errors * samples) / (samples.sum() or np.nan)


def _of_algorithm(plan: Plan, snapshot: Snapshot, index: int, data: xr.Dataset) -> Figures:
    algorithm, problem, record = plan.scenario.algorithms[index], plan.problems[index], snapshot.record
    figures: Figures = {
        "kind": algorithm.kind,
        "centralized": algorithm.centralized,
        "problem": problem.name,
        "drawn": [*problem.drawn, *algorithm.recorded_state],
        "errors_are_from": problem.stand_in,
    }
    scored, failed = scored_at_the_end(data) | algorithm.centralized, record.failed[index]
    spans = {
        "last tenth": data["stretch"].values >= last_tenth(snapshot.step).start,
        "all steps": data["stretch"].values > 0,
    }

    def at_scored_sensors(values: Array) -> Array:
        return values[..., scored] if scored.any() else np.full((*values.shape[:-1], 1), np.nan)

    def mean_over(span: str, score: str) -> float:
        total, terms = record.stretch_sums[score][spans[span], index].sum(axis=0)
        return np.nan if failed.all() else total / terms

    for name, score in plan.scores.items():
        if score.root:
            figures["rmse"] = np.sqrt(mean_over("all steps", name))
        if score.headline in spans:
            figures[name] = mean_over(score.headline, name)
        else:
            last = at_scored_sensors(data[name].values[-1])
            figures |= {f"{name}_min": last.min(), f"{name}_mean": last.mean(), f"{name}_max": last.max()}
    figures["steady_mse"] = mean_over("last tenth", "mse")
    figures["steady_mse_se"] = standard_error(record, index)
    if "theory_steady_mse" in data:
        figures["theory_steady_mse"] = data["theory_steady_mse"].values.mean()
    if "holdout_mse" in data:
        figures["holdout_mse"] = held_out_mse(data, "holdout_mse")
    figures["relative_error"] = at_scored_sensors(data["relative_error"].values).max()
    figures["disagreement"] = np.nanmean(data["disagreement"].values[-1])
    if first := record.first_failure(index):
        where = first._asdict() | {"sensor": plan.graph.labels[first.sensor]}
        figures["failure"] = {**where, "runs": failed.sum(), "share_of_runs": failed.mean()}
    figures |= _traffic(data)
    if "gap" in data and not algorithm.centralized:
        gaps = zip(data["reference"].values, at_scored_sensors(data["gap"].values).max(axis=1), strict=True)
        figures["gap"] = {reference: gap for reference, gap in gaps if not np.isnan(gap)}
    figures |= _milestones(data)
    if (expect := plan.scenario.expect) and "meets_expectation" in data and algorithm.name in plan.judged:
        share = data["meets_expectation"].values.mean()
        figures["expectation"] = {
            "share_of_runs": share,
            "met": share >= expect.share_of_runs,
            "share_within_tolerance": data["within_expectation"].values.mean(),
        }
    if bounds := algorithm.theorem_bounds(plan):
        figures["bounds"] = bounds
    return figures


def _traffic(data: xr.Dataset) -> Figures:
    figures: Figures = {}
    for unit in "messages", "bytes":
        for fate in "sent", "unsent", "delivered":
            if f"network_{unit}_{fate}" in data:
                figures[f"{unit}_{fate}"] = data[f"network_{unit}_{fate}"].values[-1]
        dropped = data[f"network_{unit}_dropped"].values[:, -1]
        figures[f"{unit}_dropped"] = dict(zip(data["cause"].values.tolist(), dropped, strict=True))
    return figures


def _milestones(data: xr.Dataset) -> Figures:
    figures: Figures = {}
    if "steps_to_tolerance" in data:
        figures["steps_to_tolerance"] = _over_runs(data["steps_to_tolerance"].values)
    if "steps_to_regain" in data:
        by_fault = zip(data["fault"].values, data["steps_to_regain"].values, strict=True)
        figures["steps_to_regain"] = {fault: _over_runs(steps) for fault, steps in by_fault}
    return figures


def _over_runs(steps: Array) -> Figures:
    """Returns the median and the share of runs. A run that never got there counts as slower than any other."""
    median = np.sort(np.nan_to_num(steps, nan=np.inf))[len(steps) // 2]
    return {"median": median, "share_of_runs": np.isfinite(steps).mean()}
