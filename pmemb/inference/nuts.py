"""The No-U-Turn sampler: the reference for small models.

nutpie samples the core. Each rarer word is then drawn from its Laplace approximation, given each
draw of the contexts.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from pmemb.errors import (
    InputError,
    import_extra,
    require_between,
    require_integer,
    require_memory,
    warn,
    wording,
)
from pmemb.inference.engine.blocks import WordBlocks
from pmemb.inference.map import in_reporting_form, make_fit
from pmemb.inference.programs import compiled, other_names, start_at, starting_mode
from pmemb.model.symmetry import balancing_stretch, procrustes
from pmemb.optimize.mode import Mode
from pmemb.parallel import is_watched, n_threads, serial_blas
from pmemb.queries.fit import Fit
from pmemb.queries.hyperparameters import Hyperparameters
from pmemb.queries.posterior import Samples
from pmemb.queries.quantities import Quantity, cooccurrence, cosine
from pmemb.queries.results import SAMPLE_DIMS
from pmemb.sgns import SGNS, require_model

MAX_PARAMETERS = 5000  # before a warning
MAX_REUSED_CELLS = 1000  # past this, quicker steps pay for compiling each model's data in
MAX_R_HAT, MIN_ESS_PER_CHAIN = 1.01, 100  # as PyMC and ArviZ ask (Vehtari et al., 2021)
N_WATCHED = 100  # cosines, probabilities and vectors, whose chains must agree
# The well-determined directions turn back long before the stretches have moved. Never stopping
# short of 2⁶ steps gives more effective draws for each gradient, and several times more a draw.
LEAST_DEPTH = 6


def fit_nuts(
    model: SGNS,
    *,
    seed: int = 0,
    draws: int = 1000,
    tune: int = 500,
    chains: int = 4,
    target_accept: float = 0.8,
    progressbar: bool | None = None,
) -> Fit:
    """Sample the posterior with nutpie. Needs the ``nuts`` extra, and a small model.

    Chains start scattered around the MAP. A query's estimate is the median of its draws. The fit's
    `vectors` factor the posterior mean of the logits, which does not depend on rotation. Under
    another prior than the default, they are the mean of the draws, each turned to face the MAP.

    Parameters
    ----------
    model : SGNS
    seed : int
    draws, tune : int
        Kept and warm-up draws in each chain.
    chains : int
    target_accept : float
    progressbar : bool, optional
        False hides the bar that a terminal or notebook would show.

    Returns
    -------
    Fit
        ``diagnostics`` holds ``divergences``; ``r_hat``, ``ess_bulk`` and ``ess_tail``, the
        worst over 100 cosines and 100 co-occurrence probabilities; and, for the triangular
        model, ``r_hat_vectors``, the worst over the entries of 100 vectors. The fit has converged
        with no divergence, R-hat up to 1.01, and an effective sample size of 100 for each chain.
    """
    require_model(model, edits_allowed=True)
    seed = require_integer("seed", seed, least=0)
    draws = require_integer("draws", draws, least=4)
    tune = require_integer("tune", tune)
    chains = require_integer("chains", chains, least=2)
    require_between("target_accept", target_accept, 0, 1)
    nutpie = import_extra("nutpie", "nuts")
    issued = _check_size(model, chains * (draws + tune))
    program, data = compiled(model, "nuts", _compile, freeze=model.core**2 > MAX_REUSED_CELLS)
    mode = starting_mode(model, None, False)
    program = replace(program.with_data(**data), initial_point_func=_starts(model, mode))
    with serial_blas():
        sampler = nutpie.sample(
            program,
            draws=draws,
            tune=tune,
            chains=chains,
            cores=min(chains, n_threads()),
            seed=seed,
            target_accept=target_accept,
            mindepth=LEAST_DEPTH,
            save_warmup=False,
            progress_bar=is_watched(progressbar),
            blocking=False,  # a blocking call swallows Ctrl-C, and returns unfinished chains
        )
        try:
            trace = sampler.wait()
        except KeyboardInterrupt:
            sampler.cancel()
            raise
    stats = {name: values.values for name, values in trace["sample_stats"].items()}
    stats = {name: values for name, values in stats.items() if values.dtype.kind in "biuf"}
    drawn = trace["posterior"]
    core = Samples(drawn["rho"].values, drawn["alpha"].values, stats, by_median=True)

    is_default = model.prior is None and not model.is_edited
    rho, alpha = _factored_mean(core) if is_default else _aligned_mean(core, mode)
    estimate = in_reporting_form(model, replace(mode, rho=rho, alpha=alpha))
    estimate = model.solver().fold_in(estimate, model.counts)
    samples = _with_rare_words(model, estimate, core, seed)
    other_draws = {name: drawn[name].values for name in other_names(model.pymc_model)}
    means = {name: values.mean(axis=(0, 1)) for name, values in other_draws.items()}
    others = replace(Hyperparameters.of(model.pymc_model, means), draws=other_draws)
    diagnostics = _diagnose(core, model.constraint) | {"seed": seed}
    warnings = _warnings(diagnostics)
    return make_fit(model, "nuts", estimate, diagnostics, warnings, samples, others, issued=issued)


def _compile(pymc_model: Any) -> Any:
    names = ["rho", "alpha", *other_names(pymc_model)]
    if reserved := [name for name in names if name in SAMPLE_DIMS]:
        raise InputError(
            f"The sampler numbers its results by chain and draw, so it cannot keep a variable "
            f"named {reserved[0]!r}. Rename that variable."
        )
    program = import_extra("nutpie", "nuts").compile_pymc_model(pymc_model, var_names=names)
    return replace(program, dims={})  # `Fit` does the labelling, and xarray cannot repeat a dim


def _check_size(model: SGNS, n_draws: int) -> list[str]:
    """Refuse draws that will not fit in memory. Return the warnings that were issued."""
    methods = wording("fit_laplace, fit_bootstrap or fit_advi", "another --method")
    alternatives = f"Use {methods}, or lower {wording('core and dim', '--core and --dim')}."
    n_parameters, warnings = 2 * model.core * model.dim, []
    if n_parameters > MAX_PARAMETERS:
        warnings = [f"{n_parameters:,} parameters may take NUTS hours or days. {alternatives}"]
        warn(warnings[0])
    n_bytes = 24.0 * n_draws * (len(model.words) + model.core) * model.dim
    require_memory(n_bytes, f"Holding {n_draws:,} draws of every vector", alternatives)
    return warnings


def _starts(model: SGNS, mode: Mode) -> Any:
    """A function from a chain's seed to its start. Zero, the default, is a saddle point."""
    variables = start_at(model, mode)
    names = [variable.name for variable in model.pymc_model.value_vars]
    centre, sd = np.hstack([variables[name].reshape(2, -1) for name in names])
    return lambda seed, *_: np.random.default_rng(seed).normal(centre, 2 * sd)


def _factored_mean(samples: Samples) -> tuple[np.ndarray, np.ndarray]:
    """The balanced factors of the mean of ραᵀ, by its SVD."""
    dim, summed = samples.rho.shape[-1], (0, 1, 3)
    logits = np.tensordot(samples.rho, samples.alpha, (summed, summed)) / np.prod(samples.shape)
    left, singular, right = np.linalg.svd(logits)
    return left[:, :dim] * singular[:dim] ** 0.5, right[:dim].T * singular[:dim] ** 0.5


def _aligned_mean(samples: Samples, mode: Mode) -> tuple[np.ndarray, np.ndarray]:
    """The mean of the draws, each turned to face the mode."""
    stacked = np.concatenate([samples.rho, samples.alpha], axis=2)
    mean = (stacked @ procrustes(stacked, mode.theta.reshape(stacked.shape[2:]))).mean(axis=(0, 1))
    return mean[: len(mode.alpha)], mean[len(mode.alpha) :]


def _with_rare_words(model: SGNS, estimate: Mode, core: Samples, seed: int) -> Samples:
    """Give each word outside the core its Laplace conditional on each draw of the contexts."""
    if model.core == len(model.words):
        return core
    rows, alpha = slice(model.core, None), estimate.alpha
    rare, precision = estimate.rho[rows], estimate.word_prior.take(rows).blocks()
    blocks = WordBlocks(model.counts.take(rows), rare, alpha, precision)
    thetas = np.stack([core.rho, core.alpha], axis=2).reshape(-1, 2, *alpha.shape)
    alphas = thetas[:, 1]
    # The response is linear, so each draw's rotation and stretch are taken out and put back.
    # Only the default prior's estimate is balanced, so only there is the stretch known.
    unstretch = np.eye(model.dim)
    if model.prior is None:
        unstretch = np.array([balancing_stretch(*theta.mT @ theta)[1] for theta in thetas])
    turns = unstretch @ procrustes(alphas @ unstretch, alpha)
    noise = np.random.default_rng(seed).standard_normal((len(rare), *alphas.shape[::2]))
    errors = noise @ blocks.whiteners + blocks.response(alphas @ turns - alpha)
    draws = (rare + errors.swapaxes(0, 1)) @ turns.swapaxes(1, 2)
    draws = np.concatenate([core.rho, draws.reshape(*core.shape, *rare.shape)], axis=2)
    return replace(core, rho=draws)


def _diagnose(samples: Samples, constraint: str) -> dict[str, Any]:
    import arviz_stats as azs

    size, dim = samples.rho.shape[2:]
    first, step = np.random.default_rng(0).integers([0, 1], [size, max(size, 2)], (N_WATCHED, 2)).T
    second = (first + step) % size  # random pairs of different words
    quantities = [Quantity(cooccurrence, first[:, None], contexts=second)]
    if dim > 1 and size > 1:
        quantities.append(Quantity(cosine, np.column_stack([first, second])))
    invariants = np.concatenate([samples.draws(quantity) for quantity in quantities], axis=-1)
    diagnostics = {
        "divergences": int(samples.sample_stats["diverging"].sum()),
        "r_hat": float(azs.rhat(invariants).max()),
        "ess_bulk": float(azs.ess(invariants).min()),
        "ess_tail": float(azs.ess(invariants, method="tail", prob=(0.05, 0.95)).min()),
    }
    if constraint == "triangular":
        diagnostics["r_hat_vectors"] = float(azs.rhat(samples.alpha[:, :, :N_WATCHED]).max())
    ess = min(diagnostics["ess_bulk"], diagnostics["ess_tail"])
    mixed = diagnostics["r_hat"] <= MAX_R_HAT and ess >= MIN_ESS_PER_CHAIN * samples.shape[0]
    return {"converged": mixed and not diagnostics["divergences"], **diagnostics}


def _warnings(diagnostics: dict[str, Any]) -> list[str]:
    if not diagnostics["converged"]:
        return [
            "NUTS did not converge, so it is unreliable. It had {divergences} divergences, R-hat "
            "up to {r_hat:.3f}, and effective sample sizes down to {ess_bulk:.0f} (bulk) and "
            "{ess_tail:.0f} (tail). ".format(**diagnostics)
            + wording("Raise draws, tune or target_accept.", "Raise --draws.")
        ]
    if diagnostics.get("r_hat_vectors", 1) > MAX_R_HAT:
        return [
            "The chains agree on what queries report, but not on the vectors' entries (R-hat "
            "{r_hat_vectors:.3f}): the anchors fix the rotation weakly. Raise draws before "
            "using to_datatree.".format(**diagnostics)
        ]
    return []
