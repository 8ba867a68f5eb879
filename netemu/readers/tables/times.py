"""Turns a table's time columns into counter values or dates."""

import re
import warnings
from collections.abc import Sequence

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from netemu.core.arrays import Array
from netemu.core.errors import BadInput, first_true
from netemu.readers.tables.numbers import Decimal, read_numbers
from netemu.readers.tables.table import Table

UNIX = {"unix": 1e6, "unix-ms": 1e3, "unix-us": 1, "unix-ns": 1e-3}  # A unit of each format has this many microseconds.
COMPACT = r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d(\d\d){0,3}"
CLOCK = ("%Y", "%m", "%d", "%H", "%M", "%S")
ZONE = r"\d:\d\d(?::\d\d(?:[.,]\d+)?)?\s*(?:Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)$"
# pandas would refuse or misread these spellings, so each is replaced first.
RESPELLED = [
    (r"(?:UTC|GMT)([+-]\d\d:?\d\d)(?: [(].*)?$", r"\1"),
    (r"(\d) ?am$", r"\1 AM"),
    (r"(\d) ?pm$", r"\1 PM"),
    (r"([ T]\d\d)-(\d\d)-(\d\d)$", r"\1:\2:\3"),
    (r"([ T]\d\d)-(\d\d)$", r"\1:\2"),
    (r"^(\d+[-/.]\d+[-/.]\d+ \d\d?)$", r"\1:00"),
]


def read_times(table: Table, columns: Sequence[int], spelling: str | None, decimal: Decimal | None) -> Array:
    """Returns the times, as floats for a counter and as datetime64[us] in UTC for dates."""
    cells = table.frame[columns[0]]
    if len(columns) == 1 and cells.dtype.kind in "Mm":
        dates = pd.to_datetime(cells + pd.Timestamp(0) if cells.dtype.kind == "m" else cells, utc=True)
        return _complete(table, columns[0], dates, "is not a time")
    if spelling in UNIX:
        if len(columns) > 1:
            raise BadInput(f"must be one column for the format {spelling}", "time")
        ticks = read_numbers(table, columns, decimal)[:, 0] * UNIX[spelling]
        if (row := first_true(np.abs(ticks) > 1e17)) is not None:  # 1e17 µs is about 3,000 years.
            raise table.error(row, columns[0], f"{cells.iloc[row]} is thousands of years away in {spelling} time")
        return ticks.round().astype("datetime64[us]")
    cells = cells.astype("str").fillna("")
    for column in columns[1:]:
        cells = cells + " " + table.frame[column].astype("str").fillna("")
    codes, distinct = pd.factorize(cells)
    texts = pd.Series(distinct)
    numeric = texts.str.fullmatch(r"[+-]?[\d,]*\.?[\d,]+([eE][+-]?\d+)?")
    if spelling is None and numeric.mean() >= 0.5 and not texts.str.fullmatch(COMPACT).all():
        return read_numbers(table, columns[:1], decimal)[:, 0]
    for pattern, plain in () if spelling else RESPELLED:
        texts = texts.str.replace(pattern, plain, regex=True)
    zoned = texts.str.contains(ZONE).to_numpy()
    if zoned.any() and not zoned.all() and (texts != "").all():
        row = int(np.argmax(zoned[codes] != zoned[codes[0]]))
        raise table.error(row, columns[0], "some times have a time zone and some have none")
    parse, forms = (_stated, [spelling]) if spelling else (_guessed, _spellings(texts))
    parsed = {form: parse(texts, form) for form in forms}
    best = max(parsed, key=lambda form: parsed[form].count())
    for form, dates in parsed.items():
        if dates.notna().all() and (differ := (dates != parsed[best]).to_numpy()).any():
            row = int(np.argmax(differ[codes]))
            message = f"{cells.iloc[row]!r} can be read two ways; state time_format: {best!r} or {form!r}"
            raise table.error(row, columns[0], message)
    if best.startswith("%H") and not spelling and parsed[best].sort_values().diff().max() > pd.Timedelta("12h"):
        raise table.error(0, columns[0], "the times seem to pass midnight, but have no date; add a column with it")
    problem = f"does not match {spelling!r}" if spelling else "is not a time like the rest; state time_format"
    return _complete(table, columns[0], parsed[best].iloc[codes], problem, cells)


def _spellings(texts: pd.Series) -> list[str]:
    """Returns the formats that these texts could be in. No format lets the order of day and month vary by row."""
    texts = texts.sort_values()  # The order of the rows must not sway the sample.
    sample = texts.iloc[:: max(1, len(texts) // 20)]  # Guessing is slow, so about 20 texts stand for all.
    if sample.str.fullmatch(COMPACT).all():
        return ["".join(CLOCK[: len(sample.iloc[0]) // 2 - 1])]  # The year has 4 digits, and each other field 2.
    if sample.str.fullmatch(r"\d{4}( \d\d?){2,5}").all():
        return [" ".join(CLOCK[: len(sample.iloc[0].split())])]
    if sample.str.fullmatch(r"\d\d?:\d\d(:\d\d(\.\d+)?)?").all():
        return ["%H:%M", "%H:%M:%S", "%H:%M:%S.%f"]
    with warnings.catch_warnings(action="ignore"):
        guesses = {guess_datetime_format(text, dayfirst=first) for text in sample for first in (True, False)}
    # After the year comes the month, and with dots the day comes first, everywhere.
    usable = {form for form in guesses if form and "%Y" in form and not re.search(r"^%Y.?%d|^%m\.%d", form)}
    return ["ISO8601", *sorted(usable)]


def _stated(texts: pd.Series, form: str) -> pd.Series:
    if "%p" in form and "%I" not in form:
        raise BadInput("with %p for AM and PM, the hour must be %I", "time_format")
    try:
        return _dates(texts, form)
    except (ValueError, re.error) as error:
        raise BadInput(f"is not a format such as %Y-%m-%d %H:%M:%S ({error})", "time_format") from None


def _guessed(texts: pd.Series, form: str) -> pd.Series:
    """Parses dates in a guessed format, allowing for a spreadsheet that writes midnight as the date alone."""
    dates = _dates(texts, form)
    if dates.isna().any() and (day := re.sub(r"[ T,]+%[HI].*", "", form)) != form:
        return dates.astype("datetime64[us, UTC]").fillna(_dates(texts[dates.isna()], day))
    return dates


def _dates(texts: pd.Series, form: str) -> pd.Series:
    with warnings.catch_warnings(action="ignore"):
        return pd.to_datetime(texts, format=form, errors="coerce", utc=True)


def _complete(table: Table, column: int, dates: pd.Series, problem: str, cells: pd.Series | None = None) -> Array:
    if (row := first_true(dates.isna())) is not None:
        raise table.error(row, column, f"{'' if cells is None else cells.iloc[row]!r} {problem}")
    return dates.dt.tz_localize(None).to_numpy("datetime64[us]")
