"""The Laplace approximation: a Gaussian at the mode, whose precision is the exact Hessian H.

H has a small block B for each word, and a coupling C between words and contexts. The likelihood
never couples two words, so only the contexts need a global covariance:

    Cov(α) = (H_αα - Cᵀ B⁻¹ C)⁻¹,        δρ_w | δα ~ N(-B_w⁻¹ C_w δα, B_w⁻¹).

A fit finds *probes*: moves of α whose outer products sum to Cov(α). They are exact for a small
core, and Gibbs draws for a large one. A query combines them with its words' blocks (gaussian.py).
Another prior may couple anything, and has its own way to the probes (laplace_general.py).
"""

from itertools import combinations
from typing import Any

import numpy as np
from scipy import linalg

from pmemb.errors import argument, require_integer, require_memory, wording
from pmemb.inference import laplace_general
from pmemb.inference.engine.blocks import WordBlocks
from pmemb.inference.engine.hessian import MOST_NEGATIVE, Hessian, is_small, working_type
from pmemb.inference.gaussian import Gaussian, NormalPriorGaussian, Root
from pmemb.inference.map import find_mode, make_fit
from pmemb.optimize.lanczos import Product, extreme_curvatures
from pmemb.optimize.mode import MAX_ITERATIONS, Mode
from pmemb.optimize.objective import Energy
from pmemb.parallel import parallel_map, serial_blas, track
from pmemb.queries.fit import Fit
from pmemb.queries.hyperparameters import Hyperparameters
from pmemb.sgns import SGNS, require_model

PROBE_BUDGET = 2**18  # the default number of probes, times the size of the core
FEWEST_PROBES, MOST_PROBES = 48, 256
FEWEST_COUPLED_PROBES = 128  # a coupled word's whole variance comes from the probes
# Times the mode's error. The flattest directions curve downwards by about that error itself, and a
# chain that is damped by no more drifts along them.
DAMPING = 2
# The flattest directions hold most of the sampling error. This damps them almost critically, so
# they forget their start, and each probe the one before, about as fast as they can.
BURN_IN, OVERRELAXATION = 7, 0.5
NUDGE = 1e-3  # of θ's largest entry: a finite difference's step, between rounding and curvature
RUNAWAY = 1000  # times its first draw; a sound chain stays within a few
SEARCH_STEPS = 4  # of Lanczos's method, in search of negative curvature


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
    bootstrap = wording("fit_bootstrap", "--method bootstrap")
    blocks_and_probes = 4.0 * model.core * model.dim * (2 * model.dim + max(held, model.dim / 2))
    require_memory(
        model.bytes_to_fit() + blocks_and_probes + 16.0 * draws * (model.dim**2 + n_probes),
        f"A Laplace fit with {argument('core', model.core)} and {argument('dim', model.dim)}",
        f"Lower {argument('core')}, {argument('dim')} or {argument('draws')}, or use {bootstrap}.",
    )
    mode = find_mode(model, tolerance, max_iterations, client, progressbar)
    if mode.collapsed_scale:  # the density has no peak to approximate
        return make_fit(model, "laplace", mode)

    posterior: Gaussian
    objective, others = model.solver().objective, None
    if model.prior is None:
        energy = objective.with_counts(model.core_cells)
        hessian = Hessian(energy.cells, mode.theta, model.prior_scale**-2, None, progressbar)
        exact = probes is None and is_small(mode.alpha)
        damping = DAMPING * mode.core_error
        root = _exact_root(hessian, energy) if exact else _gibbs(hessian, n_probes, seed, damping)
        posterior = NormalPriorGaussian(
            rho=mode.rho,
            alpha=mode.alpha,
            cells=model.counts,
            prior=mode.word_prior,
            probes=root.probes,
            complete=exact,
            stretch_curvature=0.0 if exact else 2 * hessian.precision,
            n_draws=draws,
            seed=seed,
        )
        # The share of a word's curvature that is the prior's: the mean eigenvalue of λB⁻¹.
        whiteners = hessian.whitening.whiteners[0].reshape(model.core, -1)
        prior_shares = hessian.precision * np.vecdot(whiteners, whiteners) / model.dim
    else:
        exact = probes is None and len(mode.variables) <= laplace_general.MAX_DENSE
        if probes is None and mode.coupled:
            n_probes = max(n_probes, FEWEST_COUPLED_PROBES)
        sampled = None if exact else n_probes
        posterior, root = laplace_general.at_mode(model, mode, sampled, draws, seed, progressbar)
        prior_shares = _prior_shares(model, mode)
        weights = posterior.probe_noise
        others = Hyperparameters.around(objective, mode.variables, weights, root.probes)

    diagnostics = mode.diagnostics | {
        "covariance": "exact" if exact else "sampled",
        "probes": len(root.probes),
        "prior_share": float(np.median(prior_shares)),
        "negative_curvatures": root.negative_curvatures,
        "damping": root.damping,
    }
    warnings = mode.warnings
    if root.negative_curvatures and mode.converged:  # or that warning says enough
        warnings.append(
            "The intervals are unreliable, because the search for the best fit stopped at a saddle "
            f"point and not at a peak. Use {bootstrap}{wording(', or a lower tolerance=')}."
        )
    if not root.mixed:
        warnings.append(
            "The Laplace fit could not explore the flattest directions of this prior, so its "
            "intervals may be too narrow. That happens with very tight ties between words, and "
            "when rho or alpha is not a variable of its own shape, shifted and scaled. Loosen "
            f"the ties or declare the vectors directly; or use {bootstrap}."
        )
    return make_fit(model, "laplace", mode, diagnostics, warnings, posterior, others)


def _exact_root(hessian: Hessian, energy: Energy) -> Root:
    """A square root of Cov(α), from the declared model's Hessian product with each entry of α."""
    theta, (core, dim) = hessian.theta, hessian.theta.shape[1:]
    size = core * dim
    precision, coupling = np.empty((size, size)), np.empty((core, dim, size))
    for column in range(size):
        direction = np.zeros_like(theta)
        direction[1].flat[column] = 1
        coupling[..., column], of_contexts = energy.hessian_product(theta, direction)
        precision[column] = of_contexts.ravel()
    coupling = (hessian.whitening.whiteners[0] @ coupling).reshape(size, size)
    precision -= coupling.T @ coupling

    # A rotation changes nothing, so H is inverted in the other directions.
    rotations = np.zeros((dim * (dim - 1) // 2, core, dim))
    for rotation, (i, j) in zip(rotations, combinations(range(dim), 2)):
        rotation[:, i], rotation[:, j] = theta[1, :, j], -theta[1, :, i]
    free = linalg.null_space(rotations.reshape(-1, size), rcond=1e-6) if dim > 1 else np.eye(size)
    curvatures, axes = np.linalg.eigh(free.T @ precision @ free)
    floor = laplace_general.FLATTEST * hessian.precision
    sd = np.maximum(abs(curvatures), floor) ** -0.5
    probes = (free @ axes * sd).T.reshape(-1, core, dim).astype(np.float32, order="C")
    return Root(probes, int((curvatures < -floor).sum()))


def _gibbs(hessian: Hessian, n_probes: int, seed: int, damping: float) -> Root:
    """Draws of the contexts, scaled so that their outer products sum to the covariance.

    This is Gibbs sampling of the Gaussian, words given contexts and contexts given words, with
    Adler's (1981) overrelaxation ω. One Hessian product gives both conditional means,
    m = x - B⁻¹Hx, so two interleaved chains advance together. With B⁻¹ = TᵀT,

        x[t + 1] = (1 + ω) m[t] - ω x[t - 1] + sqrt(1 - ω²) Tᵀz,     z ~ N(0, I).

    Stretches mix slowly, and are projected out: see `Symmetries`. Short of the exact mode, the
    flattest directions curve downwards, and a chain would run away along them. So m is divided by
    1 + `damping`.
    """
    shape, blocks = hessian.theta.shape[1:], hessian.whitening
    probes = np.empty((n_probes, *shape), np.float32)
    gain, noise_sd = (1 + OVERRELAXATION) / (1 + damping), (1 - OVERRELAXATION**2) ** 0.5
    rngs = np.random.default_rng([seed, 0]).spawn(2)  # one for each side's thread

    def noise(side: int) -> np.ndarray:
        return rngs[side].standard_normal(shape, np.float32)

    def advance(side: int) -> np.ndarray:
        """x[t + 1] for the words or the contexts."""
        move = blocks.draw(side, -gain * pull[side], noise_sd * noise(side))
        return gain * now[side] + move - OVERRELAXATION * before[side]

    with serial_blas():
        product, steps = _product_by_difference(hessian), range(-BURN_IN, n_probes)
        before, now = (blocks.colour(np.stack([noise(0), noise(1)])) for _ in range(2))
        total, limit = np.zeros_like(now), RUNAWAY * abs(now).max()
        for step in track(steps, "Covariance", len(steps), hessian.progressbar):
            pull = product(now)
            before, now = now, np.stack(list(parallel_map(advance, (0, 1))))
            if abs(now).max() > limit:  # a saddle point, which only more damping can hold
                again = _gibbs(hessian, n_probes, seed, max(4 * damping, 0.1))
                return again._replace(negative_curvatures=1)
            if step >= 0:
                one_chain = hessian.symmetries.remove(np.stack([before[0], now[1]]))
                probes[step] = one_chain[1]
                total += one_chain
        # The flattest directions outlast the others, so the chain's mean is rich in them.
        whitened = hessian.whitened(product, blocks)
        least, _ = extreme_curvatures(whitened, blocks.uncolour(total), SEARCH_STEPS)
    has_drifted = least < -damping - 1e-3
    if has_drifted and least > MOST_NEGATIVE:  # no saddle, but the damping was too slight
        del probes
        return _gibbs(hessian, n_probes, seed, -2 * least)
    probes /= np.sqrt(n_probes)
    return Root(probes, int(has_drifted), damping)


def _product_by_difference(hessian: Hessian) -> Product:
    """The product of H with a direction d, with the likelihood's part as (∇(θ + εd) - ∇θ) / ε.

    A gradient takes three matrix products, where the Hessian's product takes seven. The error is
    about a thousandth of the noise that each Gibbs step adds.
    """
    theta: np.ndarray = hessian.theta.astype(working_type(hessian.theta))
    at_mode = np.stack(hessian.kernel.gradient(*theta)[1:])
    size = max(abs(theta).max(), hessian.precision**-0.5)

    def product(direction: np.ndarray) -> np.ndarray:
        step = NUDGE * float(size / abs(direction).max())
        change = at_mode - hessian.kernel.gradient(*(theta + step * direction))[1:]
        return (change / step + hessian.precision * direction).astype(direction.dtype, copy=False)

    return product


def _prior_shares(model: SGNS, mode: Mode) -> np.ndarray:
    """The mean eigenvalue of ΛB⁻¹, for evenly spaced words of the core."""
    words = np.unique(np.linspace(0, model.core - 1, 101).astype(int))
    precision = mode.word_prior.take(words).blocks()
    blocks = WordBlocks(model.counts.take(words), mode.rho[words], mode.alpha, precision)
    return np.trace(blocks.solve(precision), axis1=1, axis2=2) / model.dim
