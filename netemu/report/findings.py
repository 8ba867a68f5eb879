"""What `netemu check` found, as tables."""

from collections.abc import Iterator
from typing import Any

from netemu.core.errors import some
from netemu.report.tables import Rows, condition_table, number, size

LISTED_SENSORS, LISTED_FAULTS, LISTED_FILES = 200, 20, 6


def _file_tables(files: list[dict[str, Any]]) -> Iterator[Rows]:
    """Yields how each file was understood. Of many files, the first few and the last are shown."""
    for file in files[: LISTED_FILES - 1] + files[LISTED_FILES - 1 :][-1:]:
        rows = [["read as", file["format"]]]
        if file["first_line"] and file["format"] != "Parquet":
            rows.append(["header", f"line {file['header_line']:,}" if file["header_line"] else "none"])
        if file["rows"] is not None:
            rows.append(
                ["rows", f"{file['rows']:,}" + (f", from line {file['first_line']:,}" if file["first_line"] else "")]
            )
        rows += [[f"column {name}", f"starts with {value}"] for name, value in file["first_row"].items()]
        if file["times"]:
            rows.append(["times", " to ".join(file["times"]) + " UTC" * bool(file["zoned"])])
        cut = f"The last of {len(files):,} files; --json has all" * (len(files) > LISTED_FILES and file is files[-1])
        yield Rows(cut, [file["file"], ""], rows, 2)


def finding_tables(found: dict[str, Any]) -> Iterator[Rows]:
    yield from _file_tables(found["files"])
    graph, degree = found["graph"], found["graph"]["degree"]

    def listed(names: list[Any] | None) -> str:
        return (
            "not searched, as the network is too large"
            if names is None
            else f"{len(names):,}: {some(names, 8)}"
            if names
            else "none"
        )

    bridges = graph["bridges"] and [" – ".join(ends) for ends in graph["bridges"]]
    gap = ("" if graph["spectral_gap_is_exact"] or graph["spectral_gap"] is None else "at most ") + number(
        graph["spectral_gap"]
    )
    rows = [
        *([key, f"{graph[key]:,}"] for key in ("sensors", "links")),
        ["strong " * graph["directed"] + "components", f"{graph['components']:,}"],
        ["degree", f"{degree['min']:,} to {degree['max']:,}, mean {degree['mean']:.3g}"],
        ["diameter", f"{'' if graph['diameter_is_exact'] else 'at least '}{graph['diameter']:,}"],
        *[["spectral gap", gap]] * (not graph["changing"]),
        ["bridges", listed(bridges)],
        ["cut sensors", listed(graph["cut_sensors"])],
        *[["drawn with seed", str(graph["seed"])]] * (graph["seed"] is not None),
    ]
    title = "The network" + ", over all its steps" * graph["changing"]
    yield Rows("", [title, ""], [*rows, *map(list, found["findings"].items())], 2)
    rows = [[name, each["problem"], ", ".join(each["scores"])] for name, each in found["algorithms"].items()]
    yield Rows("", ["algorithm", "problem", "scores"], rows, 3)
    if faults := list(found["faults"].items()):
        rows = [
            [name, each["kind"], f"{each['links']:,}", f"{each['sensors']:,}"] for name, each in faults[:LISTED_FAULTS]
        ]
        cut = f"The first {LISTED_FAULTS} of {len(faults):,} faults" * (len(faults) > LISTED_FAULTS)
        yield Rows(cut, ["fault", "kind", "directed links", "sensors"], rows, 2)
    yield condition_table(found["conditions"])
    if log := found["log"]:
        used = [outcome for outcome, total in log["total"].items() if total or outcome == "kept"]
        counts = [*list(log["sensors"].items())[:LISTED_SENSORS], ("(all)", log["total"])]
        cut = f"; the first {LISTED_SENSORS}, and --json has all" if len(log["sensors"]) > LISTED_SENSORS else ""
        rows = [[label, f"{sum(row.values()):,}", *(f"{row[outcome]:,}" for outcome in used)] for label, row in counts]
        yield Rows(f"The log's readings by sensor{cut}", ["sensor", "readings", *used], rows)
    rows = []
    for name, cost in found["traffic"].items():
        most = "at most " * cost["may_stay_silent"]
        rows.append(
            [name, number(cost["exchanges_a_step"]), most + number(cost["messages"]), most + size(cost["bytes"])]
        )
    yield Rows(
        f"Expected traffic in one run of {found['steps']:,} steps",
        ["algorithm", "exchanges a step", "messages", "bytes"],
        rows,
    )
    memory = found["memory"]
    rows = [["local engine", size(memory["local"])], ["an actor for each sensor", size(memory["per_sensor"])]]
    yield Rows("", ["Expected memory", ""], rows)
    if rehearsal := found["rehearsal"]:
        rows = [[name, each["against"], number(each["difference"])] for name, each in rehearsal.items()]
        yield Rows("Your own code, run briefly as one block", ["algorithm", "against", "largest difference"], rows, 2)
