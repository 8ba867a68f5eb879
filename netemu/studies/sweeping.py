"""`sweep`: one scenario at many settings, all with the same draws."""

import itertools
import json
import math
import time
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from netemu.analysis.dataset import FORMAT_VERSION
from netemu.analysis.sweep import NO_FAILURE, Findings, Point
from netemu.core.errors import BadInput, RunFailed, counted
from netemu.core.limits import within_limit
from netemu.core.observer import SILENT, Observer
from netemu.files.atomic import staged
from netemu.network.faults.base import Fault
from netemu.network.faults.loss import Outage
from netemu.network.faults.sensors import Crash
from netemu.runtime import checkpoint
from netemu.runtime.clock import Snapshot
from netemu.runtime.memory import refuse_oversized
from netemu.runtime.migration import with_defaults_of_format_1
from netemu.runtime.tasks import on_ray, whole_run
from netemu.scenario.document import Document, ScenarioLike
from netemu.scenario.plan import Plan, make_plan
from netemu.scenario.yaml_text import write_yaml
from netemu.studies.control import Stop, Where, blocking
from netemu.studies.folder import Out, claimed, is_empty, refuse_resume_without_out
from netemu.studies.result import Result, stored_in, warned

POINTS = "points in a sweep"
MANIFEST = "sweep.json"
THE_FAILURE = "the one failure"


def sweep(scenario: ScenarioLike, vary: Mapping[str, Sequence[Any]] | None = None, **options: Any) -> Result:
    """Runs every combination of `vary`'s values, or with each="link" or "sensor" every single failure.

    The other options are those of `run`, without `actors`.
    """
    return warned(blocking(Sweep(scenario, vary or {}, **options).carry_out))


@dataclass
class Sweep:
    scenario: ScenarioLike
    vary: Mapping[str, Sequence[Any]]
    each: str | None = None
    out: Out = None
    engine: str = "ray"
    address: str | None = None
    overrides: Mapping[str, Any] | None = None
    resume: bool = False
    report: bool = True
    observer: Observer = SILENT

    def carry_out(self, stop: Stop) -> Result:
        began, where = time.perf_counter(), Where(self.engine, address=self.address)
        if bool(self.vary) == bool(self.each):
            raise BadInput("a sweep needs one of --vary KEY=A,B,C and --each link|sensor")
        refuse_resume_without_out(self.resume, self.out)
        document = Document.open(self.scenario, self.overrides)
        axes, points = self._failures(document) if self.each else self._grid(document)
        for point in points if where.address is None else ():
            refuse_oversized(_sharing_the_record(point.plan, len(points)))
        with claimed(self.out, f"{points[0].plan.scenario.name}-sweep", self.resume) as folder:
            with document.locating():
                points = _open(folder, axes, points)
            plans, before = [_sharing_the_record(point.plan, len(points)) for point in points], stored_in(folder)
            if before and before.ok and before.describes(plans[0]):
                return before.with_report(self.report)
            errors, findings = self._run(plans, folder, stop), Findings(axes, plans[0], self.each)
            for number, point in enumerate(points):
                if number in errors:
                    findings.add_failed(point, errors[number])
                else:
                    findings.add(point, checkpoint.read_checkpoint(_place(folder, number), point.plan))
            data, summary = findings.conclude()
            summary["timing"] = {"total_seconds": time.perf_counter() - began}
            summary["earlier"] = before.history if before else []
            result = Result(data, summary, write_yaml(plans[0].saved(folder)), folder)
            result.store(plans[0], self.report, "sweep.nc")
            return result

    def _grid(self, document: Document) -> tuple[dict[str, list[Any]], list[Point]]:
        within_limit(POINTS, math.prod(map(len, self.vary.values())), "--vary")
        axes = {key: _coordinates(key, values) for key, values in self.vary.items()}
        points: list[Point] = []
        for values, labels in zip(
            itertools.product(*self.vary.values()), itertools.product(*axes.values()), strict=True
        ):
            plan = make_plan(
                document.changed(dict(zip(axes, values, strict=True))), points[-1].plan if points else None
            )
            points.append(Point(dict(zip(axes, labels, strict=True)), plan))
        return axes, points

    def _failures(self, document: Document) -> tuple[dict[str, list[Any]], list[Point]]:
        if self.each not in ("link", "sensor"):
            raise BadInput(f"should be link or sensor, not {self.each!r}", "--each")
        intact, key = make_plan(document), f"failed_{self.each}"
        labels, links = intact.graph.labels, intact.graph.links
        within_limit(POINTS, len(labels) if self.each == "sensor" else len(links) // 2, "--each")
        if not len(links):
            raise BadInput("the network has no links", "--each")
        faults: dict[str, Fault]
        if self.each == "sensor":
            faults = {label: Crash(name=THE_FAILURE, sensors=[label]) for label in labels}
        else:
            pairs = labels[np.column_stack([links.receiver, links.sender])[links.receiver < links.sender]].tolist()
            faults = {f"{a} – {b}": Outage(name=THE_FAILURE, links=[[a, b]]) for a, b in pairs}
        points = [Point({key: NO_FAILURE}, intact)]
        with document.locating():
            points += [
                Point({key: name}, intact.changed(faults=[*intact.stated.faults, fault]))
                for name, fault in faults.items()
            ]
        return {key: [point.values[key] for point in points]}, points

    def _run(self, plans: list[Plan], folder: Path, stop: Stop) -> dict[int, str]:
        """Stores each point as it ends. Returns the errors of those that failed."""
        todo = {n: plan for n, plan in enumerate(plans) if not (_place(folder, n) / checkpoint.FILE).exists()}
        done, errors = len(plans) - len(todo), {}
        self.observer.say(f"Running {counted(len(todo), 'point')}" + (f"; {done:,} are done already." if done else "."))
        self.observer.progress("points", done, len(plans))
        local = ((number, whole_run(plan)) for number, plan in todo.items())
        with suppress(KeyboardInterrupt):
            outcomes: Any = (
                on_ray(todo, self.address, lambda: stop.requested, self.observer)
                if self.engine == "ray" and todo
                else local
            )
            with closing(outcomes):
                for number, outcome in outcomes:
                    if isinstance(outcome, Snapshot):
                        with staged(folder) as scratch:
                            _place(scratch, number).mkdir(parents=True)
                            checkpoint.write_checkpoint(_place(scratch, number), plans[number], outcome)
                    else:
                        errors[number] = str(outcome)
                    self.observer.progress("points", done := done + 1, len(plans))
        if done < len(plans):
            raise RunFailed(
                f"stopped after {done - len(errors):,} of {len(plans):,} points; --out {folder} --resume goes on"
            )
        return errors


def _coordinates(key: str, values: Sequence[Any]) -> list[Any]:
    """Numbers if all are, and otherwise text."""
    plain = [value.item() if isinstance(value, np.generic) else value for value in values]
    if all(isinstance(value, int | float) and not isinstance(value, bool) for value in plain):
        labels = np.array(plain).tolist()
    else:
        labels = [value if isinstance(value, str) else json.dumps(value, default=str) for value in plain]
    if not labels or len(set(labels)) < len(labels) or isinstance(values, str):
        raise BadInput("needs a list of values, each given once", "--vary", key)
    return labels


def _sharing_the_record(plan: Plan, points: int) -> Plan:
    return replace(plan, recorded_values=plan.recorded_values // points)


def _open(folder: Path, axes: dict[str, list[Any]], points: list[Point]) -> list[Point]:
    """Notes what is swept, or on resuming refuses anything else. Returns the points as they were begun."""
    if is_empty(folder):
        manifest = {"format_version": FORMAT_VERSION, "sweep": {"vary": axes, **points[0].plan.identity()}}
        with staged(folder) as scratch:
            (scratch / MANIFEST).write_text(json.dumps(manifest))
        return points
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        before, order = manifest["sweep"], list(manifest["sweep"]["vary"])
        if manifest["format_version"] == 1:
            points = [point._replace(plan=with_defaults_of_format_1(point.plan, before)) for point in points]
    except (OSError, ValueError, KeyError, TypeError):
        raise BadInput(f"{folder} has no readable {MANIFEST}, so there is no sweep to resume") from None
    now = {"vary": axes, **points[0].plan.identity(), "order": list(axes)}
    checkpoint.refuse_changes({**before, "order": order}, now, folder)
    return points


def _place(folder: Path, number: int) -> Path:
    return folder / "points" / f"{number:05}"
