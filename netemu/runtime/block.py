"""Some sensors and runs, stepping in time with their peers. It knows nothing of Ray.

For each batch of a window: draw the samples, settle the faults, and then for each algorithm in turn prepare,
step and score. Every block does this in the same order, which is what pairs up their exchanges.
"""

from dataclasses import dataclass

import numpy as np

from netemu.core.arrays import Array, Samples, batches
from netemu.network.faults.sensors import Crash
from netemu.runtime.learner import Learner
from netemu.runtime.medium import Medium
from netemu.runtime.neighbours import BlockNeighbours
from netemu.runtime.sampler import Sampler
from netemu.runtime.scoring import Scores
from netemu.runtime.spec import BlockSpec, Saved, prefixed, within
from netemu.runtime.traffic import Traffic
from netemu.runtime.wire import Wire


@dataclass
class Report:
    """Of one window, with algorithms by their place in the scenario."""

    scores: dict[int, Scores]
    traffic: dict[int, Traffic]
    taken: Array  # (step, sensor)
    # For the fusion centre, if there is one: each batch with its θ.
    samples: list[tuple[Samples, Array | None]]


class Block:
    def __init__(self, spec: BlockSpec, wire: Wire, saved: Saved) -> None:
        self._spec, self._wire, rules = spec, wire, spec.rules
        # Once it has freed a large block, glibc keeps freed memory instead of faulting it in again at each step.
        np.empty(32_000_000, np.uint8)
        self._faults = spec.placed_faults()
        self._medium = Medium(spec, self._faults)
        self._learners = {
            place: Learner(algorithm, rules, spec.site.shape, spec.who)
            for place, algorithm in enumerate(rules.algorithms)
            if not algorithm.centralized
        }
        self._nets = {place: BlockNeighbours(spec, place, self._medium, wire) for place in self._learners}
        # In closed loop each algorithm drives a plant of its own.
        self._samplers = {place: Sampler(spec) for place in (self._learners if rules.source.closed_loop else [0])}
        if saved:
            self._restore(saved)

    def advance(self, window: range, stopped: frozenset[int]) -> Report:
        """`stopped` are the algorithms that have failed."""
        spec, rules = self._spec, self._spec.rules
        running = {place: learner for place, learner in self._learners.items() if place not in stopped}
        report = Report(
            {place: learner.new_scores(window) for place, learner in running.items()},
            {place: Traffic(window, len(spec.links), len(spec.site.runs)) for place in running},
            np.empty((len(window), len(spec.site.sensors)), bool),
            [],
        )
        centre = any(kind.centralized and place not in stopped for place, kind in enumerate(rules.algorithms))
        self._reset_returning(window.start)
        with np.errstate(all="ignore"):  # the scoring finds what is not finite, and says where
            for steps in batches(window.start, window.stop, rules.batch):
                drawn = {
                    place: sampler.draw(
                        steps, self._learners[place].state.estimate if rules.source.closed_loop else None
                    )
                    for place, sampler in self._samplers.items()
                }
                report.taken[steps.start - window.start : steps.stop - window.start] = drawn[0][0].taken
                report.samples += [drawn[0]] if centre else []
                self._medium.begin(steps)
                for place, learner in running.items():
                    self._nets[place].begin(report.traffic[place])
                    learner.advance(*drawn.get(place, drawn[0]), self._nets[place], report.scores[place])
                    self._nets[place].end()
        self._wire.end_window(window.stop)
        return report

    def save(self) -> Saved:
        saved: Saved = {}
        for place, sampler in self._samplers.items():
            saved |= prefixed(f"sensor/plant/{place}/", sampler.save())
        for place, learner in self._learners.items():
            saved |= prefixed(f"sensor/{place}/", learner.save()) | prefixed(f"link/{place}/", self._nets[place].save())
        for at in self._faults:
            if at.reach.links is not None:
                saved |= prefixed(f"link/fault/{at.fault.name!r}/", at.state)
        return saved

    def _restore(self, saved: Saved) -> None:
        for place, sampler in self._samplers.items():
            sampler.restore(within(saved, f"sensor/plant/{place}/"))
        for place, learner in self._learners.items():
            learner.restore(within(saved, f"sensor/{place}/"))
            self._nets[place].restore(within(saved, f"link/{place}/"))
        for at in self._faults:
            at.state |= within(saved, f"link/fault/{at.fault.name!r}/")

    def _reset_returning(self, step: int) -> None:
        """The clock starts a window wherever a sensor returns reset."""
        for at in self._faults:
            if isinstance(at.fault, Crash) and at.fault.resets_at == step and at.reach.sensors is not None:
                for place, learner in self._learners.items():
                    learner.reset(at.reach.sensors)
                    self._nets[place].forget(at.reach.sensors)
