"""A test of whether independent units all push the same way."""

import numpy as np
import pandas as pd
from scipy import special

LEAST_SKEWNESS = 0.01  # a chi-square cannot lean left, and a right lean errs on the safe side
DISCOVERY = 0.1  # the q under which a ranking says how a word differs


def sign_flip_p(parts: np.ndarray, inflation: np.ndarray) -> float:
    """The p-value of T = |Σ_u parts_u|², if each unit's part could as well have the other sign.

    This is the sign-flipping score test of Hemerik, Goeman and Finos (2020). Units may differ in
    size and in variance. No signs are drawn: with G the parts' dot products, and G₀ that matrix
    without its diagonal, T has over all signs the cumulants tr G, 2 tr G₀² and 8 tr G₀³, and a
    shifted chi-square matches those three. `inflation` scales each part up from a residual.
    """
    products = parts @ parts.T
    observed = products.sum()
    products *= np.outer(inflation, inflation)
    mean = products.trace()
    np.fill_diagonal(products, 0)
    variance = 2 * np.square(products).sum()
    if not variance > 0:
        return 1.0
    skewness = 8 * np.vdot(products @ products, products) / variance**1.5
    dof = 8 / max(skewness, LEAST_SKEWNESS) ** 2
    chi2 = dof + (observed - mean) * np.sqrt(2 * dof / variance)
    least = 2.0 ** (1 - len(parts))  # no pattern of signs is rarer
    return float(max(special.chdtrc(dof, max(chi2, 0)), least))


def with_q(frame: pd.DataFrame) -> pd.DataFrame:
    """Add ``q``, the Benjamini-Hochberg value of ``p``, and sort the rows.

    Discoveries come first, by ``effect``. By ``p`` the commonest words would lead, however little
    they differ; by ``effect`` alone, the noisiest.
    """
    from scipy import stats  # slow to import

    frame = frame.assign(q=np.nan)
    if (tested := frame["p"].notna()).any():
        frame.loc[tested, "q"] = stats.false_discovery_control(frame["p"][tested])
    return frame.iloc[np.lexsort([frame["p"], -frame["effect"].where(frame["q"] < DISCOVERY)])]
