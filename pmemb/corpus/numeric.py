"""Columns of numbers or dates, as spreadsheets and people write them."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from pmemb.corpus.dates import in_days, looks_like_date, parse_dates
from pmemb.corpus.formats.columns import MISSING_MARKS
from pmemb.errors import InputError, warn

# A dash or another sign, a spreadsheet's error, or a word for "not known".
_PLACEHOLDER = (
    r"(?i)[-–—.?*/_ …]+|#.*[!?]|#n/?[av]|n\.? ?[ad]\.?|s\.? ?[df]\.?|k\.? ?a\.?|o\.? ?[dj]\.?"
    r"|n/a|nat|none|unknown|undated|missing|refused|don.t know"
)
_DECIMAL_POINT = r"[-+]?(\d{1,3}(,\d{3})+|\d*)(\.\d*)?([eE][-+]?\d+)?|-?[iI]nf"
_DECIMAL_COMMA = r"[-+]?(\d{1,3}(\.\d{3})+|\d*)(,\d+)?([eE][-+]?\d+)?"
_PLAIN_SIGNS = str.maketrans("−－．，０１２３４５６７８９", "--.,0123456789")
_NAMES_A_DATE = re.compile(r"(?i)(?<![a-z])(date|datum|fecha)(?![a-z])")
# A year, then a quarter, a week, a half or a time of day: 20193, 2019-W07, 2019H2, 201907011200.
_OTHER_TIME = r"(?i)(19|20)\d\d([1-4]|-?[WHST]\d\d?|[01]\d[0-3]\d(\d\d){2,3})"
# With this many values, in this share of the rows, any other text is a stray and no level.
MANY_VALUES, MOST_ROWS = 10, 0.9


def read_numeric(cells: pd.Series, name: str) -> tuple[str, np.ndarray] | None:
    """The kind and the values of a column of numbers or of dates. None for any other."""
    if isinstance(cells.dtype, pd.PeriodDtype):
        if cells.array.freqstr.startswith("Y"):
            return "number", cells.dt.year.where(cells.notna()).to_numpy(float)
        cells = cells.dt.start_time
    if pd.api.types.is_datetime64_any_dtype(cells):
        return "date", in_days(cells)
    if pd.api.types.is_any_real_numeric_dtype(cells):
        return _dates_or_numbers(cells.to_numpy(float, na_value=np.nan), name)
    codes, texts = pd.factorize(
        cells.astype("string").str.strip().replace(["", *MISSING_MARKS], None)
    )
    texts, counts = pd.Series(texts, dtype=object), np.bincount(codes[codes >= 0])
    is_given = ~texts.str.fullmatch(_PLACEHOLDER).to_numpy(bool)
    kind, values = _dates_or_numbers(_numbers(texts, name), name)
    if counts[~np.isnan(values)].sum() <= counts[is_given].sum() / 2:
        kind, values = "date", _dates(texts.where(is_given), name)
    is_odd = np.isnan(values)
    share = counts[~is_odd].sum() / max(counts[is_given].sum(), 1)
    odd = f"{texts[is_odd].tolist()[:5]!r:.200}"
    if share < 1 and (share < MOST_ROWS or np.sum(~is_odd) < MANY_VALUES):
        if share > 1 / 2:
            warn(
                f"The column {name!r} holds mostly {kind}s, but also {odd}, so it is read as a "
                f"factor. Correct those cells, or write C({name}) if a factor is meant."
            )
        elif len(texts) and _are_other_times(texts):
            _warn_of_times(name, texts[0], "a factor")
        return None
    if is_odd.any():
        warn(
            f"The column {name!r} holds {kind}s, and {odd} in {counts[is_odd].sum():,} documents, "
            f"which are dropped as missing. Correct those cells, or write C({name}) for a factor."
        )
    return kind, np.append(values, np.nan)[codes]  # a missing cell has the code -1


def _numbers(texts: pd.Series, name: str) -> np.ndarray:
    """With the decimal mark that more of the cells fit; NaN for a cell that is no number."""
    bare = texts.str.translate(_PLAIN_SIGNS)
    bare = bare.str.replace(r"[$€£%]|(?<=\d)[\s'’](?=\d{3})", "", regex=True).str.strip()
    fits_point, fits_comma = bare.str.fullmatch(_DECIMAL_POINT), bare.str.fullmatch(_DECIMAL_COMMA)
    grouped = bare[fits_point & bare.str.contains(",")]
    if fits_comma.sum() > fits_point.sum() or grouped.str.match("-?0,").any():
        plain = bare.where(fits_comma).str.replace(".", "").str.replace(",", ".")
    elif len(grouped) and fits_comma.sum() == fits_point.sum():
        raise InputError(
            f"In the column {name!r}, the comma of {grouped.iloc[0]!r} may mark decimals or "
            "thousands. Write the numbers without commas."
        )
    else:
        plain = bare.where(fits_point).str.replace(",", "")
    return pd.to_numeric(plain, errors="coerce").to_numpy(float)


def _dates_or_numbers(numbers: np.ndarray, name: str) -> tuple[str, np.ndarray]:
    """Numbers such as 20190701 and 201907 are dates, if they all can be."""
    codes, distinct = pd.factorize(numbers)
    is_whole = (abs(distinct) < 1e8).all() and (distinct % 1 == 0).all()
    if is_whole and (dates := parse_dates(pd.Index(distinct.astype(np.int64)))):
        return "date", np.append(in_days(pd.Series(dates.times)), np.nan)[codes]
    is_count = _NAMES_A_DATE.search(name) and (distinct > 10_000).all()  # as spreadsheets keep them
    if len(distinct) and (is_count or _are_other_times(map("{:.15g}".format, distinct))):
        _warn_of_times(name, f"{distinct[0]:.15g}", "plain numbers")
    return "number", numbers


def _are_other_times(texts: Iterable[str]) -> bool:
    return all(re.fullmatch(_OTHER_TIME, text) for text in texts)


def _warn_of_times(name: str, example: str, reading: str) -> None:
    warn(
        f"The column {name!r} seems to hold times, such as {example}, but is read as {reading}. "
        "To have dates, write them as 2019-07-01."
    )


def _dates(texts: pd.Series, name: str) -> np.ndarray:
    """NaN for a cell that is no date."""
    texts, days = texts.where(looks_like_date(texts.fillna(""))), np.full(len(texts), np.nan)
    if dates := parse_dates(pd.Index(texts.dropna())):
        if dates.doubt:
            warn(f"The column {name!r} holds dates that may be misread: {dates.doubt}")
        days[texts.notna()] = in_days(pd.Series(dates.times))
    return days
