"""`check`: what would run, and whether the theory covers it. It starts no Ray."""

from collections.abc import Mapping
from contextlib import closing
from dataclasses import replace
from typing import Any

from netemu.analysis.conditions import Condition, stated_conditions
from netemu.analysis.crosscheck import Crosscheck
from netemu.analysis.excitation import excitation, scale_notes
from netemu.analysis.structure import structure
from netemu.analysis.summary import finite
from netemu.core.errors import RunFailed
from netemu.runtime.clock import Clock
from netemu.runtime.engine import LocalEngine
from netemu.runtime.memory import ACTOR_BYTES, channels, data_bytes
from netemu.scenario.document import Document, ScenarioLike
from netemu.scenario.plan import Plan, make_plan

REHEARSED_STEPS, REHEARSED_RUNS, REHEARSED_BLOCKS = 20, 2, 64
DRIVER_BYTES = 300_000_000


def check(scenario: ScenarioLike, *, overrides: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """The findings, as `netemu check --json` prints them."""
    document = Document.open(scenario, overrides)
    plan = make_plan(document)
    rehearsal, problems = _rehearse(plan) if plan.origins else ({}, [])
    conditions, seen = list(stated_conditions(plan)), None
    if plan.binding.source.has_output and not problems:
        with document.locating():
            seen = excitation(plan)
        full = seen["network_rank"] == seen["parameters"]
        detail = "full rank; `diagnostics: true` shows the trend" if full else "some direction is never excited"
        conditions.append(Condition("Cooperative excitation (4)", None if full else False, detail))
        conditions.append(_even_energy(plan))
    failed = [condition.assumption for condition in conditions if condition.holds is False]
    links = len(plan.graph.links)
    memory = DRIVER_BYTES + data_bytes(plan)
    return finite(
        {
            "ok": not problems,
            "verdict": f"The scenario can run. These conditions do not hold: {'; '.join(failed)}."
            if failed
            else "The scenario can run, and breaks none of the conditions that can be checked.",
            "name": plan.scenario.name,
            "steps": plan.steps,
            "runs": plan.scenario.runs,
            "problems": problems,
            "notes": [*plan.notes, *scale_notes(plan)],
            "graph": structure(plan),
            "conditions": [condition._asdict() for condition in conditions],
            "excitation": seen,
            "log": _log(plan),
            "traffic": {
                name: {
                    "exchanges_a_step": len(sizes),
                    "messages": len(sizes) * links * plan.steps,
                    "bytes": 8 * sum(sizes) * links * plan.steps,
                }
                for name, sizes in channels(plan).items()
            },
            "memory": {"local": memory, "per_sensor": memory + ACTOR_BYTES * (len(plan.graph) + 3)},
            "rehearsal": rehearsal,
        }
    )


def _even_energy(plan: Plan) -> Condition:
    silent = int((plan.facts.power.mean[:, :-1].sum(axis=1) == 0).sum())
    detail = f"{silent:,} of the sensors measure nothing" if silent else "`diagnostics: true` shows the trend"
    return Condition("cond(Rₖ) is bounded", False if silent else None, detail)


def _log(plan: Plan) -> dict[str, Any] | None:
    if (ledger := plan.binding.ledger) is None:
        return None
    rows = [
        dict(zip(ledger.outcomes, row, strict=True)) for row in [*ledger.counts.tolist(), ledger.counts.sum(axis=0)]
    ]
    return {"total": rows[-1], "sensors": dict(zip(ledger.sensors, rows, strict=False))}


def _rehearse(plan: Plan) -> tuple[dict[str, Any], list[str]]:
    """The user's code must give the same as one block and sensor by sensor, or it peeks across sensors."""
    runs = min(plan.scenario.runs, REHEARSED_RUNS)
    facts = replace(plan.facts, site=plan.facts.site.part(slice(None), range(runs)))
    plan = replace(plan, scenario=plan.scenario.model_copy(update={"runs": runs}), facts=facts)
    try:
        with (
            closing(LocalEngine(1)) as engine,
            closing(Crosscheck(plan, min(len(plan.graph), REHEARSED_BLOCKS), False)) as other,
        ):
            clock = Clock(plan, engine)
            for step in range(1, min(plan.steps, REHEARSED_STEPS) + 1):
                other.check(clock.run_to(step))
    except RunFailed as error:
        return {}, [str(error)]
    hint = " Code may use only a sensor's own row, and what `net` returns."
    problems = [problem + hint for problem in other.problems()]
    failed = [name for name, found in other.findings.items() if found["steps"] < clock.step]
    return other.findings, problems + [f"{name} diverged within {clock.step} steps." for name in failed]
