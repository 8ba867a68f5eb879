"""Time zones in a table's dates."""

import re
from collections.abc import Iterable
from datetime import datetime
from zoneinfo import ZoneInfo

import pandas as pd

from netemu.core.errors import BadInput
from netemu.core.understood import Understood

# These are the abbreviations with one usual meaning. CST, IST, BST and the like have several, so they need time_zone.
OFFSETS = {"UTC": "+0000", "GMT": "+0000", "WET": "+0000", "WEST": "+0100", "CET": "+0100", "CEST": "+0200"}
OFFSETS |= {"MEZ": "+0100", "MESZ": "+0200", "EET": "+0200", "EEST": "+0300", "JST": "+0900", "KST": "+0900"}
OFFSETS |= {"EST": "-0500", "EDT": "-0400", "CDT": "-0500", "MST": "-0700", "MDT": "-0600", "PST": "-0800"}
OFFSETS |= {"PDT": "-0700", "AKST": "-0900", "AKDT": "-0800", "HST": "-1000", "AWST": "+0800", "ACST": "+0930"}
OFFSETS |= {"ACDT": "+1030", "AEST": "+1000", "AEDT": "+1100", "NZST": "+1200", "NZDT": "+1300"}
ABBREVIATION = r"(:\d\d(?:\.\d+)?(?: [AP]M)?) ?([A-Z]{3,4})((?: \d{4})?)$"


def with_offsets(texts: pd.Series, zone: str | None) -> pd.Series:
    """Returns the texts with each known abbreviation as an offset. Those of the stated zone come first."""
    if not texts.str.contains(re.sub(r"\((?!\?)", "(?:", ABBREVIATION)).any():
        return texts
    seasons = [datetime(2020, month, 1, tzinfo=ZoneInfo(zone or "UTC")) for month in (1, 7)]
    known = OFFSETS | {f"{day:%Z}": f"{day:%z}" for day in seasons}
    return texts.str.replace(ABBREVIATION, lambda at: f"{at[1]} {known.get(at[2], at[2])}{at[3]}", regex=True)


def refuse_mixed_zones(files: Iterable[Understood]) -> None:
    """Refuses files that share a clock if only some state their zone, as the others' hours may be any zone's."""
    if len(kinds := {file.zoned: file.file for file in files if file.zoned is not None}) > 1:
        message = f"the times in {kinds[True]} have a time zone, and those in {kinds[False]} have none"
        raise BadInput(f"{message}; state time_zone for the latter, such as UTC or Europe/Berlin")
