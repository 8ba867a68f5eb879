"""The headline figures of a result, and what they amount to in words."""

import math
import platform
import warnings
from collections.abc import Iterator
from importlib.metadata import version
from typing import Any

import numpy as np
import xarray as xr

from netemu.algorithms.sg import Gradient
from netemu.analysis.conditions import stated_conditions, theorem_bounds
from netemu.analysis.dataset import FORMAT_VERSION
from netemu.core.arrays import Array
from netemu.core.errors import counted
from netemu.runtime.clock import Snapshot
from netemu.runtime.scoring import FAILURES, Failure
from netemu.scenario.plan import Plan

Summary = dict[str, Any]


def summarise(plan: Plan, snapshot: Snapshot, data: xr.Dataset) -> Summary:
    scenario, failures = plan.scenario, snapshot.arrays["record/totals/failures"].tolist()
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # means of nothing but NaN
        figures = {name: _figures(plan, name, data.isel(algorithm=place)) for place, name in enumerate(plan.algorithms)}
    for name, row in zip(figures, failures, strict=True):
        if row[0] >= 0:
            failure = Failure(*row)
            sensor, cause = plan.graph.labels[failure.sensor], FAILURES[failure.cause]
            figures[name]["failure"] = {"cause": cause, "sensor": sensor, "step": failure.step, "run": failure.run}
    return {
        "format_version": FORMAT_VERSION,
        "name": scenario.name,
        "description": scenario.description,
        "problems": list(_problems(plan, snapshot.step, figures)),
        "notes": [*plan.notes, *_stalls(plan, data)],
        "sensors": len(plan.graph),
        "links": len(plan.graph.links) // 2,
        "samples": int(data["samples"].sum()),
        "steps": snapshot.step,
        "planned_steps": plan.steps,
        "runs": scenario.runs,
        "tolerance": scenario.tolerance,
        "prediction_error_is_relative": plan.binding.source.explodes,
        "algorithms": figures,
        "faults": [fault.model_dump(include={"name", "kind", "start", "stop"}) for fault, _ in plan.faults],
        "conditions": [condition._asdict() for condition in stated_conditions(plan)],
    }


def provenance(plan: Plan) -> Summary:
    versions = {name: version(name) for name in ("netemu", "numpy", "numba", "ray")}
    inputs = [{"file": file.name, "sha256": plan.digest(file)} for file in plan.inputs()]
    return {"versions": {**versions, "python": platform.python_version()}, "inputs": inputs}


def concluded(summary: Summary) -> Summary:
    """With `ok` and the verdict in front, and fit for JSON."""
    return finite({"ok": not summary["problems"], "verdict": _verdict(summary), **summary})


def finite(value: Any) -> Any:
    """JSON has no NaN."""
    if isinstance(value, dict):
        return {key: finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [finite(item) for item in value]
    value = value.item() if isinstance(value, np.generic) else value
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _figures(plan: Plan, name: str, data: xr.Dataset) -> Summary:
    algorithm, expect = plan.algorithms[name], plan.scenario.expect
    figures: Summary = {"kind": algorithm.kind, "centralized": algorithm.centralized}
    for variable in ("mse", "angle", "norm"):
        if variable in data:
            last = data[variable].values[-1]
            figures |= {f"{variable}_min": last.min(), f"{variable}_mean": last.mean(), f"{variable}_max": last.max()}
    errors = data["prediction_error"].values
    figures["disagreement"] = data["disagreement"].values[-1].mean()
    failed = np.isnan(figures["disagreement"])
    figures["prediction_error"] = np.nan if failed else np.nanmean(errors[-max(1, len(errors) // 10) :])
    for unit in ("messages", "bytes"):
        figures |= {f"{unit}_{fate}": data[f"network_{unit}_{fate}"].values[-1] for fate in ("sent", "delivered")}
        figures[f"{unit}_dropped"] = dict(
            zip(data["cause"].values.tolist(), data[f"network_{unit}_dropped"].values[:, -1], strict=True)
        )
    if "gap" in data and not algorithm.centralized:
        gaps = zip(data["reference"].values, data["gap"].values.max(axis=1), strict=True)
        figures["gap"] = {reference: gap for reference, gap in gaps if not np.isnan(gap)}
    if "steps_to_tolerance" in data:
        figures["steps_to_tolerance"] = _over_runs(data["steps_to_tolerance"].values)
    if "steps_to_regain" in data:
        figures["steps_to_regain"] = dict(
            zip(data["fault"].values, map(_over_runs, data["steps_to_regain"].values), strict=True)
        )
    if expect and "meets_expectation" in data and name in plan.judged:
        share = data["meets_expectation"].values.mean()
        figures["expectation"] = {"share_of_runs": share, "met": share >= expect.share_of_runs}
    if bounds := theorem_bounds(plan, algorithm):
        figures["bounds"] = bounds
    return figures


def _over_runs(steps: Array) -> Summary:
    """A run that never got there counts as slower than any other."""
    median = np.sort(np.nan_to_num(steps, nan=np.inf))[len(steps) // 2]
    return {"median": median, "share_of_runs": np.isfinite(steps).mean()}


def _problems(plan: Plan, done: int, figures: dict[str, Summary]) -> Iterator[str]:
    scenario, limit = plan.scenario, plan.scenario.diverge_above
    if done < plan.steps:
        yield f"Stopped at step {done:,} of {plan.steps:,}; --resume goes on from there."
    for name, found in figures.items():
        if failure := found.get("failure"):
            at = "the fusion centre" if found["centralized"] else f"sensor {failure['sensor']!r}"
            where = f"at {at} at step {failure['step']:,}" + (f" in run {failure['run']}" if scenario.runs > 1 else "")
            hint = " It cannot follow these exploding signals." if plan.binding.source.explodes else ""
            yield {
                "diverged": f"{name} diverged {where}: its estimate passed {limit:g} or was not finite.{hint}",
                "overflow": f"{name} stopped {where}: the signal has outgrown float64, and it cannot follow.",
                "lost its plant": f"{name} stopped {where}: the algorithm whose samples it shares has failed.",
            }[failure["cause"]]
        elif scenario.expect and not found.get("expectation", {"met": True})["met"]:
            expect, share = scenario.expect, found["expectation"]["share_of_runs"]
            what = "the worst sensor's squared error" if plan.measure(name) == "worst_error" else "the disagreement"
            since = "at the last step" if expect.by_step is None else f"from step {expect.by_step:,} on"
            yield (
                f"{name} missed the expectation: {what} was within {expect.tolerance:g} {since} "
                f"in {100 * share:.4g}% of runs, not {100 * expect.share_of_runs:.4g}%."
            )


def _stalls(plan: Plan, data: xr.Dataset) -> Iterator[str]:
    """The paper's gain is 1/r, and users take what that does on stationary data for a bug."""
    source, stalled = plan.binding.source, []
    for place, (name, algorithm) in enumerate(plan.algorithms.items()):
        if source.explodes or not isinstance(algorithm, Gradient) or (algorithm.forgetting, algorithm.gain) != (1, 1):
            continue
        if source.true_theta:
            first, last = data["mse"].values[place, [0, -1]].mean(axis=1)
        else:
            pooled = plan.facts.pooled
            best = np.linalg.lstsq(pooled[:-1, :-1], pooled[:-1, -1])[0]
            first, last = ((data["mean_estimate"].values[place, [0, -1]] - best) ** 2).sum(axis=1)
        if first > last > 0.1 * first and data["step"][-1] >= 100:
            stalled.append(name)
    stalled = [name for name in stalled if not plan.algorithms[name].centralized] or stalled
    if stalled:
        yield (
            f"{' and '.join(stalled)} ended far from the answer. The paper's gain μ/r shrinks with every sample, so on "
            "stationary data it hardly moves. Try forgetting: 0.9, or gain: 100 "
            "(with consensus: constant in distributed-sg)."
        )


def _verdict(summary: Summary) -> str:
    if summary["problems"]:
        return str(summary["problems"][0])
    every = summary["algorithms"]
    ours = {name: found for name, found in every.items() if not found["centralized"]} or every
    worst = "the worst sensor's" if summary["sensors"] > 1 else "the"
    measures = {
        "angle_max": f"{worst} angle to the minor component, in radians,",
        "mse_max": f"{worst} mse",
        "prediction_error": "the mean squared prediction error",
        "disagreement": "the disagreement",
    }
    for key, what in measures.items():
        if ranked := sorted((found[key], name) for name, found in ours.items() if np.isfinite(found.get(key, np.nan))):
            ends = [f"{value:.3g} with {name}" for value, name in dict.fromkeys([ranked[0], ranked[-1]])]
            span = f"ranges from {' to '.join(ends)}" if len(ranked) > 2 else f"is {' and '.join(ends)}"
            met = "; the expectation is met" if any("expectation" in found for found in every.values()) else ""
            return f"After {counted(summary['steps'], 'step')}, {what} {span}{met}."
    return f"Finished {counted(summary['steps'], 'step')}."
