"""Putting words in order: which are discoveries, and how large their effects are likely to be.

`changes` and `differences` both take three steps:

1. Each word gets a test, and a distance from one Newton step.
2. One step falls short of a large move. So if the test finds the word, its uses on each side are
   also fitted in full, as if each side had its own name for it. The ratio of the two results
   stretches the distance and its error alike, so it cannot make a change out of noise.
3. Sorted by its estimates, a ranking is led by the words with the most noise. So each estimate is
   shrunk, by empirical Bayes, to the posterior mean of the true effect. As in Stephens (2017), the
   prior is a mixture of uniform distributions from zero, whose weights are fitted to the estimates.
"""

import math
from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from pmemb.errors import warn, wording
from pmemb.parallel import slices
from pmemb.queries.fit import Fit
from pmemb.regression.design.points import MIN_COUNT
from pmemb.regression.estimator.comparison import PROB, cosine_distance, least_p, squared_tangent
from pmemb.regression.estimator.estimator import Estimator
from pmemb.regression.estimator.wordregression import WordGradients

DISCOVERY = 0.1  # the q under which a ranking says how a word differs
EFFECT = ["effect", "effect_lower", "effect_upper"]
SHRUNK = ["shrunk_effect", "shrunk_lower", "shrunk_upper"]

PRIOR_WORDS = 1000  # at most; the prior is learnt from an even sample of all that can be tested
EM_STEPS = 500
EFFECTS = 2 * np.linspace(0, 1, 1000) ** 2  # all that one minus a cosine can be, finest near zero
REACHES = np.append(0, 2 * np.sqrt(0.5) ** np.arange(22))  # of the uniforms, down to about 0.001
N_LISTED, N_NEAREST = 5, 10  # a side lists this many neighbours, out of its nearest
FEW_WORDS = 20  # that were chosen by hand may well all be found
AT_ONCE = 512  # words, to bound the memory

type Neighbors = dict[int, list[Any]]  # of each discovery, on each side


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
        sums = is_member.astype(np.float32) @ word.gradients
        mean_gradients = sums / shares[:, None] - word.gradients.sum(axis=0)
        moves = [word.curvature.steps(side, share) for side, share in zip(mean_gradients, shares)]
        vectors = word.vector + moves + toward_prior(estimator, word, shares)
        places = estimator.documents.occurrences.places(word.word)
        return cls(word.word, [places[rows.repeat(word.uses)] for rows in is_member], vectors)


class Ranking(ABC):
    """Tests words, and learns on first use how their true effects are distributed.

    That distribution rests on the same sample of the `testable` words, whichever are asked about.
    """

    def __init__(self, estimator: Estimator, testable: np.ndarray) -> None:
        self.estimator, self.testable = estimator, testable
        self._prior: np.ndarray | None = None

    @abstractmethod
    def examine(self, word: WordGradients) -> dict[str, Any]:
        """One word's row, with ``p`` and its `Distance`'s ``tangent`` and ``margin``.

        A word that may be a discovery also has ``sides``, and the ``directions`` for `nearer`.
        """

    def effects(self, words: np.ndarray, columns: list[str], client: Any) -> pd.DataFrame:
        """A row for each word, with its effects and these `columns`. A masked word's is NaN."""
        sample = self.testable[:: max(math.ceil(len(self.testable) / PRIOR_WORDS), 1)]
        wanted = words if self._prior is not None else np.union1d(words, sample)
        frame = self._examined(wanted[np.isin(wanted, self.testable)], columns, client)
        if self._prior is None:
            self._prior = fit_prior(frame.loc[sample, EFFECT].dropna().to_numpy())
        frame = frame.reindex(words)
        estimates = frame[EFFECT].to_numpy()
        shrunk = [posterior(self._prior, estimates[part]) for part in slices(len(words), AT_ONCE)]
        frame[SHRUNK] = np.vstack(shrunk)
        return frame

    def labelled(self, frame: pd.DataFrame, columns: list[str], lists: Neighbors) -> pd.DataFrame:
        """With words in place of their numbers, and each side's neighbours in these `columns`."""
        spell, by_word = self.estimator.shared.spell, [lists.get(w, [[], []]) for w in frame.index]
        for side, name in enumerate(columns):
            frame[name] = [spell(neighbors[side][:N_LISTED]) for neighbors in by_word]
        return frame.set_axis(pd.Index(spell(frame.index), name="word"))

    def _examined(self, words: np.ndarray, columns: list[str], client: Any) -> pd.DataFrame:
        estimator, numbers = self.estimator, ["p", "tangent", "margin"]
        rows = estimator.map_words(self.examine, words, "Testing words", client, small_calls=True)
        frame = pd.DataFrame(rows, words, [*numbers, "sides", "directions", *columns])
        frame[numbers], frame["stretch"] = frame[numbers].astype(float), 1.0
        moved = frame["sides"].dropna()
        for part in slices(len(moved), AT_ONCE):
            frame.loc[moved.index[part], "stretch"] = stretches(estimator, list(moved)[part])
        tangent, margin = frame["stretch"] * frame["tangent"], frame["stretch"] * frame["margin"]
        with_bounds = np.column_stack([tangent, tangent - margin, tangent + margin])
        frame[EFFECT] = cosine_distance(with_bounds)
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
    means = chances @ EFFECTS
    below = chances.cumsum(axis=1)
    lower, upper = (EFFECTS[(below < p).sum(axis=1)] for p in [(1 - PROB) / 2, (1 + PROB) / 2])
    # Where nearly all the chance is on zero, the mean lies just past both bounds.
    return np.column_stack([means, np.minimum(lower, means), np.maximum(upper, means)])


def _likelihoods(estimates: np.ndarray) -> np.ndarray:
    """(words, effects): Normal, with the standard error that each interval implies."""
    effect, lower, upper = estimates.T[..., None]
    se = (upper - lower) / 2 / special.ndtri((1 + PROB) / 2)
    squares = np.square((effect - EFFECTS) / (se + 1e-9))
    return np.exp((squares.min(axis=1, keepdims=True) - squares) / 2)


def ranked(frame: pd.DataFrame, n_units: np.ndarray, unit: str) -> tuple[pd.DataFrame, list[str]]:
    """Add ``q``, the Benjamini-Hochberg value of ``p``, and sort the rows. Warnings come too.

    Discoveries come first, by ``shrunk_effect``. By ``p`` the commonest words would lead, however
    little they differ. `n_units` are those that hold each word.
    """
    frame = frame.assign(p=np.maximum(frame["p"], least_p(n_units)))
    tested = frame["p"].dropna().sort_values()
    steps = tested * len(tested) / np.arange(1, len(tested) + 1)
    frame["q"] = steps[::-1].cummin()
    is_found, warnings = frame["q"] < DISCOVERY, []
    most_units = int(n_units[frame["p"].notna()].max(initial=0))
    if len(tested) and not is_found.any() and least_p(most_units) * len(tested) >= DISCOVERY:
        warnings = [_too_few_units(most_units, unit, len(tested))]
        warn(*warnings)
    return frame.iloc[np.lexsort([frame["p"], -frame["shrunk_effect"].where(is_found)])], warnings


def summary(frame: pd.DataFrame) -> str:
    """How many words were found, which the first rows of a ranking would not show."""
    n_tested, n_found = frame["q"].count(), (frame["q"] < DISCOVERY).sum()
    sentence = f"Discoveries (q < {DISCOVERY}): {n_found:,} of the {n_tested:,} tested."
    if n_found > max(n_tested / 2, FEW_WORDS):
        sentence += (
            " As most words are found, go by the size. A new set phrase counts as a change of use, "
            "so read the passages."
        )
    return sentence


def _too_few_units(n_units: int, unit: str, n_words: int) -> str:
    least = float(least_p(n_units))
    most_words = math.ceil(DISCOVERY / least) - 1
    remedy = "Bring more units."
    if most_words:
        remedy = f"Test up to {most_words:,} words that you chose beforehand, or bring more units."
    remedy += wording(
        " If the result need only speak of these very texts, cut them up with corpus.blocks(2000) "
        "and pass unit=False."
    )
    return (
        f"No word was found, but there are too few units ({unit}) to expect one. With {n_units}, p "
        f"is at least {least:.2g}, which is too large to single out one word among {n_words:,}. "
        + remedy
    )


def nearer(shared: Fit, word: int, directions: np.ndarray, is_used: np.ndarray) -> list[np.ndarray]:
    """For each of two sides, those of the word's nearest that gain on the other side, most first.

    Neighbours are core words at their pooled vectors, since rarer words would be noise.

    Parameters
    ----------
    directions : ndarray
        (3, dim): the word's on each side, and then the first less the second, net of any bias.
    is_used : ndarray
        (2, core): whether each side really uses each neighbour.
    """
    core, lists = shared.directions[: is_used.shape[1]], []
    *cosines, gains = directions.astype(core.dtype) @ core.T
    for own, usable, sign in zip(cosines, is_used, [1, -1]):
        others = np.flatnonzero(usable & ~np.isnan(own))
        others = others[others != word]
        if len(others) > N_NEAREST:
            others = others[np.argpartition(-own[others], N_NEAREST)[:N_NEAREST]]
        gained = sign * gains[others]
        lists.append(others[np.argsort(-gained)][: (gained > 0).sum()])
    return lists


def toward_prior(estimator: Estimator, word: WordGradients, shares: np.ndarray) -> np.ndarray:
    """The further steps, for these shares m of the text, under the word's own prior N(μ, Λ⁻¹).

    A level's prior is centred on ρ, which shortens its move but not its vector, and so narrows the
    angle between two levels. Centred on μ, it adds (1 - 1/m) Λ (ρ - μ) to the mean gradient.
    """
    mean = estimator.shared.word_prior.take(np.array([word.word])).mean.ravel()
    pull = word.curvature.precision @ (word.vector - mean)
    return np.stack([word.curvature.steps((1 - 1 / share) * pull, share) for share in shares])


def stretches(estimator: Estimator, sides: list[Sides]) -> np.ndarray:
    """For each word, tan²(θ / 2) between its fully fitted sides, over that between their steps."""
    words = np.repeat([each.word for each in sides], 2)
    steps = np.stack([each.vectors for each in sides])
    uses = [places for each in sides for places in each.places]
    full = estimator.fit_apart(words, uses, steps.reshape(len(words), -1)).reshape(steps.shape)
    moves, background = full - full.mean(axis=1, keepdims=True), estimator.background
    full -= moves @ background.T @ background
    return (squared_tangent(full) + 1e-9) / (squared_tangent(steps) + 1e-9)
