"""Choosing the form of the likelihood that suits the counts."""

import math

from pmemb.counts.cells import Cells, RankOne
from pmemb.errors import InputError, require_choice
from pmemb.likelihood.pairwise import PairwiseKernel
from pmemb.likelihood.tiled import TiledKernel

type Kernel = TiledKernel | PairwiseKernel

LIKELIHOODS = "auto", "binomial", "kernel"
MAX_AUTO_BINOMIAL_CELLS = 40_000


def kernel_for(cells: Cells) -> Kernel:
    """The tiled kernel for expected negatives, the pairwise one for sparse negatives."""
    return TiledKernel(cells) if isinstance(cells.negative, RankOne) else PairwiseKernel(cells)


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
