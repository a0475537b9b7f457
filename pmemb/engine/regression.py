"""The word regression: weighted least squares on one word's unit scores.

With the contexts fixed, document i adds about gᵢᵀδ - ½ mᵢ δᵀHδ to the log-likelihood of the vector
ρ + δ. Here gᵢ is its score, mᵢ its share of the word's pairs, and H the word's information. So the
mean score gᵢ / mᵢ has the expectation H δᵢ. Regressing it on the documents' covariates, with the
weights mᵢ, is one Newton step from ρ. Every estimate is then a weighted sum Σᵢ cᵢ gᵢ: it has no
bias where nothing differs, whatever the sizes, and reweighting the units needs no refit.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from pmemb.engine.blocks import inverse_root
from pmemb.engine.scores import add_weighted

MAX_LEVERAGE = 0.9  # a unit that alone fixes a coefficient has no residual to inflate
FREE = 1e-7  # the ridge of a free column, which only settles columns that repeat others
WIDE = 150  # columns

type Matrix = np.ndarray | sparse.csr_array


@dataclass(frozen=True, eq=False)
class WordScores:
    """The terms of the expansion for one word, with a row for each of `documents`.

    Attributes
    ----------
    vector, information, precision : ndarray
        ρ, H, and the precision Λ of the word's prior.
    scores, shares : ndarray
        g, (rows, dim), and m. A regression has an intercept, so g needs no negative examples.
    patterns, clusters : ndarray
        Each row's covariate pattern, which is its row of a design matrix, and its cluster.
    """

    word: int
    vector: np.ndarray
    information: np.ndarray
    precision: np.ndarray
    documents: np.ndarray
    scores: np.ndarray
    shares: np.ndarray
    patterns: np.ndarray
    clusters: np.ndarray

    def covariance(self, share: float = 1) -> np.ndarray:
        """(H + Λ / share)⁻¹: from the mean score of that share of the text to its vector's move."""
        root = inverse_root(self.information + self.precision / share)
        return root.T @ root

    @cached_property
    def whitener(self) -> np.ndarray:
        """W with W Wᵀ = (H + Λ)⁻¹, so that g W has about the same noise in each direction."""
        return inverse_root(self.information + self.precision).T.astype(np.float32)


class WordRegression:
    """The regression of a word's mean scores on `design`, (patterns, columns).

    Column k has the prior standard deviation ``scales[k]``, which is infinite for a free one. One
    ridge serves every direction, taken from the mean information, so that an estimate stays a plain
    weighted sum of the scores. Weights c are held by pattern: (patterns, estimates). `stored` is
    the design's `cheapest_form`.

    Attributes
    ----------
    coefficients : ndarray
        (columns, dim), as mean scores.
    residuals : ndarray
        What they leave of each row's score.
    present : ndarray
        The clusters that have a row. Results by cluster are in this order.
    """

    def __init__(
        self, word: WordScores, design: np.ndarray, scales: np.ndarray, stored: Matrix | None = None
    ) -> None:
        self.word, self.design = word, design
        self.present = np.bincount(word.clusters).nonzero()[0]
        self._clusters = self.present.searchsorted(word.clusters)
        self.shares = np.bincount(word.patterns, word.shares, len(design))
        self._x = x = design if stored is None else stored
        self._moments = x.T * self.shares @ x
        self._solve = _solver(self._moments, ridges(mean_information(word), scales))
        coefficients = self._solve(x.T @ add_up(word.patterns, word.scores, len(design)))
        # Single precision is enough for the products with the scores, which take the time.
        self.coefficients = coefficients.astype(np.float32)
        fitted = (x @ coefficients).astype(np.float32)[word.patterns]
        self.residuals = word.scores - word.shares.astype(np.float32)[:, None] * fitted

    def weights(self, rows: np.ndarray) -> np.ndarray:
        """c, such that Σᵢ cᵢ gᵢ is each of `rows` times the coefficients."""
        return self._x @ self._solve(rows.T)

    def unexplained(self, columns: np.ndarray) -> np.ndarray:
        """What the regression would leave of other columns, (patterns, any)."""
        return columns - self.weights(columns.T * self.shares @ self._x)

    def parts(self, weights: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """Each cluster's Σᵢ cᵢ gᵢ: (clusters, estimates, dim)."""
        sums = np.zeros((len(self.present), weights.shape[1], scores.shape[1]), np.float32)
        weights = np.ascontiguousarray(weights, np.float32)
        return add_weighted(sums, self._clusters, weights, self.word.patterns, scores)

    def by_cluster(self, values: np.ndarray) -> np.ndarray:
        """Each cluster's Σᵢ mᵢ valuesᵢ, for values by pattern. Of c², that is its variance / H."""
        return self._cluster_shares @ values

    def loadings(self, weights: np.ndarray) -> np.ndarray:
        """Each cluster's b = Σᵢ cᵢ mᵢ xᵢ: (clusters, estimates, columns)."""
        word, n = self.word, weights.shape[1]
        places = (n * self._clusters[:, None] + np.arange(n)).ravel(), word.patterns.repeat(n)
        terms = (word.shares[:, None] * weights[word.patterns]).ravel()
        sums = sparse.coo_array((terms, places), (n * len(self.present), len(self.design)))
        products = sums @ self._x
        dense = products.toarray() if sparse.issparse(products) else products
        return dense.reshape(len(self.present), n, -1)

    def absorbed(self, loadings: np.ndarray, removed: np.ndarray | None = None) -> np.ndarray:
        """The variance, in units of H, that Σᵢ cᵢ gᵢ loses when the fit is taken off the scores.

        What is taken off is bᵀβ̂, or `removed`ᵀβ̂ if that is given.
        """
        flat = (loadings if removed is None else removed).reshape(-1, loadings.shape[-1])
        solved = self._solve(flat.T).T
        twice = 2 * loadings.reshape(flat.shape)
        return np.vecdot(solved, twice - solved @ self._moments).reshape(loadings.shape[:-1])

    def inflation(self, weights: np.ndarray) -> np.ndarray:
        """Each cluster's factor for its parts in these estimates, taken together."""
        absorbed = self.absorbed(self.loadings(weights)).sum(axis=1)
        return inflation(absorbed / (self.by_cluster(weights**2).sum(axis=1) + 1e-300))

    @cached_property
    def _cluster_shares(self) -> np.ndarray:
        n_clusters, n_patterns = len(self.present), len(self.design)
        places = self._clusters * n_patterns + self.word.patterns
        return np.bincount(places, self.word.shares, n_clusters * n_patterns).reshape(
            n_clusters, -1
        )


def cheapest_form(design: np.ndarray) -> Matrix:
    """A design of many groups is mostly zeros. Dense, its cost would grow with their cube."""
    is_sparse = design.shape[1] > WIDE and np.count_nonzero(design) < 0.05 * design.size
    return sparse.csr_array(design) if is_sparse else design


def _solver(moments: Matrix, ridge: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """Applies the inverse of the moments plus the ridge."""
    if isinstance(moments, np.ndarray):
        return np.linalg.inv(moments + np.diag(ridge)).__matmul__
    # The matrix is positive definite, so its own diagonal serves for the pivots.
    ridged = sparse.csc_array(moments + sparse.diags_array(ridge))
    return sparse.linalg.splu(ridged, "MMD_AT_PLUS_A", diag_pivot_thresh=0).solve


def mean_information(word: WordScores) -> float:
    """The mean eigenvalue h of H."""
    return max(word.information.diagonal().mean(), 1e-9)


def ridges(information: float | np.ndarray, scales: np.ndarray) -> np.ndarray:
    """1 / (h s²) for each column of prior scale s, where h is the `mean_information`."""
    return FREE + 1 / (information * scales**2)


def inflation(leverage: np.ndarray) -> np.ndarray:
    """1 / √(1 - leverage), which gives residuals their noise back (Bell and McCaffrey, 2002)."""
    return (1 - leverage.clip(0, MAX_LEVERAGE)) ** -0.5


def add_up(groups: np.ndarray, values: np.ndarray, n_groups: int) -> np.ndarray:
    """The sum of the rows of `values` in each group."""
    sums = np.zeros((n_groups, 1, values.shape[1]), values.dtype)
    ones = np.ones((n_groups, 1), values.dtype)
    return add_weighted(sums, groups, ones, groups, values)[:, 0]
