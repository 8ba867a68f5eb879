"""Follows a run with a second computation, and keeps the largest difference."""

from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from netemu.clock.clock import Clock, Snapshot
from netemu.core.arrays import Array
from netemu.engines.local import LocalEngine
from netemu.scenario.plan import Plan
from netemu.signals.moments import RegressorSource
from netemu.theory.matrix_form import MatrixForm, not_covered

# A difference is relative to the largest that its parameter has been, over the sensors and the checks so far.
TOLERANCE = 1e-9
# A parameter that stays near 0 is taken to be at least this share of the largest, whose rounding reaches it.
LEAST_SHARE = 1e-3
# This is the relative difference of x and −x. None can be larger, so it stands for one that is not finite.
LARGEST_DIFFERENCE = 2.0

Comparison = dict[str, dict[str, Any]]


class Crosscheck:
    """Checks by the matrix form where that applies, and otherwise by the local engine with the work cut another way.

    A rehearsal is for the user's own code, so it checks every algorithm by the local engine.
    """

    def __init__(self, plan: Plan, blocks: int, runs_apart: bool = False, rehearsing: bool = False) -> None:
        self._plan, self._forms = plan, {}
        self._sizes: dict[str, Array] = {}
        self.findings: Comparison = {}
        # One sensor cannot be cut into blocks, so its steps are taken one at a time instead.
        stepwise = len(plan.graph) == 1 and not runs_apart
        local = _local_check(blocks, runs_apart, stepwise)
        all_centralized = all(algorithm.centralized for algorithm in plan.scenario.algorithms)
        for name, algorithm in plan.algorithms.items():
            lacking = not_covered(plan, algorithm)
            if not rehearsing and not lacking and algorithm.paper_rule:
                self._forms[name] = MatrixForm(plan, algorithm.paper_rule, range(plan.scenario.runs))
            if not isinstance(plan.signals.source, RegressorSource):  # The matrix form is only about regressors.
                lacking = None
            if rehearsing or all_centralized or not algorithm.centralized:
                against = "the matrix form" if name in self._forms else local
                self.findings[name] = {"against": against, "not_covered": lacking, "difference": None, "steps": 0}
        self._clock = None
        if rest := [plan.algorithms[name] for name in self.findings if name not in self._forms]:
            clock = plan.scenario.clock.model_copy(update={"window": 1} if stepwise else {})
            changes = {"algorithms": rest, "clock": clock, "diverge_above": plan.diverge_above}
            second = replace(plan, scenario=plan.scenario.model_copy(update=changes), recorded_values=1)
            self._clock = Clock(second, LocalEngine(blocks, runs_apart=runs_apart))

    def check(self, snapshot: Snapshot) -> None:
        ours = _by_name(self._plan, snapshot)
        local = _by_name(self._clock.plan, self._clock.run_to(snapshot.step)) if self._clock else {}
        for name, finding in self.findings.items():
            mine = ours[name]
            if not (going := np.isfinite(mine[:, 0, 0])).any():  # The run itself reports that all have failed.
                continue
            with np.errstate(all="ignore"):
                if form := self._forms.get(name):
                    deque(form.advance(snapshot.step), maxlen=0)
                    theirs = form.theta.transpose(1, 0, 2)
                else:
                    theirs = local[name]
                difference = self._difference(name, mine, theirs)[going].max()
            finding.update(difference=max(finding["difference"] or 0.0, float(difference)), steps=snapshot.step)

    def _difference(self, name: str, mine: Array, theirs: Array) -> Array:
        """Returns each run's largest relative difference."""
        start = np.abs(np.atleast_2d(self._plan.algorithms[name].initial or 0)).max(axis=0)
        size = self._sizes[name] = np.fmax(self._sizes.get(name, start), np.fmax(abs(mine), abs(theirs)).max(axis=1))
        size = np.maximum(size, LEAST_SHARE * size.max(axis=1, keepdims=True))
        apart = abs(mine - theirs).max(axis=1)
        return np.nan_to_num(np.where(apart == 0, 0, apart / size), nan=LARGEST_DIFFERENCE).max(axis=1)

    def close(self) -> None:
        if self._clock:
            self._clock.engine.close()


def _local_check(blocks: int, runs_apart: bool, stepwise: bool) -> str:
    """Names the second computation, where that is the local engine."""
    if runs_apart:
        return "the local engine taking one run at a time"
    if stepwise:
        return "the local engine taking one step at a time"
    return f"the local engine with the sensors in {blocks} groups" if blocks > 1 else "the local engine"


def _by_name(plan: Plan, snapshot: Snapshot) -> dict[str, Array]:
    return dict(zip(plan.algorithms, snapshot.estimates(plan), strict=True))


def disagreements(findings: Comparison) -> Iterator[str]:
    """Yields a sentence for each algorithm that failed its check or could not be given one."""
    for name, found in findings.items():
        if found["difference"] is None:
            yield f"{name} could not be checked against {found['against']}, as it had failed before the first check."
        elif found["difference"] > TOLERANCE:
            yield (
                f"{name} differs from {found['against']}. The relative difference of their estimates is "
                f"{found['difference']:.3g}, and rounding explains at most {TOLERANCE:g}."
            )
