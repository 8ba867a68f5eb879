"""The first process of the embedded Ray. However the driver ends, this ends the rest and removes their folder."""

import ctypes
import math
import os
import select
import shutil
import signal
import sys
import time
import traceback
from collections.abc import Callable
from contextlib import suppress

PR_SET_PDEATHSIG, PR_SET_CHILD_SUBREAPER = 1, 36  # from linux/prctl.h
WATCH_SECONDS = 0.25
DYING_SECONDS = 0.01


def supervise(folder: str, driver: int) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1)  # an orphan stays among our descendants
    asked_to_end: list[int] = []
    signal.signal(signal.SIGTERM, lambda number, _: asked_to_end.append(number))
    os.mkdir(folder, 0o700)  # Ray's own folders are open to all
    try:
        fork_bound(lambda: _run_head(folder))
        close_output()
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # no child is left a zombie
        deadline = math.inf
        # The pipe alone would not tell of the driver's death, as a fork of the driver holds it open too.
        while os.getppid() == driver and not asked_to_end and time.monotonic() < deadline:
            if select.select([sys.stdin], [], [], WATCH_SECONDS)[0]:
                # Each order says in how many seconds to end, and the end of the orders means now.
                orders = os.read(sys.stdin.fileno(), select.PIPE_BUF).split() or [b"0"]
                deadline = time.monotonic() + float(orders[-1])
    finally:
        _kill_descendants()
        shutil.rmtree(folder, ignore_errors=True)


def fork_bound(work: Callable[[], object]) -> None:
    """Does the work in a child, which on Linux cannot outlive this process."""
    parent = os.getpid()
    if os.fork():
        return
    try:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        if sys.platform == "linux":
            ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
        if os.getppid() == parent:
            work()
    except Exception:
        traceback.print_exc()
    finally:
        os._exit(1)


def close_output() -> None:
    """The driver reads our output until all have closed it, which is how it knows that they are ready."""
    for stream in sys.stdout, sys.stderr:
        stream.flush()
        with open(os.devnull, "w") as nowhere:
            os.dup2(nowhere.fileno(), stream.fileno())


def _run_head(folder: str) -> None:
    with open(os.devnull) as nothing:
        os.dup2(nothing.fileno(), sys.stdin.fileno())
    from netemu.engines.ray.start.head import run_head

    run_head(folder)


def _kill_descendants() -> None:
    import psutil

    # One of them may have forked since the list was made.
    while descendants := psutil.Process().children(recursive=True):
        for process in descendants:
            with suppress(psutil.Error):
                process.kill()
        with suppress(ChildProcessError):
            os.waitpid(-1, os.WNOHANG)
        time.sleep(DYING_SECONDS)


if __name__ == "__main__":
    supervise(sys.argv[1], int(sys.argv[2]))
    os._exit(0)  # the driver is waiting, and there is nothing to tidy
