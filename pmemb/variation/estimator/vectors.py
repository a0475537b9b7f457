"""One word's vectors at some points: the one estimator of levels, curves and contrasts.

At the point x, the vector is ρ + S (x - x̄)ᵀβ̂. Here ρ is the pooled vector, x̄ the mean over the
word's uses, and β̂ is from its `WordRegression`. If the point's levels hold a share m of the word's
pairs, S = (H + Λ / m)⁻¹ makes that a Newton step for their text, under a prior centred on ρ.
"""

from functools import cached_property

import numpy as np

from pmemb.engine.regression import WordRegression
from pmemb.variation.design.points import Points

N_SUMS = 8


class WordVectors:
    """The design of `regression` has β's columns first, and the word's own patterns first.

    Attributes
    ----------
    mean_scores : ndarray
        (x - x̄)ᵀβ̂: (points, dim).
    shares : ndarray
        Each point's m.
    """

    def __init__(self, regression: WordRegression, points: Points) -> None:
        self.regression, self.word = regression, regression.word
        n_patterns, n_columns = points.averaged.shape
        own, design = regression.shares[:n_patterns], regression.design[:n_patterns, :n_columns]
        mean = own @ design
        self._centred, rows = design - mean, points.rows(own) - mean
        self._rows = np.zeros((len(rows), regression.design.shape[1]))
        self._rows[:, :n_columns] = rows
        self.mean_scores = self._rows @ regression.coefficients
        self._is_member, self.shares = points.members, (points.members @ own).clip(1e-9)

    @cached_property
    def estimate(self) -> np.ndarray:
        """(points, dim)."""
        return self.word.vector + self.moves(self.mean_scores)

    @cached_property
    def weights(self) -> np.ndarray:
        """c, such that `mean_scores` is Σᵢ cᵢ gᵢ."""
        return self.regression.weights(self._rows)

    def moves(self, mean_scores: np.ndarray) -> np.ndarray:
        """Each point's S times its `mean_scores`, (..., points, dim)."""
        moves = np.empty_like(mean_scores)
        for share, covariance in self.covariances.items():
            alike = mean_scores[..., self.shares == share, :]
            product = alike.reshape(-1, len(covariance)) @ covariance.astype(alike.dtype)
            moves[..., self.shares == share, :] = product.reshape(alike.shape)
        return moves

    def errors(self, signs: np.ndarray, contrast: np.ndarray | None = None) -> np.ndarray:
        """(replicates, points, dim), under `signs`, (replicates, clusters).

        A `contrast`, a weight for each point, needs only the errors of the moves. Otherwise that of
        ρ is added, which all the points share.
        """
        regression, residuals = self.regression, self.regression.residuals
        pooled = 1.0 * (np.arange(len(regression.design)) < len(self._centred))[:, None]
        if contrast is None:
            # A few random sums of the levels stand for them all, which may be thousands.
            sums = np.random.default_rng(0).standard_normal((len(self.shares), N_SUMS))
            factors = regression.inflation((self.weights + pooled) @ sums)
        else:
            factors = regression.inflation(self.weights @ contrast[:, None])
        signs = signs[:, regression.present] * factors.astype(np.float32)
        errors = self.moves(np.tensordot(signs, regression.parts(self.weights, residuals), 1))
        if contrast is None:
            of_pooled = signs @ regression.parts(pooled, residuals)[:, 0] @ self.word.covariance()
            errors += of_pooled[:, None]
        return errors

    def influence(self, gradients: np.ndarray) -> np.ndarray:
        """Each row's part in the moves, for a value whose gradients at the points are given.

        Beside its residual, a row draws x̄ toward itself, and adds to the information behind S.
        """
        word, regression, directions = self.word, self.regression, self.moves(gradients)
        influence = np.vecdot((self.weights @ directions)[word.patterns], regression.residuals)
        beta, total = regression.coefficients[: self._centred.shape[1]], directions.sum(axis=0)
        by_share = self._is_member.T @ (
            np.vecdot(directions @ word.precision, self.moves(self.mean_scores)) / self.shares**2
        )
        by_share -= self._centred @ beta @ total
        by_share = np.pad(by_share, (0, len(regression.design) - len(by_share)))
        return influence + word.shares * by_share[word.patterns]

    @cached_property
    def covariances(self) -> dict[float, np.ndarray]:
        """S for each of the `shares`."""
        return {share: self.word.covariance(share) for share in set(self.shares)}
