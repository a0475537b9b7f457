"""The kernel for expected negatives, where every cell counts.

A tile of scores comes from one float32 GEMM, one fused pass turns it into derivatives while it is
in cache, and further GEMMs carry those back to the vectors. Threads own bands of rows, and their
results are added in a fixed order, so the answer does not depend on the number of threads.
"""

from collections.abc import Callable, Iterator

import numpy as np

from pmemb.jit import jit
from pmemb.model.counts.cells import Cells, RankOne
from pmemb.model.likelihood.logistic import exp_minus_abs, f4, log1p, sigmoid
from pmemb.parallel import parallel_map, slices

TILE_ROWS, TILE_COLUMNS = 512, 512

fused = jit(fastmath=True, error_model="numpy")


class TiledKernel:
    """The log-likelihood and its derivatives at a cost of words × contexts × dim."""

    def __init__(self, cells: Cells) -> None:
        assert isinstance(cells.negative, RankOne)
        self.shape = cells.shape
        self._positive = cells.positive
        self._row_totals, self._shares = _single(cells.negative.rows, cells.negative.columns)

    def gradient(
        self, rho: np.ndarray, alpha: np.ndarray, rows_only: bool = False
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each word's log-likelihood, and the gradients of their sum in `rho` and `alpha`."""
        rho, alpha = _single(rho, alpha)
        values, by_rho = np.zeros(len(rho)), np.zeros_like(rho)

        def band(rows: slice) -> np.ndarray:
            by_alpha = np.empty_like(alpha[: 0 if rows_only else None])
            for columns, counts in self._tiles(rows):
                tile = rho[rows] @ alpha[columns].T
                _scores_to_residuals(tile, values[rows], *counts)
                by_rho[rows] += tile @ alpha[columns]
                if not rows_only:
                    np.matmul(tile.T, rho[rows], out=by_alpha[columns])
            return by_alpha

        return values, by_rho, self._sum_bands(band)

    def expected_gradient(
        self, means: np.ndarray, variances: np.ndarray
    ) -> tuple[float, np.ndarray, np.ndarray]:
        """The mean log-likelihood over independent entries, and its gradients in their moments.

        Each argument and gradient stacks ρ on α. A score is a sum of many products, so it is nearly
        Normal, with

            mean = Σ_k E[ρ_k] E[α_k],      variance = Σ_k E[ρ_k²] Var(α_k) + Var(ρ_k) E[α_k]².

        Gauss-Hermite quadrature takes it at the mean ± √(3 variance), each with weight 1/6, and at
        the mean itself with weight 4/6.
        """
        (rho, alpha), (of_rho, of_alpha) = _single(means, variances)
        left, right = np.hstack([rho**2 + of_rho, of_rho]), np.hstack([of_alpha, alpha**2])
        values, by_rho, by_left = np.zeros((3, len(rho))), np.zeros_like(rho), np.zeros_like(left)

        def band(rows: slice) -> np.ndarray:
            by_contexts = np.empty((len(alpha), 3 * alpha.shape[1]), f4)
            by_alpha, by_right = np.hsplit(by_contexts, [alpha.shape[1]])
            for (columns, counts), *again in zip(*(self._tiles(rows) for _ in range(3))):
                middle = rho[rows] @ alpha[columns].T
                reach = np.sqrt(3 * left[rows] @ right[columns].T)
                low, high = middle - reach, middle + reach
                _scores_to_residuals(middle, values[0, rows], *counts)
                _scores_to_residuals(low, values[1, rows], *again[0][1])
                _scores_to_residuals(high, values[2, rows], *again[1][1])
                by_mean, by_variance = 4 * middle + low + high, (high - low) / reach
                by_rho[rows] += by_mean @ alpha[columns] / 6
                by_alpha[columns] = by_mean.T @ rho[rows] / 6
                by_left[rows] += by_variance @ right[columns] / 4
                by_right[columns] = by_variance.T @ left[rows] / 4
            return by_contexts

        by_alpha, by_of_alpha, by_alpha_squared = np.hsplit(self._sum_bands(band), 3)
        by_rho_squared, by_of_rho = np.hsplit(by_left, 2)
        by_means = by_rho + 2 * rho * by_rho_squared, by_alpha + 2 * alpha * by_alpha_squared
        by_variances = by_rho_squared + by_of_rho, by_of_alpha
        value = float(values.sum(axis=1) @ [4, 1, 1] / 6)
        return value, np.stack(by_means), np.stack(by_variances)

    def hessian_product(
        self, rho: np.ndarray, alpha: np.ndarray, d_rho: np.ndarray, d_alpha: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The derivative of both gradients along (`d_rho`, `d_alpha`)."""
        rho, alpha, d_rho, d_alpha = _single(rho, alpha, d_rho, d_alpha)
        left, right = np.hstack([d_rho, rho]), np.hstack([alpha, d_alpha])
        by_rho = np.zeros_like(rho)

        def band(rows: slice) -> np.ndarray:
            by_alpha = np.empty_like(alpha)
            for columns, counts in self._tiles(rows):
                tile, change = rho[rows] @ alpha[columns].T, left[rows] @ right[columns].T
                _scores_to_curvature(tile, change, *counts)
                by_rho[rows] += tile @ d_alpha[columns] - change @ alpha[columns]
                by_alpha[columns] = tile.T @ d_rho[rows] - change.T @ rho[rows]
            return by_alpha

        return by_rho, self._sum_bands(band)

    def cell_terms(self, rho: np.ndarray, alpha: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Every cell's residual n⁺ - nσ(s) and weight nσ(s)σ(-s), densely: for a few words."""
        rho, alpha = _single(rho, alpha)
        residuals, weights = rho @ alpha.T, np.ones(self.shape, f4)
        for _, counts in self._tiles(slice(0, len(rho)), width=len(alpha)):
            _scores_to_curvature(residuals, weights, *counts)
        return residuals, weights

    def _tiles(self, rows: slice, width: int = TILE_COLUMNS) -> Iterator[tuple[slice, tuple]]:
        """The tiles of a band, left to right, with what the fused passes need of the counts."""
        bounds = self._positive.indptr[rows.start : rows.stop + 1].astype(np.int64)
        stored = self._positive.data, self._positive.indices, bounds[:-1].copy(), bounds[1:]
        for columns in slices(self.shape[1], width):
            yield columns, (self._row_totals[rows], self._shares[columns], stored, columns.start)

    def _sum_bands(self, band: Callable[[slice], np.ndarray]) -> np.ndarray:
        parts = parallel_map(band, slices(self.shape[0], TILE_ROWS))
        total = next(parts)
        for part in parts:
            total += part
        return total


def _single(*arrays: np.ndarray) -> list[np.ndarray]:
    return [np.ascontiguousarray(array, f4) for array in arrays]


@fused
def _densify(positives: np.ndarray, stored: tuple, row: int, first_column: int) -> None:
    """Lay out a row's sparse positives densely, and move its cursor past this tile."""
    data, indices, cursors, ends = stored
    positives[:] = 0
    at, end, stop = np.uint64(cursors[row]), np.uint64(ends[row]), first_column + len(positives)
    while at < end and indices[at] < stop:
        positives[np.uint64(indices[at] - first_column)] = data[at]
        at += np.uint64(1)
    cursors[row] = at


@fused
def _scores_to_residuals(
    tile: np.ndarray,
    values: np.ndarray,
    row_totals: np.ndarray,
    shares: np.ndarray,
    stored: tuple,
    first_column: int,
) -> None:
    """Replace each score s by n⁺ - nσ(s), and add each row's log-likelihood to `values`."""
    positives, e, logs = np.empty_like(shares), np.empty_like(shares), np.empty_like(shares)
    for row in range(len(tile)):
        scores, row_total, value = tile[row], row_totals[row], f4(0)
        _densify(positives, stored, row, first_column)
        exp_minus_abs(scores, e)
        log1p(e, logs)
        for column in range(len(scores)):
            s, positive = scores[column], positives[column]
            trials = positive + row_total * shares[column]
            value += positive * s - trials * (max(s, f4(0)) + logs[column])
            scores[column] = positive - trials * sigmoid(s, e[column])
        values[row] += value


@fused
def _scores_to_curvature(
    tile: np.ndarray,
    change: np.ndarray,
    row_totals: np.ndarray,
    shares: np.ndarray,
    stored: tuple,
    first_column: int,
) -> None:
    """Replace each score s by n⁺ - nσ(s), and multiply `change` by nσ(s)σ(-s)."""
    positives, e = np.empty_like(shares), np.empty_like(shares)
    for row in range(len(tile)):
        scores, changes, row_total = tile[row], change[row], row_totals[row]
        _densify(positives, stored, row, first_column)
        exp_minus_abs(scores, e)
        for column in range(len(scores)):
            trials = positives[column] + row_total * shares[column]
            scores[column] = positives[column] - trials * sigmoid(scores[column], e[column])
            changes[column] *= trials * e[column] / (f4(1) + e[column]) ** 2
