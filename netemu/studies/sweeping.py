"""`sweep`: one scenario at many settings, all with the same draws."""

import itertools
import json
import math
import time
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from netemu.clock import checkpoint
from netemu.clock.clock import Snapshot
from netemu.clock.memory import refuse_oversized
from netemu.clock.migration import with_defaults_of_format_1
from netemu.core.atomic import staged
from netemu.core.errors import BadInput, RunFailed, counted
from netemu.core.limits import within_limit
from netemu.engines.local import whole_run
from netemu.faults.base import Fault
from netemu.faults.loss import Outage
from netemu.faults.sensors import Crash
from netemu.results.dataset import FORMAT_VERSION
from netemu.results.sweep import NO_FAILURE, Point, SweepFindings
from netemu.scenario.plan import Plan
from netemu.scenario.planning import changed, varied
from netemu.scenario.reading import ScenarioLike
from netemu.scenario.spelling import as_saved, identity
from netemu.scenario.yaml_text import write_yaml
from netemu.studies.folder import claimed, is_empty
from netemu.studies.options import Options
from netemu.studies.result import Result, stored_in
from netemu.studies.stopping import Stop, blocking

POINTS = "points in a sweep"
MANIFEST = "sweep.json"
THE_FAILURE = "the one failure"
Varied = Mapping[str, Sequence[Any]]
Axes = dict[str, list[Any]]


def sweep(scenario: ScenarioLike, vary: Varied | None = None, *, each: str | None = None, **options: Any) -> Result:
    """Runs every combination of `vary`'s values, or with each="link" or "sensor" every single failure.

    The other options are those of `run`, without `actors`.
    """
    return blocking(partial(carry_out, scenario, vary or {}, each, Options.without(("actors",), options)))


def carry_out(scenario: ScenarioLike, vary: Varied, each: str | None, options: Options, stop: Stop) -> Result:
    with options.head_start():
        return _carry_out(scenario, vary, each, options, stop)


def _carry_out(scenario: ScenarioLike, vary: Varied, each: str | None, options: Options, stop: Stop) -> Result:
    began = time.perf_counter()
    if bool(vary) == bool(each):
        raise BadInput("a sweep needs one of --vary KEY=A,B,C and --each link|sensor")
    axes, points = _single_failures(scenario, each, options) if each else _grid(scenario, vary, options)
    for point in points if options.runs_here else ():
        refuse_oversized(_sharing_the_record(point.plan, len(points)))
    with claimed(options.out, f"{points[0].plan.scenario.name}-sweep", options.resume) as folder:
        with points[0].plan.file.locating():
            points, before = _open(folder, axes, points), stored_in(folder)
        first = points[0].plan
        if before and before.ok and before.describes(first):
            return before.with_report(options.report)
        errors = _run([_sharing_the_record(point.plan, len(points)) for point in points], folder, options, stop)
        findings = SweepFindings(axes, first, each)
        for number, point in enumerate(points):
            if number in errors:
                findings.add_failed(point, errors[number])
            else:
                findings.add(point, checkpoint.read_checkpoint(_folder_of(number, folder), point.plan))
        data, summary = findings.conclude()
        summary |= {
            "timing": {"total_seconds": time.perf_counter() - began},
            "earlier": before.history if before else [],
        }
        result = Result(data, summary, write_yaml(as_saved(first.scenario, folder)), folder)
        return result.store(first, options.report, "sweep.nc")


def _grid(scenario: ScenarioLike, vary: Varied, options: Options) -> tuple[Axes, list[Point]]:
    within_limit(POINTS, math.prod(map(len, vary.values())), "--vary")
    axes = {key: _coordinates(key, values) for key, values in vary.items()}
    first, *others = (dict(zip(axes, values, strict=True)) for values in itertools.product(*vary.values()))
    # The file alone may lack what is varied, so the first point is read with its values, which come last.
    overrides = {key: value for key, value in (options.overrides or {}).items() if key not in first} | first
    plans = itertools.accumulate(others, varied, initial=replace(options, overrides=overrides).plan(scenario))
    labels = (dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values()))
    return axes, list(map(Point, labels, plans))


def _single_failures(scenario: ScenarioLike, each: str, options: Options) -> tuple[Axes, list[Point]]:
    if each not in ("link", "sensor"):
        raise BadInput(f"should be link or sensor, not {each!r}", "--each")
    intact, key = options.plan(scenario), f"failed_{each}"
    labels, links = intact.graph.labels, intact.graph.links
    within_limit(POINTS, len(labels) if each == "sensor" else intact.graph.link_count, "--each")
    if not len(links):
        raise BadInput("the network has no links", "--each")
    faults: dict[str, Fault]
    if each == "sensor":
        faults = {label: Crash(name=THE_FAILURE, sensors=[label]) for label in labels}
    else:
        one_way, ends = intact.graph.directed, np.column_stack([links.receiver, links.sender])
        pairs = labels[ends[:, ::-1] if one_way else ends[links.receiver < links.sender]].tolist()
        between = "→" if one_way else "–"
        faults = {f"{a} {between} {b}": Outage(name=THE_FAILURE, links=[[a, b]], one_way=one_way) for a, b in pairs}
    plans = {name: changed(intact, faults=[*intact.stated.faults, fault]) for name, fault in faults.items()}
    return {key: [NO_FAILURE, *plans]}, [
        Point({key: name}, plan) for name, plan in {NO_FAILURE: intact, **plans}.items()
    ]


def _run(plans: list[Plan], folder: Path, options: Options, stop: Stop) -> dict[int, str]:
    """Stores each point as it ends. Returns the errors of those that failed."""
    todo = {n: plan for n, plan in enumerate(plans) if not (_folder_of(n, folder) / checkpoint.FILE).exists()}
    done, errors, observer = len(plans) - len(todo), {}, options.observer
    observer.say(f"Running {counted(len(todo), 'point')}" + (f"; {done:,} are done already." if done else "."))
    observer.progress("points", done, len(plans))
    outcomes: Any = ((number, whole_run(plan)) for number, plan in todo.items())
    with suppress(KeyboardInterrupt):
        if options.engine == "ray" and todo:
            from netemu.engines.ray.tasks import on_ray

            outcomes = on_ray(todo, options.address, stop, observer)
        with closing(outcomes):
            for number, outcome in outcomes:
                if isinstance(outcome, Snapshot):
                    with staged(folder) as scratch:
                        _folder_of(number, scratch).mkdir(parents=True)
                        checkpoint.write_checkpoint(_folder_of(number, scratch), plans[number], outcome)
                else:
                    errors[number] = str(outcome)
                observer.progress("points", done := done + 1, len(plans))
    if done < len(plans):
        raise RunFailed(
            f"stopped after {done - len(errors):,} of {len(plans):,} points; --out {folder} --resume goes on"
        )
    return errors


def _coordinates(key: str, values: Sequence[Any]) -> list[Any]:
    """Returns the values as numbers if all are, and otherwise as text."""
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


def _open(folder: Path, axes: Axes, points: list[Point]) -> list[Point]:
    """Notes what is swept, or on resuming refuses anything else. Returns the points as they were begun."""
    if is_empty(folder):
        manifest = {"format_version": FORMAT_VERSION, "sweep": {"vary": axes, **identity(points[0].plan.scenario)}}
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
    now = {"vary": axes, **identity(points[0].plan.scenario), "order": list(axes)}
    checkpoint.refuse_changes({**before, "order": order}, now, folder)
    return points


def _folder_of(number: int, folder: Path) -> Path:
    return folder / "points" / f"{number:05}"
