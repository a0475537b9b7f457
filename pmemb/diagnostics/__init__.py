"""Checking a method, a model or a result: calibration, robustness, influence and stability."""
