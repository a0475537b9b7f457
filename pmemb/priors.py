"""Priors for ``SGNS(prior=...)``. A function that declares ρ and α in PyMC serves too."""

from pmemb.model.priors.graph import Graph

__all__ = ["Graph"]
