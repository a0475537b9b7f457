"""Finding the posterior mode: the core jointly, then each other word against its contexts."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from pmemb.model.counts.cells import NO_INFORMATION, Cells, RankOne, information
from pmemb.model.declaration import Description, declare_prior
from pmemb.model.kernels import kernel_for
from pmemb.model.priors.mapped import Mapped
from pmemb.model.priors.wordprior import WordPrior
from pmemb.model.symmetry import principal_axes
from pmemb.optimize.foldin import FoldIn
from pmemb.optimize.general_solver import (
    collapsed_scale,
    fit_any_prior,
    prior_blocks,
    raised_to,
    starting_point,
)
from pmemb.optimize.lbfgs import Minimum
from pmemb.optimize.normal_solver import MappedProblem, SphericalProblem, fit_core
from pmemb.optimize.objective import Energy, Objective
from pmemb.optimize.spectral import spectral_estimate

MAX_ITERATIONS = 5000
FINEST_FLOAT32_TOLERANCE = 1e-3  # at or under this, the vectors are kept in float64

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
    parameters : ndarray, optional
        The objective's x, where that is more than the core's vectors.
    """

    rho: np.ndarray
    alpha: np.ndarray
    word_prior: WordPrior
    coupled: bool
    parameters: np.ndarray | None
    diagnostics: dict[str, Any]

    @property
    def core(self) -> np.ndarray:
        """θ: the core's ρ stacked on α."""
        return np.stack([self.rho[: len(self.alpha)], self.alpha], dtype=float)

    @property
    def variables(self) -> np.ndarray:
        """The objective's x."""
        return self.core.ravel() if self.parameters is None else self.parameters

    @property
    def warnings(self) -> list[str]:
        """What is wrong with this mode."""
        if scale := self.diagnostics.get("collapsed_scale"):
            return [
                f"The learnt scale {scale!r} collapsed toward zero, taking its vectors along: a "
                "scale and what it governs have no useful joint mode. Do not use this fit. Fix "
                "the scale and choose it with compare_models, or use fit_nuts or fit_advi."
            ]
        warnings, dim = [], self.alpha.shape[1]
        if not self.diagnostics["converged"]:
            warnings.append(
                "The optimiser did not converge: it stopped {error:.2g} posterior standard "
                "deviations from the mode, against a tolerance of {tolerance:g}, after "
                "{iterations} iterations. Raise max_iterations or tolerance.".format(
                    **self.diagnostics
                )
            )
        if (rank := self.diagnostics["effective_rank"]) < dim:
            warnings.append(
                f"The data support only {rank} of {dim} dimensions; the prior has shrunk the rest "
                "to zero, so cosines are exaggerated and their intervals unreliable. Lower dim, "
                "or bring more data."
            )
        return warnings


class Search(NamedTuple):
    """When a search for the mode stops, and whether it shows its progress."""

    tolerance: float
    max_iterations: int
    progressbar: bool | None

    @property
    def dtype(self) -> type:
        return np.float32 if self.tolerance > FINEST_FLOAT32_TOLERANCE else np.float64


class Solver:
    """Finds the mode of one described model, for any counts of its shape."""

    def __init__(self, description: Description, words: list[str]) -> None:
        self.description, self._n_words = description, len(words)
        self._contexts = list(words[: description.core])

    @cached_property
    def objective(self) -> Objective:
        return Objective(declare_prior(self.description, self._contexts))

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
        description = self.description
        warm = start if isinstance(start, Mode) else None
        if warm and warm.diagnostics["effective_rank"] < description.dim:
            # A dimension at zero is stationary, so it could not revive if these counts support it.
            start = np.stack(spectral_estimate(cells, description.dim))
        search = Search(tolerance, max_iterations, progressbar)
        theta = start.core if isinstance(start, Mode) else start
        if description.has_default_prior:
            return self._fit_default(cells, theta, search)
        if mapped := description.prior.mapped(description.prior_scale):
            return self._fit_mapped(mapped, cells, theta, search)
        return self._fit_any(cells, start, search)

    def fold_in(
        self,
        mode: Mode,
        counts: Cells,
        start: np.ndarray | None = None,
        client: Any = None,
        progressbar: bool | None = False,
    ) -> Mode:
        """Add the words outside the core to the core's `mode`, given every word's `counts`."""
        core, tolerance = len(mode.alpha), mode.diagnostics["tolerance"]
        rare = slice(core, None)
        weights = information(counts.take(slice(core)), axis=0)
        prior = mode.word_prior.take(rare)
        fold_in = FoldIn(mode.alpha, weights, prior, tolerance, tolerance >= ROUGH_TOLERANCE)
        if start is None:
            start = mode.rho[core - max(core // 8, 1) : core].mean(axis=0)  # the rarest of the core
        vectors, errors = fold_in(counts.take(rare), start, client, progressbar)
        error = float(max(mode.diagnostics["error"], errors.max(initial=0)))
        converged = mode.diagnostics["converged"] and error <= tolerance
        diagnostics = mode.diagnostics | {"converged": converged, "error": error}
        return replace(mode, rho=np.vstack([mode.rho[:core], vectors]), diagnostics=diagnostics)

    def word_prior(self, energy: Energy, x: np.ndarray) -> tuple[WordPrior, bool]:
        """Every word's prior as a Normal that matches it at x, and whether words are coupled."""
        description, objective = self.description, self.objective
        rho, alpha = objective.vectors(x)
        default = WordPrior.spherical(description.prior_scale, description.dim)
        if objective.n_direct:
            precisions, coupled = prior_blocks(objective, x)
            gradient = objective.vectors(objective.energy(x)[1])[0]
            is_coupled = bool(coupled.any())
        else:
            # ρ has no density of its own. At the mode, its prior balances the likelihood.
            precisions = np.broadcast_to(default.precisions, rho.shape)
            gradient, is_coupled = energy.kernel.gradient(rho, alpha)[1], True
        # A heavy tail curves downwards, and fold-in needs a proper prior.
        precisions = np.nan_to_num(precisions)
        typical = np.median(abs(precisions if precisions.ndim == 2 else precisions.max(axis=-1)))
        precisions = raised_to(precisions, max(typical / 10, 1e-3))
        if precisions.ndim == 2:
            mean = rho - gradient / precisions
        else:
            mean = rho - np.linalg.solve(precisions, gradient[..., None])[..., 0]
        core = WordPrior(mean, precisions, np.arange(len(rho)))
        return self._for_all_words(core, objective.other_variables(x)), is_coupled

    def _fit_default(self, cells: Cells, start: np.ndarray, search: Search) -> Mode:
        scale, dim = self.description.prior_scale, self.description.dim
        problem = SphericalProblem(self.objective.with_counts(cells), scale**-2)
        minimum = fit_core(problem, cells, start, *search, search.dtype)
        alive = self._supported_axes(minimum.x, search)
        rho, alpha = _with_exact_zeros(minimum.x, alive, cells).astype(search.dtype)
        prior = WordPrior.spherical(scale, dim)
        return Mode(rho, alpha, prior, False, None, _diagnostics(minimum, alive, search))

    def _fit_mapped(self, mapped: Mapped, cells: Cells, start: np.ndarray, search: Search) -> Mode:
        problem = MappedProblem(kernel_for(cells), mapped.astype(search.dtype))
        minimum = fit_core(problem, cells, start, *search, search.dtype)
        theta = minimum.x
        word_map = mapped.maps(theta[0])
        precisions = np.broadcast_to(mapped.precisions, theta[0].shape)
        core = WordPrior(mapped.features @ word_map, precisions, np.arange(len(precisions)))
        prior = self._for_all_words(core, {"word_map": word_map})
        diagnostics = _diagnostics(minimum, self._supported_axes(theta, search), search)
        rho, alpha = theta.astype(search.dtype)
        return Mode(rho, alpha, prior, False, np.append(theta, mapped.maps(theta)), diagnostics)

    def _fit_any(self, cells: Cells, start: np.ndarray | Mode, search: Search) -> Mode:
        energy = self.objective.with_counts(cells)
        x = start.variables if isinstance(start, Mode) else starting_point(energy, start)
        minimum = fit_any_prior(energy, x, *search)
        theta = self.objective.vectors(minimum.x)
        diagnostics = _diagnostics(minimum, self._supported_axes(theta, search), search)
        if scale := collapsed_scale(self.objective, minimum.x):
            diagnostics |= {"converged": False, "collapsed_scale": scale}
        prior, coupled = self.word_prior(energy, minimum.x)
        rho, alpha = theta.astype(search.dtype)
        return Mode(rho, alpha, prior, coupled, minimum.x, diagnostics)

    def _supported_axes(self, theta: np.ndarray, search: Search) -> np.ndarray:
        """The principal axes along which the vectors' root mean square is more than noise."""
        noise = max(search.tolerance, FINEST_FLOAT32_TOLERANCE) * self.description.prior_scale
        moments, axes = principal_axes(theta)
        return axes[:, np.sqrt(moments / theta[..., 0].size) > noise]

    def _for_all_words(self, core: WordPrior, variables: dict[str, np.ndarray]) -> WordPrior:
        """The `core`'s prior, and then the rarer words' given the prior's other `variables`."""
        description = self.description
        default = WordPrior.spherical(description.prior_scale, description.dim)
        rare = description.prior.outside_core(default, variables)
        return core.followed_by(rare, (description.core, self._n_words - description.core))

    def __getstate__(self) -> dict[str, Any]:
        """Compiled code stays behind; a worker compiles its own."""
        return {name: value for name, value in vars(self).items() if name != "objective"}


def _diagnostics(minimum: Minimum, alive: np.ndarray, search: Search) -> dict[str, Any]:
    error = float(minimum.error[0])
    return {
        "converged": error <= search.tolerance,
        "iterations": minimum.n_evaluations,
        "error": error,
        "core_error": error,
        "tolerance": search.tolerance,
        "effective_rank": alive.shape[1],
    }


def _with_exact_zeros(theta: np.ndarray, alive: np.ndarray, cells: Cells) -> np.ndarray:
    """Zero what is on its way to zero: dimensions the prior has crushed, words without data."""
    if alive.shape[1] < theta.shape[-1]:
        theta = theta @ alive @ alive.T
    informed = np.stack([information(cells), information(cells, axis=0)]) > NO_INFORMATION
    return theta * informed[..., None]
