"""Blocks as Ray actors: placing them, wiring them up, watching them and replacing them."""

import pickle
import secrets
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Any

import numpy as np
import ray
from ray.exceptions import RayError

from netemu.core.errors import RunFailed, counted
from netemu.core.machine import free_memory
from netemu.core.observer import SILENT, Observer
from netemu.runtime.actor import Address, BlockActor
from netemu.runtime.engine import ActorLost
from netemu.runtime.memory import ACTOR_BYTES, data_bytes, gigabytes
from netemu.runtime.nodes import Node, listed_nodes, ready_nodes
from netemu.runtime.placement import cut, share
from netemu.runtime.session import ray_session
from netemu.runtime.spec import BlockSpec, Saved
from netemu.runtime.watch import Watch, failed
from netemu.runtime.wire import PeerLost
from netemu.scenario.plan import Plan

MOST_PER_SENSOR = 64
START_SECONDS = 60  # with no further actor coming up


class RayEngine:
    def __init__(
        self,
        plan: Plan,
        actors: int | str,
        address: str | None,
        observer: Observer = SILENT,
        stopping: Callable[[], bool] = lambda: False,
    ) -> None:
        self._observer, self._stopping = observer, stopping
        self._deadline = plan.scenario.recovery.deadline_seconds
        self._handles: dict[int, Any] = {}
        self._addresses: list[Address] = []
        self._silent: set[int] = set()
        with ExitStack() as stack:
            self._embedded = stack.enter_context(ray_session(address))
            self._count = self._choose(plan, actors, listed_nodes())
            self._nodes = listed_nodes() if self._embedded else ready_nodes(all_must_answer=True)
            # Stretches of blocks in proportion to the nodes' CPUs keep neighbours together.
            ends = np.cumsum([node.cpus for node in self._nodes])
            places = np.searchsorted(ends, (np.arange(self._count) + 0.5) / self._count * ends[-1])
            self._homes = [self._nodes[place] for place in places]
            self._session = stack.pop_all()

    def _choose(self, plan: Plan, actors: int | str, nodes: list[Node]) -> int:
        sensors = len(plan.graph)
        room = free_memory() if self._embedded else sum(node.memory for node in nodes)
        fitting = int(room - data_bytes(plan)) // ACTOR_BYTES
        if actors == "auto":
            cpus = max(1, int(sum(node.cpus for node in nodes)))
            actors = sensors if sensors <= min(MOST_PER_SENSOR, fitting) else max(1, min(cpus, fitting))
        count = sensors if isinstance(actors, str) else min(actors, sensors)
        if count > fitting:
            raise RunFailed(
                f"{counted(count, 'actor')} would need about {gigabytes(count * ACTOR_BYTES + data_bytes(plan))}, and "
                f"{'this machine' if self._embedded else 'the cluster'} has {gigabytes(room)} free. "
                + (f"Use --actors {fitting} or fewer" if fitting > 0 else "Use fewer runs, or add nodes")
            )
        return count

    def load(self, plan: Plan, saved: Saved, keep_messages: bool) -> None:
        remote = ray.remote(num_cpus=0, max_concurrency=3)(BlockActor)
        for number in set(range(self._count)) - self._handles.keys():
            self._handles[number] = remote.options(scheduling_strategy=self._homes[number].here).remote()
        self.specs = cut(plan, self._count, [range(plan.scenario.runs)], keep_messages, apart=True)
        self._addresses = self._gather([actor.open.remote() for actor in self._actors], starting=True)
        secret = secrets.token_bytes(32)
        parcels = (pickle.dumps((spec, share(saved, spec)), protocol=4) for spec in self.specs)
        self._gather([actor.load.remote(plan.codes, next(parcels), secret) for actor in self._actors])
        try:
            self._gather([self._connect(spec) for spec in self.specs])
        except PeerLost as error:
            self._gather([actor.pulse.remote() for actor in self._actors])  # a death meanwhile is no firewall
            remedy = "Allow TCP between the nodes: on all ports, or on a range set as NETEMU_PORTS on each"
            raise RunFailed(f"{error}. {remedy}") from None

    def _connect(self, spec: BlockSpec) -> Any:
        neighbours, home = {p.block: self._addresses[p.block][:2] for p in spec.peers}, self._homes[spec.number]
        seat = self._homes[: spec.number].count(home), self._homes.count(home)
        return self._handles[spec.number].connect.remote(neighbours, *seat)

    def call(self, method: str, *arguments: Any) -> list[Any]:
        try:
            return self._gather([actor.call.remote(method, *arguments) for actor in self._actors])
        except PeerLost as error:
            raise ActorLost(str(error)) from None

    def repair(self) -> None:
        asked = {n: actor.interrupt.remote() for n, actor in self._handles.items() if n not in self._silent}
        done, _ = ray.wait(list(asked.values()), num_returns=len(asked), timeout=self._deadline) if asked else ([], [])
        lost = self._silent | {number for number, answer in asked.items() if answer not in done or failed(answer)}
        for number in lost:
            ray.kill(self._handles.pop(number))
        self._silent = set()
        self._nodes = self._nodes if self._embedded else ready_nodes(all_must_answer=False)
        for number in sorted(lost):
            if self._homes[number] not in self._nodes:
                self._homes[number] = min(self._nodes, key=lambda node: self._homes.count(node) / node.cpus)

    def actors(self) -> list[dict[str, Any]]:
        placed = zip(self._addresses, self.specs, strict=True)
        return [{"host": at.host, "pid": at.pid, "sensors": len(spec.site.sensors)} for at, spec in placed]

    def close(self) -> None:
        with self._session:
            while self._handles:
                with suppress(RayError):
                    ray.kill(self._handles.popitem()[1])

    @property
    def _actors(self) -> list[Any]:
        return [self._handles[number] for number in range(self._count)]

    def _gather(self, answers: list[Any], starting: bool = False) -> list[Any]:
        """Waits for all actors, however slow, as long as each has a pulse and some are at work."""
        pending = {answer: number for number, answer in enumerate(answers)}
        results: list[Any] = [None] * len(answers)
        watch, news = Watch(self._deadline), time.monotonic()
        while pending:
            done, _ = ray.wait(list(pending), num_returns=len(pending), timeout=0.25)
            for answer in done:
                number, news = pending.pop(answer), time.monotonic()
                try:
                    results[number] = result = ray.get(answer)
                except RayError as error:
                    reason = "ran out of memory" if "memory" in type(error).__name__.lower() else "died"
                    raise ActorLost(f"{self._name(number)} {reason}") from None
                if isinstance(result, RunFailed) and not isinstance(result, PeerLost):
                    raise result
            if starting:
                self._silent = set(pending.values()) if time.monotonic() - news > START_SECONDS else set()
            else:
                self._silent = watch.silent({number: self._handles[number] for number in pending.values()})
            if self._silent:
                waited = START_SECONDS if starting else self._deadline
                raise ActorLost(f"{self._name(min(self._silent))} has not answered for {waited:g} s")
        # With no death and no error behind it, a broken connection is itself the cause.
        if broken := [result for result in results if isinstance(result, PeerLost)]:
            raise min(broken, key=lambda error: "cannot connect" not in str(error))
        return results

    def _name(self, number: int) -> str:
        at = self._addresses[number] if self._addresses else None
        return f"the actor of {self.specs[number].who}" + (f" (pid {at.pid} on {at.host})" if at else "")
