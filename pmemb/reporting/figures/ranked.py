"""Figures of words in order: a word's neighbours, and the words that differ or change most."""

from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pmemb.errors import require_integer
from pmemb.queries.info import ResultInfo
from pmemb.regression.answers.ranking import DISCOVERY
from pmemb.reporting import wording
from pmemb.reporting.figures import layout
from pmemb.reporting.figures.curves import mark_scale
from pmemb.reporting.figures.layout import GREY, LITERAL, ZERO_LINE
from pmemb.reporting.headings import heading_of

EFFECT = {"shrunk_effect": "estimate", "shrunk_lower": "lower", "shrunk_upper": "upper"}
WHEN = {"when": "estimate", "when_lower": "lower", "when_upper": "upper"}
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
    info = layout.info_for_plot(neighbors, ["similarity"], "fit.neighbors(word)", "word")
    keys = neighbors.index.to_frame(index=False)
    rows = neighbors.rename(columns={"similarity": "estimate"}).set_axis(keys.pop("word"))
    parts = list(rows.groupby(wording.spell_points(keys).to_numpy(), sort=False))
    figure, grid = layout.row_panels(parts, sharex=True)
    for axes, (_, part) in zip(grid, parts):
        if "p_top_k" in part:
            side = axes.secondary_yaxis("right")
            side.set_ticks(range(len(part)), [f"{p:.0%}" for p in part["p_top_k"]], color=GREY)
            side.tick_params(length=0)
            side.spines["right"].set_visible(False)
        if info.settings.contrast:
            axes.axvline(0, **ZERO_LINE)
    layout.name_axes(grid, x=wording.describe_axis(info))
    sentences = [f"Bars are {wording.level_of(info.interval)} intervals."] * ("lower" in rows)
    if "p_top_k" in rows:
        k = info.details.get("k", "k")
        sentences.append(f"A percentage is the word's chance of being among the {k} nearest.")
    if masked := info.details.get("masked"):
        sentences.append(f"There is too little text for {wording.plain_text(list(masked)):.200}.")
    title = [f"Neighbours of “{info.details.get('word', '…')}”", wording.describe_contrast(info)]
    return layout.captioned(figure, ": ".join(filter(None, title)), sentences)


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
    info = layout.info_for_plot(ranking, ["shrunk_effect", "q"], "differences or changes", "word")
    rows = ranking.head(require_integer("k", k))
    is_found = (rows["q"] < DISCOVERY).to_numpy()
    is_dated = set(WHEN) <= set(rows) and is_found.any()
    parts = [("", rows.filter(EFFECT).rename(columns=EFFECT))]
    if is_dated:
        dates = rows.filter(WHEN).rename(columns=WHEN)
        parts.append(("", dates.where(rows["q"] < DISCOVERY, axis=0)))
    figure, grid = layout.row_panels(parts, sharey=True)
    doubtful = rows["shrunk_effect"].where(~is_found).to_numpy()
    grid[0].plot(doubtful, range(len(rows)), "o", color="white", markersize=3)
    grid[0].axvline(0, **ZERO_LINE)
    grid[0].set_xlabel("size of the difference in use")
    sentences = ["A size is one minus a cosine, less what chance gives. Bars are 90% intervals."]
    if is_dated:
        mark_scale(grid[1], rows["when"], rows["when"])
        grid[1].set_xlabel("half-way point of the change")
    if not is_found.all():
        sentences.append(f"A hollow point may be chance (q ≥ {DISCOVERY}).")
    if any(part["estimate"].isna().any() for _, part in parts):
        sentences.append("A cross marks a word with too little evidence for a value.")
    _list_neighbors(figure, grid[-1], rows, info)
    remarks = [wording.with_dates_spelt(info.settings.nearby or ""), info.note, *info.warnings]
    title = " against ".join(wording.sides_of(info)) or wording.describe_contrast(info)
    return layout.captioned(figure, title, [*sentences, *remarks])


def _list_neighbors(figure: Figure, axes: Axes, rows: pd.DataFrame, info: ResultInfo) -> None:
    """A column of text for each side of a ranking, to the right of `axes`."""
    start = 0.15
    style: dict[str, Any] = {"xycoords": axes.get_yaxis_transform(), "textcoords": "offset points"}
    style |= {"va": "center", "size": "small", "annotation_clip": False, **LITERAL}
    for name, lists in rows.filter(like="nearer_").items():
        if not lists.map(len).any():
            continue
        cells = [heading_of(str(name), info), *(", ".join(words[:N_NEARER]) for words in lists)]
        texts = [layout.label(cell, NEARER_LETTERS, lines=1) for cell in cells]
        for place, text in enumerate(texts, start=-1):
            weight = "bold" if place < 0 else "normal"
            axes.annotate(text, (1, place), (72 * start, 0), weight=weight, **style)
        width = 0.2 + layout.SMALL_LETTER_WIDTH * max(map(len, texts))
        layout.enlarge(figure, width=width)
        start += width
