"""The headline figures of a result, and what they amount to in words."""

import math
import platform
import warnings
from importlib.metadata import version
from typing import Any

import numpy as np
import xarray as xr

from netemu.clock.clock import Snapshot
from netemu.clock.curves import last_tenth
from netemu.core.arrays import Array
from netemu.results.dataset import FORMAT_VERSION, scored_at_the_end
from netemu.results.steady import standard_error
from netemu.results.verdict import far_from_the_answer, problems, remarks, verdict, worse_than_naive
from netemu.scenario.plan import Plan
from netemu.scenario.spelling import inputs

Summary = dict[str, Any]
NO_THEORY = (
    "There is no theory for this scenario. It takes plain LMS on gaussian signals with a fixed θ and white noise, "
    "and a fixed network with no faults and at most a few thousand sensors."
)


def summarise(plan: Plan, snapshot: Snapshot, data: xr.Dataset) -> Summary:
    scenario = plan.scenario
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # means of nothing but NaN
        figures = {
            name: _figures(plan, snapshot, index, data.isel(algorithm=index))
            for index, name in enumerate(plan.algorithms)
        }
    for found in (found for found in figures.values() if "gap" in found):
        found["cost"] = {name: found["mse_max"] - figures[name]["mse_max"] for name in found["gap"]}
    held = {key: _held_out(data, f"{key}_holdout_mse") for key in ("centre", "naive") if "holdout_mse" in data}
    lacking = [NO_THEORY] * ("theory" in (scenario.record or ()) and "theory_mse" not in data)
    return {
        "format_version": FORMAT_VERSION,
        "name": scenario.name,
        "description": scenario.description,
        "problems": list(problems(plan, snapshot.step, figures)),
        "warnings": plan.warnings,
        "notes": [
            *plan.notes,
            *lacking,
            *far_from_the_answer(plan, figures),
            *remarks(plan, figures),
            *worse_than_naive(held, figures),
        ],
        "sensors": len(plan.graph),
        "sensors_scored": int(scored_at_the_end(data).sum()),
        "liars": int(data["lies"].sum()) if "lies" in data else 0,
        "links": plan.graph.link_count,
        "directed": plan.graph.directed,
        "network_seed": plan.graph.seed,
        "changing": plan.graph.changes is not None,
        "samples": int(data["samples"].sum()),
        "steps": snapshot.step,
        "planned_steps": plan.steps,
        "runs": scenario.runs,
        "tolerance": scenario.tolerance,
        "scores": {name: score._asdict() for name, score in plan.scores.items()},
        "algorithms": figures,
        **({"holdout": held} if held else {}),
        "faults": [fault.model_dump(include={"name", "kind", "start", "stop"}) for fault, _ in plan.faults],
        "conditions": [condition.row() for condition in plan.conditions],
    }


def provenance(plan: Plan) -> Summary:
    versions = {name: version(name) for name in ("netemu", "numpy", "numba", "ray")}
    files = [{"file": file.name, "sha256": digest} for file, digest in inputs(plan.scenario)]
    return {"versions": {**versions, "python": platform.python_version()}, "inputs": files}


def concluded(summary: Summary) -> Summary:
    """Returns the summary with `ok` and the verdict in front, fit for JSON."""
    return finite({"ok": not summary["problems"], "verdict": verdict(summary), **summary})


def finite(value: Any) -> Any:
    """Returns plain data with None for each NaN, which JSON lacks."""
    if isinstance(value, dict):
        return {key: finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [finite(item) for item in value]
    value = value.item() if isinstance(value, np.generic) else value
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _figures(plan: Plan, snapshot: Snapshot, index: int, data: xr.Dataset) -> Summary:
    algorithm, problem, expect = plan.scenario.algorithms[index], plan.problems[index], plan.scenario.expect
    figures: Summary = {"kind": algorithm.kind, "centralized": algorithm.centralized}
    figures |= {
        "problem": problem.name,
        "drawn": [*problem.drawn, *algorithm.recorded_state],
        "errors_are_from": problem.stand_in,
    }
    scored, failed = scored_at_the_end(data) | algorithm.centralized, snapshot.record.failed[index]

    def over_sensors(values: Array) -> Array:
        return values[..., scored] if scored.any() else np.full((*values.shape[:-1], 1), np.nan)

    spans = {
        "last tenth": data["stretch"].values >= last_tenth(snapshot.step).start,
        "all steps": data["stretch"].values > 0,
    }

    def over_steps(name: str, span: str) -> float:
        total, terms = snapshot.record.stretch_sums[name][spans[span], index].sum(axis=0)
        return np.nan if failed.all() else total / terms

    for name, score in plan.scores.items():
        if score.root:
            figures["rmse"] = np.sqrt(over_steps(name, "all steps"))
        if score.headline in spans:
            figures[name] = over_steps(name, score.headline)
        else:
            last = over_sensors(data[name].values[-1])
            figures |= {f"{name}_min": last.min(), f"{name}_mean": last.mean(), f"{name}_max": last.max()}
    figures["steady_mse"] = over_steps("mse", "last tenth")
    figures["steady_mse_se"] = standard_error(snapshot.record, index)
    if "theory_steady_mse" in data:
        figures["theory_steady_mse"] = data["theory_steady_mse"].values.mean()
    if "holdout_mse" in data:
        figures["holdout_mse"] = _held_out(data, "holdout_mse")
    figures["relative_error"] = over_sensors(data["relative_error"].values).max()
    figures["disagreement"] = np.nanmean(data["disagreement"].values[-1])
    if first := snapshot.record.first_failure(index):
        where = first._asdict() | {"sensor": plan.graph.labels[first.sensor]}
        figures["failure"] = {**where, "runs": failed.sum(), "share_of_runs": failed.mean()}
    for unit in ("messages", "bytes"):
        figures |= {
            f"{unit}_{fate}": data[f"network_{unit}_{fate}"].values[-1]
            for fate in ("sent", "unsent", "delivered")
            if f"network_{unit}_{fate}" in data
        }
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
    if bounds := algorithm.theorem_bounds(plan):
        figures["bounds"] = bounds
    return figures


def _held_out(data: xr.Dataset, name: str) -> float:
    """Returns the mean over the held-out samples of the sensors that are scored at the end."""
    errors = data[name].values
    samples = data["holdout_samples"].values * scored_at_the_end(data) * ~np.isnan(errors)
    return np.nansum(errors * samples) / (samples.sum() or np.nan)


def _over_runs(steps: Array) -> Summary:
    """Returns the median and the share of runs. A run that never got there counts as slower than any other."""
    median = np.sort(np.nan_to_num(steps, nan=np.inf))[len(steps) // 2]
    return {"median": median, "share_of_runs": np.isfinite(steps).mean()}
