import numpy as np
import pytest

import pmemb
from pmemb.model.counts import windows

HUGE = 10**9


@pytest.mark.parametrize(
    "call",
    [
        lambda model: pmemb.SGNS(model.data, 5, window=10**6),
        lambda model: pmemb.count_pairs(model.data, window=10**6),
        lambda model: pmemb.fit_laplace(model, draws=HUGE),
        lambda model: pmemb.fit_laplace(model, probes=HUGE),
        lambda model: pmemb.fit_advi(model, draws=HUGE),
        lambda model: pmemb.fit_nuts(model, tune=HUGE),
        lambda model: pmemb.fit_nuts(model, chains=HUGE),
        lambda model: pmemb.fit_bootstrap(model, draws=HUGE),
        lambda model: pmemb.fit_bootstrap(model, refits=HUGE),
        lambda model: pmemb.fit_groups(model, "party", resamples=HUGE),
        lambda model: pmemb.check_calibration(model, "laplace", splits=HUGE),
        lambda model: pmemb.stability.study(model.data, n_pairs=HUGE),
    ],
)
def test_a_size_past_its_limit_is_refused_before_anything_is_counted(call, topics, monkeypatch):
    monkeypatch.setattr(windows.Window, "count", None)
    with pytest.raises(pmemb.PmembError, match="must be at most"):
        call(pmemb.SGNS(topics, 5))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: pmemb.fit_map(model, client="host"), "distributed.Client"),
        (lambda model: pmemb.count_pairs(model.data, client="host"), "distributed.Client"),
        (lambda model: pmemb.read_corpus(["a b"] * 9, client="host"), "distributed.Client"),
        (lambda model: pmemb.SGNS(model.data, 5, sample_negatives="no"), "True or False"),
        (lambda model: pmemb.count_pairs(model.data, progressbar="no"), "True or False"),
    ],
)
def test_text_is_neither_a_client_nor_a_boolean(call, message, text_model):
    with pytest.raises(pmemb.PmembError, match=message):
        call(text_model)


def test_small_numpy_integers_mean_their_value(topics, text_fit):
    plain, small = (pmemb.count_pairs(topics, window=n) for n in (200, np.uint8(200)))
    assert (plain.positive != small.positive).nnz == 0
    assert text_fit.neighbors("t0w0", np.uint8(60)).equals(text_fit.neighbors("t0w0", 60))


def test_a_window_wider_than_every_document_counts_whole_documents():
    rng = np.random.default_rng(0)
    documents = [rng.choice(list("abcdef"), rng.integers(8, 30)).tolist() for _ in range(300)]
    corpus = pmemb.read_corpus(documents)
    counts = pmemb.count_pairs(corpus, window=10_000, weighting="flat", subsample=0)
    bags = np.array([[words.count(word) for word in corpus.words] for words in documents])
    np.testing.assert_allclose(counts.positive.toarray(), bags.T @ bags - np.diag(bags.sum(0)))
