"""Words' directions, with the trend in frequency taken out.

A rare word's vector is shrunk toward what all words share, so two rare words look alike whatever
they mean. With u a word's unit vector and n its count,

    t(n) = the least-squares fit of u by a cubic in log n, over the vocabulary,
    r = (u - t(n)) / |u - t(n)|,
    direction ∝ m + √(1 - |m|²) r.

So r is what sets the word apart from words of its frequency. Here m is the mean u of the
well-observed words. Adding it back leaves their cosines about as they were, and so comparable with
published ones.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from pmemb.parallel import slices

N_TERMS = 4  # of a cubic
# Fitting the terms to V words removes 4 / V of their own variance. At this V, that is 2%.
FEWEST_WORDS = 200
# Log counts have a long, thin tail, in which "the" and "of" would each set their own trend. So
# this many of the commonest words are taken to have one count.
COMMONEST = 50
# Where all counts lie within this factor, their order is mostly chance, and so is any trend in it.
NARROWEST = 2
WELL_OBSERVED = 300  # occurrences, from which the prior hardly turns a vector


def normalize(vectors: np.ndarray) -> np.ndarray:
    """Vectors of length one. A zero vector has no direction, and gives NaN."""
    return vectors / _lengths(vectors)


def through_normalize(vectors: np.ndarray, gradient: np.ndarray) -> np.ndarray:
    """The chain rule through u = v / |v|: from g = ∂f/∂u to ∂f/∂v = (g - (g·u) u) / |v|."""
    directions = normalize(vectors)
    return (gradient - np.vecdot(gradient, directions)[..., None] * directions) / _lengths(vectors)


def _lengths(vectors: np.ndarray) -> np.ndarray:
    lengths = np.sqrt(np.vecdot(vectors, vectors))[..., None]
    return np.where(lengths > 0, lengths, np.nan)


def _sums(weights: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """Weighted sums of the unit vectors."""
    weights = weights * np.nan_to_num(1 / _lengths(vectors)).mT
    parts = slices(vectors.shape[-2], 1024)  # so that the vectors become float64 in the cache
    return np.sum([weights[..., part] @ vectors[..., part, :] for part in parts], axis=0)


@dataclass(frozen=True, eq=False)
class Trend:
    """How the words' unit vectors depend on their counts.

    Attributes
    ----------
    powers : ndarray
        (words, 4): of each word's standardised log count.
    weights : ndarray
        (5, words): the cubic's coefficients, and then m, as weighted sums of the unit vectors.
    sums : ndarray
        (5, dim): those sums. Draws may add leading axes.
    """

    powers: np.ndarray
    weights: np.ndarray
    sums: np.ndarray

    @classmethod
    def of(cls, vectors: np.ndarray, counts: np.ndarray) -> Self | None:
        """The trend, or None if the vocabulary shows none."""
        seen = (counts > 0) & vectors.any(axis=1)
        if seen.sum() < FEWEST_WORDS or vectors.shape[1] == 1:
            return None
        ranked = np.sort(counts[seen])
        if ranked[-COMMONEST] < NARROWEST * ranked[0]:
            return None
        log_counts = np.log(counts.clip(ranked[0], ranked[-COMMONEST]), dtype=float)
        standardised = (log_counts - log_counts[seen].mean()) / (log_counts[seen].std() + 1e-9)
        powers = np.vander(standardised, N_TERMS)
        well_observed = seen & (counts >= min(WELL_OBSERVED, ranked[-FEWEST_WORDS]))
        least_squares = np.linalg.pinv(powers * seen[:, None], rtol=1e-8)
        weights = np.vstack([least_squares, well_observed / well_observed.sum()])
        trend = cls(powers, weights, _sums(weights, vectors))

        # Mallows' (1973) Cp: terms are worth fitting if they explain twice what chance would.
        terms, coefficients = powers[seen], trend.sums[:N_TERMS]
        variance = np.vdot(np.cov(terms.T, ddof=0) @ coefficients, coefficients)  # of t(n)
        mean_square = variance + np.square(terms.mean(axis=0) @ coefficients).sum()
        explained = variance / (N_TERMS - 1)
        left = (1 - mean_square) / (len(terms) - N_TERMS)
        return trend if explained > 2 * left > 1e-12 else None

    @classmethod
    def constant(cls, vectors: np.ndarray, counts: np.ndarray) -> Self:
        """The `centred` trend that is only the words' mean."""
        seen = (counts > 0) & vectors.any(axis=1)
        weights = np.zeros((N_TERMS + 1, len(seen)))
        weights[N_TERMS - 1] = seen / seen.sum()  # for the cubic's constant term
        return cls(np.vander(np.zeros(len(seen)), N_TERMS), weights, _sums(weights, vectors))

    def centred(self) -> Self:
        """With m = 0, so that the direction is r itself."""
        kept = np.arange(N_TERMS + 1)[:, None] < N_TERMS
        return replace(self, weights=self.weights * kept, sums=self.sums * kept)

    def refitted(self, vectors: np.ndarray) -> Self:
        """The trend of other vectors of the same words, (..., words, dim)."""
        return replace(self, sums=_sums(self.weights, vectors))

    def take(self, words: np.ndarray) -> Self:
        """For arrays that hold only these words, in this order and shape."""
        return replace(self, powers=self.powers[words])

    def removed_from(self, vectors: np.ndarray) -> np.ndarray:
        """m + √(1 - |m|²) r, for each word's vector. Its length is near one."""
        return self._mean + self._spread * normalize(self._residuals(vectors))

    def gradient(self, vectors: np.ndarray, gradient: np.ndarray) -> np.ndarray:
        """The chain rule through `removed_from`."""
        by_residual = through_normalize(self._residuals(vectors), self._spread * gradient)
        return through_normalize(vectors, by_residual)

    def _residuals(self, vectors: np.ndarray) -> np.ndarray:
        return normalize(vectors) - self.powers @ self.sums[..., :N_TERMS, :]

    @property
    def _mean(self) -> np.ndarray:
        return self.sums[..., N_TERMS:, :]

    @property
    def _spread(self) -> np.ndarray:
        return np.sqrt(1 - np.vecdot(self._mean, self._mean))[..., None]
