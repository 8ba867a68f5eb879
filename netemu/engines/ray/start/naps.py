"""Keeps a worker's main thread asleep while its actor works.

Ray wakes that thread 100 times a second to look for signals, and has no setting for it. Each time it takes Python's
lock, and in a crowd of actors that leaves little time for steps. Here it finds a signal, whose handler sleeps.
As the thread also hands out calls, it sleeps only in naps, and not once the work is done.
"""

import _thread
import signal
from concurrent.futures import Future, wait
from typing import Any, TypeVar

T = TypeVar("T")
NAP_SIGNAL = signal.SIGUSR2
NAP_SECONDS = 0.4
AWAKE_SECONDS = 0.02  # two of Ray's looks
_awaited: list[Future[Any]] = []


def allow_naps() -> None:
    """For the main thread of a worker that is ours alone."""
    signal.signal(NAP_SIGNAL, _nap)


def result_with_naps(work: Future[T]) -> T:
    if signal.getsignal(NAP_SIGNAL) is _nap:
        _awaited.append(work)
        while not wait([work], AWAKE_SECONDS).done:
            _thread.interrupt_main(NAP_SIGNAL)
            wait([work], NAP_SECONDS)
        _awaited.remove(work)
    return work.result()


def _nap(*_: object) -> None:
    wait(_awaited[:1], NAP_SECONDS)
