"""Asking a cluster for CPUs and memory, and waiting for them."""

import time
from collections.abc import Callable, Collection
from dataclasses import dataclass

import ray
from ray.util.placement_group import placement_group, placement_group_table, remove_placement_group

from netemu.clock.memory import gigabytes
from netemu.core.errors import RunFailed
from netemu.core.observer import Observer
from netemu.engines.ray.demand import Size, total
from netemu.engines.ray.nodes import Node, listed_nodes

ANSWER_SECONDS = 5  # for Ray to say yes or no to a claim
ANSWER_POLL_SECONDS = 0.02
QUIET_SECONDS = 2  # a shorter wait is not worth a line


class Claim:
    """A placement group. Ray grants all of it or none, grows the cluster for it, and frees it if we die.

    It only reserves the resources. The work is sent straight to its nodes, and asks for no resources itself. So the
    work fails when a node dies, whereas work inside the group would wait without a word.
    """

    def __init__(self, sizes: list[Size], only: Collection[Node] = (), shunned: Collection[Node] = ()) -> None:
        self.sizes = sizes
        bundles = [{"CPU": size.cpus, "memory": size.memory} for size in sizes]
        ids = ",".join(node.id for node in only or shunned)
        selectors = [{"ray.io/node-id": f"{'in' if only else '!in'}({ids})"}] * len(sizes) if ids else None
        self._group = placement_group(bundles, "PACK", bundle_label_selector=selectors)
        self.granted = self._group.ready()

    def granted_at_once(self) -> bool:
        deadline = time.monotonic() + ANSWER_SECONDS
        while not ray.wait([self.granted], timeout=ANSWER_POLL_SECONDS)[0]:
            state = placement_group_table(self._group)["stats"]["scheduling_state"]
            if state in ("NO_RESOURCES", "INFEASIBLE") or time.monotonic() > deadline:
                return False
        return True

    def nodes(self) -> list[Node]:
        """Returns the node that granted each size, or none at all if one of those nodes has gone since."""
        ids, listed = placement_group_table(self._group)["bundles_to_node_id"], {n.id: n for n in listed_nodes()}
        return [listed[ids[index]] for index in sorted(ids)] if set(ids.values()) <= listed.keys() else []

    def release(self) -> None:
        remove_placement_group(self._group)


def free_resources() -> Size:
    free, there = ray.available_resources(), total([node.size for node in listed_nodes()])
    return Size(min(free.get("CPU", 0), there.cpus), min(free.get("memory", 0), there.memory))


def one_cpu() -> float:
    """Returns 1, or the largest node's share of a CPU if no node has a whole one."""
    return min(1, max((node.size.cpus for node in listed_nodes()), default=1))


@dataclass
class Patience:
    """Shows a wait for the cluster, and ends it at the deadline."""

    seconds: float
    observer: Observer
    stopping: Callable[[], bool]

    def __post_init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._began, self._said = time.monotonic(), False

    def is_spent(self) -> bool:
        return time.monotonic() - self._began > self.seconds

    def wait_on(self, wanted: Size, advice: str = "") -> None:
        """Tells the user of the wait, or raises once it is over. Call it repeatedly while nothing is granted."""
        waited = time.monotonic() - self._began
        if self.is_spent():
            raise RunFailed(
                f"the cluster did not provide {_amount(wanted)} within {self.seconds:g} s. {_state()}{advice} "
                "Add nodes, end other jobs, or raise recovery.wait_seconds"
            )
        if waited > QUIET_SECONDS:
            if not self._said:
                self._said = True
                self.observer.say(f"Waiting up to {self.seconds:g} s for {_amount(wanted)}. {_state()}{advice}")
            self.observer.progress("waiting", int(waited), int(self.seconds))


def _amount(size: Size) -> str:
    return f"{size.cpus:g} CPU{'' if size.cpus == 1 else 's'} and {gigabytes(size.memory)}"


def _state() -> str:
    if not (sizes := [node.size for node in listed_nodes()]):
        return "The cluster has no node with a CPU."
    return f"The cluster has {_amount(total([free_resources()]))} free, of {_amount(total(sizes))}."
