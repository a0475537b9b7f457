"""What the figures share: panels, labels, captions, and points with intervals.

Colours and fonts follow the active style, such as ArviZ's.
"""

import math
import textwrap
from collections.abc import Iterable
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from pmemb.errors import InputError, InputTypeError, warn
from pmemb.queries.info import FitSettings, Kind, ResultInfo, info_of
from pmemb.queries.results import one_line

LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}  # a word may hold $ or _
MAX_PANELS, MAX_ROWS = 48, 400
MARKERS = "osD^vP<>X*"  # series differ in shape as well as colour, for print
GREY = "0.45"
ZERO_LINE: dict[str, Any] = {"color": GREY, "linewidth": 0.8, "zorder": 0}
PLACEBO_BAND: dict[str, Any] = {"color": "0.5", "alpha": 0.2, "zorder": 0}

# Sizes are in inches.
ROW_HEIGHT, LINE_HEIGHT = 0.26, 0.17
LETTER_WIDTH, SMALL_LETTER_WIDTH = 0.085, 0.068
LABEL_LETTERS = 40  # on one line


def info_for_plot(frame: Any, columns: list[str], source: str, index: str = "") -> ResultInfo:
    """The record of a table that must have these columns. One read from CSV has a blank record."""
    is_whole = isinstance(frame, pd.DataFrame) and set(columns) <= set(frame)
    if not is_whole or (index and index not in frame.index.names):
        raise InputTypeError(f"This plot takes the whole DataFrame from {source}, with its index.")
    if frame.empty:
        raise InputError("The table has no rows to draw. Select some.")
    return info_of(frame) or ResultInfo(Kind.ESTIMATES, FitSettings())


def label(value: Any, width: int = LABEL_LETTERS, lines: int = 2) -> str:
    """A user's text, wrapped, cut if very long, and with control characters spelt out."""
    text = one_line(str(value))
    _warn_of_missing_glyphs(text)
    wrapped = textwrap.wrap(text, width, break_on_hyphens=False)
    if len(wrapped) > lines:  # keep the end, where similar labels often differ
        wrapped = [*wrapped[: lines - 1], "…" + text[1 - width :]]
    return "\n".join(wrapped)


def panels(titles: list[str], size: tuple[float, float], **sharing: Any) -> tuple[Figure, list]:
    """A grid with a panel for each title, of this width and height."""
    n = len(titles)
    if not 0 < n <= MAX_PANELS:
        raise InputError(f"That would be {n} panels. Select between 1 and {MAX_PANELS}.")
    columns = min(n, 3) if n in (1, 2, 3, 5, 6, 9) else 2 if n == 4 else 4
    rows = math.ceil(n / columns)
    inches = size[0] * columns, size[1] * rows
    figure = plt.figure(figsize=inches, layout="constrained")
    grid = figure.subplots(rows, columns, squeeze=False, gridspec_kw={"wspace": 0.06}, **sharing)
    for spare in grid.flat[n:]:
        spare.remove()
    for axes, title in zip(grid.flat, titles):
        axes.spines[["top", "right"]].set_visible(False)
        axes.set_title(label(title, 34), fontsize="medium", **LITERAL)
    for axes in grid.flat[n - columns : n]:  # some stand over a spare panel
        axes.tick_params(labelbottom=True)
    return figure, list(grid.flat[:n])


def row_panels(
    parts: list[tuple[str, pd.DataFrame]], n_series: int = 1, **sharing: Any
) -> tuple[Figure, list[Axes]]:
    """A panel for each title and table, with a row for each estimate, named by its index.

    The rows leave room for `n_series` series, of which this is the first.
    """
    n_rows = max((len(rows) for _, rows in parts), default=0)
    if n_rows > MAX_ROWS:
        raise InputError(f"That would be {n_rows:,} rows. Select at most {MAX_ROWS}.")
    names = [label(name) for _, rows in parts for name in rows.index]
    n_lines = max((name.count("\n") + 1 for name in names), default=1)
    row_height = max(ROW_HEIGHT, 0.05 + LINE_HEIGHT * n_lines, 0.08 + 0.11 * n_series)
    size = (4.6 if len(parts) == 1 else 3.2), 1.15 + row_height * n_rows
    figure, grid = panels([title for title, _ in parts], size, **sharing)
    enlarge(figure, width=width_of(names) * (1 if sharing.get("sharey") else _n_columns(grid)))
    for axes, (_, rows) in zip(grid, parts):
        axes.locator_params(axis="x", nbins=5)
        draw_rows(axes, rows, 0, n_series)
        axes.set_yticks(range(len(rows)), list(map(label, rows.index)), **LITERAL)
        axes.set_ylim(len(rows) - 0.4, -0.6)
        axes.tick_params(axis="y", length=0, pad=7)
    return figure, grid


def draw_rows(axes: Axes, rows: pd.DataFrame, series: int, n_series: int) -> None:
    """One of several series, which lie side by side within each row."""
    offset = 0.75 * (series - (n_series - 1) / 2) / n_series
    draw_points(axes, np.arange(len(rows)) + offset, rows, series, band=9 / n_series**0.5)


def draw_points(
    axes: Axes, places: Any, rows: Any, series: int = 0, upright: bool = False, band: float = 9
) -> None:
    """Each row's ``estimate`` at its place, with any bounds and placebo, or a cross if masked.

    Values run from left to right, or upward if `upright`. `band` is the placebo's thickness.
    """

    def mark(values: Any, at: Any, **style: Any) -> None:
        x, y = (at, values) if upright else (values, at)
        axes.plot(np.asarray(x), np.asarray(y), linestyle="", **style)

    style, bars = style_of(series), axes.vlines if upright else axes.hlines
    if "lower" in rows:
        bars(places, rows["lower"], rows["upper"], color=style["color"])
    mark(rows["estimate"], places, markersize=5, **style)
    if "placebo_mean" in rows:
        mark(rows["placebo_mean"], places, marker="_" if upright else "|", color="0.15")
    if "placebo_lower" in rows:
        bars(places, rows["placebo_lower"], rows["placebo_upper"], linewidth=band, **PLACEBO_BAND)
    if len(masked := places[rows["estimate"].isna().to_numpy()]):
        # On the axis itself, so that a cross does not pass for a value.
        on_axis = axes.get_xaxis_transform() if upright else axes.get_yaxis_transform()
        offsets = np.full(len(masked), 0.012 * series * upright)
        mark(offsets, masked, marker="x", color=style["color"], transform=on_axis, clip_on=False)


def style_of(series: int) -> dict[str, Any]:
    return {"color": f"C{series}", "marker": MARKERS[series % len(MARKERS)]}


def name_axes(grid: list[Axes], x: str = "", y: str = "") -> None:
    """Name x under each column of panels, and y beside each row."""
    for axes in grid[-_n_columns(grid) :]:
        axes.set_xlabel("\n".join(map(label, x.splitlines())), **LITERAL)
    for axes in grid[:: _n_columns(grid)]:
        axes.set_ylabel("\n".join(map(label, y.splitlines())), **LITERAL)


def enlarge(figure: Figure, width: float = 0, height: float = 0) -> None:
    """Make room, so that what is added does not squeeze the panels."""
    figure.set_size_inches(*(figure.get_size_inches() + [width, height]))


def add_legend(figure: Figure, labels: Iterable[str]) -> None:
    """A key to the series, right of the panels."""
    names = [label(name, 24, lines=3) for name in labels]
    enlarge(figure, width=0.7 + width_of(names))
    handles = [Line2D([], [], **style_of(series)) for series in range(len(names))]
    legend = figure.legend(handles, names, loc="outside right center", frameon=False)
    plt.setp(legend.get_texts(), **LITERAL)


def captioned(figure: Figure, title: str | None, sentences: Iterable[str | None]) -> Figure:
    """Write over and under the figure. ``figure.supxlabel("")`` removes the caption."""
    if title:
        title = label(title, int(figure.get_figwidth() / (1.2 * LETTER_WIDTH)), lines=3)
        enlarge(figure, height=0.1 + 1.2 * LINE_HEIGHT * len(title.splitlines()))
        figure.suptitle(title, **LITERAL)
    width = int(figure.get_figwidth() / SMALL_LETTER_WIDTH)
    caption = label(" ".join(filter(None, sentences)), width, lines=12)
    enlarge(figure, height=LINE_HEIGHT * len(caption.splitlines()))
    figure.supxlabel(caption, x=0.01, ha="left", fontsize="small", color="0.25", **LITERAL)
    return figure


def _warn_of_missing_glyphs(text: str) -> None:
    if text.isascii():
        return
    families = [font_manager.FontProperties(family=[name]) for name in plt.rcParams["font.family"]]
    fonts = [font_manager.get_font(font_manager.findfont(family)) for family in families]
    if any(c.isprintable() and not any(f.get_char_index(ord(c)) for f in fonts) for c in text):
        warn(
            "The figure's font lacks some letters of its labels, which will be drawn as boxes. Add "
            'a font that has them, such as "Noto Sans CJK JP", to font.family in Matplotlib\'s '
            "rcParams or in a file called matplotlibrc."
        )


def width_of(names: list[str]) -> float:
    return LETTER_WIDTH * max((len(line) for name in names for line in name.split("\n")), default=0)


def _n_columns(grid: list[Axes]) -> int:
    return grid[0].get_gridspec().ncols  # type: ignore[union-attr]
