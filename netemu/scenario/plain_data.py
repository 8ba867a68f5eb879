"""Turns a scenario that is given from Python into the plain data that a file would hold."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from netemu.core.errors import BadInput, Key
from netemu.core.limits import within_limit
from netemu.readers.custom import stated_by_class

# UTF-8 cannot hold half of a surrogate pair, nor netCDF a NUL.
UNSTORABLE = re.compile(r"[\x00\ud800-\udfff]")


def plain(value: Any, key: Key) -> Any:
    """Returns Python's tuples and arrays as lists, as a file has them. Data in place of a file stays as it is."""
    within_limit("levels of YAML nesting", len(key))
    if key[-1:] == ("path",):
        return value
    if key == ("network",) and hasattr(value, "adjacency"):
        return {"kind": "file", "path": value}
    if len(key) == 2 and key[0] in ("algorithms", "faults"):
        value = stated_by_class(value)
    if isinstance(value, Mapping):
        return {storable(str(name), key): plain(item, (*key, name)) for name, item in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist() if value.dtype.kind in "biuf" else plain(value.tolist(), key)
    if isinstance(value, list | tuple | range):
        return [plain(item, (*key, index)) for index, item in enumerate(value)]
    return storable(value, key) if isinstance(value, str) else value


def storable(text: str, key: Key) -> str:
    if found := UNSTORABLE.search(text):
        raise BadInput(f"{text[:60]!r} holds {found[0]!r}, which is not a character that can be stored", *key)
    return text
