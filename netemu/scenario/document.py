"""A scenario as the user gave it: from a file or a dict, with overrides, and with a place for each key."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from netemu.core.errors import BadInput, Key, suggestion
from netemu.core.limits import within_limit
from netemu.files.code import Code
from netemu.files.inputs import locate
from netemu.scenario.custom import Origin
from netemu.scenario.model import Scenario
from netemu.scenario.yaml_text import Reader

ScenarioLike = str | os.PathLike[str] | Mapping[str, Any]
# UTF-8 cannot hold half of a surrogate pair, nor netCDF a NUL.
UNSTORABLE = re.compile(r"[\x00\ud800-\udfff]")


@dataclass(frozen=True)
class Document:
    data: dict[str, Any]
    folder: Path
    name: str = ""
    lines: dict[Key, int] = field(default_factory=dict)
    overridden: tuple[Key, ...] = ()
    # The user's Python files as they were first read, which the documents made from this one share.
    codes: dict[Path, Code] = field(default_factory=dict)

    @classmethod
    def open(cls, given: ScenarioLike, overrides: Mapping[str, Any] | None = None) -> "Document":
        if isinstance(given, Mapping):
            return cls(_plain(given, ()), Path.cwd()).changed(overrides or {})
        file, reader = locate(os.fspath(given), Path()), Reader()
        try:
            within_limit("bytes in a scenario file", file.size)
            data = reader.read(file.path.read_bytes())
            if not isinstance(data, dict):
                raise BadInput("a scenario is a mapping with keys such as network, signals and algorithms")
        except BadInput as error:
            error.place = f"{given}:{reader.line}"
            raise
        name = "".join(letter if letter.isprintable() else "_" for letter in file.path.stem)
        document = cls({}, file.path.parent, str(given), reader.lines)
        with document.locating():
            data = _plain({"name": name, **data}, ())
        return replace(document, data=data).changed(overrides or {})

    def changed(self, overrides: Mapping[str, Any]) -> "Document":
        """With values set by dotted keys, such as faults.0.probability."""
        data, keys = self.data, []
        for dotted, value in overrides.items():
            # A part such as 007 is a sensor's label, and not a place in a list.
            parts = _storable(dotted, ()).split(".")
            key = tuple(int(part) if re.fullmatch("0|[1-9][0-9]*", part) else part for part in parts)
            if isinstance(value, str):  # even a path, which a sweep stores as a coordinate
                _storable(value, key)
            data = _with(data, key, 0, _plain(value, key))
            keys.append(key)
        return replace(self, data=data, overridden=(*self.overridden, *keys))

    def validate(self) -> tuple[Scenario, dict[type, Origin]]:
        origins: dict[type, Origin] = {}
        with self.locating():
            try:
                context = {"folder": self.folder, "origins": origins, "codes": self.codes}
                return Scenario.model_validate(self.data, context=context), origins
            except ValidationError as error:
                raise self._explained(error) from None

    @contextmanager
    def locating(self) -> Iterator[None]:
        """Gives bad input its file and line."""
        try:
            yield
        except BadInput as error:
            key = error.key
            if any(key[: len(changed)] == changed or changed[: len(key)] == key != () for changed in self.overridden):
                error.place = error.place or (self.name and f"{self.name} (as overridden)")
            while key and key not in self.lines:
                key = key[:-1]
            error.place = error.place or (f"{self.name}:{self.lines[key]}" if self.lines else self.name)
            raise

    def _explained(self, failure: ValidationError) -> BadInput:
        """One message. Of a union's complaints, the deepest is about the form that the user meant."""
        errors = [(self._key(error["loc"], error["type"] == "missing"), error) for error in failure.errors()]
        related = [(key, error) for key, error in errors if key[: len(errors[0][0])] == errors[0][0]]
        key, error = max(related, key=lambda pair: (len(pair[0]), not pair[1]["type"].endswith(("_type", "parsing"))))
        if isinstance(cause := error.get("ctx", {}).get("error"), BadInput):
            return BadInput(cause.message, *key, *cause.key)
        if error["type"] == "missing":
            return BadInput("is required", *key)
        given = error["input"]
        wishes = [other["msg"] for at, other in related if at == key and other["type"] != "value_error"]
        wishes = [error["msg"]] if error["type"].startswith(("greater", "less", "finite", "value")) else wishes
        wishes = [
            re.sub(r"^(Input|List|String) should (be )?|^Value error, |, (unable|got) .*|valid ", "", w) for w in wishes
        ]
        message = " or ".join(dict.fromkeys(wishes)).replace("dictionary", "mapping").replace(" after validation", "")
        message = re.sub(r" or instance of \w+", "", message).replace("a integer", "an integer")
        if error["type"] == "value_error":
            return BadInput(message, *key)
        if error["type"].startswith(("too_", "string_too")):
            return BadInput(f"should {message}", *key)
        shown = "empty" if given is None else re.sub(r"(?s)(?<=^.{60}).+", "…", repr(given))
        message = f"should be {message}, not {shown}"
        if isinstance(given, str) and re.fullmatch(r"[-\d]+,\d+.*", given):
            message += "; write decimals with a point, and part a list's values with commas"
        elif error["type"] == "literal_error" and isinstance(given, str):
            hint = suggestion(given, re.findall(r"'(.*?)'", error["ctx"]["expected"]))
            message += f"; {hint}" if hint.endswith("?") else ""
        return BadInput(message, *key)

    def _key(self, location: Key, missing: bool) -> Key:
        """Without the names that pydantic gives to a union's branches."""
        key: list[str | int] = []
        data: Any = self.data
        for place, part in enumerate(location, 1):
            if (isinstance(data, dict) and part in data) or (isinstance(data, list) and isinstance(part, int)):
                key.append(part)
                data = data[part]  # type: ignore[index]
            elif missing and place == len(location):
                key.append(part)
        return tuple(key)


def _plain(value: Any, key: Key) -> Any:
    """Python's tuples and arrays as the lists that a file would hold. Data in place of a file stays as it is."""
    within_limit("levels of YAML nesting", len(key))
    if key[-1:] == ("path",):
        return value
    if key == ("network",) and hasattr(value, "adjacency"):
        return {"kind": "file", "path": value}
    if isinstance(value, Mapping):
        return {_storable(str(name), key): _plain(item, (*key, name)) for name, item in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist() if value.dtype.kind in "biuf" else _plain(value.tolist(), key)
    if isinstance(value, list | tuple | range):
        return [_plain(item, (*key, place)) for place, item in enumerate(value)]
    return _storable(value, key) if isinstance(value, str) else value


def _storable(text: str, key: Key) -> str:
    if found := UNSTORABLE.search(text):
        raise BadInput(f"{text[:60]!r} holds {found[0]!r}, which is not a character that can be stored", *key)
    return text


def _with(data: Any, key: Key, depth: int, value: Any) -> Any:
    if depth == len(key):
        return value
    part = key[depth]
    if isinstance(data, list) or (data is None and isinstance(part, int)):
        data = data or []
        if not isinstance(part, int) or part > len(data):
            raise BadInput(f"cannot be set: the list has {len(data)} entries, counted from 0", *key[: depth + 1])
        return [*data[:part], _with([*data, None][part], key, depth + 1, value), *data[part + 1 :]]
    if isinstance(data, str) and key[0] == "algorithms" and depth == 2:
        data = {"kind": data}
    if not isinstance(data, dict | None):
        raise BadInput("cannot be set: what it is under holds a single value", *key[: depth + 1])
    data = data or {}
    return {**data, str(part): _with(data.get(str(part)), key, depth + 1, value)}
