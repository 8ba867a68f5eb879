"""A cluster's nodes: which can take work, whether they answer, and whether they run the same netemu."""

import functools
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import ray
from ray.exceptions import NodeDiedError, RayError, RayTaskError, TaskUnschedulableError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from netemu.clock.engine import ActorLost
from netemu.core.errors import RunFailed
from netemu.engines.ray.demand import Size

ANSWER_SECONDS = 15
COMPILE_SECONDS = 600
TICK_SECONDS = 0.25  # between looks at deadlines and stop requests; an answer ends a wait at once


class Node(NamedTuple):
    host: str
    id: str
    size: Size

    @property
    def here(self) -> NodeAffinitySchedulingStrategy:
        return NodeAffinitySchedulingStrategy(self.id, soft=False)

    @property
    def no_answer(self) -> str:
        return (
            f"the node {self.host} does not answer. Open Ray's ports, its worker ports included, between all "
            "nodes, or take that node out of the cluster"
        )


def listed_nodes() -> list[Node]:
    """Returns the live nodes that can take work. One with no CPUs, as a head often is, cannot."""
    return sorted(
        Node(node["NodeManagerAddress"], node["NodeID"], Size(has["CPU"], has.get("memory", 0)))
        for node in ray.nodes()
        if node["Alive"] and (has := node["Resources"]).get("CPU")
    )


def silent_nodes(nodes: set[Node], stopping: Callable[[], bool]) -> set[Node]:
    """Returns the nodes that do not answer. Ray itself can take a minute to notice such a node."""
    return nodes - _on_each(nodes.intersection(listed_nodes()), lambda: None, ANSWER_SECONDS, stopping).keys()


def shunned(silent: set[Node]) -> set[Node]:
    """Returns the nodes to avoid, which are the silent ones. If there is no other node, they get another chance."""
    listed = set(listed_nodes()) if silent else set()
    return listed & silent if listed - silent else set()


def unready_nodes(nodes: set[Node], stopping: Callable[[], bool]) -> set[Node]:
    """Has each compile its kernels, and returns those that do not answer. Any other fault is raised."""

    def warm() -> None:
        import netemu.engines.ray.actor
        import netemu.scenario.kinds

        netemu.core.compiled.compile_all()

    (digest, folder), found = _own_code(), _on_each(nodes, _code_finder(), ANSWER_SECONDS, stopping)
    for node, (theirs, their_folder) in sorted(found.items()):
        if theirs != digest:
            raise RunFailed(
                f"the node {node.host} does not have the same netemu as this machine. The code's digest is {digest} "
                f"here ({folder}) and {theirs} on {node.host} ({their_folder}). Install the same netemu on every node, "
                "and keep any other copy out of the working folder"
            )
    return nodes - _on_each(set(found), warm, COMPILE_SECONDS, stopping).keys()


def give_up_if(stopping: Callable[[], bool]) -> None:
    """Raises if a stop was asked for. A run that is stopping answers this error by saving its last snapshot."""
    if stopping():
        raise ActorLost("the run was stopped while it waited for Ray")


def cause(error: RayError) -> str:
    """Says what went wrong in a worker, without Ray's own frames."""
    if isinstance(error, RayTaskError):
        return f"{type(error.cause).__name__}: {error.cause}"
    return str(error).strip() or type(error).__name__


def _code_finder() -> Callable[[], tuple[str, str]]:
    """Returns a nested function. Ray sends the code of those, so it runs on a node with another netemu or none."""

    def find() -> tuple[str, str]:
        """Returns a digest of the installed netemu, and its folder. Any difference in code could change the numbers."""
        import hashlib
        import importlib.util
        from pathlib import Path

        if not (spec := importlib.util.find_spec("netemu")) or not spec.origin:
            return "missing", "not installed"
        folder = Path(spec.origin).parent if spec.submodule_search_locations else Path(spec.origin)
        files = [file for file in sorted(folder.rglob("*.py")) if file.parent.name != "examples"]
        return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:12], str(folder)

    return find


@functools.cache
def _own_code() -> tuple[str, str]:
    """It is read once, as a later edit does not change what this process runs."""
    return _code_finder()()


def _on_each(
    nodes: set[Node], task: Callable[[], Any], seconds: float, stopping: Callable[[], bool]
) -> dict[Node, Any]:
    # A second try tells a worker that crashes from a node that has died.
    remote, deadline = ray.remote(num_cpus=0, max_retries=1)(task), time.monotonic() + seconds
    asked = {remote.options(scheduling_strategy=node.here).remote(): node for node in nodes}
    answers = {}
    try:
        while asked and time.monotonic() < deadline:
            give_up_if(stopping)
            for answer in ray.wait(list(asked), num_returns=len(asked), timeout=TICK_SECONDS)[0]:
                node = asked.pop(answer)
                try:
                    answers[node] = ray.get(answer)
                except (NodeDiedError, TaskUnschedulableError):
                    continue
                except RayError as error:
                    raise RunFailed(f"netemu could not start on the node {node.host}: {cause(error)}") from None
    finally:
        for answer in asked:
            ray.cancel(answer)
    return answers
