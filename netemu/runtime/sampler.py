"""A block's samples: the signal, and then the faults of its sensors."""

from dataclasses import replace

import numpy as np

from netemu.core.arrays import Array, Samples, State
from netemu.runtime.spec import Blame, BlockSpec, Saved, prefixed, within


class Sampler:
    def __init__(self, spec: BlockSpec) -> None:
        self._source, self._site = spec.rules.source, spec.site
        # Crashes first, so that a sample which was never taken is not one to stick at.
        self._faults = [at for at in spec.placed_faults() if at.reach.sensors is not None]
        self._faults.sort(key=lambda at: at.fault.kind != "crash")
        self._blame = Blame("the signal", spec.who)
        with self._blame.at(0):
            self._state = self._source.start(self._site)

    def draw(self, steps: range, estimate: Array | None = None) -> tuple[Samples, Array | None]:
        """The samples, and θ where it is known."""
        with self._blame.at(steps.start):
            state, samples, theta = self._source.draw(self._state, self._site, steps, estimate)
            self._state = checked(state, len(self._site.sensors), len(self._site.runs))
        for at in self._faults:
            if at.fault.meets(steps):
                samples = at.fault.corrupts(at, samples)
        samples = replace(samples, phi=np.ascontiguousarray(samples.phi), y=np.ascontiguousarray(samples.y))
        samples.phi.flags.writeable = samples.y.flags.writeable = False  # all algorithms share them
        return samples, theta

    def save(self) -> Saved:
        saved = prefixed("signal/", vars(self._state))
        for at in self._faults:
            saved |= prefixed(f"fault/{at.fault.name!r}/", at.state)
        return saved

    def restore(self, saved: Saved) -> None:
        self._state = State(**within(saved, "signal/"))
        for at in self._faults:
            at.state |= within(saved, f"fault/{at.fault.name!r}/")


def checked(state: State, sensors: int, runs: int) -> State:
    """A state that a checkpoint can hold, and cut up for any other placement."""
    if not isinstance(state, State):
        raise TypeError(f"it must return a netemu.State, not {type(state).__name__}")
    for name, values in vars(state).items():
        shape: tuple[int, ...] = getattr(values, "shape", ())
        if len(shape) < 2 or (shape[0], shape[-1]) != (sensors, runs) or values.dtype.kind not in "fiub":
            wanted = f"an array of numbers with the shape ({sensors} sensors, ..., {runs} runs)"
            raise ValueError(f"the state's {name!r} must be {wanted}, not {shape or type(values).__name__}")
    return state
