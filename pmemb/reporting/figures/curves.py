"""Estimates as curves over a scale such as time, above the uses of their words."""

import re
from numbers import Real
from typing import Any, NamedTuple

import matplotlib.dates
import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from pmemb.corpus.dates import parse_dates
from pmemb.queries.info import ResultInfo
from pmemb.regression.design.covariates import CROSS
from pmemb.reporting.figures import layout
from pmemb.reporting.figures.layout import GREY, LITERAL
from pmemb.reporting.wording import describe_axis

FEWEST_ON_A_LINE = 3  # two numbers are more often codes than a scale
MOST_SERIES = 6  # that one panel can tell apart
MOST_MARKED = 15  # markers on a line; on a longer one, they only tell the lines apart
# Of the axis. A smooth's twenty cosines resolve nothing finer, so a shorter gap hides nothing.
SHORTEST_SILENCE = 1 / 20
STRIP = 0.11  # of a panel's height, for each word's uses
VALUES = ["estimate", "lower", "upper", "placebo_mean", "placebo_lower", "placebo_upper"]
USES = "Grey bars show when each word is used. A line stops where its word is absent."
SPAN_OF_NUMBERS = re.compile(r"[\[(]?(-?[\d.]+)(s|\s*[-–,]\s*-?[\d.]*[\])]?)")


class Scale(NamedTuple):
    """The covariate along the bottom: each row's value, its place `x`, and its other covariates."""

    values: pd.Series
    x: pd.Series
    others: pd.DataFrame


def scale_of(points: pd.DataFrame) -> Scale | None:
    """The ordered covariate that has most values. Groups such as "left / 1990" are parted."""
    if list(points) == ["group"]:
        parts = points["group"].astype(str).str.split(CROSS, expand=True)
        if parts.shape[1] > 1 and parts.notna().all(axis=None):
            points = parts.apply(_numbers_if_all_are)
    for name in points.nunique().sort_values(ascending=False, kind="stable").index:
        if (x := _positions(points[name])) is not None:
            return Scale(points[name], x, points.drop(columns=name))
    return None


def _numbers_if_all_are(texts: pd.Series) -> pd.Series:
    numbers = pd.to_numeric(texts, errors="coerce")
    return numbers if numbers.notna().all() else texts


def _positions(values: pd.Series) -> pd.Series | None:
    """Where each value lies on an axis, if the values are numbers, dates or spans of numbers."""
    labels = pd.Index(values.unique())
    if len(labels) < FEWEST_ON_A_LINE:
        return None
    if isinstance(labels, pd.DatetimeIndex) or all(isinstance(each, Real) for each in labels):
        return values.infer_objects()
    spans = [SPAN_OF_NUMBERS.fullmatch(text) for text in labels.astype(str)]
    starts = pd.to_numeric(pd.Index([span and span[1] for span in spans]), errors="coerce")
    if starts.is_unique and starts.notna().all():  # "1990s", "1790–1860", "1981–", "(1900, 1950]"
        return values.map(dict(zip(labels, starts)))
    dates = parse_dates(labels.astype(str))
    return None if dates is None or dates.doubt else values.map(dict(zip(labels, dates.times)))


def draw_curves(
    rows: pd.DataFrame, scale: Scale, info: ResultInfo, uses: xr.Dataset | None
) -> Figure:
    """A panel for each item, and a line for each series; or, with many series, a panel for each."""
    numbers, series = pd.factorize(rows["series"])
    rows = rows.assign(x=scale.x, number=numbers)
    if len(series) > MOST_SERIES:
        rows["item"] = rows["item"] * len(series) + numbers
        rows = rows.assign(name=rows["name"] + ": " + rows["series"], number=0)
    titles = rows.groupby("item")["name"].first().tolist()
    size = (6.4, 3.6) if len(titles) == 1 else (4, 3.2)
    figure, grid = layout.panels(titles, size, sharex=True, sharey=info.quantity != "weat")
    for axes, (_, panel) in zip(grid, rows.groupby("item")):
        words = panel["words"].iloc[0]
        for _, line in panel.sort_values("x").groupby("number"):
            if uses:
                own_uses = uses.sel(scale.others.loc[line.index[0]].to_dict())
                moving = words if info.settings.moving == "all" else words[:1]
                line = _cut_at_silences(line, own_uses, moving)
            _draw_curve(axes, line)
        if uses:
            _draw_uses(axes, uses, words, scale.x)
        mark_scale(axes, scale.x, scale.values)
    if uses:  # lower the floors, so that no curve runs through the strips
        share = STRIP * len(words) + 0.03
        for axes, (low, high) in zip(grid, [axes.get_ylim() for axes in grid]):
            axes.set_ylim(low - (high - low) * share / (1 - share), high)
    name = scale.values.name
    is_named = isinstance(name, str) and name != "group"
    layout.name_axes(grid, x=str(name) if is_named else "", y=describe_axis(info))
    if rows["number"].any():
        layout.add_legend(figure, series)
    return figure


def mark_scale(axes: Axes, x: pd.Series, values: pd.Series) -> None:
    """Label the bottom axis, along which these `values` lie at `x`."""
    if pd.api.types.is_datetime64_any_dtype(x):
        locator = matplotlib.dates.AutoDateLocator(minticks=3, maxticks=7)
        axes.xaxis.set_major_locator(locator)
        axes.xaxis.set_major_formatter(matplotlib.dates.ConciseDateFormatter(locator))
    elif isinstance(values.iloc[0], str) and values.nunique() <= MOST_MARKED:
        axes.set_xticks(x.unique(), values.unique(), rotation=45, ha="right", **LITERAL)
    else:
        are_whole = bool((x.dropna() % 1 == 0).all())
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=are_whole, steps=[1, 2, 5, 10]))
        axes.ticklabel_format(axis="x", useOffset=False)


def _draw_curve(axes: Axes, line: pd.DataFrame) -> None:
    x, series = line["x"].to_numpy(), line["number"].iloc[0]
    style, step = layout.style_of(series), 1 + len(x) // (MOST_MARKED + 1)
    is_marked = (np.arange(len(x)) % step == 0) & (step == 1 or series > 0)
    axes.plot(x, line["estimate"].to_numpy(), markersize=4, markevery=list(is_marked), **style)
    # A band needs two points, so one that stands alone gets a bar. A masked one gets its cross.
    is_known = line["estimate"].notna()
    is_joined = is_known & (is_known.shift(fill_value=False) | is_known.shift(-1, fill_value=False))
    is_apart = (~is_joined & ~line.get("silent", np.False_)).to_numpy()
    if is_apart.any():
        layout.draw_points(axes, x[is_apart], line[is_apart], series, upright=True)
    if "lower" in line:
        axes.fill_between(x, line["lower"], line["upper"], color=style["color"], alpha=0.2, lw=0)
    if "placebo_mean" in line:
        axes.plot(x, line["placebo_mean"].to_numpy(), ":", color=style["color"])
    if "placebo_lower" in line:
        band = line["placebo_lower"], line["placebo_upper"]
        axes.fill_between(x, *band, linewidth=0, **layout.PLACEBO_BAND)


def _cut_at_silences(line: pd.DataFrame, uses: xr.Dataset, words: list[str]) -> pd.DataFrame:
    """The line with no values in a silence of one of the words. ``silent`` marks those rows.

    A silence is a long stretch that has text, and none of the word. One at either end counts
    whatever its length.
    """
    uses = uses.isel(used_at=uses["text_length"].values > 0)
    values, x = uses["used_at"].values, line["x"].to_numpy()
    is_silent, is_gap_after = np.zeros((2, len(line)), bool)
    for word in words:
        if not len(used := np.flatnonzero(_counts_of(word, uses))):
            continue
        is_long = np.diff(values[used]) > SHORTEST_SILENCE * (values[-1] - values[0])
        (gaps,) = np.nonzero(is_long & (np.diff(used) > 1))
        starts, stops = values[used[gaps]], values[used[gaps + 1]]
        is_silent |= ((x[:, None] > starts) & (x[:, None] < stops)).any(axis=1)
        is_silent |= (x < values[used[0]]) & (used[0] > 0)
        is_silent |= (x > values[used[-1]]) & (used[-1] < len(values) - 1)
        is_gap_after[:-1] |= ((x[:-1, None] <= starts) & (x[1:, None] >= stops)).any(axis=1)
    line = line.assign(
        silent=is_silent & line["estimate"].notna()
    )  # a masked value keeps its cross
    # Where a whole silence falls between two points, an empty row breaks the line.
    line = pd.concat([line, line[is_gap_after].assign(silent=True)]).sort_values("x", kind="stable")
    line.loc[line["silent"], line.columns.intersection(VALUES)] = np.nan
    return line


def _draw_uses(axes: Axes, uses: xr.Dataset, words: list[str], x: pd.Series) -> None:
    """A strip of bars for each word, along the bottom of the panel and each on its own scale."""
    ends = np.array([x.min(), x.max()], uses["used_at"].dtype if x.dtype.kind == "M" else float)
    uses, on_axis = uses.sel(used_at=slice(*ends)), axes.get_xaxis_transform()
    axes.plot(ends, [0, 0], linestyle="", transform=on_axis)  # the whole axis
    for place, word in enumerate(reversed(words)):
        counts, floor = _counts_of(word, uses), STRIP * place + 0.03
        heights = STRIP * (0.1 + 0.45 * counts[counts > 0] / max(counts.max(), 1))
        at = uses["used_at"].values[counts > 0]
        axes.vlines(at, floor, floor + heights, GREY, linewidth=1, transform=on_axis)
        label = f"{layout.label(word, 30, lines=1)}: {counts.sum():,} uses"
        style: dict[str, Any] = {"size": "x-small", "color": "0.25", "va": "bottom", **LITERAL}
        axes.text(0.01, floor + 0.55 * STRIP, label, transform=axes.transAxes, **style)


def _counts_of(label: str, uses: xr.Dataset) -> np.ndarray:
    """The uses at each value. A word that a query holds twice is labelled as in "war (2)"."""
    word = label if label in uses["used_word"] else label.rpartition(" (")[0]
    counts = uses["count"].sel(used_word=word)
    return counts.sum([dim for dim in counts.dims if dim != "used_at"]).values
