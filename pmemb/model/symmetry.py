"""The maps ρ → ρA, α → αA⁻ᵀ, which leave the likelihood unchanged.

Rotations leave the default prior unchanged too, and are fixed by a triangle of anchor words.
The rest are stretches, which only the prior resists. Here `theta` stacks ρ on α: (2, words, dim).
"""

import numpy as np
import scipy


def choose_anchors(rho: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Well-observed words with unlike vectors, one for each dimension, by pivoted QR."""
    pivots = scipy.linalg.qr((rho * np.sqrt(weights)[:, None]).T, mode="r", pivoting=True)[1]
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


def balancing_stretch(p: np.ndarray, q: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The symmetric A, and A⁻¹, that minimise tr APA + tr A⁻¹QA⁻¹: |ρA|² + |αA⁻¹|² for P = ρᵀρ.

    A² is the geometric mean of P⁻¹ and Q.
    """
    root, inverse_root = _roots(p)
    return _roots(inverse_root @ _roots(root @ q @ root)[0] @ inverse_root)


class Symmetries:
    """The directions (ρA, -αAᵀ) at `theta`: an antisymmetric A rotates, a symmetric one stretches.

    Under the default prior, the Hessian at the mode sends a rotation to zero, and a stretch to
    itself times twice the prior precision.
    """

    def __init__(self, theta: np.ndarray) -> None:
        self._theta, exact = theta, theta.astype(float)
        moments, self._axes = principal_axes(exact)
        self._squared_lengths = np.add.outer(moments, moments) / 2 + 1e-9
        self._side_moments, self._side_axes = np.linalg.eigh(exact.swapaxes(1, 2) @ exact)

    def direction(self, generator: np.ndarray) -> np.ndarray:
        """(ρA, -αAᵀ) for A = `generator`."""
        return self._theta @ np.stack([generator, -generator.T], dtype=self._theta.dtype)

    def overlap(self, step: np.ndarray) -> np.ndarray:
        """The transpose of `direction`: ρᵀδρ - δαᵀα."""
        rho, alpha = self._theta
        return rho.T @ step[0] - step[1].T @ alpha

    def nearest(self, overlap: np.ndarray) -> np.ndarray:
        """The A whose direction is nearest a step: it solves ρᵀρ A + A αᵀα = `overlap`."""
        (left, right), moments = self._side_axes, self._side_moments.clip(0)
        return left @ (left.T @ overlap @ right / (np.add.outer(*moments) + 1e-9)) @ right.T

    def remove(self, step: np.ndarray) -> np.ndarray:
        """Project the rotations and the stretches out of `step`."""
        return step - self.direction(self.nearest(self.overlap(step)))

    def remove_rotations(self, step: np.ndarray) -> np.ndarray:
        """Project only the rotations out of `step`."""
        overlap = self._axes.T @ self.overlap(step) @ self._axes
        generator = (overlap - overlap.T) / 2 / self._squared_lengths
        return step - self.direction(self._axes @ generator @ self._axes.T)

    def stretches(self, noise: np.ndarray, curvature: float) -> np.ndarray:
        """Draws of the stretch S, from standard normals (..., dim, dim) in the principal axes.

        `curvature` is the Hessian's along a stretch of unit length.
        """
        axes = self._axes.astype(noise.dtype)
        return axes @ self._symmetric(noise, curvature) @ axes.T

    def stretches_transposed(self, gradient: np.ndarray, curvature: float) -> np.ndarray:
        """The transpose of the linear map `stretches`."""
        return self._symmetric(self._axes.T @ gradient @ self._axes, curvature)

    def _symmetric(self, matrix: np.ndarray, curvature: float) -> np.ndarray:
        sd = ((curvature * self._squared_lengths) ** -0.5).astype(matrix.dtype)
        return sd / 2 * (matrix + matrix.swapaxes(-1, -2))


def _roots(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    values, vectors = np.linalg.eigh(matrix)
    roots = np.sqrt(values.clip(1e-15 * values[-1]))
    return vectors * roots @ vectors.T, vectors / roots @ vectors.T
