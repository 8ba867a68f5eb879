"""Some sensors and runs, stepping in time with their peers. It knows nothing of Ray.

A window is the steps between two of the clock's barriers, and a batch is those of them that are drawn and scored as
one array. For each batch: draw the samples, settle the faults, and then for each algorithm in turn prepare,
step and score. Every block does this in the same order, which is what pairs up their exchanges.
"""

from typing import NamedTuple

import numpy as np

from netemu.block.learner import Learner
from netemu.block.medium import Medium
from netemu.block.neighbours import BlockNeighbours
from netemu.block.sampler import Sampler
from netemu.block.scoring import Details, Totals, Window
from netemu.block.spec import BlockSpec, Messages, Saved, prefixed, within
from netemu.block.wire import Wire
from netemu.core.arrays import Array, Samples, batches
from netemu.faults.schedule import Schedule


class Report(NamedTuple):
    """What a block tells of each window. Algorithms go by their position in the scenario."""

    totals: dict[int, Totals]
    recorded: dict[int, Details]
    traffic: dict[int, dict[str, Array]]  # by entry, as (step, 2)
    samples: list[tuple[Samples, Array | None]]  # each batch with its truth, if there is a fusion centre to send it to


class Handover(NamedTuple):
    """What a block keeps to itself until a snapshot is taken."""

    state: Saved
    last: dict[int, Details]
    messages: Messages  # for a live network
    # These two count from the snapshot before.
    samples: Array  # (sensor,)
    traffic: dict[int, dict[str, Array]]  # by entry, as (link or 1, 2)


class Block:
    def __init__(self, spec: BlockSpec, wire: Wire, saved: Saved) -> None:
        self._spec, self._wire = spec, wire
        _keep_freed_memory()
        self._schedule, self._medium = Schedule(spec.faults), Medium(spec)
        self._learners = {
            index: Learner(
                algorithm, spec.problems[index], spec.site, spec.who, self._medium.every_link.receiver, spec.fuse
            )
            for index, algorithm in enumerate(spec.algorithms)
            if not algorithm.centralized
        }
        self._running: dict[int, Learner] = {}
        self._nets = {index: BlockNeighbours(spec, index, self._medium, wire) for index in self._learners}
        # In closed loop each algorithm drives a plant of its own.
        self._samplers = {index: Sampler(spec) for index in (self._learners if spec.source.closed_loop else [0])}
        self._samples = np.zeros(len(spec.site.sensors), np.int64)
        if saved:
            self._restore(saved)

    def advance(self, window: Window) -> Report:
        spec = self._spec
        self._running = {index: learner for index, learner in self._learners.items() if window.is_running(index)}
        for index, learner in self._running.items():
            failed_at = window.failed_at[index, spec.tile]
            learner.begin_window(window, failed_at, spec.diverge_above)
            self._nets[index].traffic.begin_window(window.samples)
            self._nets[index].blank(failed_at <= window.samples.start)
        self._reset_returning(window.samples.start)
        centre = any(kind.centralized and window.is_running(index) for index, kind in enumerate(spec.algorithms))
        with np.errstate(all="ignore"):  # the scoring finds what is not finite, and says where
            drawn = map(self._advance_batch, batches(window.samples.start, window.samples.stop, spec.batch))
            for_centre = [batch for batch in drawn if centre]
        self._wire.end_window(window.samples.stop)
        return Report(
            {index: learner.scorer.totals for index, learner in self._running.items()},
            {index: learner.scorer.recorded for index, learner in self._running.items()},
            {index: self._nets[index].traffic.by_step for index in self._running},
            for_centre,
        )

    def _advance_batch(self, steps: range) -> tuple[Samples, Array | None]:
        closed_loop = self._spec.source.closed_loop
        drawn = {
            index: sampler.draw(steps, self._learners[index].state.estimate if closed_loop else None)
            for index, sampler in self._samplers.items()
        }
        self._samples += drawn[0][0].taken.sum(axis=0)
        self._medium.begin(steps, (links for net in self._nets.values() for links in net.links_in_flight()))
        sampler, unscored = self._samplers[0], self._schedule.halted(steps, len(self._samples), or_lying=True)
        for index, learner in self._running.items():
            halted = sampler.down if self._spec.problems[index].answer_moves else sampler.down_or_asleep
            self._nets[index].begin_batch()
            learner.advance(*drawn.get(index, drawn[0]), self._nets[index], halted, unscored)
            self._nets[index].end_batch()
        return drawn[0]

    def hand_over(self) -> Handover:
        state = prefixed("link/", self._medium.save())
        for index, sampler in self._samplers.items():
            state |= prefixed(f"sensor/plant/{index}/", sampler.save())
        for index, learner in self._learners.items():
            for name, values in learner.save().items():
                state[f"{'link' if name.startswith('link/') else 'sensor'}/{index}/{name}"] = values
            state |= self._nets[index].save()
        handover = Handover(
            state,
            {index: learner.scorer.last for index, learner in self._running.items()},
            {index: self._nets[index].last_messages() for index in self._running},
            self._samples,
            {index: net.traffic.by_link for index, net in self._nets.items()},
        )
        self._samples = np.zeros_like(self._samples)
        for net in self._nets.values():
            net.traffic.by_link = {}
        return handover

    def _restore(self, saved: Saved) -> None:
        self._medium.restore(within(saved, "link/"))
        for index, sampler in self._samplers.items():
            sampler.restore(within(saved, f"sensor/plant/{index}/"))
        for index, learner in self._learners.items():
            learner.restore(within(saved, f"sensor/{index}/") | within(saved, f"link/{index}/"))
            self._nets[index].restore(saved)

    def _reset_returning(self, step: int) -> None:
        """Resets the sensors that return at this step. The clock starts a window wherever a sensor returns reset."""
        if not (returning := self._schedule.resets.get(step)):
            return
        own = np.concatenate([targets.sensors for targets in returning])
        given = np.concatenate([targets.leaving for targets in returning])
        for index, learner in self._learners.items():
            learner.reset(own)
            self._nets[index].restart(own, given)


def _keep_freed_memory() -> None:
    """Once it has freed a block this large, glibc keeps freed memory instead of faulting it in again at each step."""
    np.empty(32_000_000, np.uint8)
