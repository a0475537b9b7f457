"""The documents' scores as arrays. Scores and their errors are linear in the words' weights."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from pmemb.scoring.weights import Weights


@dataclass(frozen=True, eq=False)
class MeasuredDocuments:
    """`shares` holds each word's share of each document's `tokens`: estimate = shares @ weights."""

    shares: sparse.csr_array
    weights: Weights
    tokens: np.ndarray
    estimate: np.ndarray
    se_tokens: np.ndarray

    @classmethod
    def of(cls, counts: sparse.csr_array, weights: Weights) -> "MeasuredDocuments":
        tokens = counts @ np.ones(counts.shape[1])
        sums, squares = counts @ weights.values, counts @ weights.values**2
        n = np.where(tokens > 0, tokens, np.nan)
        # One imaginary token with the corpus's variance gives a short document an error too.
        pooled = squares.sum() / tokens.sum() - (sums.sum() / tokens.sum()) ** 2
        variance = (squares - sums**2 / n + pooled).clip(0) / n
        counts.data /= np.repeat(tokens.astype(np.float32), np.diff(counts.indptr))
        return cls(counts, weights, tokens.astype(int), sums / n, np.sqrt(variance / n))

    @property
    def has_vector_error(self) -> bool:
        return self.weights.errors.shape[1] > 0

    def take(self, documents: np.ndarray) -> "MeasuredDocuments":
        """The documents that this mask marks."""
        if documents.all():
            return self
        others = self.tokens[documents], self.estimate[documents], self.se_tokens[documents]
        return MeasuredDocuments(self.shares[documents], self.weights, *others)
