"""The one interface of all problems. The clock, the blocks, the engines and the transport know no other."""

from collections.abc import Iterable, Sequence
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np

from netemu.core.arrays import Array, Sample, Samples
from netemu.core.conditions import Condition
from netemu.core.sums import dot
from netemu.signals.base import Measurements, Site


class Score(NamedTuple):
    """How a score is shown. It is stored with the result, so a report can be drawn without its problem."""

    label: str  # in a table and on an axis
    title: str  # of its figure
    caption: str
    # What stands for it in the summary: its largest or its mean over the sensors at the last step, or its mean over
    # all samples of the last tenth of the steps, or of all steps.
    headline: Literal["max", "mean", "last tenth", "all steps"] = "max"
    logarithmic: bool = True
    figure: str = ""  # the name of its figure's files, if that is not the score's own
    # For an mse that does not die away: the label of its root mean over all steps, which then leads the summary.
    root: str = ""


class Scores(NamedTuple):
    """A batch's scores, each as (step, sensor, run), with NaN where one has no value."""

    values: dict[str, Array]
    overflowed: Array | None = None  # where a sample was too large to use


class Findings(NamedTuple):
    """What `check` finds out about a problem."""

    conditions: Sequence[Condition] = ()
    rows: Sequence[tuple[str, str]] = ()  # for the table on the network
    notes: Sequence[str] = ()
    figures: dict[str, Any] = {}  # noqa: RUF012  # for the JSON


MSE = Score("mse", "Error", "‖θᵢ − θ‖², averaged over runs.", figure="error")
COORDINATE = "coordinate {}"  # the curve of one parameter's estimates, where those are recorded


class Problem:
    """An algorithm names its problem, and the problem is posed once for a scenario.

    It travels to every actor, for `first_estimate` and `score`, so it keeps no sensor's data.
    """

    name: ClassVar[str]
    # What `step` is handed. It has `step`, `prepared`, and the fields of the signal's samples by their names.
    # A field that is named after an entry of `Site.own` gets that entry, and so does `states` in `score`.
    sample: ClassVar[type[tuple]] = Sample
    watched_state: ClassVar[tuple[str, ...]] = ()  # arrays of every algorithm's state that `score` needs
    answer_moves: ClassVar[bool] = False  # by a known law, so that an estimate must not stand still in its sleep
    references: ClassVar[tuple[str, ...]] = ()  # the kinds of algorithm that `compare` adds
    may_start_apart: ClassVar[bool] = False  # whether each sensor may have an `initial` of its own
    shows_first_run: ClassVar[bool] = False  # whether that run's mean estimate is recorded, as runs differ in truth

    scores: dict[str, Score] = {"mse": MSE}  # noqa: RUF012  # every problem has "mse", which is what a tolerance bounds
    drawn: Sequence[str] = ("mse",)  # the scores that get a figure; the first is the one in the verdict
    stand_in: str | None = None  # what errors are measured from, where the truth is not known
    advice: str | None = None  # for any algorithm that ends far from the answer
    scored_steps: range | None = None  # the steps that have an error, where the truth is known only for some

    def __init__(self, signals: Measurements) -> None:
        """Raises BadInput if the signals do not fit. Its message goes on from the algorithm's name."""

    def with_emse(self) -> Self:
        """Returns the same problem with the score `emse`. If it has none, it is returned as it is."""
        return self

    def first_estimate(self, site: Site, initial: list[float] | None, centralized: bool) -> Array:
        """Returns what the site's estimates start from, as (sensor or 1, parameter, run or 1)."""
        return np.array(initial).reshape(-1, site.parameters, 1)

    def score(self, history: Array, samples: Samples, truth: Array | None, states: dict[str, Array]) -> Scores:
        """Scores a batch, given the estimates before it and after each step, and `watched_state` after each step."""
        assert truth is not None
        wrong = history[1:] - truth[:, None]
        return Scores({"mse": dot(wrong, wrong)[:, :, 0]})

    def answer(self, signals: Measurements, step: int) -> Array:
        """Returns what the estimates should be after the sample of this step, as (parameter, run or 1)."""
        raise NotImplementedError

    def units(self, signals: Measurements) -> Array:
        """Returns a weight for each parameter's squared error, which makes them comparable."""
        return np.ones(signals.site.parameters)

    def least_size(self, signals: Measurements) -> float:
        """Returns the squared size, in `units`, below which an answer is too small to measure errors by."""
        return 0

    def size(self, signals: Measurements) -> float:
        """Returns roughly how large an estimate has reason to be."""
        return float(np.abs(self.answer(signals, 0)).max())

    def facing(self, estimate: Array, other: Array) -> Array:
        """Returns the form of `other` that is nearest to `estimate`, if an answer has several. Parameters come last."""
        return other

    def in_users_units(self, estimates: Array) -> Array:
        """Returns estimates as the user is to see them, if the algorithms work in other units. Parameters come last."""
        return estimates

    def in_working_units(self, estimates: Array) -> Array:
        return estimates

    def holdout_mse(self, signals: Measurements, estimates: Array) -> Array | None:
        """Returns each sensor's error on a log's held-out part, given (run, sensor, parameter) in the user's units."""
        return None

    def variables(self, signals: Measurements) -> dict[str, tuple[Any, ...]]:
        """Returns what it adds to the dataset."""
        return {}

    def variables_by_step(self, signals: Measurements, steps: Array) -> dict[str, tuple[Any, ...]]:
        """Returns what it adds to the dataset for the recorded steps."""
        return {}

    def remarks(self, signals: Measurements, name: str, figures: dict[str, Any]) -> Iterable[str]:
        """Returns notes on how an algorithm has done, given its figures in the summary."""
        return ()

    def findings(self, signals: Measurements, labels: Array) -> Findings:
        return Findings()
