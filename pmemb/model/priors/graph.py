"""A prior that draws linked words together."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from pmemb.errors import InputError, InputTypeError, require_between
from pmemb.model.priors.prior import Normal, Pilot, Prior, PriorFamily

SCALES = 8, 4, 2, 1, 0.5, 0.25  # tried in turn, as multiples of prior_scale


class Graph(PriorFamily):
    r"""Pairs of words whose vectors should be close, such as synonyms or spelling variants.

    The Normal prior gains a term for each edge (Yrjänäinen and Magnusson, 2022):

    .. math:: \log p(\rho) = -\sum_w \frac{\|\rho_w\|^2}{2\, \text{prior\_scale}^2}
              - \sum_{(u, w)} \frac{\|\rho_u - \rho_w\|^2}{2\, \text{scale}^2} + \text{constant}

    Only edges between two words of the core count.

    Parameters
    ----------
    edges : iterable of (str, str), two-column DataFrame, or mapping of word to words
        An edge counts once, whichever way round and however often it is given.
    scale : float, optional
        Smaller draws the words closer. By default it is chosen on held-out data.
    """

    def __init__(self, edges: Any, scale: float | None = None) -> None:
        if scale is not None:
            require_between("scale", scale, 0)
        self.edges, self.scale = _pairs(edges), scale

    def learn(self, pilot: Pilot) -> Prior:
        ends = [(pilot.vocabulary.find(a), pilot.vocabulary.find(b)) for a, b in self.edges]
        known = [(a, b) for a, b in ends if a is not None and b is not None and a != b]
        edges = np.unique(np.sort(np.array(known, np.int64).reshape(-1, 2)), axis=0)
        inside = edges[edges[:, 1] < pilot.core]
        if not len(inside):
            raise InputError(
                f"None of the {len(self.edges):,} edges joins two words of the core, and "
                f"{len(edges):,} join two words of the vocabulary. Check their spelling, or "
                'raise core, for instance with core="all".'
            )
        prior_at = partial(MatchedGraph, inside, len(self.edges), len(edges) - len(inside))
        return prior_at(float(self.scale or pilot.best_scale(prior_at, SCALES)[0]))

    def __repr__(self) -> str:
        return f"Graph({len(self.edges):,} edges, scale={self.scale})"


@dataclass(frozen=True, eq=False, repr=False)
class MatchedGraph(Prior):
    """`Graph`, with its edges as pairs of rows of the core."""

    edges: np.ndarray
    n_given: int
    n_outside_core: int
    scale: float

    def declare(self, words: list[str], prior_scale: float) -> tuple[Any, Any]:
        import pymc as pm
        from pytensor.sparse import as_sparse_variable, structured_dot

        rho, alpha = Normal().declare(words, prior_scale)
        # The sum over edges is tr(ρᵀLρ), with L the graph's Laplacian.
        links = sparse.coo_array((np.ones(len(self.edges)), self.edges.T), (len(words),) * 2)
        laplacian = as_sparse_variable(sparse.csr_matrix(sparse.csgraph.laplacian(links + links.T)))
        pm.Potential("edges", -(rho * structured_dot(laplacian, rho)).sum() / (2 * self.scale**2))
        return rho, alpha

    def diagnostics(self) -> dict[str, Any]:
        return {"scale": self.scale, "edges_given": self.n_given, "edges_used": len(self.edges)}

    def warnings(self) -> list[str]:
        if not self.n_outside_core:
            return []
        return [
            f"{self.n_outside_core:,} edges were left out because they reach a word outside the "
            f'core; {len(self.edges):,} were used. Raise core, or pass core="all", to use them.'
        ]

    def __repr__(self) -> str:
        return f"Graph({len(self.edges):,} edges, scale={self.scale:g})"


def _pairs(edges: Any) -> list[tuple[str, str]]:
    advice = 'Give pairs of words, as in [("colour", "color")].'
    if isinstance(edges, pd.DataFrame):
        edges = edges.itertuples(index=False)
    elif isinstance(edges, Mapping) and all(isinstance(key, str) for key in edges):
        linked = {word: [to] if isinstance(to, str) else to for word, to in edges.items()}
        edges = [(word, other) for word, others in linked.items() for other in others]
    if isinstance(edges, str) or not isinstance(edges, Iterable):
        raise InputTypeError(f"edges cannot be {edges!r}. {advice}")
    pairs = []
    for edge in edges:
        pair = tuple(edge) if isinstance(edge, Iterable) and not isinstance(edge, str) else ()
        if len(pair) != 2 or not all(isinstance(word, str) for word in pair):
            raise InputError(f"{edge!r} is not an edge. {advice}")
        pairs.append(pair)
    if not pairs:
        raise InputError(f"There are no edges. {advice}")
    return pairs
