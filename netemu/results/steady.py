"""The steady state: means over the last tenth of the steps."""

import numpy as np

from netemu.clock.curves import LATE_SUMS, last_tenth
from netemu.clock.record import Record
from netemu.core.arrays import Array

SAMPLED_STEPS = 256  # The theory is smooth, so this many steps give its mean.


def steady(curves: Array, steps: Array, scored: Array | None = None) -> Array:
    """Returns (algorithm, sensor) from (algorithm, step, sensor). A sensor counts at the steps when it is scored."""
    late = steps >= last_tenth(steps[-1]).start
    counted = np.ones(curves[:, late].shape, bool) & (True if scored is None else scored[:, late])
    with np.errstate(all="ignore"):
        return curves[:, late].sum(axis=1, where=counted) / counted.sum(axis=1)


def sampled_steps(done: int) -> Array:
    """Returns steps that stand for the last tenth, however the record was thinned."""
    late = last_tenth(done)
    return np.array(late[:: -(-len(late) // SAMPLED_STEPS)])


def standard_error(record: Record, algorithm: int) -> float:
    """Returns the standard error of the network's steady mse, from the runs that did not fail.

    Steps that follow each other are far from independent, but runs are, so it comes from each run's own mean.
    """
    if LATE_SUMS not in record.stretch_sums or not (going := ~record.failed[algorithm]).any():
        return np.nan
    total, terms = record.stretch_sums[LATE_SUMS][:, algorithm].sum(axis=0)[:, going]
    return np.std(total / terms, ddof=1) / np.sqrt(len(total))
