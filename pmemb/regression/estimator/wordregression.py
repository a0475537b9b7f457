"""The word regression: weighted least squares on one word's gradients.

With the contexts fixed, document i adds about gᵢᵀδ - ½ mᵢ δᵀHδ to the log-likelihood of the vector
ρ + δ. Here gᵢ is its gradient, mᵢ its share of the word's pairs, and H the word's information. So
the mean gradient gᵢ / mᵢ has the expectation H δᵢ. Regressing it on the documents' covariates, with
the weights mᵢ, is one Newton step from ρ. Every estimate is then a weighted sum Σᵢ cᵢ gᵢ: it has no
bias where nothing differs, whatever the sizes, and reweighting the units needs no refit.

At the point x, the word's vector is ρ + S (x - x̄)ᵀβ̂, where x̄ is the mean over the word's uses. If
the point's levels hold a share m of the word's pairs, S = (H + Λ / m)⁻¹ makes that a Newton step
for their text, under a prior centred on ρ. Levels, curves and contrasts all come from this.

A move along the *background* directions b is a nuisance: it is fitted freely, and left out. What
remains are Neyman's efficient gradients g P and their information H P, with
P = I - bᵀ(b H bᵀ)⁻¹ b H.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import repeat
from typing import Self

import numpy as np

from pmemb.inference.engine.blocks import inverse_root
from pmemb.regression.design.points import Points
from pmemb.regression.leastsquares import FREE, LeastSquares, Matrix

N_SUMS = 8  # random sums of the levels stand for them all, which may be thousands


@dataclass(frozen=True, eq=False)
class Curvature:
    """From one word's mean gradients to the moves of its vector.

    Attributes
    ----------
    information, precision : ndarray
        H, and the precision Λ of the word's prior.
    background : ndarray
        b: (directions, dim), orthonormal. There may be none.
    slopes : ndarray
        (b H bᵀ)⁻¹ b H, the regression of a gradient on its part along the background.
    efficient_information : ndarray
        H P.
    root : ndarray
        T, with TᵀT = (H P + Λ)⁻¹.
    whitener : ndarray
        W = P Tᵀ, so that g W has about the same noise in each direction, and g W T is the step.
    """

    information: np.ndarray
    precision: np.ndarray
    background: np.ndarray
    slopes: np.ndarray
    efficient_information: np.ndarray
    root: np.ndarray
    whitener: np.ndarray
    _roots_by_share: dict[float, np.ndarray] = field(default_factory=dict)

    @classmethod
    def of_words(
        cls, informations: np.ndarray, precisions: np.ndarray, b: np.ndarray
    ) -> list[Self]:
        """For H and Λ of several words, (words, dim, dim), which take less time together."""
        along = b @ informations
        slopes = np.linalg.solve(along @ b.T + FREE * np.eye(len(b)), along)
        efficient = informations - informations @ b.T @ slopes
        roots = inverse_root(efficient + precisions)
        whiteners = (roots.mT - b.T @ (slopes @ roots.mT)).astype(np.float32)
        return list(
            map(cls, informations, precisions, repeat(b), slopes, efficient, roots, whiteners)
        )

    def steps(self, mean_gradients: np.ndarray, share: float = 1) -> np.ndarray:
        """g P (H P + Λ / share)⁻¹: the Newton steps for that share of the word's text."""
        share = round(float(share), 9) or 1e-9  # so that sums in another order meet in the cache
        if share != 1 and share not in self._roots_by_share:
            damped = self.efficient_information + self.precision / share
            self._roots_by_share[share] = inverse_root(damped)
        root = self._roots_by_share.get(share, self.root)
        return self.efficient(mean_gradients) @ root.T @ root

    def efficient(self, gradients: np.ndarray) -> np.ndarray:
        """g P."""
        return gradients - gradients @ self.background.T @ self.slopes

    @cached_property
    def covariance(self) -> np.ndarray:
        """(H + Λ)⁻¹, which is that of the pooled vector."""
        root = inverse_root(self.information + self.precision)
        return root.T @ root

    @cached_property
    def mean_information(self) -> float:
        """The mean eigenvalue h of H."""
        return max(self.information.trace() / len(self.information), 1e-9)


@dataclass(frozen=True, eq=False)
class WordGradients:
    """The terms of the expansion for one word, with a row for each of `documents`.

    Attributes
    ----------
    vector : ndarray
        ρ.
    gradients, shares : ndarray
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
    gradients: np.ndarray
    shares: np.ndarray
    uses: np.ndarray
    patterns: np.ndarray
    clusters: np.ndarray

    def weighted(self, weights: np.ndarray) -> "WordGradients":
        """With each row counted this many times."""
        gradients = weights.astype(np.float32)[:, None] * self.gradients
        return replace(self, gradients=gradients, shares=weights * self.shares)

    def pooled_error(self, signs: np.ndarray) -> np.ndarray:
        """(replicates, dim): the pooled vector's move (H + Λ)⁻¹ Σᵢ ±gᵢ."""
        ones = np.ones((self.patterns.max() + 1, 1))
        mean = WordRegression(self, ones, np.array([np.inf]))
        parts = mean.parts(ones)[:, 0] * mean.inflation(ones)[:, None]
        return signs[:, mean.present] @ parts @ self.curvature.covariance


class WordRegression(LeastSquares):
    """The regression of a word's mean gradients on `design`, (patterns, columns).

    Column k has the prior standard deviation ``scales[k]``, which is infinite for a free one. One
    ridge serves every direction, taken from the mean information, so that an estimate stays a plain
    weighted sum of the gradients. Variances are in units of H.
    """

    def __init__(self, word: WordGradients, design: Matrix, scales: np.ndarray) -> None:
        self.word, ridge = word, ridges(word.curvature.mean_information, scales)
        super().__init__(word.gradients, word.shares, word.patterns, word.clusters, design, ridge)


def ridges(information: float | np.ndarray, scales: np.ndarray) -> np.ndarray:
    """1 / (h s²) for each column of prior scale s, where h is the mean information."""
    return FREE + 1 / (information * scales**2)


class WordVectors:
    """A word's `regression` on a design, whose columns are `matrix`, at some `points`.

    Attributes
    ----------
    mean_gradients : ndarray
        (x - x̄)ᵀβ̂: (points, dim).
    shares : ndarray
        Each point's m.
    """

    def __init__(self, regression: WordRegression, matrix: np.ndarray, points: Points) -> None:
        self.regression, self.word = regression, regression.word
        own = regression.pattern_shares
        self._matrix, self._mean = matrix, own @ matrix
        no_intercept = np.zeros((len(points.labels), 1))
        self._rows = np.hstack([points.rows(own) - self._mean, no_intercept])
        self.mean_gradients = self._rows @ regression.coefficients
        self._is_member, self.shares = points.members, (points.members @ own).clip(1e-9)

    @cached_property
    def estimate(self) -> np.ndarray:
        """(points, dim)."""
        return self.word.vector + self.moves(self.mean_gradients)

    @cached_property
    def weights(self) -> np.ndarray:
        """c, such that `mean_gradients` is Σᵢ cᵢ gᵢ."""
        return self.regression.weights(self._rows)

    def moves(self, mean_gradients: np.ndarray) -> np.ndarray:
        """Each point's S times its `mean_gradients`, (..., points, dim)."""
        moves = np.empty_like(mean_gradients)
        for share in set(self.shares):
            alike = mean_gradients[..., self.shares == share, :]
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
        identity = np.eye(len(word.vector))
        pulled = np.stack(
            [curvature.steps(identity, m) @ g for m, g in zip(self.shares, gradients)]
        )
        influence = np.vecdot((self.weights @ pulled)[word.patterns], regression.residuals)
        damping = np.vecdot(pulled @ curvature.precision, self.moves(self.mean_gradients))
        by_share = self._is_member.T @ (damping / self.shares**2)
        by_share -= (self._matrix - self._mean) @ regression.coefficients[:-1] @ pulled.sum(axis=0)
        return influence + word.shares * by_share[word.patterns]
