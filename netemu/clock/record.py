"""Joins what the blocks report into the record of a run: curves, traffic, milestones and failures."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from netemu.block.block import Handover, Report
from netemu.block.scoring import CAUSE, CAUSES, SENSOR, STEP, Details, no_failures
from netemu.block.spec import BlockSpec, Saved, prefixed, within
from netemu.block.traffic import IN_FLIGHT, SENT, UNSENT
from netemu.clock.curves import Curves, LateSums, Stretches, stride_after
from netemu.clock.details import Reporter, join_details
from netemu.clock.milestones import MilestoneKeeper, Milestones
from netemu.core.arrays import Array
from netemu.core.replayed import FIRST_MSE, REPLAYED_SENSORS
from netemu.faults.schedule import FOR_EVER
from netemu.scenario.plan import Plan


class Failure(NamedTuple):
    step: int
    sensor: int
    run: int
    cause: str


@dataclass(frozen=True)
class Record:
    """All that is known of a run's past. Algorithms go by their position in the scenario."""

    steps: Array  # those that were recorded, the last among them
    curves: Saved  # by the dataset's names, as (step, algorithm, sensor or run or parameter)
    traffic: Saved  # running totals by entry, as (step, algorithm, 2): messages and bits over all links and runs
    link_traffic: dict[int, Saved]  # the totals by algorithm and entry, as (link, 2)
    # By score, as (stretch, algorithm, 2): its sum over sensors and runs, and how many terms. `LateSums` adds its own.
    stretch_sums: Saved
    samples: Array  # (sensor,)
    failures: Array  # (algorithm, run, 3)
    milestones: Milestones

    @classmethod
    def blank(cls, plan: Plan) -> "Record":
        none, failures = np.zeros(0, np.int64), no_failures(len(plan.scenario.algorithms), plan.scenario.runs)
        samples = np.zeros(len(plan.graph), np.int64)
        return cls(none, {}, {}, {}, {}, samples, failures, Milestones.blank(plan))

    @property
    def failed(self) -> Array:
        """Whether each run has failed, as (algorithm, run)."""
        return self.failures[..., STEP] < FOR_EVER

    @property
    def failed_at(self) -> Array:
        """The step at which each run failed, or NaN, as (algorithm, run)."""
        return np.where(self.failed, self.failures[..., STEP], np.nan)

    def first_failure(self, algorithm: int) -> Failure | None:
        failures = self.failures[algorithm]
        run = int(np.lexsort(failures.T[::-1])[0])
        step, sensor, cause = failures[run].tolist()
        return Failure(step, sensor, run, CAUSES[cause]) if step < FOR_EVER else None


class Recorder:
    """Lists of reports have one for each block, and then the fusion centre's."""

    def __init__(self, plan: Plan, specs: Sequence[BlockSpec], before: Record) -> None:
        self._plan, self._specs, site = plan, specs, plan.signals.site
        self._parts = [Reporter(spec.site.sensors, spec.members, spec.tile) for spec in specs]
        self._parts.append(Reporter(site.sensors, slice(None), slice(0, len(site.runs))))
        self._entries = [SENT, UNSENT, IN_FLIGHT, *plan.causes]
        rows = {"step": before.steps, **before.curves, **prefixed("traffic/", before.traffic)}
        self._curves = Curves(rows)
        self._last = {name: values[-1:] for name, values in rows.items() if len(values)}
        self._stretches, self._late = Stretches(before.stretch_sums), LateSums(before.stretch_sums)
        self._milestones = MilestoneKeeper(plan, before.milestones)
        self._before, self.failures = before, before.failures
        widest = max(*plan.shape, len(plan.causes), len(plan.graph) * len(plan.coordinates))
        self._widest_row, self._detail_shapes = len(plan.scenario.algorithms) * widest, _detail_shapes(plan)

    def stride(self, done: int) -> int:
        return stride_after(done, self._widest_row, self._plan.recorded_values)

    def failures_with(self, reports: Sequence[Report]) -> Array:
        """Returns each run's first failure, in these reports or before them."""
        failures = self.failures.copy()
        for part, report in zip(self._parts, reports, strict=True):
            for index, totals in report.totals.items():
                if (totals.failures[:, STEP] < FOR_EVER).any():
                    found = totals.failures.copy()
                    found[:, SENSOR] = part.sensors[found[:, SENSOR]]
                    _keep_earlier(failures[index, part.runs], found)
        if self._plan.signals.source.closed_loop:  # the references lose their plant with the first algorithm
            lost = failures[0].copy()
            lost[:, CAUSE] = CAUSES.index("lost its plant")
            for index, algorithm in enumerate(self._plan.scenario.algorithms):
                if algorithm.centralized:
                    gone = (lost[:, STEP] <= failures[index, :, STEP]) & (lost[:, STEP] < FOR_EVER)
                    failures[index, gone] = lost[gone]
        return failures

    def add(self, steps: Array, stride: int, reports: Sequence[Report], failures: Array) -> None:
        self.failures, scenario = failures, self._plan.scenario
        shape = len(steps), len(scenario.algorithms)
        going = steps[:, None, None] < failures[..., STEP]
        worst = np.full(going.shape, -np.inf)
        sums = {name: np.zeros((*shape, 2, scenario.runs)) for name in self._plan.scores}
        traffic = {entry: np.zeros((*shape, 2)) for entry in self._entries}
        for part, report in zip(self._parts, reports, strict=True):
            for index, totals in report.totals.items():
                np.maximum(worst[:, index, part.runs], totals.worst, out=worst[:, index, part.runs])
                for name in totals.sums.keys() & sums.keys():
                    sums[name][:, index, :, part.runs] += totals.sums[name]
            for index, entries in report.traffic.items():
                for entry, amounts in entries.items():
                    traffic[entry][-len(amounts) :, index] += amounts
        worst[~going | (worst < 0)] = np.nan
        self._milestones.add(steps, worst)
        self._late.add(steps, sums["mse"])
        self._stretches.add(steps, {name: each.sum(axis=3, where=going[:, :, None]) for name, each in sums.items()})

        rows = {"worst_error": worst}
        for name, added in prefixed("traffic/", traffic).items():
            rows[name] = self._last.get(name, 0) + np.cumsum(added, axis=0)
            rows[name][~going.any(axis=2)] = np.nan
        self._last = {name: values[-1:] for name, values in (rows | {"step": steps}).items()}
        kept = steps % stride == 0
        shapes = {name: values.shape[1:] for name, values in rows.items()} | self._detail_shapes
        most_steps = min(self._plan.steps // stride, self._plan.recorded_values // self._widest_row) + 2
        curves = self._curves.extend(steps[kept], shapes, stride, most_steps)
        for name, values in rows.items():
            curves[name][:] = values[kept]
        self._fill_in(curves, steps[kept], [report.recorded for report in reports])

    def close(self, handovers: Sequence[Handover]) -> Record:
        """Returns the record up to now. The recorder can go on."""
        before, links = self._before, len(self._plan.graph.links)
        if not self._last:
            return before
        samples = before.samples.copy()
        by_link = {index: dict(entries) for index, entries in before.link_traffic.items()}
        for index, entry in {(p, e) for one in handovers for p, entries in one.traffic.items() for e in entries}:
            totals = by_link.setdefault(index, {})
            totals[entry] = totals[entry].copy() if entry in totals else np.zeros((links, 2), np.int64)
        for spec, handover in zip(self._specs, handovers, strict=False):
            samples[spec.members] += handover.samples * (spec.tile.start == 0)
            for index, entries in handover.traffic.items():
                for entry, amounts in entries.items():
                    by_link[index][entry][spec.link_ids] += amounts
        if (step := self._last["step"]) not in self._curves.all()["step"][-1:]:
            last = self._curves.add_last(int(step[0]))
            for name in last.keys() & self._last.keys():
                last[name][:] = self._last[name]
            self._fill_in(last, step, [handover.last for handover in handovers])
        rows, sums = self._curves.all(), self._stretches.all() | self._late.all()
        curves = {name: values for name, values in rows.items() if name != "step" and "/" not in name}
        past = rows["step"], curves, within(rows, "traffic/"), by_link, sums
        self._before = Record(*past, samples, self.failures, self._milestones.all())
        return self._before

    def _fill_in(self, curves: Saved, steps: Array, details: Sequence[dict[int, Details]]) -> None:
        """Fills in the curves that need more than the totals, at these steps."""
        for index in range(len(self._plan.algorithms) if len(steps) else 0):
            own = {name: curves[name][:, index] for name in self._detail_shapes}
            parts = [(part, each[index]) for part, each in zip(self._parts, details, strict=True) if index in each]
            with np.errstate(all="ignore"):
                joined = join_details(parts, steps[:, None] < self.failures[index, :, STEP], own) if parts else set()
            for name in own.keys() - joined:
                own[name][:] = np.nan


def _detail_shapes(plan: Plan) -> dict[str, tuple[int, ...]]:
    sensors, parameters, runs = plan.shape
    widths = {**dict.fromkeys(plan.scores, sensors), "disagreement": runs, "mean_estimate": parameters}
    widths |= dict.fromkeys(plan.coordinates, sensors)
    if any(problem.shows_first_run for problem in plan.problems):
        widths["first_run"] = parameters
    if runs > 1 and sensors <= REPLAYED_SENSORS:
        widths[FIRST_MSE] = sensors
    return {name: (len(plan.algorithms), width) for name, width in widths.items()}


def _keep_earlier(known: Array, found: Array) -> None:
    tied = (found[:, STEP] == known[:, STEP]) & (found[:, STEP] < FOR_EVER)
    earlier = (found[:, STEP] < known[:, STEP]) | (tied & (found[:, SENSOR] < known[:, SENSOR]))
    known[earlier] = found[earlier]
