"""Telling a table's text from its metadata."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from pmemb.errors import InputError

# What R, pandas, spreadsheets and databases write for a missing value.
MISSING_MARKS = frozenset(["NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "\\N"])

_SAMPLE_ROWS = 200
_NUMBER = r"-?(?:0|[1-9][0-9]{0,14})(?:\.[0-9]+)?"


def column_key(name: Any) -> str:
    """A column's name without the case and padding that differ between exports."""
    return str(name).strip(" \t\u00a0\ufeff").casefold()


def text_column(table: pd.DataFrame, text: Hashable | None, name: str) -> Hashable:
    """The column that the user named, or the one called "text", or the only one with prose."""
    columns = list(table.columns)
    wanted = "text" if text is None else text
    matches = [column for column in columns if column_key(column) == column_key(wanted)]
    if text is not None and columns.count(text) == 1:
        return text
    if len(matches) == 1:
        return matches[0]
    if text is None and not matches and (prose := _prose_column(table)) is not None:
        return prose
    problem = "no clear text column" if text is None else f"no column {text!r}"
    raise InputError(
        f"{name} has {f'several columns called {wanted!r}' if matches else problem}. "
        f"Its columns are {', '.join(f'{column!r:.60}' for column in columns) or 'none'}. "
        "Name one with text=; a file's columns need a header row."
    )


def nested_column(table: pd.DataFrame, name: Any) -> pd.Series | None:
    """The field that a dotted name such as "user.name" finds in a column of dicts, or None."""
    for column in table.columns if isinstance(name, str) else ():
        if name.startswith(f"{column}."):
            keys = name.removeprefix(f"{column}.").split(".")
            cells = pd.Series([_field(cell, keys) for cell in table[column]], table.index, object)
            if cells.notna().any():
                return inferred(cells.rename(name))
    return None


def inferred(cells: pd.Series) -> pd.Series:
    """The natural type, except that long ids beside a gap would become floats, and merge."""
    natural = cells.infer_objects()
    rounded = natural.dtype == float and cells.dtype == object and natural.abs().max() > 2**53
    return cells if rounded else natural


def typed(column: pd.Series) -> pd.Series:
    """Read a column of CSV cells as numbers if that loses nothing: "007" and "NA" stay text."""
    cells = column.astype("str").str.strip().where(column.notna()).replace("", np.nan)
    given = cells.dropna()
    if given.empty or not given.str.fullmatch(_NUMBER).all():
        return cells
    numbers = pd.to_numeric(cells)
    return numbers if numbers.nunique() == given.nunique() else cells


def _field(cell: Any, keys: list[str]) -> Any:
    for key in keys:
        cell = cell.get(key) if isinstance(cell, Mapping) else None
    return cell


def _prose_column(table: pd.DataFrame) -> Hashable | None:
    sample = table.head(_SAMPLE_ROWS)
    lengths = np.array([_mean_words(cells) for _, cells in sample.items()] + [0.0])
    second, best = np.argsort(lengths, kind="stable")[-2:] if len(table.columns) else (0, 0)
    if lengths[best] == 0 or lengths[best] < 3 * lengths[second]:
        return None
    column = table.columns[best]
    # A name that reads like the cells under it is the first row of a file with no header.
    return column if len(str(column).split()) < min(3, lengths[best] / 2 + 1) else None


def _mean_words(cells: pd.Series) -> float:
    texts = [cell[:10_000].split() if isinstance(cell, str) else cell for cell in cells]
    lengths = [len(words) for words in texts if isinstance(words, list | tuple | np.ndarray)]
    return sum(lengths) / max(sum(map(bool, lengths)), 1)
