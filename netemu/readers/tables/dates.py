"""Parses dates that are written as text, in a stated format or in the only one that fits them all."""

import re
import warnings
from datetime import datetime
from zoneinfo import ZoneInfo

import pandas as pd
from pandas.tseries.api import guess_datetime_format

from netemu.core.errors import BadInput
from netemu.readers.tables.keys import TimeKeys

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
# These are the abbreviations with one usual meaning. CST, IST, BST and the like have several, so they need time_zone.
OFFSETS = {"UTC": "+0000", "GMT": "+0000", "WET": "+0000", "WEST": "+0100", "CET": "+0100", "CEST": "+0200"}
OFFSETS |= {"MEZ": "+0100", "MESZ": "+0200", "EET": "+0200", "EEST": "+0300", "JST": "+0900", "KST": "+0900"}
OFFSETS |= {"EST": "-0500", "EDT": "-0400", "CDT": "-0500", "MST": "-0700", "MDT": "-0600", "PST": "-0800"}
OFFSETS |= {"PDT": "-0700", "AKST": "-0900", "AKDT": "-0800", "HST": "-1000", "AWST": "+0800", "ACST": "+0930"}
OFFSETS |= {"ACDT": "+1030", "AEST": "+1000", "AEDT": "+1100", "NZST": "+1200", "NZDT": "+1300"}
ABBREVIATION = r"(:\d\d(?:\.\d+)?(?: [AP]M)?) ?([A-Z]{3,4})((?: \d{4})?)$"


def is_counter(texts: pd.Series) -> bool:
    """Tells whether most of the texts are plain numbers, and not dates such as 20240131."""
    numbers = texts.str.fullmatch(r"[+-]?[\d,]*\.?[\d,]+([eE][+-]?\d+)?")
    return bool(numbers.mean() >= 0.5 and texts.str.fullmatch(COMPACT).mean() < 0.5)


def guessed_dates(texts: pd.Series, zone: str | None) -> tuple[dict[str, pd.Series], pd.Series]:
    """Returns the dates in each format that could apply, and which texts state their zone."""
    for pattern, plain in RESPELLED:
        texts = texts.str.replace(pattern, plain, regex=True)
    texts = _with_offsets(texts, zone)
    return {form: _guessed(texts, form) for form in _spellings(texts)}, texts.str.contains(ZONE)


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


def stated_dates(texts: pd.Series, form: str, keys: TimeKeys) -> pd.Series:
    if "%p" in form and "%I" not in form:
        raise BadInput("has %p for AM and PM, so the hour must be %I, which counts from 1 to 12", "time_format")
    if "%z" in form.lower() and not (offsets := _with_offsets(texts, keys.time_zone)).equals(texts):
        texts, form = offsets, re.sub(" ?%[zZ]", " %z", form)
    if form.endswith(" %H%M"):  # Loggers write 01:00 as 100, which strptime would read as 10:00.
        texts = texts.str.replace(r"(?<= )\d{1,3}$", lambda clock: clock[0].zfill(4), regex=True)
    try:
        dates = _dates(texts, form)
    except (ValueError, re.error) as error:
        raise BadInput(f"is not a format such as %Y-%m-%d %H:%M:%S ({error})", "time_format") from None
    if "%y" in form and keys.first_year:
        moves = (keys.first_year + 99 - dates.dt.year) // 100
        for centuries in moves.dropna().unique():
            dates = dates.mask(moves == centuries, dates + pd.DateOffset(years=100 * int(centuries)))
    return dates


def _with_offsets(texts: pd.Series, zone: str | None) -> pd.Series:
    """Returns the texts with each known abbreviation as an offset. Those of the stated zone come first."""
    if not texts.str.count(ABBREVIATION).any():
        return texts
    seasons = [datetime(2020, month, 1, tzinfo=ZoneInfo(zone or "UTC")) for month in (1, 7)]
    known = OFFSETS | {f"{day:%Z}": f"{day:%z}" for day in seasons}
    return texts.str.replace(ABBREVIATION, lambda at: f"{at[1]} {known.get(at[2], at[2])}{at[3]}", regex=True)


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
