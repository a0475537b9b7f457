"""The Laplace approximation: a Gaussian at the mode, from the exact Hessian."""

from typing import Any

import numpy as np

from pmemb.errors import require_integer, require_memory
from pmemb.inference.laplace.covariance import (
    MAX_COMPLETE,
    CoreHessian,
    complete_probes,
    sampled_probes,
)
from pmemb.inference.laplace.gaussian import Gaussian
from pmemb.inference.map import MAX_ITERATIONS, find_mode, make_fit
from pmemb.optimize.objective import Energy
from pmemb.posterior.fit import Fit
from pmemb.sgns import SGNS, require_model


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
    complete = probes is None and model.core * model.dim <= MAX_COMPLETE
    probes = int(np.clip(2**18 // model.core, 48, 256)) if probes is None else probes
    probes = require_integer("probes", probes, least=16)
    require_memory(
        4.0 * model.core * model.dim * (2 * model.dim + probes)
        + model.bytes_to_fit()
        + 16.0 * draws * (model.dim**2 + probes),
        f"The Laplace step with core={model.core:,} and dim={model.dim:,}",
        "Lower core, dim or draws, or use fit_bootstrap.",
    )
    mode = find_mode(model, tolerance, max_iterations, client, progressbar)
    cells, precision = model.core_cells, model.prior_scale**-2
    hessian = CoreHessian(Energy(model, cells), cells, mode.core, precision, progressbar)
    error = mode.diagnostics["error"]
    root = complete_probes(hessian) if complete else sampled_probes(hessian, probes, seed, error)
    posterior = Gaussian(model.counts, mode.rho, mode.alpha, precision, root, complete, draws, seed)
    # The share of a word's curvature that is the prior's: the mean eigenvalue of precision·B⁻¹.
    whiteners = hessian.whiteners[0].reshape(model.core, -1)
    prior_share = float(np.median(precision * np.vecdot(whiteners, whiteners) / model.dim))
    diagnostics = mode.diagnostics | {
        "covariance": "exact" if complete else "sampled",
        "probes": len(root),
        "prior_share": prior_share,
    }
    return make_fit(model, "laplace", mode.rho, mode.alpha, diagnostics, mode.warnings, posterior)
