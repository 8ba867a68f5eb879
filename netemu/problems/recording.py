"""Has a problem score each coordinate of the estimates too, which records them as any score is recorded."""

from copy import copy
from functools import partial

from netemu.core.arrays import Array, Samples
from netemu.problems.base import COORDINATE, Problem, Scores


def with_estimates(problem: Problem) -> Problem:
    recording = copy(problem)
    vars(recording)["score"] = partial(_score, problem)
    return recording


def _score(problem: Problem, history: Array, samples: Samples, truth: Array | None, states: dict[str, Array]) -> Scores:
    scores = problem.score(history, samples, truth, states)
    scores.values.update({COORDINATE.format(c): history[1:, :, c] for c in range(history.shape[2])})
    return scores
