"""Values by step, kept in two ways so that memory does not grow with the steps.

`Curves` keeps wide values at a thinned choice of steps. `Stretches` keeps the network's sums over all steps, and
so is what any figure of the summary that spans steps comes from.
"""

import numpy as np

from netemu.block.spec import Saved
from netemu.core.arrays import Array

# Up to step 2**14 each step is a stretch of its own. After that, a stretch is at most 2**-13 of the steps before it.
STRETCH_BITS = 14
# Each run's own sums are kept over wider stretches, under these names among the sums by score.
LATE_BITS, LATE_SUMS, LATE_STRETCHES = 9, "late/sums", "late/stretches"


def last_tenth(done: int) -> range:
    return range(done + 1 - max(1, (done + 1) // 10), done + 1)


def stride_after(done: int, width: int, most_values: int) -> int:
    """Returns how far apart the recorded steps of a run this long are. It only ever doubles as the run grows."""
    stride = 1
    while stride <= done and (-(-done // stride) + 1) * width > most_values:
        stride *= 2
    return stride


class Curves:
    """Keeps the steps that are a multiple of the stride, so an extended run records what an undisturbed one would.

    Its arrays have the step first, and "step" is among them. Snapshots share them, so a row never changes once it is
    written. They are made long enough for the whole run, which costs no memory until they are filled.
    """

    def __init__(self, rows: Saved) -> None:
        self._held, self._count, self._stride = rows, len(rows["step"]), 0

    def extend(self, steps: Array, shapes: dict[str, tuple[int, ...]], stride: int, most_steps: int) -> Saved:
        """Returns the rows of these recorded steps, for the caller to fill in. `shapes` has each curve's row."""
        fits = self._count + len(steps) < len(self._held["step"]) and shapes.keys() <= self._held.keys()
        if stride != self._stride or not fits:
            self._move(shapes, stride, max(most_steps, self._count + len(steps) + 1))
        rows = slice(self._count, self._count + len(steps))
        self._held["step"][rows], self._count = steps, rows.stop
        return {name: self._held[name][rows] for name in shapes}

    def add_last(self, step: int) -> Saved:
        """Returns the row to fill in for a snapshot's step, which the next steps push out, as it is off the stride."""
        row, self._count, self._stride = slice(self._count, self._count + 1), self._count + 1, 0
        self._held["step"][row] = step
        return {name: values[row] for name, values in self._held.items() if name != "step"}

    def all(self) -> Saved:
        return {name: values[: self._count] for name, values in self._held.items()}

    def _move(self, shapes: dict[str, tuple[int, ...]], stride: int, length: int) -> None:
        """Copies the steps on the stride to new arrays. A cause of drops that a live network gains starts at 0."""
        before, kept = self._held, np.flatnonzero(self._held["step"][: self._count] % stride == 0)
        self._held = {
            "step": np.empty(length, np.int64),
            **{name: np.empty((length, *shapes[name])) for name in shapes},
        }
        for name, values in self._held.items():
            values[: len(kept)] = before[name][kept] if name in before else 0
        self._count, self._stride = len(kept), stride


def stretch_of(steps: Array, bits: int = STRETCH_BITS) -> Array:
    shift = np.maximum(0, np.frexp(steps - 1)[1] - bits).astype(np.int64)
    return (shift << bits - 1) - (-steps >> shift)


def stretch_ends(done: int) -> Array:
    """Returns the last step of each stretch."""
    stretch, octave = np.arange(int(stretch_of(np.array(done))) + 1), 2 ** (STRETCH_BITS - 1)
    shift = np.maximum(0, (stretch - 1) // octave - 1)
    return np.minimum(done, stretch - shift * octave << shift)


class Stretches:
    """Sums over stretches of steps. Their bounds depend on the step alone, and not on the run's length or size."""

    def __init__(self, sums: Saved) -> None:
        self._sums = {name: values.copy() for name, values in sums.items() if "/" not in name}

    def add(self, steps: Array, rows: Saved) -> None:
        stretch = stretch_of(steps)
        self._used = int(stretch[-1]) + 1
        for name, values in rows.items():
            held = self._sums.get(name, values[:0])
            if len(held) < self._used:
                self._sums[name] = held = np.concatenate([held, np.zeros((self._used, *held.shape[1:]))])
            np.add.at(held, stretch, values)

    def all(self) -> Saved:
        return {name: values[: self._used].copy() for name, values in self._sums.items()}


class LateSums:
    """Each run's sums over the stretches of the last tenth so far. A run only grows, so earlier ones are let go."""

    def __init__(self, saved: Saved) -> None:
        self._stretches, self._sums = saved.get(LATE_STRETCHES, np.zeros(0, np.int64)), saved.get(LATE_SUMS)

    def add(self, steps: Array, rows: Array) -> None:
        first, stretch = stretch_of(np.array(last_tenth(int(steps[-1])).start), LATE_BITS), stretch_of(steps, LATE_BITS)
        stretches, kept, late = np.arange(int(first), stretch[-1] + 1), self._stretches >= first, stretch >= first
        sums = np.zeros((len(stretches), *rows.shape[1:]))
        if self._sums is not None:
            sums[self._stretches[kept] - first] = self._sums[kept]
        np.add.at(sums, stretch[late] - first, rows[late])
        self._stretches, self._sums = stretches, sums

    def all(self) -> Saved:
        return {} if self._sums is None else {LATE_STRETCHES: self._stretches, LATE_SUMS: self._sums}
