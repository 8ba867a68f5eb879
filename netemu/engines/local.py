"""The engine that stays in the calling process."""

import os
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import Any

from netemu.block.block import Block
from netemu.block.spec import Saved
from netemu.block.wire import PeerLost, Wire
from netemu.clock.clock import Clock, Snapshot
from netemu.clock.joining import share
from netemu.clock.placement import cut, for_threads
from netemu.core.arrays import batches
from netemu.core.errors import RunFailed
from netemu.core.machine import cores
from netemu.scenario.plan import Plan
from netemu.transport.threads import SharedBuffer, ThreadWire


class LocalEngine:
    """Runs in the calling process, on a thread for each core.

    Stating `blocks`, or that the runs are to be apart, serves to check that a result does not depend on placement.
    """

    def __init__(self, blocks: int | None = None, threads: int | None = None, runs_apart: bool = False) -> None:
        self._stated, self._threads, self._runs_apart = blocks, threads or cores(), runs_apart
        self._pool = ThreadPoolExecutor(blocks or self._threads, "netemu")
        self._wires: list[Wire] = []

    def load(self, plan: Plan, saved: Saved, keep_messages: bool) -> None:
        runs = plan.scenario.runs
        blocks, tiles = (self._stated, [range(runs)]) if self._stated else for_threads(plan, self._threads)
        if self._runs_apart:
            blocks, tiles = 1, batches(0, runs, 1)
        self.specs = cut(plan, blocks, tiles, keep_messages)
        shared = SharedBuffer(self.specs)
        self._wires = [ThreadWire(spec, shared if blocks > 1 else SharedBuffer([spec])) for spec in self.specs]
        self._blocks = [
            Block(spec, wire, share(saved, spec)) for spec, wire in zip(self.specs, self._wires, strict=True)
        ]

    def call(self, method: str, *arguments: Any) -> list[Any]:
        def work(block: Block, wire: Wire) -> Any:
            try:
                return getattr(block, method)(*arguments)
            except BaseException:
                wire.interrupt()
                raise

        if len(self._blocks) == 1:
            return [work(self._blocks[0], self._wires[0])]
        futures = [self._pool.submit(work, *pair) for pair in zip(self._blocks, self._wires, strict=True)]
        if errors := [error for future in futures if (error := future.exception())]:
            raise min(errors, key=lambda error: isinstance(error, PeerLost))
        return [future.result() for future in futures]

    def repair(self) -> None:
        """A thread cannot be lost."""

    def actors(self) -> list[dict[str, Any]]:
        sizes = list({spec.number: len(spec.site.sensors) for spec in self.specs}.values())
        here = {"host": socket.gethostname(), "pid": os.getpid()}
        return [{**here, "sensors": size} for size in (sizes if self._stated else [sum(sizes)])]

    def close(self) -> None:
        for wire in self._wires:
            wire.interrupt()
        self._pool.shutdown(wait=False, cancel_futures=True)


def whole_run(plan: Plan, threads: int | None = None) -> Snapshot | RunFailed:
    """Returns a sweep's point at its end, or else why it failed."""
    try:
        with closing(LocalEngine(threads=threads)) as engine:
            return Clock(plan, engine).run_to(plan.steps)
    except RunFailed as error:
        return error
