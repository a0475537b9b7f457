"""Positive and negative counts for each (word, context) cell: the model's sufficient statistics."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

NO_INFORMATION = 0.25  # what `information` gives a word without data

type Rows = slice | np.ndarray


@dataclass(frozen=True, eq=False)
class RankOne:
    """The matrix ``outer(rows, columns)``, which is never stored."""

    rows: np.ndarray
    columns: np.ndarray

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows), len(self.columns)

    @property
    def T(self) -> "RankOne":
        return RankOne(self.columns, self.rows)

    def __getitem__(self, index: tuple[Rows, Rows]) -> "RankOne":
        return RankOne(self.rows[index[0]], self.columns[index[1]])

    def __matmul__(self, other: np.ndarray) -> np.ndarray:
        return np.multiply.outer(self.rows, self.columns @ other)

    def toarray(self) -> np.ndarray:
        return np.outer(self.rows, self.columns)


@dataclass(frozen=True, eq=False)
class Cells:
    """Word-by-context counts, without labels.

    Attributes
    ----------
    positive : scipy.sparse.csr_array
        With sorted indices.
    negative : scipy.sparse.csr_array or RankOne
        Sparse when negatives were observed or sampled, rank one when they are expected counts.
    """

    positive: sparse.csr_array
    negative: sparse.csr_array | RankOne

    @property
    def shape(self) -> tuple[int, int]:
        return self.positive.shape

    def take(self, rows: Rows) -> "Cells":
        """The cells of some words."""
        return Cells(take_rows(self.positive, rows), take_rows(self.negative, rows))

    def transposed(self) -> "Cells":
        """Contexts by words. The likelihood treats the two sides alike."""
        negative = self.negative.T
        return Cells(
            self.positive.T.tocsr(), negative if isinstance(negative, RankOne) else negative.tocsr()
        )

    def totals(self, axis: int) -> tuple[np.ndarray, np.ndarray]:
        """The positives and the negatives, summed along an axis."""
        if axis not in self._totals:
            ones, both = np.ones(self.shape[axis], np.float32), (self.positive, self.negative)
            self._totals[axis] = tuple((counts if axis else counts.T) @ ones for counts in both)
        return self._totals[axis]

    @cached_property
    def _totals(self) -> dict[int, Any]:
        return {}

    @cached_property
    def _observed(self) -> sparse.csr_array:
        # One complex sum lines both counts up on the union of their patterns.
        assert not isinstance(self.negative, RankOne)
        return self.positive.astype(complex) + 1j * self.negative.astype(float)

    def observed(self) -> tuple[sparse.csr_array, np.ndarray]:
        """With sparse negatives: each non-empty cell's trials, and its positives in that order."""
        both = self._observed
        return replace_data(both, both.data.real + both.data.imag), both.data.real.copy()

    def to_record(self) -> dict[str, Any]:
        """Plain arrays, for saving."""
        return {"positive": _to_record(self.positive), "negative": _to_record(self.negative)}

    @staticmethod
    def from_record(record: dict[str, Any]) -> "Cells":
        """The inverse of `to_record`."""
        return Cells(_from_record(record["positive"]), _from_record(record["negative"]))


def information(cells: Cells, axis: int = 1) -> np.ndarray:
    """Roughly the summed cell weight nσ(s)σ(-s) of each word, or with ``axis=0`` each context."""
    positive, negative = (totals + 0.5 for totals in cells.totals(axis))
    return np.asarray(positive * negative / (positive + negative), float)


def replace_data(counts: sparse.csr_array, data: np.ndarray) -> sparse.csr_array:
    """The same cells, with other values."""
    return sparse.csr_array((data, counts.indices, counts.indptr), counts.shape)


def take_rows(counts: Any, rows: Rows) -> Any:
    """Some rows of a matrix. A range of them is a view, where SciPy would make a copy."""
    if isinstance(counts, RankOne) or not isinstance(rows, slice):
        return counts[rows, :]
    start, stop, _ = rows.indices(counts.shape[0])
    stored = slice(counts.indptr[start], counts.indptr[stop])
    view = sparse.csr_array((stop - start, counts.shape[1]), dtype=counts.dtype)
    view.data, view.indices = counts.data[stored], counts.indices[stored]
    view.indptr = counts.indptr[start : stop + 1] - counts.indptr[start]
    return view


def _to_record(counts: sparse.csr_array | RankOne) -> dict[str, Any]:
    if isinstance(counts, RankOne):
        return {"rows": counts.rows, "columns": counts.columns}
    indices = counts.indices.astype(np.min_scalar_type(counts.shape[1]))
    return {"data": counts.data, "indices": indices, "indptr": counts.indptr, "shape": counts.shape}


def _from_record(record: dict[str, Any]) -> Any:
    if "rows" in record:
        return RankOne(record["rows"], record["columns"])
    arrays = record["data"], record["indices"].astype(np.int32), record["indptr"]
    return sparse.csr_array(arrays, shape=tuple(record["shape"]))
