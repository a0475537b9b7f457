"""How far a word has moved from its own vector at a starting point."""

import numpy as np
import xarray as xr

from pmemb.inference.engine.resampling import MAX_CLUSTERS
from pmemb.queries.noise import keyed_noise, student_widths
from pmemb.queries.results import SAMPLE_DIMS
from pmemb.regression.answers.levels import Levels
from pmemb.regression.answers.varying import join_reasons
from pmemb.regression.design.points import Points
from pmemb.regression.estimator import parts
from pmemb.regression.estimator.comparison import contrast_parts
from pmemb.regression.estimator.wordregression import WordScores


def drift(curves: Levels, points: Points, words: np.ndarray) -> xr.Dataset:
    """See `Regression.drift`. The `points` are the start, and then those of the `curves`.

    The true distance is not negative. Moving an estimate or a bound up to zero therefore brings it
    nearer the truth, and an interval that held the truth still does.
    """
    estimator, n_points = curves.estimator, len(points.labels) - 1
    settings, reasons = estimator.settings, points.reasons(words)
    masked = np.frompyfunc(lambda *why: join_reasons(np.array(why)), 2, 1)(reasons[1:], reasons[0])
    curves.require_memory(settings.n_draws / len(curves.context_vectors.T), len(words))
    # One set of the clusters' errors serves all points and words, so that the draws are joint.
    noise = keyed_noise((settings.n_draws, MAX_CLUSTERS), settings.seed, 9)

    def of_word(word: WordScores) -> np.ndarray:
        """(2 + draws, points): the tangents as they are and net of noise, and then the draws."""
        vectors, columns = estimator.vectors(word, estimator.word_scales(word), points), []
        for point in range(1, n_points + 1):
            half_gap, ends = np.zeros(n_points + 1), vectors.estimate[[0, point]]
            half_gap[[0, point]] = -0.5, 0.5
            moves = contrast_parts(vectors, half_gap, as_moves=True)
            tangent, _, influence, dof = parts.distance(moves, ends.mean(axis=0))
            errors = noise[:, vectors.regression.present] @ influence
            errors *= student_widths(np.array(max(dof, 2)), settings.n_draws, settings.seed)
            # A distance is quadratic in the vectors, so it is its root that has a symmetric error.
            observed = float(parts.squared_tangent(ends))
            root = np.sqrt(max(observed, tangent) + 1e-30)
            roots = (root + errors / (2 * root)).clip(0)
            columns.append([observed, tangent, *(tangent + roots**2 - root**2)])
        return np.array(columns).T

    usable = np.flatnonzero(reasons[0] == "")
    tangents = np.full((2 + settings.n_draws, n_points, len(words)), np.nan)
    for column, found in zip(usable, estimator.map_words(of_word, words[usable], "Fitting words")):
        tangents[..., column] = np.where(masked[:, column] == "", found, np.nan)
    observed, estimate, *draws = parts.cosine_distance(tangents)
    variables = {
        "estimate": curves.points.variable(estimate.clip(0), "item"),
        "draws": curves.points.variable(np.clip([draws], 0, None), "item", SAMPLE_DIMS),
        "null_mean": curves.points.variable(observed - estimate, "item"),
        "masked": curves.points.variable(masked, "item"),
    }
    return xr.Dataset(variables, curves.points.coords, curves.settings())
