"""Whole runs side by side, each on the local engine inside a Ray task."""

import pickle
from collections import Counter
from collections.abc import Callable, Iterator

import ray
from ray.exceptions import RayError, RayTaskError

from netemu.clock.clock import Snapshot
from netemu.clock.memory import ACTOR_BYTES, data_bytes
from netemu.core.errors import RunFailed
from netemu.core.observer import Observer
from netemu.engines.local import whole_run
from netemu.engines.ray.claim import Patience
from netemu.engines.ray.nodes import TICK_SECONDS, cause
from netemu.engines.ray.session import ray_session
from netemu.engines.ray.slots import ClusterSlots, OwnSlots
from netemu.readers.code import Code
from netemu.scenario.plan import Plan

Outcomes = Iterator[tuple[int, Snapshot | RunFailed]]
TRIES = 4  # A point whose worker dies is tried this often, as any Ray task is.


def _task(codes: list[Code], parcel: bytes) -> Snapshot | RunFailed:
    for code in codes:
        code.load()
    return whole_run(pickle.loads(parcel), threads=1)


def on_ray(plans: dict[int, Plan], address: str | None, stopping: Callable[[], bool], observer: Observer) -> Outcomes:
    """Yields each point as it ends."""
    needs = {number: ACTOR_BYTES + data_bytes(plan) for number, plan in plans.items()}
    seconds = max(plan.scenario.recovery.wait_seconds for plan in plans.values())
    with ray_session(address) as embedded:
        slots = OwnSlots(needs) if embedded else ClusterSlots(needs, Patience(seconds, observer, stopping))
        task, todo = ray.remote(max_retries=0)(_task), list(plans)
        running: dict[object, int] = {}
        tries: Counter[int] = Counter()
        try:
            while (todo or running) and not stopping():
                for number, options in slots.fill(todo):
                    parcel = pickle.dumps(plans[number], protocol=4)
                    running[task.options(**options).remote(plans[number].codes, parcel)] = number
                    tries[number] += 1
                for answer in ray.wait(list(running), timeout=TICK_SECONDS)[0] if running else ():
                    number, lost = running.pop(answer), False
                    try:
                        outcome = ray.get(answer)
                    except RayTaskError as error:
                        outcome = RunFailed(f"its Ray task raised an error ({cause(error)})")
                    except RayError as error:
                        outcome, lost = RunFailed(f"its Ray worker died {TRIES} times ({type(error).__name__})"), True
                    slots.vacate(number, lost)
                    if lost and tries[number] < TRIES:
                        todo.insert(0, number)
                    else:
                        yield number, outcome
        finally:
            for answer in running:
                ray.cancel(answer, force=True)
            slots.close()
