"""The Ray that a run uses: the caller's, a cluster's, or an embedded one. Runs in one process share it."""

import math
import os
import threading
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager, suppress
from typing import ClassVar

import ray

from netemu.core.errors import BadInput, RunFailed
from netemu.engines.ray.start.attached import attached, unreachable
from netemu.engines.ray.start.launch import STOP_SECONDS, job_address, not_started, take_launch
from netemu.engines.ray.start.shadows import refuse_shadows

JOIN_SECONDS = 25
NO_FORKS = (
    "Ray cannot run in a fork of a process that has used it; start such a process with multiprocessing's spawn or "
    "forkserver method"
)


class _Connection(threading.Thread):
    """Holds Ray open, on a thread of its own: there `ray.init` leaves signals alone, and can be given up on."""

    current: ClassVar["_Connection | None"] = None
    lock: ClassVar = threading.Lock()
    made_in: ClassVar[int | None] = None  # the process that has run Ray

    def __init__(self, address: str | None) -> None:
        super().__init__(name="netemu-ray", daemon=True)
        self.address, self.users = address, 0
        self._launch = None if address else take_launch()
        self._joining, self._released = threading.Event(), threading.Event()
        self._joined: Future[None] = Future()
        self._stuck = False

    def run(self) -> None:
        try:
            with ExitStack() as stack:
                self._join(stack)
                self._joined.set_result(None)
                self._released.wait()
        except Exception as error:
            if not self._joined.done():
                self._joined.set_exception(error)
            self._joining.set()

    def _join(self, stack: ExitStack) -> None:
        if self._launch is None:
            self._joining.set()
            stack.enter_context(attached(str(self.address)))
            return
        from netemu.engines.ray.start.embedded import joined

        address = self._launch.address(self._released)
        # Ray holds Python's lock while it waits for the raylet, and then only another process can end the wait.
        self._launch.end_in(2 * JOIN_SECONDS)
        self._joining.set()
        stack.enter_context(joined(address, self._launch.variables))
        self._launch.end_in(math.inf)

    def wait_until_joined(self) -> None:
        self._joining.wait()  # the launch has its own deadline
        try:
            self._joined.result(JOIN_SECONDS)
        except (RunFailed, BadInput):
            raise
        except Exception as error:
            self._stuck = not self._joined.done()
            reason = f"no answer in {JOIN_SECONDS} s" if self._stuck else error
            if self.address:
                raise unreachable(self.address, reason) from None
            raise not_started(f"{reason}. {NO_FORKS}" if self._stuck else reason) from None

    def close(self) -> None:
        self._released.set()
        try:
            # An embedded Ray must outlive a `ray.init` that is under way, or Ray would end this process.
            if not self._stuck and (self._launch or self._joined.done()):
                self.join(STOP_SECONDS)
        finally:
            if self._launch:
                self._launch.release()


def _refuse_silent_ray() -> None:
    """Raises if Ray does not answer. In a fork made before netemu was imported, Ray only seems to be running."""

    def ask() -> None:
        with suppress(Exception):  # an error is an answer, and the run will report it
            ray.nodes()

    (asking := threading.Thread(target=ask, daemon=True)).start()
    asking.join(JOIN_SECONDS)
    if asking.is_alive():
        raise RunFailed(f"this process's Ray gave no answer in {JOIN_SECONDS} s. {NO_FORKS}")


def _after_fork() -> None:
    _Connection.lock = threading.Lock()  # another thread may have held it
    if ray.is_initialized():
        _Connection.made_in = _Connection.made_in or os.getppid()


os.register_at_fork(after_in_child=_after_fork)


@contextmanager
def ray_session(address: str | None) -> Iterator[bool]:
    """Yields whether the Ray is embedded."""
    if _Connection.made_in not in (None, os.getpid()):
        raise RunFailed(NO_FORKS)
    _Connection.made_in = os.getpid()
    address = address or job_address()
    with _Connection.lock:
        connection = _Connection.current
        if connection is None and not ray.is_initialized():
            connection = _Connection.current = _Connection(address)
            connection.start()
        elif address not in (None, "auto", connection.address if connection else ray.get_runtime_context().gcs_address):
            raise BadInput(f"this process already uses another Ray, so it cannot attach to {address}", "address")
        if connection:
            connection.users += 1
    if connection is None:
        _refuse_silent_ray()
        refuse_shadows()
        yield False
        return
    try:
        connection.wait_until_joined()
        yield connection.address is None
    finally:
        with _Connection.lock:
            connection.users -= 1
            if not connection.users:
                _Connection.current = None
                connection.close()
