"""The maximum a posteriori fit, on which the other methods build."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pmemb.corpus.units import Units
from pmemb.counts.cells import Cells, RankOne
from pmemb.counts.pairs import PairCounts
from pmemb.counts.spectral import NO_INFORMATION, information
from pmemb.counts.support import Support
from pmemb.errors import require_between, require_choice, require_client, require_integer, warn
from pmemb.likelihood.kernels import choose_likelihood
from pmemb.model.symmetry import principal_axes, triangular_rotation
from pmemb.model.wordprior import WordPrior
from pmemb.optimize.core import fit_core
from pmemb.optimize.foldin import FoldIn
from pmemb.optimize.objective import Energy
from pmemb.posterior.fit import Fit
from pmemb.posterior.protocol import Posterior
from pmemb.sgns import SGNS, data_cautions, require_model

MAX_ITERATIONS = 5000


def fit_map(
    model: SGNS,
    *,
    seed: int = 0,
    start: str = "spectral",
    tolerance: float | None = None,
    max_iterations: int = MAX_ITERATIONS,
    client: Any = None,
    progressbar: bool | None = None,
) -> Fit:
    """Find the posterior mode: a vector for every word, without intervals.

    Parameters
    ----------
    model : SGNS
    seed : int
        Used by a random start only.
    start : {"spectral", "random"}
        The spectral start makes the fit depend on nothing but the counts.
    tolerance : float, optional
        Stop when the root-mean-square Newton step is under this many posterior standard
        deviations. The default is from 1e-6 for the smallest models to 0.03 for the largest.
    max_iterations : int
    client : dask.distributed.Client, optional
        Count and fold in on this cluster.
    progressbar : bool, optional
        False hides the bars that a terminal or notebook would show.

    Returns
    -------
    Fit
    """
    require_model(model)
    seed = require_integer("seed", seed, least=0)
    require_choice("start", start, ["spectral", "random"])
    theta = None
    if start == "random":
        shape = 2, model.core, model.dim
        theta = np.random.default_rng(seed).normal(0, model.prior_scale / 4, shape)
    mode = find_mode(model, tolerance, max_iterations, client, progressbar, theta)
    return make_fit(model, "map", mode.rho, mode.alpha, mode.diagnostics, mode.warnings)


@dataclass(frozen=True, eq=False)
class Mode:
    """Every word's ρ and the core's α at the mode, and how the search went."""

    rho: np.ndarray
    alpha: np.ndarray
    word_prior: WordPrior
    diagnostics: dict[str, Any]
    warnings: list[str]

    @property
    def core(self) -> np.ndarray:
        """The core's ρ stacked on α."""
        return np.stack([self.rho[: len(self.alpha)], self.alpha], dtype=float)


def find_mode(
    model: SGNS,
    tolerance: float | None = None,
    max_iterations: int = MAX_ITERATIONS,
    client: Any = None,
    progressbar: bool | None = False,
    start: np.ndarray | None = None,
) -> Mode:
    """Fit the model's own counts, and turn the result into its reporting form."""
    max_iterations = require_integer("max_iterations", max_iterations)
    if tolerance is not None:
        require_between("tolerance", tolerance, 0)
    require_client(client)
    counts = model.count(client, progressbar)
    tolerance = default_tolerance(model) if tolerance is None else tolerance
    start = model._estimate if start is None else start
    mode = solve(model, counts, start, None, tolerance, max_iterations, client, progressbar)
    rho, alpha = in_reporting_form(model, mode.rho, mode.alpha)
    return replace(mode, rho=rho, alpha=alpha)


def in_reporting_form(
    model: SGNS, rho: np.ndarray, alpha: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Turn the vectors so that the anchors form their triangle, if the model has one."""
    if model.constraint == "none":
        return rho, alpha
    rotation = triangular_rotation(rho[model.anchors].astype(float)).astype(rho.dtype)
    rho, alpha = rho @ rotation, alpha @ rotation
    rho[model.anchors] = np.tril(rho[model.anchors])
    return rho, alpha


def solve(
    model: SGNS,
    counts: Cells,
    start: np.ndarray,
    rare_start: np.ndarray | None,
    tolerance: float,
    max_iterations: int = MAX_ITERATIONS,
    client: Any = None,
    progressbar: bool | None = False,
) -> Mode:
    """Fit the core from `start`, then fold in the rest, for counts of the model's shape."""
    cells, precision = counts.take(slice(model.core)), model.prior_scale**-2
    energy = Energy(model, cells)
    minimum = fit_core(energy, cells, precision, start, tolerance, max_iterations, progressbar)
    theta, rank = _without_remnants(minimum.x, cells, max(tolerance, 1e-3) * model.prior_scale)
    rho, alpha = theta.astype(np.float32 if tolerance > 1e-3 else float)
    prior = WordPrior.spherical(model.prior_scale, model.dim)
    fold_in = FoldIn(alpha, information(cells, axis=0), prior, tolerance)
    rare_start = _typical_rare_vector(rho) if rare_start is None else rare_start
    rare, errors = fold_in(counts.take(slice(model.core, None)), rare_start, client, progressbar)
    error = float(max(minimum.error[0], errors.max(initial=0)))
    diagnostics = {
        "converged": error <= tolerance,
        "iterations": minimum.n_evaluations,
        "error": error,
        "tolerance": tolerance,
        "effective_rank": rank,
    }
    return Mode(
        np.vstack([rho, rare]), alpha, prior, diagnostics, _cautions(diagnostics, model.dim)
    )


def fold_in_rare(
    model: SGNS,
    core_rho: np.ndarray,
    alpha: np.ndarray,
    client: Any = None,
    progressbar: bool | None = False,
) -> np.ndarray:
    """The vectors of the words outside the core, against another method's contexts."""
    prior = WordPrior.spherical(model.prior_scale, model.dim)
    fold_in = FoldIn(alpha, information(model.core_cells, axis=0), prior, default_tolerance(model))
    cells = model.counts.take(slice(model.core, None))
    return fold_in(cells, _typical_rare_vector(core_rho), client, progressbar)[0]


def _typical_rare_vector(core_rho: np.ndarray) -> np.ndarray:
    """A start for fold-in: the mean of the rarest core words."""
    return core_rho[-max(len(core_rho) // 8, 1) :].mean(axis=0)


def default_tolerance(model: SGNS) -> float:
    """As tight as is cheap, and never so loose as to matter beside a posterior's width."""
    work = model.core**2 * model.dim
    if work < 1e6:
        return 1e-4 if isinstance(model.counts.negative, RankOne) else 1e-6  # float32, or 64
    return 1e-3 if work < 5e7 else 1e-2 if work < 2e9 else 3e-2


def make_fit(
    model: SGNS,
    method: str,
    rho: np.ndarray,
    alpha: np.ndarray,
    diagnostics: dict[str, Any],
    cautions: list[str],
    posterior: Posterior | None = None,
    units: Units | None = None,
) -> Fit:
    """Label a method's result. Each caution is both issued and kept."""
    for caution in cautions:
        warn(caution)
    cautions = [*data_cautions(model.data), *cautions]  # making the model issued these
    cells = model.core_cells
    return Fit(
        model.vocabulary,
        rho,
        alpha,
        {"method": method, **diagnostics, "warnings": cautions},
        model.prior_scale,
        model.counting,
        model.anchors if model.constraint == "triangular" else None,
        cells if choose_likelihood(cells, model.likelihood) == "binomial" else None,
        posterior,
        None if isinstance(model.data, PairCounts) else Support.of(model.data, units),
    )


def _without_remnants(theta: np.ndarray, cells: Cells, noise: float) -> tuple[np.ndarray, int]:
    """Zero what is on its way to zero: dimensions the prior has crushed, words without data."""
    moments, axes = principal_axes(theta)
    alive = axes[:, np.sqrt(moments / theta[..., 0].size) > noise]
    if alive.shape != axes.shape:
        theta = theta @ alive @ alive.T
    informed = np.stack([information(cells), information(cells, axis=0)]) > NO_INFORMATION
    return theta * informed[..., None], alive.shape[1]


def _cautions(diagnostics: dict[str, Any], dim: int) -> list[str]:
    cautions = []
    if not diagnostics["converged"]:
        cautions.append(
            "The optimiser did not converge: it stopped {error:.2g} posterior standard deviations "
            "from the mode, against a tolerance of {tolerance:g}, after {iterations} iterations. "
            "Raise max_iterations or tolerance.".format(**diagnostics)
        )
    if diagnostics["effective_rank"] < dim:
        cautions.append(
            f"The data support only {diagnostics['effective_rank']} of {dim} dimensions; the "
            "prior has shrunk the rest to zero, so cosines are exaggerated and their intervals "
            "unreliable. Lower dim, or bring more data."
        )
    return cautions
