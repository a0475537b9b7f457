"""The metadata: joining the user's table to the documents, and keeping each row with its own.

pandas matches rows by index. Documents are numbered from zero, but the rows of the table that they
were read from need not be: blank ones are skipped, and a subset leaves more out. A sort or a merge
moves rows too. Either would give documents the labels of others.
"""

import os
import re
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pmemb.corpus.formats.columns import column_key, inferred, typed, with_index
from pmemb.corpus.formats.datafiles import as_pandas
from pmemb.corpus.formats.files import open_one
from pmemb.corpus.formats.registry import DELIMITED, Reading
from pmemb.corpus.tokenizer import compose
from pmemb.errors import InputError, InputTypeError, argument, warn

_SUFFIX = re.compile(r"\.[a-z]\w{1,4}(\.gz|\.bz2|\.xz)?$")
_NAMES_A_FILE = re.compile("file|doc|name|path|id$")


def read_metadata(metadata: Any, encoding: str | None) -> pd.DataFrame:
    """The table that `metadata=` is or names."""
    if isinstance(frame := as_pandas(metadata), pd.DataFrame):
        return with_index(frame)
    if not isinstance(metadata, str | os.PathLike):
        raise InputTypeError(f"metadata must be a DataFrame or one file, not {metadata!r:.80}.")
    reading = Reading("file", None, encoding, mixed=True)
    with open_one(metadata) as (name, raw):
        table = with_index(reading.table(raw, name))
    return table.apply(typed if reading.format_for(name) in DELIMITED else inferred)


def join(found: pd.DataFrame, table: pd.DataFrame, n_read: int) -> pd.DataFrame:
    """Add each document's row of `table`. `found` is indexed by place among the `n_read`."""
    theirs = {column_key(name): name for name in table}
    shared = {name: theirs[column_key(name)] for name in found if column_key(name) in theirs}
    by_file = _by_file(found["file"], table) if "file" in found else None
    if by_file and not shared.keys() - {"file", "folder"}:
        shared, keys, own = {"file": by_file[0]}, *by_file[1:]
    elif shared:
        keys, own = _keys(table[[*shared.values()]]), _keys(found[[*shared]])
    elif len(table) == n_read and "file" not in found:
        keys, own = pd.Series(np.arange(n_read)), found.index.to_series()
    else:
        raise InputError(
            f"Nothing links the {len(table):,} rows of {argument('metadata')} to the {n_read:,} "
            f"documents. Give it a column of file names, or one of the columns {[*found]}. "
            f"Its own columns are {[*table]!r:.300}."
        )
    on = " and ".join(map(repr, shared.values()))
    is_repeat = table.astype(str).assign(_key=keys).duplicated()  # in every cell, so harmless
    keys = keys[keys.isin(own) & (keys != "") & ~is_repeat]
    if keys.duplicated().any():
        twice = keys[keys.duplicated()].iloc[0]
        raise InputError(f"The metadata has several rows for {twice!r} in {on}. Keep one.")
    rows = own.map(pd.Series(keys.index, keys))
    if len(lacking := own[rows.isna()]):
        problem = (
            f"The metadata has no row for {len(lacking):,} of {len(own):,} documents, such as "
            f"{lacking.iloc[0]!r}. Rows are matched by {on}, so check the spelling there."
        )
        if len(lacking) == len(own):
            raise InputError(problem)
        warn(problem, quoted=repr(lacking.iloc[0]))
    rest = table.drop(columns=[b for a, b in shared.items() if column_key(a) == column_key(b)])
    added = rest.reindex(rows.fillna(-1).astype(int)).set_axis(found.index)
    return found.join(added.rename(columns={name: f"{name}_metadata" for name in found}))


def _by_file(files: pd.Series, table: pd.DataFrame) -> tuple[Any, pd.Series, pd.Series] | None:
    """The column that names most files, by path, name or stem; its keys, and the documents'."""
    best, choice = (0, False), None
    for has_folder, has_suffix in product([True, False], repeat=2):
        form = partial(_path, has_folder=has_folder, has_suffix=has_suffix)
        own = files.map(form)
        for name in table if own.nunique() == files.nunique() else ():
            keys = _keys(table[[name]]).map(form)
            is_named = bool(_NAMES_A_FILE.search(column_key(name)))
            # Any table has row numbers, which would match 1.txt and 2.txt.
            n = own.isin(keys).sum() if is_named or not keys.str.isdigit().all() else 0
            if n and (n, is_named) > best:
                best, choice = (n, is_named), (name, keys, own)
    return choice


def _path(name: str, has_folder: bool, has_suffix: bool) -> str:
    """A file's name without what differs between machines."""
    path = re.sub(r"^.*\.zip/|^\./", "", compose(name).replace("\\", "/").casefold())
    path = path if has_folder else path.rpartition("/")[2]
    return path if has_suffix else _SUFFIX.sub("", path)


def _keys(columns: pd.DataFrame) -> pd.Series:
    """Each row as text, in which 7, 7.0 and " 7" are alike, as are the encodings of an accent."""
    cells = columns.astype(object).map(lambda c: "" if pd.isna(c) is True else str(c).strip())
    rows = (compose(", ".join(cell.removesuffix(".0") for cell in row)) for row in cells.to_numpy())
    return pd.Series(list(rows), columns.index, object)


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
            f"The index of these {len(given):,} rows matches neither the {len(rows):,} documents "
            f"nor the {len(labels):,} rows that they were read from, so labels would go to the "
            "wrong documents. Add the column to the table before reading it, merge on a shared "
            "column, or give a list with one value for each document."
        )


class DocumentTable:
    """Holds a corpus's metadata, and checks it after every change of its rows."""

    _frame: Metadata
    _index: pd.Index  # the frame's, which pandas replaces whenever it moves rows
    _before: pd.DataFrame  # the frame as it was last handed out

    def __init__(self, frame: pd.DataFrame, origin: Origin) -> None:
        self.origin = origin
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
