"""A moving target as a signal."""

from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, PositiveFloat

from netemu.core.arrays import Array
from netemu.core.errors import BadInput, under
from netemu.core.graph import Graph
from netemu.core.model import Label
from netemu.core.wording import some
from netemu.readers.inputs import blaming_file
from netemu.readers.logs.target_format import ReadingLog, TrueTrack
from netemu.signals.base import Measurements, Site, Source
from netemu.signals.noise import GaussianNoise
from netemu.signals.tracking.measures import AnyMeasures
from netemu.signals.tracking.model import TargetModel
from netemu.signals.tracking.motion import AnyMotion, Prior, root
from netemu.signals.tracking.smoother import smoothed_track
from netemu.signals.tracking.sources import LoggedTarget, SimulatedTarget

GATE_OF_A_LOG = 5.0  # Real readings have outliers, so a log is gated by default.
SECOND = np.timedelta64(1, "s")
Place = Annotated[list[float], Field(min_length=1, max_length=3)]


class Target(Source):
    kind: Literal["target"] = "target"
    motion: AnyMotion
    prior: Prior
    measures: AnyMeasures
    gate: Annotated[PositiveFloat, Field(le=1e100)] | Literal["none"] | None = None  # It counts standard deviations.
    positions: dict[Label, Place] | None = None  # By default they are the network's.
    relays: list[Label] = Field(default_factory=list)
    log: ReadingLog | None = None  # Without one, the target is simulated.
    truth: TrueTrack | None = None

    @property
    def has_own_length(self) -> bool:
        return self.log is not None

    def dimension(self) -> int:
        with under("motion"):
            return self.motion.size()

    def bind(self, graph: Graph, site: Site, steps: int | None) -> Measurements:
        site.own = self._own_data(graph)
        if self.log:
            return self._logged(self.log, graph, site, steps)
        if self.truth:
            raise BadInput("is for a log; without one the target is simulated, and its true track is known", "truth")
        model = self._model(1, None)
        roots: dict[str, Any] = {"first_root": root(model.covariance), "noise_root": root(model.noise)}
        return Measurements(SimulatedTarget(model=model, scored=model.axes, known=site.parameters, **roots), site)

    def _model(self, step_length: float, usual_gate: float | None) -> TargetModel:
        with under("motion"):
            transition, noise = self.motion.matrices(step_length)
        with under("prior"):
            mean, covariance = self.prior.moments(self.dimension())
        gate = None if isinstance(self.gate, str) else self.gate or usual_gate
        return TargetModel(transition, noise, mean, covariance, self.motion.axes(), self.measures.blanked(), gate)

    def _own_data(self, graph: Graph) -> dict[str, Any]:
        relays = np.isin(np.arange(len(graph)), graph.chosen(self.relays, "relays"))
        if relays.all():
            raise BadInput("lists every sensor, so none reads the target", "relays")
        with under("measures"):
            own = self.measures.own_data(graph, self.dimension(), self.motion.axes(), relays)
            own["std"] = GaussianNoise(std=self.measures.std).levels(graph)
        if self.measures.radius or not self.measures.is_linear:
            own["position"] = self._positions(graph)[:, :, None]
        return {**own, "reads": ~relays}

    def _positions(self, graph: Graph) -> Array:
        """Returns where each sensor is, in three axes."""
        key, what = ("radius", "a radius") if self.measures.is_linear else ("kind", f"a {self.measures.kind}")
        if self.motion.axes() > 3:
            message = f"is required for {what}, to say how many of the state's first numbers (up to 3) are the position"
            raise BadInput(message, "motion", "dimensions")
        if self.measures.height is not None and self.motion.axes() == 3:
            raise BadInput("is for a target in the plane, and this one moves in 3 dimensions", "measures", "height")
        places = graph.coordinates
        if self.positions is not None:
            if len(absent := np.delete(graph.labels, graph.chosen(list(self.positions), "positions"))):
                raise BadInput(f"has none for {some(absent.tolist())}; every sensor needs a position", "positions")
            if len(set(map(len, self.positions.values()))) > 1:
                raise BadInput("must all have the same number of coordinates", "positions")
            places = np.array([self.positions[label] for label in sorted(self.positions, key=graph.find)])
        if places is None:
            how = "use a network of the kind positions (with x and y), geometric or grid, or state signals.positions"
            why = "they move" if graph.tracks else "the network has none"
            raise BadInput(f"{what} needs fixed positions of the sensors, and {why}; {how}", "measures", key)
        return np.pad(places.astype(float), [(0, 0), (0, 3 - places.shape[1])])

    def _logged(self, log: ReadingLog, graph: Graph, site: Site, steps: int | None) -> Measurements:
        from netemu.readers.logs.samples import read_log  # It loads pandas, which is slow.
        from netemu.readers.logs.track import read_track

        width = site.own["observation"].shape[1] if "observation" in site.own else 1
        if len(log.outputs) != width:
            raise BadInput(f"lists {len(log.outputs)}, but a reading of this kind has {width}", "log", "outputs")
        if self.measures.radius:
            raise BadInput("is for a simulated target, as a log already says who has a reading", "measures", "radius")
        if self.truth and len(self.truth.columns) > site.parameters:
            message = f"lists {len(self.truth.columns)}, but the motion's state has {site.parameters} numbers"
            raise BadInput(message, "truth", "columns")
        with under("log"), blaming_file():
            read = read_log(log, graph, steps)
        with under("measures"):
            self.measures.refuse_readings(read.rows.values)
        site.own["rows"] = read.rows
        site.own["reads"] &= np.bincount(read.rows.sensor, minlength=len(graph)) > 0
        if not site.own["reads"].any():
            raise BadInput("lists every sensor that has readings in the log, so none reads the target", "relays")
        dated = isinstance(read.axis.length, np.timedelta64)
        length = float(read.axis.length / (SECOND if dated else 1))
        model = self._model(length, GATE_OF_A_LOG)
        if dated and not np.isclose(stated := self.motion.step_length(length), length, atol=0):
            read.notes.append(
                f"The log's step is {length:g} s, and the motion's interval is {stated:g}; check its unit."
            )
        if self.truth:
            with under("truth"), blaming_file():
                track = read_track(self.truth, read)
            source = LoggedTarget(model=model, scored=track.shape[1], known=track.shape[1], truth=track)
        else:
            stand_in = "the centre's smoothed track of the whole log"
            source = LoggedTarget(model=model, scored=model.axes, known=0, truth=np.zeros((0, 0)), stand_in=stand_in)
            source = source.model_copy(update={"truth": smoothed_track(source, site, read.steps)})
        return Measurements(source, site, read.steps, None, read.ledger, read.notes, read.axis, files=read.files)
