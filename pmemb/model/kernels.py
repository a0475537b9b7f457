"""The logistic function in float32 arithmetic that the compiler can vectorise.

Numba calls libm for ``exp`` and ``log``, a cell at a time. These series are accurate to float32's
own precision. Each has a loop of its own, because a processor overlaps only short loops' turns.
With e = exp(-|s|),

    σ(s)σ(-s) = e / (1 + e)²,        log(1 + exp(s)) = max(s, 0) + log(1 + e).

Numba's disk cache does not notice edits here: touch ``tiled.py`` after one.

The kernel for expected negatives, where every cell counts.

A tile of scores comes from one float32 GEMM, one fused pass turns it into derivatives while it is
in cache, and further GEMMs carry those back to the vectors. Threads own bands of rows, and their
results are added in a fixed order, so the answer does not depend on the number of threads.

The kernel for observed or sampled negatives, whose cost follows the non-empty cells.

A cell's Hessian block is rank one plus a multiple of the identity, so applying it takes two dot
products and no dim × dim matrix. All arithmetic is float64.

Choosing the form of the likelihood that suits the counts.
"""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from scipy import sparse, special

from pmemb.errors import InputError, require_choice
from pmemb.jit import jit
from pmemb.model.counts.cells import Cells, RankOne
from pmemb.parallel import parallel_map, slices

f4 = np.float32
inline = jit(inline="always", fastmath=True, error_model="numpy")


@inline
def exp_minus_abs(scores: np.ndarray, out: np.ndarray) -> None:
    """exp(-|s|): a power of two, built from its bits, times a Taylor series."""
    for i in range(len(scores)):
        x = min(abs(scores[i]), f4(30))  # beyond this, products would be slow subnormal numbers
        halvings = np.int32(x * f4(1.442695041) + f4(0.5))
        r = f4(halvings) * f4(0.693147181) - x
        series = f4(1 / 24) + r * (f4(1 / 120) + r * f4(1 / 720))
        series = f4(1) + r * (f4(1) + r * (f4(1 / 2) + r * (f4(1 / 6) + r * series)))
        out[i] = series * np.int32((127 - halvings) << 23).view(np.float32)


@inline
def log1p(e: np.ndarray, out: np.ndarray) -> None:
    """log(1 + e) = 2 artanh(e / (2 + e)), for e from 0 to 1."""
    for i in range(len(e)):
        u = e[i] / (f4(2) + e[i])
        v = u * u
        series = f4(2 / 7) + v * (f4(2 / 9) + v * (f4(2 / 11) + v * f4(2 / 13)))
        out[i] = u * (f4(2) + v * (f4(2 / 3) + v * (f4(2 / 5) + v * series)))


@inline
def sigmoid(s: f4, e: f4) -> f4:
    """σ(s), given e = exp(-|s|)."""
    return (f4(1) if s > 0 else e) / (f4(1) + e)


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


type Kernel = TiledKernel | PairwiseKernel

LIKELIHOODS = "auto", "binomial", "kernel"
MAX_AUTO_BINOMIAL_CELLS = 40_000


def kernel_for(cells: Cells) -> Kernel:
    """The tiled kernel for expected negatives, the pairwise one for sparse negatives."""
    return TiledKernel(cells) if isinstance(cells.negative, RankOne) else PairwiseKernel(cells)


def gradient_at_one_vector(
    cells: Cells, vector: np.ndarray, alpha: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each word's log-likelihood and its gradient, when all words have the same `vector`.

    The scores are then shared, and both are linear in the counts, so two products give them.
    """

    def summed(counts: Any, sign: int) -> np.ndarray:
        """Σ_v n_wv log σ(±s_v), beside its gradient Σ_v ±n_wv σ(∓s_v) α_v."""
        scores = sign * (alpha @ vector)[:, None]
        return counts @ np.hstack(
            [special.log_expit(scores), sign * special.expit(-scores) * alpha]
        )

    both = summed(cells.positive, 1).astype(float) + summed(cells.negative, -1)
    return both[:, 0], both[:, 1:]


def choose_likelihood(cells: Cells, asked: str) -> str:
    """Settle ``"auto"``, and refuse a Binomial on counts that are not whole numbers."""
    require_choice("likelihood", asked, LIKELIHOODS)
    if asked == "kernel" or (asked == "auto" and math.prod(cells.shape) > MAX_AUTO_BINOMIAL_CELLS):
        return "kernel"
    whole = not isinstance(cells.negative, RankOne) and not any(
        ((counts.data % 1 > 0) | (counts.data >= 2**30)).any()  # PyMC holds them as int32
        for counts in (cells.positive, cells.negative)
    )
    if asked == "binomial" and not whole:
        raise InputError(
            'likelihood="binomial" needs whole-number counts under a billion. '
            'Count with weighting="flat", '
            'subsample=0 and sample_negatives=True, or use likelihood="kernel".'
        )
    return "binomial" if whole else "kernel"
