"""The power of the cosine, which the documents choose."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import pmemb
from pmemb.scoring import weights as power

POLES = ["t0w0", "t0w1", "t0w2"], ["t1w0", "t1w3"]


def test_the_split_half_correlation_is_that_of_random_splits():
    rng = np.random.default_rng(0)
    shares, weights = rng.dirichlet(np.ones(6), 300), rng.normal(size=6)
    counts, signs = (
        rng.multinomial(2 * rng.integers(1, 6, 300), shares),
        np.eye(6)[0] - np.eye(6)[1],
    )
    pairs = []
    for row in counts:
        halves = rng.multivariate_hypergeometric(row, row.sum() // 2, size=400)
        pairs.append(np.array([halves @ weights, (row - halves) @ signs]) / row.sum())
    exact = power.split_half_correlation(sparse.csr_array(counts), signs, weights)
    assert exact == pytest.approx(np.corrcoef(np.hstack(pairs))[0, 1], abs=0.01)


@pytest.mark.parametrize(("follows", "expected"), [(True, 1), (False, 4)])
def test_a_low_power_is_chosen_only_if_near_words_go_with_the_seeds(follows, expected):
    rng = np.random.default_rng(0)
    theme, other = rng.random((2, 500))
    counts = rng.poisson(np.column_stack([4 * theme, 20 * (theme if follows else other)]))
    counts = sparse.csr_array(np.column_stack([counts, 100 - counts.sum(axis=1)]))
    found = power.choose_power(
        counts, np.array([1, 0, 0]), np.array([1, 0.5, 0]).__pow__, pytest.fail
    )
    assert found[0] == expected


def test_the_power_is_stated_and_can_be_fixed(fit, unseen, tmp_path):
    chosen = pmemb.score_documents(fit, unseen, POLES)
    fixed = pmemb.score_documents(fit, unseen, POLES, power=chosen.power)
    pd.testing.assert_frame_equal(chosen.documents(), fixed.documents())
    pmemb.report({"a": chosen.mean("party")}, tmp_path / "r.html")
    assert f"The power is {chosen.power:g}: chosen" in (tmp_path / "r.html").read_text("utf-8")
    with pytest.warns(pmemb.PmembWarning, match="power is 4.*too few.*same power="):
        assert "too few" in repr(pmemb.score_documents(fit, unseen.subset(slice(9)), POLES))
    seedless = [[w for w in words if w not in POLES[0]] for words in unseen.documents()]
    assert pmemb.score_documents(fit, pmemb.read_corpus(seedless), POLES[0]).power == 1
    for wrong in (0.5, "2", np.nan, True):
        with pytest.raises(pmemb.PmembError, match="power must be"):
            pmemb.score_documents(fit, unseen, POLES, power=wrong)
