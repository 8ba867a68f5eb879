"""The part of a cluster that a run holds, and the node of each of its actors."""

import time
from typing import ClassVar

import ray

from netemu.core.errors import RunFailed
from netemu.engines.ray.claim import Claim, Patience, free_resources, one_cpu
from netemu.engines.ray.demand import Bundle, Demand, Size, total
from netemu.engines.ray.nodes import TICK_SECONDS, Node, give_up_if, listed_nodes, shunned, silent_nodes, unready_nodes

SETTLE_SECONDS = 0.5  # Ray's count of free resources lags a few heartbeats behind
MOST_AWAITED = 2000  # Waiting for more actors than this would swamp the autoscaler, and is surely a mistake.


class Room:
    """A room holds one claim at a time, and none while it waits. So two runs never each hold half of what both need."""

    _open: ClassVar[list["Room"]] = []

    def __init__(self, demand: Demand, patience: Patience) -> None:
        self._demand, self._patience = demand, patience
        self._claim: Claim | None = None
        self._silent: set[Node] = set()
        self.homes: list[Node] = []

    def take(self, all_must_answer: bool) -> None:
        """Gives up what it holds, and waits for room on nodes that are ready."""
        self._patience.reset()
        while True:
            self._claim_most()
            silent = unready_nodes(set(self.homes), self._patience.stopping)
            if self.homes and not silent:
                self._open.append(self)
                return
            self._silent |= silent
            listed = silent.intersection(listed_nodes())
            if listed and (all_must_answer or self._patience.is_spent()):
                raise RunFailed(min(listed).no_answer)

    def is_whole(self) -> bool:
        silent = silent_nodes(set(self.homes), self._patience.stopping)
        self._silent |= silent
        return not silent

    def release(self) -> None:
        if self in self._open:
            self._open.remove(self)
        claim, self._claim, self.homes = self._claim, None, []
        if claim:
            claim.release()

    def _claim_most(self) -> None:
        if self._claim_free():
            return
        held = self._await_least()
        # New nodes, or the end of another job, have often brought more than was waited for.
        time.sleep(SETTLE_SECONDS)
        free = total([free_resources(), *(bundle.size for bundle in held)])
        better = next(self._demand.offers(self._sizes(), free), [])
        if _worth(better) > _worth(held) and not self._claim_free():
            self._await_least()

    def _claim_free(self) -> bool:
        if self._claim:
            self.release()
            time.sleep(SETTLE_SECONDS)
        for bundles in self._demand.offers(self._sizes(), free_resources()):
            if self._ask(bundles).granted_at_once():
                self._settle(bundles)
                return True
        return False

    def _await_least(self) -> list[Bundle]:
        # Runs in one process share their CPUs, since the one that holds them may be waiting for this one.
        ours = {home for room in self._open for home in room.homes}.intersection(listed_nodes()) - self._silent
        count, bundle = self._demand.least(0 if ours else one_cpu())
        there, advice = total(self._sizes()).memory, ""
        if self._demand.memory(count) > there and count > MOST_AWAITED:
            raise RunFailed(self._demand.too_much(count, "the cluster", free_resources().memory))
        if 0 < (fitting := self._demand.fitting(there)) < count:
            advice = f" Unless it can grow, use --actors {fitting} or fewer."
        claim = self._ask(bundles := [bundle] * count, ours)
        while not ray.wait([claim.granted], timeout=TICK_SECONDS)[0]:
            give_up_if(self._patience.stopping)
            self._patience.wait_on(total(claim.sizes), advice)
        self._settle(bundles)
        return bundles

    def _ask(self, bundles: list[Bundle], only: set[Node] | None = None) -> Claim:
        self.release()
        self._claim = Claim([bundle.size for bundle in bundles], only or (), shunned(self._silent))
        return self._claim

    def _settle(self, bundles: list[Bundle]) -> None:
        """Gives each actor its node. Blocks that are close in number are neighbours, so a node gets a run of them."""
        assert self._claim
        placed = zip(self._claim.nodes(), bundles, strict=False)
        self.homes = sorted(node for node, bundle in placed for _ in range(bundle.actors))

    def _sizes(self) -> list[Size]:
        return [node.size for node in sorted(set(listed_nodes()) - shunned(self._silent))]


def _worth(bundles: list[Bundle]) -> tuple[int, int]:
    return round(sum(bundle.size.cpus for bundle in bundles)), sum(bundle.actors for bundle in bundles)
