import dataclasses

import numpy as np
import pymc as pm
import pytest
from scipy import sparse, stats

import pmemb
from pmemb.model.symmetry import balancing_stretch


def test_triangular_prior_gives_the_unconstrained_cosines_and_norms():
    with pm.Model(coords={"word": list("abcde"), "dim": range(3)}):
        rho = pmemb.triangular_embedding(
            "rho", scale=0.7, anchors=["d", 0, 2], dims=("word", "dim")
        )
    draws = pm.draw(rho, 3000, random_seed=0, mode="FAST_COMPILE")
    triangle = draws[:, [3, 0, 2]]
    assert (np.triu(triangle, 1) == 0).all() and (np.diagonal(triangle, 0, 1, 2) > 0).all()
    norms = np.linalg.norm(draws, axis=-1)
    for word in range(5):
        assert stats.kstest(norms[:, word], stats.chi(3, scale=0.7).cdf).pvalue > 0.001
    for a, b in [(3, 0), (0, 2), (2, 4)]:
        cosines = np.vecdot(draws[:, a], draws[:, b]) / norms[:, a] / norms[:, b]
        assert stats.kstest(cosines, stats.uniform(-1, 2).cdf).pvalue > 0.001  # as on any 2-sphere


def test_binomial_and_kernel_differ_by_a_constant(truth):
    binomial, kernel = (
        pmemb.SGNS(truth.counts, 2, constraint="none", likelihood=form).pymc_model
        for form in ("binomial", "kernel")
    )
    assert len(binomial.observed_RVs) == 1 and len(kernel.potentials) == 1
    logps = [model.compile_logp(mode="FAST_COMPILE") for model in (binomial, kernel)]
    points = [
        {"rho": r, "alpha": a} for r, a in np.random.default_rng(0).normal(size=(2, 2, 10, 2))
    ]
    gaps = [logps[0](point) - logps[1](point) for point in points]
    assert gaps[0] == pytest.approx(gaps[1])


def test_the_pymc_model_is_the_core(text_model):
    model = text_model.pymc_model
    assert model.named_vars_to_dims["rho"] == ("word", "dim")
    assert model.named_vars_to_dims["alpha"] == ("context", "dim")
    assert list(model.coords["word"]) == text_model.words[:50]
    assert "pairs" in pm.model_to_graphviz(model).source
    with pytest.raises(dataclasses.FrozenInstanceError):
        text_model.dim = 3


def test_corpus_and_its_counts_give_one_model(topics, text_model):
    counted = pmemb.SGNS(pmemb.count_pairs(topics, subsample=0), 5, core=50)
    np.testing.assert_allclose(
        pmemb.fit_map(counted).vectors, pmemb.fit_map(text_model).vectors, atol=1e-4
    )


def test_the_core_of_own_counts_is_their_commonest_words():
    counts = np.diag([1, 30, 2, 40]) + 1
    model = pmemb.SGNS(pmemb.PairCounts.from_arrays(counts, counts, list("abcd")), 1, core=2)
    assert model.contexts == ["d", "b"]
    assert model.counts.positive.toarray().tolist() == [[41, 1], [1, 31], [1, 1], [1, 1]]


def test_balancing_equalises_the_second_moments():
    theta = np.random.default_rng(0).normal(size=(2, 20, 3)) * [[[1, 5, 0.2]], [[2, 1, 1]]]
    rho, alpha = theta @ np.stack(balancing_stretch(*theta.mT @ theta))
    np.testing.assert_allclose(rho.T @ rho, alpha.T @ alpha)
    np.testing.assert_allclose(rho @ alpha.T, theta[0] @ theta[1].T)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"dim": 500}, "Lower dim"),
        ({"dim": 2.5}, "whole number"),
        ({"dim": 2, "prior_scale": 0}, "above 0"),
        ({"dim": 2, "constraint": "lower"}, "'triangular', 'none'"),
        ({"dim": 2, "core": "most"}, "core"),
        ({"dim": 2, "windw": 3}, "no option"),
        ({"dim": 2, "likelihood": "binomial"}, "whole-number counts"),
    ],
)
def test_bad_settings_are_refused(topics, options, message):
    with pytest.raises(pmemb.PmembError, match=message):
        pmemb.SGNS(topics, **options)


def test_a_model_too_large_for_memory_is_refused_at_once():
    counts = pmemb.PairCounts.from_arrays(*[sparse.eye_array(200_000)] * 2)
    with pytest.raises(MemoryError, match="Lower core or dim"):
        pmemb.SGNS(counts, 100_000, core="all")


@pytest.mark.parametrize("dim", [1, 5])
def test_500_words_are_mostly_prior(topics, dim):
    with pytest.warns(pmemb.PmembWarning) as caught:
        fit = pmemb.fit_map(pmemb.SGNS(topics.subset([0]), dim))
    assert "mostly prior" in str(caught[0].message)
    assert "mostly prior" in fit.diagnostics["warnings"][0]
