"""The background: the few directions in which all words move together.

If one era says "jobs" more and "hereby" less, every word in it meets more of the one and less of
the other. That style moves all the vectors the same way, though not equally far: some words follow
it by half, and some in full. So each word follows it by a share of its own, which is the same as
leaving those directions out of the word's move. `Curvature` does that. Here they are found.

1. Regress some hundreds of common words on the covariates, and average their moves.
2. For each term of the formula, take the leading singular vectors of those mean moves.
3. Keep those that most words follow, in documents that had no part in finding them. So neither a
   change in a few words, however large, nor the luck of the draw is taken for the background.
"""

import numpy as np

from pmemb.regression.design.matrix import Design
from pmemb.regression.estimator.linearization import Linearization
from pmemb.regression.estimator.wordregression import WordGradients

N_WORDS = 300
EXPLAINED = 0.95  # of a term's mean move; each further direction would cost more than it removes
# This share of the words follow a direction once their common move along it exceeds their spread,
# so that leaving it out removes more of what they share than of what is their own. It is Φ(1).
FOLLOWERS = 0.84
FEWEST_WORDS = 20  # among fewer, so many would often agree by chance
MOST_DIMENSIONS = 1 / 5  # a word's own change loses about this share, at worst


def find_background(pooled: Linearization, choice: str) -> np.ndarray:
    """(directions, dim), for the `choice` of ``background=``."""
    if choice == "pooled":
        return pooled.background
    design = pooled.design
    scales = np.full(design.matrix.shape[1], pooled.shared.prior_scale)
    # Each half has every other document, in the order of their covariates.
    is_odd = np.argsort(design.patterns, kind="stable").argsort() % 2 == 1
    half_weights = 2 * np.stack([~is_odd, is_odd])

    def moves(word: WordGradients) -> np.ndarray:
        halves = map(word.weighted, half_weights[:, word.documents])
        coefficients = np.stack(
            [pooled.regression(half, scales).coefficients[:-1] for half in halves]
        )
        return word.curvature.steps(coefficients).astype(np.float32)

    words = pooled.common_words(N_WORDS)
    by_word = pooled.map_words(moves, words, "Finding the background", small_calls=True)
    return common_directions(np.stack(by_word), design, pooled.documents.lengths)


def common_directions(coefficients: np.ndarray, design: Design, tokens: np.ndarray) -> np.ndarray:
    """(directions, dim), from the words' `coefficients` as moves.

    Those are (words, 2 halves, columns, dim). `tokens` are the documents' lengths.
    """
    n_words, dim = len(coefficients), coefficients.shape[-1]
    directions, most = np.empty((0, dim), np.float32), max(int(MOST_DIMENSIONS * dim), 1)
    if n_words < FEWEST_WORDS or dim < 3:
        return directions
    shares = np.bincount(design.patterns, tokens) / tokens.sum()
    rows = np.sqrt(shares)[:, None] * (design.matrix - shares @ design.matrix)
    of_terms = [design.column_terms == term for term in range(len(design.terms))]
    mean = coefficients.mean(axis=(0, 1))
    for columns in sorted(of_terms, key=lambda own: -np.linalg.norm(rows[:, own] @ mean[own])):
        found = _followed(coefficients[:, :, columns], rows[:, columns], directions)
        directions = np.vstack([directions, found])[:most]
    return directions.astype(float)


def _followed(coefficients: np.ndarray, rows: np.ndarray, known: np.ndarray) -> np.ndarray:
    """One term's directions, beside those already `known`. `rows` are its weighted columns."""

    def decomposed(mean: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The mean move's shapes, (columns, directions); their shares of it; and the directions."""
        whole = rows @ mean
        left, sizes, right = np.linalg.svd(whole - whole @ known.T @ known, full_matrices=False)
        return rows.T @ left, sizes**2 / (np.square(whole).sum() + 1e-300), right.astype(np.float32)

    means, votes = coefficients.mean(axis=0), []
    _, shares, directions = decomposed(means.mean(axis=0))
    n_leading = np.count_nonzero(shares[::-1].cumsum() > 1 - EXPLAINED)
    for half, other in [(0, 1), (1, 0)]:
        shapes, _, proposed = decomposed(means[half])
        moves = coefficients[:, other] @ proposed[:n_leading].T
        votes.append((moves * shapes[:, :n_leading]).sum(axis=1) > 0)
    is_followed = np.vstack(votes).mean(axis=0) >= FOLLOWERS
    return directions[: np.cumprod(is_followed).sum()]
