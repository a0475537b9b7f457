"""Intervals of levels, bands and drift, over independent corpora from one source."""

import numpy as np
import pandas as pd
import pytest

import pmemb

N_CORPORA, N_DOCUMENTS, YEARS = 10, 60, [1, 10, 18]
CHANGING = [f"t{topic}w{rank}" for topic in range(5) for rank in (1, 3)]
STEADY = [f"t{topic}w{rank}" for topic in range(5) for rank in (2, 4, 5)]
PAIRS = [(word, f"t{(int(word[1]) + step) % 5}w0") for word in CHANGING + STEADY for step in (1, 2)]


def corpus(rng):
    """Each of `CHANGING` strays ever more often into the next topic. Documents have habits."""
    years, shares, texts = np.arange(N_DOCUMENTS) // 3, 1 / np.arange(1, 9), []
    for year in years:
        topics = np.repeat(rng.integers(5, size=50), 12)
        ranks = rng.choice(8, len(topics), p=shares / shares.sum())
        chances = rng.beta(0.5, 4, (5, 8)) + np.isin(range(8), [1, 3]) * year / 50
        topics -= rng.random(len(topics)) < chances[topics, ranks]
        texts.append(" ".join(f"t{topic % 5}w{rank}" for topic, rank in zip(topics, ranks)))
    return pmemb.read_corpus(pd.DataFrame({"text": texts, "year": years, "late": years >= 14}))


@pytest.fixture(scope="module")
def models():
    rng = np.random.default_rng(0)
    return [pmemb.SGNS(corpus(rng), 5, subsample=0) for _ in range(N_CORPORA)]


@pytest.fixture(scope="module")
def regressions(models):
    return [pmemb.fit_regression(model, "smooth(year, k=5)") for model in models]


def coverage(results):
    """How often an interval holds the other corpora's mean, allowing for that mean's own error."""
    tables = [pmemb.table(result) for result in results]
    estimate, lower, upper = (
        np.array([t[c] for t in tables]) for c in ("estimate", "lower", "upper")
    )
    others = (estimate.sum(axis=0) - estimate) / (N_CORPORA - 1)
    truth = estimate + (others - estimate) * np.sqrt(1 - 1 / N_CORPORA)
    return np.mean((lower <= truth) & (truth <= upper))


def test_group_levels_are_covered(models):
    assert 0.85 < coverage(pmemb.fit_groups(m, "late").similarity(PAIRS) for m in models) < 0.96


def test_bands_are_covered(regressions):
    assert 0.85 < coverage(r.at(year=YEARS).similarity(PAIRS) for r in regressions) < 0.96


def test_drift_is_covered_and_is_zero_where_nothing_changed(regressions):
    def drifts(words):
        return [r.drift(words, along="year", since=1, at=YEARS[1:]) for r in regressions]

    assert 0.8 < coverage(drifts(CHANGING)) < 0.97
    changing, steady = (pd.concat(map(pmemb.table, drifts(words))) for words in (CHANGING, STEADY))
    assert (changing["lower"].loc[18] > 0).mean() > 0.5 and (steady["lower"] > 0).mean() < 0.05
    assert steady["estimate"].mean() < steady["null_mean"].mean()
