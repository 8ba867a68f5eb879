"""What all trackers share. Each predicts, fuses the prior with some novel information, and inverts."""

from collections.abc import Iterable
from typing import ClassVar, NamedTuple, Self

import numpy as np
from pydantic import PrivateAttr

from netemu.algorithms.base import Algorithm, Facts, Needs
from netemu.core.arrays import Array, State
from netemu.core.conditions import Condition
from netemu.core.wording import some
from netemu.problems.base import Problem
from netemu.problems.tracking import Tracking, observable_together
from netemu.signals.tracking.measures import Reading
from netemu.signals.tracking.model import TargetModel, belief, information


class Prediction(NamedTuple):
    """A step up to the fusion. Information is q and then the upper triangle of Ω, as (sensor, number, run)."""

    estimate: Array  # x̄
    prior: Array  # the information in x̄
    novel: Array  # that in the sensor's own reading, or zeros
    gated: Array

    def updated(self, fused: Array) -> State:
        """Returns the state that has this information."""
        x, covariance = belief(fused)
        return State(estimate=x, covariance=covariance, gated=self.gated)


class Tracker(Algorithm):
    """Its state has `estimate`, its `covariance`, and whether the last reading was `gated`."""

    problem: ClassVar[type[Problem]] = Tracking
    _model: TargetModel = PrivateAttr()

    @property
    def model(self) -> TargetModel:
        return self._model

    @property
    def network_needs(self) -> Needs:
        return Needs(current_messages=True)

    def settle(self, facts: Facts) -> Self:
        model = facts.signals.derived(Tracking).model
        settled = Algorithm.settle(self.model_copy(update={"initial": self.initial or model.mean.tolist()}), facts)
        settled._model = model
        return settled

    def theory_conditions(self, facts: Facts) -> Iterable[Condition]:
        yield observable_together(facts.signals)
        yield from self._stays_current(facts)

    def _stays_current(self, facts: Facts) -> Iterable[Condition]:
        ended = [f.name for f, _ in facts.faults if f.halts and f.start < (f.stop or 0) < facts.steps]
        if ended and not self.centralized:
            otherwise = (
                f"When a sensor returns from {some(ended)}, its filter takes its old estimate for a current one, "
                "and so is overconfident."
            )
            yield Condition("No filter returns from a crash", False, some(ended), otherwise, warns=True)

    def start(self, estimate: Array) -> State:
        sensors, size, runs = estimate.shape
        covariance = np.broadcast_to(self.model.covariance[:, :, None], (sensors, size, size, runs))
        return State(estimate=estimate, covariance=covariance, gated=np.zeros((sensors, 1, runs), bool))

    def predict(self, state: State, sample: Reading) -> Prediction:
        model = self.model
        x, covariance = model.predicted(state.estimate, state.covariance, sample.step)
        return Prediction(x, information(x, covariance), *model.novel(x, covariance, sample))
