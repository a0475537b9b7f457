"""From the clusters' parts in a word's change to its test, and to its size net of noise.

Each cluster u pulls the word's vector some way, by its part z_u, and the change is Σ_u z_u. Where
nothing changes, the parts of different clusters are unrelated. So all the evidence lies in their
products G_uv = z_u · z_v for u ≠ v. `differences`, `changes` and `drift` all read it from there.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from pmemb.regression.estimator.wordregression import WordVectors
from pmemb.regression.leastsquares import dense, inflation

PROB = 0.9
LEAST_SKEWNESS = 0.01  # a chi-square cannot lean left, and a right lean errs on the safe side
MOST_LOST = 0.5  # of a change to its clusters' own squares, which is the share with two clusters


class Parts(NamedTuple):
    """A change along one or several orthonormal shapes, by cluster.

    Attributes
    ----------
    values : ndarray
        z: (clusters, shapes, dim), from the residuals of the model without the change.
    inflation : ndarray
        Each cluster's factor, which scales its part up from a residual.
    shares : ndarray
        L: (clusters, shapes, shapes). Of a true change μ, cluster u holds L_u μ.
    """

    values: np.ndarray
    inflation: np.ndarray
    shares: np.ndarray


class Distance(NamedTuple):
    """One minus the cosine between the vectors c + s and c - s, net of noise.

    It is held as t = |s|² / |c|², the squared tangent of half their angle, whose error is the more
    nearly symmetric.

    Attributes
    ----------
    tangent : float
        The estimate of t.
    margin : float
        Half the width of its 90% interval.
    influence : ndarray
        Each cluster's part in its error, with `dof` degrees of freedom in all.
    """

    tangent: float
    margin: float
    influence: np.ndarray
    dof: float


def cosine_distance(tangent: np.ndarray) -> np.ndarray:
    """1 - cos θ = 2t / (1 + t), for t = tan²(θ / 2). An estimate under zero stays so."""
    return 2 * tangent / (1 + abs(tangent))


def squared_tangent(vectors: np.ndarray) -> np.ndarray:
    """tan²(θ / 2) = (1 - cos θ) / (1 + cos θ), for two vectors: (..., 2, dim)."""
    lengths = np.linalg.norm(vectors, axis=-1).prod(axis=-1)
    product = np.vecdot(vectors[..., 0, :], vectors[..., 1, :])
    return (lengths - product).clip(0) / (lengths + product + 1e-12)


def sign_flip_p(parts: Parts) -> float:
    """The p-value of T = |Σ_u z_u|², if each cluster's part could as well have the other sign.

    This is the sign-flipping score test of Hemerik, Goeman and Finos (2020). Clusters may differ in
    size and in variance. No signs are drawn: with G₀ the matrix G without its diagonal, T has over
    all signs the cumulants tr G, 2 tr G₀² and 8 tr G₀³, and a shifted chi-square matches those.
    """
    values = parts.values.reshape(len(parts.values), -1)
    products = (values @ values.T).astype(float)
    observed = products.sum()
    products *= np.outer(parts.inflation, parts.inflation)
    mean = products.trace()
    np.fill_diagonal(products, 0)
    variance = 2 * np.vdot(products, products)
    if not variance > 0:
        return 1.0
    skewness = 8 * np.vdot(products @ products, products) / variance**1.5
    dof = 8 / max(skewness, LEAST_SKEWNESS) ** 2
    chi2 = dof + (observed - mean) * np.sqrt(2 * dof / variance)
    return float(special.chdtrc(dof, max(chi2, 0)))


def least_p(n_units: np.ndarray | int) -> np.ndarray:
    """2¹⁻ⁿ: the chance that n signs all agree, than which no outcome is rarer."""
    return 2.0 ** (1 - np.minimum(n_units, 1000))


def distance(parts: Parts, centre: np.ndarray) -> Distance:
    """Given the clusters' parts in the move s, and the vector c that it starts from.

    Noise adds each part's own square to |s|², so those are taken off. What is left is a
    U-statistic, the sum of G_uv over different clusters, in which G_uv has a mean in proportion to
    tr L_u L_v. The rows' sums of what that mean leaves give the jackknife's variance, and its
    squares that of chance alone.
    """
    length = max(np.linalg.norm(centre), 1e-9)
    along = (centre / length).astype(parts.values.dtype)
    moves = (parts.values - (parts.values @ along)[..., None] * along) / length  # a cosine's view
    values, shares = moves.reshape(len(moves), -1), parts.shares.reshape(len(moves), -1)
    products, expected = (values @ values.T).astype(float), shares @ shares.T
    excess = products.sum() - parts.inflation**2 @ products.diagonal()

    # A cluster's own square held some of the change too: the share |L_u s|² / |s|².
    whole = moves.sum(axis=0)
    own = np.vecdot(parts.shares @ (whole @ whole.T), parts.shares).sum(axis=1)
    kept = 1 - min(parts.inflation**2 @ own / (np.vdot(whole, whole) + 1e-30), MOST_LOST)

    for matrix in (products, expected):
        np.fill_diagonal(matrix, 0)
    expected /= expected.sum() + 1e-300
    n_clusters = 1 / (np.square(expected.sum(axis=1)).sum() + 1e-9)
    scale = np.outer(parts.inflation, parts.inflation)
    left = scale * (products - products.sum() * expected)
    influence = 2 * left.sum(axis=1)
    jackknife = margin(influence @ influence, 2 * np.vdot(left, left), n_clusters)
    # Where a few pairs make up the sum, little is left. So the margin is at least that of a word
    # that does not change, whose products have no mean to take off.
    of_chance = margin(0, 2 * np.square(scale * products).sum(), n_clusters)
    reach = max(jackknife, of_chance)
    return Distance(excess / kept, reach / kept, influence / kept, n_clusters - 1)


def margin(along: float, by_chance: float, n_clusters: float) -> float:
    """Half the width of the interval for |μ|², when that is estimated by |μ + e|² - E|e|².

    The estimate has the variance V₁ + V₂, with V₁ = Var 2μᵀe and V₂ = Var |e|². `by_chance` is V₂.
    `along` is V₁ with μ + e in place of μ, which has the expectation V₁ + 2 V₂.
    """
    variance = np.maximum(along - 2 * by_chance, 0) + by_chance
    return special.stdtrit(max(n_clusters - 1, 1), (1 + PROB) / 2) * np.sqrt(variance)


class Comparison(NamedTuple):
    """A contrast Σ_p weight_p ρ(x_p) for one word, and what noise alone would give.

    Vectors are (points, dim).

    Attributes
    ----------
    estimate : ndarray
    null : ndarray
        The estimate, had the contrast of the mean gradients been zero.
    equal : ndarray
        The same, had all the points been of one size, and so shrunk alike.
    errors : ndarray
        (replicates, points, dim), from flipping the signs of the clusters' errors.
    dof : float
        The degrees of freedom of those errors.
    """

    estimate: np.ndarray
    null: np.ndarray
    equal: np.ndarray
    errors: np.ndarray
    dof: float = np.nan


def compare(vectors: WordVectors, weights: np.ndarray, signs: np.ndarray) -> Comparison:
    """`weights` has one for each point, and `signs` is (replicates, clusters)."""
    # Given that the contrast is zero, each point loses its regression on the contrast.
    covariances = vectors.regression.pattern_shares * (vectors.weights @ weights) @ vectors.weights
    slopes = covariances / (covariances @ weights + 1e-300)
    null_gradients = vectors.mean_gradients - np.outer(slopes, weights @ vectors.mean_gradients)
    null = vectors.word.vector + vectors.moves(null_gradients)
    equal = vectors.word.vector + vectors.word.curvature.steps(null_gradients, vectors.shares.min())
    return Comparison(vectors.estimate, null, equal, vectors.errors(signs, weights))


def contrast_parts(vectors: WordVectors, weights: np.ndarray, as_moves: bool) -> Parts:
    """The clusters' parts in the contrast of the moves, or else of the whitened mean gradients."""
    regression, used = vectors.regression, weights != 0
    contrast = vectors.weights[:, used] @ weights[used, None]
    variances = regression.cluster_variances(contrast)
    loadings = dense(regression.loadings(contrast))
    shares = variances / variances.sum()
    # If nothing differs, the fitted difference is noise too, so each cluster takes back its share
    # of it. The parts then add up to the whole difference.
    if as_moves:
        errors = np.zeros((len(shares), len(vectors.word.vector)))
        for share in set(vectors.shares[used]):
            alike = used & (vectors.shares == share)
            parts = regression.parts(vectors.weights[:, alike] @ weights[alike, None])[:, 0]
            errors += vectors.word.curvature.steps(parts, share)
        whole = weights @ vectors.estimate
    else:
        errors = regression.parts(contrast)[:, 0] @ vectors.word.curvature.whitener
        whole = weights @ vectors.mean_gradients @ vectors.word.curvature.whitener
    parts = errors + np.outer(shares, whole - errors.sum(axis=0))
    absorbed = regression.absorbed(loadings - np.outer(shares, loadings.sum(axis=0)), loadings)
    return Parts(parts[:, None], inflation(absorbed / variances), shares[:, None, None])
