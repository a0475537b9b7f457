"""Telling a table's text from its metadata, and giving the metadata its types."""

import re
import unicodedata
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from more_itertools import map_reduce

from pmemb.errors import InputError, argument

# What R, pandas, spreadsheets and databases write for a missing value.
MISSING_MARKS = frozenset(["NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "\\N"])

PROSE_RATIO = 3  # an unnamed text column has this many times the words of any other
_SAMPLE_ROWS = 200
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,14})(?:\.[0-9]+)?(?:[eE][-+][0-9]{2})?")
_INVISIBLE = re.compile(r"[\s\u00ad\u200b-\u200f\u2060\ufeff]")
_SURROGATE = re.compile("[\ud800-\udfff]")


def column_key(name: Any) -> str:
    """A column's name without the case and padding that differ between exports."""
    return str(name).strip(" \t\u00a0\ufeff").casefold()


def alike_labels(labels: Iterable[Any]) -> list[Any]:
    """Some labels that differ only as a typist varies: case, spaces, forms and a closing stop."""

    def key(label: Any) -> str:
        plain = unicodedata.normalize("NFKC", str(label))
        return _INVISIBLE.sub("", plain).casefold().rstrip(".,;")

    return next((alike for alike in map_reduce(labels, key).values() if len(alike) > 1), [])


def named_columns(table: pd.DataFrame, text: Hashable | None) -> list[Hashable]:
    """The columns that `text` names, or else those called "text". Case matters only in a tie."""
    if text is not None and list(table.columns).count(text) == 1:
        return [text]
    wanted = column_key("text" if text is None else text)
    matches = [column for column in table.columns if column_key(column) == wanted]
    return matches or ([text] if nested_column(table, text) is not None else [])


def text_column(table: pd.DataFrame, text: Hashable | None, name: str) -> Hashable:
    """The column that the user named, or the one called "text", or the only one with prose."""
    matches = named_columns(table, text)
    if len(matches) == 1:
        return matches[0]
    if text is None and not matches and (prose := _prose_column(table)) is not None:
        return prose
    problem = "no clear text column" if text is None else f"no column {text!r}"
    if matches:
        problem = f"several columns called {text or 'text'!r}"
    columns = ", ".join(f"{column!r:.60}" for column in table.columns[:100]) or "none"
    raise InputError(
        f"{name} has {problem}. Its columns are {columns}. Name one with {argument('text')}, or a "
        "nested field with dots, as in tweet.body. A file's columns need a header row."
    )


def split_text(table: pd.DataFrame, text: Hashable) -> tuple[Iterable[Any], pd.DataFrame]:
    """A table's text, and the rest with its rows numbered from zero."""
    if not table.columns.is_unique:
        raise InputError(f"The table repeats a column name: {list(table.columns)}. Rename one.")
    if text in table:
        return table[text], with_index(table.drop(columns=text))
    rest, cells = with_index(table), [None] * len(table)
    if nested := _find_nested(rest, text):
        column, keys = nested
        cells = [_field(cell, keys) for cell in rest[column]]
        rest[column] = [_without(cell, keys) for cell in rest[column]]
    return cells, rest


def nested_column(table: pd.DataFrame, name: Any) -> pd.Series | None:
    """The field that a dotted name such as "user.name" finds in a column of dicts, or None."""
    if (nested := _find_nested(table, name)) is None:
        return None
    column, keys = nested
    cells = [_field(cell, keys) for cell in table[column]]
    return inferred(pd.Series(cells, table.index, object, name))


def joined(tables: list[pd.DataFrame], rows: np.ndarray, untyped: set[Hashable]) -> pd.DataFrame:
    """The listed rows of tables that number their rows in common.

    Types are settled last, so that neither a skipped footer nor one odd file decides them.
    """
    if not tables:
        return pd.DataFrame(index=rows)
    table = pd.concat(map(_with_exact_ids, tables)).reindex(rows)
    columns = {
        name: (typed if name in untyped else inferred)(cells) for name, cells in table.items()
    }
    return pd.DataFrame(columns, table.index) if columns else table


def inferred(cells: pd.Series) -> pd.Series:
    """The natural type, except that long ids beside a gap would become floats, and merge."""
    if cells.dtype != object:
        return cells
    try:
        natural = cells.infer_objects()
    except UnicodeEncodeError:  # half an emoji, from a text that was cut short
        return cells.map(lambda cell: whole_characters(cell) if isinstance(cell, str) else cell)
    return cells if natural.dtype == float and natural.abs().max() >= 2**53 else natural


def typed(column: pd.Series) -> pd.Series:
    """Read a column of CSV cells as numbers if that loses nothing: "007" stays text."""
    codes, distinct = pd.factorize(column.to_numpy(object))
    cells = [str(cell).strip() for cell in distinct]
    values: Any = _numbers(cells)
    if values is None:
        texts = pd.Series(cells, dtype="str")
        values = texts.where(texts != "").array
    return pd.Series(pd.api.extensions.take(values, codes, allow_fill=True), column.index)


def whole_characters(text: str) -> str:
    """The text with a replacement mark for each half of an emoji, which no table can hold."""
    return _SURROGATE.sub("\ufffd", text)


def _with_exact_ids(table: pd.DataFrame) -> pd.DataFrame:
    """Long integers as objects, which a gap in another table cannot turn into floats."""
    integers = (name for name, dtype in table.dtypes.items() if dtype in (np.int64, np.uint64))
    long = [name for name in integers if table[name].abs().max() >= 2**53]
    return table.astype(dict.fromkeys(long, object)) if long else table


def _numbers(cells: list[str]) -> np.ndarray | None:
    """The numbers that the cells spell, with NaN for a missing one; None if they are not all so."""
    given = set(cells) - MISSING_MARKS - {""}
    if not given or not all(map(_NUMBER.fullmatch, given)):
        return None
    numbers = {cell: int(cell) if cell.lstrip("-").isdigit() else float(cell) for cell in given}
    if len(set(numbers.values())) < len(given):  # as with sections 1.1 and 1.10
        return None
    return np.array([numbers.get(cell, np.nan) for cell in cells])


def with_index(table: pd.DataFrame) -> pd.DataFrame:
    """Number the rows from zero, and keep as a column an index that says something."""
    index = table.index
    telling = any(index.names) or not (index.empty or pd.api.types.is_integer_dtype(index))
    return table.reset_index(drop=not telling or any(name in table for name in index.names))


def _find_nested(table: pd.DataFrame, name: Any) -> tuple[Hashable, list[str]] | None:
    """The column that a dotted name starts with, and the keys that follow."""
    for column in table.columns if isinstance(name, str) else ():
        if name.startswith(f"{column}."):
            keys = name.removeprefix(f"{column}.").split(".")
            if any(_field(cell, keys) is not None for cell in table[column]):
                return column, keys
    return None


def _field(cell: Any, keys: list[str]) -> Any:
    for key in keys:
        cell = cell.get(key) if isinstance(cell, Mapping) else None
    return cell


def _without(cell: Any, keys: list[str]) -> Any:
    """A copy of nested dicts without one field, so that the metadata holds no text."""
    if not isinstance(cell, Mapping) or keys[0] not in cell:
        return cell
    rest = {key: value for key, value in cell.items() if key != keys[0]}
    return rest | {keys[0]: _without(cell[keys[0]], keys[1:])} if keys[1:] else rest


def _prose_column(table: pd.DataFrame) -> Hashable | None:
    """The column whose cells have far more words than any other's."""
    lengths = [_mean_words(cells) for _, cells in table.head(_SAMPLE_ROWS).items()]
    *_, second, most = sorted([0, 0, *lengths])
    if most == 0 or most < PROSE_RATIO * second:
        return None
    column = table.columns[lengths.index(most)]
    # A name that reads like the cells under it is the first row of a file with no header.
    return column if len(str(column).split()) < min(3, most / 2 + 1) else None


def _mean_words(cells: pd.Series) -> float:
    texts = [cell[:10_000].split() if isinstance(cell, str) else cell for cell in cells]
    lengths = [len(words) for words in texts if isinstance(words, list | tuple | np.ndarray)]
    return sum(lengths) / max(sum(map(bool, lengths)), 1)
