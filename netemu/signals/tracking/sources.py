"""A target's readings, simulated or played back. This is all that an actor knows of them."""

from collections.abc import Iterator
from typing import ClassVar

import numpy as np
from pydantic import InstanceOf

from netemu.core.arrays import Array, Samples, State, batches
from netemu.core.small_matrices import applied
from netemu.core.sums import dot
from netemu.signals.base import Drawn, Site, Source
from netemu.signals.tracking.measures import Reading
from netemu.signals.tracking.model import TargetModel

STEPS_AT_A_TIME = 100_000


class TargetSource(Source):
    """Its samples have `y` and `weight`, as a `Reading` does. Its truth has NaN for whatever is not known."""

    kind: str = "target"
    model: InstanceOf[TargetModel]
    scored: int  # The error is over this many of the state's first numbers.
    known: int  # This many of them are truly known, and NEES is over those.
    stand_in: str | None = None

    has_y: ClassVar[bool] = True

    @property
    def scored_steps(self) -> range | None:
        """The steps of the results that have an error, or None for all."""
        return None

    def track(self, site: Site, steps: Array) -> Array:
        """Returns the first run's true state at these steps, which are in order, as (step, parameter)."""
        raise NotImplementedError


class SimulatedTarget(TargetSource):
    """Each run has a track of its own. Every block draws the same one, so none has to be told."""

    first_root: InstanceOf[np.ndarray]  # It is a square root of the prior's covariance.
    noise_root: InstanceOf[np.ndarray]

    def start(self, site: Site) -> State:
        return State(target=np.zeros(site.shape))  # A checkpoint holds everything by sensor.

    def draw(self, state: State, site: Site, steps: range, estimate: Array | None) -> Drawn:
        model, track, own = self.model, self._moved(state.target[:1], site, steps), site.own
        taken = np.tile(own["reads"], (len(steps), 1))

        def by_step(values: Array) -> Array:
            return values.reshape(*values.shape[:2], len(steps), -1).transpose(2, 0, 1, 3)

        x = track.swapaxes(0, 1).reshape(1, site.parameters, -1)  # The steps stand in as further runs.
        exact = by_step(model.measures.expected(x, model.axes, reading_of(site)))
        y = model.measures.wrapped(exact + own["std"] * site.stream("readings").normal(steps, exact.shape[2]))
        weight = taken[:, :, None, None] / own["std"]
        if model.measures.radius:
            offset = model.measures.offset(x, model.axes, own["position"])
            weight = weight * by_step(dot(offset, offset) <= model.measures.radius**2)
        samples = Samples.of(steps, taken, y=np.where(weight > 0, y, 0), weight=weight)
        return Drawn(State(target=np.broadcast_to(track[-1], site.shape)), samples, track)

    def track(self, site: Site, steps: Array) -> Array:
        def pieces(site: Site) -> Iterator[Array]:
            track = np.zeros(site.shape)
            for batch in batches(0, int(steps[-1]) + 1, STEPS_AT_A_TIME):
                track = self._moved(track[-1:], site, batch)
                yield track[steps[(batch.start <= steps) & (steps < batch.stop)] - batch.start, :, 0]

        return np.concatenate(list(pieces(site.part(slice(1), range(1)))))

    def _moved(self, x: Array, site: Site, steps: range) -> Array:
        """Returns the states at these steps, from the one before them."""
        white = site.stream("target", shared=True).normal(steps, site.parameters)[:, 0]
        track, transition = applied(self.noise_root[None, :, :, None], white), self.model.transition[None, :, :, None]
        for row, step in enumerate(steps):
            if step:
                track[row] += applied(transition, x)[0]
            else:
                track[0] = self.model.mean[:, None] + applied(self.first_root[None, :, :, None], white[:1])[0]
            x = track[row : row + 1]
        return track


class LoggedTarget(TargetSource):
    truth: InstanceOf[np.ndarray]  # (step, the state's first numbers)

    @property
    def scored_steps(self) -> range:
        known = np.flatnonzero(np.isfinite(self.truth[:, 0]))
        # Step k of the results follows the log's step k − 1. Step 0 of the results is scored against the log's first.
        return range(known[0] + 1 if known[0] else 0, known[-1] + 2)

    def draw(self, state: State, site: Site, steps: range, estimate: Array | None) -> Drawn:
        rows, (sensors, _, runs) = site.own["rows"], site.shape
        now = slice(*np.searchsorted(rows.step, [steps.start, steps.stop]))
        at = rows.step[now] - steps.start, rows.sensor[now]
        y, taken = np.zeros((len(steps), sensors, rows.values.shape[1], runs)), np.zeros((len(steps), sensors), bool)
        y[at], taken[at] = rows.values[now, :, None], True
        taken &= site.own["reads"]
        samples = Samples.of(steps, taken, y=y, weight=taken[:, :, None, None] / site.own["std"])
        return Drawn(state, samples, self.track(site, np.array(steps))[:, :, None])

    def track(self, site: Site, steps: Array) -> Array:
        track, within = np.full((len(steps), site.parameters), np.nan), steps < len(self.truth)
        track[within, : self.truth.shape[1]] = self.truth[steps[within]]
        return track


def reading_of(site: Site) -> Reading:
    """Returns what the sensors know of themselves, with nothing read."""
    return Reading(np.zeros(0), np.zeros(0), 0, site.own.get("observation"), site.own.get("position"))
