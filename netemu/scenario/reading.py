"""Reads a scenario from a file or a dict, sets overrides, and checks it."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from netemu.core.errors import BadInput, Key, counted, suggestion
from netemu.core.limits import within_limit
from netemu.core.model import Model
from netemu.readers.code import Code
from netemu.readers.custom import origin_of, stated_by_class
from netemu.readers.inputs import locate
from netemu.scenario.complaints import explained
from netemu.scenario.kinds import ALGORITHMS, FAULTS
from netemu.scenario.model import Scenario
from netemu.scenario.yaml_text import Reader

ScenarioLike = str | os.PathLike[str] | Mapping[str, Any]
# UTF-8 cannot hold half of a surrogate pair, nor netCDF a NUL.
UNSTORABLE = re.compile(r"[\x00\ud800-\udfff]")
LISTS: dict[str, Mapping[str, type[Model]]] = {"algorithms": ALGORITHMS, "faults": FAULTS}


@dataclass(frozen=True)
class ScenarioFile:
    """Where a scenario came from: what its paths are relative to, and what to point at when it is wrong."""

    folder: Path
    name: str = ""
    lines: dict[Key, int] = field(default_factory=dict)
    overridden: tuple[Key, ...] = ()
    codes: dict[Path, Code] = field(default_factory=dict)  # It has the user's Python files as they were first read.

    def checked(
        self, scenario: Scenario | dict[str, Any], values: Mapping[str, Any]
    ) -> tuple[Scenario, "ScenarioFile"]:
        """Sets values by dotted keys, such as faults.0.probability, and checks all that is new."""
        keys, data = [], _opened(scenario)
        for dotted, value in values.items():
            # A part such as 007 is a sensor's label, and not a position in a list.
            parts = _storable(dotted, ()).split(".")
            key = tuple(int(part) if re.fullmatch("0|[1-9][0-9]*", part) else part for part in parts)
            if isinstance(value, str):  # Even a path must be storable, as a sweep stores it as a coordinate.
                _storable(value, key)
            for each in _meant(data, key):
                data = _with(data, each, 0, _plain(value, each))
                keys.append(each)
        file = replace(self, overridden=tuple(dict.fromkeys([*self.overridden, *keys])))
        with file.locating():
            try:
                return Scenario.model_validate(data, context={"folder": self.folder, "codes": self.codes}), file
            except ValidationError as error:
                raise explained(error, data) from None

    @contextmanager
    def locating(self) -> Iterator[None]:
        """Gives bad input its file and line."""
        try:
            yield
        except BadInput as error:
            key = error.key
            # The error is at an overridden key, under one or above one.
            if key and any(key[: len(changed)] == changed[: len(key)] for changed in self.overridden):
                error.location = error.location or (self.name and f"{self.name} (as overridden)")
            while key and key not in self.lines:
                key = key[:-1]
            error.location = error.location or (f"{self.name}:{self.lines[key]}" if self.lines else self.name)
            raise


def read_scenario(given: ScenarioLike, overrides: Mapping[str, Any] | None = None) -> tuple[Scenario, ScenarioFile]:
    if isinstance(given, Mapping):
        return ScenarioFile(Path.cwd()).checked(_plain(given, ()), overrides or {})
    found, reader = locate(os.fspath(given), Path()), Reader()
    try:
        within_limit("bytes in a scenario file", found.size)
        data = reader.read(found.path.read_bytes())
        if not isinstance(data, dict):
            raise BadInput("a scenario is a mapping with keys such as network, signals and algorithms")
    except BadInput as error:
        error.location = f"{given}:{reader.line}"
        raise
    name = "".join(letter if letter.isprintable() else "_" for letter in found.path.stem)
    file = ScenarioFile(found.path.parent, str(given), reader.lines)
    with file.locating():
        data = _plain({"name": name, **data}, ())
    return file.checked(data, overrides or {})


def _opened(value: Any) -> Any:
    """Returns a checked model as the keys that were stated for it. What is under those keys stays checked."""
    if not isinstance(value, Model):
        return value
    stated = {value.stated_keys()[key]: item for key, item in value if key in value.model_fields_set or key == "kind"}
    origin = origin_of(value)
    return stated | (origin.keys if origin else {})


def _plain(value: Any, key: Key) -> Any:
    """Returns Python's tuples and arrays as lists, as a file has them. Data in place of a file stays as it is."""
    within_limit("levels of YAML nesting", len(key))
    if key[-1:] == ("path",):
        return value
    if key == ("network",) and hasattr(value, "adjacency"):
        return {"kind": "file", "path": value}
    if len(key) == 2 and key[0] in ("algorithms", "faults"):
        value = stated_by_class(value)
    if isinstance(value, Mapping):
        return {_storable(str(name), key): _plain(item, (*key, name)) for name, item in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist() if value.dtype.kind in "biuf" else _plain(value.tolist(), key)
    if isinstance(value, list | tuple | range):
        return [_plain(item, (*key, index)) for index, item in enumerate(value)]
    return _storable(value, key) if isinstance(value, str) else value


def _storable(text: str, key: Key) -> str:
    if found := UNSTORABLE.search(text):
        raise BadInput(f"{text[:60]!r} holds {found[0]!r}, which is not a character that can be stored", *key)
    return text


def _meant(data: dict[str, Any], key: Key) -> list[Key]:
    """Returns the keys that one with a star stands for: algorithms.*.mu is the mu of each algorithm that has one."""
    if key[1:2] != ("*",) or key[0] not in LISTS:
        return [key]
    if len(key) < 3:
        example = "algorithms.*.mu" if key[0] == "algorithms" else "faults.*.start"
        raise BadInput(f"needs a key after the star, as in {example}", *key)
    entries, kinds = data.get(str(key[0])), LISTS[str(key[0])]

    def keys_of(entry: Any) -> list[str]:
        stated = {"kind": entry} if isinstance(entry, str) else _opened(entry)
        if not isinstance(stated, dict):
            return []
        model = kinds.get(str(stated.get("kind")))  # The user's own kind is known by the keys that it is given.
        return list(model.stated_keys().values() if model else stated)

    known = [keys_of(entry) for entry in (entries if isinstance(entries, list) else [])]
    if not (meant := [(key[0], index, *key[2:]) for index, keys in enumerate(known) if key[2] in keys]):
        hint = f"; {suggestion(str(key[2]), dict.fromkeys(name for keys in known for name in keys))}" if known else ""
        raise BadInput(f"none of the {key[0]} has this key{hint}", *key[:3])
    return meant


def _with(data: Any, key: Key, depth: int, value: Any) -> Any:
    """Returns a copy of the data, which stands at key[:depth], with the value set at the rest of the key."""
    if depth == len(key):
        return value
    part, data = key[depth], _opened(data)
    if isinstance(data, list) or (data is None and isinstance(part, int)):
        data = data or []
        if not isinstance(part, int) or part > len(data):
            problem = f"cannot be set, as the list has {counted(len(data), 'item')}, counted from 0"
            raise BadInput(f"{problem}; use {len(data)} to add one", *key[: depth + 1])
        return [*data[:part], _with([*data, None][part], key, depth + 1, value), *data[part + 1 :]]
    if isinstance(data, str) and key[0] == "algorithms" and depth == 2:
        data = {"kind": data}
    if not isinstance(data, dict | None):
        raise BadInput(f"cannot be set, as {key[depth - 1]} is a single value and has no keys", *key[: depth + 1])
    data = data or {}
    return {**data, str(part): _with(data.get(str(part)), key, depth + 1, value)}
