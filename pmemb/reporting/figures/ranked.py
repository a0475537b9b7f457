"""Figures of the analyses that answer in a table: neighbours, rankings and calibration."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pmemb.errors import InputError, require_integer
from pmemb.regression.answers.ranking import DISCOVERY
from pmemb.reporting.figures import layout
from pmemb.reporting.figures.layout import GREY, LITERAL
from pmemb.reporting.figures.wording import describe_contrast

EFFECT = {"shrunk_effect": "estimate", "shrunk_lower": "lower", "shrunk_upper": "upper"}
N_NEARER, NEARER_LETTERS = 3, 44  # beside a word of a ranking


def plot_neighbors(neighbors: pd.DataFrame) -> Figure:
    """Draw a word's neighbours with their intervals and their chances of being in the top k.

    Parameters
    ----------
    neighbors : pandas.DataFrame
        From the ``neighbors`` of a fit or a contrast; or of groups or a regression, which get a
        panel for each group or value.

    Returns
    -------
    matplotlib.figure.Figure
    """
    layout.require_column(neighbors, "similarity", "fit.neighbors(word)")
    about, is_contrast = neighbors.attrs, "p_positive" in neighbors
    rows = neighbors.rename(columns={"similarity": "estimate"})
    points = rows.index.to_frame(index=False).drop(columns="word")
    titles = [", ".join(map(str, values)) for values in points.to_numpy(object)]
    parts = list(rows.groupby(np.array(titles), sort=False))
    words = sorted(rows.index.get_level_values("word"), key=len, reverse=True)
    n_rows = max((len(part) for _, part in parts), default=0)
    figure, grid = layout.row_panels(len(parts), words[:n_rows], sharex=True)
    for axes, (title, part) in zip(grid, parts):
        layout.draw_rows(axes, part)
        layout.name_rows(axes, part.index.get_level_values("word"))
        axes.set_title(layout.label(title, 34), fontsize="medium", **LITERAL)
        if "p_top_k" in part:
            side = axes.secondary_yaxis("right")
            side.set_ticks(range(len(part)), [f"{p:.0%}" for p in part["p_top_k"]], color=GREY)
            side.tick_params(length=0)
            side.spines["right"].set_visible(False)
        if is_contrast:
            axes.axvline(0, color=GREY, linewidth=0.8)
    layout.name_axes(grid, x="difference in " * is_contrast + "cosine similarity")
    title = f"Neighbours of “{about.get('word', '')}”"
    layout.add_title(figure, ": ".join(filter(None, [title, describe_contrast(about)])))
    sentences = []
    if "lower" in rows:
        sentences.append(f"Bars are {about.get('interval', 'the')} intervals.")
    if "p_top_k" in rows:
        sentences.append(f"Percentages are chances of being in the top {about.get('k', 'k')}.")
    if masked := about.get("masked"):
        sentences.append(f"Left out, for too little text: {', '.join(map(str, masked)):.200}.")
    layout.add_caption(figure, sentences)
    return figure


def plot_ranking(ranking: pd.DataFrame, k: int = 20) -> Figure:
    """Draw the first `k` words of a ranking: how much each differs, and its neighbours either side.

    A ranking of `changes` also shows when each word changed.

    Parameters
    ----------
    ranking : pandas.DataFrame
        From `differences` or `changes`. Sort it first to choose other words.
    k : int

    Returns
    -------
    matplotlib.figure.Figure
    """
    layout.require_column(ranking, "shrunk_effect", "differences() or changes()")
    rows, about = ranking.head(require_integer("k", k)), ranking.attrs
    if rows.empty:
        raise InputError("The ranking has no rows to draw. Select some.")
    figure, grid = layout.row_panels(1 + ("when" in rows), rows.index, sharey=True)
    places, found = np.arange(len(rows)), (rows["q"] < DISCOVERY).to_numpy()
    layout.draw_rows(grid[0], rows.filter(EFFECT).rename(columns=EFFECT))
    grid[0].plot(rows["shrunk_effect"][~found], places[~found], "o", color="white", markersize=3)
    grid[0].axvline(0, color=GREY, linewidth=0.8)
    grid[0].set_xlabel("shrunk effect: 1 − cosine, net of noise")
    layout.name_rows(grid[0], rows.index)
    sentences = ["Bars are 90% intervals."] if "shrunk_lower" in rows else []
    sentences += [] if found.all() else [f"A hollow point may be chance (q ≥ {DISCOVERY})."]
    if "when" in rows:
        dated = rows[found]
        grid[1].hlines(places[found], dated["when_lower"], dated["when_upper"], color="C0")
        grid[1].plot(dated["when"].to_numpy(), places[found], "o", markersize=5)
        ends = rows["when_lower"].min(), rows["when_upper"].max()
        if ends[0] < ends[1]:  # the span of all these words, in case few are dated
            grid[1].plot(ends, [0, 0], linestyle="")
        grid[1].set_xlabel(f"{layout.label(about.get('along', 'time'))} of the change", **LITERAL)
        grid[1].tick_params(axis="x", labelrotation=30, labelbottom=found.any())
        grid[1].tick_params(axis="y", length=0)
        sentences.append("A change is dated by when half of it was done.")
    sentences += [about.get("nearby", ""), about.get("note", "")]
    _list_neighbors(figure, grid[-1], rows)
    if rows["shrunk_effect"].isna().any():
        sentences.append("A cross marks a word with too little text.")
    if title := describe_contrast(about):
        layout.add_title(figure, title)
    layout.add_caption(figure, sentences)
    return figure


def _list_neighbors(figure: Figure, axes: Axes, rows: pd.DataFrame) -> None:
    """A column of text for each side of a ranking, to the right of `axes`."""
    sides = {"nearer_before": "before", "nearer_after": "after"}
    sides |= {f"nearer_{side}": f"for {rows.attrs.get(side, side)}" for side in "ab"}
    start, transform = 0.15, axes.get_yaxis_transform()
    for column, side in sides.items():
        if column not in rows or not rows[column].map(len).any():
            continue
        cells = [", ".join(words[:N_NEARER]) for words in rows[column]]
        texts = [layout.label(cell, NEARER_LETTERS, lines=1) for cell in [f"nearer {side}", *cells]]
        for place, text in enumerate(texts, start=-1):
            style = {"va": "center", "size": "small", "weight": "bold" if place < 0 else "normal"}
            offset = {"xytext": (72 * start, 0), "textcoords": "offset points"}
            note = {"xycoords": transform, "annotation_clip": False, **offset, **style, **LITERAL}
            axes.annotate(text, (1, place), **note)
        width = 0.2 + layout.SMALL_LETTER_WIDTH * max(map(len, texts))
        layout.enlarge(figure, width=width)
        start += width


def plot_calibration(calibration: pd.DataFrame) -> Figure:
    """Draw each stratum's coverage, with two standard errors, against the nominal level.

    Parameters
    ----------
    calibration : pandas.DataFrame
        From `check_calibration`.

    Returns
    -------
    matplotlib.figure.Figure
    """
    layout.require_column(calibration, "coverage", "pmemb.check_calibration(model, method)")
    coverage, margin = 100 * calibration["coverage"], 200 * calibration["se"]
    nominal, about = 100 * calibration["nominal"].iloc[0], calibration.attrs
    lower, upper = coverage - margin, (coverage + margin).clip(upper=100)
    strata = calibration.index.to_frame().astype(str).agg(", ".join, axis=1)
    figure, (axes,) = layout.row_panels(1, strata)
    layout.draw_rows(axes, pd.DataFrame({"estimate": coverage, "lower": lower, "upper": upper}))
    layout.name_rows(axes, strata)
    axes.axvline(nominal, color=GREY, linestyle="--")
    axes.set_xlim(min(lower.min() - 2, nominal - 10), 100.5)
    axes.set_xlabel("pairs whose interval holds (%)")
    test = "Growth" if about.get("test") == "growth" else "Split-half"
    layout.add_title(figure, f"{test} test of {nominal:g}% {about.get('method', '')} intervals")
    layout.add_caption(figure, ["Bars are ± 2 standard errors. The dashed line is the aim."])
    return figure
