"""Values, dates and results in a reader's words, for tables, figures and captions alike."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from pmemb.queries.info import Kind, ResultInfo

DAYS_IN = {"year": 365.25, "month": 365.25 / 12, "day": 1, "hour": 1 / 24, "minute": 1 / 1440}
QUANTITIES = {
    "similarity": "cosine similarity",
    "distance": "Euclidean distance",
    "cooccurrence": "co-occurrence probability",
    "weat": "WEAT",
    "axis_similarity": "cosine between the axes",
}
WEAT_MEASURES = {"statistic": "test statistic", "effect_size": "effect size"}


def plain_text(value: Any) -> str:
    """A list as "a, b", not as Python would print it."""
    if isinstance(value, Mapping):
        return "; ".join(f"{key}: {plain_text(item)}" for key, item in value.items())
    if isinstance(value, list | tuple | set | frozenset | np.ndarray):
        return ", ".join(map(plain_text, value))
    return str(value)


def spell_values(values: Any) -> list[str]:
    """Groups, numbers or dates, as labels."""
    index = pd.Index(values).infer_objects()
    if isinstance(index, pd.DatetimeIndex):
        return spell_dates(index)
    return [f"{value:.10g}" if isinstance(value, float) else str(value) for value in index]


def spell_points(points: pd.DataFrame) -> pd.Series:
    """A label for each row of groups or covariates."""
    columns = [spell_values(column) for _, column in points.items()]
    return pd.Series(list(map(", ".join, zip(*columns))) or "", points.index)


def spell_dates(dates: pd.DatetimeIndex, to_the_month: bool = False) -> list[str]:
    """As in "20 March 2013". Parts that say nothing are left out, as where all are 1 January."""
    known, form = dates.dropna(), "{0.day} {1} {0.year}"
    if to_the_month:
        form = "{1} {0.year}"
    elif not known.is_normalized:
        form += ", {0:%H:%M:%S}" if known.second.any() else ", {0:%H:%M}"
    elif known.nunique() > 1 and known.is_month_start.all():
        form = "{0.year}" if known.is_year_start.all() else "{1} {0.year}"
    return ["" if pd.isna(date) else form.format(date, date.month_name()) for date in dates]


def with_dates_spelt(text: str) -> str:
    """With "20 March 2013" for "2013-03-20", or for a label such as "date=2013-03-20"."""

    def spelt(match: re.Match[str]) -> str:
        return spell_dates(pd.to_datetime([match[1]], errors="coerce"))[0] or match[0]

    return re.sub(r"\b(?:date=)?(\d{4}-\d\d-\d\d)\b", spelt, text)


def spell_span(days: float) -> str:
    """As in "11 years": a whole number of the longest unit that fits twice."""
    for unit, length in DAYS_IN.items():
        if abs(days) >= 2 * length:
            return f"{days / length:,.0f} {unit}s"
    return f"{days * 86_400:.3g} seconds" if days else "0"


def spell_term(term: str) -> str:
    """A coefficient's label, "chair[T.Powell]", as "chair: Powell"."""
    factors = re.split(r"(?<=\]):", term)
    return " × ".join(re.sub(r"\[(?:T\.)?(.*)\]$", r": \1", factor) for factor in factors)


def level_of(interval: str | None) -> str:
    """The "90%" of "90% equal-tailed"."""
    return (interval or "").partition(" ")[0]


def describe_quantity(info: ResultInfo) -> str:
    if info.kind is Kind.VALIDATION:
        return "correlation with the ratings"
    quantity = info.quantity or "similarity"
    name = QUANTITIES.get(quantity, quantity)
    if info.settings.method == "count":
        name = "uses per 1,000 tokens"
    if info.settings.contrast or info.kind is Kind.SCORE_COEFFICIENTS:
        return f"difference in {name}"
    since = info.details.get("since")
    return f"{name} since {with_dates_spelt(since)}" if since else name


def describe_axis(info: ResultInfo) -> str:
    """The quantity and, on a second line, the words that lie toward each end."""
    name, brief = describe_quantity(info), _first_words(info)
    if info.quantity == "weat" and brief:
        return f"{name}: nearer {brief['a']} than {brief['b']}\n← {brief['y']} | {brief['x']} →"
    if "a" in brief and "x" not in brief:
        low_end = f"← {brief['b']} | " if "b" in brief else ""
        return f"{name}\n{low_end}{brief['a']} →"
    if sides := sides_of(info):
        return f"{name}\n← {sides[1]} | {sides[0]} →"
    return name


def describe_lists(info: ResultInfo) -> str:
    """A name for a result of one value, from its lists."""
    if "words" in info.lists:
        first, *others = info.lists["words"]
        return f"mean of {first} and {len(others)} more" if others else first
    if "x" in info.lists:
        return "{x}–{y} and {a}–{b}".format(**_first_words(info))
    return " against ".join(_first_words(info).values()) or info.quantity or ""


def describe_contrast(info: ResultInfo) -> str:
    """Such as "left minus right". It is empty for a result that is no contrast."""
    terms = (f"{weight:+.3g} × {label}" for label, weight in info.settings.contrast)
    return " minus ".join(sides_of(info)) or with_dates_spelt(" ".join(terms))


def sides_of(info: ResultInfo) -> list[str]:
    """The two groups or values that a plain contrast compares, or none."""
    terms = sorted(info.settings.contrast, key=lambda term: -term[1])
    is_plain = [weight for _, weight in terms] == [1, -1]
    return [with_dates_spelt(str(label)) for label, _ in terms] if is_plain else []


def describe_coefficients(info: ResultInfo) -> str:
    """How to read a regression of scores."""
    sentences = [
        f"Each level of {factor} is compared with “{level}”, the reference level."
        for factor, level in info.references.items()
    ]
    opening = (
        f"Scores are regressed on “{info.settings.formula}”, so each term holds the rest fixed."
    )
    closing = (
        "A slope is for a rise of 1, or for one year of a date. The intercept is for every number "
        "at zero and every date in 1970, so it may lie far from any document's score."
    )
    return " ".join([opening, *sentences, closing])


def _first_words(info: ResultInfo) -> dict[str, str]:
    return {name: words[0] + "…" * (len(words) > 1) for name, words in info.lists.items()}
