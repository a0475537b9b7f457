"""Counted word lists, against regular expressions."""

import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pmemb
from pmemb.cli import main

WORDS = st.sampled_from(["not", "good", "goods", "bad", "the"])


@given(st.lists(st.lists(WORDS, min_size=1).map(" ".join)))
@pytest.mark.filterwarnings("ignore:.*copies")
def test_rates_are_those_of_a_regular_expression(texts):
    texts = ["Good goods, the bad not good", *texts]
    corpus = pmemb.read_corpus(texts, min_count=1, max_vocab=1)
    table = pmemb.count_words(corpus, (["good*", "goods"], ["bad", "not good"])).documents()
    for text, rate in zip(texts, table["estimate"], strict=True):
        found = re.findall(r"\b(not good|good\w*|bad)\b", text.lower())
        balance = sum(1 if match.startswith("good") else -1 for match in found)
        assert rate == pytest.approx(1000 * balance / len(text.split()))


def test_a_rate_has_the_binomial_error_and_none_from_vectors(topics):
    table = pmemb.count_words(topics, "t0w0").documents()
    share = table["estimate"] / 1000
    binomial = 1000 * np.sqrt(share * (1 - share) / 480)
    np.testing.assert_allclose(table["se"][share > 0.03], binomial[share > 0.03], rtol=0.08)
    assert (table["se_vectors"] == 0).all() and (table["lower"] >= 0).all()
    alone = pmemb.count_words(pmemb.read_corpus(["war"], min_count=1), "war").documents()
    assert alone["estimate"][0] == 1000 and alone["se"][0] > 100


def test_a_group_without_the_word_has_an_interval_from_zero_up(speeches):
    texts = speeches["text"] + np.where(speeches["era"] == 2, " rare", "")
    scores = pmemb.count_words(pmemb.read_corpus(speeches.assign(text=texts)), "rare")
    first = pmemb.table(scores.mean("era", unit=False)).loc[0]
    assert first["estimate"] == first["lower"] == 0 < first["upper"]


def test_words_and_passages_are_the_lists_own(topics):
    scores = pmemb.count_words(topics, ["t0w1*"])
    assert set(scores.words().index) == {"t0w1", *(f"t0w1{n}" for n in range(6))}
    passages = scores.passages(3)
    assert list(passages["direction"]) == ["highest"] * 3
    assert passages["text"].str.contains("t0w1").all()


def test_entries_that_never_occur_or_cancel_are_told(topics):
    with pytest.warns(pmemb.PmembWarning, match=r"never occur.*'nowhere', 'x\*'"):
        pmemb.count_words(topics, ["t0w0", "nowhere", "x*"])
    with pytest.warns(pmemb.PmembWarning, match=r"Both lists hold 't0w0'"):
        pmemb.count_words(topics, (["t0*"], ["t0w0"]))
    with pytest.raises(pmemb.PmembError, match="'t0w0x' is unseen.*Close spellings"):
        pmemb.count_words(topics, ["t0w0x"])
    with pytest.raises(pmemb.PmembError, match="takes a Corpus"):
        pmemb.count_words(["a text"], ["text"])


def test_the_command_counts_by_group(speeches, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    speeches.to_csv("in.csv", index=False)
    command = (
        "count in.csv -a t0* --by era --weights author -o out.csv --report r.html --format json"
    )
    assert main(command.split()) == 0
    rates = speeches["text"].str.count("t0") / 0.48
    np.testing.assert_allclose(pd.read_csv("out.csv")["estimate"], rates)
    means = re.findall(r'"estimate": ([\d.]+)', capsys.readouterr().out)
    sums = speeches.assign(weighted=rates * speeches["author"]).groupby("era").sum()
    np.testing.assert_allclose(np.array(means, float), sums["weighted"] / sums["author"])
    page = (tmp_path / "r.html").read_text("utf-8")
    assert "per thousand tokens" in page and "survey weights (author)" in page
    assert "skip-gram" not in page
