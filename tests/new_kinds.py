"""A fault, an algorithm and a problem that netemu does not have, each in one class. Actors import this file too."""

from typing import ClassVar, Literal

import numpy as np

from netemu import Algorithm, State
from netemu.faults.base import LinkFault
from netemu.problems.base import MSE, Problem, Score, Scores


class Flicker(LinkFault):
    """Links are down at every `period`th step. The state counts the steps, to show that it is checkpointed."""

    kind: Literal["flicker"] = "flicker"
    period: int

    def initial(self, here):
        return {"count": np.zeros((len(here.links), len(here.runs)), int)}

    def cuts(self, here, steps):
        counts = here.state["count"] + np.arange(len(steps))[:, None, None]
        here.state["count"] = counts[-1] + 1
        return counts % self.period == 0


class Variance(Problem):
    """All sensors seek the variance of each of φ's coordinates, which for white regressors is 1."""

    name: ClassVar[str] = "variance"
    scores = {"mse": MSE, "overshoot": Score("overshoot", "How far it overshoots", "In the worst coordinate.")}  # noqa: RUF012
    drawn = ("overshoot", "mse")

    def score(self, history, samples, truth, states):
        wrong = history[1:] - 1
        return Scores({"mse": wrong[:, :, 0] ** 2 + wrong[:, :, 1] ** 2, "overshoot": wrong.max(axis=2).clip(0)})

    def answer(self, signals, step):
        return np.ones((signals.site.parameters, 1))


class RunningSquare(Algorithm):
    kind: Literal["running-square"] = "running-square"
    problem: ClassVar = Variance

    def step(self, state, sample, net):
        return State(estimate=net.mix(state.estimate + (sample.phi**2 - state.estimate) / (sample.step + 1)))
