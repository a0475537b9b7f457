"""The interval of a squared distance from which its noise has been taken."""

import numpy as np
from scipy import special

PROB = 0.9


def margin(
    along: np.ndarray | float, by_chance: np.ndarray | float, n_units: np.ndarray | float
) -> np.ndarray:
    """Half the width of the interval for |μ|², when that is estimated by |μ + e|² - E|e|².

    The estimate has the variance V₁ + V₂, with V₁ = Var 2μᵀe and V₂ = Var |e|². `by_chance` is V₂.
    `along` is V₁ with μ + e in place of μ, which has the expectation V₁ + 2 V₂.
    """
    variance = np.maximum(along - 2 * by_chance, 0) + by_chance
    return special.stdtrit(np.maximum(n_units - 1, 1), (1 + PROB) / 2) * np.sqrt(variance)
