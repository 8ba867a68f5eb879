"""Turns a table's time columns into counter values or dates."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from netemu.core.arrays import Array
from netemu.core.errors import BadInput, first_true
from netemu.core.times import written
from netemu.readers.tables.dates import guessed_dates, is_counter, stated_dates
from netemu.readers.tables.keys import TimeKeys
from netemu.readers.tables.numbers import read_numbers
from netemu.readers.tables.table import Table

# Each format that counts time has the microseconds in its unit, and its count at the start of 1970.
COUNTS = {"unix": (1e6, 0), "unix-ms": (1e3, 0), "unix-us": (1, 0), "unix-ns": (1e-3, 0), "excel": (864e8, 25569)}


def read_times(table: Table, columns: Sequence[int], keys: TimeKeys) -> Array:
    """Returns the times, as floats for a counter and as datetime64[us] in UTC for dates."""
    times = _times(table, columns, keys)
    refuse_split_century(table.name, times, keys)
    for column in columns:
        table.show(column, [written(times[0])])
    ends = [written(times.min()), written(times.max())]
    table.understood.times = [(table.understood.times or ends)[0], ends[1]]  # A contact's end follows its start.
    return times


def refuse_split_century(name: str, times: Array, keys: TimeKeys) -> None:
    """Refuses two-digit years that would lie closer together in another hundred years than 1969 to 2068."""
    if "%y" in (keys.time_format or "") and not keys.first_year and times.dtype.kind == "M":
        years = np.unique(times.astype("datetime64[Y]")).astype(int) + 1970
        if (gap := np.diff(years, prepend=years[-1] - 100).argmax()) > 0:
            doubt = f"the century is in doubt, as the two-digit years would run from {years[0]} to {years[-1]}"
            raise BadInput(f"{name}: {doubt}; state the earliest, as in first_year: {years[gap] - 100}", "time_format")


def _times(table: Table, columns: Sequence[int], keys: TimeKeys) -> Array:
    cells, spelling = table.frame[columns[0]], keys.time_format
    if len(columns) == 1 and cells.dtype.kind in "Mm":
        dates = pd.to_datetime(cells + pd.Timestamp(0) if cells.dtype.kind == "m" else cells, utc=True)
        _refuse_gaps(table, columns[0], dates, table.text(columns[0]) if dates.hasnans else cells, "is not a time")
        return _in_utc(table, columns[0], dates, getattr(cells.dtype, "tz", None) is not None, keys)
    if spelling in COUNTS:
        if len(columns) > 1:
            raise BadInput(f"must be one column for the format {spelling}", "time")
        unit, start = COUNTS[spelling]
        ticks = (read_numbers(table, columns)[:, 0] - start) * unit
        if (row := first_true(np.abs(ticks) > 1e17)) is not None:  # 1e17 µs is about 3,000 years.
            raise table.error(row, columns[0], f"{cells.iloc[row]} is thousands of years away in {spelling} time")
        return ticks.round(-6 if start else 0).astype("datetime64[us]")  # Excel rounds its fractions of a day.
    cells = table.text(columns[0])
    for column in columns[1:]:
        cells = cells + " " + table.text(column)
    codes, distinct = pd.factorize(cells)
    texts = pd.Series(distinct)
    if spelling:
        dates = stated_dates(texts, spelling, keys).iloc[codes]
        _refuse_gaps(table, columns[0], dates, cells, f"does not match {spelling!r}")
        return _in_utc(table, columns[0], dates, "%z" in spelling.lower(), keys)
    if is_counter(texts):
        return read_numbers(table, columns[:1])[:, 0]
    parsed, zoned = guessed_dates(texts, keys.time_zone)
    best = max(parsed, key=lambda form: parsed[form].count())
    for form, dates in parsed.items():
        if dates.notna().all() and (differ := (dates != parsed[best]).to_numpy()).any():
            row = int(np.argmax(differ[codes]))
            message = f"{cells.iloc[row]!r} can be read two ways; state time_format: {best!r} or {form!r}"
            raise table.error(row, None, message)
    if best.startswith("%H") and parsed[best].sort_values().diff().max() > pd.Timedelta("12h"):
        raise table.error(0, columns[0], "the times seem to pass midnight, but have no date; add a column with it")
    problem = "is not a time like the rest; state time_format, or time_zone for a zone's abbreviation"
    _refuse_gaps(table, columns[0], dates := parsed[best].iloc[codes], cells, problem)
    return _in_utc(table, columns[0], dates, zoned.to_numpy()[codes], keys)


def _refuse_gaps(table: Table, column: int, dates: pd.Series, cells: pd.Series, problem: str) -> None:
    if (row := first_true(dates.isna())) is not None:
        raise table.error(row, column, f"{cells.iloc[row]!r} {problem}")


def _in_utc(table: Table, column: int, dates: pd.Series, zoned: Array | bool, keys: TimeKeys) -> Array:
    """Returns the dates, of which those that are not `zoned` were parsed as if they were in UTC."""
    dates, zoned = dates.dt.tz_localize(None), np.broadcast_to(zoned, len(dates))
    table.understood.zoned = bool(keys.time_zone or zoned[0])
    if keys.time_zone:
        local = dates.dt.tz_localize(keys.time_zone, ambiguous="NaT", nonexistent="NaT").dt.tz_convert(None)
        if (row := first_true(local.isna() & ~zoned)) is not None:
            change = f"the clocks of {keys.time_zone} skip or repeat {dates.iloc[row]}"
            raise table.error(row, column, f"{change}; write its offset, or state a fixed time_zone such as Etc/GMT-1")
        dates = dates.where(zoned, local.to_numpy())
    elif (row := first_true(zoned != zoned[0])) is not None:
        raise table.error(row, column, "some times have a time zone and some have none; state time_zone for those")
    return dates.to_numpy("datetime64[us]")
