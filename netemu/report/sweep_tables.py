"""A sweep's summary as tables, with a row for each point and a column for each algorithm."""

from collections.abc import Callable

from netemu.core.wording import percent
from netemu.report.rows import BLANK, Rows, Summary, number
from netemu.report.tables import STEADY


def sweep_tables(summary: Summary, most: int) -> list[Rows]:
    """Each table shows at most `most` points."""
    points, keys = summary["points"], summary["keys"]
    names = list(dict.fromkeys(name for point in points for name in point["algorithms"]))
    cut = f"; the first {most} of {len(points):,} points are shown" if len(points) > most else ""
    cells: dict[str, Callable[[Summary], str]] = {
        f"The {summary['measure']} {when_measured(summary['measure'])}": _error,
        f"{STEADY}, ± its standard error": _steady_state,
        "The mse on the held-out part": lambda found: number(found.get("holdout_mse")),
    }
    tables = []
    for title, cell in cells.items():
        rows = [
            [*map(str, point["values"].values()), *(cell(point["algorithms"].get(name, {})) for name in names)]
            for point in points[:most]
        ]
        if any(text != BLANK for row in rows for text in row[len(keys) :]):
            tables.append(Rows(title + cut, [*keys, *names], rows, len(keys)))
    return tables


def when_measured(measure: str) -> str:
    return "over all steps" if "RMSE" in measure else "at the last step"


def _error(found: Summary) -> str:
    if found.get("error") is None:
        return found.get("status", BLANK)
    if found.get("diverged"):
        return f"{number(found['error'])} ({percent(found['diverged'])} of runs diverged)"
    return number(found["error"]) + ("" if found["status"] == "done" else f" ({found['status']})")


def _steady_state(found: Summary) -> str:
    spread = found.get("steady_mse_se")
    return number(found.get("steady_mse")) + (f" ± {spread:.2g}" if spread else "")
