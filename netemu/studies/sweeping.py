"""`sweep`: one scenario at many settings, all with the same draws."""

import json
import time
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from netemu.clock import checkpoint
from netemu.clock.clock import Snapshot
from netemu.clock.memory import refuse_oversized
from netemu.clock.migration import with_defaults_of_format_1
from netemu.core.atomic import staged
from netemu.core.errors import BadInput, RunFailed
from netemu.core.wording import counted
from netemu.engines.local import whole_run
from netemu.results.dataset import FORMAT_VERSION
from netemu.results.sweep import Point, SweepFindings
from netemu.scenario.plan import Plan
from netemu.scenario.reading import ScenarioLike
from netemu.scenario.spelling import as_saved, identity
from netemu.scenario.yaml_text import write_yaml
from netemu.studies.folder import claimed, is_empty
from netemu.studies.options import Options
from netemu.studies.result import Result, stored_in
from netemu.studies.stopping import Stop, blocking
from netemu.studies.sweep_points import Axes, Varied, grid, single_failures

MANIFEST = "sweep.json"


def sweep(scenario: ScenarioLike, vary: Varied | None = None, *, each: str | None = None, **options: Any) -> Result:
    """Runs every combination of `vary`'s values, or with each="link" or "sensor" every single failure.

    The other options are those of `run`, without `actors`.
    """
    return blocking(partial(carry_out, scenario, vary or {}, each, Options.without(("actors",), options)))


def carry_out(scenario: ScenarioLike, vary: Varied, each: str | None, options: Options, stop: Stop) -> Result:
    if bool(vary) == bool(each):
        raise BadInput("a sweep needs either --vary KEY=A,B,C or --each link|sensor, but not both")
    with options.head_start():
        began = time.perf_counter()
        axes, points = single_failures(scenario, each, options) if each else grid(scenario, vary, options)
        if options.runs_here:
            for plan in _sharing_the_record(points):
                refuse_oversized(plan)
        name = f"{points[0].plan.scenario.name}-sweep"
        with claimed(options.out, name, may_hold_results=options.resume) as folder:
            with points[0].plan.file.locating():
                points, before = _begin_or_resume(folder, axes, points), stored_in(folder)
            first = points[0].plan
            if before and before.ok and before.describes(first):
                return before.with_report(options.report)
            errors = _run(_sharing_the_record(points), folder, options, stop)
            findings = SweepFindings(axes, first, each)
            for number, point in enumerate(points):
                if number in errors:
                    findings.add_failed(point, errors[number])
                else:
                    findings.add(point, checkpoint.read_checkpoint(_folder_of(number, folder), point.plan))
            data, summary = findings.conclude()
            summary["timing"] = {"total_seconds": time.perf_counter() - began}
            summary["earlier"] = before.history if before else []
            result = Result(data, summary, write_yaml(as_saved(first.scenario, folder)), folder)
            return result.store(first, options.report)


def _run(plans: list[Plan], folder: Path, options: Options, stop: Stop) -> dict[int, str]:
    """Stores each point as it ends. Returns the errors of those that failed."""
    todo = {n: plan for n, plan in enumerate(plans) if not (_folder_of(n, folder) / checkpoint.FILE).exists()}
    done, errors, observer = len(plans) - len(todo), {}, options.observer
    resumed = f" The sweep has done {done:,} already." if done else ""
    observer.say(f"Running the scenario at {counted(len(todo), 'point')}.{resumed}")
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
        stopped = f"the sweep was stopped after {done - len(errors):,} of {counted(len(plans), 'point')}"
        raise RunFailed(f"{stopped}. To continue, add --out {folder} --resume")
    return errors


def _sharing_the_record(points: list[Point]) -> list[Plan]:
    """Returns the points' plans, each with an equal share of the values that one run may record."""
    return [replace(plan, recorded_values=plan.recorded_values // len(points)) for _, plan in points]


def _begin_or_resume(folder: Path, axes: Axes, points: list[Point]) -> list[Point]:
    """Writes down what a new sweep varies, or checks that a resumed one is the same. Returns the points to run."""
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
