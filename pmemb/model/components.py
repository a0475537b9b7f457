"""The two pieces that SGNS is built from, for use inside any ``pm.Model``."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from pmemb.errors import InputError
from pmemb.model.counts.cells import Cells
from pmemb.model.likelihood.kernels import choose_likelihood, kernel_for
from pmemb.model.likelihood.ops import LogLikelihood


def triangular_embedding(
    name: str, *, scale: Any, anchors: Sequence[int | str] | np.ndarray, dims: tuple[str, str]
) -> Any:
    r"""Declare Normal(0, `scale`) vectors with their common rotation removed.

    The anchors' rows form a lower triangle :math:`L` with a positive diagonal,

    .. math:: L_{ii} \sim \text{scale} \cdot \chi_{d - i + 1}, \qquad i = 1, \dots, d,

    and every other entry is normal. By Bartlett's decomposition, anything that does not depend on
    rotation then has the prior, and so the posterior, that it has with unconstrained vectors.

    Parameters
    ----------
    name : str
        The free variables are ``{name}_free`` and ``{name}_chi2``.
    scale : float or scalar tensor
    anchors : sequence of int or str
        One row for each dimension, by position or by label. Words with many observations and
        unlike vectors sample best; `SGNS.anchors` is such a choice.
    dims : (str, str)
        The model's coordinates for the words and for the dimensions.

    Returns
    -------
    TensorVariable
        A deterministic of shape (words, dimensions).
    """
    coords = pm.modelcontext(None).coords
    if len(dims) != 2 or any(coords.get(dim) is None for dim in dims):
        raise InputError(f"dims must name two of the model's coords, {list(coords)}, not {dims}.")
    words, dim = list(coords[dims[0]]), len(coords[dims[1]])
    order = pm.Data(f"{name}_order", triangular_order(words, dim, anchors))
    rows, columns = np.tril_indices(len(words), -1, dim)
    diagonal = np.arange(dim)
    free = pm.Normal(f"{name}_free", 0, scale, shape=len(rows))
    chi2 = pm.ChiSquared(f"{name}_chi2", nu=dim - diagonal, shape=dim)
    triangle = pt.zeros((len(words), dim))[rows, columns].set(free)
    triangle = triangle[diagonal, diagonal].set(scale * pt.sqrt(chi2))
    return pm.Deterministic(name, pt.specify_shape(triangle[order], (len(words), dim)), dims=dims)


def triangular_order(words: list[Any], dim: int, anchors: Any) -> np.ndarray:
    """Each word's row in the triangle: the anchors come first, in their given order."""
    rows = [words.index(a) if isinstance(a, str) and a in words else a for a in anchors]
    if len(rows) != dim or len(set(rows) & set(range(len(words)))) != dim:
        raise InputError(
            f"anchors must be {dim} distinct words, or positions under {len(words)}, one for "
            f"each dimension, not {list(anchors)}."
        )
    return np.argsort([*rows, *np.delete(np.arange(len(words)), rows)])


def sgns_likelihood(
    name: str, rho: Any, alpha: Any, counts: Cells, *, likelihood: str = "auto"
) -> Any:
    r"""Observe pair counts under skip-gram with negative sampling.

    .. math:: \sum_{w,v} n^+_{wv} \log \sigma(\rho_w^\top \alpha_v)
              + n^-_{wv} \log \sigma(-\rho_w^\top \alpha_v)

    Parameters
    ----------
    name : str
    rho, alpha : tensor
        A row for each word, and for each context, of `counts`.
    counts : PairCounts
    likelihood : {"auto", "binomial", "kernel"}
        ``"binomial"`` is an observed variable on the non-empty cells, which ArviZ's predictive
        checks and ``loo`` can use; it needs whole numbers. ``"kernel"`` is a potential on the
        tuned kernels. ``"auto"`` takes the first for small whole-number counts.

    Returns
    -------
    TensorVariable
    """
    rho, alpha = (pt.as_tensor(side, allow_xtensor_conversion=True) for side in (rho, alpha))
    for side, vectors, size in zip(["rho", "alpha"], [rho, alpha], counts.shape):
        if vectors.ndim != 2 or vectors.type.shape[0] not in (None, size):
            raise InputError(f"{side} has shape {vectors.type.shape}; give it {size} rows.")
    if choose_likelihood(counts, likelihood) == "kernel":
        return pm.Potential(name, LogLikelihood(kernel_for(counts))(rho, alpha)[0])
    dims, (pattern, positives) = f"{name}_cell", counts.observed()
    flat = np.ravel_multi_index(pattern.tocoo().coords, counts.shape)
    position, trials, observed = (
        pm.Data(f"{name}_{key}", values.astype(np.int32), dims=dims)
        for key, values in [("position", flat), ("trials", pattern.data), ("positives", positives)]
    )
    scores = (rho @ alpha.T).ravel()[position]
    return pm.Binomial(name, n=trials, logit_p=scores, observed=observed, dims=dims)
