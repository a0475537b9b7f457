"""The core's mode, under a Normal prior that treats all directions alike.

Only the prior resists a stretch of ρ against α, so L-BFGS would crawl along those directions.
Each evaluation takes the best stretch A in closed form instead, and minimises E(ρA, αA⁻¹).
At the best A, the gradient through A itself vanishes. Side 0 of θ is ρ, and side 1 is α.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from pmemb.model.counts.cells import Cells, information
from pmemb.model.kernels import kernel_for
from pmemb.model.priors.mapped import Mapped
from pmemb.model.symmetry import balancing_stretch
from pmemb.optimize.curvature import Precision, SharedCurvature, Surrogate, has_surrogate
from pmemb.optimize.lbfgs import Inverses, Minimum, Search, Solve, minimize
from pmemb.parallel import parallel_map, serial_blas

THREADED_SIZE = 100_000  # entries of θ, from which a thread for each side repays its start
RIDGE = 0.01  # keeps A finite in a dimension that has collapsed
SURROGATE_CORE = 2048  # words, from which the sweeps that it saves cost more than it does
SURROGATE_STEPS = 2
SHARE = 0.6  # of the gradient that a side's step answers; the other side moves too


class NormalSolver:
    """For the default prior, whose Λ is one `precision`. `energy` gives a value and a gradient."""

    def __init__(
        self, energy: Callable, cells: Cells, precision: Precision, search: Search
    ) -> None:
        self.energy, self.precision, self.search = energy, precision, search
        self.informations = information(cells), information(cells, axis=0)
        self._surrogates = []
        if has_surrogate(cells, search.dtype) and cells.shape[0] >= SURROGATE_CORE:
            self._surrogates = list(parallel_map(partial(Surrogate.of, cells), [1, 0]))

    def fit(self, start: np.ndarray) -> Minimum:
        """Minimise the energy over θ."""
        tolerance, steps = self.search.tolerance, self.search.steps("Fitting the core")
        with serial_blas():
            start = self._stretched(start, self._best_stretch(start))
            minimum = minimize(self._balanced_energy, self._inverses, start, tolerance, steps)
            theta = minimum.x.astype(float)
            return minimum._replace(x=theta @ self._best_stretch(theta))

    def gram(self, vectors: np.ndarray) -> np.ndarray:
        """θᵀΛθ for one side."""
        return self.precision * (vectors.T @ vectors)

    def solvers(self, theta: np.ndarray, side: int, curvature: SharedCurvature) -> list[Solve]:
        """The rough inverse Hessian of one side, and its close one if there is a surrogate."""

        def close(gradient: np.ndarray) -> np.ndarray:
            others = theta[1 - side] @ curvature.axes
            settings = curvature, self.precision, SURROGATE_STEPS
            return self._surrogates[side].solve(SHARE * gradient, theta[side], others, *settings)

        rough = curvature.solver(self.informations[side], self.precision)
        return [rough, close] if self._surrogates else [rough]

    def _balanced_energy(self, theta: np.ndarray) -> tuple[float, np.ndarray]:
        stretch = self._best_stretch(theta)
        penalty = RIDGE * np.square(stretch).sum() / 2
        stretch = stretch.astype(self.search.dtype)
        value, gradient = self.energy(self._stretched(theta, stretch))
        return value + penalty, self._stretched(gradient, stretch)

    def _inverses(self, theta: np.ndarray) -> Inverses:
        def of_side(side: int) -> list[Solve]:
            curvature = SharedCurvature(theta[1 - side], self.informations[1 - side])
            return self.solvers(theta, side, curvature)

        def solve(solvers: tuple[Solve, Solve], gradient: np.ndarray) -> np.ndarray:
            steps = _on_sides(lambda side: solvers[side](gradient[side]), theta)
            return np.stack(steps, dtype=self.search.dtype)

        return Inverses(*(partial(solve, pair) for pair in zip(*_on_sides(of_side, theta))))

    def _best_stretch(self, theta: np.ndarray) -> np.ndarray:
        grams = np.stack(_on_sides(lambda side: self.gram(theta[side]), theta))
        return np.stack(balancing_stretch(*grams + RIDGE * np.eye(theta.shape[-1])))

    def _stretched(self, theta: np.ndarray, stretch: np.ndarray) -> np.ndarray:
        sides = _on_sides(lambda side: theta[side] @ stretch[side], theta)
        return np.stack(sides, dtype=self.search.dtype)


class MappedSolver(NormalSolver):
    """For a `Mapped` prior, with its maps at their best."""

    def __init__(self, prior: Mapped, cells: Cells, search: Search) -> None:
        self.prior, self._kernel = prior.astype(search.dtype), kernel_for(cells)
        self._squared_features = np.square(self.prior.features)
        super().__init__(self._energy, cells, self.prior.precisions, search)

    def _energy(self, theta: np.ndarray) -> tuple[float, np.ndarray]:
        log_likelihoods, *gradients = self._kernel.gradient(*theta)
        pull = self.prior.times(theta)
        value = np.vecdot(theta, pull).sum(dtype=float) / 2 - log_likelihoods.sum()
        return float(value), (pull - gradients).astype(theta.dtype)

    def gram(self, vectors: np.ndarray) -> np.ndarray:
        return self.prior.gram(vectors)

    def solvers(self, theta: np.ndarray, side: int, curvature: SharedCurvature) -> list[Solve]:
        """Each word's own step, plus a step of the map, which each word follows by d / (b + d).

        Here b is the word's curvature from the data. The map's is taken to be diagonal.
        """
        features, d, axes = self.prior.features, self.prior.precisions, curvature.axes
        b = curvature.blocks(self.informations[side], 0)
        follows = d / (b + d)
        of_map = self._squared_features.T @ (b * follows) + self.prior.map_precisions

        def solve(own: Solve, gradient: np.ndarray) -> np.ndarray:
            map_step = features.T @ (follows * (gradient @ axes)) / of_map
            return own(gradient) + (follows * (features @ map_step)).astype(axes.dtype) @ axes.T

        return [partial(solve, own) for own in super().solvers(theta, side, curvature)]


def _on_sides[T](of_side: Callable[[int], T], theta: np.ndarray) -> list[T]:
    return list((parallel_map if theta.size > THREADED_SIZE else map)(of_side, range(2)))
