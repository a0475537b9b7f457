"""Under a curve, its words' uses; and no line where the word that moves is not used."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes

from pmemb.reporting.figures import layout
from pmemb.reporting.figures.layout import GREY, LITERAL

# Of the axis. A smooth's twenty cosines resolve nothing finer, so a shorter gap hides nothing.
SHORTEST_SILENCE = 1 / 20
STRIP = 0.11  # of a panel's height, for each word
VALUES = ["estimate", "lower", "upper", "placebo_mean", "placebo_lower", "placebo_upper"]
CAPTION = "Grey bars show each word's uses. The line stops where the word that moves has none."


def uses_of(result: xr.DataTree, scale: Any) -> xr.Dataset | None:
    """A result's uses, if they run along this scale."""
    has_uses = "uses" in result.children and result["uses"].attrs["along"] == scale
    return result["uses"].to_dataset() if has_uses else None


def cut_at_silences(line: pd.DataFrame, uses: xr.Dataset, words: list[str]) -> pd.DataFrame:
    """The rows of a line, less those in a silence of one of the words, and with a gap in each.

    `uses` are those of the line's own level. The column ``silent`` marks the gaps.
    """
    has_text = uses["text_length"].values > 0
    values, x = uses["used_at"].values[has_text], line["x"].to_numpy()
    is_silent, is_gap_after = np.zeros((2, len(line)), bool)
    for word in words:
        own = uses.sel(used_word=_entry(uses, word))
        if not len(used := np.flatnonzero(own["count"].values[has_text])):
            continue
        # A silence is long, and has text in it. One at either end counts whatever its length.
        is_long = np.diff(values[used]) > SHORTEST_SILENCE * (values[-1] - values[0])
        (gaps,) = np.nonzero(is_long & (np.diff(used) > 1))
        starts, stops = values[used[gaps]], values[used[gaps + 1]]
        is_silent |= ((x[:, None] > starts) & (x[:, None] < stops)).any(axis=1)
        is_silent |= (x < values[used[0]]) & (used[0] > 0)
        is_silent |= (x > values[used[-1]]) & (used[-1] < len(values) - 1)
        is_gap_after[:-1] |= ((x[:-1, None] <= starts) & (x[1:, None] >= stops)).any(axis=1)
    rows = np.repeat(np.arange(len(line)), 1 + is_gap_after)
    is_silent &= line["estimate"].notna().to_numpy()  # a masked value keeps its cross
    is_silent = is_silent[rows] | (np.diff(rows, prepend=-1) == 0)
    line = line.iloc[rows].reset_index(drop=True).assign(silent=is_silent)
    line.loc[is_silent, line.columns.intersection(VALUES)] = np.nan
    return line


def draw_uses(axes: Axes, uses: xr.Dataset, words: list[str], x: pd.Series) -> None:
    """A strip of bars for each word, along the bottom of the panel and each on its own scale."""
    ends = np.array([x.min(), x.max()], uses["used_at"].dtype if x.dtype.kind == "M" else float)
    uses = uses.sel(used_at=slice(*ends))
    axes.plot(ends, [0, 0], linestyle="", transform=axes.get_xaxis_transform())  # the whole axis
    for place, word in enumerate(reversed(words)):
        counts = uses["count"].sel(used_word=_entry(uses, word))
        counts = counts.sum([dim for dim in counts.dims if dim != "used_at"])
        used, floor = counts.values > 0, STRIP * place + 0.03
        heights = STRIP * (0.1 + 0.45 * counts.values[used] / max(counts.values.max(), 1))
        on_axis = axes.get_xaxis_transform()
        at = counts["used_at"].values[used]
        axes.vlines(at, floor, floor + heights, GREY, linewidth=1, transform=on_axis)
        label = f"{layout.label(word, 30, lines=1)}: {int(counts.sum()):,} uses"
        style = {"size": "x-small", "color": "0.25", "va": "bottom", **LITERAL}
        axes.text(0.01, floor + 0.55 * STRIP, label, transform=axes.transAxes, **style)


def make_room(grid: list[Axes], n_words: int) -> None:
    """Lower the panels' floors, so that no curve runs through the strips."""
    share = STRIP * n_words + 0.03
    for axes, (low, high) in zip(grid, [axes.get_ylim() for axes in grid]):
        axes.set_ylim(low - (high - low) * share / (1 - share), high)


def _entry(uses: xr.Dataset, label: str) -> str:
    """A word that a query holds twice is labelled as in "war (2)"."""
    return label if label in uses["used_word"] else label.rpartition(" (")[0]
