"""Figures of the checks on a result: its robustness, its calibration and its stability."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pmemb.diagnostics.stability_measures import require_study
from pmemb.errors import InputTypeError
from pmemb.reporting import wording
from pmemb.reporting.figures import layout
from pmemb.reporting.figures.layout import GREY, LITERAL

STABILITY_PANELS = {
    "distance": "Displacement\n(L2, over words)",
    "cosine": "Cosine between runs\n(over words)",
    "diffusion_distance": "Diffusion distance\n(between histograms)",
    "symmetric_kl": "Symmetric KL\n(between histograms)",
}


def plot_robustness(grid: pd.DataFrame) -> Figure:
    """Draw each item's estimates in rising order, over dots that mark each one's settings.

    This is the specification curve of Simonsohn, Simmons and Nelson (2020). A hollow point's
    interval holds zero.

    Parameters
    ----------
    grid : pandas.DataFrame
        From `robustness`, or some of its rows.

    Returns
    -------
    matplotlib.figure.Figure
    """
    info = layout.info_for_plot(grid, ["estimate", "sign_holds"], "pmemb.robustness")
    if "varied" not in info.details:
        raise InputTypeError("This table has lost its attrs. Take it from pmemb.robustness again.")
    items = list(grid.groupby(info.details["items"], sort=False, dropna=False))
    choices = [(name, value) for name in info.details["varied"] for value in grid[name].unique()]
    width, depth = np.clip(2.2 + 0.22 * len(items[0][1]), 4.4, 9), 0.22 * len(choices)
    titles = [" – ".join(map(str, item)) for item, _ in items]
    figure, panels = layout.panels(titles, (width, 3 + depth))
    layout.name_axes(panels, y=wording.describe_axis(info))
    for axes, (_, rows) in zip(panels, items):
        rows, places = rows.sort_values("estimate"), np.arange(len(rows))
        layout.draw_points(axes, places, rows.filter(["estimate", "lower", "upper"]), upright=True)
        if "lower" in rows:
            fills = np.where((rows["lower"] <= 0) & (rows["upper"] >= 0), "white", "C0")
            axes.scatter(places, rows["estimate"], s=8, c=fills, zorder=3)
        axes.axhline(0, **layout.ZERO_LINE)
        axes.set(xticks=[], xlim=(-0.5, len(rows) - 0.5))
        top, bottom = axes.get_subplotspec().subgridspec(2, 1, height_ratios=[2.4, depth])
        axes.set_subplotspec(top)
        _mark_settings(figure.add_subplot(bottom, sharex=axes), rows, choices)
    sentences = ["Each point is a new fit, with the settings marked under it."]
    if "lower" in grid:
        level = wording.level_of(info.interval)
        sentences.append(f"Bars are {level} intervals. A point is hollow if its bar holds zero.")
    if grid["estimate"].isna().any():
        sentences.append("A cross marks too little text.")
    return layout.captioned(figure, wording.describe_contrast(info), sentences)


def _mark_settings(axes: Axes, rows: pd.DataFrame, choices: list[tuple[str, Any]]) -> None:
    for height, (name, value) in enumerate(choices):
        places = np.flatnonzero(rows[name] == value)
        axes.axhline(height, color="0.9", linewidth=0.8)
        axes.plot(places, np.full(len(places), height), "o", color="0.25", markersize=4)
    labels = [layout.label(f"{name} = {value}", 34, lines=1) for name, value in choices]
    axes.set_yticks(range(len(choices)), labels, **LITERAL)
    axes.set_ylim(len(choices) - 0.5, -0.5)
    axes.set_frame_on(False)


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
    info = layout.info_for_plot(calibration, ["coverage", "se", "nominal"], "check_calibration")
    coverage, margin = 100 * calibration["coverage"], 200 * calibration["se"]
    lower, upper = coverage - margin, (coverage + margin).clip(upper=100)
    rows = pd.DataFrame({"estimate": coverage, "lower": lower, "upper": upper})
    strata = wording.spell_points(calibration.index.to_frame())
    figure, (axes,) = layout.row_panels([("", rows.set_axis(strata))])
    nominal = 100 * calibration["nominal"].iloc[0]
    axes.axvline(nominal, color=GREY, linestyle="--")
    axes.set_xlim(min(lower.min() - 2, nominal - 10), 100.5)
    axes.set_xlabel("pairs of words whose interval holds (%)")
    test = "Growth" if info.details.get("test") == "growth" else "Split-half"
    title = f"{test} test of {nominal:g}% {info.settings.method or ''} intervals"
    caption = "Bars reach two standard errors to each side. The dashed line is the aim."
    return layout.captioned(figure, title, [caption])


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
    mosaic: Any = [[*(f"{row} {name}" for name in STABILITY_PANELS), "overlap"] for row in rows]
    size = 4.5 * max(3, result.sizes["case"]), 0.6 + 2.6 * len(rows)
    figure, axes = plt.subplot_mosaic(mosaic, figsize=size, layout="constrained")
    for row in rows:
        axes[f"{row} distance"].set_ylabel(row, fontsize="large", fontweight="bold")
        for name, title in STABILITY_PANELS.items():
            _boxes(axes[f"{row} {name}"], result[name].sel(alignment=row), title)
    _boxes(axes["overlap"], result["overlap"], f"Top-{result.k} neighbour overlap\n(over words)")
    sentences = [
        f"A case names what differs between two runs, and has {result.sizes['pair']} such pairs.",
        f"They are compared on {result.sizes['word']:,} words, in {result.dim} dimensions.",
        "Boxes are quartiles, and whiskers the 5th and 95th percentiles.",
    ]
    return layout.captioned(figure, f"Stability of {result.trainer:.60}", sentences)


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
