"""One word's coefficients in a regression: their posterior mode, and their sampling errors.

The word's vector in a document with the design row x is ρ + (x - x̄)ᵀ diag(scales) B. Here x̄ is
the mean row over the word's windows, ρ has the word's own prior, and B is standard Normal.

By `Scores`, the Hessian in B is about F ⊗ H + I, with F the scaled rows' second moment. Along the
eigenvectors of F and H that is diagonal, and centring uncouples ρ. So it preconditions the search
for the exact mode, and turns scores into errors, at the cost of two small eigendecompositions.
"""

from typing import NamedTuple

import numpy as np

from pmemb.counts.cells import Cells, RankOne
from pmemb.counts.windows import summing
from pmemb.likelihood.kernels import kernel_for
from pmemb.optimize.lbfgs import minimize
from pmemb.variation.scores import Scores, inflation, parts_of, scores_at
from pmemb.variation.text import Text, Uses

TOLERANCE, MAX_STEPS = 0.02, 200  # posterior standard deviations; evaluations


class Coefficients(NamedTuple):
    """A word's `values`, (..., 1 + columns, dim): ρ, then a β for each column of the design."""

    mean_row: np.ndarray
    values: np.ndarray

    def with_intercept(self, rows: np.ndarray) -> np.ndarray:
        """What multiplies `values` to give the vectors at these design rows."""
        return np.column_stack([np.ones(len(rows)), rows - self.mean_row])


class WordRegression:
    """The problem for one word. `rows` is the design by cell, and `cells` each document's."""

    def __init__(
        self, text: Text, uses: Uses, rows: np.ndarray, cells: np.ndarray, scales: np.ndarray
    ) -> None:
        self._uses, self._word = uses, Scores.of(text, uses)
        self._alpha = text.shared.context_vectors.astype(np.float32, copy=False)
        self._prior = text.shared.word_prior.take(np.array([uses.word]))
        present, self._cells = np.unique(cells[uses.documents], return_inverse=True)
        shares = np.bincount(self._cells, self._word.shares)
        self.mean_row = shares @ rows[present]

        # Turn B so that F is diagonal. Its prior is the same in any orthogonal basis.
        scaled = (rows[present] - self.mean_row) * scales
        f, turn = np.linalg.eigh(scaled.T * shares @ scaled)
        self._rows = np.column_stack([np.ones(len(present)), scaled @ turn])
        self._to_design = np.eye(1 + len(scales))
        self._to_design[1:, 1:] = scales[:, None] * turn
        self._h, self._axes = np.linalg.eigh(self._word.information)
        self._variances = 1 / (np.outer(f.clip(0), self._h.clip(0)) + 1)
        self._pooled_covariance = self._word.covariance()
        self._mode, self.converged = self._find_mode()

    def mode(self) -> Coefficients:
        return Coefficients(self.mean_row, self._to_design @ self._mode)

    def errors(self, weights: np.ndarray) -> Coefficients:
        """The mode's first-order change under each row of `weights`, (resamples, clusters)."""
        word, rows = self._word, self._rows[self._cells]
        gradients = word.products_by_cluster(rows, self._residuals())
        moves = self._to_design @ self._solve(gradients, self._inflation(rows))
        errors = np.tensordot(weights[:, word.present] - 1, moves.astype(np.float32), 1)
        return Coefficients(self.mean_row, errors)

    def influence(self, row: np.ndarray, gradient: np.ndarray) -> np.ndarray:
        """Each document's part in a value with this gradient in the vector at the design `row`."""
        place = np.append(1, row - self.mean_row) @ self._to_design
        direction = self._solve(np.outer(place, gradient))
        return np.vecdot(self._rows[self._cells] @ direction, self._residuals())

    def _find_mode(self) -> tuple[np.ndarray, bool]:
        kernel = kernel_for(by_cell(self._uses.counts, self._cells))
        start = np.zeros((self._rows.shape[1], len(self._h)))
        start[0] = self._word.vector

        def objective(flat: np.ndarray, _: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            theta = flat.reshape(start.shape)
            rho, b = theta[:1], theta[1:]
            values, by_vector, _ = kernel.gradient(self._rows @ theta, self._alpha, rows_only=True)
            penalty, by_rho = self._prior.penalty(rho)
            gradient = np.vstack([by_rho, b]) - self._rows.T @ by_vector
            return penalty + np.square(b).sum() / 2 - values.sum(), gradient.reshape(1, -1)

        def precondition(flat: np.ndarray) -> np.ndarray:
            return self._solve(flat.reshape(start.shape)).reshape(1, -1)

        steps = range(MAX_STEPS)
        found = minimize(objective, lambda *_: precondition, start.reshape(1, -1), TOLERANCE, steps)
        return found.x.reshape(start.shape), bool(found.error[0] <= TOLERANCE)

    def _solve(self, gradients: np.ndarray, factors: np.ndarray | None = None) -> np.ndarray:
        """The inverse Hessian times (..., 1 + columns, dim), first scaled along H's axes."""
        turned = gradients @ self._axes
        if factors is not None:
            turned = turned * factors
        for_rho = turned[..., :1, :] @ self._axes.T @ self._pooled_covariance
        for_b = turned[..., 1:, :] * self._variances @ self._axes.T
        return np.concatenate([for_rho, for_b], axis=-2)

    def _residuals(self) -> np.ndarray:
        """Each document's score at the mode, less its share of what the prior on ρ balances."""
        scores = scores_at(self._uses.counts, self._rows @ self._mode, self._cells, self._alpha)
        return scores - np.outer(self._word.shares, scores.sum(axis=0))

    def _inflation(self, rows: np.ndarray) -> np.ndarray:
        """(clusters, 1 + columns, dim), from the leverages Σ_l F_kl² h / (f_l h + 1) / F_kk."""
        moments = self._word.products_by_cluster(rows, self._word.shares[:, None] * rows)
        taken = np.vstack([np.ones(len(self._h)), self._variances * self._h])
        return inflation(moments.diagonal(axis1=1, axis2=2)[..., None], moments**2 @ taken)


def by_cell(counts: Cells, cells: np.ndarray) -> Cells:
    """Add up the rows of `counts` that share a cell."""
    positive, negative = parts_of(counts)
    add = summing(cells, np.ones(len(cells)), cells.max() + 1)
    sums = add @ positive
    sums.sort_indices()
    return Cells(sums, RankOne(add @ negative.rows, negative.columns))
