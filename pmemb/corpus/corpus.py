"""Documents as token ids, with their vocabulary and metadata."""

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pmemb.corpus import search
from pmemb.corpus import tokens as arrays
from pmemb.corpus.copies import find_copies
from pmemb.corpus.dates import named_periods
from pmemb.corpus.metadata import DocumentTable
from pmemb.corpus.spelling import Spelling
from pmemb.corpus.variables import require_document_order, unit_codes
from pmemb.corpus.vocabulary import Vocabulary
from pmemb.corpus.written import Written
from pmemb.errors import InputError, argument, printable, require_between, require_integer, wording


@dataclass(eq=False, repr=False)
class Corpus:
    """Tokenized documents. Make one with `read_corpus`.

    Attributes
    ----------
    vocabulary : Vocabulary
        The words, their counts, and how a typed word is matched to them.
    metadata : pandas.DataFrame
        A row for each document. Columns may be added, and the table replaced. Labels stay with
        their documents, or an error says why they cannot.
    tokens : numpy.ndarray
        Every token's position in `words`, document after document; read-only, and on disk when
        large. Ids from ``len(words)`` up are the words under `min_count` or past `max_vocab`.
    offsets : numpy.ndarray
        Document i is ``tokens[offsets[i]:offsets[i + 1]]``. None is empty.
    """

    vocabulary: Vocabulary
    tokens: np.ndarray
    offsets: np.ndarray
    _table: DocumentTable
    _notes: tuple[str, ...]  # what reading left out
    _copies: np.ndarray | None  # a number that each document shares with its near-copies
    _written: Written | None  # shared by all the corpora made from this one
    _written_starts: np.ndarray  # the number in `_written` of each document's first token

    def __post_init__(self) -> None:
        self.offsets.flags.writeable = False

    @property
    def metadata(self) -> pd.DataFrame:
        """A row for each document, numbered from zero."""
        return self._table.get()

    @metadata.setter
    def metadata(self, frame: pd.DataFrame) -> None:
        self._table.set(frame)

    @property
    def words(self) -> list[str]:
        """The vocabulary: commonest first, ties by spelling. A subset keeps its parent's order."""
        return self.vocabulary.words

    @property
    def word_counts(self) -> np.ndarray:
        """The occurrences of each word in these documents."""
        return self.vocabulary.counts

    @property
    def rows(self) -> np.ndarray:
        """Each document's position from zero among the rows or lines read, blank ones included.

        It stays with the document through `subset`, `split` and `blocks`.
        """
        return self._table.origin.rows.copy()

    @property
    def row_labels(self) -> pd.Index:
        """Each document's label in the index of the table that was read: for a file, its row.

        Where those would repeat, as in `blocks`, documents are numbered from zero.
        """
        labels, rows = self._table.origin
        choices = labels[rows], pd.Index(rows), self.metadata.index
        return next(index for index in choices if index.is_unique)

    @property
    def n_tokens(self) -> int:
        """Every token read, those of words outside the vocabulary too. A phrase counts once."""
        return len(self.tokens)

    @property
    def n_documents(self) -> int:
        """The number of documents."""
        return len(self.offsets) - 1

    def __repr__(self) -> str:
        lines = [f"documents: {self.n_documents:,}", f"tokens: {self.n_tokens:,}"]
        commonest = np.argsort(-self.word_counts, kind="stable")[:5]
        shown = [self.words[word] for word in commonest if self.word_counts[word]]
        lines.append(f"words: {len(self.words):,} ({', '.join(shown):.60}, ...)")
        if len(self.metadata.columns):
            lines.append(f"metadata: {', '.join(map(str, self.metadata.columns))}")
        if rare := self.n_tokens - int(self.word_counts.sum()):
            lines.append(f"tokens outside the vocabulary: {rare:,} ({rare / self.n_tokens:.1%})")
        return printable("\n  ".join(["Corpus", *lines, *self._notes]))

    def documents(self) -> Iterator[list[str]]:
        """Yield each document's tokens, those outside the vocabulary too."""
        for start, stop in pairwise(self.offsets):
            yield self.vocabulary.token_words[self.tokens[start:stop]].tolist()

    def subset(self, mask_or_indices: Any) -> "Corpus":
        """Choose documents, keeping the vocabulary and its order.

        A model of the subset takes only the words that these documents have `min_count` times.

        Parameters
        ----------
        mask_or_indices : array-like or slice
            A Boolean for each document, as in ``corpus.metadata["year"] > 1900``, or positions,
            which may reorder or repeat documents.
        """
        chosen = _positions(mask_or_indices, self.n_documents)
        tokens, offsets = arrays.take(self.tokens, self.offsets, chosen)
        vocabulary = self.vocabulary.with_counts(arrays.count(tokens, len(self.words)))
        copies = None if self._copies is None else self._copies[chosen]
        table, starts = self._table.take(chosen), self._written_starts[chosen]
        return Corpus(vocabulary, tokens, offsets, table, (), copies, self._written, starts)

    def with_own_words(self) -> "Corpus":
        """The same documents, with the vocabulary that reading only them would have given.

        It shares this corpus's metadata. A corpus that has every one of its words `min_count`
        times is returned as it is.
        """
        if not (old := self.vocabulary).has_too_rare_words:
            return self
        words, rules = old.words + old.rare_words, (old.spelling, old.stopwords, old.min_count)
        vocabulary, tokens = rank(words, old.is_stop, self.tokens, *rules, len(old))
        return replace(self, vocabulary=vocabulary, tokens=tokens)

    def with_fixed_words(self) -> "Corpus":
        """The same documents, of which a model keeps every word, even those that they lack."""
        return replace(self, vocabulary=replace(self.vocabulary, is_inherited=False))

    def split(
        self, fraction: float, *, unit: Hashable | None = None, seed: int = 0
    ) -> tuple["Corpus", "Corpus"]:
        """Divide the documents at random, keeping the vocabulary and its order.

        Parameters
        ----------
        fraction : float
            The share of the units that goes to the first part. Each part gets at least one.
        unit : str, optional
            A metadata column. Documents that share its value stay together. Without it, only
            copies and near-copies do.
        seed : int, default 0
        """
        require_between("fraction", fraction, 0, 1)
        require_integer("seed", seed, least=0)
        codes = self.units(unit)
        n_units = int(codes.max()) + 1
        if n_units < 2:
            raise InputError(
                f"Cannot split a corpus of one {'document' if unit is None else repr(unit)}. "
                f"Choose a finer {argument('unit')}, or cut long documents into several first"
                f"{wording(', as in corpus.blocks(1000)')}."
            )
        size = np.clip(round(fraction * n_units), 1, n_units - 1)
        first = (np.random.default_rng(seed).permutation(n_units) < size)[codes]
        return self.subset(first), self.subset(~first)

    def units(self, unit: Hashable | None = None) -> np.ndarray:
        """Number each document's unit from zero, in order of first appearance.

        Parameters
        ----------
        unit : str, optional
            A metadata column, or periods of its dates such as ``"month"``, ``"4 years"`` or
            ``"8 periods"``. Without it each document is a unit, shared only with its copies and
            near-copies.
        """
        if periods := named_periods(self.metadata, unit):
            return periods.codes
        if unit is not None:
            return unit_codes(self.metadata, unit)
        if self._copies is None:
            self._copies = find_copies(self.tokens, self.offsets).near
        return pd.factorize(self._copies)[0]

    def blocks(self, length: int) -> "Corpus":
        """Cut documents of over `length` tokens into near-equal pieces, which inherit metadata."""
        length = require_integer("length", length)
        lengths = np.diff(self.offsets)
        n_pieces = -(-lengths // length)
        parent = np.repeat(np.arange(self.n_documents), n_pieces)
        piece = np.arange(len(parent)) - arrays.offsets_of(n_pieces)[parent]
        starts = self.offsets[parent] + piece * lengths[parent] // n_pieces[parent]
        offsets = np.append(starts, self.n_tokens)
        table = self._table.take(parent)
        starts = self._written_starts[parent] + starts - self.offsets[parent]
        return Corpus(self.vocabulary, self.tokens, offsets, table, (), None, self._written, starts)

    def lookup(self, words: Iterable[str]) -> pd.DataFrame:
        """Check words before fitting. An unseen word is no error: its count is zero.

        Returns
        -------
        pandas.DataFrame
            Indexed by the words as typed: ``count``, the number of ``documents`` that hold the
            word, and whether it is ``in_vocabulary``.
        """
        return search.lookup(self.vocabulary, self.tokens, self.offsets, words)

    def concordance(
        self,
        word: str | Iterable[str],
        *,
        width: int = 8,
        limit: int | None = 20,
        near: str | Iterable[str] | None = None,
        within: int | None = None,
    ) -> pd.DataFrame:
        """Show a word in context: as written under ``keep_text=True``, and otherwise as tokens.

        Parameters
        ----------
        word : str or iterable of str
            Any word or phrase that was read, in the vocabulary or not; or several, such as a
            word's forms.
        width : int, default 8
            The most tokens on each side. Context stops at the ends of the document.
        limit : int or None, default 20
            The most rows, spread evenly over the occurrences. None gives them all.
        near : str or iterable of str, optional
            Keep only the occurrences that have one of these words or phrases nearby.
        within : int, optional
            How many tokens away the nearby word may be; 1 is adjacent. By default, `width`.

        Returns
        -------
        pandas.DataFrame
            Indexed by document: ``left``, ``word``, ``right`` and the document's metadata.
        """
        width = require_integer("width", width, least=0)
        text = self.vocabulary, self.tokens, self.offsets
        runs = search.find_runs(*text, word)
        if near is not None:
            reach = require_integer("within", width if within is None else within)
            runs = search.keep_near(runs, search.find_runs(*text, near), reach, self.offsets)
        elif within is not None:
            raise InputError(f"{argument('within')} is a distance, so give {argument('near')} too.")
        if limit is not None and len(runs) > require_integer("limit", limit):
            runs = runs[np.linspace(0, len(runs) - 1, limit).round().astype(int)]
        documents = arrays.document_at(self.offsets, runs[:, 0])
        firsts, lasts = search.around(runs, width, self.offsets)
        sides = ["left", "word", "right"]
        rows = list(map(self._in_context, documents, firsts, runs[:, 0], runs[:, 1], lasts))
        metadata = self.metadata.iloc[documents].reset_index(drop=True)
        metadata = metadata.rename(columns={side: f"{side}_metadata" for side in sides})
        lines = pd.DataFrame(rows, columns=sides, dtype="str").join(pd.DataFrame(metadata))
        lines.attrs["unused_columns"] = [str(name) for name in metadata if name != "file"]
        return lines.set_axis(pd.Index(documents, name="document"))

    def quote(self, start: int, stop: int) -> str:
        """The text of ``tokens[start:stop]``, which must lie inside one document.

        It is as written under ``keep_text=True``, and otherwise the tokens with spaces between.
        """
        start = require_integer("start", start, least=0)
        stop = require_integer("stop", stop, least=start)
        if start == stop:
            return ""
        document = int(arrays.document_at(self.offsets, np.array(start)))
        if document >= self.n_documents or stop > self.offsets[document + 1]:
            raise InputError(
                f"Tokens {start:,} to {stop:,} are not inside one document. "
                "corpus.offsets says where each starts."
            )
        if self._written is None:
            return " ".join(self.vocabulary.token_words[self.tokens[start:stop]])
        shift = self._written_starts[document] - self.offsets[document]
        return self._written.quote(start + shift, stop + shift)

    def _in_context(self, document: int, *bounds: int) -> list[str]:
        """The three runs of tokens between four positions."""
        if self._written is None:
            words, tokens = self.vocabulary.token_words, np.asarray(self.tokens)
            return [" ".join(words[tokens[start:stop]]) for start, stop in pairwise(bounds)]
        shift = self._written_starts[document] - self.offsets[document]
        return self._written.in_context(*(position + shift for position in bounds))


def rank(
    words: list[str],
    is_stop: np.ndarray,
    tokens: np.ndarray,
    spelling: Spelling | None,
    stopwords: frozenset[str],
    min_count: int,
    max_vocab: int | None,
) -> tuple[Vocabulary, np.ndarray]:
    """The vocabulary of `tokens`, which are positions in `words`, and the tokens renumbered.

    The commonest words come first and the stop words last. A word that no token has is forgotten.
    """
    counts = arrays.count(tokens, len(words))
    table = pa.table({"stop": is_stop, "rarity": -counts, "word": pa.array(words, pa.large_utf8())})
    order = pc.sort_indices(table, [(name, "ascending") for name in table.column_names]).to_numpy()
    order = order[counts[order] > 0]
    ranked, counts, is_stop = np.array(words, object)[order].tolist(), counts[order], is_stop[order]
    if is_stop.all():
        raise InputError("Every word of the corpus is a stop word. Shorten that list.")
    size = int(np.count_nonzero(counts[~is_stop][:max_vocab] >= min_count))
    if size == 0:
        raise InputError(
            f"{argument('min_count', min_count)} removes all {len(ranked):,} words of the "
            f"{len(tokens):,} tokens: the commonest, {ranked[0]!r:.60}, has count {counts[0]:,}. "
            f"Lower it, as in {argument('min_count', 1)}, or bring more text."
        )
    kept, rare = (ranked[:size], counts[:size]), (ranked[size:], counts[size:])
    n_stopped, coverage = int(is_stop.sum()), float(counts[:size].sum() / len(tokens))
    vocabulary = Vocabulary(
        *kept, spelling, *rare, min_count, stopwords, n_stopped=n_stopped, coverage=coverage
    )
    ranks = np.zeros(len(words), np.int32)
    ranks[order] = np.arange(len(order))
    return vocabulary, arrays.store(ranks[block] for _, block in arrays.scan(tokens))


def _positions(selection: Any, n_documents: int) -> np.ndarray:
    if not isinstance(selection, slice):
        listed = list(selection) if isinstance(selection, Iterator) else selection
        chosen = np.array(listed, ndmin=1)
        if chosen.dtype == bool:
            require_document_order(selection)
        elif chosen.shape == (n_documents,) and n_documents > 2 and set(chosen) == {0, 1}:
            raise InputError("Zeros and ones would be read as positions. Use .astype(bool).")
        selection = chosen if chosen.size else []
    try:
        positions = np.arange(n_documents)[selection]
    except (IndexError, TypeError) as error:
        raise InputError(
            f"Choose among the {n_documents:,} documents by True or False for each, none missing, "
            f"or by positions from 0 ({error}). Build a mask from corpus.metadata."
        ) from error
    if positions.ndim != 1 or not len(positions):
        raise InputError("The selection holds no documents, or is not flat. Check the condition.")
    return positions
