"""What a scenario states."""

from functools import partial
from typing import Annotated, Any, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, SerializeAsAny

from netemu.algorithms.base import Algorithm
from netemu.core.model import Label, Model, one_of
from netemu.faults.base import Fault
from netemu.network.topology import Topology
from netemu.readers.custom import build_custom
from netemu.scenario.kinds import ALGORITHMS, FAULTS, NETWORKS, SIGNALS
from netemu.signals.base import Source
from netemu.signals.linear import Signal

LARGEST_NORM = 1e150  # Its square still fits a float.

AnyNetwork = Annotated[SerializeAsAny[Topology], one_of(NETWORKS)]
AnySignal = Annotated[SerializeAsAny[Source], one_of(SIGNALS, partial(build_custom, Signal))]
AnyAlgorithm = Annotated[SerializeAsAny[Algorithm], one_of(ALGORITHMS, partial(build_custom, Algorithm))]
AnyFault = Annotated[SerializeAsAny[Fault], one_of(FAULTS, partial(build_custom, Fault))]


class Expectation(Model):
    """In `share_of_runs` of the runs, the error is within `tolerance` at every step from `by_step` on."""

    tolerance: PositiveFloat
    by_step: NonNegativeInt | None = None  # By default it is the last.
    share_of_runs: Annotated[float, Field(gt=0, le=1)] = 1
    algorithms: Annotated[list[Label], Field(min_length=1)] | None = None  # By default, all that are not centralized.


class ClockSettings(Model):
    window: PositiveInt | Literal["auto"] = "auto"


class Recovery(Model):
    checkpoint_seconds: NonNegativeFloat = 10
    restarts: NonNegativeInt = 10
    deadline_seconds: PositiveFloat = 30  # An actor that is silent for this long counts as dead.
    wait_seconds: PositiveFloat = 600  # A run waits this long for a cluster to have room.


class Scenario(Model):
    name: Label = "scenario"
    description: str | None = None  # It is shown in the report, and under its main figure.
    seed: NonNegativeInt = 0
    steps: PositiveInt | None = None  # By default it is the span of a log or a trace.
    runs: PositiveInt = 1
    network: AnyNetwork
    signals: AnySignal
    algorithms: Annotated[list[AnyAlgorithm], Field(min_length=1)]
    faults: list[AnyFault] = Field(default_factory=list)
    on_loss: Literal["self", "renormalize", "hold"] = "self"
    hold_steps: Annotated[int, Field(ge=1, le=10**9)] = 5
    tolerance: PositiveFloat | None = None  # It bounds the worst sensor's squared error, and defaults to `expect`'s.
    expect: Expectation | None = None
    diverge_above: Annotated[float, Field(gt=0, le=LARGEST_NORM)] | None = None  # By default it suits the data.
    record: list[Literal["emse", "estimates", "theory"]] | None = None  # These cost too much to give unasked.
    diagnostics: bool = False
    clock: ClockSettings = ClockSettings()
    recovery: Recovery = Recovery()


def json_schema() -> dict[str, Any]:
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **Scenario.model_json_schema()}
