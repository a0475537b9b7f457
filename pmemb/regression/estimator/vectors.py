"""One word's vectors at some points: the one estimator of levels, curves and contrasts.

At the point x, the vector is ρ + S (x - x̄)ᵀβ̂. Here ρ is the pooled vector, x̄ the mean over the
word's uses, and β̂ is from its `WordRegression`. If the point's levels hold a share m of the word's
pairs, S = (H + Λ / m)⁻¹ makes that a Newton step for their text, under a prior centred on ρ.
The background is left out of it.
"""

from functools import cached_property

import numpy as np

from pmemb.regression.design.points import Points
from pmemb.regression.estimator.wordregression import WordRegression

N_SUMS = 8


class WordVectors:
    """A word's `regression` on a design, whose columns are `matrix`, at some `points`.

    Attributes
    ----------
    mean_scores : ndarray
        (x - x̄)ᵀβ̂: (points, dim).
    shares : ndarray
        Each point's m.
    """

    def __init__(self, regression: WordRegression, matrix: np.ndarray, points: Points) -> None:
        self.regression, self.word = regression, regression.word
        own = regression.pattern_shares
        self._matrix, self._mean = matrix, own @ matrix
        self._rows = np.pad(points.rows(own) - self._mean, [(0, 0), (0, 1)])  # and the intercept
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
        for share in set(self.shares):
            alike = mean_scores[..., self.shares == share, :]
            steps = self.word.curvature.steps(alike.reshape(-1, alike.shape[-1]), share)
            moves[..., self.shares == share, :] = steps.reshape(alike.shape)
        return moves

    def errors(self, signs: np.ndarray, contrast: np.ndarray | None = None) -> np.ndarray:
        """(replicates, points, dim), under `signs`, (replicates, clusters).

        A `contrast`, a weight for each point, needs only the errors of the moves. Otherwise that of
        ρ is added, which all the points share.
        """
        regression, pooled = self.regression, np.ones((len(self._matrix), 1))
        if contrast is None:
            # A few random sums of the levels stand for them all, which may be thousands.
            sums = np.random.default_rng(0).standard_normal((len(self.shares), N_SUMS))
            factors = regression.inflation((self.weights + pooled) @ sums)
        else:
            factors = regression.inflation(self.weights @ contrast[:, None])
        signs = signs[:, regression.present] * factors.astype(np.float32)
        errors = self.moves(np.tensordot(signs, regression.parts(self.weights), 1))
        if contrast is None:
            of_pooled = signs @ regression.parts(pooled)[:, 0] @ self.word.curvature.covariance
            errors += of_pooled[:, None]
        return errors

    def influence(self, gradients: np.ndarray) -> np.ndarray:
        """Each row's part in the moves, for a value whose gradients at the points are given.

        Beside its residual, a row draws x̄ toward itself, and adds to the information behind S.
        """
        word, regression, curvature = self.word, self.regression, self.word.curvature
        pulled = np.stack([curvature.step_matrix(m) @ g for m, g in zip(self.shares, gradients)])
        influence = np.vecdot((self.weights @ pulled)[word.patterns], regression.residuals)
        damping = np.vecdot(pulled @ curvature.precision, self.moves(self.mean_scores))
        by_share = self._is_member.T @ (damping / self.shares**2)
        by_share -= (self._matrix - self._mean) @ regression.coefficients[:-1] @ pulled.sum(axis=0)
        return influence + word.shares * by_share[word.patterns]
