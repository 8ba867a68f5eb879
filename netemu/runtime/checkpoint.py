"""checkpoint.npz: a snapshot with the scenario that it belongs to. Plain arrays and JSON, and no pickles."""

import json
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from netemu.core.errors import BadInput
from netemu.files.atomic import staged
from netemu.runtime.clock import Snapshot
from netemu.scenario.plan import Plan

FILE = "checkpoint.npz"
FORMAT_VERSION = 1


def write_checkpoint(folder: Path, plan: Plan, snapshot: Snapshot) -> None:
    about = {
        "format_version": FORMAT_VERSION,
        "step": snapshot.step,
        "scenario": plan.identity(),
        "arrays": list(snapshot.arrays),
    }
    with staged(folder) as scratch:
        text = np.frombuffer(json.dumps(about).encode(), np.uint8)
        np.savez(scratch / FILE, *snapshot.arrays.values(), about=text, allow_pickle=False)


def read_checkpoint(folder: Path, plan: Plan) -> Snapshot:
    """Refuses one that is damaged, or whose scenario differs in anything but more steps."""
    path = folder / FILE
    if not path.is_file():
        raise BadInput(f"{folder} has no {FILE}, so there is nothing to resume")
    try:
        with zipfile.ZipFile(path) as archive:
            if archive.testzip():
                raise ValueError("a checksum does not match")
        with np.load(path, allow_pickle=False) as stored:
            about = json.loads(stored["about"].tobytes())
            if (version := about["format_version"]) == FORMAT_VERSION:
                arrays = {name: stored[f"arr_{place}"] for place, name in enumerate(about["arrays"])}
    except Exception as error:  # damage can surface as almost anything
        raise BadInput(f"{path} is damaged ({error}); start again in another folder") from None
    if version != FORMAT_VERSION:
        raise BadInput(f"{path} has format version {version}, from a later netemu; upgrade to resume it")
    refuse_changes({**about["scenario"], "steps": plan.steps}, plan.identity(), folder)
    if plan.steps < about["step"]:
        raise BadInput(f"is {plan.steps:,}, but {folder} has done {about['step']:,} already", "steps")
    return Snapshot(about["step"], arrays)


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
        for place, pair in enumerate(zip(before, now, strict=True) if len(before) == len(now) else ()):
            yield from _differences(*pair, (*key, place))
    elif before != now:
        file = str(before).startswith("sha256:")
        yield key, "has other contents than before" if file else f"was {before} and is now {now}"
