"""Documents' scores and their errors, against plain loops and closed forms."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import pmemb
from pmemb.queries.directions import normalize
from pmemb.queries.quantities import Quantity
from pmemb.scoring.weights import Concept, Nearness

POLES = ["t0w0", "t0w1", "t0w2"], ["t1w0", "t1w3"]


def plain_weights(fit):
    units = normalize(fit.vectors)
    centred = dict(zip(fit.words, normalize(units - units.mean(axis=0))))
    shares = dict(zip(fit.words, fit.vocabulary.counts / fit.vocabulary.counts.sum()))
    shares |= dict.fromkeys(POLES[0] + POLES[1], 0)

    def nearness(word, seeds):
        return np.mean([max(centred[word] @ centred[seed], 0) ** 4 for seed in seeds])

    return {
        word: 1 / (0.001 + share) * (nearness(word, POLES[0]) - nearness(word, POLES[1]))
        for word, share in shares.items()
    }


def test_a_score_is_the_mean_weight_of_its_tokens(fit, unseen, scores):
    weights, table = plain_weights(fit), scores.documents()
    tokens = np.array([[weights[word] for word in document] for document in unseen.documents()])
    np.testing.assert_allclose(table["estimate"], tokens.mean(axis=1), atol=1e-4)
    at_large = np.repeat([weights[word] for word in fit.words], fit.vocabulary.counts)
    imaginary = np.array([[1], [(stats.kurtosis(at_large, fisher=False) - 1) / 2]])
    variances = (100 * tokens.var(axis=1) + imaginary * at_large.var()) / (99 + imaginary)
    np.testing.assert_allclose(table["se_tokens"], np.sqrt(variances.max(axis=0) / 100), rtol=1e-4)
    draws = scores.draws()
    np.testing.assert_allclose(draws.std(["chain", "draw"]), table["se"], rtol=0.1)
    shared = scores.draws(tokens=False).values[0]
    np.testing.assert_allclose(shared.std(axis=0, ddof=1), table["se_vectors"], rtol=1e-3)


@given(st.lists(st.lists(st.sampled_from(["t0w5", "t1w0", "t3w9", "other"]), min_size=1)))
@pytest.mark.filterwarnings("ignore:.*copies")
def test_a_documents_score_does_not_depend_on_the_others(fit, documents):
    corpus = pmemb.read_corpus([["t0w5", "other", "t1w0"], *documents, ["other"]], min_count=1)
    with pytest.warns(pmemb.PmembWarning, match="no word that the fit knows"):
        table = pmemb.score_documents(fit, corpus, POLES, power=4, min_known=0).documents()
    weights = plain_weights(fit)
    assert table["estimate"][0] == pytest.approx((weights["t0w5"] + weights["t1w0"]) / 2)
    assert (
        len(table) == len(documents) + 2 and table.iloc[-1].drop(["tokens", "known"]).isna().all()
    )
    assert table["known"][0] == 2 / 3


@pytest.mark.parametrize(("n_seeds", "exponent"), [(2, 4), (5, 1), (5, 1.5)])
def test_the_gradient_matches_finite_differences(n_seeds, exponent):
    vectors = np.random.default_rng(0).normal(0.3, 1, (4, 1 + n_seeds, 5))
    nearness = Nearness(2, power=exponent)
    quantity = Quantity(nearness, np.zeros((4, 1 + n_seeds), int))
    opaque = replace(quantity, function=lambda v: nearness(v))
    np.testing.assert_allclose(quantity.gradient(vectors), opaque.gradient(vectors), atol=1e-6)


def test_other_methods_and_a_saved_fit(text_model, text_fit, fit, unseen, scores, tmp_path):
    fit.save(tmp_path / "fit.nc")
    again = pmemb.score_documents(pmemb.load(tmp_path / "fit.nc"), unseen, POLES, power=4)
    pd.testing.assert_frame_equal(again.documents(), scores.documents())
    laplace = pmemb.score_documents(text_fit, unseen, POLES, power=4).documents()
    assert 0.5 < (laplace["se_vectors"] / scores.documents()["se_vectors"]).median() < 3
    with pytest.warns(pmemb.PmembWarning, match="leave out that of the vectors"):
        point = pmemb.score_documents(pmemb.fit_map(text_model), unseen, POLES)
    table = point.documents()
    assert table["se_vectors"].isna().all() and table["se"].equals(table["se_tokens"])
    assert pmemb.table(point.regress("party"))["se"].gt(0).all()


def test_reliability_is_the_agreement_of_two_halves(fit, unseen, scores):
    halves = [
        pmemb.score_documents(fit, pmemb.read_corpus(half), POLES, power=4)
        for half in ([d[i::2] for d in unseen.documents()] for i in (0, 1))
    ]
    r = np.corrcoef(*(half.documents()["estimate"] for half in halves))[0, 1]
    assert scores.reliability == pytest.approx(2 * r / (1 + r), abs=0.05)  # Spearman and Brown
    shuffled = np.random.default_rng(0).permutation(np.ravel(list(unseen.documents())))
    noise = pmemb.read_corpus(shuffled.reshape(240, -1).tolist())
    assert pmemb.score_documents(fit, noise, POLES).reliability < 0.2


def test_words_and_passages_show_what_carries_the_score(scores):
    assert set(scores.words(5).index) == {*POLES[0], *POLES[1]}
    assert scores.words(80)["share"].sum() == pytest.approx(1)
    passages = scores.passages(3, width=20)
    balance = passages["text"].str.count("t0") - passages["text"].str.count("t1")
    assert list(np.sign(balance)) == [1, 1, 1, -1, -1, -1]


@pytest.mark.parametrize(
    ("concept", "cause"),
    [
        ((["t0w0"], []), "second pole"),
        ((["t0w0", "t2w0"], ["T2w0"]), r"Both poles hold \['t2w0'\]"),
        ([["t0w0"], ["t1w0"], ["t2w0"]], "one word list or two"),
        (["t0w0", "nowhere"], "nowhere"),
    ],
)
def test_a_bad_concept_is_refused(fit, unseen, concept, cause):
    with pytest.raises(pmemb.PmembError, match=cause):
        pmemb.score_documents(fit, unseen, concept)


@pytest.mark.parametrize("text", [["t2w0"], ["t0w0"] * 3, ["t3w1", "t1w0"]])
def test_a_short_document_has_the_same_error_alone_as_among_others(fit, unseen, text):
    alone, among = (
        pmemb.score_documents(fit, pmemb.read_corpus([text, *others], min_count=1), POLES, power=4)
        for others in ([], unseen.documents())
    )
    weights = [plain_weights(fit)[word] for word in fit.words]
    of_a_token = np.repeat(weights, fit.vocabulary.counts).std()
    se = alone.documents()["se_tokens"][0]
    assert se == pytest.approx(among.documents()["se_tokens"][0])
    assert se > 0.7 * of_a_token / len(text) ** 0.5


def test_too_many_draws_are_refused(fit, unseen, monkeypatch):
    monkeypatch.setenv("PMEMB_MEMORY", "0.2")
    huge = replace(fit, approximation=replace(fit.approximation, n_draws=10**6))
    with pytest.raises(pmemb.PmembError, match="1,000,000 draws of 80 words.*draws=1000"):
        pmemb.score_documents(huge, unseen, POLES)


def test_pretrained_vectors_give_half_of_each_cosine(text_model, unseen):
    rng = np.random.default_rng(0)
    prior = pmemb.priors.Pretrained({w: rng.normal(size=5) for w in text_model.words}, 0.4)
    fit = pmemb.fit_laplace(text_model.replace(prior=prior))
    scores = pmemb.score_documents(fit, unseen, POLES[0][:2], power=2)
    units, seeds = normalize(fit.vectors), fit.vocabulary.indices(POLES[0][:2])
    own, outside = normalize(units - units.mean(axis=0)), normalize(fit.description.prior.outside)
    nearness = (((own @ own[seeds].T + outside @ outside[seeds].T) / 2).clip(0) ** 2).mean(axis=1)
    shares = fit.vocabulary.counts / fit.vocabulary.counts.sum()
    shares[seeds] = 0
    found = scores.words(80)["weight"][fit.words]
    np.testing.assert_allclose(found, nearness / (0.001 + shares), rtol=1e-3, atol=1e-4)
    assert "pretrained" in repr(scores)
    trend, rows = Concept(fit, [seeds])._trend, np.array([[7, *seeds], [60, *seeds]])
    quantity = Quantity(Nearness(2, power=2), rows, trend=trend)
    vectors = quantity.gather(fit.vectors, fit.context_vectors)
    opaque = replace(quantity, function=lambda v: quantity.function(v))
    np.testing.assert_allclose(quantity.gradient(vectors), opaque.gradient(vectors), atol=1e-6)


def test_poles_that_do_not_hold_together_are_told(fit, unseen, scores):
    assert (scores.seeds()["margin"] > 0).all()
    mixed = ["t0w0", "t1w0", "t2w0", "t3w0"], ["t0w1", "t0w2", "t1w1", "t1w2", "t2w1", "t2w2"]
    with pytest.warns(pmemb.PmembWarning, match="poles do not hold together"):
        assert pmemb.score_documents(fit, unseen, mixed).seeds()["margin"].lt(0).sum() > 2


def test_a_passage_has_its_date_and_nothing_personal(unseen, scores):
    passages = scores.passages(2)
    assert list(passages) == ["direction", "score", "year", "text"]
    assert list(passages["year"]) == list(unseen.metadata["year"][passages.index])
    assert list(scores.passages(2, label="party")) == ["direction", "score", "party", "text"]
    table = pd.DataFrame({"text": ["a b", "b c"], "dob": ["1961-08-04", "1946-06-14"]})
    born = pmemb.count_words(pmemb.read_corpus(table, min_count=1), ["a"])
    assert "dob" not in born.passages()
