"""What a stored result must hold for its report to be drawn. It may hold more."""

from typing import Annotated, Any

import xarray as xr
from pydantic import BaseModel, Field, ValidationError

Number = float | None  # JSON has no NaN


class Shape(BaseModel, strict=True, defer_build=True):
    pass


class OverRuns(Shape):
    median: Number
    share_of_runs: float


class ExpectationShape(Shape):
    met: bool
    share_of_runs: float


class FailureShape(Shape):
    step: int
    share_of_runs: float = 1


class FiguresShape(Shape):
    centralized: bool
    disagreement: Number
    prediction_error: Number = None
    drawn: Annotated[list[str], Field(min_length=1)]
    errors_are_from: str | None
    messages_sent: Number
    messages_delivered: Number
    messages_dropped: dict[str, Number]
    bytes_sent: Number
    rmse: Number = None
    mse_min: Number = None
    mse_max: Number = None
    mse_mean: Number = None
    steady_mse: Number = None
    steady_mse_se: Number = None
    theory_steady_mse: Number = None
    emse: Number = None
    holdout_mse: Number = None
    angle_max: Number = None
    norm_mean: Number = None
    fitted_rate: Number = None
    gap: dict[str, Number] = {}
    cost: dict[str, Number] = {}
    steps_to_tolerance: OverRuns | None = None
    steps_to_regain: dict[str, OverRuns] = {}
    expectation: ExpectationShape | None = None
    failure: FailureShape | None = None


class ScoreShape(Shape):
    label: str
    title: str
    caption: str
    headline: str
    logarithmic: bool
    figure: Annotated[str, Field(pattern=r"^\w*$")]
    root: str = ""


class FaultShape(Shape):
    name: str
    kind: str
    start: int
    stop: int | None


class ConditionShape(Shape):
    assumption: str
    holds: bool | None
    detail: str


class ComparisonShape(Shape):
    against: str
    not_covered: str | None
    difference: Number
    steps: int


class HoldoutShape(Shape):
    centre: Number
    naive: Number


class StudyShape(Shape):
    ok: bool
    verdict: str
    name: str
    description: str | None
    problems: list[str]
    notes: list[str]


class RunShape(StudyShape):
    sensors: int
    links: int
    steps: int
    planned_steps: int
    runs: int
    tolerance: Number
    scores: dict[Annotated[str, Field(pattern=r"^\w+$")], ScoreShape]
    placement: str
    algorithms: dict[str, FiguresShape]
    faults: list[FaultShape]
    conditions: list[ConditionShape]
    holdout: HoldoutShape | None = None
    comparison: dict[str, ComparisonShape] = {}


class OutcomeShape(Shape):
    error: Number
    status: str
    mse_mean: Number = None
    steady_mse: Number = None
    steady_mse_se: Number = None
    theory_steady_mse: Number = None
    holdout_mse: Number = None


class PointShape(Shape):
    values: dict[str, str | float]
    algorithms: Annotated[dict[str, OutcomeShape], Field(min_length=1)]


class SweepShape(StudyShape):
    keys: Annotated[list[str], Field(min_length=1)]
    each: str | None
    algorithm: str
    measure: str
    points: Annotated[list[PointShape], Field(min_length=1)]


ALWAYS = [
    *("algorithm", "step", "sensor", "run", "parameter", "cause", "sender", "receiver"),
    *("estimate", "mean_estimate", "disagreement", "samples"),
    *(
        f"{scope}{unit}_{fate}"
        for scope in ("", "network_")
        for unit in ("messages", "bytes")
        for fate in ("sent", "delivered", "dropped")
    ),
]
# The variables that a figure in the summary was taken from.
BEHIND = {"mse_max": ["worst_error"], "gap": ["gap", "reference"]}
DIAGNOSTICS = ["probe", "cooperative_excitation", "own_excitation", "energy_condition", "transition_norm"]


def refuse_damage(summary: dict[str, Any], data: xr.Dataset, is_sweep: bool) -> None:
    """Raises a ValueError that says what is wrong."""
    try:
        needed = _of_sweep(SweepShape.model_validate(summary)) if is_sweep else _of_run(summary, data)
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
    """Checks a run's summary, and returns the variables that its dataset must have."""
    algorithms = RunShape.model_validate(summary).algorithms.values()
    stated = {key for figures in algorithms for key in figures.model_fields_set}
    behind = [name for key, names in BEHIND.items() if key in stated for name in names]
    if unknown := {name for figures in algorithms for name in figures.drawn} - summary["scores"].keys():
        raise ValueError(f"summary.json lacks scores.{min(unknown)}")
    by_stretch = [f"network_{name}" for name in summary["scores"] if "stretch" in data.dims]
    return [*ALWAYS, *summary["scores"], *behind, *by_stretch, *(DIAGNOSTICS if "probe" in data.dims else [])]


def _of_sweep(sweep: SweepShape) -> list[str]:
    """Checks a sweep's summary, and returns the variables that its dataset must have."""
    if any(list(point.values) != sweep.keys for point in sweep.points):
        raise ValueError("summary.json has a point without a value for each varied key")
    if not any(sweep.algorithm in point.algorithms for point in sweep.points):
        raise ValueError(f"summary.json has no point with {sweep.algorithm}")
    finished = any(found.status != "failed" for point in sweep.points for found in point.algorithms.values())
    return [*sweep.keys, *(["final_error", "passed"] if finished else [])]
