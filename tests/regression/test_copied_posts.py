"""A much-repeated post is one piece of evidence, not a difference between groups."""

import numpy as np
import pandas as pd
import pytest

import pmemb


def test_retweets_make_no_discovery(speeches):
    rng = np.random.default_rng(0)
    words = " ".join(speeches["text"][:60]).split()
    posts = [" ".join(words[at : at + 24]) for at in range(0, len(words), 24)]
    table = pd.DataFrame({"text": posts, "side": rng.choice(["a", "b"], len(posts))})
    retweets = table.iloc[list(range(8)) * 150]
    retweets = retweets.assign(text=[f"@u{n} {text}" for n, text in enumerate(retweets["text"])])
    with pytest.warns(pmemb.PmembWarning, match="1,200 of 2,400 documents"):
        corpus = pmemb.read_corpus(pd.concat([table, retweets]))
    groups = pmemb.fit_groups(pmemb.SGNS(corpus, 5, subsample=0), "side")
    ranking = groups.contrast("a", "b").differences()
    assert len(ranking) > 60 and ranking["q"].min() > 0.1
