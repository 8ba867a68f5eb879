"""Writes a trace as LLVM's assembly, which compiles in a small part of the time that numba would take.

A step is cut into stages at its exchanges. Each stage is one loop over the sensors, which keeps its values in
registers, and works out again what it needs of an earlier stage. No instruction has a fast-math flag.

A sensor's value is a list of vectors: one for each component, across some runs, or with one run a single vector
across the components. Arrays are found in a table, which has each one's address and its bytes for a step.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from netemu.fusion.tracing import StepTrace

LANES = 8  # runs at a time
AHEAD = 48  # Messages are prefetched this many links before they are needed.
# {0}, {1} and {2} are the operands, {v} their type and {n} its length.
INSTRUCTIONS = {
    "add": "fadd {v} {0}, {1}",
    "subtract": "fsub {v} {0}, {1}",
    "multiply": "fmul {v} {0}, {1}",
    "divide": "fdiv {v} {0}, {1}",
    "negative": "fneg {v} {0}",
    "absolute": "call {v} @llvm.fabs.v{n}f64({v} {0})",
    "sqrt": "call {v} @llvm.sqrt.v{n}f64({v} {0})",
    "less": "fcmp olt {v} {0}, {1}",
    "less_equal": "fcmp ole {v} {0}, {1}",
    "greater": "fcmp ogt {v} {0}, {1}",
    "greater_equal": "fcmp oge {v} {0}, {1}",
    "equal": "fcmp oeq {v} {0}, {1}",
    "where": "select <{n} x i1> {0}, {v} {1}, {v} {2}",
}


class Setting(NamedTuple):
    """What the code depends on, beside the trace."""

    runs: int
    lossy: tuple[bool, ...]  # for each exchange
    changing: bool  # whether a link can be absent
    renormalize: bool
    scattered: bool  # whether the messages are too many for the cache


class Value(NamedTuple):
    vectors: list[str]
    length: int  # of each
    element: str = "double"


def emit(trace: StepTrace, setting: Setting) -> tuple[str, list[str]]:
    """Returns the code, and the names of the table's rows."""
    arrays: list[str] = []
    numbers = range(len(trace.exchanges) + 1)
    # The last comes first, so that each stage knows what later ones read.
    stages = [_Stage(trace, setting, arrays, number).code() for number in reversed(numbers)]
    calls = [f"call void @stage{number}(ptr %table, i64 %sensors, i64 %row)" for number in numbers]
    batch = ["define void @batch(ptr %table, i64 %sensors, i64 %steps) {", "entry: br label %step", "step:"]
    batch += ["%row = phi i64 [0, %entry], [%next, %step]", *calls, "%next = add i64 %row, 1"]
    batch += ["%more = icmp slt i64 %next, %steps", "br i1 %more, label %step, label %end", "end: ret void }"]
    return "\n".join(stages + batch), arrays


def sent(trace: StepTrace, channel: int) -> str:
    """Returns the name of the array that an exchange sends."""
    return trace.reads.get(trace.nodes[trace.exchanges[channel]].operands[0], f"sent {channel}")


class _Stage:
    """Takes in the exchange before it, and works out what the next one sends, or else the new state."""

    def __init__(self, trace: StepTrace, setting: Setting, arrays: list[str], number: int) -> None:
        self._trace, self._setting, self._arrays, self._number = trace, setting, arrays, number
        self._lanes, self._count = min(LANES, setting.runs), 0
        self._entry: list[str] = []
        self._body: list[str] = []
        self._values: dict[int, Value] = {}

    def code(self) -> str:
        trace, number, runs = self._trace, self._number, self._setting.runs
        if number == len(trace.exchanges):
            stored = {f"next {name}": node for name, node in trace.results.items()}
        else:
            node = trace.nodes[trace.exchanges[number]].operands[0]
            stored = {} if node in trace.reads else {sent(trace, number): node}
        if number and f"pulled {number - 1}" in self._arrays:
            stored[f"pulled {number - 1}"] = trace.exchanges[number - 1]
        with self._loop("0", "%sensors") as self._sensor, self._loop("0", str(runs), self._lanes) as run:
            # The last vector overlaps the one before, rather than reach past the runs.
            self._run = self._do(f"call i64 @llvm.smin.i64(i64 {run}, i64 {runs - self._lanes})")
            if number:
                self._values[trace.exchanges[number - 1]] = self._pull(number - 1)
            for name, node, value in [(name, node, self._value(node)) for name, node in stored.items()]:
                self._store(value, self._places(name, self._sensor, trace.nodes[node].components))
        head = f"define void @stage{number}(ptr %table, i64 %sensors, i64 %row) noinline {{"
        return "\n".join([head, *self._entry, *self._body, "ret void }"])

    def _value(self, index: int) -> Value:
        if index not in self._values:
            trace, (operation, operands, components) = self._trace, self._trace.nodes[index]
            if operation == "number":
                value = self._scalar(self._item("numbers", "double", list(trace.numbers).index(index)))
            elif operation == "read" or index in trace.exchanges:
                name = trace.reads.get(index) or f"pulled {trace.exchanges.index(index)}"
                value = self._row(name, self._sensor, components)
            else:
                value = self._apply(operation, *map(self._value, operands))
            self._values[index] = value
        return self._values[index]

    def _apply(self, operation: str, *operands: Value) -> Value:
        if operation == "dot":
            total, *others = self._components(operands[0])
            for other in others:
                total = self._apply("add", total, other)
            return total
        if operation == "sign":
            result = operands[0]  # which is left only where it is NaN
            for comparison, sign in ("less", "-1.0"), ("equal", "0.0"), ("greater", "1.0"):
                holds = self._apply(comparison, operands[0], self._scalar("0.0"))
                result = self._apply("where", holds, self._scalar(sign), result)
            return result
        count, n = max(len(each.vectors) for each in operands), max(each.length for each in operands)
        spread = [self._widened(each, n) * (count // len(each.vectors)) for each in operands]
        form = INSTRUCTIONS[operation]
        vectors = [self._do(form.format(*each, v=f"<{n} x double>", n=n)) for each in zip(*spread, strict=True)]
        return Value(vectors, n, "i1" if form.startswith("fcmp") else "double")

    def _pull(self, channel: int) -> Value:
        """Does for one sensor what `core.sums.pull` does, in the same order."""
        operation, _, components = self._trace.nodes[self._trace.exchanges[channel]]
        apply, setting, zero = self._apply, self._setting, self._scalar("0.0")
        own, lossy = self._row(sent(self._trace, channel), self._sensor, components), setting.lossy[channel]
        total, share = self._variable(own, "0.0"), self._variable(Value([""], self._lanes), "1.0")
        low, high = (self._item("first", "i64", self._do(f"add i64 {self._sensor}, {end}")) for end in (0, 1))
        with self._loop(low, high) as link:
            if setting.scattered:
                self._prefetch(f"heard {channel}", link, components)
            weight = self._scalar(self._item("weights", "double", link))
            theirs = self._row(f"heard {channel}", self._item("rows", "i64", link), components)
            factor = apply("sign", weight) if operation == "unweighted gap" else weight
            term = apply("multiply", factor, apply("subtract", own, theirs))
            if lossy or setting.changing:
                term = apply("where", apply("equal", weight, zero), zero, term)
            if lossy:
                flags = self._load(self._places(f"lost {channel}", link, 1, "i8"), n := self._lanes, "i8").vectors[0]
                lost = Value([self._do(f"icmp ne <{n} x i8> {flags}, zeroinitializer")], n, "i1")
                term = apply("where", lost, zero, term)
                self._store(apply("subtract", self._load(share, n), apply("where", lost, weight, zero)), share)
            self._store(apply("add", self._load(total, own.length), term), total)
        gap = self._load(total, own.length)
        if lossy and setting.renormalize and operation != "unweighted gap":
            left, floor = self._load(share, self._lanes), self._scalar("1.0e-300")
            gap = apply("divide", gap, apply("where", apply("less", left, floor), floor, left))
        return apply("subtract", own, gap) if operation == "mix" else gap

    def _prefetch(self, name: str, link: str, components: int) -> None:
        last = self._do(f"sub i64 {self._item('first', 'i64', '%sensors')}, 1")
        ahead = self._do(f"call i64 @llvm.smin.i64(i64 {self._do(f'add i64 {link}, {AHEAD}')}, i64 {last})")
        start, size = self._places(name, self._item("rows", "i64", ahead), components)[0], components * self._lanes
        for offset in (*range(0, size - 1, 8), size - 1):  # A line of the cache holds 8 floats.
            place = self._do(f"getelementptr double, ptr {start}, i64 {offset}")
            self._body.append(f"call void @llvm.prefetch.p0(ptr {place}, i32 0, i32 3, i32 1)")

    def _components(self, value: Value) -> list[Value]:
        if self._lanes > 1:
            return [Value([vector], value.length) for vector in value.vectors]
        whole = f"<{value.length} x double> {value.vectors[0]}"
        return [self._scalar(self._do(f"extractelement {whole}, i64 {c}")) for c in range(value.length)]

    def _scalar(self, number: str) -> Value:
        return Value([self._do(f"insertelement <1 x double> poison, double {number}, i64 0")], 1)

    def _widened(self, value: Value, n: int) -> list[str]:
        if value.length == n:
            return value.vectors
        one = f"<1 x {value.element}>"
        return [self._do(f"shufflevector {one} {value.vectors[0]}, {one} poison, <{n} x i32> zeroinitializer")]

    def _row(self, name: str, row: str, components: int) -> Value:
        return self._load(self._places(name, row, components), self._lanes if self._lanes > 1 else components)

    def _places(self, name: str, row: str, components: int, element: str = "double") -> list[str]:
        """Returns the address of each vector in a row of an array of (row, component, run)."""
        kind, array = f"[{components} x [{self._setting.runs} x {element}]]", self._array(name)
        each = range(components if self._lanes > 1 else 1)
        return [self._do(f"getelementptr {kind}, ptr {array}, i64 {row}, i64 {c}, i64 {self._run}") for c in each]

    def _item(self, name: str, element: str, index: object) -> str:
        place = self._do(f"getelementptr {element}, ptr {self._array(name)}, i64 {index}")
        return self._do(f"load {element}, ptr {place}")

    def _array(self, name: str) -> str:
        """Returns the address of this step's part of an array."""
        if name not in self._arrays:
            self._arrays.append(name)
        row, entry = self._arrays.index(name), self._entry
        fields = [self._do(f"getelementptr [2 x i64], ptr %table, i64 {row}, i64 {field}", entry) for field in (0, 1)]
        start, stride = self._do(f"load ptr, ptr {fields[0]}", entry), self._do(f"load i64, ptr {fields[1]}", entry)
        return self._do(f"getelementptr i8, ptr {start}, i64 {self._do(f'mul i64 {stride}, %row', entry)}", entry)

    def _variable(self, like: Value, first: str) -> list[str]:
        places = [self._do(f"alloca <{like.length} x double>", self._entry) for _ in like.vectors]
        self._store(Value(self._widened(self._scalar(first), like.length) * len(places), like.length), places)
        return places

    def _load(self, places: list[str], n: int, element: str = "double") -> Value:
        return Value([self._do(f"load <{n} x {element}>, ptr {place}, align 1") for place in places], n, element)

    def _store(self, value: Value, places: list[str]) -> None:
        for vector, place in zip(value.vectors, places, strict=True):
            self._body.append(f"store <{value.length} x double> {vector}, ptr {place}, align 1")

    @contextmanager
    def _loop(self, start: str, stop: str, stride: int = 1) -> Iterator[str]:
        counter = self._do("alloca i64", self._entry)
        name = counter[1:]
        self._body += [f"store i64 {start}, ptr {counter}", f"br label %{name}.test", f"{name}.test:"]
        index = self._do(f"load i64, ptr {counter}")
        more = self._do(f"icmp slt i64 {index}, {stop}")
        self._body += [f"br i1 {more}, label %{name}.body, label %{name}.end", f"{name}.body:"]
        yield index
        following = self._do(f"add nsw i64 {index}, {stride}")
        self._body += [f"store i64 {following}, ptr {counter}", f"br label %{name}.test", f"{name}.end:"]

    def _do(self, instruction: str, lines: list[str] | None = None) -> str:
        """Adds an instruction, and returns the name of its result."""
        self._count += 1
        (self._body if lines is None else lines).append(f"%v{self._count} = {instruction}")
        return f"%v{self._count}"
