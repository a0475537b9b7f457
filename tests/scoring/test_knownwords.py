"""Texts that a fit knows too little of, or that were spelt otherwise."""

from dataclasses import replace

import numpy as np
import pytest

import pmemb

POLES = ["t0w0", "t0w1", "t0w2"], ["t1w0", "t1w3"]


@pytest.mark.parametrize(
    "options", [{"tokenizer": str.split}, {"phrases": ["t0w0 t0w1"]}, {"replace": {"t0w0": "t"}}]
)
def test_a_corpus_that_was_tokenised_otherwise_is_refused(fit, speeches, options):
    corpus = pmemb.read_corpus(speeches["text"].str.replace("t2", "T2"), **options)
    with pytest.raises(pmemb.PmembError, match=f"tokenised otherwise.*{next(iter(options))}="):
        pmemb.score_documents(fit, corpus, POLES)


def test_text_that_the_fit_knows_too_little_of_has_no_score(fit, unseen):
    documents = list(unseen.documents())[:30]
    documents[3] = documents[3][:6] + [f"fremd{n}" for n in range(31)]
    documents[4] = ["t0w0", "name", "surname"]  # too short to tell
    corpus = pmemb.read_corpus(documents, min_count=1)
    with pytest.warns(pmemb.PmembWarning, match="In 1 of 30 documents.*16%.*another language"):
        scores = pmemb.score_documents(fit, corpus, POLES)
    table = scores.documents()
    assert list(table.index[table["estimate"].isna()]) == [3] and table["tokens"][3] == 6
    assert 3 not in scores.passages(200).index
    assert pmemb.score_documents(fit, corpus, POLES, min_known=0).documents().notna().all(axis=None)


def test_stems_are_told_though_most_tokens_are_known(fit, unseen):
    words = [word.replace("t4", "t4long") + "ing" * word.startswith("t4") for word in fit.words]
    renamed = replace(fit, vocabulary=replace(fit.vocabulary, words=words))
    texts = [" ".join(tokens).replace("t4", "t4long") for tokens in unseen.documents()]
    with pytest.warns(pmemb.PmembWarning, match="knows only 8.% of.*stemmed"):
        table = pmemb.score_documents(renamed, pmemb.read_corpus(texts), POLES, power=1).documents()
    assert table["estimate"][table["known"] < 0.9].isna().all()


def test_short_texts_that_are_all_stemmed_have_no_scores(fit, unseen):
    stemmed = [[*words[:2], "stem", f"stem{n}"] for n, words in enumerate(unseen.documents())]
    with pytest.warns(pmemb.PmembWarning, match="In 240 of 240 documents.*stemmed"):
        scores = pmemb.score_documents(fit, pmemb.read_corpus(stemmed), POLES, power=1)
    assert scores.documents()["estimate"].isna().all() and np.isnan(scores.reliability)
    assert scores.words().empty and scores.passages().empty
