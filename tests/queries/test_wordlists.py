import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import xarray as xr

import pmemb

X, Y = ["t0w1", "t0w2"], ["t1w1", "t1w2"]
A, B = ["t0w0", "t0w3"], ["t1w0", "t1w3"]


def test_a_repeated_word_counts_once(text_fit):
    clean = text_fit.weat(X, Y, A, B)
    with pytest.warns(pmemb.PmembWarning, match="repeats.*'t[01]w[013]'"):
        result = text_fit.weat([*X, "T0W1"], Y, A, [*B, *B[1:]])
    pd.testing.assert_frame_equal(pmemb.table(result), pmemb.table(clean))
    assert result["permutation"]["p_value"] == pytest.approx(1 / 6)
    assert len(json.loads(result.attrs["warnings"])) == 2


def test_forms_that_replace_merges_count_once(speeches):
    corpus = pmemb.read_corpus(speeches, replace={"t0w4": "t0w3"})
    fit = pmemb.fit_map(pmemb.SGNS(corpus, 5, core=50, subsample=0))
    with pytest.warns(pmemb.PmembWarning, match="the first pole repeats.*t0w3"):
        merged = fit.projection(X, ([*A, "t0w4"], B))
    pd.testing.assert_frame_equal(pmemb.table(merged), pmemb.table(fit.projection(X, (A, B))))


@pytest.mark.parametrize(
    "words",
    [
        pd.DataFrame({"t2w0": X}),
        pd.Series(X, index=Y, dtype="category"),
        pd.Index(X),
        np.array(X)[:, None],
        xr.DataArray(X),
        pa.array(X),
        pa.table({"t2w0": X}),
        set(X),
        dict.fromkeys(X).keys(),
    ],
    ids=lambda words: type(words).__name__,
)
def test_a_container_of_one_column_gives_its_cells(words, text_fit, topics):
    assert list(pmemb.table(text_fit.association(words, A, B, placebo=False)).index) == X
    assert list(topics.lookup(words).index) == X


@pytest.mark.parametrize(
    "words",
    [
        pd.DataFrame({"t2w0": X, "t2w1": Y}),
        {"t2w0": X},
        xr.Dataset({"t2w0": ("word", X)}),
        np.array([X, Y]),
        pd.Series([*X, None]),
        [X, Y],
        b"t0w0",
        None,
    ],
    ids=lambda words: type(words).__name__,
)
def test_other_containers_are_refused(words, text_fit, topics):
    for use in (lambda: text_fit.weat(words, Y, A, B), lambda: topics.lookup(words)):
        with pytest.raises(TypeError, match="must (be a list|hold words)"):
            use()


def test_equal_lists_are_refused_and_overlapping_ones_are_told(text_fit):
    for lists in ([X, Y, A, A[::-1]], [X, X[::-1], A, B]):
        with pytest.raises(pmemb.PmembError, match="same words"):
            text_fit.weat(*lists)
    with pytest.raises(pmemb.PmembError, match="same words"):
        text_fit.projection(X, (A, A[::-1]))
    with pytest.warns(pmemb.PmembWarning, match="a and b overlap in 't0w0'"):
        text_fit.association(X, A, [*B, A[0]])
    with pytest.warns(pmemb.PmembWarning, match="x and a overlap in 't0w1'"):
        text_fit.weat(X, Y, [*A, X[0]], B)


def test_many_dropped_words_make_a_short_warning_and_a_full_record(text_fit):
    unknown = [f"u{n}" for n in range(500)]
    with pytest.warns(pmemb.PmembWarning, match="and 480 more"):
        result = text_fit.association(X + unknown, A, B, missing="drop")
    assert json.loads(result.attrs["dropped"]) == unknown


def test_a_wildcard_stands_for_its_words(text_fit):
    listed = ["t0w1", *(f"t0w1{n}" for n in range(6))]
    by_pattern, by_name = (
        pmemb.table(text_fit.association(["t2w0"], a, [f"t1w{n}" for n in range(4, 11)]))
        for a in (["t0w12", "T0W1*"], listed)
    )
    assert by_pattern["estimate"].item() == pytest.approx(by_name["estimate"].item())
    with pytest.raises(pmemb.PmembError, match=r"'zz\*' matches no word"):
        text_fit.association(["zz*"], ["t0w0"], ["t1w0"])
