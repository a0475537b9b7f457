"""Boxplots of a stability study."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pmemb.diagnostics.stability.results import require_study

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
