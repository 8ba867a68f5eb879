"""What every modelled signal shares: y = θ·φ + noise, a θ that may move, and relays."""

import itertools
from typing import Any, NamedTuple

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveInt

from netemu.core.arrays import Array, BadReturn, Samples, State, batches, checked_state, fitted
from netemu.core.conditions import Condition
from netemu.core.errors import BadInput, under
from netemu.core.graph import Graph
from netemu.core.model import Label, Model, Vector
from netemu.core.sums import dot_each
from netemu.signals.base import Drawn, Measurements, Site
from netemu.signals.moments import CONSTANT_THETA, FAIR_NOISE, RegressorSource
from netemu.signals.noise import AnyNoise

NOISY = ("noise", "regressor_noise")
# What is carried from one batch to the next beside the kind's own state, under names that no attribute can have.
WALK, LAST_DRAW = "walk of theta", "last draw of {}"
CARRIED = (WALK, *map(LAST_DRAW.format, NOISY))
WALKED_VALUES = 1_000_000  # θ's random walk is replayed in pieces of this size.


class Jump(Model):
    step: PositiveInt
    theta: Vector


class Now:
    """One step, as the user's own signal sees it. Each call for random numbers gives new ones."""

    def __init__(self, site: Site, step: int, estimate: Array | None) -> None:
        self.step, self.estimate, self.shape = step, estimate, site.shape
        self.sensor = site.sensors[:, None, None]  # It has each sensor's place in natural order.
        self._stream, self._calls = site.stream("regressors"), itertools.count()

    def normal(self, components: int) -> Array:
        return self._stream.normal(range(self.step, self.step + 1), components, next(self._calls))[0]

    def uniform(self, components: int) -> Array:
        return self._stream.uniform(range(self.step, self.step + 1), components, next(self._calls))[0]


class Regressors(NamedTuple):
    state: State
    phi: Array
    exponent: Array | None = None


class Signal(RegressorSource):
    """A kind supplies the regressors: a step at a time in `regressor`, or a batch in `regressors`."""

    kind: str = "custom"
    theta: Vector | None = None
    noise: AnyNoise | None = None
    regressor_noise: AnyNoise | None = None
    drift: NonNegativeFloat = 0  # It is the standard deviation of a step of θ's random walk.
    jumps: list[Jump] = Field(default_factory=list)
    relays: list[Label] = Field(default_factory=list)

    def regressor(self, state: State, now: Now) -> tuple[State, Array]:
        raise NotImplementedError(f"{type(self).__name__} must define regressor(self, state, now)")

    def regressors(self, state: State, site: Site, steps: range, estimate: Array | None) -> Regressors:
        phi = np.empty((len(steps), *site.shape))
        for row, step in enumerate(steps):
            site.step = step
            state, drawn = self.regressor(state, Now(site, step, estimate))
            checked_state(state, len(site.sensors), len(site.runs))
            phi[row] = fitted(drawn, site.shape, float)
        return Regressors(state, phi)

    def respond(
        self, state: State, site: Site, steps: range, estimate: Array | None, theta: Array, noise: Array
    ) -> tuple[Regressors, Array]:
        """Returns the regressors with their outputs."""
        drawn = self.regressors(state, site, steps, estimate)
        y = dot_each(drawn.phi, theta)
        y += noise if drawn.exponent is None else np.ldexp(noise, -drawn.exponent)
        return drawn, y

    def own_data(self, graph: Graph) -> dict[str, Any]:
        """Returns a kind's arrays for `Site.own`, by the key that each comes from."""
        return {}

    def dimension(self) -> int:
        if self.theta is None:
            raise BadInput("is required; state the true parameters, as in theta: [1, 2]", "theta")
        return len(self.theta)

    @property
    def true_theta(self) -> list[float] | None:
        return self.theta

    @property
    def thetas(self) -> list[list[float]]:
        return [self.theta, *(jump.theta for jump in self.jumps), [self.drift]] if self.theta else []

    def bind(self, graph: Graph, site: Site, steps: int | None) -> Measurements:
        for row, jump in enumerate(self.jumps):
            if len(jump.theta) != len(self.theta or []):
                message = f"has {len(jump.theta)} values, but signals.theta has {len(self.theta or [])}"
                raise BadInput(message, "jumps", row, "theta")
        own = site.own = self.own_data(graph)
        # Every actor gets the source, so the keys that hold other sensors' data are blanked in it.
        blanked: dict[str, Any] = dict.fromkeys(own.keys() & type(self).model_fields.keys())
        for name in NOISY:
            if noise := getattr(self, name):
                with under(name):
                    own[name] = noise.levels(graph)
                blanked[name] = noise.model_copy(update={"std": 0.0})
        own["relays"] = np.zeros(len(graph), bool)
        own["relays"][graph.chosen(self.relays, "relays")] = True
        return Measurements(self.model_copy(update={**blanked, "relays": []}), site)

    def draw(self, state: State, site: Site, steps: range, estimate: Array | None) -> Drawn:
        kept = {name: values for name, values in vars(state).items() if name in CARRIED}
        state = State(**{name: values for name, values in vars(state).items() if name not in CARRIED})
        theta = self._theta(kept, site, steps)
        noise = self._noise("noise", 1, kept, site, steps)
        (state, phi, exponent), y = self.respond(state, site, steps, estimate, theta, noise)
        if self.regressor_noise:
            blur = self._noise("regressor_noise", site.parameters, kept, site, steps)
            phi += blur if exponent is None else np.ldexp(blur, -exponent)
        # The kernels that read these check no bounds.
        if phi.shape != (len(steps), *site.shape) or (exponent is not None and exponent.shape != y.shape):
            raise BadReturn(f"regressors must return φ with the shape {(len(steps), *site.shape)}, not {phi.shape}")
        samples = Samples.of(steps, np.ones(phi.shape[:2], bool), phi=np.asarray(phi, float), y=y, exponent=exponent)
        return Drawn(state.replace(**kept), samples.without(site.own["relays"][None]), theta if self.theta else None)

    def conditions(self) -> list[Condition]:
        moves = "drifts" if self.drift else "jumps" if self.jumps else ""
        noise = "regressors are noisy too" if self.regressor_noise else self.noise.kind if self.noise else "no noise"
        unfair = "The regressors are noisy." if self.regressor_noise else "The noise is coloured."
        return [
            Condition(CONSTANT_THETA, not moves, f"it {moves}" if moves else "no drift or jumps", f"θ {moves}."),
            Condition(
                FAIR_NOISE, not self.regressor_noise and not (self.noise and self.noise.remembers), noise, unfair
            ),
        ]

    def gradient_noise(self, site: Site) -> Array | None:
        return np.ravel(site.own["noise"]) ** 2 * ~site.own["relays"] if self.noise else None

    def equally_noisy(self, site: Site) -> bool:
        return bool(np.all(site.own.get("noise", 0) == site.own.get("regressor_noise", 0)))

    def theta_at(self, site: Site, step: int) -> Array:
        kept: dict[str, Array] = {}
        site, size = site.part(slice(1), site.runs), 1 + WALKED_VALUES // (site.parameters * len(site.runs))
        for steps in batches(0 if self.drift else step, step + 1, size):
            theta = self._theta(kept, site, steps)
        return theta[-1]

    def blur(self, site: Site) -> Array:
        """Returns what noise on the regressors adds to their second moment."""
        levels = site.own.get("regressor_noise", np.zeros(1)).ravel()
        return np.mean(levels**2 * ~site.own["relays"]) * np.eye(site.parameters)

    def _noise(self, name: str, components: int, kept: dict[str, Array], site: Site, steps: range) -> Array:
        shape = len(site.sensors), components, len(site.runs)
        if (noise := getattr(self, name)) is None:
            return np.broadcast_to(0.0, (len(steps), *shape))
        unit = noise.unit(site.stream(name), steps, kept.get(LAST_DRAW.format(name), np.broadcast_to(0.0, shape)))
        if noise.remembers:
            kept[LAST_DRAW.format(name)] = unit[-1].copy()
        unit *= site.own[name]
        return unit

    def _theta(self, kept: dict[str, Array], site: Site, steps: range) -> Array:
        theta = np.empty((len(steps), site.parameters, 1))
        theta[:, :, 0] = self.theta or 0
        for jump in sorted(self.jumps, key=lambda jump: jump.step):
            theta[max(0, jump.step - steps.start) :, :, 0] = jump.theta
        if not self.drift:
            return theta
        moves = self.drift * site.stream("drift", shared=True).normal(steps, site.parameters)[:, 0]
        moves[0] = moves[0] + kept[WALK][0] if steps.start else 0
        walk = np.cumsum(moves, axis=0)
        kept[WALK] = np.broadcast_to(walk[-1], site.shape)  # A checkpoint holds everything by sensor.
        return theta + walk
