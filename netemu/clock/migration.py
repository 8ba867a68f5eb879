"""Opens checkpoints of format 1. Their state carries over exactly, and their record as far as it goes."""

import re
from typing import Any

import numpy as np

from netemu.block.scoring import CAUSES, STEP, no_failures
from netemu.block.spec import Saved, prefixed, within
from netemu.clock.clock import Snapshot
from netemu.clock.curves import Stretches
from netemu.clock.milestones import NEVER, MilestoneKeeper, Milestones
from netemu.clock.record import Record
from netemu.core.arrays import Array
from netemu.scenario.plan import Plan
from netemu.scenario.planning import changed
from netemu.signals.linear import LAST_DRAW, WALK

TRAFFIC = ("sent", "in flight", "link-failure", "packet-loss", "outage", "partition", "crash")
FAILURES = ("diverged", "overflow", "lost its plant")
SIGNAL_STATE = {"_walk": WALK, **{f"_{noise}": LAST_DRAW.format(noise) for noise in ("noise", "regressor_noise")}}
DEFAULTS = {"diverge_above": 1e12, "ridge": 1e-6}


def with_defaults_of_format_1(plan: Plan, before: dict[str, Any]) -> Plan:
    """Returns the plan with the defaults that its run began with, which its saved scenario then states."""

    def adopted(model: Any, entry: dict[str, Any]) -> dict[str, Any]:
        return {key: old for key, old in DEFAULTS.items() if entry.get(key) == old and getattr(model, key, 0) is None}

    entries: list[dict[str, Any]] = [*before["algorithms"], *[{}] * len(plan.algorithms)]
    pairs = zip(plan.stated.algorithms, entries, strict=False)
    algorithms = [algorithm.model_copy(update=adopted(algorithm, entry)) for algorithm, entry in pairs]
    return changed(plan, algorithms=algorithms, **adopted(plan.stated, before))


def from_format_1(step: int, arrays: Saved, plan: Plan) -> Snapshot:
    state: Saved = {}
    for name, values in arrays.items():
        folder, _, last = name.rpartition("/")
        if mailbox := re.fullmatch(r"link/(\d+/mail/-?\d+/)flying", name):
            state |= prefixed(f"parcel/{mailbox[1]}", _parcels(values, arrays[f"{folder}/stamps"]))
        elif re.fullmatch(r"sensor/plant/\d+/signal", folder):
            state[f"{folder}/{SIGNAL_STATE.get(last, last)}"] = values
        elif not re.fullmatch(r"record/.*|link/\d+/mail/-?\d+/stamps", name):
            state[name] = values
    snapshot = Snapshot(step, state, Record.blank(plan))
    return snapshot._replace(record=_record(within(arrays, "record/"), plan, snapshot))


def _parcels(flying: Array, stamps: Array) -> Saved:
    """Turns queues into parcels.

    A slot held the newest message due at a step, and counted the older ones that were due with it.
    """
    due, sent, count, bits = np.moveaxis(stamps.astype(np.int64), 2, 0)
    link, slot, run = (np.repeat(index, count[count > 0]) for index in np.nonzero(count > 0))
    newest = np.diff((link * due.shape[1] + slot) * due.shape[2] + run, prepend=-1) != 0
    # The older ones are never read. Their sending steps need only be early, and differ from each other.
    when = np.where(newest, sent[link, slot, run], -np.arange(len(link)))
    size = bits[link, slot, run] // count[link, slot, run]
    labels, row = np.unique(np.column_stack([link, when, size]), axis=0, return_inverse=True)
    lands, values = np.zeros((len(labels), due.shape[2]), np.int64), np.zeros((len(labels), *flying.shape[2:]))
    lands[row.ravel(), run], values[row.ravel(), :, run] = due[link, slot, run], flying[link, slot, :, run]
    return dict(zip(("link", "sent", "bits"), labels.T, strict=True)) | {"due": lands, "values": values}


def _record(old: Saved, plan: Plan, snapshot: Snapshot) -> Record:
    rows, last, totals = (within(old, part) for part in ("curves/rows/", "curves/last/", "totals/"))
    if rows["step"][-1] != snapshot.step:
        rows = {name: np.concatenate([values, last[name]]) for name, values in rows.items()}
    steps, running = rows.pop("step"), rows.pop("traffic")
    traffic = {entry: running[:, :, TRAFFIC.index(entry)] for entry in (*TRAFFIC[:2], *plan.causes)}
    failures = no_failures(len(plan.algorithms), plan.scenario.runs)
    for found, (step, sensor, run, cause) in zip(failures, totals["failures"], strict=True):
        if step != NEVER:  # one run's failure ended them all
            found[:] = step, sensor, CAUSES.index("stopped with another run")
            found[run] = step, sensor, CAUSES.index(FAILURES[cause])
    milestones = _milestones(totals, plan)
    if any(problem.stand_in for problem in plan.problems):
        milestones = _score_last_step(rows, milestones, plan, snapshot, failures)
    stretches, weight = Stretches({}), plan.scenario.runs
    sums = {name: np.stack([np.nansum(rows[name], 2), np.isfinite(rows[name]).sum(2)], 2) for name in plan.scores}
    stretches.add(steps, {name: weight * values for name, values in sums.items()})
    by_link = {index: within(totals, f"link/{index}/") for index in range(len(plan.algorithms))}
    return Record(steps, rows, traffic, by_link, stretches.all(), totals["samples"], failures, milestones)


def _milestones(totals: Saved, plan: Plan) -> Milestones:
    never, faults = Milestones.blank(plan).reached, plan.scenario.faults if plan.scenario.tolerance else []
    regained = np.array([totals.get(f"regained/{fault.name}", never) for fault in faults], int)
    named = (totals.get(name, never).copy() for name in ("reached", "last outside", "last outside expectation"))
    return Milestones._make([*named, regained.reshape(-1, *never.shape)])


def _score_last_step(
    rows: Saved, milestones: Milestones, plan: Plan, snapshot: Snapshot, failures: Array
) -> Milestones:
    """Scores the last step.

    A log with no θ had no errors, and its tolerance was on disagreement. Its errors are known from this step on.
    """
    errors = {"mse": "prediction_error", "worst_error": "disagreement"}
    rows |= {name: np.full(rows[like].shape, np.nan) for name, like in errors.items() if name not in rows}
    estimates = snapshot.estimates(plan)
    blind = [index for index, problem in enumerate(plan.problems) if problem.stand_in]
    for index in (index for index in blind if failures[index, 0, STEP] > snapshot.step):
        error = ((estimates[index] - plan.problems[index].answer(plan.signals, 0).T) ** 2).sum(axis=2)
        rows["mse"][-1, index], rows["worst_error"][-1, index] = error.mean(axis=0), error.max(axis=1)
    keeper, worst = MilestoneKeeper(plan, Milestones.blank(plan)), rows["worst_error"][-1]
    keeper.add(snapshot.step + np.arange(-1, 1), np.stack([np.nan * worst, worst]))
    for before, now in zip(milestones, keeper.all(), strict=True):
        before[..., blind, :] = now[..., blind, :]
    return milestones
