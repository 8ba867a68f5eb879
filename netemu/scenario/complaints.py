"""Turns pydantic's list of errors into one message in plain words."""

import re
from typing import Any

from pydantic import ValidationError

from netemu.core.errors import BadInput, Key, suggestion


def explained(failure: ValidationError, data: Any) -> BadInput:
    """Returns one message. Of a union's complaints, the deepest is about the form that the user meant."""
    errors = [(_key(data, error["loc"], error["type"] == "missing"), error) for error in failure.errors()]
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


def _key(data: Any, location: Key, missing: bool) -> Key:
    """Returns the key without the names that pydantic gives to a union's branches."""
    key: list[str | int] = []
    for depth, part in enumerate(location, 1):
        if (isinstance(data, dict) and part in data) or (isinstance(data, list) and isinstance(part, int)):
            key.append(part)
            data = data[part]  # type: ignore[index]
        elif missing and depth == len(location):
            key.append(part)
    return tuple(key)
