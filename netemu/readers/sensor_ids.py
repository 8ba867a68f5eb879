"""Matches the ids in a user's files to the network's sensors."""

from collections.abc import Sequence

import numpy as np

from netemu.core.arrays import Array
from netemu.core.errors import BadInput, first_true
from netemu.core.graph import Graph
from netemu.core.wording import some, suggestion
from netemu.readers.inputs import Input
from netemu.readers.tables.table import Table

ADD_OR_DROP = "add each such sensor to the network, or state unknown_sensors: drop"


def unknown(labels: Sequence[str], graph: Graph, may_drop: bool = True) -> str:
    """Returns the message about ids that are no sensor's. `may_drop` says that the key unknown_sensors would help."""
    hint = suggestion(labels[0], graph.labels[:5000])
    if may_drop:
        hint = f"{hint} If not, {ADD_OR_DROP}" if hint.endswith("?") else ADD_OR_DROP
    return f"the network has no sensor {some(labels)}; {hint}"


def sensors_of_rows(table: Table, column: int, graph: Graph, drop_unknown: bool | None = None) -> Array:
    """Returns each row's sensor by its number, or −1. `drop_unknown` is None if the scenario has no such choice."""
    codes, labels = table.labels(column)
    sensors = np.array([graph.find(label) for label in labels], int)[codes]
    if not drop_unknown and (row := first_true(sensors < 0)) is not None:
        raise table.error(row, column, unknown([labels[codes[row]]], graph, drop_unknown is not None))
    return sensors


def sensors_files(path: Input, graph: Graph, drop_unknown: bool, notes: list[str]) -> dict[str, Input]:
    """Returns the files of the network's sensors, for a path with {sensor} in it. No other file is read."""
    files = {label: file for label, file in path.by_sensor.items() if graph.find(label) >= 0}
    if others := [label for label in path.by_sensor if label not in files]:
        names = [path.by_sensor[label].name for label in others]
        if not files or not drop_unknown:
            raise BadInput(f"{names[0]}: {unknown(others, graph, may_drop=bool(files))}")
        notes.append(f"These files belong to no sensor of the network, and are not read: {some(names)}.")
    return files
