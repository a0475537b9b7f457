"""Scores for documents, and their means and regressions."""
