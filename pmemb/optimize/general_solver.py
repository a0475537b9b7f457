"""The core's mode under a prior that promises no shortcut.

The likelihood is blind to ρ → ρA, α → αA⁻ᵀ, so L-BFGS would crawl along those directions. Rounds
of L-BFGS therefore alternate with a search over A, which needs only the prior and so is cheap.
The prior's Hessian P is measured from its products with random vectors.
"""

from itertools import islice
from typing import NamedTuple

import numpy as np

from pmemb.errors import InputError
from pmemb.model.counts.cells import information
from pmemb.model.priors.wordprior import WordPrior
from pmemb.model.symmetry import Symmetries, procrustes
from pmemb.optimize.curvature import SharedCurvature
from pmemb.optimize.lbfgs import Inverses, Minimum, Search, minimize
from pmemb.optimize.objective import Energy, Objective, is_bounded
from pmemb.parallel import serial_blas

N_PROBES = 8
ROUND_STEPS, SYMMETRY_STEPS = 200, 300
STIFF = 10  # times its vector's median precision, for an entry that is close to a bound
STIFF_ROUND_STEPS = 20  # a bound's curvature changes quickly, so it is measured again sooner
SHRINKING, MAX_SHRINKINGS = 0.9, 200  # of a start that lies outside a bounded prior
TIGHTENING = 5  # each round's tolerance over the next one's
COLLAPSE = 1e4  # the growth in a prior precision at which a learnt scale has collapsed
LOOSE_SD = 0.8  # tied vectors, moving together, are taken to have a prior this wide
TIGHTEST = 1e-3  # ties never lower a tolerance past this
FLATTEST = 10  # the median prior precision over the least, in the Normal that stands in for a prior


def fit_any_prior(energy: Energy, x: np.ndarray, search: Search) -> Minimum:
    """Minimise the energy from x. Stops early if a learnt scale collapses."""
    objective, n_evaluations, target = energy.objective, 0, 1.0
    steps = search.steps("Fitting the core")
    with serial_blas():
        goal = _goal(energy, x, search.tolerance)
        while True:
            target = max(target / TIGHTENING, goal)
            curvature = Preconditioner(energy, x)
            if objective.n_direct:
                x = _best_symmetry(objective, x, curvature, target)
            allowed = islice(steps, ROUND_STEPS if curvature.stiff is None else STIFF_ROUND_STEPS)
            minimum = minimize(energy.value_and_gradient, curvature.inverses, x, target, allowed)
            x, n_evaluations = minimum.x, n_evaluations + minimum.n_evaluations
            # Done once the search over A leaves L-BFGS with nothing to do.
            settled = target == goal and minimum.n_evaluations == 1
            if settled or n_evaluations >= search.max_iterations or collapsed_scale(objective, x):
                return Minimum(x, minimum.error * (search.tolerance / goal), n_evaluations)


def _goal(energy: Energy, x: np.ndarray, tolerance: float) -> float:
    """The tolerance, or a tighter one if the prior ties parameters together.

    L-BFGS measures each vector's error with all else held still. Tied vectors can move together
    far more freely than that, and a refit that stopped before they had would narrow the bootstrap.
    """
    if not energy.objective.n_direct or _is_diagonal(energy.objective, x):
        return tolerance
    narrowest_sd = float(Preconditioner(energy, x).precisions.max() ** -0.5)
    return max(tolerance * min(narrowest_sd / LOOSE_SD, 1.0), min(tolerance, TIGHTEST))


def starting_point(energy: Energy, theta: np.ndarray) -> np.ndarray:
    """An x whose vectors are near `theta`, and whose other parameters are PyMC's initial ones."""
    objective = energy.objective
    if objective.n_direct:
        # A prior mean holds the rotation only weakly, and no search could find a reflection. At
        # θ = 0 minus the gradient is Λμ, so turn θ to face that.
        _, gradient = objective.energy(_within_bounds(objective, np.zeros(theta.shape)))
        toward_mean = np.nan_to_num(-objective.vectors(gradient), posinf=0, neginf=0)
        if toward_mean.any():
            dim = theta.shape[-1]
            theta = theta @ procrustes(theta.reshape(-1, dim), toward_mean.reshape(-1, dim))
        x = _within_bounds(objective, theta)
    else:
        x = _fit_to_vectors(objective, theta)
    if not np.isfinite(objective.energy(x)[0]):
        raise InputError(
            "The prior rules out the vectors that the fit starts from. State any limit through a "
            "bounded distribution, such as pm.TruncatedNormal, and keep every potential finite."
        )
    return x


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


def _fit_to_vectors(objective: Objective, theta: np.ndarray) -> np.ndarray:
    """Least squares for x, from a jittered initial point: zero vectors would be a saddle."""
    x = objective.initial + np.random.default_rng(0).normal(0, 0.1, len(objective.initial))

    def squared_error(x: np.ndarray) -> tuple[float, np.ndarray]:
        error = objective.vectors(x) - theta
        # The ridge keeps a parameter from running off where the prior cannot reach `theta`.
        shift = 0.01 * (x - objective.initial)
        value = np.square(error).sum() / 2 + shift @ (x - objective.initial) / 2
        return value, objective.pull_back(x, error) + shift

    return minimize(squared_error, lambda _: Inverses(np.asarray), x, 1e-3, range(ROUND_STEPS)).x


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
        self._objective = objective = energy.objective
        rho, alpha = objective.vectors(x)
        words, contexts = information(energy.cells), information(energy.cells, axis=0)
        sides = (SharedCurvature(alpha, contexts), words), (SharedCurvature(rho, words), contexts)
        self.rest = _rest_diagonal(objective, x, sides)
        self.precisions, self._solvers = np.empty((2, 0)), []
        if not objective.n_direct:
            return
        diagonal = objective.vectors(_prior_diagonal(objective, x, slice(objective.n_direct)))
        self.precisions = abs(diagonal).mean(axis=-1) + 1e-3
        typical = np.median(abs(diagonal), axis=-1, keepdims=True) + 1e-3
        if (diagonal > STIFF * typical).any() and _is_diagonal(objective, x):
            self.stiff = np.maximum(diagonal, typical)
        for i, (side, own) in enumerate(sides):
            if self.stiff is None:
                solver = side.solver(own, self.precisions[i, :, None])
            else:
                solver = side.stiffened_solver(own, typical[i], self.stiff[i] - typical[i])
            self._solvers.append(solver)

    def inverses(self, _: np.ndarray) -> Inverses:
        """It is measured once a round, and so is the same at every point."""
        return Inverses(self._solve)

    def _solve(self, gradient: np.ndarray) -> np.ndarray:
        by_theta, by_rest = np.split(gradient, [self._objective.n_direct])
        sides = by_theta.reshape(-1, *self._objective.shape[1:])
        solved = [solver(side).ravel() for solver, side in zip(self._solvers, sides)]
        return np.concatenate([*solved, by_rest / self.rest])


def _rest_diagonal(objective: Objective, x: np.ndarray, sides: tuple) -> np.ndarray:
    """The Hessian's diagonal for the parameters that are not θ."""
    diagonal = np.zeros(len(x))
    for part in objective.parts().values():
        if part.start >= objective.n_direct:
            estimate = abs(_prior_diagonal(objective, x, part))
            # An estimate that is small by chance would send its parameter far off.
            diagonal[part] = np.maximum(estimate, np.median(estimate) / 4)
    if not objective.n_direct:
        # The likelihood adds JᵀBJ, with J = ∂θ/∂x. Its diagonal is the mean of (Jᵀ B^½ z)².
        sds = np.sqrt([np.outer(own, side.moments) for side, own in sides])
        axes = np.stack([side.axes for side, _ in sides])
        normals = np.random.default_rng(0).standard_normal((32, *objective.shape))
        squares = [objective.pull_back(x, z * sds @ axes.mT) ** 2 for z in normals]
        diagonal += np.mean(squares, axis=0)
    return diagonal[objective.n_direct :] + 1e-6


def _best_symmetry(
    objective: Objective, x: np.ndarray, curvature: Preconditioner, tolerance: float
) -> np.ndarray:
    """Maximise the prior over y: the A in (ρA, αA⁻ᵀ), and then the prior's own parameters."""
    (rho, alpha), rest = objective.vectors(x), x[objective.n_direct :]
    dim = rho.shape[1]

    def moved(y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        matrix = y[: dim**2].reshape(dim, dim)
        inverse = np.linalg.inv(matrix)
        return np.append([rho @ matrix, alpha @ inverse.T], y[dim**2 :]), inverse

    def prior_energy(y: np.ndarray) -> tuple[float, np.ndarray]:
        point, inverse = moved(y)
        value, gradient = objective.energy(point)
        by_rho, by_alpha = objective.vectors(gradient)
        by_matrix = rho.T @ by_rho - inverse.T @ (by_alpha.T @ alpha) @ inverse.T
        return value, np.append(by_matrix, gradient[objective.n_direct :])

    # The ridge stops a step in a dimension that has collapsed, and so has no curvature.
    weighted = np.sqrt(curvature.precisions)[..., None] * [rho, alpha]
    metric = Symmetries(np.concatenate([weighted, [np.eye(dim)] * 2], axis=1))

    def solve(gradient: np.ndarray) -> np.ndarray:
        by_matrix = metric.nearest(gradient[: dim**2].reshape(dim, dim))
        return np.append(by_matrix, gradient[dim**2 :] / curvature.rest)

    start, steps = np.append(np.eye(dim), rest), range(SYMMETRY_STEPS)
    return moved(minimize(prior_energy, lambda _: Inverses(solve), start, tolerance, steps).x)[0]


def collapsed_scale(objective: Objective, x: np.ndarray) -> str | None:
    """The name of a learnt scale that is on its way to zero at x, if there is one.

    The joint density of a scale s and the n entries that it governs grows like s⁻ⁿ as all shrink.
    """
    n_direct, initial, model = objective.n_direct, objective.initial, objective.prior_model
    if n_direct == len(x):
        return None
    parts = {name: part for name, part in objective.parts().items() if part.start >= n_direct}
    learnt = {rv: parts[v.name] for rv, v in model.rvs_to_values.items() if v.name in parts}
    falls = {rv: (initial - x)[learnt[rv]].max() for rv in learnt if is_bounded(model, rv)}
    has_collapsed = max(falls.values(), default=0) > np.log(COLLAPSE)
    if n_direct:  # any parameterisation of a scale shows in the precision of the vectors
        unlearnt = np.append(x[:n_direct], initial[n_direct:])
        now, before = (abs(_prior_diagonal(objective, at, slice(n_direct))) for at in (x, unlearnt))
        has_collapsed |= not np.isfinite(now).all() or now.max() > COLLAPSE * before.max()
    if not has_collapsed:
        return None
    return max(falls, key=falls.__getitem__, default=next(iter(learnt))).name


def local_prior(energy: Energy, x: np.ndarray, default: WordPrior) -> tuple[WordPrior, bool]:
    """The core words' prior as a Normal that matches it at x, and whether they are coupled."""
    objective = energy.objective
    rho, alpha = objective.vectors(x)
    if objective.n_direct:
        precisions, coupled = prior_blocks(objective, x)
        gradient = objective.vectors(objective.energy(x)[1])[0]
    else:  # ρ has no density of its own. At the mode, its prior balances the likelihood.
        precisions, coupled = np.broadcast_to(default.precisions, rho.shape), np.ones(1, bool)
        gradient = energy.kernel.gradient(rho, alpha)[1]
    # A heavy tail curves downwards, and fold-in needs a proper prior.
    precisions = np.nan_to_num(precisions)
    typical = np.median(abs(precisions if precisions.ndim == 2 else precisions.max(axis=-1)))
    floor = max(typical / FLATTEST, 1e-3)
    if precisions.ndim == 2:
        precisions = precisions.clip(floor)
        mean = rho - gradient / precisions
    else:
        values, axes = np.linalg.eigh(precisions)
        precisions = axes * values.clip(floor)[:, None] @ axes.mT
        mean = rho - np.linalg.solve(precisions, gradient[..., None])[..., 0]
    return WordPrior(mean, precisions, np.arange(len(rho))), bool(coupled.any())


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


def prior_blocks(objective: Objective, x: np.ndarray) -> PriorBlocks:
    """Find each word's block of P, for an objective whose x starts with θ."""
    (_, size, dim), rng = objective.shape, np.random.default_rng(0)

    def product(direction: np.ndarray) -> np.ndarray:
        padded = np.append(direction, np.zeros(len(x) - direction.size))
        return objective.vectors(objective.hessian_product(x, padded))[0]

    trial = rng.standard_normal((size, dim))
    expected = product(trial)

    def explains(predicted: np.ndarray) -> np.ndarray:
        """For each word, whether its block alone accounts for P times a random vector."""
        error = np.linalg.norm(predicted - expected, axis=1)
        return error <= 1e-6 * np.linalg.norm(expected, axis=1)

    diagonals = _prior_diagonal(objective, x, slice(size * dim)).reshape(size, dim)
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


def _prior_diagonal(objective: Objective, x: np.ndarray, part: slice) -> np.ndarray:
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


def _is_diagonal(objective: Objective, x: np.ndarray) -> bool:
    """Whether the prior leaves every parameter independent of the others."""
    signs = np.random.default_rng(0).choice([-1.0, 1.0], (2, len(x)))
    first, second = (each * objective.hessian_product(x, each) for each in signs)
    return np.allclose(first, second)
