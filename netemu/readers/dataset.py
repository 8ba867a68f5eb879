"""Reads the rows of a dataset, which have no time."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from unicodedata import normalize

import numpy as np
import pandas as pd

from netemu.core.arrays import Array
from netemu.core.errors import BadInput, first_true, under
from netemu.core.graph import Graph
from netemu.core.limits import within_limit
from netemu.core.understood import Understood
from netemu.core.wording import counted, suggestion
from netemu.readers.inputs import Input, blaming_file
from netemu.readers.logs.format import Term, by_key
from netemu.readers.sensor_ids import sensors_files, sensors_of_rows
from netemu.readers.tables.keys import Marks, TableKeys
from netemu.readers.tables.numbers import MISSING, NUMBER, marks_of, read_numbers
from netemu.readers.tables.reading import TABLE_BYTES, read_table
from netemu.readers.tables.table import Table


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
    _classes: list[str] = field(default_factory=list)  # These are the names of the classes 0 and 1.

    def pooled(self, file: Input, key: str) -> Array:
        """Returns the rows, whatever sensors they name. `key` is the scenario's key for this file."""
        with blaming_file(key):
            values = self._rows(list(self._tables(file, file.by_sensor or {"": file}, []).values()))
            return values[self._usable(file, values, np.ones(len(values), bool))]

    def by_sensor(self, file: Input, sensor: str, graph: Graph, drop_unknown: bool) -> tuple[Array, Array]:
        """Returns the rows, and the number of each row's sensor."""
        with blaming_file():
            files = sensors_files(file, graph, drop_unknown, self.notes) or {"": file}
            tables = self._tables(file, files, [] if file.by_sensor else [sensor])
            if file.by_sensor:
                owner = np.concatenate([np.full(len(table), graph.find(label)) for label, table in tables.items()])
            elif not sensor.isdecimal() and tables[""].find(sensor) is None:
                hint = suggestion(sensor, filter(None, tables[""].header or []))
                hint = hint if hint.endswith("?") else "name the column of sensors, or state deal: evenly or by-label"
                raise BadInput(f"{file.name} has no column {sensor!r}; {hint}", "sensor")
            else:
                owner = sensors_of_rows(tables[""], tables[""].column(sensor, "sensor"), graph, drop_unknown)
            values = self._rows(list(tables.values()))
            kept = self._usable(file, values, owner >= 0)
            return values[kept], owner[kept]

    def _tables(self, file: Input, files: dict[str, Input], more: list[str]) -> dict[str, Table]:
        names = [*more, *(term.column for term in [*self.regressors, self.output] if term.column)]
        within_limit(TABLE_BYTES, sum(each.inside(self.keys.member).size for each in files.values()))
        tables = {label: read_table(each, self.keys, names, may_be_empty=True) for label, each in files.items()}
        if not (tables := {label: table for label, table in tables.items() if len(table)}):
            raise BadInput(f"{file.name} has no rows" + (" that match the key where" if self.keys.where else ""))
        self.notes += [note for table in tables.values() for note in table.notes][:5]  # Many files would repeat them.
        self.files += [table.understood for table in tables.values()]
        return tables

    def _usable(self, file: Input, values: Array, known: Array) -> Array:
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
        terms = by_key(self.regressors, None if self.classifies else self.output)
        used = {term.column: table.column(term.column, *key) for key, term in terms.items() if term.column}
        read = dict(zip(used, read_numbers(table, list(used.values()), self.missing).T, strict=True))
        out = np.empty((len(table), len(terms)))
        for values, (key, term) in zip(out.T, terms.items(), strict=True):
            raw = read[term.column] if term.column else np.full(len(table), term.constant)
            with under(*key):
                values[:] = np.where(np.isnan(raw), raw, term.of(raw, table.where))  # NaN ** 0 would be 1.
        return out

    def _labels(self, tables: list[Table]) -> Array:
        name = str(self.output.column)
        columns = [table.column(name, "output") for table in tables]
        cells = [self._class_names(table, column) for table, column in zip(tables, columns, strict=True)]
        every = pd.concat(cells)
        classes = self._classes or every.value_counts().index[:2].tolist()  # The rarest is taken for the slip.
        for table, column, own in zip(tables, columns, cells, strict=True):
            if (row := first_true((own.notna() & ~own.isin(classes)).to_numpy())) is not None:
                third = f"{own.iloc[row]!r} is a third class beside {' and '.join(map(repr, sorted(classes)))}"
                error = table.error(row, column, f"{third}; the output must have exactly two classes")
                raise BadInput(error.message, "output")
        self._classes = self._classes or self._ordered(classes, tables[0].name)
        return np.where(every.isna(), np.nan, every == self._classes[1])

    def _class_names(self, table: Table, column: int) -> pd.Series:
        """Returns the cells as text, in which 1, 1.0, 1,00 and TRUE are one class."""
        marks = {*MISSING, *marks_of(table, column, self.missing)} - {"none"}  # "none" may well be a class.
        text = table.text(column)
        table.note_use(column, text.iloc[:1].tolist())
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
