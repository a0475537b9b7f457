"""A fit's vectors, and what predictive checks need, in ArviZ's layout."""

from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from pmemb.errors import InputError, require_memory
from pmemb.model.symmetry import triangular_rotation
from pmemb.posterior.quantities import LOGIT, Quantity, cooccurrence
from pmemb.posterior.results import SAMPLE_DIMS, text_array
from pmemb.posterior.wordlists import Resolver

if TYPE_CHECKING:
    from pmemb.posterior.fit import Fit
    from pmemb.posterior.protocol import Posterior


def to_datatree(fit: "Fit", words: Any, predictive: bool) -> xr.DataTree:
    """See `Fit.to_datatree`."""
    rows = np.arange(len(fit.words))
    if words is not None:
        (found,) = Resolver(fit.vocabulary, "raise", may_drop=False).lists(words=words)
        rows = np.array(list(dict.fromkeys(found)))
    columns = rows[rows < len(fit.context_vectors)]
    coords = {
        "word": text_array(fit.spell(rows)),
        "context": text_array(fit.spell(columns)),
        "dim": np.arange(fit.vectors.shape[1]),
    }

    def labelled(rho: np.ndarray, alpha: np.ndarray, *lead: str) -> xr.Dataset:
        variables = {
            "rho": ((*lead, "word", "dim"), rho),
            "alpha": ((*lead, "context", "dim"), alpha),
        }
        return xr.Dataset(variables, coords)

    groups = {"estimate": labelled(fit.vectors[rows], fit.context_vectors[columns])}
    groups["estimate"].update(fit.hyperparameters.labelled(columns))
    if predictive:
        groups |= _predictive_groups(fit)
    if fit.approximation is not None:
        draws = _vector_draws(fit, fit.approximation, rows, columns)
        groups["posterior"] = labelled(*draws, *SAMPLE_DIMS)
        groups["posterior"].update(fit.hyperparameters.labelled(columns, draws=True))
        if stats := getattr(fit.approximation, "sample_stats", None):
            groups["sample_stats"] = xr.Dataset({k: (SAMPLE_DIMS, v) for k, v in stats.items()})
    tree = xr.DataTree.from_dict({name: _numbered(group) for name, group in groups.items()})
    tree.attrs["method"] = fit.diagnostics["method"]
    return tree


def _numbered(group: xr.Dataset) -> xr.Dataset:
    return group.assign_coords(
        {dim: np.arange(group.sizes[dim]) for dim in SAMPLE_DIMS if dim in group.dims}
    )


def _vector_draws(
    fit: "Fit", posterior: "Posterior", rows: np.ndarray, columns: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Draws, each turned so that the anchors form their triangle, if the model has one."""
    anchors = np.empty(0, int) if fit.anchors is None else fit.anchors
    n_vectors, dim = len(rows) + len(columns) + 2 * len(anchors), fit.vectors.shape[1]
    require_memory(
        24.0 * np.prod(posterior.shape) * n_vectors * dim,
        f"Holding the draws of {len(rows):,} words",
        "Name the words that you need with words=, or fit with fewer draws.",
    )
    rho, alpha = posterior.vector_draws(np.concatenate([rows, anchors]), columns)
    if fit.anchors is None:
        return rho, alpha
    rotation = triangular_rotation(rho[:, :, len(rows) :])
    rho = rho[:, :, : len(rows)] @ rotation
    for place, anchor in enumerate(anchors):
        rho[:, :, rows == anchor, place + 1 :] = 0  # and not merely to rounding error
    return rho, alpha @ rotation


def _predictive_groups(fit: "Fit") -> dict[str, xr.Dataset]:
    from scipy import stats

    if fit.observed is None or fit.approximation is None:
        raise InputError(
            "predictive=True needs draws from a model with a Binomial likelihood: whole-number "
            'counts, likelihood="binomial", and any method but fit_map.'
        )
    pattern, positives = fit.observed.observed()
    require_memory(
        60.0 * np.prod(fit.approximation.shape) * pattern.nnz,
        f"Predicting {pattern.nnz:,} cells",
        "Fit with fewer draws, or use compare_models.",
    )
    (words, contexts), trials = pattern.tocoo().coords, pattern.data.astype(int)
    p = fit.approximation.draws(Quantity(cooccurrence, words[:, None], LOGIT, contexts))
    cells = {
        "pairs_cell": np.arange(len(trials)),
        "first": ("pairs_cell", text_array(fit.spell(words))),
        "second": ("pairs_cell", text_array(fit.spell(contexts))),
    }
    dims = (*SAMPLE_DIMS, "pairs_cell")
    groups: dict[str, Any] = {
        "observed_data": {"pairs": (dims[-1], positives.astype(int))},
        "constant_data": {"pairs_trials": (dims[-1], trials)},
        "log_likelihood": {"pairs": (dims, stats.binom.logpmf(positives, trials, p))},
        "posterior_predictive": {"pairs": (dims, np.random.default_rng(0).binomial(trials, p))},
    }
    return {name: xr.Dataset(variables, cells) for name, variables in groups.items()}
