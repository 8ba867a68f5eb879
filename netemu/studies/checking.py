"""`check`: what would run, and whether the theory covers it. It starts no Ray."""

from collections.abc import Mapping
from contextlib import closing
from dataclasses import asdict
from typing import Any

from netemu.clock.clock import Clock
from netemu.clock.memory import EMBEDDED_ACTOR_BYTES, RAYS_OWN_BYTES, data_bytes, gigabytes
from netemu.core.conditions import Condition
from netemu.core.errors import RunFailed
from netemu.core.machine import total_memory
from netemu.engines.local import LocalEngine
from netemu.results.summary import finite
from netemu.scenario.plan import Plan
from netemu.scenario.planning import changed, make_plan
from netemu.scenario.reading import ScenarioLike, read_scenario
from netemu.theory.crosscheck import Crosscheck, disagreements
from netemu.theory.expected_traffic import expected_traffic
from netemu.theory.joint_connectivity import jointly_connected
from netemu.theory.mean_square import stable_steps
from netemu.theory.structure import structure

REHEARSED_STEPS, REHEARSED_RUNS, REHEARSED_BLOCKS = 20, 2, 64
DRIVER_BYTES = 300_000_000


def check(scenario: ScenarioLike, *, overrides: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """Returns the findings, as `netemu check --json` prints them."""
    plan = make_plan(*read_scenario(scenario, overrides))
    rehearsal, problems = _rehearse(plan) if plan.codes else ({}, [])
    with plan.file.locating():
        found = (
            [] if problems else [problem.findings(plan.signals, plan.graph.labels) for problem in plan.posed.values()]
        )
    conditions = [*plan.conditions, *jointly_connected(plan.graph, plan.steps), *stable_steps(plan)]
    conditions += [condition for each in found for condition in each.conditions]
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
            "notes": [*plan.notes, *(note for each in found for note in each.notes)],
            "graph": structure(plan),
            "conditions": [condition.row() for condition in conditions],
            "algorithms": {
                name: {"problem": algorithm.problem.name, "scores": list(problem.scores)}
                for (name, algorithm), problem in zip(plan.algorithms.items(), plan.problems, strict=True)
            },
            "faults": {
                fault.name: {"kind": fault.kind, "links": len(targets.links), "sensors": len(targets.sensors)}
                for fault, targets in plan.faults
            },
            "findings": dict(row for each in found for row in each.rows),
            "excitation": None,
            **{key: figures for each in found for key, figures in each.figures.items()},
            "files": [asdict(file) for file in [*plan.graph.files, *plan.signals.files]],
            "log": _log(plan),
            "traffic": {name: expected_traffic(plan, algorithm) for name, algorithm in plan.algorithms.items()},
            "memory": {"local": memory, "per_sensor": memory + RAYS_OWN_BYTES + EMBEDDED_ACTOR_BYTES * len(plan.graph)},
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


def _log(plan: Plan) -> dict[str, Any] | None:
    if (ledger := plan.signals.ledger) is None:
        return None
    total = {fate: sum(counts[fate] for counts in ledger.values()) for fate in next(iter(ledger.values()))}
    return {"total": total, "sensors": ledger}


def _rehearse(plan: Plan) -> tuple[dict[str, Any], list[str]]:
    """Checks that the user's code gives the same sensor by sensor, and run by run, as it does on all at once."""
    plan, findings, problems = changed(plan, runs=REHEARSED_RUNS), {}, []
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
