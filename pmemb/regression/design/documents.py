"""What groups and regressions keep of a corpus: its tokens, and each document's unit."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from pmemb.corpus.copies import find_copies
from pmemb.corpus.corpus import Corpus
from pmemb.corpus.units import Units, describe_units
from pmemb.inference.engine.resampling import MAX_CLUSTERS
from pmemb.model.counts.occurrences import Occurrences
from pmemb.model.counts.windows import TokenStream, summing, words_by_document


@dataclass(frozen=True, eq=False)
class Unit:
    """What is taken as independent: each document's code, why, and its design `effect` at least."""

    name: str
    codes: np.ndarray
    reason: str = ""
    effect: float = 1.0


@dataclass(frozen=True, eq=False)
class Documents:
    """The documents that take part.

    Attributes
    ----------
    stream : TokenStream
    unit : Unit
    origins : ndarray
        (documents, 2): in the corpus that the user gave, each document's number and its first
        token's position. They differ from its own where documents were dropped or cut up.
    corpus : Corpus, optional
        That corpus, to quote from. It is not saved.
    """

    stream: TokenStream
    unit: Unit
    origins: np.ndarray
    corpus: Corpus | None = None

    @classmethod
    def of(cls, corpus: Corpus, kept: np.ndarray, units: Units) -> "Documents":
        """`units` are those of the documents of `corpus` that `kept` marks."""
        offsets, starts = np.cumsum([0, *np.diff(corpus.offsets)[kept]]), units.corpus.offsets[:-1]
        parents = offsets.searchsorted(starts, "right") - 1
        numbers = np.flatnonzero(kept)[parents]
        origins = np.column_stack([numbers, corpus.offsets[numbers] + starts - offsets[parents]])
        stream = TokenStream(units.corpus.tokens, units.corpus.offsets, units.corpus.words)
        return cls(stream, Unit(units.name, units.codes), origins, corpus)

    @property
    def units(self) -> np.ndarray:
        return self.unit.codes

    @property
    def n_units(self) -> int:
        return int(self.units.max() + 1)

    def settings(self) -> dict[str, Any]:
        """What results carry in ``attrs``."""
        reason = {"unit_reason": self.unit.reason} if self.unit.reason else {}
        return {"unit": self.unit.name, "n_units": self.n_units, **reason}

    def describe(self) -> str:
        why = f", chosen because {self.unit.reason}" if self.unit.reason else ""
        return describe_units(self.unit.name, self.n_units) + why

    @cached_property
    def clusters(self) -> np.ndarray:
        """Each document's cluster: its unit, unless there are too many."""
        return self.units % MAX_CLUSTERS

    @cached_property
    def weights(self) -> np.ndarray:
        """1 / n for each of n copies or near-copies of a document.

        Tests take a unit's variance to grow with its text. With n copies it grows as n², and one
        much-repeated post would pass for a difference between groups.
        """
        copies = find_copies(self.stream.tokens, self.stream.offsets).near
        return 1 / np.bincount(copies)[copies]

    def offset_weights(self, weights: np.ndarray) -> np.ndarray:
        """(documents, offsets): the window's `weights`, made to mix near and far as in long text.

        A document of n words has n - o pairs at the offset o, so a short one has too many near
        neighbours. Each pair weighs 1 / (n - o), and the farthest stand in for offsets that do not
        fit. The document's total weight stays as it was.
        """
        lengths = np.bincount(self.occurrences.text.documents, minlength=len(self.units))
        n_pairs = (lengths[:, None] - np.arange(1, len(weights) + 1)).clip(0)
        beyond = np.cumsum(weights[::-1])[::-1]
        shares = np.where(n_pairs == 1, beyond, weights) / weights.sum()
        return shares * (n_pairs @ weights)[:, None] / n_pairs.clip(1)

    def uses_by(self, bins: np.ndarray, words: np.ndarray) -> np.ndarray:
        """(bins, words): the words' uses in the documents of each bin. The bin -1 is left out."""
        return (summing(bins, bins >= 0, bins.max() + 1) @ self.word_counts[:, words]).toarray()

    @cached_property
    def word_counts(self) -> sparse.csc_array:
        """(documents, words)."""
        return words_by_document(self.stream).tocsc()

    @cached_property
    def occurrences(self) -> Occurrences:
        return Occurrences.of(self.stream)
