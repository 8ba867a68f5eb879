"""Sensors that move, and are linked while they are within `radius` of each other."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from netemu.core.arrays import Array
from netemu.core.changes import Changes, Present
from netemu.core.errors import BadInput
from netemu.core.graph import Graph, numbered
from netemu.core.limits import within_limit
from netemu.core.model import Label
from netemu.core.motion import Tracks, near_each_other
from netemu.core.random import Stream
from netemu.network.given import Placed, Timed
from netemu.readers.inputs import File
from netemu.readers.tables.keys import TimeKeys

FIRST_LEGS = 16
OF_WAYPOINTS = ("sensors", "speed", "pause", "side", "seed")
OF_A_LOG = ("sensor", "time", "interval", "repeat", "x", "y", "z", "latitude", "longitude", *TimeKeys.model_fields)
NEEDS_LOG = "needs path, as it describes a log of positions"


def _as_range(given: Any) -> Any:
    return given if isinstance(given, list) else [given, given]


Speeds = Annotated[
    list[PositiveFloat],
    Field(min_length=2, max_length=2),
    BeforeValidator(_as_range, json_schema_input_type=list[float] | float),
]


class Moving(Placed, Timed):
    """With `path`, they follow a log of positions. Otherwise each heads for random points of a square."""

    kind: Literal["moving"] = "moving"
    radius: PositiveFloat
    path: File | None = None  # type: ignore[assignment]
    time: Label | None = None
    sensors: PositiveInt | None = None
    speed: Speeds | None = None  # It is the distance covered in a step, or the least and the most.
    pause: NonNegativeFloat | None = None  # A sensor waits this many steps at each waypoint.
    side: PositiveFloat | None = None
    seed: NonNegativeInt | None = None

    @model_validator(mode="after")
    def _one_way_to_move(self) -> Self:
        for key in OF_WAYPOINTS if self.path else OF_A_LOG:
            if getattr(self, key) is not None:
                raise BadInput("does not apply when path gives a log of positions" if self.path else NEEDS_LOG, key)
        for key in () if self.path else ("sensors", "speed"):
            if getattr(self, key) is None:
                raise BadInput("is required, unless path gives a log of positions", key)
        if self.speed and max(self.speed) > (side := self.side or 1):
            problem = f"would cross the square, whose side is {side:g}, in under a step"
            raise BadInput(f"{problem}; lower the speed, or state a larger side", "speed")
        return self

    def build(self, seed: int) -> Graph:
        if self.sensors is None or self.speed is None:
            return super().build(seed)
        within_limit("moving sensors", self.sensors, "sensors")
        # In time any two sensors meet, so the network has every link, however many steps it is run for.
        graph = numbered(self.sensors, *np.triu_indices(self.sensors, 1))
        seed = seed if self.seed is None else self.seed
        graph.changes = walk = Waypoints(self.sensors, self.radius, self.side or 1, self.speed, self.pause or 0, seed)
        graph.tracks = walk.positions
        return graph

    def read(self) -> Graph:
        from netemu.readers.graphs.tracks import read_tracks

        assert self.path is not None
        return read_tracks(self.path, self, self.sensor, self.time, self.axes, self.radius, self.timing)


@dataclass
class Waypoints(Changes):
    """The random waypoint model. Legs are drawn as they are needed, and more of them leave the earlier ones alone."""

    sensors: int
    radius: float
    side: float
    speeds: list[float]
    pause: float
    seed: int

    def __post_init__(self) -> None:
        self._drawn = self._tracks(FIRST_LEGS)

    def present(self, steps: range) -> Present:
        return near_each_other(self.positions(steps), self.radius)

    def positions(self, steps: range) -> Array:
        tracks = self._drawn
        while tracks.times[tracks.first[1:] - 1].min() < steps.stop:
            self._drawn = tracks = self._tracks(int(tracks.first[1]))  # A leg has two rows, so this doubles the legs.
        return tracks(steps)

    def _tracks(self, legs: int) -> Tracks:
        draws = Stream(self.seed, "waypoints", np.arange(self.sensors), range(1)).uniform(range(legs), 3)[..., 0]
        points, (slowest, fastest) = self.side * draws[..., :2], sorted(self.speeds)
        lengths = np.linalg.norm(np.diff(points, axis=0, prepend=points[:1]), axis=2)
        # A sensor arrives at each waypoint and leaves it again. It leaves the first at once.
        spent = np.stack([lengths / (slowest + (fastest - slowest) * draws[..., 2]), np.zeros_like(lengths)], axis=1)
        spent[1:, 1] = self.pause
        times = spent.reshape(2 * legs, self.sensors).cumsum(axis=0).T.ravel()
        rows = np.repeat(points, 2, axis=0).transpose(1, 0, 2).reshape(-1, 2)
        return Tracks(2 * legs * np.arange(self.sensors + 1), times, np.ascontiguousarray(rows))
