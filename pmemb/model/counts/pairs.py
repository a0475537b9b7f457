"""Pair counts with their words."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
import pandas as pd
from scipy import sparse

from pmemb.corpus.corpus import Corpus
from pmemb.corpus.vocabulary import Vocabulary
from pmemb.corpus.wordlist import as_list
from pmemb.errors import InputError, InputTypeError
from pmemb.model.counts.cells import Cells, RankOne, Rows
from pmemb.model.counts.counting import Counting


def count_pairs(
    corpus: Corpus,
    *,
    window: int = 5,
    negatives: float = 5,
    negative_power: float = 0.75,
    subsample: float = 1e-3,
    weighting: str = "linear",
    sample_negatives: bool = False,
    seed: int = 0,
    client: Any = None,
    progressbar: bool | None = None,
) -> "PairCounts":
    r"""Count each word's neighbours, and the negative examples that go with them.

    A word :math:`w` with :math:`v` at distance :math:`o \le M` in the same document adds
    :math:`p_w p_v (M - o + 1) / M` to :math:`n^+_{wv}`. Here
    :math:`p = \min(1, \sqrt{t/f} + t/f)` is word2vec's probability of keeping a word of relative
    frequency :math:`f`. The expected negatives are :math:`n^-_{wv} = k\, q_v \sum_u n^+_{wu}`.

    Parameters
    ----------
    corpus : Corpus
    window : int
        How many words on each side of a word are its context. It is :math:`M` above.
    negatives : float
        The negative examples for each positive one. It is :math:`k` above.
    negative_power : float
        :math:`q_v` is proportional to the count of :math:`v` to this power.
    subsample : float
        :math:`t`. Zero keeps every word at full weight.
    weighting : {"linear", "flat"}
        ``"flat"`` weighs all distances alike.
    sample_negatives : bool
        Draw the negatives instead of using their expectation.
    seed : int
        Used only when negatives are drawn.
    client : dask.distributed.Client, optional
        Count on this cluster.
    progressbar : bool, optional
        False hides the bar that a terminal or notebook would show.

    Returns
    -------
    PairCounts
    """
    if not isinstance(corpus, Corpus):
        raise InputTypeError("count_pairs takes a Corpus: call pmemb.read_corpus on the text.")
    counting = Counting(
        window, negatives, negative_power, subsample, weighting, sample_negatives, seed
    )
    cells = counting.count(corpus, len(corpus.words), client=client, progressbar=progressbar)
    return PairCounts(cells.positive, cells.negative, corpus.vocabulary, counting)


class _ReadOnly:
    """An attribute that gives out a new matrix over read-only views of the stored arrays."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __set__(self, instance: object, matrix: Any) -> None:
        vars(instance)[self._name] = matrix

    def __get__(self, instance: object, owner: type) -> Any:
        if instance is None:
            return self
        matrix = copy(vars(instance)[self._name])
        for name, array in vars(matrix).items():
            if isinstance(array, np.ndarray):
                vars(matrix)[name] = view = array.view()
                view.flags.writeable = False
        return matrix


@dataclass(frozen=True, eq=False, repr=False)
class PairCounts(Cells):
    """How often each word was seen with each context, as a positive and as a negative example.

    Make one with `count_pairs` or `PairCounts.from_arrays`. Its arrays are read-only: to change
    counts, change a ``.copy()`` and wrap that.

    Attributes
    ----------
    positive : scipy.sparse.csr_array
        Word by context. Context ``j`` is word ``j``.
    negative : scipy.sparse.csr_array or rank-one matrix
        Either way it has ``.toarray()``.
    words : list of str
    """

    vocabulary: Vocabulary
    counting: Counting | None = None

    positive = cast(Any, _ReadOnly())
    negative = cast(Any, _ReadOnly())

    def take(self, rows: Rows) -> Cells:
        # The stored arrays: numba would compile each kernel a second time for read-only ones.
        return Cells(vars(self)["positive"], vars(self)["negative"]).take(rows)

    @property
    def words(self) -> list[str]:
        return self.vocabulary.words

    def with_own_words(self) -> "PairCounts":
        """The counts of a subset without the words that it has under `min_count` times."""
        if not (old := self.vocabulary).has_too_rare_words:
            return self
        order = np.argsort(-old.counts, kind="stable")
        order = order[old.counts[order] >= max(old.min_count, 1)]
        words, counts = [old.words[word] for word in order], old.counts[order]
        vocabulary = replace(old, words=words, counts=counts, is_inherited=False).as_saved()
        positive, negative = (part[order, :][:, order] for part in (self.positive, self.negative))
        if sparse.issparse(negative):
            negative.sort_indices()
        return PairCounts(positive.sorted_indices(), negative, vocabulary, self.counting)

    def commonest_first(self) -> "PairCounts":
        """A model's core is the leading words, and a user's own counts may come in any order."""
        order = np.argsort(-self.vocabulary.counts, kind="stable")
        if self.counting is not None or (order == np.arange(len(order))).all():
            return self
        positive, negative = (part[order, :][:, order] for part in (self.positive, self.negative))
        return PairCounts.from_arrays(positive, negative, [self.words[word] for word in order])

    @classmethod
    def from_arrays(
        cls, positive: Any, negative: Any, words: Sequence[str] | None = None
    ) -> "PairCounts":
        """Wrap counts of your own.

        Parameters
        ----------
        positive, negative : array_like or sparse array
            Square, word by context, with no negative entry. Fractions are allowed. They are
            copied. The rows and columns of a DataFrame are matched by their labels.
        words : sequence of str, optional
            The labels of both axes. By default a DataFrame's own, or else ``"w0"``, ``"w1"`` and
            so on.
        """
        labels = None if words is None else [str(word) for word in as_list(words, "words")]
        labels, (positive, negative) = _matched_by_label(labels, positive, negative)
        positive, negative = _checked("positive", positive), _checked("negative", negative)
        size = positive.shape[0]
        if negative.shape != positive.shape:
            raise InputError(
                f"positive is {positive.shape} and negative is {negative.shape}: give both the "
                "same rows and columns."
            )
        labels = [f"w{i}" for i in range(size)] if labels is None else labels
        if len(labels) != size or len(set(labels)) != size:
            raise InputError(
                f"The counts have {size} rows, but words has {len(labels)} entries, "
                f"{len(set(labels))} of them distinct. Give one distinct word for each row."
            )
        if positive.nnz + negative.nnz == 0:
            raise InputError("Every count is zero, so there is nothing to fit. Check the arrays.")
        trials = positive + negative
        # A count of zero would mark the word as absent, but its prior still answers queries.
        observations = np.maximum(trials.sum(axis=1), 1)
        return cls(positive, negative, Vocabulary.from_words(labels, observations))

    def __getstate__(self) -> dict[str, Any]:
        """A Laplace fit holds its counts, and is passed on without the rare words."""
        saved = replace(self.vocabulary.as_saved(), is_inherited=self.vocabulary.is_inherited)
        return vars(self) | {"vocabulary": saved}

    def __repr__(self) -> str:
        kind = "expected" if isinstance(self.negative, RankOne) else "observed"
        return (
            f"PairCounts: {self.shape[0]:,} words by {self.shape[1]:,} contexts, "
            f"{self.positive.nnz:,} pairs seen together, {kind} negatives"
        )


def _matched_by_label(words: list[str] | None, *tables: Any) -> tuple[list[str] | None, list[Any]]:
    """Put the rows and columns of labelled tables in one order, and say which words those are."""
    tables = tuple(map(_with_text_labels, tables))
    frames = [table for table in tables if isinstance(table, pd.DataFrame)]
    if not frames:
        return words, list(tables)
    order = list(frames[0].index)
    for axis in (axis for frame in frames for axis in frame.axes):
        if odd := sorted(set(axis) ^ set(order)) or list(axis[axis.duplicated()]):
            raise InputError(
                f"The labels {odd[:5]} are repeated, or are not on both axes of both tables. Give "
                "each word one row and one column, as table.reindex(index=words, columns=words, "
                "fill_value=0) does; or pass table.to_numpy() to match by position."
            )
    if words is not None and set(words) == set(order):
        order = words
    elif words is not None and not set(words).isdisjoint(order):
        raise InputError(
            f"words and the tables' labels differ in {sorted(set(words) ^ set(order))[:5]}. "
            "Leave words out, or pass table.to_numpy() to match by position."
        )
    matched = [t.loc[order, order] if isinstance(t, pd.DataFrame) else t for t in tables]
    return words or order, matched


def _with_text_labels(table: Any) -> Any:
    """A DataFrame labelled by words, or else the bare numbers. Row numbers are not labels."""
    if hasattr(table, "dims") and table.ndim == 2:
        table = table.to_pandas()  # from xarray
    if not isinstance(table, pd.DataFrame):
        return table
    labelled = [axis for axis in table.axes if not axis.equals(pd.RangeIndex(len(axis)))]
    if not labelled or table.shape[0] != table.shape[1]:
        return table.to_numpy()
    # Where only one axis has labels, they serve for both.
    return table.set_axis(labelled[0].map(str), axis=0).set_axis(labelled[-1].map(str), axis=1)


def _checked(name: str, counts: Any) -> sparse.csr_array:
    try:
        if isinstance(counts, RankOne):
            counts = counts.toarray()
        matrix = counts if sparse.issparse(counts) else np.asarray(counts, dtype=float)
        matrix = sparse.csr_array(matrix, dtype=float, copy=True)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be a two-dimensional array of numbers: {error}") from error
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        raise InputError(
            f"{name} has shape {matrix.shape}, but must be square, with the same words on both "
            "axes. Pad it with zeros."
        )
    if not np.isfinite(matrix.data).all() or (matrix.data < 0).any():
        raise InputError(f"{name} holds a negative, infinite or missing count. Replace it with 0.")
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    return matrix
