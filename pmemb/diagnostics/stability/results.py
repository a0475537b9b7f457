"""A study's measurements as labelled data, and as a table."""

from collections.abc import Callable
from functools import partial
from itertools import combinations

import numpy as np
import pandas as pd
import xarray as xr

from pmemb.diagnostics.stability.histograms import diffusion_distance, symmetric_kl
from pmemb.diagnostics.stability.radius import stable_radius
from pmemb.errors import InputTypeError
from pmemb.storage import Record

_ALIGNMENTS = ["raw", "aligned"]
_BINS = 100
_TOP_QUANTILE = 0.999  # so that one stray word does not decide the width of the bins
_PSEUDOCOUNT = 0.5
_DIMS = {
    "distance": ["pair", "case", "alignment", "word"],
    "cosine": ["pair", "case", "alignment", "word"],
    "overlap": ["pair", "case", "word"],
}


def summarize(result: xr.Dataset, p: float = 0.9) -> pd.DataFrame:
    """A study as a table, with a row for each alignment and case.

    Parameters
    ----------
    result : xarray.Dataset
        From `study`.
    p : float, default 0.9
        The probability for `stable_radius`.

    Returns
    -------
    pandas.DataFrame
        ``distance`` and ``cosine`` are medians over words and ``overlap`` a mean over words, each
        averaged over pairs; ``distance_sd`` is the standard deviation over pairs. ``radius`` is
        the stable radius. ``diffusion_distance`` and ``symmetric_kl`` are medians over every two
        pairs, and NaN when there is one pair.
    """
    require_study(result)
    typical = result[["distance", "cosine"]].median("word")
    columns = {
        "distance": _by_row(typical["distance"]).mean(axis=1),
        "distance_sd": _by_row(typical["distance"]).std(axis=1),
        "radius": stable_radius(result, p).to_series(),
        "cosine": _by_row(typical["cosine"]).mean(axis=1),
        "overlap": _by_row(result["overlap"].mean("word").broadcast_like(typical)).mean(axis=1),
        "diffusion_distance": _by_row(result["diffusion_distance"]).median(axis=1),
        "symmetric_kl": _by_row(result["symmetric_kl"]).median(axis=1),
    }
    return pd.DataFrame(columns, dtype=float)


def require_study(result: object) -> None:
    """Refuse anything but a whole result of `study`."""
    dims = {"alignment", "case", "pair", "word", "comparison"}
    if not isinstance(result, xr.Dataset) or not dims <= set(result.dims):
        raise InputTypeError(
            "This takes the result of pmemb.stability.study, with all its dimensions. "
            "To pick a part, select with a list, as in result.sel(case=['order'])."
        )


def label(pairs: list[Record], cases: list[str], words: pd.Index, settings: Record) -> xr.Dataset:
    """Name the axes of the measurements, and compare their histograms."""
    measures = {name: (dims, np.stack([p[name] for p in pairs])) for name, dims in _DIMS.items()}
    coords = {"alignment": _ALIGNMENTS, "case": cases, "pair": range(len(pairs))}
    result = xr.Dataset(measures, coords | {"word": words.to_numpy()}, _attributes(settings))
    result = result.dropna("word", how="all").transpose("alignment", "case", "pair", "word")
    counts = _histograms(result["distance"])
    return result.assign(
        histogram=counts,
        diffusion_distance=_between_pairs(counts, diffusion_distance),
        symmetric_kl=_between_pairs(counts, partial(symmetric_kl, pseudocount=_PSEUDOCOUNT)),
    )


def _by_row(values: xr.DataArray) -> pd.DataFrame:
    """In pandas, whose statistics of too few values are NaN without a warning."""
    rows = pd.MultiIndex.from_product([values.indexes["alignment"], values.indexes["case"]])
    return pd.DataFrame(np.vstack(values.transpose("alignment", "case", ...).data), rows)


def _attributes(settings: Record) -> Record:
    """The settings in types that netCDF can hold."""
    given = {name: value for name, value in settings.items() if value is not None}
    return given | {"sampling": int(settings["sampling"])}


def _histograms(distance: xr.DataArray) -> xr.DataArray:
    """Equal bins from zero, shared by all cases and pairs of an alignment."""
    top = distance.quantile(_TOP_QUANTILE, ["case", "pair", "word"]).drop_vars("quantile")
    width = top.where(top > 0, 1) / _BINS
    counts = xr.apply_ufunc(
        lambda bins: np.bincount(bins[~np.isnan(bins)].astype(int), minlength=_BINS),
        (distance / width).clip(max=_BINS - 1),
        input_core_dims=[["word"]],
        output_core_dims=[["bin"]],
        vectorize=True,
    )
    return counts.assign_coords(bin_start=width * xr.DataArray(np.arange(_BINS), dims="bin"))


def _between_pairs(counts: xr.DataArray, measure: Callable[..., float]) -> xr.DataArray:
    return xr.apply_ufunc(
        lambda rows: np.array([measure(*two) for two in combinations(rows, 2)]),
        counts,
        input_core_dims=[["pair", "bin"]],
        output_core_dims=[["comparison"]],
        vectorize=True,
    )
