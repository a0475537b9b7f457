"""A word's log-likelihood near its vector: a score for each document, and one curvature.

With the contexts fixed, document i adds about gᵢᵀδ - ½ mᵢ δᵀHδ to the log-likelihood of the vector
ρ + δ. Here gᵢ is its score, mᵢ its share of the word's windows, and H the word's information.
Comparing documents is then weighted least squares on the scores, and resampling needs no refit.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse, special

from pmemb.counts.cells import Cells, RankOne
from pmemb.variation.text import Text, Uses

MAX_LEVERAGE = 0.9  # a unit that alone fixes a coefficient has no residual to inflate


@dataclass(frozen=True, eq=False)
class Scores:
    """The terms of the expansion for one word.

    Attributes
    ----------
    vector : ndarray
        ρ, around which the likelihood is expanded.
    scores : ndarray
        g, (documents, dim), less each document's share of their sum.
    shares : ndarray
        m, which sums to one.
    information : ndarray
        H, (dim, dim).
    precision : ndarray
        Λ, that of the word's prior.
    clusters : ndarray
        Each document's.
    """

    vector: np.ndarray
    scores: np.ndarray
    shares: np.ndarray
    information: np.ndarray
    precision: np.ndarray
    clusters: np.ndarray

    @classmethod
    def of(cls, text: Text, uses: Uses, vector: np.ndarray | None = None) -> "Scores":
        """Expand around `vector`, by default the pooled one."""
        shared, (positive, negative) = text.shared, parts_of(uses.counts)
        vector = shared.vectors[uses.word] if vector is None else vector
        alpha = shared.context_vectors.astype(np.float32, copy=False)
        scores = scores_at(uses.counts, vector[None], np.zeros(len(uses.documents), int), alpha)
        shares = (negative.rows + 1e-9) / (negative.rows + 1e-9).sum()  # a window may be empty
        scores -= np.outer(shares, scores.sum(axis=0))

        # H = Σ_v n_v σ(s_v) σ(-s_v) α_v α_vᵀ
        trials = np.bincount(positive.indices, positive.data, len(alpha))
        trials = trials + negative.rows.sum() * negative.columns
        probability = special.expit(alpha @ vector)
        root = alpha * np.sqrt(trials * probability * (1 - probability)).astype("f4")[:, None]
        information = (root.T @ root).astype(float)
        precision = shared.word_prior.take(np.array([uses.word])).blocks()[0]
        return cls(vector, scores, shares, information, precision, text.clusters[uses.documents])

    def discounted(self, redundancy: float) -> "Scores":
        """Weigh document i by 1 / (1 + redundancy × mᵢ), since its uses repeat one another."""
        weights = 1 / (1 + redundancy * self.shares)
        weights /= weights @ self.shares
        scores, shares = weights[:, None] * self.scores, weights * self.shares
        return replace(self, scores=scores - np.outer(shares, scores.sum(axis=0)), shares=shares)

    @cached_property
    def present(self) -> np.ndarray:
        """The clusters in which the word occurs."""
        return np.unique(self.clusters)

    def by_cluster(self, values: np.ndarray) -> np.ndarray:
        """Sum values along the documents within each cluster of `present`."""
        return self._summing @ values

    def products_by_cluster(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """Each cluster's Σᵢ leftᵢ rightᵢᵀ: (clusters, left's columns, right's columns)."""
        return np.stack([self.by_cluster(column[:, None] * right) for column in left.T], axis=1)

    def variances(self, weights: np.ndarray) -> np.ndarray:
        """The variance of each cluster's Σᵢ cᵢ gᵢ in units of H, summed over the columns c."""
        return self.by_cluster(self.shares * np.vecdot(weights, weights))

    def covariance(self, share: float = 1) -> np.ndarray:
        """(H + Λ / share)⁻¹: from the mean score of that share of the text to its vector's move."""
        return np.linalg.inv(self.information + self.precision / share)

    @cached_property
    def whitener(self) -> np.ndarray:
        """W with W Wᵀ = (H + Λ)⁻¹, so that g W has about the same noise in each direction."""
        return np.linalg.cholesky(self.covariance())

    @cached_property
    def _summing(self) -> sparse.csc_array:
        n_documents, rows = len(self.clusters), self.present.searchsorted(self.clusters)
        return sparse.csc_array((np.ones(n_documents), rows, np.arange(n_documents + 1)))


class LeastSquares:
    """The regression of a word's mean scores gᵢ / mᵢ on `rows`, with weights mᵢ.

    Column k has the prior standard deviation ``scales[k]``, which is infinite for a free one. One
    ridge serves every direction, taken from the mean information, so that an estimate is a plain
    weighted sum of the scores.
    """

    FREE = 1e-7  # the ridge of a free column, which only settles columns that repeat others

    def __init__(self, word: Scores, rows: np.ndarray, scales: np.ndarray) -> None:
        self.word = word
        self.mean_row = word.shares @ rows
        self.rows = self.with_intercept(rows)
        mean_information = max(word.information.diagonal().mean(), 1e-9)
        ridge = np.append(0, self.FREE + 1 / (mean_information * scales**2))
        self._weighted = word.shares[:, None] * self.rows
        self._moments = self.rows.T @ self._weighted
        self._inverse = np.linalg.inv(self._moments + np.diag(ridge))

    def with_intercept(self, rows: np.ndarray) -> np.ndarray:
        return np.column_stack([np.ones(len(rows)), rows - self.mean_row])

    def weights(self, points: np.ndarray) -> np.ndarray:
        """c, (documents, points), such that Σᵢ cᵢ gᵢ is the fitted mean score at each point."""
        return self.rows @ (self._inverse @ self.with_intercept(points).T)

    def residuals(self, scores: np.ndarray) -> np.ndarray:
        """What the regression leaves of each document's score."""
        return scores - self._weighted @ (self._inverse @ (self.rows.T @ scores))

    def sums(self, weights: np.ndarray) -> np.ndarray:
        """Each cluster's b = Σᵢ cᵢ mᵢ xᵢ, for each column c of `weights`."""
        return self.word.products_by_cluster(weights, self._weighted)

    def absorbed(self, sums: np.ndarray, removed: np.ndarray | None = None) -> np.ndarray:
        """The variance, in units of H, that Σᵢ cᵢ gᵢ loses when the fit is taken off the scores.

        `sums` are its b. What is taken off is bᵀβ̂, or `removed`ᵀβ̂ if that is given.
        """
        solved = (sums if removed is None else removed) @ self._inverse
        return np.vecdot(solved, 2 * sums - solved @ self._moments)


def inflation(variances: np.ndarray, absorbed: np.ndarray) -> np.ndarray:
    """1 / √(1 - leverage), which gives residuals their noise back (Bell and McCaffrey, 2002)."""
    leverage = absorbed / np.maximum(variances, 1e-300)
    return (1 - leverage.clip(0, MAX_LEVERAGE)) ** -0.5


def scores_at(
    counts: Cells, vectors: np.ndarray, which: np.ndarray, alpha: np.ndarray
) -> np.ndarray:
    """Each row's Σ_v (n⁺ σ(-s_v) - n⁻ σ(s_v)) α_v, where row i has the vector ``which[i]``."""
    positive, negative = parts_of(counts)
    probability = special.expit(vectors.astype(alpha.dtype) @ alpha.T)
    stored = np.repeat(which, np.diff(positive.indptr)), positive.indices
    surprise = positive.data * (1 - probability[stored])
    attraction = sparse.csr_array((surprise, positive.indices, positive.indptr), positive.shape)
    repulsion = (probability * negative.columns.astype(alpha.dtype)) @ alpha
    return attraction @ alpha - negative.rows[:, None].astype(float) * repulsion[which]


def parts_of(counts: Cells) -> tuple[sparse.csr_array, RankOne]:
    """The positives and the negatives, which for single windows are always expected counts."""
    assert isinstance(counts.negative, RankOne)
    return counts.positive, counts.negative
