"""Data whose true embedding is known, and the distance between two embeddings."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse, special

from pmemb.errors import InputError, InputTypeError, require_between, require_integer
from pmemb.model.counts.pairs import PairCounts
from pmemb.parallel import parallel_map, slices
from pmemb.queries.fit import Fit


@dataclass(frozen=True, eq=False)
class Simulation:
    """What `simulate` returns.

    Attributes
    ----------
    counts : PairCounts
    rho, alpha : ndarray
        The true vectors.
    prior_scale : float
        The standard deviation they were drawn with: give it to `SGNS`.
    frequencies : ndarray
        The probability of each word.
    """

    counts: PairCounts
    rho: np.ndarray
    alpha: np.ndarray
    prior_scale: float
    frequencies: np.ndarray

    def replicate(self, n_pairs: int, *, seed: int) -> "Simulation":
        """New observations of the same true vectors, such as a held-out set."""
        rng = np.random.default_rng([seed, 1])
        return replace(self, counts=_observe(self.rho, self.alpha, self.frequencies, n_pairs, rng))


def simulate(
    n_words: int,
    dim: int,
    n_pairs: int,
    *,
    scale: float = 1.0,
    zipf: float | None = None,
    seed: int = 0,
) -> Simulation:
    r"""Draw vectors from the prior, then observations from the likelihood.

    .. math:: \rho_w, \alpha_v \sim N(0, \text{scale}^2 I / d), \qquad
              x \sim \text{Bernoulli}(\sigma(\rho_w^\top \alpha_v))

    Parameters
    ----------
    n_words, dim : int
    n_pairs : int
        The number of observations, each of a word and a context drawn independently.
    scale : float
    zipf : float, optional
        Draw the word of rank r in proportion to ``r ** -zipf``, rather than uniformly.
    seed : int

    Returns
    -------
    Simulation
    """
    n_words = require_integer("n_words", n_words)
    dim = require_integer("dim", dim)
    seed = require_integer("seed", seed, least=0)
    require_between("scale", scale, 0)
    require_between("zipf", zipf or 1, 0)
    rng, prior_scale = np.random.default_rng(seed), scale / dim**0.5
    rho, alpha = rng.normal(0, prior_scale, (2, n_words, dim))
    frequencies = np.arange(1.0, n_words + 1) ** -float(zipf or 0)
    frequencies /= frequencies.sum()
    counts = _observe(rho, alpha, frequencies, n_pairs, rng)
    return Simulation(counts, rho, alpha, prior_scale, frequencies)


def _observe(
    rho: np.ndarray, alpha: np.ndarray, shares: np.ndarray, n_pairs: Any, rng: np.random.Generator
) -> PairCounts:
    n_pairs = int(n_pairs) if isinstance(n_pairs, float) and n_pairs.is_integer() else n_pairs
    n_pairs = require_integer("n_pairs", n_pairs)
    rows = []
    for vector, total in zip(rho, rng.multinomial(n_pairs, shares)):
        trials = rng.multinomial(total, shares)
        (contexts,) = trials.nonzero()
        positive = rng.binomial(trials[contexts], special.expit(alpha[contexts] @ vector))
        rows.append((contexts, positive, trials[contexts] - positive))
    indptr = np.cumsum([0] + [len(row[0]) for row in rows])
    indices, *counts = map(np.concatenate, zip(*rows))
    positives, negatives = (sparse.csr_array((n, indices, indptr), (len(rho),) * 2) for n in counts)
    return PairCounts.from_arrays(positives, negatives)


def cooccurrence_divergence(a: Any, b: Any) -> float:
    r"""The root-mean-square difference between two embeddings' co-occurrence probabilities.

    .. math:: \sqrt{\operatorname{mean}_{w,v}\,
              [\sigma(\rho_w^\top \alpha_v) - \sigma({\rho'_w}^\top \alpha'_v)]^2}

    It is zero under any invertible linear map of the embedding, and the dimensions may differ.

    Parameters
    ----------
    a, b : Fit, Simulation or (rho, alpha)
        Where both have words, those that they share are matched by name; otherwise by position.

    Returns
    -------
    float
    """
    (rho_a, alpha_a, words_a), (rho_b, alpha_b, words_b) = _embedding(a), _embedding(b)
    if words_a is not None and words_b is not None:
        rho_a, rho_b = _shared(rho_a, words_a, rho_b, words_b)
        alpha_a, alpha_b = _shared(alpha_a, words_a, alpha_b, words_b)
    shape, other = (len(rho_a), len(alpha_a)), (len(rho_b), len(alpha_b))
    if shape != other or 0 in shape:
        raise InputError(
            f"The embeddings have {shape} and {other} words and contexts to compare. Give two "
            "over the same vocabulary."
        )

    def squares(rows: slice) -> float:
        gaps = special.expit(rho_a[rows] @ alpha_a.T) - special.expit(rho_b[rows] @ alpha_b.T)
        return float(np.square(gaps).sum(dtype=float))

    tiles = slices(shape[0], max(2**20 // shape[1], 1))
    return (sum(parallel_map(squares, tiles)) / (shape[0] * shape[1])) ** 0.5


def _embedding(source: Any) -> tuple[np.ndarray, np.ndarray, list[str] | None]:
    if isinstance(source, Simulation):
        return source.rho, source.alpha, source.counts.words
    if isinstance(source, Fit):
        return source.vectors, source.context_vectors, source.words
    if isinstance(source, tuple | list) and len(source) == 2:
        rho, alpha = map(np.asarray, source)
        if rho.ndim == alpha.ndim == 2 and rho.shape[1] == alpha.shape[1]:
            return rho, alpha, None
    raise InputTypeError("Give a Fit, a Simulation, or matrices (rho, alpha) of equal width.")


def _shared(
    a: np.ndarray, words_a: list[str], b: np.ndarray, words_b: list[str]
) -> tuple[np.ndarray, np.ndarray]:
    in_b = {word: row for row, word in enumerate(words_b[: len(b)])}
    rows = [row for row, word in enumerate(words_a[: len(a)]) if word in in_b]
    return a[rows], b[[in_b[words_a[row]] for row in rows]]
