"""Calls `step` with stand-ins for its arrays, which note what is done with them.

Only operations that IEEE 754 rounds exactly are known. Anything else raises, and then the step is not fused.
"""

import operator
from collections.abc import Callable
from functools import partialmethod
from typing import Any, NamedTuple, NoReturn

import numpy as np

ARITHMETIC = ("add", "subtract", "multiply", "divide", "negative", "absolute", "sqrt", "sign")
COMPARISONS = ("less", "less_equal", "greater", "greater_equal")


class NotFusable(Exception):
    """The step does something that only NumPy and Python can."""


def _refuse(*_: Any, **__: Any) -> NoReturn:
    raise NotFusable


class TracedValue(NamedTuple):
    """One value of (sensor, component, run), or a number."""

    operation: str
    operands: tuple[int, ...]  # earlier nodes
    components: int


class Number:
    """A number that follows from `sample.step`. Python itself works it out for each step, so any arithmetic will do."""

    __bool__ = __eq__ = __array__ = _refuse

    def __init__(self, at: Callable[[int], Any]) -> None:
        self.at = at

    @staticmethod
    def of(function: Callable, *operands: Any) -> Any:
        if not all(isinstance(operand, Number | int | float) for operand in operands):
            return NotImplemented
        return Number(lambda step: function(*[each.at(step) if type(each) is Number else each for each in operands]))

    def _apply(self, function: Callable, order: int, *other: Any) -> Any:
        return Number.of(function, *(self, *other)[::order])

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **options: Any) -> Any:
        known = method == "__call__" and not options and ufunc.__name__ in (*ARITHMETIC, "exp", "log")
        return Number.of(ufunc, *operands) if known else NotImplemented


for _name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "neg"):
    setattr(Number, f"__{_name}__", partialmethod(Number._apply, getattr(operator, _name), 1))
    setattr(Number, f"__r{_name}__", partialmethod(Number._apply, getattr(operator, _name), -1))


class Symbol(np.lib.mixins.NDArrayOperatorsMixin):
    """Stands for an array. One with no node stands for an array that cannot be used."""

    __bool__ = __array__ = _refuse

    def __init__(self, trace: "StepTrace", node: int | None = None) -> None:
        self._trace, self._node = trace, node

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, out: Any = None, **options: Any) -> Any:
        if method != "__call__" or options or ufunc.__name__ not in ARITHMETIC + COMPARISONS:
            raise NotFusable
        trace = self._trace
        result = trace.note(ufunc.__name__, *map(trace.operand, operands))
        if out is None:
            return result
        # An array that came from outside may have other names, which would not see the change.
        old, new = trace.nodes[trace.array(out[0])], trace.nodes[trace.array(result)]
        if old.operation == "read" or old.components != new.components:
            raise NotFusable
        out[0]._node = result._node
        return out[0]

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> Any:
        trace, (flags, *choices) = self._trace, arguments
        if function is not np.where or not any(isinstance(choice, Symbol | float) for choice in choices):
            raise NotFusable
        if trace.nodes[flags._node].operation not in COMPARISONS:
            raise NotFusable
        return trace.note("where", flags._node, *map(trace.operand, choices))

    def __pow__(self, power: Any) -> Any:
        return self * self if type(power) is int and power == 2 else _refuse()

    def traced_dot(self, other: Any) -> "Symbol":
        return self._trace.note("dot", self._trace.array(self * self._trace.symbol(other)))


class StepTrace:
    """What a step does, in order."""

    def __init__(self) -> None:
        self.nodes: list[TracedValue] = []
        self.reads: dict[int, str] = {}  # the name of each node that is given to the step
        self.numbers: dict[int, Any] = {}  # these stay out of the code, so that a sweep compiles once
        self.exchanges: list[int] = []
        self.results: dict[str, int] = {}

    def read(self, name: str, components: int | None) -> Symbol:
        if components is None:
            return Symbol(self)
        self.reads[len(self.nodes)] = name
        return self.note("read", components=components)

    def note(self, operation: str, *operands: int, components: int = 1) -> Symbol:
        sizes = {components, *(self.nodes[operand].components for operand in operands)}
        if len(sizes - {1}) > 1:
            raise NotFusable
        self.nodes.append(TracedValue(operation, operands, 1 if operation == "dot" else max(sizes)))
        return Symbol(self, len(self.nodes) - 1)

    def symbol(self, value: Any) -> Symbol:
        return value if isinstance(value, Symbol) else _refuse()

    def array(self, value: Any) -> int:
        """Returns the node of an array of floats."""
        node = self.symbol(value)._node
        return _refuse() if node is None or self.nodes[node].operation in COMPARISONS else node

    def operand(self, value: Any) -> int:
        if not isinstance(value, Number | int | float):
            return self.array(value)
        self.numbers[len(self.nodes)] = value if isinstance(value, Number) else float(value)
        return self.array(self.note("number"))


class TracedNet:
    def __init__(self, trace: StepTrace) -> None:
        self._trace = trace

    def mix(self, value: Any) -> Symbol:
        return self._exchange("mix", value)

    def gap(self, value: Any, weighted: bool = True) -> Symbol:
        return self._exchange("gap" if weighted else "unweighted gap", value)

    def _exchange(self, operation: str, value: Any) -> Symbol:
        self._trace.exchanges.append(len(self._trace.nodes))
        return self._trace.note(operation, self._trace.array(value))
