"""A fit's vectors in ArviZ's layout."""

from typing import Any

import numpy as np
import xarray as xr

from pmemb.errors import require_memory
from pmemb.model.symmetry import triangular_rotation
from pmemb.queries.posterior import Posterior
from pmemb.queries.results import SAMPLE_DIMS


def labelled(rho: np.ndarray, alpha: np.ndarray, coords: dict[str, Any]) -> xr.Dataset:
    """Point estimates, or draws."""
    lead = SAMPLE_DIMS[: rho.ndim - 2]
    variables = {"rho": ((*lead, "word", "dim"), rho), "alpha": ((*lead, "context", "dim"), alpha)}
    return xr.Dataset(variables, coords)


def numbered(group: xr.Dataset) -> xr.Dataset:
    return group.assign_coords(
        {dim: np.arange(group.sizes[dim]) for dim in SAMPLE_DIMS if dim in group.dims}
    )


def vector_draws(
    posterior: Posterior,
    anchors: np.ndarray | None,
    rows: np.ndarray,
    columns: np.ndarray,
    dim: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Draws, each turned so that the anchors form their triangle, if the model has one."""
    anchors = np.empty(0, int) if anchors is None else anchors
    n_vectors = len(rows) + len(columns) + 2 * len(anchors)
    require_memory(
        24.0 * np.prod(posterior.shape) * n_vectors * dim,
        f"Holding the draws of {len(rows):,} words",
        "Name the words that you need with words=, or fit with fewer draws.",
    )
    rho, alpha = posterior.vector_draws(np.concatenate([rows, anchors]), columns)
    if not len(anchors):
        return rho, alpha
    rotation = triangular_rotation(rho[:, :, len(rows) :])
    rho = rho[:, :, : len(rows)] @ rotation
    for place, anchor in enumerate(anchors):
        rho[:, :, rows == anchor, place + 1 :] = 0  # and not merely to rounding error
    return rho, alpha @ rotation
