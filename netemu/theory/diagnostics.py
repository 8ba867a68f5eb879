"""The quantities in Gan and Liu's theorems, along the first run. Worked out only when asked for."""

import math
from collections.abc import Sequence

import numpy as np
import xarray as xr

from netemu.algorithms.base import PaperRule
from netemu.clock.memory import DIAGNOSED_VALUES
from netemu.core.arrays import Array
from netemu.scenario.plan import Plan
from netemu.signals.moments import RegressorSource
from netemu.theory.lanczos import largest_eigenvalue
from netemu.theory.matrix_form import Factor, MatrixForm, not_covered

EXAMINED_SENSORS = 5_000
COVERED = "sg or distributed-sg, without `combine` or `send`, whose messages are never delayed, altered or held"


def diagnose(plan: Plan, data: xr.Dataset) -> tuple[xr.Dataset, list[str]]:
    """Returns more variables for the dataset, and what had to be left out."""
    if not isinstance(plan.signals.source, RegressorSource):
        return xr.Dataset(), ["The diagnostics are left out, as they describe regressors and these signals have none."]
    steps, (sensors, parameters, _), notes = int(data["step"][-1]), plan.shape, []
    covered = {name: a.paper_rule for name, a in plan.algorithms.items() if a.paper_rule and not not_covered(plan, a)}
    if not covered and plan.signals.source.closed_loop:
        return xr.Dataset(), [f"The diagnostics are left out. In closed loop they need {COVERED}."]
    # Distributed SG is followed in preference to plain SG. With neither, any rule serves to draw the regressors.
    any_rule = "", PaperRule([0.0] * parameters)
    followed, rule = max(covered.items(), key=lambda pair: pair[1].nu is not None, default=any_rule)
    psi_steps = {steps >> halving for halving in range(7)} - {0}
    probes = sorted({*np.geomspace(1, steps, 20).astype(int), *np.linspace(1, steps, 20).astype(int), *psi_steps})
    room = DIAGNOSED_VALUES // (sensors * (parameters + 4) + 4 * len(plan.graph.links) * bool(plan.faults) + 100)
    if not covered or any(fault.resets_at for fault, _ in plan.faults):
        notes.append(f"The diagnostic ‖Ψ(k,0)‖ is left out. It needs {COVERED}, and no sensor may be reset.")
        room = 0
    elif room < steps:
        notes.append(f"The diagnostic ‖Ψ(k,0)‖ is left out after step {room:,}, as it would take too much memory.")
    form, information = MatrixForm(plan, rule, range(1)), _Information(sensors, parameters)
    factors, rows = [], []
    with np.errstate(all="ignore"):
        for probe in probes:
            for factor in form.advance(probe):
                information.add(factor.phi[:, 0], factor.exponent[:, 0])
                factors += [factor] if form.step <= room else []
            known = probe in psi_steps and probe <= room
            rows.append({**information.ratios(), "transition_norm": transition_norm(factors) if known else np.nan})
    found = xr.Dataset({name: ("probe", [row[name] for row in rows]) for name in rows[0]}, {"probe": probes})
    found["transition_norm"].attrs["algorithm"] = followed
    found["fitted_rate"] = "algorithm", [_rate(found, errors) for errors in data["network_mse"]]
    return found, notes


def transition_norm(factors: Sequence[Factor]) -> float:
    """Returns ‖Ψ‖, from the largest eigenvalue of ΨᵀΨ."""
    # Many steps share one matrix, which is transposed only once.
    turned = {id(m): m.T for factor in factors for m in (factor.inner, factor.outer) if m is not None}
    back = [f._replace(inner=turned.get(id(f.outer)), outer=turned.get(id(f.inner))) for f in reversed(factors)]

    def there_and_back(vector: Array) -> Array:
        for factor in (*factors, *back):
            vector = factor.apply(vector)
        if not np.isfinite(vector).all():
            raise OverflowError
        return vector

    try:
        return math.sqrt(max(0, largest_eigenvalue(there_and_back, factors[0].phi.shape, 20)))
    except (OverflowError, ValueError):
        return math.inf


class _Information:
    """Each sensor's Σ φφᵀ, as 4**exponent times `gram`."""

    def __init__(self, sensors: int, parameters: int) -> None:
        self.gram, self.exponent = np.zeros((sensors, parameters, parameters)), np.zeros((sensors, 1), int)

    def add(self, phi: Array, exponent: Array) -> None:
        if (exponent > self.exponent).any():
            self.gram = np.ldexp(self.gram, 2 * np.minimum(0, self.exponent - exponent)[:, :, None])
            self.exponent = np.maximum(self.exponent, exponent)
        phi = np.ldexp(phi, exponent - self.exponent)
        self.gram += phi[:, :, None] * phi[:, None, :]

    def ratios(self) -> dict[str, float]:
        (sensors, parameters, _), exponent = self.gram.shape, self.exponent[:, 0]
        log_r = np.logaddexp(0, np.log(np.einsum("nii->n", self.gram)) + exponent * math.log(4))
        top = exponent.max()
        pooled = np.ldexp(self.gram, 2 * (exponent - top)[:, None, None]).sum(axis=0)
        pooled += np.ldexp(sensors / parameters, -2 * top) * np.eye(parameters)
        some = slice(None, None, -(-sensors // EXAMINED_SENSORS))
        return {
            "cooperative_excitation": _condition(pooled) / log_r.max() ** (1 / 3),
            "own_excitation": (_condition(self.gram[some]) / log_r[some] ** (1 / 3)).min(),
            "energy_condition": np.exp(log_r.max() - log_r.min()),
            "log_energy": log_r.max(),
        }


def _condition(matrices: Array) -> Array:
    values = np.linalg.eigvalsh(np.nan_to_num(matrices))
    least, most = values[..., 0], values[..., -1]
    return np.where(least <= values.shape[-1] * np.finfo(float).eps * most, np.inf, most / least)


def _rate(found: xr.Dataset, mse: xr.DataArray) -> float:
    """Fits δ in error ~ ‖R_k‖^−δ, over the later three quarters of the steps and above the floor of rounding."""
    late = found.sel(probe=found["probe"] >= found["probe"][-1] / 4)
    errors = np.interp(late["probe"], mse["stretch"], mse.values)
    usable = (errors > 1e-24 * mse.values[0]) & np.isfinite(late["log_energy"].values)
    if len(np.unique(late["log_energy"][usable])) < 3:
        return math.nan
    slope = np.polyfit(late["log_energy"][usable], np.log(errors[usable]), 1)[0]
    return round(-float(slope) / 2, 12) + 0.0  # Adding 0.0 turns −0.0 into 0.0.
