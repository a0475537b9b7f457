"""A contrast of a quantity: the gap between its levels, and what noise alone would make of it.

Noise moves a cosine, and a small group has more of it and is shrunk further. So the units' errors
are given signs, and added to vectors that do not differ. The mean gap that results is the size
effect, and its spread gives the interval.
"""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from pmemb.inference.engine.resampling import MAX_CLUSTERS, orthogonal_signs
from pmemb.regression.answers.varying import Slots, WordCache, without_caches
from pmemb.regression.design.points import MIN_COUNT, Points
from pmemb.regression.estimator.comparison import Comparison, compare
from pmemb.regression.estimator.estimator import Estimator
from pmemb.regression.estimator.wordregression import WordGradients

N_FLIPS = MAX_CLUSTERS + 1  # patterns of signs, each with its opposite: a whole orthogonal set


@dataclass(frozen=True, eq=False)
class Gaps:
    """Compares words when they are asked for."""

    estimator: Estimator
    points: Points
    weights: np.ndarray
    scales: np.ndarray
    n_flips: int = N_FLIPS
    client: Any = None

    @cached_property
    def sides(self) -> np.ndarray:
        """(2, points): the weights of the mean of the positive points, and of the negative ones."""
        weights = np.outer([1, -1], self.weights).clip(0)
        return weights / weights.sum(axis=1, keepdims=True)

    @cached_property
    def members(self) -> np.ndarray:
        """(2, patterns): the text that lies near one side, and not near the other."""
        close = self.points.merged(self.sides > 0).close
        return close & ~close[::-1]

    @cached_property
    def usable(self) -> np.ndarray:
        """The words that are masked at no point."""
        words = np.flatnonzero(self.estimator.shared.vocabulary.counts >= MIN_COUNT)
        return words[self._is_usable(words)]

    @property
    def candidates(self) -> np.ndarray:
        """The words that may be listed as neighbours: those that a side uses, or all that move."""
        if self.estimator.settings.moving == "all":
            return self.usable
        words = np.flatnonzero(self.estimator.shared.vocabulary.counts >= MIN_COUNT)
        return words[self.used_by_side(words).any(axis=0)]

    def used_by_side(self, words: np.ndarray) -> np.ndarray:
        """(2, words): whether each side really uses the word."""
        return self.points.merged(self.sides > 0).uses_enough(words)

    @cached_property
    def comparisons(self) -> WordCache[Comparison]:
        """A masked word's is all NaN."""
        estimator, n_flips = self.estimator, self.n_flips
        of_word = partial(self._compare, signs=orthogonal_signs(n_flips, estimator.settings.seed))
        shape = n_flips, len(self.weights), estimator.shared.vectors.shape[1]
        unknown = np.full(shape, np.nan, np.float32)
        masked = Comparison(unknown[0], unknown[0], unknown[0], unknown, dof=1.0)
        return WordCache(estimator, of_word, self._is_usable, masked, unknown.nbytes, self.client)

    def _is_usable(self, words: np.ndarray) -> np.ndarray:
        return self.points.usable(words).all(axis=0)

    def __getstate__(self) -> dict[str, Any]:
        return without_caches(self) | {"client": None}

    def _compare(self, word: WordGradients, signs: np.ndarray) -> Comparison:
        vectors = self.estimator.vectors(word, self.scales, self.points)
        dof = vectors.regression.degrees_of_freedom(vectors.weights @ self.weights[:, None])
        return compare(vectors, self.weights, signs)._replace(dof=dof)

    def stacked(self, words: np.ndarray) -> list[np.ndarray]:
        """The arrays of the words' `comparisons`, each ending in (points, words, dim)."""
        fields = zip(*(comparison[:4] for comparison in self.comparisons(words)))
        return [np.stack(field, axis=-2) for field in fields]

    def estimate(self, slots: Slots) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each item's gap less its size effect, and that size effect.

        Last come the gaps that noise alone gives, (2 × flips, items).
        """
        shared, (estimate, null, equal, errors) = self.estimator.shared, self.stacked(slots.moving)

        def gap(vectors: np.ndarray) -> np.ndarray:
            pooled = shared.vectors[slots.pooled]
            return self.weights @ slots.at(vectors, pooled, shared.context_vectors)

        # Opposite signs cancel the part that is linear in the noise, and leave the bias.
        by_chance = np.stack([gap(null + error) for error in (*errors, *-errors)])
        size_effect = by_chance.mean(axis=0) - gap(equal)
        return gap(estimate) - size_effect, size_effect, by_chance

    def dof(self, slots: Slots, by_chance: np.ndarray) -> np.ndarray:
        """Each item's degrees of freedom, for the gaps that noise alone gives.

        Their variance has two parts. The one that is odd in the signs, V₁, is estimated from one
        number a cluster, and has the words' ν. The even one, V₂, sums over every dimension too, and
        has ν × dim. Satterthwaite's rule gives their sum (V₁ + V₂)² / (V₁² / ν + V₂² / (ν dim)).
        """
        plus, minus = np.split(by_chance, 2)
        odd, even = np.square(plus - minus).mean(axis=0), (plus + minus).var(axis=0)
        share = np.nan_to_num(odd / (odd + even + 1e-300))
        dof = np.array([word.dof for word in self.comparisons(slots.moving)])[slots.moving_rows]
        dim = self.estimator.shared.vectors.shape[1]
        return dof.min(axis=1) / (share**2 + (1 - share) ** 2 / dim)
