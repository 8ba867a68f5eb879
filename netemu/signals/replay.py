"""Plays back the samples of a log. This is all that an actor knows of one."""

from dataclasses import dataclass

import numpy as np

from netemu.core.arrays import Array, Samples, State
from netemu.signals.base import Drawn, Site, Source


@dataclass(frozen=True)
class Rows:
    """Samples in order of step. `values` has φ and then y."""

    sensors: int
    step: Array
    sensor: Array
    values: Array

    def __len__(self) -> int:
        return self.sensors

    def __getitem__(self, chosen: Array | slice) -> "Rows":
        members = np.arange(self.sensors)[chosen]
        if len(members) == self.sensors:
            return self
        place = np.full(self.sensors, -1)
        place[members] = np.arange(len(members))
        kept = np.flatnonzero(place[self.sensor] >= 0)
        return Rows(len(members), self.step[kept], place[self.sensor[kept]], self.values[kept])


class Replay(Source):
    kind: str = "recorded"
    theta: list[float] | None
    pooled: list[float] | None = None
    output: bool

    @property
    def true_theta(self) -> list[float] | None:
        return self.theta

    @property
    def pooled_theta(self) -> list[float] | None:
        return self.pooled

    def theta_at(self, site: Site, step: int) -> Array:
        return np.array(self.theta or self.pooled)[:, None]

    @property
    def has_output(self) -> bool:
        return self.output

    def second_moment(self, site: Site) -> Array:
        phi = site.own["rows"].values[:, :-1]
        return phi.T @ phi / max(1, len(phi))

    def draw(self, state: State, site: Site, steps: range, estimate: Array | None) -> Drawn:
        rows, (sensors, _, runs) = site.own["rows"], site.shape
        now = slice(*np.searchsorted(rows.step, [steps.start, steps.stop]))
        at = rows.step[now] - steps.start, rows.sensor[now]
        phi, y = np.zeros((len(steps), *site.shape)), np.zeros((len(steps), sensors, 1, runs))
        taken = np.zeros(phi.shape[:2], bool)
        phi[at], y[at], taken[at] = rows.values[now, :-1, None], rows.values[now, -1:, None], True
        theta = np.tile(self.theta_at(site, 0), (len(steps), 1, 1)) if self.theta or self.pooled else None
        return Drawn(state, Samples(steps, phi, y, taken), theta)
