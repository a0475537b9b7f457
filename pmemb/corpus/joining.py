"""Joining the user's table about the documents to what reading found."""

import os
import re
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from pmemb.corpus.formats.columns import column_key, inferred, typed, with_index
from pmemb.corpus.formats.files import open_one
from pmemb.corpus.formats.registry import Reading
from pmemb.corpus.sources import as_pandas
from pmemb.corpus.tokenizer import compose
from pmemb.errors import InputError, InputTypeError, warn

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
    return table.apply(typed if reading.format_for(name) in ("csv", "tsv", "text") else inferred)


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
            f"Nothing links the {len(table):,} rows of metadata= to the {n_read:,} documents. Give "
            f"it a column of file names, or one of {[*found]}. It has {[*table]!r:.300}."
        )
    on = " and ".join(map(repr, shared.values()))
    keys = keys[keys.isin(own) & (keys != "") & ~table.astype(str).assign(_key=keys).duplicated()]
    if keys.duplicated().any():
        twice = keys[keys.duplicated()].iloc[0]
        raise InputError(f"metadata= has several rows for {twice!r} in {on}. Keep one.")
    rows = own.map(pd.Series(keys.index, keys))
    if len(lacking := own[rows.isna()]):
        problem = (
            f"metadata= has no row for {len(lacking):,} of {len(own):,} documents, such as "
            f"{lacking.iloc[0]!r}. Rows are matched by {on}: check its spelling."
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
