"""The split-half test: do two halves of a corpus agree as closely as their intervals claim?"""

import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pmemb.corpus.units import Units, choose_units
from pmemb.counts.pairs import PairCounts
from pmemb.counts.windows import summing, words_by_document
from pmemb.errors import (
    InputError,
    PmembWarning,
    require_between,
    require_choice,
    require_integer,
    warn,
)
from pmemb.inference.advi import fit_advi
from pmemb.inference.bootstrap.fit import fit_bootstrap
from pmemb.inference.laplace.fit import fit_laplace
from pmemb.inference.nuts import fit_nuts
from pmemb.posterior.fit import Fit
from pmemb.posterior.quantities import FISHER_Z, Quantity, cosine, unit
from pmemb.posterior.queries import Pairs
from pmemb.posterior.wordlists import Resolver
from pmemb.progress import track
from pmemb.sgns import SGNS, require_model

if TYPE_CHECKING:
    from pmemb.corpus.corpus import Corpus

METHODS: dict[str, Callable[..., Fit]] = {
    "laplace": fit_laplace,
    "bootstrap": fit_bootstrap,
    "advi": fit_advi,
    "nuts": fit_nuts,
}
MIN_COUNT = 5  # in each half: what read_corpus would ask of a word there
UNIT_COLUMN = "pmemb unit"


def check_calibration(
    model: SGNS,
    method: str | Callable[..., Fit],
    *,
    unit: str | None = None,
    prob: float = 0.9,
    splits: int = 4,
    n_pairs: int = 200,
    pairs: Pairs | None = None,
    seed: int = 0,
    progressbar: bool | None = None,
    **options: Any,
) -> pd.DataFrame:
    """Measure how often a method's intervals for cosines hold on this corpus.

    The units are split at random into halves, and each is fitted with the model's settings and
    core. A pair passes if the `prob` interval of the difference between its two cosines holds
    zero. The test sees variance only: a bias that both halves share passes it.

    Parameters
    ----------
    model : SGNS
        Made from a `Corpus`.
    method : {"laplace", "bootstrap", "advi", "nuts"} or callable
        A callable is called as ``method(model, seed=..., progressbar=...)``.
    unit : str, optional
        As for `fit_bootstrap`. A unit is never split between the halves.
    prob : float
    splits : int
    n_pairs : int
        Pairs drawn for each stratum in each split, from words seen five times in both halves:
        ``frequent`` (the commonest tenth), ``rare`` (the rarer half), ``bursty`` (the tenth most
        unevenly spread over the units) and ``near neighbours`` (any word and its nearest core
        word).
    pairs : sequence of (str, str), optional
        Test these, as one stratum, instead.
    seed : int
    progressbar : bool, optional
    **options
        Passed to the method.

    Returns
    -------
    pandas.DataFrame
        A row a stratum: ``coverage``, its standard error ``se`` (from the variation between
        splits, and at least the binomial one), ``nominal``, the number of ``pairs`` tested, and
        ``width_factor``, by which the intervals would have to be widened to pass.
    """
    require_model(model)
    require_between("prob", prob, 0, 1)
    splits = require_integer("splits", splits)
    n_pairs = require_integer("n_pairs", n_pairs, most=1_000_000)
    seed = require_integer("seed", seed, least=0)
    if isinstance(model.data, PairCounts):
        raise InputError("Pair counts have no documents to split. Give SGNS the corpus.")
    if not callable(method):
        require_choice("method", method, METHODS)
        method = METHODS[method]
    own = None if pairs is None else Resolver(model.vocabulary, "raise").pairs(pairs)
    units = choose_units(model.data, unit or getattr(method, "keywords", {}).get("unit"))
    if getattr(method, "func", method) is fit_bootstrap:
        options["unit"] = UNIT_COLUMN
    strata, cautions, outcomes = (
        _Strata(model, units, n_pairs, own),
        dict.fromkeys(units.warnings),
        [],
    )
    for split in track(range(splits), "Splits", splits, progressbar):
        rng = np.random.default_rng([seed, split])
        with warnings.catch_warnings(action="ignore", category=PmembWarning):
            fits = [
                method(
                    model.on(half),
                    seed=int(rng.integers(2**31)),
                    progressbar=progressbar,
                    **options,
                )
                for half in _halves(units, rng)
            ]
        cautions |= dict.fromkeys(
            f"In a half: {w}" for f in fits for w in f.diagnostics["warnings"]
        )
        for name, chosen in strata.draw(fits, rng).items():
            misses = _misses(fits, chosen, prob)
            outcomes.append(pd.DataFrame({"stratum": name, "split": split, "miss": misses}))
    for caution in list(cautions)[:5]:
        warn(caution)
    summary = _summarise(outcomes, prob)
    summary.attrs = {
        "method": fits[0].diagnostics["method"],
        "unit": units.name,
        "warnings": list(cautions),
    }
    return summary


def _halves(units: Units, rng: np.random.Generator) -> tuple["Corpus", "Corpus"]:
    """Halves of nearly equal length, since length alone moves cosines.

    Units are paired off by size, and each pair is dealt out at random.
    """
    sizes = np.bincount(units.codes, np.diff(units.corpus.offsets))
    ranks = np.argsort(np.lexsort([rng.random(len(sizes)), -sizes]))
    first = (ranks + rng.integers(2, size=len(sizes))[ranks // 2])[units.codes] % 2 == 0
    halves = units.corpus.subset(first), units.corpus.subset(~first)
    for half, documents in zip(halves, [first, ~first]):
        half.metadata[UNIT_COLUMN] = units.codes[documents]
    return halves


class _Strata:
    """Chooses pairs by what both halves have in common, never by how they differ."""

    def __init__(self, model: SGNS, units: Units, n_pairs: int, own: np.ndarray | None) -> None:
        self._counts, self._burstiness = model.vocabulary.counts, _burstiness(units)
        self._n_pairs, self._own = n_pairs, own

    def draw(self, fits: list[Fit], rng: np.random.Generator) -> dict[str, np.ndarray]:
        present = np.minimum(*(fit.vocabulary.counts for fit in fits)) >= MIN_COUNT
        if self._own is not None:
            return {"given pairs": self._own[present[self._own].all(axis=1)]}
        words = np.flatnonzero(present)
        if len(words) < 20:
            raise InputError(
                f"Only {len(words)} words occur {MIN_COUNT} times in both halves. Bring more text."
            )
        by_count, by_burstiness = (
            words[np.argsort(-key[words], kind="stable")]
            for key in (self._counts, self._burstiness)
        )
        pools = {
            "frequent": by_count[: len(words) // 10],
            "rare": by_count[len(words) // 2 :],
            "bursty": by_burstiness[: len(words) // 10],
        }
        strata = {
            name: np.array([rng.choice(pool, 2, replace=False) for _ in range(self._n_pairs)])
            for name, pool in pools.items()
        }
        return strata | {
            "near neighbours": _nearest(fits, rng.choice(words, self._n_pairs), present)
        }


def _nearest(fits: list[Fit], words: np.ndarray, present: np.ndarray) -> np.ndarray:
    core = len(fits[0].context_vectors)
    both = [unit(fit.vectors[words]) @ unit(fit.vectors[:core]).T for fit in fits]
    cosines = np.nan_to_num(both[0] + both[1])
    cosines[(words[:, None] == np.arange(core)) | ~present[:core]] = -np.inf
    return np.column_stack([words, cosines.argmax(axis=1)])


def _burstiness(units: Units) -> np.ndarray:
    """Pearson's chi-square for each word being spread over the units as their sizes are."""
    by_unit = summing(units.codes, np.ones(len(units.codes)), units.codes.max() + 1)
    counts = (by_unit @ words_by_document(units.corpus)).T
    totals, shares = counts.sum(axis=1), counts.sum(axis=0) / counts.sum()
    return counts.power(2) @ (1 / np.maximum(shares, 1e-12)) / np.maximum(totals, 1) - totals


def _misses(fits: list[Fit], pairs: np.ndarray, prob: float) -> np.ndarray:
    """How far zero lies from the centre of each difference, in half-widths of its interval."""
    if not len(pairs):
        return np.empty(0)
    measured = [fit.measure(Quantity(cosine, pairs, FISHER_Z)) for fit in fits]
    if "draws" not in measured[0]:
        raise InputError(f"This method gives no intervals to check. Choose from {list(METHODS)}.")
    a, b = (FISHER_Z.forward(m["draws"].values).reshape(-1, len(pairs)) for m in measured)
    lower, upper = np.quantile(a - b, [(1 - prob) / 2, (1 + prob) / 2], axis=0)
    return abs(upper + lower) / np.maximum(upper - lower, 1e-12)


def _summarise(outcomes: list[pd.DataFrame], prob: float) -> pd.DataFrame:
    tested = pd.concat(outcomes).dropna()
    if tested.empty:
        raise InputError(
            f"No pair could be tested: each word needs {MIN_COUNT} occurrences in both halves."
        )
    strata = tested.assign(held=tested["miss"] <= 1).groupby("stratum", sort=False)
    coverage, size = strata["held"].mean(), strata.size()
    between = strata.apply(lambda rows: rows.groupby("split")["held"].mean().sem())
    columns = {
        "coverage": coverage,
        "se": np.fmax(between, np.sqrt(coverage * (1 - coverage) / size)),
        "nominal": prob,
        "pairs": size,
        "width_factor": strata["miss"].quantile(prob),
    }
    return pd.DataFrame(columns)
