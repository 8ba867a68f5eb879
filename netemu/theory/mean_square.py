"""The exact mean-square theory of LMS over a network, for independent Gaussian regressors and a fixed θ.

The covariance P of all sensors' errors, stacked, follows this from P = e₀e₀ᵀ, and sensor i's mse is tr P_ii:

    P = A₁ P A₁ᵀ
    P = (A₀ − μR) P (A₀ − μR)ᵀ + μ² diag(R_i P_ii R_i + R_i tr(R_i P_ii) + σ_i² R_i)
    P = A₂ P A₂ᵀ

Where the covariances R_i share their axes, each axis has a P of its own, with one row for each sensor.
"""

from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple

import numpy as np
import scipy  # Its submodules are slow to import, and load only when they are first used.

from netemu.algorithms.base import Algorithm
from netemu.core.arrays import Array
from netemu.core.compiled import In1, In4, Ints1, Out2, Out3, kernel
from netemu.core.conditions import Condition
from netemu.core.matrices import sparse_matrix
from netemu.scenario.plan import Plan
from netemu.signals.moments import GaussianModel, RegressorSource

# Work is counted in multiplications. Without `record: [theory]`, the theory is worked out only if it takes a moment,
# or a small part of the run's time.
A_MOMENT, SHARE_OF_THE_RUN = 200_000_000, 2
MOST_VALUES = 25_000_000  # in P
TRIED_STEPS, HALVINGS, CHECKED_WORK = 400, 12, 1_000_000
GROWTH = 1 + 1e-6  # An error that no sensor sees stays as it is, but for rounding.


class Axes(NamedTuple):
    """The parameters in groups that the recursion keeps apart. Axes with the same variances count as one group."""

    covariance: Array  # (group, sensor, size, size)
    turn: Array  # (parameter, axis): from the user's coordinates to the axes
    group: Array | None  # of each axis; None where all parameters form one block

    @classmethod
    def of(cls, model: GaussianModel) -> "Axes":
        power, seen, shared = model.power[:, None], model.seen, model.covariance
        if not np.any(shared - np.diag(shared.diagonal())):
            variances, turn = power * seen * shared.diagonal(), np.eye(len(shared))
        elif seen.all():
            values, turn = np.linalg.eigh(shared)
            variances = power * values.clip(0)
        else:
            whole = power[:, None] * seen[:, None] * seen[..., None] * shared
            return cls(whole[None], np.eye(len(shared)), None)
        groups: dict[bytes, int] = {}
        group = np.array([groups.setdefault(column.tobytes(), len(groups)) for column in variances.T])
        return cls(variances.T[np.unique(group, return_index=True)[1], :, None, None], turn, group)

    @property
    def copies(self) -> Array:
        return np.ones(1) if self.group is None else np.bincount(self.group).astype(float)

    def outer(self, errors: Array) -> Array:
        """Returns P for errors of (sensor, parameter)."""
        if self.group is None:
            return np.outer(errors, errors)[None]
        parts = (errors @ self.turn[:, self.group == group] for group in range(len(self.covariance)))
        return np.array([part @ part.T for part in parts])


class Recursion:
    def __init__(self, plan: Plan, algorithm: Algorithm, model: GaussianModel) -> None:
        assert algorithm.lms_form is not None
        self._plan, self._algorithm, self._model, self._form = plan, algorithm, model, algorithm.lms_form
        self._axes, sensors = Axes.of(model), len(plan.graph)
        # A fusion centre is one estimate that takes the mean of all sensors' updates.
        self._estimates = 1 if algorithm.centralized else sensors
        self._owner = np.arange(sensors) % self._estimates
        self.mu = np.broadcast_to(np.ravel(self._form.mu), sensors)
        groups, _, size, _ = self._axes.covariance.shape
        self.values = groups * (self._estimates * size) ** 2
        links = len(plan.graph.links) / sensors if self._form.mixes else 0
        self.work = 2 * self.values * (5 + size + links) + groups * sensors * size**4  # for a step

    def mse(self, steps: Array) -> Array:
        """Returns each sensor's mse at these steps, as (step, sensor)."""
        errors = np.broadcast_to(self._model.theta - self._algorithm.initial, (self._estimates, self._plan.parameters))
        return self._traces(self._axes.outer(errors), self.mu, self._model.noise, steps)[:, self._owner]

    def largest_stable_mu(self) -> float:
        """Returns the limit for the largest of the sensors' step sizes, when all keep their ratios."""
        energy = np.einsum("g,giaa->i", self._axes.copies, self._axes.covariance).max()
        if not energy:
            return np.inf
        low, high = 0.0, 2 / energy
        while self._is_stable(high):
            low, high = high, 2 * high
        for _ in range(HALVINGS):
            middle = (low + high) / 2
            low, high = (middle, high) if self._is_stable(middle) else (low, middle)
        return low

    def _is_stable(self, largest: float) -> bool:
        """Says whether errors in every direction have stopped growing, with no noise."""
        groups, _, size, _ = self._axes.covariance.shape
        start, steps = np.tile(np.eye(self._estimates * size), (groups, 1, 1)), TRIED_STEPS * np.array([3, 4]) // 4
        before, after = self._traces(start, self.mu * largest / self.mu.max(), 0 * self.mu, steps).sum(axis=1)
        return bool(after <= GROWTH * before + 1e-200 < np.inf)

    def _traces(self, start: Array, mu: Array, noise: Array, steps: Array) -> Array:
        covariance, mu = self._axes.covariance, mu * self._estimates / len(mu)
        size, mixes = covariance.shape[2], self._form.mixes
        mixing = same = scipy.sparse.identity(self._estimates * size, format="csr")
        if mixes:
            links = sparse_matrix(self._plan.graph, self._plan.graph.weights)
            weights = links + scipy.sparse.diags(1 - links.sum(axis=1))
            mixing = scipy.sparse.kron(weights, scipy.sparse.identity(size), format="csr")
        before, beside, after = (mixing if mixes == when else same for when in ("before", "beside", "after"))
        pulls, first = np.zeros((len(covariance), self._estimates, size, size)), np.arange(self._estimates + 1)
        np.add.at(pulls.swapaxes(0, 1), self._owner, (mu[:, None, None] * covariance).swapaxes(0, 1))
        adapting = [beside - scipy.sparse.bsr_array((pull, first[:-1], first), same.shape) for pull in pulls]
        stages = scipy.sparse.vstack([before] * len(pulls) + adapting + [after] * len(pulls), format="csr")
        matrices = stages.indptr.astype(np.int64), stages.indices.astype(np.int64), stages.data
        sensors = np.ascontiguousarray(covariance), self._axes.copies, self._owner, mu, noise
        traces = np.zeros((len(steps), self._estimates))
        _compiled()(np.array(start, float), *matrices, *sensors, steps.astype(np.int64), traces)
        return np.where(np.isfinite(traces), traces, np.nan)


def recursions(plan: Plan) -> Iterator[tuple[int, Recursion]]:
    """Yields the algorithms that the theory covers, each with its position."""
    source, algorithms = plan.signals.source, plan.scenario.algorithms
    covered = [n for n, one in enumerate(algorithms) if one.lms_form and not (one.combine_rule or one.send_rule)]
    if not covered or plan.faults or plan.graph.changes or not isinstance(source, RegressorSource):
        return
    if model := source.gaussian_model(plan.signals.site):
        for index in covered:
            recursion = Recursion(plan.seen_by(algorithms[index]), algorithms[index], model)
            if recursion.values <= MOST_VALUES:
                yield index, recursion


def theory_mse(plan: Plan, steps: Array) -> Array | None:
    """Returns (algorithm, step, sensor), with NaN for the algorithms that it does not cover, if it covers any."""
    allowed = max(A_MOMENT, SHARE_OF_THE_RUN * steps[-1] * np.prod(plan.shape, dtype=float))
    asked = "theory" in (plan.scenario.record or ())
    curves = {index: one.mse(steps) for index, one in recursions(plan) if asked or one.work * steps[-1] <= allowed}
    if not curves:
        return None
    blank = np.full((len(steps), len(plan.graph)), np.nan)
    return np.array([curves.get(index, blank) for index in range(len(plan.algorithms))])


def stable_steps(plan: Plan) -> Iterator[Condition]:
    """Yields, for `check`, whether each algorithm's step size is below the largest that is stable."""
    for index, recursion in recursions(plan):
        name, mu = plan.scenario.algorithms[index].name, recursion.mu.max()
        assumption = f"{name}: μ is stable in mean square"
        if recursion.work > CHECKED_WORK and "theory" not in (plan.scenario.record or ()):
            yield Condition(assumption, None, "this is slow to check on a large network; ask with record: [theory]")
            continue
        limit = recursion.largest_stable_mu()
        found = f"μ is {'up to ' * bool(np.ptp(recursion.mu))}{mu:.3g}, and the largest stable one is {limit:.3g}"
        yield Condition(assumption, mu < limit, found, f"{name}: {found}, so its mse will grow without bound.")


@cache
def _compiled() -> Callable[..., None]:
    """Makes the kernel only when it is needed, as every run compiles all those that exist."""
    return kernel(_recur)


def _recur(
    p: Out3,
    first: Ints1,
    columns: Ints1,
    entries: In1,
    covariance: In4,
    copies: In1,
    owner: Ints1,
    mu: In1,
    noise: In1,
    steps: Ints1,
    traces: Out2,
) -> None:
    """`first`, `columns` and `entries` are one sparse matrix, with the three stages of each group below each other."""
    groups, sensors, size, _ = covariance.shape
    rows, step = p.shape[1], 0
    half, added = np.empty((rows, rows)), np.empty((groups, rows, size))
    for kept in range(len(steps)):
        while step < steps[kept]:
            step += 1
            for stage in range(3):
                if stage == 1:
                    added[:] = 0.0
                    for i in range(sensors):
                        at, error = owner[i] * size, noise[i]
                        for g in range(groups):
                            for a in range(size):
                                for b in range(size):
                                    error += covariance[g, i, a, b] * p[g, at + a, at + b]
                        for g in range(groups):
                            for a in range(size):
                                for b in range(size):
                                    total = copies[g] * covariance[g, i, a, b] * error
                                    for c in range(size):
                                        for d in range(size):
                                            total += (
                                                covariance[g, i, a, c] * p[g, at + c, at + d] * covariance[g, i, d, b]
                                            )
                                    added[g, at + a, b] += mu[i] * mu[i] * total
                for g in range(groups):
                    # As P is symmetric, M P Mᵀ is the transpose of a product with M, taken twice.
                    for _side in range(2):
                        half[:] = 0.0
                        for r in range(rows):
                            row = (stage * groups + g) * rows + r
                            for entry in range(first[row], first[row + 1]):
                                weight, other = entries[entry], columns[entry]
                                for c in range(rows):
                                    half[r, c] += weight * p[g, other, c]
                        for r in range(rows):
                            for c in range(rows):
                                p[g, r, c] = half[c, r]
                    for r in range(rows if stage == 1 else 0):
                        for b in range(size):
                            p[g, r, r - r % size + b] += added[g, r, b]
        for g in range(groups):
            for r in range(rows):
                traces[kept, r // size] += p[g, r, r]
