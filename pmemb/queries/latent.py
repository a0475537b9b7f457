"""A result as a variable in the user's own PyMC model."""

from typing import Any, Protocol, runtime_checkable

import numpy as np
import pandas as pd
import xarray as xr

from pmemb.errors import InputError, InputTypeError, require_boolean
from pmemb.queries.measurement import true_values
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


@runtime_checkable
class HasDraws(Protocol):
    def draws(self) -> xr.DataArray: ...


def latent(
    name: str, result: xr.DataTree | xr.DataArray | HasDraws, *, shrink: bool | None = None
) -> Any:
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
    if isinstance(result, xr.DataTree) and "quantity" in result.attrs:
        if "posterior" not in result.children:
            raise InputError(
                "This result has estimates but no draws, so there is no error to carry. Query a "
                "fit by fit_bootstrap or fit_laplace, not by fit_map."
            )
        result = result["posterior"][result.attrs["quantity"]]
    elif not isinstance(result, xr.DataArray) and isinstance(result, HasDraws):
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
    if draws.name not in BOUNDED or "contrast" in getattr(result, "attrs", {}):
        return UNBOUNDED
    scale, back, low, high = BOUNDED[str(draws.name)]
    return (scale, back) if low <= draws.min() and draws.max() <= high else UNBOUNDED
