"""Where a curve's evidence is: its words' uses along the axis."""

import numpy as np
import xarray as xr

from pmemb.queries.results import text_array
from pmemb.regression.design.points import Points
from pmemb.regression.estimator.words import Estimator

MOST_VALUES = 256


def uses_along(estimator: Estimator, points: Points, words: np.ndarray) -> xr.Dataset | None:
    """The words' ``count`` and the ``text_length`` at each ``used_at``. None if there is no curve.

    The axis is the number or date that has most points. Each of the points' other dims stays, so
    that a level has its own uses. Very many values are put in bins, which start at ``used_at``.
    """
    design, documents = estimator.design, estimator.documents
    covariates = {each.name: each for each in design.covariates if each.kind != "category"}
    if not (ordered := [name for name in points.coords if name in covariates]):
        return None
    along = max(ordered, key=lambda name: len(points.coords[name]))
    values = design.values[:, design.index(along)]
    if len(starts := np.unique(values)) > MOST_VALUES:
        edges = np.linspace(starts[0], starts[-1], MOST_VALUES, endpoint=False)
        starts = np.unique(starts[starts.searchsorted(edges)])
    bins, lengths = starts.searchsorted(values, "right") - 1, np.diff(documents.stream.offsets)

    others = {name: labels for name, labels in points.coords.items() if name != along}
    members = points.variable(points.members, "pattern").isel({along: 0}).values
    counts = np.zeros((*members.shape[:-1], len(starts), len(words)), int)
    tokens = np.zeros(counts.shape[:-1], int)
    for level in np.ndindex(members.shape[:-1]):
        is_member = members[level][points.patterns]
        found = documents.uses_by(np.where(is_member, bins, -1), words)
        counts[level][: len(found)] = found
        tokens[level] = np.bincount(bins, is_member * lengths)
    spelt = text_array(estimator.shared.spell(words))
    return xr.Dataset(
        {
            "count": ((*others, "used_at", "used_word"), counts),
            "text_length": ((*others, "used_at"), tokens),
        },
        others | {"used_at": covariates[along].decode(starts), "used_word": spelt},
        {"along": along},
    )
