"""Reads a log of any layout into one list of readings."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from netemu.core.arrays import Array
from netemu.core.errors import BadInput
from netemu.core.limits import within_limit
from netemu.readers.inputs import Input
from netemu.readers.logs.format import LogLayout
from netemu.readers.tables.layout import folded
from netemu.readers.tables.numbers import read_numbers
from netemu.readers.tables.table import INDEX_NAMES, SIZE, read_table
from netemu.readers.tables.times import read_times


@dataclass
class Readings:
    labels: list[str]
    sensor: Array  # It holds each reading's index into `labels`.
    time: Array
    values: Array  # Its axes are (reading, column), and a missing value is NaN.
    where: Callable[[int], str]
    notes: list[str]


def columns_of(log: LogLayout) -> dict[str, tuple[str | int, ...]]:
    """Returns the columns that the terms use, each with a scenario key that names it."""
    return {term.column: key for key, term in log.terms.items() if term.column is not None}


def read_readings(log: LogLayout) -> Readings:
    if not (files := log.path.by_sensor):
        return _read(log, log.path, None)
    within_limit(SIZE, sum(file.size for file in files.values()))
    parts = [_read(log, file, label) for label, file in files.items()]
    if not (times := [part.time for part in parts if len(part.time)]):
        raise BadInput(f"no file that matches {log.path.name} has a row")
    if len({time.dtype for time in times}) > 1:
        raise BadInput("some files count their time and others date it", "time")
    first = np.cumsum([0, *(len(part.time) for part in parts)])
    sensor = np.repeat(np.arange(len(parts)), np.diff(first))
    return Readings(
        list(files),
        sensor,
        np.concatenate(times),
        np.concatenate([part.values for part in parts]),
        lambda row: parts[sensor[row]].where(row - first[sensor[row]]),
        [note for part in parts for note in part.notes][:5],  # Many files would repeat the same notes.
    )


def _read(log: LogLayout, file: Input, label: str | None) -> Readings:
    columns, wide = columns_of(log), log.layout == "wide"
    names = log.time if wide else [*log.time, *columns, *([] if label else [log.sensor])]
    table = read_table(file, [names], may_be_empty=label is not None).with_header()
    if label is not None and not len(table):
        return Readings([label], np.zeros(0, int), np.zeros(0), np.zeros((0, len(columns))), table.where, [])
    time_columns = [table.column(name, "time") for name in log.time]
    if wide:
        for name, key in columns.items():
            if folded(name) != "value":
                raise BadInput("a wide log holds one quantity, which is called 'value'", *key)
        header = table.header or []
        used = [n for n, name in enumerate(header) if n not in time_columns and (name or (table.frame[n] != "").any())]
        used = used[1:] if used[:1] == [0] and header[0] in INDEX_NAMES else used
        labels = [header[column] for column in used]
        if len(set(labels)) < len(labels):
            twice = next(name for name in labels if labels.count(name) > 1)
            raise BadInput(f"{file.name} has two columns named {twice!r}")
        sensor = np.tile(np.arange(len(used)), len(table))
    elif label is None:
        sensor, distinct = table.labels(table.column(log.sensor, "sensor"))
        labels = distinct.tolist()
    else:
        sensor, labels = np.zeros(len(table), int), [label]
    if not wide:
        used = [table.column(name, *key) for name, key in columns.items()]
    values = read_numbers(table, used, log.decimal, log.missing)
    time = read_times(table, time_columns, log.time_format, log.decimal)
    each = len(used) if wide else 1
    if wide:
        values, time = np.repeat(values.reshape(-1, 1), len(columns), axis=1), np.repeat(time, each)
    table = replace(table, frame=table.frame[[]])  # Only its line numbers are still needed.
    return Readings(labels, sensor, time, values, lambda row: table.where(row // each), table.notes)
