"""Joins the blocks' states into one that shows no placement, and shares that out again."""

import re
from collections.abc import Sequence

import numpy as np

from netemu.block.spec import BlockSpec, Messages, Saved, prefixed, within
from netemu.core.arrays import Array
from netemu.scenario.plan import Plan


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
        for index, channels in part.items():
            for channel, (values, heard) in channels.items():
                if channel not in whole.setdefault(index, {}):
                    whole[index][channel] = np.zeros((links, values.shape[1], runs)), np.zeros((links, runs), bool)
                for joined, own in zip(whole[index][channel], (values, heard), strict=True):
                    joined[spec.link_ids, ..., spec.tile] = own
    return whole


def _joined_parcels(specs: Sequence[BlockSpec], parts: Sequence[Saved], runs: int) -> Saved:
    """Tiles of runs each hold their share of a parcel, which its link and its sending step identify."""
    labels = [
        np.column_stack([_link_numbers(spec)[part["link"]], part["sent"], part["bits"]])
        for spec, part in zip(specs, parts, strict=True)
    ]
    distinct, rows = np.unique(np.concatenate(labels), axis=0, return_inverse=True)
    due = np.zeros((len(distinct), runs), np.int64)
    values = np.zeros((len(distinct), parts[0]["values"].shape[1], runs))
    rows_by_part = np.split(rows.ravel(), np.cumsum([len(each) for each in labels[:-1]], dtype=np.int64))
    for spec, part, own in zip(specs, parts, rows_by_part, strict=True):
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
