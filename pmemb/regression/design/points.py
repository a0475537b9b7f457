"""The documents that take part, their units, and the points at which queries are answered.

A *point* is a group, or a set of values of the covariates. `Points` knows which text lies at each,
and so whether a word is used enough there to give an answer.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from scipy import sparse

from pmemb.corpus.corpus import Corpus
from pmemb.corpus.units import describe_units
from pmemb.inference.engine.resampling import MAX_CLUSTERS
from pmemb.model.counts.windows import Occurrences, TokenStream, summing, words_by_document

MIN_COUNT, MIN_UNITS = 10, 3  # a word needs this many uses, in this many units, for an answer
OWNED = 10  # a word nearly belongs to one side, if that uses it this many times as often


@dataclass(frozen=True, eq=False)
class Unit:
    """What is taken as independent: each document's code, why, and its design `effect` at least."""

    name: str
    codes: np.ndarray
    reason: str = ""
    effect: float = 1.0
    are_periods: bool = False  # runs in time, of which there are few

    @property
    def count(self) -> int:
        return int(self.codes.max() + 1)

    @cached_property
    def clusters(self) -> np.ndarray:
        """Each document's cluster: its unit, unless there are too many."""
        return self.codes % MAX_CLUSTERS

    def describe(self) -> str:
        why = f", chosen because {self.reason}" if self.reason else ""
        return describe_units(self.name, self.count) + why


@dataclass(frozen=True, eq=False)
class Documents:
    """The documents that take part.

    Attributes
    ----------
    stream : TokenStream
    copies : ndarray
        A code for each document, which it shares with its copies and near-copies.
    origins : ndarray
        (documents, 2): in the corpus that the user gave, each document's number and its first
        token's position. They differ from its own where documents were dropped or cut up.
    corpus : Corpus, optional
        That corpus, to quote from. It is not saved.
    """

    stream: TokenStream
    copies: np.ndarray
    origins: np.ndarray
    corpus: Corpus | None = None

    @classmethod
    def of(cls, corpus: Corpus, kept: np.ndarray, pieces: Corpus) -> "Documents":
        """`pieces` are the documents of `corpus` that `kept` marks, whole or cut into blocks."""
        kept_starts = np.cumsum([0, *np.diff(corpus.offsets)[kept]])
        piece_starts = pieces.offsets[:-1]
        parents = kept_starts.searchsorted(piece_starts, "right") - 1
        numbers = np.flatnonzero(kept)[parents]
        first_tokens = corpus.offsets[numbers] + piece_starts - kept_starts[parents]
        stream = TokenStream(pieces.tokens, pieces.offsets, pieces.words)
        return cls(stream, pieces.units(), np.column_stack([numbers, first_tokens]), corpus)

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.stream.offsets)

    @cached_property
    def weights(self) -> np.ndarray:
        """1 / n for each of n copies or near-copies of a document.

        Tests take a unit's variance to grow with its text. With n copies it grows as n², and one
        much-repeated post would pass for a difference between groups.
        """
        return 1 / np.bincount(self.copies)[self.copies]

    def offset_weights(self, weights: np.ndarray) -> np.ndarray:
        """(documents, offsets): the window's `weights`, made to mix near and far as in long text.

        A document of n words has n - o pairs at the offset o, so a short one has too many near
        neighbours. Each pair weighs 1 / (n - o), and the farthest stand in for offsets that do not
        fit. The document's total weight stays as it was.
        """
        lengths = np.bincount(self.occurrences.text.documents, minlength=len(self.origins))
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


class Tallies(NamedTuple):
    """(points, words): occurrences, their units, and the units' effective number by Kish's rule."""

    occurrences: np.ndarray
    units: np.ndarray
    effective: np.ndarray

    @property
    def enough(self) -> np.ndarray:
        return (self.occurrences >= MIN_COUNT) & (self.units >= MIN_UNITS)


@dataclass(frozen=True, eq=False)
class Points:
    """Some points, laid out on a grid. Documents with the same covariates share a pattern.

    Attributes
    ----------
    labels : list
        One for each point, for messages.
    coords : dict
        The grid's dims and their values. The points run through it in row-major order.
    given, averaged : ndarray
        The design's columns in two factors: (points, columns) of the covariates that the points
        give, and (patterns, columns) of those that they leave out.
    documents : Documents
    unit : Unit
    patterns : ndarray
        Each document's.
    members : ndarray
        (points, patterns): the patterns that have the point's group or levels.
    nearby : ndarray
        Those of `members` that are also close to it on every smooth covariate. None, if it lies
        far beyond them on a linear one.
    close : ndarray
        Those of `members` that are close to it on every number, whether smooth or linear.
    """

    labels: list[Any]
    coords: dict[str, Any]
    given: np.ndarray
    averaged: np.ndarray
    documents: Documents
    unit: Unit
    patterns: np.ndarray
    members: np.ndarray
    nearby: np.ndarray
    close: np.ndarray

    def rows(self, shares: np.ndarray) -> np.ndarray:
        """(points, columns), with the other covariates averaged over patterns of these shares."""
        return self.given * (shares @ self.averaged)

    def variable(self, values: np.ndarray, dim: str, leading: tuple[str, ...] = ()) -> xr.Variable:
        """Lay (*leading, points, dim) out on the grid."""
        shape = *values.shape[: len(leading)], *map(len, self.coords.values()), values.shape[-1]
        return xr.Variable((*leading, *self.coords, dim), values.reshape(shape))

    def merged(self, parts: np.ndarray) -> "Points":
        """A point for each row of `parts`, which marks the points whose text it takes in."""
        members, nearby, close = (parts @ each for each in (self.members, self.nearby, self.close))
        return replace(self, members=members, nearby=nearby, close=close)

    def tallies(self, words: np.ndarray) -> Tallies:
        """How much of each word lies near each point."""
        return self._tally(words, self.close)

    def uses_enough(self, words: np.ndarray) -> np.ndarray:
        """(points, words): whether the text near each point really uses the word."""
        return self.tallies(words).occurrences >= MIN_COUNT

    def text_nearby(self) -> tuple[list[int], list[int]]:
        """The tokens near each point, and the units that they are in."""
        near, lengths = self.close[:, self.patterns], self.documents.lengths
        return (near @ lengths).tolist(), [len(set(self.unit.codes[row])) for row in near]

    def effective_units(self, words: np.ndarray) -> np.ndarray:
        """(points, words). A smooth draws on distant units too, so those count."""
        return self._tally(words, self.members).effective

    def units_behind(self, words: np.ndarray) -> np.ndarray:
        """For each word, the units that hold it at any of the points' groups or levels."""
        return self._tally(words, self.members.any(axis=0, keepdims=True)).units[0]

    def usable(self, words: np.ndarray) -> np.ndarray:
        """(points, words): whether there is enough text to answer."""
        enough = self._tally(words, self.members).enough
        if np.array_equal(self.nearby, self.members):
            return enough
        return enough & (self._tally(words, self.nearby).occurrences > 0)

    def reasons(self, words: np.ndarray) -> np.ndarray:
        """(points, words): why the word is masked there, or an empty string."""
        usable = self.usable(words)
        reasons = np.full(usable.shape, "", object)
        if usable.all():
            return reasons
        tallies, owners = self._tally(words, self.members), self.owners(words)
        near = self._tally(words, self.nearby).occurrences
        for point, column in zip(*np.nonzero(~usable)):
            word, label = self.documents.stream.words[words[column]], self.labels[point]
            counts, owner = tallies.occurrences[:, column], owners[point, column]
            found = describe_uses(counts[point], tallies.units[point, column])
            needs = f"it needs {describe_uses(MIN_COUNT, MIN_UNITS)}"
            if np.array_equal(self.nearby[point], self.members[point]):
                why = f"in {label!r}, {word!r} has {found}; {needs}"
            else:
                why = (
                    f"{word!r} has {describe_uses(near[point, column])} near {label!r}, and "
                    f"{found} along the whole curve; {needs} there, and one use nearby"
                )
            if owner >= 0:
                why += (
                    f" (it almost belongs to {self.labels[owner]!r}, with {counts[owner]:,} uses)"
                )
            reasons[point, column] = why
        return reasons

    def owners(self, words: np.ndarray) -> np.ndarray:
        """(points, words): a point that uses the word far more often than this one does, or -1."""
        tallies = self._tally(words, self.members)
        sizes = self.members @ np.bincount(self.patterns, self.documents.lengths)
        sizes = np.maximum(sizes, 1)[:, None]
        rates = np.where(tallies.occurrences >= MIN_COUNT, tallies.occurrences / sizes, 0)
        far_less = OWNED * (tallies.occurrences + 1) / sizes <= rates.max(axis=0)
        return np.where(far_less, rates.argmax(axis=0), -1)

    def _tally(self, words: np.ndarray, members: np.ndarray) -> Tallies:
        distinct, columns = np.unique(words, return_inverse=True)
        counts, n_units = self.documents.word_counts[:, distinct].tocsr(), self.unit.count
        sets, rows = np.unique(members, axis=0, return_inverse=True)
        sums = np.empty((3, len(sets), len(distinct)))
        for row, patterns in enumerate(sets):
            by_unit = summing(self.unit.codes, patterns[self.patterns], n_units) @ counts
            for power in range(3):
                sums[power, row] = np.bincount(by_unit.indices, by_unit.data**power, len(distinct))
        units, total, squares = sums[:, rows.ravel()][:, :, columns]
        return Tallies(total.astype(int), units.astype(int), total**2 / np.maximum(squares, 1))


def describe_uses(n_uses: int, n_units: int | None = None) -> str:
    """As in "12 uses in 1 unit"."""
    uses = "1 use" if n_uses == 1 else f"{n_uses:,} uses"
    if n_units is None:
        return uses
    return f"{uses} in 1 unit" if n_units == 1 else f"{uses} in {n_units:,} units"
