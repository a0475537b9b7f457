"""Putting words in order: which are discoveries, and how large their effects are likely to be.

Sorted by its estimates, a ranking is led by the words with the most noise. So each estimate is
shrunk, by empirical Bayes, to the posterior mean of the true effect. As in Stephens (2017), the
prior is a mixture of uniform distributions from zero, whose weights are fitted to the estimates.

Saying how two vectors of one word differ: by the neighbours that each is nearer to.

A large change at its true size.

The word regression takes one Newton step, which falls short of a large move. So for a ranking, the
word's uses on each of two sides are also fitted in full, as if each side had its own name for it.
The ratio of the two results stretches the word's distance and its error alike. So it cannot make a
change out of noise, and no test depends on it. A word that its test does not find has moved too
little to need it.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from pmemb.errors import warn
from pmemb.parallel import slices
from pmemb.queries.fit import Fit
from pmemb.regression.design.points import MIN_COUNT
from pmemb.regression.estimator.comparison import PROB, least_p, squared_tangent
from pmemb.regression.estimator.estimator import Estimator
from pmemb.regression.estimator.wordregression import WordGradients

DISCOVERY = 0.1  # the q under which a ranking says how a word differs
EFFECT = ["effect", "effect_lower", "effect_upper"]
SHRUNK = ["shrunk_effect", "shrunk_lower", "shrunk_upper"]

PRIOR_WORDS = 1000  # at most; the prior is learnt from an even sample of all that can be tested
EM_STEPS = 500
EFFECTS = 2 * np.linspace(0, 1, 1000) ** 2  # all that one minus a cosine can be, finest near zero
REACHES = np.append(0, 2 * np.sqrt(0.5) ** np.arange(22))  # of the uniforms, down to about 0.001


class EffectPrior:
    """The distribution of the true effects over the vocabulary, learnt on first use.

    It rests on the same `sample` of words, whichever are asked about.
    """

    def __init__(self, testable: np.ndarray) -> None:
        self.testable = testable
        self.sample = testable[:: max(-(-len(testable) // PRIOR_WORDS), 1)]
        self._chances: np.ndarray | None = None

    def examined(
        self, words: np.ndarray, examine: Callable[[np.ndarray], pd.DataFrame]
    ) -> pd.DataFrame:
        """The rows that `examine` gives for these words, with their shrunk effects."""
        if self._chances is None:
            frame = examine(np.union1d(words, self.sample))
            self._chances = fit_prior(frame.loc[self.sample, EFFECT].dropna().to_numpy(float))
            frame = frame.loc[words]
        else:
            frame = examine(words)
        estimates = frame[EFFECT].to_numpy(float)
        parts = [posterior(self._chances, estimates[part]) for part in slices(len(words), 1024)]
        frame[SHRUNK] = np.vstack(parts)
        return frame


def fit_prior(estimates: np.ndarray) -> np.ndarray:
    """The chance of each of `EFFECTS`, by EM. `estimates` has the columns of `EFFECT`."""
    uniforms = np.gradient(EFFECTS) * (REACHES[:, None] >= EFFECTS)
    uniforms /= uniforms.sum(axis=1, keepdims=True)
    likelihoods = _likelihoods(estimates) @ uniforms.T
    weights = np.full(len(REACHES), 1 / len(REACHES))
    for _ in range(EM_STEPS):
        counts = weights * (1 / (likelihoods @ weights) @ likelihoods)
        # One imaginary word, spread over all the uniforms, keeps any effect possible.
        weights = (counts + 1 / len(weights)) / (len(estimates) + 1)
    return weights @ uniforms


def posterior(prior: np.ndarray, estimates: np.ndarray) -> np.ndarray:
    """Each true effect's posterior mean and equal-tailed bounds. NaN stays."""
    chances = prior * _likelihoods(estimates)
    chances /= chances.sum(axis=1, keepdims=True)
    means, below = chances @ EFFECTS, chances.cumsum(axis=1)
    lower, upper = (EFFECTS[(below < p).sum(axis=1)] for p in [(1 - PROB) / 2, (1 + PROB) / 2])
    # Where nearly all the chance is on zero, the mean lies just past both bounds.
    return np.column_stack([means, np.minimum(lower, means), np.maximum(upper, means)])


def _likelihoods(estimates: np.ndarray) -> np.ndarray:
    """(words, effects): Normal, with the standard error that each interval implies."""
    effect, lower, upper = estimates.T[..., None]
    se = (upper - lower) / 2 / special.ndtri((1 + PROB) / 2)
    squares = np.square((effect - EFFECTS) / (se + 1e-9))
    return np.exp((squares.min(axis=1, keepdims=True) - squares) / 2)


def ranked(frame: pd.DataFrame, n_units: np.ndarray, unit: str) -> pd.DataFrame:
    """Add ``q``, the Benjamini-Hochberg value of ``p``, and sort the rows.

    Discoveries come first, by ``shrunk_effect``. By ``p`` the commonest words would lead, however
    little they differ. `n_units` are those that hold each word.
    """
    frame = frame.assign(p=np.maximum(frame["p"], least_p(n_units)))
    tested = frame["p"].dropna().sort_values()
    steps = tested * len(tested) / np.arange(1, len(tested) + 1)
    frame["q"] = steps[::-1].cummin()
    is_found, notes = frame["q"] < DISCOVERY, dict[str, Any]()
    most_units = int(n_units[frame["p"].notna()].max(initial=0))
    if len(tested) and not is_found.any() and least_p(most_units) * len(tested) >= DISCOVERY:
        notes["note"] = _too_few_units(most_units, unit, len(tested))
        warn(notes["note"])
    frame = frame.iloc[np.lexsort([frame["p"], -frame["shrunk_effect"].where(is_found)])]
    frame.attrs = notes
    return frame


def _too_few_units(n_units: int, unit: str, n_words: int) -> str:
    least = float(least_p(n_units))
    most_words = int(np.ceil(DISCOVERY / least)) - 1
    choose = (
        f"Test up to {most_words:,} words that you chose beforehand. Or b" if most_words else "B"
    )
    return (
        f"No word was found, but there are too few units ({unit}) to expect one. With {n_units}, p "
        f"is at least {least:.2g}, which is too large to single out one word among {n_words:,}. "
        f"{choose}ring more units. If the result need only speak of these very texts, cut them up "
        "with corpus.blocks(2000) and pass unit=False."
    )


N_LISTED, N_NEAREST = 5, 10


def nearer(
    shared: Fit, word: int, directions: np.ndarray, shift: np.ndarray, is_used: np.ndarray
) -> list[np.ndarray]:
    """For each of two sides, those of the word's nearest that gain on the other side, most first.

    Neighbours are core words at their pooled vectors, since rarer words would be noise.

    Parameters
    ----------
    directions : ndarray
        (2, dim): the word's on each side.
    shift : ndarray
        The first direction less the second, net of any bias.
    is_used : ndarray
        (2, core): whether each side really uses each neighbour.
    """
    core, lists = shared.directions[: is_used.shape[1]], []
    *cosines, gains = np.vstack([directions, shift]).astype(core.dtype) @ core.T
    for own, usable, sign in zip(cosines, is_used, [1, -1]):
        others = np.flatnonzero(usable & ~np.isnan(own))
        others = others[others != word]
        if len(others) > N_NEAREST:
            others = others[np.argpartition(-own[others], N_NEAREST)[:N_NEAREST]]
        gained = sign * gains[others]
        lists.append(others[np.argsort(-gained)][: (gained > 0).sum()])
    return lists


class Sides(NamedTuple):
    """One word's places in the text on each of two sides, and the Newton steps' two vectors."""

    word: int
    places: list[np.ndarray]
    vectors: np.ndarray

    @classmethod
    def of(cls, estimator: Estimator, word: WordGradients, is_member: np.ndarray) -> "Sides | None":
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


def toward_prior(estimator: Estimator, word: WordGradients, shares: np.ndarray) -> np.ndarray:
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
