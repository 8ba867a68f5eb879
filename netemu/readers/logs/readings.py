"""Reads a log of any layout into one list of readings."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from netemu.core.arrays import Array
from netemu.core.errors import BadInput, some, suggestion
from netemu.core.graph import Graph
from netemu.core.limits import within_limit
from netemu.core.understood import Understood
from netemu.readers.inputs import Input
from netemu.readers.logs import quantities
from netemu.readers.logs.format import LogLayout
from netemu.readers.tables.layout import folded
from netemu.readers.tables.numbers import read_numbers
from netemu.readers.tables.reading import read_table
from netemu.readers.tables.sources import SIZE
from netemu.readers.tables.table import INDEX_NAMES, Table
from netemu.readers.tables.times import read_times, refuse_split_century


@dataclass
class Readings:
    labels: list[str]
    sensor: Array  # It holds each reading's index into `labels`.
    time: Array
    values: Array  # Its axes are (reading, column), and a missing value is NaN.
    where: Callable[[int], str]
    notes: list[str]
    files: list[Understood]


def columns_of(log: LogLayout) -> dict[str, tuple[str | int, ...]]:
    """Returns the columns that the terms use, each with a scenario key that names it."""
    return {term.column: key for key, term in log.terms.items() if term.column is not None}


def sensors_files(path: Input, graph: Graph, drop_unknown: bool, notes: list[str]) -> dict[str, Input]:
    """Returns the files of the network's sensors, for a path with {sensor} in it. No other file is read."""
    files = {label: file for label, file in path.by_sensor.items() if graph.find(label) >= 0}
    if others := [label for label in path.by_sensor if label not in files]:
        if not files or not drop_unknown:
            hint = suggestion(others[0], graph.labels[:5000])
            hint = f"{hint} Otherwise" if hint.endswith("?") else "add them to it, or"
            problem = f"the network has no sensor {some(others)}; {hint} state unknown_sensors: drop"
            raise BadInput(f"{path.by_sensor[others[0]].name}: {problem}")
        notes.append(
            f"These files are no sensor's, and are not read: {some([path.by_sensor[n].name for n in others])}."
        )
    return files


def read_readings(log: LogLayout, graph: Graph) -> Readings:
    if not log.path.by_sensor:
        return _read(log, log.path, None, graph)
    notes: list[str] = []
    files = sensors_files(log.path, graph, log.unknown_sensors == "drop", notes)
    within_limit(SIZE, sum(file.inside(log.member).size for file in files.values()))
    parts = [_read(log, file, label, graph) for label, file in files.items()]
    if not (times := [part.time for part in parts if len(part.time)]):
        raise BadInput(f"no file that matches {log.path.name} has a row")
    if len({time.dtype for time in times}) > 1:
        raise BadInput("some files count their time and others date it", "time")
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
    time_columns = [
        _needed(table, name, "time", "a column of times, and of sensors if it has several") for name in log.time
    ]
    if wide:
        used = _sensors_columns(table, time_columns, columns)
        sensor, labels = np.tile(np.arange(len(used)), len(table)), [table.title(column) for column in used]
    elif label is None and not (alone and table.find(log.sensor) is None):
        need = "a column of sensors, or layout: wide, or {sensor} in its path"
        sensor, distinct = table.labels(ids := _needed(table, log.sensor, "sensor", need))
        labels = distinct.tolist()
    else:
        sensor, labels, ids = np.zeros(len(table), int), [label or graph.labels[0]], -1
    if not wide:
        used = [quantities.column(table, name, key) for name, key in columns.items()]
    time = read_times(table, time_columns, log)
    if wide and (known := [n for n, name in enumerate(labels) if graph.find(name) >= 0]) != list(range(len(used))):
        values = np.full((len(table), len(used)), np.nan)  # A column that is no sensor's may hold anything.
        values[:, known] = read_numbers(table, [used[n] for n in known], log.missing, alike=True)
    else:
        values = read_numbers(table, used, log.missing, alike=wide)
    if not wide and not log.quantity:
        quantities.refuse_mixture(table, [ids, *time_columns, *used], sensor, time)
    each = len(used) if wide else 1
    if wide:
        values, time = np.repeat(values.reshape(-1, 1), len(columns), axis=1), np.repeat(time, each)
    table = replace(table, frame=table.frame[[]])  # Only its line numbers are still needed.
    return Readings(labels, sensor, time, values, lambda row: table.where(row // each), table.notes, [table.understood])


def _needed(table: Table, name: str, key: str, need: str) -> int:
    try:
        return table.column(name, key)
    except BadInput as error:
        error.message = f"a log needs {need}; {error.message}" if name == key else error.message
        raise


def _sensors_columns(table: Table, times: list[int], columns: dict[str, tuple[str | int, ...]]) -> list[int]:
    """Returns the columns of a wide log that hold a sensor each."""
    for name, key in columns.items():
        if folded(name) != "value":
            raise BadInput("a wide log holds one quantity, which is called 'value'", *key)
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
