"""Where a word's occurrences would have put it, had it had another word's prior.

At the mode, the likelihood's gradient g balances the prior's: g = Λ(ρ - μ). So under the prior
(μ', Λ'), one Newton step moves the word by

    (H + Λ')⁻¹ (g - Λ'(ρ - μ')).

H is the expected information Σ_v n⁻_v σ(ρ·α_v) α_v α_vᵀ, which needs no text.
"""

import numpy as np
from scipy import special

from pmemb.model.counts.cells import RankOne
from pmemb.model.counts.counting import Counting
from pmemb.model.wordprior import WordPrior
from pmemb.parallel import parallel_map


def expected_negatives(counting: Counting, counts: np.ndarray, n_contexts: int) -> RankOne:
    """n⁻, were every window full of average words."""
    window = counting.window_over(counts, n_contexts, np.ones(0))
    kept = counts * window.keep
    neighbours = 2 * window.offset_weights.sum() / counting.window * kept.sum() / counts.sum()
    return RankOne(counting.negatives * neighbours * kept, counting.noise(counts)[:n_contexts])


def moves_under_other_priors(
    words: np.ndarray,
    others: np.ndarray,
    rho: np.ndarray,
    alpha: np.ndarray,
    prior: WordPrior,
    negatives: RankOne,
) -> np.ndarray:
    """The move of each of `words` under the prior of the same entry of `others`: (..., dim)."""
    pairs, places = np.unique([words.ravel(), others.ravel()], axis=1, return_inverse=True)
    distinct, starts = np.unique(pairs[0], return_index=True)
    alpha = alpha.astype(np.float32)

    def moves(job: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
        word, lenders = job
        weights = negatives.rows[word] * negatives.columns * special.expit(rho[word] @ alpha.T)
        scaled = alpha * np.sqrt(weights.T, dtype=np.float32)
        own, lent = prior.take(word), prior.take(lenders)
        gradients = own.penalty(rho[word])[1] - lent.penalty(rho[word])[1]
        return np.linalg.solve(scaled.T @ scaled + lent.blocks(), gradients[..., None])[..., 0]

    jobs = zip(distinct[:, None], np.split(pairs[1], starts[1:]))
    return np.vstack(list(parallel_map(moves, jobs)))[places.reshape(words.shape)]
