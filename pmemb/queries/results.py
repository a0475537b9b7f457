"""The shape of an answer: a DataTree for ArviZ, and a table for a paper."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from pmemb.errors import InputTypeError, require_between
from pmemb.queries.info import ResultInfo, info_of, with_info

SAMPLE_DIMS: tuple[str, str] = "chain", "draw"


class Literal(str):
    """A label that ArviZ formats with dollars escaped, since Matplotlib typesets $...$."""

    def __format__(self, spec: str) -> str:
        return format(self.replace("$", r"\$"), spec)


# What a terminal would obey, or no font can draw. Joiners are spelling, and stay.
_CONTROL = re.compile("[\0-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def one_line(text: str) -> str:
    """A user's text as written, but on one line and with control characters spelt out."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], " ".join(text.split()))


def text_array(texts: Iterable[Any]) -> np.ndarray:
    """Labels as objects: NumPy's fixed-width strings would clip and pad them."""
    return np.fromiter(texts, object)


def unique_labels(labels: Iterable[str]) -> np.ndarray:
    """Number the repeats, which would crash ArviZ."""
    taken: Counter[str] = Counter()
    for label in labels:
        name = label
        while name in taken:
            taken[label] += 1
            name = f"{label} ({taken[label]})"
        taken[name] = 1
    return text_array(taken)


def pair_coords(firsts: list[str], seconds: list[str]) -> dict[str, Any]:
    """The coordinates of the ``pair`` dim."""
    labels = (f"{first} – {second}" for first, second in zip(firsts, seconds))
    # Matplotlib would typeset the text between two dollar signs as mathematics.
    literal = (label.replace("$", r"\$") if label.count("$") > 1 else label for label in labels)
    return {
        "pair": unique_labels(literal),
        "first": ("pair", text_array(firsts)),
        "second": ("pair", text_array(seconds)),
    }


def result_tree(measured: xr.Dataset, info: ResultInfo) -> xr.DataTree:
    """Sort draws, estimates and everything that comes along into ArviZ's groups."""
    groups = {}
    for dim, labels in measured.indexes.items():
        if dim != "pair" and any(isinstance(each, str) and "$" in each for each in labels):
            literal = (Literal(each) if isinstance(each, str) else each for each in labels)
            measured = measured.assign_coords({dim: text_array(literal)})
    if "draws" in measured:
        # The method goes with the draws when they are taken out, for `latent` to read.
        draws = numbered(measured["draws"]).assign_attrs(method=info.settings.method)
        groups["posterior"] = draws.to_dataset(name=info.quantity)
    groups["estimate"] = measured["estimate"].to_dataset(name=info.quantity)
    groups["constant_data"] = measured.drop_vars(["draws", "estimate"], errors="ignore")
    return with_info(xr.DataTree.from_dict(groups), info)


def numbered[D: (xr.DataArray, xr.Dataset)](data: D) -> D:
    """With its chains and draws numbered, if it has any."""
    return data.assign_coords({d: np.arange(data.sizes[d]) for d in SAMPLE_DIMS if d in data.dims})


def interval(draws: xr.DataArray, prob: float) -> dict[str, xr.DataArray]:
    """The equal-tailed bounds."""
    require_between("prob", prob, 0, 1)
    bounds = draws.quantile([(1 - prob) / 2, (1 + prob) / 2], SAMPLE_DIMS, skipna=False)
    return dict(zip(["lower", "upper"], bounds.drop_vars("quantile")))


def describe_interval(prob: float) -> str:
    return f"{100 * prob:g}% equal-tailed"


def table(result: xr.DataTree, prob: float = 0.9) -> pd.DataFrame:
    """Summarise the result of a query, a row for each pair or word.

    Parameters
    ----------
    result : xarray.DataTree
        From `Fit.similarity` or any other query.
    prob : float
        The probability inside the equal-tailed interval.

    Returns
    -------
    pandas.DataFrame
        ``estimate``, ``se`` (the standard deviation of the draws), ``lower``, ``upper``, the
        words' counts, ``method`` and ``interval``. A contrast adds ``p_positive``. A result with
        a placebo adds ``placebo_mean``, ``placebo_p`` and, for the band that holds 90% of random
        words, ``placebo_lower`` and ``placebo_upper``. On text, ``unadjusted`` is the
        estimate from plain cosines; with `priors.Pretrained`, ``prior_alone`` is what the outside
        vectors give. A MAP fit has no standard error or bounds. ``attrs`` holds the result's, and
        so the fit's settings.
    """
    info = info_of(result)
    if not isinstance(result, xr.DataTree) or info is None:
        raise InputTypeError("table takes the result of a query, such as fit.similarity(pairs).")
    name = str(info.quantity)
    estimate = result["estimate"][name]
    columns: dict[str, Any] = {"estimate": estimate}
    notes = {"method": info.settings.method}
    if "posterior" in result.children:
        draws: Any = result["posterior"][name]
        columns |= {"se": draws.std(SAMPLE_DIMS, ddof=1, skipna=False), **interval(draws, prob)}
        notes["interval"] = describe_interval(prob)
        if "at_least" in info.details:  # as a rate is
            columns["lower"] = columns["lower"].clip(info.details["at_least"])
        if info.settings.contrast:
            columns["p_positive"] = (draws > 0).mean(SAMPLE_DIMS).where(estimate.notnull())
    if "placebo" in result.children:
        placebo = result["placebo"]
        columns |= {"placebo_mean": placebo["mean"], "placebo_p": placebo["p_value"]}
        columns |= {f"placebo_{end}": placebo[end] for end in ("lower", "upper") if end in placebo}
    columns |= _along(result["constant_data"].to_dataset(), set(estimate.dims))
    summary = xr.Dataset(columns)
    if not estimate.dims:
        summary = summary.expand_dims(quantity=[name])
    frame = summary.to_dataframe(list(estimate.dims) or None).assign(**notes)
    if "pair" in estimate.dims:
        frame = frame.set_index(["first", "second"], append=True).droplevel("pair")
    return with_info(frame, replace(info, interval=notes.get("interval")))


def _along(data: xr.Dataset, dims: set[Any]) -> dict[str, xr.DataArray]:
    """What fits beside the estimates. A contrast's counts get a column for each group."""
    columns = {}
    for name, values in data.items():
        extra = set(values.dims) - dims
        if not extra:
            columns[str(name)] = values
        elif extra == {"group"}:
            for index, label in enumerate(values["group"].values):
                columns[f"{name}[{label!s}]"] = values.isel(group=index, drop=True)
    return columns
