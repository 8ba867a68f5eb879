"""`check`: what would run, and whether the theory covers it. It starts no Ray."""

from collections.abc import Mapping
from contextlib import closing
from typing import Any

from netemu.analysis.crosscheck import Crosscheck, disagreements
from netemu.analysis.excitation import excitation, scale_notes
from netemu.analysis.expected_traffic import expected_traffic
from netemu.analysis.structure import structure
from netemu.analysis.summary import finite
from netemu.core.conditions import Condition
from netemu.core.errors import RunFailed
from netemu.core.machine import total_memory
from netemu.runtime.clock import Clock
from netemu.runtime.engine import LocalEngine
from netemu.runtime.memory import ACTOR_BYTES, data_bytes, gigabytes
from netemu.scenario.document import Document, ScenarioLike
from netemu.scenario.plan import Plan, make_plan

REHEARSED_STEPS, REHEARSED_RUNS, REHEARSED_BLOCKS = 20, 2, 64
DRIVER_BYTES = 300_000_000
RAYS_OWN_BYTES = 400_000_000
TREND = "`diagnostics: true` shows the trend"


def check(scenario: ScenarioLike, *, overrides: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """Returns the findings, as `netemu check --json` prints them."""
    document = Document.open(scenario, overrides)
    plan = make_plan(document)
    rehearsal, problems = _rehearse(plan) if plan.origins else ({}, [])
    conditions, seen = list(plan.conditions), None
    if plan.binding.source.has_output and not problems:
        with document.locating():
            seen = excitation(plan)
        conditions += [_excited(seen["network_rank"] == seen["parameters"]), _even_energy(plan)]
    data = data_bytes(plan)
    memory = DRIVER_BYTES + data
    return finite(
        {
            "ok": not problems,
            "verdict": problems[0] if problems else _verdict(conditions, data),
            "name": plan.scenario.name,
            "steps": plan.steps,
            "runs": plan.scenario.runs,
            "problems": problems,
            "notes": [*plan.notes, *scale_notes(plan)],
            "graph": structure(plan),
            "conditions": [condition.row() for condition in conditions],
            "excitation": seen,
            "log": _log(plan),
            "traffic": {name: expected_traffic(plan, algorithm) for name, algorithm in plan.algorithms.items()},
            "memory": {"local": memory, "per_sensor": memory + RAYS_OWN_BYTES + ACTOR_BYTES * len(plan.graph)},
            "rehearsal": rehearsal,
        }
    )


def _verdict(conditions: list[Condition], memory: int) -> str:
    runs = "The scenario can run"
    if memory > total_memory():
        runs = (
            f"The scenario needs a cluster, as this machine has {gigabytes(total_memory())} of its {gigabytes(memory)}"
        )
    if broken := [condition.otherwise for condition in conditions if condition.is_broken]:
        return f"{runs}, but the theory does not cover it. {' '.join(broken)}"
    return f"{runs}, and breaks none of the conditions that can be checked."


def _excited(full_rank: bool) -> Condition:
    detail = f"full rank; {TREND}" if full_rank else "some direction is never excited"
    return Condition(
        "Cooperative excitation (4)", None if full_rank else False, detail, "No sensor excites some direction of θ."
    )


def _even_energy(plan: Plan) -> Condition:
    silent = int((plan.facts.power.mean[:, :-1].sum(axis=1) == 0).sum())
    detail = f"{silent:,} of the sensors measure nothing" if silent else TREND
    return Condition("cond(Rₖ) is bounded", False if silent else None, detail, f"{detail}.")


def _log(plan: Plan) -> dict[str, Any] | None:
    if (ledger := plan.binding.ledger) is None:
        return None
    rows = [
        dict(zip(ledger.outcomes, row, strict=True)) for row in [*ledger.counts.tolist(), ledger.counts.sum(axis=0)]
    ]
    return {"total": rows[-1], "sensors": dict(zip(ledger.sensors, rows, strict=False))}


def _rehearse(plan: Plan) -> tuple[dict[str, Any], list[str]]:
    """The user's code must give the same sensor by sensor, and run by run, as it does on all at once."""
    plan, findings, problems = plan.changed(runs=REHEARSED_RUNS), {}, []
    steps, blocks = min(plan.steps, REHEARSED_STEPS), min(len(plan.graph), REHEARSED_BLOCKS)
    hints = {
        False: "Code may use only a sensor's own row, and what `net` returns.",
        True: "Code must treat each run on its own.",
    }
    for runs_apart, hint in hints.items():
        try:
            with (
                closing(LocalEngine(1)) as engine,
                closing(Crosscheck(plan, blocks, runs_apart, rehearsing=True)) as other,
            ):
                clock = Clock(plan, engine)
                for step in range(1, steps + 1):
                    other.check(clock.run_to(step))
        except RunFailed as error:
            return {}, [str(error)]
        if failed := [
            name for name, runs in zip(plan.algorithms, clock.last_snapshot.record.failed, strict=True) if runs.any()
        ]:
            return other.findings, [f"{name} diverged within {steps} steps." for name in failed]
        if problems := [f"{problem} {hint}" for problem in disagreements(other.findings)]:
            return other.findings, problems
        findings = {
            name: {**found, "against": "each sensor and each run alone"} for name, found in other.findings.items()
        }
    return findings, problems
