"""Results as flat tables of plain cells, for a terminal, a CSV file, a page or a sheet."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from pmemb.corpus.corpus import Corpus
from pmemb.queries.results import table

# The keys of a result's attrs that say how it was made, and what a reader calls each.
SETTINGS = {
    "method": "method",
    "formula": "formula",
    "dim": "dimensions",
    "window": "window",
    "negatives": "negative samples",
    "prior": "prior",
    "cosines": "cosines",
    "core": "context words",
    "words": "words in the vocabulary",
    "tokens": "tokens of those words",
    "power": "power of the cosine",
    "nearness": "a score's nearness is by",
    "unit": "unit of resampling",
    "unit_reason": "why that unit",
    "n_units": "units",
    "score_unit": "unit of the scores",
    "rating_unit": "unit of the ratings",
    "weights": "survey weights",
    "scheme": "bootstrap scheme",
    "replicates": "replicates",
    "moving": "words that vary",
    "background": "background",
    "trainer": "trainer",
    "seed": "seed",
    "version": "pmemb version",
}
FLAGS = "masked", "warnings", "few_units"  # columns that are worth showing only when they are set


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


def without_unset_flags(frame: pd.DataFrame) -> pd.DataFrame:
    unset = [
        name.startswith(FLAGS) and not column.fillna("").astype(bool).any()
        for name, column in frame.astype(object).items()
    ]
    return frame.loc[:, ~np.array(unset, bool)]


def plain_text(value: Any) -> str:
    """A list as "a, b", not as Python would print it."""
    if isinstance(value, Mapping):
        return "; ".join(f"{key}: {plain_text(item)}" for key, item in value.items())
    if isinstance(value, list | tuple | set | frozenset | np.ndarray):
        return ", ".join(map(plain_text, value))
    return str(value)


def for_people(cell: Any) -> str:
    """A cell to read, not to compute with: three decimals, and nothing for a missing value."""
    if pd.isna(cell):
        return ""
    if isinstance(cell, bool | np.bool_):
        return "yes" if cell else "no"
    if isinstance(cell, float | np.floating):
        return (
            f"{cell:.1e}" if 0 < abs(float(cell)) < 0.0005 else f"{cell:.3f}"
        )  # a p is never "0.000"
    return str(cell).removesuffix(" 00:00:00") if isinstance(cell, pd.Timestamp) else str(cell)


def as_text(frame: pd.DataFrame) -> pd.DataFrame:
    """`readable` cells `for_people`. Whole numbers stay whole beside missing ones."""
    shown = frame.map(for_people)
    for place, (_, column) in enumerate(frame.items()):
        numbers = column.infer_objects()
        if numbers.dtype.kind == "f" and numbers.max() > 1 and (numbers.dropna() % 1 == 0).all():
            shown.iloc[:, place] = shown.iloc[:, place].str.removesuffix(".000")
    return shown


def settings_of(about: Mapping[Any, Any]) -> dict[str, Any]:
    """The settings that a result's attrs hold."""
    return {key: about[key] for key in SETTINGS if about.get(key, "none") != "none"}


def warnings_of(about: Mapping[Any, Any]) -> list[str]:
    """The fit's warnings and the query's. A DataTree holds each list as JSON."""
    lists = [about.get(key, []) for key in ("fit_warnings", "warnings")]
    return [text for each in lists for text in (json.loads(each) if type(each) is str else each)]
