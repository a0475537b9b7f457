"""What a report says about each kind of result, whatever the file's format."""

import io
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import matplotlib.pyplot as plt
import pandas as pd
import xarray as xr
from matplotlib.figure import Figure

from pmemb.corpus.corpus import Corpus
from pmemb.diagnostics.explanation import Explanation
from pmemb.diagnostics.stability_measures import summarize
from pmemb.errors import InputError, InputTypeError
from pmemb.queries.info import Kind, ResultInfo, info_of
from pmemb.queries.queries import Queries
from pmemb.regression.answers.ranking import DISCOVERY
from pmemb.regression.answers.regression import Regression
from pmemb.reporting import wording
from pmemb.reporting.figures.checks import plot_calibration, plot_robustness, plot_stability
from pmemb.reporting.figures.intervals import plot_intervals
from pmemb.reporting.figures.ranked import plot_neighbors, plot_ranking
from pmemb.reporting.figures.scored import plot_scores, plot_validation
from pmemb.reporting.flat import as_table, for_readers, largest_changes, with_table_rows
from pmemb.reporting.headings import heading_of
from pmemb.reporting.wording import plain_text
from pmemb.scoring.scores import Scores

DPI, PIXELS_PER_INCH = 160, 96  # of a figure, and of a screen
PLOTS: dict[Kind, Callable[[pd.DataFrame], Figure]] = {
    Kind.NEIGHBORS: plot_neighbors,
    Kind.DIFFERENCES: plot_ranking,
    Kind.CHANGES: plot_ranking,
    Kind.VALIDATION: plot_validation,
    Kind.ROBUSTNESS: plot_robustness,
    Kind.CALIBRATION: plot_calibration,
}
MEANINGS = {
    "similarity": "A cosine similarity is 1 for words that are used alike, and near 0 for others.",
    "association": "An association is a word's mean cosine to list a, less that to list b.",
    "projection": "A projection is a word's place on the axis that runs from list b up to list a.",
    "weat": "A WEAT is above zero if list x leans toward a, and away from b, more than y does.",
    "drift": "Drift is one minus the cosine to the word's earlier vector, less what chance gives.",
}
UNUSED = "Metadata that was not named is left out, since it may be personal."
PASSAGES = "The passages that score highest and lowest. Being short, they go beyond any document."
SEEDS = "Whether each seed word belongs to its pole"


class Table(NamedTuple):
    """The cells keep their columns' names, and `headings` are those names in plain words."""

    caption: str
    cells: pd.DataFrame
    headings: list[str]
    info: ResultInfo | None


@dataclass
class Section:
    """One heading's content. `info` is None for what the user made."""

    heading: str
    prob: float
    columns: Collection[str]  # of metadata, that the user asked to show
    passages: int | None  # how many the user asked to quote, for each side of a result
    info: ResultInfo | None = None
    paragraphs: list[str] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    png: bytes | None = None

    def add_table(self, frame: pd.DataFrame, caption: str = "") -> None:
        unused = set(frame.attrs.get("unused_columns", ())) - set(self.columns)
        is_unused = frame.columns.map(str).isin(unused)
        if is_unused.any() and UNUSED not in self.paragraphs:
            self.paragraphs.append(UNUSED)
        cells, info = for_readers(frame.loc[:, ~is_unused]), self.info
        # The user's own column may have the name of one of pmemb's, and another meaning.
        own = {*self.columns, *frame.index.names} - {"first", "second", "stratum"}
        if info and info.kind in (Kind.PASSAGES, Kind.EXPLANATION):
            own |= {info.details.get("along"), *frame.index.names}
        headings = [heading_of(name, info) if info and name not in own else name for name in cells]
        self.tables.append(Table(caption, cells, headings, info))

    def add_figure(self, value: Any) -> None:
        try:
            with plt.ioff():
                figure = figure_of(value, self.prob)
        except (InputError, InputTypeError) as error:  # too many rows, or too few columns
            self.paragraphs.append(f"There is no figure. {error}")
            return
        if figure is not None:
            self.png = _png(figure)
            plt.close(figure)


class Report(NamedTuple):
    """All that a file holds. `warnings` maps each to the headings that it concerns."""

    title: str
    sections: list[Section]
    warnings: dict[str, list[str]]
    methods: list[str]
    settings: Table
    key: dict[str, str]


def fill(section: Section, value: Any) -> None:
    section.info = info_of(value)
    match value:
        case str():
            section.paragraphs = value.split("\n\n")
        case Figure():
            section.png = _png(value)
        case Corpus():
            section.paragraphs = [repr(value).removeprefix("Corpus\n").strip()]
        case Queries() | Regression():
            fit = value.at() if isinstance(value, Regression) else value
            section.info = ResultInfo(Kind.ESTIMATES, fit.fit_settings())
            section.paragraphs = [repr(value)]
        case Explanation():
            _add_explanation(section, value)
        case Scores():
            _add_scores(section, value)
        case xr.Dataset():
            section.add_table(summarize(value))
            section.add_figure(value)
        case pd.Series():
            section.add_table(value.to_frame())
        case xr.DataTree() | pd.DataFrame():
            _add_result(section, value)
        case _:
            raise InputTypeError(
                f"{section.heading!r} is a {type(value).__name__}. A report takes the results of "
                "queries and analyses, DataFrames, figures, fits, scores, corpora and text."
            )


def figure_of(value: Any, prob: float) -> Figure | None:
    """The figure that suits a result, or None for a table that has none."""
    match value:
        case xr.DataTree():
            return plot_intervals(value, prob)
        case xr.Dataset():
            return plot_stability(value)
        case Scores():
            return plot_scores(value, prob)
    info = info_of(value)
    return PLOTS[info.kind](value) if info and info.kind in PLOTS else None


def _add_result(section: Section, value: xr.DataTree | pd.DataFrame) -> None:
    frame = as_table(value, section.prob)
    if info := info_of(frame):
        section.info, section.paragraphs = info, _introduction(frame, info)
        # Where these are the same on every row, the report gives them once.
        n_values = frame.filter(["method", "interval", "warnings"]).nunique()
        frame = frame.drop(columns=n_values.index[n_values < 2])
        if info.kind is Kind.SCORE_COEFFICIENTS and frame.index.names == ["term"]:
            frame = frame.rename(wording.spell_term)
        if info.quantity == "weat" and "measure" in frame.index.names:
            frame = frame.rename(wording.WEAT_MEASURES, level="measure")
    section.add_table(frame)
    if info and (owners := info.details.get("one_sided")):
        words = pd.Series(list(owners), name="words").groupby(list(owners.values())).agg(list)
        caption = "Words that were left out, since nearly all their uses are on one side"
        section.add_table(words.rename_axis("side").to_frame(), caption)
    checks = {"leave_one_out": "The result without each word in turn", "poles": SEEDS}
    for name, caption in checks.items():
        if isinstance(value, xr.DataTree) and name in value.children:
            section.add_table(value[name].to_dataset().to_dataframe(), caption)
    section.add_figure(value)


def _introduction(frame: pd.DataFrame, info: ResultInfo) -> list[str]:
    """What was asked, and how to read the answer."""
    details, fit = info.details, info.settings
    sentences = [MEANINGS.get(info.quantity or "")]
    if contrast := wording.describe_contrast(info):
        sentences.append(f"The comparison is {contrast}.")
    if info.kind in (Kind.CHANGES, Kind.DIFFERENCES):
        verb = "changes" if info.kind is Kind.CHANGES else "differs"
        sentences.append(
            f"A word is a discovery if its use {verb} more than chance would explain, and up to "
            f"{DISCOVERY:.0%} of discoveries are expected to be false. A size is 0 for a word that "
            "is used in the same way, and 1 for wholly unrelated uses."
        )
    if info.kind is Kind.PASSAGES:
        word = f"“{details['word']}”" if "word" in details else "each word"
        sentences.append(f"These uses of {word} best show each side.")
    if "when" in details:
        when = re.sub(r"^-?\d+\.\d{5,}$", lambda number: f"{float(number[0]):.3f}", details["when"])
        sentences.append(f"The sides meet at {when}, which is the half-way point of its change.")
    if details.get("p", 0) >= DISCOVERY:
        sentences.append(f"The change may well be chance (p = {details['p']:.2f}).")
    if info.kind is Kind.SCORE_COEFFICIENTS:
        sentences.append(wording.describe_coefficients(info))
    sentences += [fit.at and f"The values are for {fit.at}.", fit.nearby, info.note]
    paragraphs = [wording.with_dates_spelt(" ".join(filter(None, sentences))), _lists(info)]
    for name, words in info.left_out.items():
        paragraphs.append(f"Left out of list {name}, as too rare somewhere: {plain_text(words)}.")
    return list(filter(None, paragraphs))


def _add_explanation(section: Section, explanation: Explanation) -> None:
    units, corpus, info = explanation.units, explanation.corpus, info_of(explanation.units)
    assert info is not None
    # Its unit is the one that it sums by, which need not be the one that the fit resampled.
    settings = replace(info.settings, unit=None, n_units=None, unit_reason=None)
    section.info = replace(info, settings=settings)
    section.paragraphs = [
        f"The {wording.describe_quantity(info)} is {explanation.estimate:.3f}. A text that pushes "
        "it up has a negative change, since the estimate would fall without that text."
    ]
    if (k := 10 if section.passages is None else section.passages) > 0:
        passages = with_table_rows(explanation.passages(k), corpus)
        section.add_table(passages, "The passages that move it most")
    largest = with_table_rows(largest_changes(units), corpus)
    section.add_table(largest, "The units that move it most")


def _add_scores(section: Section, scores: Scores) -> None:
    documents = scores.documents(section.prob)
    info = section.info = info_of(documents)
    assert info is not None
    summary = f"{documents['estimate'].count():,} documents were scored."
    if scores.reliability >= 0:  # it may be NaN
        summary += (
            f" Their reliability is {scores.reliability:.2f}: that share of the variance between "
            "their scores is not error."
        )
    section.paragraphs = [summary, _lists(info)]
    section.add_figure(scores)
    section.add_table(scores.words(prob=section.prob), "The words that carry the score")
    if "margins" in info.details:
        section.add_table(scores.seeds(), SEEDS)
    if section.passages:
        passages, metadata = scores.passages(section.passages), scores.corpus.metadata
        for name in section.columns:
            if name in metadata and name not in passages:
                passages.insert(2, name, metadata[name].array[passages.index])
        passages = with_table_rows(passages, scores.corpus)
        section.add_table(passages, PASSAGES)


def _lists(info: ResultInfo) -> str:
    roles = {"a": "a, which raises the score", "b": "b, which lowers it"}
    roles = roles if info.quantity == "score" else {"words": "of targets"}
    lines = [f"List {roles.get(k, k)}: {plain_text(words)}." for k, words in info.lists.items()]
    return "\n".join(lines)


def _png(figure: Figure) -> bytes:
    content = io.BytesIO()
    figure.savefig(content, format="png", dpi=DPI, bbox_inches="tight")
    return content.getvalue()
