"""What `plot` may ask of a figure."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from matplotlib.axes import Axes

from netemu.core.errors import BadInput
from netemu.core.wording import suggestion
from netemu.report.drawing import Picture, canvas, colours_of
from netemu.report.scales import Scale
from netemu.results.stored import Stored

STATISTICS = ("worst", "best", "mean", "median", "range")


@dataclass(frozen=True)
class View:
    """The options are for the figure called `name`. With none, each figure is as the report has it."""

    name: str | None = None
    statistic: str | None = None
    db: bool | None = None
    size: tuple[float, float] | None = None  # in inches
    ax: Axes | None = None

    def __post_init__(self) -> None:
        if self.statistic not in (None, *STATISTICS):
            raise BadInput(f"cannot be {self.statistic!r}; {suggestion(str(self.statistic), STATISTICS)}", "statistic")
        if self.ax is not None and not isinstance(self.ax, Axes):
            raise BadInput("should be one Matplotlib axis", "ax")
        if self.size is not None and not _is_size(self.size):
            raise BadInput("should be a width and a height in inches, such as (3.5, 2.6)", "size")
        if self.size is not None and self.ax is not None:
            raise BadInput("cannot be given with ax, which has its size already", "size")

    def of(self, name: str) -> "View":
        """Returns the options for the figure with this name, which are the defaults unless it was asked for."""
        return self if name == self.name else View()

    def scale(self, db_by_default: bool = False) -> Scale:
        return Scale(db_by_default if self.db is None else self.db)

    def canvas(self, height: float = 3.7) -> tuple[Picture, Axes]:
        """Returns a figure with one axis, or the user's axis and its figure."""
        if self.ax is not None:
            figure: Any = self.ax.figure.figure  # The axis may be in a subfigure.
            return figure, self.ax
        figure, (axes,) = canvas(height=height)
        if self.size is not None:
            figure.set_size_inches(*self.size)
        return figure, axes


def _is_size(size: Any) -> bool:
    try:
        return len(size) == 2 and all(0 < side < math.inf for side in size)
    except TypeError:
        return False


def colours_in(result: Stored) -> dict[str, str]:
    """Returns each algorithm's colour, which is the same in a sweep as in a run."""
    summary = result.summary
    if result.is_sweep:
        references = result.data["reference"].values.tolist() if "reference" in result.data else []
        found = (entry for point in summary["points"] for entry in point["algorithms"].items())
        entries = {name: {**figures, "centralized": name in references} for name, figures in found}
    else:
        entries = summary["algorithms"]
    return dict(zip(entries, colours_of(entries.values()), strict=True))


def narrowed(result: Stored, algorithms: str | Sequence[str]) -> Stored:
    """Returns the result with only these algorithms, in this order. They keep their colours."""
    names = list(dict.fromkeys([algorithms] if isinstance(algorithms, str) else algorithms))
    summary, known = result.summary, result.data["algorithm"].values.tolist() if "algorithm" in result.data else []
    if not names:
        raise BadInput("should name at least one algorithm", "algorithms")
    for name in names:
        if name not in known:
            raise BadInput(f"this result has no algorithm {name!r}; {suggestion(str(name), known)}", "algorithms")

    colours = colours_in(result)

    def chosen(entries: dict[str, Any]) -> dict[str, Any]:
        return {name: {**entries[name], "colour": colours[name]} for name in names if name in entries}

    if result.is_sweep:
        points = [{**point, "algorithms": chosen(point["algorithms"])} for point in summary["points"]]
        summary = {**summary, "points": points, "algorithm": names[0]}
    else:
        summary = {**summary, "algorithms": chosen(summary["algorithms"])}
    return replace(result, data=result.data.sel(algorithm=names), summary=summary)
