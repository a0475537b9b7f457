"""A contrast Σ_p weight_p ρ(x_p) for one word, and what noise alone would give."""

from typing import NamedTuple

import numpy as np

from pmemb.regression.estimator.parts import Parts
from pmemb.regression.estimator.vectors import WordVectors
from pmemb.regression.leastsquares import dense, inflation


class Comparison(NamedTuple):
    """Vectors are (points, dim).

    Attributes
    ----------
    estimate : ndarray
    null : ndarray
        The estimate, had the contrast of the mean scores been zero.
    equal : ndarray
        The same, had all the points been of one size, and so shrunk alike.
    errors : ndarray
        (replicates, points, dim), from flipping the signs of the clusters' errors.
    dof : float
        The degrees of freedom of those errors.
    """

    estimate: np.ndarray
    null: np.ndarray
    equal: np.ndarray
    errors: np.ndarray
    dof: float = np.nan


def compare(vectors: WordVectors, weights: np.ndarray, signs: np.ndarray) -> Comparison:
    """`weights` has one for each point, and `signs` is (replicates, clusters)."""
    # Given that the contrast is zero, each point loses its regression on the contrast.
    covariances = vectors.regression.pattern_shares * (vectors.weights @ weights) @ vectors.weights
    slopes = covariances / (covariances @ weights + 1e-300)
    null_scores = vectors.mean_scores - np.outer(slopes, weights @ vectors.mean_scores)
    null = vectors.word.vector + vectors.moves(null_scores)
    equal = vectors.word.vector + vectors.word.curvature.steps(null_scores, vectors.shares.min())
    return Comparison(vectors.estimate, null, equal, vectors.errors(signs, weights))


def contrast_parts(vectors: WordVectors, weights: np.ndarray, as_moves: bool) -> Parts:
    """The clusters' parts in the contrast of the moves, or else of the whitened mean scores."""
    regression, used = vectors.regression, weights != 0
    contrast = vectors.weights[:, used] @ weights[used, None]
    variances, loadings = (
        regression.cluster_variances(contrast),
        dense(regression.loadings(contrast)),
    )
    shares = variances / variances.sum()
    # If nothing differs, the fitted difference is noise too, so each cluster takes back its share
    # of it. The parts then add up to the whole difference.
    if as_moves:
        errors = np.zeros((len(shares), len(vectors.word.vector)))
        for share in set(vectors.shares[used]):
            alike = used & (vectors.shares == share)
            parts = regression.parts(vectors.weights[:, alike] @ weights[alike, None])[:, 0]
            errors += vectors.word.curvature.steps(parts, share)
        whole = weights @ vectors.estimate
    else:
        errors = regression.parts(contrast)[:, 0] @ vectors.word.curvature.whitener
        whole = weights @ vectors.mean_scores @ vectors.word.curvature.whitener
    parts = errors + np.outer(shares, whole - errors.sum(axis=0))
    absorbed = regression.absorbed(loadings - np.outer(shares, loadings.sum(axis=0)), loadings)
    return Parts(parts[:, None], inflation(absorbed / variances), shares[:, None, None])
