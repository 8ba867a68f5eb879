"""The paper's matrix form, a second implementation that checks the first:

    Θ ← Θ + μ Φ R⁻¹ (Y − ΦᵀΘ) − μ ν L X L Θ,    with L = I − A and X = diag(A^Q x)

It takes the same samples, lost messages and exponent scheme, and none of the update code.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from netemu.algorithms.base import Algorithm, PaperRule
from netemu.block.medium import Medium
from netemu.block.sampler import Sampler
from netemu.clock.placement import cut
from netemu.core.arrays import Array, batches
from netemu.core.scaled import accumulate, fresh_energy
from netemu.faults.schedule import Schedule
from netemu.scenario.plan import Plan
from netemu.theory.laplacians import Laplacians


def not_covered(plan: Plan, algorithm: Algorithm) -> str | None:
    """Says what the matrix form lacks for this algorithm, if anything."""
    if (rule := algorithm.paper_rule) is None:
        return "this algorithm"
    for fault, targets in plan.faults if rule.nu is not None else ():
        if fault.longest_delay or fault.alters_messages:
            return fault.kind
        if plan.scenario.on_loss == "hold" and len(targets.links):
            return "on_loss: hold"
    return None


class Factor(NamedTuple):
    """I − μG for one step, on arrays of (sensor, run, parameter). φ and r share a scale of 2**exponent."""

    phi: Array
    exponent: Array
    rate: Array  # μ / r
    inner: Any = None  # the L that θ crosses
    weight: Any = None  # μ ν X
    outer: Any = None  # the L that z crosses

    def apply(self, theta: Array) -> Array:
        result = theta - self.rate * np.einsum("nrm,nrm->nr", self.phi, theta)[..., None] * self.phi
        if self.inner is not None:
            result -= _times(self.outer, self.weight * _times(self.inner, theta))
        return result


def _times(matrix: Any, values: Array) -> Array:
    """Applies a matrix. The matrix has a row for each sensor, or under loss one for each sensor and run."""
    return (matrix @ values.reshape(matrix.shape[0], -1)).reshape(values.shape)


class MatrixForm:
    def __init__(self, plan: Plan, rule: PaperRule, runs: range) -> None:
        (spec,) = cut(plan, 1, [runs])
        self._plan, self._rule, self._batch = plan, rule, spec.batch
        self._sampler, self._medium = Sampler(spec), Medium(replace(spec, sparse=False))
        self._lost: dict[int, Array | None] = {}  # This has each channel's losses in the current batch.
        self._built: dict[int, Any] = {}  # This has the current step's L for each of those.
        self._resets = Schedule(plan.faults).resets
        self._energy = fresh_energy(len(plan.graph), len(runs))
        self._renormalize = plan.scenario.on_loss == "renormalize"
        self._laplacians = Laplacians(plan.graph, plan.graph.weights, self._renormalize)
        start = plan.problems[0].in_working_units(np.array(rule.initial))
        self._start = np.zeros((len(plan.graph), 1, 1)) + start.reshape(-1, 1, plan.parameters)
        self.step, self.theta = 0, np.tile(self._start, (1, len(runs), 1))

    def advance(self, target: int) -> Iterator[Factor]:
        """Yields each step's factor once that step is done."""
        for stop in sorted({target, *(step for step in self._resets if self.step < step < target)}):
            for steps in batches(self.step, stop, self._batch):
                yield from self._batch_of(steps)

    def _batch_of(self, steps: range) -> Iterator[Factor]:
        rule = self._rule
        for sensors in (targets.sensors for targets in self._resets.get(steps.start, ())):
            self.theta[sensors] = self._start[sensors]
            self._energy.r[sensors], self._energy.r_exponent[sensors] = 1, 0
        feedback = self.theta.transpose(0, 2, 1) if self._plan.signals.source.closed_loop else None
        samples, _ = self._sampler.draw(steps, feedback)
        self._medium.begin(steps)
        self._lost.clear()
        energy = (samples.phi**2).sum(axis=2, keepdims=True)
        self._energy, past = accumulate(self._energy, energy, samples.exponent, rule.forgetting)
        exponent = np.zeros(energy.shape, int) if samples.exponent is None else samples.exponent
        arrays = samples.phi, samples.y, energy, energy + past / rule.gain, exponent
        by_step = zip(*(array.transpose(0, 1, 3, 2).copy() for array in arrays), strict=True)
        for offset, (phi, y, size, r, scale) in enumerate(by_step):
            factor = Factor(phi, scale, rule.mu / r)
            if rule.nu is not None:
                self._built.clear()
                if self._plan.graph.changes:
                    self._laplacians = Laplacians(self._plan.graph, self._weights_at(steps[offset]), self._renormalize)
                x = np.ones_like(r)
                if rule.diffusion_rounds is not None:
                    x = size / r
                    for q in range(rule.diffusion_rounds):
                        x = x - _times(self._channel(-1 - q, offset), x)
                weight = rule.mu * rule.nu * x
                factor = factor._replace(inner=self._channel(0, offset), weight=weight, outer=self._channel(1, offset))
            self.theta, self.step = factor.apply(self.theta) + factor.rate * y * phi, self.step + 1
            yield factor

    def _channel(self, channel: int, offset: int) -> Any:
        """Returns the L of one exchange. Exchanges that lose the same messages share theirs."""
        if channel not in self._lost:
            self._lost[channel] = self._medium.masks(channel).lost
        lost = self._lost[channel]
        if lost is None or not lost[offset].any():
            return self._laplacians.lossless
        if id(lost) not in self._built:
            self._built[id(lost)] = self._laplacians.without(lost[offset])
        return self._built[id(lost)]

    def _weights_at(self, step: int) -> Array:
        """Returns each link's weight by the rule on this step's graph, and 0 where it is absent."""
        graph, rule = self._plan.graph, self._plan.scenario.network.weights
        present = graph.steps_present(range(step, step + 1)) > 0
        degree = np.bincount(graph.links.receiver[present], minlength=len(graph))
        here, there = degree[graph.links.receiver], degree[graph.links.sender]
        by_rule = {"metropolis": 1 / (1 + np.maximum(here, there)), "uniform": 1 / (1 + here)}
        return present * by_rule.get(str(rule), graph.weights)
