"""What groups and their contrasts share."""

from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any

import numpy as np
import xarray as xr

from pmemb.errors import require_memory
from pmemb.posterior.neighbors import shortlist
from pmemb.posterior.quantities import Quantity
from pmemb.posterior.queries import Queries
from pmemb.posterior.results import text_array
from pmemb.variation.groupvectors import MIN_COUNT, GroupedText, GroupVectors


@dataclass(eq=False, repr=False)
class GroupQueries(Queries):
    """Folds a query's words in for each group, and masks the cells with too little data."""

    _text: GroupedText
    labels: list[Any]
    _n_draws: int
    _latest: GroupVectors | None = field(default=None, init=False)

    def __post_init__(self) -> None:
        self.vocabulary = self._text.shared.vocabulary
        self.context_vectors = self._text.shared.context_vectors

    def _vectors(self, words: np.ndarray, spare: float = np.inf) -> tuple[GroupVectors, np.ndarray]:
        """Vectors that include `words`, and where those are.

        One query asks several times, so the latest are reused if they have at most `spare` more.
        """
        latest, distinct = self._latest, np.unique(words)
        held = np.empty(0) if latest is None else latest.occurrences.words
        if latest is None or not np.isin(distinct, held).all() or len(held) > len(distinct) + spare:
            require_memory(
                200.0 * len(self.labels) * len(distinct) * self.context_vectors.shape[1],
                f"Fitting {len(distinct):,} words in {len(self.labels):,} groups",
                "Ask for fewer words at a time.",
            )
            self._latest = latest = self._text.words(distinct)
        return latest, latest.occurrences.words.searchsorted(words)

    def _prepare(self, quantity: Quantity) -> tuple[GroupVectors, Quantity, np.ndarray]:
        """The vectors, the quantity over them, and each (group, item)'s reason to be masked."""
        vectors, rows = self._vectors(quantity.words, spare=quantity.words.size)
        by_slot = vectors.reasons(self.labels)[:, rows]
        if quantity.contexts is not None:
            by_slot = np.dstack([by_slot, self._thin_contexts(quantity.contexts)])
        reasons = np.array([[join_reasons(slots) for slots in items] for items in by_slot], object)
        return vectors, replace(quantity, words=rows), reasons

    def _thin_contexts(self, contexts: np.ndarray) -> np.ndarray:
        """For each (group, context), why the group says too little about it, or an empty string."""
        counts = self._text.word_counts(self._text.grouping.groups)[:, contexts].toarray()
        reasons = np.full(counts.shape, "", object)
        for group, item in zip(*np.nonzero(counts < MIN_COUNT)):
            reasons[group, item] = (
                f"{self.words[contexts[item]]!r} occurs {counts[group, item]:.0f} times in "
                f"{self.labels[group]!r}; it needs {MIN_COUNT}"
            )
        return reasons

    def _shortlist(self, word: str, k: int) -> np.ndarray:
        common = self.vocabulary.counts >= MIN_COUNT * len(self.labels)
        return shortlist(self.vocabulary, self._text.shared.vectors, word, k, among=common)

    def tallies(self, words: np.ndarray, dim: str) -> dict[str, xr.Variable]:
        vectors, rows = self._vectors(words)
        return {
            name: xr.Variable(("group", dim), vectors.tallies[name][:, rows])
            for name in ("count", "units")
        }

    def _dataset(self, variables: dict[str, Any], **attrs: str) -> xr.Dataset:
        labels = self.labels
        numeric = all(isinstance(label, Real) for label in labels)
        return xr.Dataset(variables, {"group": labels if numeric else text_array(labels)}, attrs)


def join_reasons(reasons: np.ndarray) -> str:
    return "; ".join(dict.fromkeys(filter(None, reasons)))
