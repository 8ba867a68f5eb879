"""Who could identify θ, judged on a whole log or on the first steps of a model."""

from typing import Any

import numpy as np

from netemu.core.arrays import Array
from netemu.scenario.plan import Plan

EXAMINED_VALUES = 200_000  # sensors × parameters²
# Past this ratio of sizes, the small regressor's parameter learns 400 times slower than the large one's.
STALLING_RATIO = 20


def excitation(plan: Plan) -> dict[str, Any]:
    facts, parameters = plan.facts, plan.binding.parameters
    sensors = np.arange(len(plan.graph))
    if len(sensors) * parameters**2 > EXAMINED_VALUES:
        sensors = np.sort(np.random.default_rng(0).choice(sensors, 1 + EXAMINED_VALUES // parameters**2, replace=False))
    grams, pooled = np.zeros((len(sensors), parameters, parameters)), np.zeros((parameters, parameters))
    for sensor, values in facts.pilot(sensors):
        order = np.argsort(sensor, kind="stable")
        ends = np.searchsorted(sensor[order], np.arange(1, len(sensors)))
        for gram, phi in zip(grams, np.split(_directions(plan, values[order]), ends), strict=True):
            gram += phi.T @ phi
    for _, values in facts.pilot():
        phi = _directions(plan, values)
        pooled += phi.T @ phi
    able = plan.graph.labels[sensors[_rank(grams) == parameters]]
    return {
        "parameters": parameters,
        "network_rank": int(_rank(pooled)),
        "sensors_examined": len(sensors),
        "can_identify_alone": able.tolist(),
    }


def _directions(plan: Plan, values: Array) -> Array:
    """Exploding samples are brought to one size, or the last few would drown the rest."""
    phi = values[:, :-1]
    return phi / np.abs(phi).max(axis=1, keepdims=True).clip(1e-300) if plan.binding.source.explodes else phi


def _rank(grams: Array) -> Array:
    """Whatever the regressors' units."""
    size = np.sqrt(np.einsum("...ii->...i", grams)).clip(1e-150)
    return (np.linalg.eigvalsh(grams / size[..., None] / size[..., None, :]) > 1e-12).sum(axis=-1)


def scale_notes(plan: Plan) -> list[str]:
    """A gradient method learns each direction at a speed in proportion to its energy."""
    names = plan.binding.names
    if names is None:
        return []
    moment = plan.facts.correlation
    size, notes = np.sqrt(moment.diagonal()), []
    largest = int(size.argmax())
    for name, own in zip(names, size, strict=True):
        if 0 < own * STALLING_RATIO < size[largest]:
            notes.append(
                f"The regressor {name} is {size[largest] / own:,.0f} times smaller than {names[largest]} ({own:.3g} "
                f"against {size[largest]:.3g}), which will stall a gradient method; even them out with scale."
            )
    alike = np.abs(moment / np.outer(size, size).clip(1e-300)) > 1 - 0.5 / STALLING_RATIO**2
    for a, b in np.argwhere(np.triu(alike, 1))[:5]:
        notes.append(
            f"The regressors {names[a]} and {names[b]} are almost proportional, which will stall a gradient method; "
            "take their means off with offset."
        )
    return notes
