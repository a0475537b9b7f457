"""Pair counts with their words."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import sparse

from pmemb.corpus.vocabulary import Vocabulary
from pmemb.counts.cells import Cells, RankOne
from pmemb.errors import InputError

if TYPE_CHECKING:
    from pmemb.counts.counting import Counting


@dataclass(frozen=True, eq=False, repr=False)
class PairCounts(Cells):
    """How often each word was seen with each context, as a positive and as a negative example.

    Make one with `count_pairs` or `PairCounts.from_arrays`.

    Attributes
    ----------
    positive : scipy.sparse.csr_array
        Word by context. Context ``j`` is word ``j``.
    negative : scipy.sparse.csr_array or rank-one matrix
        Either way it has ``.toarray()``.
    words : list of str
    """

    vocabulary: Vocabulary
    counting: "Counting | None" = None

    @property
    def words(self) -> list[str]:
        return self.vocabulary.words

    @classmethod
    def from_arrays(
        cls, positive: Any, negative: Any, words: Sequence[str] | None = None
    ) -> "PairCounts":
        """Wrap counts of your own.

        Parameters
        ----------
        positive, negative : array_like or sparse array
            Square, word by context, with no negative entry. Fractions are allowed.
        words : sequence of str, optional
            The labels of both axes. By default ``"w0"``, ``"w1"`` and so on.
        """
        positive, negative = _checked("positive", positive), _checked("negative", negative)
        size = positive.shape[0]
        if negative.shape != positive.shape:
            raise InputError(
                f"positive is {positive.shape} and negative is {negative.shape}: give both the "
                "same rows and columns."
            )
        labels = [f"w{i}" for i in range(size)] if words is None else [str(w) for w in words]
        if len(labels) != size or len(set(labels)) != size:
            raise InputError(
                f"The counts have {size} rows, but words has {len(labels)} entries, "
                f"{len(set(labels))} of them distinct. Give one distinct word for each row."
            )
        if positive.nnz + negative.nnz == 0:
            raise InputError("Every count is zero, so there is nothing to fit. Check the arrays.")
        trials = positive + negative
        # A count of zero would mark the word as absent, but its prior still answers queries.
        observations = np.maximum(trials.sum(axis=1), 1)
        return cls(positive, negative, Vocabulary.from_words(labels, observations))

    def __repr__(self) -> str:
        kind = "expected" if isinstance(self.negative, RankOne) else "observed"
        return (
            f"PairCounts: {self.shape[0]:,} words by {self.shape[1]:,} contexts, "
            f"{self.positive.nnz:,} pairs seen together, {kind} negatives"
        )


def _checked(name: str, counts: Any) -> sparse.csr_array:
    if isinstance(counts, pd.DataFrame) and set(counts.index) == set(counts.columns):
        counts = counts[counts.index]  # the same words on both axes, in the same order
    try:
        if isinstance(counts, RankOne):
            counts = counts.toarray()
        matrix = counts if sparse.issparse(counts) else np.asarray(counts, dtype=float)
        matrix = sparse.csr_array(matrix, dtype=float, copy=True)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be a two-dimensional array of numbers: {error}") from error
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        raise InputError(
            f"{name} has shape {matrix.shape}, but must be square, with the same words on both "
            "axes. Pad it with zeros."
        )
    if not np.isfinite(matrix.data).all() or (matrix.data < 0).any():
        raise InputError(f"{name} holds a negative, infinite or missing count. Replace it with 0.")
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    return matrix
