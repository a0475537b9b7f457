"""Time in the metadata: dates held as text, and the periods into which they sort documents."""

import re
import warnings
from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
import pandas as pd

from pmemb.errors import InputError, wording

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

DAYS = {"day": 1, "week": 7, "month": 30.44, "quarter": 91.31, "year": 365.25, "decade": 3652.5}
MONTHS = {"month": 1, "quarter": 3, "year": 12, "decade": 120}
YEARS = 1400, 2100  # numbers that all lie between these are years, whatever their column's name
NUMBER_WORDS = "one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905

_NAMES_A_YEAR = re.compile(r"(?i)year|yr|jahr|ann[ée]e|a[ñn]o|anno|jaar|år|год")
_NAMES_A_DATE = re.compile(
    r"(?i)date(time)?|time(stamp)?|datum|fecha|дата|published|created.?(at)?"
)
_TIME_OF_DAY = r"[T ]\d\d?:\d\d[:.\d]*( ?[AaPp][Mm])? ?(Z|UTC|GMT)?([-+]\d\d:?(\d\d)?)?"
_NAMED = re.compile(
    rf"(?:period of )?(?:(\d+) )?({'|'.join(DAYS)}|period)s?(?: of about \w+ \w+)?(?: of (.+))?"
)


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
    doubt = _doubt(texts, first, second)
    return Dates(pd.DatetimeIndex(times.sort_index()).tz_localize(None), doubt)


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
    remedy = "Write the dates as 2019-07-31." + wording(" Or give pandas.to_datetime their format.")
    swappable = first.index[first != second]
    if len(swappable) and (first > 12).any() == (second > 12).any():
        example = texts[swappable[0]]
        return f"it is ambiguous whether the day or the month comes first in {example!r}. {remedy}"
    short = texts[texts.str.contains(r"\d") & ~texts.str.contains(r"\d{4}")]
    if len(short):
        return f"{short.iloc[0]!r} has no year of four digits. {remedy}"
    return ""


class Periods(NamedTuple):
    """A code for each document's period. Runs hold equally many documents, unlike months."""

    name: str
    codes: np.ndarray
    are_runs: bool


class Clock(NamedTuple):
    """A column of dates or years, as `days` since 1970. They are NaN where a document has none.

    `doubt` says why the days and months may be misread. `suffix` follows the name of its periods,
    where the metadata has several clocks.
    """

    name: str
    days: np.ndarray
    has_dates: bool
    doubt: str = ""
    suffix: str = ""

    @property
    def is_named(self) -> bool:
        """Whether the column is called a date or a year, and so is not one such as a birthday."""
        return bool(_NAMES_A_DATE.fullmatch(self.name) or _NAMES_A_YEAR.fullmatch(self.name))

    @property
    def n_times(self) -> int:
        return pd.Series(self.days).nunique()

    def calendar(self, length: str, number: int = 1) -> np.ndarray:
        """Each document's period, of this `number` of days, months or the like. NaN stays."""
        if not self.has_dates:
            years = 1970 + self.days / DAYS["year"]
            return np.floor(years.round(6) * 12 / (MONTHS[length] * number))
        if length not in MONTHS:
            return (self.days + 3) // (DAYS[length] * number)  # 1970 began on a Thursday
        dates = np.nan_to_num(self.days).astype("datetime64[D]")
        months = 12 * 1970 + dates.astype("datetime64[M]").astype(int)
        return np.where(np.isnan(self.days), np.nan, months // (MONTHS[length] * number))

    def offered(self) -> dict[str, np.ndarray]:
        """The periods of the calendar that may serve as units, by name."""
        if not self.has_dates:
            return {self.name: self.calendar("year")}
        return {length + self.suffix: self.calendar(length) for length in ["day", "month", "year"]}

    def of_units(self, units: np.ndarray) -> np.ndarray:
        """For each document, the mean time of its unit."""
        return pd.Series(self.days).groupby(units).transform("mean").to_numpy()

    def describe(self, n_periods: int) -> str:
        """As in "8 periods of about four years"."""
        times = np.unique(self.days[~np.isnan(self.days)])
        days = (np.ptp(times) + np.diff(times).min()) / n_periods
        length = next((n for n in ["year", "month", "week"] if days >= 1.5 * DAYS[n]), "day")
        number = max(round(days / DAYS[length]), 1)
        spelt = NUMBER_WORDS[number - 1] if number <= len(NUMBER_WORDS) else f"{number:,}"
        return f"{n_periods:,} periods of about {spelt} {length}{'s' * (number > 1)}{self.suffix}"


def find_clocks(metadata: pd.DataFrame) -> list[Clock]:
    """The columns that hold dates or years. One named so comes first, and then the finest."""
    found = (_read_clock(str(name), cells) for name, cells in metadata.items())
    clocks = [clock for clock in found if clock and clock.n_times > 1]
    if len(clocks) > 1 or any(length in metadata for length in ["day", "month"]):
        clocks = [clock._replace(suffix=f" of {clock.name}") for clock in clocks]
    return sorted(clocks, key=lambda c: (not c.is_named, not c.has_dates, -c.n_times))


def runs(times: np.ndarray, n_runs: int) -> np.ndarray:
    """Cut the documents, in order of time, into runs of about equal size. Ties stay together."""
    ranks = pd.Series(times).rank().to_numpy() - 0.5
    return np.floor(ranks * n_runs / np.count_nonzero(~np.isnan(times)))


def named_periods(metadata: pd.DataFrame, unit: Hashable) -> Periods | None:
    """The periods that "month", "4 years" or "8 periods of date" asks for.

    None if `unit` is a column, or names no period.
    """
    if not isinstance(unit, str) or unit in metadata or not (match := _NAMED.fullmatch(unit)):
        return None
    number, length, column = int(match[1] or 1), match[2], match[3]
    clocks = [clock for clock in find_clocks(metadata) if column in (None, clock.name)]
    clocks = [c for c in clocks if c.has_dates or length in ("year", "decade", "period")]
    if not clocks or not number:
        raise InputError(
            f"The metadata has no column {unit!r}, and no dates from which to make such periods. "
            f"Its columns are {list(metadata.columns)}. Add one of dates, written as 2019-07-31."
        )
    clock = clocks[0]
    if clock.doubt and length in ("week", "month", "quarter"):
        raise InputError(f"The column {clock.name!r} cannot be cut into {length}s: {clock.doubt}")
    if missing := np.isnan(clock.days).sum():
        raise InputError(
            f"The column {clock.name!r} has no date for {missing:,} documents, so they belong to "
            "no period. Fill those cells in, or leave the documents out with "
            + wording("corpus.subset.", "--where.")
        )
    if length != "period":
        name = length if number == 1 else f"period of {number} {length}s"
        return Periods(name + clock.suffix, pd.factorize(clock.calendar(length, number))[0], False)
    codes = pd.factorize(runs(clock.days, number))[0]
    return Periods(clock.describe(codes.max() + 1), codes, True)


def _read_clock(name: str, cells: pd.Series) -> Clock | None:
    if isinstance(cells.dtype, pd.PeriodDtype):
        cells = cells.dt.start_time
    if pd.api.types.is_datetime64_any_dtype(cells):
        return Clock(name, np.floor(in_days(cells)), True)
    given = cells.dropna()
    if pd.api.types.is_bool_dtype(cells) or not _may_be_times(name, given[:100].astype(str)):
        return None
    texts = given.astype(str).str.replace(_TIME_OF_DAY, "", regex=True).str.removesuffix(".0")
    codes, distinct = pd.factorize(texts)
    labels = pd.Series(distinct, dtype="str").str.strip()
    days, is_date = np.full(len(labels), np.nan), looks_like_date(labels).to_numpy(bool)
    dates = parse_dates(pd.Index(labels[is_date]), may_fail=True) if is_date.mean() > 0.5 else None
    if dates:
        days[is_date] = np.floor(in_days(pd.Series(dates.times)))
    else:
        years = pd.to_numeric(labels, errors="coerce")
        years = years[np.isfinite(years)]
        if not (_NAMES_A_YEAR.fullmatch(name) or years.between(*YEARS).all()):
            return None
        days[years.index] = (years - 1970) * DAYS["year"]
    by_document = np.full(len(cells), np.nan)
    by_document[cells.notna().to_numpy()] = days[codes]
    return Clock(name, by_document, bool(dates), dates.doubt if dates else "")


def _may_be_times(name: str, sample: pd.Series) -> bool:
    """A quick look at the first cells, since most columns hold no times and may be long."""
    sample = sample.str.strip().str[:40]
    numbers = pd.to_numeric(sample, errors="coerce")
    is_year = numbers.notna() if _NAMES_A_YEAR.fullmatch(name) else numbers.between(*YEARS)
    is_time = is_year | looks_like_date(sample.str.removesuffix(".0"))
    return is_time.sum() > len(sample) / 2
