"""Logs with a row for each quantity, as time-series databases and agencies write them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from netemu.core.arrays import Array
from netemu.core.errors import BadInput, Key
from netemu.core.wording import some, suggestion
from netemu.readers.tables.table import Table
from netemu.readers.tables.words import folded, is_number

USUAL_NAMES = {"quantity", "field", "variable", "parameter", "measurement", "metric", "element", "measurand", "unit"}
ROWS_SAMPLED = 10_000


def spread(table: Table, quantity: str, value: str, wanted: Mapping[str, Key], may_lack: bool) -> Table:
    """Returns the rows of the wanted quantities, with a column for each that is empty in the others' rows."""
    codes, found = pd.factorize(table.text(named := table.column(quantity, "quantity")))
    cells, frame = table.frame[table.column(value, "value")], table.frame.copy(deep=False)
    header, kept = [table.title(n) if table.header else "" for n in frame], np.zeros(len(table), bool)
    for name, key in wanted.items():
        rows = (found == name if name in found else found.map(folded) == folded(name))[codes]
        if not rows.any() and not may_lack:
            raise BadInput(f"no row of {table.name} has the quantity {name!r}; {suggestion(name, found[:5000])}", *key)
        frame[frame.shape[1]], kept = cells.where(rows, "" if table.separator else None), kept | rows
        header = [*("" if old == name else old for old in header), name]
    table = replace(table, frame=frame, header=header).only(kept)
    table.note_use(named, table.frame[named].iloc[:1].tolist())
    return table


def column(table: Table, name: str, key: Key) -> int:
    """Finds a quantity's column, and says what to state if its name is in the rows instead."""
    try:
        return table.column(name, *key)
    except BadInput:
        if not table.header or table.find(name) is not None or is_number(name):
            raise
        for n in table.frame:
            if (table.text(n).str.casefold() == name.casefold()).any():
                problem = f"{table.name} has no column {name!r}, but has it in the rows of {table.title(n)!r}"
                raise BadInput(f"{problem}; {_advice(table, n)}", *key) from None
        raise


def refuse_mixture(table: Table, used: Sequence[int], sensor: Array, time: Array) -> None:
    """Refuses a log in which an unused column parts a sensor's rows into quantities, which must not be averaged."""
    settled = {*used, *map(table.column, table.keys.where or ())}
    if not (others := [n for n in table.frame if n not in settled]):
        return
    rows = np.flatnonzero(sensor == np.bincount(sensor).argmax())  # The sensor with the most rows stands for all.
    rows = rows[np.argsort(time[rows], kind="stable")[:ROWS_SAMPLED]]
    repeats, sample = pd.Index(time[rows]).duplicated().sum(), table.only(rows)
    for n in sorted(others, key=lambda n: folded(table.title(n)) not in USUAL_NAMES):
        cells, usual = sample.text(n), folded(table.title(n)) in USUAL_NAMES
        kinds = sorted(set(cells) - {""})
        most = max(len(rows) / 2, repeats + 1 if usual else 0)  # A log of one time has each quantity only once.
        if not 1 < len(kinds) <= most or (any(map(is_number, kinds)) and not (usual and repeats)):
            continue
        left = pd.MultiIndex.from_arrays([time[rows], cells]).duplicated().sum()
        explains_the_repeats = 3 * repeats > len(rows) and 10 * left < repeats
        if usual or explains_the_repeats:
            problem = f"the column {table.title(n)!r} shows that the rows hold different quantities, {some(kinds)}"
            choice = f"or choose the rows that belong together, as in where: {{{table.title(n)}: [{kinds[0]}]}}"
            raise table.error(rows[0], None, f"{problem}; {_advice(table, n)}, {choice}")


def _advice(table: Table, named: int) -> str:
    value = "" if table.find("value") is not None else " and value: with the column of readings"
    return f"state quantity: {table.title(named)}{value}, and name the quantities in place of columns"
