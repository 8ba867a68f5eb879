"""A run's summary as tables."""

import math
from collections.abc import Callable
from typing import Any

from netemu.core.wording import counted, percent
from netemu.report.rows import BLANK, Rows, Summary, number, size

LISTED_FAULTS = 4
STEADY = "Steady state: the mse averaged over the sensors and the last tenth of the steps (MSD)"
Algorithms = dict[str, Summary]  # These are each algorithm's figures, by its name.


def heading(summary: Summary) -> str:
    sensors, steps, runs = (counted(summary[f"{noun}s"], noun) for noun in ("sensor", "step", "run"))
    links = counted(summary["links"], "one-way link" if summary.get("directed") else "link")
    if summary.get("changing"):
        links += " that comes and goes" if summary["links"] == 1 else " that come and go"
    counts = f"{sensors}, {links}, {steps}, {runs}"
    if not (down := summary["sensors"] - summary.get("sensors_scored", summary["sensors"])):
        return counts
    state = "down or lying" if summary.get("liars") else "down"
    return f"{counts}; the scores leave out {counted(down, 'sensor')} that ended {state}"


def result_tables(summary: Summary) -> list[Rows]:
    algorithms = summary["algorithms"]
    cost = "Cost of decentralisation: the worst sensor's mse minus that of each centralized algorithm"
    gap = "Distance from each centralized algorithm's estimate: ‖θᵢ − θ_centre‖² at the worst sensor"
    tables = [
        _scores(summary),
        _held_out(summary),
        _steady_state(algorithms),
        _milestones(algorithms, summary["tolerance"]),
        _table(cost, algorithms, _columns_by_name(algorithms, "cost", _cost)),
        _table(gap, algorithms, _columns_by_name(algorithms, "gap")),
        _messages(algorithms),
        _comparison(summary.get("comparison", {})),
    ]
    return [table for table in tables if table and table.rows]


def condition_table(conditions: list[Summary]) -> Rows:
    words = {True: "yes", False: "NO", None: "cannot tell"}
    rows = [[found["assumption"], words[found["holds"]], found["detail"]] for found in conditions]
    return Rows("Do the theory's assumptions hold?", ["assumption", "holds", "in this scenario"], rows, 3)


def _table(title: str, algorithms: Algorithms, columns: dict[str, list[str]], every_row: bool = False) -> Rows:
    """Returns a table with a row for each algorithm. Blank columns are left out, and so are blank rows."""
    columns = {name: cells for name, cells in columns.items() if set(cells) != {BLANK}}
    rows = [list(row) for row in zip(algorithms, *columns.values(), strict=True)]
    return Rows(title, ["algorithm", *columns], [row for row in rows if every_row or set(row[1:]) - {BLANK}])


def _column(algorithms: Algorithms, *keys: str, show: Callable[[Any], str] = number) -> list[str]:
    """Returns each algorithm's figure under these nested keys, or a blank if it has none."""

    def cell(found: Any) -> str:
        for key in keys:
            found = found.get(key) if found else None
        return BLANK if found is None else show(found)

    return [cell(found) for found in algorithms.values()]


def _columns_by_name(algorithms: Algorithms, key: str, show: Callable[[Any], str] = number) -> dict[str, list[str]]:
    """Returns the columns of a figure that has a value for each of some names."""
    names = dict.fromkeys(name for found in algorithms.values() for name in found.get(key, {}))
    return {name: _column(algorithms, key, name, show=show) for name in names}


def _senders(algorithms: Algorithms) -> Algorithms:
    """Blanks the figures of the algorithms that send nothing."""
    return {name: found if found["messages_sent"] else {} for name, found in algorithms.items()}


def _scores(summary: Summary) -> Rows:
    algorithms, several = summary["algorithms"], summary["sensors"] > 1
    columns = {}
    for name, score in summary["scores"].items():
        over_sensors = score["headline"] in ("max", "mean")
        prefix = {"max": "largest " if several else "", "mean": "mean "}.get(score["headline"], "")
        if root := score.get("root"):
            columns[root], prefix = _column(algorithms, "rmse"), f"{prefix}last "
        if name != "emse":  # That one is in the table of the steady state.
            key = f"{name}_{score['headline']}" if over_sensors else name
            columns[prefix + score["label"]] = _column(algorithms, key)
        if name == "mse" and several and not root:
            columns["mean mse"] = _column(algorithms, "mse_mean")
            columns["smallest mse"] = _column(algorithms, "mse_min")
    if several:
        columns["disagreement"] = _column(algorithms, "disagreement")
    columns["sent"] = _column(_senders(algorithms), "bytes_sent", show=size)
    columns["rate δ"] = _column(algorithms, "fitted_rate")
    columns["first failed at step"] = _column(algorithms, "failure", "step")
    if summary["runs"] > 1:
        columns["runs that failed"] = _column(algorithms, "failure", "share_of_runs", show=percent)
    return _table("", algorithms, columns, every_row=True)


def _held_out(summary: Summary) -> Rows | None:
    if not (held := summary.get("holdout")):
        return None
    rows = [[name, number(found.get("holdout_mse"))] for name, found in summary["algorithms"].items()]
    rows.append(["the centre: pooled least squares of the training part", number(held["centre"])])
    rows.append(["naive: each sensor's last output", number(held["naive"])])
    return Rows("The held-out part, predicted with the final estimates", ["forecast", "mse"], rows)


def _steady_state(algorithms: Algorithms) -> Rows:
    columns = {
        "MSD": _column(algorithms, "steady_mse"),
        "standard error": _column(algorithms, "steady_mse_se"),
        "theory": _column(algorithms, "theory_steady_mse"),
        "MSD in dB": _column(algorithms, "steady_mse", show=_in_decibels),
        "theory in dB": _column(algorithms, "theory_steady_mse", show=_in_decibels),
        "EMSE in dB": _column(algorithms, "emse", show=_in_decibels),
    }
    return _table(STEADY, algorithms, columns)


def _milestones(algorithms: Algorithms, tolerance: float | None) -> Rows:
    title = f"Steps until every sensor's squared error is within {number(tolerance)}, as the median over runs"
    slowest, faults = _slowest_to_regain(algorithms)
    if faults > len(slowest):
        title += f"; of {faults:,} faults, the {len(slowest)} with the slowest recovery are shown"
    columns = {"from the start": _column(algorithms, "steps_to_tolerance", show=_milestone)}
    for fault in slowest:
        columns[f"after {fault} ends"] = _column(algorithms, "steps_to_regain", fault, show=_milestone)
    columns["expectation (runs that meet it)"] = _column(algorithms, "expectation", show=_expectation)
    return _table(title, algorithms, columns)


def _messages(algorithms: Algorithms) -> Rows | None:
    if not any(found["messages_dropped"] or found.get("messages_unsent") for found in algorithms.values()):
        return None
    senders = _senders(algorithms)
    columns = {
        "not sent": _column(senders, "messages_unsent"),
        "sent": _column(senders, "messages_sent"),
        "delivered": _column(senders, "messages_delivered"),
    }
    columns |= {f"dropped by {cause}": cells for cause, cells in _columns_by_name(senders, "messages_dropped").items()}
    return _table("Messages in one run", algorithms, columns)


def _comparison(comparison: dict[str, Summary]) -> Rows:
    rows = []
    for name, found in comparison.items():
        why = f" (no matrix form for {found['not_covered']})" if found["not_covered"] else ""
        difference = "not checked" if found["difference"] is None else number(found["difference"])
        rows.append([name, found["against"] + why, number(found["steps"]), difference])
    header = ["algorithm", "checked against", "up to step", "largest relative difference"]
    return Rows("Is the emulation right? The estimates were computed again in a second way", header, rows, 2)


def _slowest_to_regain(algorithms: Algorithms) -> tuple[list[str], int]:
    """Returns the few faults that a table has room for, in the scenario's order, and how many there are."""
    waits: dict[str, float] = {}
    for found in algorithms.values():
        for name, steps in found.get("steps_to_regain", {}).items():
            waits[name] = max(waits.get(name, 0), math.inf if steps["median"] is None else steps["median"])
    slowest = set(sorted(waits, key=waits.__getitem__, reverse=True)[:LISTED_FAULTS])
    return [name for name in waits if name in slowest], len(waits)


def _in_decibels(value: float) -> str:
    return f"{10 * math.log10(value):.2f}" if value > 0 else BLANK


def _cost(excess: float) -> str:
    return number(excess) if excess >= 0 else f"none (better by {number(-excess)})"


def _milestone(found: Summary) -> str:
    median, share = "never" if found["median"] is None else number(found["median"]), found["share_of_runs"]
    return f"{median} ({percent(share)} of runs get there)" if 0 < share < 1 else median


def _expectation(found: Summary) -> str:
    return f"{'met' if found['met'] else 'missed'} ({percent(found['share_of_runs'])})"
