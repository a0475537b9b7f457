"""The kernel for observed or sampled negatives, whose cost follows the non-empty cells.

A cell's Hessian block is rank one plus a multiple of the identity, so applying it takes two dot
products and no dim × dim matrix. All arithmetic is float64.
"""

import math

import numpy as np
from scipy import sparse

from pmemb.jit import jit
from pmemb.model.counts.cells import Cells
from pmemb.parallel import parallel_map

BAND_CELLS = 1 << 18

looped = jit(fastmath=True, error_model="numpy")


class PairwiseKernel:
    """The log-likelihood and its derivatives at a cost of non-empty cells × dim."""

    def __init__(self, cells: Cells) -> None:
        self.shape = cells.shape
        trials, positives = cells.observed()
        self._indptr = trials.indptr.astype(np.int64)
        self._cells = trials.indices.astype(np.int32), trials.data, positives
        # A band pays for a gradient of its own in every context, so it must hold many more cells.
        band_cells = max(BAND_CELLS, 16 * self.shape[1])
        cuts = self._indptr.searchsorted(np.arange(band_cells, trials.nnz, band_cells))
        edges = np.unique([0, *cuts, self.shape[0]])
        self._bands = list(zip(edges[:-1], edges[1:]))

    def gradient(
        self, rho: np.ndarray, alpha: np.ndarray, rows_only: bool = False
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each word's log-likelihood, and the gradients of their sum in `rho` and `alpha`."""
        vectors = _double(rho, alpha)
        values, by_rho = np.zeros(len(rho)), np.zeros(rho.shape)

        def band(rows: tuple[int, int]) -> np.ndarray:
            by_alpha = np.zeros((0 if rows_only else len(alpha), alpha.shape[1]))
            _gradient(rows, self._indptr, self._cells, vectors, values, by_rho, by_alpha)
            return by_alpha

        return values, by_rho, np.asarray(sum(parallel_map(band, self._bands)))

    def hessian_product(
        self, rho: np.ndarray, alpha: np.ndarray, d_rho: np.ndarray, d_alpha: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The derivative of both gradients along (`d_rho`, `d_alpha`)."""
        vectors, by_rho = _double(rho, alpha, d_rho, d_alpha), np.zeros(rho.shape)

        def band(rows: tuple[int, int]) -> np.ndarray:
            by_alpha = np.zeros(alpha.shape)
            _hessian_product(rows, self._indptr, self._cells, vectors, by_rho, by_alpha)
            return by_alpha

        return by_rho, np.asarray(sum(parallel_map(band, self._bands)))

    def cell_terms(self, rho: np.ndarray, alpha: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Every cell's residual n⁺ - nσ(s) and weight nσ(s)σ(-s), densely: for a few words."""
        residuals, weights = (
            sparse.csr_array((terms, self._cells[0], self._indptr), self.shape).toarray()
            for terms in _cell_terms(self._indptr, self._cells, _double(rho, alpha))
        )
        return residuals, weights


def _double(*arrays: np.ndarray) -> tuple[np.ndarray, ...]:
    return tuple(np.require(array, float, ["C", "W"]) for array in arrays)


@looped
def _dot(a: np.ndarray, i: int, b: np.ndarray, j: int) -> float:
    total = 0.0
    for k in range(a.shape[1]):
        total += a[i, k] * b[j, k]
    return total


@looped
def _residual_and_weight(s: float, trials: float, positives: float) -> tuple[float, float]:
    e = math.exp(-abs(s))
    return positives - trials * (1 if s > 0 else e) / (1 + e), trials * e / (1 + e) ** 2


@looped
def _gradient(
    rows: tuple[int, int],
    indptr: np.ndarray,
    cells: tuple,
    vectors: tuple,
    values: np.ndarray,
    by_rho: np.ndarray,
    by_alpha: np.ndarray,
) -> None:
    (columns, trials, positives), (rho, alpha) = cells, vectors
    for w in range(rows[0], rows[1]):
        for cell in range(indptr[w], indptr[w + 1]):
            v = columns[cell]
            s = _dot(rho, w, alpha, v)
            softplus = max(s, 0) + math.log1p(math.exp(-abs(s)))
            values[w] += positives[cell] * s - trials[cell] * softplus
            residual = _residual_and_weight(s, trials[cell], positives[cell])[0]
            for k in range(rho.shape[1]):
                by_rho[w, k] += residual * alpha[v, k]
            if len(by_alpha):
                for k in range(rho.shape[1]):
                    by_alpha[v, k] += residual * rho[w, k]


@looped
def _hessian_product(
    rows: tuple[int, int],
    indptr: np.ndarray,
    cells: tuple,
    vectors: tuple,
    by_rho: np.ndarray,
    by_alpha: np.ndarray,
) -> None:
    (columns, trials, positives), (rho, alpha, d_rho, d_alpha) = cells, vectors
    for w in range(rows[0], rows[1]):
        for cell in range(indptr[w], indptr[w + 1]):
            v = columns[cell]
            s = _dot(rho, w, alpha, v)
            residual, weight = _residual_and_weight(s, trials[cell], positives[cell])
            change = weight * (_dot(d_rho, w, alpha, v) + _dot(rho, w, d_alpha, v))
            for k in range(rho.shape[1]):
                by_rho[w, k] += residual * d_alpha[v, k] - change * alpha[v, k]
            for k in range(rho.shape[1]):
                by_alpha[v, k] += residual * d_rho[w, k] - change * rho[w, k]


@looped
def _cell_terms(indptr: np.ndarray, cells: tuple, vectors: tuple) -> np.ndarray:
    (columns, trials, positives), (rho, alpha) = cells, vectors
    terms = np.empty((2, len(columns)))
    for w in range(len(rho)):
        for cell in range(indptr[w], indptr[w + 1]):
            s = _dot(rho, w, alpha, columns[cell])
            terms[0, cell], terms[1, cell] = _residual_and_weight(s, trials[cell], positives[cell])
    return terms
