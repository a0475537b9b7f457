"""Least squares on scores whose errors are shared.

An estimate is Σᵢ cᵢ yᵢ. With r the residuals, the sandwich Σ_u (Σ_{i ∈ u} cᵢ rᵢ)² is its variance
over samples of the units u. A score is y = y* + e, where e comes from the vectors, so

    Var = sandwich(y) - E sandwich(e) + Var(Σᵢ cᵢ eᵢ).

The residuals already hold the part of e that differs between units, and the second term keeps it
from being counted twice. What the last term adds is the part that follows the covariates.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from pmemb.regression.design.unitchoice import Outcome
from pmemb.regression.leastsquares import MAX_LEVERAGE, LeastSquares, inflation
from pmemb.scoring.measured import MeasuredDocuments

N_PROBES = 32  # draws of the errors that are put through the regression
MOST_UNSEEN = 0.2  # of an estimate's variance, in units whose residuals the fit has used up


class Block(NamedTuple):
    """Some documents that are regressed on their own, such as one group's.

    `design` has a row for each of their `patterns`. An estimate is a row times the coefficients.
    """

    documents: np.ndarray
    patterns: np.ndarray
    design: np.ndarray
    rows: np.ndarray


class Sandwich(NamedTuple):
    """For each estimate: its sampling variance, its degrees of freedom, and its number of units.

    `parts` is (estimates, units), and gives their correlations.
    """

    variances: np.ndarray
    dof: np.ndarray
    n_units: np.ndarray
    parts: sparse.csr_array


@dataclass(frozen=True, eq=False)
class ScoreRegression:
    """The estimates of all the `blocks`, in order, under each document's survey weight."""

    measured: MeasuredDocuments
    survey_weights: np.ndarray
    blocks: list[Block]

    @property
    def estimates(self) -> np.ndarray:
        return self.weights @ self.measured.estimate

    @cached_property
    def weights(self) -> sparse.csr_array:
        """c: (estimates, documents)."""
        n_documents, rows = len(self.survey_weights), []
        for documents, fit, weights in self._each_estimate():
            stored = fit.shares * weights[fit.patterns, 0], documents, [0, len(documents)]
            rows.append(sparse.csr_array(stored, (1, n_documents)))
        return sparse.vstack(rows, "csr")

    def vector_errors(self) -> np.ndarray:
        """Σᵢ cᵢ eᵢ: (draws, estimates)."""
        return ((self.weights @ self.measured.shares) @ self.measured.weights.errors).T

    def token_variances(self) -> np.ndarray:
        return self.weights.power(2) @ self.measured.se_tokens**2

    def sandwich(self, units: np.ndarray) -> Sandwich:
        """The first two terms, with the residuals' loss of variance given back."""
        summaries, parts, shape = [], [], (1, units.max() + 1)
        for documents, fit, weights in self._each_estimate():
            present, clusters = np.unique(units[documents], return_inverse=True)
            fit = fit.by(clusters)
            sizes, leverage = fit.cluster_variances(weights), fit.leverage(weights)
            z = inflation(leverage)[:, None] * fit.parts(weights)[:, 0]
            squares = np.square(z).sum(axis=0)
            of_errors = squares[1:].mean() if self.measured.has_vector_error else 0
            is_unseen = sizes[leverage > MAX_LEVERAGE].sum() > MOST_UNSEEN * sizes.sum()
            n_units = 1 if is_unseen else np.count_nonzero(sizes > 1e-12 * sizes.max())
            dof = fit.degrees_of_freedom(weights)
            summaries.append((max(squares[0] - of_errors, 0), dof, n_units))
            parts.append(sparse.csr_array((z[:, 0], present, [0, len(z)]), shape))
        variances, dof, n_units = np.array(summaries).T
        return Sandwich(variances, dof, n_units, sparse.vstack(parts, "csr"))

    def _each_estimate(self) -> Iterator[tuple[np.ndarray, LeastSquares, np.ndarray]]:
        """Its documents, their regression, and its weights by pattern."""
        for block, fit in zip(self.blocks, self._fits):
            for row in block.rows:
                yield block.documents, fit, fit.weights(row[None])

    @cached_property
    def _fits(self) -> list[LeastSquares]:
        """Of the scores, and of some draws of their errors."""
        measured, errors = self.measured, self.measured.weights.errors
        probes = errors[:, :: max(errors.shape[1] // N_PROBES, 1)]
        # So few draws may be wider or narrower than all of them.
        spreads = [np.linalg.norm(each) / max(each.size, 1) ** 0.5 for each in (errors, probes)]
        probes = measured.shares @ (probes * np.float32(spreads[0] / (spreads[1] or 1)))
        centred = measured.estimate - measured.estimate.mean()
        outcomes, fits = np.column_stack([centred.astype(np.float32), probes]), []
        for documents, patterns, design, _ in self.blocks:
            _, sums, shares, variances = weighted(
                outcomes[documents], self.survey_weights[documents]
            )
            fits.append(LeastSquares(sums, shares, patterns, patterns, design, 0, variances))
        return fits


def weighted(scores: np.ndarray, survey_weights: np.ndarray) -> Outcome:
    """(documents, any) as an outcome. A survey weight makes a score count more, but no surer."""
    shares = survey_weights / survey_weights.sum()
    sums = (shares[:, None] * (scores - scores.mean(axis=0))).astype(np.float32)
    variances = None if np.ptp(shares) == 0 else shares**2 * len(shares)
    return Outcome(np.arange(len(shares)), sums, shares, variances)
