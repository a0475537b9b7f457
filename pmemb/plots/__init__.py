"""Figures for a paper. Each function takes the result of an analysis and returns a figure."""

from pmemb.plots.intervals import plot_groups, plot_intervals, plot_validation
from pmemb.plots.robustness import plot_robustness
from pmemb.plots.stability import plot_stability
from pmemb.plots.tables import plot_calibration, plot_neighbors, plot_ranking
from pmemb.plots.trajectory import plot_trajectory
from pmemb.plots.wordmap import plot_map

__all__ = [
    "plot_calibration",
    "plot_groups",
    "plot_intervals",
    "plot_map",
    "plot_neighbors",
    "plot_ranking",
    "plot_robustness",
    "plot_stability",
    "plot_trajectory",
    "plot_validation",
]
