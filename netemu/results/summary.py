"""A run's summary: what was run, each algorithm's figures, and the notes and verdict on them."""

import math
import platform
from importlib.metadata import version
from typing import Any

import numpy as np
import xarray as xr

from netemu.clock.clock import Snapshot
from netemu.results.dataset import FORMAT_VERSION, scored_at_the_end
from netemu.results.headlines import Figures, headline_figures, held_out_mse
from netemu.results.verdict import far_from_the_answer, problems, remarks, verdict, worse_than_naive
from netemu.scenario.plan import Plan
from netemu.scenario.spelling import inputs

Summary = dict[str, Any]
NO_THEORY = (
    "There is no theory for this scenario, so none was recorded. The theory needs plain LMS on gaussian signals with a "
    "fixed θ and white noise, on a fixed network that has no faults and at most a few thousand sensors."
)


def summarise(plan: Plan, snapshot: Snapshot, data: xr.Dataset) -> Summary:
    scenario, figures = plan.scenario, headline_figures(plan, snapshot, data)
    held: Figures = {}
    if "holdout_mse" in data:
        held = {forecast: held_out_mse(data, f"{forecast}_holdout_mse") for forecast in ("centre", "naive")}
    lacks_theory = "theory" in (scenario.record or ()) and "theory_mse" not in data
    scored = int(scored_at_the_end(data).sum())
    return {
        "format_version": FORMAT_VERSION,
        "name": scenario.name,
        "description": scenario.description,
        "problems": list(problems(plan, snapshot.step, figures, scored)),
        "warnings": plan.warnings,
        "notes": [
            *plan.notes,
            *([NO_THEORY] if lacks_theory else []),
            *far_from_the_answer(plan, figures),
            *remarks(plan, figures),
            *worse_than_naive(held, figures),
        ],
        "sensors": len(plan.graph),
        "sensors_scored": scored,
        "liars": int(data["lies"].sum()) if "lies" in data else 0,
        "links": plan.graph.link_count,
        "directed": plan.graph.directed,
        "network_seed": plan.graph.seed,
        "changing": plan.graph.changes is not None,
        "samples": int(data["samples"].sum()),
        "steps": snapshot.step,
        "planned_steps": plan.steps,
        "runs": scenario.runs,
        "tolerance": scenario.tolerance,
        "scores": {name: score._asdict() for name, score in plan.scores.items()},
        "algorithms": figures,
        **({"holdout": held} if held else {}),
        "faults": [fault.model_dump(include={"name", "kind", "start", "stop"}) for fault, _ in plan.faults],
        "conditions": [condition.row() for condition in plan.conditions],
    }


def provenance(plan: Plan) -> Summary:
    versions = {name: version(name) for name in ("netemu", "numpy", "numba", "ray")}
    files = [{"file": file.name, "sha256": digest} for file, digest in inputs(plan.scenario)]
    return {"versions": {**versions, "python": platform.python_version()}, "inputs": files}


def concluded(summary: Summary) -> Summary:
    """Returns the summary with `ok` and the verdict in front, fit for JSON."""
    return finite({"ok": not summary["problems"], "verdict": verdict(summary), **summary})


def finite(value: Any) -> Any:
    """Returns plain data with None for each NaN, which JSON lacks."""
    if isinstance(value, dict):
        return {key: finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [finite(item) for item in value]
    value = value.item() if isinstance(value, np.generic) else value
    return None if isinstance(value, float) and not math.isfinite(value) else value
