"""Figures of documents' scores, and of how well they agree with people's ratings."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from pmemb.corpus.dates import find_clocks
from pmemb.errors import InputError, InputTypeError
from pmemb.reporting import wording
from pmemb.reporting.figures import layout
from pmemb.reporting.figures.curves import mark_scale
from pmemb.scoring.scores import Scores

MOST_BARS = 500  # more would hide the points


def plot_scores(scores: Scores, prob: float = 0.9, *, along: str | None = None) -> Figure:
    """Draw each document's score along its date or, where there is none, their histogram.

    Parameters
    ----------
    scores : Scores
        From `score_documents` or `count_words`.
    prob : float
        The probability inside each document's interval.
    along : str, optional
        A column of dates or years. By default the one called ``date`` or ``year``.

    Returns
    -------
    matplotlib.figure.Figure
    """
    if not isinstance(scores, Scores):
        raise InputTypeError("This plot takes the result of score_documents or count_words.")
    rows = scores.documents(prob)
    info = layout.info_for_plot(rows, ["estimate"], "Scores.documents")
    clocks = find_clocks(scores.corpus.metadata)
    clocks = [c for c in clocks if (c.is_named if along is None else c.name == along)]
    if along is not None and not clocks:
        raise InputError(f"The metadata has no column {along!r} of dates or years. Choose another.")
    figure, (axes,) = layout.panels([""], (7.5, 3.6))
    if not clocks:
        axes.hist(rows["estimate"].dropna(), bins="rice")
        layout.name_axes([axes], x=wording.describe_axis(info), y="documents")
        return layout.captioned(figure, None, ["A bar counts the documents with such a score."])
    clock, sentences = clocks[0], ["Each point is one document."]
    years = (1970 + clock.days / wording.DAYS_IN["year"]).round(6)
    # Matplotlib's dates run from the year 1 to 9999, and its margins must fit too.
    margin = (np.nanmax(years) - np.nanmin(years)) / 4 + 10
    as_dates = clock.has_dates and margin < np.nanmin(years) <= np.nanmax(years) < 9999 - margin
    x = pd.Series(clock.days.astype("datetime64[D]") if as_dates else years)
    if has_bars := len(rows) <= MOST_BARS:
        axes.vlines(x, rows["lower"], rows["upper"], color="C0", alpha=0.3, linewidth=1)
        sentences.append(f"Bars are {wording.level_of(info.interval)} intervals.")
    axes.plot(x, rows["estimate"], ".", alpha=1 if has_bars else 0.2, rasterized=not has_bars)
    mark_scale(axes, x, x)
    layout.name_axes([axes], x=clock.name, y=wording.describe_axis(info))
    return layout.captioned(figure, None, sentences)


def plot_validation(validation: pd.DataFrame) -> Figure:
    """Draw how well a score, and the counted seeds, agree with people's ratings.

    Parameters
    ----------
    validation : pandas.DataFrame
        From `Scores.validate`.

    Returns
    -------
    matplotlib.figure.Figure
    """
    info = layout.info_for_plot(validation, ["estimate", "rated"], "Scores.validate")
    figure, (axes,) = layout.row_panels([(wording.describe_lists(info), validation)])
    axes.axvline(0, **layout.ZERO_LINE)
    axes.set_xlabel("correlation with the ratings")
    sentences = [
        f"{validation['rated'].max():,.0f} documents were rated.",
        f"Bars are {wording.level_of(info.interval)} intervals.",
    ]
    if "difference" in validation.index:
        sentences.append("The difference is what the score gains over counting the seed words.")
    return layout.captioned(figure, None, sentences)
