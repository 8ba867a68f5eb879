"""The fusion centre: the centralized algorithms, run in the driver on every sample that the blocks took."""

from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np

from netemu.core.arrays import Array, Samples
from netemu.runtime.block import Report
from netemu.runtime.learner import Learner
from netemu.runtime.placement import BATCH_VALUES
from netemu.runtime.scoring import Scores
from netemu.runtime.spec import BlockSpec, Rules, Saved, prefixed, within


class Centre:
    def __init__(self, rules: Rules, shape: tuple[int, int, int], saved: Saved) -> None:
        self._shape = shape
        self._learners = {
            place: Learner(algorithm, rules, shape, "the fusion centre")
            for place, algorithm in enumerate(rules.algorithms)
            if algorithm.centralized
        }
        for place, learner in self._learners.items() if saved else ():
            learner.restore({name: values.copy() for name, values in within(saved, f"centre/{place}/").items()})

    def advance(
        self, window: range, stopped: frozenset[int], specs: Sequence[BlockSpec], reports: Sequence[Report]
    ) -> dict[int, Scores]:
        scores = {
            place: learner.new_scores(window) for place, learner in self._learners.items() if place not in stopped
        }
        with np.errstate(all="ignore"):
            for parts in zip(*(report.samples for report in reports), strict=True):
                samples, theta = self._pooled(specs, parts)
                size = 1 + BATCH_VALUES // int(np.prod(self._shape))
                for at in (slice(first, first + size) for first in range(0, len(samples.steps), size)):
                    piece = Samples(**{k: v if v is None else v[at] for k, v in vars(samples).items()})  # type: ignore[arg-type]
                    for place, score in scores.items():
                        self._learners[place].advance(
                            piece, None if theta is None else theta[at], SimpleNamespace(), score
                        )
        return scores

    def save(self) -> Saved:
        each = (prefixed(f"centre/{place}/", learner.save()) for place, learner in self._learners.items())
        return {name: values.copy() for saved in each for name, values in saved.items()}

    def _pooled(self, specs: Sequence[BlockSpec], parts: Sequence[tuple[Samples, Array | None]]) -> tuple[Samples, Any]:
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
        for spec, (samples, part) in zip(specs, parts, strict=True):
            rows, tile = spec.members, slice(spec.site.runs.start, spec.site.runs.stop)
            for name, values in whole.items():
                values[:, rows, ..., tile] = getattr(samples, name)
            taken[:, rows], theta[..., tile] = samples.taken, 0 if part is None else part
        return Samples(first.steps, taken=taken, **whole), None if known is None else theta
