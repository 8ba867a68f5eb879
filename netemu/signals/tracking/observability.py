"""How many directions of the state the readings fix, for each sensor alone and for all together."""

from functools import cached_property

import numpy as np

from netemu.core.arrays import Array
from netemu.signals.base import Measurements
from netemu.signals.tracking.sources import TargetSource, reading_of

UNSEEN = 1e-9  # A direction that shows less than this share of the clearest is taken to be rounding.
SENSORS_AT_A_TIME = 5_000


class Observability:
    """Ranges and bearings are linearised along a path without noise. A sensing radius and faults are left out."""

    def __init__(self, signals: Measurements) -> None:
        assert isinstance(signals.source, TargetSource)
        self._model, self._site, self.size = signals.source.model, signals.site, signals.site.parameters
        self.readers = np.flatnonzero(signals.site.own["reads"])
        self._parts = np.array_split(self.readers, 1 + len(self.readers) // SENSORS_AT_A_TIME)

    @cached_property
    def together(self) -> int:
        factors = [np.linalg.qr(self._matrices(part).reshape(-1, self.size), mode="r") for part in self._parts]
        return int(_rank(np.concatenate(factors)[None])[0])

    @cached_property
    def alone(self) -> Array:
        """The rank for each of the sensors that read."""
        return np.concatenate([_rank(self._matrices(part)) for part in self._parts])

    def _matrices(self, sensors: Array) -> Array:
        """Returns each sensor's H, H F, H F², ... one below the other."""
        model, reading = self._model, reading_of(self._site.part(sensors, range(1)))
        # The prior's mean may lie on a line of symmetry, which a real target would not.
        x = model.mean + np.sqrt(model.covariance.diagonal()) * np.cos(1 + np.arange(self.size))
        power, rows = np.eye(self.size), []
        for _ in range(self.size):
            jacobian = model.measures.linearised(x[None, :, None], model.axes, reading)[1][..., 0]
            rows.append(np.broadcast_to(jacobian, (len(sensors), *jacobian.shape[1:])) @ power)
            x, power = model.transition @ x, model.transition @ power
            power /= np.abs(power).max() or 1
        return np.nan_to_num(np.concatenate(rows, axis=1))


def _rank(matrices: Array) -> Array:
    """Scales each column first, as the state's numbers may have any units."""
    return np.linalg.matrix_rank(matrices / np.abs(matrices).max(axis=1, keepdims=True).clip(1e-300), rtol=UNSEEN)
