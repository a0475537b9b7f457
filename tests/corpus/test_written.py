"""Passages are quoted as they were written, and phrases are found."""

import pickle
import warnings

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from pmemb import PmembError, PmembWarning, read_corpus
from pmemb.corpus import indexing, sources
from pmemb.corpus.tokenizer import tokenize

TEXTS = [
    "“Wars end,” said the United States' envoy.",
    "Human rights—and PEACE!",
    "Wars end said the United States' envoy",
    "İstanbul’s ﬁne за\u0301мок: no war, (human) rights.",
]
OPTIONS = {"replace": {"wars": "war", "United States": "usa"}, "min_count": 1, "duplicates": "drop"}


@pytest.fixture(scope="module")
def corpus():
    return read_corpus(TEXTS, keep_text=True, **OPTIONS)


def whole(corpus):
    return [corpus.quote(*bounds) for bounds in zip(corpus.offsets, corpus.offsets[1:])]


def test_quotes_survive_dropping_subsets_blocks_and_pickling(corpus):
    assert whole(pickle.loads(pickle.dumps(corpus))) == [TEXTS[0], TEXTS[1], TEXTS[3]]
    blocks = corpus.subset([1, 0]).blocks(3)
    assert whole(blocks.subset([3, 2, 1])) == [
        "the United States' envoy.",
        "“Wars end,” said",
        "and PEACE!",
    ]
    assert read_corpus(TEXTS, **OPTIONS).quote(3, 6) == "the usa envoy"
    for bounds in (5, 8), (-1, 2), (99, 100):
        with pytest.raises(PmembError):
            corpus.quote(*bounds)


def test_a_concordance_shows_the_forms_that_were_written(corpus):
    assert corpus.concordance(["war", "usa"], width=2).to_numpy().tolist() == [
        ["“", "Wars", "end,” said"],
        ["said the", "United States", "' envoy."],
        ["за\u0301мок: no", "war", ", (human) rights."],
    ]


def test_phrases_need_not_be_declared_and_never_span_documents(corpus):
    assert corpus.concordance("Human Rights")["word"].tolist() == ["Human rights", "human) rights"]
    assert corpus.concordance("the united states envoy").index.tolist() == [0]
    assert corpus.concordance("envoy human").empty
    with pytest.raises(PmembError, match="'wrongs' is unseen"):
        corpus.concordance("human wrongs")


def test_a_nearby_word_filters(corpus):
    def documents(word, **options):
        return corpus.concordance(word, **options).index.tolist()

    assert documents("war", near="human rights") == documents("war", near="no", within=1) == [2]
    assert documents("war", near=["envoy", "rights"], within=5) == [0, 2]
    assert documents("war", near="envoy", within=4) == documents("war", near="war") == []
    assert documents("human rights", near="peace", within=2) == [1]
    assert documents("envoy", near="human") == []


def test_other_tokenizers():
    def quotes(source, **options):
        return whole(read_corpus(source, min_count=1, keep_text=True, **options).blocks(1))

    def lemmas(text):
        return [{"was": "be", "running.": "run"}.get(word, word) for word in text.lower().split()]

    assert quotes(["She was running."], tokenizer=lemmas) == ["She", "was", "running."]
    assert quotes(["北京好"], tokenizer=list) == ["北", "京", "好"]
    assert quotes(["New York, Rome"], tokenizer=lambda t: t.split(", ")) == ["New York,", "Rome"]
    assert quotes([["Wars", "end"]], replace={"Wars": "war"}) == ["Wars", "end"]
    with pytest.warns(PmembWarning, match="cannot be traced"):
        assert quotes(["a b c"], tokenizer=lambda text: ["x", "y"]) == ["x", "y"]


@given(st.lists(st.text("abAé\u0301ﬁ1.,;'’\"#@-😀 \n\u00a0", max_size=25), min_size=1, max_size=5))
def test_each_token_is_in_its_quote(documents):
    assume(any(map(tokenize, documents)))
    with pytest.MonkeyPatch.context() as patch, warnings.catch_warnings(action="ignore"):
        for module, name, size in (
            (sources, "CHUNK", 7),
            (indexing, "BATCH", 40),
        ):
            patch.setattr(module, name, size)
        corpus = read_corpus(documents, min_count=1, keep_text=True)
    for position, token in enumerate(corpus.tokens):
        assert corpus.words[token] in tokenize(corpus.quote(position, position + 1))
    for quote, document in zip(whole(corpus), filter(tokenize, documents), strict=True):
        assert quote in document and tokenize(quote) == tokenize(document)
