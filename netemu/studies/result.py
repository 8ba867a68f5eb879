"""What a study returns, and how it is written to its folder."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from netemu.clock.clock import Snapshot
from netemu.core.atomic import staged
from netemu.core.errors import BadInput
from netemu.results.stored import Stored, read_stored
from netemu.scenario.plan import Plan
from netemu.scenario.spelling import inputs
from netemu.studies.folder import Out, claimed

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# The summary's keys that tell how a result came about. When it is extended, the old values go under `earlier`.
CIRCUMSTANCES = (
    "engine",
    "placement",
    "actors",
    "between_hosts",
    "recoveries",
    "timing",
    "resumed_from_step",
    "comparison",
)


class Result(Stored):
    """`data` is an xarray.Dataset, `summary` a dict, `scenario` its YAML text, and `folder` where they are."""

    @property
    def ok(self) -> bool:
        """Whether nothing diverged, stopped early, or missed an expectation."""
        return bool(self.summary["ok"])

    @property
    def problems(self) -> list[str]:
        return list(self.summary["problems"])

    def plot(
        self,
        name: str | None = None,
        *,
        algorithms: str | Sequence[str] | None = None,
        statistic: str | None = None,
        db: bool | None = None,
        size: tuple[float, float] | None = None,
        ax: "Axes | None" = None,
    ) -> "Figure":
        """Returns one of the report's figures, by default its first, or "msd" or "steady".

        `statistic` is taken over the sensors: worst, best, mean, median, or range for the worst and the best.
        `size` is in inches. With `ax`, it draws on that axis and returns the axis's figure.
        """
        from netemu.report.page import plot
        from netemu.report.view import View, narrowed

        return plot(self if algorithms is None else narrowed(self, algorithms), View(name, statistic, db, size, ax))

    def __repr__(self) -> str:
        return f"<netemu result in {self.folder}: {self.summary['verdict']}>"

    def _repr_html_(self) -> str:
        from netemu.report.page import summary_html

        return summary_html(self)

    @property
    def history(self) -> list[dict[str, Any]]:
        """The circumstances of each earlier result that this one extends, and then its own."""
        own = {key: self.summary[key] for key in ("steps", "versions", *CIRCUMSTANCES) if key in self.summary}
        return [*self.summary.get("earlier", []), own]

    def is_finished(self, plan: Plan, checkpoint: Snapshot) -> bool:
        return bool(self.summary["steps"] == self.summary["planned_steps"] == checkpoint.step == plan.steps)

    def describes(self, plan: Plan) -> bool:
        """Tells whether it has the plan's description and diagnostics, which a user may change on resuming."""
        diagnosed = "probe" in self.data.dims or not plan.scenario.diagnostics
        return diagnosed and self.summary["description"] == plan.scenario.description

    def with_report(self, wanted: bool) -> "Result":
        if wanted and not (self.folder / "report.html").exists():
            self.redraw(self.folder)
        return self

    def store(self, plan: Plan, report: bool) -> "Result":
        if lost := [code.held.lost for code in plan.codes if code.held and code.held.lost]:
            self.summary["notes"] = [*self.summary["notes"], *lost]
        with staged(self.folder) as scratch:
            self.write(scratch)
            for file, _ in inputs(plan.scenario):
                if file.content is not None:
                    (scratch / "inputs").mkdir(exist_ok=True)
                    (scratch / "inputs" / file.name).write_bytes(file.content)
            # An old report goes before the new results come, so that the two are never side by side.
            report |= _remove_report(self.folder)
        return self.with_report(report)

    def redraw(self, folder: Path) -> None:
        from netemu.report.page import write_report

        with staged(folder) as scratch:
            write_report(self, scratch)


def _remove_report(folder: Path) -> bool:
    """Removes the page and the files that were drawn with it, and nothing of the user's. Says if there was one."""
    if not (page := folder / "report.html").exists():
        return False
    figures = re.findall(rb'<img id="(\w+)"', page.read_bytes())
    drawn = [f"figures/{name.decode()}.{kind}" for name in figures for kind in ("png", "pdf", "csv")]
    for name in *drawn, "sensors.csv", "links.csv", page.name:
        (folder / name).unlink(missing_ok=True)
    return True


def stored_in(folder: Path) -> Result | None:
    """Returns the result that a folder holds already, if it holds a whole one."""
    with suppress(BadInput):
        return load(folder)
    return None


def load(folder: str | os.PathLike[str]) -> Result:
    """Opens a stored run or sweep."""
    return Result(**vars(read_stored(Path(folder))))


def redraw(folder: str | os.PathLike[str], /, *others: str | os.PathLike[str], out: Out = None) -> Path:
    """Draws one result's report again, or overlays several in a new folder. Returns the page."""
    from netemu.report.page import write_overlay

    results = [load(each) for each in (folder, *others)]
    if others and (sweeps := [result.folder for result in results if result.is_sweep]):
        raise BadInput(f"{sweeps[0]} holds a sweep, and only runs can be overlaid")
    in_place = not others and out is None
    with claimed(folder if in_place else out, "overlay", may_hold_results=in_place) as target:
        if others:
            with staged(target) as scratch:
                write_overlay(_by_label(results), scratch)
        else:
            results[0].redraw(target)
        return target / "report.html"


def _by_label(results: list[Result]) -> dict[str, Stored]:
    """Labels the results with their folders' names, which are numbered if any two are the same."""
    names = [os.fsencode(result.folder.resolve().name).decode(errors="replace") for result in results]
    labels = names if len(set(names)) == len(names) else [f"{n} {name}" for n, name in enumerate(names, 1)]
    return dict(zip(labels, results, strict=True))
