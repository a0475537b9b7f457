"""Priors for ``SGNS(prior=...)``. A function that declares ρ and α in PyMC serves too."""

from pmemb.model.priors.graph import Graph
from pmemb.model.priors.hierarchical import Hierarchical
from pmemb.model.priors.pretrained import Pretrained

__all__ = ["Graph", "Hierarchical", "Pretrained"]
