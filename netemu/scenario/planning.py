"""Makes a plan from a checked scenario, and new plans from that one."""

import re
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from netemu.algorithms.base import Algorithm
from netemu.core.errors import BadInput, under
from netemu.core.graph import Graph
from netemu.core.limits import within_limit
from netemu.core.wording import counted, some, suggestion
from netemu.faults.base import Fault, Targets
from netemu.faults.loss import PacketLoss
from netemu.problems.base import Problem
from netemu.problems.recording import with_estimates
from netemu.readers.code import blaming_input
from netemu.readers.custom import origin_of
from netemu.scenario.kinds import ALGORITHMS
from netemu.scenario.mismatches import refuse_mismatch
from netemu.scenario.model import Scenario
from netemu.scenario.plan import Plan
from netemu.scenario.reading import ScenarioFile
from netemu.scenario.spelling import inputs
from netemu.signals.base import Measurements, Site

SIZE = "sensors × runs × parameters"
# An algorithm's own figure becomes a variable of the dataset and a file of the report, so it needs a name of its own.
OWN_FIGURE = r"(?!network_|replay_|messages_|bytes_|steps_to_|.*_expectation$)[A-Za-z]\w*"
RESERVED_NAMES = """
    algorithm step stretch sensor run parameter link sender receiver cause fault reference probe axis regressor
    estimate worst_error disagreement mean_estimate gap samples scored lies present position theta pooled_theta
    minor_component relative_error failed_at steady_mse theory_mse theory_steady_mse
    estimate_by_step weight self_weight holdout_mse naive_holdout_mse centre_holdout_mse holdout_samples first_run
    track nees_band bound sensor_position rmse final_error passed error prediction traffic delivery network
    estimates diagnostics
""".split()  # noqa: SIM905


def make_plan(stated: Scenario, file: ScenarioFile, like: Plan | None = None) -> Plan:
    """Reads the network and the signals, or takes them from `like` where they are the same."""

    def unchanged(*keys: str) -> bool:
        return like is not None and all(getattr(stated, key) == getattr(like.stated, key) for key in keys)

    with file.locating():
        parameters = _within_limits(stated)
        known = like.graph if like and unchanged("network", "seed") else None
        with under("network"):
            graph = known or stated.network.build(stated.seed)
        within_limit(SIZE, len(graph) * stated.runs * parameters, "runs")
        if like and unchanged("network", "seed", "signals", "runs", "steps"):
            return _settle(file, stated, graph, like.signals)
        with under("signals"):
            site = Site(np.arange(len(graph)), parameters, range(stated.runs), stated.seed)
            signals = stated.signals.bind(graph, site, stated.steps)
        if not known or graph.timeline:
            with under("network"):
                graph = stated.network.finished(graph, signals.axis, stated.seed)
        inputs(stated)  # This hashes the files now, so that a later edit cannot pass for what was read.
        return _settle(file, stated, graph, signals)


def varied(plan: Plan, values: Mapping[str, Any]) -> Plan:
    """Returns the plan with values that the user has set by dotted keys, which are checked like any others."""
    return make_plan(*plan.file.checked(plan.stated, values), like=plan)


def changed(plan: Plan, **fields: Any) -> Plan:
    """Returns the plan with other faults, algorithms, steps or runs, which are checked already. No file is read."""
    stated, signals = plan.stated.model_copy(update=fields), plan.signals
    if stated.runs != plan.stated.runs:
        signals = replace(signals, site=signals.site.part(slice(None), range(stated.runs)))
    with plan.file.locating():
        return _settle(plan.file, stated, plan.graph, signals)


def _within_limits(stated: Scenario) -> int:
    """Refuses what is too large before it is built. Returns the number of parameters."""
    within_limit("steps", stated.steps or 0, "steps")
    with under("signals"):
        within_limit("parameters", parameters := stated.signals.dimension())
    with under("network"):
        sensors, links = stated.network.size()
        within_limit("sensors", sensors)
        within_limit("links", links)
    within_limit(SIZE, sensors * stated.runs * parameters, "runs")
    return parameters


def _settle(file: ScenarioFile, stated: Scenario, graph: Graph, signals: Measurements) -> Plan:
    traced = graph.changes.length if graph.changes else None
    if (steps := stated.steps or signals.steps or traced) is None:
        raise BadInput("is required, as no log or trace sets the length of the run; state how many to run", "steps")
    if traced and traced < steps:
        remedy = f"state repeat: true to play it again, or steps: {traced}"
        raise BadInput(f"ends after {counted(traced, 'step')}, and the run has {steps:,}; {remedy}", "network", "path")
    if stated.network.weighs_by_noise:
        with under("network"):
            graph = stated.network.reweighed(graph, signals.source.gradient_noise(signals.site))
    draft = Plan(file, stated, stated, steps, graph, signals, _aimed(stated, graph), {})
    settled = {
        "steps": steps,
        "algorithms": _settled_algorithms(draft),
        "faults": [fault for fault, _ in draft.faults[: len(stated.faults)]],
        "tolerance": stated.tolerance or (stated.expect and stated.expect.tolerance),
    }
    plan = replace(draft, scenario=stated.model_copy(update=settled))
    _check_expectation(plan)
    _check_algorithms(plan)
    _check_faults(plan)
    if "emse" in (stated.record or ()) and "emse" not in plan.scores:
        raise BadInput("emse needs a regression with a known theta, and regressors that stay bounded", "record")
    _ = plan.warnings, plan.diverge_above  # Working these out may find bad input, which must be reported now.
    return plan


def _settled_algorithms(draft: Plan) -> list[Algorithm]:
    """Poses each algorithm's problem, and fills in its name and its defaults."""
    settled: dict[str, Algorithm] = {}
    for index, algorithm in enumerate(draft.stated.algorithms):
        name = algorithm.name or (type(algorithm).__name__ if origin_of(algorithm) else algorithm.kind)
        with under("algorithms", index):
            if name in settled:
                raise BadInput(f"two algorithms are called {name!r}; give each its own name", "name")
            try:
                draft.posed[algorithm.problem] = _recording(draft.signals.derived(algorithm.problem), draft.stated)
            except BadInput as error:
                raise BadInput(f"{name} {error.message}{_those_that_fit(draft.signals, algorithm)}") from None
            if draft.signals.source.closed_loop and algorithm.centralized and not index:
                why = "a centralized algorithm has no plant of its own, so with control it uses the first one's samples"
                raise BadInput(f"{why}; list a distributed algorithm before {name}")
            with blaming_input(f"{name} fails with these parameters"):
                settled[name] = algorithm.settle(draft.seen_by(algorithm)).model_copy(update={"name": name})
    return list(settled.values())


def _recording(problem: Problem, stated: Scenario) -> Problem:
    """Returns the problem with the further scores that the scenario asks for."""
    problem = problem.with_emse() if "emse" in (stated.record or ()) else problem
    return with_estimates(problem) if "estimates" in (stated.record or ()) else problem


def _those_that_fit(signals: Measurements, algorithm: Algorithm) -> str:
    """Returns the end of a message about an algorithm for other signals."""
    kinds = []
    for kind, model in ALGORITHMS.items():
        with suppress(BadInput):
            signals.derived(model.problem)
            kinds.append(kind)
    if kinds and origin_of(algorithm):
        problem = ALGORITHMS[kinds[0]].problem.name
        return f"; its problem is {algorithm.problem.name}, and these signals are for {problem}"
    return f"; the kinds that fit these signals are {some(kinds, most=len(kinds))}" if kinds else ""


def _aimed(stated: Scenario, graph: Graph) -> list[tuple[Fault, Targets]]:
    """Returns every fault with its name filled in, and its targets."""
    faults: dict[str, tuple[Fault, Targets]] = {}
    ordinal: Counter[str] = Counter()
    for index, fault in enumerate(stated.faults):
        ordinal[fault.kind] += 1
        name = fault.name or f"{fault.kind}-{ordinal[fault.kind]}"
        with under("faults", index):
            if name in faults:
                raise BadInput(f"two faults are called {name!r}; give each its own name", "name")
            with blaming_input(f"{name} fails with these parameters"):
                faults[name] = fault.model_copy(update={"name": name}), fault.targets(graph)
    if graph.loss is None:
        return list(faults.values())
    survey = PacketLoss(name="network.survey", probability=1), Targets(graph.every_link, strengths=graph.loss)
    return [*faults.values(), survey]


def _check_algorithms(plan: Plan) -> None:
    faults = [fault for fault, _ in plan.faults]
    taken = {*RESERVED_NAMES, *(name for problem in plan.problems for name in problem.scores)}
    for index, (algorithm, needs) in enumerate(zip(plan.scenario.algorithms, plan.needs, strict=True)):
        with under("algorithms", index):
            refuse_mismatch(algorithm, needs, plan.seen_by(algorithm).graph, faults, plan.scenario.on_loss)
            wrong = [name for name in algorithm.recorded_state if name in taken or not re.fullmatch(OWN_FIGURE, name)]
            if wrong:
                rule = "choose a name of letters, digits and _ that the results do not use already"
                raise BadInput(f"{algorithm.name} cannot record {wrong[0]!r}; {rule}")


def _check_faults(plan: Plan) -> None:
    for index, fault in enumerate(plan.scenario.faults):
        if type(fault).corrupts is not Fault.corrupts and not plan.signals.source.has_y:
            raise BadInput(f"{fault.name} alters a sensor's readings, and these signals have none", "faults", index)


def _check_expectation(plan: Plan) -> None:
    if (expect := plan.scenario.expect) is None:
        return
    for index, name in enumerate(expect.algorithms or []):
        if name not in plan.algorithms:
            hint = suggestion(name, plan.algorithms)
            raise BadInput(f"no algorithm is called {name!r}; {hint}", "expect", "algorithms", index)
    if (expect.by_step or 0) > plan.steps:
        raise BadInput(f"is past the end of the run, which has {counted(plan.steps, 'step')}", "expect", "by_step")
    first = plan.steps if expect.by_step is None else expect.by_step
    for known in filter(None, (problem.scored_steps for problem in plan.problems)):
        if first not in known or plan.steps not in known:
            span = f"the truth covers only steps {known.start:,} to {known[-1]:,}"
            raise BadInput(f"is about steps {first:,} to {plan.steps:,}, but {span}; change by_step or steps", "expect")
