"""The text behind a number: which units and passages move one result most."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from pmemb.corpus.corpus import Corpus
from pmemb.corpus.variables import find_column
from pmemb.diagnostics.influence import mode_influence
from pmemb.errors import InputError, InputTypeError, printable, require_integer, wording
from pmemb.queries.answering import Asked, Source, with_log
from pmemb.queries.fit import Fit
from pmemb.queries.info import Kind, ResultInfo, from_attrs, with_info
from pmemb.queries.quantities import PLAIN, Quantity
from pmemb.regression.answers.contrast import Contrast
from pmemb.regression.answers.regression import Regression
from pmemb.regression.answers.varying import VaryingQueries

OWN_COLUMNS = "direction", "change", "word", "text", "tokens", "uses"
EXAMPLE = 'lambda fit: fit.similarity([("war", "peace")])'


def explain(
    fit: Any, corpus: Corpus, query: Callable[[Any], xr.DataTree], *, unit: Hashable | None = None
) -> "Explanation":
    """Find how one result would change without each unit or passage, with no refit.

    The changes are first-order: close for a unit that is a small part of a word's uses, and too
    small for one that holds most of them. They follow this fit's mode. A new fit may settle in
    another, whichever unit is left out, and that can swamp the small changes of common words.

    Parameters
    ----------
    fit : Fit, Groups, Regression, or a contrast
    corpus : Corpus
        The one that was fitted.
    query : callable
        Maps `fit` to a result with one value, as ``lambda fit: fit.similarity([("war", "peace")])``
        and ``lambda groups: groups.contrast("a", "b").weat(x, y, a, b)`` do. Of a WEAT, the effect
        size is explained, unless the query ends in ``.sel(measure="statistic")``.
    unit : str, optional
        Sum the influence by this column, such as the author. By default each document is a unit.

    Returns
    -------
    Explanation
    """
    if not isinstance(fit, Source | Regression) or not isinstance(corpus, Corpus):
        given = f"{type(fit).__name__} and {type(corpus).__name__}"
        raise InputTypeError(f"explain takes the fit, then its Corpus, and was given {given}.")
    if not callable(query):
        raise InputTypeError(f"query must be a function, such as {EXAMPLE}.")
    codes = np.arange(corpus.n_documents) if unit is None else corpus.units(unit)
    asked: list[Asked] = []
    result = query(with_log(fit, asked))
    source, item, point, estimate = _one_value(asked, result)
    fitted = source.fitted_part(corpus)
    if fitted is None:
        raise InputError(
            "This is not the corpus that was fitted. Read the same text with the same options, and "
            "take the same subset. A fit to bare pair counts has no text to explain it. One from "
            "an earlier release may spell words otherwise: fit it again"
            + wording(", or read the text with tokenizer=fit.vocabulary.spelling.tokenizer.", ".")
        )
    if isinstance(source, Fit):
        vectors = item.gather(source.vectors, source.context_vectors)
        gradient = replace(item.adjusted(source.trend), scale=PLAIN).gradient(vectors)
        by_token = mode_influence(source, fitted, item, gradient[0])
    else:
        by_token = _varying_influence(source, corpus, fitted, item, point)
    words = item.words if item.contexts is None else np.append(item.words, item.contexts)
    # A fit of a subset numbers its words afresh.
    vocabulary, spelt = corpus.vocabulary, [fitted.words[word] for word in words.ravel()]
    ids = [vocabulary.token_id(vocabulary.as_query(word)) for word in spelt]
    positions = np.flatnonzero(np.isin(corpus.tokens, np.array(ids)))
    uses = pd.Series(-by_token[positions], positions)
    by_document = {
        "change": -np.add.reduceat(by_token, corpus.offsets[:-1]),
        "tokens": np.diff(corpus.offsets),
        "uses": np.diff(positions.searchsorted(corpus.offsets)),
    }
    units = _by_unit(pd.DataFrame(by_document), corpus.metadata, unit, codes)
    info, unused = from_attrs(result.attrs), _unused_columns(source, corpus.metadata, unit)
    info = replace(
        info,
        kind=Kind.EXPLANATION,
        settings=replace(info.settings, unit="document" if unit is None else str(unit)),
        note=None,
        details=info.details | {"estimate": estimate, "unused_columns": unused},
    )
    return Explanation(corpus, units, uses, info)


def _unused_columns(source: Any, metadata: pd.DataFrame, unit: Hashable | None) -> list[str]:
    """The metadata that neither the fit nor the user named, which a report leaves out."""
    covariates = [] if isinstance(source, Fit) else source.estimator.design.covariates
    named = {unit, source.fit_settings().unit, *(each.name for each in covariates)}
    # Groups keep their labels, and not their column's name.
    levels = [set(map(str, each.levels)) for each in covariates if each.levels]
    cells = metadata.drop(columns=list(named), errors="ignore").items()
    unused = [name for name, column in cells if set(map(str, column.dropna())) not in levels]
    return [f"{name}_metadata" if name in OWN_COLUMNS else str(name) for name in unused]


def _varying_influence(
    source: VaryingQueries, corpus: Corpus, fitted: Corpus, item: Quantity, point: int
) -> np.ndarray:
    """The influence of each of the corpus's tokens."""
    is_asked = np.arange(len(source.points.labels)) == point
    own = source.influence(item, source.weights if isinstance(source, Contrast) else is_asked)
    through_shared = mode_influence(source.estimator.shared, fitted, item, own.gradient)
    is_fitted = np.isin(np.arange(corpus.n_documents), source.estimator.documents.origins[:, 0])
    by_token = np.zeros(corpus.n_tokens)
    by_token[np.repeat(is_fitted, np.diff(corpus.offsets))] = own.by_token + through_shared
    return by_token


class Explanation:
    """What moves one result. Made by `explain`.

    Attributes
    ----------
    corpus : Corpus
    estimate : float
    units : pandas.DataFrame
        A row for each unit, in the corpus's order. ``change`` is the estimate without the unit
        minus the estimate, so a unit that pushes the estimate up has a negative one. ``uses``
        counts the query's words in it. The metadata that each unit has one value of follow.
    """

    def __init__(self, corpus: Corpus, units: pd.DataFrame, uses: pd.Series, info: ResultInfo):
        self.corpus, self.units = corpus, with_info(units, info)
        self.estimate: float = info.details["estimate"]
        self._uses, self._info = uses, info

    def passages(self, k: int = 10, *, width: int = 12) -> pd.DataFrame:
        """The `k` passages that push the estimate up most, then the `k` that push it down most.

        Parameters
        ----------
        k : int
        width : int
            The tokens on each side of the query's word at the passage's centre.

        Returns
        -------
        pandas.DataFrame
            Indexed by document: ``direction`` (``"up"`` or ``"down"``), the ``change`` without the
            passage's uses of the query's words, the central ``word``, the ``text`` and the
            document's metadata. No two passages overlap.
        """
        k, width = require_integer("k", k), require_integer("width", width, 0, most=100_000)
        corpus, positions, own = self.corpus, self._uses.index.to_numpy(), self._uses.to_numpy()
        documents = corpus.offsets.searchsorted(positions, "right") - 1
        starts = np.maximum(positions - width, corpus.offsets[documents])
        stops = np.minimum(positions + width + 1, corpus.offsets[documents + 1])
        running = np.append(0, np.cumsum(own))
        changes = running[positions.searchsorted(stops)] - running[positions.searchsorted(starts)]

        first_overlap, last_overlap = (
            stops.searchsorted(starts, "right"),
            starts.searchsorted(stops),
        )
        is_quoted = np.zeros(len(positions), bool)

        def without_overlaps(uses: np.ndarray) -> Iterator[int]:
            for use in uses:
                if not is_quoted[use]:
                    is_quoted[first_overlap[use] : last_overlap[use]] = True
                    yield use

        chosen: list[int] = []
        for sign in -1, 1:
            order = np.lexsort([-sign * own, -sign * changes])  # a tie goes to the stronger centre
            chosen += islice(without_overlaps(order[sign * changes[order] > 0]), k)

        frame = pd.DataFrame(
            {
                "direction": np.where(changes[chosen] < 0, "up", "down"),
                "change": changes[chosen],
                "word": corpus.vocabulary.token_words[corpus.tokens[positions[chosen]]],
                "text": [corpus.quote(starts[use], stops[use]) for use in chosen],
            }
        )
        frame = _with_metadata(frame, corpus.metadata.iloc[documents[chosen]])
        frame.index = pd.Index(documents[chosen], name="document")
        return with_info(frame, replace(self._info, kind=Kind.EXPLANATION_PASSAGES))

    def __repr__(self) -> str:
        changes = self.units["change"]
        lines = [f"Explanation of {self._info.quantity} = {self.estimate:.3g}"]
        for word, label in [("lowest", changes.idxmin()), ("highest", changes.idxmax())]:
            without = self.estimate + changes[label]
            lines.append(f"{word} without {self._info.settings.unit} {label}: {without:.3g}")
        return printable("\n  ".join(lines))


def _one_value(asked: list[Asked], result: Any) -> tuple[Any, Quantity, int, float]:
    """What answered the query, the quantity of its one item, its point, and the estimate."""
    is_result = isinstance(result, xr.DataTree) and "estimate" in result.children
    if not is_result or len(asked) != 1:
        raise InputTypeError(
            f"query must ask its own argument one query and return the result: {EXAMPLE}. "
            "A drift, a ranking and neighbours cannot be explained."
        )
    source, quantities, whole = asked[0]
    name = str(from_attrs(whole.attrs).quantity)
    value, everything = result["estimate"][name], whole["estimate"][name]
    if value.sizes.get("measure") == 2:
        value = value.sel(measure="effect_size")
    if value.size != 1:
        raise InputError(
            f"Only one value can be explained at a time, and the query gives {value.size}. Ask for "
            "one pair or word, and choose one group or value, as in "
            + wording('.sel(group="a").', "--contrast A B or --at year=1950.")
        )
    if not np.isfinite(value.item()):
        why = wording("pmemb.table(result)", "The query's own command")
        raise InputError(f"This result has no value, so it cannot be explained. {why} says why.")
    if dropped := set(everything.dims) - set(value.coords):
        raise InputError(f"Choose the {dropped.pop()} without drop=True, which discards its label.")
    items = [item for quantity in quantities for item in quantity.batches(1)]
    # One dim, if any, runs over the items. The others run over the groups or covariates' values.
    labels = {dim: value[dim].values.flat[0] for dim in everything.dims}
    places = {dim: everything.get_index(dim).get_loc(label) for dim, label in labels.items()}
    item = next((places.pop(dim) for dim in ("pair", "word", "measure") if dim in places), 0)
    point = np.ravel_multi_index(list(places.values()), [everything.sizes[dim] for dim in places])
    return source, items[item], int(point), value.item()


def _by_unit(
    frame: pd.DataFrame, metadata: pd.DataFrame, unit: Hashable | None, codes: np.ndarray
) -> pd.DataFrame:
    """The documents' rows summed within each unit, with the metadata that does not vary there."""
    if unit is None:
        return _with_metadata(frame, metadata).rename_axis("document")
    first = np.unique(codes, return_index=True)[1]
    # As text, since a cell may hold a list or a dict.
    varies = metadata.astype(str).groupby(codes).nunique(dropna=False).max() > 1
    constant = metadata.loc[:, ~varies].drop(columns=[unit], errors="ignore")
    frame = _with_metadata(frame.groupby(codes).sum(), constant.iloc[first])
    if (labels := find_column(metadata, unit)) is None:  # periods of time, which are numbered
        return frame.rename_axis(unit)
    return frame.set_axis(pd.Index(labels.iloc[first], name=unit))


def _with_metadata(frame: pd.DataFrame, metadata: pd.DataFrame) -> pd.DataFrame:
    renamed = metadata.rename(columns={name: f"{name}_metadata" for name in OWN_COLUMNS})
    return frame.join(renamed.reset_index(drop=True))
