"""A contrast over many words: their `Comparison`s, and the difference in a quantity of them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pmemb.variation.comparison import Compared, Comparison, Hypothesis
from pmemb.variation.groupvectors import fold_in_pooled
from pmemb.variation.points import MIN_COUNT, Points
from pmemb.variation.resampling import orthogonal_signs
from pmemb.variation.scores import Scores
from pmemb.variation.text import Text, Uses
from pmemb.variation.varying import Settings, Slots, WordCache


@dataclass(frozen=True, eq=False)
class ComparedWords:
    """Compares words when they are asked for, with `n_flips` draws of their noise."""

    text: Text
    points: Points
    settings: Settings
    hypothesis: Hypothesis
    n_flips: int

    def __call__(self, words: np.ndarray) -> list[Compared]:
        """For distinct, ascending words. A masked one is all NaN."""
        return self._cache(words)

    @cached_property
    def included(self) -> np.ndarray:
        """Which documents take part."""
        return self.hypothesis.included[self.points.cells]

    @property
    def sides(self) -> np.ndarray:
        """(2, points): the weights of the mean of the positive points, and of the negative ones."""
        weights = np.outer([1, -1], self.hypothesis.weights).clip(0)
        return weights / weights.sum(axis=1, keepdims=True)

    @cached_property
    def usable(self) -> np.ndarray:
        """The words that are masked at no point."""
        words = np.flatnonzero(self.text.shared.vocabulary.counts >= MIN_COUNT)
        return words[self.points.usable(self.text, words).all(axis=0)]

    @property
    def candidates(self) -> np.ndarray:
        """The words that may be listed as neighbours."""
        if self.settings.moving == "all":
            return self.usable
        return np.flatnonzero(self.text.shared.vocabulary.counts >= MIN_COUNT)

    def estimate(self, slots: Slots) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each item's difference less its size effect, and that size effect.

        Last come the differences that noise alone gives, (2 × flips, items).
        """
        estimate, null, noise = self.stacked(slots.moving)
        # Opposite signs cancel the part that is linear in the noise, and leave the bias.
        by_chance = np.stack([self._difference(slots, null + error) for error in (*noise, *-noise)])
        size_effect = by_chance.mean(axis=0) - self._difference(slots, null)
        return self._difference(slots, estimate) - size_effect, size_effect, by_chance

    def dof(self, slots: Slots, by_chance: np.ndarray) -> np.ndarray:
        """Each item's degrees of freedom, for the differences that noise alone gives."""
        plus, minus = np.split(by_chance, 2)
        dof = np.array([word.dof for word in self(slots.moving)])[slots.moving_rows].min(axis=1)
        # The part that is linear in the noise has one number from each unit. The rest has one from
        # each unit and dimension, so by Satterthwaite's rule its own error is negligible.
        linear, rest = np.square(plus - minus).mean(axis=0), (plus + minus).var(axis=0)
        linear_share = np.fmax(linear / np.fmax(linear + rest, 1e-300), 0.01)
        return np.maximum(dof, 2) / linear_share**2

    def stacked(self, words: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """``estimate``, ``null`` and ``noise``, each ending in (points, words, dim)."""
        fields = zip(*((word.estimate, word.null, word.noise) for word in self(words)))
        estimate, null, noise = (np.stack(field, axis=-2) for field in fields)
        return estimate, null, noise

    def centres(self, words: np.ndarray) -> dict[int, np.ndarray]:
        """Each word's vector in all the documents that take part, and in no others."""
        if self.included.all():
            return dict(zip(words, self.text.shared.vectors[words]))
        alpha = self.text.shared.context_vectors
        return dict(zip(words, fold_in_pooled(self.text, words, self.included, alpha[None])[0]))

    def comparison(self, uses: Uses, centre: np.ndarray) -> Comparison:
        word = Scores.of(self.text, self.text.counted_once(uses), centre)
        return Comparison(word, self.hypothesis, self.points.cells[uses.documents])

    def _difference(self, slots: Slots, vectors: np.ndarray) -> np.ndarray:
        shared = self.text.shared
        values = slots.at(vectors, shared.vectors[slots.pooled], shared.context_vectors)
        return self.hypothesis.weights @ values

    def _compare(self, words: np.ndarray) -> list[Compared]:
        usable = words[self.points.usable(self.text, words).all(axis=0)]
        centres, signs = self.centres(usable), self._signs

        def compare(uses: Uses) -> Compared:
            return self.comparison(uses, centres[uses.word]).summary(signs)

        results = self.text.map_uses(compare, usable, "Comparing words", self.included)
        by_word, unknown = dict(zip(usable, results)), np.full(self._noise_shape, np.nan, "f4")
        masked = Compared(unknown[0], unknown[0], unknown, dof=1.0, p=np.nan)
        return [by_word.get(word, masked) for word in words]

    @cached_property
    def _cache(self) -> WordCache[Compared]:
        return WordCache(self._compare, bytes_per_word=4 * int(np.prod(self._noise_shape)))

    @cached_property
    def _signs(self) -> np.ndarray:
        return orthogonal_signs(self.settings.seed)[: self.n_flips]

    @property
    def _noise_shape(self) -> tuple[int, int, int]:
        return self.n_flips, len(self.points.labels), self.text.shared.vectors.shape[1]
