"""A flat map of some words, with a region of uncertainty around each."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Ellipse
from matplotlib.transforms import Bbox

from pmemb.errors import InputError, InputTypeError, require_between
from pmemb.queries.fit import Fit
from pmemb.queries.queries import Words
from pmemb.queries.wordlists import Resolver
from pmemb.reporting.figures import layout
from pmemb.reporting.figures.layout import LITERAL

FEWEST_WORDS, MOST_WORDS = 3, 100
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
            f"A map takes a plain fit, such as fit_bootstrap's, not a {type(fit).__name__}."
        )
    require_between("prob", prob, 0, 1)
    (found,) = Resolver(fit.vocabulary, missing).lists(words=words)
    names = list(dict.fromkeys(fit.spell(found)))
    if not FEWEST_WORDS <= len(names) <= MOST_WORDS:
        raise InputError(f"A map takes {FEWEST_WORDS} to {MOST_WORDS} words, not {len(names):,}.")
    points, draws, shares = map_positions(fit, [*map(fit.vocabulary.as_query, names)])

    side = float(np.clip(4 + len(names) / 10, 5, 10))
    figure, (axes,) = layout.panels(1, (1.25 * side, side))
    for cloud in draws.swapaxes(0, 1) if len(draws) else []:
        axes.add_patch(ellipse(cloud, prob))
    axes.plot(*points.T, "o", color="C0", markersize=4)
    axes.set_aspect("equal", adjustable="datalim")
    axes.margins(0.12)
    axes.set_xlabel(f"first component ({shares[0]:.0%} of the variance)")
    axes.set_ylabel(f"second component ({shares[1]:.0%})")
    regions = f"Ellipses hold {100 * prob:g}% of each word's draws." if len(draws) else ""
    hidden = f"The map hides {max(1 - shares.sum(), 0):.0%} of the variance between these words."
    layout.add_caption(figure, [regions, hidden])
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
    scales = np.maximum(abs(scales), variances[-2] / 10 + 1e-9)
    inverse_root = turns / np.sqrt(scales)[:, None] @ turns.mT
    places = centred @ leading @ inverse_root
    return places[0], places[1:], variances[:-3:-1] / variances.sum()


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
