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


def test_a_saved_result_weighs_its_documents_as_before(speeches, tmp_path):
    """The file has one id for all rare words, by which these forms would be copies."""
    blanks = speeches["text"][0].split()[:60]
    forms = [" ".join(f"{word} name{n}x{i}" for i, word in enumerate(blanks)) for n in range(30)]
    table = pd.concat([speeches, pd.DataFrame({"text": forms, "party": "left"})])
    model = pmemb.SGNS(pmemb.read_corpus(table), 5, subsample=0)
    groups = pmemb.fit_groups(model, "party", unit=False)
    groups.save(tmp_path / "groups.nc")
    pairs = [(blanks[0], "t1w0")]
    loaded = pmemb.load(tmp_path / "groups.nc")
    assert loaded.similarity(pairs).identical(groups.similarity(pairs))
