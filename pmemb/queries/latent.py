"""A result as a variable in the user's own PyMC model.

A bootstrap's draws lie around estimates m that are noisy already. So the estimates spread more
widely than the truth does, and a slope on them is too flat. Give the true values a distribution of
their own, as in a measurement-error model (Carroll, Ruppert, Stefanski and Crainiceanu, 2006):

    x_i ~ N(μ, τ²),     m_i ~ N(x_i, s_i²),

with flat priors on μ and τ. With the reliability κ_i = τ² / (τ² + s_i²), and e a draw's error,

    x_i = μ + κ_i (m_i - μ) + √κ_i e_i.

Items that share a word list share their errors, which has two consequences.

- An error that moves all items alike, or stretches them about their mean, cannot be told from
  other values of μ and τ. It is no part of s, and is carried as an independent error: from two
  dozen replicates, the other errors would seem to foretell it, and the interval would be too short.
- A few shared errors do not average out, so the noise that m really holds may be far from its
  expected size. Each draw takes it to be as large as its own.

Putting the errors' whole covariance in the model would not do. It is estimated at m, and is large
along m itself, so the model would take much of the signal for noise.
"""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy import special

from pmemb.errors import InputError, InputTypeError, require_boolean
from pmemb.queries.info import info_of
from pmemb.queries.quantities import FISHER_Z, LOG, LOGIT, PLAIN
from pmemb.queries.results import SAMPLE_DIMS

# For each bounded quantity: its unbounded scale, the way back in pytensor.tensor, and its bounds.
BOUNDED = {
    "similarity": (FISHER_Z, "tanh", -1, 1),
    "axis_similarity": (FISHER_Z, "tanh", -1, 1),
    "distance": (LOG, "exp", 0, np.inf),
    "cooccurrence": (LOGIT, "sigmoid", 0, 1),
}
UNBOUNDED = PLAIN, "as_tensor"
POSTERIORS, UNLIKE_ITEMS = {"laplace", "advi", "nuts"}, {"term", "measure"}
ROUNDING = 1e-5  # a singular value under this share of the largest is float32's noise
FEWEST_ITEMS = 4  # with fewer, τ has no posterior mean
N_SIZES, N_SCALES = 20, 200  # points in the grids of the noise's size, and of τ


def latent(name: str, result: Any, *, shrink: bool | None = None) -> Any:
    r"""Declare a result, with its error, in the ``pm.Model`` that is open.

    With :math:`m` the mean of the result's draws and :math:`R^\top R` their covariance,

    .. math:: x = m + z R, \qquad z \sim N(0, I).

    A bootstrap's draws lie around estimates that are noisy already, which would flatten a slope.
    So they are first taken as measurements of true values that have a Normal distribution of their
    own. That draws each toward the mean of all, and the noisiest furthest.

    Cosines, distances and probabilities are Normal on Fisher's z, the log and the logit scale, so
    they keep within their bounds. Two calls are independent: ask for what belongs together in one
    query, or join the draws with ``xarray.concat``.

    Parameters
    ----------
    name : str
        The free variable is ``{name}_z``.
    result : xarray.DataTree, Scores or xarray.DataArray
        A query's result; scores; or any draws with the dims ``chain`` and ``draw``.
    shrink : bool, optional
        Whether the draws are such measurements. By default those of a bootstrap, of groups, of a
        regression and of scores are, unless their items are of unlike kinds, as a regression's
        terms are. A posterior's draws have had their prior already. Under four items, none is
        shrunk.

    Returns
    -------
    TensorVariable
        A deterministic with the result's dims, which are added to the model. Along a dim that the
        model has already, it takes the model's labels, in their order.
    """
    import pymc as pm
    import pytensor.tensor as pt
    from pymc.pytensorf import floatX

    model = pm.Model.get_context(error_if_none=False)
    if model is None:
        raise InputError("latent declares a variable, so call it inside `with pm.Model():`.")
    draws = _matched_to(model, _draws_of(result)).transpose(*SAMPLE_DIMS, ...)
    shrink = _are_measurements(draws) if shrink is None else require_boolean("shrink", shrink)
    dims, shape = draws.dims[2:], draws.shape[2:]
    if name in dims:
        raise InputError(f"The result has a dim named {name!r}. Give the variable another name.")
    _require_finite(draws)

    scale, back = _scale_of(draws, result)
    values = scale.forward(draws.values.astype(float)).reshape(-1, np.prod(shape, dtype=int))
    values = true_values(values) if shrink else values
    mean, root = floatX(values.mean(axis=0)), floatX(covariance_root(values))

    for dim in dims:
        if dim not in model.coords:
            model.add_coord(dim, draws[dim].to_index())
    z = pm.Normal(f"{name}_z", shape=len(root))
    x = getattr(pt, back)(mean + z @ root)
    return pm.Deterministic(name, x.reshape(shape), dims=dims)


def covariance_root(draws: np.ndarray) -> np.ndarray:
    """R, whose RᵀR is the covariance of `draws` (draws, items), with as few rows as will do."""
    sd = draws.std(axis=0, ddof=1)
    standard = (draws - draws.mean(axis=0)) / np.where(sd > 0, sd, 1)
    _, singular, axes = np.linalg.svd(standard / np.sqrt(len(draws) - 1), full_matrices=False)
    kept = singular >= ROUNDING * singular[0]
    return singular[kept, None] * axes[kept] * sd


def _draws_of(result: Any) -> xr.DataArray:
    info = info_of(result)
    if info and isinstance(result, xr.DataTree):
        if "posterior" not in result.children:
            raise InputError(
                "This result has estimates but no draws, so there is no error to carry. Query a "
                "fit by fit_bootstrap or fit_laplace, not by fit_map."
            )
        result = result["posterior"][str(info.quantity)]
    elif not isinstance(result, xr.DataArray) and hasattr(result, "draws"):
        result = result.draws()
    if not isinstance(result, xr.DataArray) or not set(SAMPLE_DIMS) <= set(result.dims):
        raise InputTypeError(
            "latent takes the result of a query, such as fit.association(...); scores; or a "
            f"DataArray with the dims chain and draw. It was given a {type(result).__name__}."
        )
    if result.sizes["chain"] * result.sizes["draw"] < 2 or not result.size:
        raise InputError(f"latent needs several draws of some values, not {dict(result.sizes)}.")
    return result


def _are_measurements(draws: xr.DataArray) -> bool:
    """Whether the draws lie around noisy estimates of items of one kind."""
    is_posterior = draws.attrs.get("method", "nuts") in POSTERIORS  # a user's own are taken so
    return not is_posterior and not UNLIKE_ITEMS & set(draws.dims)


def _matched_to(model: Any, draws: xr.DataArray) -> xr.DataArray:
    """The draws in the order of the model's own labels, along each dim that it has already."""
    for dim in set(draws.dims) & set(model.coords):
        ours, theirs = draws[dim].to_index(), model.coords[dim]
        advice = f'Change the model\'s coords, or pass draws with .rename({dim}="another_name").'
        if theirs is None:
            if (length := model.dim_lengths[dim].eval()) != len(ours):
                raise InputError(
                    f"The model's dim {dim!r} has {length} entries and the result's has "
                    f"{len(ours)}. {advice}"
                )
        elif not ours.equals(pd.Index(theirs)):
            if lacking := [label for label in theirs if label not in ours]:
                raise InputError(
                    f"The model's dim {dim!r} has labels that the result lacks, such as "
                    f"{lacking[:5]}. {advice}"
                )
            if not ours.is_unique:
                raise InputError(f"The result repeats labels along {dim!r}. {advice}")
            draws = draws.sel({dim: list(theirs)})
    return draws


def _require_finite(draws: xr.DataArray) -> None:
    missing = (~np.isfinite(draws.values)).any(axis=(0, 1))
    if missing.any():
        first = zip(draws.dims[2:], np.argwhere(missing)[0])
        place = ", ".join(f"{dim}={draws[dim].values[index]}" for dim, index in first)
        raise InputError(
            f"{missing.sum():,} of the result's {missing.size:,} values are missing (first: "
            f"{place or 'the only one'}). Leave them out of the query or of the model's coords, "
            "or pass the draws after .dropna(dim)."
        )


def _scale_of(draws: xr.DataArray, result: Any) -> tuple[Any, ...]:
    """The scale on which to take the draws as Normal, and the name of the way back."""
    info = info_of(result)
    if draws.name not in BOUNDED or info and info.settings.contrast:
        return UNBOUNDED
    scale, back, low, high = BOUNDED[str(draws.name)]
    return (scale, back) if low <= draws.min() and draws.max() <= high else UNBOUNDED


def true_values(draws: np.ndarray) -> np.ndarray:
    """Draws of the true values, from (draws, items) that lie around the measurements."""
    measured, variances = draws.mean(axis=0), draws.var(axis=0)
    errors, centred = draws - measured, measured - measured.mean()
    if np.count_nonzero(variances) < FEWEST_ITEMS:
        return draws
    # Weighted least squares of each draw's errors on a line through the measurements.
    line = np.stack([np.ones_like(centred), centred])
    weights = np.divide(1, variances**0.5, out=np.zeros_like(variances), where=variances > 0)
    coefficients = (errors * weights) @ np.linalg.pinv(line * weights)
    shared = (coefficients @ line) * (variances > 0)
    noise = errors - shared
    sizes, variances = np.square(noise * weights).sum(axis=1), noise.var(axis=0)
    if not variances.any():
        return draws
    values, rng = np.empty_like(draws), np.random.default_rng(0)
    for alike in np.array_split(np.argsort(sizes), min(N_SIZES, len(draws))):
        own = variances * sizes[alike].mean() / sizes.mean()
        mu, tau = _population(measured, own, len(alike), rng)
        kappa = tau**2 / (tau**2 + own)
        values[alike] = mu + kappa * (measured - mu) + kappa**0.5 * noise[alike]
    return np.vstack([values + shared, values - shared])  # so that the two are uncorrelated


def _population(
    measured: np.ndarray, variances: np.ndarray, n_draws: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Draws of τ, and μ's mean given each: both (draws, 1). See Gelman et al. (2013), §5.4."""
    taus = np.sqrt(measured.var() + variances.mean()) * np.geomspace(1e-3, 30, N_SCALES)
    mus, log_densities = np.empty((2, N_SCALES))
    for place, tau in enumerate(taus):
        weights = 1 / (variances + tau**2)
        mus[place] = weights @ measured / weights.sum()
        misfit = weights @ (measured - mus[place]) ** 2
        log_densities[place] = (np.log(weights).sum() - np.log(weights.sum()) - misfit) / 2
    chosen = rng.choice(N_SCALES, (n_draws, 1), p=special.softmax(log_densities + np.log(taus)))
    return mus[chosen], taus[chosen]
