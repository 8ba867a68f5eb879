"""`check`: what would run, and whether the theory covers it. It starts no Ray."""

from collections.abc import Mapping
from contextlib import closing
from dataclasses import asdict
from functools import lru_cache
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
# What code has broken if it differs with the sensors apart (False), or with the runs apart (True).
RULES_FOR_CODE = {
    False: "Your code may use only a sensor's own row of each array, and what `net` returns.",
    True: "Your code must treat each run on its own.",
}


def check(scenario: ScenarioLike, *, overrides: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """Returns the findings, as `netemu check --json` prints them."""
    plan = make_plan(*read_scenario(scenario, overrides))
    rehearsal, problems = _rehearse(plan) if plan.codes else ({}, [])
    with plan.file.locating():
        posed = () if problems else plan.posed.values()  # Code that failed its rehearsal is not called again.
        found = [problem.findings(plan.signals, plan.graph.labels) for problem in posed]
    # Listing the links of a changing network is slow, and connectivity and traffic ask for the same steps.
    present = lru_cache(1)(plan.graph.changes.present) if plan.graph.changes else None
    conditions = [
        *plan.conditions,
        *([jointly_connected(plan.graph, plan.steps, present)] if present else []),
        *stable_steps(plan),
        *(condition for each in found for condition in each.conditions),
    ]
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
            "graph": structure(plan.graph),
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
            "traffic": expected_traffic(plan, present),
            "memory": {"local": memory, "per_sensor": memory + RAYS_OWN_BYTES + EMBEDDED_ACTOR_BYTES * len(plan.graph)},
            "rehearsal": rehearsal,
        }
    )


def _verdict(conditions: list[Condition], memory: int) -> str:
    said = "The scenario can run."
    if memory > total_memory():
        needed, here = gigabytes(memory), gigabytes(total_memory())
        said = f"The scenario needs a cluster, because it takes {needed} of memory and this machine has {here}."
    if broken := [condition.otherwise for condition in conditions if condition.is_broken]:
        return " ".join([said, "The theory does not cover this case, so it does not promise convergence.", *broken])
    return f"{said} It breaks none of the theory's assumptions that can be checked."


def _log(plan: Plan) -> dict[str, Any] | None:
    if (ledger := plan.signals.ledger) is None:
        return None
    total = {fate: sum(counts[fate] for counts in ledger.values()) for fate in next(iter(ledger.values()))}
    return {"total": total, "sensors": ledger}


def _rehearse(plan: Plan) -> tuple[dict[str, Any], list[str]]:
    """Runs the user's code briefly, and returns the comparisons and what was wrong.

    It must give the same estimates sensor by sensor, and run by run, as it does on all of them at once.
    """
    plan = changed(plan, runs=REHEARSED_RUNS)
    steps, blocks = min(plan.steps, REHEARSED_STEPS), min(len(plan.graph), REHEARSED_BLOCKS)
    for runs_apart, rule in RULES_FOR_CODE.items():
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
        failed = zip(plan.algorithms, clock.last_snapshot.record.failed, strict=True)
        problems = [f"{name} diverged within {steps} steps of a trial run." for name, runs in failed if runs.any()]
        if problems := problems or [f"{problem} {rule}" for problem in disagreements(other.findings)]:
            return other.findings, problems
    return {name: {**found, "against": "each sensor and each run alone"} for name, found in other.findings.items()}, []
