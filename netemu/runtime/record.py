"""Joins the blocks' reports into the record of a run: curves, traffic, milestones and failures."""

from collections.abc import Sequence

import numpy as np

from netemu.core.arrays import Array
from netemu.runtime.block import Report
from netemu.runtime.curves import Curves
from netemu.runtime.scoring import FAILURES, Failure, Scores
from netemu.runtime.spec import BlockSpec, Saved, prefixed, within
from netemu.runtime.traffic import ENTRIES
from netemu.scenario.plan import Plan
from netemu.signals.base import Site

NEVER = -1
Part = tuple[Site, Array | slice, Scores]  # with the site's sensors as an index


class Record:
    def __init__(self, plan: Plan, saved: Saved) -> None:
        self._plan = plan
        self.curves = Curves(within(saved, "record/curves/"), plan.recorded_values)
        count = len(plan.algorithms)
        self.totals: Saved = {
            "samples": np.zeros(len(plan.graph), np.int64),
            "failures": np.full((count, len(Failure._fields)), NEVER),
            "traffic": np.zeros((count, len(ENTRIES), 2), np.int64),
        } | {name: values.copy() for name, values in within(saved, "record/totals/").items()}

    @property
    def failures(self) -> dict[int, Failure]:
        rows = self.totals["failures"].tolist()
        return {place: Failure(*row) for place, row in enumerate(rows) if row[0] != NEVER}

    def save(self) -> Saved:
        totals = {name: values.copy() for name, values in self.totals.items()}
        return prefixed("record/curves/", self.curves.save()) | prefixed("record/totals/", totals)

    def add(
        self, window: range, specs: Sequence[BlockSpec], reports: Sequence[Report], central: dict[int, Scores]
    ) -> None:
        plan, site = self._plan, self._plan.facts.site
        steps = np.arange(window.start + bool(window.start), window.stop + 1)
        taken = np.zeros((len(steps), len(plan.graph)), bool)
        for spec, report in zip(specs, reports, strict=True):
            taken[-len(window) :, spec.members] = report.taken
        self.totals["samples"] += taken.sum(axis=0)

        rows = self._blank_rows(len(steps))
        for place, algorithm in enumerate(plan.scenario.algorithms):
            parts = [
                (spec.site, spec.members, r.scores[place])
                for spec, r in zip(specs, reports, strict=True)
                if place in r.scores
            ]
            if parts := parts or ([(site, slice(None), central[place])] if place in central else []):
                with np.errstate(all="ignore"):
                    found = _joined(site, parts)
                if algorithm.finds_minor_component:
                    del found["prediction_error"]
                elif not plan.binding.source.true_theta:
                    del found["mse"], found["worst_error"]
                for name, values in found.items():
                    rows[name][:, place] = values
                self._note_failure(place, parts)
        np.copyto(rows["prediction_error"], np.nan, where=~taken[:, None])
        rows["traffic"] = self._add_traffic(len(steps), specs, reports)
        for place, failure in self.failures.items():
            for values in rows.values():
                values[steps >= failure.step, place] = np.nan
        self._add_milestones(steps, rows)
        self.curves.add({"step": steps, **rows})

    def _blank_rows(self, steps: int) -> dict[str, Array]:
        plan, (sensors, parameters, runs) = self._plan, self._plan.facts.site.shape
        widths = {"prediction_error": sensors, "disagreement": runs, "mean_estimate": parameters}
        if minor := any(algorithm.finds_minor_component for algorithm in plan.scenario.algorithms):
            widths |= {"angle": sensors, "norm": sensors}
        if minor or plan.binding.source.true_theta:
            widths |= {"mse": sensors, "worst_error": runs}
        return {name: np.full((steps, len(plan.algorithms), width), np.nan) for name, width in widths.items()}

    def _note_failure(self, place: int, parts: list[Part]) -> None:
        found = [
            failure._replace(sensor=int(site.sensors[failure.sensor]), run=site.runs[failure.run])
            for site, _, scores in parts
            if (failure := scores.failure)
        ]
        if not found or place in self.failures:
            return
        self.totals["failures"][place] = min(found)
        if place == 0 and self._plan.binding.source.closed_loop:  # the references lose their plant with it
            for other, algorithm in enumerate(self._plan.scenario.algorithms):
                if algorithm.centralized and self.failures.get(other, min(found)) >= min(found):
                    self.totals["failures"][other] = min(found)._replace(cause=FAILURES.index("lost its plant"))

    def _add_traffic(self, steps: int, specs: Sequence[BlockSpec], reports: Sequence[Report]) -> Array:
        """Returns the running totals at each step."""
        added, links = np.zeros((steps, *self.totals["traffic"].shape), np.int64), len(self._plan.graph.links)
        for spec, report in zip(specs, reports, strict=True):
            for place, traffic in report.traffic.items():
                added[-len(traffic.by_step) :, place] += traffic.by_step
                for entry, amounts in traffic.by_link.items():
                    if (name := f"link/{place}/{entry}") not in self.totals:
                        self.totals[name] = np.zeros((links, 2), np.int64)
                    self.totals[name][spec.link_ids] += amounts
        running = self.totals["traffic"] + np.cumsum(added, axis=0)
        self.totals["traffic"] = running[-1].copy()
        return running.astype(float)

    def _add_milestones(self, steps: Array, rows: dict[str, Array]) -> None:
        """Judged on every step, whichever are recorded. Each is a step for each algorithm and run."""
        plan, scenario = self._plan, self._plan.scenario
        if scenario.tolerance is None:
            return
        error = np.stack([rows[plan.measure(name)][:, place] for place, name in enumerate(plan.algorithms)], axis=1)

        def total(name: str) -> Array:
            return self.totals.setdefault(name, np.full(error.shape[1:], NEVER))

        stops = {f"regained/{fault.name}": fault.stop for fault in scenario.faults if fault.stop is not None}
        for name, since in {"reached": 0, **stops}.items():
            if since == steps[0] - 1:  # a live fault's stop is known only now
                np.copyto(total(name), since, where=self.totals["last outside"] < since)
            if (unmet := total(name) == NEVER).any() and steps[-1] >= since:
                inside = (error <= scenario.tolerance) & (steps >= since)[:, None, None]
                np.copyto(total(name), steps[inside.argmax(axis=0)], where=unmet & inside.any(axis=0))
        bounds = {"last outside": scenario.tolerance}
        if scenario.expect:
            bounds["last outside expectation"] = scenario.expect.tolerance
        for name, bound in bounds.items():
            outside = ~(error <= bound)
            np.copyto(total(name), steps[::-1][outside[::-1].argmax(axis=0)], where=outside.any(axis=0))


def _joined(whole: Site, parts: list[Part]) -> dict[str, Array]:
    (sensors, parameters, runs), first = whole.shape, parts[0][2]
    steps = len(first.steps)
    sums = {name: np.zeros((steps, sensors)) for name in first.by_sensor}
    worst, scatter, mean = np.zeros((steps, runs)), np.zeros((steps, runs)), np.zeros((steps, parameters, runs))
    counted = np.zeros(runs)
    for site, rows, scores in parts:
        tile, size = slice(site.runs.start, site.runs.stop), len(site.sensors)
        for name, values in scores.by_sensor.items():
            for group in range(values.shape[2]):  # tiles come in order, so the groups always add in one order
                sums[name][:, rows] += values[:, :, group]
        np.maximum(worst[:, tile], scores.worst, out=worst[:, tile])
        scatter[:, tile] += scores.scatter
        if before := counted[tile.start]:  # Chan's rule for joining two groups' scatter
            apart = scores.mean - mean[..., tile]
            scatter[:, tile] += np.einsum("spr,spr->sr", apart, apart) * (before * size / (before + size))
            mean[..., tile] += apart * (size / (before + size))
        else:
            mean[..., tile] = scores.mean
        counted[tile] += size
    return {name: np.divide(values, runs, out=values) for name, values in sums.items()} | {
        "worst_error": worst,
        "disagreement": scatter.clip(0) / sensors,
        "mean_estimate": mean.mean(axis=2),
    }
