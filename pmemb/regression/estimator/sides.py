"""A large change at its true size.

The word regression takes one Newton step, which falls short of a large move. So for a ranking, the
word's uses on each of two sides are also fitted in full, as if each side had its own name for it.
The ratio of the two results stretches the word's distance and its error alike. So it cannot make a
change out of noise, and no test depends on it. A word that its test does not find has moved too
little to need it.
"""

from typing import NamedTuple

import numpy as np

from pmemb.regression.design.points import MIN_COUNT
from pmemb.regression.estimator.parts import squared_tangent
from pmemb.regression.estimator.wordregression import WordScores
from pmemb.regression.estimator.words import Estimator


class Sides(NamedTuple):
    """One word's places in the text on each of two sides, and the Newton steps' two vectors."""

    word: int
    places: list[np.ndarray]
    vectors: np.ndarray

    @classmethod
    def of(cls, estimator: Estimator, word: WordScores, is_member: np.ndarray) -> "Sides | None":
        """`is_member` is (2, rows). None if a side has too few uses to be fitted."""
        if (is_member @ word.uses).min() < MIN_COUNT:
            return None
        shares = is_member @ word.shares
        sums = is_member.astype(np.float32) @ word.scores
        mean_scores = sums / shares[:, None] - word.scores.sum(axis=0)
        moves = [word.curvature.steps(scores, share) for scores, share in zip(mean_scores, shares)]
        vectors = word.vector + moves + toward_prior(estimator, word, shares)
        places = estimator.documents.occurrences.places(word.word)
        return cls(word.word, [places[rows.repeat(word.uses)] for rows in is_member], vectors)


def toward_prior(estimator: Estimator, word: WordScores, shares: np.ndarray) -> np.ndarray:
    """The further steps, for these shares m of the text, under the word's own prior N(μ, Λ⁻¹).

    A level's prior is centred on ρ, which shortens its move but not its vector, and so narrows the
    angle between two levels. Centred on μ, it adds (1 - 1/m) Λ (ρ - μ) to the mean score.
    """
    mean = estimator.shared.word_prior.take(np.array([word.word])).mean.ravel()
    pull = word.curvature.precision @ (word.vector - mean)
    return np.stack([word.curvature.steps((1 - 1 / share) * pull, share) for share in shares])


def stretches(estimator: Estimator, sides: list[Sides | None]) -> np.ndarray:
    """For each word, tan²(θ / 2) between its fully fitted sides, over that between their steps."""
    factors, found = np.ones(len(sides)), [each for each in sides if each]
    if not found:
        return factors
    words, steps = np.repeat([each.word for each in found], 2), np.stack([s.vectors for s in found])
    uses = [places for each in found for places in each.places]
    full = estimator.fit_apart(words, uses, steps.reshape(len(words), -1)).reshape(steps.shape)
    moves, background = full - full.mean(axis=1, keepdims=True), estimator.background
    full -= moves @ background.T @ background
    ratios = (squared_tangent(full) + 1e-9) / (squared_tangent(steps) + 1e-9)
    factors[[each is not None for each in sides]] = ratios
    return factors
