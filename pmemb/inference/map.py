"""The maximum a posteriori fit, on which the other methods build.

It maximises log p(counts | ρ, α) + log p(ρ, α): over the core jointly, and then over each rarer
word, given the contexts. The searches are in optimize/.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pmemb.corpus.units import Units
from pmemb.errors import require_between, require_choice, require_client, require_integer, warn
from pmemb.model.counts.pairs import PairCounts
from pmemb.model.counts.support import Support
from pmemb.model.kernels import choose_likelihood
from pmemb.model.symmetry import triangular_rotation
from pmemb.optimize.mode import MAX_ITERATIONS, Mode
from pmemb.queries.fit import Fit
from pmemb.queries.hyperparameters import Hyperparameters
from pmemb.queries.posterior import Posterior
from pmemb.sgns import SGNS, data_warnings, require_model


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
        deviations. The default is from 1e-6 for the smallest models to 0.05 for the largest.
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
    return make_fit(model, "map", mode, mode.diagnostics | {"seed": seed})


def find_mode(
    model: SGNS,
    tolerance: float | None = None,
    max_iterations: int = MAX_ITERATIONS,
    client: Any = None,
    progressbar: bool | None = False,
    start: np.ndarray | None = None,
) -> Mode:
    """Fit the model's own counts, and turn the result into its reporting form."""
    mode = find_core(model, tolerance, max_iterations, client, progressbar, start)
    mode = model.solver().fold_in(mode, model.counts, None, client, progressbar)
    return in_reporting_form(model, mode)


def find_core(
    model: SGNS,
    tolerance: float | None,
    max_iterations: int,
    client: Any,
    progressbar: bool | None,
    start: np.ndarray | None = None,
) -> Mode:
    """The mode of the core alone."""
    max_iterations = require_integer("max_iterations", max_iterations)
    require_client(client)
    if tolerance is not None:
        require_between("tolerance", tolerance, 0)
    counts, solver = model.count(client, progressbar), model.solver(progressbar)
    tolerance = solver.default_tolerance(counts) if tolerance is None else tolerance
    start = model.spectral_start if start is None else start
    return solver.fit_core(model.core_cells, start, tolerance, max_iterations, progressbar)


def in_reporting_form(model: SGNS, mode: Mode) -> Mode:
    """Turn the vectors so that the anchors form their triangle, if the model has one."""
    if model.constraint == "none":
        return mode
    rotation = triangular_rotation(mode.rho[model.anchors].astype(float)).astype(mode.rho.dtype)
    rho, alpha = mode.rho @ rotation, mode.alpha @ rotation
    rho[model.anchors] = np.tril(rho[model.anchors])
    return replace(mode, rho=rho, alpha=alpha)


def make_fit(
    model: SGNS,
    method: str,
    mode: Mode,
    diagnostics: dict[str, Any] | None = None,
    warnings: Sequence[str] | None = None,
    approximation: Posterior | None = None,
    hyperparameters: Hyperparameters | None = None,
    units: Units | None = None,
    issued: Sequence[str] = (),
) -> Fit:
    """Label a method's result, whose point estimates are `mode`'s. Warnings are issued and kept.

    What is not given is the mode's own. `issued` are warnings that the user has already seen.
    """
    description, cells = model.description, model.core_cells
    warnings = [*description.prior.warnings(), *(mode.warnings if warnings is None else warnings)]
    for warning in warnings:
        warn(warning)
    diagnostics = {"method": method, **(mode.diagnostics if diagnostics is None else diagnostics)}
    if not description.has_default_prior:
        diagnostics |= {"prior": repr(description.prior), **description.prior.diagnostics()}
    of_model = data_warnings(model.data, model.core, model.prior)  # issued when it was made
    diagnostics["warnings"] = [*of_model, *warnings, *issued]
    if hyperparameters is None:
        hyperparameters = Hyperparameters.at(model.solver().objective, mode.variables)
    return Fit(
        model.vocabulary,
        mode.rho,
        mode.alpha,
        diagnostics,
        description,
        mode.word_prior,
        model.anchors if model.constraint == "triangular" else None,
        cells if choose_likelihood(cells, model.likelihood) == "binomial" else None,
        approximation,
        hyperparameters,
        None if isinstance(model.data, PairCounts) else Support.of(model.data, units),
        data=model.counts if isinstance(model.data, PairCounts) else model.data,
        adjusted=model.counting is not None,
    )
