"""Estimates with their intervals. Colours and fonts follow the active style, such as ArviZ's."""

import math
from numbers import Real
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pmemb.errors import InputError, InputTypeError
from pmemb.posterior.results import describe_interval, table

LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}  # a word may hold $ or _
MAX_PANELS = 24


def plot_neighbors(neighbors: pd.DataFrame) -> Figure:
    """Draw a word's neighbours with their intervals and their chances of being in the top k.

    Parameters
    ----------
    neighbors : pandas.DataFrame
        From the ``neighbors`` of a fit or a contrast, or of groups, which get a panel each.

    Returns
    -------
    matplotlib.figure.Figure
    """
    _require_column(neighbors, "similarity", "fit.neighbors(word)")
    grouped = "group" in neighbors.index.names
    panels = list(neighbors.groupby(level="group", sort=False)) if grouped else [("", neighbors)]
    height = 1.1 + 0.3 * max((len(rows) for _, rows in panels), default=0)
    figure, grid = _panels(len(panels), (6, height), sharex=True)
    for axes, (label, rows) in zip(grid, panels):
        _forest(axes, rows.index.get_level_values("word"), rows["similarity"], rows)
        axes.set_title(str(label), **LITERAL)
        if "p_top_k" in rows:
            side = axes.secondary_yaxis("right")
            side.set_ticks(range(len(rows)), [f"{p:.0%}" for p in rows["p_top_k"]])
            side.set_ylabel(f"chance of being in the top {neighbors.attrs.get('k', 'k')}")
        if "p_positive" in rows:
            axes.axvline(0, color="grey", linewidth=0.8)
    what = "difference in cosine similarity" if "p_positive" in neighbors else "cosine similarity"
    interval = f", with {neighbors.attrs.get('interval', 'its')} interval"
    figure.supxlabel(what + (interval if "lower" in neighbors else ""), fontsize="medium")
    figure.suptitle(f"Neighbours of “{neighbors.attrs.get('word', '')}”", **LITERAL)
    return figure


def plot_groups(result: xr.DataTree, prob: float = 0.9) -> Figure:
    """Draw a quantity over the groups in their order, with its band: a panel a pair or word.

    Parameters
    ----------
    result : xarray.DataTree
        From a query of `Groups`. Masked cells leave gaps.
    prob : float
        The probability inside the band.

    Returns
    -------
    matplotlib.figure.Figure
    """
    frame = table(result, prob)
    if "group" not in frame.index.names:
        raise InputError("plot_groups takes a query of fit_groups. For others use az.plot_forest.")
    labels = list(result["estimate"].to_dataset()["group"].values)
    numeric = all(isinstance(label, Real) and not isinstance(label, np.bool_) for label in labels)
    x = labels if numeric else range(len(labels))
    n_items = len(frame) // len(labels)
    figure, grid = _panels(n_items, (4.6, 3), sharey=result.attrs["quantity"] != "weat")
    for item, axes in enumerate(grid):
        rows = frame.iloc[item::n_items]
        axes.fill_between(x, rows["lower"], rows["upper"], alpha=0.2, linewidth=0)
        axes.vlines(x, rows["lower"], rows["upper"], alpha=0.5)
        axes.plot(x, rows["estimate"], marker="o", markersize=4)
        axes.set_title(" – ".join(map(str, rows.index.to_frame().iloc[0, 1:])), **LITERAL)
        if not numeric:
            step = math.ceil(len(labels) / 16)
            axes.set_xticks(x[::step], map(str, labels[::step]), rotation=30, ha="right", **LITERAL)
    figure.supylabel(f"{result.attrs['quantity']} ({describe_interval(prob)})", fontsize="medium")
    return figure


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
    _require_column(calibration, "coverage", "pmemb.check_calibration(model, method)")
    coverage, margin = 100 * calibration["coverage"], 200 * calibration["se"]
    nominal = 100 * calibration["nominal"].iloc[0]
    figure, (axes,) = _panels(1, (6, 1.4 + 0.35 * len(calibration)))
    bounds = pd.DataFrame(
        {"lower": coverage - margin, "upper": (coverage + margin).clip(upper=100)}
    )
    _forest(axes, calibration.index, coverage, bounds)
    axes.axvline(nominal, color="grey", linestyle="--")
    axes.set_xlim(min(bounds["lower"].min() - 2, nominal - 10), 100)
    axes.set_xlabel("pairs whose halves agree (%), ± 2 standard errors")
    axes.set_title(
        f"Split-half test of {nominal:g}% {calibration.attrs.get('method', '')} intervals"
    )
    return figure


def _forest(axes: Axes, labels: Any, values: pd.Series, bounds: pd.DataFrame) -> None:
    places = np.arange(len(values))
    if "lower" in bounds:
        axes.hlines(places, bounds["lower"], bounds["upper"], color="C0")
    axes.plot(values.to_numpy(), places, "o", color="C0", markerfacecolor="white")
    axes.set_yticks(places, map(str, labels), **LITERAL)
    axes.set_ylim(len(values) - 0.5, -0.5)


def _panels(n: int, size: tuple[float, float], **sharing: Any) -> tuple[Figure, list[Axes]]:
    if not 0 < n <= MAX_PANELS:
        raise InputError(f"That would be {n} panels. Select between 1 and {MAX_PANELS}.")
    columns = 2 if n == 4 else min(n, 3)
    rows = math.ceil(n / columns)
    inches = size[0] * columns, size[1] * rows
    figure, grid = plt.subplots(
        rows, columns, figsize=inches, squeeze=False, layout="constrained", **sharing
    )
    for spare in grid.flat[n:]:
        spare.remove()
    return figure, list(grid.flat[:n])


def _require_column(frame: Any, column: str, source: str) -> None:
    if not isinstance(frame, pd.DataFrame) or column not in frame:
        raise InputTypeError(f"This plot takes the DataFrame from {source}.")
