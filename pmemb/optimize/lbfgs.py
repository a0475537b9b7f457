"""Preconditioned L-BFGS (Nocedal, 1980) on many independent problems at once.

SciPy's has neither a preconditioner nor a batch axis. The core is one problem; fold-in is one for
each word, and they advance together so that each evaluation is a GEMM.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

MEMORY = 6  # pairs of a step and the change of gradient over it
LARGE, LARGE_MEMORY = 2**20, 3  # variables, past which fewer pairs are kept: they take the memory

type Objective = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]
"""(points, which problems they belong to) -> values, gradients."""
type Preconditioner = Callable[[np.ndarray, np.ndarray], Inverses]
"""(points, which problems they belong to) -> the inverse Hessian there."""
type Solve = Callable[[np.ndarray], np.ndarray]


class Inverses(NamedTuple):
    """Functions that apply an inverse Hessian. The `rough` one, P⁻¹, measures the error.

    A `close` one finds the steps. Without it the rough one does, at a scale that is learnt.
    """

    rough: Solve
    close: Solve | None = None


class Minimum(NamedTuple):
    """Where each problem stopped. `error` is the distance left, in the units of `tolerance`."""

    x: np.ndarray
    error: np.ndarray
    n_evaluations: int


def minimize(
    objective: Objective,
    preconditioner: Preconditioner,
    x: np.ndarray,
    tolerance: float,
    steps: Iterable[int],
    first_rate: float | None = None,
) -> Minimum:
    """Minimise a negative log-density from each row of `x`.

    A problem stops once sqrt(gᵀP⁻¹g / n) is under `tolerance`: that is the root-mean-square
    Newton step, in conditional posterior standard deviations. `steps` bounds the evaluations.

    Given the `first_rate` by which the first step cuts the error, a convex problem whose next step
    will bring it within the tolerance, at the rate of its last, takes that step and is spared the
    evaluation. Its error is that forecast.
    """
    result, errors = np.empty_like(x), np.full(len(x), np.inf)
    active, n_evaluations = np.arange(len(x)), 1
    value, gradient = objective(x, active)
    length, history = np.ones(len(x), x.dtype), list[tuple[np.ndarray, ...]]()
    memory = MEMORY if x.shape[1] <= LARGE else LARGE_MEMORY
    scale = np.full_like(length, 0.5)
    inverse = preconditioner(x, active)
    for _ in steps:
        error = np.sqrt(np.vecdot(gradient, inverse.rough(gradient)) / x.shape[1])
        rate, errors[active] = error / errors[active], error
        going = (error > tolerance) & (length > 1e-8)
        if not going.any():
            break
        inverse = preconditioner(x, active)
        step = _two_loop(gradient, history, inverse, scale)
        step *= -length[:, None]
        if first_rate is not None:
            rate = rate if n_evaluations > 1 else np.full_like(rate, first_rate)
            last = going & (length == 1) & (rate < 0.5) & (rate * error <= tolerance)
            errors[active[last]] *= rate[last]
            x, going = np.where(last[:, None], x + step, x), going & ~last
            if not going.any():
                break
        if not going.all():
            result[active[~going]] = x[~going]
            x, active, value, gradient, step, length, scale = (
                array[going] for array in (x, active, value, gradient, step, length, scale)
            )
            history = [tuple(array[going] for array in entry) for entry in history]
            inverse = preconditioner(x, active)
        if memory < MEMORY:  # make room now, for the evaluation is the peak
            history = history[1 - memory :]
        new_x = x + step
        new_value, new_gradient = objective(new_x, active)
        n_evaluations += 1
        accepted = _descended(value, new_value, gradient, new_gradient, step)
        change = new_gradient - gradient
        curvature = np.vecdot(step, change)
        usable = accepted & (curvature > 0)
        x, gradient = _where(accepted, new_x, x), _where(accepted, new_gradient, gradient)
        value = np.where(accepted, new_value, value)
        if usable.any():
            weight = np.divide(1, curvature, out=np.zeros_like(curvature), where=usable)
            history = [*history[1 - memory :], (step, change, weight)]
        if usable.any() and not inverse.close:
            np.divide(curvature, np.vecdot(change, inverse.rough(change)), out=scale, where=usable)
        # Backtrack after a failure; stride out where the surface curves downwards.
        length = np.select([usable, accepted], [np.ones_like(length), 2 * length], length / 3)
    result[active] = x
    return Minimum(result, errors, n_evaluations)


def _two_loop(
    gradient: np.ndarray,
    history: list[tuple[np.ndarray, ...]],
    inverse: Inverses,
    scale: np.ndarray,
) -> np.ndarray:
    """The estimated inverse Hessian times `gradient`."""
    direction, shares = gradient.copy(), []
    for step, change, weight in reversed(history):
        shares.append(weight * np.vecdot(step, direction))
        direction -= shares[-1][:, None] * change
    direction = (
        inverse.close(direction) if inverse.close else scale[:, None] * inverse.rough(direction)
    )
    for (step, change, weight), share in zip(history, reversed(shares)):
        direction += (share - weight * np.vecdot(change, direction))[:, None] * step
    return direction


def _descended(
    value: np.ndarray,
    new_value: np.ndarray,
    gradient: np.ndarray,
    new_gradient: np.ndarray,
    step: np.ndarray,
) -> np.ndarray:
    """Armijo's test; or, where rounding hides the change in value, the same by the slopes."""
    slope, new_slope = np.vecdot(gradient, step), np.vecdot(new_gradient, step)
    within_rounding = abs(new_value - value) < 1e-6 * (abs(value) + 1)
    return np.where(within_rounding, new_slope < -0.9 * slope, new_value < value + 1e-4 * slope)


def _where(rows: np.ndarray, new: np.ndarray, old: np.ndarray) -> np.ndarray:
    return new if rows.all() else np.where(rows[:, None], new, old)
