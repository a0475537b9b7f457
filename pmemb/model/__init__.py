"""SGNS as a PyMC model."""
