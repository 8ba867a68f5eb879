"""The arrays that algorithms see. Their axes are (sensor, component, run); a batch has steps in front."""

from dataclasses import dataclass, replace
from types import SimpleNamespace
from typing import Any, NamedTuple, Self

import numpy as np

Array = np.ndarray[Any, Any]


class BadReturn(ValueError):
    """The user's code has returned something that netemu cannot use."""


class State(SimpleNamespace):
    """Named arrays with the sensor first and the run last. An algorithm's state has an `estimate`."""

    def replace(self, **changes: Array) -> "State":
        return State(**{**vars(self), **changes})


def checked_state(state: State, sensors: int, runs: int) -> State:
    """Returns the state if a checkpoint can hold it, and cut it up for any other placement."""
    if not isinstance(state, State):
        raise BadReturn(f"it must return a netemu.State, not {type(state).__name__}")
    for name, values in vars(state).items():
        shape: tuple[int, ...] = getattr(values, "shape", ())
        if len(shape) < 2 or (shape[0], shape[-1]) != (sensors, runs) or values.dtype.kind not in "fiub":
            wanted = f"an array of real numbers with the shape ({sensors} sensors, ..., {runs} runs)"
            found = f"{values.dtype} with the shape {shape}" if shape else type(values).__name__
            raise BadReturn(f"the state's {name!r} must be {wanted}, not {found}")
    return state


class Sample(NamedTuple):
    """What a block's sensors measured at one step: zeros where there was no sample."""

    phi: Array
    y: Array
    step: int
    # For an exploding signal, the true values are these times 2**exponent.
    exponent: Array | None = None
    # The `matrix` signal's R, as (sensor, row, column, run).
    matrix: Array | None = None
    # This step's slice of each array that the algorithm's `prepare` returned.
    prepared: tuple[Array, ...] = ()


@dataclass(frozen=True)
class Samples:
    """A batch of steps. `taken` is (step, sensor), as no run measures when another does not."""

    steps: range
    phi: Array
    y: Array
    taken: Array
    exponent: Array | None = None
    matrix: Array | None = None

    def unscaled(self) -> Self:
        if self.exponent is None:
            return self
        phi, y = np.ldexp(self.phi, self.exponent), np.ldexp(self.y, self.exponent)
        return replace(self, phi=phi, y=y, exponent=np.zeros_like(self.exponent))

    def part(self, rows: slice, sensors: Array | slice = slice(None)) -> Self:
        """Returns the samples of some of the steps and sensors."""
        arrays = {name: values for name, values in vars(self).items() if isinstance(values, np.ndarray)}
        return replace(self, steps=self.steps[rows], **{name: values[rows, sensors] for name, values in arrays.items()})

    def without(self, silent: Array) -> Self:
        """The same, with no sample where `silent` (step, sensor) holds."""
        if not silent.any():
            return self
        blanked: dict[str, Any] = {}
        for name in ("phi", "y", "exponent", "matrix"):
            if (values := getattr(self, name)) is not None:
                blanked[name] = values.copy()
                blanked[name][np.broadcast_to(silent, self.taken.shape)] = 0
        return replace(self, taken=self.taken & ~silent, **blanked)


def batches(start: int, stop: int, size: int) -> list[range]:
    return [range(first, min(first + size, stop)) for first in range(start, stop, size)]
