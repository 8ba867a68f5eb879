"""Cuts a plan into blocks, and joins what the blocks hold."""

import itertools
from collections.abc import Sequence

import numpy as np

from netemu.core.arrays import Array
from netemu.core.errors import some
from netemu.network.graph import Graph, Links
from netemu.network.matrices import sparse_matrix
from netemu.runtime.scoring import GROUP
from netemu.runtime.spec import BlockSpec, Peer, Rules, Saved
from netemu.scenario.plan import Plan

# A batch's arrays should stay in the processor's cache.
BATCH_VALUES = 350_000
LONGEST_BATCH = 512
TILE_VALUES = 70_000
THREAD_VALUES = 50_000  # less work than this in a step does not pay for a thread


def cut(
    plan: Plan, blocks: int, tiles: Sequence[range], keep_messages: bool = False, apart: bool = False
) -> list[BlockSpec]:
    """A spec for each block of sensors and each tile of runs. Blocks that run `apart` know their peers."""
    graph = plan.graph
    owner = owners(graph, blocks) if apart else np.arange(len(graph)) * blocks // len(graph)
    members = _grouped(owner, blocks)
    names = [_who(graph, sensors) for sensors in members]
    stretches = [slice(sensors[0], sensors[-1] + 1) for sensors in members]
    incoming: list = [slice(graph.first_link[at.start], graph.first_link[at.stop]) for at in stretches]
    if (np.diff(owner) < 0).any():
        stretches, incoming = members, _grouped(owner[graph.links.receiver], blocks)
    rules = _rules(plan, members, incoming, max(map(len, tiles)), keep_messages)
    blanked = [
        fault.model_copy(update={k: None for k in fault.naming if hasattr(fault, k)}) for fault, _ in plan.faults
    ]
    specs = []
    for number, (sensors, ids) in enumerate(zip(members, incoming, strict=True)):
        links = graph.links[ids]
        rows, peers = _peers(owner, names, sensors, links) if apart else (links.sender.astype(np.int64), [])
        first = np.concatenate([[0], np.cumsum(graph.degree[sensors])])
        faults = [(fault, reach.part(ids, sensors)) for fault, (_, reach) in zip(blanked, plan.faults, strict=True)]
        site = plan.facts.site.part(sensors, tiles[0])
        specs += [
            BlockSpec(
                number,
                names[number],
                rules,
                site.part(slice(None), runs),
                stretches[number],
                links,
                ids,
                plan.weights[ids],
                first,
                rows,
                peers,
                faults,
            )
            for runs in tiles
        ]
    return specs


def _peers(owner: Array, names: list[str], sensors: Array, links: Links) -> tuple[Array, list[Peer]]:
    """What arrives is laid out by peer, and within a peer by sensor: the order in which it is sent."""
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
    """How one process shares out the work: runs in tiles that fit the cache, or with few runs, sensors in blocks."""
    runs, each = plan.scenario.runs, len(plan.graph) * plan.binding.parameters
    groups = -(-runs // GROUP)
    if groups == 1:
        return int(np.clip(each * runs // THREAD_VALUES, 1, min(threads, len(plan.graph)))), [range(runs)]
    wanted = round(runs * each / TILE_VALUES)
    count = int(np.clip(threads * round(wanted / threads) or wanted, 1, groups))
    edges = [min(runs, GROUP * (groups * tile // count)) for tile in range(count + 1)]
    return 1, [range(low, high) for low, high in itertools.pairwise(edges)]


def owners(graph: Graph, blocks: int) -> Array:
    """Each sensor's block: equal stretches of the natural order or of one by distance, whichever is tighter.

    So blocks that are close in number are close in the graph, too.
    """
    place = np.arange(len(graph))
    if blocks > 1:
        from scipy.sparse.csgraph import reverse_cuthill_mckee

        def crossing(order: Array) -> int:
            owner = order * min(blocks, 8) // len(graph)
            return int(np.count_nonzero(owner[graph.links.sender] != owner[graph.links.receiver]))

        place = min(place, np.argsort(reverse_cuthill_mckee(sparse_matrix(graph), symmetric_mode=True)), key=crossing)
    return place * blocks // len(graph)


def _grouped(owner: Array, blocks: int) -> list:
    return np.split(np.argsort(owner, kind="stable"), np.cumsum(np.bincount(owner, minlength=blocks))[:-1])


def _who(graph: Graph, sensors: Array) -> str:
    if len(sensors) == 1:
        return f"sensor {graph.labels[sensors[0]]!r}"
    return f"the block of sensors {some(graph.labels[sensors], 3)}"  # type: ignore[arg-type]


def _rules(plan: Plan, members: list[Array], incoming: list, runs: int, keep_messages: bool) -> Rules:
    scenario, parameters = plan.scenario, plan.binding.parameters
    rows = max(map(len, members)) * parameters
    if plan.faults or scenario.on_loss == "hold":
        rows = max(rows, *(len(plan.weights[ids]) for ids in incoming))
    batch = 1 if plan.binding.source.closed_loop else int(np.clip(BATCH_VALUES // (rows * runs), 1, LONGEST_BATCH))
    minor = any(algorithm.finds_minor_component for algorithm in scenario.algorithms)
    return Rules(
        plan.binding.source,
        scenario.algorithms,
        scenario.on_loss,
        scenario.hold_steps,
        scenario.diverge_above,
        plan.facts.minor_component if minor else None,
        batch,
        keep_messages,
    )


def _where(spec: BlockSpec, name: str) -> tuple:
    rows = spec.members if name.startswith("sensor/") else spec.link_ids
    return rows, ..., slice(spec.site.runs.start, spec.site.runs.stop)


def share(saved: Saved, spec: BlockSpec) -> Saved:
    """The block's own part of a saved state."""
    held = ("sensor/", "link/")
    return {
        name: np.array(values[_where(spec, name)], order="C") for name, values in saved.items() if name.startswith(held)
    }


def join(plan: Plan, specs: Sequence[BlockSpec], parts: Sequence[Saved]) -> Saved:
    whole: Saved = {}
    for spec, part in zip(specs, parts, strict=True):
        for name, values in part.items():
            if name not in whole:
                rows = len(plan.graph) if name.startswith("sensor/") else len(plan.graph.links)
                whole[name] = np.zeros((rows, *values.shape[1:-1], plan.scenario.runs), values.dtype)
            whole[name][_where(spec, name)] = values
    return whole
