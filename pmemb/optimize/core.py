"""The core's mode under the default prior."""

from collections.abc import Callable

import numpy as np

from pmemb.counts.spectral import information
from pmemb.model.symmetry import balancing_stretch
from pmemb.optimize.lbfgs import Minimum, minimize
from pmemb.optimize.objective import Energy
from pmemb.optimize.preconditioner import SharedCurvature
from pmemb.parallel import serial_blas
from pmemb.progress import track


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

    def objective(x: np.ndarray, _: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        stretch = np.stack(balancing_stretch(x.reshape(shape), ridge))
        penalty = precision * ridge * np.square(stretch).sum() / 2
        value, gradient = energy.value_and_gradient(x.reshape(shape) @ stretch.astype(dtype))
        return np.array([value + penalty]), (gradient @ stretch.astype(dtype)).reshape(1, -1)

    def preconditioner(x: np.ndarray, _: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        solvers = [
            SharedCurvature(others, theirs).solver(own, precision)
            for others, theirs, own in zip(x.reshape(shape)[::-1], informations[::-1], informations)
        ]
        return lambda g: np.stack([f(g) for f, g in zip(solvers, g.reshape(shape))]).reshape(1, -1)

    def balanced(theta: np.ndarray) -> np.ndarray:
        return theta @ np.stack(balancing_stretch(theta, ridge))

    steps = track(range(max_iterations), "Fitting the core", show=progressbar)
    with serial_blas():
        x: np.ndarray = balanced(start).astype(dtype).reshape(1, -1)
        minimum = minimize(objective, preconditioner, x, tolerance, steps)
        return minimum._replace(x=balanced(minimum.x.reshape(shape).astype(float)))
