"""Choosing each smooth's prior scale: the one under which some units best predict the others."""

from functools import cache

import numpy as np

from pmemb.regression.estimator.estimator import COMMONEST, Estimator
from pmemb.regression.estimator.wordregression import WordGradients, ridges
from pmemb.regression.leastsquares import add_up

N_FOLDS = 5
N_WORDS, WORK = 150, 4000  # the sample has at most N_WORDS words, and WORK words × columns
WELL_OBSERVED = 100  # occurrences; rarer words say little about how much words vary
SCALES = 0.0125 * 2 ** np.arange(0, 7.5, 0.5)  # from next to nothing to three times a vector's own
FIRST_GUESS = 6


def choose_scales(estimator: Estimator) -> np.ndarray:
    """`Estimator.scales`, by cross-validation over units on a sample of words."""
    design, rng = estimator.design, np.random.default_rng([estimator.settings.seed, 3])
    smooths = np.unique(design.column_terms[design.smooth_columns])
    if not len(smooths):
        return estimator.scales
    folds = rng.permutation(estimator.documents.clusters.max() + 1) % N_FOLDS
    n_words = int(np.clip(WORK // len(design.column_terms), 20, N_WORDS))
    words = _sample(estimator.shared.vocabulary.counts, n_words)
    by_word = estimator.map_words(lambda w: _splits(estimator, w, folds), words, "Choosing scales")
    stacked = [np.stack(field) for field in zip(*(split for word in by_word for split in word))]
    steps = (FIRST_GUESS,) * len(smooths)

    def scales(steps: tuple[int, ...], others: np.ndarray) -> np.ndarray:
        chosen = others.copy()
        chosen[smooths] = SCALES[list(steps)]
        return chosen

    @cache
    def gain(steps: tuple[int, ...]) -> float:
        by_column = scales(steps, np.full(len(design.terms), np.inf))[design.column_terms]
        return _held_out_gain(np.append(by_column, np.inf), *stacked) if stacked else 0.0

    # Walk over the grid, a term at a time, until no move helps.
    for stride in (2, 1):
        previous = None
        while steps != previous:
            previous = steps
            for term in range(len(steps)):
                options = np.clip(steps[term] + np.array([0, -stride, stride]), 0, len(SCALES) - 1)
                steps = max(
                    ((*steps[:term], int(s), *steps[term + 1 :]) for s in options), key=gain
                )
    return scales(steps, estimator.scales)


def _sample(counts: np.ndarray, n: int) -> np.ndarray:
    """At most `n` words, spread evenly over the square root of the rank."""
    n_seen, n_well_observed = np.count_nonzero(counts), np.count_nonzero(counts >= WELL_OBSERVED)
    last = max(int(n_well_observed), min(n, int(n_seen))) - 1
    first = COMMONEST if last > 15 * COMMONEST else 0
    ranks = np.linspace(first**0.5, last**0.5, n) ** 2
    return np.unique(np.argsort(-counts, kind="stable")[ranks.round().astype(int)])


def _splits(estimator: Estimator, word: WordGradients, folds: np.ndarray) -> list[tuple]:
    """For each held-out fold, the arguments of `_held_out_gain` after its first."""
    design, n_patterns, curvature = estimator.matrix, len(estimator.matrix), word.curvature
    patterns, shares, folds = word.patterns, word.shares, folds[word.clusters]
    scores = curvature.efficient(word.scores)

    def sums(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        moments = design.T * np.bincount(patterns[rows], shares[rows], n_patterns) @ design
        return moments, design.T @ add_up(patterns[rows], scores[rows], n_patterns)

    size, splits = curvature.mean_information, []
    for fold in set(folds) if np.ptp(folds) else []:
        (moments, totals), (new_moments, new_totals) = sums(folds != fold), sums(folds == fold)
        moves = curvature.steps(totals)
        # Over the information, so that a frequent word counts for no more than a rare one.
        cross = moves @ new_totals.T / size
        gram = moves @ curvature.efficient_information @ moves.T / size
        splits.append((size, moments, new_moments, cross, gram))
    return splits


def _held_out_gain(
    scales: np.ndarray,
    information: np.ndarray,
    moments: np.ndarray,
    new_moments: np.ndarray,
    cross: np.ndarray,
    gram: np.ndarray,
) -> float:
    """Σ gᵀδ - ½ m δᵀHδ over held-out documents, with δ = S xᵀβ and β = A T fitted to the rest.

    With T = XᵀG and F = XᵀMX, and stars for those held out, that is
    tr(A T S T*ᵀ) - ½ tr(A F* A T S H S Tᵀ). `cross` and `gram` are the factors that hold T.
    """
    ridge = ridges(information[:, None], scales)
    inverse = np.linalg.inv(moments + ridge[:, None] * np.eye(len(scales)))
    return float((inverse * cross).sum() - (new_moments * (inverse @ gram @ inverse)).sum() / 2)
