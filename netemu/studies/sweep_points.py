"""The points of a sweep: a grid of values, or each single failure."""

import itertools
import json
import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from netemu.core.errors import BadInput
from netemu.core.graph import Graph
from netemu.core.limits import within_limit
from netemu.faults.base import Fault
from netemu.faults.loss import Outage
from netemu.faults.sensors import Crash
from netemu.results.sweep import NO_FAILURE, Point
from netemu.scenario.planning import changed, varied
from netemu.scenario.reading import ScenarioLike
from netemu.studies.options import Options

POINTS = "points in a sweep"
THE_FAILURE = "the one failure"
Varied = Mapping[str, Sequence[Any]]
Axes = dict[str, list[Any]]


def grid(scenario: ScenarioLike, vary: Varied, options: Options) -> tuple[Axes, list[Point]]:
    for key, values in vary.items():
        if isinstance(values, str) or not isinstance(values, Collection) or not len(values):
            raise BadInput("give this key a list of one or more values", "--vary", key)
    within_limit(POINTS, math.prod(map(len, vary.values())), "--vary")
    axes = {key: _labels(key, values) for key, values in vary.items()}
    first, *others = _combinations(vary)
    # The file may lack a varied key, so it is read with the first point's values. Those go after any --set.
    overrides = {key: value for key, value in (options.overrides or {}).items() if key not in first} | first
    plans = itertools.accumulate(others, varied, initial=replace(options, overrides=overrides).plan(scenario))
    return axes, list(map(Point, _combinations(axes), plans))


def _combinations(vary: Varied) -> list[dict[str, Any]]:
    return [dict(zip(vary, values, strict=True)) for values in itertools.product(*vary.values())]


def _labels(key: str, values: Sequence[Any]) -> list[Any]:
    """Returns the values as numbers if all are, and otherwise as text."""
    plain = [value.item() if isinstance(value, np.generic) else value for value in values]
    if all(isinstance(value, int | float) and not isinstance(value, bool) for value in plain):
        labels = np.array(plain).tolist()
    else:
        labels = [value if isinstance(value, str) else json.dumps(value, default=str) for value in plain]
    if len(set(labels)) < len(labels):
        raise BadInput("a value is listed twice; give each value once", "--vary", key)
    return labels


def single_failures(scenario: ScenarioLike, each: str, options: Options) -> tuple[Axes, list[Point]]:
    """The first point is the network with no failure."""
    if each not in ("link", "sensor"):
        raise BadInput(f"should be link or sensor, not {each!r}", "--each")
    intact, key = options.plan(scenario), f"failed_{each}"
    graph = intact.graph
    within_limit(POINTS, len(graph) if each == "sensor" else graph.link_count, "--each")
    if not graph.link_count:
        raise BadInput("the network has no links, so no failure can affect another sensor", "--each")
    plans = {NO_FAILURE: intact}
    for name, fault in (_crashes(graph) if each == "sensor" else _outages(graph)).items():
        plans[name] = changed(intact, faults=[*intact.stated.faults, fault])
    return {key: list(plans)}, [Point({key: name}, plan) for name, plan in plans.items()]


def _crashes(graph: Graph) -> dict[str, Fault]:
    return {label: Crash(name=THE_FAILURE, sensors=[label]) for label in graph.labels}


def _outages(graph: Graph) -> dict[str, Fault]:
    links = graph.links
    if graph.directed:
        sign, ends = "→", np.column_stack([links.sender, links.receiver])
    else:
        sign, ends = "–", np.column_stack([links.receiver, links.sender])[links.receiver < links.sender]
    return {
        f"{a} {sign} {b}": Outage(name=THE_FAILURE, links=[[a, b]], one_way=graph.directed)
        for a, b in graph.labels[ends].tolist()
    }
