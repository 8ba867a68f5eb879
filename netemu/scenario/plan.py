"""A scenario made ready to run: its files read, its defaults settled and everything checked."""

import copy
import math
import os
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from netemu.algorithms.base import Algorithm
from netemu.core.arrays import Array
from netemu.core.conditions import Condition
from netemu.core.errors import BadInput, NetemuError, suggestion, under
from netemu.core.limits import within_limit
from netemu.files.code import Code, users_traceback
from netemu.files.inputs import Input
from netemu.network.faults.base import Fault, Targets
from netemu.network.faults.loss import PacketLoss
from netemu.network.graph import Graph
from netemu.scenario.cautions import conditions, idle_faults
from netemu.scenario.custom import Origin
from netemu.scenario.document import Document
from netemu.scenario.facts import Facts
from netemu.scenario.model import LARGEST_NORM, Scenario
from netemu.signals.base import Binding, Site

SIZE = "sensors × runs × parameters"
# By default an estimate has diverged once it is this many times as large as the data gives reason for.
DIVERGED_RATIO = 1e12


@dataclass(frozen=True)
class Plan:
    stated: Scenario
    scenario: Scenario  # the same, with every default filled in
    binding: Binding
    facts: Facts
    origins: dict[type, Origin]
    recorded_values: int = 10_000_000  # of any one variable; past that, steps are thinned

    @property
    def steps(self) -> int:
        return self.facts.steps

    @property
    def graph(self) -> Graph:
        return self.facts.graph

    @property
    def weights(self) -> Array:
        return self.facts.weights

    @property
    def faults(self) -> list[tuple[Fault, Targets]]:
        """The scenario's faults, and then a survey's losses."""
        return self.facts.faults

    @cached_property
    def causes(self) -> list[str]:
        """The kinds of fault that can drop a message."""
        return list(dict.fromkeys(fault.kind for fault, _ in self.faults if fault.drops_messages))

    @cached_property
    def scores(self) -> list[str]:
        minor = any(algorithm.finds_minor_component for algorithm in self.scenario.algorithms)
        return ["mse", "prediction_error", *(["angle", "norm"] if minor else [])]

    @cached_property
    def conditions(self) -> list[Condition]:
        return conditions(self.scenario, self.facts)

    @cached_property
    def warnings(self) -> list[str]:
        broken = [condition.otherwise for condition in self.conditions if condition.is_broken and condition.warns]
        return [*broken, *idle_faults(self.faults[: len(self.scenario.faults)], self.steps)]

    @property
    def notes(self) -> list[str]:
        return [*self.graph.notes, *self.binding.notes, *self.warnings]

    @cached_property
    def diverge_above(self) -> float:
        """The stated limit on an estimate's norm, or one that follows the data's units."""
        if self.scenario.diverge_above:
            return self.scenario.diverge_above
        algorithms, (*regressors, output) = self.scenario.algorithms, self.facts.units
        sizes = [math.hypot(*theta) for theta in (*self.binding.source.thetas, *(a.initial or [] for a in algorithms))]
        sizes += [math.sqrt(output) / math.sqrt(square) for square in regressors if square]
        sizes += [1.0 for algorithm in algorithms if algorithm.finds_minor_component]
        return min(DIVERGED_RATIO * (max(sizes) or 1), LARGEST_NORM)

    def changed(self, **changes: Any) -> "Plan":
        """Returns the plan with other faults, algorithms, steps or the like. No file is read again."""
        return _settle(self.stated.model_copy(update=changes), self.binding, self.facts, self.origins)

    @property
    def algorithms(self) -> dict[str, Algorithm]:
        return {str(algorithm.name): algorithm for algorithm in self.scenario.algorithms}

    @property
    def codes(self) -> list[Code]:
        return [origin.code for origin in self.origins.values()]

    @property
    def judged(self) -> list[str]:
        """The algorithms that an expectation is about."""
        stated = self.scenario.expect.algorithms if self.scenario.expect else None
        return stated or [name for name, a in self.algorithms.items() if not a.centralized] or list(self.algorithms)

    def spelled(self, spell: Callable[[Input], str]) -> dict[str, Any]:
        """The scenario as plain data, with each file as `spell` writes it."""
        data = self.scenario.model_dump(mode="json", exclude_none=True, context={"spell": spell})
        models = [self.scenario.signals, *self.scenario.algorithms]
        for model, entry in zip(models, [data["signals"], *data["algorithms"]], strict=True):
            if origin := self.origins.get(type(model)):
                stated = model.model_dump(mode="json", include=model.model_fields_set, context={"spell": spell})
                # A default that a scenario cannot state, such as infinity, is left to the class.
                for key in [key for key, value in entry.items() if value in (None, math.inf, -math.inf)]:
                    del entry[key]
                entry.update(stated, kind="custom", path=spell(origin.file), **{"class": type(model).__name__})
        return data

    def saved(self, folder: Path) -> dict[str, Any]:
        """The scenario as it runs from `folder`."""
        place = folder.resolve()
        return self.spelled(lambda f: f"inputs/{f.name}" if f.content else os.path.relpath(f.path, place))

    def inputs(self) -> list[Input]:
        found: list[Input] = []
        self.spelled(lambda file: str(found.append(file)))  # type: ignore[func-returns-value]
        return found

    def digest(self, file: Input) -> str:
        """Of a table's bytes, or of a Python file with its helpers."""
        codes = [origin.code for origin in self.origins.values() if origin.file == file]
        return codes[0].digest if codes else file.digest

    def identity(self) -> dict[str, Any]:
        """Everything that decides the results, wherever the files are."""
        data = self.spelled(lambda file: f"sha256:{self.digest(file)}")
        return {
            key: value for key, value in data.items() if key not in ("description", "clock", "recovery", "diagnostics")
        }


def make_plan(document: Document, like: Plan | None = None) -> Plan:
    """Takes the network and the log from `like` where they are the same, as in a sweep."""
    scenario, origins = document.validate()
    with document.locating():
        plan = _settle(*_load(scenario, like), origins)
    for file in plan.inputs():  # now, so that a later edit cannot pass for what was read
        plan.digest(file)
    return plan


def _settle(stated: Scenario, binding: Binding, facts: Facts, origins: dict[type, Origin]) -> Plan:
    if (steps := stated.steps or binding.steps) is None:
        raise BadInput("is required, unless the signals come from a log", "steps")
    facts = copy.copy(facts)  # which keeps what has been worked out
    if len(facts.site.runs) != stated.runs:
        facts.site = facts.site.part(slice(None), range(stated.runs))
    facts.steps, facts.faults = steps, _aimed(stated, facts.graph)
    settled = {
        "steps": steps,
        "algorithms": _settled(stated, binding, facts),
        "faults": [fault for fault, _ in facts.faults[: len(stated.faults)]],
        "tolerance": stated.tolerance or (stated.expect and stated.expect.tolerance),
    }
    plan = Plan(stated, stated.model_copy(update=settled), binding, facts, origins)
    _check_expectation(plan.scenario, steps)
    _ = plan.warnings, plan.diverge_above  # whatever they find wrong with the input is to be said now
    return plan


def _load(scenario: Scenario, like: Plan | None) -> tuple[Scenario, Binding, Facts]:
    within_limit("steps", scenario.steps or 0, "steps")
    with under("signals"):
        within_limit("parameters", parameters := scenario.signals.dimension())
    with under("network"):
        sensors, links = scenario.network.size()
        within_limit("sensors", sensors)
        within_limit("links", links)
    within_limit(SIZE, sensors * scenario.runs * parameters, "runs")

    def unchanged(*keys: str) -> bool:
        return like is not None and all(getattr(scenario, key) == getattr(like.scenario, key) for key in keys)

    if like and unchanged("network", "seed"):
        graph, weights = like.graph, like.weights
        scenario = scenario.model_copy(update={"network": like.stated.network})
    else:
        with under("network"):
            graph = scenario.network.build(scenario.seed)
            weights = scenario.network.weigh(graph)
    within_limit(SIZE, len(graph) * scenario.runs * parameters, "runs")
    same_steps = like is not None and (scenario.steps or like.binding.steps) == like.steps
    if like and same_steps and unchanged("network", "seed", "signals", "runs"):
        return scenario.model_copy(update={"signals": like.stated.signals}), like.binding, like.facts
    with under("signals"):
        binding = scenario.signals.bind(graph, scenario.steps)
    site = Site(np.arange(len(graph)), parameters, range(scenario.runs), scenario.seed, binding.own)
    names = binding.names or [f"φ[{place}]" for place in range(parameters)]
    return scenario, binding, Facts(scenario.network, graph, weights, binding.source, site, names)


def _settled(scenario: Scenario, binding: Binding, facts: Facts) -> list[Algorithm]:
    settled: dict[str, Algorithm] = {}
    source = binding.source
    for place, algorithm in enumerate(scenario.algorithms):
        bundled = type(algorithm).__module__.startswith("netemu.")
        name = algorithm.name or (algorithm.kind if bundled else type(algorithm).__name__)
        with under("algorithms", place):
            if name in settled:
                raise BadInput(f"two algorithms are called {name!r}; give each its own name", "name")
            if not algorithm.finds_minor_component and not source.has_output:
                raise BadInput(f"{name} needs y, so the signals need a theta, or a log an output")
            if source.closed_loop and algorithm.finds_minor_component:
                raise BadInput(f"{name} has no estimate of θ to control the plant with")
            if source.closed_loop and algorithm.centralized and not place:
                raise BadInput("in closed loop the first algorithm drives the plant, so it cannot be centralized")
            if source.explodes and algorithm.finds_minor_component:
                raise BadInput(f"{name} cannot follow exploding signals, which have no fixed minor component")
            try:
                settled[name] = algorithm.settle(facts).model_copy(update={"name": name})
            except NetemuError:
                raise
            except Exception as error:
                raise BadInput(f"{name} fails with these parameters:\n{users_traceback(error)}") from None
    return list(settled.values())


def _aimed(scenario: Scenario, graph: Graph) -> list[tuple[Fault, Targets]]:
    """Returns every fault with its name filled in, and its targets."""
    faults: dict[str, tuple[Fault, Targets]] = {}
    ordinal: Counter[str] = Counter()
    for place, fault in enumerate(scenario.faults):
        ordinal[fault.kind] += 1
        name = fault.name or f"{fault.kind}-{ordinal[fault.kind]}"
        with under("faults", place):
            if name in faults:
                raise BadInput(f"two faults are called {name!r}", "name")
            faults[name] = fault.model_copy(update={"name": name}), fault.targets(graph)
    if graph.loss is None:
        return list(faults.values())
    return [
        *faults.values(),
        (PacketLoss(name="network.survey", probability=1), Targets(graph.every_link, strengths=graph.loss)),
    ]


def _check_expectation(scenario: Scenario, steps: int) -> None:
    if scenario.expect is None:
        return
    names = [str(algorithm.name) for algorithm in scenario.algorithms]
    for place, name in enumerate(scenario.expect.algorithms or []):
        if name not in names:
            raise BadInput(f"no algorithm is called {name!r}; {suggestion(name, names)}", "expect", "algorithms", place)
    if (scenario.expect.by_step or 0) > steps:
        raise BadInput(f"is past the last step, {steps}", "expect", "by_step")
