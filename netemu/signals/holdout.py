"""Keeps the last part of a log from the sensors, so that their final estimates can be scored on it."""

import numpy as np

from netemu.core.arrays import Array
from netemu.core.errors import BadInput
from netemu.core.least_squares import least_squares
from netemu.core.wording import counted
from netemu.readers.logs.format import SampleRows
from netemu.signals.base import Holdout


def training_steps(holdout: float, span: int, stated_steps: int | None) -> int:
    """Returns how many of the log's `span` steps are left to learn from."""
    left = span - (int(holdout) if holdout >= 1 else max(1, round(holdout * span)))
    if left < 1:
        raise BadInput(f"leaves nothing to learn from, as the log has {counted(span, 'step')}; lower it", "holdout")
    if stated_steps and stated_steps > left:
        problem = f"leaves {counted(left, 'step')} to learn from, but steps is {stated_steps:,}"
        raise BadInput(f"{problem}; lower one of them", "holdout")
    return left


def split_off(rows: SampleRows, first_held: int) -> tuple[SampleRows, Holdout]:
    """Returns the samples before this step, and the others."""
    cut = int(np.searchsorted(rows.step, first_held))
    if cut == 0:
        raise BadInput("leaves no sample to learn from; lower it", "holdout")
    if cut == len(rows.step):
        raise BadInput("covers only steps with no sample, so there is nothing to score; raise it", "holdout")
    training = SampleRows(rows.sensors, rows.step[:cut], rows.sensor[:cut], rows.values[:cut])
    centre = least_squares(training.values)[0]
    return training, Holdout(rows.sensor[cut:], rows.values[cut:], _last_outputs(rows)[cut:], centre)


def _last_outputs(rows: SampleRows) -> Array:
    """Returns the naive forecast of each sample: its sensor's output before it, or NaN for a sensor's first."""
    order, last = np.argsort(rows.sensor, kind="stable"), np.full(len(rows.sensor), np.nan)
    same = np.diff(rows.sensor[order]) == 0
    last[order[1:][same]] = rows.values[order[:-1][same], -1]
    return last
