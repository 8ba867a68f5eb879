"""Whole runs side by side, each on the local engine inside a Ray task."""

import pickle
from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import islice

from netemu.core.errors import RunFailed
from netemu.core.observer import Observer
from netemu.files.code import Code
from netemu.runtime.clock import Clock, Snapshot
from netemu.runtime.engine import LocalEngine
from netemu.scenario.plan import Plan

Outcomes = Iterator[tuple[int, Snapshot | RunFailed]]


def whole_run(plan: Plan, threads: int | None = None) -> Snapshot | RunFailed:
    try:
        with closing(LocalEngine(threads=threads)) as engine:
            return Clock(plan, engine).run_to(plan.steps)
    except RunFailed as error:
        return error


def _task(codes: list[Code], parcel: bytes) -> Snapshot | RunFailed:
    for code in codes:
        code.load()
    return whole_run(pickle.loads(parcel), threads=1)


def on_ray(plans: dict[int, Plan], address: str | None, stopping: Callable[[], bool], observer: Observer) -> Outcomes:
    """Yields each as it ends. Ray tries a task again if its worker dies."""
    import ray
    from ray.exceptions import RayError

    from netemu.runtime.nodes import listed_nodes, ready_nodes
    from netemu.runtime.session import ray_session

    with ray_session(address) as embedded:
        nodes = listed_nodes() if embedded else ready_nodes(all_must_answer=True)
        task, waiting = ray.remote(num_cpus=min(1, *(node.cpus for node in nodes)))(_task), iter(plans.items())
        queued = 2 * max(1, int(sum(node.cpus for node in nodes)))
        running: dict[object, int] = {}
        try:
            while not stopping():
                for number, plan in islice(waiting, queued - len(running)):
                    running[task.remote(plan.codes, pickle.dumps(plan, protocol=4))] = number
                if not running:
                    return
                for answer in ray.wait(list(running), timeout=0.25)[0]:
                    try:
                        outcome = ray.get(answer)
                    except RayError as error:
                        outcome = RunFailed(f"its task was lost ({type(error).__name__})")
                    yield running.pop(answer), outcome
        finally:
            for answer in running:
                ray.cancel(answer, force=True)
