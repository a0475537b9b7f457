"""A query's estimates with their intervals: in rows, in columns, or as curves.

An *item* is a pair, a word or one of WEAT's measures. A *point* is a group, or values of the
covariates. A result has an estimate for each item at each point.
"""

import re

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.figure import Figure

from pmemb.queries.info import Kind, ResultInfo, info_of
from pmemb.queries.results import table
from pmemb.reporting import wording
from pmemb.reporting.figures import curves, layout
from pmemb.reporting.figures.layout import LITERAL, ZERO_LINE

ITEM_LEVELS = "first", "second", "word", "measure", "quantity", "term"
SIGNED = {"association", "projection", "axis_similarity", "weat", "drift"}  # zero means "none"


def plot_intervals(result: xr.DataTree, prob: float = 0.9) -> Figure:
    """Draw the result of any query, in the form that suits it.

    Pairs, words and unordered groups get a row each. Over years, dates or other numbers, each
    group gets a line with a band. WEAT's two measures get a scale each, as do the terms of a
    regression of scores. A line marks zero where zero means no effect, and a caption explains the
    intervals, the placebo and any masked values.

    Parameters
    ----------
    result : xarray.DataTree
        From a query of a fit, groups, a regression or a contrast.
    prob : float
        The probability inside each equal-tailed interval.

    Returns
    -------
    matplotlib.figure.Figure
        Save it with ``savefig``. ``figure.supxlabel("")`` removes the caption.
    """
    rows, points, info = _laid_out(result, prob)
    if info.kind is Kind.SCORE_COEFFICIENTS:
        return _coefficients(rows, info)
    if (scale := curves.scale_of(points)) is None:
        return _in_rows(rows.set_axis(wording.spell_points(points)), info)
    has_uses = "uses" in result.children and result["uses"].attrs["along"] == scale.values.name
    uses = result["uses"].to_dataset() if has_uses else None
    rows["series"] = wording.spell_points(scale.others)
    figure = curves.draw_curves(rows, scale, info, uses)
    for axes in figure.axes if _is_signed(info) else []:
        axes.axhline(0, **ZERO_LINE)
    return _captioned(figure, rows, info, curves.USES if uses else "", are_curves=True)


def plot_groups(result: xr.DataTree, prob: float = 0.9) -> Figure:
    """As `plot_intervals`, but with the groups always along the bottom: a panel a pair or word.

    Parameters
    ----------
    result : xarray.DataTree
        From a query of `Groups`, or of a contrast.
    prob : float
        The probability inside each equal-tailed interval.

    Returns
    -------
    matplotlib.figure.Figure
    """
    rows, points, info = _laid_out(result, prob)
    if points.columns.empty or curves.scale_of(points) is not None:
        return plot_intervals(result, prob)
    names = [layout.label(name, 30) for name in wording.spell_points(points).unique()]
    longest = layout.width_of(names)
    width = max(3.6, 1 + len(names) * (0.4 if any("\n" in name for name in names) else 0.22))
    are_turned = longest * len(names) > width - 0.8
    items, size = _by_item(rows), (width, 2.8 + are_turned * longest)
    figure, grid = layout.panels([name for name, _ in items], size, sharey=info.quantity != "weat")
    for axes, (_, own) in zip(grid, items):
        layout.draw_points(axes, np.arange(len(own)), own, upright=True)
        axes.set_xticks(range(len(names)), names, rotation=90 * are_turned, **LITERAL)
        axes.set_xlim(-0.5, len(names) - 0.5)
        if _is_signed(info):
            axes.axhline(0, **ZERO_LINE)
    layout.name_axes(grid, y=wording.describe_axis(info))
    return _captioned(figure, rows, info)


def _laid_out(result: xr.DataTree, prob: float) -> tuple[pd.DataFrame, pd.DataFrame, ResultInfo]:
    """The result's table, with each row's ``item``, its ``name`` and its ``words``; and points."""
    frame = table(result, prob)
    info = info_of(frame)
    assert info is not None
    if info.quantity == "weat" and "measure" in frame.index.names:
        frame = frame.rename(wording.WEAT_MEASURES, level="measure")
    keys = frame.index.to_frame(index=False)
    points = keys.drop(columns=list(ITEM_LEVELS), errors="ignore")
    items = keys.drop(columns=[*points.columns, "quantity"], errors="ignore").astype(str)
    rows = frame.reset_index(drop=True).assign(words=items.to_numpy().tolist())
    rows["name"] = [" – ".join(words) or wording.describe_lists(info) for words in rows["words"]]
    # By position, since a query may hold one item twice. Items vary fastest.
    n_points = len(points.drop_duplicates()) if points.shape[1] else 1
    rows["item"] = rows.index % (len(rows) // n_points)
    return rows, points, info


def _by_item(rows: pd.DataFrame) -> list[tuple[str, pd.DataFrame]]:
    return [(own["name"].iloc[0], own) for _, own in rows.groupby("item")]


def _in_rows(rows: pd.DataFrame, info: ResultInfo) -> Figure:
    """A row for each item; or, where that would crowd or mix scales, a panel for each.

    `rows` are indexed by their points' labels.
    """
    items, points, is_weat = _by_item(rows), rows.index.unique(), info.quantity == "weat"
    if is_weat or len(points) > curves.MOST_SERIES or (len(points) > 1 and len(items) == 1):
        figure, grid = layout.row_panels(items, sharex=not is_weat, sharey=True)
    else:
        first, *others = [rows.loc[[point]].set_index("name") for point in points]
        figure, grid = layout.row_panels([("", first)], len(points))
        for series, own in enumerate(others, start=1):
            layout.draw_rows(grid[0], own, series, len(points))
        if others:
            layout.add_legend(figure, points)
    for axes in grid if _is_signed(info) else []:
        axes.axvline(0, **ZERO_LINE)
    layout.name_axes(grid, x=wording.describe_axis(info))
    return _captioned(figure, rows, info)


def _coefficients(rows: pd.DataFrame, info: ResultInfo) -> Figure:
    """A panel for each term, whose coefficients share a scale."""
    labels = rows["name"]
    rows = rows.set_axis(labels.map(wording.spell_term))
    terms = np.array([re.sub(r"\[.*?\](?=:|$)", "", label) for label in labels])
    # These say nothing by themselves, and a smooth has twenty.
    is_shown = (terms != "Intercept") & (np.char.find(terms, "smooth(") < 0)
    shown = is_shown if is_shown.any() else ~is_shown
    figure, grid = layout.row_panels(
        [("", own) for _, own in rows[shown].groupby(terms[shown], sort=False)]
    )
    for axes in grid:
        axes.axvline(0, **ZERO_LINE)
    layout.name_axes(grid, x=wording.describe_axis(info))
    return _captioned(figure, rows, info, wording.describe_coefficients(info))


def _is_signed(info: ResultInfo) -> bool:
    return bool(info.settings.contrast) or info.quantity in SIGNED


def _captioned(
    figure: Figure, rows: pd.DataFrame, info: ResultInfo, remark: str = "", are_curves: bool = False
) -> Figure:
    """With the title, and a caption that says what each mark is."""
    marks, placebo = ("Bands", "dotted line") if are_curves else ("Bars", "black tick")
    sentences = ["A MAP fit has no intervals.", remark]
    if "lower" in rows:
        sentences[0] = f"{marks} are {wording.level_of(info.interval)} intervals. {info.note or ''}"
    if n_left_out := sum(map(len, info.left_out.values())):
        sentences.append(
            f"Words that are too rare somewhere are left out throughout ({n_left_out})."
        )
    if "placebo_mean" in rows:
        sentences.append(f"The {placebo} is the mean result for random words that are as common.")
    if "placebo_lower" in rows:
        sentences.append("The grey band holds 90% of such words.")
    sentences.append(wording.with_dates_spelt(info.settings.nearby or ""))
    if len(masked := rows[rows["estimate"].isna()]):
        sentences.append(f"A cross on the axis marks too little text ({len(masked):,} in all).")
        if "masked" in rows:
            sentences.append(f"For example, {masked['masked'].iloc[0].partition('; ')[0]:.200}.")
    title = wording.describe_contrast(info) or wording.with_dates_spelt(info.settings.at or "")
    return layout.captioned(figure, title, sentences)
