"""The plots that ArviZ lacks. Each takes the result of an analysis and returns a figure."""

from pmemb.plots.intervals import plot_calibration, plot_groups, plot_neighbors
from pmemb.plots.robustness import plot_robustness
from pmemb.plots.stability import plot_stability

__all__ = ["plot_calibration", "plot_groups", "plot_neighbors", "plot_robustness", "plot_stability"]
