"""How well scores agree with people's ratings, beside counting the seeds.

The intervals are by the jackknife: each unit is left out in turn, and with U units,

    variance = (U - 1) × the variance of the U values.

A correlation is taken on Fisher's z scale. The difference is left out by the same units, so its
interval allows for all that the two measures share.
"""

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from pmemb.corpus.corpus import Corpus
from pmemb.corpus.formats.columns import MISSING_MARKS
from pmemb.corpus.units import Units, named_units
from pmemb.corpus.variables import column
from pmemb.errors import InputError
from pmemb.queries.quantities import FISHER_Z, PLAIN, Scale
from pmemb.regression.design.matrix import Design
from pmemb.regression.design.points import Unit
from pmemb.regression.design.unitchoice import choose_unit
from pmemb.scoring.sandwich import weighted
from pmemb.scoring.summaries import UnitOption, subset

FEWEST_UNITS = 4  # with one left out, a correlation needs three to be other than ±1


def read_ratings(corpus: Corpus, ratings: Any) -> np.ndarray:
    """A number for each document, or NaN."""
    if np.ndim(ratings) == 0:
        ratings = column(corpus.metadata, ratings)
    elif isinstance(ratings, pd.Series):
        # It is matched as a new column would be; or by position, if its index is no table's.
        with suppress(ValueError):
            ratings = corpus.metadata.assign(rating=ratings)["rating"]
    if np.ndim(ratings) != 1 or len(ratings) != corpus.n_documents:
        raise InputError(
            f"ratings must name a column, or hold one number for each of the "
            f"{corpus.n_documents:,} documents, not the shape {np.shape(ratings)}. Of a table with "
            "more rows, corpus.rows are the documents. Average several people's ratings first."
        )
    cells = pd.Series(ratings).reset_index(drop=True)
    is_ranked = isinstance(cells.dtype, pd.CategoricalDtype) and cells.cat.ordered
    if is_ranked and cells.cat.categories.inferred_type == "string":  # such as low, middle, high
        cells = cells.cat.codes.where(cells.notna())
    cells = cells.astype(object).mask(cells.isin([*MISSING_MARKS, ""]))
    numbers = pd.to_numeric(cells, errors="coerce").to_numpy(float, na_value=np.nan)
    if len(wrong := cells[cells.notna() & ~np.isfinite(numbers)]):
        raise InputError(
            f"Ratings must be numbers, and {len(wrong):,} are not, such as {wrong.iloc[0]!r:.60}. "
            "Code labels as numbers, and leave the unrated blank."
        )
    return numbers


def units_of(
    corpus: Corpus, kept: np.ndarray, ratings: np.ndarray, scores: np.ndarray, unit: UnitOption
) -> Units | Unit:
    """The units of the documents `kept`: by default, as in a regression of scores on ratings."""
    if len(ratings) < FEWEST_UNITS:
        raise InputError(
            f"{len(ratings)} documents have both a rating and a score. An interval needs "
            f"{FEWEST_UNITS}, and a useful one some dozens. Rate more."
        )
    if not np.ptp(ratings):
        raise InputError(f"Every rating is {ratings[0]:g}. Rate documents that differ.")
    named = named_units(subset(corpus, kept), unit or None)
    if unit is not None:
        return named
    outcome = weighted(scores[:, None], np.ones(len(scores)))
    chosen, _ = choose_unit(Design.of_number("the rating", ratings), named, [outcome], True)
    return chosen["the rating"]


def agreement(
    measures: dict[str, np.ndarray], ratings: np.ndarray, units: np.ndarray, prob: float
) -> pd.DataFrame:
    """A row for each of one or two measures, and one for the difference of two."""
    units = pd.factorize(units)[0]
    n_units = len(np.unique(units))
    if n_units < FEWEST_UNITS:
        raise InputError(
            f"The rated documents are in {n_units} units, and an interval needs {FEWEST_UNITS}. "
            "Rate documents of others, or name a finer unit."
        )
    reach = special.stdtrit(n_units - 1, (1 + prob) / 2)

    def summary(values: np.ndarray, scale: Scale) -> list[float]:
        centre, left_out = scale.forward(values[0]), scale.forward(values[1:])
        se, unbounded_se = np.sqrt((n_units - 1) * np.var([values[1:], left_out], axis=1))
        return [values[0], se, *scale.back(centre + np.array([-reach, reach]) * unbounded_se)]

    found = {name: _correlations(values, ratings, units) for name, values in measures.items()}
    rows = {name: summary(values, FISHER_Z) for name, values in found.items()}
    if len(found) == 2:
        rows["difference"] = summary(np.subtract(*found.values()), PLAIN)
    frame = pd.DataFrame.from_dict(rows, "index", columns=["estimate", "se", "lower", "upper"])
    return frame.assign(rated=len(ratings), units=n_units).rename_axis("measure")


def _correlations(x: np.ndarray, y: np.ndarray, units: np.ndarray) -> np.ndarray:
    """Pearson's r, and then r without each unit. It is NaN where x or y is constant."""
    x, y = x - x.mean(), y - y.mean()
    by_unit = np.array([np.bincount(units, term) for term in (None, x, y, x * x, y * y, x * y)])
    totals = by_unit.sum(axis=1, keepdims=True)
    n, sum_x, sum_y, xx, yy, xy = np.hstack([totals, totals - by_unit])
    spreads = np.array([xx - sum_x**2 / n, yy - sum_y**2 / n])
    spreads[spreads <= 1e-9 * totals[3:5]] = np.nan  # all that is left is rounding
    return (xy - sum_x * sum_y / n) / np.sqrt(spreads.prod(axis=0))
