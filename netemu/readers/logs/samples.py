"""Turns a log's readings into samples, and accounts for every reading."""

import numpy as np
import pyarrow

from netemu.core.arrays import Array
from netemu.core.errors import BadInput, under
from netemu.core.graph import Graph
from netemu.core.labels import natural_order
from netemu.core.wording import counted, some
from netemu.readers.logs.format import Log, LogLayout, SampleRows, Term
from netemu.readers.logs.readings import Readings, columns_of, read_readings
from netemu.readers.logs.steps import off_the_grid, on_steps
from netemu.readers.sensor_ids import unknown
from netemu.readers.tables.times import refuse_mixed_zones

OUTCOMES = ["kept", "unknown sensor", "repeated time", "missing value", "missing lag", "after the last step", "joined"]
KEPT, UNKNOWN, REPEATED, NO_VALUE, NO_LAG, TOO_LATE, JOINED = range(len(OUTCOMES))


def read_log(log: LogLayout, graph: Graph, steps: int | None) -> Log:
    readings = read_readings(log, graph)
    refuse_mixed_zones([*graph.files, *readings.files])
    pyarrow.default_memory_pool().release_unused()  # Arrow would keep the text's memory, which NumPy cannot use.
    notes, outcome = readings.notes, np.full(len(readings.time), UNKNOWN, np.int8)
    sensor = _sensors(log, readings, graph)
    if not len(rows := np.flatnonzero(sensor >= 0)):
        raise BadInput(f"{log.path.name} has no reading from a sensor of the network")
    if log.interval is None and readings.time.dtype.kind == "M" and (blank := _blank(readings.values)[rows]).any():
        events = off_the_grid(readings.time[rows], ~blank)
        outcome[rows[events]], rows = NO_VALUE, rows[~events]

    def where(row: int) -> str:
        """Names the line of one of the `rows` that are left when it is called."""
        return readings.where(int(rows[row]))

    slot, axis = on_steps(readings.time[rows], log.interval, where, notes, graph.timeline)
    span = int(slot.max()) + 1
    slot = slot * len(graph) + sensor[rows]  # A slot is one sensor at one step.
    rows, slot, values = _one_for_each_slot(log, readings, rows, slot, outcome)

    step, sensor = np.divmod(slot, len(graph))
    samples, fate = np.zeros((len(rows), log.width)), np.full(len(rows), KEPT, np.int8)
    columns = list(columns_of(log))
    for index, (key, term) in enumerate(log.terms.items()):
        with under(*key):
            raw = _raw(term, graph, slot, sensor, values[:, columns.index(term.column)] if term.column else None)
            samples[:, index] = term.of(raw, where)
        fate[np.isnan(raw) & (fate != NO_VALUE)] = NO_LAG if term.lag else NO_VALUE
    fate[(fate == KEPT) & (step >= (steps or span))] = TOO_LATE
    outcome[rows] = fate
    kept = fate == KEPT

    ledger = _ledger(readings, outcome, graph, OUTCOMES if log.quantity else OUTCOMES[:JOINED])
    lost = {name: int(n) for name, n in zip(OUTCOMES[1:], np.bincount(outcome)[1:], strict=False) if n}
    why = ", ".join(f"{name} {number:,}" for name, number in lost.items())
    if not kept.any():
        raise BadInput(f"{log.path.name} has no reading that can be used ({why})")
    if lost:
        notes.append(f"{log.path.name}: kept {int(kept.sum()):,} of {counted(len(outcome), 'reading')} ({why}).")
    if len(silent := graph.labels[np.bincount(sensor[kept], minlength=len(graph)) == 0]):
        notes.append(
            f"These sensors have no sample in the log, so they only pass on messages: {some(silent.tolist())}."
        )
    if steps and steps > span:
        notes.append(f"The log ends after {counted(span, 'step')}; the other {steps - span:,} have no samples.")
    usable = kept | (fate == TOO_LATE)  # Defaults that come from the data must not change with `steps`.
    usable_rows = SampleRows(len(graph), step[usable], sensor[usable], samples[usable])
    return Log(usable_rows, span, ledger, notes, axis, readings.files)


def _sensors(log: LogLayout, readings: Readings, graph: Graph) -> Array:
    """Returns the number of each reading's sensor in the network, or −1."""
    indices = np.array([graph.find(label) for label in readings.labels], int)
    sensor = indices[readings.sensor]
    others = sorted(label for label, index in zip(readings.labels, indices, strict=True) if index < 0)
    some_known = len(others) < len(indices)
    if others and (log.unknown_sensors == "error" or not some_known):
        raise BadInput(f"{readings.where(int(np.argmax(sensor < 0)))}: {unknown(others, graph, may_drop=some_known)}")
    return sensor


def _blank(values: Array) -> Array:
    """Returns which rows have no reading at all, as those of a logger's events."""
    return np.asarray(np.isnan(values).all(axis=1) & bool(values.shape[1]))


def _one_for_each_slot(
    log: LogLayout, readings: Readings, rows: Array, slot: Array, outcome: Array
) -> tuple[Array, Array, Array]:
    """Sorts by step and sensor, and settles repeats in a way that the rows' order cannot sway.

    It sets the `outcome` of the rows that it leaves out.
    """
    order = np.argsort(slot)
    rows, slot = rows[order], slot[order]
    values, again = readings.values[rows], np.diff(slot, prepend=-1) == 0
    if not again.any():
        return rows, slot, values
    order = np.lexsort((blank := _blank(values), slot))  # A row with a reading stands for its slot.
    rows, values, blank, starts = rows[order], values[order], blank[order], np.flatnonzero(~again)
    # Rows of different quantities make up one sample, and a row with no reading repeats nothing.
    held = ~np.isnan(values) if log.quantity and values.shape[1] else ~blank[:, None]
    clashes = np.add.reduceat(held, starts) > 1
    repeated = clashes.sum(axis=1) > 0
    outcome[rows] = np.where(blank, NO_VALUE, np.where(repeated[np.cumsum(~again) - 1], REPEATED, JOINED))
    if log.repeated == "error" and repeated.any():
        at, column = np.argwhere(clashes)[0]
        first, second = np.sort(rows[(slot == slot[starts[at]]) & held[:, column]])[:2]
        label = readings.labels[readings.sensor[first]]
        message = f"sensor {label!r} has a reading for this step already ({readings.where(first)})"
        advice = "state repeated: mean to average such readings, or repeated: drop to leave them out"
        raise BadInput(f"{readings.where(second)}: {message}; {advice}")
    means = np.empty((len(starts), values.shape[1]))
    for index, column in enumerate(values.T):
        column = column[np.lexsort((column, slot))]
        totals, counts = np.add.reduceat(np.nan_to_num(column), starts), np.add.reduceat(~np.isnan(column), starts)
        with np.errstate(invalid="ignore"):
            means[:, index] = totals / counts
    kept = ~repeated | (log.repeated == "mean")
    return rows[starts][kept], slot[starts][kept], means[kept]


def _raw(term: Term, graph: Graph, slot: Array, sensor: Array, column: Array | None) -> Array:
    """Returns what a term is worked out from, for each slot. It is NaN where the value or its lag is missing."""
    if term.attribute is not None:
        if graph.attribute is None:
            raise BadInput("needs a network from a file of positions, or a graph file", "attribute")
        return graph.attribute(term.attribute)[sensor]
    if column is None:
        return np.full(len(slot), term.constant)
    if not term.lag:
        return column
    wanted = slot - term.lag * len(graph)
    found = np.searchsorted(slot, wanted)
    return np.where(slot[found] == wanted, column[found], np.nan)


def _ledger(readings: Readings, outcome: Array, graph: Graph, shown: list[str]) -> dict[str, dict[str, int]]:
    unlogged = np.setdiff1d(np.arange(len(graph)), [graph.find(label) for label in readings.labels])
    labels = [*readings.labels, *graph.labels[unlogged]]
    cells = np.bincount(readings.sensor * len(OUTCOMES) + outcome, minlength=len(labels) * len(OUTCOMES))
    counts = cells.reshape(len(labels), -1).tolist()
    return {labels[index]: dict(zip(shown, counts[index], strict=False)) for index in natural_order(labels)}
