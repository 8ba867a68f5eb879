"""A value that a scenario states once for all sensors, as a list in their order, or by label."""

from typing import Any

import numpy as np

from netemu.core.errors import BadInput
from netemu.core.graph import Graph
from netemu.core.wording import some


def in_order(values: list[Any] | dict[str, Any], graph: Graph, key: str, noun: str = "value") -> list[Any]:
    """Returns one value for each sensor, in natural order."""
    if isinstance(values, dict):
        if len(absent := np.delete(graph.labels, graph.chosen(list(values), key))):
            raise BadInput(f"has no {noun} for {some(absent.tolist())}", key)
        values = [values[label] for label in sorted(values, key=graph.find)]
    if len(values) != len(graph):
        raise BadInput(f"lists {len(values)} {noun}s for {len(graph)} sensors", key)
    return values
