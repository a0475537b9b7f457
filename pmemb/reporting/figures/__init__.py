"""The figures that `pmemb.plots` offers."""
