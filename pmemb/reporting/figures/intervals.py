"""A query's estimates with their intervals: in rows, or as curves over a scale such as time."""

import json
from typing import Any

import matplotlib.dates
import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from pmemb.errors import InputTypeError
from pmemb.queries.results import table
from pmemb.reporting.figures import layout, uses
from pmemb.reporting.figures.layout import GREY, LITERAL
from pmemb.reporting.figures.readings import Readings, positions
from pmemb.reporting.figures.wording import describe_axis, describe_contrast, describe_lists

SIGNED = {"association", "projection", "axis_similarity", "weat", "drift"}  # zero means "none"
MOST_SERIES = 6  # that one panel can tell apart
MOST_MARKED = 15  # markers on a line; on a longer one, they only tell the lines apart
WEAT_MEASURES = {"statistic": "test statistic", "effect_size": "effect size"}


def plot_intervals(result: xr.DataTree, prob: float = 0.9) -> Figure:
    """Draw the result of any query, in the form that suits it.

    Pairs, words and unordered groups get a row each. Over years, dates or other numbers, each
    group gets a line with a band. WEAT's two measures get a scale each, as do the coefficients of
    scores. A line marks zero where zero means no effect, and a caption explains the intervals, the
    placebo and any masked values.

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
    readings = _readings(result, prob).uncrossed()
    scale = readings.scale()
    if scale is None:
        return _finish(_in_rows(readings, result.attrs), readings, result.attrs, "Bars")
    evidence = uses.uses_of(result, scale)
    about = dict(result.attrs)
    if evidence is not None:
        about["note"] = f"{about.get('note', '')} {uses.CAPTION}".strip()
    return _finish(_along(scale, readings, about, evidence), readings, about, "Bands")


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
    readings = _readings(result, prob)
    if readings.points.columns.empty or readings.uncrossed().scale() is not None:
        return plot_intervals(result, prob)
    groups = readings.labels()
    names = [layout.label(name, 30) for name in groups.unique()]
    longest = max(len(line) for name in names for line in name.split("\n"))
    width = max(3.6, 1 + len(names) * (0.4 if any("\n" in name for name in names) else 0.22))
    upright = longest * layout.LETTER_WIDTH * len(names) > width - 0.8
    height = 2.8 + upright * longest * layout.LETTER_WIDTH
    sharey = result.attrs["quantity"] != "weat"
    figure, grid = layout.panels(len(readings.items), (width, height), sharey=sharey)
    for axes, (_, rows) in zip(grid, readings.rows.groupby("item")):
        _draw_columns(axes, np.arange(len(rows)), rows, joined=False)
        axes.set_xticks(range(len(names)), names, rotation=90 * upright, **LITERAL)
        axes.set_xlim(-0.5, len(names) - 0.5)
        _title_and_zero(axes, rows["name"].iloc[0], result.attrs, axes.axhline)
    layout.name_axes(grid, y=describe_axis(result.attrs))
    return _finish(figure, readings, result.attrs, "Bars")


def plot_validation(validation: pd.DataFrame) -> Figure:
    """Draw how well a score, and the counted seeds, agree with people's ratings.

    Parameters
    ----------
    validation : pandas.DataFrame
        From `Scores.validate`.

    Returns
    -------
    matplotlib.figure.Figure
    """
    layout.require_column(validation, "rated", "Scores.validate")
    about, first = validation.attrs, validation.iloc[0]
    figure, (axes,) = layout.row_panels(1, validation.index)
    layout.draw_rows(axes, validation)
    layout.name_rows(axes, validation.index)
    axes.axvline(0, color=GREY, linewidth=0.8, zorder=0)
    layout.name_axes([axes], x="correlation with the ratings")
    sentences = [f"{first['rated']:,.0f} documents were rated."]
    if about:
        axes.set_title(layout.label(describe_lists(about)), fontsize="medium", **LITERAL)
        sentences.append(f"Bars are {about['interval']} intervals.")
    if "difference" in validation.index:
        sentences.append("The difference is what the score gains over counting the seeds.")
    layout.add_caption(figure, sentences)
    return figure


def _readings(result: xr.DataTree, prob: float) -> Readings:
    if not isinstance(result, xr.DataTree):
        raise InputTypeError(
            "This plot takes the result of a query, such as fit.similarity(pairs), not a "
            f"{type(result).__name__}."
        )
    frame = table(result, prob)
    if result.attrs["quantity"] == "weat" and "measure" in frame.index.names:
        frame = frame.rename(WEAT_MEASURES, level="measure")
    return Readings.of(frame)


def _in_rows(readings: Readings, about: dict[Any, Any]) -> Figure:
    """A row for each item; or, where that would crowd or mix scales, a panel for each."""
    points, items = readings.labels(), readings.items
    n_points = points.nunique()
    mixed = about["quantity"] == "weat" or _is_of_coefficients(about)
    if mixed or n_points > MOST_SERIES or (n_points > 1 and len(items) == 1):
        figure, grid = layout.row_panels(len(items), points.unique(), sharex=not mixed, sharey=True)
        for axes, (_, rows) in zip(grid, readings.rows.groupby("item")):
            layout.draw_rows(axes, rows)
            layout.name_rows(axes, points.unique())
            _title_and_zero(axes, rows["name"].iloc[0], about, axes.axvline)
    else:
        figure, grid = layout.row_panels(1, items, n_points)
        for series, (_, rows) in enumerate(readings.rows.groupby(points, sort=False)):
            layout.draw_rows(grid[0], rows, series, n_points)
        layout.name_rows(grid[0], items)
        _title_and_zero(grid[0], "", about, grid[0].axvline)
        if n_points > 1:
            layout.add_legend(figure, grid[0], list(points.unique()))
    layout.name_axes(grid, x=describe_axis(about))
    return figure


def _along(
    scale: Any, readings: Readings, about: dict[Any, Any], evidence: xr.Dataset | None
) -> Figure:
    """A panel for each item, and a line for each group; or, with many groups, a panel for each."""
    groups, values = readings.labels(without=scale), readings.points[scale]
    rows = readings.rows.assign(x=positions(values), series=pd.factorize(groups)[0])
    if groups.nunique() > MOST_SERIES:
        rows["item"] = rows["item"] * groups.nunique() + rows["series"]
        rows = rows.assign(name=rows["name"] + ": " + groups, series=0)
    n_panels = rows["item"].nunique()
    size = (5.6, 3.4) if n_panels == 1 else (3.7, 2.8)
    figure, grid = layout.panels(n_panels, size, sharex=True, sharey=about["quantity"] != "weat")
    for axes, (_, panel) in zip(grid, rows.groupby("item")):
        for series in range(rows["series"].max() + 1):
            line = panel[panel["series"] == series].sort_values("x")
            if evidence is not None and len(line):
                level = readings.points.drop(columns=scale).loc[line.index[0]].to_dict()
                moving = line["words"].iloc[0][: None if about["moving"] == "all" else 1]
                line = uses.cut_at_silences(line, evidence.sel(level), moving)
            _draw_columns(axes, line["x"].to_numpy(), line, joined=True, series=series)
        if evidence is not None:
            uses.draw_uses(axes, evidence, panel["words"].iloc[0], rows["x"])
        _mark_scale(axes, rows["x"], values)
        _title_and_zero(axes, panel["name"].iloc[0], about, axes.axhline)
    if evidence is not None:
        uses.make_room(list(grid), len(rows["words"].iloc[0]))
    named = isinstance(scale, str) and scale != "group"
    layout.name_axes(grid, x=layout.label(scale) if named else "", y=describe_axis(about))
    if rows["series"].any():
        layout.add_legend(figure, grid[0], list(groups.unique()))
    return figure


def _draw_columns(
    axes: Axes, x: np.ndarray, rows: pd.DataFrame, joined: bool, series: int = 0
) -> None:
    """Estimates over `x`: a line with a band if `joined`, and otherwise points with bars."""
    style, known = layout.style_of(series), rows["estimate"].notna().to_numpy()
    beside_known = np.append(known[1:], False) | np.append(False, known[:-1])
    alone = ~beside_known if joined else np.ones(len(x), bool)  # a band needs two points
    if "lower" in rows:
        lower, upper = rows["lower"].to_numpy(), rows["upper"].to_numpy()
        axes.vlines(x[alone], lower[alone], upper[alone], color=style["color"])
        if joined:
            axes.fill_between(x, lower, upper, color=style["color"], alpha=0.2, linewidth=0)
    step = 1 + len(x) // (MOST_MARKED + 1)
    spaced = (np.arange(len(x)) % step == 0) & (step == 1 or series > 0)
    style |= {"linestyle": "-" if joined else "", "markevery": list(alone | spaced)}
    axes.plot(x, rows["estimate"].to_numpy(), markersize=4, **style)
    if "placebo_mean" in rows:
        placebo = rows["placebo_mean"].to_numpy()
        axes.plot(x, placebo, ":" if joined else "_", color=style["color"] if joined else "0.15")
    if "placebo_lower" in rows:
        band = rows[["placebo_lower", "placebo_upper"]].to_numpy().T
        axes.vlines(x[alone], *band[:, alone], linewidth=9, **layout.PLACEBO_BAND)
        if joined:
            axes.fill_between(x, *band, linewidth=0, **layout.PLACEBO_BAND)
    on_axis: dict[str, Any] = {"transform": axes.get_xaxis_transform(), "clip_on": False}
    if (masked := ~known & ~np.asarray(rows.get("silent", False))).any():
        heights = np.full(masked.sum(), 0.012 * series)
        axes.plot(x[masked], heights, "x", color=style["color"], markersize=5, **on_axis)


def _mark_scale(axes: Axes, x: pd.Series, values: pd.Series) -> None:
    if pd.api.types.is_datetime64_any_dtype(x):
        locator = matplotlib.dates.AutoDateLocator(minticks=3, maxticks=7)
        axes.xaxis.set_major_locator(locator)
        axes.xaxis.set_major_formatter(matplotlib.dates.ConciseDateFormatter(locator))
    elif isinstance(values.iloc[0], str) and values.nunique() <= MOST_MARKED:
        axes.set_xticks(x.unique(), values.unique(), rotation=45, ha="right", **LITERAL)
    else:
        whole = bool((x % 1 == 0).all())
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=whole, steps=[1, 2, 5, 10]))
        axes.ticklabel_format(axis="x", useOffset=False)


def _title_and_zero(axes: Axes, title: str, about: dict[Any, Any], draw_line: Any) -> None:
    axes.set_title(layout.label(title, 34), fontsize="medium", **LITERAL)
    if "contrast" in about or about["quantity"] in SIGNED or _is_of_coefficients(about):
        draw_line(0, color=GREY, linewidth=0.8, zorder=0)


def _is_of_coefficients(about: dict[Any, Any]) -> bool:
    return about["quantity"] == "score" and "formula" in about


def _finish(figure: Figure, readings: Readings, about: dict[Any, Any], marks: str) -> Figure:
    """Add the title, and a caption that says what each mark is."""
    rows, sentences = readings.rows, ["A MAP fit has no intervals."]
    if "interval" in rows:
        sentences = [f"{marks} are {rows['interval'].iloc[0]} intervals.", about.get("note", "")]
    if n_left_out := sum(map(len, json.loads(about.get("left_out", "{}")).values())):
        sentences.append(
            f"Words that are too rare somewhere are left out throughout ({n_left_out})."
        )
    if "placebo_mean" in rows:
        mark = "A dotted line" if marks == "Bands" else "A black tick"
        sentences.append(f"{mark} is the placebo: the mean for random words of like frequency.")
    if "placebo_lower" in rows:
        sentences.append("Grey holds 90% of them.")
    sentences.append(about.get("nearby", ""))
    if len(masked := rows[rows["estimate"].isna()]):
        reason = masked["masked"].iloc[0].split(" (it almost")[0] if "masked" in rows else ""
        sentences.append(f"A cross on the axis marks too little text ({len(masked):,} in all).")
        sentences.append(reason and f"For example, {layout.label(reason, 200, lines=1)}.")
    if title := describe_contrast(about) or about.get("at"):
        layout.add_title(figure, title)
    layout.add_caption(figure, sentences)
    return figure
