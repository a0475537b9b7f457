"""Figures for a paper. Each function takes the result of an analysis and returns a figure."""

from pmemb.reporting.figures.intervals import plot_groups, plot_intervals, plot_validation
from pmemb.reporting.figures.robustness import plot_robustness
from pmemb.reporting.figures.stability import plot_stability
from pmemb.reporting.figures.tables import plot_calibration, plot_neighbors, plot_ranking
from pmemb.reporting.figures.trajectory import plot_trajectory
from pmemb.reporting.figures.wordmap import plot_map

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
