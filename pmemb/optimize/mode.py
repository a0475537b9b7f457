"""Finding the posterior mode: the core jointly, then each other word against its contexts.

The core goes to `normal_solver` if its prior allows, and otherwise to `general_solver`. The other
words go to `foldin`. All three step by `lbfgs`.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from pmemb.errors import wording
from pmemb.model.counts.cells import NO_INFORMATION, Cells, RankOne, information
from pmemb.model.declaration import Description, declare_prior
from pmemb.model.priors.wordprior import WordPrior
from pmemb.model.symmetry import principal_axes
from pmemb.optimize import general_solver
from pmemb.optimize.foldin import FoldIn
from pmemb.optimize.lbfgs import FINEST_FLOAT32_TOLERANCE, Search
from pmemb.optimize.normal_solver import MappedSolver, NormalSolver
from pmemb.optimize.objective import Energy, Objective
from pmemb.optimize.spectral import spectral_estimate

MAX_ITERATIONS = 5000

# The default tolerance for a core of up to so many multiplications a sweep (core² × dim): as
# tight as is cheap. docs/performance.md gives how far that leaves a cosine from the mode's.
TOLERANCES = [(1e6, 1e-6), (5e7, 1e-3), (2e9, 1e-2), (5e9, 3e-2), (np.inf, 5e-2)]
ROUGH_TOLERANCE = 3e-2  # from here up, fold-in forecasts each word's last step
TILED_KERNEL_TOLERANCE = 1e-4  # its float32 gradients resolve no more


@dataclass(frozen=True, eq=False)
class Mode:
    """The vectors at the mode, and how the search went.

    Attributes
    ----------
    rho, alpha : ndarray
        ρ has a row for every word, or for the core's until `Solver.fold_in` has run.
    word_prior : WordPrior
        Every word's prior, or its quadratic approximation at the mode.
    coupled : bool
        Whether the prior ties the core's words to each other, given its other variables.
    parameters : ndarray or None
        The objective's x, where that is more than the core's vectors.
    error, core_error, tolerance : float
        How far from the mode the search stopped, and was allowed to, in posterior sds.
    """

    rho: np.ndarray
    alpha: np.ndarray
    word_prior: WordPrior
    coupled: bool
    parameters: np.ndarray | None
    iterations: int
    error: float
    core_error: float
    tolerance: float
    effective_rank: int
    collapsed_scale: str | None

    @property
    def theta(self) -> np.ndarray:
        """θ: the core's ρ stacked on α."""
        return np.stack([self.rho[: len(self.alpha)], self.alpha], dtype=float)

    @property
    def variables(self) -> np.ndarray:
        """The objective's x."""
        return self.theta.ravel() if self.parameters is None else self.parameters

    @property
    def converged(self) -> bool:
        return bool(self.error <= self.tolerance and not self.collapsed_scale)

    @property
    def diagnostics(self) -> dict[str, Any]:
        """What `Fit.diagnostics` says of the search."""
        names = ["converged", "iterations", "error", "core_error", "tolerance", "effective_rank"]
        names += ["collapsed_scale"] if self.collapsed_scale else []
        return {name: getattr(self, name) for name in names}

    @property
    def warnings(self) -> list[str]:
        """What is wrong with this mode."""
        if self.collapsed_scale:
            return [
                f"Do not use this fit. The prior's scale {self.collapsed_scale!r} collapsed toward "
                "zero and took its vectors with it, because the two have no best value together. "
                "Fix the scale and choose it with compare_models, or use fit_nuts or fit_advi."
            ]
        warnings, dim = [], self.alpha.shape[1]
        if not self.converged:
            warnings.append(
                f"The optimiser did not converge. After {self.iterations} iterations the vectors "
                f"were still {self.error:.2g} standard errors from their best values, and "
                f"{self.tolerance:g} is allowed."
                + wording(
                    " If the prior is your own, check that its log-density has no corner, as that "
                    "of pm.Laplace has at zero. Otherwise raise max_iterations or tolerance, which "
                    "fit_map and fit_laplace take."
                )
            )
        if self.effective_rank < dim:
            warnings.append(
                f"The data support only {self.effective_rank} of {dim} dimensions, and the prior "
                "has shrunk the rest to zero. So similarities are exaggerated, and their intervals "
                f"are unreliable. Lower {wording('dim', '--dim')}, or bring more text."
            )
        return warnings


class Solver:
    """Finds the mode of one described model, for any counts of its shape."""

    def __init__(self, description: Description, words: list[str]) -> None:
        self.description, self._words = description, words
        self._default_prior = WordPrior.spherical(description.prior_scale, description.dim)

    @cached_property
    def objective(self) -> Objective:
        return Objective(declare_prior(self.description, self._words[: self.description.core]))

    def default_tolerance(self, counts: Cells) -> float:
        work = self.description.core**2 * self.description.dim
        tolerance = next(tolerance for most, tolerance in TOLERANCES if work < most)
        tiled = isinstance(counts.negative, RankOne)
        return max(tolerance, TILED_KERNEL_TOLERANCE) if tiled else tolerance

    def fit_core(
        self,
        cells: Cells,
        start: np.ndarray | Mode,
        tolerance: float,
        max_iterations: int = MAX_ITERATIONS,
        progressbar: bool | None = False,
    ) -> Mode:
        """The core's mode for its `cells`, from some θ or from the mode for other counts."""
        description, search = self.description, Search(tolerance, max_iterations, progressbar)
        if isinstance(start, Mode) and start.effective_rank < description.dim:
            # A dimension at zero is stationary, so it could not revive if these counts support it.
            start = spectral_estimate(cells, description.dim)
        theta = start.theta if isinstance(start, Mode) else start
        parameters, coupled, collapsed = None, False, None
        if description.has_default_prior:
            energy = self.objective.with_counts(cells).value_and_gradient
            minimum = NormalSolver(energy, cells, description.prior_scale**-2, search).fit(theta)
            theta, prior = minimum.x, self._default_prior
        elif mapped := description.prior.mapped(description.prior_scale):
            minimum = MappedSolver(mapped, cells, search).fit(theta)
            theta, word_map = minimum.x, mapped.maps(minimum.x[0])
            parameters = np.append(theta, mapped.maps(theta))
            prior = self._for_all_words(mapped.word_prior(word_map), {"word_map": word_map})
        else:
            counted = self.objective.with_counts(cells)
            if isinstance(start, Mode):
                x = start.variables
            else:
                x = general_solver.starting_point(counted, theta)
            minimum = general_solver.fit_any_prior(counted, x, search)
            theta, parameters = self.objective.vectors(minimum.x), minimum.x
            prior, coupled = self.word_prior(counted, minimum.x)
            collapsed = general_solver.collapsed_scale(self.objective, minimum.x)

        # A principal axis is supported if the vectors' root mean square along it is over noise.
        noise = max(tolerance, FINEST_FLOAT32_TOLERANCE) * description.prior_scale
        moments, axes = principal_axes(theta)
        supported = axes[:, np.sqrt(moments / theta[..., 0].size) > noise]
        if description.has_default_prior:
            theta = _with_exact_zeros(theta, supported, cells)
        (rho, alpha), error = theta.astype(search.dtype), float(minimum.error[0])
        return Mode(
            rho,
            alpha,
            prior,
            coupled,
            parameters,
            iterations=minimum.n_evaluations,
            error=error,
            core_error=error,
            tolerance=tolerance,
            effective_rank=supported.shape[1],
            collapsed_scale=collapsed,
        )

    def fold_in(
        self,
        mode: Mode,
        counts: Cells,
        start: np.ndarray | None = None,
        client: Any = None,
        progressbar: bool | None = False,
    ) -> Mode:
        """Add the words outside the core to the core's `mode`, given every word's `counts`."""
        core, tolerance = len(mode.alpha), mode.tolerance
        weights, rare = information(counts.take(slice(core)), axis=0), slice(core, None)
        prior = mode.word_prior.take(rare)
        fold_in = FoldIn(mode.alpha, weights, prior, tolerance, tolerance >= ROUGH_TOLERANCE)
        if start is None:
            start = mode.rho[core - max(core // 8, 1) : core].mean(axis=0)  # the rarest of the core
        vectors, errors = fold_in(counts.take(rare), start, client, progressbar)
        error = float(errors.max(initial=mode.error))
        return replace(mode, rho=np.vstack([mode.rho[:core], vectors]), error=error)

    def word_prior(self, energy: Energy, x: np.ndarray) -> tuple[WordPrior, bool]:
        """Every word's prior as a Normal that matches it at x, and whether words are coupled."""
        core, coupled = general_solver.local_prior(energy, x, self._default_prior)
        return self._for_all_words(core, self.objective.other_variables(x)), coupled

    def _for_all_words(self, core: WordPrior, variables: dict[str, np.ndarray]) -> WordPrior:
        """The `core`'s prior, and then the rarer words' given the prior's other `variables`."""
        rare = self.description.prior.outside_core(self._default_prior, variables)
        return core.followed_by(rare, (len(core.mean), len(self._words) - len(core.mean)))

    def __reduce__(self) -> tuple[Any, ...]:
        """Compiled code stays behind; a worker compiles its own."""
        return Solver, (self.description, self._words)


def _with_exact_zeros(theta: np.ndarray, supported: np.ndarray, cells: Cells) -> np.ndarray:
    """Zero what is on its way to zero: dimensions the prior has crushed, words without data."""
    if supported.shape[1] < theta.shape[-1]:
        theta = theta @ supported @ supported.T
    informed = np.stack([information(cells), information(cells, axis=0)]) > NO_INFORMATION
    return theta * informed[..., None]
