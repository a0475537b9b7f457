"""The specification curve of Simonsohn, Simmons and Nelson (2020).

Boxplots of a stability study.
"""

import math
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pmemb.diagnostics.stability_measures import require_study
from pmemb.errors import InputError, InputTypeError
from pmemb.reporting.figures import layout
from pmemb.reporting.figures.layout import LITERAL, MAX_PANELS
from pmemb.reporting.figures.wording import describe_axis, describe_contrast


def plot_robustness(grid: pd.DataFrame) -> Figure:
    """Draw each item's estimates in rising order, over dots that mark each one's settings.

    A hollow point's interval holds zero.

    Parameters
    ----------
    grid : pandas.DataFrame
        From `robustness`, or some of its rows.

    Returns
    -------
    matplotlib.figure.Figure
    """
    if not isinstance(grid, pd.DataFrame) or "varied" not in grid.attrs:
        raise InputTypeError("This plot takes the DataFrame from pmemb.robustness.")
    items = list(grid.groupby(grid.attrs["items"], sort=False, dropna=False))
    if not 0 < len(items) <= MAX_PANELS:
        raise InputError(
            f"That would be {len(items)} curves. Select the rows of 1 to {MAX_PANELS}."
        )
    choices = [(name, value) for name in grid.attrs["varied"] for value in grid[name].unique()]
    n_columns = 2 if len(items) == 4 else min(len(items), 3)
    n_rows = math.ceil(len(items) / n_columns)
    width = np.clip(2.2 + 0.22 * len(items[0][1]), 4.4, 9)
    heights = [2.4, 0.2 + 0.22 * len(choices)]
    figure, panels = plt.subplots(
        2 * n_rows,
        n_columns,
        figsize=(width * n_columns, (sum(heights) + 0.7) * n_rows + 0.3),
        height_ratios=heights * n_rows,
        squeeze=False,
        layout="constrained",
    )
    for number, (curve, dots) in enumerate(zip(panels[::2].flat, panels[1::2].flat)):
        if number >= len(items):
            curve.remove()
            dots.remove()
            continue
        item, rows = items[number]
        rows = rows.sort_values("estimate")
        _curve(curve, rows)
        _dots(dots, rows, choices)
        curve.set_title(layout.label(" – ".join(map(str, item)), 34), fontsize="medium", **LITERAL)
        if number % n_columns == 0:
            curve.set_ylabel(describe_axis(grid.attrs))
    caption = "Settings are in order of their estimates."
    if "interval" in grid:
        caption += f" Bars are {grid['interval'].iloc[0]} intervals; hollow if they hold zero."
    if title := describe_contrast(grid.attrs):
        layout.add_title(figure, title)
    layout.add_caption(figure, [caption])
    return figure


def _curve(axes: Axes, rows: pd.DataFrame) -> None:
    places, clear = np.arange(len(rows)), np.ones(len(rows), bool)
    if "lower" in rows:
        axes.vlines(places, rows["lower"], rows["upper"], color="C0")
        clear = ((rows["lower"] > 0) | (rows["upper"] < 0)).to_numpy()
    fills = np.where(clear, "C0", "white")
    axes.scatter(places, rows["estimate"], c=fills, edgecolors="C0", zorder=3)
    axes.axhline(0, color="grey", linewidth=0.8)
    for place in places[rows["estimate"].isna()]:
        axes.text(
            place, 0.5, "masked", rotation=90, ha="center", transform=axes.get_xaxis_transform()
        )
    axes.set(xticks=[], xlim=(-0.5, len(rows) - 0.5))


def _dots(axes: Axes, rows: pd.DataFrame, choices: list[tuple[str, Any]]) -> None:
    names = list(dict.fromkeys(name for name, _ in choices))
    for height, (name, value) in enumerate(choices):
        places = np.flatnonzero(rows[name] == value)
        axes.axhline(height, color="0.9", linewidth=0.8, zorder=1)
        axes.scatter(
            places, np.full(len(places), height), 18, f"C{1 + names.index(name)}", zorder=2
        )
    labels = [f"{name} = {value!s:.24}" for name, value in choices]
    axes.set_yticks(range(len(choices)), labels, **LITERAL)
    axes.set(xticks=[], xlim=(-0.5, len(rows) - 0.5), ylim=(len(choices) - 0.5, -0.5))
    axes.grid(False)


_PANELS = {
    "distance": "Displacement\n(L2, over words)",
    "cosine": "Cosine between runs\n(over words)",
    "diffusion_distance": "Diffusion distance\n(between histograms)",
    "symmetric_kl": "Symmetric KL\n(between histograms)",
}


def plot_stability(result: xr.Dataset) -> Figure:
    """Draw how far words move in each case of a study, raw and aligned.

    The diffusion distance, symmetric KL and cosine of the raw row are Figures 2, 3 and 4 of
    Sanzhar, Pak and Jaxylykova. The first two compare the pairs of a case with each other, so they
    show how much displacement varies. The first column shows how large it is.

    Parameters
    ----------
    result : xarray.Dataset
        From `pmemb.stability.study`.

    Returns
    -------
    matplotlib.figure.Figure
    """
    require_study(result)
    rows = result["alignment"].to_numpy()
    mosaic: Any = [[*(f"{row} {name}" for name in _PANELS), "overlap"] for row in rows]
    size = 4.5 * max(3, result.sizes["case"]), 1 + 2.6 * len(rows)
    figure, axes = plt.subplot_mosaic(mosaic, figsize=size, layout="constrained")
    for row in rows:
        axes[f"{row} distance"].set_ylabel(row, fontsize="large", fontweight="bold")
        for name, title in _PANELS.items():
            _boxes(axes[f"{row} {name}"], result[name].sel(alignment=row), title)
    _boxes(axes["overlap"], result["overlap"], f"Top-{result.k} neighbour overlap\n(over words)")
    figure.suptitle(_title(result), parse_math=False, usetex=False)
    figure.supxlabel(
        "What differs between the two runs. Boxes are quartiles, whiskers the 5th and 95th "
        "percentiles.",
        fontsize="medium",
    )
    return figure


def _boxes(axes: Axes, values: xr.DataArray, title: str) -> None:
    axes.set_title(title, fontsize="medium")
    if not values.count():
        note = "no values" if values.size else "needs two pairs"
        axes.text(0.5, 0.5, note, ha="center", transform=axes.transAxes)
        axes.set(xticks=[], yticks=[])
        return
    axes.boxplot(
        [case[~np.isnan(case)] for case in values.transpose("case", ...).to_numpy()],
        tick_labels=list(values["case"].to_numpy()),
        whis=(5, 95),
        widths=0.6,
        showfliers=False,
        patch_artist=True,
        boxprops={"facecolor": "#cfe1f2"},
        medianprops={"color": "#08519c", "linewidth": 2},
    )
    axes.ticklabel_format(axis="y", useOffset=False)
    if values.name != "cosine":
        axes.set_ylim(0, 1.04 * axes.get_ylim()[1])


def _title(result: xr.Dataset) -> str:
    return (
        f"Stability of {result.attrs['trainer'][:60]} (dim {result.attrs['dim']}, "
        f"words {result.sizes['word']:,}, pairs a case {result.sizes['pair']})"
    )
