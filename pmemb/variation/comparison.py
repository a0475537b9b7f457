"""One word's vectors at the points of a contrast, by one scoring step from its pooled vector.

Each is linear in the documents' scores, ρ_p = ρ + S Σᵢ c_ip gᵢ. The weights c come from least
squares, which holds the other covariates fixed, and S = (H + Λ / share)⁻¹ shrinks all points alike.
So where the points do not differ, their vectors differ by noise of mean zero, whatever their sizes.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pmemb.variation.scores import LeastSquares, Scores, inflation
from pmemb.variation.signflip import sign_flip_p


@dataclass(frozen=True, eq=False)
class Hypothesis:
    """That Σ_p weight_p ρ(x_p) = 0, in a linear model of the vector.

    Attributes
    ----------
    rows : ndarray
        (cells, columns): the design.
    included : ndarray
        (cells,): whose documents take part.
    scales : ndarray
        Each column's prior standard deviation, as for `LeastSquares`.
    points : ndarray
        x, (points, columns). NaN stands for the mean over the word's own uses.
    weights : ndarray
        One for each point.
    """

    rows: np.ndarray
    included: np.ndarray
    scales: np.ndarray
    points: np.ndarray
    weights: np.ndarray


class Compared(NamedTuple):
    """What queries need of a `Comparison`.

    Attributes
    ----------
    estimate : ndarray
        (points, dim).
    null : ndarray
        The nearest vectors for which the hypothesis holds.
    noise : ndarray
        (resamples, points, dim): errors of `estimate`, from flipping the signs of the units'.
    dof : float
        The degrees of freedom of that noise.
    p : float
        Of the hypothesis.
    """

    estimate: np.ndarray
    null: np.ndarray
    noise: np.ndarray
    dof: float
    p: float


class Comparison:
    """A `Hypothesis` about one word, given the cell of each of its documents."""

    def __init__(self, word: Scores, hypothesis: Hypothesis, cells: np.ndarray) -> None:
        self.word, self._weights = word, hypothesis.weights
        self._fit = LeastSquares(word, hypothesis.rows[cells], hypothesis.scales)
        points = np.where(np.isnan(hypothesis.points), self._fit.mean_row, hypothesis.points)
        self._at_points = self._fit.weights(points)  # c
        self._in_contrast = self._at_points @ hypothesis.weights
        self._residuals = self._fit.residuals(word.scores)
        # A group with a share m of the word's windows has Σᵢ mᵢ cᵢ² = 1 / m.
        self._shrinkage = word.covariance(share=1 / (word.shares @ self._at_points**2).max())

    @cached_property
    def estimate(self) -> np.ndarray:
        return self.word.vector + self._at_points.T @ self.word.scores @ self._shrinkage

    def summary(self, signs: np.ndarray) -> Compared:
        """`signs` is (resamples, clusters)."""
        word, fit, contrast = self.word, self._fit, self._in_contrast
        variances, sums = word.variances(contrast[:, None]), fit.sums(contrast[:, None])[:, 0]
        total, absorbed = max(variances.sum(), 1e-300), fit.absorbed(sums)

        # Each point gives up the part of the difference that its own noise is likely to have made.
        blame = (word.shares * contrast) @ self._at_points / total
        null = self.estimate - np.outer(blame, self._weights @ self.estimate)

        parts = word.products_by_cluster(self._at_points, self._residuals)
        changes = signs[:, word.present] * inflation(variances, absorbed)
        noise = np.tensordot(changes, parts, 1) @ self._shrinkage

        # Under the hypothesis the fitted difference is noise too, so each cluster takes back its
        # share of it. The parts then add up to the whole difference.
        shares, fitted = variances / total, contrast @ (word.scores - self._residuals)
        null_parts = self._weights @ parts + np.outer(shares, fitted)
        null_absorbed = fit.absorbed(sums, removed=sums - np.outer(shares, sums.sum(axis=0)))
        p = sign_flip_p(null_parts @ word.whitener, inflation(variances, null_absorbed))

        # Satterthwaite's degrees of freedom for the sum of the clusters' squares, less the fit's.
        dof = (1 - absorbed.sum() / total) / max(np.square(shares).sum(), 1e-300)
        return Compared(self.estimate, null, noise.astype(np.float32), float(dof), p)

    def influence(self, gradients: np.ndarray) -> np.ndarray:
        """Each document's part in a value whose gradients at the points are (points, dim)."""
        return np.vecdot(self._at_points @ gradients @ self._shrinkage, self._residuals)
