"""Each word's number of units."""

from contextlib import nullcontext
from functools import partial

import numpy as np
import pytest

import pmemb
from pmemb.corpus.units import choose_units
from pmemb.model.counts.support import Support
from pmemb.model.counts.windows import words_by_document


@pytest.fixture(scope="module")
def model(speeches):
    """``local`` is frequent, but in one document; ``mostly`` has a few occurrences elsewhere."""
    texts = speeches.text.copy()
    texts[0] = texts[0].replace("t0w0", "local").replace("t1w0", "mostly")
    texts[1:7] += " mostly"
    return pmemb.SGNS(pmemb.read_corpus(speeches.assign(text=texts)), 5, core=50, subsample=0)


def _silent(match):
    return nullcontext()


def test_support_equals_a_table_of_words_by_unit(model):
    corpus = model.data
    table = np.zeros((30, len(corpus.words)))
    np.add.at(table, corpus.units("author"), words_by_document(corpus).toarray())
    support = Support.of(corpus, choose_units(corpus, "author"))
    np.testing.assert_array_equal(support.units, (table > 0).sum(axis=0))
    np.testing.assert_allclose(support.effective, table.sum(0) ** 2 / (table**2).sum(0), rtol=1e-6)


@pytest.mark.parametrize("method", [pmemb.fit_map, pmemb.fit_bootstrap])
def test_results_mark_words_with_few_units(model, method, tmp_path):
    method(model).save(tmp_path / "fit.nc")
    fit = pmemb.load(tmp_path / "fit.nc")
    # A MAP fit has no interval to warn of.
    warns = partial(pytest.warns, pmemb.PmembWarning) if fit.approximation else _silent
    with warns(match=r"hold \['local', 'mostly'\]"):
        result = fit.similarity([("local", "t2w0"), ("mostly", "t2w0")])
    with warns(match=r"hold \['local'\]"):
        fit.neighbors("local")
    with warns(match=r"hold \['local'\]"):
        fit.association(["local", "t3w0"], ["t1w1", "t1w2"], ["t2w1", "t2w2"])
    table = pmemb.table(result)
    assert list(table["units_first"]) == [1, 7]
    assert table["few_units_first"].all() and not table["few_units_second"].any()
    neighbors = fit.neighbors("t0w0", 20)
    assert list(neighbors.index[neighbors["few_units"]]) in (["local"], ["local", "mostly"])
