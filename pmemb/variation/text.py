"""What groups and regressions keep of a corpus: its tokens, its units, and one shared fit."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from pmemb.corpus.copies import find_copies
from pmemb.corpus.corpus import Corpus
from pmemb.corpus.units import choose_units
from pmemb.counts.cells import Cells, RankOne
from pmemb.counts.occurrences import Occurrences
from pmemb.counts.spectral import information
from pmemb.counts.windows import TokenStream, words_by_document
from pmemb.errors import InputError, warn
from pmemb.inference.bootstrap.replicates import Replicates
from pmemb.inference.map import find_mode, make_fit
from pmemb.parallel import parallel_map
from pmemb.posterior.fit import Fit
from pmemb.progress import track
from pmemb.sgns import SGNS, require_model
from pmemb.storage import Record

BATCH_OCCURRENCES = 1_000_000  # whose windows are in memory at once
QUICK_WORDS = 200  # need no progress bar

# Units beyond this many are merged. A merger of independent units is independent too, and the
# cost of a test grows with the cube of their number. A prime keeps periodic orders apart.
MAX_CLUSTERS = 127


class Uses(NamedTuple):
    """One word's windows, with a row of `counts` for each of `documents`."""

    word: int
    documents: np.ndarray
    counts: Cells


@dataclass(frozen=True, eq=False)
class Text:
    """The tokens of a corpus, and the fit to all of them.

    Attributes
    ----------
    shared : Fit
        Its contexts are held fixed, and its word vectors are the pooled ones.
    stream : TokenStream
    units : ndarray
        Each document's unit.
    context_information : ndarray
        For `FoldIn`.
    origins : ndarray
        (documents, 2): in the corpus that the user gave, each document's number and its first
        token's position. They differ from its own where documents were dropped or cut up.
    context_refits : ndarray
        (refits, contexts, dim): the contexts under other weights of the units. There may be none.
    """

    shared: Fit
    stream: TokenStream
    units: np.ndarray
    context_information: np.ndarray
    origins: np.ndarray
    context_refits: np.ndarray

    @classmethod
    def fit(
        cls,
        model: SGNS,
        kept: np.ndarray,
        unit: str | None,
        lacking: str,
        client: Any,
        progressbar: bool | None,
        n_refits: int = 0,
        seed: int = 0,
    ) -> "Text":
        """Fit `model` to the documents marked in `kept`. The others have no `lacking`."""
        whole = corpus = require_documents(model)
        warnings, n_dropped = [], int((~kept).sum())
        if n_dropped:
            warnings.append(
                f"Dropped {n_dropped:,} of {len(kept):,} documents that have no {lacking}."
            )
            corpus = whole.subset(kept)
            model = model.on(corpus)
        units = choose_units(corpus, unit)
        starts = units.corpus.offsets[:-1]
        parents = np.arange(len(starts))
        if units.corpus is not corpus:
            parents = corpus.offsets.searchsorted(starts, "right") - 1
        numbers = np.flatnonzero(kept)[parents]
        positions = whole.offsets[numbers] + starts - corpus.offsets[parents]
        mode = find_mode(model, client=client, progressbar=progressbar)
        replicates = Replicates(model, units, mode, seed)
        refit, numbers_to_fit = replicates.refit, range(n_refits)
        # Without a cluster the threads work inside each refit, which keeps one in memory.
        refits = (
            parallel_map(refit, numbers_to_fit, client) if client else map(refit, numbers_to_fit)
        )
        contexts = [refit.alpha for refit in track(refits, "Refitting", n_refits, progressbar)]
        text = cls(
            make_fit(model, "map", mode),
            TokenStream(corpus.tokens, units.corpus.offsets, corpus.words),
            units.codes,
            information(model.core_cells, axis=0),
            np.column_stack([numbers, positions]),
            np.reshape(contexts, (n_refits, *mode.alpha.shape)),
        )
        if mode.coupled:
            warnings.append(
                "This prior ties words together. Each group, or value of a covariate, holds a word "
                "to its partners' vectors in the whole corpus, so tied words cannot move together "
                "and their differences come out too small. Use the default prior to compare them."
            )
        return text.noting(warnings + units.warnings, unit=units.name, dropped_documents=n_dropped)

    def noting(self, warnings: list[str], **facts: Any) -> "Text":
        """Issue the warnings, and keep them and the facts in the diagnostics."""
        for message in warnings:
            warn(message)
        diagnostics = self.shared.diagnostics | facts
        diagnostics["warnings"] = diagnostics["warnings"] + warnings
        return replace(self, shared=replace(self.shared, diagnostics=diagnostics))

    def settings(self) -> dict[str, Any]:
        """What results carry in ``attrs``."""
        known = self.shared.diagnostics
        return self.shared.settings() | {
            key: known[key] for key in ("unit", "formula") if key in known
        }

    @cached_property
    def word_counts(self) -> sparse.csc_array:
        """(documents, words)."""
        return words_by_document(self.stream).tocsc()

    @cached_property
    def clusters(self) -> np.ndarray:
        """Each document's cluster: its unit, unless there are too many."""
        return self.units % MAX_CLUSTERS

    @cached_property
    def copies(self) -> np.ndarray:
        """A number that each document shares with its copies and near-copies."""
        return find_copies(self.stream.tokens, self.stream.offsets).near

    def counted_once(self, uses: Uses) -> Uses:
        """The same windows, with each of n copies of a document weighing 1 / n.

        Tests take a unit's variance to grow with its text. With n copies it grows as n², and one
        much-repeated post would pass for a difference between groups.
        """
        documents, rows = np.unique(uses.documents, return_inverse=True)
        _, groups, sizes = np.unique(
            self.copies[documents], return_inverse=True, return_counts=True
        )
        if len(sizes) == len(documents):
            return uses
        weights, negative = 1 / sizes[groups][rows], uses.counts.negative
        assert isinstance(negative, RankOne)
        positive = uses.counts.positive.copy()
        positive.data *= weights.repeat(np.diff(positive.indptr))
        weighted = Cells(positive, RankOne(weights * negative.rows, negative.columns))
        return uses._replace(counts=weighted)

    def occurrences(self, words: np.ndarray) -> Occurrences:
        """Find these distinct, ascending words."""
        shared = self.shared
        assert shared.counting is not None
        counts, n_contexts = shared.vocabulary.counts, len(shared.context_vectors)
        return Occurrences.find(self.stream, words, shared.counting, counts, n_contexts)

    def batches(self, words: np.ndarray) -> list[np.ndarray]:
        """Cut `words` into runs whose occurrences fit in memory."""
        batch = np.cumsum(self.shared.vocabulary.counts[words]) // BATCH_OCCURRENCES
        return np.split(words, 1 + np.flatnonzero(np.diff(batch))) if len(words) else []

    def uses(self, words: np.ndarray, among: np.ndarray | None = None) -> Iterator[Uses]:
        """The windows of these distinct, ascending words, in the documents marked in `among`."""
        n_documents = len(self.units)
        for batch in self.batches(words):
            found = self.occurrences(batch)
            keys = found.which * n_documents + found.documents
            counted = np.ones(len(keys), bool) if among is None else among[found.documents]
            rows = np.zeros(len(keys), int)
            distinct, rows[counted] = np.unique(keys[counted], return_inverse=True)
            counts = found.added_up(rows, counted, batch[distinct // n_documents])
            bounds = distinct.searchsorted(np.arange(len(batch) + 1) * n_documents)
            for word, start, stop in zip(batch, bounds, bounds[1:]):
                documents = distinct[start:stop] % n_documents
                yield Uses(word, documents, counts.take(slice(start, stop)))

    def map_uses[T](
        self,
        function: Callable[[Uses], T],
        words: np.ndarray,
        label: str,
        among: np.ndarray | None = None,
    ) -> list[T]:
        """`function` of each word's `uses`, on several threads, under a bar if it takes long."""
        results = parallel_map(function, self.uses(words, among))
        return list(track(results, label, len(words), None if len(words) > QUICK_WORDS else False))

    def single_uses(self, word: int, among: np.ndarray) -> tuple[Uses, np.ndarray]:
        """`uses` with a row for each occurrence, and their positions in the user's corpus."""
        found = self.occurrences(np.array([word]))
        counted = among[found.documents]
        documents = found.documents[counted]
        counts = found.added_up(np.cumsum(counted) - 1, counted, np.full(len(documents), word))
        positions = np.flatnonzero(np.asarray(self.stream.tokens) == word)[counted]
        positions += self.origins[documents, 1] - self.stream.offsets[documents]
        return Uses(word, documents, counts), positions

    def to_record(self) -> Record:
        return {
            "shared": self.shared.to_record(),
            "tokens": np.asarray(self.stream.tokens),
            "offsets": self.stream.offsets,
            "units": self.units,
            "context_information": self.context_information,
            "origins": self.origins,
            "context_refits": self.context_refits,
        }

    @classmethod
    def from_record(cls, record: Record, shared: Fit) -> "Text":
        stream = TokenStream(record["tokens"], record["offsets"], shared.words)
        own = np.column_stack([np.arange(len(record["units"])), stream.offsets[:-1]])
        origins = record.get("origins", own)
        refits = record.get("context_refits", np.empty(0))
        return cls(shared, stream, record["units"], record["context_information"], origins, refits)


def require_documents(model: SGNS) -> Corpus:
    """The model's corpus."""
    require_model(model)
    if not isinstance(model.data, Corpus):
        raise InputError("Pair counts have no documents to compare. Give SGNS the corpus.")
    return model.data
