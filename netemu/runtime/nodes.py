"""A cluster's nodes: which can take actors, and whether they run the same netemu."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import ray
from ray.exceptions import RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from netemu.core.errors import RunFailed

ANSWER_SECONDS = 15


class Node(NamedTuple):
    host: str
    id: str
    cpus: float
    memory: float

    @property
    def here(self) -> NodeAffinitySchedulingStrategy:
        return NodeAffinitySchedulingStrategy(self.id, soft=False)


def source_digest() -> str:
    """Any difference in the code could be one in the numbers."""
    files = [file for file in sorted(Path(__file__).parents[1].rglob("*.py")) if file.parent.name != "examples"]
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:12]


def listed_nodes() -> list[Node]:
    """A node with no CPUs, as a head often is, wants no work."""
    nodes = [
        Node(node["NodeManagerAddress"], node["NodeID"], node["Resources"]["CPU"], node["Resources"].get("memory", 0))
        for node in ray.nodes()
        if node["Alive"] and node["Resources"].get("CPU")
    ]
    if not nodes:
        raise RunFailed("the cluster has no node with a CPU; start a worker with `ray start --address`")
    return sorted(nodes)


def ready_nodes(all_must_answer: bool) -> list[Node]:
    """The nodes that answer, each with its kernels compiled."""

    # Both are nested so that Ray sends their code, which a node without netemu could not import.
    def digest() -> str:
        try:
            from netemu.runtime import nodes
        except ImportError as error:
            return f"none ({error})"
        return nodes.source_digest()

    def warm() -> None:
        import netemu.runtime.actor
        import netemu.scenario.kinds

        netemu.core.compiled.compile_all()

    nodes = listed_nodes()
    digests = _on_each(nodes, digest, ANSWER_SECONDS)
    for node in nodes:
        if node not in digests and (all_must_answer or not digests):
            raise RunFailed(
                f"the node {node.host} does not answer. Open Ray's ports, its worker ports included, between all "
                "nodes, or take that node out of the cluster"
            )
        if digests.get(node, source_digest()) != source_digest():
            raise RunFailed(
                f"version mismatch: netemu's code is {source_digest()} here and {digests[node]} on {node.host}. "
                "Install the same netemu on every node"
            )
    return list(_on_each(list(digests), warm, 600))


def _on_each(nodes: list[Node], task: Callable[[], Any], seconds: float) -> dict[Node, Any]:
    remote = ray.remote(num_cpus=0, max_retries=0)(task)
    asked = {node: remote.options(scheduling_strategy=node.here).remote() for node in nodes}
    done, _ = ray.wait(list(asked.values()), num_returns=len(asked), timeout=seconds)
    answers = {}
    for node, answer in asked.items():
        with suppress(RayError):
            if answer in done:
                answers[node] = ray.get(answer)
            else:
                ray.cancel(answer)
    return answers
