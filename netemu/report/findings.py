"""What `netemu check` found, as tables."""

from collections.abc import Iterator
from typing import Any

from netemu.core.wording import some
from netemu.report.rows import Rows, Summary, number, size
from netemu.report.tables import condition_table

LISTED_SENSORS, LISTED_FAULTS, LISTED_FILES = 200, 20, 6


def finding_tables(found: Summary) -> Iterator[Rows]:
    yield from _files(found["files"])
    yield _network(found["graph"], found["findings"])
    rows = [[name, each["problem"], ", ".join(each["scores"])] for name, each in found["algorithms"].items()]
    yield Rows("", ["algorithm", "problem", "scores"], rows, 3)
    if found["faults"]:
        yield _faults(found["faults"])
    yield condition_table(found["conditions"])
    if found["log"]:
        yield _log(found["log"])
    yield _traffic(found["traffic"], found["steps"])
    memory = found["memory"]
    rows = [["with --engine local", size(memory["local"])], ["with --actors per-sensor", size(memory["per_sensor"])]]
    yield Rows("", ["Expected memory", ""], rows)
    if rehearsal := found["rehearsal"]:
        rows = [[name, each["against"], number(each["difference"])] for name, each in rehearsal.items()]
        header = ["algorithm", "checked against", "largest relative difference"]
        yield Rows("A short trial of your own code, on all sensors and runs at once", header, rows, 2)


def _files(files: list[Summary]) -> Iterator[Rows]:
    """Yields how each file was understood. Of many files, the first few and the last are shown."""
    if len(files) <= LISTED_FILES:
        yield from map(_file, files)
    else:
        yield from map(_file, files[: LISTED_FILES - 1])
        yield _file(files[-1], f"This is the last of {len(files):,} files; --json lists them all")


def _file(file: Summary, title: str = "") -> Rows:
    rows = [["read as", file["format"]]]
    if file["first_line"] and file["format"] != "Parquet":
        rows.append(["header", f"line {file['header_line']:,}" if file["header_line"] else "none"])
    if file["rows"] is not None:
        start = f", from line {file['first_line']:,}" if file["first_line"] else ""
        rows.append(["rows", f"{file['rows']:,}{start}"])
    rows += [[f"column {name}", f"starts with {value}"] for name, value in file["first_row"].items()]
    if file["times"]:
        rows.append(["times", " to ".join(file["times"]) + (" UTC" if file["zoned"] else "")])
    return Rows(title, [file["file"], ""], rows, 2)


def _network(graph: Summary, findings: dict[str, str]) -> Rows:
    degree, gap = graph["degree"], graph["spectral_gap"]
    spread = f"{degree['min']:,} to {degree['max']:,}, mean {degree['mean']:.3g}"
    rows = {
        "sensors": f"{graph['sensors']:,}",
        "links": f"{graph['links']:,}",
        "strong components" if graph["directed"] else "components": f"{graph['components']:,}",
        "degree": f"{degree['min']:,} at every sensor" if degree["min"] == degree["max"] else spread,
        "diameter": f"{'' if graph['diameter_is_exact'] else 'at least '}{graph['diameter']:,}",
    }
    if not graph["changing"]:
        rows["spectral gap"] = ("" if graph["spectral_gap_is_exact"] or gap is None else "at most ") + number(gap)
    rows["links whose loss splits it"] = _weak_points(graph["bridges"] and list(map(" – ".join, graph["bridges"])))
    rows["sensors whose loss splits it"] = _weak_points(graph["cut_sensors"])
    if graph["seed"] is not None:
        rows["seed that gave a connected network"] = str(graph["seed"])
    title = "The network, over all its steps" if graph["changing"] else "The network"
    return Rows("", [title, ""], [list(row) for row in (rows | findings).items()], 2)


def _weak_points(names: list[Any] | None) -> str:
    if names is None:
        return "not searched for, as the network is too large"
    return f"{len(names):,}: {some(names, 8)}" if names else "none"


def _faults(faults: dict[str, Summary]) -> Rows:
    listed = list(faults.items())[:LISTED_FAULTS]
    rows = [[name, each["kind"], f"{each['links']:,}", f"{each['sensors']:,}"] for name, each in listed]
    title = f"The first {LISTED_FAULTS} of {len(faults):,} faults" if len(faults) > LISTED_FAULTS else ""
    return Rows(title, ["fault", "kind", "directed links affected", "sensors affected"], rows, 2)


def _log(log: Summary) -> Rows:
    outcomes = [outcome for outcome, total in log["total"].items() if total or outcome == "kept"]
    counts = [*list(log["sensors"].items())[:LISTED_SENSORS], ("(all)", log["total"])]
    rows = [[label, f"{sum(row.values()):,}", *(f"{row[outcome]:,}" for outcome in outcomes)] for label, row in counts]
    title = "What became of each sensor's readings in the log"
    if len(log["sensors"]) > LISTED_SENSORS:
        title += f"; the first {LISTED_SENSORS} sensors are shown, and --json lists them all"
    return Rows(title, ["sensor", "readings", *outcomes], rows)


def _traffic(traffic: dict[str, Summary], steps: int) -> Rows:
    rows = []
    for name, cost in traffic.items():
        bound = "at most " if cost["may_stay_silent"] else ""
        messages, sent = bound + number(cost["messages"]), bound + size(cost["bytes"])
        rows.append([name, number(cost["exchanges_a_step"]), messages, sent])
    header = ["algorithm", "exchanges per step", "messages", "bytes"]
    return Rows(f"Expected traffic in one run of {steps:,} steps", header, rows)
