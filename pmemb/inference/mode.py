"""Finding the posterior mode: the core jointly, then each other word against its contexts."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from pmemb.counts.cells import Cells
from pmemb.counts.spectral import NO_INFORMATION, information
from pmemb.inference.density import Energy
from pmemb.inference.lbfgs import Minimum, minimize
from pmemb.likelihood.kernels import kernel_for
from pmemb.model.symmetry import balancing_stretch
from pmemb.parallel import parallel_map, serial_blas, slices
from pmemb.progress import track

FOLD_IN_WORDS, FOLD_IN_STEPS = 512, 500


class SharedCurvature:
    """Approximates each word's Hessian block by (its information) × (one matrix) + precision.

    The matrix is the weighted second moment of the vectors on the other side.
    """

    def __init__(self, others: np.ndarray, weights: np.ndarray, precision: float) -> None:
        weighted = others * np.sqrt(weights / weights.sum()).astype(others.dtype)[:, None]
        moments, self._axes = np.linalg.eigh(weighted.T @ weighted)
        self._moments, self._precision = moments.clip(0), precision

    def solver(self, informations: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        """A function that applies the inverse blocks of these words, a row each."""
        curvature = informations.astype(self._axes.dtype)[:, None] * self._moments + self._precision
        return lambda gradient: (gradient @ self._axes / curvature) @ self._axes.T


def fit_core(
    energy: Energy,
    cells: Cells,
    precision: float,
    start: np.ndarray,
    tolerance: float,
    max_iterations: int,
    progressbar: bool | None = False,
) -> Minimum:
    """Minimise the energy over ρ and α, stacked.

    Only the prior resists a stretch of ρ against α, so L-BFGS would crawl along those directions.
    Each evaluation takes the best stretch in closed form instead.
    """
    shape, ridge = start.shape, 0.01 / precision
    dtype = np.float32 if tolerance > 1e-3 else np.float64
    informations = information(cells), information(cells, axis=0)

    def objective(x: np.ndarray, _: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        stretch = np.stack(balancing_stretch(x.reshape(shape), ridge))
        penalty = precision * ridge * np.square(stretch).sum() / 2
        value, gradient = energy.value_and_gradient(x.reshape(shape) @ stretch.astype(dtype))
        return np.array([value + penalty]), (gradient @ stretch.astype(dtype)).reshape(1, -1)

    def preconditioner(x: np.ndarray, _: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        solvers = [
            SharedCurvature(others, theirs, precision).solver(own)
            for others, theirs, own in zip(x.reshape(shape)[::-1], informations[::-1], informations)
        ]
        return lambda g: np.stack([f(g) for f, g in zip(solvers, g.reshape(shape))]).reshape(1, -1)

    def balanced(theta: np.ndarray) -> np.ndarray:
        return theta @ np.stack(balancing_stretch(theta, ridge))

    steps = track(range(max_iterations), "Fitting the core", show=progressbar)
    with serial_blas():
        x = balanced(start).astype(dtype).reshape(1, -1)
        minimum = minimize(objective, preconditioner, x, tolerance, steps)
        return minimum._replace(x=balanced(minimum.x.reshape(shape).astype(float)))


@dataclass(frozen=True, eq=False)
class FoldIn:
    """Fits words against fixed contexts: a small convex problem each, independent of the rest."""

    alpha: np.ndarray
    context_information: np.ndarray
    precision: float
    tolerance: float

    def __call__(
        self,
        cells: Cells,
        start: np.ndarray,
        client: Any = None,
        progressbar: bool | None = False,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each word's vector and remaining error. `start` has a row a word, or one for all."""
        vectors = np.array(np.broadcast_to(start, (cells.shape[0], self.alpha.shape[1])))
        size = int(np.clip(len(vectors) // 2 + 1, 64, FOLD_IN_WORDS))  # a few words use threads too
        errors, bands = np.zeros(len(vectors)), slices(len(vectors), size)
        jobs = ((cells.take(rows), vectors[rows]) for rows in bands)
        minima = track(
            parallel_map(self._band, jobs, client), "Folding in", len(bands), progressbar
        )
        for minimum, rows in zip(minima, bands):
            vectors[rows], errors[rows] = minimum.x, minimum.error
        vectors[information(cells) <= NO_INFORMATION] = 0  # and not merely within the tolerance
        return vectors, errors

    def _band(self, job: tuple[Cells, np.ndarray]) -> Minimum:
        cells, start = job
        curvature = SharedCurvature(self.alpha, self.context_information, self.precision)
        informations = information(cells)

        def objective(rho: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            kernel = kernel_for(cells if len(rows) == len(start) else cells.take(rows))
            values, gradient, _ = kernel.gradient(rho, self.alpha, rows_only=True)
            prior = self.precision * np.vecdot(rho, rho) / 2
            return prior - values, self.precision * rho - gradient.astype(rho.dtype)

        def preconditioner(_: np.ndarray, rows: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
            return curvature.solver(informations[rows])

        return minimize(objective, preconditioner, start, self.tolerance, range(FOLD_IN_STEPS))
