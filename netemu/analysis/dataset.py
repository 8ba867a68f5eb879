"""A snapshot as the dataset that users get. docs/results.md describes each variable."""

from typing import Any

import numpy as np
import xarray as xr

from netemu.core.arrays import Array
from netemu.runtime.clock import Snapshot
from netemu.runtime.record import NEVER, Record
from netemu.runtime.traffic import CAUSES, ENTRIES
from netemu.scenario.plan import Plan

FORMAT_VERSION = 1
AXES = {
    "mse": "sensor",
    "prediction_error": "sensor",
    "angle": "sensor",
    "norm": "sensor",
    "worst_error": "run",
    "disagreement": "run",
    "mean_estimate": "parameter",
}
Variables = dict[str, tuple[Any, ...]]


def estimates(plan: Plan, snapshot: Snapshot) -> xr.DataArray:
    """NaN for an algorithm that has failed."""
    sensors, parameters, runs = plan.facts.site.shape
    values = np.full((len(plan.algorithms), runs, sensors, parameters), np.nan)
    failures = snapshot.arrays["record/totals/failures"]
    for place, algorithm in enumerate(plan.scenario.algorithms):
        if failures[place, 0] == NEVER:
            holder = "centre" if algorithm.centralized else "sensor"
            values[place] = snapshot.arrays[f"{holder}/{place}/state/estimate"].transpose(2, 0, 1)
    coords = {
        "algorithm": np.array(list(plan.algorithms), object),
        "run": np.arange(runs),
        "sensor": plan.graph.labels,
        "parameter": np.arange(parameters),
    }
    return xr.DataArray(values, coords, list(coords))


def dataset(plan: Plan, snapshot: Snapshot) -> xr.Dataset:
    record, graph, source = Record(plan, snapshot.arrays), plan.graph, plan.binding.source
    curves = record.curves.all()
    variables: Variables = {
        name: (("algorithm", "step", axis), curves[name].transpose(1, 0, 2))
        for name, axis in AXES.items()
        if name in curves
    }
    variables["samples"] = "sensor", record.totals["samples"]
    causes = [cause for cause in CAUSES if any(fault.kind == cause for fault, _ in plan.faults)]
    variables |= _traffic(plan, record, curves["traffic"], causes) | _milestones(plan, record, snapshot.step)
    if graph.positions is not None:
        variables["position"] = ("sensor", "axis"), graph.positions.astype(float)
    if source.true_theta:
        variables["theta"] = "parameter", source.true_theta
    if "angle" in curves:
        variables["minor_component"] = "parameter", plan.facts.minor_component
    coords: dict[str, Any] = {
        "step": curves["step"],
        "cause": np.array(causes, str),
        "sender": ("link", graph.links.sender),
        "receiver": ("link", graph.links.receiver),
    }
    if plan.binding.names:
        coords["regressor"] = "parameter", np.array(plan.binding.names, object)
    data = xr.Dataset({"estimate": estimates(plan, snapshot), **variables}, coords, {"format_version": FORMAT_VERSION})
    data["prediction_error"].attrs["measure"] = "e² / (1 + ‖φ‖²)" if source.explodes else "e²"
    return data.assign(_gaps(plan, data["estimate"]))


def _traffic(plan: Plan, record: Record, running: Array, causes: list[str]) -> Variables:
    """Means over the runs, by link and as the network's running totals."""

    def by_link(entry: str, column: int) -> Array:
        values = np.zeros((len(plan.algorithms), len(plan.graph.links)))
        for place, row in enumerate(values):
            if place in record.failures:
                row[:] = np.nan
            elif (counts := record.totals.get(f"link/{place}/{entry}")) is not None:
                row[:] = counts[:, column]
        return values

    def by_step(entry: str, column: int) -> Array:
        return running[:, :, ENTRIES.index(entry), column].T

    variables: Variables = {}
    for prefix, axis, counted in ("", "link", by_link), ("network_", "step", by_step):
        for column, (unit, each) in enumerate([("messages", plan.scenario.runs), ("bytes", 8 * plan.scenario.runs)]):
            sent = counted("sent", column)
            dropped = np.array([counted(cause, column) for cause in causes]).reshape(len(causes), *sent.shape)
            delivered = sent - counted("in flight", column) - dropped.sum(axis=0)
            variables[f"{prefix}{unit}_sent"] = ("algorithm", axis), sent / each
            variables[f"{prefix}{unit}_delivered"] = ("algorithm", axis), delivered / each
            variables[f"{prefix}{unit}_dropped"] = ("algorithm", "cause", axis), dropped.transpose(1, 0, 2) / each
    return variables


def _milestones(plan: Plan, record: Record, done: int) -> Variables:
    """NaN where a run never got there."""
    scenario, totals = plan.scenario, record.totals
    if scenario.tolerance is None:
        return {}
    settled = np.where(totals["last outside"] < done, totals["last outside"] + 1, np.nan)
    # Sensors agree at the start, before they have learnt anything, so only lasting agreement counts.
    blind = np.array([plan.measure(name) == "disagreement" for name in plan.algorithms])[:, None]
    reached = np.where(blind, settled, np.where(totals["reached"] == NEVER, np.nan, totals["reached"]))
    axes = "algorithm", "run"
    variables: Variables = {"steps_to_tolerance": (axes, reached), "steps_to_settle": (axes, settled)}
    ended = {str(f.name): f.stop for f in scenario.faults if f.stop is not None and f.start < f.stop < done}
    if ended:
        regained = [np.where((at := totals[f"regained/{name}"]) == NEVER, np.nan, at - ended[name]) for name in ended]
        variables["fault"] = "fault", np.array(list(ended), object)
        variables["steps_to_regain"] = ("algorithm", "fault", "run"), np.stack(regained, axis=1)
    if scenario.expect and done == plan.steps:
        since = plan.steps if scenario.expect.by_step is None else scenario.expect.by_step
        variables["meets_expectation"] = axes, totals["last outside expectation"] < since
    return variables


def _gaps(plan: Plan, estimate: xr.DataArray) -> Variables:
    """‖θ_i − θ_centre‖² at the end, averaged over the runs, between algorithms that seek the same thing."""
    algorithms = list(plan.algorithms.values())
    references = [place for place, algorithm in enumerate(algorithms) if algorithm.centralized]
    if not references:
        return {}
    gaps = np.full((len(algorithms), len(references), len(plan.graph)), np.nan)
    for column, reference in enumerate(references):
        minor = algorithms[reference].finds_minor_component
        for place, algorithm in enumerate(algorithms):
            if algorithm.finds_minor_component == minor:
                mine, central = estimate.values[[place, reference]]
                sign = np.where((mine * central).sum(axis=2, keepdims=True) < 0, -1, 1) if minor else 1
                gaps[place, column] = ((mine - sign * central) ** 2).sum(axis=2).mean(axis=0)
    names = np.array([algorithms[place].name for place in references], object)
    return {"reference": ("reference", names), "gap": (("algorithm", "reference", "sensor"), gaps)}
