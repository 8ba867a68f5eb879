"""Reads tables whose rows have no time: a value for each sensor, or the rows of a dataset."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from unicodedata import normalize

import numpy as np
import pandas as pd

from netemu.core.arrays import Array
from netemu.core.errors import BadInput, counted, first_true, some, suggestion
from netemu.core.graph import Graph
from netemu.core.limits import within_limit
from netemu.core.understood import Understood
from netemu.readers.inputs import Input
from netemu.readers.logs.format import Term
from netemu.readers.logs.readings import sensors_files
from netemu.readers.tables.keys import Marks, TableKeys
from netemu.readers.tables.numbers import LARGEST, MISSING, NUMBER, marks_of, read_numbers
from netemu.readers.tables.reading import read_table
from netemu.readers.tables.sources import SIZE
from netemu.readers.tables.table import Table


def read_values(
    file: Input, keys: TableKeys, sensor: str, columns: Sequence[str], graph: Graph
) -> tuple[Array, list[str], list[Understood]]:
    """Returns (sensor, column) from a table with one row for each sensor, its notes, and how it was read."""
    with _blaming("path"):
        if file.by_sensor:
            raise BadInput("must be one table, with a row for each sensor")
        table = read_table(file, keys, [sensor, *columns])
        owner = _owners(table, table.column(sensor, "sensor"), graph, None)
        used = [table.column(name, "columns", index) for index, name in enumerate(columns)]
        if (row := first_true(pd.Index(owner).duplicated())) is not None:
            first = table.where(np.argmax(owner == owner[row]))
            raise table.error(row, None, f"sensor {graph.labels[owner[row]]!r} has a row already ({first})")
        if len(lacking := np.setdiff1d(np.arange(len(graph)), owner)):
            raise BadInput(f"{file.name} has no row for {some(graph.labels[lacking].tolist())}")
        return read_numbers(table, used)[np.argsort(owner)], list(table.notes), [table.understood]


@dataclass
class RowReader:
    """Reads a dataset's tables as rows of φ and then y. The first table to be read settles the classes."""

    regressors: Sequence[Term]
    output: Term
    classifies: bool
    positive: str | None
    keys: TableKeys
    missing: Marks
    notes: list[str] = field(default_factory=list)
    files: list[Understood] = field(default_factory=list)
    _classes: list[str] = field(default_factory=list)  # those of 0 and 1

    def pooled(self, file: Input, key: str) -> Array:
        with _blaming(key):
            values = self._rows(list(self._tables(file, file.by_sensor or {"": file}, []).values()))
            return values[self._whole(file, values, np.ones(len(values), bool))]

    def by_sensor(self, file: Input, sensor: str, graph: Graph, drop_unknown: bool) -> tuple[Array, Array]:
        """Returns the rows, and the number of each row's sensor."""
        with _blaming("path"):
            files = sensors_files(file, graph, drop_unknown, self.notes) or {"": file}
            tables = self._tables(file, files, [] if file.by_sensor else [sensor])
            advice = None if drop_unknown else "add it to the network, or state unknown_sensors: drop"
            if file.by_sensor:
                owner = np.concatenate([np.full(len(table), graph.find(label)) for label, table in tables.items()])
            elif not sensor.isdecimal() and tables[""].find(sensor) is None:
                hint = suggestion(sensor, filter(None, tables[""].header or []))
                hint = hint if hint.endswith("?") else "name the column of sensors, or state deal: evenly or by-label"
                raise BadInput(f"{file.name} has no column {sensor!r}; {hint}", "sensor")
            else:
                owner = _owners(tables[""], tables[""].column(sensor, "sensor"), graph, advice, drop_unknown)
            values = self._rows(list(tables.values()))
            kept = self._whole(file, values, owner >= 0)
            return values[kept], owner[kept]

    def _tables(self, file: Input, files: dict[str, Input], more: list[str]) -> dict[str, Table]:
        names = [*more, *(term.column for term in [*self.regressors, self.output] if term.column)]
        within_limit(SIZE, sum(each.inside(self.keys.member).size for each in files.values()))
        tables = {label: read_table(each, self.keys, names, may_be_empty=True) for label, each in files.items()}
        if not (tables := {label: table for label, table in tables.items() if len(table)}):
            raise BadInput(f"{file.name} has no rows" + " that where asks for" * bool(self.keys.where))
        self.notes += [note for table in tables.values() for note in table.notes][:5]  # Many files would repeat them.
        self.files += [table.understood for table in tables.values()]
        return tables

    def _whole(self, file: Input, values: Array, known: Array) -> Array:
        """Returns which rows are kept, and notes why the others are not."""
        kept = known & ~np.isnan(values).any(axis=1)
        lost = {"unknown sensor": np.count_nonzero(~known), "missing value": np.count_nonzero(known & ~kept)}
        why = ", ".join(f"{name} {number:,}" for name, number in lost.items() if number)
        if not kept.any():
            raise BadInput(f"{file.name} has no row that can be used ({why})")
        if why:
            self.notes.append(f"{file.name}: kept {int(kept.sum()):,} of {counted(len(kept), 'row')} ({why}).")
        return kept

    def _rows(self, tables: list[Table]) -> Array:
        """Returns every row, with NaN for a missing value."""
        numbers = np.concatenate([self._numbers(table) for table in tables])
        return np.column_stack([numbers, self._labels(tables)]) if self.classifies else numbers

    def _numbers(self, table: Table) -> Array:
        terms: dict[tuple[str | int, ...], Term] = {("regressors", n): term for n, term in enumerate(self.regressors)}
        if not self.classifies:
            terms["output",] = self.output
        used = {term.column: table.column(term.column, *key) for key, term in terms.items() if term.column}
        read = dict(zip(used, read_numbers(table, list(used.values()), self.missing).T, strict=True))
        out = np.empty((len(table), len(terms)))
        for values, (key, term) in zip(out.T, terms.items(), strict=True):
            raw = read[term.column] if term.column else np.full(len(table), term.constant)
            with np.errstate(all="ignore"):
                values[:] = np.where(np.isnan(raw), raw, ((raw + term.offset) * term.scale) ** term.power)
            if (row := first_true(~(np.abs(values) <= LARGEST) & ~np.isnan(raw))) is not None:
                raise BadInput(f"turns the value {raw[row]:g} into {values[row]:g} ({table.where(row)})", *key)
        return out

    def _labels(self, tables: list[Table]) -> Array:
        name = str(self.output.column)
        columns = [table.column(name, "output") for table in tables]
        cells = [self._class_names(table, column) for table, column in zip(tables, columns, strict=True)]
        every = pd.concat(cells)
        classes = self._classes or every.value_counts().index[:2].tolist()  # so that a slip is what gets the blame
        for table, column, own in zip(tables, columns, cells, strict=True):
            if (row := first_true((own.notna() & ~own.isin(classes)).to_numpy())) is not None:
                third = f"{own.iloc[row]!r} is a third class beside {' and '.join(map(repr, sorted(classes)))}"
                raise BadInput(
                    table.error(row, column, f"{third}; labels are 0 and 1, or two classes").message, "output"
                )
        self._classes = self._classes or self._ordered(classes, tables[0].name)
        return np.where(every.isna(), np.nan, every == self._classes[1])

    def _class_names(self, table: Table, column: int) -> pd.Series:
        """Returns the cells as text, in which 1, 1.0, 1,00 and TRUE are one class."""
        marks = {*MISSING, *marks_of(table, column, self.missing)} - {"none"}  # which may well be a class
        text = table.text(column)
        table.show(column, text.iloc[:1].tolist())
        names = {cell: None if cell.lower() in marks else _class_name(cell) for cell in text.unique()}
        return text.map(names)

    def _ordered(self, classes: list[str], file: str) -> list[str]:
        if len(classes) < 2:
            found = f"only the class {classes[0]!r}" if classes else "no labels"
            raise BadInput(f"{file} has {found} in the column {self.output.column!r}, and two are needed", "output")
        numbers = all(re.fullmatch(NUMBER, name) for name in classes)
        zero, one = sorted(classes, key=float) if numbers else sorted(classes, key=str.casefold)
        if self.positive is not None and (positive := _class_name(self.positive)) != one:
            if positive != zero:
                raise BadInput(f"{file} has no class {self.positive!r}; {suggestion(positive, classes)}", "positive")
            zero, one = one, zero
        if self.positive is None and (zero, one) != ("0", "1"):
            self.notes.append(f"{file}: the class {one!r} counts as 1, and {zero!r} as 0.")
        return [zero, one]


def _class_name(cell: str) -> str:
    plain = {"true": "1", "false": "0"}.get(cell.lower(), cell.replace(",", ".").replace("\u2212", "-"))
    return f"{float(plain) + 0:.15g}" if re.fullmatch(NUMBER, plain) else normalize("NFC", cell)


def _owners(table: Table, column: int, graph: Graph, advice: str | None, may_be_unknown: bool = False) -> Array:
    """Returns the number of each row's sensor in the network, or −1."""
    codes, labels = table.labels(column)
    owner = np.array([graph.find(label) for label in labels], int)[codes]
    if not may_be_unknown and (row := first_true(owner < 0)) is not None:
        raise table.error(row, column, _unknown(labels[codes[row]], graph, advice))
    return owner


def _unknown(label: str, graph: Graph, advice: str | None) -> str:
    hint = suggestion(label, graph.labels[:5000])
    return f"the network has no sensor {label!r}; {advice if advice and not hint.endswith('?') else hint}"


@contextmanager
def _blaming(key: str) -> Iterator[None]:
    """Gives this key to an error that has none."""
    try:
        yield
    except BadInput as error:
        error.key = error.key or (key,)
        raise
