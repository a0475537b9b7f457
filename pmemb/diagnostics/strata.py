"""What both calibration tests share: parts of a corpus, the items tested, and their coverage."""

import numpy as np
import pandas as pd
from pandas.api.typing import DataFrameGroupBy

from pmemb.corpus.corpus import Corpus
from pmemb.corpus.units import Units
from pmemb.errors import InputError
from pmemb.model.counts.windows import summing, words_by_document
from pmemb.queries import quantities as q
from pmemb.queries.fit import Fit
from pmemb.queries.quantities import Quantity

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
