"""Turns pydantic's list of errors into one message in plain words."""

import re
from typing import Any

from pydantic import ValidationError

from netemu.core.errors import BadInput, Key
from netemu.core.slips import meant

# Each pair has pydantic's words, and what is said in their place.
REWORDED = [
    (r"^(Input|List|String) should (be )?|^Value error, |, (unable|got) .*", ""),
    (r"valid | after validation| or instance of \w+", ""),
    ("dictionary", "mapping"),
    ("a integer", "an integer"),
]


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
    # A value of the wrong type is told every form that would do. One that is out of range is told only the range.
    wanted = [other["msg"] for at, other in related if at == key and other["type"] != "value_error"]
    wanted = [error["msg"]] if error["type"].startswith(("greater", "less", "finite", "value")) else wanted
    for pattern, plain in REWORDED:
        wanted = [re.sub(pattern, plain, words) for words in wanted]
    message = " or ".join(dict.fromkeys(wanted))
    if error["type"] == "value_error":
        return BadInput(message, *key)
    if error["type"].startswith(("too_", "string_too")):
        return BadInput(f"should {message}", *key)
    shown = "empty" if given is None else re.sub(r"(?s)(?<=^.{60}).+", "…", repr(given))
    message = f"should be {message}, not {shown}"
    if isinstance(given, str) and re.fullmatch(r"[-\d]+,\d+.*", given):
        message += "; write decimals with a point, and put a list in brackets, as in [0.5, 1.5]"
    elif error["type"] == "list_type" and isinstance(given, str | int | float):
        nested = bool(key) and isinstance(key[-1], int)
        message += (
            "; a list of lists needs two pairs of brackets" if nested else "; put a list in brackets, as in [a, b]"
        )
    elif error["type"] in ("model_type", "dict_type"):
        message += "; a mapping has keys and values, as in {key: value}"
    elif error["type"] == "literal_error" and isinstance(given, str):
        likely = meant(given, re.findall(r"'(.*?)'", error["ctx"]["expected"]))
        message += f"; did you mean {likely!r}?" if likely else ""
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
