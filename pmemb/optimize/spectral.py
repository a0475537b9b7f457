"""A cheap, deterministic estimate of the embedding, to start from and to choose anchors by."""

import numpy as np
from scipy import sparse

from pmemb.jit import loop
from pmemb.model.counts.cells import Cells, RankOne, information, replace_data, take_rows
from pmemb.parallel import parallel_map, serial_blas, slices

FLOOR = 0.25  # an unseen pair is given this share of the average odds
PASSES, EXTRA_COLUMNS = 3, 12  # of the randomised SVD


def spectral_estimate(cells: Cells, dim: int) -> np.ndarray:
    """θ from the smoothed log-odds of square counts, by a randomised SVD (Halko et al., 2011)."""
    log_odds, offset = _log_odds(cells)
    weights = np.sqrt(information(cells))[:, None]
    bands = slices(cells.shape[0], 1024)
    stored, n_columns = (log_odds.data, log_odds.indices, log_odds.indptr), cells.shape[1]

    def times(basis: np.ndarray) -> np.ndarray:
        basis = np.ascontiguousarray(weights * basis, log_odds.dtype)
        product = np.zeros((cells.shape[0], basis.shape[1]), basis.dtype)
        list(parallel_map(lambda rows: _add_product(stored, rows, basis, product, False), bands))
        return weights * (product + offset * basis.sum(axis=0))

    def transpose_times(basis: np.ndarray) -> np.ndarray:
        basis = np.ascontiguousarray(weights * basis, log_odds.dtype)

        def band(rows: slice) -> np.ndarray:
            part = np.zeros((n_columns, basis.shape[1]), basis.dtype)
            _add_product(stored, rows, basis, part, True)
            return part

        return weights * (sum(parallel_map(band, bands)) + offset * basis.sum(axis=0))

    # The seed is fixed so that a default fit depends on nothing but the counts.
    rng = np.random.default_rng(0)
    right = rng.standard_normal((cells.shape[1], min(dim + EXTRA_COLUMNS, cells.shape[1])))
    with serial_blas():
        for _ in range(PASSES):
            left = np.linalg.qr(times(right))[0]
            right = transpose_times(left)
        v, singular, u = np.linalg.svd(right, full_matrices=False)
        root = np.sqrt(singular[:dim])
        rho, alpha = left @ u[:dim].T * root / weights, v[:, :dim] * root / weights
    # A dimension that starts at exactly zero is stationary, and would stay there.
    return np.stack([rho, alpha]) + 1e-3 * rng.standard_normal((2, *rho.shape))


@loop
def _add_product(
    stored: tuple, rows: slice, dense: np.ndarray, out: np.ndarray, transposed: bool
) -> None:
    """Add A @ dense, or Aᵀ @ dense, for some rows of a sparse A. SciPy's loop is not vectorised."""
    data, indices, indptr = stored
    for row in range(rows.start, rows.stop):
        for cell in range(indptr[row], indptr[row + 1]):
            value, column = data[cell], np.int64(indices[cell])
            source, target = (row, column) if transposed else (column, row)
            for k in range(dense.shape[1]):
                out[np.uint64(target), k] += value * dense[np.uint64(source), k]


def _log_odds(cells: Cells) -> tuple[sparse.csr_array, float]:
    """The smoothed log(n⁺ / n⁻) as a sparse array plus a constant."""
    positive, negative = cells.positive, cells.negative
    if not isinstance(negative, RankOne):
        return (2 * positive).log1p() - (2 * negative).log1p(), 0.0
    floor = FLOOR * positive.data.sum(dtype=float) / (negative.rows.sum() * negative.columns.sum())
    odds = replace_data(positive, np.empty(positive.nnz, np.float32))
    row_floors, shares = (floor * negative.rows).astype("f4"), negative.columns.astype("f4")

    def fill(rows: slice) -> None:
        band = take_rows(positive, rows)
        expected = row_floors[rows].repeat(np.diff(band.indptr)) * shares[band.indices]
        take_rows(odds, rows).data[:] = np.log1p(band.data / expected)

    list(parallel_map(fill, slices(cells.shape[0], 256)))
    return odds, np.log(floor)
