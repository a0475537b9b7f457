import pickle

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import sparse

import pmemb
from pmemb import PairCounts

WORDS = ["a", "b", "c"]
POSITIVE = pd.DataFrame(np.arange(9.0).reshape(3, 3), WORDS, WORDS)
NEGATIVE = 10 + POSITIVE.T


@pytest.mark.parametrize("wrap", [lambda table: table, xr.DataArray])
@pytest.mark.parametrize("words", [None, WORDS, WORDS[::-1]])
def test_tables_are_matched_by_label(wrap, words):
    shuffled = POSITIVE[["c", "a", "b"]], NEGATIVE.loc[["b", "c", "a"], ["a", "c", "b"]]
    counts = PairCounts.from_arrays(*map(wrap, shuffled), words)
    order = words or WORDS
    assert counts.words == order
    np.testing.assert_array_equal(counts.positive.toarray(), POSITIVE.loc[order, order])
    np.testing.assert_array_equal(counts.negative.toarray(), NEGATIVE.loc[order, order])


def test_a_bare_array_beside_a_table_is_in_the_order_of_words():
    counts = PairCounts.from_arrays(POSITIVE[::-1], NEGATIVE.to_numpy(), WORDS)
    np.testing.assert_array_equal(counts.positive.toarray(), POSITIVE)
    np.testing.assert_array_equal(counts.negative.toarray(), NEGATIVE)


@pytest.mark.parametrize(
    ("negative", "words"),
    [
        (NEGATIVE.rename(index={"a": "z"}), None),
        (NEGATIVE.rename(columns={"a": "b"}), None),
        (NEGATIVE, ["a", "b", "z"]),
    ],
)
def test_labels_that_do_not_match_are_refused(negative, words):
    with pytest.raises(pmemb.PmembError, match="labels"):
        PairCounts.from_arrays(POSITIVE, negative, words)


def test_a_caller_cannot_change_the_counts(topics):
    given, words = sparse.csr_array(POSITIVE.to_numpy()), list(WORDS)
    counts = pickle.loads(pickle.dumps(PairCounts.from_arrays(given, given, words)))
    given.data[:], words[0] = 1, "z"
    counts.positive.data = np.log(counts.positive.data)
    with pytest.raises(ValueError, match="read-only"):
        counts.negative[0, 1] = 7
    with pytest.raises(ValueError, match="read-only"):
        pmemb.count_pairs(topics).negative.rows[0] = 0
    assert counts.words == WORDS
    for matrix in (counts.positive, counts.negative):
        np.testing.assert_array_equal(matrix.toarray(), POSITIVE)
