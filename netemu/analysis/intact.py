"""What a stored result must hold for its report to be drawn. It may hold more."""

from typing import Annotated, Any

import xarray as xr
from pydantic import BaseModel, Field, ValidationError

Number = float | None  # JSON has no NaN


class Part(BaseModel, strict=True, defer_build=True):
    pass


class OverRuns(Part):
    median: Number
    share_of_runs: float


class Expectation(Part):
    met: bool
    share_of_runs: float


class Failure(Part):
    step: int
    share_of_runs: float = 1


class Figures(Part):
    centralized: bool
    disagreement: Number
    prediction_error: Number
    messages_sent: Number
    messages_delivered: Number
    messages_dropped: dict[str, Number]
    bytes_sent: Number
    mse_min: Number = None
    mse_max: Number = None
    angle_max: Number = None
    norm_mean: Number = None
    fitted_rate: Number = None
    gap: dict[str, Number] = {}
    cost: dict[str, Number] = {}
    steps_to_tolerance: OverRuns | None = None
    steps_to_regain: dict[str, OverRuns] = {}
    expectation: Expectation | None = None
    failure: Failure | None = None


class Fault(Part):
    name: str
    kind: str
    start: int
    stop: int | None


class Condition(Part):
    assumption: str
    holds: bool | None
    detail: str


class Comparison(Part):
    against: str
    not_covered: str | None
    difference: Number
    steps: int


class Study(Part):
    ok: bool
    verdict: str
    name: str
    description: str | None
    problems: list[str]
    notes: list[str]


class Run(Study):
    sensors: int
    links: int
    steps: int
    planned_steps: int
    runs: int
    tolerance: Number
    prediction_error_is_relative: bool
    placement: str
    algorithms: dict[str, Figures]
    faults: list[Fault]
    conditions: list[Condition]
    comparison: dict[str, Comparison] = {}


class Outcome(Part):
    error: Number
    status: str


class Point(Part):
    values: dict[str, str | float]
    algorithms: Annotated[dict[str, Outcome], Field(min_length=1)]


class Sweep(Study):
    keys: Annotated[list[str], Field(min_length=1)]
    each: str | None
    algorithm: str
    measure: str
    points: Annotated[list[Point], Field(min_length=1)]


ALWAYS = [
    *("algorithm", "step", "sensor", "run", "parameter", "cause", "sender", "receiver"),
    *("estimate", "mean_estimate", "disagreement", "prediction_error", "samples"),
    *(
        f"{scope}{unit}_{fate}"
        for scope in ("", "network_")
        for unit in ("messages", "bytes")
        for fate in ("sent", "delivered", "dropped")
    ),
]
# The variables that a figure in the summary was taken from.
BEHIND = {"mse_max": ["mse", "worst_error"], "angle_max": ["angle", "norm"], "gap": ["gap", "reference"]}
DIAGNOSTICS = ["probe", "cooperative_excitation", "own_excitation", "energy_condition", "transition_norm"]


def refuse_damage(summary: dict[str, Any], data: xr.Dataset, is_sweep: bool) -> None:
    """Raises a ValueError that says what is wrong."""
    try:
        needed = _of_sweep(Sweep.model_validate(summary)) if is_sweep else _of_run(summary, data)
    except ValidationError as failure:
        error = failure.errors()[0]
        key = ".".join(map(str, error["loc"]))
        wrong = f"lacks {key}" if error["type"] == "missing" else f"has the wrong kind of value at {key}"
        raise ValueError(f"summary.json {wrong}") from None
    if lacking := [name for name in needed if name not in data.variables]:
        raise ValueError(f"its dataset lacks {lacking[0]}")
    if not is_sweep and list(summary["algorithms"]) != data["algorithm"].values.tolist():
        raise ValueError("summary.json and the dataset have different algorithms")


def _of_run(summary: dict[str, Any], data: xr.Dataset) -> list[str]:
    stated = {key for figures in Run.model_validate(summary).algorithms.values() for key in figures.model_fields_set}
    behind = [name for key, names in BEHIND.items() if key in stated for name in names]
    return [
        *ALWAYS,
        *behind,
        *(DIAGNOSTICS if "probe" in data.dims else []),
        *(["network_prediction_error", "stretch"] if "stretch" in data.dims else []),
    ]


def _of_sweep(sweep: Sweep) -> list[str]:
    if any(list(point.values) != sweep.keys for point in sweep.points):
        raise ValueError("summary.json has a point without a value for each varied key")
    if not any(sweep.algorithm in point.algorithms for point in sweep.points):
        raise ValueError(f"summary.json has no point with {sweep.algorithm}")
    finished = any(found.status != "failed" for point in sweep.points for found in point.algorithms.values())
    return [*sweep.keys, *(["final_error", "passed"] if finished else [])]
