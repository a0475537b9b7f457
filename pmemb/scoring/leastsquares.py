"""Least squares on scores whose errors are shared.

An estimate is Σᵢ cᵢ yᵢ. With r the residuals, the sandwich Σ_u (Σ_{i ∈ u} cᵢ rᵢ)² is its variance
over samples of the units u. A score is y = y* + e, where e comes from the vectors, so

    Var = sandwich(y) - E sandwich(e) + Var(Σᵢ cᵢ eᵢ).

The residuals already hold the part of e that differs between units, and the second term keeps it
from being counted twice. What the last term adds is the part that follows the covariates.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from pmemb.corpus.units import effective_number
from pmemb.counts.windows import summing
from pmemb.engine.regression import MAX_LEVERAGE, inflation
from pmemb.posterior.noise import keyed_noise
from pmemb.scoring.measured import MeasuredDocuments

N_PROBES = 32  # draws of the errors, or of noise, that are put through the regression


class Sandwich(NamedTuple):
    """For each estimate: its sampling variance, its degrees of freedom, and its number of units.

    `parts` is (estimates, units), and gives their correlations.
    """

    variances: np.ndarray
    dof: np.ndarray
    n_units: np.ndarray
    parts: sparse.csr_array


@dataclass(frozen=True, eq=False)
class LeastSquares:
    """`design` is X, (documents, estimates), and `weights` is c = (XᵀX)⁻¹Xᵀ."""

    measured: MeasuredDocuments
    design: sparse.csr_array
    weights: sparse.csr_array

    @property
    def estimates(self) -> np.ndarray:
        return self.weights @ self.measured.estimate

    def vector_errors(self) -> np.ndarray:
        """Σᵢ cᵢ eᵢ: (draws, estimates)."""
        return ((self.weights @ self.measured.shares) @ self.measured.weights.errors).T

    def token_variances(self) -> np.ndarray:
        return self.weights.power(2) @ self.measured.se_tokens**2

    def sandwich(self, units: np.ndarray) -> Sandwich:
        """The first two terms, with the residuals' loss of variance given back."""
        variances, dof, n_units, parts = [], [], [], []
        for row in range(self.weights.shape[0]):
            stored = slice(*self.weights.indptr[row : row + 2])
            documents, c = self.weights.indices[stored], self.weights.data[stored]
            present, own = np.unique(units[documents], return_inverse=True)
            add = sparse.csr_array((c, (own, np.arange(len(c)))))
            # Under independent errors a unit's part has the variance Σ cᵢ², of which the fit
            # absorbs bᵀ(XᵀX)⁻¹b, for b = Σ cᵢ xᵢ.
            sizes, b = np.bincount(own, c**2), add @ self.design[documents]
            leverage = (b @ self._inverse * b).sum(axis=1) / (sizes + 1e-300)
            z = inflation(leverage)[:, None] * (add @ self._residuals[documents])
            squares = np.square(z).sum(axis=0)
            of_errors = squares[1:].mean() if self.measured.has_vector_error else 0
            variances.append(max(squares[0] - of_errors, 0))
            dof.append(effective_number(sizes) - leverage.sum())
            unseen = sizes[leverage > MAX_LEVERAGE].sum() > 0.2 * sizes.sum()
            n_units.append(1 if unseen else np.count_nonzero(sizes > 1e-12 * sizes.max()))
            parts.append(sparse.csr_array((z[:, 0], present, [0, len(z)]), (1, units.max() + 1)))
        return Sandwich(
            np.array(variances), np.array(dof), np.array(n_units), sparse.vstack(parts, "csr")
        )

    def design_effect(
        self, weights: np.ndarray, clusters: np.ndarray, base: np.ndarray
    ) -> tuple[float, float]:
        """The variance by `clusters` over that by `base` units, and the noise of that ratio.

        `weights` holds some rows c. Residuals understate a large cluster's error, so the ratio is
        set against that of noise.
        """
        noise = keyed_noise((base.max() + 1, N_PROBES), 6)[base] * self._residuals[:, :1]
        outcomes = np.hstack([self._residuals[:, :1], self._left_of(noise)])

        def variances(units: np.ndarray) -> np.ndarray:
            sums = (summing(units, c, units.max() + 1) @ outcomes for c in weights)
            return np.sum([np.square(z, dtype=float).sum(axis=0) for z in sums], axis=0) + 1e-300

        ratios = variances(clusters) / variances(base)
        ratios /= max(ratios[1:].mean(), 1 - MAX_LEVERAGE)
        return float(ratios[0]), float(ratios[1:].std())

    @cached_property
    def _inverse(self) -> sparse.csr_array:
        return self.weights @ self.weights.T  # c cᵀ = (XᵀX)⁻¹

    @cached_property
    def _residuals(self) -> np.ndarray:
        """(documents, 1 + probes): of the scores, and then of some draws of their errors."""
        measured, errors = self.measured, self.measured.weights.errors
        probes = errors[:, :: max(errors.shape[1] // N_PROBES, 1)]
        # So few draws may be wider or narrower than all of them.
        spreads = [np.linalg.norm(each) / max(each.size, 1) ** 0.5 for each in (errors, probes)]
        probes = measured.shares @ (probes * np.float32(spreads[0] / (spreads[1] or 1)))
        return np.hstack([self._left_of(measured.estimate[:, None]), self._left_of(probes)])

    def _left_of(self, outcomes: np.ndarray) -> np.ndarray:
        return (outcomes - self.design @ (self.weights @ outcomes)).astype(np.float32)
