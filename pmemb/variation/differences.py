"""Which words differ between the two sides of a contrast."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from pmemb.errors import InputError
from pmemb.parallel import slices
from pmemb.posterior.quantities import Quantity, cosine
from pmemb.progress import track
from pmemb.variation.compared import ComparedWords
from pmemb.variation.nearer import N_LISTED, Landmarks
from pmemb.variation.points import MIN_COUNT, MIN_UNITS
from pmemb.variation.signflip import DISCOVERY, with_q
from pmemb.variation.varying import Slots, join_reasons

TEST_BATCH, LIST_BATCH = 1024, 64  # words at once
COLUMNS = ["distance", "null_mean", "z", "p", "q", "nearer_a", "nearer_b"]
COLUMNS += ["count_a", "count_b", "units_a", "units_b", "masked", "effect"]


def differences(compared: ComparedWords, words: np.ndarray | None) -> pd.DataFrame:
    """See `Contrast.differences`."""
    spelt, attrs = compared.text.shared.words, _side_labels(compared)
    if words is None:
        words = compared.usable
        if not len(words):
            raise InputError(
                f"No word occurs {MIN_COUNT} times, in {MIN_UNITS} units, in each of "
                f"{compared.points.labels}. Merge small groups, or choose a finer unit."
            )
        attrs["one_sided"] = _one_sided(compared)
    batches = slices(len(words), TEST_BATCH)
    frame = with_q(pd.concat(_tested(compared, words[batch]) for batch in batches))
    frame["z"] = -special.ndtri(frame["p"].clip(upper=1 - 1e-16))
    nearer = _nearer(compared, np.sort(frame.index[frame["q"] < DISCOVERY]))
    for side, name in enumerate(["nearer_a", "nearer_b"]):
        frame[name] = [[spelt[other] for other in nearer.get((w, side), [])] for w in frame.index]
    frame = frame[COLUMNS].set_axis(pd.Index([spelt[word] for word in frame.index], name="word"))
    frame.attrs = attrs
    return frame


def _tested(compared: ComparedWords, words: np.ndarray) -> pd.DataFrame:
    def distance(vectors: np.ndarray) -> np.ndarray:
        return 1 - cosine(compared.sides @ vectors.swapaxes(0, 1))

    estimate, null, noise = compared.stacked(words)
    columns: dict[str, Any] = {
        "distance": distance(estimate),
        "null_mean": np.mean([distance(null + error) for error in (*noise, *-noise)], axis=0),
        "p": [word.p for word in compared(words)],
        "masked": list(map(join_reasons, compared.points.reasons(compared.text, words).T)),
    }
    columns["effect"] = columns["distance"] - columns["null_mean"]
    tallies = compared.points.merged(compared.sides > 0).tallies(compared.text, words)
    columns["count_a"], columns["count_b"] = tallies.occurrences
    columns["units_a"], columns["units_b"] = tallies.units
    return pd.DataFrame(columns, words)


def _nearer(compared: ComparedWords, words: np.ndarray) -> dict[tuple[int, int], list[int]]:
    """By (word, side), its neighbours there whose contrast of similarity has that side's sign."""
    landmarks, batches = (
        Landmarks(compared.text, compared.candidates),
        slices(len(words), LIST_BATCH),
    )
    listed: dict[tuple[int, int], list[int]] = {}
    for batch in track(batches, "Listing neighbours", len(batches), len(batches) > 4 and None):
        proposed = [
            (word, other, side)
            for word, result in zip(words[batch], compared(words[batch]))
            for side, others in enumerate(landmarks.nearer(word, compared.sides @ result.estimate))
            for other in others[: 2 * N_LISTED]
        ]
        if not proposed:
            continue
        # The neighbour may have moved too, so ask the contrast itself.
        similarity = Quantity(cosine, np.array(proposed)[:, :2], n_targets=1)
        contrasts = compared.estimate(Slots.of(similarity, compared.settings))[0]
        for (word, other, side), contrast in zip(proposed, contrasts):
            if contrast < 0 if side else contrast > 0:
                listed.setdefault((word, side), []).append(other)
    return {key: others[:N_LISTED] for key, others in listed.items()}


def _side_labels(compared: ComparedWords) -> dict[str, Any]:
    labels: dict[str, Any] = {}
    for name, weights in zip("ab", compared.sides):
        side = [label for label, weight in zip(compared.points.labels, weights) if weight]
        labels[name] = side[0] if len(side) == 1 else side
    return labels


def _one_sided(compared: ComparedWords) -> dict[str, Any]:
    """The words that are masked because one group nearly owns them, and that group."""
    text, points = compared.text, compared.points
    words = np.flatnonzero(text.shared.vocabulary.counts >= MIN_COUNT)
    owners = np.where(points.usable(text, words), -1, points.owners(text, words)).max(axis=0)
    owned = zip(words[owners >= 0], owners[owners >= 0])
    return {text.shared.words[word]: points.labels[owner] for word, owner in owned}
