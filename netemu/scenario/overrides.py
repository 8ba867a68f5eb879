"""Sets values in a scenario by dotted keys, as --set and a sweep do."""

import re
from collections.abc import Mapping
from typing import Any

from netemu.core.errors import BadInput, Key
from netemu.core.model import Model
from netemu.core.wording import counted, suggestion
from netemu.readers.custom import origin_of
from netemu.scenario.kinds import ALGORITHMS, FAULTS
from netemu.scenario.model import Scenario
from netemu.scenario.plain_data import plain, storable

LISTS: dict[str, Mapping[str, type[Model]]] = {"algorithms": ALGORITHMS, "faults": FAULTS}


def with_overrides(scenario: Scenario | dict[str, Any], values: Mapping[str, Any]) -> tuple[dict[str, Any], list[Key]]:
    """Returns the scenario as data with these values set, and the keys that were set."""
    keys: list[Key] = []
    before = data = _opened(scenario)
    for dotted, value in values.items():
        # A part such as 007 is a sensor's label, and not a position in a list.
        parts = storable(dotted, ()).split(".")
        key = tuple(int(part) if re.fullmatch("0|[1-9][0-9]*", part) else part for part in parts)
        if isinstance(value, str):  # Even a path must be storable, as a sweep stores it as a coordinate.
            storable(value, key)
        for each in _meant(data, key):
            data = _with(data, each, 0, plain(value, each))
            keys.append(each)
    for key in keys:
        _refuse_entry_without_kind(before, data, key)
    return data, keys


def _refuse_entry_without_kind(before: dict[str, Any], data: dict[str, Any], key: Key) -> None:
    """Someone who counts from 1 adds an algorithm or a fault by mistake, and it then has no kind."""
    if key[0] not in LISTS or len(key) < 3 or not isinstance(index := key[1], int):
        return
    if index >= (count := len(before.get(str(key[0])) or ())) and "kind" not in data[str(key[0])][index]:
        problem = f"cannot be set, as the list has {counted(count, 'item')}, counted from 0"
        raise BadInput(f"{problem}; to add one, set its kind too", *key[:2])


def _opened(value: Any) -> Any:
    """Returns a checked model as the keys that were stated for it. What is under those keys stays checked."""
    if not isinstance(value, Model):
        return value
    stated = {value.stated_keys()[key]: item for key, item in value if key in value.model_fields_set or key == "kind"}
    origin = origin_of(value)
    return stated | (origin.keys if origin else {})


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
