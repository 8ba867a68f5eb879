"""`run` and `compare`: a scenario from its first step, or its last checkpoint, to its folder."""

import time
from collections.abc import Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass
from typing import Any, TypedDict, Unpack

from netemu.algorithms.base import Algorithm
from netemu.algorithms.centralized_eigenvector import CentralizedEigenvector
from netemu.algorithms.centralized_ls import CentralizedLS
from netemu.algorithms.centralized_sg import CentralizedSG
from netemu.algorithms.sg import Gradient
from netemu.analysis.crosscheck import Crosscheck
from netemu.core.errors import RunFailed
from netemu.core.observer import SILENT, Observer
from netemu.runtime import checkpoint
from netemu.runtime.clock import Clock, Snapshot
from netemu.runtime.engine import ActorLost
from netemu.runtime.memory import refuse_oversized
from netemu.scenario.document import Document, ScenarioLike
from netemu.scenario.plan import Plan, make_plan
from netemu.studies.control import Stop, Where, blocking, in_thread
from netemu.studies.folder import Out, claimed, is_empty, refuse_resume_without_out
from netemu.studies.keeper import Keeper
from netemu.studies.result import CIRCUMSTANCES, Result, assemble, circumstances, stored_in, warned

COMPARISONS = 20


class Options(TypedDict, total=False):
    out: Out
    engine: str
    actors: int | str
    address: str | None
    overrides: Mapping[str, Any] | None
    resume: bool
    report: bool


def run(scenario: ScenarioLike, **options: Unpack[Options]) -> Result:
    """Runs a scenario file, or a dict like one, and writes its folder.

    The options are the command's: `out`, `engine`, `actors`, `address`, `resume`, `overrides` (dotted keys, as
    with --set) and `report` (False draws nothing). Divergence or a missed expectation gives a warning and
    `ok` False; bad input raises BadInput, and any other failure RunFailed.
    """
    return warned(blocking(Job(scenario, **options).carry_out))


async def run_async(scenario: ScenarioLike, **options: Unpack[Options]) -> Result:
    """`run` for asyncio. Cancelling it keeps the results so far."""
    return warned(await in_thread(Job(scenario, **options).carry_out))


def compare(scenario: ScenarioLike, **options: Unpack[Options]) -> Result:
    """`run`, with the centralized references added and the emulation checked against a second computation."""
    return warned(blocking(Job(scenario, comparing=True, **options).carry_out))


@dataclass
class Job:
    scenario: ScenarioLike
    out: Out = None
    engine: str = "ray"
    actors: int | str = "auto"
    address: str | None = None
    overrides: Mapping[str, Any] | None = None
    resume: bool = False
    report: bool = True
    comparing: bool = False
    observer: Observer = SILENT

    def carry_out(self, stop: Stop) -> Result:
        began, where = time.perf_counter(), Where(self.engine, self.actors, self.address)
        refuse_resume_without_out(self.resume, self.out)
        document = Document.open(self.scenario, self.overrides)
        plan = make_plan(document)
        if self.comparing:
            with document.locating():
                plan = _with_references(plan)
                refuse_oversized(plan, computations=2 if where.address is None else 1)
        with claimed(self.out, plan.scenario.name, self.resume) as folder:
            start, before = Snapshot.at_start(plan), None
            if not is_empty(folder):
                with document.locating():
                    plan = checkpoint.as_it_was_run(folder, plan)
                    start, before = checkpoint.read_checkpoint(folder, plan), stored_in(folder)
            if before and "probe" in before.data.dims:  # what was recorded stays
                plan = plan.changed(diagnostics=True)
            finished = before and before.summary["steps"] == start.step == before.summary["planned_steps"] == plan.steps
            if before and finished and (not self.comparing or "comparison" in before.summary):
                return self._restate(plan, start, before)
            for note in plan.notes:
                self.observer.say(note)
            keeper = Keeper(folder, plan, start)
            try:
                with document.locating():
                    snapshot, extra = self._step(plan, where, keeper, stop, began)
            except RunFailed as error:
                more = f"\nThe checkpoint at step {keeper.step:,} is in {folder}, for --resume."
                raise RunFailed(f"{error}{more if keeper.step else ''}") from error.__cause__
            finally:
                if not keeper.step:  # there is nothing to keep, and the folder can be used again
                    (folder / checkpoint.FILE).unlink(missing_ok=True)
            self.observer.progress("writing", snapshot.step, plan.steps)
            extra |= {"resumed_from_step": start.step, "earlier": before.history if before else []}
            if before and "comparison" in before.summary:
                extra.setdefault("comparison", before.summary["comparison"])
            result = assemble(plan, snapshot, folder, extra)
            result.store(plan, self.report)
            return result

    def _restate(self, plan: Plan, snapshot: Snapshot, before: Result) -> Result:
        """Resumes a run that has no step left to do."""
        if before.describes(plan):
            return before.with_report(self.report)
        extra = {key: before.summary[key] for key in (*CIRCUMSTANCES, "earlier") if key in before.summary}
        result = assemble(plan, snapshot, before.folder, extra)
        result.store(plan, self.report)
        return result

    def _step(self, plan: Plan, where: Where, keeper: Keeper, stop: Stop, began: float) -> tuple[Snapshot, dict]:
        say, progress, start = self.observer.say, self.observer.progress, keeper.start
        progress("starting", start.step, plan.steps)
        with ExitStack() as stack:
            engine = stack.enter_context(closing(where.start(plan, self.observer, lambda: stop.requested)))
            clock = Clock(plan, engine, start, say, giving_up=lambda: stop.requested)
            placed = engine.actors()
            say(f"Running {where.describe(placed)}" + (f", from step {start.step:,}." if start.step else "."))
            # The same placement again would be no check.
            blocks = min(2, len(plan.graph)) if len(placed) == 1 else 1
            check = stack.enter_context(closing(Crosscheck(plan, blocks))) if self.comparing else None
            stepping, stop.patient = time.perf_counter(), True
            checked, stride = 0, -(-plan.steps // COMPARISONS) if check else plan.steps
            try:
                while clock.step < plan.steps and not stop.requested:
                    target = min(plan.steps, (clock.step // stride + 1) * stride)
                    clock.advance(target)
                    if check and checked < clock.step == target:
                        check.check(clock.snapshot())
                        checked = target
                    if clock.step < plan.steps:
                        keeper.keep_if_due(clock.snapshot)
                    progress("steps", clock.step, plan.steps)
                ended = time.perf_counter()
                snapshot = clock.snapshot()
            except ActorLost:  # the signal that stops us has reached the actors too
                ended, snapshot = time.perf_counter(), clock.last_snapshot
            if not snapshot.step:
                raise RunFailed("stopped before the first step was saved")
            timing = {
                "startup_seconds": stepping - began,
                "run_seconds": ended - stepping,
                "checkpoint_seconds": keeper.spent,
            }
            keeper.keep(snapshot)
            extra = {**circumstances(clock, where), "timing": timing}
            if check:
                if checked < snapshot.step:
                    check.check(snapshot)
                extra["comparison"] = check.findings
        return snapshot, extra


def _with_references(plan: Plan) -> Plan:
    """Returns the plan with the centralized estimators that the scenario lacks."""
    algorithms, expect = plan.scenario.algorithms, plan.scenario.expect
    wanted: list[Algorithm] = []
    if not all(algorithm.finds_minor_component for algorithm in algorithms):
        gradients = (algorithm for algorithm in algorithms if isinstance(algorithm, Gradient))
        like = next((each.model_dump(include={"mu", "forgetting", "gain", "initial"}) for each in gradients), {})
        wanted += [CentralizedSG(**like), CentralizedLS()]
    if any(algorithm.finds_minor_component for algorithm in algorithms):
        wanted.append(CentralizedEigenvector())
    present = {name for algorithm in algorithms for name in (algorithm.kind, algorithm.name)}
    lacking = [reference for reference in wanted if reference.kind not in present]
    # What is added is not to be judged.
    expect = expect and expect.model_copy(update={"algorithms": plan.judged})
    return plan.changed(algorithms=[*plan.stated.algorithms, *lacking], expect=expect)
