"""A measurement log as a signal."""

from typing import Literal

from netemu.core.errors import BadInput
from netemu.core.graph import Graph
from netemu.core.least_squares import least_squares
from netemu.core.model import Vector
from netemu.readers.logs.format import LogFormat
from netemu.signals.base import Measurements, Site, Source
from netemu.signals.replay import Replay


class Recorded(LogFormat, Source):
    kind: Literal["recorded"] = "recorded"
    theta: Vector | None = None

    @property
    def has_own_length(self) -> bool:
        return True

    def dimension(self) -> int:
        return len(self.regressors)

    def bind(self, graph: Graph, site: Site, steps: int | None) -> Measurements:
        from netemu.readers.logs.samples import read_log  # which brings pandas

        if self.theta and len(self.theta) != len(self.regressors):
            raise BadInput(f"has {len(self.theta)} values for {len(self.regressors)} regressors", "theta")
        try:
            site.own["rows"], span, ledger, notes, axis, files = read_log(self, graph, steps)
        except BadInput as error:
            error.key = error.key or ("path",)
            raise
        source = Replay(theta=self.theta)
        if self.theta is None and self.output:
            pooled, rank = least_squares(site.own["rows"].values)
            source = Replay(pooled=pooled.tolist())
            if rank < len(pooled):
                notes.append(
                    f"The log fixes only {rank} of θ's {len(pooled)} directions, so errors are measured from the "
                    "shortest of its least-squares solutions."
                )
        return Measurements(
            source, site, span, [term.title for term in self.regressors], ledger, notes, axis, files=files
        )
