"""Sources of regressors φ and outputs y, and what can be known of those before a run."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np

from netemu.core.arrays import Array, batches
from netemu.core.conditions import Condition
from netemu.core.errors import BadInput
from netemu.readers.code import blaming_input
from netemu.signals.base import Measurements, Site, Source

CONSTANT_THETA, FAIR_NOISE = "θ is constant", "The noise has mean 0 given the past"
# The pilot is a trial draw of a model's samples, from which defaults are chosen. It is no larger than this.
PILOT_STEPS, PILOT_VALUES, PILOT_BATCH_VALUES = 2_000, 50_000_000, 500_000
# The data's units show in a much smaller sample than that.
GLANCED_STEPS, GLANCED_SENSORS = 32, 64
USABLE = 1e100  # The squares of larger samples could not be added up.


class GaussianModel(NamedTuple):
    """Regressors that are new at every step. Sensor i has power_i × covariance, on the axes that it sees."""

    theta: Array
    covariance: Array
    power: Array  # (sensor,)
    seen: Array  # (sensor or 1, parameter)
    noise: Array  # (sensor,): the variance of y's white noise


class RegressorSource(Source):
    """Its samples have the fields `phi` and `y`."""

    has_y: ClassVar[bool] = True

    @property
    def true_theta(self) -> list[float] | None:
        """θ at step 0, where it is known."""
        return None

    @property
    def pooled_theta(self) -> list[float] | None:
        """The least squares of a whole log, which stands in for a θ that is not known."""
        return None

    @property
    def thetas(self) -> list[list[float]]:
        """Every θ that the scenario states or implies. There is none where there is no y."""
        return [theta for theta in (self.true_theta, self.pooled_theta) if theta]

    @property
    def whitening(self) -> Array | None:
        """Where the regressors were decorrelated, the matrix that takes an estimate back to the user's units."""
        return None

    @property
    def pooled_from(self) -> str | None:
        """Which samples of a log are learned from. It is None for a model."""
        return None

    @property
    def given_matrix(self) -> Array | None:
        """R itself, where the source gives that and no samples."""
        return None

    def theta_at(self, site: Site, step: int) -> Array:
        """Returns what errors are measured from at this step, as (parameter, run or 1)."""
        return np.array(self.thetas[0])[:, None]

    def second_moment(self, site: Site) -> Array | None:
        """Returns E[φφᵀ] averaged over the sensors, where it has a closed form."""
        return self.given_matrix

    def gaussian_model(self, site: Site) -> GaussianModel | None:
        """Returns its statistics, if it is what the mean-square theory assumes."""
        return None

    def equally_noisy(self, site: Site) -> bool | None:
        """Says whether φ and y have one level of noise, where that is known."""
        return None

    def conditions(self) -> Sequence[Condition]:
        return [Condition(assumed, None, "the signals are not a model") for assumed in (CONSTANT_THETA, FAIR_NOISE)]

    def pilot(self, site: Site, glance: bool) -> Iterator[tuple[Array, Array]]:
        """Yields the first steps of the first run, with no faults, and in closed loop as if θ were known."""
        site, state = site.part(slice(GLANCED_SENSORS if glance else None), range(1)), None
        size = len(site.sensors) * site.parameters
        steps = int(np.clip(PILOT_VALUES // size, 2, GLANCED_STEPS if glance else PILOT_STEPS))
        estimate = np.zeros(site.shape) + self.theta_at(site, 0) if self.closed_loop else None
        for batch in batches(0, steps, 1 + PILOT_BATCH_VALUES // size):
            with blaming_input("the signal fails"), np.errstate(all="ignore"):
                state, samples, _ = self.draw(state or self.start(site), site, batch, estimate)
            values = np.concatenate([samples.phi, samples.y], axis=2)[..., 0]
            usable = samples.taken & (np.abs(values) < USABLE).all(axis=2)
            yield np.nonzero(usable)[1], values[usable]


class Power(NamedTuple):
    """The size of the samples' coordinates, φ and then y."""

    mean: Array  # (sensor, coordinate): mean squares
    peak: Array  # (coordinate,): the largest squares


class Moments:
    """What whoever deploys a network knows of its data, for choosing defaults. Each is worked out when asked for."""

    def __init__(self, signals: Measurements) -> None:
        if not isinstance(signals.source, RegressorSource):
            raise BadInput("needs signals with regressors")
        self.source, self.site, self.named = signals.source, signals.site, bool(signals.names)
        self.parameters = signals.site.parameters
        self.names = signals.names or [f"φ[{index}]" for index in range(self.parameters)]

    @classmethod
    def of(cls, signals: Measurements) -> "Moments":
        return signals.derived(cls)

    def pilot(self, rows: Array | slice = slice(None)) -> Iterator[tuple[Array, Array]]:
        """Yields a whole log or a model's first steps, in pieces: each sample's sensor within `rows`, and its φ and y.

        Exploding signals come as their mantissas, which keep their directions.
        """
        return self.source.pilot(self.site.part(rows, range(1)), glance=False)

    @cached_property
    def rough_squares(self) -> Array:
        """The mean square of each of φ's coordinates and of y, or 0 where a glance at the samples does not tell."""
        squares, count = np.zeros(self.parameters + 1), 0
        with suppress(BadInput):  # The run itself will say where a signal fails.
            for _, values in () if self.source.explodes else self.source.pilot(self.site, glance=True):
                squares, count = squares + np.einsum("sc,sc->c", values, values), count + len(values)
        return squares / max(1, count)

    @cached_property
    def _of_pilot(self) -> tuple[Array, Power]:
        sensors, size = len(self.site.sensors), self.parameters + 1
        pooled, squares = np.zeros((size, size)), np.zeros((size, sensors))
        counts, peak = np.zeros(sensors), np.zeros(size)
        for sensor, values in self.pilot():
            pooled += values.T @ values
            counts += np.bincount(sensor, minlength=sensors)
            squares += [np.bincount(sensor, column**2, sensors) for column in values.T]
            peak = np.maximum(peak, np.abs(values).max(axis=0, initial=0) ** 2)
        return pooled / max(1, counts.sum()), Power((squares / counts.clip(1)).T, peak)

    @property
    def pooled(self) -> Array:
        """The mean of (φ, y)(φ, y)ᵀ over the pilot."""
        return self._of_pilot[0]

    @property
    def power(self) -> Power:
        return self._of_pilot[1]

    @cached_property
    def correlation(self) -> Array:
        """R, pooled over the sensors."""
        exact = self.source.second_moment(self.site)
        return self.pooled[:-1, :-1] if exact is None else exact

    @cached_property
    def minor_component(self) -> Array:
        vector = np.linalg.eigh(self.correlation)[1][:, 0]
        return vector * np.sign(vector[np.abs(vector).argmax()])
