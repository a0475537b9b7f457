"""Measuring a prior's Hessian P from its products with random vectors."""

from typing import NamedTuple

import numpy as np

from pmemb.model.wordprior import WordPrior
from pmemb.optimize.objective import Objective

N_PROBES = 8


class PriorBlocks(NamedTuple):
    """The diagonal blocks of P for the core's words.

    Attributes
    ----------
    precisions : ndarray
        (core, dim) diagonals or (core, dim, dim) matrices. They may be negative: a heavy-tailed
        prior curves downwards in its tails.
    coupled : ndarray
        Whether P ties each word to another. A coupled word's block is only approximate.
    """

    precisions: np.ndarray
    coupled: np.ndarray

    def as_prior(self, mean: np.ndarray) -> WordPrior:
        return WordPrior(mean, self.precisions, np.arange(len(self.precisions)))


def prior_diagonal(objective: Objective, x: np.ndarray, part: slice = slice(None)) -> np.ndarray:
    """Hutchinson's estimate of a part of P's diagonal: the mean of s ⊙ Ps over random signs s."""
    rng, total = np.random.default_rng(0), np.zeros(len(x))
    for number in range(N_PROBES):
        signs = np.zeros(len(x))
        signs[part] = rng.choice([-1.0, 1.0], len(signs[part]))
        estimate = signs * objective.hessian_product(x, signs)
        if number == 1 and np.allclose(estimate, total):  # P is diagonal here
            return estimate[part]
        total += estimate
    return total[part] / N_PROBES


def is_diagonal(objective: Objective, x: np.ndarray) -> bool:
    """Whether the prior leaves every parameter independent of the others."""
    signs = np.random.default_rng(0).choice([-1.0, 1.0], (2, len(x)))
    first, second = (each * objective.hessian_product(x, each) for each in signs)
    return np.allclose(first, second)


def prior_blocks(objective: Objective, x: np.ndarray) -> PriorBlocks:
    """Find each word's block of P, for an objective whose x starts with θ."""
    (_, size, dim), rng = objective.shape, np.random.default_rng(0)

    def product(direction: np.ndarray) -> np.ndarray:
        padded = np.concatenate([direction.ravel(), np.zeros(len(x) - direction.size)])
        return objective.hessian_product(x, padded)[: direction.size].reshape(size, dim)

    trial = rng.standard_normal((size, dim))
    expected = product(trial)

    def explains(predicted: np.ndarray) -> np.ndarray:
        """For each word, whether its block alone accounts for P times a random vector."""
        error = np.linalg.norm(predicted - expected, axis=1)
        return error <= 1e-6 * np.linalg.norm(expected, axis=1)

    diagonals = prior_diagonal(objective, x, slice(size * dim)).reshape(size, dim)
    explained = explains(diagonals * trial)
    if explained.all():
        return PriorBlocks(diagonals, ~explained)
    # One product gives a column of every block, if no word is coupled to another.
    signs = rng.choice([-1.0, 1.0], (size, 1))
    blocks = np.stack([signs * product(signs * column) for column in np.eye(dim)], axis=-1)
    coupled = ~explains(np.matvec(blocks, trial))
    diagonals[coupled] = abs(diagonals[coupled].mean(axis=1, keepdims=True))
    if (explained | coupled).all():
        return PriorBlocks(diagonals, coupled)
    blocks[coupled] = diagonals[coupled, None] * np.eye(dim)
    return PriorBlocks(blocks, coupled)


def raised_to(precisions: np.ndarray, floor: float) -> np.ndarray:
    """Diagonals or matrices, with every eigenvalue at least `floor`."""
    if precisions.ndim == 2:
        return precisions.clip(floor)
    values, axes = np.linalg.eigh(precisions)
    return axes * values.clip(floor)[:, None] @ axes.swapaxes(1, 2)
