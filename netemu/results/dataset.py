"""A snapshot as the dataset that users get. docs/results.md describes each variable."""

import operator
from typing import Any

import numpy as np
import xarray as xr

from netemu.block.traffic import IN_FLIGHT, SENT, UNSENT
from netemu.clock.clock import Snapshot
from netemu.clock.curves import stretch_ends
from netemu.clock.milestones import NEVER
from netemu.clock.record import Record
from netemu.core.arrays import Array
from netemu.core.graph import Graph
from netemu.core.replayed import FIRST_MSE
from netemu.faults.schedule import Schedule
from netemu.results.closeness import closeness
from netemu.results.steady import sampled_steps, steady
from netemu.scenario.plan import Plan
from netemu.theory.mean_square import theory_mse

FORMAT_VERSION = 2
# The last axis of each curve that is not by sensor.
AXES = {"worst_error": "run", "disagreement": "run", "mean_estimate": "parameter", "first_run": "parameter"}
Variables = dict[str, tuple[Any, ...]]


def estimates(plan: Plan, snapshot: Snapshot) -> xr.DataArray:
    """Returns the estimates at the snapshot's step, with NaN for a run that has failed."""
    (_, parameters, runs), values = plan.shape, _in_users_units(plan, snapshot.estimates(plan))
    coords = {
        "algorithm": np.array(list(plan.algorithms), object),
        "run": np.arange(runs),
        "sensor": plan.graph.labels,
        "parameter": np.arange(parameters),
    }
    return xr.DataArray(values, coords, list(coords))


def _in_users_units(plan: Plan, values: Array) -> Array:
    """Converts estimates that have the algorithm first and the parameter last. It copies them only if they change."""
    own = list(values)
    turned = [problem.in_users_units(each) for problem, each in zip(plan.problems, own, strict=True)]
    return values if all(map(operator.is_, own, turned)) else np.array(turned)


def scored_at_the_end(data: xr.Dataset) -> Array:
    """Returns a flag for each sensor."""
    return data["scored"].values[-1].astype(bool) if "scored" in data else np.ones(data.sizes["sensor"], bool)


def dataset(plan: Plan, snapshot: Snapshot) -> xr.Dataset:
    record, graph = snapshot.record, plan.graph
    variables = _curves(plan, record)
    variables["samples"] = "sensor", record.samples
    variables["failed_at"] = ("algorithm", "run"), record.failed_at
    if liars := [targets.sensors for fault, targets in plan.faults if fault.lies]:
        variables["lies"] = "sensor", np.isin(np.arange(len(graph)), np.concatenate(liars))
    if any(fault.unscored for fault, _ in plan.faults):
        variables["scored"] = ("step", "sensor"), Schedule(plan.faults).scored(record.steps, len(graph))
    variables |= _last_layout(graph, snapshot.step) | _weights(plan) | _steady_and_theory(plan, record, variables)
    for problem in plan.posed.values():
        variables |= problem.variables(plan.signals) | problem.variables_by_step(plan.signals, record.steps)
    coords: dict[str, Any] = {
        "step": record.steps,
        "stretch": stretch_ends(snapshot.step),
        "cause": np.array(plan.causes, str),
        "sender": ("link", graph.links.sender),
        "receiver": ("link", graph.links.receiver),
    }
    if plan.signals.names:
        coords["regressor"] = "parameter", np.array(plan.signals.names, object)
    variables |= _traffic(plan, record)
    data = xr.Dataset({"estimate": estimates(plan, snapshot), **variables}, coords, {"format_version": FORMAT_VERSION})
    data.attrs["directed"] = int(graph.directed)
    for name, score in plan.scores.items():
        data[name].attrs["measure"] = score.label
    estimate, scored = data["estimate"].values, scored_at_the_end(data)
    pairs = zip(plan.scenario.algorithms, estimate, strict=True)
    close = [closeness(plan, algorithm, own, scored, snapshot.step) for algorithm, own in pairs]
    relative, learned = map(np.array, zip(*close, strict=True))
    judged = {"relative_error": (("algorithm", "sensor"), relative), **_milestones(plan, snapshot, learned)}
    return data.assign(judged | _gaps(plan, estimate) | _holdout(plan, estimate))


def _curves(plan: Plan, record: Record) -> Variables:
    """Returns what was recorded at each step, and the network's mean scores over each stretch of steps."""
    variables: Variables = {
        name: (("algorithm", "step", AXES.get(name, "sensor")), values.transpose(1, 0, 2))
        for name, values in record.curves.items()
        if name != FIRST_MSE and name not in plan.coordinates
    }
    if plan.coordinates:
        by_step = np.stack([record.curves[name] for name in plan.coordinates], axis=-1).swapaxes(0, 1)
        variables["estimate_by_step"] = ("algorithm", "step", "sensor", "parameter"), by_step
    for name in variables.keys() & {"mean_estimate", "first_run", "estimate_by_step"}:
        variables[name] = variables[name][0], _in_users_units(plan, variables[name][1])
    for name in plan.scores:
        total, terms = record.stretch_sums[name].T
        variables[f"network_{name}"] = ("algorithm", "stretch"), total / np.where(terms > 0, terms, np.nan)
    return variables


def _steady_and_theory(plan: Plan, record: Record, known: Variables) -> Variables:
    if "mse" not in known:  # A live network has no errors before its first step.
        return {}
    central, scored = np.array([one.centralized for one in plan.scenario.algorithms]), None
    if "scored" in known:
        scored = known["scored"][1].astype(bool) | central[:, None, None]
    variables: Variables = {"steady_mse": (("algorithm", "sensor"), steady(known["mse"][1], record.steps, scored))}
    steps = np.union1d(record.steps, late := sampled_steps(int(record.steps[-1])))
    if (theory := theory_mse(plan, steps)) is not None:
        variables["theory_mse"] = ("algorithm", "step", "sensor"), theory[:, np.searchsorted(steps, record.steps)]
        variables["theory_steady_mse"] = ("algorithm", "sensor"), theory[:, np.searchsorted(steps, late)].mean(axis=1)
    return variables


def _weights(plan: Plan) -> Variables:
    """Returns the weights of a fixed network, with NaN for an algorithm that is centralized or makes its own."""
    if (graph := plan.graph).changes:
        return {}
    given = np.array([plan.seen_by(algorithm).graph.weights for algorithm in plan.scenario.algorithms])
    kept = np.array([1 - np.bincount(graph.links.receiver, weights, len(graph)) for weights in given], float)
    for index, (algorithm, needs) in enumerate(zip(plan.scenario.algorithms, plan.needs, strict=True)):
        if algorithm.centralized or needs.own_weights or (needs.push and not graph.symmetric):
            given[index] = kept[index] = np.nan
    return {"weight": (("algorithm", "link"), given), "self_weight": (("algorithm", "sensor"), kept)}


def _last_layout(graph: Graph, steps: int) -> Variables:
    """Returns where the sensors stand at the last step, and for a changing network which links are present then."""
    last, variables = range(max(0, steps - 1), max(1, steps)), Variables()
    if (positions := graph.tracks(last)[0, :2].T if graph.tracks else graph.positions) is not None:
        variables["position"] = ("sensor", "axis"), positions.astype(float)
    if graph.changes:
        variables["present"] = "link", graph.steps_present(last) > 0
    return variables


def _traffic(plan: Plan, record: Record) -> Variables:
    """Returns means over the runs, by link and as the network's running totals."""

    def by_link(entry: str, column: int) -> Array:
        values = np.zeros((len(plan.algorithms), len(plan.graph.links)))
        for index, entries in record.link_traffic.items():
            if entry in entries:
                values[index] = entries[entry][:, column]
        values[record.failed.all(axis=1)] = np.nan
        return values

    def by_step(entry: str, column: int) -> Array:
        return record.traffic.get(entry, 0 * record.traffic[SENT])[:, :, column].T

    may_withhold = any(needs.silence for needs in plan.needs)
    may_withhold |= any(UNSENT in entries for entries in record.link_traffic.values())
    variables: Variables = {}
    for prefix, axis, counted in ("", "link", by_link), ("network_", "step", by_step):
        for column, (unit, each) in enumerate([("messages", plan.scenario.runs), ("bytes", 8 * plan.scenario.runs)]):
            sent = counted(SENT, column)
            dropped = np.array([counted(cause, column) for cause in plan.causes]).reshape(len(plan.causes), *sent.shape)
            delivered = sent - counted(IN_FLIGHT, column) - dropped.sum(axis=0)
            variables[f"{prefix}{unit}_sent"] = ("algorithm", axis), sent / each
            if may_withhold:
                variables[f"{prefix}{unit}_unsent"] = ("algorithm", axis), counted(UNSENT, column) / each
            variables[f"{prefix}{unit}_delivered"] = ("algorithm", axis), delivered / each
            variables[f"{prefix}{unit}_dropped"] = ("algorithm", "cause", axis), dropped.transpose(1, 0, 2) / each
    return variables


def _milestones(plan: Plan, snapshot: Snapshot, learned: Array) -> Variables:
    """Returns the milestones, with NaN where a run never got there."""
    scenario, found, done = plan.scenario, snapshot.record.milestones, snapshot.step
    if scenario.tolerance is None:
        return {}
    axes = "algorithm", "run"
    variables: Variables = {
        "steps_to_tolerance": (axes, np.where(found.reached == NEVER, np.nan, found.reached)),
        "steps_to_settle": (axes, np.where(found.last_outside < done, found.last_outside + 1, np.nan)),
    }
    ended = {n: f.stop for n, f in enumerate(scenario.faults) if f.stop is not None and f.start < f.stop < done}
    if ended:
        regained, stops = found.regained[list(ended)], np.array(list(ended.values()))[:, None, None]
        variables["fault"] = "fault", np.array([scenario.faults[n].name for n in ended], object)
        waited = np.where(regained == NEVER, np.nan, regained - stops)
        variables["steps_to_regain"] = ("algorithm", "fault", "run"), waited.transpose(1, 0, 2)
    if scenario.expect and done == plan.steps:
        since = plan.steps if scenario.expect.by_step is None else scenario.expect.by_step
        variables["within_expectation"] = axes, (within := found.last_outside_expectation < since)
        variables["meets_expectation"] = axes, within & learned
    return variables


def _holdout(plan: Plan, estimate: Array) -> Variables:
    errors = [problem.holdout_mse(plan.signals, own) for problem, own in zip(plan.problems, estimate, strict=True)]
    if all(each is None for each in errors):
        return {}
    blank = np.full(len(plan.graph), np.nan)
    return {"holdout_mse": (("algorithm", "sensor"), np.array([blank if each is None else each for each in errors]))}


def _gaps(plan: Plan, estimate: Array) -> Variables:
    """Returns ‖θ_i − θ_centre‖² at the end, averaged over the runs, between algorithms that seek the same thing."""
    algorithms = list(plan.algorithms.values())
    references = [index for index, algorithm in enumerate(algorithms) if algorithm.centralized]
    if not references:
        return {}
    gaps = np.full((len(algorithms), len(references), len(plan.graph)), np.nan)
    for column, reference in enumerate(references):
        for index, algorithm in enumerate(algorithms):
            going = np.isfinite(estimate[[index, reference], :, 0, 0]).all(axis=0)
            if algorithm.problem is algorithms[reference].problem and going.any():
                mine, central = estimate[index, going], estimate[reference, going, :1]
                central = plan.posed[algorithm.problem].facing(mine, central)
                gaps[index, column] = ((mine - central) ** 2).sum(axis=2).mean(axis=0)
    names = np.array([algorithms[index].name for index in references], object)
    return {"reference": ("reference", names), "gap": (("algorithm", "reference", "sensor"), gaps)}
