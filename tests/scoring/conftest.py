"""A fit, and its scores of a corpus that it has not seen."""

import numpy as np
import pandas as pd
import pytest

import pmemb

POLES = ["t0w0", "t0w1", "t0w2"], ["t1w0", "t1w3"]


@pytest.fixture(scope="session")
def fit(text_model):
    return pmemb.fit_bootstrap(text_model)


@pytest.fixture(scope="session")
def unseen():
    """The left has more of topic 0, and so have some authors."""
    rng, rows = np.random.default_rng(1), []
    for author in range(40):
        shares = np.exp([0.8 * (author % 2) + rng.normal(0, 0.4), 0, 0, 0, 0])
        for year in range(1990, 1996):
            topics = rng.choice(5, 100, p=shares / shares.sum())
            text = " ".join(f"t{t}w{r}" for t, r in zip(topics, rng.integers(16, size=100)))
            rows.append((text, ["right", "left"][author % 2], author, year))
    return pmemb.read_corpus(pd.DataFrame(rows, columns=["text", "party", "author", "year"]))


@pytest.fixture(scope="session")
def scores(fit, unseen):
    return pmemb.score_documents(fit, unseen, POLES, power=4)
