"""A plan's scenario as plain data again: to save it, and to tell whether it has changed."""

import math
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from netemu.readers.custom import origin_of, spelled
from netemu.readers.inputs import Input
from netemu.scenario.model import Scenario

# These keys change no result, so a run may be resumed with other values for them.
FREE_KEYS = ("description", "clock", "recovery", "diagnostics")


def as_saved(scenario: Scenario, folder: Path) -> dict[str, Any]:
    """Returns the scenario as it runs from `folder`."""
    home = folder.resolve()
    return _spelled(scenario, lambda file: f"inputs/{file.name}" if file.content else os.path.relpath(file.path, home))


def identity(scenario: Scenario) -> dict[str, Any]:
    """Returns everything that decides the results, wherever the files are."""
    data = _spelled(scenario, lambda file: f"sha256:{file.digest}")
    return {key: value for key, value in data.items() if key not in FREE_KEYS}


def inputs(scenario: Scenario) -> list[tuple[Input, str]]:
    """Returns each file with its digest, which for a Python file covers its helpers too."""
    found: list[tuple[Input, str]] = []

    def note(file: Input) -> str:
        found.append((file, file.digest))
        return file.digest

    # A scenario may have thousands of faults, and only the user's own have files.
    _spelled(scenario.model_copy(update={"faults": list(filter(origin_of, scenario.faults))}), note)
    return found


def _spelled(scenario: Scenario, spell: Callable[[Input], str]) -> dict[str, Any]:
    """Returns the scenario as plain data, in which `spell` has written each file."""
    context = {"spell": spell}
    data = scenario.model_dump(mode="json", exclude_none=True, context=context)
    models = [scenario.signals, *scenario.algorithms, *scenario.faults]
    for model, entry in zip(models, [data["signals"], *data["algorithms"], *data["faults"]], strict=True):
        if own := spelled(model, context):
            # A default that a scenario cannot state, such as infinity, is left to the class.
            for key in [key for key, value in entry.items() if value in (None, math.inf, -math.inf)]:
                del entry[key]
            entry |= own
    return data
