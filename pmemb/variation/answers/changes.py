"""Which words change along a covariate, by how much, and when."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pmemb.engine.regression import WordRegression, WordScores
from pmemb.errors import InputError
from pmemb.variation.answers.dating import Dating, Timing
from pmemb.variation.answers.effects import margin
from pmemb.variation.answers.nearer import N_LISTED, Landmarks
from pmemb.variation.design.points import MIN_COUNT, MIN_UNITS
from pmemb.variation.estimator.signflip import DISCOVERY, sign_flip_p, with_q
from pmemb.variation.estimator.words import Estimator

KEPT_VARIANCE = 0.9  # the test uses the leading shapes of change, which hold this much of the prior
EFFECT = ["effect", "effect_lower", "effect_upper"]
TIMING = ["when", "when_lower", "when_upper", "span", "span_lower", "span_upper"]


class Change(NamedTuple):
    """One word's."""

    effect: np.ndarray  # with its bounds
    p: float
    timing: Timing
    vectors: np.ndarray  # before and after


def changes(
    estimator: Estimator, along: str, words: np.ndarray | None, client: Any
) -> pd.DataFrame:
    """See `Regression.changes`."""
    shared, design, asked = estimator.shared, estimator.design, words is not None
    covariate, tested = design.covariates[design.index(along)], design.columns_with([along])
    words = np.flatnonzero(shared.vocabulary.counts >= MIN_COUNT) if words is None else words
    tallies = estimator.points([{}], {}).tallies(words)
    count, units = tallies.occurrences[0], tallies.units[0]
    usable = (count >= 2 * MIN_COUNT) & (units >= 2 * MIN_UNITS)
    needs = f"it needs {2 * MIN_COUNT} and {2 * MIN_UNITS}"
    masked = [
        "" if enough else f"{shared.words[word]!r} occurs {n} times, in {k} units; {needs}"
        for word, n, k, enough in zip(words, count, units, usable)
    ]
    if not asked and not usable.any():
        example = f" For example, {masked[0]}." if masked else ""
        raise InputError(f"No word can be tested.{example} Bring more text, or a finer unit.")

    held = np.where(tested, 0, estimator.test_scales([along]))
    columns, dating = estimator.matrix[:, np.flatnonzero(tested)], Dating(design, along)

    def examine(word: WordScores) -> Change | None:
        return _change(estimator.regression(word, held), columns, dating)

    examined = estimator.map_words(examine, words[usable], "Testing words", client)
    found = dict(zip(words[usable], examined))
    undated = Timing(np.full(3, np.nan), np.full(3, np.nan), np.empty(0), np.empty(0))
    unknown = Change(np.full(3, np.nan), np.nan, undated, np.empty(0))
    results = {word: found.get(word) or unknown for word in words}
    frame = pd.DataFrame({"count": count, "units": units, "masked": masked}, words)
    constant = [word for word, change in found.items() if change is None]
    frame.loc[constant, "masked"] = f"{along} hardly varies over its uses, given the other terms"
    frame[EFFECT] = np.array([change.effect for change in results.values()])
    frame["p"] = [change.p for change in results.values()]
    timings = np.array([(*each.timing.when, *each.timing.span) for each in results.values()])
    for name, numbers in zip(TIMING, timings.T):
        known = ~np.isnan(numbers)
        decode = covariate.decode if name.startswith("when") else covariate.decode_length
        frame[name] = pd.Series(decode(numbers[known]), words[known])
    frame = with_q(frame if asked else frame[frame["masked"] == ""].infer_objects())

    landmarks = Landmarks(shared, np.arange(len(shared.words)))
    nearer: list[list] = [
        landmarks.nearer(word, results[word].vectors, 2 * N_LISTED) if q < DISCOVERY else [[], []]
        for word, q in frame["q"].items()
    ]
    for side, name in enumerate(["nearer_before", "nearer_after"]):
        frame[name] = [[shared.words[w] for w in lists[side][:N_LISTED]] for lists in nearer]
    frame.index = pd.Index([shared.words[word] for word in frame.index], name="word")
    leading = [*EFFECT, "p", "q", *TIMING]
    frame = frame[[*leading, "nearer_before", "nearer_after", "count", "units", "masked"]]
    frame.attrs = {"along": along, "interval": "90%"}
    return frame


def _change(null: WordRegression, columns: np.ndarray, dating: Dating) -> Change | None:
    """The score test of `columns` against the fit `null`, which holds the other terms."""
    word, columns = null.word, null.unexplained(columns)
    variances, axes = np.linalg.eigh(columns.T * null.shares @ columns)
    if variances[-1] < 1e-6:
        return None
    leading = np.cumsum(variances) > (1 - KEPT_VARIANCE) * variances.sum()
    shapes = columns @ axes[:, leading]
    factors = null.inflation(shapes)
    parts = null.parts(shapes, null.residuals).reshape(-1, len(word.vector)) @ word.whitener
    p = sign_flip_p(parts.reshape(len(factors), -1), factors)

    # Each cluster's part in the vector's move along each shape, of which a cosine sees no length.
    moves = (parts @ word.whitener.T).reshape(len(factors), shapes.shape[1], -1)
    moves /= np.sqrt(variances[leading])[:, None]
    squared_length = max(word.vector @ word.vector, 1e-9)
    moves -= (moves @ word.vector / squared_length)[..., None] * word.vector
    # The products of different clusters' parts hold no noise, and sum to the moves' variance s².
    variance = np.square(moves.sum(axis=0)).sum() - factors**2 @ np.square(moves).sum(axis=(1, 2))
    reach = _margin(null, shapes / np.sqrt(variances[leading]), moves, factors)
    bounded = variance + reach * np.array([0, -1, 1])
    effect = 2 * bounded / (squared_length + abs(bounded))  # 1 - cos(ρ + s, ρ - s)
    if (timing := dating.best_ramp(null, p)) is None:
        return None
    if p >= DISCOVERY:  # its neighbours will not be listed
        return Change(effect, p, timing, np.empty(0))
    # As for a group's level, the prior damps a side by how little of the text it has.
    sides = [side @ word.covariance(share) for side, share in zip(timing.sides, timing.shares)]
    return Change(effect, p, timing, word.vector + sides)


def _margin(
    null: WordRegression, shapes: np.ndarray, moves: np.ndarray, factors: np.ndarray
) -> np.ndarray:
    """Of s², given each cluster's part in the `moves` along orthonormal `shapes`.

    s² is a U-statistic: the sum of the products G of different clusters' parts. If cluster u holds
    the share Lᵤ of the shapes' second moments, Gᵤᵥ has a mean in proportion to tr LᵤLᵥ. The rows'
    sums of what is left give the jackknife's variance, and its squares that of chance alone.
    Where a few pairs make up the sum, little is left. So the margin is at least that of a word
    that does not change, whose products have no mean to take off.
    """
    parts = moves.reshape(len(moves), -1)
    shares = null.by_cluster((shapes[:, :, None] * shapes[:, None]).reshape(len(shapes), -1))
    products, expected = parts @ parts.T, shares @ shares.T
    for matrix in (products, expected):
        np.fill_diagonal(matrix, 0)
    expected /= expected.sum() + 1e-300
    scale, n_clusters = (
        np.outer(factors, factors),
        1 / (np.square(expected.sum(axis=1)).sum() + 1e-9),
    )
    left = scale * (products - products.sum() * expected)
    jackknife = margin(4 * np.square(left.sum(axis=1)).sum(), 2 * np.square(left).sum(), n_clusters)
    return np.maximum(jackknife, margin(0, 2 * np.square(scale * products).sum(), n_clusters))
