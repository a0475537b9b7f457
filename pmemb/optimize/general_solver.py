"""Measuring a prior's Hessian P from its products with random vectors.

The core's mode under a prior that promises no shortcut.

The likelihood is blind to ρ → ρA, α → αA⁻ᵀ, so L-BFGS would crawl along those directions. Rounds
of L-BFGS therefore alternate with a search over A, which needs only the prior and so is cheap.
"""

from collections.abc import Callable, Iterable
from itertools import islice
from typing import NamedTuple

import numpy as np

from pmemb.model.counts.cells import information
from pmemb.model.priors.wordprior import WordPrior
from pmemb.model.symmetry import Symmetries, procrustes
from pmemb.optimize.curvature import SharedCurvature
from pmemb.optimize.lbfgs import Inverses, Minimum, Solve, minimize
from pmemb.optimize.objective import Energy, Objective
from pmemb.parallel import serial_blas, track

N_PROBES = 8


class PriorBlocks(NamedTuple):
    """The diagonal blocks of P for the core's words.

    Attributes
    ----------
    precisions : ndarray
        (core, dim) diagonals or (core, dim, dim) matrices. They may be negative: a heavy-tailed
        prior curves downwards in its tails.
    coupled : ndarray
        Whether P ties each word to another. A coupled word's block is only approximate.
    """

    precisions: np.ndarray
    coupled: np.ndarray

    def as_prior(self, mean: np.ndarray) -> WordPrior:
        return WordPrior(mean, self.precisions, np.arange(len(self.precisions)))


def prior_diagonal(objective: Objective, x: np.ndarray, part: slice = slice(None)) -> np.ndarray:
    """Hutchinson's estimate of a part of P's diagonal: the mean of s ⊙ Ps over random signs s."""
    rng, total = np.random.default_rng(0), np.zeros(len(x))
    for number in range(N_PROBES):
        signs = np.zeros(len(x))
        signs[part] = rng.choice([-1.0, 1.0], len(signs[part]))
        estimate = signs * objective.hessian_product(x, signs)
        if number == 1 and np.allclose(estimate, total):  # P is diagonal here
            return estimate[part]
        total += estimate
    return total[part] / N_PROBES


def is_diagonal(objective: Objective, x: np.ndarray) -> bool:
    """Whether the prior leaves every parameter independent of the others."""
    signs = np.random.default_rng(0).choice([-1.0, 1.0], (2, len(x)))
    first, second = (each * objective.hessian_product(x, each) for each in signs)
    return np.allclose(first, second)


def prior_blocks(objective: Objective, x: np.ndarray) -> PriorBlocks:
    """Find each word's block of P, for an objective whose x starts with θ."""
    (_, size, dim), rng = objective.shape, np.random.default_rng(0)

    def product(direction: np.ndarray) -> np.ndarray:
        padded = np.concatenate([direction.ravel(), np.zeros(len(x) - direction.size)])
        return objective.hessian_product(x, padded)[: direction.size].reshape(size, dim)

    trial = rng.standard_normal((size, dim))
    expected = product(trial)

    def explains(predicted: np.ndarray) -> np.ndarray:
        """For each word, whether its block alone accounts for P times a random vector."""
        error = np.linalg.norm(predicted - expected, axis=1)
        return error <= 1e-6 * np.linalg.norm(expected, axis=1)

    diagonals = prior_diagonal(objective, x, slice(size * dim)).reshape(size, dim)
    explained = explains(diagonals * trial)
    if explained.all():
        return PriorBlocks(diagonals, ~explained)
    # One product gives a column of every block, if no word is coupled to another.
    signs = rng.choice([-1.0, 1.0], (size, 1))
    blocks = np.stack([signs * product(signs * column) for column in np.eye(dim)], axis=-1)
    coupled = ~explains(np.matvec(blocks, trial))
    diagonals[coupled] = abs(diagonals[coupled].mean(axis=1, keepdims=True))
    if (explained | coupled).all():
        return PriorBlocks(diagonals, coupled)
    blocks[coupled] = diagonals[coupled, None] * np.eye(dim)
    return PriorBlocks(blocks, coupled)


def raised_to(precisions: np.ndarray, floor: float) -> np.ndarray:
    """Diagonals or matrices, with every eigenvalue at least `floor`."""
    if precisions.ndim == 2:
        return precisions.clip(floor)
    values, axes = np.linalg.eigh(precisions)
    return axes * values.clip(floor)[:, None] @ axes.swapaxes(1, 2)


ROUND_STEPS, SYMMETRY_STEPS = 200, 300
STIFF = 10  # times its vector's median precision, for an entry that is close to a bound
STIFF_ROUND_STEPS = 20  # a bound's curvature changes quickly, so it is measured again sooner
SHRINKING, MAX_SHRINKINGS = 0.9, 200  # of a start that lies outside a bounded prior
TIGHTENING = 5  # each round's tolerance over the next one's
COLLAPSE = 1e4  # the growth in a prior precision at which a learnt scale has collapsed
LOOSE_SD = 0.8  # tied vectors, moving together, are taken to have a prior this wide
TIGHTEST = 1e-3  # ties never lower a tolerance past this


def starting_point(energy: Energy, theta: np.ndarray) -> np.ndarray:
    """An x whose vectors are near `theta`, and whose other parameters are PyMC's initial ones."""
    objective = energy.objective
    if not objective.n_direct:
        return _fit_to_vectors(energy, theta)
    # A prior mean holds the rotation only weakly, and no search could find a reflection. At θ = 0
    # minus the gradient is Λμ, so turn θ to face that.
    _, gradient = objective.energy(_within_bounds(objective, np.zeros(theta.shape)))
    toward_mean = np.nan_to_num(-gradient[: theta.size], posinf=0, neginf=0)
    if toward_mean.any():
        dim = theta.shape[-1]
        theta = theta @ procrustes(theta.reshape(-1, dim), toward_mean.reshape(-1, dim))
    return _within_bounds(objective, theta)


def _within_bounds(objective: Objective, theta: np.ndarray) -> np.ndarray:
    """x at θ; but an entry near or past a bound of its prior is drawn toward its initial value."""
    x = objective.initial.copy()
    for side, target in zip(objective.vectors(x), theta):  # views of x
        initial, step = side.copy(), target - side
        for _ in range(MAX_SHRINKINGS):
            side[:] = initial + step / SHRINKING
            values = [v for v in objective.value_variables(x).values() if v.shape == side.shape]
            outside = ~np.isfinite(values).all(axis=0)
            if not outside.any():
                break
            step[outside] *= SHRINKING
        side[:] = initial + step
    return x


def fit_any_prior(
    energy: Energy, x: np.ndarray, tolerance: float, max_iterations: int, progressbar: bool | None
) -> Minimum:
    """Minimise the energy from x. Stops early if a learnt scale collapses."""
    objective, n_evaluations, target = energy.objective, 0, 1.0
    steps = iter(track(iter(range(max_iterations)), "Fitting the core", show=progressbar))
    with serial_blas():
        goal = max(tolerance * _tightening(energy, x), min(tolerance, TIGHTEST))
        while True:
            target = max(target / TIGHTENING, goal)
            curvature = Preconditioner(energy, x)
            if objective.n_direct:
                x = _best_symmetry(objective, x, curvature, target)
            allowed = islice(steps, ROUND_STEPS if curvature.stiff is None else STIFF_ROUND_STEPS)
            minimum = _minimize(energy.value_and_gradient, curvature.solve, x, target, allowed)
            x, n_evaluations = minimum.x, n_evaluations + minimum.n_evaluations
            # Done once the search over A leaves L-BFGS with nothing to do.
            settled = target == goal and minimum.n_evaluations == 1
            if settled or n_evaluations >= max_iterations or collapsed_scale(objective, x):
                return Minimum(x, minimum.error * (tolerance / goal), n_evaluations)


def _tightening(energy: Energy, x: np.ndarray) -> float:
    """The factor by which the tolerance must fall, if the prior ties parameters together.

    L-BFGS measures each vector's error with all else held still. Tied vectors can move together
    far more freely than that, and a refit that stopped before they had would narrow the bootstrap.
    """
    if not energy.objective.n_direct or is_diagonal(energy.objective, x):
        return 1.0
    narrowest_sd = Preconditioner(energy, x).precisions.max() ** -0.5
    return min(float(narrowest_sd) / LOOSE_SD, 1.0)


def collapsed_scale(objective: Objective, x: np.ndarray) -> str | None:
    """The name of a learnt scale that is on its way to zero at x, if there is one.

    The joint density of a scale s and the n entries that it governs grows like s⁻ⁿ as all shrink.
    """
    n_direct, initial = objective.n_direct, objective.initial
    if n_direct == len(x):
        return None
    fallen = {
        name: float((initial - x)[part].max())
        for name, part in objective.parts().items()
        if name.endswith(("_log__", "_interval__", "_logodds__", "_packed__"))
    }
    if n_direct:  # any parameterisation of a scale shows in the precision of the vectors
        unlearnt = np.concatenate([x[:n_direct], initial[n_direct:]])
        now, before = (abs(prior_diagonal(objective, at, slice(n_direct))) for at in (x, unlearnt))
        if not np.isfinite(now).all() or now.max() > COLLAPSE * before.max():
            names = fallen or dict.fromkeys(list(objective.parts())[2:], 0.0)
            return _declared_name(max(names, key=names.__getitem__))
    if fallen and max(fallen.values()) > np.log(COLLAPSE):
        return _declared_name(max(fallen, key=fallen.__getitem__))
    return None


class Preconditioner:
    """A rough inverse Hessian at x: a block for each vector, and a diagonal for the rest.

    Attributes
    ----------
    precisions : ndarray
        The prior's mean precision for each vector, (2, core); empty if x does not start with θ.
    rest : ndarray
        The Hessian's diagonal for the other parameters.
    stiff : ndarray or None
        The prior's precision for each entry, if it holds some far more tightly than the rest of
        their vectors.
    """

    stiff: np.ndarray | None = None

    def __init__(self, energy: Energy, x: np.ndarray) -> None:
        objective = energy.objective
        self._n_direct, self._shape = objective.n_direct, objective.shape
        rho, alpha = objective.vectors(x)
        words, contexts = information(energy.cells), information(energy.cells, axis=0)
        self._informations = words, contexts
        self._sides = SharedCurvature(alpha, contexts), SharedCurvature(rho, words)
        self.precisions, self.rest, self._solvers = np.empty((2, 0)), np.empty(0), []
        if self._n_direct:
            diagonal = prior_diagonal(objective, x, slice(self._n_direct)).reshape(self._shape)
            self.precisions = abs(diagonal).mean(axis=-1) + 1e-3
            sides = zip(self._sides, self._informations, self.precisions)
            self._solvers = [side.solver(own, prior[:, None]) for side, own, prior in sides]
            typical = np.median(abs(diagonal), axis=-1, keepdims=True) + 1e-3
            if (diagonal > STIFF * typical).any() and is_diagonal(objective, x):
                parts = zip(self._sides, self._informations, typical, (diagonal - typical).clip(0))
                self._solvers = [side.stiffened_solver(*rest) for side, *rest in parts]
                self.stiff = np.maximum(diagonal, typical)
        if self._n_direct < len(x):
            self.rest = self._rest_diagonal(objective, x)

    def solve(self, gradient: np.ndarray) -> np.ndarray:
        sides = gradient[: self._n_direct].reshape(-1, *self._shape[1:])
        solved = [solver(side).ravel() for solver, side in zip(self._solvers, sides)]
        return np.concatenate([*solved, gradient[self._n_direct :] / self.rest])

    def _rest_diagonal(self, objective: Objective, x: np.ndarray) -> np.ndarray:
        diagonal = np.zeros(len(x))
        for part in objective.parts().values():
            if part.start >= self._n_direct:
                estimate = abs(prior_diagonal(objective, x, part))
                # An estimate that is small by chance would send its parameter far off.
                diagonal[part] = np.maximum(estimate, np.median(estimate) / 4)
        if not self._n_direct:
            diagonal += self._gauss_newton_diagonal(objective, x)
        return diagonal[self._n_direct :] + 1e-6

    def _gauss_newton_diagonal(self, objective: Objective, x: np.ndarray) -> np.ndarray:
        """The diagonal of JᵀBJ, with J = ∂θ/∂x, as the mean of (Jᵀ B^½ z)² over normals z."""
        squares = []
        for noise in np.random.default_rng(0).standard_normal((32, *self._shape)):
            sides = zip(noise, self._sides, self._informations)
            roots = [z * np.sqrt(np.outer(own, s.moments)) @ s.axes.T for z, s, own in sides]
            squares.append(objective.pull_back(x, np.stack(roots)) ** 2)
        return np.mean(squares, axis=0)


def _best_symmetry(
    objective: Objective, x: np.ndarray, curvature: Preconditioner, tolerance: float
) -> np.ndarray:
    """Maximise the prior over A in (ρA, αA⁻ᵀ), and over the prior's own parameters."""
    (rho, alpha), rest = objective.vectors(x), x[objective.n_direct :]
    dim = rho.shape[1]

    def moved(y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        matrix = y[: dim**2].reshape(dim, dim)
        inverse = np.linalg.inv(matrix)
        vectors = np.stack([rho @ matrix, alpha @ inverse.T])
        return np.concatenate([vectors.ravel(), y[dim**2 :]]), inverse

    def prior_energy(y: np.ndarray) -> tuple[float, np.ndarray]:
        point, inverse = moved(y)
        value, gradient = objective.energy(point)
        by_rho, by_alpha = objective.vectors(gradient)
        by_matrix = rho.T @ by_rho - inverse.T @ (by_alpha.T @ alpha) @ inverse.T
        return value, np.concatenate([by_matrix.ravel(), gradient[objective.n_direct :]])

    # The ridge stops a step in a dimension that has collapsed, and so has no curvature.
    weighted = np.sqrt(curvature.precisions)[..., None] * [rho, alpha]
    metric = Symmetries(np.concatenate([weighted, [np.eye(dim)] * 2], axis=1))

    def solve(gradient: np.ndarray) -> np.ndarray:
        by_matrix = metric.nearest(gradient[: dim**2].reshape(dim, dim))
        return np.concatenate([by_matrix.ravel(), gradient[dim**2 :] / curvature.rest])

    start = np.concatenate([np.eye(dim).ravel(), rest])
    return moved(_minimize(prior_energy, solve, start, tolerance, range(SYMMETRY_STEPS)).x)[0]


def _fit_to_vectors(energy: Energy, theta: np.ndarray) -> np.ndarray:
    """Least squares for x, from a jittered initial point: zero vectors would be a saddle."""
    objective = energy.objective
    x = objective.initial + np.random.default_rng(0).normal(0, 0.1, len(objective.initial))

    def squared_error(x: np.ndarray) -> tuple[float, np.ndarray]:
        error = objective.vectors(x) - theta
        # The ridge keeps a parameter from running off where the prior cannot reach `theta`.
        shift = 0.01 * (x - objective.initial)
        value = np.square(error).sum() / 2 + shift @ (x - objective.initial) / 2
        return value, objective.pull_back(x, error) + shift

    return _minimize(squared_error, np.asarray, x, 1e-3, range(ROUND_STEPS)).x


def _minimize(
    function: Callable[[np.ndarray], tuple[float, np.ndarray]],
    solve: Solve,
    start: np.ndarray,
    tolerance: float,
    steps: Iterable[int],
) -> Minimum:
    """`minimize`, for one problem."""

    def batch(x: np.ndarray, _: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        value, gradient = function(x[0])
        if not (np.isfinite(value) and np.isfinite(gradient).all()):
            return np.array([np.finfo(float).max]), np.zeros_like(x)
        return np.array([value]), gradient[None]

    def preconditioner(*_: np.ndarray) -> Inverses:
        return Inverses(lambda gradient: solve(gradient[0])[None])

    minimum = minimize(batch, preconditioner, start[None], tolerance, steps)
    return minimum._replace(x=minimum.x[0])


def _declared_name(value_name: str) -> str:
    """``scale`` for ``scale_log__``."""
    return value_name.removesuffix("__").rpartition("_")[0] if "__" in value_name else value_name
