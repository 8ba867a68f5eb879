"""`run` and `compare`: a scenario from its first step, or its last checkpoint, to its folder."""

import time
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import Any

from netemu.clock import checkpoint
from netemu.clock.clock import Clock, Snapshot
from netemu.clock.engine import ActorLost
from netemu.clock.memory import refuse_oversized
from netemu.core.errors import RunFailed
from netemu.scenario.kinds import ALGORITHMS
from netemu.scenario.plan import Plan
from netemu.scenario.planning import changed
from netemu.scenario.reading import ScenarioLike
from netemu.studies.assembling import assemble, circumstances
from netemu.studies.checkpoint_writer import CheckpointWriter
from netemu.studies.folder import claimed, is_empty
from netemu.studies.options import Options
from netemu.studies.result import CIRCUMSTANCES, Result, stored_in
from netemu.studies.stopping import Stop, blocking, in_thread
from netemu.theory.crosscheck import Crosscheck

COMPARISONS = 20  # `compare` checks the estimates this many times along a run.


def run(scenario: ScenarioLike, **options: Any) -> Result:
    """Runs a scenario file, or a dict like one, and writes its folder.

    The options are the command's: `out`, `engine`, `actors`, `address`, `resume`, `overrides` (dotted keys, as
    with --set) and `report` (False draws nothing). Divergence or a missed expectation gives a warning and
    `ok` False; bad input raises BadInput, and any other failure RunFailed.
    """
    return blocking(partial(carry_out, scenario, Options(**options), False))


async def run_async(scenario: ScenarioLike, **options: Any) -> Result:
    """Does what `run` does, for asyncio. Cancelling it keeps the results so far."""
    return await in_thread(partial(carry_out, scenario, Options(**options), False))


def compare(scenario: ScenarioLike, **options: Any) -> Result:
    """Does what `run` does, with the centralized references added and a second computation to check the first."""
    return blocking(partial(carry_out, scenario, Options(**options), True))


def carry_out(scenario: ScenarioLike, options: Options, comparing: bool, stop: Stop) -> Result:
    with options.head_start():
        began, plan = time.perf_counter(), options.plan(scenario)
        if comparing:
            plan = _with_references(plan)
        with claimed(options.out, plan.scenario.name, may_hold_results=options.resume) as folder, plan.file.locating():
            return _complete(folder, plan, options, comparing, stop, began)


def _complete(folder: Path, plan: Plan, options: Options, comparing: bool, stop: Stop, began: float) -> Result:
    """Does whatever the folder still lacks: steps, a new summary, or only the report."""
    start, before = Snapshot.at_start(plan), None
    if not is_empty(folder):
        plan = checkpoint.as_it_was_run(folder, plan)
        start, before = checkpoint.read_checkpoint(folder, plan), stored_in(folder)
    if before and "probe" in before.data.dims:  # Diagnostics that were recorded once are kept.
        plan = changed(plan, diagnostics=True)
    if before and before.is_finished(plan, start) and (not comparing or "comparison" in before.summary):
        if before.describes(plan):
            return before.with_report(options.report)
        snapshot = start
        how = {key: before.summary[key] for key in (*CIRCUMSTANCES, "earlier") if key in before.summary}
    else:
        with CheckpointWriter(folder, plan, start) as writer:
            snapshot, how = _take_steps(plan, options, comparing, writer, stop, began)
        how["earlier"] = before.history if before else []
        if before and "comparison" in before.summary:
            how.setdefault("comparison", before.summary["comparison"])
    options.observer.progress("writing", snapshot.step, plan.steps)
    return assemble(plan, snapshot, folder, how).store(plan, options.report)


def _take_steps(
    plan: Plan, options: Options, comparing: bool, writer: CheckpointWriter, stop: Stop, began: float
) -> tuple[Snapshot, dict[str, Any]]:
    """Returns the last snapshot, and the circumstances."""
    observer, start = options.observer, writer.start
    if comparing and options.runs_here:
        refuse_oversized(plan, computations=2)
    for note in plan.notes:
        observer.say(note)
    observer.progress("starting", start.step, plan.steps)
    with ExitStack() as stack:
        engine = stack.enter_context(closing(options.start_engine(plan, stop)))
        clock, actors = Clock(plan, engine, start, observer.say, giving_up=stop), engine.actors()
        observer.say(f"Running {options.placement(actors)}{f', from step {start.step:,}' if start.step else ''}.")
        # The second computation shares out the sensors in another way than the run does, or it would check nothing.
        blocks = min(2, len(plan.graph)) if len(actors) == 1 else 1
        check = stack.enter_context(closing(Crosscheck(plan, blocks))) if comparing else None
        stride = -(-plan.steps // COMPARISONS) if check else plan.steps

        def after_window() -> None:
            if clock.step < plan.steps:
                writer.write_if_due(clock.snapshot)
            observer.progress("steps", clock.step, plan.steps)

        stepping = time.perf_counter()
        stop.patient = True
        try:
            for target in (*range((start.step // stride + 1) * stride, plan.steps, stride), plan.steps):
                snapshot = clock.run_to(target, stop, after_window)
                if check and snapshot.step:
                    check.check(snapshot)
                if stop.requested:
                    break
        except ActorLost:  # The signal that asked for the stop has ended the actors too.
            snapshot = clock.last_snapshot
        if not snapshot.step:
            raise RunFailed("the run was stopped before its first step was saved, so there is no result")
        seconds = {"startup": stepping - began, "run": time.perf_counter() - stepping, "checkpoint": writer.seconds}
        writer.write(snapshot)
        how = circumstances(clock, options, seconds, start.step)
        return snapshot, {**how, "comparison": check.findings} if check else how


def _with_references(plan: Plan) -> Plan:
    """Returns the plan with the centralized estimators that the scenario lacks."""
    algorithms, expect = plan.scenario.algorithms, plan.scenario.expect
    present = {name for algorithm in algorithms for name in (algorithm.kind, algorithm.name)}
    lacking = [kind for problem in plan.posed for kind in problem.references if kind not in present]
    added = [ALGORITHMS[kind].as_reference_for(algorithms) for kind in dict.fromkeys(lacking)]
    # The expectation stays with the algorithms that it was about.
    expect = expect and expect.model_copy(update={"algorithms": plan.judged})
    return changed(plan, algorithms=[*plan.stated.algorithms, *added], expect=expect)
