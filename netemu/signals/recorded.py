"""How a scenario describes a measurement log."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, NonNegativeInt, PositiveFloat, model_validator

from netemu.core.errors import BadInput
from netemu.core.least_squares import least_squares
from netemu.core.model import Label, Model, Vector
from netemu.files.inputs import File
from netemu.network.graph import Graph
from netemu.signals.base import Binding, Source


class Term(Model):
    """((value + offset) × scale) ** power, of a column `lag` steps ago, a constant or a sensor's attribute."""

    column: Label | None = None
    constant: float | None = None
    attribute: Label | None = None
    lag: Annotated[NonNegativeInt, Field(le=10**9)] = 0
    offset: float = 0
    scale: float = 1
    power: float = 1

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if [self.column, self.constant, self.attribute].count(None) != 2:
            raise BadInput("state one of column, constant and attribute")
        if self.lag and self.column is None:
            raise BadInput("only a column can lag", "lag")
        return self

    @property
    def title(self) -> str:
        lag, power = f"[-{self.lag}]" if self.lag else "", f"^{self.power:g}" if self.power != 1 else ""
        return f"{self.column or self.attribute or 'constant'}{lag}{power}"


def _column_by_name(given: Any) -> Any:
    return {"column": given} if isinstance(given, str | int | float) else given


def _listed(given: Any) -> Any:
    return given if isinstance(given, list) else [given]


AnyTerm = Annotated[Term, BeforeValidator(_column_by_name, json_schema_input_type=Term | str)]
Labels = Annotated[list[Label], BeforeValidator(_listed, json_schema_input_type=list[str | float] | str | float)]


class Recorded(Source):
    """A long log has a row for each sensor and time. A wide one has a column for each sensor, read as `value`.

    A `path` with {sensor} in it stands for a file for each sensor.
    """

    kind: Literal["recorded"] = "recorded"
    path: File
    layout: Literal["long", "wide"] = "long"
    sensor: Label = "sensor"
    time: Annotated[Labels, Field(min_length=1)] = ["time"]  # noqa: RUF012
    time_format: str | None = None
    interval: PositiveFloat | str | None = None
    decimal: Literal[".", ","] | None = None
    missing: Labels = Field(default_factory=list)
    repeated: Literal["error", "mean", "drop"] = "error"
    unknown_sensors: Literal["error", "drop"] = "error"
    regressors: Annotated[list[AnyTerm], Field(min_length=1)]
    output: AnyTerm | None = None
    theta: Vector | None = None

    def dimension(self) -> int:
        return len(self.regressors)

    @property
    def terms(self) -> dict[tuple[str | int, ...], Term]:
        """The regressors and then the output, by their keys."""
        listed: dict[tuple[str | int, ...], Term] = {("regressors", n): t for n, t in enumerate(self.regressors)}
        return {**listed, ("output",): self.output} if self.output else listed

    def bind(self, graph: Graph, steps: int | None) -> Binding:
        from netemu.signals.log_samples import bind_log  # brings pandas

        if self.theta and len(self.theta) != len(self.regressors):
            raise BadInput(f"has {len(self.theta)} values for {len(self.regressors)} regressors", "theta")
        try:
            binding = bind_log(self, graph, steps)
        except BadInput as error:
            error.key = error.key or ("path",)
            raise
        if self.theta is None and self.output:
            pooled, rank = least_squares(binding.own["rows"].values)
            binding.source = binding.source.model_copy(update={"pooled": pooled.tolist()})
            if rank < len(pooled):
                binding.notes.append(
                    f"The log fixes only {rank} of θ's {len(pooled)} directions, so errors are measured from the "
                    "shortest of its least-squares solutions."
                )
        return binding
