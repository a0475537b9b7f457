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
import xarray as xr
from scipy import sparse

from pmemb.errors import require_memory
from pmemb.queries.posterior import keyed_noise, student_widths
from pmemb.queries.results import SAMPLE_DIMS
from pmemb.regression.design.points import MIN_UNITS, Unit
from pmemb.regression.design.unitchoice import Outcome
from pmemb.regression.leastsquares import MAX_LEVERAGE, LeastSquares, inflation
from pmemb.scoring.measured import MeasuredDocuments

N_PROBES = 32  # draws of the errors that are put through the regression
NOISE_KEY = 8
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
    """An estimate's sampling variance. Its `parts`, one for each unit, give its correlations."""

    variance: float
    dof: float
    n_units: int
    parts: sparse.csr_array


@dataclass(frozen=True, eq=False)
class ScoreRegression:
    """The estimates of all the `blocks`, in order, under each document's survey weight."""

    measured: MeasuredDocuments
    survey_weights: np.ndarray
    blocks: list[Block]

    def summary(
        self, units: list[Unit], dim: str, seed: int, is_thin: np.ndarray | bool = False
    ) -> xr.Dataset:
        """The estimates along `dim`, each with its own unit.

        Their draws hold the vectors' errors, plus Student errors of sampling. An estimate with too
        few units, or that the caller knows `is_thin`, has only its tokens' error in place of those.
        """
        measured, n_draws = self.measured, int(np.prod(self.measured.weights.shape))
        require_memory(
            40.0 * n_draws * len(units),
            f"Holding {n_draws:,} draws of {len(units):,} estimates",
            "Fit with fewer draws, or ask for fewer groups.",
        )
        codes = {unit.name: unit.codes for unit in units}
        sandwiches = {name: list(self._sandwiches(codes[name])) for name in codes}
        own = [sandwiches[unit.name][row] for row, unit in enumerate(units)]
        variances, dof, n_units = np.array([each[:3] for each in own]).T
        few = (n_units < MIN_UNITS) | is_thin

        c = self._document_weights()
        of_tokens = c.power(2) @ measured.se_tokens**2
        # Documents that all score the same, as where none has a counted word, show no spread.
        variances = np.where(few | (variances < 1e-6 * of_tokens), of_tokens, variances)
        parts = sparse.vstack([each.parts for each in sandwiches[main_unit(units).name]], "csr")
        errors = _correlated(parts, few, n_draws, seed) * np.sqrt(variances)
        errors[:, ~few] *= student_widths(dof[~few].clip(2), n_draws, seed + 1)
        se_vectors = np.full(len(units), measured.absent_vector_error)
        if measured.has_vector_error:
            of_vectors = ((c @ measured.shares) @ measured.weights.errors).T  # Σᵢ cᵢ eᵢ
            errors, se_vectors = errors + of_vectors, of_vectors.std(axis=0, ddof=1)

        estimates = c @ measured.estimate
        draws = (estimates + errors).reshape(*measured.weights.shape, -1)
        return xr.Dataset(
            {
                "estimate": (dim, estimates),
                "draws": ((*SAMPLE_DIMS, dim), draws),
                "se_vectors": (dim, se_vectors),
                "units": (dim, n_units.astype(int)),
                "few_units": (dim, few),
            }
        )

    def _document_weights(self) -> sparse.csr_array:
        """c: (estimates, documents)."""
        rows = [
            _sparse_row(fit.shares * weights[fit.patterns, 0], documents, len(self.survey_weights))
            for documents, fit, weights in self._each_estimate()
        ]
        return sparse.vstack(rows, "csr")

    def _sandwiches(self, units: np.ndarray) -> Iterator[Sandwich]:
        """The first two terms of each estimate, with the residuals' loss of variance given back."""
        for documents, fit, weights in self._each_estimate():
            present, clusters = np.unique(units[documents], return_inverse=True)
            fit = fit.by(clusters)
            sizes, leverage = fit.cluster_variances(weights), fit.leverage(weights)
            parts = inflation(leverage)[:, None] * fit.parts(weights)[:, 0]
            squares = np.square(parts).sum(axis=0)  # of the scores, and then of each probe
            of_errors = squares[1:].mean() if self.measured.has_vector_error else 0
            is_unseen = sizes[leverage > MAX_LEVERAGE].sum() > MOST_UNSEEN * sizes.sum()
            yield Sandwich(
                variance=max(squares[0] - of_errors, 0),
                dof=fit.degrees_of_freedom(weights),
                n_units=1 if is_unseen else int(np.count_nonzero(sizes > 1e-12 * sizes.max())),
                parts=_sparse_row(parts[:, 0], present, units.max() + 1),
            )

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


def main_unit(units: list[Unit]) -> Unit:
    """The one that matters most to the errors."""
    return max(units, key=lambda unit: unit.effect)


def _sparse_row(values: np.ndarray, columns: np.ndarray, width: int) -> sparse.csr_array:
    return sparse.csr_array((values, columns, [0, len(values)]), (1, width))


def _correlated(parts: sparse.csr_array, alone: np.ndarray, n_draws: int, seed: int) -> np.ndarray:
    """Standard Normal draws with the correlations of these parts, but for the estimates `alone`."""
    covariance = (parts @ parts.T).toarray()
    tied = ~alone & (covariance.diagonal() > 0)
    scales = tied / np.sqrt(covariance.diagonal().clip(1e-300))
    variances, axes = np.linalg.eigh(scales[:, None] * covariance * scales + np.diag(~tied))
    root = axes * np.sqrt(variances.clip(0)) @ axes.T
    return keyed_noise((n_draws, len(axes)), seed, NOISE_KEY) @ root
