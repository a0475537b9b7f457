"""The documents' scores as arrays. Scores and their errors are linear in the words' weights."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse


@dataclass(frozen=True, eq=False)
class Weights:
    """Some words' weights, and joint draws of their `errors`, (words, draws). A MAP has none."""

    values: np.ndarray
    errors: np.ndarray


class TokenSpread(NamedTuple):
    """The `variance` of a token's weight in text at large, and how many tokens that is `worth`.

    The variance of n tokens has a relative variance of (kurtosis - 1) / n. A prior of one degree of
    freedom has a relative variance of 2, and so is worth (kurtosis - 1) / 2 tokens: one if weights
    are Normal, and enough to hold half a use if a rare word has all the weight.
    """

    variance: float
    worth: float

    @classmethod
    def of(cls, weights: np.ndarray, counts: np.ndarray) -> "TokenSpread":
        squares = (weights - np.average(weights, weights=counts)) ** 2
        variance, fourth = np.average([squares, squares**2], axis=1, weights=counts)
        return cls(variance, max((fourth / (variance**2 or 1) - 1) / 2, 1))


@dataclass(frozen=True, eq=False)
class MeasuredDocuments:
    """`shares` holds each word's share of each document's `tokens`: estimate = shares @ weights.

    `noise` is the variance of each score over wordings, by the document's own tokens. It is right
    on average, but a short document that happens to lack the weighty words shows almost none. So
    `se_tokens` is at least what those tokens and text at large give together.
    """

    shares: sparse.csr_array
    weights: Weights
    tokens: np.ndarray
    estimate: np.ndarray
    se_tokens: np.ndarray
    noise: np.ndarray

    @classmethod
    def of(
        cls, counts: sparse.csr_array, weights: Weights, at_large: TokenSpread
    ) -> "MeasuredDocuments":
        tokens = counts @ np.ones(counts.shape[1])
        n, sums = np.where(tokens > 0, tokens, np.nan), counts @ weights.values
        squares = (counts @ weights.values**2 - sums**2 / n).clip(0)

        def score_variance(imaginary: float) -> np.ndarray:
            return (squares + imaginary * at_large.variance) / (n - 1 + imaginary) / n

        noise = score_variance(1)  # which a single token needs
        se_tokens = np.sqrt(np.maximum(noise, score_variance(at_large.worth)))
        counts.data /= np.repeat(tokens.astype(np.float32), np.diff(counts.indptr))
        return cls(counts, weights, tokens.astype(int), sums / n, se_tokens, noise)

    @property
    def has_vector_error(self) -> bool:
        return self.weights.errors.shape[1] > 0

    def take(self, documents: np.ndarray) -> "MeasuredDocuments":
        """The documents that this mask marks."""
        if documents.all():
            return self
        others = (
            each[documents] for each in (self.tokens, self.estimate, self.se_tokens, self.noise)
        )
        return MeasuredDocuments(self.shares[documents], self.weights, *others)
