"""Words on a plane, with their uncertainty: a map of several, and the path of one over time."""

from typing import Any, NamedTuple

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Ellipse
from matplotlib.transforms import Bbox

from pmemb.errors import InputError, InputTypeError, require_between, require_integer
from pmemb.queries.fit import Fit
from pmemb.queries.lookup import Resolver
from pmemb.queries.queries import Words
from pmemb.regression.answers.levels import Levels
from pmemb.regression.answers.regression import Regression
from pmemb.reporting.figures import layout
from pmemb.reporting.figures.layout import LITERAL
from pmemb.reporting.wording import spell_values

FEWEST_WORDS, MOST_WORDS, N_STOPS, MOST_STOPS = 3, 100, 5, 20
LEAST_VARIANCE = 0.1  # of a draw's along either axis of a map, as a share of the estimate's second
NARROWEST = 0.1  # of the widest; along a narrower axis of the neighbours, cosines say too little
DIRECTIONS = [(1, 0), (-1, 0), (0, 1), (0, -1), (1, 1), (-1, 1), (1, -1), (-1, -1)]
NEAR, FARTHER = 4, (14, 26, 40)  # points between a word's dot and its label


def plot_map(fit: Fit, words: Words, prob: float = 0.9, *, missing: str = "raise") -> Figure:
    r"""Map words onto the plane that best keeps their cosines, each with its uncertainty.

    With :math:`B` the words' matrix of cosines, centred, and :math:`V` the two leading
    eigenvectors of its estimate, the positions are :math:`B V (V^\top B V)^{-1/2}`: the first two
    principal components of the unit vectors. Each draw of :math:`B` gives a draw of the positions.

    Parameters
    ----------
    fit : Fit
    words : sequence of str
        From 3 to 100.
    prob : float
        The share of a word's draws inside its ellipse.
    missing : {"raise", "drop"}

    Returns
    -------
    matplotlib.figure.Figure
        Each axis says how much of the words' variance it shows. Words that are close on the map
        may differ in the rest, so report `similarity`, not a distance on the map.
    """
    if not isinstance(fit, Fit):
        raise InputTypeError(
            f"A map takes a fit with no groups and no formula, not a {type(fit).__name__}."
        )
    require_between("prob", prob, 0, 1)
    (found,) = Resolver(fit.vocabulary, missing).lists(words=words)
    names = list(dict.fromkeys(fit.spell(found)))
    if not FEWEST_WORDS <= len(names) <= MOST_WORDS:
        raise InputError(f"A map takes {FEWEST_WORDS} to {MOST_WORDS} words, not {len(names):,}.")
    points, draws, shares = map_positions(fit, [*map(fit.vocabulary.as_query, names)])

    side = float(np.clip(4 + len(names) / 10, 5, 10))
    figure, axes = _plane(1.25 * side, side)
    for cloud in draws.swapaxes(0, 1) if len(draws) else []:
        axes.add_patch(ellipse(cloud, prob))
    axes.plot(*points.T, "o", color="C0", markersize=4)
    axes.set_xlabel(f"first component ({shares[0]:.0%} of the variance)")
    axes.set_ylabel(f"second component ({shares[1]:.0%})")
    regions = f"Ellipses are {100 * prob:g}% regions for the words' places." if len(draws) else ""
    hidden = f"The map hides {max(1 - shares.sum(), 0):.0%} of the variance between these words."
    layout.captioned(figure, None, [regions, hidden])
    name_points(figure, axes, points, names)
    return figure


def map_positions(fit: Fit, words: list[str]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The estimate (words, 2), its draws (draws, words, 2), and each axis's share of variance."""
    n, (firsts, seconds) = len(words), np.triu_indices(len(words), 1)
    result = fit.similarity([(words[i], words[j]) for i, j in zip(firsts, seconds)])
    parts = [result[name]["similarity"] for name in ("estimate", "posterior") if name in result]
    values = np.vstack([np.asarray(part).reshape(-1, len(firsts)) for part in parts])
    if np.isnan(values[0]).any():
        raise InputError("Some of these words have no direction to map. Bring more text.")
    cosines = np.ones((len(values), n, n))
    cosines[:, firsts, seconds] = cosines[:, seconds, firsts] = values
    centring = np.eye(n) - 1 / n
    centred = centring @ cosines @ centring

    variances, components = np.linalg.eigh(centred[0])
    leading = components[:, :-3:-1]
    scales, turns = np.linalg.eigh(leading.T @ centred @ leading)
    # Cosines are drawn pair by pair, so a draw's variance along an axis may be zero or less.
    scales = np.maximum(abs(scales), LEAST_VARIANCE * variances[-2] + 1e-9)
    inverse_root = turns / np.sqrt(scales)[:, None] @ turns.mT
    places = centred @ leading @ inverse_root
    return places[0], places[1:], variances[:-3:-1] / variances.sum()


def _plane(width: float, height: float) -> tuple[Figure, Axes]:
    """A panel on which a distance is the same in every direction."""
    figure, (axes,) = layout.panels([""], (width, height))
    axes.set_aspect("equal", adjustable="datalim")
    axes.margins(0.12)
    return figure, axes


def ellipse(cloud: np.ndarray, prob: float) -> Ellipse:
    """The ellipse of the cloud's covariance that holds `prob` of its points."""
    centre = cloud.mean(axis=0)
    variances, axes = np.linalg.eigh(np.cov(cloud.T))
    sds = np.sqrt(variances.clip(1e-12))
    radius = np.quantile(np.linalg.norm((cloud - centre) @ axes / sds, axis=1), prob)
    width, height = 2 * radius * sds
    angle = np.degrees(np.arctan2(axes[1, 0], axes[0, 0]))
    return Ellipse(tuple(centre), width, height, angle=angle, color="C0", alpha=0.15, linewidth=0)


def name_points(
    figure: Figure, axes: Axes, points: np.ndarray, names: list[str], n_bold: int = 0
) -> None:
    """Give each label the nearest place where it covers no dot and no earlier label."""
    figure.draw_without_rendering()
    pixels, per_point = axes.transData.transform(points), figure.dpi / 72
    taken = [Bbox([pixel - 2 * per_point, pixel + 2 * per_point]) for pixel in pixels]
    for number, (point, pixel, name) in enumerate(zip(points, pixels, names)):
        style: dict[str, Any] = {"textcoords": "offset points", "ha": "center", "va": "center"}
        style["weight"] = "bold" if number < n_bold else "normal"
        text = axes.annotate(
            layout.label(name, 28), point, (0, 0), size="small", **style, **LITERAL
        )
        half = np.divide(text.get_window_extent().size, 2)
        gaps = np.array([np.multiply(way, gap) for gap in (NEAR, *FARTHER) for way in DIRECTIONS])
        centres = pixel + gaps * per_point + np.sign(gaps) * half
        boxes = [Bbox([centre - half, centre + half]) for centre in centres]
        outside = [not all(axes.bbox.contains(*end) for end in box.get_points()) for box in boxes]
        best = np.argmin(np.add([box.count_overlaps(taken) for box in boxes], outside))
        text.set_position((centres[best] - pixel) / per_point)
        text.set_in_layout(False)
        taken.append(boxes[best])
        if best >= len(DIRECTIONS):
            leader = {"arrowstyle": "-", "color": layout.GREY, "linewidth": 0.5, "shrinkA": 0}
            axes.annotate("", point, gaps[best], textcoords="offset points", arrowprops=leader)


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

    figure, axes = _plane(7.5, 5.6)
    colors = matplotlib.colormaps["viridis"](np.linspace(0.05, 0.8, len(values)))
    for cloud, color in zip(path.draws.swapaxes(0, 1), colors):
        axes.add_patch(ellipse(cloud, prob)).set_color(color)
    for start, end in zip(path.stops, path.stops[1:]):
        arrow = {"arrowstyle": "-|>", "color": "0.2", "shrinkA": 3, "shrinkB": 3}
        axes.annotate("", end, start, arrowprops=arrow)
    axes.scatter(path.stops[:, 0], path.stops[:, 1], s=45, c=colors, marker="D", zorder=3)
    axes.scatter(path.places[:, 0], path.places[:, 1], s=14, c=colors[path.nearest_at])
    axes.set(xticks=[], yticks=[])
    axes.spines[:].set_visible(False)
    sentences = [
        f"Ellipses are {100 * prob:g}% regions for the word's place at each stop.",
        "A neighbour has the colour of the stop that is nearest to it in all dimensions.",
        f"The plane shows {path.shown:.0%} of the word's movement.",
    ]
    layout.captioned(figure, f"“{levels.spell(found)[0]}” along {along}", sentences)
    names = [*spell_values(values), *path.neighbors]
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
    if len(chosen) > MOST_WORDS:
        raise InputError(f"That would be {len(chosen):,} neighbours. Choose a smaller k.")
    directions, neighbors = shared.directions[core[chosen]], levels.spell(core[chosen])
    if min(len(chosen) - 1, directions.shape[1]) < 2:
        raise InputError("A path needs three neighbours and two dimensions. Bring more text.")
    centre = directions.mean(axis=0)
    u, s, vt = np.linalg.svd(directions - centre, full_matrices=False)
    kept = s > NARROWEST * s[0]
    kept[:2] = True
    u, s, v = u[:, kept], s[kept], vt[kept].T
    stops, places = (own - centre) @ v, u * s
    spreads = [np.cov(points.T) for points in (stops, places)]
    equally_weighted = sum(each / max(each.trace(), 1e-30) for each in spreads)
    plane = np.linalg.eigh(equally_weighted).eigenvectors[:, :-3:-1]
    plane *= np.where((stops[-1] - stops[0]) @ plane < 0, -1, 1)  # from left to right

    first, *others = map(levels.vocabulary.as_query, [*levels.spell(word), *neighbors])
    result = levels.similarity([(first, other) for other in others])
    draws = np.asarray(result["posterior"]["similarity"])[0] @ u / s - centre @ v
    shown = (stops @ plane).var(axis=0).sum() / max(own.var(axis=0).sum(), 1e-30)
    nearest_at = cosines[:, chosen].argmax(axis=0)
    return Path(stops @ plane, draws @ plane, neighbors, places @ plane, nearest_at, float(shown))
