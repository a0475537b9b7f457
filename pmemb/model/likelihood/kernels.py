"""Choosing the form of the likelihood that suits the counts."""

import math
from typing import Any

import numpy as np
from scipy import special

from pmemb.errors import InputError, require_choice
from pmemb.model.counts.cells import Cells, RankOne
from pmemb.model.likelihood.pairwise import PairwiseKernel
from pmemb.model.likelihood.tiled import TiledKernel

type Kernel = TiledKernel | PairwiseKernel

LIKELIHOODS = "auto", "binomial", "kernel"
MAX_AUTO_BINOMIAL_CELLS = 40_000


def kernel_for(cells: Cells) -> Kernel:
    """The tiled kernel for expected negatives, the pairwise one for sparse negatives."""
    return TiledKernel(cells) if isinstance(cells.negative, RankOne) else PairwiseKernel(cells)


def gradient_at_one_vector(
    cells: Cells, vector: np.ndarray, alpha: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each word's log-likelihood and its gradient, when all words have the same `vector`.

    The scores are then shared, and both are linear in the counts, so two products give them.
    """

    def summed(counts: Any, sign: int) -> np.ndarray:
        """Σ_v n_wv log σ(±s_v), beside its gradient Σ_v ±n_wv σ(∓s_v) α_v."""
        scores = sign * (alpha @ vector)[:, None]
        return counts @ np.hstack(
            [special.log_expit(scores), sign * special.expit(-scores) * alpha]
        )

    both = summed(cells.positive, 1).astype(float) + summed(cells.negative, -1)
    return both[:, 0], both[:, 1:]


def choose_likelihood(cells: Cells, asked: str) -> str:
    """Settle ``"auto"``, and refuse a Binomial on counts that are not whole numbers."""
    require_choice("likelihood", asked, LIKELIHOODS)
    if asked == "kernel" or (asked == "auto" and math.prod(cells.shape) > MAX_AUTO_BINOMIAL_CELLS):
        return "kernel"
    whole = not isinstance(cells.negative, RankOne) and not any(
        ((counts.data % 1 > 0) | (counts.data >= 2**30)).any()  # PyMC holds them as int32
        for counts in (cells.positive, cells.negative)
    )
    if asked == "binomial" and not whole:
        raise InputError(
            'likelihood="binomial" needs whole-number counts under a billion. '
            'Count with weighting="flat", '
            'subsample=0 and sample_negatives=True, or use likelihood="kernel".'
        )
    return "binomial" if whole else "kernel"
