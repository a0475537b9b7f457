"""A few words' vectors against fixed contexts, as a PyMC model."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from pmemb.model.counts.cells import Cells
from pmemb.model.declaration import building_graphs
from pmemb.model.priors.base import CONTEXT_DIMS, WORD_DIMS
from pmemb.model.wordprior import WordPrior


def conditional_model(
    words: list[str], contexts: list[str], prior: WordPrior, cells: Cells, alpha: np.ndarray
) -> pm.Model:
    """See `Fit.pymc_model`. `prior` and `cells` have a row for each of `words`.

    So few rows need no tuned kernel, and plain float64 tensors suit every sampler.
    """
    coords = {"word": words, "context": contexts, "dim": range(alpha.shape[1])}
    # model=None keeps this model apart from any that the user has open.
    with building_graphs(), pm.Model(coords=coords, model=None) as model:
        positive, negative = (
            pm.Data(name, counts.toarray().astype(float), dims=("word", "context"))
            for name, counts in [("positive", cells.positive), ("negative", cells.negative)]
        )
        rho = declare_words(prior)
        scores = rho @ pm.Data("alpha", alpha.astype(float), dims=CONTEXT_DIMS).T
        # n⁺ log σ(s) + n⁻ log σ(-s), with one logarithm.
        terms = positive * scores - (positive + negative) * pt.softplus(scores)
        pm.Potential("pairs", terms.sum(axis=1), dims="word")
    return model


def declare_words(prior: WordPrior) -> Any:
    """``rho`` under this prior, in the open model."""
    if prior.precisions.ndim == 2:
        return pm.Normal("rho", prior.mean, prior.diagonals() ** -0.5, dims=WORD_DIMS)
    return pm.MvNormal("rho", prior.mean, tau=prior.blocks(), dims=WORD_DIMS)
