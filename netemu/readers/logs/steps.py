"""Puts a log's times on a regular grid of steps."""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from netemu.core.arrays import Array
from netemu.core.errors import BadInput
from netemu.core.graph import Timeline
from netemu.core.limits import within_limit
from netemu.core.times import ROUNDING, TimeAxis, written
from netemu.core.wording import counted

# Up to this number or share of the times at one end of a log may be strays. docs/own-data.md states the whole rule.
FEW_TIMES, FEW_SHARE = 3, 0.05
# A gap parts strays from the rest if it exceeds this many usual gaps, and this share of the rest's span per stray.
FAR_GAPS, FAR_SHARE = 100, 0.25
# Any log may span this many steps, and no log may span more than this many for each distinct time.
EMPTY_STEPS = 100_000
# A long log with more steps than this from one time to the next has too short an interval.
STEPS_BETWEEN = 1_000
LINES_SHOWN = 5


def on_steps(
    time: Array, interval: float | str | None, where: Callable[[int], str], notes: list[str], network: Timeline | None
) -> tuple[Array, TimeAxis]:
    """Returns each time's nearest step. `where` gives a reading's line. Step 0 is the log's or the network's first."""
    times = np.sort(pd.unique(time))
    if network is not None:
        interval = _shared_interval(times, interval, network)
    stated = duration(interval) if time.dtype.kind == "M" and interval is not None else interval
    _refuse_strays(time, times, None if isinstance(stated, str) else stated, where)
    axis = time_axis(times, interval, notes, None if network is None else min(times[0], network.times.min()))
    steps = np.floor((exact := axis.elapsed(time)) + 0.5)
    if moved := int(np.count_nonzero(np.abs(exact - steps) > ROUNDING)):
        notes.append(f"Moved {counted(moved, 'reading')} to the nearest step.")
    return steps.astype(np.int64), axis


def time_axis(times: Array, interval: float | str | None, notes: list[str], origin: Any = None) -> TimeAxis:
    """Returns the steps for distinct, ascending times. It refuses an interval that does not suit them."""
    dated, distinct = times.dtype.kind == "M", times - times[0]
    if dated:
        length: Any = duration(interval) if interval is not None else _regular(distinct, notes)
    elif isinstance(interval, str):
        hint = "state time_format (unix, unix-ms, unix-us or unix-ns count from 1970), or an interval with no unit"
        raise BadInput(f"the times are plain numbers, so {interval!r} does not apply; {hint}", "interval")
    elif interval is None and (distinct % 1).any():
        hint = "state how long a step is, or time_format: excel if they are days as Excel counts them"
        raise BadInput(f"is required, as the times are not whole numbers; {hint}", "interval")
    else:
        length = interval or 1
    axis = TimeAxis(times[0] if origin is None else origin, length)
    last = np.floor(axis.elapsed(times[-1:])[0] + 0.5)
    within_limit("steps", last + 1, "interval")
    if interval is None and len(distinct) > 2 and not dated and (gap := np.diff(distinct).min()) > 1:
        hint = f"state how long a step is, as in interval: {gap:.15g}"
        raise BadInput(f"is required, as no two times are closer than {gap:.15g}; {hint}", "interval")
    mostly_empty = last > EMPTY_STEPS + STEPS_BETWEEN * len(distinct)
    if mostly_empty and (last > EMPTY_STEPS * len(distinct) or _usual(np.diff(distinct)) / length > STEPS_BETWEEN):
        span = f"{len(distinct):,} times would span {int(last) + 1:,} steps, up to {written(times[-1])}"
        raise BadInput(f"{span}; look for a stray time, or state a longer interval", "interval")
    return axis


def _shared_interval(times: Array, interval: float | str | None, network: Timeline) -> float | str | None:
    """Returns the interval that the log or the network states, and refuses two files that cannot share a clock."""
    if times.dtype.kind != network.times.dtype.kind:
        raise BadInput("the log and the network share one clock, but only one has dates; state time_format", "time")
    first, last = network.times.min(), network.times.max()
    if times[0] > last or times[-1] < first:
        own, other = (f"{written(low)} to {written(high)}" for low, high in (times[[0, -1]], (first, last)))
        problem = f"they run from {own} and from {other}"
        raise BadInput(f"the times of the log and of the network must overlap, but {problem}", "time")
    stated = [each for each in (interval, network.interval) if each is not None]
    if len({duration(each) if times.dtype.kind == "M" else each for each in stated}) > 1:
        problem = f"the log and the network share one clock, and its interval is {stated[1]} under network"
        raise BadInput(f"{problem}; state it in one place only", "interval")
    return stated[0] if stated else None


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
    shown = "; ".join(f"{line} ({written(when)})" for line, when in lines[:LINES_SHOWN])
    more = f"; and {len(lines) - LINES_SHOWN:,} more" if len(lines) > LINES_SHOWN else ""
    others = f"the others, which run from {written(first)} to {written(last)}"
    subject = "this row is" if len(lines) == 1 else "these rows are"
    raise BadInput(f"{shown}{more}: {subject} far in time from {others}; correct or remove each stray time")


def _strays(beyond: Array, gaps: Array, spans: Array) -> int:
    """Counts the times beyond the innermost gap that is too wide. Lengths are in units of the usual gap."""
    return int(beyond[(gaps > FAR_GAPS) & (gaps > FAR_SHARE * beyond * spans)].max(initial=0))


def _usual(gaps: Array) -> Any:
    """Returns the lower median, which is a real gap even in a log of three times."""
    return np.sort(gaps)[(len(gaps) - 1) // 2]


def duration(interval: float | str, key: str = "interval") -> np.timedelta64:
    # A capital M may mean months, which have no one length. pandas would read 1,5h as 15h.
    if isinstance(interval, str) and re.search("[a-zA-Z]", interval) and not re.search(r"\d ?M$|\d[, ]+\d", interval):
        with suppress(ValueError):
            if (length := pd.Timedelta(re.sub(r"(?<=\d) ?d$", "D", interval.lower()))) > pd.Timedelta(0):
                return length.to_timedelta64()
    raise BadInput("the times are dates, so it needs a length with a unit, such as 30s, 10min, 1.5h or 1d", key)


def off_the_grid(time: Array, valued: Array) -> Array:
    """Returns which rows have no reading and fall between evenly spaced readings, as a logger's events do."""
    times = np.unique(time[valued])
    if len(times) < 2 or (np.diff(times) % (step := np.diff(times).min())).any():
        return np.zeros(len(time), bool)
    between = ((time - times[0]) % step).astype(bool)
    return between & (2 * len(np.unique(time[between])) < len(times))  # Many such rows are the log's own finer steps.


def _regular(distinct: Array, notes: list[str]) -> np.timedelta64:
    gaps = np.diff(distinct)
    if not len(gaps):
        return np.timedelta64(1, "s")
    if (gaps % gaps.min()).any() or np.median(gaps) > 2 * gaps.min():
        raise BadInput(
            "is required, as the times are not evenly spaced; state a step's length, such as 10min", "interval"
        )
    notes.append(f"A step is {pd.Timedelta(gaps.min()).to_pytimedelta()}, the shortest gap in the log.")
    return gaps.min()
