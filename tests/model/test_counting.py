import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import pmemb
from pmemb.model.counts import windows
from pmemb.model.counts.counting import Counting
from pmemb.model.counts.windows import Occurrences

documents = st.lists(st.lists(st.sampled_from("abcdefg"), min_size=1, max_size=30), max_size=5)


def read(docs):
    # The distinct opening words keep documents from being copies, and fall under min_count.
    docs = [[f"only{i}", *doc] for i, doc in enumerate([list("abab"), *docs])]
    return pmemb.read_corpus(docs, min_count=2)


def by_loop(corpus, window, subsample, flat, weights):
    rows = {word: row for row, word in enumerate(corpus.words)}
    docs = [[rows[word] for word in doc if word in rows] for doc in corpus.documents()]
    counts = sum(w * np.bincount(doc, minlength=len(rows)) for w, doc in zip(weights, docs) if doc)
    ratio = subsample * counts.sum() / counts
    keep = np.minimum(np.sqrt(ratio) + ratio, 1) if subsample else np.ones(len(rows))
    positive = np.zeros((len(rows), len(rows)))
    for weight, doc in zip(weights, docs):
        for i, w in enumerate(doc):
            for j, v in enumerate(doc):
                if 0 < abs(i - j) <= window:
                    nearness = 1 if flat else (window - abs(i - j) + 1) / window
                    positive[w, v] += weight * nearness * keep[w] * keep[v]
    return positive, 5 * np.outer(positive.sum(axis=1), counts**0.75 / (counts**0.75).sum())


@given(documents, st.integers(1, 6), st.sampled_from([0, 0.05]), st.booleans(), st.integers(1, 40))
def test_counts_match_a_plain_loop_however_the_text_is_cut(docs, window, subsample, flat, shard):
    corpus = read(docs)
    weights = np.linspace(0.5, 2, corpus.n_documents)
    counting = Counting(window, subsample=subsample, weighting="flat" if flat else "linear")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(windows, "SHARD_TOKENS", shard)
        counts = counting.count(corpus, 2, weights)
    positive, negative = by_loop(corpus, window, subsample, flat, weights)
    np.testing.assert_allclose(counts.positive.toarray(), positive[:, :2], rtol=1e-5)
    np.testing.assert_allclose(counts.negative.toarray(), negative[:, :2], rtol=1e-5)


@given(documents)
def test_occurrences_add_up_to_the_pair_counts(docs):
    corpus, counting = read(docs), Counting(subsample=0.05)
    counts, words = corpus.word_counts, np.arange(len(corpus.words))[::-1]
    text, positions, starts = Occurrences.of(corpus).take(words)
    window = counting.window_over(counts, len(words), np.ones(corpus.n_documents))
    cells = counting.cells(*window.count(text, positions, starts), window.keep[words], counts)
    cells = cells.take(words)
    positive, negative = by_loop(corpus, 5, 0.05, False, np.ones(corpus.n_documents))
    np.testing.assert_array_equal(text.tokens[positions], words.repeat(counts[words]))
    np.testing.assert_allclose(cells.positive.toarray(), positive, rtol=1e-5)
    np.testing.assert_allclose(cells.negative.toarray(), negative, rtol=1e-5)


def test_many_contexts_come_out_sorted_and_right(topics):
    part = topics.subset([0, 1, 2, 3, 4, 5])
    counts = pmemb.count_pairs(part, subsample=0)
    assert counts.shape[1] > 64 and counts.positive.has_sorted_indices
    expected = by_loop(part, 5, 0, False, np.ones(6))[0]
    np.testing.assert_allclose(counts.positive.toarray(), expected, rtol=1e-5)


def test_windows_stop_at_a_documents_end(tmp_path):
    (tmp_path / "two.txt").write_text("oak elm\ntea cup\n")
    counts = pmemb.count_pairs(pmemb.read_corpus(tmp_path / "two.txt", min_count=1), window=2)
    pairs = {(counts.words[w], counts.words[v]) for w, v in zip(*counts.positive.nonzero())}
    assert pairs == {("oak", "elm"), ("elm", "oak"), ("tea", "cup"), ("cup", "tea")}


def test_sampled_negatives_have_the_expected_totals_and_shares(topics):
    settings = {"weighting": "flat", "subsample": 0, "negative_power": 1}
    counts = pmemb.count_pairs(topics, sample_negatives=True, **settings)
    np.testing.assert_array_equal(counts.negative.sum(axis=1), 5 * counts.positive.sum(axis=1))
    expected = pmemb.count_pairs(topics, **settings).negative.toarray()
    assert np.mean((counts.negative.toarray() - expected) ** 2 / expected) == pytest.approx(1, 0.1)


def test_own_counts_may_be_dense_or_sparse():
    positive, negative = np.array([[0, 2], [3, 0]]), np.array([[1, 0], [0, 4.5]])
    counts = pmemb.PairCounts.from_arrays(sparse.coo_matrix(positive), negative, ["a", "b"])
    np.testing.assert_array_equal(counts.positive.toarray(), positive)
    np.testing.assert_array_equal(counts.negative.toarray(), negative)


@pytest.mark.parametrize(
    ("positive", "words", "message"),
    [
        (np.ones((2, 3)), None, "square"),
        (np.ones((3, 3)), None, "same rows"),
        (-np.eye(2), None, "negative, infinite"),
        (np.eye(2) * np.nan, None, "missing"),
        (np.eye(2), ["a", "a"], "distinct"),
        ("text", None, "array of numbers"),
    ],
)
def test_bad_counts_are_refused(positive, words, message):
    with pytest.raises(pmemb.PmembError, match=message):
        pmemb.PairCounts.from_arrays(positive, np.eye(2), words)


def test_one_word_documents_have_no_pairs():
    with pytest.raises(pmemb.PmembError, match="no pairs"):
        pmemb.count_pairs(pmemb.read_corpus(["oak", "elm"], min_count=1))


def test_a_table_of_counts_is_matched_by_its_labels():
    table = pd.DataFrame([[0, 5], [7, 1]], index=["a", "b"], columns=["a", "b"])
    counts = pmemb.PairCounts.from_arrays(table[["b", "a"]], table)
    np.testing.assert_array_equal(counts.positive.toarray(), table)
