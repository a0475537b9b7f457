"""Figures for a paper. Each function takes the result of an analysis and returns a figure."""

from pmemb.reporting.figures.checks import plot_calibration, plot_robustness, plot_stability
from pmemb.reporting.figures.intervals import plot_groups, plot_intervals
from pmemb.reporting.figures.maps import plot_map, plot_trajectory
from pmemb.reporting.figures.ranked import plot_neighbors, plot_ranking
from pmemb.reporting.figures.scored import plot_scores, plot_validation

__all__ = [
    "plot_calibration",
    "plot_groups",
    "plot_intervals",
    "plot_map",
    "plot_neighbors",
    "plot_ranking",
    "plot_robustness",
    "plot_scores",
    "plot_stability",
    "plot_trajectory",
    "plot_validation",
]
