"""Reads a log of any layout into one list of readings."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from netemu.core.arrays import Array
from netemu.core.errors import BadInput, Key
from netemu.core.graph import Graph
from netemu.core.limits import within_limit
from netemu.core.understood import Understood
from netemu.readers.inputs import Input
from netemu.readers.logs import quantities
from netemu.readers.logs.format import LogLayout
from netemu.readers.sensor_ids import sensors_files
from netemu.readers.tables.numbers import read_numbers
from netemu.readers.tables.reading import TABLE_BYTES, read_table
from netemu.readers.tables.table import INDEX_NAMES, Table
from netemu.readers.tables.times import read_times, refuse_split_century
from netemu.readers.tables.words import folded


@dataclass
class Readings:
    labels: list[str]
    sensor: Array  # It holds each reading's index into `labels`.
    time: Array
    values: Array  # Its axes are (reading, column), and a missing value is NaN.
    where: Callable[[int], str]
    notes: list[str]
    files: list[Understood]


def columns_of(log: LogLayout) -> dict[str, Key]:
    """Returns the columns that the terms use, each with a scenario key that names it."""
    return {term.column: key for key, term in log.terms.items() if term.column is not None}


def read_readings(log: LogLayout, graph: Graph) -> Readings:
    if not log.path.by_sensor:
        return _read(log, log.path, None, graph)
    notes: list[str] = []
    files = sensors_files(log.path, graph, log.unknown_sensors == "drop", notes)
    within_limit(TABLE_BYTES, sum(file.inside(log.member).size for file in files.values()))
    parts = [_read(log, file, label, graph) for label, file in files.items()]
    if not (times := [part.time for part in parts if len(part.time)]):
        raise BadInput(f"no file that matches {log.path.name} has a row")
    if len({time.dtype for time in times}) > 1:
        raise BadInput("the times are dates in some files and plain numbers in others; write them all alike", "time")
    refuse_split_century(log.path.name, time := np.concatenate(times), log)
    first = np.cumsum([0, *(len(part.time) for part in parts)])
    sensor = np.repeat(np.arange(len(parts)), np.diff(first))
    return Readings(
        list(files),
        sensor,
        time,
        np.concatenate([part.values for part in parts]),
        lambda row: parts[sensor[row]].where(row - first[sensor[row]]),
        notes + [note for part in parts for note in part.notes][:5],  # Many files would repeat the same notes.
        [file for part in parts for file in part.files],
    )


def _read(log: LogLayout, file: Input, label: str | None, graph: Graph) -> Readings:
    """Reads one file. `label` is its sensor, if there is a file for each."""
    columns, wide = columns_of(log), log.layout == "wide"
    measured = [log.quantity, *filter(None, [log.value])] if log.quantity else list(columns)
    alone = len(graph) == 1 and log.sensor == "sensor"  # A log of the only sensor need not name it.
    names = log.time if wide else [*log.time, *measured, *([] if label or alone else [log.sensor])]
    table = read_table(file, log, names, may_be_empty=label is not None)
    if log.quantity and len(table):
        table = quantities.spread(table, log.quantity, log.value or "value", columns, may_lack=label is not None)
    if label is not None and not len(table):
        nothing = np.zeros((0, len(columns)))
        return Readings([label], np.zeros(0, int), np.zeros(0), nothing, table.where, [], [table.understood])
    clock = [_needed(table, name, "time", "a column of times, which the key time names") for name in log.time]
    if wide:
        return _wide(log, table, clock, graph)
    if label is None and alone and table.find(log.sensor) is None:
        label = graph.labels[0]
    return _long(log, table, clock, label)


def _long(log: LogLayout, table: Table, clock: list[int], label: str | None) -> Readings:
    if label is None:
        ids = [_needed(table, log.sensor, "sensor", "a column of sensors, or layout: wide, or {sensor} in its path")]
        sensor, labels = table.labels(ids[0])
    else:
        ids, sensor, labels = [], np.zeros(len(table), int), np.array([label], object)
    used = [quantities.column(table, name, key) for name, key in columns_of(log).items()]
    time, values = read_times(table, clock, log), read_numbers(table, used, log.missing)
    if not log.quantity:
        quantities.refuse_mixture(table, [*ids, *clock, *used], sensor, time)
    return Readings(labels.tolist(), sensor, time, values, _lines(table, 1), table.notes, [table.understood])


def _wide(log: LogLayout, table: Table, clock: list[int], graph: Graph) -> Readings:
    columns = columns_of(log)
    used = _sensors_columns(table, clock, columns)
    labels, time = [table.title(column) for column in used], np.repeat(read_times(table, clock, log), len(used))
    known = [n for n, label in enumerate(labels) if graph.find(label) >= 0]  # Any other column may hold anything.
    values = np.full((len(table), len(used)), np.nan)
    values[:, known] = read_numbers(table, [used[n] for n in known], log.missing, alike=True)
    sensor, values = np.tile(np.arange(len(used)), len(table)), np.repeat(values.reshape(-1, 1), len(columns), axis=1)
    return Readings(labels, sensor, time, values, _lines(table, len(used)), table.notes, [table.understood])


def _lines(table: Table, readings_a_row: int) -> Callable[[int], str]:
    """Returns a function that names a reading's line. It does not keep the table's cells in memory."""
    table = replace(table, frame=table.frame[[]])
    return lambda reading: table.where(reading // readings_a_row)


def _needed(table: Table, name: str, key: str, need: str) -> int:
    try:
        return table.column(name, key)
    except BadInput as error:
        error.message = f"a log needs {need}; {error.message}" if name == key else error.message
        raise


def _sensors_columns(table: Table, times: list[int], columns: dict[str, Key]) -> list[int]:
    """Returns the columns of a wide log that hold a sensor each."""
    for name, key in columns.items():
        if folded(name) != "value":
            raise BadInput(f"a wide log has only one quantity, so write value here in place of {name!r}", *key)
    if (header := table.header) is None:
        raise BadInput(f"a wide log needs a header with the sensors' ids; if {table.name} has one, state header: true")
    others = [*times, *map(table.column, table.keys.where or ())]
    used = [n for n, name in enumerate(header) if n not in others and (name or (table.frame[n] != "").any())]
    used = used[1:] if used[:1] == [0] and header[0] in INDEX_NAMES else used
    if len(set(labels := [header[column] for column in used])) < len(labels):
        raise BadInput(f"{table.name} has two columns named {next(n for n in labels if labels.count(n) > 1)!r}")
    if "" in labels:
        raise BadInput(f"{table.name} has values in column {used[labels.index('')] + 1}, but no sensor's id above it")
    return used
