"""Who could identify θ, judged on a whole log or on the first steps of a model."""

import numpy as np

from netemu.core.arrays import Array
from netemu.core.conditions import Condition
from netemu.core.wording import some
from netemu.problems.base import Findings
from netemu.signals.moments import Moments

EXAMINED_VALUES = 200_000  # sensors × parameters²
# Past this ratio of sizes, the small regressor's parameter learns 400 times slower than the large one's.
STALLING_RATIO = 20
SEEN = 1e-12  # the least eigenvalue of Σ φφᵀ that is not rounding, once its diagonal is 1
TREND = "run with `diagnostics: true` to see its trend"


def excitation(moments: Moments, labels: Array) -> Findings:
    sensors, parameters = np.arange(len(labels)), moments.parameters
    if len(sensors) * parameters**2 > EXAMINED_VALUES:
        sensors = np.sort(np.random.default_rng(0).choice(sensors, 1 + EXAMINED_VALUES // parameters**2, replace=False))
    grams, pooled = np.zeros((len(sensors), parameters, parameters)), np.zeros((parameters, parameters))
    for sensor, values in moments.pilot(sensors):
        order = np.argsort(sensor, kind="stable")
        ends = np.searchsorted(sensor[order], np.arange(1, len(sensors)))
        for gram, phi in zip(grams, np.split(_directions(moments, values[order]), ends), strict=True):
            gram += phi.T @ phi
    for _, values in moments.pilot():
        phi = _directions(moments, values)
        pooled += phi.T @ phi
    able, rank = labels[sensors[_rank(grams) == parameters]].tolist(), int(_rank(pooled))
    sampled = f", of {len(sensors):,} examined" * (len(sensors) < len(labels))
    rows = [
        (f"can identify θ alone{sampled}", f"{len(able):,}: {some(able, 8)}" if able else "none"),
        ("can identify θ together", f"{'yes' if rank == parameters else 'NO'}: rank {rank} of {parameters}"),
    ]
    figures = {
        "parameters": parameters,
        "network_rank": rank,
        "sensors_examined": len(sensors),
        "can_identify_alone": able,
    }
    conditions = [_excited(rank == parameters), _even_energy(moments)]
    return Findings(conditions, rows, _scale_notes(moments) if moments.named else [], {"excitation": figures})


def _excited(full_rank: bool) -> Condition:
    detail = f"full rank; {TREND}" if full_rank else "some direction is never excited"
    otherwise = "No sensor excites some direction of θ."
    return Condition("Cooperative excitation (4)", None if full_rank else False, detail, otherwise)


def _even_energy(moments: Moments) -> Condition:
    silent = int((moments.power.mean[:, :-1].sum(axis=1) == 0).sum())
    detail = f"{silent:,} of the sensors measure nothing" if silent else TREND
    return Condition("cond(Rₖ) is bounded", False if silent else None, detail, f"{detail}.")


def _directions(moments: Moments, values: Array) -> Array:
    """Returns the regressors. Exploding ones are brought to one size, or the last few would drown the rest."""
    phi = values[:, :-1]
    return phi / np.abs(phi).max(axis=1, keepdims=True).clip(1e-300) if moments.source.explodes else phi


def _rank(grams: Array) -> Array:
    """Returns each matrix's rank, whatever the regressors' units."""
    size = np.sqrt(np.einsum("...ii->...i", grams)).clip(1e-150)
    return (np.linalg.eigvalsh(grams / size[..., None] / size[..., None, :]) > SEEN).sum(axis=-1)


def _scale_notes(moments: Moments) -> list[str]:
    """Names regressors that will stall a gradient method.

    A gradient method learns each direction at a speed in proportion to its energy.
    """
    names, moment = moments.names, moments.correlation
    size, notes = np.sqrt(moment.diagonal()), []
    largest = int(size.argmax())
    for name, own in zip(names, size, strict=True):
        if 0 < own * STALLING_RATIO < size[largest]:
            notes.append(
                f"The regressor {name} is {size[largest] / own:,.0f} times smaller than {names[largest]} ({own:.3g} "
                f"against {size[largest]:.3g}), which will stall a gradient method; state whiten: true, "
                "or even them out with scale."
            )
    alike = np.abs(moment / np.outer(size, size).clip(1e-300)) > 1 - 0.5 / STALLING_RATIO**2
    for a, b in np.argwhere(np.triu(alike, 1))[:5]:
        notes.append(
            f"The regressors {names[a]} and {names[b]} are almost proportional, which will stall a gradient method; "
            "state whiten: true, or take their means off with offset."
        )
    return notes
