"""The loss of one row, and its sums over each sensor's rows."""

import math
import pickle
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np

from netemu.core.arrays import Array, fitted
from netemu.core.compiled import In2, In3, Ints1, Out3, Out4, inline, kernel
from netemu.core.model import Model
from netemu.core.sums import total
from netemu.readers.code import Code
from netemu.readers.custom import origin_of

DIFFERENCE = 1e-6  # A finite difference moves a parameter by this share of its size.


class SensorRows(NamedTuple):
    """Some sensors' rows. Those of sensor i are values[first[i] : first[i + 1]]."""

    first: Array
    values: Array  # φ and then y

    @property
    def owner(self) -> Array:
        return np.repeat(np.arange(len(self.first) - 1), np.diff(self.first))

    def total(self, by_row: Array) -> Array:
        return total(by_row, self.owner, len(self.first) - 1)


class Loss(Model):
    """A smooth, convex loss. The user's own defines `gradient`, and may define `value`.

    Both get arrays of (row, component, run), in which θ is that of the sensor which holds the row.
    """

    kind: str = "custom"

    classifies: ClassVar[bool] = False  # y is then 0 or 1, and the model says 1 where φ·θ > 0
    most_curved_at_zero: ClassVar[bool] = False

    def gradient(self, theta: Array, phi: Array, y: Array) -> Array:
        raise NotImplementedError(f"{type(self).__name__} must define gradient(self, theta, phi, y)")

    def value(self, theta: Array, phi: Array, y: Array) -> Array:
        raise NotImplementedError

    @property
    def has_value(self) -> bool:
        return type(self).value is not Loss.value

    def summed_values(self, rows: SensorRows, theta: Array) -> Array:
        return _summed(self.value, rows, theta, 1)

    def summed_gradients(self, rows: SensorRows, theta: Array) -> Array:
        return _summed(self.gradient, rows, theta, theta.shape[1])

    def summed_hessians(self, rows: SensorRows, theta: Array) -> Array:
        """Returns (sensor, row, column, run), by central differences whose sizes follow the columns' units."""
        squares = rows.total(rows.values[:, :, None] ** 2)
        squares[squares == 0] = 1
        size, unit = np.abs(theta) + np.sqrt(squares[:, -1:] / squares[:, :-1]), np.eye(theta.shape[1])[:, :, None]
        changes = [
            self.summed_gradients(rows, theta + move) - self.summed_gradients(rows, theta - move)
            for move in (DIFFERENCE * size * along for along in unit)
        ]
        hessian = np.stack(changes, axis=1) / (2 * DIFFERENCE * size[:, :, None])
        # Where the loss is straight, as Huber's is far out, this keeps Newton's step finite.
        floor = DIFFERENCE * np.abs(self.summed_gradients(rows, theta)) / size
        return (hessian + hessian.swapaxes(1, 2)) / 2 + unit * floor[:, None]

    def __reduce_ex__(self, protocol: Any) -> Any:
        """The user's class travels with its code, which an actor has no other way to import."""
        if origin := origin_of(self):
            return _rebuilt, (origin.code, type(self).__name__, pickle.dumps(dict(self)))
        return super().__reduce_ex__(protocol)


def _rebuilt(code: Code, name: str, parameters: bytes) -> Loss:
    """The parameters are unpacked last, as they may hold other classes of the same file."""
    return getattr(code.load(), name).model_construct(**pickle.loads(parameters))


def _summed(by_row: Any, rows: SensorRows, theta: Array, components: int) -> Array:
    count, runs = len(rows.values), theta.shape[2]
    values = np.broadcast_to(rows.values[:, :, None], (*rows.values.shape, runs))
    found = by_row(theta[rows.owner], values[:, :-1], values[:, -1:]) if count else np.zeros(())
    return rows.total(fitted(found, (count, components, runs), float))


class _Compiled(Loss):
    most_curved_at_zero: ClassVar[bool] = True

    @property
    def has_value(self) -> bool:
        return True

    def summed_values(self, rows: SensorRows, theta: Array) -> Array:
        _values(*rows, theta, self.classifies, out := np.empty((len(theta), 1, theta.shape[2])))
        return out

    def summed_gradients(self, rows: SensorRows, theta: Array) -> Array:
        _gradients(*rows, theta, self.classifies, out := np.zeros(theta.shape))
        return out

    def summed_hessians(self, rows: SensorRows, theta: Array) -> Array:
        _hessians(*rows, theta, self.classifies, out := np.empty((*theta.shape[:2], *theta.shape[1:])))
        return out


class Squared(_Compiled):
    """(y − φ·θ)² / 2."""

    kind: Literal["squared"] = "squared"


class Logistic(_Compiled):
    """log(1 + exp(φ·θ)) − y φ·θ."""

    kind: Literal["logistic"] = "logistic"
    classifies: ClassVar[bool] = True


@inline
def _prediction(values: Array, row: int, theta: Array, i: int, r: int) -> float:
    z = 0.0
    for c in range(theta.shape[1]):
        z += values[row, c] * theta[i, c, r]
    return z


@kernel
def _values(first: Ints1, values: In2, theta: In3, logistic: bool, out: Out3) -> None:
    sensors, parameters, runs = theta.shape
    for i in range(sensors):
        for r in range(runs):
            loss = 0.0
            for row in range(first[i], first[i + 1]):
                z, y = _prediction(values, row, theta, i, r), values[row, parameters]
                loss += max(z, 0.0) - y * z + math.log1p(math.exp(-abs(z))) if logistic else (y - z) * (y - z) / 2
            out[i, 0, r] = loss


@kernel
def _gradients(first: Ints1, values: In2, theta: In3, logistic: bool, out: Out3) -> None:
    sensors, parameters, runs = theta.shape
    for i in range(sensors):
        for r in range(runs):
            for row in range(first[i], first[i + 1]):
                z, y = _prediction(values, row, theta, i, r), values[row, parameters]
                sign = 1 - 2 * y  # This form keeps the digits of a row that is far on its own side.
                slope = sign / (1 + math.exp(-sign * z)) if logistic else z - y
                for c in range(parameters):
                    out[i, c, r] += slope * values[row, c]


@kernel
def _hessians(first: Ints1, values: In2, theta: In3, logistic: bool, out: Out4) -> None:
    sensors, parameters, runs = theta.shape
    hessian = np.empty((parameters, parameters))
    for i in range(sensors):
        for r in range(runs):
            if logistic or not r:  # The squared loss has the same Hessian at every θ.
                for a in range(parameters):
                    for b in range(a + 1):
                        hessian[a, b] = 0.0
                for row in range(first[i], first[i + 1]):
                    odds = math.exp(-abs(_prediction(values, row, theta, i, r))) if logistic else 0.0
                    weight = odds / ((1 + odds) * (1 + odds)) if logistic else 1.0
                    for a in range(parameters):
                        scaled = weight * values[row, a]
                        for b in range(a + 1):
                            hessian[a, b] += scaled * values[row, b]
            for a in range(parameters):
                for b in range(a + 1):
                    out[i, a, b, r] = out[i, b, a, r] = hessian[a, b]
