"""The minor component of every sample taken so far, at a fusion centre."""

from typing import ClassVar, Literal

import numpy as np

from netemu.algorithms.base import Algorithm, Neighbours
from netemu.core.arrays import Array, Sample, State
from netemu.core.sums import dot
from netemu.problems.base import Problem
from netemu.problems.minor_component import MinorComponent


class CentralizedEigenvector(Algorithm):
    kind: Literal["centralized-eigenvector"] = "centralized-eigenvector"
    centralized: ClassVar[bool] = True
    problem: ClassVar[type[Problem]] = MinorComponent

    def start(self, estimate: Array) -> State:
        _, m, runs = estimate.shape
        return State(estimate=estimate, moment=np.zeros((1, m, m, runs)))

    def step(self, state: State, sample: Sample, net: Neighbours) -> State:
        if sample.matrix is not None:
            moment = state.moment + sample.matrix.sum(axis=0)
        else:
            by_run = np.ascontiguousarray(sample.phi.transpose(2, 1, 0))
            moment = state.moment + (by_run @ by_run.transpose(0, 2, 1)).transpose(1, 2, 0)
        if not moment.any():
            return state
        minor = np.linalg.eigh(np.nan_to_num(moment[0].transpose(2, 0, 1)))[1][:, :, 0].T[None]
        return State(estimate=np.where(dot(minor, state.estimate) < 0, -minor, minor), moment=moment)
