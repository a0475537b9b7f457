"""Which words two groups use differently, against a null of shuffled labels."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import ndimage

from pmemb.errors import InputError
from pmemb.parallel import slices
from pmemb.posterior.quantities import unit
from pmemb.variation.groupvectors import MIN_COUNT, GroupedText, GroupVectors

N_SHUFFLES, N_COMPANIONS, N_ALIKE, N_LISTED = 12, 400, 101, 5
PRIOR_FREEDOM = 6  # how many shuffles of its own a word's peers are worth
BATCH_OCCURRENCES = 2_000_000
MOSTLY_PAIRED = 0.8  # the share of each group's units that are in both


def differences(text: GroupedText, labels: list[Any], words: np.ndarray | None) -> pd.DataFrame:
    """See `Contrast.differences`. `text` has the two groups only."""
    from scipy import stats

    eligible = np.flatnonzero(
        text.word_counts(text.grouping.groups).toarray().min(axis=0) >= MIN_COUNT
    )
    if not len(eligible):
        raise InputError(f"No word occurs {MIN_COUNT} times in both groups. Merge small groups.")
    # A few words give too small a null to pool, so others of every frequency come along.
    companions = eligible[:: max(len(eligible) // N_COMPANIONS, 1)]
    measured = eligible if words is None else np.union1d(words, companions)
    batch = np.cumsum(text.shared.vocabulary.counts[measured]) // BATCH_OCCURRENCES
    frames, nulls = zip(
        *(measure(text.words(measured[batch == b]), labels) for b in np.unique(batch))
    )
    frame, null = pd.concat(frames), np.hstack(nulls)
    usable = (frame["masked"] == "").to_numpy()
    if usable.any():
        sizes = frame[["count_a", "count_b"]].min(axis=1).to_numpy()
        scores = _test(frame["distance"].to_numpy()[usable], null[:, usable], sizes[usable])
        frame.loc[usable, ["z", "p"]] = np.column_stack(scores)
    elif words is None:
        raise InputError(f"No word can be tested. For example, {frame['masked'].iloc[0]}.")
    frame = frame[usable if words is None else np.isin(measured, words)].copy()
    if (tested := frame["p"].notna()).any():
        frame.loc[tested, "q"] = stats.false_discovery_control(frame["p"][tested])
    frame.attrs = dict(zip("ab", labels))
    return frame.sort_values("z", ascending=False, kind="stable")


def measure(vectors: GroupVectors, labels: list[Any]) -> tuple[pd.DataFrame, np.ndarray]:
    def distance(rho: np.ndarray) -> np.ndarray:
        return np.maximum(1 - np.vecdot(*unit(rho.astype(float))), 1e-12)

    # Shuffling within units is the sharper test, but leaves the units of one group where they are.
    paired = bool(vectors.text.grouping.spanning.min() >= MOSTLY_PAIRED)
    null = np.stack([distance(rho) for rho in vectors.shuffled(N_SHUFFLES, paired)])
    columns: dict[str, Any] = {
        "distance": distance(vectors.estimate),
        "null_mean": null.mean(axis=0),
    }
    columns |= dict.fromkeys(["z", "p", "q"], np.nan) | _differing_neighbours(vectors)
    for name in ("count", "units"):
        columns |= dict(zip([f"{name}_a", f"{name}_b"], vectors.tallies[name]))
    columns["masked"] = [a or b for a, b in vectors.reasons(labels).T]
    spelt = vectors.text.shared.words
    index = pd.Index([spelt[word] for word in vectors.occurrences.words], name="word")
    return pd.DataFrame(columns, index), null


def _test(
    distance: np.ndarray, null: np.ndarray, sizes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Standardise each log-distance by the word's own shuffles, and rank it among all words'.

    A word's variance is shrunk toward that of words of like frequency. Every shuffle is
    standardised by the others in the same way, which gives the pooled null.
    """
    order, logs = np.argsort(sizes, kind="stable"), np.log(null)
    typical = np.empty(len(sizes))
    typical[order] = ndimage.uniform_filter1d(logs.var(axis=0, ddof=1)[order], N_ALIKE)

    def standardise(value: np.ndarray, others: np.ndarray) -> np.ndarray:
        squares = len(others) * others.var(axis=0) + PRIOR_FREEDOM * typical
        variance = squares / (len(others) - 1 + PRIOR_FREEDOM) * (1 + 1 / len(others))
        return (value - others.mean(axis=0)) / np.sqrt(variance + 1e-12)

    z = standardise(np.log(distance), logs)
    pooled = np.sort([standardise(row, np.delete(logs, i, 0)) for i, row in enumerate(logs)], None)
    return z, (1 + len(pooled) - pooled.searchsorted(z)) / (1 + len(pooled))


def _differing_neighbours(vectors: GroupVectors) -> dict[str, list[list[str]]]:
    """Among the core words nearest to each group's vector, those least near to the other's."""
    shared, words = vectors.text.shared, vectors.occurrences.words
    core = np.nan_to_num(unit(shared.vectors[: len(shared.context_vectors)]))
    listed: dict[str, list[list[str]]] = {"nearer_a": [], "nearer_b": []}
    n_nearest = min(6 * N_LISTED, len(core) - 1)
    for rows in slices(len(words), 512):
        cosines = unit(vectors.estimate[:, rows]) @ core.T
        cosines[:, words[rows, None] == np.arange(len(core))] = -1
        for lists, own, other in zip(listed.values(), cosines, cosines[::-1]):
            nearest = np.argpartition(-own, n_nearest)[:, :n_nearest]
            gains = np.take_along_axis(own - other, nearest, axis=1)
            for candidates, gain in zip(nearest, gains):
                best = np.argsort(-gain)[:N_LISTED]
                lists.append([shared.words[word] for word in candidates[best[gain[best] > 0]]])
    return listed
