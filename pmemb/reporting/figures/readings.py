"""A result's table, sorted into what a figure lays out: items, and the points where each is known.

An item is a pair, a word or one of WEAT's measures. A point is a group, or values of covariates.
"""

import re
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from pmemb.corpus.dates import parse_dates
from pmemb.regression.design.covariates import CROSS
from pmemb.reporting.figures.wording import describe_lists

ITEM_LEVELS = "first", "second", "word", "measure", "quantity", "term"
FEWEST_ON_A_LINE = 3  # two numbers are more often codes than a scale


@dataclass(frozen=True, eq=False)
class Readings:
    """`rows` holds the values, and `points` a column for each covariate, with the same index."""

    rows: pd.DataFrame
    points: pd.DataFrame

    @classmethod
    def of(cls, table: pd.DataFrame) -> "Readings":
        keys = table.index.to_frame(index=False)
        points = keys.drop(columns=[name for name in ITEM_LEVELS if name in keys])
        items = keys.drop(columns=[*points.columns, "quantity"], errors="ignore").astype(str)
        names = [" – ".join(row) or describe_lists(table.attrs) for row in items.to_numpy()]
        n_points = len(points.drop_duplicates()) if points.shape[1] else 1
        # By position, since a query may hold one item twice. Items vary fastest.
        numbers = np.arange(len(table)) % (len(table) // n_points)
        rows = table.reset_index(drop=True).assign(item=numbers, name=names)
        return cls(rows.assign(words=items.to_numpy().tolist()), points)

    @property
    def items(self) -> list[str]:
        return self.rows.drop_duplicates("item")["name"].tolist()

    def uncrossed(self) -> "Readings":
        """With crossed groups, such as "left / 1990", parted where that gives a scale."""
        if list(self.points) != ["group"]:
            return self
        parts = self.points["group"].astype(str).str.split(CROSS, expand=True)
        if parts.shape[1] == 1 or parts.isna().any(axis=None):
            return self
        for name, column in parts.items():
            if (numbers := pd.to_numeric(column, errors="coerce")).notna().all():
                parts[name] = numbers
        parted = Readings(self.rows, parts)
        return self if parted.scale() is None else parted

    def scale(self) -> Any:
        """The ordered column of `points` that has most values, or None."""
        ordered = [name for name, column in self.points.items() if positions(column) is not None]
        return max(ordered, key=lambda name: self.points[name].nunique(), default=None)

    def labels(self, without: Any = None) -> pd.Series:
        """Each row's point as text, with one column left out."""
        columns = [column for name, column in self.points.items() if name != without]
        texts = [", ".join(map(spell, values)) for values in zip(*columns)]
        return pd.Series(texts if columns else "", self.rows.index)


def positions(values: pd.Series) -> pd.Series | None:
    """Where each value lies on an axis, if the values are numbers, dates or spans of numbers."""
    labels = pd.Index(values.unique())
    if len(labels) < FEWEST_ON_A_LINE:
        return None
    if isinstance(labels, pd.DatetimeIndex) or all(isinstance(each, Real) for each in labels):
        return values.infer_objects()
    texts = labels.astype(str)
    starts = [re.fullmatch(r"[\[(]?(-?[\d.]+)(s|\s*[-–,]\s*-?[\d.]*[\])]?)", t) for t in texts]
    if all(starts):  # "1990s", "1790–1860", "1981–", "(1900, 1950]"
        numbers = pd.to_numeric(pd.Index([start[1] for start in starts if start]), errors="coerce")
        if numbers.is_unique and numbers.notna().all():
            return values.map(dict(zip(labels, numbers)))
    dates = parse_dates(texts)
    return None if dates is None or dates.doubt else values.map(dict(zip(labels, dates.times)))


def spell(value: Any) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value).removesuffix(" 00:00:00")
