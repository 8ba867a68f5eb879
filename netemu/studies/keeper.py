"""When a run writes its checkpoints."""

import time
from collections.abc import Callable
from pathlib import Path

from netemu.runtime import checkpoint
from netemu.runtime.clock import Snapshot
from netemu.scenario.plan import Plan

# Steps get at least this many times the time that checkpoints take.
CHECKPOINT_RATIO = 40


class Keeper:
    """Writes checkpoints, spaced by time."""

    def __init__(self, folder: Path, plan: Plan, start: Snapshot) -> None:
        self._folder, self._plan, self.start, self.step = folder, plan, start, start.step
        self._seconds = plan.scenario.recovery.checkpoint_seconds
        self._due: float | None = None
        self.spent = 0.0
        self.keep(start)  # a folder that cannot be written shows now, and not hours in

    def keep_if_due(self, take: Callable[[], Snapshot]) -> None:
        now = time.perf_counter()
        self._due = self._due or now + self._seconds
        if now >= self._due:
            self.keep(take())
            cost = time.perf_counter() - now
            self.spent += cost
            self._due = now + cost + (self._seconds and max(self._seconds, CHECKPOINT_RATIO * cost))

    def keep(self, snapshot: Snapshot) -> None:
        checkpoint.write_checkpoint(self._folder, self._plan, snapshot)
        self.step = snapshot.step
