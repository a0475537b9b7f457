"""The one checked way from a column name or a list of values to a label for each document."""

import re
from collections.abc import Hashable, Mapping, Sequence, Set
from typing import Any

import numpy as np
import pandas as pd

from pmemb.corpus.dates import parse_dates
from pmemb.corpus.formats.columns import MISSING_MARKS, alike_labels, nested_column
from pmemb.corpus.tokenizer import compose
from pmemb.errors import InputError, InputTypeError, warn


def column(metadata: pd.DataFrame, name: Hashable) -> pd.Series:
    """A metadata column. A dotted name, such as "user.name", reaches into a column of dicts."""
    if (cells := find_column(metadata, name)) is None:
        columns = ", ".join(map(repr, metadata.columns)) or "none (read a table to have some)"
        raise InputError(f"The metadata has no column {name!r:.60}. Its columns are: {columns}.")
    return cells


def find_column(metadata: pd.DataFrame, name: Any) -> pd.Series | None:
    """Like `column`, but None where there is no such column."""
    if not isinstance(name, Hashable) or isinstance(name, slice):
        return None
    return metadata[name] if name in metadata else nested_column(metadata, name)


def to_labels(values: Any, name: str, ordered: bool = True) -> pd.Categorical:
    """Check a label for each document, and put the distinct labels in their natural order.

    Parameters
    ----------
    values : array-like
        A blank label is missing. A categorical is taken as meant, and keeps its order.
    name : str
        What messages call the values, such as "The column 'party'".
    ordered : bool, default True
        Whether the order matters. If so, dates and numbers held as text sort as what they are.

    Warns
    -----
    PmembWarning
        Of labels that differ only in case or spaces, that look like marks for a missing value, or
        that are dates in which day and month could be swapped.
    """
    if isinstance(values, Set | Mapping):
        raise InputTypeError(
            f"{name} is a {type(values).__name__}, which has no order to match the documents'. "
            "Give a list with a label for each document, or the name of a metadata column."
        )
    require_document_order(values)
    cells = pd.Series(values)
    _require_scalars(cells, name)
    labels = pd.Categorical(cells)
    if blank := [
        label for label in labels.categories if isinstance(label, str) and not label.strip()
    ]:
        labels = labels.remove_categories(blank)
    if cells.dtype == float and (cells.abs() >= 2**53).any():
        warn(
            f"{name} holds long ids as floating-point numbers, so different ones may have been "
            'rounded to one. Store them as text. In Python, use pandas.read_csv(..., dtype="str").'
        )
    is_text = labels.categories.inferred_type in {"string", "mixed", "mixed-integer"}
    if isinstance(cells.dtype, pd.CategoricalDtype) or not is_text:
        return labels
    _warn_of_variants(labels.categories, name)
    _warn_of_missing_marks(labels.categories, name)
    return labels.reorder_categories(_in_order(labels.categories, name)) if ordered else labels


def find_label(value: Any, labels: Sequence[Any]) -> int | None:
    """The position of a label, or None. A date may be spelt another way than the labels are."""
    if value in labels:
        return labels.index(value)
    texts = pd.Index([compose(str(label)) for label in labels])
    if (text := compose(str(value))) in texts:  # a year held as text, or an accent held apart
        return texts.tolist().index(text)
    wanted, dates = parse_dates(pd.Index([text])), parse_dates(texts)
    if wanted is None or dates is None or wanted.doubt or dates.doubt:
        return None
    same = np.flatnonzero(dates.times == wanted.times[0])
    return int(same[0]) if len(same) == 1 else None


def require_document_order(values: Any) -> None:
    """Refuse a reordered Series, whose index and positions name different documents."""
    if not isinstance(values, pd.Series | pd.DataFrame) or values.index.is_monotonic_increasing:
        return
    if set(values.index) == set(range(len(values))):
        raise InputError(
            f"This {type(values).__name__} has been reordered, so its rows could match documents "
            "by index or by position. Call .sort_index() on it for the first, or .to_numpy() for "
            "the second."
        )


def _require_scalars(cells: pd.Series, name: str) -> None:
    if cells.dtype != object:
        return
    for cell in cells:
        if isinstance(cell, Mapping):
            field = f"{cells.name}.{next(iter(cell), 'name')}"
            raise InputTypeError(
                f"{name} holds dicts, and must hold one label in each cell. Name one of their "
                f"fields with a dot, as in {field!r}."
            )
        if not isinstance(cell, Hashable):
            raise InputTypeError(
                f"{name} must hold one label in each cell, not a {type(cell).__name__} such as "
                f"{cell!r:.60}. Choose one of its items, or join them."
            )


def _warn_of_variants(labels: pd.Index, name: str) -> None:
    if alike := alike_labels(labels):
        warn(
            f"{name} has labels that differ only in case, spaces, form or type, such as "
            f"{alike!r:.200}, and they count as different. Spell them alike to merge them. "
            'In Python, .astype("category") says that they are meant.',
            quoted=f"{alike!r:.200}",
        )


def _warn_of_missing_marks(labels: pd.Index, name: str) -> None:
    marks = labels[labels.isin(MISSING_MARKS)].tolist()
    others = labels[~labels.isin(MISSING_MARKS)]
    # Among codes of two capitals, NA is Namibia or North America.
    is_code = marks == ["NA"] and all(re.fullmatch("[A-Z]{2}", str(label)) for label in others)
    if marks and not is_code:
        warn(
            f"{name} has the label {marks[0]!r}, which counts as a label like any other. If it "
            f"marks a missing value, empty those cells. In Python, use .replace({marks[0]!r}, "
            'None); or .astype("category") if it is meant.'
        )


def _in_order(labels: pd.Index, name: str) -> pd.Index:
    """Text that spells numbers or dates in their order, and any other text as it is."""
    marks = labels[labels.isin(MISSING_MARKS)]
    given = labels.drop(marks)
    numbers = pd.to_numeric(given, errors="coerce")
    if numbers.notna().all():
        return given[numbers.argsort(kind="stable")].append(marks) if len(given) else labels
    if (dates := parse_dates(given)) is None:
        return labels
    if dates.doubt:
        warn(f"{name} holds dates that may be out of order: {dates.doubt}")
    elif dates.times.has_duplicates:
        alike = given[dates.times == dates.times[dates.times.duplicated()][0]].tolist()
        warn(
            f"{name} spells one date in several ways, such as {alike!r:.200}, and they count as "
            'different. Spell them alike. In Python, use pandas.to_datetime(..., format="mixed").'
        )
    return given[dates.times.argsort(kind="stable")].append(marks)
