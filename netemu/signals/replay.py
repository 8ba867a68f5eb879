"""Plays back the samples of a log. This is all that an actor knows of one."""

from collections.abc import Iterator

import numpy as np

from netemu.core.arrays import Array, Samples, State
from netemu.signals.base import Drawn, Site
from netemu.signals.moments import RegressorSource


class Replay(RegressorSource):
    kind: str = "recorded"
    theta: list[float] | None = None
    pooled: list[float] | None = None
    basis: list[list[float]] | None = None
    has_holdout: bool = False

    @property
    def whitening(self) -> Array | None:
        return None if self.basis is None else np.array(self.basis)

    @property
    def pooled_from(self) -> str:
        return "the log's training part" if self.has_holdout else "the whole log"

    @property
    def true_theta(self) -> list[float] | None:
        return self.theta

    @property
    def pooled_theta(self) -> list[float] | None:
        return self.pooled

    def pilot(self, site: Site, glance: bool) -> Iterator[tuple[Array, Array]]:
        yield site.own["rows"].sensor, site.own["rows"].values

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
        theta = np.tile(self.theta_at(site, 0), (len(steps), 1, 1)) if self.thetas else None
        return Drawn(state, Samples.of(steps, taken, phi=phi, y=y), theta)
