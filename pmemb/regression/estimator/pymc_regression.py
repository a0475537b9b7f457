"""A regression as a PyMC model: some words' coefficients, against the fixed contexts."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from pmemb.model.components import sgns_likelihood
from pmemb.model.declaration import building_graphs, declare_words
from pmemb.regression.estimator.estimator import HELD_SCALE, Estimator
from pmemb.regression.estimator.wordregression import WordGradients


def regression_model(estimator: Estimator, words: np.ndarray) -> pm.Model:
    """See `Regression.pymc_model`."""
    shared, design = estimator.shared, estimator.design
    # An observation is one word in the documents of one covariate pattern.
    text, positions, starts = estimator.documents.occurrences.take(words)
    owners = np.repeat(np.arange(len(words)), np.diff(starts))
    keys = owners * len(design.matrix) + design.patterns[text.documents[positions]]
    distinct, sizes = np.unique(keys, return_counts=True)
    owners, patterns = np.divmod(distinct, len(design.matrix))
    index = positions[np.argsort(keys, kind="stable")], np.cumsum([0, *sizes])
    counts = estimator.counts(words[owners], text, *index)

    def parts(word: WordGradients) -> tuple[np.ndarray, np.ndarray]:
        """Each pattern's x - x̄, and each column's scale."""
        rows = design.matrix - word.shares @ design.matrix[word.patterns]
        return rows, np.nan_to_num(estimator.word_scales(word), posinf=shared.prior_scale)

    rows, scales = map(np.array, zip(*estimator.map_words(parts, words, "Fitting words")))
    prior, dim = shared.word_prior.take(words), shared.vectors.shape[1]
    coords = {"word": shared.spell(words), "dim": range(dim)}
    # model=None keeps this model apart from any that the user has open.
    with building_graphs(), pm.Model(coords=coords, model=None) as model:
        rho = declare_words(prior)
        betas = []
        for term, name in enumerate(design.term_names):
            name = name.replace("/", "_").replace("::", "_")  # PyMC reserves those
            sd, column = scales[:, design.column_terms == term, None], f"{name}_column"
            model.add_coord(column, range(sd.shape[1]))
            betas.append(pm.Normal(f"beta_{name}", 0, sd, dims=("word", column, "dim")))
        beta, vectors = pt.concatenate(betas, axis=1), []
        if len(b := estimator.background):
            # Along the background a word moves freely, and β has no part in that.
            model.add_coords({"column": range(rows.shape[-1]), "direction": range(len(b))})
            along = pm.Normal("background", 0, HELD_SCALE, dims=("word", "column", "direction"))
            beta += (along - beta @ b.T) @ b
        for word in range(len(words)):
            own = patterns[owners == word]
            vectors.append(rho[word] + pt.dot(rows[word, own], beta[word]))
        alpha = shared.context_vectors.astype(float)
        sgns_likelihood("pairs", pt.concatenate(vectors), alpha, counts, likelihood="kernel")
    return model
