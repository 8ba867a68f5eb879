"""The arrays that algorithms see. Their axes are (sensor, component, run); a batch has steps in front."""

import math
from types import SimpleNamespace
from typing import Any, NamedTuple, Self

import numpy as np

Array = np.ndarray[Any, Any]
LINE = 8  # floats in a line of the processor's cache
WORTH_ALIGNING = 4096  # floats


class BadReturn(ValueError):
    """The user's code has returned something that netemu cannot use."""


class State(SimpleNamespace):
    """Named arrays with the sensor first and the run last. An algorithm's state has an `estimate`."""

    def replace(self, **changes: Array) -> "State":
        return State(**{**vars(self), **changes})


def checked_state(state: State, sensors: int, runs: int, by_link: dict[str, int] | None = None) -> State:
    """Returns the state if a checkpoint can hold it, and cut it up for any other placement."""
    if not isinstance(state, State):
        raise BadReturn(f"it must return a netemu.State, not {type(state).__name__}")
    for name, values in vars(state).items():
        shape: tuple[int, ...] = getattr(values, "shape", ())
        rows, of = (by_link[name], "links") if by_link and name in by_link else (sensors, "sensors")
        if len(shape) < 2 or (shape[0], shape[-1]) != (rows, runs) or values.dtype.kind not in "fiub":
            wanted = f"an array of real numbers with the shape ({rows} {of}, ..., {runs} runs)"
            found = f"{values.dtype} with the shape {shape}" if shape else type(values).__name__
            raise BadReturn(f"the state's {name!r} must be {wanted}, not {found}")
    return state


def fitted(values: Array, shape: tuple[int, ...], kind: type) -> Array:
    """Returns what the user's code gave, in full. With fewer axes, NumPy could take one axis for another."""
    values = np.asarray(values)
    fits = values.ndim in (0, len(shape)) and all(
        size in (1, full) for size, full in zip(values.shape, shape, strict=False)
    )
    if not fits or not np.can_cast(values.dtype, kind, "same_kind"):
        raise BadReturn(f"it must return {np.dtype(kind)} of the shape {shape}, not {values.dtype} of {values.shape}")
    return np.broadcast_to(values, shape)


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
    # Whether each sensor has a sample, as (sensor, 1, 1).
    taken: Array | None = None


class Samples(SimpleNamespace):
    """A batch of steps. Its fields are the signal's own, such as `phi` and `y`, each as (step, sensor, ..., run)."""

    steps: range
    taken: Array  # (step, sensor), as no run measures when another does not
    exponent: Array | None = None  # for an exploding signal, the other fields' true values are times 2**exponent

    @classmethod
    def of(cls, steps: range, taken: Array, **fields: Array | None) -> Self:
        return cls(steps=steps, taken=taken, **{name: values for name, values in fields.items() if values is not None})

    @property
    def fields(self) -> dict[str, Array]:
        return {name: values for name, values in vars(self).items() if name not in ("steps", "taken")}

    def unscaled(self) -> Self:
        if self.exponent is None:
            return self
        true = {name: np.ldexp(values, self.exponent) for name, values in self.fields.items() if name != "exponent"}
        return self.of(self.steps, self.taken, **true, exponent=np.zeros_like(self.exponent))

    def part(self, rows: slice, sensors: Array | slice = slice(None)) -> Self:
        """Returns the samples of some of the steps and sensors."""
        fields = {name: values[rows, sensors] for name, values in self.fields.items()}
        return self.of(self.steps[rows], self.taken[rows, sensors], **fields)

    def without(self, silent: Array) -> Self:
        """Returns the same with no sample, and zeros in every field, where `silent` (step, sensor) holds."""
        if not silent.any():
            return self
        blanked = {name: values.copy() for name, values in self.fields.items()}
        for values in blanked.values():
            values[np.broadcast_to(silent, self.taken.shape)] = 0
        return self.of(self.steps, self.taken & ~silent, **blanked)


def room(shape: tuple[int, ...]) -> Array:
    """Does `np.empty`. A large array starts on a line of the cache, or each of its vectors would straddle two."""
    if (size := math.prod(shape)) < WORTH_ALIGNING:
        return np.empty(shape)
    spare = np.empty(size + LINE)
    start = -spare.ctypes.data // spare.itemsize % LINE
    return spare[start : start + size].reshape(shape)


def in_full(values: Array, shape: tuple[int, ...]) -> Array:
    """Returns the values as contiguous floats of this shape, to which they must broadcast."""
    if values.shape == shape:
        return np.ascontiguousarray(values, float)
    full = np.empty(shape)
    full[...] = values
    return full


def batches(start: int, stop: int, size: int) -> list[range]:
    return [range(first, min(first + size, stop)) for first in range(start, stop, size)]
