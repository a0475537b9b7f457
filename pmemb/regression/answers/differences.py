"""Which words differ between the two sides of a contrast."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from pmemb.errors import InputError
from pmemb.inference.engine.resampling import orthogonal_signs
from pmemb.parallel import slices
from pmemb.queries.info import FitSettings, Kind, ResultInfo, with_info
from pmemb.queries.quantities import Quantity, cosine
from pmemb.regression.answers.gaps import Gaps
from pmemb.regression.answers.ranking import (
    DISCOVERY,
    EFFECT,
    N_LISTED,
    SHRUNK,
    Neighbors,
    Ranking,
    Sides,
    nearer,
    ranked,
    summary,
    toward_prior,
)
from pmemb.regression.answers.varying import Slots, join_reasons
from pmemb.regression.design.points import MIN_COUNT, MIN_UNITS
from pmemb.regression.estimator.comparison import (
    compare,
    contrast_parts,
    cosine_distance,
    distance,
    sign_flip_p,
    squared_tangent,
)
from pmemb.regression.estimator.wordregression import WordGradients, WordVectors

N_FLIPS = 16  # patterns of signs, from which a neighbour's size effect is found
LIST_BATCH = 64  # words at once
NEARER = ["nearer_a", "nearer_b"]
COLUMNS = ["distance", "null_mean", "z", "p", "q", *NEARER]
COLUMNS += ["count_a", "count_b", "units_a", "units_b", "masked", *EFFECT, *SHRUNK]


class Differences(Ranking):
    """The words' differences between the two sides of the `gaps`."""

    def __init__(self, gaps: Gaps) -> None:
        super().__init__(gaps.estimator, gaps.usable)
        self._gaps = gaps
        self._signs = orthogonal_signs(N_FLIPS, gaps.estimator.settings.seed)

    def table(self, words: np.ndarray | None, settings: FitSettings, client: Any) -> pd.DataFrame:
        """See `Contrast.differences`."""
        gaps, points, details = self._gaps, self._gaps.points, _side_labels(self._gaps)
        if words is None:
            words, details["one_sided"] = self.testable, _one_sided(gaps)
        if not len(words):
            raise InputError(
                f"No word occurs {MIN_COUNT} times, in {MIN_UNITS} units, in each of "
                f"{points.labels!r:.200}. Merge small groups, or choose a finer unit."
            )
        frame = self.effects(words, ["observed_tangent"], client)
        frame["distance"] = cosine_distance(
            frame["stretch"] * frame["observed_tangent"].astype(float)
        )
        frame["null_mean"] = frame["distance"] - frame["effect"]
        tallies = points.merged(gaps.sides > 0).tallies(words)
        frame["count_a"], frame["count_b"] = tallies.occurrences
        frame["units_a"], frame["units_b"] = tallies.units
        frame["masked"] = list(map(join_reasons, points.reasons(words).T))

        frame, warnings = ranked(frame, points.units_behind(words), self.estimator.unit.name)
        frame["z"] = -special.ndtri(frame["p"].clip(upper=1 - 1e-16))
        found, shared = frame["directions"][frame["q"] < DISCOVERY], self.estimator.shared
        core = np.arange(len(shared.context_vectors))
        is_used = gaps.used_by_side(core) & np.isin(core, gaps.candidates)
        neighbors = {word: nearer(shared, word, to, is_used) for word, to in found.items()}
        if self.estimator.settings.moving == "all":
            neighbors = self._confirmed(neighbors, client)
        info = ResultInfo(Kind.DIFFERENCES, settings, note=summary(frame), warnings=warnings)
        info = replace(info, details=details)
        return with_info(self.labelled(frame, NEARER, neighbors)[COLUMNS], info)

    def examine(self, word: WordGradients) -> dict[str, Any]:
        estimator, gaps = self.estimator, self._gaps
        discounted = estimator.vectors(estimator.discounted(word), gaps.scales, gaps.points)
        p = sign_flip_p(contrast_parts(discounted, gaps.weights, as_moves=False))

        vectors = estimator.vectors(word, gaps.scales, gaps.points)
        ends = gaps.sides @ (vectors.estimate + toward_prior(estimator, word, vectors.shares))
        half_gap = (gaps.sides[0] - gaps.sides[1]) / 2
        size = distance(contrast_parts(vectors, half_gap, as_moves=True), ends.mean(axis=0))
        row: dict[str, Any] = {"p": p, "tangent": size.tangent, "margin": size.margin}
        row["observed_tangent"] = squared_tangent(ends)
        if p < DISCOVERY:
            row["directions"] = self._directions(vectors)
            row["sides"] = Sides.of(estimator, word, gaps.members[:, word.patterns])
        return row

    def _directions(self, vectors: WordVectors) -> np.ndarray:
        """A cosine is linear in the word's direction, so one contrast serves all the neighbours."""
        gaps, shared, word = self._gaps, self.estimator.shared, vectors.word.word
        estimate, null, equal, errors, _ = compare(vectors, gaps.weights, self._signs)
        directions = partial(shared.directions_of, np.array([word]))
        by_chance = directions(np.concatenate([null + errors, null - errors])).mean(axis=0)
        shift = gaps.weights @ (directions(estimate) - by_chance + directions(equal))
        return np.vstack([directions(gaps.sides @ estimate), shift])

    def _confirmed(self, lists: Neighbors, client: Any) -> Neighbors:
        """Where the neighbours move too, only those that the contrast itself finds nearer."""
        gaps = replace(self._gaps, n_flips=N_FLIPS, client=client)
        proposed = [
            (word, other, side)
            for word in sorted(lists)
            for side, others in enumerate(lists[word])
            for other in others
        ]
        kept: Neighbors = {word: [[], []] for word in lists}
        for batch in slices(len(proposed), LIST_BATCH * N_LISTED):
            similarity = Quantity(cosine, np.array(proposed[batch])[:, :2], n_targets=1)
            contrasts = gaps.estimate(Slots.of(similarity, self.estimator))[0]
            for (word, other, side), gap in zip(proposed[batch], contrasts):
                if side == (1 if gap < 0 else 0):
                    kept[word][side].append(other)
        return kept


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
