"""The word regression: weighted least squares on one word's unit scores.

With the contexts fixed, document i adds about gᵢᵀδ - ½ mᵢ δᵀHδ to the log-likelihood of the vector
ρ + δ. Here gᵢ is its score, mᵢ its share of the word's pairs, and H the word's information. So the
mean score gᵢ / mᵢ has the expectation H δᵢ. Regressing it on the documents' covariates, with the
weights mᵢ, is one Newton step from ρ. Every estimate is then a weighted sum Σᵢ cᵢ gᵢ: it has no
bias where nothing differs, whatever the sizes, and reweighting the units needs no refit.

A move along the *background* directions b is a nuisance: it is fitted freely, and left out. What
remains are Neyman's efficient scores g P and their information H P, with P = I - bᵀ(b H bᵀ)⁻¹ b H.

One word's vectors at some points: the one estimator of levels, curves and contrasts.

At the point x, the vector is ρ + S (x - x̄)ᵀβ̂. Here ρ is the pooled vector, x̄ the mean over the
word's uses, and β̂ is from its `WordRegression`. If the point's levels hold a share m of the word's
pairs, S = (H + Λ / m)⁻¹ makes that a Newton step for their text, under a prior centred on ρ.
The background is left out of it.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from pmemb.inference.engine.blocks import inverse_root
from pmemb.regression.design.points import Points
from pmemb.regression.leastsquares import FREE, LeastSquares, Matrix


@dataclass(frozen=True, eq=False)
class Curvature:
    """From one word's mean scores to the moves of its vector.

    Attributes
    ----------
    information, precision : ndarray
        H, and the precision Λ of the word's prior.
    background : ndarray
        b: (directions, dim), orthonormal. There may be none.
    """

    information: np.ndarray
    precision: np.ndarray
    background: np.ndarray
    _roots: dict[float, np.ndarray] = field(default_factory=dict)

    def steps(self, mean_scores: np.ndarray, share: float = 1) -> np.ndarray:
        """g P (H P + Λ / share)⁻¹: the Newton steps for that share of the word's text."""
        root = self._root(share)
        return self.efficient(mean_scores) @ root.T @ root

    def step_matrix(self, share: float = 1) -> np.ndarray:
        """S, such that the `steps` are g S."""
        return self.steps(np.eye(len(self.information)), share)

    def efficient(self, scores: np.ndarray) -> np.ndarray:
        """g P."""
        return scores - scores @ self.background.T @ self._regression_on_background

    @cached_property
    def efficient_information(self) -> np.ndarray:
        """H P."""
        return self.efficient(self.information)

    @cached_property
    def whitener(self) -> np.ndarray:
        """W, such that g W has about the same noise in each direction, and no background."""
        root = self._root(1).T
        along = self.background.T @ (self._regression_on_background @ root)
        return (root - along).astype(np.float32)

    @cached_property
    def unwhitener(self) -> np.ndarray:
        """What turns g W into the step g S."""
        return self._root(1).astype(np.float32)

    @cached_property
    def covariance(self) -> np.ndarray:
        """(H + Λ)⁻¹, which is that of the pooled vector."""
        root = inverse_root(self.information + self.precision)
        return root.T @ root

    @property
    def mean_information(self) -> float:
        """The mean eigenvalue h of H."""
        return max(self.information.diagonal().mean(), 1e-9)

    @cached_property
    def _regression_on_background(self) -> np.ndarray:
        along = self.background @ self.information
        return np.linalg.solve(along @ self.background.T + FREE * np.eye(len(along)), along)

    def _root(self, share: float) -> np.ndarray:
        share = round(float(share), 9) or 1e-9  # so that sums in another order meet in the cache
        if share not in self._roots:
            self._roots[share] = inverse_root(self.efficient_information + self.precision / share)
        return self._roots[share]


@dataclass(frozen=True, eq=False)
class WordGradients:
    """The terms of the expansion for one word, with a row for each of `documents`.

    Attributes
    ----------
    vector : ndarray
        ρ.
    scores, shares : ndarray
        g, (rows, dim), and m. A regression has an intercept, so g needs no negative examples.
    uses : ndarray
        The word's occurrences in each row.
    patterns, clusters : ndarray
        Each row's covariate pattern, which is its row of a design matrix, and its cluster.
    """

    word: int
    vector: np.ndarray
    curvature: Curvature
    documents: np.ndarray
    scores: np.ndarray
    shares: np.ndarray
    uses: np.ndarray
    patterns: np.ndarray
    clusters: np.ndarray

    def weighted(self, weights: np.ndarray) -> "WordGradients":
        """With each row counted this many times."""
        scores = weights.astype(np.float32)[:, None] * self.scores
        return replace(self, scores=scores, shares=weights * self.shares)

    @property
    def deviations(self) -> np.ndarray:
        """Each row's score, less what its pairs would add at the word's mean score."""
        return self.scores - np.outer(self.shares, self.scores.sum(axis=0)).astype(np.float32)


class WordRegression(LeastSquares):
    """The regression of a word's mean scores on `design`, (patterns, columns).

    Column k has the prior standard deviation ``scales[k]``, which is infinite for a free one. One
    ridge serves every direction, taken from the mean information, so that an estimate stays a plain
    weighted sum of the scores. Variances are in units of H.
    """

    def __init__(self, word: WordGradients, design: Matrix, scales: np.ndarray) -> None:
        self.word, ridge = word, ridges(word.curvature.mean_information, scales)
        super().__init__(word.scores, word.shares, word.patterns, word.clusters, design, ridge)


def ridges(information: float | np.ndarray, scales: np.ndarray) -> np.ndarray:
    """1 / (h s²) for each column of prior scale s, where h is the mean information."""
    return FREE + 1 / (information * scales**2)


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
