"""A regression as a PyMC model: some words' coefficients, against the fixed contexts."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy import sparse

from pmemb.counts.cells import Cells, RankOne
from pmemb.model.blocks import sgns_likelihood
from pmemb.variation.coefficients import by_cell
from pmemb.variation.design import Design
from pmemb.variation.scores import parts_of
from pmemb.variation.text import Text


def regression_model(text: Text, design: Design, scales: np.ndarray, words: np.ndarray) -> pm.Model:
    """See `Regression.pymc_model`. `scales` has one for each term."""
    shared, (counts, owners, rows) = text.shared, _observations(text, design, words)
    prior, dim = shared.word_prior.take(words), shared.vectors.shape[1]
    coords = {"word": [shared.words[word] for word in words], "dim": range(dim)}
    with pm.Model(coords=coords) as model:
        rho = pm.MvNormal("rho", prior.mean, tau=prior.blocks(), dims=("word", "dim"))
        betas = []
        for term, (name, scale) in enumerate(zip(design.term_names, scales)):
            name = name.replace("/", "_").replace("::", "_")  # PyMC reserves those
            model.add_coord(f"{name}_column", range((design.column_terms == term).sum()))
            betas.append(
                pm.Normal(f"beta_{name}", 0, scale, dims=("word", f"{name}_column", "dim"))
            )
        beta = pt.concatenate(betas, axis=1)
        vectors = [
            rho[word] + pt.dot(rows[owners == word], beta[word]) for word in range(len(words))
        ]
        alpha = shared.context_vectors.astype(float)
        sgns_likelihood("pairs", pt.concatenate(vectors), alpha, counts, likelihood="kernel")
    return model


def _observations(
    text: Text, design: Design, words: np.ndarray
) -> tuple[Cells, np.ndarray, np.ndarray]:
    """A row for each word in each cell that has it: its counts, its word, and x - x̄."""
    positives, totals, rows = [], [], []
    for uses in text.uses(words):
        present, cells = np.unique(design.cells[uses.documents], return_inverse=True)
        positive, negative = parts_of(by_cell(uses.counts, cells))
        mean_row = np.average(design.cell_rows[present], axis=0, weights=negative.rows + 1e-9)
        positives.append(positive)
        totals.append(negative.rows)
        rows.append(design.cell_rows[present] - mean_row)
    negatives = RankOne(np.concatenate(totals), negative.columns)
    owners = np.repeat(np.arange(len(words)), [len(part) for part in rows])
    return Cells(sparse.vstack(positives, "csr"), negatives), owners, np.vstack(rows)
