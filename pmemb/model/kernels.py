"""The log-likelihood and its derivatives, in two kernels. A cell's logit is s = ρ_w·α_v.

With n = n⁺ + n⁻ trials, a cell has the log-likelihood n⁺ s - n log(1 + exp(s)). Its derivative
in s is the residual n⁺ - nσ(s), and minus its second derivative is the weight nσ(s)σ(-s).
"""

import math
import operator
from collections.abc import Callable, Iterator
from functools import reduce
from itertools import pairwise, starmap
from typing import Any

import numpy as np
from scipy import special

from pmemb.errors import InputError, require_choice
from pmemb.jit import fast_loop, jit
from pmemb.model.counts.cells import Cells, RankOne
from pmemb.parallel import parallel_map, slices

LIKELIHOODS = "auto", "binomial", "kernel"
MAX_AUTO_BINOMIAL_CELLS = 40_000
TILE_ROWS, TILE_COLUMNS = 512, 512  # a megabyte, which stays in the cache
BAND_CELLS = 1 << 18  # that one thread of the pairwise kernel takes at a time

type Kernel = TiledKernel | PairwiseKernel
type Gradient = tuple[np.ndarray, np.ndarray, np.ndarray]
"""Each word's log-likelihood, and the gradients of their sum in ρ and in α."""

f4 = np.float32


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
            'likelihood="binomial" needs whole-number counts under a billion. Count with '
            'weighting="flat", subsample=0 and sample_negatives=True, or use likelihood="kernel".'
        )
    return "binomial" if whole else "kernel"


def kernel_for(cells: Cells) -> Kernel:
    """The tiled kernel for expected negatives, the pairwise one for sparse negatives."""
    return TiledKernel(cells) if isinstance(cells.negative, RankOne) else PairwiseKernel(cells)


def gradient_at_one_vector(cells: Cells, vector: np.ndarray, alpha: np.ndarray) -> tuple:
    """Each word's log-likelihood and its gradient, when all words have the same `vector`.

    The logits are then shared, and both are linear in the counts, so two products give them.
    """

    def summed(counts: Any, sign: int) -> np.ndarray:
        """Σ_v n_wv log σ(±s_v), beside its gradient Σ_v ±n_wv σ(∓s_v) α_v."""
        logits = sign * (alpha @ vector)[:, None]
        gradients = sign * special.expit(-logits) * alpha
        return counts @ np.hstack([special.log_expit(logits), gradients])

    both = summed(cells.positive, 1).astype(float) + summed(cells.negative, -1)
    return both[:, 0], both[:, 1:]


class TiledKernel:
    """For expected negatives, where every cell counts. It costs words × contexts × dim.

    A tile of logits comes from one float32 matrix product, one pass turns it into derivatives
    while it is in the cache, and further products carry those back to the vectors. Threads own
    bands of rows, which are added in a fixed order, so the number of threads changes nothing.
    """

    def __init__(self, cells: Cells) -> None:
        assert isinstance(cells.negative, RankOne)
        self.shape, self._positive = cells.shape, cells.positive
        self._row_totals, self._shares = _single(cells.negative.rows, cells.negative.columns)

    def gradient(self, rho: np.ndarray, alpha: np.ndarray, rows_only: bool = False) -> Gradient:
        rho, alpha = _single(rho, alpha)
        values, by_rho = np.zeros(len(rho)), np.zeros_like(rho)

        def band(rows: slice) -> np.ndarray:
            by_alpha = np.empty_like(alpha[: 0 if rows_only else None])
            for columns, counts in self._tiles(rows):
                tile = rho[rows] @ alpha[columns].T
                _to_residuals(tile, values[rows], counts)
                by_rho[rows] += tile @ alpha[columns]
                if not rows_only:
                    np.matmul(tile.T, rho[rows], out=by_alpha[columns])
            return by_alpha

        return values, by_rho, _sum_over(band, slices(len(rho), TILE_ROWS))

    def expected_gradient(self, means: np.ndarray, variances: np.ndarray) -> tuple:
        """The mean log-likelihood over independent entries, and its gradients in their moments.

        Each argument and gradient stacks ρ on α. A logit is a sum of many products, so it is nearly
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
            for columns, counts in self._tiles(rows):
                middle = rho[rows] @ alpha[columns].T
                reach = np.sqrt(3 * left[rows] @ right[columns].T)
                low, high = middle - reach, middle + reach
                for tile, at_node in zip([middle, low, high], values):
                    _to_residuals(tile, at_node[rows], counts)
                by_mean, by_variance = 4 * middle + low + high, (high - low) / reach
                by_rho[rows] += by_mean @ alpha[columns] / 6
                by_alpha[columns] = by_mean.T @ rho[rows] / 6
                by_left[rows] += by_variance @ right[columns] / 4
                by_right[columns] = by_variance.T @ left[rows] / 4
            return by_contexts

        by_contexts = _sum_over(band, slices(len(rho), TILE_ROWS))
        by_alpha, by_of_alpha, by_alpha_squared = np.hsplit(by_contexts, 3)
        by_rho_squared, by_of_rho = np.hsplit(by_left, 2)
        by_means = by_rho + 2 * rho * by_rho_squared, by_alpha + 2 * alpha * by_alpha_squared
        by_variances = by_rho_squared + by_of_rho, by_of_alpha
        value = float(values.sum(axis=1) @ [4, 1, 1] / 6)
        return value, np.stack(by_means), np.stack(by_variances)

    def hessian_product(self, *vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Given ρ, α, δρ and δα: the derivative of both gradients along (δρ, δα)."""
        rho, alpha, d_rho, d_alpha = _single(*vectors)
        left, right = np.hstack([d_rho, rho]), np.hstack([alpha, d_alpha])
        by_rho = np.zeros_like(rho)

        def band(rows: slice) -> np.ndarray:
            by_alpha = np.empty_like(alpha)
            for columns, counts in self._tiles(rows):
                tile, change = rho[rows] @ alpha[columns].T, left[rows] @ right[columns].T
                _to_curvature(tile, change, counts)
                by_rho[rows] += tile @ d_alpha[columns] - change @ alpha[columns]
                by_alpha[columns] = tile.T @ d_rho[rows] - change.T @ rho[rows]
            return by_alpha

        return by_rho, _sum_over(band, slices(len(rho), TILE_ROWS))

    def cell_terms(self, rho: np.ndarray, alpha: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Every cell's residual and weight, densely: for a few words."""
        rho, alpha = _single(rho, alpha)
        residuals, weights = rho @ alpha.T, np.ones(self.shape, f4)
        for _, counts in self._tiles(slice(0, len(rho)), width=len(alpha)):
            _to_curvature(residuals, weights, counts)
        return residuals, weights

    def _tiles(self, rows: slice, width: int = TILE_COLUMNS) -> Iterator[tuple[slice, tuple]]:
        """The tiles of a band, left to right, with their counts."""
        bounds = self._positive.indptr[rows.start : rows.stop + 1].astype(np.int64)
        starts, ends = bounds[:-1], bounds[1:]
        for columns in slices(self.shape[1], width):
            stops = np.empty_like(starts)  # a pass over this tile finds where the next one starts
            stored = self._positive.data, self._positive.indices, starts, stops, ends, columns.start
            yield columns, (stored, self._row_totals[rows], self._shares[columns])
            starts = stops


class PairwiseKernel:
    """For observed or sampled negatives, in float64. It costs non-empty cells × dim.

    A cell's Hessian block is rank one plus a multiple of the identity, so applying it takes two dot
    products and no dim × dim matrix. The methods are those of `TiledKernel`.
    """

    def __init__(self, cells: Cells) -> None:
        self.shape = cells.shape
        trials, positives = cells.observed()
        indptr, indices = trials.indptr.astype(np.int64), trials.indices.astype(np.int32)
        self._cells = indptr, indices, trials.data, positives
        # A band pays for a gradient of its own in every context, so it must hold many more cells.
        band_cells = max(BAND_CELLS, 16 * self.shape[1])
        cuts = indptr.searchsorted(np.arange(band_cells, trials.nnz, band_cells))
        self._bands = list(starmap(slice, pairwise(np.unique([0, *cuts, self.shape[0]]))))

    def gradient(self, rho: np.ndarray, alpha: np.ndarray, rows_only: bool = False) -> Gradient:
        vectors, values, by_rho = _double(rho, alpha), np.zeros(len(rho)), np.zeros(rho.shape)

        def band(rows: slice) -> np.ndarray:
            by_alpha = np.zeros((0 if rows_only else len(alpha), alpha.shape[1]))
            _pair_gradient(rows, self._cells, vectors, (values, by_rho, by_alpha))
            return by_alpha

        return values, by_rho, _sum_over(band, self._bands)

    def hessian_product(self, *vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        vectors, by_rho = _double(*vectors), np.zeros(vectors[0].shape)

        def band(rows: slice) -> np.ndarray:
            by_alpha = np.zeros(vectors[1].shape)
            _pair_product(rows, self._cells, vectors, (by_rho, by_alpha))
            return by_alpha

        return by_rho, _sum_over(band, self._bands)

    def cell_terms(self, rho: np.ndarray, alpha: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        residuals, weights = np.zeros(self.shape), np.zeros(self.shape)
        _pair_terms(self._cells, _double(rho, alpha), residuals, weights)
        return residuals, weights


def _sum_over(of_band: Callable[[slice], np.ndarray], bands: list[slice]) -> np.ndarray:
    return reduce(operator.iadd, parallel_map(of_band, bands))


def _single(*arrays: np.ndarray) -> list[np.ndarray]:
    return [np.ascontiguousarray(array, f4) for array in arrays]


def _double(*arrays: np.ndarray) -> tuple[np.ndarray, ...]:
    return tuple(np.require(array, float, ["C", "W"]) for array in arrays)


@jit(fastmath=True, error_model="numpy")
def _to_residuals(tile: np.ndarray, values: np.ndarray, counts: tuple) -> None:
    """Replace each logit by its residual, and add each row's log-likelihood to `values`."""
    stored, row_totals, shares = counts
    positives, e, logs = np.empty_like(shares), np.empty_like(shares), np.empty_like(shares)
    for row in range(len(tile)):
        logits, row_total, value = tile[row], row_totals[row], f4(0)
        _densify(positives, stored, row)
        exp_minus_abs(logits, e)
        _log1p(e, logs)
        for column in range(len(logits)):
            s, positive = logits[column], positives[column]
            trials = positive + row_total * shares[column]
            value += positive * s - trials * (max(s, f4(0)) + logs[column])
            logits[column] = positive - trials * sigmoid(s, e[column])
        values[row] += value


@jit(fastmath=True, error_model="numpy")
def _to_curvature(tile: np.ndarray, change: np.ndarray, counts: tuple) -> None:
    """Replace each logit by its residual, and multiply `change` by its weight."""
    stored, row_totals, shares = counts
    positives, e = np.empty_like(shares), np.empty_like(shares)
    for row in range(len(tile)):
        logits, changes, row_total = tile[row], change[row], row_totals[row]
        _densify(positives, stored, row)
        exp_minus_abs(logits, e)
        for column in range(len(logits)):
            trials = positives[column] + row_total * shares[column]
            logits[column] = positives[column] - trials * sigmoid(logits[column], e[column])
            changes[column] *= trials * e[column] / (f4(1) + e[column]) ** 2


@fast_loop
def _densify(positives: np.ndarray, stored: tuple, row: int) -> None:
    """Lay out a row's sparse positives in this tile densely, and note where they stop."""
    data, indices, starts, stops, ends, first_column = stored
    for column in range(len(positives)):
        positives[column] = 0
    at, end, stop = np.uint64(starts[row]), np.uint64(ends[row]), first_column + len(positives)
    while at < end and indices[at] < stop:
        positives[np.uint64(indices[at] - first_column)] = data[at]
        at += np.uint64(1)
    stops[row] = at


# Numba calls libm for exp and log, a cell at a time. These series can be vectorised, and are
# accurate to float32's own precision. Each has a loop of its own, because a processor overlaps only
# short loops' turns. Numba's cache does not notice an edit in its other callers: touch their files.
@fast_loop
def exp_minus_abs(logits: np.ndarray, out: np.ndarray) -> None:
    """e = exp(-|s|): a power of two, built from its bits, times a Taylor series."""
    for i in range(len(logits)):
        x = min(abs(logits[i]), f4(30))  # beyond this, products would be slow subnormal numbers
        halvings = np.int32(x * f4(1.442695041) + f4(0.5))
        r = f4(halvings) * f4(0.693147181) - x
        series = f4(1 / 24) + r * (f4(1 / 120) + r * f4(1 / 720))
        series = f4(1) + r * (f4(1) + r * (f4(1 / 2) + r * (f4(1 / 6) + r * series)))
        out[i] = series * np.int32((127 - halvings) << 23).view(np.float32)


@fast_loop
def _log1p(e: np.ndarray, out: np.ndarray) -> None:
    """log(1 + e) = 2 artanh(e / (2 + e)). With max(s, 0) added, it is log(1 + exp(s))."""
    for i in range(len(e)):
        u = e[i] / (f4(2) + e[i])
        v = u * u
        series = f4(2 / 7) + v * (f4(2 / 9) + v * (f4(2 / 11) + v * f4(2 / 13)))
        out[i] = u * (f4(2) + v * (f4(2 / 3) + v * (f4(2 / 5) + v * series)))


@fast_loop
def sigmoid(s: f4, e: f4) -> f4:
    """σ(s), given e = exp(-|s|). Likewise σ(s)σ(-s) = e / (1 + e)²."""
    return (f4(1) if s > 0 else e) / (f4(1) + e)


@fast_loop
def _pair_gradient(rows: slice, cells: tuple, vectors: tuple, out: tuple) -> None:
    (indptr, columns, trials, positives), (rho, alpha) = cells, vectors
    values, by_rho, by_alpha = out
    for w in range(rows.start, rows.stop):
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


@fast_loop
def _pair_product(rows: slice, cells: tuple, vectors: tuple, out: tuple) -> None:
    (indptr, columns, trials, positives), (rho, alpha, d_rho, d_alpha) = cells, vectors
    by_rho, by_alpha = out
    for w in range(rows.start, rows.stop):
        for cell in range(indptr[w], indptr[w + 1]):
            v = columns[cell]
            s = _dot(rho, w, alpha, v)
            residual, weight = _residual_and_weight(s, trials[cell], positives[cell])
            change = weight * (_dot(d_rho, w, alpha, v) + _dot(rho, w, d_alpha, v))
            for k in range(rho.shape[1]):
                by_rho[w, k] += residual * d_alpha[v, k] - change * alpha[v, k]
            for k in range(rho.shape[1]):
                by_alpha[v, k] += residual * d_rho[w, k] - change * rho[w, k]


@fast_loop
def _pair_terms(cells: tuple, vectors: tuple, residuals: np.ndarray, weights: np.ndarray) -> None:
    (indptr, columns, trials, positives), (rho, alpha) = cells, vectors
    for w in range(len(rho)):
        for cell in range(indptr[w], indptr[w + 1]):
            v = columns[cell]
            s = _dot(rho, w, alpha, v)
            residuals[w, v], weights[w, v] = _residual_and_weight(s, trials[cell], positives[cell])


@fast_loop
def _dot(a: np.ndarray, i: int, b: np.ndarray, j: int) -> float:
    total = 0.0
    for k in range(a.shape[1]):
        total += a[i, k] * b[j, k]
    return total


@fast_loop
def _residual_and_weight(s: float, trials: float, positives: float) -> tuple[float, float]:
    e = math.exp(-abs(s))
    return positives - trials * (1 if s > 0 else e) / (1 + e), trials * e / (1 + e) ** 2
