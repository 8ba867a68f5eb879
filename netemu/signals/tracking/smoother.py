"""The best track that a whole log allows, which stands in where the true one is not known."""

import numpy as np

from netemu.core.arrays import Array, State, batches
from netemu.core.errors import BadInput
from netemu.signals.base import Site
from netemu.signals.tracking.model import belief, information
from netemu.signals.tracking.sources import TargetSource, reading_of

DRAWN_VALUES = 100_000  # at a time


@np.errstate(all="ignore")
def smoothed_track(source: TargetSource, site: Site, steps: int) -> Array:
    """Runs the centre's filter forwards and Rauch, Tung and Striebel's smoother back. Returns (step, parameter)."""
    model, site = source.model, site.part(slice(None), range(1))
    track, covariances = np.empty((steps, site.parameters)), np.empty((steps, *model.covariance.shape))
    x, covariance = model.mean[None, :, None], model.covariance[None, :, :, None]
    for batch in batches(0, steps, 1 + DRAWN_VALUES // len(site.sensors)):
        samples = source.draw(State(), site, batch, None).samples
        for row, step in enumerate(batch):
            x, covariance = model.predicted(x, covariance, step)
            if samples.taken[row].any():
                novel, _ = model.novel(
                    x, covariance, reading_of(site)._replace(y=samples.y[row], weight=samples.weight[row])
                )
                x, covariance = belief(information(x, covariance) + novel.sum(axis=0))
            track[step], covariances[step] = x[0, :, 0], covariance[0, :, :, 0]
    if not np.isfinite(covariances).all():
        raise BadInput("does not let even a fusion centre follow the target, so its errors need a `truth`", "log")
    ahead = model.transition @ covariances
    gains = np.linalg.solve(ahead @ model.transition.T + model.noise, ahead).swapaxes(1, 2)
    for step in reversed(range(steps - 1)):
        track[step] += gains[step] @ (track[step + 1] - model.transition @ track[step])
    return track
