"""The documents' scores as arrays. Scores and their errors are linear in the words' weights."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from pmemb.parallel import parallel_map, slices

BAND = 2_000_000  # draws of scores that one thread holds at a time
N_DRAWS = 1000  # where no fit has its own


class Weights(NamedTuple):
    """Some words' weights, and joint draws of their `errors`, (words, draws).

    Without draws, the weights are either `exact`, as in counting, or of unknown error, as a MAP's.
    """

    values: np.ndarray
    errors: np.ndarray
    shape: tuple[int, int] = 1, N_DRAWS  # the numbers of chains and of draws that results have
    exact: bool = False

    @classmethod
    def without_draws(cls, values: np.ndarray, exact: bool) -> Self:
        return cls(values, np.empty((len(values), 0), np.float32), exact=exact)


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
        cls, counts: sparse.csr_array, weights: Weights, at_large: tuple[np.ndarray, np.ndarray]
    ) -> Self:
        """`at_large` holds every word's weight, and its count in text at large."""
        tokens = counts @ np.ones(counts.shape[1])
        n, sums = np.where(tokens > 0, tokens, np.nan), counts @ weights.values
        squares = (counts @ weights.values**2 - sums**2 / n).clip(0)
        variance, worth = _token_spread(*at_large)

        def score_variance(imaginary: float) -> np.ndarray:
            return (squares + imaginary * variance) / (n - 1 + imaginary) / n

        noise = score_variance(1)  # which a single token needs
        se_tokens = np.sqrt(np.maximum(noise, score_variance(worth)))
        counts.data /= np.repeat(tokens.astype(np.float32), np.diff(counts.indptr))
        return cls(counts, weights, tokens.astype(int), sums / n, se_tokens, noise)

    @property
    def has_vector_error(self) -> bool:
        return self.weights.errors.shape[1] > 0

    @property
    def absent_vector_error(self) -> float:
        """What stands for the vectors' error where the weights have no draws."""
        return 0.0 if self.weights.exact else np.nan

    @cached_property
    def vector_variances(self) -> np.ndarray:
        """(2, documents): of each score, and of its distance from the documents' mean."""
        if not self.has_vector_error:
            return np.full((2, len(self.tokens)), self.absent_vector_error)
        errors = self.weights.errors
        shared = self.shares.sum(axis=0) / max(np.count_nonzero(self.tokens), 1) @ errors

        def variances(rows: slice) -> np.ndarray:
            own = self.shares[rows] @ errors
            squares = np.vecdot(own, own)
            own -= shared
            return np.array([squares, np.vecdot(own, own)], float) / (errors.shape[1] - 1)

        bands = parallel_map(variances, slices(len(self.tokens), 1 + BAND // errors.shape[1]))
        return np.where(self.tokens > 0, np.hstack(list(bands)), np.nan)

    def take(self, documents: np.ndarray) -> Self:
        """The documents that this mask marks."""
        if documents.all():
            return self
        by_document = "shares", "tokens", "estimate", "se_tokens", "noise"
        return replace(self, **{name: getattr(self, name)[documents] for name in by_document})


def _token_spread(weights: np.ndarray, counts: np.ndarray) -> tuple[float, float]:
    """The variance of a token's weight in text at large, and how many tokens that is worth.

    The variance of n tokens has a relative variance of (kurtosis - 1) / n. A prior of one degree of
    freedom has a relative variance of 2, and so is worth (kurtosis - 1) / 2 tokens: one if weights
    are Normal, and enough to hold half a use if a rare word has all the weight.
    """
    squares = (weights - np.average(weights, weights=counts)) ** 2
    variance, fourth = np.average([squares, squares**2], axis=1, weights=counts)
    kurtosis = fourth / (variance**2 or 1)
    return variance, max((kurtosis - 1) / 2, 1)
