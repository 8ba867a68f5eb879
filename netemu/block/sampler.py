"""A block's samples: the signal, and then the faults of its sensors."""

from dataclasses import replace
from functools import partial

import numpy as np

from netemu.block.spec import BlockSpec, Saved, blaming, prefixed, within
from netemu.core.arrays import Array, Samples, State, checked_state, fitted
from netemu.faults.schedule import Schedule


class Sampler:
    def __init__(self, spec: BlockSpec) -> None:
        self._source, self._site, self._who = spec.source, replace(spec.site), spec.who
        self._changes = spec.changes
        self._faults = [here for here in spec.local_faults() if len(here.targets.sensors)]
        self._schedule = Schedule([(here.fault, here.targets) for here in self._faults])
        with blaming("the signal", self._who, lambda: 0):
            self._state = self._checked(self._source.start(self._site))

    def draw(self, steps: range, estimate: Array | None = None) -> tuple[Samples, Array | None]:
        """Returns the samples, and the truth where it is known."""
        self._site.step = steps.start
        with blaming("the signal", self._who, lambda: self._site.step):
            state, samples, truth = self._source.draw(self._state, self._site, steps, estimate)
            self._state = self._checked(state)
        # Crashes come first, so that a sample which was never taken is not one to stick at.
        self.down = self.down_or_asleep = self._schedule.halted(steps, len(self._site.sensors))  # (step, sensor)
        if self._changes and (asleep := self._changes.asleep(steps, self._site.sensors)) is not None:
            self.down_or_asleep = asleep if self.down is None else asleep | self.down
        if self.down_or_asleep is not None:
            samples = samples.without(self.down_or_asleep)
        for name, values in samples.fields.items():
            setattr(samples, name, np.ascontiguousarray(values))
        for period in self._schedule.during(steps):
            here = self._faults[period.fault]
            theirs = samples.part(period.rows, here.targets.sensors)
            with blaming(f"fault {here.fault.name!r}", self._who, partial(min, period.steps)):
                if (read := here.fault.corrupts(here, theirs)) is not None:
                    read = np.where(theirs.taken[..., None, None], fitted(read, theirs.y.shape, float), theirs.y)
                    samples.y[period.rows, here.targets.sensors] = read
        for values in (samples.taken, *samples.fields.values()):
            values.flags.writeable = False  # all algorithms share them
        return samples, truth

    def save(self) -> Saved:
        saved = prefixed("signal/", vars(self._state))
        for here in self._faults:
            saved |= here.save(len(self._site.sensors))
        return saved

    def restore(self, saved: Saved) -> None:
        self._state = State(**within(saved, "signal/"))
        for here in self._faults:
            here.restore(saved)

    def _checked(self, state: State) -> State:
        return checked_state(state, len(self._site.sensors), len(self._site.runs))
