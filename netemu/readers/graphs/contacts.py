"""Reads a changing network from a table of contacts."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from netemu.core.arrays import Array
from netemu.core.errors import BadInput, first_true
from netemu.core.graph import Graph
from netemu.core.labels import labelled
from netemu.core.times import TimeAxis, Timing
from netemu.core.wording import counted, some, suggestion
from netemu.readers.graphs.edges import SHORT_ENDS, USUAL_ENDS, by_short_names, by_words, link_ends
from netemu.readers.graphs.lookalikes import TIME_NAMES, shared_ids
from netemu.readers.graphs.timeline import TimedRows
from netemu.readers.inputs import Input
from netemu.readers.tables.keys import TimeKeys
from netemu.readers.tables.reading import read_cells
from netemu.readers.tables.table import INDEX_NAMES, Table
from netemu.readers.tables.times import read_times

ROLES = ("source", "target", "time", "start", "end", "event")
USUAL_NAMES = {"time": TIME_NAMES, "start": ("start", "start time", "begin"), "end": ("end", "end time", "stop")}
USUAL_NAMES |= {"event": ("event", "state", "status")}
EVENTS = {"up": 1, "on": 1, "1": 1, "true": 1, "down": 0, "off": 0, "0": 0, "false": 0}


@dataclass
class ContactRows(TimedRows):
    """`times` has the starts and then the ends. A contact that ends where it starts is present in that one step."""

    a: Array
    b: Array
    open_ended: Array  # These contacts last to the end of the trace.

    def replayed(self, graph: Graph, axis: TimeAxis) -> Graph:
        start = axis.holding(self.times[: len(self.a)])
        stop = np.maximum(axis.after(self.times[len(self.a) : 2 * len(self.a)]), start + 1)
        period = int(max(stop.max(initial=1), axis.after(self.times.max())))
        return self.with_spells(graph, start, np.where(self.open_ended, period, stop), self.a, self.b, period)


def read_contacts(
    file: Input, keys: TimeKeys, named: dict[str, str], sensors: Sequence[str] | None, timing: Timing, directed: bool
) -> Graph:
    names = [name for name in named.values() if not name.isdecimal()]
    usual = [(when, *ends) for when in (*TIME_NAMES, "start") for ends in USUAL_ENDS + SHORT_ENDS]
    table = read_cells(file, keys, [names, *usual] if names else usual)
    # A time starts with a digit, so a first row in which no cell does is a header.
    if table.header_in_doubt and (names or not any(cell[:1].isdigit() for cell in table.first_row())):
        table = table.with_header()
    table = table.filtered()
    columns = _columns(table, named)
    labels, a, b = link_ends(table, [columns["source"], columns["target"]], sensors or ())
    if sensors is not None:
        listed = np.isin(labels, sensors)
        if (row := first_true(~(listed[a] & listed[b]))) is not None:
            other = labels[b[row] if listed[a[row]] else a[row]]
            raise table.error(row, None, f"{other!r} is not among the network's sensors; {suggestion(other, sensors)}")
    graph, number = labelled(labels, a[:0], b[:0], file.name, directed)
    graph.notes += table.notes
    graph.files = [table.understood]
    if loops := int(np.count_nonzero(a == b)):
        graph.notes.append(f"{file.name}: dropped {counted(loops, 'contact')} of a sensor with itself.")
    a, b = number[a], number[b]
    start = end = read_times(table, [columns.get("time", columns.get("start", 0))], keys)
    if "event" in columns:
        graph.timeline = _from_events(start, _ups(table, columns["event"]), a, b, timing, directed)
        return graph
    if "end" in columns:
        zoned, end = table.understood.zoned, read_times(table, [columns["end"]], keys)
        if end.dtype != start.dtype or zoned != table.understood.zoned:
            problem = "only one of the start and the end is a date, or has a time zone; write both in the same way"
            raise table.error(0, columns["end"], problem)
        if (row := first_true(end < start)) is not None:
            raise table.error(row, columns["end"], "the contact ends before it starts")
    graph.timeline = ContactRows(np.append(start, end), timing, a, b, np.zeros(len(a), bool))
    return graph


def _columns(table: Table, named: dict[str, str]) -> dict[str, int]:
    """Returns the column of each role that the table has."""
    columns = {role: table.column(name, role) for role, name in named.items()}
    if table.header is None:
        columns = columns if len(columns) > 2 else _by_place(table) | columns
    elif "start" not in columns:
        found = {role: n for role, names in USUAL_NAMES.items() if (n := table.find(*names)) is not None}
        has_spells = {"start", "end"} <= found.keys() and "time" not in columns
        roles = ("start", "end") if has_spells else ("time", "event")
        columns = {role: found[role] for role in roles if role in found} | columns
    if not columns.keys() & {"time", "start"}:
        choices = some(table.header or table.first_row(), 8)
        raise BadInput(f"is required to name the column of times in {table.name}; choose from {choices}", "time")
    if "source" not in columns:
        rest = [n for n, name in enumerate(table.header or []) if n not in columns.values() and name not in INDEX_NAMES]
        ends = by_words(table.header or []) or by_short_names(table) or rest
        if len(ends) != 2:
            raise BadInput(f"is required with target, to name the two sensors' columns in {table.name}", "source")
        columns |= dict(zip(("source", "target"), ends, strict=True))
    if len(set(columns.values())) < len(columns):
        raise BadInput(f"two of {some(list(columns))} name the same column of {table.name}; each needs its own")
    return columns


def _by_place(table: Table) -> dict[str, int]:
    """Takes a table with no header as `time, a, b`, or as events that start with the time and end in up or down."""
    width = table.frame.shape[1]
    if width > 3 and table.frame[width - 1].astype("str").str.lower().isin(["up", "down"]).any():
        return {"time": 0, "source": width - 3, "target": width - 2, "event": width - 1}
    numbers = width > 3 and table.frame[3].astype("str").str.fullmatch(r"[\d.,:/ T-]+").all()
    in_order = pd.to_numeric(table.frame[0], errors="coerce").is_monotonic_increasing
    # A first column in rising order is probably the time, even if many of its values are also ids.
    if width < 3 or numbers or shared_ids(table, 0, 1) > shared_ids(table, 1, 2) + 0.5 * in_order:
        hint = "give them by number, as in source: 1, target: 2 with time: 3, or with start: 3 and end: 4"
        raise table.error(0, None, f"with no header, it is not clear which column is which; {hint}")
    return {"time": 0, "source": 1, "target": 2}


def _ups(table: Table, column: int) -> Array:
    cells = table.frame[column].astype("str")
    if (row := first_true((ups := cells.str.lower().map(EVENTS)).isna())) is not None:
        raise table.error(row, column, f"{cells.iloc[row]!r} is neither up nor down")
    return ups.to_numpy(bool)


def _from_events(time: Array, up: Array, a: Array, b: Array, timing: Timing, directed: bool) -> ContactRows:
    """Makes a contact of each up, until the link's next event. Events at one time go by the rows' order."""
    if not directed:
        a, b = np.minimum(a, b), np.maximum(a, b)
    time, up, a, b = (values[np.lexsort((time, b, a))] for values in (time, up, a, b))
    last = np.append((a[1:] != a[:-1]) | (b[1:] != b[:-1]), True)
    end = np.where(last, time.max(), np.roll(time, -1))
    return ContactRows(np.concatenate([time[up], end[up], time]), timing, a[up], b[up], last[up])
