"""How many actors a run takes, and what to ask a cluster for so that each node holds its share."""

import heapq
import math
from collections.abc import Iterator
from typing import NamedTuple

from netemu.clock.memory import ACTOR_BYTES, EMBEDDED_ACTOR_BYTES, gigabytes
from netemu.core.wording import counted

# `auto` gives each sensor an actor up to this many. The embedded Ray starts them faster, but each worker's timers take
# about 0.3% of a core even when it is idle.
MOST_PER_SENSOR = 64
EMBEDDED_PER_CORE, MOST_EMBEDDED = 50, 250
BLOCK_BYTES = 1_000_000_000  # A node of unknown size is taken to have room for a block with this much data.
CPU_STEPS = 10_000  # Ray counts a CPU in this many parts


class Size(NamedTuple):
    cpus: float
    memory: float


class Bundle(NamedTuple):
    """Some actors that must share a node, and what they take of it."""

    actors: int
    size: Size


class Demand(NamedTuple):
    sensors: int
    data: int  # bytes, of all blocks together
    actors: int | str  # as the user put it
    actor_bytes: int = ACTOR_BYTES
    most_per_sensor: int = MOST_PER_SENSOR

    @classmethod
    def embedded(cls, sensors: int, data: int, actors: int | str, cores: int) -> "Demand":
        workers_are_forked = EMBEDDED_ACTOR_BYTES < ACTOR_BYTES
        forked = min(MOST_EMBEDDED, EMBEDDED_PER_CORE * cores) if workers_are_forked else 0
        return cls(sensors, data, actors, EMBEDDED_ACTOR_BYTES, max(MOST_PER_SENSOR, forked))

    def memory(self, count: int) -> int:
        return self.data + count * self.actor_bytes

    def fitting(self, memory: float) -> int:
        """Returns how many actors this much memory holds."""
        return int(memory - self.data) // self.actor_bytes

    def counts(self, free: Size) -> list[int]:
        """Returns the numbers of actors that would do, best first."""
        if self.actors != "auto":
            return [self.sensors if isinstance(self.actors, str) else min(self.actors, self.sensors)]
        blocks = max(1, min(int(free.cpus), self.fitting(free.memory), self.sensors))
        one_each = self.sensors <= min(self.most_per_sensor, self.fitting(free.memory))
        return [self.sensors, blocks] if one_each else [blocks]

    def too_much(self, count: int, where: str, memory: float) -> str:
        need = f"{counted(count, 'actor')} would need about {gigabytes(self.memory(count))}"
        fitting = self.fitting(memory)
        remedy = f"Use --actors {fitting} or fewer" if fitting > 0 else "Use fewer runs, or add nodes"
        return f"{need} of memory, and {where} has {gigabytes(memory)} free. {remedy}"

    def offers(self, nodes: list[Size], free: Size) -> Iterator[list[Bundle]]:
        """Yields ways to run on whole CPUs, best first. Ray tells only how much is free in all, so any may fail."""
        cpus = min(int(free.cpus), self.sensors)
        while cpus:
            for count in dict.fromkeys(self.counts(Size(cpus, free.memory))):
                if self.memory(count) <= free.memory and (bundles := self._spread(count, _roomiest(nodes, cpus))):
                    yield bundles
            cpus //= 2

    def least(self, cpus: float) -> tuple[int, Bundle]:
        """Returns what to wait for: bundles of one actor, which fit nodes of any size and share `cpus`."""
        fewest = min(self.sensors, max(1, math.ceil(self.data / BLOCK_BYTES)))
        count = fewest if self.actors == "auto" else self.counts(Size(0, 0))[0]
        return count, Bundle(1, Size(int(cpus * CPU_STEPS / count) / CPU_STEPS, self.memory(count) // count))

    def _spread(self, count: int, nodes: list[Size]) -> list[Bundle]:
        """Deals actors out by the nodes' CPUs, as far as their memory allows. Returns none if they cannot hold all."""
        each, taken = self.memory(count) // count, [0] * len(nodes)
        loads = sorted((1 / node.cpus, index) for index, node in enumerate(nodes))
        while loads and count:
            _, index = heapq.heappop(loads)
            if (taken[index] + 1) * each <= nodes[index].memory:
                taken[index], count = taken[index] + 1, count - 1
                heapq.heappush(loads, ((taken[index] + 1) / nodes[index].cpus, index))
        bundles = []
        for node, actors in zip(nodes, taken, strict=True):
            cpus = min(actors, int(node.cpus))
            shares = [(actors + cpu) // cpus for cpu in range(cpus)]
            bundles += [Bundle(share, Size(1, share * each)) for share in shares]
        return [] if count else bundles


def _roomiest(nodes: list[Size], cpus: int) -> list[Size]:
    """Picks `cpus` whole CPUs, starting with the nodes that have the most memory for each CPU."""
    chosen = []
    for node in sorted(nodes, key=lambda node: -node.memory / node.cpus):
        if taken := min(cpus, int(node.cpus)):
            chosen.append(Size(taken, node.memory))
            cpus -= taken
    return chosen


def total(sizes: list[Size]) -> Size:
    return Size(round(sum(size.cpus for size in sizes), 2), sum(size.memory for size in sizes))
