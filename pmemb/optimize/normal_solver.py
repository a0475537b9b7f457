"""The core's mode, under a Normal prior that treats all directions alike."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from pmemb.model.counts.cells import Cells, information
from pmemb.model.kernels import Kernel
from pmemb.model.priors.mapped import Mapped
from pmemb.model.symmetry import balancing_stretch
from pmemb.optimize.curvature import SharedCurvature, Surrogate, applies
from pmemb.optimize.lbfgs import Inverses, Minimum, Solve, minimize
from pmemb.optimize.objective import Energy
from pmemb.parallel import parallel_map, serial_blas, track

THREADED_SIZE = 100_000  # entries of θ, from which a thread for each side repays its start
RIDGE = 0.01
SURROGATE_CORE = 2048  # words, from which the sweeps that it saves cost more than it does
SURROGATE_STEPS = 2
SHARE = 0.6  # of the gradient that a side's step answers; the other side moves too


@dataclass(frozen=True, eq=False)
class SphericalProblem:
    """The default prior, whose Λ is one `precision`."""

    energy: Energy
    precision: float

    def value_and_gradient(self, theta: np.ndarray) -> tuple[float, np.ndarray]:
        return self.energy.value_and_gradient(theta)

    def gram(self, side: np.ndarray) -> np.ndarray:
        """θᵀΛθ for one side."""
        return self.precision * (side.T @ side)

    def solvers(
        self, own: list[Solve], curvature: SharedCurvature, informations: np.ndarray
    ) -> list[Solve]:
        return own


@dataclass(frozen=True, eq=False)
class MappedProblem:
    """A `Mapped` prior, with its maps at their best."""

    kernel: Kernel
    prior: Mapped

    @property
    def precision(self) -> np.ndarray:
        return self.prior.precisions

    def value_and_gradient(self, theta: np.ndarray) -> tuple[float, np.ndarray]:
        log_likelihoods, *gradients = self.kernel.gradient(*theta)
        pull = self.prior.times(theta)
        value = np.vecdot(theta, pull).sum(dtype=float) / 2 - log_likelihoods.sum()
        return float(value), (pull - gradients).astype(theta.dtype)

    def gram(self, side: np.ndarray) -> np.ndarray:
        return self.prior.gram(side)

    def solvers(
        self, own: list[Solve], curvature: SharedCurvature, informations: np.ndarray
    ) -> list[Solve]:
        """Each word's `own` step, plus a step of the map, which each word follows by d / (b + d).

        Here b is the word's curvature from the data. The map's is taken to be diagonal.
        """
        features, d, axes = self.prior.features, self.prior.precisions, curvature.axes
        b = informations.astype(axes.dtype)[:, None] * curvature.moments
        follows = d / (b + d)
        of_map = self.prior.squared_features.T @ (b * follows) + self.prior.map_precisions

        def solve(own: Solve, gradient: np.ndarray) -> np.ndarray:
            map_step = features.T @ (follows * (gradient @ axes)) / of_map
            return own(gradient) + (follows * (features @ map_step)).astype(axes.dtype) @ axes.T

        return [partial(solve, each) for each in own]


def fit_core(
    problem: SphericalProblem | MappedProblem,
    cells: Cells,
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
    shape, informations = start.shape, (information(cells), information(cells, axis=0))
    sides = parallel_map if start.size > THREADED_SIZE else map

    def on_sides(function: Callable[[int], np.ndarray]) -> np.ndarray:
        """Stack what `function` gives for side 0, which is ρ, and side 1, which is α."""
        stacked: np.ndarray = np.empty(shape, dtype)
        list(sides(lambda i: np.copyto(stacked[i], function(i)), range(2)))
        return stacked

    def best_stretch(theta: np.ndarray) -> np.ndarray:
        grams = np.stack(list(sides(problem.gram, theta)))
        return np.stack(balancing_stretch(*grams + RIDGE * np.eye(shape[-1])))

    def balanced(theta: np.ndarray) -> np.ndarray:
        stretch = best_stretch(theta)
        return on_sides(lambda i: theta[i] @ stretch[i]).reshape(1, -1)

    def objective(x: np.ndarray, _: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        theta = x.reshape(shape)
        stretch = best_stretch(theta)
        penalty = RIDGE * np.square(stretch).sum() / 2
        stretch = stretch.astype(dtype)
        value, gradient = problem.value_and_gradient(on_sides(lambda i: theta[i] @ stretch[i]))
        gradient = on_sides(lambda i: gradient[i] @ stretch[i])
        return np.array([value + penalty]), gradient.reshape(1, -1)

    surrogates = []
    if applies(cells, dtype) and shape[1] >= SURROGATE_CORE:
        surrogates = list(sides(lambda i: Surrogate.of(cells, informations[i], 1 - i), range(2)))

    def inverses_of(theta: np.ndarray, i: int) -> list[Solve]:
        curvature = SharedCurvature(theta[1 - i], informations[1 - i])

        def rough(gradient: np.ndarray) -> np.ndarray:
            return curvature.solver(informations[i], problem.precision)(gradient)

        def close(gradient: np.ndarray) -> np.ndarray:
            others = theta[1 - i] @ curvature.axes
            settings = curvature, problem.precision, SURROGATE_STEPS
            return surrogates[i].solve(SHARE * gradient, theta[i], others, *settings)

        solvers: list[Solve] = [rough, close] if surrogates else [rough]
        return problem.solvers(solvers, curvature, informations[i])

    def preconditioner(x: np.ndarray, _: np.ndarray) -> Inverses:
        def joined(*solvers: Solve) -> Solve:
            return lambda g: on_sides(lambda i: solvers[i](g.reshape(shape)[i])).reshape(1, -1)

        return Inverses(*map(joined, *sides(partial(inverses_of, x.reshape(shape)), range(2))))

    steps = track(iter(range(max_iterations)), "Fitting the core", show=progressbar)
    with serial_blas():
        minimum = minimize(objective, preconditioner, balanced(start), tolerance, steps)
        theta = minimum.x.reshape(shape).astype(float)
        return minimum._replace(x=theta @ best_stretch(theta))
