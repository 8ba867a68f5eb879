"""Stationary Gaussian regressors, white or correlated in time."""

from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, NonNegativeFloat, NonNegativeInt

from netemu.core.arrays import Array, State
from netemu.core.errors import BadInput
from netemu.core.graph import Graph
from netemu.core.model import Label, Matrix
from netemu.core.per_sensor import in_order
from netemu.core.sums import transform
from netemu.signals.base import Site
from netemu.signals.linear import Regressors, Signal
from netemu.signals.moments import GaussianModel
from netemu.signals.noise import Correlation, correlated

# Sensor i sees every coordinate, coordinate i mod m, or the (i mod length)th list of coordinates.
Observes = Literal["all", "one-coordinate"] | Annotated[list[list[NonNegativeInt]], Field(min_length=1)]


def seen(observes: Observes, sensors: int, parameters: int) -> Array:
    """Ones and zeros, as (sensor or 1, parameter, 1)."""
    if observes == "all":
        return np.ones((1, parameters, 1))
    lists: Any = [[coordinate] for coordinate in range(parameters)] if observes == "one-coordinate" else observes
    patterns = np.zeros((len(lists), parameters, 1))
    for index, coordinates in enumerate(lists):
        if max(coordinates, default=0) >= parameters:
            raise BadInput(f"coordinates count from 0 to {parameters - 1}", "observes", index)
        patterns[index, coordinates] = 1
    return patterns[np.arange(sensors) % len(patterns)]


def checked_covariance(rows: list[list[float]], *key: str | int) -> Array:
    matrix = np.array(rows)
    slack = 1e-10 * np.abs(matrix).max()
    if matrix.shape[0] != matrix.shape[1] or np.abs(matrix - matrix.T).max() > slack:
        raise BadInput("must be square and symmetric", *key)
    if np.linalg.eigvalsh(matrix)[0] < -slack:
        raise BadInput("has a negative eigenvalue, which no covariance has", *key)
    return matrix


class Gaussian(Signal):
    """φ is N(0, I), or N(0, covariance), and new at every step."""

    kind: Literal["gaussian"] = "gaussian"
    covariance: Matrix | None = None
    observes: Observes = "all"
    # It scales the covariance: one factor, a list in the sensors' order, or a factor by label.
    power: NonNegativeFloat | list[NonNegativeFloat] | dict[Label, NonNegativeFloat] | None = None

    def dimension(self) -> int:
        return len(self.covariance) if self.covariance and not self.theta else super().dimension()

    def own_data(self, graph: Graph) -> dict[str, Any]:
        own = {} if self.observes == "all" else {"observes": seen(self.observes, len(graph), self.dimension())}
        if self.covariance:
            if len(self.covariance) != self.dimension():
                message = f"has {len(self.covariance)} rows, but theta has {self.dimension()} values"
                raise BadInput(message, "covariance")
            values, vectors = np.linalg.eigh(checked_covariance(self.covariance, "covariance"))
            own["root"] = ((vectors * np.sqrt(values.clip(0))) @ vectors.T)[None, :, :, None]
        if self.power is not None:
            power = in_order(self.power, graph, "power") if isinstance(self.power, list | dict) else self.power
            own["power"] = np.array(power, float).reshape(-1, 1, 1)
        return own

    def regressors(self, state: State, site: Site, steps: range, estimate: Array | None) -> Regressors:
        state, phi = self.in_time(state, site.stream("regressors").normal(steps, site.parameters), steps)
        if "root" in site.own:
            phi = transform(site.own["root"], phi)
        if "observes" in site.own:
            phi *= site.own["observes"]
        if "power" in site.own:
            phi *= np.sqrt(site.own["power"])
        return Regressors(state, phi)

    def in_time(self, state: State, white: Array, steps: range) -> tuple[State, Array]:
        return state, white

    def second_moment(self, site: Site) -> Array:
        masks = site.own.get("observes", np.ones((1, site.parameters, 1)))[:, :, 0] * ~site.own["relays"][:, None]
        masks = masks * np.sqrt(site.own["power"][:, 0]) if "power" in site.own else masks
        return np.array(self.covariance or np.eye(site.parameters)) * (masks.T @ masks) / len(masks) + self.blur(site)

    def gradient_noise(self, site: Site) -> Array | None:
        """Returns σ_i² tr R_i."""
        noise, variances = super().gradient_noise(site), np.diagonal(self.covariance or np.eye(site.parameters))
        energy = (site.own.get("observes", 1) * site.own.get("power", 1) * variances[None, :, None]).sum(axis=(1, 2))
        return None if noise is None else noise * energy

    def gaussian_model(self, site: Site) -> GaussianModel | None:
        if type(self) is not Gaussian or not self.theta or any(each.is_broken for each in self.conditions()):
            return None
        own, covariance = site.own, np.array(self.covariance or np.eye(site.parameters))
        power, noise = (
            np.ravel(own.get(key, plain)) * ~own["relays"] for key, plain in [("power", 1.0), ("noise", 0.0)]
        )
        seen = own.get("observes", np.ones((1, site.parameters, 1)))[:, :, 0]
        return GaussianModel(np.array(self.theta), covariance, power, seen, noise**2)


class Autoregressive(Gaussian):
    """The same distribution at each step, with `correlation` between one step and the next."""

    kind: Literal["ar"] = "ar"  # type: ignore[assignment]
    correlation: Correlation = 0.9

    def start(self, site: Site) -> State:
        return State(last=np.zeros(site.shape))

    def in_time(self, state: State, white: Array, steps: range) -> tuple[State, Array]:
        drawn = correlated(white, steps, state.last, self.correlation)
        return State(last=drawn[-1].copy()), drawn
