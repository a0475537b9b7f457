"""A metadata column as a variable: labels, numbers or dates, as people write them."""

import re
from collections.abc import Hashable, Iterable, Mapping, Sequence, Set
from typing import Any

import numpy as np
import pandas as pd

from pmemb.corpus.dates import in_days, looks_like_date, parse_dates
from pmemb.corpus.formats.columns import MISSING_MARKS, alike_labels, nested_column
from pmemb.corpus.tokenizer import compose
from pmemb.errors import InputError, InputTypeError, warn, wording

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
    blank = [label for label in labels.categories if isinstance(label, str) and not label.strip()]
    labels = labels.remove_categories(blank) if blank else labels
    if cells.dtype == float and (cells.abs() >= 2**53).any():
        warn(
            f"{name} holds long ids as floating-point numbers, so different ones may have been "
            "rounded to one. Store them as text." + wording(' Use read_csv(..., dtype="str").')
        )
    is_text = labels.categories.inferred_type in {"string", "mixed", "mixed-integer"}
    if isinstance(cells.dtype, pd.CategoricalDtype) or not is_text:
        return labels
    _warn_of_variants(labels.categories, name)
    _warn_of_missing_marks(labels.categories, name)
    return labels.reorder_categories(_in_order(labels.categories, name)) if ordered else labels


def unit_codes(metadata: pd.DataFrame, unit: Hashable) -> np.ndarray:
    """Number the labels of a column from zero, in order of first appearance."""
    labels = to_labels(column(metadata, unit), f"The column {unit!r}", ordered=False)
    codes = pd.factorize(labels)[0]
    if missing := np.count_nonzero(codes < 0):
        subset = f"corpus.subset(corpus.metadata[{unit!r}].notna())"
        raise InputError(
            f"The column {unit!r} is missing for {missing:,} of {len(codes):,} documents. Fill it "
            f"in, or leave those documents out with {wording(subset, '--where')}."
        )
    return codes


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
            f"{alike!r:.200}, and they count as different. Spell them alike to merge them."
            + wording(' If they do differ, say so with .astype("category").'),
            quoted=f"{alike!r:.200}",
        )


def _warn_of_missing_marks(labels: pd.Index, name: str) -> None:
    marks = labels[labels.isin(MISSING_MARKS)].tolist()
    # Among codes of two capitals, NA is Namibia or North America.
    is_code = marks == ["NA"] and all(re.fullmatch("[A-Z]{2}", str(label)) for label in labels)
    if marks and not is_code:
        warn(
            f"{name} has the label {marks[0]!r}, which counts as a label like any other. If it "
            "marks a missing value, empty those cells."
            + wording(' If it is a real label, say so with .astype("category").')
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
        warn(f"{name} holds dates that may be out of order: {dates.doubt}", dates.doubt)
    elif dates.times.has_duplicates:
        alike = given[dates.times == dates.times[dates.times.duplicated()][0]].tolist()
        warn(
            f"{name} spells one date in several ways, such as {alike!r:.200}, and they count as "
            "different. Spell them alike." + wording(' Use to_datetime(..., format="mixed").')
        )
    return given[dates.times.argsort(kind="stable")].append(marks)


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
    given = cells.astype("string").str.strip().replace(["", *MISSING_MARKS], None)
    codes, texts = pd.factorize(given)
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
            warn(f"The column {name!r} holds dates that may be misread: {dates.doubt}", dates.doubt)
        days[texts.notna()] = in_days(pd.Series(dates.times))
    return days
