"""Predictive checks, LOO and a few words' PyMC model, on text."""

import pickle

import arviz as az
import numpy as np
import pymc as pm
import pytensor
import pytest
from scipy import special, stats

import pmemb
from pmemb.model.counts.cells import RankOne

WORDS = ["t0w0", "t1w3", "t4w15"]  # the last is outside the core


@pytest.fixture(scope="module")
def tree(text_fit):
    return text_fit.to_datatree(WORDS, predictive=True)


def counts_by_hand(document, word, model):
    """The positives and negatives that a word's windows add, without subsampling."""
    positive = np.zeros(len(model.words))
    for centre in np.flatnonzero(np.array(document) == word):
        for other in range(max(centre - 5, 0), min(centre + 6, len(document))):
            if other != centre:
                positive[model.words.index(document[other])] += (6 - abs(other - centre)) / 5
    noise = model.vocabulary.counts**0.75
    return positive[: model.core], (5 * positive.sum() * noise / noise.sum())[: model.core]


def test_an_observation_is_a_word_in_a_document(tree, text_fit, text_model, topics):
    documents = list(topics.documents())
    assert tree["observed_data"].sizes["observation"] == topics.lookup(WORDS)["documents"].sum()
    for index in (0, 150, -1):
        one = tree.isel(observation=index)
        word, text = one["observed_data"]["word"].item(), one["observed_data"]["document"].item()
        positive, negative = counts_by_hand(documents[text], word, text_model)
        assert one["observed_data"]["pairs"] == np.count_nonzero(positive)
        p = text_fit.cooccurrence([(word, v) for v in text_fit.contexts])["estimate"]
        p = p["cooccurrence"].values
        expected = positive @ np.log(p) + negative @ np.log1p(-p)
        assert one["log_likelihood"]["pairs"].mean() == pytest.approx(expected, rel=1e-2)


def test_the_order_of_the_words_does_not_move_an_observation(tree, text_fit):
    other = text_fit.to_datatree(WORDS[::-1], predictive=True)
    for group in "observed_data", "log_likelihood", "posterior_predictive":
        assert other[group].to_dataset().equals(tree[group].to_dataset())


def test_loo_agrees_with_a_refit(tree, text_model, topics):
    draws = tree["log_likelihood"]["pairs"].isel(chain=0)
    index = int(draws.var("draw").argmax("observation"))  # the most influential
    word, text = draws["word"].values[index], draws["document"].values[index]
    positive, negative = counts_by_hand(list(topics.documents())[text], word, text_model)
    counts, row = text_model.counts, text_model.words.index(word)
    kept, totals = counts.positive.tolil(), counts.negative.rows.copy()
    kept[[row]] = (kept[[row]].toarray() - positive).clip(0)
    totals[row] -= negative[0] / counts.negative.columns[0]
    rest = pmemb.PairCounts(
        kept.tocsr(), RankOne(totals, counts.negative.columns), counts.vocabulary
    )
    refit = pmemb.fit_laplace(pmemb.SGNS(rest, 5, core=50))
    p = refit.cooccurrence([(word, v) for v in refit.contexts])["posterior"]["cooccurrence"][0]
    exact = special.logsumexp(np.log(p.values) @ positive + np.log1p(-p.values) @ negative, b=1e-3)
    in_sample = special.logsumexp(draws[:, index], b=1e-3)
    loo = az.loo(tree, pointwise=True).elpd_i[index]
    assert abs(loo - exact) < 0.3 * (in_sample - exact)


@pytest.mark.parametrize("n_topics, misfits", [(1, False), (6, True)])
def test_the_check_fails_only_where_documents_have_words_of_their_own(n_topics, misfits):
    rng = np.random.default_rng(0)
    shares = rng.dirichlet(np.ones(150), n_topics)
    texts = [
        " ".join(f"w{w}" for w in rng.choice(150, 600, p=shares[d % n_topics])) for d in range(90)
    ]
    fit = pmemb.fit_laplace(pmemb.SGNS(pmemb.read_corpus(texts), 1), draws=200)
    tree = fit.to_datatree(fit.words[:40:8], predictive=True)
    replicated = tree["posterior_predictive"]["pairs"].sum("observation")
    z = (tree["observed_data"]["pairs"].sum() - replicated.mean()) / replicated.std()
    assert z < -10 if misfits else abs(z) < 3


def test_a_saved_or_pickled_fit_has_no_text_and_takes_it(tree, text_fit, topics, tmp_path):
    text_fit.save(tmp_path / "fit.nc")
    for fit in pmemb.load(tmp_path / "fit.nc"), pickle.loads(pickle.dumps(text_fit)):
        assert fit.to_datatree(WORDS, predictive=True, corpus=topics).identical(tree)
        for corpus, message in [
            (None, "corpus="),
            (topics.subset(range(100)), "not the corpus"),
            ("speeches.csv", "read_corpus"),
        ]:
            with pytest.raises(pmemb.PmembError, match=message):
                fit.to_datatree(WORDS, predictive=True, corpus=corpus)


def test_replicates_follow_the_seed_and_not_the_other_words(tree, text_fit, text_model):
    def replicates(fit):
        return fit.to_datatree(WORDS[:1], predictive=True)["posterior_predictive"]["pairs"].values

    alone, other = replicates(text_fit), replicates(pmemb.fit_laplace(text_model, seed=1))
    among = tree["posterior_predictive"]["pairs"].values[..., : alone.shape[-1]]
    assert (alone == among).mean() > 0.99 and (alone == other).mean() < 0.5


def test_what_would_mislead_is_withheld(text_model):
    with pytest.warns(pmemb.PmembWarning, match="no posterior"):
        tree = pmemb.fit_bootstrap(text_model, draws=50).to_datatree(WORDS, predictive=True)
    assert "posterior_predictive" in tree.children and "log_likelihood" not in tree.children
    with pytest.raises(pmemb.PmembError, match="needs draws"):
        pmemb.fit_map(text_model).to_datatree(WORDS, predictive=True)
    with pytest.raises(pmemb.PmembError, match="needs text"):
        pmemb.fit_laplace(text_model.replace(data=text_model.counts)).to_datatree(predictive=True)


@pytest.mark.parametrize("prior", [None, pmemb.priors.Hierarchical()], ids=["default", "learnt"])
def test_a_words_model_has_the_fits_mode_and_the_laplace_block(text_model, prior):
    fit = pmemb.fit_laplace(text_model.replace(prior=prior))
    with pytensor.config.change_flags(floatX="float32"), pm.Model() as users:
        model = fit.pymc_model(WORDS)
    assert not users.named_vars and list(model.coords["word"]) == WORDS
    rows = np.array([fit.words.index(word) for word in WORDS])
    dlogp, rho = model.compile_dlogp(mode="FAST_COMPILE"), fit.vectors[rows].astype(float)
    gradient, steps = dlogp({"rho": rho}), 1e-6 * np.eye(rho.size).reshape(-1, *rho.shape)
    hessian = np.array([dlogp({"rho": rho + step}) - gradient for step in steps]) / 1e-6
    covariance, whiteners = np.linalg.inv(-hessian), fit.approximation.blocks(rows).whiteners
    np.testing.assert_allclose(np.diag(covariance), (whiteners**2).sum(axis=1).ravel(), rtol=1e-3)
    assert stats.chi2.cdf(gradient @ covariance @ gradient, len(gradient)) < 1e-9


def test_a_saved_fit_recounts_for_its_model(text_model, topics, tmp_path):
    pmemb.fit_map(text_model).save(tmp_path / "fit.nc")
    fit = pmemb.load(tmp_path / "fit.nc")
    with pytest.raises(pmemb.PmembError, match="corpus="):
        fit.pymc_model(WORDS)
    positive = fit.pymc_model(WORDS[:1], corpus=topics)["positive"].get_value()
    np.testing.assert_allclose(
        positive, text_model.counts.positive[[fit.words.index(WORDS[0])]].toarray()
    )
