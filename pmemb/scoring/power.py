"""The power of the cosine, chosen by the documents themselves.

Long documents hold many seeds and need little help from other words, while sentences hold none.
So split each document's tokens at random in two, and take the power whose score on one half
correlates best with the seeds counted in the other.

No split need be drawn. For a document of n tokens, with weights w and the seeds' signs s, the means
over all splits are

    E[score × count] = (Σw Σs - Σws) / (n (n - 1)),        E[score²] = mean(w)² + var(w) / n.
"""

from collections.abc import Callable

import numpy as np
from scipy import sparse

POWERS = 1, 1.5, 2, 3, 4
FEWEST_DOCUMENTS = 10  # to choose by
TOO_FEW = f"the default, since under {FEWEST_DOCUMENTS} documents are too few to choose one"


def choose_power(
    counts: sparse.csr_array, signs: np.ndarray, weights_at: Callable[[float], np.ndarray]
) -> tuple[float, str]:
    """The power and the reason for it, given the `counts` of words by document."""
    can_split = counts.sum(axis=1) > 1
    if can_split.sum() < FEWEST_DOCUMENTS:
        return max(POWERS), TOO_FEW  # it is nearest to counting, and asks least of the vectors
    correlations = [split_half_correlation(counts, signs, weights_at(power)) for power in POWERS]
    is_noise = max(correlations) < 2 / np.sqrt(can_split.sum())  # two standard errors
    holds_seed = (counts @ abs(signs).astype(np.float32))[can_split] > 0
    if is_noise and holds_seed.mean() < 0.5:  # so a score can only come from other words
        return min(POWERS), "the lowest, since most documents hold no seed to count"
    best = POWERS[int(np.argmax(correlations))]
    return best, "chosen so that half of a document best predicts the seeds in the other half"


def split_half_correlation(
    counts: sparse.csr_array, signs: np.ndarray, weights: np.ndarray
) -> float:
    """Between one half's score and the other's counted seeds, over documents and all splits."""
    terms = [np.ones(len(signs)), weights, signs, weights**2, signs**2, weights * signs]
    sums = counts @ np.column_stack(terms).astype(np.float32)
    n, w, s, ww, ss, ws = sums[sums[:, 0] > 1].T.astype(float)

    def variance(total: np.ndarray, squares: np.ndarray) -> float:
        within = (squares - total**2 / n) / (n - 1)
        return np.var(total / n) + np.mean(within / n)

    covariance = np.mean((w * s - ws) / (n * (n - 1))) - np.mean(w / n) * np.mean(s / n)
    variances = variance(w, ww) * variance(s, ss)
    return float(covariance / np.sqrt(variances)) if variances > 0 else 0.0
