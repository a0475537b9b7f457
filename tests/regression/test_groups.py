import pickle

import numpy as np
import pandas as pd
import pytest

import pmemb

PAIRS = [("t0w2", "t1w2"), ("t2w0", "t3w0")]


@pytest.fixture(scope="module")
def planted_model(speeches):
    """On the left, t0w2 and t1w2 trade places half the time, and t4w9 is never said."""
    rng, swap = np.random.default_rng(1), {"t0w2": "t1w2", "t1w2": "t0w2"}

    def edit(text):
        words = (word for word in text.split() if word != "t4w9")
        return " ".join(swap.get(word, word) if rng.random() < 0.5 else word for word in words)

    texts = speeches.text.mask(speeches.party == "left", speeches.text.map(edit))
    corpus = pmemb.read_corpus(speeches.assign(text=texts))
    return pmemb.SGNS(corpus, 5, core=60, subsample=0)


@pytest.fixture(scope="module")
def planted(planted_model):
    return pmemb.fit_groups(planted_model, "party")


def test_a_planted_change_is_found_with_the_right_sign(planted):
    contrast = planted.contrast("left", "right")
    table = pmemb.table(contrast.similarity(PAIRS))
    assert table["lower"].iloc[0] > 0 and table["p_positive"].iloc[0] == 1
    assert table["estimate"].iloc[0] > 5 * abs(table["estimate"].iloc[1])
    ranking = contrast.differences()
    assert set(ranking.index[:2]) == set(PAIRS[0]) and (ranking["q"][:2] < 0.1).all()
    assert all(word.startswith("t1") for word in ranking.loc["t0w2", "nearer_a"])
    assert contrast.neighbors("t0w2", k=3)["p_positive"].isin([0, 1]).all()
    backwards = pmemb.table(planted.contrast({"left": -2, "right": 2}).similarity(PAIRS))
    np.testing.assert_allclose(backwards["estimate"], -2 * table["estimate"])


def test_like_halves_average_to_the_shared_fit_and_carry_their_counts(topics, text_model, text_fit):
    groups = pmemb.fit_groups(text_model, np.arange(120) % 2)
    both = groups.similarity(PAIRS)["estimate"]["similarity"].mean("group")
    np.testing.assert_allclose(
        both, text_fit.similarity(PAIRS)["estimate"]["similarity"], atol=0.03
    )
    counts = groups.similarity(PAIRS)["constant_data"]["count_first"].sel(group=1).values
    odd = topics.subset(np.arange(1, 120, 2)).lookup([first for first, _ in PAIRS])
    np.testing.assert_array_equal(counts, odd["count"])


@pytest.mark.parametrize("share", [0.5, 0.1])
def test_random_labels_exclude_zero_a_tenth_of_the_time(text_model, share):
    rng, excluded = np.random.default_rng(0), []
    for seed in range(4):
        labels = rng.permutation(120) < 120 * share
        contrast = pmemb.fit_groups(text_model, labels, seed=seed).contrast(True, False)
        pairs = [rng.choice(text_model.words, 2, replace=False) for _ in range(150)]
        table = pmemb.table(contrast.similarity(pairs)).dropna()
        excluded += list((table["lower"] > 0) | (table["upper"] < 0))
    assert 0.05 < np.mean(excluded) < 0.15


@pytest.mark.parametrize("a, b", [(0, 1), (1, 0), (2, 0), (1, 2)])
def test_a_contrast_leaves_the_other_groups_out(topics, text_model, a, b):
    ranking = pmemb.fit_groups(text_model, "era").contrast(a, b).differences(["t0w2"])
    for side, era in zip("ab", (a, b)):
        own = topics.subset(topics.metadata["era"] == era).lookup(["t0w2"])
        assert ranking[f"count_{side}"].item() == own["count"].item()


def test_the_seed_hardly_moves_a_contrast(text_model):
    fits = (pmemb.fit_groups(text_model, np.arange(120) < 12, seed=seed) for seed in range(3))
    tables = [pmemb.table(each.contrast(True, False).similarity(PAIRS)) for each in fits]
    estimates = np.array([table["estimate"] for table in tables])
    assert (np.ptp(estimates, axis=0) < 0.02 * tables[0]["se"]).all()


def test_a_thin_cell_is_masked_and_the_others_answer(planted):
    table = pmemb.table(planted.similarity([("t4w9", "t4w0"), PAIRS[1]]))
    assert table["estimate"].isna().tolist() == [True, False, False, False]
    assert "'t4w9' has 0 uses" in table["masked"].iloc[0]
    alone = pmemb.table(planted.similarity(PAIRS[1:]))
    np.testing.assert_allclose(table["se"].iloc[[1, 3]], alone["se"], rtol=0.1)
    contrast = planted.contrast("left", "right")
    assert "in 'left'" in pmemb.table(contrast.similarity([("t4w9", "t4w0")]))["masked"].item()
    assert contrast.differences(["t4w9", "t0w2"])["p"].isna().tolist() == [False, True]
    assert list(planted.neighbors("t4w9").attrs["masked"]) == ["left"]


@pytest.mark.parametrize("contrasted", [False, True])
def test_every_query_works_over_groups(planted, contrasted):
    source = planted.contrast("left", "right") if contrasted else planted
    x, y, a, b = (["t0w0", "t0w1"], ["t1w0", "t1w1"], ["t0w3"], ["t1w3"])
    results = [
        source.distance(PAIRS),
        source.cooccurrence(PAIRS),
        source.association(x, a, b),
        source.projection(x, (a, b)),
        source.weat(x, y, a, b),
        source.quantity(lambda v: np.linalg.norm(v, axis=-1).sum(axis=-1), x),
    ]
    for table in map(pmemb.table, results):
        assert ("group" in table.index.names) != contrasted
        assert ((table["lower"] <= table["estimate"]) & (table["estimate"] <= table["upper"])).all()
    assert len(source.neighbors("t0w0", k=3)) == (3 if contrasted else 6)


def test_labels_keep_their_order_and_their_text_through_a_file(text_model, tmp_path):
    order = ["=zebra", "$5 to $9", "альфа\x00"]
    labels = pd.Categorical([None, *(order * 40)[1:]], order, ordered=True)
    with pytest.warns(pmemb.PmembWarning, match="Dropped 1 of 120"):
        groups = pmemb.fit_groups(text_model, labels)
    groups.save(tmp_path / "groups.nc")
    result = pmemb.load(tmp_path / "groups.nc").similarity(PAIRS)
    assert list(result["estimate"]["group"].values) == order
    assert result.identical(groups.similarity(PAIRS))


def test_groups_and_contrasts_pickle_after_a_query(planted):
    for source in (planted, planted.contrast("left", "right")):
        result = source.similarity(PAIRS)
        assert pickle.loads(pickle.dumps(source)).similarity(PAIRS).identical(result)


def test_crossed_columns(text_model):
    groups = pmemb.fit_groups(text_model, ["era", "party"], unit="author")
    assert groups.labels[:3] == ["0 / left", "0 / right", "1 / left"]
    weights = {(0, "left"): 1, (0, "right"): -1, (2, "left"): -1, "2 / right": 1}
    contrasts = [weights], [(0, "left"), (0, "right")], [(2, "left"), (2, "right")]
    both, *each = (pmemb.table(groups.contrast(*c).similarity(PAIRS))["se"] for c in contrasts)
    np.testing.assert_allclose(both, np.hypot(*each), rtol=0.3)  # the eras are independent


def test_units_that_span_groups_keep_a_planted_change(planted, planted_model):
    plain = pmemb.table(planted.contrast("left", "right").similarity(PAIRS[:1])).iloc[0]
    era = planted_model.data.metadata["era"]  # each author is in one party, and in every era
    crossed = pmemb.fit_groups(planted_model, [era, "party"], unit="author")
    weights = {(e, party): w / 3 for e in range(3) for party, w in [("left", 1), ("right", -1)]}
    found = pmemb.table(crossed.contrast(weights).similarity(PAIRS[:1])).iloc[0]
    assert found["estimate"] == pytest.approx(plain["estimate"], abs=0.06) and found["lower"] > 0


def test_a_context_that_a_group_lacks_is_masked(speeches):
    texts = speeches.text.mask(speeches.party == "left", speeches.text.str.replace("t4w0", ""))
    model = pmemb.SGNS(pmemb.read_corpus(speeches.assign(text=texts)), 2, subsample=0)
    groups, pair = pmemb.fit_groups(model, "party", moving="all"), ("t4w1", "t4w0")
    assert pmemb.table(groups.cooccurrence(pair))["upper"].isna().tolist() == [True, False]
    row = pmemb.table(groups.contrast("left", "right").cooccurrence(pair)).iloc[0]
    assert np.isnan(row["estimate"]) and "'t4w0' has 0 uses" in row["masked"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda groups, model: groups.contrast("left", "centre"), "no group 'centre'"),
        (lambda groups, model: groups.contrast("left", "left"), "different groups"),
        (lambda groups, model: groups.contrast({"left": 1, "right": 1}), "sum to zero"),
        (lambda groups, model: groups.contrast("left", "right").neighbors("t4w9"), "0 uses"),
        (lambda groups, model: pmemb.fit_groups(model, "parti"), "'party'"),
        (lambda groups, model: pmemb.fit_groups(model, model.data.metadata.era[::-1]), "reordered"),
        (lambda groups, model: pmemb.fit_groups(model, ["a"] * 120), "two values"),
    ],
)
def test_bad_groups_are_refused(planted, text_model, call, message):
    with pytest.raises(pmemb.PmembError, match=message):
        call(planted, text_model)


def test_random_labels_seldom_give_any_discovery(text_model):
    # With no true difference, the false-discovery rate is the chance of any discovery at all.
    rng = np.random.default_rng(0)
    rankings = [
        pmemb.fit_groups(text_model, rng.permutation(120) % 2).contrast(0, 1).differences()
        for _ in range(12)
    ]
    assert sum((ranking["q"] < 0.1).any() for ranking in rankings) <= 3
    assert 0.06 < np.mean([ranking["p"] < 0.1 for ranking in rankings]) < 0.14


def test_many_groups_give_the_same_answers_in_sparse_form(text_model, monkeypatch):
    tables = []
    for wide in (10**6, 0):
        monkeypatch.setattr("pmemb.regression.leastsquares.WIDE", wide)
        groups = pmemb.fit_groups(text_model, np.arange(120) % 40, unit=False)
        assert isinstance(groups.estimator._stored_matrix, np.ndarray) == bool(wide)
        asked = groups, groups.contrast(0, 1)
        tables.append([pmemb.table(each.similarity([("t0w0", "t1w0")])) for each in asked])
    for dense, stored in zip(*tables):
        columns = ["estimate", "lower", "upper"]
        np.testing.assert_allclose(stored[columns], dense[columns], atol=1e-4)
