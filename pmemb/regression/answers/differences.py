"""Which words differ between the two sides of a contrast."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from pmemb.errors import InputError
from pmemb.inference.engine.resampling import orthogonal_signs
from pmemb.parallel import slices
from pmemb.queries.quantities import Quantity, cosine
from pmemb.regression.answers.gaps import Gaps
from pmemb.regression.answers.ranking import (
    DISCOVERY,
    EFFECT,
    N_LISTED,
    SHRUNK,
    EffectPrior,
    Sides,
    nearer,
    ranked,
    stretches,
    toward_prior,
)
from pmemb.regression.answers.varying import Slots, join_reasons
from pmemb.regression.design.points import MIN_COUNT, MIN_UNITS
from pmemb.regression.estimator import comparison as parts
from pmemb.regression.estimator.comparison import compare, contrast_parts
from pmemb.regression.estimator.wordregression import WordGradients, WordVectors

N_FLIPS = 16  # patterns of signs, from which a neighbour's size effect is found
LIST_BATCH = 64  # words at once
NEARER = ["nearer_a", "nearer_b"]
COLUMNS = ["distance", "null_mean", "z", "p", "q", *NEARER]
COLUMNS += ["count_a", "count_b", "units_a", "units_b", "masked", *EFFECT, *SHRUNK]


class Difference(NamedTuple):
    """One word's, from one Newton step. `tangent` is that between its two vectors as they are."""

    tangent: np.ndarray
    distance: parts.Distance
    p: float
    neighbors: list[np.ndarray]
    sides: Sides | None


def differences(gaps: Gaps, words: np.ndarray | None, prior: EffectPrior) -> pd.DataFrame:
    """See `Contrast.differences`."""
    estimator, attrs = gaps.estimator, _side_labels(gaps)
    if words is None:
        words = gaps.usable
        if not len(words):
            raise InputError(
                f"No word occurs {MIN_COUNT} times, in {MIN_UNITS} units, in each of "
                f"{gaps.points.labels!r:.200}. Merge small groups, or choose a finer unit."
            )
        attrs["one_sided"] = _one_sided(gaps)
    frame = prior.examined(words, partial(_examined, gaps))
    tallies = gaps.points.merged(gaps.sides > 0).tallies(words)
    frame["count_a"], frame["count_b"] = tallies.occurrences
    frame["units_a"], frame["units_b"] = tallies.units
    frame["masked"] = list(map(join_reasons, gaps.points.reasons(words).T))
    frame = ranked(frame, gaps.points.units_behind(words), estimator.documents.unit.name)
    attrs |= frame.attrs
    frame["z"] = -special.ndtri(frame["p"].clip(upper=1 - 1e-16))
    found = frame.loc[frame["q"] < DISCOVERY, NEARER]
    if estimator.settings.moving == "all":
        found = _confirmed(gaps, found)
    for name, lists in found.items():
        listed = lists.to_dict()
        frame[name] = [estimator.shared.spell(listed.get(w, [])[:N_LISTED]) for w in frame.index]
    frame = frame[COLUMNS].set_axis(pd.Index(estimator.shared.spell(frame.index), name="word"))
    frame.attrs = attrs
    return frame


def _examined(gaps: Gaps, words: np.ndarray) -> pd.DataFrame:
    """A row for each word, which is NaN where the word is masked."""
    estimator, usable = gaps.estimator, words[gaps.points.usable(words).all(axis=0)]
    core = np.arange(len(estimator.shared.context_vectors))
    is_used = gaps.used_by_side(core) & np.isin(core, gaps.candidates)
    signs = orthogonal_signs(N_FLIPS, estimator.settings.seed)

    def of_batch(batch: Iterator[WordGradients]) -> list[tuple]:
        found, rows = [_difference(gaps, word, signs, is_used) for word in batch], []
        for each, stretch in zip(found, stretches(estimator, [each.sides for each in found])):
            observed = parts.cosine_distance(stretch * each.tangent)
            effect = each.distance.stretched(stretch).bounded()
            rows.append((observed, observed - effect[0], *effect, each.p, *each.neighbors))
        return rows

    rows = estimator.map_batches(of_batch, usable, "Comparing words", gaps.client)
    numbers = dict.fromkeys(["distance", "null_mean", *EFFECT, "p"], float)
    return pd.DataFrame(rows, usable, [*numbers, *NEARER]).astype(numbers).reindex(words)


def _difference(
    gaps: Gaps, word: WordGradients, signs: np.ndarray, is_used: np.ndarray
) -> Difference:
    estimator, half_gap = gaps.estimator, (gaps.sides[0] - gaps.sides[1]) / 2
    discounted = estimator.vectors(estimator.discounted(word), gaps.scales, gaps.points)
    p = parts.sign_flip_p(contrast_parts(discounted, gaps.weights, as_moves=False))

    vectors = estimator.vectors(word, gaps.scales, gaps.points)
    ends = gaps.sides @ (vectors.estimate + toward_prior(estimator, word, vectors.shares))
    distance = parts.distance(contrast_parts(vectors, half_gap, as_moves=True), ends.mean(axis=0))
    neighbors, sides = [np.empty(0, int)] * 2, None
    if p < DISCOVERY:
        neighbors = _neighbors(gaps, vectors, signs, is_used)
        sides = Sides.of(estimator, word, gaps.members[:, word.patterns])
    return Difference(parts.squared_tangent(ends), distance, p, neighbors, sides)


def _neighbors(gaps: Gaps, vectors: WordVectors, signs: np.ndarray, is_used: np.ndarray) -> list:
    """A cosine is linear in the word's direction, so one contrast serves all the neighbours."""
    shared, word = gaps.estimator.shared, vectors.word.word
    estimate, null, equal, errors, _ = compare(vectors, gaps.weights, signs)

    def directions(of: np.ndarray) -> np.ndarray:
        return shared.directions_of(np.array([word]), of)

    by_chance = directions(np.concatenate([null + errors, null - errors])).mean(axis=0)
    shift = gaps.weights @ (directions(estimate) - by_chance + directions(equal))
    return nearer(shared, word, directions(gaps.sides @ estimate), shift, is_used)


def _confirmed(gaps: Gaps, lists: pd.DataFrame) -> pd.DataFrame:
    """Where the neighbours move too, only those that the contrast itself finds nearer."""
    gaps, kept = replace(gaps, n_flips=N_FLIPS), set()
    proposed = [
        (word, other, side)
        for word, *sides in lists.sort_index().itertuples()
        for side, others in enumerate(sides)
        for other in others
    ]
    for batch in slices(len(proposed), LIST_BATCH * N_LISTED):
        similarity = Quantity(cosine, np.array(proposed[batch])[:, :2], n_targets=1)
        contrasts = gaps.estimate(Slots.of(similarity, gaps.estimator))[0]
        kept |= {each for each, gap in zip(proposed[batch], contrasts) if (gap < 0) == each[2]}
    columns = {
        name: [
            [other for other in others if (w, other, side) in kept] for w, others in each.items()
        ]
        for side, (name, each) in enumerate(lists.items())
    }
    return pd.DataFrame(columns, lists.index)


def _side_labels(gaps: Gaps) -> dict[str, Any]:
    labels: dict[str, Any] = {}
    for name, weights in zip("ab", gaps.sides):
        side = [label for label, weight in zip(gaps.points.labels, weights) if weight]
        labels[name] = side[0] if len(side) == 1 else side
    return labels


def _one_sided(gaps: Gaps) -> dict[str, Any]:
    """The words that are masked because one group nearly owns them, and that group."""
    shared, points = gaps.estimator.shared, gaps.points
    words = np.flatnonzero(shared.vocabulary.counts >= MIN_COUNT)
    owners = np.where(points.usable(words), -1, points.owners(words)).max(axis=0)
    owned = zip(words[owners >= 0], owners[owners >= 0])
    return {shared.words[word]: points.labels[owner] for word, owner in owned}
