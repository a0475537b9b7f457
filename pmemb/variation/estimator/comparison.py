"""A contrast Σ_p weight_p ρ(x_p) for one word: its test, and what noise alone would give."""

from typing import NamedTuple

import numpy as np

from pmemb.engine.regression import inflation
from pmemb.variation.estimator.signflip import sign_flip_p
from pmemb.variation.estimator.vectors import WordVectors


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
    dof, p : float
        `contrast_dof`, which an interval needs, and `contrast_p`, which a ranking does.
    """

    estimate: np.ndarray
    null: np.ndarray
    equal: np.ndarray
    errors: np.ndarray
    dof: float = np.nan
    p: float = np.nan


def compare(vectors: WordVectors, weights: np.ndarray, signs: np.ndarray) -> Comparison:
    """`weights` has one for each point, and `signs` is (replicates, clusters)."""
    # Given that the contrast is zero, each point loses its regression on the contrast.
    covariances = vectors.regression.shares * (vectors.weights @ weights) @ vectors.weights
    slopes = covariances / (covariances @ weights + 1e-300)
    null_scores = vectors.mean_scores - np.outer(slopes, weights @ vectors.mean_scores)
    null = vectors.word.vector + vectors.moves(null_scores)
    equal = vectors.word.vector + null_scores @ vectors.covariances[vectors.shares.min()]
    return Comparison(vectors.estimate, null, equal, vectors.errors(signs, weights))


def contrast_dof(vectors: WordVectors, weights: np.ndarray) -> float:
    """Satterthwaite's degrees of freedom for the sum of the clusters' squares, less the fit's."""
    _, variances, loadings = _terms(vectors, weights)
    left = 1 - vectors.regression.absorbed(loadings).sum() / variances.sum()
    return float(left / np.square(variances / variances.sum()).sum())


def contrast_p(vectors: WordVectors, weights: np.ndarray) -> float:
    """The p-value of the hypothesis that the contrast is zero."""
    regression, (contrast, variances, loadings) = vectors.regression, _terms(vectors, weights)
    # Under the hypothesis the fitted difference is noise too, so each cluster takes back its
    # share of it. The parts then add up to the whole difference.
    shares, parts = variances / variances.sum(), regression.parts(contrast, regression.residuals)
    parts = parts[:, 0] + np.outer(shares, weights @ vectors.mean_scores - parts.sum(axis=0))
    absorbed = regression.absorbed(loadings, loadings - np.outer(shares, loadings.sum(axis=0)))
    return sign_flip_p(parts @ vectors.word.whitener, inflation(absorbed / variances))


def _terms(vectors: WordVectors, weights: np.ndarray) -> tuple[np.ndarray, ...]:
    """The contrast's own weights c, and each cluster's variance and loadings under them."""
    regression, contrast = vectors.regression, vectors.weights @ weights[:, None]
    variances = regression.by_cluster(contrast**2)[:, 0] + 1e-300
    return contrast, variances, regression.loadings(contrast)[:, 0]
