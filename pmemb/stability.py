"""How far embeddings move between runs of a trainer, why, and how to make them move less."""

from pmemb.diagnostics.alignment import average, displacement
from pmemb.diagnostics.stability_measures import (
    diffusion_distance,
    is_stable,
    stable_radius,
    summarize,
    symmetric_kl,
)
from pmemb.diagnostics.stability_study import study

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
