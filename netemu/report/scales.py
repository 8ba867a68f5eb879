"""What an axis shows: its unit, its points, and limits that keep one extreme line from flattening the others."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

from netemu.core.arrays import Array

FAR = 1e8  # A line that is this factor from the others is out of their range.
MOSTLY = 80  # This percentile is the level at or below which a line sits.
ROOM = 30  # The axis goes on for this factor beyond the lines that it holds.


class Extent(NamedTuple):
    low: float | None
    high: float | None
    notes: list[str]  # For each line, this is what its legend entry has to add.


class Scale(NamedTuple):
    """A y axis shows its values as they are, or in decibels."""

    db: bool

    @property
    def unit(self) -> str:
        return " (dB)" if self.db else ""

    def of(self, values: Array) -> Array:
        return decibels(values) if self.db else np.asarray(values)

    def limit(self, axes: Axes, extent: Extent) -> None:
        if extent.low and extent.high:
            axes.set_ylim(*self.of(np.array([extent.low, extent.high])))


def spaced(count: int, most: int, first: int = 0) -> Array:
    """Returns at most `most` evenly spaced indices below `count`, with the first and the last among them."""
    return np.unique(np.linspace(first, count - 1, most).astype(int))


def decibels(values: Array) -> Array:
    return 10 * np.log10(np.where(np.asarray(values) > 0, values, np.nan))


def cut_off(lines: Sequence[Array], db: bool, runaways: bool = True) -> Extent:
    """Leaves out the lines that sit far below the rest, a sudden drop to rounding, and the end of a runaway."""
    finite = [line[np.isfinite(line)] for line in lines]
    wild = [runaways and len(line) > 0 and 0 < FAR * line[:2].max() < line.max() for line in finite]
    tame = [line for line, out in zip(finite, wild, strict=True) if not out and (line > 0).any()]
    if not tame:
        return Extent(None, None, [""] * len(lines))
    levels = np.array([np.percentile(line, MOSTLY) for line in tame])
    floor = _above_the_gap(levels)
    held = np.concatenate([line for line, level in zip(tame, levels, strict=True) if level >= floor])
    if (low := _above_the_gap(held)) > np.median(held):  # What lies below is most of what there is to see.
        low = held[held > 0].min()
    below = [len(line) > 0 and (line[-1] < low / ROOM) for line in finite]
    notes = [
        f" (off the scale, to {_written(line.max() if up else line[-1], db)})" if up or down else ""
        for line, up, down in zip(finite, wild, below, strict=True)
    ]
    sunk = any(((line > 0) & (line < low / ROOM)).any() for line in finite)
    if not (sunk or any(wild)):
        return Extent(None, None, notes)
    return Extent(low / (ROOM if sunk else 2), max(line.max() for line in tame) * (ROOM if any(wild) else 2), notes)


def _above_the_gap(values: Array) -> float:
    """Returns the first value above the highest gap of a factor FAR, or else the least positive value."""
    ranked = np.sort(values[values > 0])
    gaps = np.flatnonzero(ranked[1:] > FAR * ranked[:-1])
    return float(ranked[gaps[-1] + 1 if len(gaps) else 0]) if len(ranked) else 0.0


def _written(value: float, db: bool) -> str:
    return f"{10 * np.log10(value):.0f} dB" if db and value > 0 else f"{value:.0e}" if value else "0"
