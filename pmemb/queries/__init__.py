"""Fits, and the questions they answer."""
