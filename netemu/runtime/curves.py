"""Values by step, thinned so that memory does not grow with the steps."""

import numpy as np

from netemu.core.arrays import Array
from netemu.runtime.spec import Saved, prefixed, within


class Curves:
    """Keeps each step that is a multiple of the stride, and the last.

    The stride doubles as a run grows, so an extended run records what an undisturbed one would have.
    """

    def __init__(self, saved: Saved, most_values: int) -> None:
        self._most_values = most_values
        self._chunks = [chunk] if (chunk := within(saved, "rows/")) else []
        self._last = within(saved, "last/")
        self._stride = int(saved.get("stride", 1))

    def add(self, rows: dict[str, Array]) -> None:
        """`rows` has the step first in each array, and "step" among them."""
        done, width = int(rows["step"][-1]), max(values[0].size for values in rows.values())
        stride = self._stride
        while stride <= done and (-(-done // stride) + 1) * width > self._most_values:
            stride *= 2
        if stride != self._stride:
            self._stride, self._chunks = stride, [_every(stride, chunk) for chunk in self._chunks]
        self._chunks.append(_every(stride, rows))
        self._last = {name: values[-1:].copy() for name, values in rows.items()}

    def all(self) -> dict[str, Array]:
        on_stride = self._last["step"][0] % self._stride == 0
        return self._joined() if on_stride else _concatenated([self._joined(), self._last])

    def save(self) -> Saved:
        if not self._chunks:
            return {}
        return prefixed("rows/", self._joined()) | prefixed("last/", self._last) | {"stride": np.array(self._stride)}

    def _joined(self) -> dict[str, Array]:
        if len(self._chunks) > 1:
            self._chunks = [_concatenated(self._chunks)]
        return self._chunks[0]


def _every(stride: int, rows: dict[str, Array]) -> dict[str, Array]:
    kept = rows["step"] % stride == 0
    return rows if stride == 1 else {name: values[kept] for name, values in rows.items()}


def _concatenated(chunks: list[dict[str, Array]]) -> dict[str, Array]:
    return {name: np.concatenate([chunk[name] for chunk in chunks]) for name in chunks[0]}
