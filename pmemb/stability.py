"""How far embeddings move between runs of a trainer, why, and how to make them move less."""

from pmemb.diagnostics.stability.alignment import average, displacement
from pmemb.diagnostics.stability.experiment import study
from pmemb.diagnostics.stability.histograms import diffusion_distance, symmetric_kl
from pmemb.diagnostics.stability.radius import is_stable, stable_radius
from pmemb.diagnostics.stability.results import summarize

__all__ = [
    "average",
    "diffusion_distance",
    "displacement",
    "is_stable",
    "stable_radius",
    "study",
    "summarize",
    "symmetric_kl",
]
