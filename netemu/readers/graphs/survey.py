"""Reads a network from a table of measured delivery ratios."""

import numpy as np
import pandas as pd

from netemu.core.changes import Levels
from netemu.core.errors import counted, first_true
from netemu.core.graph import Graph, labelled, on_links
from netemu.readers.graphs.edges import link_ends
from netemu.readers.inputs import Input
from netemu.readers.tables.numbers import Decimal, read_numbers
from netemu.readers.tables.table import read_table


def read_survey(file: Input, names: dict[str, str], threshold: float, both: bool, decimal: Decimal | None) -> Graph:
    table = read_table(file, [list(names.values())]).with_header()
    *ends, column = (table.column(name, key) for key, name in names.items())
    labels, a, b = link_ends(table, ends)
    cells = table.frame[column]
    percent = cells.astype("str").str.endswith("%").to_numpy()
    if percent.any():
        table.frame[column] = cells.str.removesuffix("%").str.strip()
    ratio = read_numbers(table, [column], decimal)[:, 0] / np.where(percent, 100, 1)
    if (row := first_true((ratio < 0) | (ratio > 1))) is not None:
        raise table.error(row, column, f"{ratio[row]:g} is not a ratio from 0 to 1; write 95% or 0.95")
    pairs = pd.Index(a * len(labels) + b)
    if (row := first_true(pairs.duplicated())) is not None:
        raise table.error(row, None, f"{labels[a[row]]!r} to {labels[b[row]]!r} is listed twice")
    back = pairs.get_indexer(b * len(labels) + a)
    reverse = np.where(back < 0, 0, ratio[back])  # A direction that the survey omits delivered nothing.
    quality = np.minimum(ratio, reverse) if both else np.maximum(ratio, reverse)
    once = (a <= b) | (back < 0)
    kept = once & (quality >= threshold) & (quality > 0)
    graph, number = labelled(labels, a[kept], b[kept], file.name)
    graph.loss = Levels.constant(1 - np.nan_to_num(on_links(graph, number[a], number[b], ratio)))
    left = counted(int(np.count_nonzero(once & ~kept)), "pair")
    graph.notes += [*table.notes, f"{file.name}: left out {left} below the threshold of {threshold:g}."]
    return graph
