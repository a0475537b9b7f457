"""The batched, vectorised reader equals a plain loop, wherever batches and blocks fall."""

import csv
import io
import warnings
from collections import Counter
from contextlib import contextmanager

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from pmemb import PmembWarning, read_corpus
from pmemb.corpus import indexing, sources, tokens
from pmemb.corpus.tokenizer import tokenize

quick = settings(max_examples=60, deadline=None, derandomize=True, database=None)
texts = st.lists(
    st.text("abAé\u0301İЯё1.,;'’\"#@_-😀 \t\n\u00a0", max_size=25), min_size=1, max_size=6
)
word_lists = st.lists(st.lists(st.sampled_from("abc"), min_size=1, max_size=12), min_size=1)
phrase_lists = st.lists(st.lists(st.sampled_from("abc"), min_size=2, max_size=4), max_size=4)


@contextmanager
def tiny_batches():
    with (
        pytest.MonkeyPatch.context() as patch,
        warnings.catch_warnings(action="ignore", category=PmembWarning),
    ):
        patch.setattr(sources, "CHUNK", 7)
        patch.setattr(indexing, "BATCH", 60)
        patch.setattr(tokens, "BLOCK", 3)
        patch.setattr(tokens, "MOST_IN_MEMORY", 20)
        yield


def assert_reads_as(source, documents):
    expected = [words for words in map(tokenize, documents) if words]
    assume(expected)
    counts = Counter(word for words in expected for word in words)
    with tiny_batches():
        corpus = read_corpus(source, min_count=1)
    assert list(corpus.documents()) == expected
    assert corpus.words == sorted(counts, key=lambda word: (-counts[word], word))
    assert corpus.word_counts.tolist() == [counts[word] for word in corpus.words]


def join_by_loop(words, phrases):
    joined = []
    while words:
        size = max((len(p) for p in phrases if words[: len(p)] == p), default=1)
        joined.append(" ".join(words[:size]))
        words = words[size:]
    return joined


@quick
@given(texts)
def test_strings(documents):
    assert_reads_as(documents, documents)


@quick
@given(texts, st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]), st.sampled_from(["\n", "\r\n"]))
def test_text_files(documents, encoding, newline):
    content = "\n".join(documents)
    file = io.BytesIO(content.replace("\n", newline).encode(encoding))
    assert_reads_as(file, content.split("\n"))


@quick
@given(texts, st.sampled_from(",;\t"))
def test_csv_files(documents, delimiter):
    file = io.StringIO()
    file.name = "a.csv"
    csv.writer(file, delimiter=delimiter).writerows([("n", "text"), *enumerate(documents)])
    file.seek(0)
    assert_reads_as(file, documents)


@pytest.mark.filterwarnings("ignore:.*how a letter was typed")
def test_the_fast_path_agrees_with_the_rules_on_every_letter_near_its_ranges():
    line = " ".join(f"({chr(code)}) {chr(code)}a а{chr(code)}." for code in range(1, 0x500))
    assert next(read_corpus([line], min_count=1).documents()) == tokenize(line)


@quick
@given(word_lists, phrase_lists)
def test_phrases(documents, phrases):
    with tiny_batches():
        corpus = read_corpus(documents, phrases=phrases, min_count=1)
    assert list(corpus.documents()) == [join_by_loop(words, phrases) for words in documents]


@quick
@given(word_lists, st.data())
def test_subset_units_and_lookup(documents, data):
    chosen = data.draw(st.lists(st.integers(0, len(documents) - 1), min_size=1))
    expected = [documents[i] for i in chosen]
    distinct = list(dict.fromkeys(map(tuple, expected)))
    with tiny_batches():
        part = read_corpus(documents, min_count=1, max_vocab=2).subset(chosen)
        found = part.lookup(list("abc"))
    assert list(part.documents()) == expected
    assert part.units().tolist() == [distinct.index(tuple(words)) for words in expected]
    assert found["count"].tolist() == [sum(d.count(word) for d in expected) for word in "abc"]
    assert found["documents"].tolist() == [sum(word in d for d in expected) for word in "abc"]
