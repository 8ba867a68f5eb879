"""Says why a gradient method has stalled on a log, and what cures that."""

from collections.abc import Sequence

import numpy as np

from netemu.signals.base import Measurements
from netemu.signals.moments import Moments

# A gradient method learns each direction at a speed in proportion to its energy. This ratio of energies slows it down,
# and with the second, a sensor as good as never sees its weakest direction.
UNEVEN, UNSEEN = 10, 1e4
EXAMINED_SENSORS = 64


def is_log(signals: Measurements) -> bool:
    return Moments.of(signals).source.pooled_from is not None


def advice_on_log(
    signals: Measurements, changes: Sequence[str] = (), alone: bool = False, centralized: bool = False
) -> str | None:
    """`changes` are those to the algorithm's own keys that keep its gain from dying away."""
    if not is_log(signals):
        return None
    moments = Moments.of(signals)
    if alone and not moments.power.mean.any(axis=1).all():
        return "A sensor with no samples learns nothing alone, so this log needs an algorithm that cooperates."
    if not centralized and signals.derived(_sensors_see_too_little):
        return (
            "Most sensors' own regressors tell nothing about some direction of θ, and no step size makes up for that. "
            "Use diffusion-ls."
        )
    strengths = np.linalg.eigvalsh(moments.correlation)
    causes = ["the gain dies away or is too noisy"] * bool(changes)
    cures = [f"{{{', '.join(changes)}}} in the algorithm"] * bool(changes)
    if strengths[0] * UNEVEN < strengths[-1] and _whitening(moments).shape[1] == moments.parameters:
        causes.append("the regressors move together or differ in size")
        cures.append("{whiten: true} in the signals")
    return f"On this log {', and '.join(causes)}. State {' and '.join(cures)}." if cures else None


def _whitening(moments: Moments) -> np.ndarray:
    """Returns a column for each direction that the log excites, scaled so that all are equally strong."""
    size = np.sqrt(moments.correlation.diagonal()).clip(1e-150)
    strengths, directions = np.linalg.eigh(moments.correlation / np.outer(size, size))
    seen = strengths > 1e-14 * strengths[-1]
    return directions[:, seen] / np.sqrt(strengths[seen]) / size[:, None]


def _sensors_see_too_little(signals: Measurements) -> bool:
    moments = Moments.of(signals)
    sampled, basis = np.flatnonzero(moments.power.mean.any(axis=1)), _whitening(moments)
    if not basis.size:
        return False
    blind = []
    for sensor, values in moments.pilot(sampled[:: 1 + len(sampled) // EXAMINED_SENSORS]):
        for own in (values[sensor == each, :-1] @ basis for each in np.unique(sensor)):
            strengths = np.linalg.eigvalsh(own.T @ own)
            blind.append(strengths[0] * UNSEEN < strengths[-1])
    return bool(np.mean(blind) > 0.5)
