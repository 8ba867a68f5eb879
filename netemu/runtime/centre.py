"""The fusion centre: the centralized algorithms, run in the driver on every sample that the blocks took."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from netemu.core.arrays import Array, Samples, batches
from netemu.runtime.block import Handover, Report
from netemu.runtime.learner import Learner
from netemu.runtime.placement import BATCH_VALUES
from netemu.runtime.scoring import Window
from netemu.runtime.spec import BlockSpec, Saved, prefixed, within


class _NoNeighbours:
    def begin_step(self, row: int) -> None:
        """The centre has nobody to exchange with."""


class Centre:
    def __init__(self, specs: Sequence[BlockSpec], shape: tuple[int, int, int], saved: Saved) -> None:
        self._specs, self._shape, rules = specs, shape, specs[0].rules
        self._learners = {
            place: Learner(algorithm, rules, shape, "the fusion centre")
            for place, algorithm in enumerate(rules.algorithms)
            if algorithm.centralized
        }
        self._running: dict[int, Learner] = {}
        for place, learner in self._learners.items() if saved else ():
            learner.restore({name: values.copy() for name, values in within(saved, f"centre/{place}/").items()})

    def advance(self, window: Window, reports: Sequence[Report]) -> Report:
        self._running = {place: learner for place, learner in self._learners.items() if window.is_running(place)}
        for place, learner in self._running.items():
            learner.begin_window(window, window.failed_at[place])
        with np.errstate(all="ignore"):
            for parts in zip(*(report.samples for report in reports), strict=True):
                samples, theta = self._pooled(parts)
                for batch in batches(0, len(samples.steps), 1 + BATCH_VALUES // int(np.prod(self._shape))):
                    rows = slice(batch.start, batch.stop)
                    for learner in self._running.values():
                        learner.advance(samples.part(rows), None if theta is None else theta[rows], _NoNeighbours())
        scorers = {place: learner.scorer for place, learner in self._running.items()}
        totals = {place: scorer.totals for place, scorer in scorers.items()}
        return Report(totals, {place: scorer.recorded for place, scorer in scorers.items()}, {}, [])

    def hand_over(self) -> Handover:
        each = (prefixed(f"centre/{place}/", learner.save()) for place, learner in self._learners.items())
        state = {name: values.copy() for saved in each for name, values in saved.items()}
        return Handover(
            state, {place: learner.scorer.last for place, learner in self._running.items()}, {}, np.zeros(0), {}
        )

    def _pooled(self, parts: Sequence[tuple[Samples, Array | None]]) -> tuple[Samples, Any]:
        if len(parts) == 1:
            return parts[0]
        (first, known), (sensors, parameters, runs) = parts[0], self._shape
        steps = len(first.steps)
        whole = {
            name: np.empty((steps, sensors, *values.shape[2:-1], runs), values.dtype)
            for name in ("phi", "y", "exponent", "matrix")
            if (values := getattr(first, name)) is not None
        }
        taken, theta = np.empty((steps, sensors), bool), np.empty((steps, parameters, runs))
        for spec, (samples, part) in zip(self._specs, parts, strict=True):
            rows, tile = spec.members, spec.tile
            for name, values in whole.items():
                values[:, rows, ..., tile] = getattr(samples, name)
            taken[:, rows], theta[..., tile] = samples.taken, 0 if part is None else part
        return Samples(first.steps, taken=taken, **whole), None if known is None else theta
