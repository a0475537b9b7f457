"""Checking a method or a model: calibration, held-out scores and simulation."""
