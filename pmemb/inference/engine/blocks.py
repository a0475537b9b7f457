"""The parts of the Hessian that belong to a few words, computed when they are asked for.

A cell with the logit s = ρ_w·α_v has the residual R = n⁺ - nσ(s) and the weight W = nσ(s)σ(-s).
With Λ_w a word's prior precision, the Hessian of minus the log-posterior then has

    a block for each word,                    B_w = Σ_v W_wv α_v α_vᵀ + Λ_w,
    a coupling for each word and context,     C_wv = W_wv α_v ρ_wᵀ - R_wv·I.

The likelihood never couples two words.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from pmemb.model.counts.cells import Cells
from pmemb.model.kernels import kernel_for
from pmemb.parallel import parallel_map, slices


class Functionals(NamedTuple):
    """Linear functions of α. Each is a (contexts, dim) matrix, kept as a few outer products."""

    left: np.ndarray  # (items, rank, contexts)
    right: np.ndarray  # (items, rank, dim)

    def plus_rows(self, contexts: np.ndarray, rows: np.ndarray) -> "Functionals":
        """Add to each item's matrix a row for one context."""
        chosen = contexts[:, None, None] == np.arange(self.left.shape[-1])
        right = np.hstack([self.right, rows[:, None]], dtype=self.left.dtype)
        return Functionals(np.hstack([self.left, chosen]), right)

    def dense(self, contexts: slice = slice(None)) -> np.ndarray:
        """(items, contexts × dim)."""
        return (self.left[..., contexts].swapaxes(1, 2) @ self.right).reshape(len(self.left), -1)

    def at(self, shifts: np.ndarray) -> np.ndarray:
        """The values (any, items) at `shifts` (any, contexts, dim), a cacheful at a time."""
        values = np.zeros((len(shifts), len(self.left)))
        for part in slices(shifts.shape[1], 128):
            matrices = self.dense(part).astype(np.float32, copy=False)
            values += shifts[:, part].reshape(len(shifts), -1) @ matrices.T
        return values

    def overlaps(self, alpha: np.ndarray) -> np.ndarray:
        """αᵀ times each matrix, (items, dim × dim): its dot product with S is the value at αS."""
        projected = self.left.reshape(-1, len(alpha)) @ alpha
        return Functionals(projected.reshape(self.right.shape), self.right).dense()


class WordBlocks:
    """B and C for the words of `cells`. With the cells transposed, it serves for contexts.

    `precision` is Λ: matrices that broadcast against (words, dim, dim), or a number for Λ = λI.
    """

    def __init__(
        self, cells: Cells, rho: np.ndarray, alpha: np.ndarray, precision: np.ndarray | float
    ) -> None:
        self.residuals, self.weights = kernel_for(cells).cell_terms(rho, alpha)
        dtype = self.weights.dtype
        self.rho, self.alpha = rho.astype(dtype, copy=False), alpha.astype(dtype, copy=False)
        self._precision = precision if np.ndim(precision) else precision * np.eye(alpha.shape[1])

    @cached_property
    def whiteners(self) -> np.ndarray:
        """For each word the triangular T with B⁻¹ = TᵀT, so that z @ T has covariance B⁻¹."""
        return inverse_root(self.likelihood_blocks() + self._precision)

    def solve(self, vectors: np.ndarray) -> np.ndarray:
        """B⁻¹ times (words, any, dim)."""
        return vectors @ self.whiteners.swapaxes(1, 2) @ self.whiteners

    def response(self, shifts: np.ndarray) -> np.ndarray:
        """The words' moves -B⁻¹C δα, (words, any, dim), for shifts (any, contexts, dim)."""
        forces = [
            self.residuals @ shift - (self.weights * (self.rho @ shift.T)) @ self.alpha
            for shift in shifts
        ]
        return self.solve(np.stack(forces, axis=1))

    def pull_back(self, rows: np.ndarray, gradients: np.ndarray) -> "Functionals":
        """The transpose of `response`: what functions of the words become as functions of α.

        `rows` is (items, slots) and `gradients` (items, slots, dim).
        """
        whiteners = self.whiteners[rows]
        solved = np.vecmat(np.matvec(whiteners, gradients), whiteners).astype(self.alpha.dtype)
        along = (solved.reshape(rows.size, -1) @ self.alpha.T).reshape(*rows.shape, -1)
        factors = np.concatenate([self.residuals[rows], -self.weights[rows] * along], axis=1)
        return Functionals(factors, np.concatenate([solved, self.rho[rows]], axis=1))

    def likelihood_blocks(self, triangles: np.ndarray | None = None) -> np.ndarray:
        """B - Λ: (words, dim, dim). α's `outer_triangles` may be given."""
        dim = self.alpha.shape[1]
        if triangles is not None:
            entries, lower = np.empty((dim, dim), int), np.tri(dim, dtype=bool)
            entries[lower] = entries.T[lower] = np.arange(len(triangles))
            return (self.weights @ triangles.T).take(entries, axis=1).astype(float)
        blocks = np.zeros((len(self.weights), dim, dim))
        for block, weights in zip(blocks, self.weights):
            alpha = self.alpha
            if (seen := weights > 0).mean() < 0.5:  # sparse negatives leave most cells empty
                alpha, weights = alpha[seen], weights[seen]
            for part in slices(len(alpha), 1024):  # in cache
                scaled = alpha[part] * np.sqrt(weights[part])[:, None]
                block += scaled.T @ scaled
        return blocks


def inverse_root(block: np.ndarray) -> np.ndarray:
    """The triangular T with B⁻¹ = TᵀT, for one block or a stack of them."""
    factors = np.linalg.cholesky(block)
    if block.ndim == 2:
        return lapack.dtrtri(factors, lower=True)[0]
    return np.stack([lapack.dtrtri(factor, lower=True)[0] for factor in factors])


def outer_triangles(alpha: np.ndarray) -> np.ndarray:
    """The lower triangle of each α_v α_vᵀ, row after row: (entries, contexts).

    Where every cell counts, all the B_w - Λ_w are one product of W with these. For many words, that
    takes half the time of a product for each.
    """
    dim, columns = alpha.shape[1], np.ascontiguousarray(alpha.T, np.float32)
    triangles = np.empty((dim * (dim + 1) // 2, len(alpha)), np.float32)
    for i in range(dim):
        np.multiply(columns[i], columns[: i + 1], out=triangles[i * (i + 1) // 2 :][: i + 1])
    return triangles


def diagonal_variances(
    cells: Cells,
    rho: np.ndarray,
    alpha: np.ndarray,
    precision: np.ndarray | float,
    alpha_variances: np.ndarray | None = None,
) -> np.ndarray:
    """Each entry's variance under the Hessian's diagonal alone: 1 / B_ii.

    `precision` is the diagonal of Λ, and broadcasts against `rho`. Given the variances of
    independent errors in α, it adds Var((C δα)_i) / B_ii².
    """
    precisions = np.broadcast_to(precision, rho.shape)

    def band(rows: slice) -> np.ndarray:
        residuals, weights = kernel_for(cells.take(rows)).cell_terms(rho[rows], alpha)
        diagonal = weights @ alpha**2 + precisions[rows]
        if alpha_variances is None:
            return 1 / diagonal
        # (C δα)_i = Σ_v W_v α_vi ρᵀδα_v - R_v δα_vi, a difference of two terms.
        through_weights = (weights**2 * (rho[rows] ** 2 @ alpha_variances.T)) @ alpha**2
        through_residuals = residuals**2 @ alpha_variances
        covariance = rho[rows] * ((weights * residuals) @ (alpha * alpha_variances))
        return 1 / diagonal + (through_weights + through_residuals - 2 * covariance) / diagonal**2

    return np.vstack([rho[:0], *parallel_map(band, slices(len(rho), 256))])
