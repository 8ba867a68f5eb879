"""Blocks as Ray actors: starting them, wiring them up, watching them and replacing them."""

import pickle
import secrets
import textwrap
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import replace
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError

from netemu.block.spec import BlockSpec, Saved
from netemu.block.wire import PeerLost
from netemu.clock.engine import ActorLost
from netemu.clock.joining import share
from netemu.clock.memory import data_bytes
from netemu.clock.placement import cut
from netemu.core.errors import RunFailed
from netemu.core.machine import cores, free_memory
from netemu.core.observer import SILENT, Observer
from netemu.engines.ray.actor import Address, BlockActor
from netemu.engines.ray.claim import Patience
from netemu.engines.ray.demand import Demand, Size
from netemu.engines.ray.nodes import TICK_SECONDS, Node, cause, give_up_if
from netemu.engines.ray.room import Room
from netemu.engines.ray.session import ray_session
from netemu.engines.ray.watch import Watch, arrived
from netemu.scenario.plan import Plan

START_SECONDS = 60  # The start is given up after this long with no further actor coming up.
START_TICK_SECONDS = 0.05  # An actor that is up waits at most this long for its block.
CAUSE_LENGTH = 400  # Ray follows the cause of a death with pages of guesses, so only this many characters are kept.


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
        self._names: list[str] = []
        self._silent: set[int] = set()
        self._room: Room | None = None  # An embedded Ray needs none, as it has one node and no other job.
        with ExitStack() as stack:
            if stack.enter_context(ray_session(address)):
                self._count_here = _count_here(Demand.embedded(len(plan.graph), data_bytes(plan), actors, cores()))
            else:
                patience = Patience(plan.scenario.recovery.wait_seconds, observer, stopping)
                self._room = Room(cluster_demand(plan, actors), patience)
                stack.callback(self._room.release)
                self._room.take(all_must_answer=True)
            self._remote = ray.remote(num_cpus=0, max_concurrency=3)(BlockActor)
            self._session = stack.pop_all()

    def load(self, plan: Plan, saved: Saved, keep_messages: bool) -> None:
        homes: list[Node | None] = [*self._room.homes] if self._room else [None] * self._count_here
        for number, home in enumerate(homes):
            if number not in self._handles:
                placed = self._remote.options(scheduling_strategy=home.here) if home else self._remote
                self._handles[number] = placed.remote()
        opening = [actor.open.remote() for actor in self._actors]
        specs = cut(plan, len(homes), [range(plan.scenario.runs)], keep_messages, apart=True)
        self._names = [f"the actor of {spec.who}" for spec in specs]
        parcels = {spec.number: pickle.dumps((spec, share(saved, spec)), protocol=4) for spec in specs}
        secret, loading = secrets.token_bytes(32), {}

        def send_block(number: int) -> None:
            loading[number] = self._handles[number].load.remote(plan.codes, parcels.pop(number), secret)

        self._addresses, self.specs = self._await_open(opening, send_block), specs
        self._gather([loading[spec.number] for spec in specs])
        try:
            self._gather([self._connect(spec, homes) for spec in specs])
        except PeerLost as error:
            self._gather(
                [actor.pulse.remote() for actor in self._actors]
            )  # If an actor has died, a firewall is not to blame.
            remedy = "Allow TCP between the nodes on all ports, or on a range that you set as NETEMU_PORTS on each node"
            raise RunFailed(f"{error}. {remedy}") from None

    def _connect(self, spec: BlockSpec, homes: list[Node | None]) -> Any:
        neighbours, home = {p.block: self._addresses[p.block][:2] for p in spec.peers}, homes[spec.number]
        seat, crowd = spec.number - homes.index(home), homes.count(home)
        return self._handles[spec.number].connect.remote(neighbours, seat, crowd)

    def call(self, method: str, *arguments: Any) -> list[Any]:
        try:
            return self._gather([actor.call.remote(method, *arguments) for actor in self._actors])
        except PeerLost as error:
            raise ActorLost(str(error)) from None

    def repair(self) -> None:
        """Replaces lost actors in the room that is held for them. After a lost node, all actors are placed anew."""
        asked = {n: actor.interrupt.remote() for n, actor in self._handles.items() if n not in self._silent}
        well = {n for n, answer in arrived(asked, self._deadline).items() if not isinstance(answer, RayError)}
        lost, self._silent = self._handles.keys() - well, set()
        self._kill(lost)
        if lost and self._room and not self._room.is_whole():
            self._kill(well)
            self._room.take(all_must_answer=False)

    def actors(self) -> list[dict[str, Any]]:
        placed = zip(self._addresses, self.specs, strict=True)
        return [{"host": at.host, "pid": at.pid, "sensors": len(spec.site.sensors)} for at, spec in placed]

    def close(self) -> None:
        with self._session:
            self._kill(set(self._handles))

    @property
    def _actors(self) -> list[Any]:
        return [self._handles[number] for number in range(len(self._handles))]

    def _kill(self, numbers: set[int]) -> None:
        for number in numbers:
            with suppress(RayError):
                ray.kill(self._handles.pop(number))

    def _await_open(self, answers: list[Any], then: Callable[[int], None]) -> list[Address]:
        """Waits as long as actors keep coming up, and calls `then` for each."""
        pending, addresses, news = dict(enumerate(answers)), {}, time.monotonic()
        while pending:
            for number, result in arrived(pending, START_TICK_SECONDS).items():
                if isinstance(result, RayTaskError) or getattr(result, "actor_init_failed", False):
                    raise RunFailed(f"{self._names[number]} could not start: {cause(result)}")
                if isinstance(result, RayError):
                    why = textwrap.shorten(cause(result), CAUSE_LENGTH)
                    raise ActorLost(f"{self._names[number]} died while starting ({why})")
                if isinstance(result, RunFailed):
                    raise result
                del pending[number]
                addresses[number], news = result, time.monotonic()
                self._names[number] += f" (pid {result.pid} on {result.host})"
                then(number)
            self._observer.progress("actors", len(addresses), len(answers))
            if pending:
                give_up_if(self._stopping)
            if pending and time.monotonic() - news > START_SECONDS:
                self._silent = set(pending)
                raise ActorLost(f"{self._names[min(pending)]} has not answered for {START_SECONDS} s")
        return [addresses[number] for number in range(len(answers))]

    def _gather(self, answers: list[Any]) -> list[Any]:
        """Waits for all actors, however slow they are, as long as each answers `pulse` and some make progress."""
        pending, watch = dict(enumerate(answers)), Watch(self._deadline)
        results: list[Any] = [None] * len(answers)
        while pending:
            for number, result in arrived(pending, TICK_SECONDS).items():
                if isinstance(result, RayError):
                    reason = "ran out of memory" if "memory" in type(result).__name__.lower() else "died"
                    raise ActorLost(f"{self._names[number]} {reason}")
                if isinstance(result, RunFailed) and not isinstance(result, PeerLost):
                    raise result
                del pending[number]
                results[number] = result
            self._silent = watch.silent({number: self._handles[number] for number in pending})
            if self._silent:
                raise ActorLost(f"{self._names[min(self._silent)]} has not answered for {self._deadline:g} s")
        # With no death and no error behind it, a broken connection is itself the cause.
        if broken := [result for result in results if isinstance(result, PeerLost)]:
            raise min(broken, key=lambda error: "cannot connect" not in str(error))
        return results


def cluster_demand(plan: Plan, actors: int | str) -> Demand:
    """The recorded curves stay with the driver, so workers need no room for them."""
    return Demand(len(plan.graph), data_bytes(replace(plan, recorded_values=0)), actors)


def _count_here(demand: Demand) -> int:
    free = Size(cores(), free_memory())
    if demand.memory(count := demand.counts(free)[0]) > free.memory:
        raise RunFailed(demand.too_much(count, "this machine", free.memory))
    return count
