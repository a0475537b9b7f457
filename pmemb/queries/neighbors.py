"""Nearest neighbours, and how sure their places are."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from pmemb.corpus.vocabulary import Vocabulary
from pmemb.errors import InputError, require_integer
from pmemb.queries.answering import Source
from pmemb.queries.info import Kind, ResultInfo, with_info
from pmemb.queries.lookup import Resolver, Words
from pmemb.queries.quantities import FISHER_Z, Association, Quantity, cosine
from pmemb.queries.results import SAMPLE_DIMS, describe_interval, interval, text_array

SHORTLIST = 100  # the fewest words whose chances of being among the nearest are found


def targets_of(
    vocabulary: Vocabulary, directions: np.ndarray, words: str | Words, k: int, missing: str
) -> np.ndarray:
    """The words that `neighbors` is asked about."""
    require_integer("k", k)
    resolver = Resolver(vocabulary, missing)
    targets = pd.unique(resolver.lists(words=[words] if isinstance(words, str) else words)[0])
    if len(stuck := targets[np.isnan(directions[targets]).any(axis=1)]):
        raise InputError(
            f"The corpus holds so little about {vocabulary.words[stuck[0]]!r} that it has the zero "
            "vector, which has no neighbours. Add more text."
        )
    return targets


def shortlist(
    counts: np.ndarray, directions: np.ndarray, targets: np.ndarray, k: int
) -> np.ndarray:
    """The words that have a real chance of being the `k` nearest."""
    cosines = directions @ directions[targets].mean(axis=0)
    cosines[targets] = cosines[counts == 0] = np.nan
    (candidates,) = np.nonzero(~np.isnan(cosines))
    nearest_first = candidates[np.argsort(-cosines[candidates], kind="stable")]
    return nearest_first[: max(SHORTLIST, 5 * int(k))]


def mean_cosines(targets: np.ndarray, others: np.ndarray) -> Quantity:
    """Each of the `others`' mean cosine to the `targets`."""
    if not len(others):
        raise InputError("No other word has enough data to be a neighbour. Add more text.")
    n = len(targets)
    rows = np.column_stack([np.tile(targets, (len(others), 1)), others])
    return Quantity(cosine if n == 1 else Association(1, n), rows, FISHER_Z, n_targets=n)


def name_of(source: Source, targets: np.ndarray) -> str:
    return ", ".join(source.spell(targets))


def neighbor_table(
    source: Source,
    targets: np.ndarray,
    others: np.ndarray,
    k: int,
    prob: float,
    is_eligible: xr.Variable | bool = True,
    **details: Any,
) -> pd.DataFrame:
    """Measure a shortlist, and keep the top `k` (of each group, where there are groups)."""
    measured = source.measure(mean_cosines(targets, others)).rename(item="word")
    for name in {"estimate", "draws"} & set(measured):
        measured[name] = measured[name].where(is_eligible)
    estimate = measured["estimate"]
    columns: dict[str, Any] = {"similarity": estimate}
    if "draws" in measured:
        top = (_ranks(measured["draws"]) < k).mean(SAMPLE_DIMS)
        columns |= interval(measured["draws"], prob) | {"p_top_k": top}
    columns |= source.tallies(others, "word") | {"rank": _ranks(estimate)}
    everything = xr.Dataset(columns).assign_coords(word=text_array(source.spell(others)))
    frame = everything.to_dataframe(estimate.dims)
    groups = np.arange(len(frame)) // len(others)
    frame = frame.iloc[np.lexsort([frame["rank"], groups])]
    frame = frame[(frame["rank"] < k) & frame["similarity"].notna()].drop(columns="rank")
    details = {"word": name_of(source, targets), "k": int(k), **details}
    info = ResultInfo(
        Kind.NEIGHBORS, source.fit_settings(), interval=describe_interval(prob), details=details
    )
    return with_info(frame, info)


def _ranks(cosines: xr.DataArray) -> xr.DataArray:
    """Zero for the nearest along the last axis; NaN ranks last."""
    return cosines.copy(data=np.argsort(-cosines.values, kind="stable").argsort())
