"""Choosing, splitting and searching documents."""

import pickle

import numpy as np
import pandas as pd
import pytest

from pmemb import PmembError, read_corpus
from pmemb.corpus import indexing, tokens
from pmemb.corpus.units import choose_units

TEXTS = ["oak elm oak tea", "tea cup", "elm oak rare oak elm", "cup oak"]


@pytest.fixture
def corpus():
    return read_corpus(pd.DataFrame({"text": TEXTS, "author": list("abac")}), min_count=2)


def test_words_are_commonest_first_and_ties_by_spelling(corpus):
    assert corpus.words == ["oak", "elm", "cup", "tea"]
    assert corpus.word_counts.tolist() == [5, 3, 2, 2]
    assert (corpus.n_tokens, corpus.offsets.tolist()) == (13, [0, 4, 6, 11, 13])
    assert "words under min_count=2, dropped: 1" in repr(corpus)


def test_a_subset_keeps_the_vocabulary(corpus):
    part = corpus.subset(corpus.metadata["author"] == "a")
    assert (part.words, part.word_counts.tolist()) == (corpus.words, [4, 3, 0, 1])
    repeated = corpus.subset([3, 1, 3])
    assert repeated.metadata["author"].to_dict() == {0: "c", 1: "b", 2: "c"}
    assert repeated.units().tolist() == [0, 1, 0]


@pytest.mark.parametrize("selection", [[], [False] * 4, [True], [4], [0.5], "a", None, [[0]]])
def test_bad_selections(corpus, selection):
    with pytest.raises(PmembError):
        corpus.subset(selection)


@pytest.mark.parametrize("seed", range(5))
def test_a_split_divides_no_unit_and_no_copies(corpus, seed):
    first, second = corpus.split(0.3, unit="author", seed=seed)
    assert first.metadata["author"].nunique() == 1
    assert set(first.metadata["author"]).isdisjoint(second.metadata["author"])
    assert (first.word_counts + second.word_counts == corpus.word_counts).all()
    first, second = corpus.subset([0, 1, 2, 3] * 2).split(0.5, seed=seed)
    assert not any(document in list(second.documents()) for document in first.documents())


def test_bad_units(corpus):
    corpus.metadata["party"] = ["x", None, "y", "x"]
    with pytest.raises(PmembError, match="no column 'year'.*'author'"):
        corpus.units("year")
    with pytest.raises(PmembError, match="missing for 1 of 4"):
        corpus.units("party")
    with pytest.raises(PmembError, match="blocks"):
        corpus.subset([0]).split(0.5)


def test_blocks(corpus):
    blocks = corpus.blocks(3)
    assert np.diff(blocks.offsets).tolist() == [2, 2, 2, 2, 3, 2]
    assert "".join(blocks.metadata["author"]) == "aabaac"
    assert blocks.tokens is corpus.tokens


def test_lookup(corpus):
    found = corpus.lookup(["Oak", "rare", "unseen"])
    assert found.index.tolist() == ["Oak", "rare", "unseen"]
    assert found.to_numpy().tolist() == [[5, 3, True], [1, 1, False], [0, 0, False]]


def test_concordance(corpus):
    assert corpus.concordance("OAK", width=2, limit=3).to_numpy().tolist() == [
        ["", "oak", "elm oak", "a"],
        ["elm", "oak", "rare oak", "a"],
        ["cup", "oak", "", "c"],
    ]
    assert corpus.concordance("oak", limit=None).index.tolist() == [0, 0, 2, 2, 3]
    assert corpus.subset([1]).concordance("rare").empty
    both = corpus.concordance(["rare", "oak"], limit=None)
    assert both["word"].value_counts().to_dict() == {"oak": 5, "rare": 1}
    with pytest.raises(PmembError, match="unseen"):
        corpus.concordance("ash")


def test_a_large_corpus_is_on_disk_and_pickles(monkeypatch):
    monkeypatch.setattr(tokens, "MOST_IN_MEMORY", 5)
    corpus = read_corpus(TEXTS, min_count=2)
    assert isinstance(corpus.tokens, np.memmap)
    assert corpus.tokens.dtype == np.int32 and not corpus.tokens.flags.writeable
    copy = pickle.loads(pickle.dumps(corpus))
    assert [" ".join(words) for words in copy.subset(slice(None)).documents()] == TEXTS


def test_a_cluster_gives_the_same_corpus(monkeypatch):
    distributed = pytest.importorskip("distributed")
    monkeypatch.setattr(indexing, "BATCH", 30)
    options = {"n_workers": 1, "processes": False, "protocol": "tcp://", "host": "127.0.0.1"}
    with (
        distributed.LocalCluster(dashboard_address=None, **options) as cluster,
        distributed.Client(cluster) as client,
    ):
        for tokenizer in [None, lambda text: text.split()]:
            corpus = read_corpus(TEXTS, min_count=1, tokenizer=tokenizer, client=client)
            assert [" ".join(words) for words in corpus.documents()] == TEXTS


def test_a_mask_that_could_mean_other_documents_is_refused(corpus):
    mask = corpus.metadata["author"] == "a"
    with pytest.raises(PmembError, match="reordered"):
        corpus.subset(mask.sort_values())
    with pytest.raises(PmembError, match="astype"):
        corpus.subset(mask.astype(int))


def test_runs_of_periods_say_what_they_are():
    rows = [{"year": year, "text": f"w{year}"} for year in range(1900, 1916)]
    corpus = read_corpus(rows, min_count=1)
    assert choose_units(corpus, "8 periods").are_periods
    assert not choose_units(corpus, "8 periods").warnings
    assert not choose_units(corpus, "2 years").are_periods
    assert "intervals are rough" in choose_units(corpus, "2 years").warnings[0]
