"""Refuses a dataset that has no single optimum, as a distance from it would mean nothing."""

import numpy as np

from netemu.core.errors import BadInput, under
from netemu.core.least_squares import least_squares
from netemu.core.limits import within_limit
from netemu.readers.code import blaming_input
from netemu.signals.losses import Logistic, Squared
from netemu.signals.objective import Objective

FLAT = 1e-9  # The loss is flat in a direction where it has this share of the curvature that the rows would allow.
LEFT_OF_GRADIENT = 1e-6  # At an optimum, no more than this share of the gradient is left.


def refuse_without_optimum(objective: Objective) -> None:
    pooled, parameters = objective.pooled, objective.parameters
    within_limit("sensors × runs × parameters", parameters**2, "regressors")  # One Hessian is this large.
    if not objective.ridge and (rank := least_squares(objective.values)[1]) < parameters:
        raise BadInput(
            f"the rows fix only {rank} of θ's {parameters} directions, so there is no single optimum; "
            "drop a regressor that repeats the others, or state a ridge",
            "regressors",
        )
    if isinstance(objective.loss, Squared):
        return
    with under("loss"), blaming_input(f"{type(objective.loss).__name__} fails"), np.errstate(all="ignore"):
        optimum = objective.pooled_optimum
        if objective.loss.has_value:
            pooled.value(optimum)  # If the user's `value` fails, it should do so before the run.
        # Each sensor's own slope, at the start and at the end, shows how large a gradient is in these units.
        slopes = [np.abs(objective.gradient(np.repeat(at, len(objective), 0))) for at in (0 * optimum, optimum)]
        settled = np.abs(pooled.gradient(optimum)) <= LEFT_OF_GRADIENT * np.sum(slopes, axis=(0, 1))
    if isinstance(objective.loss, Logistic):
        if not objective.ridge and _separable(objective):
            raise BadInput(
                "must be above 0 here: a plane separates the two classes, or some rows of one from all the rest, "
                "so the loss falls for ever and has no optimum",
                "ridge",
            )
    elif not (np.isfinite(optimum).all() and settled.all()):
        raise BadInput("has no optimum that Newton's method can find; it must be smooth and convex", "loss")


def _separable(objective: Objective) -> bool:
    """Whether Newton's method has run off along some direction, until every row that sees it is certain."""
    phi = objective.values[:, :-1]
    odds = np.exp(-np.abs(phi @ objective.pooled_optimum.ravel()))
    basis = np.linalg.qr(phi)[0]
    return not np.linalg.eigvalsh((basis.T * odds) @ basis)[0] > FLAT
