"""Cuts a plan into blocks of sensors and tiles of runs."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from netemu.block.scoring import GROUP
from netemu.block.spec import BlockSpec, Peer
from netemu.core.arrays import Array
from netemu.core.errors import some
from netemu.core.graph import Graph, Links
from netemu.core.matrices import sparse_matrix
from netemu.scenario.plan import Plan

# A batch's arrays should stay in the processor's cache.
BATCH_VALUES = 350_000
LONGEST_BATCH = 512
TILE_VALUES = 70_000
THREAD_VALUES = 50_000  # less work than this in a step does not pay for a thread


def cut(
    plan: Plan, blocks: int, tiles: Sequence[range], keep_messages: bool = False, apart: bool = False
) -> list[BlockSpec]:
    """Returns a spec for each block of sensors and tile of runs. Blocks that run `apart` know their peers."""
    graph = plan.graph
    owner = owners(graph, blocks) if apart else np.arange(len(graph)) * blocks // len(graph)
    members = _grouped(owner, blocks)
    names = [_who(graph, sensors) for sensors in members]
    stretches = [slice(sensors[0], sensors[-1] + 1) for sensors in members]
    incoming: list = [slice(graph.first_link[at.start], graph.first_link[at.stop]) for at in stretches]
    if (np.diff(owner) < 0).any():
        stretches, incoming = members, _grouped(owner[graph.links.receiver], blocks)
    shared: dict[str, Any] = {
        "source": plan.signals.source,
        "algorithms": plan.scenario.algorithms,
        "problems": plan.problems,
        "on_loss": plan.scenario.on_loss,
        "hold_steps": plan.scenario.hold_steps,
        "delays": any(fault.longest_delay for fault, _ in plan.faults),
        "diverge_above": plan.diverge_above,
        "batch": _batch_steps(plan, members, incoming, max(map(len, tiles))),
        "keep_messages": keep_messages,
    }
    blanked = [
        fault.model_copy(update={k: None for k in fault.naming if hasattr(fault, k)}) for fault, _ in plan.faults
    ]
    specs = []
    for number, (sensors, ids) in enumerate(zip(members, incoming, strict=True)):
        links = graph.links[ids]
        rows, peers = _peers(owner, names, sensors, links) if apart else (links.sender.astype(np.int64), [])
        first = np.concatenate([[0], np.cumsum(graph.degree[sensors])])
        reached = (targets.within(ids, stretches[number]) for _, targets in plan.faults)
        faults = [
            (fault, own) for fault, own in zip(blanked, reached, strict=True) if len(own.links) or len(own.sensors)
        ]
        site = plan.signals.site.part(sensors, tiles[0])
        specs += [
            BlockSpec(
                number,
                names[number],
                site.part(slice(None), runs),
                stretches[number],
                links,
                ids,
                plan.graph.weights[ids],
                first,
                rows,
                peers,
                faults,
                **shared,
            )
            for runs in tiles
        ]
    return specs


def _peers(owner: Array, names: list[str], sensors: Array, links: Links) -> tuple[Array, list[Peer]]:
    """Returns each link's row and the peers. What arrives is laid out by peer and then by sensor, as it is sent."""
    side = owner[links.sender]
    keys = np.where(side == owner[sensors[0]], 0, side + 1) * len(owner) + links.sender
    heard, rows = np.unique(np.concatenate([sensors, keys]), return_inverse=True)
    receiver, counts = np.searchsorted(sensors, links.receiver), np.bincount(heard // len(owner))[1:]
    peers = [
        Peer(int(peer), names[peer], np.flatnonzero(np.bincount(receiver[side == peer])), int(counts[peer]))
        for peer in np.flatnonzero(counts)
    ]
    return rows[len(sensors) :], peers


def for_threads(plan: Plan, threads: int) -> tuple[int, list[range]]:
    """Shares out one process's work: runs in tiles that fit the cache, or with few runs, sensors in blocks."""
    runs, each = plan.scenario.runs, len(plan.graph) * plan.parameters
    groups = -(-runs // GROUP)
    if groups == 1:
        return int(np.clip(each * runs // THREAD_VALUES, 1, min(threads, len(plan.graph)))), [range(runs)]
    wanted = round(runs * each / TILE_VALUES)
    count = int(np.clip(threads * round(wanted / threads) or wanted, 1, groups))
    edges = [min(runs, GROUP * (groups * tile // count)) for tile in range(count + 1)]
    return 1, [range(low, high) for low, high in itertools.pairwise(edges)]


def owners(graph: Graph, blocks: int) -> Array:
    """Returns each sensor's block: equal stretches of the natural order or of one by distance, whichever is tighter.

    So blocks that are close in number are close in the graph, too.
    """
    index = np.arange(len(graph))
    if blocks > 1:
        from scipy.sparse.csgraph import reverse_cuthill_mckee

        def crossing(order: Array) -> int:
            owner = order * min(blocks, 8) // len(graph)
            return int(np.count_nonzero(owner[graph.links.sender] != owner[graph.links.receiver]))

        index = min(index, np.argsort(reverse_cuthill_mckee(sparse_matrix(graph), symmetric_mode=True)), key=crossing)
    return index * blocks // len(graph)


def _grouped(owner: Array, blocks: int) -> list:
    return np.split(np.argsort(owner, kind="stable"), np.cumsum(np.bincount(owner, minlength=blocks))[:-1])


def _who(graph: Graph, sensors: Array) -> str:
    if len(sensors) == 1:
        return f"sensor {graph.labels[sensors[0]]!r}"
    return f"the block of sensors {some(graph.labels[sensors], 3)}"  # type: ignore[arg-type]


def _batch_steps(plan: Plan, members: list[Array], incoming: list, runs: int) -> int:
    rows = max(map(len, members)) * plan.parameters
    if plan.faults or plan.scenario.on_loss == "hold":
        rows = max(rows, *(len(plan.graph.weights[ids]) for ids in incoming))
    return 1 if plan.signals.source.closed_loop else int(np.clip(BATCH_VALUES // (rows * runs), 1, LONGEST_BATCH))
