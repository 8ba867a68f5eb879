"""Tracking: all sensors follow the state of a moving target."""

from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np

from netemu.core.arrays import Array, Samples
from netemu.core.conditions import Condition
from netemu.core.errors import BadInput
from netemu.core.small_matrices import squared_distance
from netemu.core.sums import dot
from netemu.core.wording import counted, percent, some
from netemu.problems.base import MSE, Findings, Problem, Score, Scores
from netemu.signals.base import Measurements
from netemu.signals.tracking.measures import Reading
from netemu.signals.tracking.observability import Observability
from netemu.signals.tracking.sources import TargetSource

NEES = Score("NEES", "NEES", "", headline="all steps")
GATED = Score(
    "share gated",
    "Readings gated",
    "The share of the readings that were too far from the prediction to be used, over stretches of steps.",
    headline="all steps",
    logarithmic=False,
)
OUTSIDE_THE_BAND = 0.05
# Linearising alone lifts NEES a little, which the narrow band of many runs would show.
OVERCONFIDENT = 1.25
MANY_GATED = 0.25
RUNAWAY_DIGITS = 6


class Tracking(Problem):
    name: ClassVar[str] = "tracking"
    sample: ClassVar[type[tuple]] = Reading
    watched_state: ClassVar[tuple[str, ...]] = ("covariance", "gated")
    answer_moves: ClassVar[bool] = True
    references: ClassVar[tuple[str, ...]] = ("centralized-kalman",)
    shows_first_run: ClassVar[bool] = True

    def __init__(self, signals: Measurements) -> None:
        if not isinstance(source := signals.source, TargetSource):
            raise BadInput("needs signals of the kind target")
        self.model, self._scored, self._known = source.model, source.scored, source.known
        self.stand_in, self.scored_steps = source.stand_in, source.scored_steps
        what = "position" if self._scored == self.model.axes else "state"
        error = MSE._replace(caption=f"The squared error of the {what}, averaged over runs.", root=f"{what} RMSE")
        self.scores = {"mse": error} | ({"nees": NEES} if self._known else {})
        if self.model.gate:
            self.scores["gated"], self.drawn = GATED, ("mse", "gated")

    def score(self, history: Array, samples: Samples, truth: Array | None, states: dict[str, Array]) -> Scores:
        assert truth is not None
        wrong, known = history[1:] - truth[:, None], self._known
        steps, sensors, _, runs = wrong.shape
        found = {"mse": dot(off := wrong[:, :, : self._scored], off)[:, :, 0]}
        if known:
            covariance = states["covariance"][:, :, :known, :known]  # a centre has one for all sensors
            errors = wrong[:, : covariance.shape[1], :known].reshape(-1, known, runs)
            nees = squared_distance(errors, covariance.reshape(-1, known, known, runs))
            found["nees"] = nees.reshape(steps, -1, runs)
        if self.model.gate:
            gated = states["gated"].reshape(steps, sensors, runs)
            found["gated"] = np.where(samples.weight[:, :, 0] > 0, gated, np.nan)
        return Scores(found)

    def answer(self, signals: Measurements, step: int) -> Array:
        """A place has no size for an error to be a share of, as the origin could be anywhere."""
        return np.full((signals.site.parameters, 1), np.nan)

    def size(self, signals: Measurements) -> float:
        model = self.model
        return float(max(np.abs(model.mean).max(), np.sqrt(max(model.covariance.max(), model.noise.max()))))

    def variables(self, signals: Measurements) -> dict[str, tuple[Any, ...]]:
        found: dict[str, tuple[Any, ...]] = {}
        if "position" in signals.site.own:
            found["sensor_position"] = ("sensor", "axis"), signals.site.own["position"][:, :2, 0]
        if self._known:
            found["nees_band"] = "bound", self._band(signals), {"expected": self._known}
        return found

    def variables_by_step(self, signals: Measurements, steps: Array) -> dict[str, tuple[Any, ...]]:
        assert isinstance(signals.source, TargetSource)
        track = signals.source.track(signals.site, (steps - 1).clip(0))
        return {"track": (("step", "parameter"), track, {"axes": self.model.axes})}

    def remarks(self, signals: Measurements, name: str, figures: dict[str, Any]) -> Iterator[str]:
        if self._known and figures["nees"] > max(self._band(signals)[1], OVERCONFIDENT * self._known):
            yield (
                f"{name} is overconfident: its NEES is {figures['nees']:.3g}, but would be {self._known} if its errors "
                "were as small as its covariance claims."
            )
        if "failure" in figures:
            growth = np.abs(np.linalg.eigvals(self.model.transition)).max()
            yield (
                f"{name} may have stopped because the target itself runs away, by a factor of {growth:.3g} a step."
                if figures["failure"]["step"] * np.log10(max(growth, 1)) > RUNAWAY_DIGITS
                else f"{name} may have stopped because its information matrix Ω was not positive definite. Altered "
                "messages can cause that, and so can a prior that is a hundred million times as wide as the noise."
            )
        if figures.get("gated", 0) > MANY_GATED:
            yield (
                f"{name} gated {percent(figures['gated'])} of the readings, so it may have lost the target. "
                "Check the prior, the motion's noise and std, or widen the gate."
            )

    def findings(self, signals: Measurements, labels: Array) -> Findings:
        seen = signals.derived(Observability)
        able = int((seen.alone == seen.size).sum())
        rows = [
            ("observed together", f"{seen.together} of the state's {counted(seen.size, 'direction')}"),
            ("observed alone", f"all, by {counted(able, 'sensor')}" if able else f"at most {seen.alone.max()}"),
        ]
        notes = ["Observability is judged as if every sensor had the target within its radius."]
        figures = {
            "state": seen.size,
            "together": seen.together,
            "best_alone": int(seen.alone.max()),
            "able_alone": able,
        }
        return Findings((), rows, notes * bool(self.model.measures.radius), {"observability": figures})

    def _band(self, signals: Measurements) -> Array:
        """Returns the bounds of one step's NEES, averaged over the runs, for a filter that is consistent."""
        from scipy.special import chdtri  # which an actor does not need

        runs = len(signals.site.runs) if self.scored_steps is None else 1  # a log's runs all have the same readings
        return chdtri(runs * self._known, [1 - OUTSIDE_THE_BAND / 2, OUTSIDE_THE_BAND / 2]) / runs


def observable_together(signals: Measurements) -> Condition:
    seen = signals.derived(Observability)
    fixed = f"{seen.together} of its {counted(seen.size, 'direction')}"
    otherwise = f"Even together the sensors cannot observe the target's state: their readings fix {fixed}."
    return Condition("The sensors together observe the state", seen.together == seen.size, fixed, otherwise, warns=True)


def observable_alone(signals: Measurements, labels: Array, name: str | None) -> Condition:
    seen = signals.derived(Observability)
    unable = some(np.delete(labels, seen.readers[seen.alone == seen.size]).tolist())
    otherwise = f"Under {name} the sensors work alone, and {unable} cannot observe the target's state on their own."
    return Condition(
        "Each sensor alone observes the state", not unable, f"not {unable}" if unable else "each does", otherwise
    )
