"""Reads a target's true track, and puts it on a log's steps."""

import numpy as np

from netemu.core.arrays import Array
from netemu.core.errors import BadInput, first_true
from netemu.core.times import ROUNDING
from netemu.core.wording import counted
from netemu.readers.logs.format import Log
from netemu.readers.logs.target_format import TrueTrack
from netemu.readers.tables.numbers import read_numbers
from netemu.readers.tables.reading import read_table
from netemu.readers.tables.times import read_times, refuse_mixed_zones


def read_track(track: TrueTrack, log: Log) -> Array:
    """Returns the track at each of the log's steps, interpolated linearly, and NaN outside its span."""
    table = read_table(track.path, track, [*track.time, *track.columns])
    clock = [table.column(name, "time") for name in track.time]
    columns = [table.column(name, "columns", index) for index, name in enumerate(track.columns)]
    values = read_numbers(table, columns, track.missing)
    rows = np.flatnonzero(~np.isnan(values).any(axis=1))
    if not len(rows):
        raise BadInput(f"{table.name} has no row with all of its values")
    time = read_times(table, clock, track)
    log.files.append(table.understood)
    refuse_mixed_zones(log.files)
    if (time.dtype.kind == "M") != isinstance(log.axis.origin, np.datetime64):
        raise BadInput("the log and the true track share one clock, but only one has dates; state time_format", "time")
    rows = rows[np.argsort(time[rows], kind="stable")]
    at, values = log.axis.elapsed(time[rows]), values[rows]
    if (twice := first_true((np.diff(at) == 0) & np.diff(values, axis=0).any(axis=1))) is not None:
        raise table.error(rows[twice + 1], None, f"the target is elsewhere at this time in {table.where(rows[twice])}")
    steps = np.arange(log.steps)
    covered = steps[(at[0] - ROUNDING <= steps) & (steps <= at[-1] + ROUNDING)]
    if not len(covered):
        span = f"from step {at[0]:,.1f} to {at[-1]:,.1f} on the log's clock"
        raise BadInput(f"{table.name} runs {span}, so it covers none of the log's {counted(log.steps, 'step')}", "time")
    log.notes.extend(table.notes)
    if len(rows) < len(table):
        log.notes.append(f"{table.name}: passed over {counted(len(table) - len(rows), 'row')} with a missing value.")
    if len(covered) < log.steps:
        log.notes.append(f"{table.name} covers {len(covered):,} of the {log.steps:,} steps; only those are scored.")
    found = np.full((log.steps, len(columns)), np.nan)
    found[covered] = np.column_stack([np.interp(covered, at, column) for column in values.T])
    return found
