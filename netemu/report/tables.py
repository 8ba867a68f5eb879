"""A summary as rows of text for the terminal and the page, and tables as CSV."""

import math
import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from netemu.core.errors import counted
from netemu.core.shares import percent

if TYPE_CHECKING:
    import pandas as pd

Summary = dict[str, Any]
LISTED_FAULTS = 4
STEADY = "the network's mean mse (MSD) over the last tenth of the steps"


class Rows(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]
    text_columns: int = 1  # the rest hold numbers


def number(value: float | None) -> str:
    if value is None or value != value:
        return "–"
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:.3g}"


def decibels(value: float) -> str:
    return f"{10 * math.log10(value):.2f}" if value > 0 else "–"


def size(value: float | None) -> str:
    for unit in ("B", "kB", "MB", "GB"):
        if value is None or value < 999.5:
            return number(value) + ("" if value is None else f" {unit}")
        value /= 1000
    return f"{number(value)} TB"


def heading(summary: Summary) -> str:
    sensors, steps, runs = (counted(summary[f"{noun}s"], noun) for noun in ("sensor", "step", "run"))
    links = counted(summary["links"], "one-way link" if summary.get("directed") else "link")
    if summary.get("changing"):
        links += " that comes and goes" if summary["links"] == 1 else " that come and go"
    counts = f"{sensors}, {links}, {steps}, {runs}"
    down = summary["sensors"] - summary.get("sensors_scored", summary["sensors"])
    state = "down or lying" if summary.get("liars") else "down"
    return counts + f"; {counted(down, 'sensor')} {state} at the end, and not scored" * bool(down)


def headline_key(name: str, score: Summary) -> str:
    """Returns the key of the figure that stands for a score, among an algorithm's figures."""
    return f"{name}_{score['headline']}" if score["headline"] in ("max", "mean") else name


def result_tables(summary: Summary) -> list[Rows]:
    algorithms: dict[str, Summary] = summary["algorithms"]

    def table(title: str, columns: dict[str, Callable[[Summary], str]]) -> Rows:
        cells = {name: [cell(found) for found in algorithms.values()] for name, cell in columns.items()}
        cells = {name: column for name, column in cells.items() if set(column) != {"–"}}
        rows = [list(row) for row in zip(algorithms, *cells.values(), strict=True) if set(row[1:]) - {"–"} or not title]
        return Rows(title, ["algorithm", *cells], rows)

    def plain(*keys: str, show: Callable[[Any], str] = number) -> Callable[[Summary], str]:
        def cell(found: Any) -> str:
            for key in keys:
                found = found.get(key) if found else None
            return "–" if found is None else show(found)

        return cell

    def each(key: str, label: str, show: Callable[[Any], str] = number) -> dict[str, Callable[[Summary], str]]:
        names = dict.fromkeys(name for found in algorithms.values() for name in found.get(key, {}))
        return {label.format(name): plain(key, name, show=show) for name in names}

    def sending(cell: Callable[[Summary], str]) -> Callable[[Summary], str]:
        return lambda found: cell(found) if found["messages_sent"] else "–"

    several = summary["sensors"] > 1
    figures: dict[str, Callable[[Summary], str]] = {}
    for name, score in summary["scores"].items():
        prefix = {"max": "largest " * several, "mean": "mean "}.get(score["headline"], "")
        if root := score.get("root"):
            figures[root], prefix = plain("rmse"), f"{prefix}last "
        if name != "emse":  # It is with the steady state.
            figures[prefix + score["label"]] = plain(headline_key(name, score))
        if name == "mse" and several and not root:
            figures |= {"mean mse": plain("mse_mean"), "smallest mse": plain("mse_min")}
    figures |= {
        "disagreement": plain("disagreement" if several else "none"),
        "sent": sending(plain("bytes_sent", show=size)),
        "rate δ": plain("fitted_rate"),
        "stopped at step": plain("failure", "step"),
        "runs stopped": plain("failure", "share_of_runs", show=percent) if summary["runs"] > 1 else plain("none"),
    }
    steady = {
        "MSD": plain("steady_mse"),
        "standard error": plain("steady_mse_se"),
        "theory": plain("theory_steady_mse"),
        "MSD in dB": plain("steady_mse", show=decibels),
        "theory in dB": plain("theory_steady_mse", show=decibels),
        "EMSE in dB": plain("emse", show=decibels),
    }
    slowest, faults = _slowest_to_regain(algorithms)
    listed = f"; the {len(slowest)} slowest of {faults:,} faults" if faults > len(slowest) else ""
    milestones = {
        "reach": plain("steps_to_tolerance", show=_milestone),
        **{f"regain after {name}": plain("steps_to_regain", name, show=_milestone) for name in slowest},
        "expectation": plain(
            "expectation", show=lambda e: f"{'met' if e['met'] else 'missed'} ({percent(e['share_of_runs'])})"
        ),
    }
    tables = [
        table("", figures),
        table(f"Steady state: {STEADY}", steady),
        table(f"Steps to a tolerance of {number(summary['tolerance'])}, median over runs{listed}", milestones),
        table("Cost of decentralisation: the worst sensor's mse less the centre's", each("cost", "{}", _cost)),
        table("Distance from the centre: ‖θᵢ − θ_centre‖² at the worst sensor", each("gap", "{}")),
    ]
    if held := summary.get("holdout"):
        errors = [[name, number(found.get("holdout_mse"))] for name, found in algorithms.items()]
        errors.append(["the centre: pooled least squares of the training part", number(held["centre"])])
        errors.append(["naive: each sensor's last output", number(held["naive"])])
        tables.insert(1, Rows("The held-out part, predicted with the final estimates", ["forecast", "mse"], errors))
    if any(found["messages_dropped"] or found.get("messages_unsent") for found in algorithms.values()):
        traffic = {
            "not sent": plain("messages_unsent"),
            "sent": plain("messages_sent"),
            "delivered": plain("messages_delivered"),
        }
        traffic |= each("messages_dropped", "dropped by {}")
        tables.append(table("Messages in a run", {name: sending(cell) for name, cell in traffic.items()}))
    rows = [
        [
            name,
            found["against"] + (f" (no matrix form for {lack})" if (lack := found["not_covered"]) else ""),
            number(found["steps"]),
            "not checked" if found["difference"] is None else number(found["difference"]),
        ]
        for name, found in summary.get("comparison", {}).items()
    ]
    tables.append(
        Rows("Is the emulation right?", ["algorithm", "against", "up to step", "largest difference"], rows, 2)
    )
    return [found for found in tables if found.rows]


def sweep_table(summary: Summary, most: int) -> Rows:
    points, names = summary["points"], list(dict.fromkeys(n for p in summary["points"] for n in p["algorithms"]))

    def cell(found: Summary | None) -> str:
        if found is None or found["error"] is None:
            return found["status"] if found else "–"
        status = f"{percent(found['diverged'])} diverged" if found.get("diverged") else found["status"]
        return number(found["error"]) + ("" if status == "done" else f" {status}")

    rows = [
        [*map(str, p["values"].values()), *(cell(p["algorithms"].get(name)) for name in names)] for p in points[:most]
    ]
    title = (
        summary["measure"][:1].upper()
        + summary["measure"][1:]
        + (f"; the first {most} of {len(points):,} points" if len(points) > most else "")
    )
    return Rows(title, [*summary["keys"], *names], rows, len(summary["keys"]))


def sweep_tables(summary: Summary, most: int) -> list[Rows]:
    steady = _sweep_table_of("steady_mse", f"Steady state: {STEADY}, ± its standard error", summary, most)
    held = _sweep_table_of("holdout_mse", "The mse on the held-out part", summary, most)
    return [table for table in (sweep_table(summary, most), steady, held) if table.rows]


def _sweep_table_of(key: str, title: str, summary: Summary, most: int) -> Rows:
    points, names = summary["points"], list(dict.fromkeys(n for p in summary["points"] for n in p["algorithms"]))

    def cell(found: Summary) -> str:
        spread = found.get(f"{key}_se")
        return number(found.get(key)) + (f" ± {spread:.2g}" if spread else "")

    cells = [[cell(p["algorithms"].get(name, {})) for name in names] for p in points[:most]]
    rows = [[*map(str, p["values"].values()), *row] for p, row in zip(points, cells, strict=False)]
    known = any(text != "–" for row in cells for text in row)
    return Rows(title, [*summary["keys"], *names], rows * known, len(summary["keys"]))


def condition_table(conditions: list[Summary]) -> Rows:
    words = {True: "yes", False: "NO", None: "cannot tell"}
    rows = [[found["assumption"], words[found["holds"]], found["detail"]] for found in conditions]
    return Rows("The theory's conditions", ["assumption", "holds", "here"], rows, 3)


def _cost(excess: float) -> str:
    return number(excess) if excess >= 0 else f"none: {number(-excess)} better"


def _slowest_to_regain(algorithms: dict[str, Summary]) -> tuple[list[str], int]:
    """Returns the few faults that a table has room for, in the scenario's order, and how many there are."""
    waits: dict[str, float] = {}
    for found in algorithms.values():
        for name, steps in found.get("steps_to_regain", {}).items():
            waits[name] = max(waits.get(name, 0), math.inf if steps["median"] is None else steps["median"])
    slowest = set(sorted(waits, key=waits.__getitem__, reverse=True)[:LISTED_FAULTS])
    return [name for name in waits if name in slowest], len(waits)


def _milestone(found: Summary) -> str:
    share = found["share_of_runs"]
    return ("never" if found["median"] is None else number(found["median"])) + (
        f" ({percent(share)} of runs do)" if 0 < share < 1 else ""
    )


def write_csv(frame: "pd.DataFrame", path: Path) -> None:
    """Writes a table with a BOM, by which spreadsheets know UTF-8."""
    text = {name: frame[name].map(_inert) for name in frame if frame[name].dtype.kind == "O"}
    frame.assign(**text).rename(columns=_inert).to_csv(path, index=False, encoding="utf-8-sig")


def _inert(cell: object) -> object:
    """Returns the cell with a quote in front if it starts like a formula, which a spreadsheet would run."""
    formula = isinstance(cell, str) and re.match(r"\s*[=+\-@]", cell) and not re.fullmatch(r"-[\d.]+", cell)
    return f"'{cell}" if formula else cell
