"""A word's path among its neighbours, as a number such as the year goes by."""

from typing import Any, NamedTuple

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from pmemb.errors import InputError, InputTypeError, require_between, require_integer
from pmemb.queries.wordlists import Resolver
from pmemb.regression.answers.levels import Levels
from pmemb.regression.answers.regression import Regression
from pmemb.reporting.figures import layout
from pmemb.reporting.figures.readings import spell
from pmemb.reporting.figures.wordmap import ellipse, name_points

N_STOPS, MOST_STOPS, MOST_NEIGHBORS = 5, 20, 100
NARROWEST = 0.1  # of the widest; along a narrower axis of the neighbours, cosines say too little


class Path(NamedTuple):
    """Places in a plane: the word's (stops, 2), its draws (draws, stops, 2) and its neighbours'.

    `nearest_at` is the stop that each neighbour is nearest to, and `shown` is the share of the
    word's movement that lies in the plane.
    """

    stops: np.ndarray
    draws: np.ndarray
    neighbors: list[str]
    places: np.ndarray
    nearest_at: np.ndarray
    shown: float


def plot_trajectory(
    regression: Regression,
    word: str,
    *,
    along: str,
    at: Any = None,
    k: int = 8,
    prob: float = 0.9,
) -> Figure:
    """Draw a word's path among its neighbours, after Hamilton, Leskovec and Jurafsky (2016).

    The neighbours stand still, at their pooled directions. The plane is that of the first two
    principal components of the neighbours and the path, which are given equal weight.

    Parameters
    ----------
    regression : Regression
    word : str
    along : str
        A number or a date in the formula.
    at : sequence, optional
        Up to 20 values of `along`. By default five, spread over those where the word is not masked.
    k : int
        The neighbours to take at each stop, from among the core words.
    prob : float
        The share of a stop's draws inside its ellipse.

    Returns
    -------
    matplotlib.figure.Figure
        Every word has a path, if only of noise. `Regression.changes` tests it.
    """
    if not isinstance(regression, Regression):
        raise InputTypeError(
            f"A trajectory takes the result of fit_regression, not a {type(regression).__name__}."
        )
    if not isinstance(word, str):
        raise InputTypeError(f"A trajectory is of one word, not {word!r:.80}.")
    require_between("prob", prob, 0, 1)
    (found,) = Resolver(regression.vocabulary, "raise", may_drop=False).lists(word=[word])
    if len(found) > 1:
        raise InputError(f"A trajectory is of one word, and {word!r} matches {len(found):,}.")
    values = _stops(regression, found, along, at)
    levels = regression.at(**{along: values}).of_targets()
    path = path_of(levels, found, require_integer("k", k, least=3))

    figure, (axes,) = layout.panels(1, (7.5, 5.6))
    colors = matplotlib.colormaps["viridis"](np.linspace(0.05, 0.8, len(values)))
    for cloud, color in zip(path.draws.swapaxes(0, 1), colors):
        axes.add_patch(ellipse(cloud, prob)).set_color(color)
    for start, end in zip(path.stops, path.stops[1:]):
        arrow = {"arrowstyle": "-|>", "color": "0.2", "shrinkA": 3, "shrinkB": 3}
        axes.annotate("", end, start, arrowprops=arrow)
    axes.scatter(path.stops[:, 0], path.stops[:, 1], s=45, c=colors, marker="D", zorder=3)
    axes.scatter(path.places[:, 0], path.places[:, 1], s=14, c=colors[path.nearest_at])
    axes.set_aspect("equal", adjustable="datalim")
    axes.margins(0.12)
    axes.set(xticks=[], yticks=[])
    axes.spines[:].set_visible(False)
    layout.add_title(figure, f"“{levels.spell(found)[0]}” along {along}")
    sentences = [
        f"Ellipses hold {100 * prob:g}% of the draws at each stop.",
        "A neighbour has the colour of the stop that is nearest to it in all dimensions.",
        f"The plane shows {path.shown:.0%} of the word's movement.",
    ]
    layout.add_caption(figure, sentences)
    names = [*map(spell, values), *path.neighbors]
    name_points(figure, axes, np.vstack([path.stops, path.places]), names, n_bold=len(values))
    return figure


def _stops(regression: Regression, word: np.ndarray, along: str, at: Any) -> list[Any]:
    """The values in order, where the word has enough text."""
    regression.require_ordered(along)
    levels = regression.at(**{along: regression.values(along) if at is None else at})
    values, reasons = levels.points.coords.get(along, [at]), levels.points.reasons(word)[:, 0]
    usable = pd.Index(values)[reasons == ""].sort_values()
    if reasons.any() and (at is not None or len(usable) < 2):
        raise InputError(f"There is no path to draw: {reasons[reasons != ''][0]}.")
    if at is None:
        usable = usable[np.unique(np.linspace(0, len(usable) - 1, N_STOPS).round().astype(int))]
    if not 2 <= len(usable) <= MOST_STOPS:
        raise InputError(f"at takes 2 to {MOST_STOPS} values, not {len(usable):,}.")
    return usable.tolist()


def path_of(levels: Levels, word: np.ndarray, k: int) -> Path:
    """With X the neighbours' directions and X - x̄ = U S Vᵀ, a direction u lies at Vᵀ(u - x̄).

    Since Vᵀu = S⁻¹ Uᵀ X u, the draws of the cosines X u give those of the place.
    """
    shared = levels.estimator.shared
    own = shared.directions_of(word, levels.vectors_of(word))[:, 0]
    core = np.setdiff1d(np.arange(len(shared.context_vectors)), word)
    cosines = np.nan_to_num(own @ shared.directions[core].T, nan=-1)
    cosines[~levels.points.uses_enough(core)] = -1  # a stop's neighbours are words that it uses
    nearest = np.argsort(-cosines)[:, :k]
    chosen = np.unique(nearest[np.take_along_axis(cosines, nearest, 1) > -1])
    if len(chosen) > MOST_NEIGHBORS:
        raise InputError(f"That would be {len(chosen):,} neighbours. Choose a smaller k.")
    directions, neighbors = shared.directions[core[chosen]], levels.spell(core[chosen])
    if min(len(chosen) - 1, directions.shape[1]) < 2:
        raise InputError("A trajectory needs three neighbours and two dimensions.")
    centre = directions.mean(axis=0)
    u, s, vt = np.linalg.svd(directions - centre, full_matrices=False)
    kept = s > NARROWEST * s[0]
    kept[:2] = True
    u, s, v = u[:, kept], s[kept], vt[kept].T
    stops, places = (own - centre) @ v, u * s
    spreads = [np.cov(points.T) for points in (stops, places)]
    plane = np.linalg.eigh(sum(each / max(each.trace(), 1e-30) for each in spreads))[1][:, :-3:-1]
    plane *= np.where((stops[-1] - stops[0]) @ plane < 0, -1, 1)  # from left to right

    first, *others = map(levels.vocabulary.as_query, [*levels.spell(word), *neighbors])
    result = levels.similarity([(first, other) for other in others])
    draws = np.asarray(result["posterior"]["similarity"])[0] @ u / s - centre @ v
    shown = (stops @ plane).var(axis=0).sum() / max(own.var(axis=0).sum(), 1e-30)
    nearest_at = cosines[:, chosen].argmax(axis=0)
    return Path(stops @ plane, draws @ plane, neighbors, places @ plane, nearest_at, float(shown))
