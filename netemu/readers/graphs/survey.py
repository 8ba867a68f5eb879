"""Reads a network from a table of measured delivery ratios, taken once or over time."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from netemu.core.arrays import Array
from netemu.core.changes import Levels
from netemu.core.errors import BadInput, first_true
from netemu.core.graph import Graph, on_links
from netemu.core.labels import labelled
from netemu.core.times import TimeAxis, Timing
from netemu.core.wording import counted
from netemu.readers.graphs.edges import USUAL_ENDS, by_short_names, by_words, link_ends
from netemu.readers.graphs.lookalikes import TIME_NAMES
from netemu.readers.graphs.timeline import TimedRows
from netemu.readers.inputs import Input
from netemu.readers.logs.steps import duration
from netemu.readers.tables.keys import TableKeys, TimeKeys
from netemu.readers.tables.numbers import read_numbers
from netemu.readers.tables.reading import read_table
from netemu.readers.tables.table import Table
from netemu.readers.tables.times import read_times

ROLES = ("sender", "receiver", "delivery")  # Each is also its column's name by default.
RATIO_NAMES = ("delivery", "delivery ratio", "pdr", "prr")


class LinkRule(NamedTuple):
    threshold: float
    directions: Literal["both", "either", "own"]  # These must reach the threshold.

    def links(self, ratio: Array, reverse: Array) -> Array:
        if self.directions == "own":
            quality = ratio
        else:
            quality = np.minimum(ratio, reverse) if self.directions == "both" else np.maximum(ratio, reverse)
        return (quality >= self.threshold) & (quality > 0)


def read_survey(file: Input, keys: TableKeys, names: dict[str, str], rule: LinkRule) -> Graph:
    table, labels, a, b, ratio = _measurements(file, keys, names)
    pairs, directed = pd.Index(a * len(labels) + b), rule.directions == "own"
    if (row := first_true(pairs.duplicated())) is not None:
        timed = table.find(*TIME_NAMES)
        hint = "keep one row for it" if timed is None else f"to replay the changes, state time: {table.title(timed)}"
        raise table.error(row, None, f"the link from {labels[a[row]]!r} to {labels[b[row]]!r} is listed twice; {hint}")
    back = pairs.get_indexer(b * len(labels) + a)
    once = (a <= b) | (back < 0) | directed
    kept = once & rule.links(ratio, np.where(back < 0, 0, ratio[back]))  # An omitted direction delivered nothing.
    graph, number = labelled(labels, a[kept], b[kept], file.name, directed)
    graph.loss = Levels.constant(1 - np.nan_to_num(on_links(graph, number[a], number[b], ratio)))
    graph.files = [table.understood]
    graph.notes += table.notes
    if left := int(np.count_nonzero(once & ~kept)):
        below = f"below the delivery threshold of {rule.threshold:g}"
        graph.notes.append(f"{file.name}: left out {counted(left, 'pair')} of sensors {below}.")
    return graph


def read_timed_survey(
    file: Input, keys: TimeKeys, names: dict[str, str], rule: LinkRule, timing: Timing, max_age: float | str | None
) -> Graph:
    table, labels, a, b, ratio = _measurements(file, keys, names)
    times = read_times(table, [table.column(names["time"], "time")], keys)
    if max_age is not None and isinstance(max_age, str) != (times.dtype.kind == "M"):
        if isinstance(max_age, str):
            raise BadInput("should be a number with no unit, as the survey's times are plain numbers", "max_age")
        raise BadInput("needs a unit, such as 15min, as the survey's times are dates", "max_age")
    ends = None if max_age is None else times + (duration(max_age, "max_age") if isinstance(max_age, str) else max_age)
    graph, number = labelled(labels, a[:0], b[:0], file.name, rule.directions == "own")
    graph.notes += table.notes
    graph.files = [table.understood]
    graph.timeline = Ratios(times, timing, number[a], number[b], ratio, ends, rule)
    return graph


def _measurements(file: Input, keys: TableKeys, names: dict[str, str]) -> tuple[Table, Array, Array, Array, Array]:
    """Returns the table, the sensors' ids, and each row's sender, receiver and ratio."""
    unstated = {role for role in ROLES if names[role] == role}
    usual = [[*ends, name] for ends in USUAL_ENDS for name in RATIO_NAMES] if unstated == set(ROLES) else []
    table = read_table(file, keys, list(names.values()), otherwise=usual)
    found = {"delivery": table.find(*RATIO_NAMES)} if "delivery" in unstated else {}
    if unstated >= {"sender", "receiver"} and table.find("sender", "receiver") is None:
        found["sender"], found["receiver"] = by_words(table.header or []) or by_short_names(table) or (None, None)
    *ends, column = (table.column(names[role], role) if (at := found.get(role)) is None else at for role in ROLES)
    labels, a, b = link_ends(table, ends)
    cells = table.frame[column]
    percent = cells.astype("str").str.endswith("%").to_numpy()
    if percent.any():
        table.frame[column] = cells.str.removesuffix("%").str.strip()
    ratio = read_numbers(table, [column])[:, 0]
    in_header = table.title(column).endswith(("(%)", "[%]")) and ratio.max() > 1
    ratio /= np.where(percent | in_header, 100, 1)
    if (row := first_true((ratio < 0) | (ratio > 1))) is not None:
        raise table.error(
            row, column, f"{ratio[row]:g} is not a delivery ratio from 0 to 1; write it as 0.95 or as 95%"
        )
    return table, labels, a, b, ratio


@dataclass
class Ratios(TimedRows):
    """A direction delivers nothing before its first ratio, or once its last is too old."""

    a: Array
    b: Array
    ratio: Array
    ends: Array | None  # At these times each ratio is too old.
    rule: LinkRule

    def replayed(self, graph: Graph, axis: TimeAxis) -> Graph:
        sensors, step = len(graph), axis.holding(self.times)
        period = int(step.max()) + 1
        # Directions are numbered in the order of the graph's links, and each has the one back beside it.
        pairs, pair = np.unique(np.append(self.b * sensors + self.a, self.a * sensors + self.b), return_inverse=True)
        receiver, sender = np.divmod(pairs, sensors)
        back = np.searchsorted(pairs, sender * sensors + receiver)
        keys, ratio = self._levels(pair[: len(step)] * period + step, len(pairs), period, axis)

        def turned(keys: Array) -> Array:
            return back[keys // period] * period + keys % period

        # Whether a link is present can change only where one of its directions does.
        changes = np.union1d(keys, turned(keys))
        linked = self.rule.links(*(ratio[np.searchsorted(keys, at, "right") - 1] for at in (changes, turned(changes))))
        direction, start = np.divmod(changes[linked], period)
        stop = start + np.diff(changes, append=len(pairs) * period)[linked]
        graph = self.with_spells(graph, start, stop, sender[direction], receiver[direction], period)
        links = np.searchsorted(pairs, graph.links.receiver.astype(np.int64) * sensors + graph.links.sender)
        graph.loss = Levels(keys, 1 - ratio, period, links)
        return graph

    def _levels(self, slots: Array, directions: int, period: int, axis: TimeAxis) -> tuple[Array, Array]:
        """Returns where a direction's ratio is set, as direction × period + step, and to what: a step's mean."""
        order = np.lexsort((self.ratio, slots))  # The order of the rows must not sway a sum.
        keys, first, counts = np.unique(slots[order], return_index=True, return_counts=True)
        zeros = np.arange(directions) * period
        if self.ends is not None:
            ends = np.maximum(np.maximum.reduceat(axis.after(self.ends)[order], first), keys % period + 1)
            expiry = keys - keys % period + np.minimum(ends, period)
            zeros = np.append(zeros, expiry[expiry < np.append(keys[1:], directions * period)])
        keys, chosen = np.unique(np.append(keys, zeros), return_index=True)
        return keys, np.append(np.add.reduceat(self.ratio[order], first) / counts, np.zeros(len(zeros)))[chosen]
