"""A cheap approximation of each word's Hessian block."""

from collections.abc import Callable

import numpy as np


class SharedCurvature:
    """Approximates word w's block by i_w M + λ_w I, with one matrix M for all words.

    i_w is the word's `information` and λ_w its prior precision. M is the weighted second moment
    of the vectors on the other side, so one eigendecomposition inverts every block.
    """

    def __init__(self, others: np.ndarray, weights: np.ndarray) -> None:
        weighted = others * np.sqrt(weights / weights.sum()).astype(others.dtype)[:, None]
        moments, self.axes = np.linalg.eigh(weighted.T @ weighted)
        self.moments = moments.clip(0)

    def solver(
        self, informations: np.ndarray, precision: np.ndarray | float
    ) -> Callable[[np.ndarray], np.ndarray]:
        """A function that applies these words' inverse blocks, a row each.

        `precision` is the prior's along each of `axes`, and broadcasts against (words, dim).
        """
        blocks = self.blocks(informations, precision)
        return lambda gradient: (gradient @ self.axes / blocks) @ self.axes.T

    def blocks(self, informations: np.ndarray, precision: np.ndarray | float) -> np.ndarray:
        """These words' blocks along `axes`, where they are diagonal."""
        dtype = self.axes.dtype
        return informations.astype(dtype)[..., None] * self.moments + np.asarray(precision, dtype)

    def stiffened_solver(
        self, informations: np.ndarray, precision: np.ndarray, excess: np.ndarray
    ) -> Callable[[np.ndarray], np.ndarray]:
        """`solver`, where single entries have an `excess` of precision, (words, dim).

        Each entry is rescaled so that its variance v becomes 1 / (1/v + excess).
        """
        variances = 1 / (informations[:, None] * self.moments + precision) @ self.axes.T**2
        scales, solve = (1 + variances * excess) ** -0.5, self.solver(informations, precision)
        return lambda gradient: scales * solve(scales * gradient)
