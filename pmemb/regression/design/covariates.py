"""Columns of the metadata as numbers: a level's position, the number itself, or a date's day."""

import re
from collections.abc import Mapping, Set
from dataclasses import dataclass
from itertools import product
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from pmemb.corpus.corpus import Corpus
from pmemb.corpus.dates import in_days, parse_dates
from pmemb.corpus.variables import (
    column,
    find_column,
    find_label,
    read_numeric,
    require_document_order,
    to_labels,
)
from pmemb.errors import InputError, argument
from pmemb.queries.results import text_array

CROSS = " / "  # joins the labels of crossed columns
MAX_LEVELS = 100
DAY = pd.Timedelta(days=1)
# A far value is refused past a gap of this many times the range of the others.
FAR_FOR_SMOOTH, FAR_FOR_LINE = 1, 10
MOST_FAR_VALUES, MOST_FAR_SHARE = 3, 0.05  # at each end; of the documents
_MISSING_CODE = re.compile(r"-[1-9]|-?(9+[6-9]|8{2,}|7{2,}|6{2,})")


@dataclass(frozen=True)
class Covariate:
    """One column. `kind` is ``"category"``, which has `levels`, or ``"number"`` or ``"date"``."""

    name: str
    kind: str
    levels: list[Any]

    def encode(self, value: Any, observed: np.ndarray) -> float:
        """A value that the user gave, which must be among or between those `observed`."""
        if pd.api.types.is_list_like(value) and not isinstance(value, tuple):
            raise InputError(f"{self.name} takes one value here, not the list {value!r}.")
        if self.kind == "category":
            if (position := find_label(as_label(value), self.levels)) is None:
                raise InputError(f"{self.name} has no level {value!r}. Choose from {self.levels}.")
            return position
        number = self._number(value)
        low, high = observed.min(), observed.max()
        if self.kind == "date" and number == np.floor(low):  # the first document's day
            return low
        if not low <= number <= high:
            raise InputError(
                f"{self.name}={value} is outside the range of the documents, which is "
                f"{self.spell(low)} to {self.spell(high)}. Choose a value inside it."
            )
        return number

    def decode(self, numbers: np.ndarray) -> np.ndarray:
        """The values as the user knows them."""
        if self.kind == "category":
            levels = [self.levels[int(number)] for number in numbers]
            numeric = all(isinstance(level, Real) for level in levels)
            return np.array(levels) if numeric else text_array(levels)
        if self.kind == "date":  # in seconds, since nanoseconds reach back only to 1677
            return (numbers * DAY.total_seconds()).round().astype(np.int64).astype("datetime64[s]")
        whole = (numbers % 1 == 0).all() and (abs(numbers) < 2**53).all()
        return numbers.astype(int) if whole else numbers

    def decode_length(self, lengths: np.ndarray) -> np.ndarray:
        """Differences between numbers, or between dates."""
        return self.decode(lengths) - np.datetime64(0, "s") if self.kind == "date" else lengths

    def spell(self, number: float) -> str:
        (value,) = self.decode(np.array([number]))
        if self.kind == "date":
            return str(pd.Timestamp(value)).removesuffix(" 00:00:00")
        return f"{value:.10g}" if self.kind == "number" else str(value)

    def require_no_far_value(self, numbers: np.ndarray, is_smooth: bool) -> None:
        """Refuse a few values beyond a wide gap: they would squeeze the rest into one point."""
        distinct, counts = np.unique(numbers[~np.isnan(numbers)], return_counts=True)
        for n_low, n_high in product(range(MOST_FAR_VALUES, -1, -1), repeat=2):
            if not 0 < n_low + n_high < len(distinct) - 1:
                continue
            rest = distinct[n_low : len(distinct) - n_high]
            is_far = ~np.isin(distinct, rest)
            gap = min(abs(far - rest).min() for far in distinct[is_far]) / np.ptp(rest)
            names = [self.spell(far) for far in distinct[is_far]]
            is_code = len(rest) > 2 and all(map(_MISSING_CODE.fullmatch, names))
            is_code |= names == ["0"] and rest[0] > 1000  # among years
            is_few = counts[is_far].sum() <= max(MOST_FAR_SHARE * counts.sum(), 1)
            limit = FAR_FOR_SMOOTH if is_smooth or is_code else FAR_FOR_LINE
            if (is_code or is_few) and gap > limit:
                raise InputError(
                    f"{self.name} is {' or '.join(names)} in {counts[is_far].sum():,} documents, "
                    f"far from the others, which run from {self.spell(rest[0])} to "
                    f"{self.spell(rest[-1])}. If that is a slip or marks a missing value, empty "
                    "those cells. If it is true, leave those documents out, or use logs or ranks."
                )

    def _number(self, value: Any) -> float:
        if self.kind == "number":
            value = value.year if isinstance(value, pd.Period) else value
            if not isinstance(value, Real):
                raise InputError(f"{self.name} is a number, so it cannot be {value!r}.")
            return float(value)
        advice = f'{self.name} is a date, so it cannot be {value!r}. Write it like "2001-09-11".'
        if isinstance(value, Real | str) and (dates := parse_dates(pd.Index([value]))):
            value = dates.times[0]
        if isinstance(value, Real):
            raise InputError(advice)
        try:
            time = value.start_time if isinstance(value, pd.Period) else pd.Timestamp(value)
            return float(in_days(pd.Series([time]))[0])
        except (ValueError, TypeError) as error:
            raise InputError(advice) from error


def read_covariate(corpus: Corpus, name: str, bases: set[str]) -> tuple[Covariate, np.ndarray]:
    """The column `name`, which the formula uses with these bases; NaN where it is missing.

    Text that spells numbers or dates is read as those, unless it is inside ``C()``.
    """
    cells = column(corpus.metadata, name)
    if "category" in bases and "smooth" in bases:
        raise InputError(
            f"C({name}) and smooth({name}) are collinear: they describe the same change. Keep one."
        )
    meant_as_category = isinstance(cells.dtype, pd.CategoricalDtype) and "smooth" not in bases
    if "category" not in bases and not meant_as_category and (ordered := read_numeric(cells, name)):
        kind, numbers = ordered
        if np.isinf(numbers).any():
            raise InputError(f"{name} holds an infinite value. Correct it, or leave it empty.")
        covariate = Covariate(name, kind, [])
        covariate.require_no_far_value(numbers, "smooth" in bases)
        return covariate, numbers
    labels = to_labels(cells, f"The column {name!r}").remove_unused_categories()
    levels = [as_label(level) for level in labels.categories]
    if "smooth" in bases:
        odd = [level for level in levels if pd.isna(pd.to_numeric(level, errors="coerce"))]
        raise InputError(
            f"smooth({name}) needs numbers or dates, and the column holds values such as "
            f"{(odd or levels)[:3]!r:.200}. Correct those cells, or leave them empty."
        )
    if len(levels) > MAX_LEVELS:
        raise InputError(
            f"{name} has {len(levels):,} levels, and a factor may have {MAX_LEVELS}. If it is "
            f"a number or a date, use smooth({name}). If it names authors or sources, give it as "
            f"{argument('unit')}. Otherwise merge its rare levels."
        )
    return Covariate(name, "category", levels), np.where(labels.codes >= 0, labels.codes, np.nan)


def label_documents(corpus: Corpus, by: Any) -> tuple[np.ndarray, list[Any]]:
    """Each document's group (-1 where it has no label), and the groups' labels in order."""
    columns = [to_labels(column, _name(column)) for column in _columns(corpus, by)]
    codes = np.column_stack([column.codes for column in columns])
    labelled = (codes >= 0).all(axis=1)
    present, inverse = np.unique(codes[labelled], axis=0, return_inverse=True)
    groups = np.full(corpus.n_documents, -1)
    groups[labelled] = inverse.ravel()
    labels = [as_label(tuple(c.categories[i] for c, i in zip(columns, row))) for row in present]
    if len(set(labels)) != len(labels):
        raise InputError(f"Two groups would share a label among {labels}. Rename one of them.")
    if len(labels) < 2:
        raise InputError(f"by gives only the groups {labels}. Give labels with two values or more.")
    return groups, labels


def as_label(value: Any) -> Any:
    """Numbers and text stay as they are; anything else, such as an interval, becomes text."""
    if isinstance(value, tuple):
        parts = list(map(as_label, value))
        return parts[0] if len(parts) == 1 else CROSS.join(map(str, parts))
    if isinstance(value, np.number | np.bool_ | np.str_):
        value = value.item()
    return value if isinstance(value, str | Real) else str(value)


def _columns(corpus: Corpus, by: Any) -> list[Any]:
    names = list(corpus.metadata.columns)
    if pd.api.types.is_scalar(by) and (named := find_column(corpus.metadata, by)) is not None:
        return [named]
    if isinstance(by, Set | Mapping):
        return [by]  # for to_labels to refuse
    size = len(by) if hasattr(by, "__len__") and not isinstance(by, str) else 0
    crossed = isinstance(by, list | tuple) and 0 < size < corpus.n_documents
    if crossed and all(_is_column(part, corpus) for part in by):
        return [column for part in by for column in _columns(corpus, part)]
    if size == corpus.n_documents:
        require_document_order(by)
        is_table = getattr(by, "ndim", 1) > 1
        return [column for _, column in pd.DataFrame(by).items()] if is_table else [by]
    given = f"{by!r:.80}" if size < 6 else f"{size:,} labels"
    raise InputError(
        f"by must name metadata columns, out of {names}, or give a label for each of the "
        f"{corpus.n_documents:,} documents, not {given}."
    )


def _is_column(part: Any, corpus: Corpus) -> bool:
    if pd.api.types.is_scalar(part):
        return find_column(corpus.metadata, part) is not None
    return not isinstance(part, tuple) and np.shape(part) == (corpus.n_documents,)


def _name(column: Any) -> str:
    return "by" if getattr(column, "name", None) is None else f"The column {column.name!r}"
