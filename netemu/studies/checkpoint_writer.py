"""When a run writes its checkpoints."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Self

from netemu.clock import checkpoint
from netemu.clock.clock import Snapshot
from netemu.core.errors import RunFailed
from netemu.scenario.plan import Plan

# The wait between two checkpoints is at least this many times as long as it took to write one.
CHECKPOINT_RATIO = 40


class CheckpointWriter:
    """Writes checkpoints, spaced by time. If the run fails, it adds to the error where the last one is."""

    def __init__(self, folder: Path, plan: Plan, start: Snapshot) -> None:
        self._folder, self._plan, self.start, self._step = folder, plan, start, start.step
        self._spacing = plan.scenario.recovery.checkpoint_seconds
        self._due: float | None = None
        self.seconds = 0.0  # This is the time spent on checkpoints so far.

    def __enter__(self) -> Self:
        self.write(self.start)  # A folder that cannot be written to fails now, and not after hours.
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        if not self._step:  # There is nothing to keep, and an empty folder can be used again.
            (self._folder / checkpoint.FILE).unlink(missing_ok=True)
        elif isinstance(error, RunFailed):
            kept = f"The checkpoint at step {self._step:,} is kept. To continue, add --out {self._folder} --resume."
            raise RunFailed(f"{error}\n{kept}") from error.__cause__

    def write_if_due(self, take: Callable[[], Snapshot]) -> None:
        now = time.perf_counter()
        self._due = self._due or now + self._spacing
        if now >= self._due:
            self.write(take())
            cost = time.perf_counter() - now
            self.seconds += cost
            wait = max(self._spacing, CHECKPOINT_RATIO * cost) if self._spacing else 0
            self._due = now + cost + wait

    def write(self, snapshot: Snapshot) -> None:
        checkpoint.write_checkpoint(self._folder, self._plan, snapshot)
        self._step = snapshot.step
