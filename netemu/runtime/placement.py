"""Cuts a plan into blocks, and joins what the blocks hold."""

import itertools
import re
from collections.abc import Sequence

import numpy as np

from netemu.core.arrays import Array
from netemu.core.errors import some
from netemu.network.graph import Graph, Links
from netemu.network.matrices import sparse_matrix
from netemu.runtime.scoring import GROUP
from netemu.runtime.spec import BlockSpec, Messages, Peer, Rules, Saved, prefixed, within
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
    rules = rules_of(plan, _batch_steps(plan, members, incoming, max(map(len, tiles))), keep_messages)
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


def _batch_steps(plan: Plan, members: list[Array], incoming: list, runs: int) -> int:
    rows = max(map(len, members)) * plan.binding.parameters
    if plan.faults or plan.scenario.on_loss == "hold":
        rows = max(rows, *(len(plan.weights[ids]) for ids in incoming))
    return 1 if plan.binding.source.closed_loop else int(np.clip(BATCH_VALUES // (rows * runs), 1, LONGEST_BATCH))


def rules_of(plan: Plan, batch: int = 1, keep_messages: bool = False) -> Rules:
    scenario = plan.scenario
    minor = any(algorithm.finds_minor_component for algorithm in scenario.algorithms)
    return Rules(
        plan.binding.source,
        scenario.algorithms,
        scenario.on_loss,
        scenario.hold_steps,
        any(fault.longest_delay for fault, _ in plan.faults),
        plan.diverge_above,
        plan.facts.minor_component if minor else None,
        batch,
        keep_messages,
    )


def share(saved: Saved, spec: BlockSpec) -> Saved:
    """Returns the block's own part of a saved state."""
    rows = {"sensor": spec.members, "link": spec.link_ids}
    own = {
        name: np.array(values[rows[axis], ..., spec.tile], order="C")
        for name, values in saved.items()
        if (axis := name.partition("/")[0]) in rows
    }
    for mailbox in _mailboxes([saved]):
        parcels, links = within(saved, mailbox), _link_numbers(spec)
        held = np.flatnonzero(np.isin(parcels["link"], links) & parcels["due"][:, spec.tile].any(axis=1))
        parcels = {name: values[held] for name, values in parcels.items()}
        parcels |= {name: np.ascontiguousarray(parcels[name][..., spec.tile]) for name in ("due", "values")}
        own |= prefixed(mailbox, parcels | {"link": np.searchsorted(links, parcels["link"])})
    return own


def join(plan: Plan, specs: Sequence[BlockSpec], parts: Sequence[Saved]) -> Saved:
    """Returns the blocks' states as one, which does not show how the work was shared out."""
    whole: Saved = {}
    sizes, runs = {"sensor": len(plan.graph), "link": len(plan.graph.links)}, plan.scenario.runs
    for spec, part in zip(specs, parts, strict=True):
        for name, values in part.items():
            if (axis := name.partition("/")[0]) in sizes:
                if name not in whole:
                    whole[name] = np.zeros((sizes[axis], *values.shape[1:-1], runs), values.dtype)
                whole[name][spec.members if axis == "sensor" else spec.link_ids, ..., spec.tile] = values
    for mailbox in _mailboxes(parts):
        whole |= prefixed(mailbox, _joined_parcels(specs, [within(part, mailbox) for part in parts], runs))
    return whole


def join_messages(plan: Plan, specs: Sequence[BlockSpec], parts: Sequence[Messages]) -> Messages:
    whole: Messages = {}
    links, runs = len(plan.graph.links), plan.scenario.runs
    for spec, part in zip(specs, parts, strict=True):
        for place, channels in part.items():
            for channel, arrays in channels.items():
                blank = [np.zeros((links, *values.shape[1:-1], runs), values.dtype) for values in arrays]
                for joined, values in zip(
                    whole.setdefault(place, {}).setdefault(channel, (blank[0], blank[1])), arrays, strict=True
                ):
                    joined[spec.link_ids, ..., spec.tile] = values
    return whole


def _joined_parcels(specs: Sequence[BlockSpec], parts: Sequence[Saved], runs: int) -> Saved:
    """Tiles of runs each hold their share of a parcel, which its link and its sending step identify."""
    labels = [
        np.column_stack([_link_numbers(spec)[part["link"]], part["sent"], part["bits"]])
        for spec, part in zip(specs, parts, strict=True)
    ]
    distinct, rows = np.unique(np.concatenate(labels), axis=0, return_inverse=True)
    due, values = (
        np.zeros((len(distinct), runs), np.int64),
        np.zeros((len(distinct), parts[0]["values"].shape[1], runs)),
    )
    for spec, part, own in zip(
        specs, parts, np.split(rows.ravel(), np.cumsum([len(each) for each in labels])), strict=False
    ):
        due[own, spec.tile], values[own, :, spec.tile] = part["due"], part["values"]
    return {**dict(zip(("link", "sent", "bits"), distinct.T, strict=True)), "due": due, "values": values}


def _mailboxes(states: Sequence[Saved]) -> list[str]:
    """Returns the start that the names of each mailbox's parcels share."""
    return sorted(
        {name.removesuffix("due") for state in states for name in state if re.fullmatch("parcel/.*/due", name)}
    )


def _link_numbers(spec: BlockSpec) -> Array:
    ids = spec.link_ids
    return np.arange(ids.start, ids.stop) if isinstance(ids, slice) else ids
