"""The round clock: grants every block a window of steps, waits for all, and records what they report.

Between windows nothing is on the wire, so that is where snapshots are taken. A run goes back to the last one
when an actor is lost, and when a window turns out to hold a divergence: a block cannot know that a run has
diverged in another block, so the window is repeated with that run left out from the right step on.
"""

import bisect
import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from netemu.block.scoring import GROUP, STEP, Window
from netemu.block.spec import CodeFailed, Messages, Saved
from netemu.clock.centre import Centre
from netemu.clock.engine import ActorLost, Engine
from netemu.clock.joining import join, join_messages
from netemu.clock.record import Record, Recorder
from netemu.core.arrays import Array
from netemu.core.errors import RunFailed
from netemu.core.wording import counted
from netemu.faults.schedule import Schedule
from netemu.scenario.plan import Plan

# A window is long enough to hide its barrier, short enough to answer Ctrl-C, and bounded in what it reports.
WINDOW_SECONDS = 1.5
REPORT_VALUES = 4_000_000
# A barrier costs more with more blocks. So beyond a few, a window may report more, up to this many times as much.
FEW_BLOCKS, MOST_REPORTS = 8, 4
FIRST_WINDOW_VALUES, FIRST_WINDOW_STEPS = 4_000_000, 64  # at most, as the pace is not known yet
FORESIGHT = 4  # Steps are recorded as in a run this many times as long as it is so far.


class Snapshot(NamedTuple):
    """All that a run needs to go on from a step, on any engine."""

    step: int
    state: Saved
    record: Record
    messages: Messages = {}  # noqa: RUF012  # the last step's, on a live network

    @classmethod
    def at_start(cls, plan: Plan) -> "Snapshot":
        return cls(0, {}, Record.blank(plan))

    def estimates(self, plan: Plan) -> Array:
        """Returns the estimates as (algorithm, run, sensor, parameter), with NaN for a run that has failed."""
        sensors, parameters, runs = plan.shape
        values = np.empty((len(plan.scenario.algorithms), runs, sensors, parameters))
        for index, algorithm in enumerate(plan.scenario.algorithms):
            holder = "centre" if algorithm.centralized else "sensor"
            values[index] = self.state[f"{holder}/{index}/state/estimate"].transpose(2, 0, 1)
        values[self.record.failed] = np.nan
        return values


class Clock:
    def __init__(
        self,
        plan: Plan,
        engine: Engine,
        start: Snapshot | None = None,
        say: Callable[[str], None] = lambda _: None,
        keep_messages: bool = False,
        giving_up: Callable[[], bool] = lambda: False,
    ) -> None:
        self.plan, self.engine, self.last_snapshot = plan, engine, start or Snapshot.at_start(plan)
        self._say, self._keep_messages, self._giving_up = say, keep_messages, giving_up
        self.recoveries: list[str] = []
        self._pace = int(np.clip(FIRST_WINDOW_VALUES // np.prod(plan.shape), 1, FIRST_WINDOW_STEPS))
        self._adopt(plan)

    def run_to(
        self, target: int, stopping: Callable[[], bool] = lambda: False, after_window: Callable[[], None] = lambda: None
    ) -> Snapshot:
        """Steps to `target`, or until it is to stop. Every study goes through this one loop."""
        while self.step < target and not stopping():
            self._recovering(lambda: self._window(target))
            after_window()
        return self.snapshot()

    def snapshot(self) -> Snapshot:
        """Returns the snapshot of this step, which the loss of an actor meanwhile does not change."""
        target = self.step
        self._recovering(lambda: self._snapshot_at(target))
        return self.last_snapshot

    def replan(self, plan: Plan) -> None:
        """Goes on from here with other faults."""
        self.snapshot()
        self._adopt(plan)

    def _adopt(self, plan: Plan) -> None:
        self.plan, self._loaded = plan, False
        self._pauses = sorted(Schedule(plan.faults).resets)  # steps at which a window must end
        self._failed_at = self.last_snapshot.record.failures[..., STEP]  # as far as it is known
        self._recovering(lambda: None)

    def _recovering(self, work: Callable[[], None]) -> None:
        while True:
            try:
                if not self._loaded:
                    self._load()
                return work()
            except CodeFailed as error:
                # The code may only have choked on a run that had diverged. A window that ends just before will tell.
                if not self._loaded or error.step <= self.step or error.step in self._pauses:
                    raise
                bisect.insort(self._pauses, error.step)
            except ActorLost as loss:
                allowed, back = self.plan.scenario.recovery.restarts, self.last_snapshot.step
                if self._giving_up():
                    raise
                if len(self.recoveries) >= allowed:
                    raise RunFailed(f"{loss}, and recovery.restarts allows {counted(allowed, 'restart')}") from None
                self.recoveries.append(f"{str(loss)[0].upper()}{str(loss)[1:]}. Recovered from step {back:,}.")
                self._say(self.recoveries[-1])
            self._loaded = False
            self.engine.repair()

    def _load(self) -> None:
        self.step, state, record, _ = self.last_snapshot
        self.engine.load(self.plan, state, self._keep_messages)
        self._centre = Centre(self.plan, self.engine.specs, state)
        self._recorder, self._loaded = Recorder(self.plan, self.engine.specs, record), True

    def _snapshot_at(self, target: int) -> None:
        while self.step < target:
            self._window(target)
        if self.last_snapshot.step != target or not self.last_snapshot.state:
            specs, handovers = self.engine.specs, self.engine.call("hand_over")
            centre = self._centre.hand_over()
            state = join(self.plan, specs, [handover.state for handover in handovers]) | centre.state
            messages = join_messages(self.plan, specs, [handover.messages for handover in handovers])
            self.last_snapshot = Snapshot(target, state, self._recorder.close([*handovers, centre]), messages)

    def _window(self, target: int) -> None:
        samples = range(self.step, self._end_of_window(target))
        window, began = Window(samples, self._stride(samples.stop, target), self._failed_at), time.perf_counter()
        reports = self.engine.call("advance", window)
        reports.append(self._centre.advance(window, reports))
        failures = self._recorder.failures_with(reports)
        self._failed_at = np.minimum(window.failed_at, failures[..., STEP])
        # Where all of an algorithm's runs end at once, no average is left for them to spoil.
        if ((self._failed_at < window.failed_at) & (self._failed_at < self._failed_at.max(axis=1)[:, None])).any():
            self._loaded = False
            self._load()
            self._snapshot_at(samples.stop)  # so that the next divergence does not go back as far
            return
        self._recorder.add(window.steps, window.stride, reports, failures)
        self.step = samples.stop
        speed = len(samples) / (time.perf_counter() - began)
        self._pace = int(np.clip(speed * WINDOW_SECONDS, max(1, self._pace // 2), 16 * self._pace))

    def _stride(self, done: int, target: int) -> int:
        """Leaves out the steps that would soon be thinned away. A run that is stopped early still has many left."""
        return self._recorder.stride(min(target, FORESIGHT * done))

    def _end_of_window(self, target: int) -> int:
        stated, left = self.plan.scenario.clock.window, target - self.step
        paced = left if left < 2 * self._pace else self._pace  # which leaves no stub
        length = min(left, paced if stated == "auto" else stated, self._longest_window(target))
        following = bisect.bisect_right(self._pauses, self.step)
        return min([self.step + length, *self._pauses[following : following + 1]])

    def _longest_window(self, target: int) -> int:
        """Returns how many steps the blocks may report at once."""
        plan, blocks = self.plan, self.engine.specs[-1].number + 1
        (sensors, parameters, runs), algorithms = plan.shape, plan.scenario.algorithms
        totals = blocks * (runs * (1 + 2 * len(plan.scores)) + 2 * (2 + len(plan.causes)))
        details = len(plan.scores) * sensors * -(-runs // GROUP) + blocks * (parameters + 1) * runs
        each_step = len(algorithms) * (totals + details / self._stride(self.step + 1, target))
        if any(algorithm.centralized for algorithm in algorithms):
            each_step += sensors * (parameters + 2) * runs
        return max(1, int(REPORT_VALUES * np.clip(blocks / FEW_BLOCKS, 1, MOST_REPORTS) / each_step))
