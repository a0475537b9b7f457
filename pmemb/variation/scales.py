"""Choosing each term's prior scale: the one under which some units best predict the others."""

from functools import cache

import numpy as np

from pmemb.variation.design import Design
from pmemb.variation.scores import Scores
from pmemb.variation.text import Text, Uses

N_FOLDS = 5
N_WORDS, WORK = 150, 4000  # the sample has at most N_WORDS words, and WORK words × columns
WELL_OBSERVED = 100  # occurrences; rarer words say little about how much words vary
COMMONEST = 20  # are left out of the sample: they are grammar, and slow
SCALES = 0.0125 * 2 ** np.arange(0, 7.5, 0.5)  # from next to nothing to three times a vector's own
FIRST_GUESS = 6


def choose_scales(text: Text, design: Design, seed: int) -> np.ndarray:
    """A scale for each term, by cross-validation over units on a sample of words."""
    folds = np.random.default_rng([seed, 3]).permutation(text.clusters.max() + 1) % N_FOLDS

    def splits(uses: Uses) -> list[tuple[np.ndarray, ...]]:
        word, rows = Scores.of(text, uses), design.cell_rows[design.cells[uses.documents]]
        own = folds[word.clusters]
        present = np.unique(own)
        return _splits(word, rows, [own == fold for fold in present]) if len(present) > 1 else []

    words = _sample(text.shared.vocabulary.counts, len(design.column_terms))
    parts = [part for word in text.map_uses(splits, words, "Choosing scales") for part in word]
    steps = (FIRST_GUESS,) * len(design.terms)
    if not parts:
        return SCALES[list(steps)]
    stacked = [np.stack(field) for field in zip(*parts)]

    @cache
    def gain(steps: tuple[int, ...]) -> float:
        return _held_out_gain(SCALES[list(steps)][design.column_terms], *stacked)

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
    return SCALES[list(steps)]


def _sample(counts: np.ndarray, n_columns: int) -> np.ndarray:
    """Words spread evenly over the square root of the rank, so that every frequency has a say."""
    n_seen, n_well_observed = np.count_nonzero(counts), np.count_nonzero(counts >= WELL_OBSERVED)
    last = max(int(n_well_observed), min(N_WORDS, int(n_seen))) - 1
    first = COMMONEST if last > 2 * N_WORDS else 0
    ranks = np.linspace(first**0.5, last**0.5, int(np.clip(WORK // n_columns, 20, N_WORDS))) ** 2
    return np.unique(np.argsort(-counts, kind="stable")[ranks.round().astype(int)])


def _splits(word: Scores, rows: np.ndarray, folds: list[np.ndarray]) -> list[tuple]:
    """For each held-out fold: h, and F = XᵀMX and XᵀG outside and inside it, along H's axes."""
    h, axes = np.linalg.eigh(word.information)
    scores, shares, splits = word.scores @ axes, word.shares, []
    size = max(h.sum(), 1e-9)  # so that a frequent word counts for no more than a rare one
    for held_out in folds:
        rest = np.where(held_out, 0, shares) / shares[~held_out].sum()
        centred = rows - rest @ rows
        residuals = (
            scores - np.outer(shares, scores[~held_out].sum(axis=0)) / shares[~held_out].sum()
        )
        sums = []
        for part, weight in ((~held_out, 1), (held_out, 1 / size)):
            x = centred[part]
            sums += [weight * x.T * shares[part] @ x, weight * x.T @ residuals[part]]
        splits.append((h.clip(0), *sums))
    return splits


def _held_out_gain(
    scales: np.ndarray,
    h: np.ndarray,
    moments: np.ndarray,
    scores: np.ndarray,
    new_moments: np.ndarray,
    new_scores: np.ndarray,
) -> float:
    """Σ gᵀδ - ½ m δᵀHδ over held-out documents, with δ = xᵀβ and β fitted to the rest."""
    f, turn = np.linalg.eigh(scales[:, None] * moments * scales)
    basis = scales[:, None] * turn
    beta = basis @ (basis.mT @ scores / (f[:, :, None] * h[:, None] + 1))
    return float((beta * (new_scores - new_moments @ beta * h[:, None] / 2)).sum())
