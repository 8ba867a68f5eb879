"""Reads a table with one row of values for each sensor."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from netemu.core.arrays import Array
from netemu.core.errors import BadInput, first_true
from netemu.core.graph import Graph
from netemu.core.understood import Understood
from netemu.core.wording import some
from netemu.readers.inputs import Input, blaming_file
from netemu.readers.sensor_ids import sensors_of_rows
from netemu.readers.tables.keys import TableKeys
from netemu.readers.tables.numbers import read_numbers
from netemu.readers.tables.reading import read_table


def read_values(
    file: Input, keys: TableKeys, sensor: str, columns: Sequence[str], graph: Graph
) -> tuple[Array, list[str], list[Understood]]:
    """Returns (sensor, column) from a table with one row for each sensor, its notes, and how it was read."""
    with blaming_file():
        if file.by_sensor:
            raise BadInput("must be one table with a row for each sensor, and not a file for each sensor")
        table = read_table(file, keys, [sensor, *columns])
        owner = sensors_of_rows(table, table.column(sensor, "sensor"), graph)
        used = [table.column(name, "columns", index) for index, name in enumerate(columns)]
        if (row := first_true(pd.Index(owner).duplicated())) is not None:
            first = table.where(np.argmax(owner == owner[row]))
            raise table.error(row, None, f"sensor {graph.labels[owner[row]]!r} has a row already ({first})")
        if len(lacking := np.setdiff1d(np.arange(len(graph)), owner)):
            raise BadInput(f"{file.name} has no row for {some(graph.labels[lacking].tolist())}; each sensor needs one")
        return read_numbers(table, used)[np.argsort(owner)], list(table.notes), [table.understood]
