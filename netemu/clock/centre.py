"""The fusion centre: the centralized algorithms, run in the driver on every sample that the blocks took."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from netemu.block.block import Handover, Report
from netemu.block.learner import Learner
from netemu.block.scoring import Window
from netemu.block.spec import BlockSpec, Saved, prefixed, within
from netemu.clock.placement import BATCH_VALUES
from netemu.core.arrays import Array, Samples, batches
from netemu.scenario.plan import Plan


class _NoNeighbours:
    def begin_step(self, row: int) -> None:
        """The centre has nobody to exchange with."""


class Centre:
    def __init__(self, plan: Plan, specs: Sequence[BlockSpec], saved: Saved) -> None:
        self._specs, self._shape, self._diverge_above = specs, plan.shape, plan.diverge_above
        self._learners = {
            index: Learner(
                algorithm, plan.problems[index], plan.signals.site, "the fusion centre", np.zeros(0, np.int64)
            )
            for index, algorithm in enumerate(plan.scenario.algorithms)
            if algorithm.centralized
        }
        self._running: dict[int, Learner] = {}
        for index, learner in self._learners.items() if saved else ():
            learner.restore({name: values.copy() for name, values in within(saved, f"centre/{index}/").items()})

    def advance(self, window: Window, reports: Sequence[Report]) -> Report:
        self._running = {index: learner for index, learner in self._learners.items() if window.is_running(index)}
        for index, learner in self._running.items():
            learner.begin_window(window, window.failed_at[index], self._diverge_above)
        with np.errstate(all="ignore"):
            for parts in zip(*(report.samples for report in reports), strict=True):
                samples, truth = self._pooled(parts)
                for batch in batches(0, len(samples.steps), 1 + BATCH_VALUES // int(np.prod(self._shape))):
                    rows = slice(batch.start, batch.stop)
                    for learner in self._running.values():
                        learner.advance(samples.part(rows), None if truth is None else truth[rows], _NoNeighbours())
        scorers = {index: learner.scorer for index, learner in self._running.items()}
        totals = {index: scorer.totals for index, scorer in scorers.items()}
        return Report(totals, {index: scorer.recorded for index, scorer in scorers.items()}, {}, [])

    def hand_over(self) -> Handover:
        each = (prefixed(f"centre/{index}/", learner.save()) for index, learner in self._learners.items())
        state = {name: values.copy() for saved in each for name, values in saved.items()}
        return Handover(
            state, {index: learner.scorer.last for index, learner in self._running.items()}, {}, np.zeros(0), {}
        )

    def _pooled(self, parts: Sequence[tuple[Samples, Array | None]]) -> tuple[Samples, Any]:
        if len(parts) == 1:
            return parts[0]
        (first, known), (sensors, _, runs) = parts[0], self._shape
        steps, truth = len(first.steps), None if known is None else np.empty((*known.shape[:-1], runs))
        fields = {
            name: np.empty((steps, sensors, *one.shape[2:-1], runs), one.dtype) for name, one in first.fields.items()
        }
        whole = Samples.of(first.steps, np.empty((steps, sensors), bool), **fields)
        for spec, (samples, part) in zip(self._specs, parts, strict=True):
            whole.taken[:, spec.members] = samples.taken
            for name, values in samples.fields.items():
                fields[name][:, spec.members, ..., spec.tile] = values
            if truth is not None:
                truth[..., spec.tile] = part
        return whole, truth
