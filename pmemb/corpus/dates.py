"""Dates that a table holds as text."""

import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd

_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
_MONTH_NAME = rf"(?i)(?<![a-z]){_MONTH}(?![a-z])"
_YEAR_FIRST = r"\d{4}[-/.]\d\d?(?:[-/.]\d\d?(?:[T ].*)?)?"
_YEAR_LAST = r"^(\d\d?)[-/.](\d\d?)[-/.](?:\d{4}|\d\d)(?:,? .*)?$"
_MONTH_AND_YEAR = r"\d\d?[-/.]\d{4}"
_QUARTER = r"(?i)^(?:Q([1-4])[- /]?(\d{4})|(\d{4})[- /]?Q([1-4]))$"
_COMPACT = r"^(1[5-9]\d\d|20\d\d)M?(0[1-9]|1[0-2])([0-3]\d)?$"  # 20190701, 201907, 2019M07
_ZONE = r"(\d:\d\d(?:\.\d+)?) ?(?:Z|(?:UTC|GMT)?[-+]\d\d(?::?\d\d)?)"
_REMEDY = "Write the dates as 2019-07-31. In Python, use pandas.to_datetime with their format."


class Dates(NamedTuple):
    """Points in time, as written, whatever their zone."""

    times: pd.DatetimeIndex
    doubt: str  # why they may be wrong, with the remedy; empty if they are certain


def parse_dates(labels: pd.Index, may_fail: bool = False) -> Dates | None:
    """Read distinct labels as dates, or return None unless every one of them is a date.

    With `may_fail`, one that only looks like a date, such as 1995-02-30, becomes NaT.
    """
    texts = pd.Series(labels.map(str), dtype="str").str.strip()
    if texts.empty or not looks_like_date(texts[:1]).all() or not looks_like_date(texts).all():
        return None
    # pandas reads a quarter as "1998Q1", and a bare month's name only with a year.
    spelt = texts.str.replace(_QUARTER, r"\2\3Q\1\4", regex=True)
    spelt = spelt.str.replace(_COMPACT, r"\1-\2-\3", regex=True).str.removesuffix("-")
    spelt = spelt.str.replace(_ZONE, r"\1", regex=True)
    spelt = spelt.mask(texts.str.fullmatch(_MONTH, case=False), texts + " 2000")
    first, second = (part.dropna().astype(int) for _, part in texts.str.extract(_YEAR_LAST).items())
    day_first = texts.index.isin(first.index) & (first > 12).any()
    # Apart, because pandas would take the day first in 1998-03-04 too.
    times = pd.concat([_parse(spelt[day_first], True), _parse(spelt[~day_first], False)])
    if times.isna().all() or (times.isna().any() and not may_fail):
        return None
    return Dates(
        pd.DatetimeIndex(times.sort_index()).tz_localize(None), _doubt(texts, first, second)
    )


def in_days(dates: pd.Series) -> np.ndarray:
    """Days since 1970, by the clock that each date was written in."""
    since = dates.dt.tz_localize(None) - pd.Timestamp(0).as_unit("s")
    return (since / pd.Timedelta(days=1)).to_numpy(float, na_value=np.nan)


def looks_like_date(texts: pd.Series) -> pd.Series:
    numeric = [_YEAR_FIRST, _YEAR_LAST, _MONTH_AND_YEAR, _QUARTER, _COMPACT]
    matches = [texts.str.fullmatch(pattern) for pattern in numeric]
    return pd.concat([*matches, texts.str.contains(_MONTH_NAME)], axis=1).any(axis=1)


def _parse(texts: pd.Series, day_first: bool) -> pd.Series:
    with warnings.catch_warnings(action="ignore"):  # pandas remarks on unknown time zones
        return pd.to_datetime(texts, format="mixed", dayfirst=day_first, utc=True, errors="coerce")


def _doubt(texts: pd.Series, first: pd.Series, second: pd.Series) -> str:
    """What is uncertain, given the first two numbers of the dates that are written as 1/2/2024."""
    swappable = first.index[first != second]
    if len(swappable) and (first > 12).any() == (second > 12).any():
        example = texts[swappable[0]]
        return f"it is ambiguous whether the day or the month comes first in {example!r}. {_REMEDY}"
    short = texts[texts.str.contains(r"\d") & ~texts.str.contains(r"\d{4}")]
    if len(short):
        return f"{short.iloc[0]!r} has no year of four digits. {_REMEDY}"
    return ""
