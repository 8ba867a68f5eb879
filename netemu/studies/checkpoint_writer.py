"""When a run writes its checkpoints."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Self

from netemu.clock import checkpoint
from netemu.clock.clock import Snapshot
from netemu.core.errors import RunFailed
from netemu.scenario.plan import Plan

# Steps get at least this many times the time that checkpoints take.
CHECKPOINT_RATIO = 40


class CheckpointWriter:
    """Writes checkpoints, spaced by time. If the run fails, it adds to the error where the last one is."""

    def __init__(self, folder: Path, plan: Plan, start: Snapshot) -> None:
        self._folder, self._plan, self.start, self._step = folder, plan, start, start.step
        self._spacing = plan.scenario.recovery.checkpoint_seconds
        self._due: float | None = None
        self.seconds = 0.0  # spent on them so far

    def __enter__(self) -> Self:
        self.write(self.start)  # a folder that cannot be written shows now, and not hours in
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        if not self._step:  # there is nothing to keep, and the folder can be used again
            (self._folder / checkpoint.FILE).unlink(missing_ok=True)
        elif isinstance(error, RunFailed):
            kept = f"The checkpoint at step {self._step:,} is in {self._folder}, for --resume."
            raise RunFailed(f"{error}\n{kept}") from error.__cause__

    def write_if_due(self, take: Callable[[], Snapshot]) -> None:
        now = time.perf_counter()
        self._due = self._due or now + self._spacing
        if now >= self._due:
            self.write(take())
            cost = time.perf_counter() - now
            self.seconds += cost
            self._due = now + cost + (self._spacing and max(self._spacing, CHECKPOINT_RATIO * cost))

    def write(self, snapshot: Snapshot) -> None:
        checkpoint.write_checkpoint(self._folder, self._plan, snapshot)
        self._step = snapshot.step
