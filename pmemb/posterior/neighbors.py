"""Nearest neighbours, and how sure their places are."""

import numpy as np
import pandas as pd
import xarray as xr

from pmemb.corpus.vocabulary import Vocabulary
from pmemb.errors import InputError, InputTypeError, require_integer
from pmemb.posterior.quantities import FISHER_Z, Quantity, cosine
from pmemb.posterior.queries import Queries
from pmemb.posterior.results import SAMPLE_DIMS, describe_interval, interval, text_array

SHORTLIST = 100


def shortlist(vocabulary: Vocabulary, directions: np.ndarray, word: str, k: int) -> np.ndarray:
    """Pair `word` with each of the words that have a real chance of being its `k` nearest."""
    k = require_integer("k", k)
    if not isinstance(word, str):
        raise InputTypeError(f"neighbors takes one word, as a string, not {word!r}.")
    (index,) = vocabulary.indices([word])
    if np.isnan(directions[index]).any():
        raise InputError(
            f"The data are too few to move {word!r} from the zero vector, which has no "
            "neighbours. Bring more text."
        )
    cosines = directions @ directions[index]
    cosines[index] = cosines[vocabulary.counts == 0] = np.nan
    (candidates,) = np.nonzero(~np.isnan(cosines))
    if not len(candidates):
        raise InputError(
            f"No other word has enough data to be a neighbour of {word!r}. Bring more text."
        )
    nearest = candidates[np.argsort(-cosines[candidates], kind="stable")[: max(SHORTLIST, 5 * k)]]
    return np.column_stack([np.full(len(nearest), index), nearest])


def neighbor_table(source: Queries, pairs: np.ndarray, k: int, prob: float) -> pd.DataFrame:
    """Measure the shortlist, and keep the top `k` (of each group, where there are groups)."""
    measured = source.measure(Quantity(cosine, pairs, FISHER_Z, n_targets=1)).rename(item="word")
    estimate = measured["estimate"]
    columns = {"similarity": estimate}
    if "draws" in measured:
        top = (_ranks(measured["draws"]) < k).mean(SAMPLE_DIMS)
        columns |= interval(measured["draws"], prob) | {"p_top_k": top}
    everything = xr.Dataset(columns | source.tallies(pairs[:, 1], "word"))
    everything = everything.assign(rank=_ranks(estimate))
    words = text_array(source.spell(pairs[:, 1]))
    frame = everything.assign_coords(word=words).to_dataframe(estimate.dims)
    frame = frame.iloc[np.lexsort([frame["rank"], np.arange(len(frame)) // len(pairs)])]
    frame = frame[(frame["rank"] < k) & frame["similarity"].notna()].drop(columns="rank")
    about = {"word": source.words[pairs[0, 0]], "k": int(k), "interval": describe_interval(prob)}
    frame.attrs = source.settings() | measured.attrs | about
    return frame


def _ranks(cosines: xr.DataArray) -> xr.DataArray:
    """Zero for the nearest along the last axis; NaN ranks last."""
    return cosines.copy(data=np.argsort(-cosines.values, kind="stable").argsort())
