"""Puts a log's times on a regular grid of steps."""

import re
from typing import Any

import numpy as np
import pandas as pd

from netemu.core.arrays import Array
from netemu.core.errors import BadInput, counted
from netemu.core.limits import within_limit


def on_steps(time: Array, interval: float | str | None, notes: list[str]) -> Array:
    """Step 0 is the earliest time, and any other goes to the nearest step."""
    dated, elapsed = time.dtype.kind == "M", time - time.min()
    distinct = np.sort(pd.unique(elapsed))
    if dated:
        length: Any = _duration(interval) if interval is not None else _regular(distinct, notes)
    elif isinstance(interval, str):
        hint = "state time_format (unix for seconds since 1970), or an interval without a unit"
        raise BadInput(f"the times are plain numbers, so {interval!r} does not apply; {hint}", "interval")
    elif interval is None and (distinct % 1).any():
        raise BadInput("is required, as the times are not whole numbers", "interval")
    else:
        length = interval or 1
    exact = elapsed / length
    steps = np.floor(exact + 0.5)
    within_limit("steps", steps.max() + 1, "interval")
    if interval is None and len(distinct) > 2 and not dated and (gap := np.diff(distinct).min()) > 1:
        raise BadInput(f"no two times are closer than {gap:g}; state how long a step is, such as that", "interval")
    if steps.max() > 100_000 + 1000 * len(distinct):
        span = f"{len(distinct):,} times would span {int(steps.max()) + 1:,} steps, to {time.max()}"
        raise BadInput(f"{span}; look for a stray time, or state a longer interval", "interval")
    if moved := int(np.count_nonzero(np.abs(exact - steps) > 1e-6)):
        notes.append(f"Moved {counted(moved, 'reading')} to the nearest step.")
    return steps.astype(np.int64)


def _duration(interval: float | str) -> np.timedelta64:
    try:
        # A capital M may mean months, which have no one length.
        if isinstance(interval, str) and re.search("[a-zA-Z]", interval) and not re.search(r"\d ?M$", interval):
            length = pd.Timedelta(re.sub(r"(?<=\d) ?d$", "D", interval.lower())).to_timedelta64()
            if length > np.timedelta64(0):
                return length
    except ValueError:
        pass
    raise BadInput("the times are dates, so it needs a length with a unit, such as 30s, 10min, 1h or 1d", "interval")


def _regular(distinct: Array, notes: list[str]) -> np.timedelta64:
    gaps = np.diff(distinct)
    if not len(gaps):
        return np.timedelta64(1, "s")
    if (gaps % gaps.min()).any() or np.median(gaps) > 2 * gaps.min():
        raise BadInput("is required, as the times are not evenly spaced; state one such as 10min", "interval")
    notes.append(f"A step is {pd.Timedelta(gaps.min()).to_pytimedelta()}, the shortest gap in the log.")
    return gaps.min()
