"""Decides, without calling it, whether `step` depends on its arguments alone and changes nothing else.

A fused step is called once, not at every step. So all that its code can reach must be known to be harmless.
"""

import builtins
import dis
import inspect
import math
from collections.abc import Callable
from functools import partial
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from netemu.algorithms.base import Algorithm
from netemu.core.arrays import Array, State
from netemu.core.sums import dot

HARMLESS: list[Any] = [Array, State, dot, Algorithm.step, np.where, NotImplementedError, ValueError]
HARMLESS += [abs, float, int, len, max, min, range, sum, super, zip, *filter(inspect.isbuiltin, vars(math).values())]
# The last of these begins an `except`, which could hide that tracing has failed.
FORBIDDEN = ("STORE_ATTR", "STORE_GLOBAL", "DELETE_ATTR", "DELETE_GLOBAL", "IMPORT_NAME", "LOAD_NAME", "PUSH_EXC_INFO")
ATTRIBUTES = ("LOAD_ATTR", "LOAD_METHOD", "LOAD_SUPER_ATTR")


class Purity:
    def __init__(self, algorithm: Algorithm) -> None:
        self._algorithm, self._seen = algorithm, set[FunctionType]()
        self._relied_on: list[tuple[Callable[[], Any], Any]] = []
        try:
            self._pure = self._attribute("step")
        except ValueError:  # A closure has a name that was never given a value.
            self._pure = False

    def holds(self) -> bool:
        """Whether the step is pure, and no name that it reads has been given another value since."""
        return self._pure and all(look() is value for look, value in self._relied_on)

    def _found(self, look: Callable[[], Any]) -> bool:
        self._relied_on.append((look, value := look()))
        return self._harmless(value)

    def _harmless(self, thing: Any) -> bool:
        if type(thing) in (type(None), bool, int, float, str, np.float64, np.ufunc) or id(thing) in map(id, HARMLESS):
            return True
        if type(thing) is tuple:
            return all(map(self._harmless, thing))
        if type(thing) in (property, staticmethod):
            return self._harmless(thing.fget if type(thing) is property else thing.__func__)
        if type(thing) is not FunctionType or vars(thing):
            return False
        if thing in self._seen:
            return True
        self._seen.add(thing)
        cells = dict(zip(thing.__code__.co_freevars, thing.__closure__ or (), strict=True))
        return (
            self._harmless((thing.__defaults__, *(thing.__kwdefaults__ or {}).values()))
            and all(
                self._found(partial(getattr, cells[name], "cell_contents")) for name in cells.keys() - {"__class__"}
            )
            and self._code(thing.__code__, thing)
        )

    def _attribute(self, name: str) -> bool:
        """Any attribute may be the algorithm's, and through `super` that of any of its classes."""
        algorithm = self._algorithm
        if name.startswith("__") or name in algorithm.__private_attributes__:
            return False
        homes = [vars(home) for home in (algorithm, *type(algorithm).__mro__)]
        return all(self._found(partial(home.get, name)) for home in homes if name in home or home is homes[0])

    def _code(self, code: CodeType, function: FunctionType) -> bool:
        module = None
        for instruction in dis.get_instructions(code):
            kind, name = instruction.opname, instruction.argval
            if kind in FORBIDDEN or (kind == "STORE_DEREF" and name in function.__code__.co_freevars):
                return False
            if module or kind == "LOAD_GLOBAL":
                home = function.__globals__ if name in function.__globals__ else vars(builtins)
                # A module is harmless only where one of its names is taken from it at once.
                if module and (kind not in ATTRIBUTES or name not in (home := vars(module))):
                    return False
                module = home[name] if isinstance(home.get(name), ModuleType) else None
                if not module and not self._found(partial(home.get, name)):
                    return False
            elif kind in ATTRIBUTES and not self._attribute(name):
                return False
        return all(self._code(inner, function) for inner in code.co_consts if isinstance(inner, CodeType))
