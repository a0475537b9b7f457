"""What a report says about each kind of result, whatever the file's format."""

import io
import json
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

import matplotlib.pyplot as plt
import pandas as pd
import xarray as xr
from matplotlib.figure import Figure

from pmemb.corpus.corpus import Corpus
from pmemb.diagnostics.explanation import Explanation
from pmemb.diagnostics.stability_measures import summarize
from pmemb.errors import InputError, InputTypeError
from pmemb.queries.queries import Queries
from pmemb.regression.answers.regression import Regression
from pmemb.reporting.figures.checks import plot_robustness, plot_stability
from pmemb.reporting.figures.intervals import plot_intervals, plot_validation
from pmemb.reporting.figures.ranked import plot_calibration, plot_neighbors, plot_ranking
from pmemb.reporting.figures.wording import describe_contrast
from pmemb.reporting.flat import (
    as_table,
    largest_changes,
    plain_text,
    readable,
    with_table_rows,
    without_unset_flags,
)
from pmemb.scoring.scores import Scores

DPI = 160
UNUSED = "Metadata that was not named is left out, since it may be personal."


@dataclass
class Section:
    """One heading's content. `about` holds the result's attrs, and `tables` are by caption."""

    heading: str
    columns: Collection[str] = ()  # of metadata, that the user asked to show
    passages: int | None = None  # how many the user asked to quote, for each side of a result
    about: dict[Any, Any] = field(default_factory=dict)
    paragraphs: list[str] = field(default_factory=list)
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    png: bytes | None = None

    def add_table(self, frame: pd.DataFrame, caption: str = "") -> None:
        unused = set(frame.attrs.get("unused_columns", ())) - set(self.columns)
        is_unused = frame.columns.map(str).isin(unused)
        if is_unused.any() and UNUSED not in self.paragraphs:
            self.paragraphs.append(UNUSED)
        cells = readable(frame.loc[:, ~is_unused])
        self.tables[caption] = without_unset_flags(cells)
        self.tables[caption].attrs = {"n_keys": cells.shape[1] - (~is_unused).sum()}


@dataclass(frozen=True)
class Report:
    """All that a file holds. `warnings` maps each to the headings that it concerns."""

    title: str
    sections: list[Section]
    warnings: dict[str, list[str]]
    methods: list[str]
    settings: pd.DataFrame
    key: dict[str, str]


def filled(section: Section, value: Any, prob: float) -> Section:
    match value:
        case str():
            section.paragraphs = value.split("\n\n")
        case Figure():
            section.png = _png(value)
        case Corpus():
            section.paragraphs = [
                repr(value).removeprefix("Corpus\n").replace("\n  ", "\n").strip()
            ]
        case Queries() | Regression():
            section.about = (value.at() if isinstance(value, Regression) else value).settings()
            section.paragraphs = [repr(value)]
        case Explanation():
            _add_explanation(section, value)
        case Scores():
            _add_scores(section, value, prob)
        case pd.Series():
            return filled(section, value.to_frame(), prob)
        case xr.Dataset():
            section.add_table(summarize(value))
            section.about = dict(value.attrs)
            _add_figure(section, value, prob)
        case xr.DataTree() | pd.DataFrame():
            _add_result(section, value, prob)
        case _:
            raise InputTypeError(
                f"{section.heading!r} is a {type(value).__name__}. A report takes the results of "
                "queries and analyses, DataFrames, figures, fits, scores, corpora and text."
            )
    return section


def figure_of(value: Any, prob: float) -> Figure | None:
    """The figure that suits a result, or None for a table that has none."""
    if isinstance(value, xr.DataTree):
        return plot_intervals(value, prob)
    if isinstance(value, xr.Dataset):
        return plot_stability(value)
    # A table without attrs is the user's own, whatever its columns are called.
    columns = set(value.columns) if value.attrs else set()
    if {"estimate", "sign_holds"} <= columns:
        return plot_robustness(value)
    if {"coverage", "nominal", "se"} <= columns:
        return plot_calibration(value)
    if {"estimate", "rated"} <= columns:
        return plot_validation(value)
    if {"effect", "q"} <= columns and "word" in value.index.names:
        return plot_ranking(value)
    if "similarity" in columns and "word" in value.index.names:
        return plot_neighbors(value)
    return None


def _add_result(section: Section, value: xr.DataTree | pd.DataFrame, prob: float) -> None:
    frame = as_table(value, prob)
    about = section.about = dict(frame.attrs)
    if about and "interval" in frame and len(frame):
        about["interval"] = frame["interval"].iloc[0]
    if isinstance(value, xr.DataTree):  # these are the same on every row, and are said once
        frame = frame.drop(columns=["method", "interval"], errors="ignore")
        if "interval" in about:
            section.paragraphs.append(f"Intervals are {about['interval']}.")
    if contrast := describe_contrast(about):
        section.paragraphs.append(f"Compared: {contrast}.")
    if nearby := about.get("nearby"):
        section.paragraphs.append(nearby)
    if at := about.get("at"):
        section.paragraphs.append(f"At {at}.")
    section.paragraphs += _lists_of(about)
    for name, words in json.loads(about.get("left_out", "{}")).items():
        section.paragraphs.append(
            f"Left out of {name}, as too rare somewhere: {plain_text(words)}."
        )
    if one_sided := about.get("one_sided"):
        section.paragraphs.append(
            f"Left out, as one side nearly owns them: {plain_text(one_sided)}"
        )
    section.add_table(frame)
    if isinstance(value, xr.DataTree) and "leave_one_out" in value.children:
        without = value["leave_one_out"].to_dataset().to_dataframe()
        section.add_table(without, "The result without each word in turn")
    if isinstance(value, xr.DataTree) and "poles" in value.children:
        section.add_table(value["poles"].to_dataset().to_dataframe(), "Each seed, held out")
    _add_figure(section, value, prob)


def _add_explanation(section: Section, explanation: Explanation) -> None:
    units, corpus = explanation.units, explanation.corpus
    # Its unit is the one that it sums by, which need not be the one that the fit resampled.
    section.about = {
        k: v for k, v in units.attrs.items() if k not in ("unit", "n_units", "unit_reason")
    }
    section.paragraphs = [f"The estimate is {units.attrs['estimate']:.3f}."]
    if (k := 10 if section.passages is None else section.passages) > 0:
        passages = with_table_rows(explanation.passages(k), corpus)
        section.add_table(passages, "The passages that move it most")
    section.add_table(
        with_table_rows(largest_changes(units), corpus), "The units that move it most"
    )


def _add_scores(section: Section, scores: Scores, prob: float) -> None:
    section.about, n_scored = dict(scores.attrs), scores.documents()["estimate"].count()
    section.paragraphs = [f"{n_scored:,} documents were scored.", *_lists_of(section.about)]
    section.add_table(pd.DataFrame({"reliability": [scores.reliability]}))
    section.add_table(scores.words(prob=prob), "The words that carry the score")
    if "margins" in scores.attrs:
        section.add_table(scores.seeds(), "Each seed, held out")
    if section.passages:
        passages = with_table_rows(scores.passages(section.passages), scores.corpus)
        section.add_table(passages, "The passages that score highest and lowest")


def _lists_of(about: dict[Any, Any]) -> list[str]:
    lists = json.loads(about.get("lists", "{}"))
    return [f"List {name}: {plain_text(words)}." for name, words in lists.items()]


def _add_figure(section: Section, value: Any, prob: float) -> None:
    try:
        with plt.ioff():
            figure = figure_of(value, prob)
    except InputError as error:  # too many rows or panels to draw; the table has them all
        section.paragraphs.append(f"There is no figure. {error}")
        return
    if figure is not None:
        section.png = _png(figure)
        plt.close(figure)


def _png(figure: Figure) -> bytes:
    content = io.BytesIO()
    figure.savefig(content, format="png", dpi=DPI, bbox_inches="tight")
    return content.getvalue()
