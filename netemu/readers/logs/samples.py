"""Turns a log's readings into samples, and accounts for every reading."""

import numpy as np
import pyarrow

from netemu.core.arrays import Array
from netemu.core.errors import BadInput, counted, some, suggestion, under
from netemu.core.graph import Graph, natural_order
from netemu.readers.logs.format import Log, LogLayout, SampleRows, Term
from netemu.readers.logs.readings import Readings, columns_of, read_readings
from netemu.readers.logs.steps import off_the_grid, on_steps
from netemu.readers.tables.numbers import LARGEST
from netemu.readers.tables.zones import refuse_mixed_zones

OUTCOMES = ["kept", "unknown sensor", "repeated time", "missing value", "missing lag", "after the last step", "joined"]
KEPT, UNKNOWN, REPEATED, NO_VALUE, NO_LAG, TOO_LATE, JOINED = range(len(OUTCOMES))


def read_log(log: LogLayout, graph: Graph, steps: int | None) -> Log:
    readings = read_readings(log, graph)
    refuse_mixed_zones([*graph.files, *readings.files])
    pyarrow.default_memory_pool().release_unused()  # Arrow would keep the text's memory, which NumPy cannot use
    notes, outcome = readings.notes, np.full(len(readings.time), UNKNOWN, np.int8)
    sensor = _sensors(log, readings, graph)
    if not len(rows := np.flatnonzero(sensor >= 0)):
        raise BadInput(f"{log.path.name} has no reading from a sensor of the network")
    if log.interval is None and readings.time.dtype.kind == "M" and (blank := _blank(readings.values)[rows]).any():
        events = off_the_grid(readings.time[rows], ~blank)
        outcome[rows[events]], rows = NO_VALUE, rows[~events]
    slot, axis = on_steps(
        readings.time[rows], log.interval, lambda n: readings.where(int(rows[n])), notes, graph.timeline
    )
    slot = slot * len(graph) + sensor[rows]
    span = int(slot.max()) // len(graph) + 1
    rows, slot, values = _one_for_each_slot(log, readings, rows, slot, outcome)

    step, sensor = np.divmod(slot, len(graph))
    samples, fate = np.zeros((len(rows), log.width)), np.full(len(rows), KEPT, np.int8)
    columns = list(columns_of(log))
    for index, (key, term) in enumerate(log.terms.items()):
        with under(*key):
            raw = _raw(term, graph, slot, sensor, values[:, columns.index(term.column)] if term.column else None)
            samples[:, index] = _shaped(term, raw)
        fate[np.isnan(raw) & (fate != NO_VALUE)] = NO_LAG if term.lag else NO_VALUE
    fate[(fate == KEPT) & (step >= (steps or span))] = TOO_LATE
    outcome[rows] = fate
    kept = fate == KEPT

    ledger = _ledger(readings, outcome, graph, OUTCOMES if log.quantity else OUTCOMES[:JOINED])
    lost = {name: int(n) for name, n in zip(OUTCOMES[1:], np.bincount(outcome)[1:], strict=False) if n}
    why = ", ".join(f"{name} {number:,}" for name, number in lost.items())
    if not kept.any():
        raise BadInput(f"no reading gives a sample ({why})")
    if lost:
        notes.append(f"{log.path.name}: kept {int(kept.sum()):,} of {counted(len(outcome), 'reading')} ({why}).")
    if len(silent := graph.labels[np.bincount(sensor[kept], minlength=len(graph)) == 0]):
        notes.append(f"With no sample in the log, these sensors only relay: {some(silent.tolist())}.")
    if steps and steps > span:
        notes.append(f"The log ends after {counted(span, 'step')}; the other {steps - span:,} have no samples.")
    usable = kept | (fate == TOO_LATE)  # defaults that come from the data must not change with `steps`
    return Log(
        SampleRows(len(graph), step[usable], sensor[usable], samples[usable]), span, ledger, notes, axis, readings.files
    )


def _sensors(log: LogLayout, readings: Readings, graph: Graph) -> Array:
    """Returns the number of each reading's sensor in the network, or −1."""
    indices = np.array([graph.find(label) for label in readings.labels], int)
    sensor = indices[readings.sensor]
    if (indices < 0).all() or ((indices < 0).any() and log.unknown_sensors == "error"):
        unknown = sorted(label for label, index in zip(readings.labels, indices, strict=True) if index < 0)
        where = readings.where(int(np.argmax(sensor < 0))) if len(sensor) else log.path.name
        hint = suggestion(unknown[0], graph.labels[:5000]) if unknown else ""
        hint = hint if hint.endswith("?") else "add them to it, or state unknown_sensors: drop"
        raise BadInput(f"{where}: the network has no sensor {some(unknown)}; {hint}")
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
        raise BadInput(f"{readings.where(second)}: {message}; state repeated: mean or repeated: drop")
    means = np.empty((len(starts), values.shape[1]))
    for index, column in enumerate(values.T):
        column = column[np.lexsort((column, slot))]
        with np.errstate(invalid="ignore"):
            means[:, index] = np.add.reduceat(np.nan_to_num(column), starts) / np.add.reduceat(
                ~np.isnan(column), starts
            )
    kept = ~repeated | (log.repeated == "mean")
    return rows[starts][kept], slot[starts][kept], means[kept]


def _raw(term: Term, graph: Graph, slot: Array, sensor: Array, column: Array | None) -> Array:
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


def _shaped(term: Term, raw: Array) -> Array:
    with np.errstate(all="ignore"):
        values = ((raw + term.offset) * term.scale) ** term.power
    if (wrong := ~(np.abs(values) <= LARGEST) & ~np.isnan(raw)).any():
        raise BadInput(f"turns the value {raw[wrong][0]:g} into {values[wrong][0]:g}")
    return values


def _ledger(readings: Readings, outcome: Array, graph: Graph, shown: list[str]) -> dict[str, dict[str, int]]:
    unlogged = np.setdiff1d(np.arange(len(graph)), [graph.find(label) for label in readings.labels])
    labels = [*readings.labels, *graph.labels[unlogged]]
    cells = np.bincount(readings.sensor * len(OUTCOMES) + outcome, minlength=len(labels) * len(OUTCOMES))
    counts = cells.reshape(len(labels), -1).tolist()
    return {labels[index]: dict(zip(shown, counts[index], strict=False)) for index in natural_order(labels)}
