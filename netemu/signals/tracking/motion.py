"""How a target moves, x⁺ = F x + N(0, Q), and where it starts."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, SerializeAsAny

from netemu.core.arrays import Array
from netemu.core.errors import BadInput
from netemu.core.model import Matrix, Model, Vector, kinds_of, one_of

LARGEST_STATE = 64
ROUNDING = 1e-12
# A number is that multiple of I, and a list is the diagonal.
Covariance = float | Vector | Matrix


class Motion(Model):
    kind: str

    def size(self) -> int:
        """Returns how many numbers the state has."""
        raise NotImplementedError

    def axes(self) -> int:
        """Returns how many of the state's first numbers are the position."""
        raise NotImplementedError

    def step_length(self, usual: float) -> float:
        return usual

    def matrices(self, step_length: float) -> tuple[Array, Array]:
        """Returns F and Q. `step_length` is the log's, for a motion that needs one and states none."""
        raise NotImplementedError


class ConstantVelocity(Motion):
    """The state is the positions and then the velocities, and the acceleration is white noise."""

    kind: Literal["constant-velocity"] = "constant-velocity"
    dimensions: Annotated[int, Field(ge=1, le=3)] = 2
    interval: Annotated[PositiveFloat, Field(le=1e30)] | None = None
    intensity: Annotated[NonNegativeFloat, Field(le=1e100)]

    def size(self) -> int:
        return 2 * self.dimensions

    def axes(self) -> int:
        return self.dimensions

    def step_length(self, usual: float) -> float:
        return self.interval or usual

    def matrices(self, step_length: float) -> tuple[Array, Array]:
        t, each = self.step_length(step_length), np.eye(self.dimensions)
        noise = self.intensity * np.array([[t**3 / 3, t**2 / 2], [t**2 / 2, t]])
        return np.kron(np.array([[1, t], [0, 1]]), each), np.kron(noise, each)


class LinearMotion(Motion):
    kind: Literal["linear"] = "linear"
    transition: Matrix
    covariance: Covariance
    dimensions: PositiveInt | None = None  # By default the whole state is the position.

    def size(self) -> int:
        rows, columns = np.shape(self.transition)
        if rows != columns:
            raise BadInput(f"must be square, and is {rows} × {columns}", "transition")
        if rows > LARGEST_STATE:
            raise BadInput(f"{rows:,} is past the limit of {LARGEST_STATE} numbers in a target's state", "transition")
        if (self.dimensions or 0) > rows:
            raise BadInput(f"is {self.dimensions}, but the state has {rows} numbers", "dimensions")
        return rows

    def axes(self) -> int:
        return self.dimensions or self.size()

    def matrices(self, step_length: float) -> tuple[Array, Array]:
        transition, noise = np.array(self.transition), full_covariance(self.covariance, self.size(), definite=False)
        reach = np.hstack([transition, root(noise)])
        if np.linalg.matrix_rank(reach / np.abs(reach).max(axis=1, keepdims=True).clip(1e-300)) < len(reach):
            why = "or the filter's covariance would have no inverse"
            raise BadInput(f"must add noise to each part of the state that transition sets to 0, {why}", "covariance")
        return transition, noise


class Prior(Model):
    """The law of the state at step 0."""

    mean: Vector | None = None  # By default it is all zeros.
    covariance: Covariance

    def moments(self, size: int) -> tuple[Array, Array]:
        if self.mean and len(self.mean) != size:
            raise BadInput(f"has {len(self.mean)} values, but the motion's state has {size}", "mean")
        return np.array(self.mean or np.zeros(size)), full_covariance(self.covariance, size, definite=True)


def full_covariance(stated: Covariance, size: int, definite: bool) -> Array:
    given = np.array(stated)
    if given.shape != (size,) * given.ndim:
        shape = " × ".join(map(str, given.shape))
        raise BadInput(f"has {shape} values, but the motion's state has {size}", "covariance")
    matrix = given if given.ndim == 2 else given * np.eye(size)
    _, correlation = _scaled(matrix)
    if np.abs(correlation - correlation.T).max() > ROUNDING:
        raise BadInput("must be symmetric", "covariance")
    if not np.linalg.eigvalsh(correlation)[0] > (ROUNDING if definite else -ROUNDING):
        wanted = "positive definite" if definite else "positive semi-definite"
        raise BadInput(f"must be {wanted}, and has the eigenvalue {np.linalg.eigvalsh(matrix)[0]:.3g}", "covariance")
    return matrix


def root(covariance: Array) -> Array:
    """Returns L with L Lᵀ = covariance, which may be singular."""
    scale, correlation = _scaled(covariance)
    values, vectors = np.linalg.eigh(correlation)
    return scale[:, None] * (vectors * np.sqrt(values.clip(0))) @ vectors.T


def _scaled(covariance: Array) -> tuple[Array, Array]:
    """Returns the standard deviations and the correlations, as the state's numbers may have any units."""
    scale = np.sqrt(np.abs(covariance.diagonal()))
    scale[scale == 0] = scale.max() or 1
    return scale, covariance / scale / scale[:, None]


MOTIONS = kinds_of(ConstantVelocity, LinearMotion)
AnyMotion = Annotated[SerializeAsAny[Motion], one_of(MOTIONS, default="constant-velocity")]
