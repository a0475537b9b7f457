"""Weighted least squares, with errors that respect clusters.

Row i has the outcome gᵢ / mᵢ, the weight mᵢ and the covariates xᵢ. The coefficients are

    β̂ = A Σᵢ xᵢ gᵢ,        A = (Σᵢ mᵢ xᵢ xᵢᵀ + ridge)⁻¹,

so every estimate is a weighted sum Σᵢ cᵢ gᵢ. Cluster u's *part* in its error is z_u = Σ cᵢ rᵢ over
that cluster's residuals rᵢ = gᵢ - mᵢ xᵢᵀβ̂.

The fit takes some of the noise out of the residuals. If the gᵢ are independent with variances vᵢ,

    Cov(z_u, z_w) = [u = w] Σ_{i ∈ u} cᵢ² vᵢ - s_uᵀe_w - e_uᵀs_w,

    s_u = A Σ_{i ∈ u} cᵢ mᵢ xᵢ,        e_u = Σ_{i ∈ u} cᵢ vᵢ xᵢ - ½ (Σᵢ vᵢ xᵢ xᵢᵀ) s_u.

As in Bell and McCaffrey (2002), each part is scaled up to the variance that it would have had, and
the sum of their squares gets the degrees of freedom that this covariance implies.
"""

from collections.abc import Callable
from copy import copy
from typing import Any, Self

import numpy as np
from scipy import sparse

from pmemb.inference.engine.gradients import add_weighted
from pmemb.parallel import slices

MAX_LEVERAGE = 0.9  # a cluster that alone fixes a coefficient has no residual to scale up
FREE = 1e-7  # the ridge of a free column, which only settles columns that repeat others
WIDE = 150  # columns
MOST_LOADINGS = 2**22  # numbers in memory at once, if one estimate needs no more

type Matrix = np.ndarray | sparse.csr_array


class LeastSquares:
    """The regression of several outcomes on one design.

    Rows with the same covariates share a *pattern*, and the weights c are held by pattern, as
    (patterns, estimates).

    Parameters
    ----------
    sums : ndarray
        g: (rows, outcomes).
    shares : ndarray
        m, which should add up to about one.
    patterns, clusters : ndarray
        Each row's.
    design : ndarray or sparse array
        (patterns, columns).
    ridge : ndarray or float
    variances : ndarray, optional
        v, up to a factor. By default it is m, as when g is a sum over m independent terms.

    Attributes
    ----------
    coefficients : ndarray
        (columns, outcomes).
    residuals : ndarray
        (rows, outcomes).
    pattern_shares : ndarray
        The sum of m over each pattern's rows.
    present : ndarray
        The clusters that have a row. Results by cluster are in this order.
    """

    def __init__(
        self,
        sums: np.ndarray,
        shares: np.ndarray,
        patterns: np.ndarray,
        clusters: np.ndarray,
        design: Matrix,
        ridge: np.ndarray | float = FREE,
        variances: np.ndarray | None = None,
    ) -> None:
        self.shares, self.patterns, self.design = shares, patterns, design
        self.variances = shares if variances is None else variances
        self.present, self._clusters = renumbered(clusters)
        n_patterns, n_columns = design.shape
        self.pattern_shares = np.bincount(patterns, shares, n_patterns)
        self._noise_moments = moments = design.T * self.pattern_shares @ design
        if variances is not None:
            self._noise_moments = design.T * np.bincount(patterns, variances, n_patterns) @ design
        self._solve = _solver(moments, ridge + np.zeros(n_columns))
        coefficients = self._solve(design.T @ add_up(patterns, sums, n_patterns))
        # Single precision is enough for the products with the outcomes, which take the time.
        self.coefficients = coefficients.astype(np.float32)
        if len(patterns) < n_patterns:  # as for a rare word
            fitted = (design[patterns] @ coefficients).astype(np.float32)
        else:
            fitted = (design @ coefficients).astype(np.float32)[patterns]
        self.residuals = sums - shares.astype(np.float32)[:, None] * fitted

    def by(self, clusters: np.ndarray) -> Self:
        """The same fit, with its rows in other clusters."""
        fit = copy(self)
        fit.present, fit._clusters = renumbered(clusters)
        return fit

    def weights(self, rows: np.ndarray) -> np.ndarray:
        """c, such that Σᵢ cᵢ gᵢ is each of `rows` times the coefficients."""
        return self.design @ self._solve(rows.T)

    def unexplained(self, columns: np.ndarray) -> np.ndarray:
        """What the regression would leave of other columns, (patterns, any)."""
        return columns - self.weights(columns.T * self.pattern_shares @ self.design)

    def parts(self, weights: np.ndarray) -> np.ndarray:
        """z: (clusters, estimates, outcomes)."""
        shape = len(self.present), weights.shape[1], self.residuals.shape[1]
        weights = np.ascontiguousarray(weights, np.float32)
        sums = np.zeros(shape, np.float32)
        return add_weighted(sums, self._clusters, weights, self.patterns, self.residuals)

    def moments_by_cluster(self, weights: np.ndarray) -> np.ndarray:
        """Each cluster's Σᵢ mᵢ cᵢ cᵢᵀ: (clusters, estimates, estimates)."""
        sums, weights = np.zeros((len(self.present), *weights.shape[1:] * 2)), weights.copy("C")
        of_rows = self.shares[:, None] * weights[self.patterns]
        return add_weighted(sums, self._clusters, weights, self.patterns, of_rows)

    def cluster_variances(self, weights: np.ndarray) -> np.ndarray:
        """Each cluster's Σᵢ cᵢ² vᵢ, summed over the estimates."""
        squares = np.vecdot(weights, weights)[self.patterns]
        return np.bincount(self._clusters, self.variances * squares) + 1e-300

    def loadings(self, weights: np.ndarray, of_rows: np.ndarray | None = None) -> Matrix:
        """Σᵢ cᵢ mᵢ xᵢ, with a row for each cluster and estimate. `of_rows` may stand in for m."""
        n, of_rows = weights.shape[1], self.shares if of_rows is None else of_rows
        if isinstance(self.design, np.ndarray):
            sums = np.zeros((len(self.present), n, self.design.shape[1]))
            terms = of_rows[:, None] * self.design[self.patterns]
            add_weighted(sums, self._clusters, weights.astype(float, "C"), self.patterns, terms)
            return sums.reshape(-1, sums.shape[-1])
        places = (n * self._clusters[:, None] + np.arange(n)).ravel(), self.patterns.repeat(n)
        terms = (of_rows[:, None] * weights[self.patterns]).ravel()
        shape = n * len(self.present), self.design.shape[0]
        return sparse.coo_array((terms, places), shape) @ self.design

    def absorbed(self, loadings: Matrix, noise_loadings: Matrix | None = None) -> np.ndarray:
        """2 sᵀe: the variance that the fit takes from a part, for each row of the `loadings`."""
        s, e = self._absorbing(loadings, loadings if noise_loadings is None else noise_loadings)
        return 2 * (s * e).sum(axis=1)

    def leverage(self, weights: np.ndarray) -> np.ndarray:
        """The share of its variance that each cluster's part in these estimates has lost."""
        n_clusters, absorbed = len(self.present), np.zeros(len(self.present))
        at_once = max(MOST_LOADINGS // (n_clusters * self.design.shape[1]), 1)
        for part in slices(weights.shape[1], at_once):
            by_estimate = self.absorbed(*self._both_loadings(weights[:, part]))
            absorbed += by_estimate.reshape(n_clusters, -1).sum(axis=1)
        return absorbed / self.cluster_variances(weights)

    def inflation(self, weights: np.ndarray) -> np.ndarray:
        """Each cluster's factor for its parts in these estimates, taken together."""
        return inflation(self.leverage(weights))

    def degrees_of_freedom(self, weights: np.ndarray) -> float:
        """(tr G)² / tr G², where G is the covariance of the inflated parts in one estimate."""
        s, e = map(dense, self._absorbing(*self._both_loadings(weights)))
        variances, absorbed = self.cluster_variances(weights), 2 * np.vecdot(s, e)
        factors = inflation(absorbed / variances) / np.sqrt(variances.sum())
        s, e = factors[:, None] * s, factors[:, None] * e
        variances, absorbed = factors**2 * variances, factors**2 * absorbed
        if len(s) <= s.shape[1]:
            of_fit = np.square(s @ e.T + e @ s.T).sum()
        else:  # the same sum, from matrices of columns by columns
            of_fit = 2 * np.vdot(e.T @ s, s.T @ e) + 2 * np.vdot(s.T @ s, e.T @ e)
        trace_of_square = variances @ (variances - 2 * absorbed) + of_fit
        return float((variances - absorbed).sum() ** 2 / max(trace_of_square, 1e-12))

    def _both_loadings(self, weights: np.ndarray) -> tuple[Matrix, Matrix]:
        loadings = self.loadings(weights)
        is_same = self.variances is self.shares
        return loadings, loadings if is_same else self.loadings(weights, self.variances)

    def _absorbing(self, loadings: Matrix, noise_loadings: Matrix) -> tuple[Any, Any]:
        """s and e."""
        s = self._solve(loadings.T).T
        return s, noise_loadings - s @ self._noise_moments / 2


def inflation(leverage: np.ndarray) -> np.ndarray:
    """1 / √(1 - leverage), which gives residuals their noise back."""
    return (1 - leverage.clip(0, MAX_LEVERAGE)) ** -0.5


def renumbered(codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct codes, and each one's place among them: `np.unique`, without its sort."""
    is_present = np.bincount(codes) > 0
    return is_present.nonzero()[0], (is_present.cumsum() - 1)[codes]


def add_up(groups: np.ndarray, values: np.ndarray, n_groups: int) -> np.ndarray:
    """The sum of the rows of `values` in each group."""
    sums = np.zeros((n_groups, 1, values.shape[1]), values.dtype)
    ones = np.ones((n_groups, 1), values.dtype)
    return add_weighted(sums, groups, ones, groups, values)[:, 0]


def cheapest_form(design: np.ndarray) -> Matrix:
    """A design of many groups is mostly zeros. Dense, its cost would grow with their cube."""
    is_sparse = design.shape[1] > WIDE and np.count_nonzero(design) < 0.05 * design.size
    return sparse.csr_array(design) if is_sparse else design


def dense(matrix: Any) -> np.ndarray:
    return matrix.toarray() if sparse.issparse(matrix) else matrix


def _solver(moments: Matrix, ridge: np.ndarray) -> Callable[[Any], Any]:
    """Applies A."""
    if isinstance(moments, np.ndarray):
        return np.linalg.inv(moments + np.diag(ridge)).__matmul__
    ridged = sparse.csc_array(moments + sparse.diags_array(ridge))
    if ridged.nnz == len(ridge):  # of groups alone, so what is sparse can stay so
        return sparse.diags_array(1 / ridged.diagonal(), format="csr").__matmul__
    # The matrix is positive definite, so its own diagonal serves for the pivots.
    factors = sparse.linalg.splu(ridged, "MMD_AT_PLUS_A", diag_pivot_thresh=0)
    return lambda columns: factors.solve(dense(columns))
