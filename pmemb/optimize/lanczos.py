"""Lanczos's method, for a symmetric matrix that is known only by its products.

SciPy's solvers do not suit a Hessian with flat directions. `cg` follows a curvature of 10⁻⁶, or a
negative one, to a step a hundred times too long, and `minres` stops 25 to 75% off the solution;
both report success. `eigsh` gives nothing until it converges, after 60 products where 4 serve.
"""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
from scipy import linalg

type Product = Callable[[np.ndarray], np.ndarray]


class Krylov(NamedTuple):
    """The matrix within the span of `basis`: its eigenvalues, ascending, and eigenvectors."""

    basis: list[np.ndarray]
    curvatures: np.ndarray
    axes: np.ndarray
    residual: float


def lanczos(product: Product, start: np.ndarray) -> Iterator[Krylov]:
    """Grow the Krylov subspace of `start` by one product at a time."""
    basis, diagonal, off_diagonal = [start / np.linalg.norm(start)], [], list[float]()
    while True:
        following = product(basis[-1])
        diagonal.append(float(np.vdot(following, basis[-1])))
        for earlier in reversed(basis):
            following -= np.vdot(following, earlier) * earlier
        residual = float(np.linalg.norm(following))
        curvatures, axes = linalg.eigh_tridiagonal(diagonal, off_diagonal)
        yield Krylov(basis, curvatures, axes, residual)
        if len(basis) == start.size or residual == 0:
            return
        basis.append(following / residual)
        off_diagonal.append(residual)


def extreme_curvatures(product: Product, start: np.ndarray, n_steps: int) -> tuple[float, float]:
    """The least and greatest eigenvalues found in `n_steps`. The true ones lie outside them."""
    *_, last = islice(lanczos(product, start), n_steps)
    return float(last.curvatures[0]), float(last.curvatures[-1])


def lanczos_solve(
    product: Product, target: np.ndarray, tolerance: float
) -> tuple[np.ndarray, float]:
    """Solve a symmetric system with a unit diagonal, as conjugate gradients would.

    Nearly tied dimensions leave nearly flat directions, which can curve downwards when the mode
    is not exact. Conjugate gradients would break down. Here a curvature under the size of the
    most negative one is raised to that size, which is how well any of them is known. The least
    curvature is returned beside the solution.
    """
    length = np.linalg.norm(target)
    if length == 0:
        return target, 1.0
    for basis, curvatures, axes, residual in lanczos(product, target):  # noqa: B007
        weights = axes @ (axes[0] / np.maximum(curvatures, max(-curvatures[0], 1e-9)))
        if residual * abs(weights[-1]) < tolerance:
            break
    solution = sum(length * weight * vector for weight, vector in zip(weights, basis))
    return np.asarray(solution), float(curvatures[0])
