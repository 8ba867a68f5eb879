"""checkpoint.npz: a snapshot with the scenario that it belongs to. Plain arrays and JSON, and no pickles."""

import json
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from netemu.block.scoring import CAUSE, CAUSES
from netemu.block.spec import Saved, prefixed, within
from netemu.clock.clock import Snapshot
from netemu.clock.migration import from_format_1, with_defaults_of_format_1
from netemu.clock.milestones import Milestones
from netemu.clock.record import Record
from netemu.core.atomic import staged
from netemu.core.errors import BadInput
from netemu.scenario.plan import Plan
from netemu.scenario.spelling import identity

FILE = "checkpoint.npz"
FORMAT_VERSION = 2


def write_checkpoint(folder: Path, plan: Plan, snapshot: Snapshot) -> None:
    arrays = snapshot.state | _record_arrays(snapshot.record)
    about = {
        "format_version": FORMAT_VERSION,
        "step": snapshot.step,
        "scenario": identity(plan.scenario),
        "failure_causes": CAUSES,
        "arrays": list(arrays),
    }
    with staged(folder) as scratch:
        text = np.frombuffer(json.dumps(about).encode(), np.uint8)
        np.savez(scratch / FILE, *arrays.values(), about=text, allow_pickle=False)


def read_checkpoint(folder: Path, plan: Plan) -> Snapshot:
    """Refuses one that is damaged, or whose scenario differs in anything but more steps."""
    with _opened(folder) as (about, stored):
        with zipfile.ZipFile(folder / FILE) as archive:
            if archive.testzip():
                raise ValueError("a checksum does not match")
        arrays = {name: stored[f"arr_{index}"] for index, name in enumerate(about["arrays"])}
    refuse_changes({**about["scenario"], "steps": plan.steps}, identity(plan.scenario), folder)
    if plan.steps < (step := about["step"]):
        raise BadInput(f"is {plan.steps:,}, but the run in {folder} has done {step:,} already", "steps")
    if not step:
        return Snapshot.at_start(plan)
    if about["format_version"] == 1:
        return from_format_1(step, arrays, plan)
    state = {name: values for name, values in arrays.items() if not name.startswith("record/")}
    return Snapshot(step, state, _record_from(within(arrays, "record/"), about["failure_causes"]))


def as_it_was_run(folder: Path, plan: Plan) -> Plan:
    """Returns the plan with the defaults of the release that wrote the checkpoint."""
    with _opened(folder) as (about, _):
        version, before = about["format_version"], about["scenario"]
    return with_defaults_of_format_1(plan, before) if version == 1 else plan


@contextmanager
def _opened(folder: Path) -> Iterator[tuple[dict[str, Any], Any]]:
    if not (path := folder / FILE).is_file():
        raise BadInput(f"{folder} has no {FILE}, so there is nothing to resume")
    try:
        with np.load(path, allow_pickle=False) as stored:
            about = json.loads(stored["about"].tobytes())
            if (version := about["format_version"]) <= FORMAT_VERSION:
                yield about, stored
                return
    except Exception as error:  # damage can surface as almost anything
        raise BadInput(f"{path} is damaged ({error}); start again in another folder") from None
    raise BadInput(f"{path} has format version {version}, from a later netemu; upgrade to resume it")


def _record_arrays(record: Record) -> Saved:
    arrays = {"steps": record.steps, "samples": record.samples, "failures": record.failures}
    arrays |= prefixed("curves/", record.curves) | prefixed("traffic/", record.traffic)
    arrays |= prefixed("stretch sums/", record.stretch_sums) | prefixed("milestones/", record.milestones._asdict())
    for index, entries in record.link_traffic.items():
        arrays |= prefixed(f"link traffic/{index}/", entries)
    return prefixed("record/", arrays)


def _record_from(arrays: Saved, causes: list[str]) -> Record:
    failures = arrays["failures"]
    failures[..., CAUSE] = np.array([CAUSES.index(cause) for cause in causes])[failures[..., CAUSE]]
    return Record(
        arrays["steps"],
        within(arrays, "curves/"),
        within(arrays, "traffic/"),
        {index: within(arrays, f"link traffic/{index}/") for index in range(len(failures))},
        within(arrays, "stretch sums/"),
        arrays["samples"],
        failures,
        Milestones(**within(arrays, "milestones/")),
    )


def refuse_changes(before: Any, now: Any, folder: Path) -> None:
    if changes := list(_differences(before, now, ())):
        # A default that comes from the data changes with it, so a changed file is the cause to name.
        changes.sort(key=lambda change: "contents" not in change[1])
        others = "".join(f"; {'.'.join(map(str, key))} {change}" for key, change in changes[1:6])
        raise BadInput(f"{changes[0][1]}{others}, so {folder} cannot be resumed", *changes[0][0])


def _differences(before: Any, now: Any, key: tuple) -> Iterator[tuple[tuple, str]]:
    if isinstance(before, dict) and isinstance(now, dict):
        for name in before | now:
            yield from _differences(before.get(name), now.get(name), (*key, name))
    elif isinstance(before, list) and isinstance(now, list):
        if len(before) != len(now):
            yield key, f"had {len(before)} entries and now has {len(now)}"
        for index, pair in enumerate(zip(before, now, strict=True) if len(before) == len(now) else ()):
            yield from _differences(*pair, (*key, index))
    elif before != now:
        file = str(before).startswith("sha256:")
        yield key, "has other contents than before" if file else f"was {before} and is now {now}"
