"""What surrounds any study: where it runs, who hears of its progress, and how it is asked to stop."""

import asyncio
import signal
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, TypeVar

from netemu.core.errors import BadInput, counted, suggestion
from netemu.core.observer import SILENT, Observer
from netemu.runtime.engine import Engine, LocalEngine
from netemu.runtime.memory import refuse_oversized
from netemu.scenario.plan import Plan

T = TypeVar("T")
MOST_THREADS = 256


@dataclass(frozen=True)
class Where:
    engine: str = "ray"
    actors: int | str = "auto"
    address: str | None = None

    def __post_init__(self) -> None:
        if self.engine not in ("ray", "local"):
            raise BadInput(f"unknown engine {self.engine!r}; {suggestion(self.engine, ['ray', 'local'])}", "--engine")
        if self.actors not in ("auto", "per-sensor") and not (str(self.actors).isdecimal() and int(self.actors) > 0):
            raise BadInput(f"should be auto, per-sensor or a number from 1 up, not {self.actors!r}", "--actors")
        if self.address is not None and self.engine == "local":
            raise BadInput("needs the ray engine", "--address")

    def start(self, plan: Plan, observer: Observer = SILENT, stopping: Callable[[], bool] = lambda: False) -> Engine:
        actors = int(self.actors) if str(self.actors).isdecimal() else self.actors
        if self.engine == "ray":
            from netemu.runtime.ray_engine import RayEngine

            return RayEngine(plan, actors, self.address, observer, stopping)
        refuse_oversized(plan)
        wanted = actors if isinstance(actors, int) else 1 if actors == "auto" else len(plan.graph)
        if (blocks := min(wanted, len(plan.graph))) > MOST_THREADS:
            raise BadInput(f"the local engine takes at most {MOST_THREADS} blocks", "--actors")
        return LocalEngine(None if actors == "auto" else blocks)

    def describe(self, actors: list[dict[str, Any]]) -> str:
        if self.engine == "local":
            return "in this process" + (f", as {len(actors)} blocks" if len(actors) > 1 else "")
        hosts, most = len({actor["host"] for actor in actors}), max(actor["sensors"] for actor in actors)
        each = "one for each sensor" if most == 1 else f"in blocks of up to {most:,} sensors"
        return f"on {counted(len(actors), 'Ray actor')}, {each}" + (f", over {hosts} hosts" if hosts > 1 else "")


class Stop:
    """A request to stop at the next point where nothing is lost."""

    def __init__(self) -> None:
        self.requested = False
        self.patient = False  # set once there is something to lose
        self.signal: int | None = None

    @contextmanager
    def on_signals(self) -> Iterator[None]:
        """Ctrl-C or SIGTERM makes the request, and a second one does not wait."""

        def handle(number: int, _: object) -> None:
            hurried = self.requested or not self.patient
            self.requested, self.signal = True, number
            if hurried:
                raise KeyboardInterrupt

        main = threading.current_thread() is threading.main_thread()
        numbers = [n for n in (signal.SIGINT, signal.SIGTERM) if main and signal.getsignal(n) is not None]
        before = {number: signal.signal(number, handle) for number in numbers}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)


def blocking(work: Callable[[Stop], T]) -> T:
    """For Python callers, whose own handling of a signal follows once the results so far are saved."""
    stop = Stop()
    with stop.on_signals():
        result = work(stop)
    _warn(result)
    if stop.signal is not None:
        signal.raise_signal(stop.signal)
    return result


async def in_thread(work: Callable[[Stop], T]) -> T:
    """Cancelling saves the results so far, and waits until that is done."""
    stop = Stop()
    task = asyncio.ensure_future(asyncio.to_thread(work, stop))
    try:
        result = await asyncio.shield(task)
    except asyncio.CancelledError:
        stop.requested = True
        with suppress(Exception):
            await task
        raise
    _warn(result)
    return result


def _warn(result: object) -> None:
    for problem in getattr(result, "problems", ()):
        warnings.warn(problem, RuntimeWarning, stacklevel=4)
