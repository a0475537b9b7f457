import signal

import matplotlib
import numpy as np
import pandas as pd
import pytest
from hypothesis import settings

import pmemb

# A shell starts a background job deaf to Ctrl-C, and the tests that send it would never end.
signal.signal(signal.SIGINT, signal.default_int_handler)
matplotlib.use("agg")
settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    """Skip what needs gensim on a Python that it does not build for."""
    try:
        return (yield)
    except (ImportError, AssertionError) as error:
        if "gensim" in str(error):
            pytest.importorskip("gensim")
        raise


pytest_runtest_setup = pytest_runtest_call


@pytest.fixture(scope="session")
def speeches():
    """Documents of short runs on five topics. Word ``t2w3`` is the fourth word of topic 2."""
    rng = np.random.default_rng(0)
    shares = 1 / np.arange(1, 17)

    def document():
        topics = np.repeat(rng.integers(5, size=40), 12)
        ranks = rng.choice(16, len(topics), p=shares / shares.sum())
        return " ".join(f"t{topic}w{rank}" for topic, rank in zip(topics, ranks))

    numbers = np.arange(120)
    columns = {"party": np.where(numbers % 2, "left", "right"), "author": numbers % 30}
    return pd.DataFrame({"text": [document() for _ in numbers], "era": numbers // 40, **columns})


@pytest.fixture(scope="session")
def topics(speeches):
    return pmemb.read_corpus(speeches)


@pytest.fixture(scope="session")
def text_model(topics):
    return pmemb.SGNS(topics, 5, core=50, subsample=0)


@pytest.fixture(scope="session")
def text_fit(text_model):
    return pmemb.fit_laplace(text_model)


@pytest.fixture(scope="session")
def truth():
    return pmemb.simulate(10, 2, 30_000, scale=1.5, seed=3)


@pytest.fixture(scope="session")
def small_model(truth):
    return pmemb.SGNS(truth.counts, 2, prior_scale=truth.prior_scale)
