"""Turns a table's time columns into counter values or dates."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from netemu.core.arrays import Array
from netemu.core.errors import BadInput, first_true
from netemu.core.times import written
from netemu.core.understood import Understood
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
        table.note_use(column, [written(times[0])])
    ends = [written(times.min()), written(times.max())]
    table.understood.times = [(table.understood.times or ends)[0], ends[1]]  # A contact's end follows its start.
    return times


def refuse_split_century(name: str, times: Array, keys: TimeKeys) -> None:
    """Refuses two-digit years that would lie closer together in another hundred years than 1969 to 2068."""
    if "%y" in (keys.time_format or "") and not keys.first_year and times.dtype.kind == "M":
        years = np.unique(times.astype("datetime64[Y]")).astype(int) + 1970
        if (gap := np.diff(years, prepend=years[-1] - 100).argmax()) > 0:
            doubt = f"the century is in doubt, as the two-digit years would run from {years[0]} to {years[-1]}"
            advice = f"state the earliest year, as in first_year: {years[gap] - 100}"
            raise BadInput(f"{name}: {doubt}; {advice}", "time_format")


def refuse_mixed_zones(files: Iterable[Understood]) -> None:
    """Refuses files that share a clock if only some state their zone, as the others' hours may be any zone's."""
    if len(kinds := {file.zoned: file.file for file in files if file.zoned is not None}) > 1:
        message = f"the times in {kinds[True]} have a time zone, and those in {kinds[False]} have none"
        raise BadInput(f"{message}; state time_zone for {kinds[False]}, such as UTC or Europe/Berlin")


def _times(table: Table, columns: Sequence[int], keys: TimeKeys) -> Array:
    column, cells = columns[0], table.frame[columns[0]]
    if len(columns) == 1 and cells.dtype.kind in "Mm":  # Parquet holds dates and durations as such.
        dates = pd.to_datetime(cells + pd.Timestamp(0) if cells.dtype.kind == "m" else cells, utc=True)
        if (row := first_true(dates.isna())) is not None:
            raise table.error(row, column, "the time is missing")
        return _in_utc(table, column, dates, getattr(cells.dtype, "tz", None) is not None, keys)
    if keys.time_format not in COUNTS:
        return _from_text(table, columns, keys)
    if len(columns) > 1:
        raise BadInput(f"must name just one column, as the time_format is {keys.time_format}", "time")
    unit, start = COUNTS[keys.time_format]
    ticks = (read_numbers(table, columns)[:, 0] - start) * unit
    if (row := first_true(np.abs(ticks) > 1e17)) is not None:  # 1e17 µs is about 3,000 years.
        problem = f"{cells.iloc[row]} is thousands of years away with time_format: {keys.time_format}"
        raise table.error(row, column, f"{problem}; check the unit, as the formats are {', '.join(COUNTS)}")
    return ticks.round(-6 if start else 0).astype("datetime64[us]")  # Excel rounds its fractions of a day.


def _from_text(table: Table, columns: Sequence[int], keys: TimeKeys) -> Array:
    column, cells = columns[0], table.text(columns[0])
    for other in columns[1:]:
        cells = cells + " " + table.text(other)
    codes, distinct = pd.factorize(cells)
    texts = pd.Series(distinct)
    if keys.time_format:
        dates = stated_dates(texts, keys.time_format, keys).iloc[codes]
        _refuse_gaps(table, column, dates, cells, f"does not match the time_format {keys.time_format!r}")
        return _in_utc(table, column, dates, "%z" in keys.time_format.lower(), keys)
    if is_counter(texts):
        return read_numbers(table, [column])[:, 0]
    parsed, zoned = guessed_dates(texts, keys.time_zone)
    best = max(parsed, key=lambda form: parsed[form].count())
    for form, dates in parsed.items():
        if dates.notna().all() and (row := first_true((dates != parsed[best]).to_numpy()[codes])) is not None:
            doubt = f"the date {cells.iloc[row]!r} can be read two ways"
            raise table.error(row, None, f"{doubt}; state time_format: {best!r} or {form!r}")
    if best.startswith("%H") and parsed[best].sort_values().diff().max() > pd.Timedelta("12h"):
        advice = "add a column of dates and name both, as in time: [date, clock]"
        raise table.error(0, column, f"the times seem to pass midnight, but have no date; {advice}")
    advice = 'state time_format, as in "%d/%m/%y %H:%M", or time_zone if it ends in a zone such as BST'
    problem = f"is not a time that netemu recognises; {advice}"
    _refuse_gaps(table, column, dates := parsed[best].iloc[codes], cells, problem)
    return _in_utc(table, column, dates, zoned.to_numpy()[codes], keys)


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
            advice = "write its offset from UTC in the file, or state a time_zone with no summer time, as Etc/GMT-1 is"
            raise table.error(row, column, f"{change}; {advice}")
        dates = dates.where(zoned, local.to_numpy())
    elif (row := first_true(zoned != zoned[0])) is not None:
        raise table.error(row, column, "some times have a time zone and some have none; state time_zone for the latter")
    return dates.to_numpy("datetime64[us]")
