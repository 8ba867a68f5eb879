"""The best track that a whole log allows, which stands in where the true one is not known."""

import numpy as np

from netemu.core.arrays import Array, State, batches
from netemu.core.errors import BadInput
from netemu.signals.base import Site
from netemu.signals.tracking.model import belief, information
from netemu.signals.tracking.sources import TargetSource, reading_of

VALUES_AT_A_TIME = 100_000


@np.errstate(all="ignore")
def smoothed_track(source: TargetSource, site: Site, steps: int) -> Array:
    """Runs the centre's filter forwards and Rauch, Tung and Striebel's smoother back. Returns (step, parameter)."""
    model, site = source.model, site.part(slice(None), range(1))
    track, covariances = np.empty((steps, site.parameters)), np.empty((steps, *model.covariance.shape))
    x, covariance = model.mean[None, :, None], model.covariance[None, :, :, None]
    for batch in batches(0, steps, 1 + VALUES_AT_A_TIME // len(site.sensors)):
        samples = source.draw(State(), site, batch, None).samples
        for row, step in enumerate(batch):
            x, covariance = model.predicted(x, covariance, step)
            if samples.taken[row].any():
                reading = reading_of(site)._replace(y=samples.y[row], weight=samples.weight[row])
                novel, _ = model.novel(x, covariance, reading)
                x, covariance = belief(information(x, covariance) + novel.sum(axis=0))
            track[step], covariances[step] = x[0, :, 0], covariance[0, :, :, 0]
    if not np.isfinite(covariances).all():
        problem = "even a fusion centre loses the target on these readings, so there is no track to measure errors from"
        raise BadInput(f"{problem}; give the true track under truth", "log")
    ahead = model.transition @ covariances
    gains = np.linalg.solve(ahead @ model.transition.T + model.noise, ahead).swapaxes(1, 2)
    for step in reversed(range(steps - 1)):
        track[step] += gains[step] @ (track[step + 1] - model.transition @ track[step])
    return track
