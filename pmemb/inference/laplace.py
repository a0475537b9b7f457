"""The Laplace approximation: a Gaussian at the mode, from the exact Hessian."""

from typing import Any

import numpy as np

from pmemb.errors import require_integer, require_memory
from pmemb.inference.engine.blocks import WordBlocks
from pmemb.inference.engine.hessian import MAX_COMPLETE, Hessian, Root
from pmemb.inference.gaussian import Gaussian, NormalPriorGaussian
from pmemb.inference.langevin import MAX_DENSE, dense_root, push_forward, sampled_root
from pmemb.inference.map import find_mode, make_fit
from pmemb.optimize.mode import MAX_ITERATIONS, Mode
from pmemb.queries.fit import Fit
from pmemb.queries.hyperparameters import Hyperparameters
from pmemb.sgns import SGNS, require_model

PROBE_BUDGET = 2**18  # the default number of probes, times the size of the core
# Times the mode's error. The flattest directions curve downwards by about that error itself, and a
# chain that is damped by no more drifts along them.
DAMPING = 2
FEWEST_PROBES, MOST_PROBES = 48, 256
FEWEST_COUPLED_PROBES = 128  # a coupled word's whole variance comes from the probes


def fit_laplace(
    model: SGNS,
    *,
    seed: int = 0,
    draws: int = 1000,
    probes: int | None = None,
    tolerance: float | None = None,
    max_iterations: int = MAX_ITERATIONS,
    client: Any = None,
    progressbar: bool | None = None,
) -> Fit:
    r"""Fit the mode, and approximate the posterior around it by :math:`N(\hat\theta, H^{-1})`.

    :math:`H` is the exact Hessian of minus the log-posterior, and is never formed. Intervals are
    marginal: with :math:`B_w` a word's own block and :math:`C_w` its coupling to the contexts,

    .. math:: \operatorname{Cov}(\rho_w, \rho_u) = [w = u]\, B_w^{-1}
              + B_w^{-1} C_w \operatorname{Cov}(\alpha)\, C_u^\top B_u^{-1}.

    Under a prior that couples words, the covariance of those words is found jointly with the
    contexts'.

    Parameters
    ----------
    model : SGNS
    seed : int
    draws : int
        The number of joint draws that each query returns.
    probes : int, optional
        The number of draws of :math:`\alpha` that stand for its covariance; more are slower and
        more accurate. The default is from 48 for a large core to 256, and the covariance is
        exact when :math:`\alpha` has at most 2,000 entries. See also `Fit.exact`.
    tolerance, max_iterations, client, progressbar
        As for `fit_map`.

    Returns
    -------
    Fit
    """
    require_model(model)
    seed = require_integer("seed", seed, least=0)
    draws = require_integer("draws", draws, least=2)
    if probes is not None:
        probes = require_integer("probes", probes, least=16)
    n_probes = probes or int(np.clip(PROBE_BUDGET // model.core, FEWEST_PROBES, MOST_PROBES))
    held = n_probes if model.prior is None else 3 * max(n_probes, FEWEST_COUPLED_PROBES)
    require_memory(
        4.0 * model.core * model.dim * (2 * model.dim + max(held, model.dim / 2))
        + model.bytes_to_fit()
        + 16.0 * draws * (model.dim**2 + n_probes),
        f"The Laplace step with core={model.core:,} and dim={model.dim:,}",
        "Lower core, dim or draws, or use fit_bootstrap.",
    )
    sampled = None if probes is None and model.core * model.dim <= MAX_COMPLETE else n_probes
    mode = find_mode(model, tolerance, max_iterations, client, progressbar)
    if model.prior is None:
        return _default_prior(model, mode, sampled, draws, seed, progressbar)
    if probes is None and mode.coupled:
        n_probes = max(n_probes, FEWEST_COUPLED_PROBES)
    exact = probes is None and len(mode.variables) <= MAX_DENSE
    return _any_prior(model, mode, None if exact else n_probes, draws, seed, progressbar)


def _default_prior(
    model: SGNS, mode: Mode, n_probes: int | None, draws: int, seed: int, progressbar: bool | None
) -> Fit:
    """Without a number of probes, the covariance is exact."""
    energy = model.solver().objective.with_counts(model.core_cells)
    hessian = Hessian(energy.cells, mode.core, model.prior_scale**-2, None, energy, progressbar)
    if n_probes is None:
        root = hessian.exact_root()
    else:
        root = hessian.sample(n_probes, seed, DAMPING * mode.diagnostics["core_error"])
    gaussian = NormalPriorGaussian(
        rho=mode.rho,
        alpha=mode.alpha,
        cells=model.counts,
        prior=mode.word_prior,
        probes=root.probes,
        complete=n_probes is None,
        stretch_curvature=0.0 if n_probes is None else 2 * hessian.precision,
        n_draws=draws,
        seed=seed,
    )
    # The share of a word's curvature that is the prior's: the mean eigenvalue of λB⁻¹.
    whiteners = hessian.whitening.whiteners[0].reshape(model.core, -1)
    prior_shares = hessian.precision * np.vecdot(whiteners, whiteners) / model.dim
    report = _report(mode, root, gaussian.complete, prior_shares)
    return make_fit(model, "laplace", mode, *report, gaussian)


def _any_prior(
    model: SGNS, mode: Mode, n_probes: int | None, draws: int, seed: int, progressbar: bool | None
) -> Fit:
    """Without a number of probes, the covariance is exact."""
    objective, x, core = model.solver().objective, mode.variables, model.core
    energy, n_rare = objective.with_counts(model.core_cells), len(mode.rho) - core
    if "collapsed_scale" in mode.diagnostics:  # the density has no peak to approximate
        return make_fit(model, "laplace", mode)
    if n_probes is None:
        root = dense_root(energy, x, model.prior_scale**-2)
        word_probes = np.array([push_forward(energy, x, probe)[0] for probe in root.probes], "f4")
        local, prior, mixed = np.zeros(core, bool), mode.word_prior, True
    else:
        error = mode.diagnostics["core_error"]
        root, local, own, word_probes, mixed = sampled_root(
            energy, x, n_probes, seed, error, progressbar
        )
        prior = own.followed_by(mode.word_prior.take(slice(core, None)), (core, n_rare))
    gaussian = Gaussian(
        rho=mode.rho,
        alpha=mode.alpha,
        cells=model.counts,
        prior=prior,
        probes=np.array([push_forward(energy, x, probe)[1] for probe in root.probes], "f4"),
        complete=n_probes is None,
        word_probes=word_probes,
        coupled=np.flatnonzero(~local),
        n_draws=draws,
        seed=seed,
    )
    diagnostics, warnings = _report(mode, root, n_probes is None, _prior_shares(model, mode))
    if not mixed:
        warnings.append(
            "The Laplace step could not explore the flattest directions of this prior, so its "
            "intervals may be too narrow. That happens with very tight ties between words, and "
            "when rho or alpha is not a variable of its own shape, shifted and scaled. Loosen "
            "the ties or declare the vectors directly; or use fit_bootstrap."
        )
    hyperparameters = Hyperparameters.around(objective, x, gaussian.probe_noise, root.probes)
    return make_fit(model, "laplace", mode, diagnostics, warnings, gaussian, hyperparameters)


def _prior_shares(model: SGNS, mode: Mode) -> np.ndarray:
    """The mean eigenvalue of ΛB⁻¹, for evenly spaced words of the core."""
    words = np.unique(np.linspace(0, model.core - 1, 101).astype(int))
    precision = mode.word_prior.take(words).blocks()
    blocks = WordBlocks(model.counts.take(words), mode.rho[words], mode.alpha, precision)
    return np.trace(blocks.solve(precision), axis1=1, axis2=2) / model.dim


def _report(
    mode: Mode, root: Root, exact: bool, prior_shares: np.ndarray
) -> tuple[dict[str, Any], list[str]]:
    diagnostics = mode.diagnostics | {
        "covariance": "exact" if exact else "sampled",
        "probes": len(root.probes),
        "prior_share": float(np.median(prior_shares)),
        "negative_curvatures": root.negative_curvatures,
        "damping": root.damping,
    }
    warnings = mode.warnings
    if root.negative_curvatures and mode.diagnostics["converged"]:  # or that warning says enough
        warnings.append(
            "The Hessian curves downwards in some direction, so the optimiser stopped near a "
            "saddle point and not at a mode. The intervals are unreliable. Lower tolerance, or "
            "use fit_bootstrap."
        )
    return diagnostics, warnings
