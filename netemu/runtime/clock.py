"""The round clock: grants every block a window of steps, waits for all, and records what they report.

Between windows nothing is on the wire, so that is where snapshots are taken, and where a run returns to
when an actor is lost.
"""

import time
from collections.abc import Callable
from typing import NamedTuple, TypeVar

import numpy as np

from netemu.core.errors import RunFailed, counted
from netemu.network.faults.sensors import Crash
from netemu.runtime.centre import Centre
from netemu.runtime.engine import ActorLost, Engine
from netemu.runtime.placement import join
from netemu.runtime.record import Record
from netemu.runtime.scoring import GROUP
from netemu.runtime.spec import Overran, Saved
from netemu.scenario.plan import Plan

# A window is long enough to hide its barrier, short enough to answer Ctrl-C, and bounded in what it reports.
WINDOW_SECONDS = 1.5
REPORT_VALUES = 8_000_000

T = TypeVar("T")


class Snapshot(NamedTuple):
    step: int
    arrays: Saved


START = Snapshot(0, {})


class Clock:
    def __init__(
        self,
        plan: Plan,
        engine: Engine,
        start: Snapshot = START,
        say: Callable[[str], None] = lambda _: None,
        keep_messages: bool = False,
        giving_up: Callable[[], bool] = lambda: False,
    ) -> None:
        self.plan, self.engine, self.last_snapshot = plan, engine, start
        self._say, self._keep_messages, self._giving_up = say, keep_messages, giving_up
        self.recoveries: list[str] = []
        self._loaded = False
        self._pauses: set[int] = set()  # steps at which a window must end
        self._pace = int(np.clip(4_000_000 // np.prod(plan.facts.site.shape), 1, 64))
        self._recovering(lambda: None)

    def advance(self, target: int) -> None:
        """One window toward `target`. After a loss, `step` may be lower than before."""
        self._recovering(lambda: self._window(target))

    def run_to(self, target: int) -> Snapshot:
        while self.step < target:
            self.advance(target)
        return self.snapshot()

    def snapshot(self) -> Snapshot:
        """Of this step, which a loss meanwhile does not change."""
        target = self.step

        def take() -> Snapshot:
            while self.step < target:
                self._window(target)
            blocks = join(self.plan, self.engine.specs, self.engine.call("save"))
            return Snapshot(target, blocks | self._centre.save() | self._record.save())

        if self.last_snapshot.step != target or not self.last_snapshot.arrays:
            self.last_snapshot = self._recovering(take)
        return self.last_snapshot

    def replan(self, plan: Plan) -> None:
        """Goes on from here with other faults."""
        self.snapshot()
        self.plan, self._loaded = plan, False
        self._recovering(lambda: None)

    def _recovering(self, work: Callable[[], T]) -> T:
        while True:
            try:
                if not self._loaded:
                    self._load()
                return work()
            except Overran as error:
                if error.diverged_at in self._pauses:
                    raise
                self._pauses.add(error.diverged_at)
                self._loaded = False
                self.engine.repair()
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
        self.step, saved = self.last_snapshot
        self.engine.load(self.plan, saved, self._keep_messages)
        self._centre = Centre(self.engine.specs[0].rules, self.plan.facts.site.shape, saved)
        self._record, self._loaded = Record(self.plan, saved), True

    def _window(self, target: int) -> None:
        stated = self.plan.scenario.clock.window
        paced = target - self.step if target - self.step < 2 * self._pace else self._pace  # leaving no stub
        length = min(paced if stated == "auto" else stated, self._longest())
        resets = [fault.resets_at or 0 for fault, _ in self.plan.faults if isinstance(fault, Crash)]
        window = range(
            self.step, min(target, self.step + length, *(step for step in (*resets, *self._pauses) if step > self.step))
        )
        began, stopped = time.perf_counter(), frozenset(self._record.failures)
        reports = self.engine.call("advance", window, stopped)
        central = self._centre.advance(window, stopped, self.engine.specs, reports)
        self._record.add(window, self.engine.specs, reports, central)
        self.step = window.stop
        speed = len(window) / (time.perf_counter() - began)
        self._pace = int(np.clip(speed * WINDOW_SECONDS, max(1, self._pace // 2), 16 * self._pace))

    def _longest(self) -> int:
        (sensors, parameters, runs), algorithms = self.plan.facts.site.shape, self.plan.scenario.algorithms
        blocks = self.engine.specs[-1].number + 1
        # Scores by sensor count more: they are handled several times, which is quicker in small pieces.
        values = len(algorithms) * (8 * sensors * -(-runs // GROUP) + blocks * ((parameters + 2) * runs + 14))
        if any(algorithm.centralized for algorithm in algorithms):
            values += sensors * (parameters + 2) * runs
        return max(1, REPORT_VALUES // values)
