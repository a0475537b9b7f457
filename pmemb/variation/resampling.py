"""Weights for the units, and what they do to the pooled vectors."""

from typing import NamedTuple

import numpy as np
from scipy import linalg

from pmemb.inference.bootstrap.refits import unit_weights
from pmemb.variation.groupvectors import fold_in_pooled
from pmemb.variation.scores import Scores, inflation
from pmemb.variation.text import MAX_CLUSTERS, Text


class Resamples(NamedTuple):
    """`weights` is (resamples, units), and `units` holds each document's column."""

    weights: np.ndarray
    units: np.ndarray

    @classmethod
    def of_units(cls, text: Text, n_resamples: int, seed: int) -> "Resamples":
        return cls(_weights(text.units.max() + 1, n_resamples, seed), text.units)

    @classmethod
    def of_clusters(cls, text: Text, n_resamples: int, seed: int) -> "Resamples":
        return cls(_weights(MAX_CLUSTERS, n_resamples, seed), text.clusters)


def _weights(n_units: int, n_resamples: int, seed: int) -> np.ndarray:
    rngs = (np.random.default_rng([seed, 1, number]) for number in range(n_resamples))
    return np.stack([unit_weights(n_units, rng).astype(np.float32) for rng in rngs])


def orthogonal_signs(seed: int) -> np.ndarray:
    """(patterns, clusters): a shuffled Hadamard matrix, as in balanced repeated replication.

    Each pattern is as good as random. Over them all, any two clusters agree exactly half the time,
    so the mean of a quadratic in the signs has no Monte Carlo error.
    """
    rng = np.random.default_rng([seed, 2])
    signs = rng.permutation(linalg.hadamard(MAX_CLUSTERS + 1, np.float32)[:, 1:], axis=1)
    return rng.permutation(signs) * rng.choice(np.array([-1, 1], np.float32), MAX_CLUSTERS)


def pooled_errors(text: Text, words: np.ndarray, resamples: Resamples) -> np.ndarray:
    """(resamples, words, dim): each pooled vector's move (H + Λ)⁻¹ Σᵢ (weightᵢ - 1) gᵢ."""
    shape = len(resamples.weights), len(words), text.shared.vectors.shape[1]
    errors = np.zeros(shape, np.float32)
    for column, uses in enumerate(text.uses(words)):
        if len(uses.documents):
            word, units = Scores.of(text, uses), resamples.units[uses.documents]
            leverage = np.bincount(units, word.shares)[units]
            changes = (resamples.weights[:, units] - 1) * inflation(np.ones(1), leverage)
            errors[:, column] = changes @ word.scores @ word.covariance()
    return errors


def inherited_errors(text: Text, words: np.ndarray) -> np.ndarray:
    """(refits, words, dim): each pooled vector's move under each of `Text.context_refits`."""
    everywhere = np.ones(len(text.units), bool)
    refitted = fold_in_pooled(text, words, everywhere, text.context_refits)
    return refitted - text.shared.vectors[words]
