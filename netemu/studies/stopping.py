"""How a study is asked to stop, and how it is called from Python."""

import asyncio
import signal
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TypeVar

T = TypeVar("T")


class Stop:
    """A request to stop at the next point where nothing is lost."""

    def __init__(self) -> None:
        self.requested = False
        self.patient = False  # A study sets this once it has steps to save. Until then, a signal ends it at once.
        self.signal: int | None = None

    def __call__(self) -> bool:
        return self.requested

    @contextmanager
    def on_signals(self) -> Iterator[None]:
        """Lets Ctrl-C or SIGTERM make the request. A second one does not wait."""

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
    """Does the work for a Python caller. A signal is passed on to the caller once the results so far are saved."""
    stop = Stop()
    with stop.on_signals():
        result = work(stop)
    _warn(result)
    if stop.signal is not None:
        signal.raise_signal(stop.signal)
    return result


async def in_thread(work: Callable[[Stop], T]) -> T:
    """Does the work in a thread. Cancelling saves the results so far, and waits until that is done."""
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
    """Tells a Python caller what the command would print: what the theory does not cover, and what went wrong."""
    summary = getattr(result, "summary", {})
    for text in *summary.get("warnings", ()), *summary.get("problems", ()):
        warnings.warn(text, RuntimeWarning, stacklevel=4)
