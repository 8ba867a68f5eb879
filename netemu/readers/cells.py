"""The source of a class from a notebook's cell or a script, as a file that stands on its own."""

import ast
import builtins
import inspect
import linecache
import symtable
import sys
import textwrap
from collections.abc import Iterator
from contextlib import suppress
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

USUAL_HOMES = ("netemu", "pydantic", "typing", "numpy")
LARGEST_ARRAY = 10_000


class NoSource(Exception):
    """Its message says what could not be written down."""


def is_unfiled(thing: Any) -> bool:
    """Whether a class or function is one that no other process could import."""
    return thing.__module__ == "__main__" or thing.__module__ not in sys.modules or "<locals>" in thing.__qualname__


def standalone_source(cls: type) -> str:
    """Returns the class after the imports, constants, functions and classes that it uses."""
    statements: list[str] = []
    _define(cls.__name__, cls, statements, {})
    return "\n\n".join(statements) + "\n"


def _define(name: str, value: Any, statements: list[str], known: dict[str, Any]) -> None:
    if name in known:
        if known[name] is not value:
            raise NoSource(f"it uses two things called {name}")
        return
    known[name] = value
    if not (isinstance(value, type | FunctionType) and is_unfiled(value)):
        statements.append(_statement(name, value))
    elif name != value.__name__ and value.__name__.isidentifier():
        _define(value.__name__, value, statements, known)
        statements.append(f"{name} = {value.__name__}")
    else:
        functions = list(_functions(value))
        text, seen = _text(value, functions), _seen_by(value, functions)
        for used in sorted(set(_outer_names(symtable.symtable(text, name, "exec")))):
            if used in seen:
                _define(used, seen[used], statements, known)
            elif used != name and not hasattr(builtins, used):
                raise NoSource(f"{used}, which it uses, is not defined any more")
        statements.append(text)


def _functions(thing: Any) -> Iterator[FunctionType]:
    """Yields a function itself, or those that a class's own body defines."""
    for member in vars(thing).values() if isinstance(thing, type) else [thing]:
        inner = member.__func__ if isinstance(member, classmethod | staticmethod) else member
        inner = inner.fget if isinstance(inner, property) else inner
        if isinstance(inner, FunctionType) and (inner := inspect.unwrap(inner)).__module__ == thing.__module__:
            yield inner


def _text(thing: Any, functions: list[FunctionType]) -> str:
    """A notebook has no file, so a class is found by the cell and line at which one of its methods was compiled."""
    for code in (function.__code__ for function in functions):
        lines = linecache.getlines(code.co_filename)
        with suppress(SyntaxError):
            for node in ast.walk(ast.parse("".join(lines))):
                if isinstance(node, ast.ClassDef | ast.FunctionDef) and node.name == thing.__name__:
                    first, last = min(part.lineno for part in [node, *node.decorator_list]), node.end_lineno or 0
                    if first <= code.co_firstlineno <= last:
                        return _unindented("".join(lines[first - 1 : last]))
    with suppress(OSError, TypeError, SyntaxError):
        if isinstance(thing, type) and not functions:
            return _unindented(inspect.getsource(thing))
    raise NoSource(f"Python has not kept the source of {thing.__name__}")


def _unindented(text: str) -> str:
    ast.parse(text := textwrap.dedent(text).rstrip())
    return text


def _seen_by(thing: Any, functions: list[FunctionType]) -> dict[str, Any]:
    """Returns the variables around a class or a function."""
    seen = dict(functions[0].__globals__ if functions else vars(sys.modules[thing.__module__]))
    for function in functions:
        for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
            with suppress(ValueError):  # The variable has no value yet.
                seen[name] = cell.cell_contents
    return {name: value for name, value in seen.items() if not name.startswith("__")}


def _outer_names(table: symtable.SymbolTable) -> Iterator[str]:
    yield from (one.get_name() for one in table.get_symbols() if one.is_global() and one.is_referenced())
    for inner in table.get_children():
        yield from _outer_names(inner)


def _statement(name: str, value: Any) -> str:
    """Returns the import or the assignment that gives the name its value."""
    if isinstance(value, ModuleType):
        return f"import {value.__name__}" + f" as {name}" * (name != value.__name__)
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biuf" and value.size <= LARGEST_ARRAY:
        return f"import numpy\n{name} = numpy.array({_literal(name, value.tolist())}, {str(value.dtype)!r})[()]"
    for home in (*USUAL_HOMES, getattr(value, "__module__", None)):
        for own in name, getattr(value, "__name__", name):
            if home != "__main__" and getattr(sys.modules.get(str(home)), own, NoSource) is value:
                return f"from {home} import {own}" + f" as {name}" * (name != own)
    return f"{name} = {_literal(name, value)}"


def _literal(name: str, value: Any) -> str:
    with suppress(ValueError, SyntaxError, TypeError):
        if type(back := ast.literal_eval(repr(value))) is type(value) and back == value:
            return repr(value)
    raise NoSource(f"{name}, which it uses, cannot be written as Python")
