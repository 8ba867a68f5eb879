"""Puts a log's times on a regular grid of steps."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from netemu.core.arrays import Array
from netemu.core.errors import BadInput, counted
from netemu.core.limits import within_limit

# Up to this number or share of the times at one end of a log may be strays. docs/own-data.md states the whole rule.
FEW_TIMES, FEW_SHARE = 3, 0.05
# A gap parts strays from the rest if it exceeds this many usual gaps, and this share of the rest's span per stray.
FAR_GAPS, FAR_SHARE = 100, 0.25
# Any log may span this many steps, and no log may span more than this many for each distinct time.
EMPTY_STEPS = 100_000
# A long log with more steps than this from one time to the next has too short an interval.
STEPS_BETWEEN = 1_000
LINES_SHOWN = 5


def on_steps(time: Array, interval: float | str | None, where: Callable[[int], str], notes: list[str]) -> Array:
    """Returns each time's nearest step, where step 0 is the earliest time. `where` gives a reading's line."""
    dated, elapsed = time.dtype.kind == "M", time - time.min()
    times = np.sort(pd.unique(time))
    distinct = times - times[0]
    stated = _duration(interval) if dated and interval is not None else interval
    _refuse_strays(time, times, None if isinstance(stated, str) else stated, where)
    if dated:
        length: Any = stated if interval is not None else _regular(distinct, notes)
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
    mostly_empty = steps.max() > EMPTY_STEPS + STEPS_BETWEEN * len(distinct)
    too_long = steps.max() > EMPTY_STEPS * len(distinct)
    if mostly_empty and (too_long or _usual(np.diff(distinct)) / length > STEPS_BETWEEN):
        span = f"{len(distinct):,} times would span {int(steps.max()) + 1:,} steps, to {time.max()}"
        raise BadInput(f"{span}; look for a stray time, or state a longer interval", "interval")
    if moved := int(np.count_nonzero(np.abs(exact - steps) > 1e-6)):  # Anything less is rounding.
        notes.append(f"Moved {counted(moved, 'reading')} to the nearest step.")
    return steps.astype(np.int64)


def _refuse_strays(time: Array, times: Array, interval: Any, where: Callable[[int], str]) -> None:
    """Refuses a few times that lie far from the rest. `times` holds the distinct values of `time`, in order."""
    few = min(max(FEW_TIMES, int(FEW_SHARE * len(times))), len(times) // 3)  # Each end may claim a third at most.
    if not few:
        return
    gaps = np.diff(times)
    usual = _usual(gaps) if interval is None else max(_usual(gaps), interval)
    # The span leaves out the other end's last few times, which may be strays as well.
    beyond = np.arange(few, 0, -1)
    early = _strays(beyond, gaps[beyond - 1] / usual, (times[-few - 1] - times[beyond]) / usual)
    late = _strays(beyond, gaps[-beyond] / usual, (times[-beyond - 1] - times[few]) / usual)
    if not early and not late:
        return
    first, last = times[early], times[-late - 1]
    rows = np.flatnonzero((time < first) | (time > last))
    lines = list({where(int(row)): time[row] for row in rows}.items())
    shown = "; ".join(f"{line} ({_written(when)})" for line, when in lines[:LINES_SHOWN])
    more = f"; and {len(lines) - LINES_SHOWN:,} more" if len(lines) > LINES_SHOWN else ""
    others = f"the others, which run from {_written(first)} to {_written(last)}"
    raise BadInput(f"{shown}{more}: far in time from {others}; correct or remove each stray time")


def _strays(beyond: Array, gaps: Array, spans: Array) -> int:
    """Counts the times beyond the innermost gap that is too wide. Lengths are in units of the usual gap."""
    return int(beyond[(gaps > FAR_GAPS) & (gaps > FAR_SHARE * beyond * spans)].max(initial=0))


def _usual(gaps: Array) -> Any:
    """Returns the lower median, which is a real gap even in a log of three times."""
    return np.sort(gaps)[(len(gaps) - 1) // 2]


def _written(time: Any) -> str:
    return str(pd.Timestamp(time)) if isinstance(time, np.datetime64) else f"{time:.15g}"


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
