"""What the figures share: panels, labels, captions and rows of intervals.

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

from pmemb.errors import InputError, InputTypeError, warn
from pmemb.queries.results import one_line

LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}  # a word may hold $ or _
MAX_PANELS, MAX_ROWS = 48, 400
MARKERS = "osD^vP<>X*"  # series differ in shape as well as colour, for print
GREY = "0.45"
PLACEBO_BAND: dict[str, Any] = {"color": "0.5", "alpha": 0.2, "zorder": 0}

# Sizes are in inches.
ROW_HEIGHT, LINE_HEIGHT = 0.26, 0.17
LETTER_WIDTH, SMALL_LETTER_WIDTH = 0.085, 0.068
LABEL_LETTERS = 40  # on one line


def label(value: Any, width: int = LABEL_LETTERS, lines: int = 2) -> str:
    """A user's text, wrapped, cut if very long, and with control characters spelt out."""
    text = one_line(str(value))
    _warn_of_missing_glyphs(text)
    wrapped = textwrap.wrap(text, width, break_on_hyphens=False)
    if len(wrapped) > lines:  # keep the end, where similar labels often differ
        wrapped = [*wrapped[: lines - 1], "…" + text[1 - width :]]
    return "\n".join(wrapped)


def panels(n: int, size: tuple[float, float], **sharing: Any) -> tuple[Figure, list[Axes]]:
    """A grid of `n` panels, each of this width and height."""
    if not 0 < n <= MAX_PANELS:
        raise InputError(f"That would be {n} panels. Select between 1 and {MAX_PANELS}.")
    columns = min(n, 3) if n in (1, 2, 3, 5, 6, 9) else 2 if n == 4 else 4
    rows = math.ceil(n / columns)
    inches = size[0] * columns, size[1] * rows
    figure, grid = plt.subplots(
        rows, columns, figsize=inches, squeeze=False, layout="constrained", **sharing
    )
    for spare in grid.flat[n:]:
        spare.remove()
    for axes in grid.flat[:n]:
        axes.spines[["top", "right"]].set_visible(False)
    for axes in grid.flat[max(n - columns, 0) : n]:  # some stand over a spare panel
        axes.tick_params(labelbottom=True)
    return figure, list(grid.flat[:n])


def name_axes(grid: list[Axes], x: str = "", y: str = "") -> None:
    """Name x under each column of panels, and y beside each row."""
    columns = grid[0].get_gridspec().ncols  # type: ignore[union-attr]
    for axes in grid[-columns:]:
        axes.set_xlabel(x, **LITERAL)
    for axes in grid[::columns]:
        axes.set_ylabel(y, **LITERAL)


def enlarge(figure: Figure, width: float = 0, height: float = 0) -> None:
    """Make room, so that what is added does not squeeze the panels."""
    figure.set_size_inches(*(figure.get_size_inches() + [width, height]))


def add_title(figure: Figure, title: str) -> None:
    text = label(title, int(figure.get_figwidth() / (1.2 * LETTER_WIDTH)), lines=3)
    enlarge(figure, height=0.1 + 1.2 * LINE_HEIGHT * len(text.splitlines()))
    figure.suptitle(text, **LITERAL)


def add_caption(figure: Figure, sentences: Iterable[str]) -> None:
    """Write under the figure. ``figure.supxlabel("")`` removes it."""
    width = int(figure.get_figwidth() / SMALL_LETTER_WIDTH)
    text = label(" ".join(filter(None, sentences)), width, lines=12)
    enlarge(figure, height=LINE_HEIGHT * len(text.splitlines()))
    figure.supxlabel(text, x=0.01, ha="left", fontsize="small", color="0.25", **LITERAL)


def add_legend(figure: Figure, axes: Axes, labels: list[str], title: str = "") -> None:
    """A key, right of the panels, to the labelled lines of `axes`."""
    names = [label(name, 24, lines=3) for name in labels]
    enlarge(figure, width=0.7 + _width_of([*names, title]))
    handles = axes.get_legend_handles_labels()[0]
    legend = figure.legend(handles, names, loc="outside right center", frameon=False, title=title)
    for text in [*legend.get_texts(), legend.get_title()]:
        text.set(**LITERAL)


def style_of(series: int) -> dict[str, Any]:
    return {"color": f"C{series}", "marker": MARKERS[series % len(MARKERS)], "label": "series"}


def row_panels(
    n: int, labels: Iterable[Any], n_series: int = 1, **sharing: Any
) -> tuple[Figure, list[Axes]]:
    """Panels with room for a row of intervals beside each of these labels."""
    names = [label(name) for name in labels]
    if len(names) > MAX_ROWS:
        raise InputError(f"That would be {len(names):,} rows. Select at most {MAX_ROWS}.")
    n_lines = max((name.count("\n") + 1 for name in names), default=1)
    row_height = max(ROW_HEIGHT, 0.05 + LINE_HEIGHT * n_lines, 0.08 + 0.11 * n_series)
    width, height = (4.6 if n == 1 else 3.2), 1.0 + row_height * len(names)
    if not sharing.get("sharey"):
        return panels(n, (width + _width_of(names), height), **sharing)
    figure, grid = panels(n, (width, height), **sharing)
    enlarge(figure, width=_width_of(names))
    return figure, grid


def name_rows(axes: Axes, labels: Iterable[Any]) -> None:
    names = [label(name) for name in labels]
    axes.set_yticks(range(len(names)), names, **LITERAL)
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0, pad=7)
    axes.locator_params(axis="x", nbins=6)


def draw_rows(axes: Axes, rows: pd.DataFrame, series: int = 0, n_series: int = 1) -> None:
    """Each row's ``estimate`` as a point, with any bounds and placebo, or a cross if masked."""
    places = np.arange(len(rows)) + 0.75 * (series - (n_series - 1) / 2) / n_series
    style, masked = style_of(series), rows["estimate"].isna().to_numpy()
    if "lower" in rows:
        axes.hlines(places, rows["lower"], rows["upper"], color=style["color"])
    axes.plot(rows["estimate"].to_numpy(), places, linestyle="", markersize=5, **style)
    if "placebo_mean" in rows:
        axes.plot(rows["placebo_mean"].to_numpy(), places, "|", color="0.15", markersize=8)
    if "placebo_lower" in rows:
        band = rows["placebo_lower"], rows["placebo_upper"]
        axes.hlines(places, *band, linewidth=9 / n_series**0.5, **PLACEBO_BAND)
    # On the axis itself, so that a cross does not pass for a value.
    on_axis: dict[str, Any] = {"transform": axes.get_yaxis_transform(), "clip_on": False}
    if masked.any():
        axes.plot(np.zeros(masked.sum()), places[masked], "x", color=style["color"], **on_axis)


def require_column(frame: Any, column: str, source: str) -> None:
    if not isinstance(frame, pd.DataFrame) or column not in frame:
        raise InputTypeError(f"This plot takes the DataFrame from {source}.")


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


def _width_of(names: list[str]) -> float:
    return LETTER_WIDTH * max((len(line) for name in names for line in name.split("\n")), default=0)
