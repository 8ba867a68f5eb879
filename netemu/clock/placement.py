"""Cuts a plan into blocks of sensors and tiles of runs."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from netemu.algorithms.base import Algorithm, Needs
from netemu.block.scoring import GROUP
from netemu.block.spec import BlockSpec, Peer, Route
from netemu.core.arrays import Array
from netemu.core.graph import Graph
from netemu.core.matrices import sparse_matrix
from netemu.core.wording import some
from netemu.fusion.purity import Purity
from netemu.scenario.plan import Plan

# A batch's arrays should stay in the processor's cache.
BATCH_VALUES = 350_000
LONGEST_BATCH = 512
# Where under one link in this many is present at once, a long batch would list many that are mostly absent.
FLEETING, FLEETING_BATCH = 4, 32
# Fused steps pay nothing for each operation, so their tiles can be small enough for a faster cache.
TILE_VALUES, FUSED_TILE_VALUES = 70_000, 18_000
THREAD_VALUES = 50_000  # less work than this in a step does not pay for a thread
LINK_VALUES = 3  # So many numbers of the messages that are handled link by link count as one value.
# Python's own cost for a step is that of so many values, and so many values in all repay compiling the steps.
STEP_VALUES, FUSED_VALUES = 10_000, 40_000_000
SHARERS = 16  # Blocks share one compiling, but loading the code costs each of them a sixteenth of that.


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
    shared = _shared(plan, keep_messages)
    shared["fuse"] = _repays_fusing(plan, blocks)
    shared["batch"] = _batch_steps(plan, members, incoming, max(map(len, tiles)))
    blanked = [
        fault.model_copy(update={k: None for k in fault.naming if hasattr(fault, k)}) for fault, _ in plan.faults
    ]
    by_sensor = _routes(stretches, incoming, graph.links.sender, owner, names if apart else None)
    by_link: Sequence[Route | None] = [None] * blocks
    if any(needs.link_messages for needs in plan.needs):
        by_link = _routes(incoming, incoming, graph.by_sender, owner[graph.links.receiver], names if apart else None)
    specs = []
    for number, (sensors, ids) in enumerate(zip(members, incoming, strict=True)):
        links, site = graph.links[ids], plan.signals.site.part(sensors, tiles[0])
        reached = (targets.within(ids, stretches[number]) for _, targets in plan.faults)
        own: dict[str, Any] = {
            "algorithms": plan.algorithms_at(sensors, ids),
            "weights": graph.weights[ids],
            "first_link": np.concatenate([[0], np.cumsum(graph.degree[sensors])]),
            "by_sensor": by_sensor[number],
            "by_link": by_link[number],
            "faults": [
                (fault, own) for fault, own in zip(blanked, reached, strict=True) if len(own.links) or len(own.sensors)
            ],
        }
        if not graph.symmetric:
            own["out_degrees"] = graph.out_degree[links.sender], graph.out_degree[sensors]
        if graph.changes:
            # A link's weight needs the degree at its other end too.
            own["changes"] = graph.changes.around(
                np.bincount(np.append(sensors, links.sender), minlength=len(graph)) > 0
            )
        if graph.changes and apart and not graph.directed:
            side, peers = owner[links.sender], [peer.block for peer in by_sensor[number].peers]
            own["peer_of_link"] = np.where(side == number, -1, np.searchsorted(peers, side))
        specs += [
            BlockSpec(number, names[number], site.part(slice(None), runs), links, ids, **own, **shared)
            for runs in tiles
        ]
    return specs


def _shared(plan: Plan, keep_messages: bool) -> dict[str, Any]:
    """Returns what is the same for every block."""
    scenario, delays = plan.scenario, any(fault.longest_delay for fault, _ in plan.faults)
    return {
        "source": plan.signals.source,
        "problems": plan.problems,
        "weight_rule": rule if isinstance(rule := scenario.network.weights, str) else None,
        "sparse": plan.lists_only_present_links and not keep_messages,
        "on_loss": scenario.on_loss,
        "hold_steps": scenario.hold_steps,
        "delays": delays,
        "keep_messages": keep_messages,
        "diverge_above": plan.diverge_above,
    }


def _repays_fusing(plan: Plan, blocks: int = 1) -> bool:
    return plan.steps * (STEP_VALUES * min(blocks, SHARERS) + math.prod(plan.shape)) >= FUSED_VALUES


def _is_handled_by_link(plan: Plan, algorithm: Algorithm, needs: Needs) -> bool:
    """Whether more is done with each link's message than to add it to a weighted sum."""
    faulty = any(fault.alters_messages or fault.longest_delay for fault, _ in plan.faults)
    asked = needs.gather or needs.push or needs.link_messages or needs.silence
    return bool(faulty or asked or algorithm.combine_rule or plan.scenario.on_loss == "hold")


def _is_likely_fused(plan: Plan) -> bool:
    """Guesses whether all steps will be fused. A wrong guess costs only time."""
    return _repays_fusing(plan) and all(
        one.centralized or (Purity(one).holds() and not _is_handled_by_link(plan, one, needs))
        for one, needs in zip(plan.scenario.algorithms, plan.needs, strict=True)
    )


def _routes(own: list, incoming: list, wanted: Array, holder: Array, names: list[str] | None) -> list[Route]:
    """Returns each block's route for an array of the whole network's, such as one with a row for each sensor.

    `own` has each block's rows, `wanted` the row that each link reads, and `holder` each row's block. Between
    actors, which have `names`, what arrives is laid out by peer and then by row, which is how it is sent.
    """
    if names is None:
        return [Route(rows, wanted[ids].astype(np.int64), []) for rows, ids in zip(own, incoming, strict=True)]
    size, every = max(1, len(holder)), np.arange(len(holder))
    layouts: list[Array] = []
    reads: dict[tuple[int, int], Array] = {}  # the rows that one block reads from another
    for number, (rows, ids) in enumerate(zip(own, incoming, strict=True)):
        side, mine = holder[wanted[ids]], every[rows]
        keys = np.where(side == number, 0, side + 1) * size + wanted[ids]
        heard, positions = np.unique(np.concatenate([mine, keys]), return_inverse=True)
        layouts.append(positions[len(mine) :])
        peers, first = np.unique(heard[len(mine) :] // size - 1, return_index=True)
        reads |= {
            (number, peer): part
            for peer, part in zip(peers.tolist(), np.split(heard[len(mine) :] % size, first[1:]), strict=False)
        }
    talk, nothing = [set[int]() for _ in own], np.zeros(0, np.int64)
    for one, other in reads:
        talk[one].add(other)
        talk[other].add(one)

    def peer(number: int, other: int) -> Peer:
        sent = every[own[number]].searchsorted(reads.get((other, number), nothing))
        return Peer(other, names[other], sent, len(reads.get((number, other), nothing)))

    return [Route(rows, layouts[n], [peer(n, other) for other in sorted(talk[n])]) for n, rows in enumerate(own)]


def for_threads(plan: Plan, threads: int) -> tuple[int, list[range]]:
    """Shares out one process's work: runs in tiles that fit the cache, or with few runs, sensors in blocks."""
    runs, each = plan.scenario.runs, _values_in_a_step(plan)
    groups = -(-runs // GROUP)
    if groups == 1:
        return int(np.clip(each * runs // THREAD_VALUES, 1, min(threads, len(plan.graph)))), [range(runs)]
    wanted = round(runs * each / (FUSED_TILE_VALUES if _is_likely_fused(plan) else TILE_VALUES))
    count = int(np.clip(threads * round(wanted / threads) or wanted, 1, groups))
    edges = [min(runs, GROUP * (groups * tile // count)) for tile in range(count + 1)]
    return 1, [range(low, high) for low, high in itertools.pairwise(edges)]


def _values_in_a_step(plan: Plan) -> int:
    """Returns roughly how many numbers the costliest algorithm works on in one step of one run."""
    most = len(plan.graph) * plan.parameters
    for algorithm, needs in zip(plan.scenario.algorithms, plan.needs, strict=True):
        if not algorithm.centralized:
            footprint = plan.try_out(algorithm)
            by_link = _is_handled_by_link(plan, algorithm, needs)
            messages = plan.graph.links_at_a_step * sum(footprint.channels) if by_link else 0
            most = max(most, len(plan.graph) * footprint.state + messages // LINK_VALUES)
    return most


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

        by_distance = reverse_cuthill_mckee(sparse_matrix(graph), symmetric_mode=not graph.directed)
        index = min(index, np.argsort(by_distance), key=crossing)
    return index * blocks // len(graph)


def _grouped(owner: Array, blocks: int) -> list:
    return np.split(np.argsort(owner, kind="stable"), np.cumsum(np.bincount(owner, minlength=blocks))[:-1])


def _who(graph: Graph, sensors: Array) -> str:
    if len(sensors) == 1:
        return f"sensor {graph.labels[sensors[0]]!r}"
    return f"the group of sensors {some(graph.labels[sensors], 3)}"  # type: ignore[arg-type]


def _batch_steps(plan: Plan, members: list[Array], incoming: list, runs: int) -> int:
    rows, links = max(map(len, members)) * plan.parameters, max(len(plan.graph.weights[ids]) for ids in incoming)
    if plan.lists_only_present_links:
        links = links * plan.graph.links_at_a_step // max(1, len(plan.graph.links))
    if plan.faults or plan.scenario.on_loss == "hold" or any(needs.silence for needs in plan.needs):
        rows = max(rows, links)
    fleeting = len(plan.graph.links) > FLEETING * plan.graph.links_at_a_step
    longest = 1 if plan.signals.source.closed_loop else FLEETING_BATCH if fleeting else LONGEST_BATCH
    # A changing network also has a weight for each step and link, and a degree for each step and sensor.
    values = max(rows * runs, max(links, len(plan.graph)) if plan.graph.changes else 0)
    return int(np.clip(BATCH_VALUES // values, 1, longest))
