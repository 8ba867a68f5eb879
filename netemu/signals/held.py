"""The signal of sensors that hold their data from the start. This is all that an actor knows of where it came from."""

import numpy as np

from netemu.core.arrays import Array, Samples, State
from netemu.signals.base import Drawn, Site, Source


class Held(Source):
    """Nothing is sampled. The data are in the site, and reach an algorithm as fields of its `sample`."""

    def draw(self, state: State, site: Site, steps: range, estimate: Array | None) -> Drawn:
        return Drawn(state, Samples.of(steps, np.zeros((len(steps), len(site.sensors)), bool)))
