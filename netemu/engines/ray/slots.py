"""Which points of a sweep may start now: no more than there are CPUs and memory for."""

import time
from collections.abc import Iterator
from typing import Any, NamedTuple

import ray

from netemu.core.errors import RunFailed
from netemu.core.machine import cores, free_memory
from netemu.engines.ray.claim import Claim, Patience, free_resources, one_cpu
from netemu.engines.ray.demand import Size
from netemu.engines.ray.nodes import TICK_SECONDS, Node, listed_nodes, shunned, unready_nodes

TURN_SECONDS = 10  # After this long, a slot goes back to the cluster between points, so that other jobs get a turn.
FEWEST_ASKED = 4  # At least this many slots are asked for ahead, which makes a small cluster grow.

Starts = Iterator[tuple[int, dict[str, Any]]]  # a point, and the options of its task


class OwnSlots:
    """The slots of an embedded Ray, which has this machine to itself. `needs` has each point's memory."""

    def __init__(self, needs: dict[int, int]) -> None:
        self._needs, self._memory = needs, free_memory()
        self._most = 2 * cores()  # so each CPU has its next point queued
        self._busy: dict[int, int] = {}

    def fill(self, todo: list[int]) -> Starts:
        """Takes the points that it starts out of `todo`."""
        while todo and len(self._busy) < self._most:
            if self._busy and sum(self._busy.values()) + self._needs[todo[0]] > self._memory:
                return
            number = todo.pop(0)
            self._busy[number] = self._needs[number]
            yield number, {"num_cpus": 1}

    def vacate(self, number: int, lost: bool) -> None:
        del self._busy[number]

    def close(self) -> None:
        """It holds nothing of Ray's."""


class Slot(NamedTuple):
    claim: Claim
    node: Node
    since: float


class ClusterSlots:
    """The slots of a shared cluster. Each is a claim on a CPU and one point's memory."""

    def __init__(self, needs: dict[int, int], patience: Patience) -> None:
        self._needs, self._patience = needs, patience
        self._ahead = max(FEWEST_ASKED, int(free_resources().cpus))
        self._asked: list[Claim] = []
        self._idle: list[Slot] = []
        self._busy: dict[int, Slot] = {}
        self._ready: set[Node] = set()
        self._silent: set[Node] = set()

    def fill(self, todo: list[int]) -> Starts:
        """Takes the points that it starts out of `todo`."""
        self._collect()
        while self._idle:
            slot = self._idle.pop()
            number = next((n for n in todo if self._needs[n] <= slot.claim.sizes[0].memory), None)
            if number is None or slot.node not in self._ready:
                slot.claim.release()
                continue
            todo.remove(number)
            self._busy[number] = slot
            yield number, {"num_cpus": 0, "scheduling_strategy": slot.node.here}
        self._ask(todo)
        if self._busy:
            self._patience.reset()
        else:
            self._patience.wait_on(self._asked[0].sizes[0])

    def vacate(self, number: int, lost: bool) -> None:
        slot = self._busy.pop(number)
        if lost or time.monotonic() - slot.since > TURN_SECONDS:
            slot.claim.release()
        else:
            self._idle.append(slot)
        self._patience.reset()

    def close(self) -> None:
        for claim in *self._asked, *(slot.claim for slot in (*self._idle, *self._busy.values())):
            claim.release()

    def _ask(self, todo: list[int]) -> None:
        while len(self._asked) > len(todo):
            self._asked.pop().release()
        if wanted := todo[len(self._asked) : max(self._ahead, len(self._busy))]:
            cpus, avoided = one_cpu(), shunned(self._silent)
            for number in wanted:
                self._asked.append(Claim([Size(cpus, self._needs[number])], shunned=avoided))

    def _collect(self) -> None:
        """Turns the claims that were granted into slots, and prepares nodes that are new to it."""
        if not self._asked:
            return
        asked = {claim.granted: claim for claim in self._asked}
        timeout = 0 if self._busy or self._idle else TICK_SECONDS
        for answer in ray.wait(list(asked), num_returns=len(asked), timeout=timeout)[0]:
            nodes = asked[answer].nodes()
            self._asked.remove(claim := asked[answer])
            if nodes:
                self._idle.append(Slot(claim, nodes[0], time.monotonic()))
            else:
                claim.release()
        if new := {slot.node for slot in self._idle} - self._ready:
            silent = unready_nodes(new, self._patience.stopping)
            self._ready |= new - silent
            self._silent |= silent
            for node in sorted(silent.intersection(listed_nodes())):
                if not self._ready:
                    raise RunFailed(node.no_answer)
                self._patience.observer.say(f"The sweep continues without one node, as {node.no_answer}.")
