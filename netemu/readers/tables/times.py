"""Turns a table's time columns into counter values or dates."""

import re
import warnings
from collections.abc import Sequence

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from netemu.core.arrays import Array
from netemu.core.errors import BadInput, first_true
from netemu.core.times import written
from netemu.readers.tables.keys import TimeKeys
from netemu.readers.tables.numbers import read_numbers
from netemu.readers.tables.table import Table
from netemu.readers.tables.zones import with_offsets

# Each format that counts time has the microseconds in its unit, and its count at the start of 1970.
COUNTS = {"unix": (1e6, 0), "unix-ms": (1e3, 0), "unix-us": (1, 0), "unix-ns": (1e-3, 0), "excel": (864e8, 25569)}
COMPACT = r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d(\d\d){0,3}"
CLOCK = ("%Y", "%m", "%d", "%H", "%M", "%S")
ZONE = r"\d:\d\d(?::\d\d(?:[.,]\d+)?)?(?: [AP]M)?\s*(?:Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)(?: \d{4})?$"
END_OF_DAY = r"([ T])24(:00(?::00)?(?:$|[^:.\d])|$)"
# pandas would refuse or misread these spellings, so each is replaced first.
RESPELLED = [
    (r"(?:UTC|GMT)([+-]\d\d:?\d\d)(?: [(].*)?$", r"\1"),
    (r"(\d) ?am$", r"\1 AM"),
    (r"(\d) ?pm$", r"\1 PM"),
    (r"([ T]\d\d)-(\d\d)-(\d\d)$", r"\1:\2:\3"),
    (r"([ T]\d\d)-(\d\d)$", r"\1:\2"),
    (r"^(\d+[-/.]\d+[-/.]\d+ \d\d?)$", r"\1:00"),
]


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
        return _in_utc(table, columns[0], dates, getattr(cells.dtype, "tz", None) is not None, keys, "is not a time")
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
        dates, zoned = _stated(texts, spelling, keys), "%z" in spelling.lower()
        return _in_utc(table, columns[0], dates.iloc[codes], zoned, keys, f"does not match {spelling!r}", cells)
    if (
        texts.str.fullmatch(r"[+-]?[\d,]*\.?[\d,]+([eE][+-]?\d+)?").mean() >= 0.5
        and texts.str.fullmatch(COMPACT).mean() < 0.5
    ):
        return read_numbers(table, columns[:1])[:, 0]
    for pattern, plain in RESPELLED:
        texts = texts.str.replace(pattern, plain, regex=True)
    texts = with_offsets(texts, keys.time_zone)
    parsed = {form: _guessed(texts, form) for form in _spellings(texts)}
    best = max(parsed, key=lambda form: parsed[form].count())
    for form, dates in parsed.items():
        if dates.notna().all() and (differ := (dates != parsed[best]).to_numpy()).any():
            row = int(np.argmax(differ[codes]))
            raise table.error(
                row, None, f"{cells.iloc[row]!r} can be read two ways; state time_format: {best!r} or {form!r}"
            )
    if best.startswith("%H") and parsed[best].sort_values().diff().max() > pd.Timedelta("12h"):
        raise table.error(0, columns[0], "the times seem to pass midnight, but have no date; add a column with it")
    problem = "is not a time like the rest; state time_format, or time_zone for a zone's abbreviation"
    return _in_utc(
        table, columns[0], parsed[best].iloc[codes], texts.str.contains(ZONE).to_numpy()[codes], keys, problem, cells
    )


def _spellings(texts: pd.Series) -> list[str]:
    """Returns the formats that these texts could be in. No format lets the order of day and month vary by row."""
    texts = texts[texts.str.contains(r"\d")].sort_values()  # The order of the rows must not sway the sample.
    sample = texts.iloc[:: max(1, len(texts) // 20)]  # Guessing is slow, so about 20 texts stand for all.
    if len(sample) and sample.str.fullmatch(COMPACT).all():
        return ["".join(CLOCK[: len(sample.iloc[0]) // 2 - 1])]  # The year has 4 digits, and each other field 2.
    if len(sample) and sample.str.fullmatch(r"\d{4}( \d\d?){2,5}").all():
        return [" ".join(CLOCK[: len(sample.iloc[0].split())])]
    if sample.str.fullmatch(r"\d\d?:\d\d(:\d\d(\.\d+)?)?").all():
        return ["%H:%M", "%H:%M:%S", "%H:%M:%S.%f"]
    with warnings.catch_warnings(action="ignore"):
        guesses = {guess_datetime_format(text, dayfirst=first) for text in sample for first in (True, False)}
    # After the year comes the month, and with dots the day comes first, everywhere.
    usable = {form for form in guesses if form and "%Y" in form and not re.search(r"^%Y.?%d|^%m\.%d|%Z", form)}
    return ["ISO8601", *sorted(usable or ["%a %b %d %H:%M:%S %z %Y"])]  # pandas cannot guess what Unix's date writes.


def _stated(texts: pd.Series, form: str, keys: TimeKeys) -> pd.Series:
    if "%p" in form and "%I" not in form:
        raise BadInput("with %p for AM and PM, the hour must be %I", "time_format")
    if "%z" in form.lower() and not (offsets := with_offsets(texts, keys.time_zone)).equals(texts):
        texts, form = offsets, re.sub(" ?%[zZ]", " %z", form)
    if form.endswith(" %H%M"):  # Loggers write 01:00 as 100, which strptime would read as 10:00.
        texts = texts.str.replace(r"(?<= )\d{1,3}$", lambda clock: clock[0].zfill(4), regex=True)
    try:
        dates = _dates(texts, form)
    except (ValueError, re.error) as error:
        raise BadInput(f"is not a format such as %Y-%m-%d %H:%M:%S ({error})", "time_format") from None
    if "%y" in form and keys.first_year:
        for centuries in (moves := (keys.first_year + 99 - dates.dt.year) // 100).dropna().unique():
            dates = dates.mask(moves == centuries, dates + pd.DateOffset(years=100 * int(centuries)))
    return dates


def _guessed(texts: pd.Series, form: str) -> pd.Series:
    """Parses dates in a guessed format, allowing for a spreadsheet that writes midnight as the date alone."""
    dates = _dates(texts, form)
    if dates.isna().any() and (day := re.sub(r"[ T,]+%[HI].*", "", form)) != form:
        return dates.fillna(_dates(texts[dates.isna()], day))
    return dates


def _dates(texts: pd.Series, form: str) -> pd.Series:
    """Parses dates, in which hour 24 is the next day's hour 0."""

    def parsed(texts: pd.Series, form: str) -> pd.Series:
        with warnings.catch_warnings(action="ignore"):
            return pd.to_datetime(texts, format=form, errors="coerce", utc=True).astype("datetime64[us, UTC]")

    dates = parsed(texts, form)
    if len(late := texts[dates.isna()]):
        late = late.str.replace(END_OF_DAY, r"\g<1>00\2", regex=True) if form == "ISO8601" else late
        dates = dates.fillna(parsed(late, form.replace("%H", "24")) + pd.Timedelta(days=1))
    return dates


def _in_utc(
    table: Table,
    column: int,
    dates: pd.Series,
    zoned: Array | bool,
    keys: TimeKeys,
    problem: str,
    cells: pd.Series | None = None,
) -> Array:
    """Returns the dates, of which those that are not `zoned` were parsed as if they were in UTC."""
    if (row := first_true(dates.isna())) is not None:
        raise table.error(row, column, f"{(table.text(column) if cells is None else cells).iloc[row]!r} {problem}")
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
