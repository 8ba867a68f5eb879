"""Reads a scenario from a file or a dict, and checks it."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from netemu.core.errors import BadInput, Key
from netemu.core.limits import within_limit
from netemu.readers.code import Code
from netemu.readers.inputs import locate
from netemu.scenario.complaints import explained
from netemu.scenario.model import Scenario
from netemu.scenario.overrides import with_overrides
from netemu.scenario.plain_data import plain
from netemu.scenario.yaml_text import Reader

ScenarioLike = str | os.PathLike[str] | Mapping[str, Any]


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
        data, keys = with_overrides(scenario, values)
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
        return ScenarioFile(Path.cwd()).checked(plain(given, ()), overrides or {})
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
        data = plain({"name": name, **data}, ())
    return file.checked(data, overrides or {})
