"""The core's mode under the default prior."""

from collections.abc import Callable

import numpy as np

from pmemb.counts.spectral import information
from pmemb.model.symmetry import balancing_stretch
from pmemb.optimize.lbfgs import Minimum, minimize
from pmemb.optimize.objective import Energy
from pmemb.optimize.preconditioner import SharedCurvature
from pmemb.parallel import parallel_map, serial_blas
from pmemb.progress import track

THREADED_SIZE = 500_000  # entries of θ, from which a thread for each side repays its start


def fit_core(
    energy: Energy,
    precision: float,
    start: np.ndarray,
    tolerance: float,
    max_iterations: int,
    progressbar: bool | None,
    dtype: type,
) -> Minimum:
    """Minimise the energy over ρ and α, stacked.

    Only the prior resists a stretch of ρ against α, so L-BFGS would crawl along those directions.
    Each evaluation takes the best stretch A in closed form instead, and minimises E(ρA, αA⁻¹).
    At the best A, the gradient through A itself vanishes. A ridge keeps A finite in a dimension
    that has collapsed.
    """
    shape, ridge = start.shape, 0.01 / precision
    informations = information(energy.cells), information(energy.cells, axis=0)

    sides = parallel_map if start.size > THREADED_SIZE else map

    def on_sides(function: Callable[[int], np.ndarray]) -> np.ndarray:
        """Stack what `function` gives for side 0, which is ρ, and side 1, which is α."""
        return np.stack(list(sides(function, range(2))))

    def objective(x: np.ndarray, _: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        theta = x.reshape(shape)
        stretch = np.stack(balancing_stretch(theta, ridge))
        penalty = precision * ridge * np.square(stretch).sum() / 2
        stretch = stretch.astype(dtype)
        value, gradient = energy.value_and_gradient(on_sides(lambda i: theta[i] @ stretch[i]))
        gradient = on_sides(lambda i: gradient[i] @ stretch[i])
        return np.array([value + penalty]), gradient.reshape(1, -1)

    def preconditioner(x: np.ndarray, _: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        def solver(i: int) -> Callable[[np.ndarray], np.ndarray]:
            curvature = SharedCurvature(x.reshape(shape)[1 - i], informations[1 - i])
            return curvature.solver(informations[i], precision)

        solvers = list(sides(solver, range(2)))
        return lambda g: on_sides(lambda i: solvers[i](g.reshape(shape)[i])).reshape(1, -1)

    def balanced(theta: np.ndarray) -> np.ndarray:
        return theta @ np.stack(balancing_stretch(theta, ridge))

    steps = track(range(max_iterations), "Fitting the core", show=progressbar)
    with serial_blas():
        x: np.ndarray = balanced(start).astype(dtype).reshape(1, -1)
        minimum = minimize(objective, preconditioner, x, tolerance, steps)
        return minimum._replace(x=balanced(minimum.x.reshape(shape).astype(float)))
