"""Choosing each smooth's prior scale: the one under which some units best predict the others."""

from functools import cache, partial
from itertools import chain

import numpy as np

from pmemb.regression.estimator.linearization import COMMONEST, Linearization
from pmemb.regression.estimator.wordregression import WordGradients, ridges
from pmemb.regression.leastsquares import add_up

N_FOLDS = 5
N_WORDS, WORK = 150, 4000  # the sample has at most N_WORDS words, and WORK words × columns
WELL_OBSERVED = 100  # occurrences; rarer words say little about how much words vary
SCALES = 0.0125 * 2 ** np.arange(0, 7.5, 0.5)  # from next to nothing to three times a vector's own
FIRST_GUESS = 6


def choose_scales(linear: Linearization, seed: int) -> np.ndarray:
    """Each term's prior scale. A smooth's is by cross-validation, on a sample of words."""
    design = linear.design
    scales = np.full(len(design.terms), linear.shared.prior_scale)
    smooths = np.unique(design.column_terms[design.smooth_columns])
    if not len(smooths):
        return scales
    folds = np.random.default_rng([seed, 3]).permutation(linear.unit.clusters.max() + 1) % N_FOLDS
    n_words = int(np.clip(WORK // len(design.column_terms), 20, N_WORDS))
    words = _sample(linear.shared.vocabulary.counts, n_words)
    splits = partial(_splits, linear, folds=folds)
    by_word = linear.map_words(splits, words, "Choosing scales", small_calls=True)
    stacked = [np.stack(field) for field in zip(*chain(*by_word))]

    @cache
    def gain(places: tuple[int, ...]) -> float:
        """With each smooth at its place among `SCALES`, and the other columns free."""
        by_term = np.full(len(design.terms), np.inf)
        by_term[smooths] = SCALES[list(places)]
        by_column = np.append(by_term[design.column_terms], np.inf)
        return _held_out_gain(by_column, *stacked) if stacked else 0.0

    # Walk over the grid, a term at a time, until no move helps.
    places = (FIRST_GUESS,) * len(smooths)
    for stride in (2, 1):
        previous = None
        while places != previous:
            previous = places
            for term in range(len(places)):
                tried = np.clip(places[term] + np.array([0, -stride, stride]), 0, len(SCALES) - 1)
                options = [(*places[:term], int(each), *places[term + 1 :]) for each in tried]
                places = max(options, key=gain)
    scales[smooths] = SCALES[list(places)]
    return scales


def _sample(counts: np.ndarray, n: int) -> np.ndarray:
    """At most `n` words, spread evenly over the square root of the rank."""
    n_seen, n_well_observed = np.count_nonzero(counts), np.count_nonzero(counts >= WELL_OBSERVED)
    last = max(int(n_well_observed), min(n, int(n_seen))) - 1
    first = COMMONEST if last > 15 * COMMONEST else 0
    ranks = np.linspace(first**0.5, last**0.5, n) ** 2
    return np.unique(np.argsort(-counts, kind="stable")[ranks.round().astype(int)])


def _splits(linear: Linearization, word: WordGradients, folds: np.ndarray) -> list[tuple]:
    """For each held-out fold, the arguments of `_held_out_gain` after its first."""
    design, n_patterns, curvature = linear.matrix, len(linear.matrix), word.curvature
    patterns, shares, folds = word.patterns, word.shares, folds[word.clusters]
    gradients = curvature.efficient(word.gradients)

    def sums(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        moments = design.T * np.bincount(patterns[rows], shares[rows], n_patterns) @ design
        return moments, design.T @ add_up(patterns[rows], gradients[rows], n_patterns)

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
