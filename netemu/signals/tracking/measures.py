"""What a sensor reads of the target's state: y = h(x) + N(0, std² I)."""

import math
from typing import Annotated, Any, ClassVar, Literal, NamedTuple

import numpy as np
from pydantic import Field, SerializeAsAny

from netemu.core.arrays import Array
from netemu.core.compiled import In3, Out2, kernel
from netemu.core.errors import BadInput
from netemu.core.graph import Graph
from netemu.core.model import Label, Matrix, Model, kinds_of, one_of
from netemu.core.small_matrices import applied
from netemu.core.sums import dot
from netemu.core.wording import some

Level = Annotated[float, Field(gt=0, le=1e100)]


class Reading(NamedTuple):
    """What a block's sensors read of the target at one step, and what each knows of itself."""

    y: Array
    weight: Array  # (sensor, 1, run or 1): 1 / std, or 0 where there is no reading
    step: int
    observation: Array | None = None  # H of linear readings, as (sensor or 1, row, column, 1)
    position: Array | None = None  # for ranges and bearings, as (sensor, 3 axes, 1)
    prepared: tuple[Array, ...] = ()


class Measures(Model):
    kind: str
    std: Level | list[Level] | dict[Label, Level]  # A list is in the sensors' natural order.
    radius: Level | None = None  # A sensor reads nothing of a target that is further away.
    height: float | None = None  # It is the z of a target that moves in the plane.

    is_linear: ClassVar[bool] = False

    def own_data(self, graph: Graph, size: int, axes: int, relays: Array) -> dict[str, Array]:
        """Checks itself against the state, and returns what a sensor needs for h apart from its position."""
        return {}

    def blanked(self) -> "Measures":
        """Returns the same with no sensor's own data."""
        return self.model_copy(update={"std": 1.0})

    def linearised(self, x: Array, axes: int, reading: Reading) -> tuple[Array, Array]:
        """Returns h(x) and its Jacobian. `x` may have one sensor for all."""
        raise NotImplementedError

    def expected(self, x: Array, axes: int, reading: Reading) -> Array:
        """Returns h(x) alone."""
        return self.linearised(x, axes, reading)[0]

    def wrapped(self, difference: Array) -> Array:
        return difference

    def refuse_readings(self, values: Array) -> None:
        """Raises BadInput if a log's values cannot be of this kind."""

    def offset(self, x: Array, axes: int, position: Array | None) -> Array:
        """Returns the vector from each sensor to the target, as (sensor, 3 axes, run)."""
        assert position is not None
        offset = np.empty((len(position), 3, x.shape[2]))
        np.subtract(x[:, :axes], position[:, :axes], out=offset[:, :axes])
        offset[:, axes:] = np.array([[0], [0], [self.height or 0]])[axes:] - position[:, axes:]
        return offset


class LinearMeasures(Measures):
    """h(x) = H x, with one H for all sensors or one by label. By default it picks the position."""

    kind: Literal["linear"] = "linear"
    observation: Matrix | dict[Label, Matrix] | None = None

    is_linear: ClassVar[bool] = True

    def own_data(self, graph: Graph, size: int, axes: int, relays: Array) -> dict[str, Array]:
        if not isinstance(self.observation, dict):
            return {"observation": _matrix(self.observation or np.eye(axes, size), size)[None, :, :, None]}
        stated = graph.chosen(list(self.observation), "observation")
        if len(absent := graph.labels[np.setdiff1d(np.flatnonzero(~relays), stated)]) or not len(stated):
            advice = "give each sensor one, or list it under relays"
            raise BadInput(f"has no matrix for {some(absent.tolist())}; {advice}", "observation")
        first, rows = next((label, len(matrix)) for label, matrix in self.observation.items())
        matrices = np.zeros((len(graph), rows, size, 1))
        for label, matrix in self.observation.items():
            if len(matrix) != rows:
                raise BadInput(f"has {len(matrix)} rows, but that of {first!r} has {rows}", "observation", label)
            matrices[graph.find(label), :, :, 0] = _matrix(matrix, size, label)
        return {"observation": matrices}

    def blanked(self) -> Measures:
        return super().blanked().model_copy(update={"observation": None})

    def linearised(self, x: Array, axes: int, reading: Reading) -> tuple[Array, Array]:
        assert reading.observation is not None
        return applied(reading.observation, x), reading.observation


class Range(Measures):
    """h(x) is the distance from the sensor."""

    kind: Literal["range"] = "range"

    def expected(self, x: Array, axes: int, reading: Reading) -> Array:
        return np.sqrt(dot(offset := self.offset(x, axes, reading.position), offset))

    def linearised(self, x: Array, axes: int, reading: Reading) -> tuple[Array, Array]:
        offset = self.offset(x, axes, reading.position)
        distance, jacobian = np.sqrt(dot(offset, offset)), np.zeros((len(offset), 1, *x.shape[1:]))
        jacobian[:, 0, :axes] = offset[:, :axes] / _divisor(distance)
        return distance, jacobian


class Bearing(Measures):
    """h(x) is the angle at the sensor from the x axis to the target, anticlockwise."""

    kind: Literal["bearing"] = "bearing"
    unit: Literal["radians", "degrees"] = "radians"  # It holds for the readings and for `std`.

    @property
    def turn(self) -> float:
        return 360 if self.unit == "degrees" else math.tau

    def own_data(self, graph: Graph, size: int, axes: int, relays: Array) -> dict[str, Array]:
        if axes < 2:
            raise BadInput("a bearing needs a target that moves in 2 or 3 dimensions", "kind")
        return {}

    def linearised(self, x: Array, axes: int, reading: Reading) -> tuple[Array, Array]:
        offset, radian = np.ascontiguousarray(self.offset(x, axes, reading.position)[:, :2]), self.turn / math.tau
        angle, jacobian = np.empty((len(offset), x.shape[2])), np.zeros((len(offset), 1, *x.shape[1:]))
        _angles(offset, angle)
        jacobian[:, 0, :2] = offset[:, ::-1] * [[-radian], [radian]] / _divisor(dot(offset, offset))
        return radian * angle[:, None], jacobian

    def wrapped(self, difference: Array) -> Array:
        return difference - self.turn * np.rint(difference / self.turn)

    def refuse_readings(self, values: Array) -> None:
        if self.unit == "radians" and (usual := np.median(np.abs(values))) > 1.5 * self.turn:
            problem = f"half of the log's bearings are over {usual:.3g}, which is too large for radians"
            raise BadInput(f"{problem}; if they are degrees, state unit: degrees", "unit")


def _matrix(rows: Any, size: int, *key: str) -> Array:
    if len(rows[0]) != size:
        raise BadInput(f"has {len(rows[0])} columns, but the motion's state has {size} numbers", "observation", *key)
    return np.array(rows, float)


def _divisor(distance: Array) -> Array:
    """From right on top of a sensor there is no direction, so the reading then tells nothing."""
    return np.where(distance > 0, distance, np.inf)


@kernel
def _angles(offset: In3, out: Out2) -> None:
    """NumPy's arctan2 may round differently with an array's layout, and so with the number of actors."""
    for i in range(len(out)):
        for r in range(out.shape[1]):
            out[i, r] = math.atan2(offset[i, 1, r], offset[i, 0, r])


MEASURES = kinds_of(LinearMeasures, Range, Bearing)
AnyMeasures = Annotated[SerializeAsAny[Measures], one_of(MEASURES, default="linear")]
