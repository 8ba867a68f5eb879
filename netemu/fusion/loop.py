"""Takes a batch of an algorithm's steps in compiled code, where that can be done."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from netemu.algorithms.base import Algorithm
from netemu.core.arrays import Array, Samples, State, room
from netemu.core.sums import PAST_CACHE, SHORT_ROW
from netemu.fusion.emitting import Setting, emit, sent
from netemu.fusion.machine_code import compiled
from netemu.fusion.purity import Purity
from netemu.fusion.tracing import NotFusable, Number, StepTrace, TracedNet

# Each component of each value is an instruction of its own, so a larger step takes too long to compile.
MOST_INSTRUCTIONS, MOST_NODES = 2000, 200


class Stages(NamedTuple):
    """A fused step, for a wire that has to make an exchange between each stage and the next."""

    functions: list[Any]  # of the table's address, the number of sensors and the row of the batch
    table: int
    sent: list[Array]  # by channel, as (step or 1, sensor, component, run)
    heard: list[Array]  # by channel, the table's row that is to point at what has arrived


class Wiring(NamedTuple):
    """A batch's exchanges, where a message can only arrive as it was sent, or not at all. See `core.sums.pull`."""

    first: Array
    rows: Array
    weights: Array
    changing: bool
    renormalize: bool
    lost: list[Array | None]  # by channel
    interleave: Callable[[Stages], None] | None  # None where there are no other blocks to exchange with


class FusedSteps:
    def __init__(self, algorithm: Algorithm, sample: Any, held: dict[str, Array]) -> None:
        """`sample` is the problem's type of sample, and `held` has its fields that are the same at every step."""
        self._algorithm, self._sample, self._held, self._purity = algorithm, sample, held, Purity(algorithm)
        self._traces: dict[tuple, StepTrace | None] = {}
        self._rooms: dict[str, Array] = {}
        self._code: dict[tuple, tuple[Any, list[str], Callable, list[Callable]]] = {}

    def take(self, state: State, samples: Samples, prepared: tuple[Array, ...], net: Any) -> dict[str, Array] | None:
        """Returns the state's arrays before the batch and after each step, or None if it has done nothing.

        The next call writes over them.
        """
        if not (net.is_plain and self._purity.holds()):
            return None
        steps, (sensors, _, runs) = samples.steps, state.estimate.shape
        arrays = {f"sample {name}": values for name, values in samples.fields.items()}
        arrays |= {f"prepared {index}": values for index, values in enumerate(prepared)}
        sizes = {name: _components(values, (len(steps), sensors), runs) for name, values in arrays.items()}
        sizes |= {f"state {name}": _components(values, (sensors,), runs) for name, values in vars(state).items()}
        key = tuple(sizes.items())
        try:
            if key not in self._traces:
                self._traces[key] = None
                self._traces[key] = self._traced(sizes, list(vars(state)), len(prepared))
            if (trace := self._traces[key]) is None:
                return None
            arrays["numbers"] = _numbers(trace, steps)
        except Exception:  # If the mistake is the algorithm's, the plain loop will meet it and say where.
            return None
        widths = [trace.nodes[node].components for node in trace.exchanges]
        wiring: Wiring = net.wiring(widths)
        histories = {
            name: self._room(f"state {name}", (len(steps) + 1, *values.shape)) for name, values in vars(state).items()
        }
        for name, history in histories.items():
            history[0] = getattr(state, name)
            arrays[f"state {name}"], arrays[f"next {name}"] = history[:-1], history[1:]
        arrays |= {"first": wiring.first[None], "rows": wiring.rows[None], "weights": wiring.weights}
        arrays |= {f"lost {channel}": lost for channel, lost in enumerate(wiring.lost) if lost is not None}
        scattered = max(widths, default=0) * runs <= SHORT_ROW and state.estimate.size > PAST_CACHE
        lossy = tuple(lost is not None for lost in wiring.lost)
        setting = Setting(runs, lossy, wiring.changing, wiring.renormalize, scattered)
        if (key, setting) not in self._code:
            assembly, names = emit(trace, setting)
            code = compiled(assembly)
            stages = [code.function(f"stage{number}") for number in range(len(widths) + 1)]
            self._code[key, setting] = code, names, code.function("batch"), stages
        _, names, batch, stages = self._code[key, setting]
        for channel, width in enumerate(widths):
            for name in {f"sent {channel}", f"pulled {channel}"}.intersection(names):
                arrays[name] = self._room(name, (1, sensors, width, runs))
            arrays[f"heard {channel}"] = arrays[sent(trace, channel)]
        arrays = {name: np.ascontiguousarray(arrays[name]) for name in names}
        table = np.array([(each.ctypes.data, each.strides[0] * (len(each) > 1)) for each in arrays.values()], np.int64)
        if wiring.interleave and widths:
            own = [arrays[sent(trace, channel)] for channel in range(len(widths))]
            heard = [table[names.index(f"heard {channel}")] for channel in range(len(widths))]
            wiring.interleave(Stages(stages, table.ctypes.data, own, heard))
        else:
            batch(table.ctypes.data, sensors, len(steps))
        return histories

    def _room(self, name: str, shape: tuple[int, ...]) -> Array:
        """Returns the last batch's array where it fits, as a large new one would be faulted in page by page."""
        if name not in self._rooms or self._rooms[name].shape != shape:
            self._rooms[name] = room(shape)
        return self._rooms[name]

    def _traced(self, sizes: dict[str, int | None], state: list[str], prepared: int) -> StepTrace:
        trace = StepTrace()
        given = {name: trace.read(name, components) for name, components in sizes.items()}
        fields: dict[str, Any] = {name: trace.read(name, None) for name in (*self._held, "taken")}
        fields |= {name.removeprefix("sample "): given[name] for name in given if name.startswith("sample ")}
        fields |= {"step": Number(int), "prepared": tuple(given[f"prepared {index}"] for index in range(prepared))}
        before = State(**{name: given[f"state {name}"] for name in state})
        net: Any = TracedNet(trace)
        after = self._algorithm.step(before, self._sample(*map(fields.get, self._sample._fields)), net)
        trace.results = {name: trace.array(value) for name, value in vars(after).items()}
        shapes = {name: trace.nodes[node].components for name, node in trace.results.items()}
        if type(after) is not State or shapes != {name: sizes[f"state {name}"] for name in state}:
            raise NotFusable
        if sum(node.components for node in trace.nodes) > MOST_INSTRUCTIONS or len(trace.nodes) > MOST_NODES:
            raise NotFusable
        return trace


def _components(values: Any, lead: tuple[int, ...], runs: int) -> int | None:
    """The compiled code checks no bounds, so it reads only floats of exactly (*lead, component, run)."""
    fits = type(values) is np.ndarray and values.dtype == float and values.size
    return values.shape[-2] if fits and (values.shape[:-2], values.shape[-1]) == (lead, runs) else None


def _numbers(trace: StepTrace, steps: range) -> Array:
    """Returns the trace's numbers, as (step or 1, number)."""
    changing = any(isinstance(number, Number) for number in trace.numbers.values())
    table = np.empty((len(steps) if changing else 1, len(trace.numbers)))
    for column, number in enumerate(trace.numbers.values()):
        values = list(map(number.at, steps)) if isinstance(number, Number) else [number]
        if not all(isinstance(value, int | float) for value in values):
            raise NotFusable
        table[:, column] = values
    return table
