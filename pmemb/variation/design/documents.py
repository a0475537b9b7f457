"""What groups and regressions keep of a corpus: its tokens, and each document's unit."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from pmemb.corpus.copies import find_copies
from pmemb.corpus.corpus import Corpus
from pmemb.corpus.units import Units
from pmemb.counts.occurrences import Occurrences
from pmemb.counts.windows import TokenStream, words_by_document
from pmemb.engine.resampling import MAX_CLUSTERS


@dataclass(frozen=True, eq=False)
class Documents:
    """The documents that take part.

    Attributes
    ----------
    stream : TokenStream
    units : ndarray
        Each document's unit.
    origins : ndarray
        (documents, 2): in the corpus that the user gave, each document's number and its first
        token's position. They differ from its own where documents were dropped or cut up.
    """

    stream: TokenStream
    units: np.ndarray
    origins: np.ndarray

    @classmethod
    def of(cls, corpus: Corpus, kept: np.ndarray, units: Units) -> "Documents":
        """`units` are those of the documents of `corpus` that `kept` marks."""
        offsets, starts = np.cumsum([0, *np.diff(corpus.offsets)[kept]]), units.corpus.offsets[:-1]
        parents = offsets.searchsorted(starts, "right") - 1
        numbers = np.flatnonzero(kept)[parents]
        origins = np.column_stack([numbers, corpus.offsets[numbers] + starts - offsets[parents]])
        stream = TokenStream(units.corpus.tokens, units.corpus.offsets, corpus.words)
        return cls(stream, units.codes, origins)

    @property
    def n_units(self) -> int:
        return int(self.units.max() + 1)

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

    @cached_property
    def word_counts(self) -> sparse.csc_array:
        """(documents, words)."""
        return words_by_document(self.stream).tocsc()

    @cached_property
    def occurrences(self) -> Occurrences:
        return Occurrences.of(self.stream)
