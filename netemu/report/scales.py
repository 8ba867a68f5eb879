"""Decibels, and limits by which one extreme line does not flatten the others."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from netemu.core.arrays import Array

FAR = 1e8  # A line that is this factor from the others is out of their range.
MOSTLY = 80  # This percentile is the level at or below which a line sits.
ROOM = 30  # The axis goes on for this factor beyond the lines that it holds.


class Cut(NamedTuple):
    low: float | None
    high: float | None
    notes: list[str]  # For each line, this is what its legend entry has to add.


def decibels(values: Array) -> Array:
    return 10 * np.log10(np.where(np.asarray(values) > 0, values, np.nan))


def cut_off(lines: Sequence[Array], db: bool, runaways: bool = True) -> Cut:
    """Leaves out the lines that sit far below the rest, and the end of those that run away from them."""
    finite = [line[np.isfinite(line)] for line in lines]
    levels = np.array([np.percentile(line, MOSTLY) if len(line) else np.nan for line in finite])
    tops = np.array([line.max() if len(line) else np.nan for line in finite])
    wild = np.array([runaways and len(line) > 0 and 0 < FAR * line[:2].max() < line.max() for line in finite])
    ranked = np.sort(levels[~wild & (levels > 0)])
    if not len(ranked):
        return Cut(None, None, [""] * len(lines))
    gaps = np.flatnonzero(ranked[1:] > FAR * ranked[:-1])
    below = ~wild & (levels < ranked[gaps[-1] + 1 if len(gaps) else 0])
    held = np.concatenate([line for line, out in zip(finite, below | wild, strict=True) if not out])
    notes = [
        f" (off the scale, to {_written(tops[n] if wild[n] else line[-1], db)})" if below[n] or wild[n] else ""
        for n, line in enumerate(finite)
    ]
    low, high = held[held > 0].min(), np.nanmax(tops[~wild])
    if not (below.any() or wild.any()):
        return Cut(None, None, notes)
    return Cut(low / (ROOM if below.any() else 2), high * (ROOM if wild.any() else 2), notes)


def _written(value: float, db: bool) -> str:
    return f"{10 * np.log10(value):.0f} dB" if db and value > 0 else f"{value:.0e}" if value else "0"
