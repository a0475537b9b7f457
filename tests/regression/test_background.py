"""A word is compared net of what is common in its group at all."""

import numpy as np
import pytest
from scipy import special

import pmemb


@pytest.fixture(scope="module")
def sprinkled(speeches):
    """On the left, three fillers make up an eighth of the text, and t0w2 replaces t1w2."""
    rng = np.random.default_rng(0)

    def edit(text):
        words = np.array(text.replace("t1w2", "t0w2").split(), object)
        places = rng.integers(len(words), size=len(words) // 7)
        return " ".join(np.insert(words, places, rng.choice(["um", "er", "ah"], len(places))))

    texts = speeches.text.mask(speeches.party == "left", speeches.text.map(edit))
    return pmemb.SGNS(pmemb.read_corpus(speeches.assign(text=texts)), 20, subsample=0)


def test_fillers_in_one_group_change_no_other_word(sprinkled):
    own, pooled = (
        pmemb.fit_groups(sprinkled, "party", background=name)
        .contrast("left", "right")
        .differences()
        for name in ("own", "pooled")
    )
    assert own.index[0] == "t0w2" and own["q"].iloc[0] < 0.001
    # The words of those two topics have gained or lost a neighbour.
    own, pooled = (ranking["q"].filter(regex="t[234]") for ranking in (own, pooled))
    assert (own < 0.1).mean() < 0.1 and (pooled < 0.1).mean() > 0.5


@pytest.mark.parametrize("background", ["own", "pooled"])
def test_a_level_is_the_newton_step_from_its_groups_counts(sprinkled, background):
    corpus, fit, word = sprinkled.data, pmemb.fit_map(sprinkled), sprinkled.words.index("t0w2")
    groups = pmemb.fit_groups(sprinkled, "party", background=background)
    rho, alpha, whole = fit.vectors[word].astype(float), fit.context_vectors, sprinkled.counts
    chance, positive = special.expit(alpha @ rho), whole.positive.toarray()
    trials = (positive + whole.negative.toarray())[word]
    hessian = alpha.T * trials * chance * (1 - chance) @ alpha

    shares, mean_scores = [], []
    for party in ("left", "right"):
        part = corpus.subset(corpus.metadata["party"] == party)
        pairs = pmemb.count_pairs(part, subsample=0).positive.toarray()
        shares.append(pairs[word].sum() / positive[word].sum())
        mean_scores.append(pairs[word] * (1 - chance) @ alpha / shares[-1])
    # Along the background the prior is flat, and the move is then dropped.
    b = groups.estimator.background
    across = np.eye(20) - b.T @ b
    steps = [
        np.linalg.solve(hessian + across / 0.4**2 / share, score - np.dot(shares, mean_scores))
        for share, score in zip(shares, mean_scores)
    ]
    assert len(b) == (background == "own")
    found = groups.vectors_of(np.array([word]))
    np.testing.assert_allclose(found[:, 0] - rho, steps @ across, atol=2e-3)


def test_a_few_changed_words_are_no_background(speeches):
    texts = speeches.text.mask(speeches.party == "left", speeches.text.str.replace("t1w5", "t0w5"))
    model = pmemb.SGNS(pmemb.read_corpus(speeches.assign(text=texts)), 5, subsample=0)
    assert not len(pmemb.fit_groups(model, "party").estimator.background)


def test_each_term_has_its_own_background_which_a_file_keeps(sprinkled, tmp_path):
    pmemb.fit_regression(sprinkled, "party + smooth(author, k=4)").save(tmp_path / "a.nc")
    regression = pmemb.load(tmp_path / "a.nc")
    ranking = regression.contrast({"party": "left"}, {"party": "right"}).differences()
    assert ranking.index[0] == "t0w2" and (ranking["q"].filter(regex="t[234]") < 0.1).mean() < 0.15


def test_an_unknown_background_is_refused(sprinkled):
    with pytest.raises(pmemb.PmembError, match="pooled"):
        pmemb.fit_groups(sprinkled, "party", background="shared")
