"""Random numbers that depend on a key alone, so that separate queries share their draws."""

import numpy as np
from scipy import special


def keyed_noise(shape: tuple[int, ...], *key: int) -> np.ndarray:
    """Standard normals."""
    return np.random.Generator(np.random.SFC64([len(key), *key])).standard_normal(shape, np.float32)


def student_widths(dof: np.ndarray, n_draws: int, key: int) -> np.ndarray:
    """√(ν / χ²), which turns Normal draws into Student's: (draws, *`dof`'s shape).

    All items share each draw's quantile of χ².
    """
    levels, which = np.unique(np.round(dof, 1), return_inverse=True)
    chi2 = special.chdtri(levels, (np.arange(n_draws)[:, None] + 0.5) / n_draws)
    widths = np.sqrt(levels / chi2[np.random.default_rng(key).permutation(n_draws)])
    return widths[:, which.reshape(np.shape(dof))]
