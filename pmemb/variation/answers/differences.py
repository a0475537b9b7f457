"""Which words differ between the two sides of a contrast."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from pmemb.errors import InputError
from pmemb.parallel import slices
from pmemb.posterior.quantities import Quantity, cosine
from pmemb.progress import track
from pmemb.variation.answers.effects import margin
from pmemb.variation.answers.gaps import Gaps
from pmemb.variation.answers.nearer import N_LISTED, Landmarks
from pmemb.variation.answers.varying import Slots, join_reasons
from pmemb.variation.design.points import MIN_COUNT, MIN_UNITS
from pmemb.variation.estimator.signflip import DISCOVERY, with_q

TEST_BATCH, LIST_BATCH = 1024, 64  # words at once
COLUMNS = ["distance", "null_mean", "z", "p", "q", "nearer_a", "nearer_b"]
COLUMNS += ["count_a", "count_b", "units_a", "units_b", "masked"]
COLUMNS += ["effect", "effect_lower", "effect_upper"]


def differences(gaps: Gaps, words: np.ndarray | None) -> pd.DataFrame:
    """See `Contrast.differences`."""
    spelt, attrs = gaps.estimator.shared.words, _side_labels(gaps)
    if words is None:
        words = gaps.usable
        if not len(words):
            raise InputError(
                f"No word occurs {MIN_COUNT} times, in {MIN_UNITS} units, in each of "
                f"{gaps.points.labels}. Merge small groups, or choose a finer unit."
            )
        attrs["one_sided"] = _one_sided(gaps)
    frame = with_q(pd.concat(_tested(gaps, words[part]) for part in slices(len(words), TEST_BATCH)))
    frame["z"] = -special.ndtri(frame["p"].clip(upper=1 - 1e-16))
    nearer = _nearer(gaps, np.sort(frame.index[frame["q"] < DISCOVERY]))
    for side, name in enumerate(["nearer_a", "nearer_b"]):
        frame[name] = [[spelt[other] for other in nearer.get((w, side), [])] for w in frame.index]
    frame = frame[COLUMNS].set_axis(pd.Index([spelt[word] for word in frame.index], name="word"))
    frame.attrs = attrs
    return frame


def _tested(gaps: Gaps, words: np.ndarray) -> pd.DataFrame:
    def distance(vectors: np.ndarray) -> np.ndarray:
        return 1 - cosine(gaps.sides @ vectors.swapaxes(0, 1))

    points, (estimate, null, _, errors) = gaps.points, gaps.stacked(words)
    frame = pd.DataFrame({"p": [word.p for word in gaps.comparisons(words)]}, words)
    frame["distance"] = distance(estimate)
    by_chance = np.array([distance(null + error) for error in (*errors, *-errors)])
    frame["null_mean"] = by_chance.mean(axis=0)
    effect = frame["effect"] = frame["distance"] - frame["null_mean"]
    odd = [(distance(estimate + error) - distance(estimate - error)) / 2 for error in errors]
    n_units = np.minimum(points.effective_units(words).sum(axis=0), len(errors))
    reach = margin(np.square(odd).mean(axis=0), by_chance.var(axis=0), n_units)
    frame["effect_lower"], frame["effect_upper"] = effect - reach, effect + reach
    frame["masked"] = list(map(join_reasons, points.reasons(words).T))
    tallies = points.merged(gaps.sides > 0).tallies(words)
    frame["count_a"], frame["count_b"] = tallies.occurrences
    frame["units_a"], frame["units_b"] = tallies.units
    return frame


def _nearer(gaps: Gaps, words: np.ndarray) -> dict[tuple[int, int], list[int]]:
    """By (word, side), its neighbours there whose contrast of similarity has that side's sign."""
    landmarks, batches = (
        Landmarks(gaps.estimator.shared, gaps.candidates),
        slices(len(words), LIST_BATCH),
    )
    listed: dict[tuple[int, int], list[int]] = {}
    for batch in track(batches, "Listing neighbours", len(batches), len(batches) > 4 and None):
        proposed = [
            (word, other, side)
            for word, result in zip(words[batch], gaps.comparisons(words[batch]))
            for side, others in enumerate(landmarks.nearer(word, gaps.sides @ result.estimate))
            for other in others[: 2 * N_LISTED]
        ]
        if not proposed:
            continue
        # The neighbour may have moved too, so ask the contrast itself.
        similarity = Quantity(cosine, np.array(proposed)[:, :2], n_targets=1)
        contrasts = gaps.estimate(Slots.of(similarity, gaps.estimator))[0]
        for (word, other, side), contrast in zip(proposed, contrasts):
            if contrast < 0 if side else contrast > 0:
                listed.setdefault((word, side), []).append(other)
    return {key: others[:N_LISTED] for key, others in listed.items()}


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
