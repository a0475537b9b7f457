"""Preconditioned L-BFGS (Nocedal, 1980), on one problem or on many independent ones at once.

SciPy's has neither a preconditioner nor a batch axis. The core is one problem; fold-in is one for
each word, and they advance together so that each evaluation is a matrix product.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from pmemb.parallel import track

FINEST_FLOAT32_TOLERANCE = 1e-3  # at or under this, the vectors are kept in float64
MEMORY = 6  # pairs of a step and the change of gradient over it
LARGE, LARGE_MEMORY = 2**20, 3  # variables, past which fewer pairs are kept: they take the memory
DECREASE, FLATTENING = 1e-4, 0.9  # the usual constants of Wolfe's two conditions

type Solve = Callable[[np.ndarray], np.ndarray]


class Search(NamedTuple):
    """When a search for an optimum stops, and whether it shows its progress."""

    tolerance: float
    max_iterations: int
    progressbar: bool | None

    @property
    def dtype(self) -> type:
        return np.float32 if self.tolerance > FINEST_FLOAT32_TOLERANCE else np.float64

    def steps(self, label: str) -> Iterator[int]:
        return track(iter(range(self.max_iterations)), label, show=self.progressbar)


class Inverses(NamedTuple):
    """Functions that apply an inverse Hessian. The `rough` one, P⁻¹, measures the error.

    A `close` one finds the steps. Without it the rough one does, at a scale that is learnt.
    """

    rough: Solve
    close: Solve | None = None


class Minimum(NamedTuple):
    """Where each problem stopped. `error` is the distance left, in posterior sds."""

    x: np.ndarray
    error: np.ndarray
    n_evaluations: int


def minimize(
    function: Callable[[np.ndarray], tuple[float, np.ndarray]],
    inverses_at: Callable[[np.ndarray], Inverses],
    start: np.ndarray,
    tolerance: float,
    steps: Iterable[int],
) -> Minimum:
    """`minimize_each`, for one problem whose x has any shape."""

    def on_row(solve: Solve) -> Solve:
        return lambda row: solve(row.reshape(start.shape)).reshape(1, -1)

    def function_of_row(row: np.ndarray, _: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        value, gradient = function(row.reshape(start.shape))
        if not (np.isfinite(value) and np.isfinite(gradient).all()):
            value, gradient = np.nan, np.full_like(row, np.nan)  # so that the step is refused
        return np.array([value]), gradient.reshape(1, -1)

    def inverses_at_row(row: np.ndarray, _: np.ndarray) -> Inverses:
        return Inverses(*(on_row(each) for each in inverses_at(row.reshape(start.shape)) if each))

    found = minimize_each(function_of_row, inverses_at_row, start.reshape(1, -1), tolerance, steps)
    return found._replace(x=found.x.reshape(start.shape))


def minimize_each(
    function: Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]],
    inverses_at: Callable[[np.ndarray, np.ndarray], Inverses],
    x: np.ndarray,
    tolerance: float,
    steps: Iterable[int],
    first_rate: float | None = None,
) -> Minimum:
    """Minimise a negative log-density from each row of `x`.

    `function` gives values and gradients. Like `inverses_at`, it takes points and the numbers of
    their problems. A problem stops once sqrt(gᵀP⁻¹g / n) is under `tolerance`: that is the
    root-mean-square Newton step, in conditional posterior sds. `steps` bounds the evaluations.

    Given the `first_rate` by which the first step cuts the error, a convex problem whose next step
    will bring it within the tolerance, at the rate of its last, takes that step and is spared the
    evaluation. Its error is that forecast.
    """
    result, errors = np.empty_like(x), np.full(len(x), np.inf)
    active, n_evaluations = np.arange(len(x)), 1
    value, gradient = function(x, active)
    inverse = inverses_at(x, active)
    length, scale = np.ones(len(x), x.dtype), np.full(len(x), 0.5, x.dtype)
    history = list[tuple[np.ndarray, ...]]()
    memory = MEMORY if x.shape[1] <= LARGE else LARGE_MEMORY
    for _ in steps:
        error = np.sqrt(np.vecdot(gradient, inverse.rough(gradient)) / x.shape[1])
        rate = error / errors[active]
        errors[active] = error
        going = (error > tolerance) & (length > 1e-8)
        if not going.any():
            break
        inverse = inverses_at(x, active)
        step = _two_loop(gradient, history, inverse, scale)
        step *= -length[:, None]
        if first_rate is not None:
            rate = rate if n_evaluations > 1 else np.full_like(rate, first_rate)
            last = going & (length == 1) & (rate < 0.5) & (rate * error <= tolerance)
            errors[active[last]] *= rate[last]
            x, going = _where(last, x + step, x), going & ~last
            if not going.any():
                break
        if not going.all():  # set the finished problems aside
            result[active[~going]] = x[~going]
            x, active, value, gradient, step, length, scale = (
                array[going] for array in (x, active, value, gradient, step, length, scale)
            )
            history = [tuple(array[going] for array in entry) for entry in history]
            inverse = inverses_at(x, active)
        if memory < MEMORY:  # make room now, for the evaluation is the peak
            history = history[1 - memory :]

        new_x = x + step
        new_value, new_gradient = function(new_x, active)
        n_evaluations += 1
        # Armijo's test; or, where rounding hides the change in value, the same by the slopes.
        slope, new_slope = np.vecdot(gradient, step), np.vecdot(new_gradient, step)
        is_hidden = abs(new_value - value) < 1e-6 * (abs(value) + 1)
        has_fallen = new_value < value + DECREASE * slope
        accepted = np.where(is_hidden, new_slope < -FLATTENING * slope, has_fallen)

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
    gradient: np.ndarray, history: list, inverse: Inverses, scale: np.ndarray
) -> np.ndarray:
    """The estimated inverse Hessian times `gradient`, by Nocedal's two-loop recursion."""
    direction, shares = gradient.copy(), []
    for step, change, weight in reversed(history):
        shares.append(weight * np.vecdot(step, direction))
        direction -= shares[-1][:, None] * change
    if inverse.close:
        direction = inverse.close(direction)
    else:
        direction = scale[:, None] * inverse.rough(direction)
    for (step, change, weight), share in zip(history, reversed(shares)):
        direction += (share - weight * np.vecdot(change, direction))[:, None] * step
    return direction


def _where(rows: np.ndarray, new: np.ndarray, old: np.ndarray) -> np.ndarray:
    return new if rows.all() else np.where(rows[:, None], new, old)
