"""Groups, calibration, model comparison and simulation."""
