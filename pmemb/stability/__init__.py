"""How far embeddings move between runs of a trainer, why, and how to make them move less."""

from pmemb.stability.comparison import average, displacement
from pmemb.stability.histograms import diffusion_distance, symmetric_kl
from pmemb.stability.protocol import study
from pmemb.stability.radius import is_stable, stable_radius
from pmemb.stability.results import summarize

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
