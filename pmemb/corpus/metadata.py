"""Keeping each row of metadata with its document, whatever pandas is asked to do with the table.

pandas matches rows by index. Documents are numbered from zero, but the rows of the table that they
were read from need not be: blank ones are skipped, and a subset leaves more out. A sort or a merge
moves rows too. Either would give documents the labels of others.
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pmemb.errors import InputError, InputTypeError


class Origin(NamedTuple):
    """Where the documents stood in the table that was read."""

    labels: pd.Index  # that table's index, with the rows that gave no document
    rows: np.ndarray  # a position in it for each document


class Metadata(pd.DataFrame):
    """A DataFrame that matches a new column to the documents, or says why it cannot."""

    _metadata = ["_origin"]  # pandas hands these attributes on to copies
    _origin: Origin | None = None

    @property
    def _constructor(self) -> type:
        return Metadata

    def __setitem__(self, key: Any, value: Any) -> None:
        super().__setitem__(key, self._matched(value))

    def insert(self, loc: int, column: Any, value: Any, *args: Any, **options: Any) -> None:
        super().insert(loc, column, self._matched(value), *args, **options)

    def join(self, other: Any, on: Any = None, *args: Any, **options: Any) -> Any:
        return super().join(self._matched(other) if on is None else other, on, *args, **options)

    def merge(self, right: Any, *args: Any, **options: Any) -> Any:
        by_index = options.get("left_index") and options.get("right_index")
        return super().merge(self._matched(right) if by_index else right, *args, **options)

    def _matched(self, value: Any) -> Any:
        """A column of the source table, cut down to the documents; any other value as it is."""
        if self._origin is None or not isinstance(value, pd.Series | pd.DataFrame):
            return value
        labels, rows = self._origin
        given, numbers = value.index, pd.RangeIndex(len(rows))
        if given.equals(numbers) or not self.index.equals(numbers):
            return value
        if given.equals(labels):
            return value.iloc[rows].set_axis(numbers)
        if not _counts_from_zero(labels) and given.is_unique and labels.isin(given).all():
            return value.loc[labels[rows]].set_axis(numbers)  # a filtered table's parent
        if given.isin(numbers).all() and (not _counts_from_zero(given) or len(given) == 0):
            return value  # made from some rows of the metadata
        raise InputError(
            f"These {len(given):,} rows are numbered neither as the corpus's {len(rows):,} "
            f"documents nor as the {len(labels):,} rows that it was read from, so labels would go "
            "to the wrong documents. Add the column to the table before reading it, merge on a "
            "shared column, or give a list with one value for each document."
        )


class DocumentTable:
    """Holds a corpus's metadata, and checks it after every change of its rows."""

    _frame: Metadata
    _index: pd.Index  # the frame's, which pandas replaces whenever it moves rows
    _before: pd.DataFrame  # the frame as it was last handed out

    def __init__(self, frame: pd.DataFrame, origin: Origin | None = None) -> None:
        self.origin = origin or Origin(pd.RangeIndex(len(frame)), np.arange(len(frame)))
        self._hold(frame)

    def get(self) -> pd.DataFrame:
        if self._frame.index is not self._index:  # as after a call with inplace=True
            changed = self._frame
            self._hold(self._before)
            self.set(changed)
        self._before = self._frame.copy(deep=False)
        return self._frame

    def set(self, frame: pd.DataFrame) -> None:
        if self._frame.index is self._index:
            self._before = self._frame
        self._hold(_in_document_order(frame, self._before))

    def take(self, documents: np.ndarray) -> "DocumentTable":
        origin = Origin(self.origin.labels, self.origin.rows[documents])
        return DocumentTable(self.get().iloc[documents], origin)

    def _hold(self, frame: pd.DataFrame) -> None:
        self._frame = Metadata(frame.reset_index(drop=True))
        self._frame._origin = self.origin
        self._index, self._before = self._frame.index, self._frame.copy(deep=False)


def _in_document_order(new: Any, old: pd.DataFrame) -> pd.DataFrame:
    """The new metadata with its rows where the old one had them."""
    if not isinstance(new, pd.DataFrame):
        raise InputTypeError(f"The metadata must be a DataFrame, not {type(new).__name__}.")
    if len(new) != len(old):
        raise InputError(
            f"The metadata must keep one row for each of the {len(old):,} documents, not "
            f"{len(new):,}, so it was left as it was. Leave documents out with corpus.subset. "
            'In a merge, pass how="left" and validate="many_to_one".'
        )
    if any(name is not None and name not in new for name in new.index.names):
        new = new.reset_index()
    is_permuted = not _counts_from_zero(new.index) and set(new.index) == set(range(len(new)))
    fits_by_index = is_permuted and not _is_reordered(new.sort_index(), old)
    fits_by_position = not _is_reordered(new, old)
    if fits_by_index and (isinstance(new, Metadata) or not fits_by_position):
        return new.sort_index()
    if fits_by_position and not fits_by_index:
        return new
    raise InputError(
        "The rows of the new metadata are in another order than the documents, so it was left as "
        'it was. In a merge, pass how="left". To reorder the documents with their metadata, use '
        "corpus.subset(corpus.metadata.sort_values(...).index)."
    )


def _is_reordered(new: pd.DataFrame, old: pd.DataFrame) -> bool:
    """Whether the columns that kept their values hold the same rows in another order."""
    rows = np.zeros(2 * len(old), np.int64)  # numbers the distinct rows: the old, then the new
    for name in old.columns.intersection(new.columns):
        cells = np.concatenate([old[name].to_numpy(object), new[name].to_numpy(object)])
        try:
            codes = pd.factorize(cells, use_na_sentinel=False)[0]
        except (TypeError, ValueError):  # lists or dicts
            codes = pd.factorize(np.array([repr(cell) for cell in cells], object))[0]
        if _is_permutation(*np.split(codes, 2)):
            rows = pd.factorize(rows * len(codes) + codes)[0]
    before, after = np.split(rows, 2)
    return _is_permutation(before, after) and not np.array_equal(before, after)


def _is_permutation(first: np.ndarray, second: np.ndarray) -> bool:
    return np.array_equal(np.sort(first), np.sort(second))


def _counts_from_zero(index: pd.Index) -> bool:
    return index.equals(pd.RangeIndex(len(index)))
