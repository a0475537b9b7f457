"""Results as flat tables of plain cells, for a terminal, a CSV file, a page or a sheet."""

import csv
import re
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from pmemb.corpus.corpus import Corpus
from pmemb.queries.info import Kind, ResultInfo, info_of
from pmemb.queries.results import one_line, table
from pmemb.reporting.wording import DAYS_IN, plain_text, spell_dates, spell_span, with_dates_spelt

FLAGS = "masked", "warnings", "few_units"  # columns that are worth showing only when they are set
WHEN, SPAN = ["when", "when_lower", "when_upper"], ["span", "span_lower", "span_upper"]
ISO = r"\d{4}-\d\d-\d\d"  # a date that the metadata holds as text
DAY = pd.Timedelta(days=1)
LONG_STUDY = 730 * DAY  # over which a change is dated to the month, and not the day
LEAST_DECIMAL = 0.0005  # a smaller number gets more decimals, so that it is never "0.000"


def as_table(value: xr.DataTree | pd.DataFrame, prob: float) -> pd.DataFrame:
    """A table as it is, or a query's `table`, to which a WEAT's permutation test is added."""
    if isinstance(value, pd.DataFrame):
        return value
    frame = table(value, prob)
    if "permutation" in value.children:
        estimate = value["estimate"].to_dataset()["weat"]
        p_values = value["permutation"]["p_value"].broadcast_like(estimate)
        place = frame.columns.get_loc("placebo_p") + 1 if "placebo_p" in frame else frame.shape[1]
        frame.insert(place, "permutation_p", p_values.transpose(*estimate.dims).values.ravel())
    return frame


def largest_changes(units: pd.DataFrame, k: int = 20) -> pd.DataFrame:
    """The `k` units of an explanation that move its estimate most."""
    return units.sort_values("change", key=abs, ascending=False).head(k)


def with_table_rows(frame: pd.DataFrame, corpus: Corpus) -> pd.DataFrame:
    """With any documents numbered as the rows of the table that was read.

    A reader has that table, and not the corpus, which leaves out blank and unchosen rows.
    """
    if frame.index.names != ["document"]:
        return frame
    return frame.set_axis(pd.Index(corpus.rows[frame.index], name="document"))


def flat(frame: pd.DataFrame) -> pd.DataFrame:
    """With the index among the columns, unless it only numbers the rows."""
    numbers_rows = frame.index.names == [None] and frame.index.dtype.kind == "i"
    result = frame.reset_index(drop=numbers_rows, allow_duplicates=True)
    result.attrs = {}
    return result.set_axis([plain_text(name) for name in result.columns], axis=1)


def readable(frame: pd.DataFrame) -> pd.DataFrame:
    """`flat`, with each list or dict written out as text."""
    cells = flat(frame).astype(object)
    return cells.map(lambda cell: cell if pd.api.types.is_scalar(cell) else plain_text(cell))


def as_csv(frame: pd.DataFrame) -> str:
    """`readable`, with unrounded numbers, and text that no spreadsheet will run."""
    cells = readable(frame).map(inert).rename(columns=inert)
    return cells.to_csv(index=False, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")


def inert(cell: Any) -> Any:
    """A leading apostrophe stops a spreadsheet from running a word as a formula."""
    if not isinstance(cell, str) or re.fullmatch(r"\s*[-+]?[\d.,]+([eE][-+]?\d+)?\s*", cell):
        return cell
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell


def for_readers(frame: pd.DataFrame) -> pd.DataFrame:
    """`readable`, with a change's span in words, and without flags that no row has set."""
    cells, info = readable(frame), info_of(frame)
    if info and info.kind is Kind.CHANGES:
        is_in_years = info.details["along"].lower() == "year"
        for name in cells.columns.intersection(SPAN):
            spell = partial(_spell_change, is_in_years=is_in_years, is_bound=name != "span")
            cells[name] = cells[name].map(spell, na_action="ignore")
    is_unset = [
        str(name).startswith(FLAGS) and not column.dropna().astype(bool).any()
        for name, column in cells.items()
    ]
    return cells.loc[:, ~np.array(is_unset, bool)]


def as_text(cells: pd.DataFrame, info: ResultInfo | None) -> list[list[str]]:
    """Each column of `for_readers`, to read and not to compute with."""
    cells, to_the_month, columns = cells.infer_objects(), False, []
    if info and info.kind is Kind.CHANGES:
        dates = cells.filter(WHEN).select_dtypes("datetime").stack()
        to_the_month = dates.count() > 0 and dates.max() - dates.min() > LONG_STUDY
    for name, column in cells.items():
        if column.dtype.kind == "M":
            texts = spell_dates(pd.DatetimeIndex(column), to_the_month)
        elif column.dtype.kind == "f" and info and name in ("p", "q"):
            texts = ["<0.001" if p < 0.001 else spell_cell(p) for p in column]
        elif column.dtype.kind == "f" and info and name == "phrase_share":
            texts = [f"{share:.0%}" for share in column]
        elif column.dtype.kind == "f" and column.max() > 1 and not (column.dropna() % 1).any():
            texts = [spell_cell(whole).removesuffix(".000") for whole in column]
        elif info and str(name).lower() == "date" and column.astype(str).str.fullmatch(ISO).all():
            texts = [with_dates_spelt(str(cell)) for cell in column]
        else:
            texts = list(map(spell_cell, column))
        columns.append(texts)
    return columns


def for_terminal(frame: pd.DataFrame) -> str:
    """Aligned columns, with a line for each row. A concordance's left side meets its word."""
    cells, columns = for_readers(frame), []
    texts = as_text(cells, info_of(frame))
    for (name, dtype), column in zip(cells.infer_objects().dtypes.items(), texts):
        lines = [one_line(text) for text in [str(name), *column]]
        pad = str.rjust if dtype.kind in "iuf" or name == "left" else str.ljust
        width = max(map(len, lines))
        columns.append([pad(line, width) for line in lines])
    return "\n".join("  ".join(row).rstrip() for row in zip(*columns)) if len(cells) else "No rows."


def spell_cell(cell: Any) -> str:
    """Three decimals for a number, and nothing for a missing value."""
    if pd.isna(cell):
        return ""
    if isinstance(cell, bool | np.bool_):
        return "yes" if cell else "no"
    if isinstance(cell, pd.Timestamp):
        return spell_dates(pd.DatetimeIndex([cell]))[0]
    if isinstance(cell, pd.Timedelta):
        return f"about {spell_span(cell / DAY)}" if cell else "0"
    if isinstance(cell, float | np.floating):
        if 1e-6 < abs(float(cell)) < LEAST_DECIMAL:
            return np.format_float_positional(cell, precision=2, fractional=False)
        return f"{cell:.1e}" if 0 < abs(float(cell)) < LEAST_DECIMAL else f"{cell:.3f}"
    return str(cell)


def _spell_change(span: Any, is_in_years: bool, is_bound: bool) -> Any:
    """How long a change took. Along a number that is not the year, that stays a number."""
    if not (is_in_years or isinstance(span, pd.Timedelta)):
        return span
    days = span / DAY if isinstance(span, pd.Timedelta) else span * DAYS_IN["year"]
    if is_bound:
        return spell_span(days)
    return f"about {spell_span(days)}" if days else "one step"
