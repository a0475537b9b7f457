"""The maps ρ → ρA, α → αA⁻ᵀ, which leave the likelihood unchanged.

Rotations leave the prior unchanged too, and are fixed by a triangle of anchor words. The rest
are stretches, which only the prior resists. Here `theta` stacks ρ on α: (2, words, dim).
"""

import numpy as np
from scipy import linalg


def choose_anchors(rho: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Well-observed words with unlike vectors, one for each dimension, by pivoted QR."""
    pivots = linalg.qr((rho * np.sqrt(weights)[:, None]).T, mode="r", pivoting=True)[1]
    return pivots[: rho.shape[1]].astype(np.int64)


def triangular_rotation(anchor_vectors: np.ndarray) -> np.ndarray:
    """The orthogonal Q that makes ``anchor_vectors @ Q`` lower triangular, diagonal positive."""
    q, r = np.linalg.qr(anchor_vectors.swapaxes(-1, -2))
    return q * np.where(np.diagonal(r, axis1=-2, axis2=-1) < 0, -1, 1)[..., None, :]


def procrustes(vectors: np.ndarray, target: np.ndarray) -> np.ndarray:
    """The orthogonal Q that brings ``vectors @ Q`` closest to `target`, for any leading axes."""
    left, _, right = np.linalg.svd(vectors.swapaxes(-1, -2) @ target)
    return left @ right


def principal_axes(theta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The eigenvalues, largest first, and eigenvectors of ρᵀρ + αᵀα."""
    stacked = theta.reshape(-1, theta.shape[-1])
    moments, axes = np.linalg.eigh(stacked.T @ stacked)
    return moments[::-1].clip(0), axes[:, ::-1]


def balancing_stretch(theta: np.ndarray, ridge: float) -> tuple[np.ndarray, np.ndarray]:
    """The symmetric A, and A⁻¹, that minimise |ρA|² + |αA⁻¹|² + ridge (|A|² + |A⁻¹|²).

    With P = ρᵀρ + ridge and Q = αᵀα + ridge, A² is the geometric mean of P⁻¹ and Q.
    """
    p, q = theta.swapaxes(1, 2) @ theta + ridge * np.eye(theta.shape[-1])
    root, inverse_root = _roots(p)
    return _roots(inverse_root @ _roots(root @ q @ root)[0] @ inverse_root)


class Symmetries:
    """The directions (ρA, -αAᵀ) at a balanced `theta`: A antisymmetric turns, symmetric stretches.

    In the principal axes they are orthogonal, one for each entry of A. The Hessian sends a
    rotation to zero, and a stretch to itself times twice the prior precision.
    """

    def __init__(self, theta: np.ndarray) -> None:
        moments, axes = principal_axes(theta.astype(float))
        self._theta, self._axes = theta, axes
        self._squared_lengths = np.add.outer(moments, moments) / 2 + 1e-9

    def remove(self, step: np.ndarray, stretches: bool = True) -> np.ndarray:
        """Project the rotations out of `step`, and unless told not to, the stretches."""
        (rho, alpha), axes = self._theta, self._axes
        overlap = axes.T @ (rho.T @ step[0] - step[1].T @ alpha) @ axes
        if not stretches:
            overlap = (overlap - overlap.T) / 2
        generator = axes @ (overlap / self._squared_lengths) @ axes.T
        return step - self._theta @ np.stack([generator, -generator.T], dtype=step.dtype)

    def stretches(self, noise: np.ndarray, precision: float) -> np.ndarray:
        """Posterior draws of the stretch S, from (draws, dim, dim) standard normals."""
        spreads = (2 * precision * self._squared_lengths) ** -0.5
        axes, halves = self._axes.astype(noise.dtype), (spreads / 2).astype(noise.dtype)
        return axes @ (halves * (noise + noise.swapaxes(1, 2))) @ axes.T


def _roots(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    values, vectors = np.linalg.eigh(matrix)
    roots = np.sqrt(values.clip(1e-15 * values[-1]))
    return vectors * roots @ vectors.T, vectors / roots @ vectors.T
