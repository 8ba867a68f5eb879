"""A measurement log as a signal."""

from dataclasses import replace
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from netemu.core.arrays import Array
from netemu.core.errors import BadInput
from netemu.core.graph import Graph
from netemu.core.least_squares import least_squares
from netemu.core.model import Vector
from netemu.core.wording import counted, some
from netemu.readers.inputs import blaming_file
from netemu.readers.logs.format import LogFormat
from netemu.signals.base import Measurements, Site, Source
from netemu.signals.holdout import split_off, training_steps
from netemu.signals.replay import Replay

# A direction that is this much weaker than the strongest is rounding, which whitening would blow up.
WEAKEST = 1e-10


class Recorded(LogFormat, Source):
    """A measurement log as a signal."""

    kind: Literal["recorded"] = "recorded"
    theta: Vector | None = None
    holdout: Annotated[float, Field(gt=0)] | None = None  # It is a number of steps, or below 1 a share of them.
    whiten: bool | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.holdout and self.holdout > 1 and not self.holdout.is_integer():
            raise BadInput("should be a whole number of steps, or a share below 1", "holdout")
        for key in ("holdout", "whiten"):
            if getattr(self, key) and not self.output:
                raise BadInput("needs a log with an output; name its column under output", key)
        if self.theta and len(self.theta) != len(self.regressors):
            sizes = f"{counted(len(self.theta), 'value')} for {counted(len(self.regressors), 'regressor')}"
            raise BadInput(f"has {sizes}; it needs one for each", "theta")
        return self

    @property
    def has_own_length(self) -> bool:
        return True

    def dimension(self) -> int:
        return len(self.regressors)

    def bind(self, graph: Graph, site: Site, steps: int | None) -> Measurements:
        from netemu.readers.logs.samples import read_log  # It loads pandas, which is slow.

        with blaming_file():
            log = read_log(self, graph, steps)
        rows, span, held, names = log.rows, log.steps, None, [term.title for term in self.regressors]
        if self.output and self.output.column and self.output in self.regressors:
            log.notes.append(
                f"The output {self.output.title!r} is also a regressor, so it predicts itself without error. "
                "To use its earlier values, give that regressor a lag."
            )
        if self.holdout:
            span = training_steps(self.holdout, log.steps, steps)
            rows, held = split_off(rows, span)
            last, samples = counted(log.steps - span, "step"), counted(len(held.sensor), "sample")
            log.notes.append(f"The log is held out for its last {last}, with {samples}.")
        theta, pooled, basis = self.theta, None, None
        if self.whiten:
            basis = _whitening(rows.values[:, :-1], names)
            rows = replace(rows, values=np.column_stack([rows.values[:, :-1] @ basis, rows.values[:, -1]]))
            theta = theta and np.linalg.solve(basis, theta).tolist()
        if theta is None and self.output:
            solution, rank = least_squares(rows.values)
            pooled = solution.tolist()
            if rank < len(pooled):
                log.notes.append(
                    f"The {'training part' if held else 'log'} fixes only {rank} of θ's {len(pooled)} directions, "
                    "so errors are measured from the shortest of its least-squares solutions."
                )
        site.own["rows"] = rows
        source = Replay(
            theta=theta, pooled=pooled, basis=None if basis is None else basis.tolist(), has_holdout=bool(held)
        )
        return Measurements(source, site, span, names, log.ledger, log.notes, log.axis, log.files, held)


def _whitening(phi: Array, names: list[str]) -> Array:
    """Returns B such that φᵀB has the identity as its second moment. An estimate θ′ for that stands for θ = Bθ′."""
    size = np.sqrt((phi**2).mean(axis=0))
    size[size == 0] = 1
    triangle = np.linalg.qr(phi / size, mode="r") / np.sqrt(len(phi))
    _, strengths, directions = np.linalg.svd(triangle)
    if len(strengths) < len(size) or strengths[-1] <= WEAKEST * strengths[0]:
        involved = [name for name, part in zip(names, directions[-1], strict=True) if abs(part) > 0.05]
        raise BadInput(f"needs regressors that are not collinear; leave out one of {some(involved)}", "whiten")
    return (directions.T / strengths) @ directions / size[:, None]
