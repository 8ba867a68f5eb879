"""A log whose last part is held out, or whose regressors are decorrelated, before any sensor learns from it."""

from dataclasses import replace
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, model_validator

from netemu.core.arrays import Array
from netemu.core.errors import BadInput, counted, some
from netemu.core.graph import Graph
from netemu.core.least_squares import least_squares
from netemu.readers.logs.format import SampleRows
from netemu.signals.base import Holdout, Measurements, Site
from netemu.signals.recorded import Recorded
from netemu.signals.replay import Replay

# A direction that is this much weaker than the strongest is rounding, which whitening would blow up.
WEAKEST = 1e-10


class PreparedLog(Recorded):
    """A measurement log as a signal."""

    holdout: Annotated[float, Field(gt=0)] | None = None  # a number of steps, or below 1 a share of them
    whiten: bool | None = None

    @model_validator(mode="after")
    def _can_be_prepared(self) -> Self:
        if self.holdout and self.holdout > 1 and not self.holdout.is_integer():
            raise BadInput("should be a whole number of steps, or a share below 1", "holdout")
        for key in ("holdout", "whiten"):
            if getattr(self, key) and not self.output:
                raise BadInput("needs a log with an output", key)
        return self

    def bind(self, graph: Graph, site: Site, steps: int | None) -> Measurements:
        if self.holdout is None and not self.whiten:
            return super().bind(graph, site, steps)
        # With a θ, no pooled answer is taken from the whole log.
        whole = Recorded.bind(
            self.model_copy(update={"theta": self.theta or [0.0] * site.parameters}), graph, site, steps
        )
        every, notes = site.own["rows"], whole.notes
        span = self._training_steps(whole.steps or 0, steps)
        cut = int(np.searchsorted(every.step, span))
        if not cut or (self.holdout and cut == len(every.step)):
            raise BadInput(f"leaves no sample to {'score' if cut else 'learn from'}", "holdout")
        values, basis, theta = every.values[:cut], None, self.theta
        pooled, rank = least_squares(values)
        if self.whiten:
            basis = _whitening(values[:, :-1], whole.names or [])
            values = np.column_stack([values[:, :-1] @ basis, values[:, -1]])
            theta = theta and np.linalg.solve(basis, theta).tolist()
        elif rank < len(pooled) and not theta:
            notes.append(f"The training part fixes only {rank} of θ's {len(pooled)} directions.")
        site.own["rows"] = SampleRows(len(graph), every.step[:cut], every.sensor[:cut], values)
        answer: dict[str, Any] = {"theta": theta} if theta else {"pooled": least_squares(values)[0].tolist()}
        source = Replay(**answer, basis=None if basis is None else basis.tolist(), has_holdout=bool(self.holdout))
        if not self.holdout:
            return replace(whole, source=source)
        held = Holdout(every.sensor[cut:], every.values[cut:], _last_outputs(every)[cut:], pooled)
        last = counted((whole.steps or 0) - span, "step")
        notes.append(f"The log is held out for its last {last}, with {counted(len(held.sensor), 'sample')}.")
        return replace(whole, source=source, steps=span, holdout=held)

    def _training_steps(self, span: int, steps: int | None) -> int:
        if not self.holdout:
            return span
        left = span - (int(self.holdout) if self.holdout >= 1 else max(1, round(self.holdout * span)))
        if left < 1:
            raise BadInput(f"leaves nothing to learn from, as the log has {counted(span, 'step')}", "holdout")
        if steps and steps > left:
            raise BadInput(f"leaves {counted(left, 'step')} to learn from, and steps is {steps:,}", "holdout")
        return left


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


def _last_outputs(rows: SampleRows) -> Array:
    """Returns the naive forecast of each sample: its sensor's output before it, or NaN for a sensor's first."""
    order, last = np.argsort(rows.sensor, kind="stable"), np.full(len(rows.sensor), np.nan)
    same = np.diff(rows.sensor[order]) == 0
    last[order[1:][same]] = rows.values[order[:-1][same], -1]
    return last
