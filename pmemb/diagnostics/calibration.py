"""What both calibration tests share: parts of a corpus, the items tested, and their coverage.

The growth test: do intervals from a part of a corpus hold the value in the rest?

The split-half test: do two halves of a corpus agree as closely as their intervals claim?
"""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.typing import DataFrameGroupBy

from pmemb.corpus.corpus import Corpus
from pmemb.corpus.units import Units, choose_units
from pmemb.errors import (
    InputError,
    PmembWarning,
    require_between,
    require_choice,
    require_integer,
    warn,
)
from pmemb.inference.advi import fit_advi
from pmemb.inference.bootstrap import fit_bootstrap
from pmemb.inference.laplace import fit_laplace
from pmemb.inference.map import fit_map
from pmemb.inference.nuts import fit_nuts
from pmemb.model.counts.pairs import PairCounts
from pmemb.model.counts.windows import summing, words_by_document
from pmemb.parallel import track
from pmemb.queries import quantities as q
from pmemb.queries.fit import Fit
from pmemb.queries.lookup import Resolver
from pmemb.queries.quantities import Quantity
from pmemb.queries.queries import Pairs
from pmemb.sgns import SGNS, require_model

UNIT_COLUMN = "the test's unit"
MIN_COUNT = 5  # in each fit: what read_corpus would ask of a word there
FEWEST_WORDS = 20
COMMONEST = 300
LIST_LENGTH = 8  # as in most published word lists


class Strata:
    """Chooses items by what the fits have in common, never by how they differ.

    `own` holds the user's pairs, which then form the only stratum.
    """

    def __init__(self, units: Units, n_items: int, own: np.ndarray | None = None) -> None:
        self._counts, self._burstiness = units.corpus.word_counts, _burstiness(units)
        self._n_items, self._own = n_items, own

    def draw(self, fits: list[Fit], rng: np.random.Generator) -> dict[str, Quantity]:
        """Each stratum's items, of words that all `fits` have seen."""
        present = seen_by_all(fits)
        if self._own is not None:
            return {"given pairs": cosines(self._own[present[self._own].all(axis=1)])}
        words = np.flatnonzero(present)
        if len(words) < FEWEST_WORDS:
            raise InputError(
                f"Only {len(words)} words occur {MIN_COUNT} times in both halves. Bring more text."
            )
        by_count = words[np.argsort(-self._counts[words], kind="stable")]
        by_burstiness = words[np.argsort(-self._burstiness[words], kind="stable")]
        tenth, half = len(words) // 10, len(words) // 2

        def sample(pool: np.ndarray, size: int) -> np.ndarray:
            return np.array([rng.choice(pool, size, replace=False) for _ in range(self._n_items)])

        strata = {
            "frequent": cosines(sample(by_count[:tenth], 2)),
            "rare": cosines(sample(by_count[half:], 2)),
            "bursty": cosines(sample(by_burstiness[:tenth], 2)),
            "near neighbours": cosines(nearest(fits, rng.choice(words, self._n_items), present)),
        }
        if len(words) <= COMMONEST:  # random lists would then be much alike
            return strata
        n = LIST_LENGTH
        return strata | {
            f"{COMMONEST} commonest": cosines(sample(by_count[:COMMONEST], 2)),
            "association": Quantity(q.Association(n), sample(by_count[:half], 1 + 2 * n)),
            "WEAT": Quantity(
                q.WeatEffectSize(n, 2 * n, n),
                sample(by_count[:half], 4 * n),
                q.effect_size_scale(n, n),
            ),
        }


def part_of(units: Units, documents: np.ndarray) -> Corpus:
    """Some documents, with their units in `UNIT_COLUMN` for a bootstrap to resample by."""
    part = units.corpus.subset(documents)
    part.metadata[UNIT_COLUMN] = units.codes[documents]
    return part


def seen_by_all(fits: list[Fit]) -> np.ndarray:
    """Whether each word occurs often enough in every fit."""
    return np.min([fit.vocabulary.counts for fit in fits], axis=0) >= MIN_COUNT


def cosines(pairs: np.ndarray) -> Quantity:
    return Quantity(q.cosine, pairs, q.FISHER_Z)


def nearest(fits: list[Fit], words: np.ndarray, present: np.ndarray) -> np.ndarray:
    """Pair each word with the `present` core word that is nearest to it in all fits together."""
    core = len(fits[0].context_vectors)
    each = [fit.directions[words] @ fit.directions[:core].T for fit in fits]
    together = np.nan_to_num(np.sum(each, axis=0))
    together[(words[:, None] == np.arange(core)) | ~present[:core]] = -np.inf
    return np.column_stack([words, together.argmax(axis=1)])


def compare(fit: Fit, other: Fit, quantity: Quantity, prob: float) -> pd.DataFrame:
    """A row for each item: how the two fits' values differ.

    ``miss`` is how far zero lies from the centre of the difference, in half-widths of its interval.
    ``error`` is the difference of the estimates, and ``width`` that of `fit`'s own interval.
    """
    ours, theirs = fit.measure(quantity), other.measure(quantity)
    if "draws" not in ours:
        raise InputError('This method gives no intervals to check. Choose one such as "laplace".')
    draws, other_draws = (m["draws"].values.reshape(-1, len(quantity)) for m in (ours, theirs))
    other_draws = other_draws[np.arange(len(draws)) % len(other_draws)]
    ends, unbounded = [(1 - prob) / 2, (1 + prob) / 2], quantity.scale.forward
    lower, upper = np.quantile(unbounded(draws) - unbounded(other_draws), ends, axis=0)
    columns = {
        "miss": abs(upper + lower) / np.maximum(upper - lower, 1e-12),
        "error": (ours["estimate"] - theirs["estimate"]).values,
        "width": np.diff(np.quantile(draws, ends, axis=0), axis=0)[0],
    }
    return pd.DataFrame(columns).assign(held=columns["miss"] <= 1)


def _burstiness(units: Units) -> np.ndarray:
    """Pearson's chi-square for each word being spread over the units as their sizes are."""
    by_unit = summing(units.codes, np.ones(len(units.codes)), units.codes.max() + 1)
    counts = (by_unit @ words_by_document(units.corpus)).T
    totals, shares = counts.sum(axis=1), counts.sum(axis=0) / counts.sum()
    return counts.power(2) @ (1 / np.maximum(shares, 1e-12)) / np.maximum(totals, 1) - totals


def coverage_table(strata: DataFrameGroupBy, prob: float) -> pd.DataFrame:
    """The share of each stratum's items that ``held``, with its standard error between splits."""
    coverage, size = strata["held"].mean(), strata.size()
    between = strata.apply(lambda rows: rows.groupby("split")["held"].mean().sem())
    binomial = np.sqrt(coverage * (1 - coverage) / size)
    columns = {"coverage": coverage, "se": np.fmax(between, binomial), "nominal": prob}
    return pd.DataFrame(columns | {"pairs": size})


N_PARTS = 8  # one is tested, one chooses the near pairs, and six give the truth
BANDS = {"300+": (300, np.inf), "100-299": (100, 300), "50-99": (50, 100), "15-49": (15, 50)}


def growth_trial(
    model: SGNS,
    units: Units,
    fit_part: Callable[[Corpus], Fit],
    own_pairs: np.ndarray | None,
    n_pairs: int,
    prob: float,
    rng: np.random.Generator,
    progressbar: bool | None,
) -> tuple[pd.DataFrame, Fit]:
    """One random division of the units: a row for each pair, and the part's fit."""
    parts = _parts(units, rng)

    def default_model(chosen: np.ndarray) -> SGNS:
        return model.replace(data=part_of(units, chosen).with_fixed_words(), prior=None)

    fit = fit_part(part_of(units, parts == 0))
    truth = fit_bootstrap(
        default_model(parts > 1),
        unit=UNIT_COLUMN,
        seed=int(rng.integers(2**31)),
        progressbar=progressbar,
    )
    present = seen_by_all([fit, truth])
    if own_pairs is None:
        chooser = fit_map(default_model(parts == 1), progressbar=progressbar)
        strata = _strata(fit, chooser, present, n_pairs, rng)
    else:
        strata = {("given", "any"): own_pairs[present[own_pairs].all(axis=1)]}
    rows = [
        compare(fit, truth, cosines(pairs), prob).assign(kind=kind, occurrences=band)
        for (kind, band), pairs in strata.items()
        if len(pairs)
    ]
    if not rows:
        raise InputError(
            "No pair could be tested: the words are too rare in an eighth of this corpus. "
            "Bring more text, or test commoner words."
        )
    return pd.concat(rows), fit


def summarise_growth(trials: list[pd.DataFrame], prob: float) -> pd.DataFrame:
    """A row for each kind of pair and band of frequency."""
    tested = pd.concat(trials, keys=range(len(trials)), names=["split"]).reset_index(0).dropna()
    strata = tested.groupby(["kind", "occurrences"], sort=False)
    return coverage_table(strata, prob).assign(
        bias=strata["error"].mean(),
        rmse=strata["error"].apply(lambda errors: np.sqrt(np.mean(errors**2))),
        width=strata["width"].mean(),
    )


def _parts(units: Units, rng: np.random.Generator) -> np.ndarray:
    """Each document's part. Shuffled units are cut into runs of nearly equal length."""
    sizes = np.bincount(units.codes, np.diff(units.corpus.offsets))
    order = rng.permutation(len(sizes))
    middles = np.cumsum(sizes[order]) - sizes[order] / 2
    parts = np.empty(len(sizes), int)
    parts[order] = np.minimum(N_PARTS * middles / sizes.sum(), N_PARTS - 1)
    if np.bincount(parts.clip(max=2), minlength=3).min() < 2:
        raise InputError(
            f"The growth test needs two or more units in each eighth of the corpus, and there are "
            f"{len(sizes)} ({units.name}) in all. Choose a finer unit."
        )
    return parts[units.codes]


def _strata(
    fit: Fit, chooser: Fit, present: np.ndarray, n_pairs: int, rng: np.random.Generator
) -> dict[tuple[str, str], np.ndarray]:
    """Random pairs within each band; and words of each band with their nearest core word."""
    counts, choosable = fit.vocabulary.counts, present & seen_by_all([chooser])
    random, near = {}, {}
    for band, (low, high) in BANDS.items():
        words = np.flatnonzero(present & (low <= counts) & (counts < high))
        if len(words) < 2 or not choosable[words].any():
            continue
        random["random", band] = np.array([rng.choice(words, 2, False) for _ in range(n_pairs)])
        words = rng.permutation(words[choosable[words]])[:n_pairs]
        near["near", band] = nearest([chooser], words, choosable)
    return random | near


METHODS: dict[str, Callable[..., Fit]] = {
    "laplace": fit_laplace,
    "bootstrap": fit_bootstrap,
    "advi": fit_advi,
    "nuts": fit_nuts,
}


def check_calibration(
    model: SGNS,
    method: str | Callable[..., Fit],
    *,
    test: str = "halves",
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
    test : {"halves", "growth"}
        ``"growth"`` sees bias too. It fits an eighth of the units, and asks whether the intervals
        hold the value in six other eighths, fitted with the default prior and allowing for that
        fit's own noise. The last eighth chooses the near pairs.
    unit : str, optional
        As for `fit_bootstrap`. A unit is never split between the halves.
    prob : float
    splits : int
    n_pairs : int
        Pairs drawn for each stratum in each split, from words seen five times in both halves:
        ``frequent`` (the commonest tenth), ``rare`` (the rarer half), ``bursty`` (the tenth most
        unevenly spread over the units) and ``near neighbours`` (any word and its nearest core
        word). Given over 300 such words, there are also the ``300 commonest``, and
        ``association`` and ``WEAT`` (its effect size) on random lists of eight from the commoner
        half.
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
        ``width_factor``, by which the intervals would have to be widened to pass. The growth test
        has a row for ``random`` and for ``near`` pairs in each band of occurrences in the eighth,
        and in place of the last column the cosines' ``bias``, ``rmse`` and mean ``width``.
    """
    require_model(model)
    require_choice("test", test, ["halves", "growth"])
    require_between("prob", prob, 0, 1)
    splits = require_integer("splits", splits)
    n_pairs = require_integer("n_pairs", n_pairs, most=1_000_000)
    seed = require_integer("seed", seed, least=0)
    if isinstance(model.data, PairCounts):
        raise InputError("Pair counts have no documents to split. Give SGNS the corpus.")
    if not callable(method):
        require_choice("method", method, METHODS)
        method = METHODS[method]
    own = (
        None if pairs is None else Resolver(model.vocabulary, "raise", may_drop=False).pairs(pairs)
    )
    units = choose_units(model.data, unit or getattr(method, "keywords", {}).get("unit"))
    if getattr(method, "func", method) is fit_bootstrap:
        options["unit"] = UNIT_COLUMN
    strata, outcomes = Strata(units, n_pairs, own), []
    notes = dict.fromkeys(units.warnings)  # each once, in order

    def fit_part(corpus: Corpus, rng: np.random.Generator) -> Fit:
        seed = int(rng.integers(2**31))
        return method(model.on(corpus), seed=seed, progressbar=progressbar, **options)

    for split in track(range(splits), "Splits", splits, progressbar):
        rng = np.random.default_rng([seed, split])
        with warnings.catch_warnings(action="ignore", category=PmembWarning):
            if test == "growth":
                settings = own, n_pairs, prob, rng, progressbar
                trial, fit = growth_trial(model, units, partial(fit_part, rng=rng), *settings)
                fits, part = [fit], "an eighth"
                outcomes.append(trial)
            else:
                fits, part = [fit_part(half, rng) for half in _halves(units, rng)], "a half"
                for name, chosen in strata.draw(fits, rng).items():
                    if len(chosen):
                        outcome = compare(fits[0], fits[1], chosen, prob)
                        outcomes.append(outcome.assign(stratum=name, split=split))
        notes |= dict.fromkeys(f"In {part}: {w}" for f in fits for w in f.diagnostics["warnings"])
    for note in list(notes)[:5]:
        warn(note)
    summary = (summarise_growth if test == "growth" else _summarise)(outcomes, prob)
    fitted = fits[0].settings()
    summary.attrs = {name: fitted[name] for name in ("dim", "window", "prior", "version")} | {
        "seed": seed,
        "test": test,
        "method": fits[0].diagnostics["method"],
        "unit": units.name,
        "warnings": list(notes),
    }
    return summary


def _halves(units: Units, rng: np.random.Generator) -> tuple[Corpus, Corpus]:
    """Halves of nearly equal length, since length alone moves cosines.

    Units are paired off by size, and each pair is dealt out at random.
    """
    sizes = np.bincount(units.codes, np.diff(units.corpus.offsets))
    ranks = np.argsort(np.lexsort([rng.random(len(sizes)), -sizes]))
    first = (ranks + rng.integers(2, size=len(sizes))[ranks // 2])[units.codes] % 2 == 0
    return part_of(units, first), part_of(units, ~first)


def _summarise(outcomes: list[pd.DataFrame], prob: float) -> pd.DataFrame:
    tested = pd.concat(outcomes).dropna() if outcomes else pd.DataFrame()
    if tested.empty:
        raise InputError(
            f"No pair could be tested: each word needs {MIN_COUNT} occurrences in both halves."
        )
    strata = tested.groupby("stratum", sort=False)
    return coverage_table(strata, prob).assign(width_factor=strata["miss"].quantile(prob))
