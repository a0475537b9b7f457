"""Priors on the vectors, a file each."""
