"""Columns of the metadata as numbers: a level's position, the number itself, or a date's day."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from pmemb.corpus.corpus import Corpus
from pmemb.corpus.dates import parse_dates
from pmemb.corpus.labels import column, find_label, to_labels
from pmemb.errors import InputError, warn
from pmemb.io.columns import MISSING_MARKS
from pmemb.posterior.results import text_array
from pmemb.variation.design.grouping import as_label

MAX_LEVELS = 100
EPOCH, DAY = pd.Timestamp(0), pd.Timedelta(days=1)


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

    def _number(self, value: Any) -> float:
        if self.kind == "number":
            if not isinstance(value, Real):
                raise InputError(f"{self.name} is a number, so it cannot be {value!r}.")
            return float(value)
        advice = f'{self.name} is a date, so it cannot be {value!r}. Write it like "2001-09-11".'
        if isinstance(value, Real):
            raise InputError(advice)
        try:
            return float(_days(pd.Series([pd.Timestamp(value)]))[0])
        except (ValueError, TypeError) as error:
            raise InputError(advice) from error


def read_covariate(corpus: Corpus, name: str, bases: set[str]) -> tuple[Covariate, np.ndarray]:
    """The column `name`, which the formula uses with these bases; NaN where it is missing.

    Text that spells numbers or dates throughout is read as those, unless it is inside ``C()``.
    """
    cells = column(corpus.metadata, name)
    if "category" in bases and "smooth" in bases:
        raise InputError(
            f"C({name}) and smooth({name}) are collinear: they describe the same change. Keep one."
        )
    meant_as_category = isinstance(cells.dtype, pd.CategoricalDtype) and "smooth" not in bases
    if "category" not in bases and not meant_as_category and (ordered := _ordered(cells, name)):
        kind, numbers = ordered
        if np.isinf(numbers).any():
            raise InputError(f"{name} holds an infinite value. Correct it, or leave it empty.")
        return Covariate(name, kind, []), numbers
    labels = to_labels(cells, f"The column {name!r}").remove_unused_categories()
    levels = [as_label(level) for level in labels.categories]
    if "smooth" in bases:
        odd = [level for level in levels if pd.isna(pd.to_numeric(level, errors="coerce"))]
        raise InputError(
            f"smooth({name}) needs numbers or dates, and the column holds values such as "
            f"{(odd or levels)[:3]!r:.200}. Convert it with pandas.to_numeric or to_datetime."
        )
    if len(levels) > MAX_LEVELS:
        raise InputError(
            f"{name} has {len(levels):,} levels, and a factor may have {MAX_LEVELS}. If it is "
            f"a number or a date, use smooth({name}). If it names authors or sources, give it as "
            "unit=. Otherwise merge its rare levels."
        )
    return Covariate(name, "category", levels), np.where(labels.codes >= 0, labels.codes, np.nan)


def _ordered(cells: pd.Series, name: str) -> tuple[str, np.ndarray] | None:
    """The kind and the values of a column of numbers or of dates. None for any other."""
    if pd.api.types.is_datetime64_any_dtype(cells):
        return "date", _days(cells)
    if pd.api.types.is_any_real_numeric_dtype(cells):
        return "number", cells.to_numpy(float, na_value=np.nan)
    codes, texts = pd.factorize(
        cells.astype("string").str.strip().replace(["", *MISSING_MARKS], None)
    )
    numbers = pd.to_numeric(texts, errors="coerce")
    if numbers.notna().all():
        kind, values = "number", numbers.to_numpy(float)
    elif (dates := parse_dates(texts)) is not None:
        if dates.doubt:
            warn(f"The column {name!r} holds dates that may be misread: {dates.doubt}")
        kind, values = "date", _days(pd.Series(dates.times))
    else:
        return None
    return kind, np.append(values, np.nan)[codes]  # a missing cell has the code -1


def _days(dates: pd.Series) -> np.ndarray:
    naive = pd.to_datetime(dates, utc=True).dt.tz_localize(None)
    return ((naive - EPOCH.as_unit("s")) / DAY).to_numpy(float, na_value=np.nan)
