"""`kind: custom`: the user's own algorithm, signal, loss or fault, from a Python file or a notebook's cell."""

import inspect
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from netemu.core.errors import BadInput, under
from netemu.core.model import Model
from netemu.core.wording import some, suggestion
from netemu.readers.cells import is_unfiled
from netemu.readers.code import MAIN, Code, gather, hold, users_traceback
from netemu.readers.inputs import Input, locate


@dataclass(frozen=True)
class Origin:
    file: Input
    code: Code
    keys: dict[str, Any]  # The scenario named the class by these.


def origin_of(model: Model) -> Origin | None:
    """Returns where the class came from, if it is the user's own."""
    return vars(type(model)).get("__origin_file__")


def stated_by_class(given: Any) -> Any:
    """Turns the user's class, or an instance of one that has no file, into keys. Anything else is returned as it is."""
    if isinstance(given, Model) and is_unfiled(type(given)):
        keys = given.stated_keys()
        stated = {keys[name]: value for name, value in given if name in given.model_fields_set}
        return {**stated, "kind": "custom", "class": type(given)}
    return {"kind": "custom", "class": given} if isinstance(given, type) else given


def _with_a_file(base: type[Model], given: dict[str, Any]) -> dict[str, Any]:
    """Returns the keys with a file and a name in place of the class itself."""
    if not issubclass(cls := given["class"], base):
        raise BadInput(f"{cls.__name__} is not a subclass of netemu.{base.__name__}", "class")
    if not is_unfiled(cls):
        return {**given, "path": inspect.getfile(cls), "class": cls.__name__}
    name, text = (code := hold(cls)).files[MAIN]
    return {**given, "path": _CodeFile(Path(name), text.encode(), code=code), "class": cls.__name__}


def build_custom(base: type[Model], given: dict[str, Any], context: dict[str, Any]) -> Model:
    given = _with_a_file(base, given) if isinstance(given.get("class"), type) else given
    parameters = {key: value for key, value in given.items() if key not in ("path", "class")}
    with under("path"):
        if not isinstance(given.get("path"), str | Path | Input):
            raise BadInput("is required for kind: custom; name the Python file that defines your class")
        file = locate(given["path"], context["folder"])
        if isinstance(file, _CodeFile):
            code = file.code
        else:
            code = context["codes"][file.path] = context["codes"].get(file.path) or gather(file.path)
        try:
            module = code.load()
        except (Exception, SystemExit) as error:
            raise BadInput(f"{file.name} fails when imported:\n{users_traceback(error)}") from None
        classes = {
            cls.__name__: cls
            for cls in vars(module).values()
            if isinstance(cls, type) and issubclass(cls, base) and cls.__module__ == module.__name__
        }
        if not classes:
            raise BadInput(f"{file.name} defines no subclass of netemu.{base.__name__}")
    if "class" not in given and len(classes) > 1:
        raise BadInput(f"is required, as {file.name} defines several classes: {some(list(classes))}", "class")
    if (name := str(given.get("class", next(iter(classes))))) not in classes:
        raise BadInput(f"{file.name} has no class {name!r}; {suggestion(name, classes)}", "class")
    keys = {"kind": "custom", "path": file} | ({"class": name} if "class" in given else {})
    classes[name].__origin_file__ = Origin(file, code, keys)  # type: ignore[attr-defined]
    # A subclass of a bundled kind keeps that kind's name in its `kind`, which its type demands.
    del parameters["kind"]
    try:
        return classes[name].model_validate(parameters, context=context)
    except ValidationError:
        raise
    except Exception as error:
        raise BadInput(f"{name} fails when built:\n{users_traceback(error)}") from None


def spelled(model: Model, context: dict[str, Any] | None) -> dict[str, Any] | None:
    """Returns the keys that state a model of the user's own again, or None if it is bundled."""
    if (origin := origin_of(model)) is None:
        return None
    file = _CodeFile(origin.file.path, origin.file.content, code=origin.code)
    stated = model.model_dump(mode="json", include=model.model_fields_set, context=context)
    path = context["spell"](file) if context else str(file.path)
    return {**stated, "kind": "custom", "path": path, "class": type(model).__name__}


@dataclass(frozen=True, kw_only=True)
class _CodeFile(Input):
    """A Python file whose digest covers its helpers too."""

    code: Code

    @cached_property
    def digest(self) -> str:
        return self.code.digest
