"""What runs in each Ray actor. Errors are returned and not raised, so that Ray does not wrap them."""

import gc
import os
import pickle
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, NamedTuple

import ray

from netemu.block.block import Block
from netemu.block.spec import BlockSpec, Saved
from netemu.core.compiled import compile_all
from netemu.core.errors import RunFailed
from netemu.engines.ray.start.naps import result_with_naps
from netemu.readers.code import Code, users_traceback
from netemu.transport.listener import PeerListener
from netemu.transport.sockets import SocketWire


class Address(NamedTuple):
    host: str
    port: int
    pid: int


class BlockActor:
    """One thread works, and another answers `pulse` and `interrupt` meanwhile."""

    def __init__(self) -> None:
        gc.set_threshold(100_000)  # Loading the kernels makes many objects and little garbage.
        self._worker = ThreadPoolExecutor(1)
        self._listener: PeerListener | None = None
        self._wire: SocketWire | None = None
        self._who = "an actor"

    def open(self) -> Address | RunFailed:
        def listen() -> Address:
            _drop_niceness()
            self._listener = self._listener or PeerListener(ray.util.get_node_ip_address())
            return Address(*self._listener.address, os.getpid())

        return self._guarded(listen)

    def load(self, codes: list[Code], parcel: bytes, secret: bytes) -> RunFailed | None:
        """Takes its block, which comes pickled as it can be unpickled only after the user's code is loaded."""

        def unpack() -> None:
            assert self._listener
            if self._wire:
                self._wire.close()
            for code in codes:
                code.load()
            self._spec: BlockSpec
            self._saved: Saved
            self._spec, self._saved = pickle.loads(parcel)
            self._who = self._spec.who
            compile_all()
            self._listener.expect(secret, self._spec.number, [peer.block for peer in self._spec.peers])

        return self._guarded(unpack)

    def connect(self, neighbours: dict[int, tuple[str, int]], seat: int, crowd: int) -> RunFailed | None:
        """Connects to its neighbours. It is number `seat` of the `crowd` of actors on its node."""

        def wire_up() -> None:
            assert self._listener
            _pin_to_core(seat, crowd)
            self._wire = SocketWire(self._spec, self._listener.connect(neighbours))
            self._block, self._saved = Block(self._spec, self._wire, self._saved), {}

        return self._guarded(wire_up)

    def call(self, method: str, *arguments: Any) -> Any:
        return self._guarded(lambda: getattr(self._block, method)(*arguments))

    def pulse(self) -> int | None:
        """How many reads it has made if it is waiting for a neighbour, and None if it is at work."""
        return self._wire.reads if self._wire else None

    def interrupt(self) -> None:
        if self._wire:
            self._wire.interrupt()

    def _guarded(self, work: Callable[[], Any]) -> Any:
        def attempt() -> Any:
            try:
                return work()
            except Exception as error:
                self.interrupt()  # Otherwise the neighbours would wait for ever.
                return error if isinstance(error, RunFailed) else RunFailed(f"{self._who}:\n{users_traceback(error)}")

        return result_with_naps(self._worker.submit(attempt))


def _pin_to_core(seat: int, crowd: int) -> None:
    """Where many actors share each core, neighbours keep to one core and do not preempt each other."""
    if sys.platform == "linux":
        cores = sorted(os.sched_getaffinity(os.getpid()))
        crowded = crowd >= 4 * len(cores)
        with suppress(OSError):  # a container may forbid it
            os.sched_setaffinity(0, [cores[seat * len(cores) // crowd]] if crowded else cores)
            os.sched_setscheduler(0, os.SCHED_BATCH if crowded else os.SCHED_OTHER, os.sched_param(0))


def _drop_niceness() -> None:
    """A cluster runs its workers at nice 15, where any busy program starves them. Only a privileged one can undo it."""
    with suppress(OSError):
        os.setpriority(os.PRIO_PROCESS, 0, os.getpriority(os.PRIO_PROCESS, os.getppid()))
