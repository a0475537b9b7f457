"""Under every method and prior, a query's estimate and its interval describe the same quantity."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pmemb

OPTIONS = {"nuts": {"chains": 2, "draws": 150, "tune": 150}}
OUTSIDE = {
    f"t{topic}w{rank}": np.eye(5)[topic] + np.random.default_rng([topic, rank]).normal(0, 0.3, 5)
    for topic in range(5)
    for rank in range(60)
}
PRIORS = {
    "default": None,
    "pretrained": pmemb.priors.Pretrained(OUTSIDE),
    "hierarchical": pmemb.priors.Hierarchical(),
}
# NUTS, and ADVI under another prior, compile for seconds; so each method of drawing comes once.
FITS = [(method, prior, 5) for method in ("laplace", "bootstrap") for prior in PRIORS]
FITS += [("advi", "default", 5), ("nuts", "pretrained", 5)]
FITS += [("laplace", "default", 20)]  # some dimensions collapse
QUERIES = {
    "similarity": lambda fit, w: fit.similarity(w.reshape(-1, 2)),
    "distance": lambda fit, w: fit.distance(w.reshape(-1, 2)),
    "cooccurrence": lambda fit, w: fit.cooccurrence(list(zip(w, fit.contexts))),
    "association": lambda fit, w: fit.association(w[:6], w[6:9], w[9:], placebo=False),
    "projection": lambda fit, w: fit.projection(w[:6], (w[6:9], w[9:]), placebo=False),
    "weat": lambda fit, w: fit.weat(*w.reshape(4, -1), placebo=False),
    "axes": lambda fit, w: fit.axis_similarity(*map(tuple, w.reshape(2, 2, -1)), placebo=False),
    "own": lambda fit, w: fit.quantity(lambda v: np.square(v).sum(axis=(-2, -1)), w),
}

pytestmark = pytest.mark.filterwarnings("ignore::pmemb.PmembWarning")


@pytest.fixture(scope="module")
def corpus():
    """Five topics, with so many rare words that whole draws drag their cosines toward zero."""
    rng, shares = np.random.default_rng(0), 1 / np.arange(1, 61)
    topics = np.repeat(rng.integers(5, size=(60, 12)), 12, axis=1)
    ranks = rng.choice(60, topics.shape, p=shares / shares.sum())
    return pmemb.read_corpus(np.vectorize("t{}w{}".format)(topics, ranks).tolist(), min_count=3)


@pytest.fixture(scope="module", params=FITS, ids=str)
def fit(corpus, request):
    method, prior, dim = request.param
    model = pmemb.SGNS(corpus, dim, core=30, subsample=0, prior=PRIORS[prior])
    fit = getattr(pmemb, f"fit_{method}")(model, **OPTIONS.get(method, {}))
    assert dim == 5 or fit.diagnostics["effective_rank"] < dim
    return fit


def assert_central(result):
    """Inside even the 50% interval, so that a lean shows long before it reaches the 90% one."""
    table = pmemb.table(result, prob=0.5)
    assert table["estimate"].between(table["lower"], table["upper"]).all()
    assert (table["lower"] < table["upper"]).all()


@settings(max_examples=3)
@given(seed=st.integers(0, 2**32))
def test_every_estimate_is_central_in_its_interval(fit, seed):
    words = np.random.default_rng(seed).choice(np.array(fit.words, object), 12, replace=False)
    for query in QUERIES.values():
        assert_central(query(fit, words))


def test_near_pairs_are_central_too(fit):
    cosines = fit.directions @ fit.directions.T - 2 * np.eye(len(fit.words))
    nearest = np.array(fit.words)[cosines.argmax(axis=1)]
    assert_central(fit.similarity(list(zip(fit.words, nearest))[::4]))
