"""A cheap, deterministic estimate of the embedding, to start from and to choose anchors by."""

import numpy as np
from scipy import sparse

from pmemb.counts.cells import Cells, RankOne
from pmemb.parallel import parallel_map, serial_blas, slices

FLOOR = 0.25  # an unseen pair is given this share of the average odds
PASSES = 3
NO_INFORMATION = 0.25  # what `information` gives a word without data


def information(cells: Cells, axis: int = 1) -> np.ndarray:
    """Roughly the summed cell weight nσ(s)σ(-s) of each word, or with ``axis=0`` each context."""
    ones = np.ones(cells.shape[axis], np.float32)
    positive, negative = (
        (counts if axis else counts.T) @ ones + 0.5 for counts in (cells.positive, cells.negative)
    )
    return np.asarray(positive * negative / (positive + negative), float)


def spectral_estimate(cells: Cells, dim: int) -> tuple[np.ndarray, np.ndarray]:
    """Factor the smoothed log-odds of square counts by a randomised SVD (Halko et al., 2011)."""
    log_odds, offset = _log_odds(cells)
    weights = np.sqrt(information(cells))[:, None]
    bands = slices(cells.shape[0], 1024)
    parts = [Cells(log_odds, cells.negative).take(rows).positive for rows in bands]

    def times(basis: np.ndarray) -> np.ndarray:
        basis = (weights * basis).astype(log_odds.dtype)
        product = np.vstack(list(parallel_map(lambda part: part @ basis, parts)))
        return weights * (product + offset * basis.sum(axis=0))

    def transpose_times(basis: np.ndarray) -> np.ndarray:
        basis = (weights * basis).astype(log_odds.dtype)
        product = sum(parallel_map(lambda job: job[0].T @ basis[job[1]], zip(parts, bands)))
        return weights * (product + offset * basis.sum(axis=0))

    # The seed is fixed so that a default fit depends on nothing but the counts.
    rng = np.random.default_rng(0)
    right = rng.standard_normal((cells.shape[1], min(dim + 12, cells.shape[1])))
    with serial_blas():
        for _ in range(PASSES):
            left = np.linalg.qr(times(right))[0]
            right = transpose_times(left)
        v, singular, u = np.linalg.svd(right, full_matrices=False)
        root = np.sqrt(singular[:dim])
        rho, alpha = left @ u[:dim].T * root / weights, v[:, :dim] * root / weights
    # A dimension that starts at exactly zero is stationary, and would stay there.
    jitter = 1e-3 * rng.standard_normal((2, *rho.shape))
    return rho + jitter[0], alpha + jitter[1]


def _log_odds(cells: Cells) -> tuple[sparse.csr_array, float]:
    """The smoothed log(n⁺ / n⁻) as a sparse array plus a constant."""
    positive, negative = cells.positive, cells.negative
    if not isinstance(negative, RankOne):
        return (2 * positive).log1p() - (2 * negative).log1p(), 0.0
    floor = FLOOR * positive.data.sum(dtype=float) / (negative.rows.sum() * negative.columns.sum())
    odds = np.repeat((floor * negative.rows).astype(np.float32), np.diff(positive.indptr))
    odds *= negative.columns.astype(np.float32)[positive.indices]
    np.log1p(np.divide(positive.data, odds, out=odds), out=odds)
    return sparse.csr_array((odds, positive.indices, positive.indptr), cells.shape), np.log(floor)
