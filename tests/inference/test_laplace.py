import pickle

import numpy as np
import pytest
from scipy import linalg, special

import pmemb
from pmemb.inference.engine import hessian
from pmemb.optimize.foldin import FoldIn
from pmemb.optimize.lanczos import lanczos_solve

DRAWS = 100_000  # leaves 0.2% of Monte Carlo error in a standard deviation


def dense_covariance(model, fit, triangular):
    """Of (core words, contexts, other words), from the Hessian written out cell by cell."""
    core, dim, size = model.core, model.dim, len(fit.words)
    theta = np.vstack([fit.vectors[:core], fit.context_vectors, fit.vectors[core:]]).astype(float)
    positive, negative = model.counts.positive.toarray(), model.counts.negative.toarray()
    hessian = np.eye(theta.size).reshape(theta.shape * 2) / model.prior_scale**2
    for w, v in np.ndindex(size, core):
        i, j = (w if w < core else core + w), core + v
        p, trials = special.expit(theta[i] @ theta[j]), positive[w, v] + negative[w, v]
        weight, residual = trials * p * (1 - p), trials * p - positive[w, v]
        hessian[i, :, i] += weight * np.outer(theta[j], theta[j])
        hessian[i, :, j] += weight * np.outer(theta[j], theta[i]) + residual * np.eye(dim)
        if w < core:  # the core never sees the other words
            hessian[j, :, j] += weight * np.outer(theta[i], theta[i])
            hessian[j, :, i] = hessian[i, :, j].T
    hessian, n = hessian.reshape(theta.size, -1), 2 * core * dim
    fixed = np.zeros((dim * (dim - 1) // 2, 2 * core, dim))
    for direction, i, j in zip(fixed, *np.triu_indices(dim, 1)):
        if triangular:
            direction[model.anchors[i], j] = 1
        else:
            direction[:, i], direction[:, j] = theta[: 2 * core, j], -theta[: 2 * core, i]
    free = linalg.null_space(fixed.reshape(-1, n))
    inner = free @ np.linalg.inv(free.T @ hessian[:n, :n] @ free) @ free.T
    own = np.linalg.inv(hessian[n:, n:])
    spread = np.vstack([np.eye(n), -own @ hessian[n:, :n]])
    return theta, spread @ inner @ spread.T + linalg.block_diag(np.zeros((n, n)), own)


def z_gradients(theta, rows):
    gradients = np.zeros((len(rows), *theta.shape))
    for gradient, (a, b) in zip(gradients, rows):
        lengths = np.linalg.norm(theta[[a, b]], axis=1)
        u, v = theta[[a, b]] / lengths[:, None]
        gradient[[a, b]] = (
            [v - (u @ v) * u, u - (u @ v) * v] / lengths[:, None] / (1 - (u @ v) ** 2)
        )
    return gradients.reshape(len(rows), -1)


def z_draws(fit, pairs):
    words = np.array(fit.words)[pairs]
    return np.arctanh(fit.similarity(words)["posterior"]["similarity"].values[0])


@pytest.mark.parametrize("triangular", [False, True])
@pytest.mark.parametrize("name", ["small_model", "text_model"])
def test_covariance_matches_a_dense_inverse_hessian(name, triangular, request):
    model = request.getfixturevalue(name)
    fit, last = pmemb.fit_laplace(model, draws=DRAWS), len(model.words) - 1
    theta, covariance = dense_covariance(model, fit, triangular)
    pairs = np.array([(0, 1), (0, 2), (3, 7), (1, last), (last - 1, last)])
    gradients = z_gradients(theta, np.where(pairs < model.core, pairs, pairs + model.core))
    expected = gradients @ covariance @ gradients.T
    spreads = np.sqrt(np.diag(expected))
    for version in (fit, fit.exact()):
        draws = z_draws(version, pairs)
        np.testing.assert_allclose(draws.std(axis=0), spreads, rtol=0.01)
        np.testing.assert_allclose(
            np.corrcoef(draws.T), expected / np.outer(spreads, spreads), atol=0.015
        )
    gradient = np.zeros_like(theta)
    gradient[[2, model.core + 5]] = theta[[model.core + 5, 2]]
    draws = fit.cooccurrence([(fit.words[2], fit.words[5])])["posterior"]["cooccurrence"].values
    variance = gradient.ravel() @ covariance @ gradient.ravel()
    assert special.logit(draws).std() == pytest.approx(variance**0.5, rel=0.02)


def test_sampled_covariance_matches_the_exact_one(text_model):
    pairs = np.random.default_rng(0).permutation(80).reshape(-1, 2)
    exact, sampled = (pmemb.fit_laplace(text_model, draws=5000, probes=n) for n in (None, 256))
    assert (exact.diagnostics["covariance"], sampled.diagnostics["covariance"]) == (
        "exact",
        "sampled",
    )
    ratio = z_draws(sampled, pairs).std(axis=0) / z_draws(exact, pairs).std(axis=0)
    assert np.mean(abs(ratio - 1) < 0.1) >= 0.9 and ratio.mean() == pytest.approx(1, abs=0.03)


@pytest.mark.parametrize("probes", [None, 32])
def test_vector_draws_are_the_draws_behind_the_queries(text_model, probes):
    fit, pair = pmemb.fit_laplace(text_model, probes=probes), [0, 71]
    rho = fit.to_datatree([fit.words[i] for i in pair])["posterior"]["rho"].values[0]
    cosines = np.vecdot(rho[:, 0], rho[:, 1]) / np.linalg.norm(rho, axis=-1).prod(axis=-1)
    linear = np.tanh(z_draws(fit, np.array([pair]))[:, 0])
    assert np.corrcoef(cosines, linear)[0, 1] > 0.98
    assert cosines.std() == pytest.approx(linear.std(), rel=0.05)


def test_the_path_of_large_models_matches_the_dense_answer(text_model, monkeypatch):
    monkeypatch.setattr(hessian, "MAX_COMPLETE", 0)  # float32 blocks, as for a large core
    fit = pmemb.fit_laplace(text_model, tolerance=0.01, probes=1000, draws=20_000)
    assert fit.vectors.dtype == np.float32 and fit.diagnostics["covariance"] == "sampled"
    theta, covariance = dense_covariance(text_model, pmemb.fit_map(text_model), False)
    pairs = np.random.default_rng(0).permutation(80).reshape(-1, 2)
    gradients = z_gradients(theta, np.where(pairs < 50, pairs, pairs + 50))
    ratio = z_draws(fit, pairs).std(axis=0) / np.sqrt(np.vecdot(gradients @ covariance, gradients))
    assert abs(ratio - 1).max() < 0.1 and ratio.mean() == pytest.approx(1, abs=0.03)


@pytest.mark.parametrize("probes", [None, 32])
def test_shared_word_lists_give_the_draws_of_single_items(text_model, probes):
    fit = pmemb.fit_laplace(text_model, probes=probes)
    words, a, b = fit.words[60:80], fit.words[:6], fit.words[6:12]
    together, alone = (
        fit.association(chosen, a, b)["posterior"]["association"].values[0, :, 0]
        for chosen in (words, words[:1])
    )
    np.testing.assert_allclose(together, alone, atol=0.02 * alone.std())


def test_a_stalled_rare_word_does_not_damp_the_core(text_model, monkeypatch):
    expected, fold_in = pmemb.fit_laplace(text_model, probes=32), FoldIn.__call__

    def stall_the_last(*arguments):
        vectors, errors = fold_in(*arguments)
        return vectors, np.append(errors[:-1], 0.8)

    monkeypatch.setattr(FoldIn, "__call__", stall_the_last)
    with pytest.warns(pmemb.PmembWarning, match="did not converge"):
        fit = pmemb.fit_laplace(text_model, probes=32)
    pairs = np.array([(0, 1), (2, 3)])
    np.testing.assert_array_equal(z_draws(fit, pairs), z_draws(expected, pairs))


@pytest.mark.parametrize("probes", [None, 32])
def test_a_saddle_point_is_reported(text_model, text_fit, probes):
    assert text_fit.diagnostics["negative_curvatures"] == 0
    # The optimum with one dimension fewer is stationary, so the optimiser stays there.
    lower = pmemb.fit_map(text_model.replace(dim=4))
    theta = np.stack([lower.vectors[:50], lower.context_vectors])
    model = text_model.replace()
    vars(model)["spectral_start"] = np.pad(theta, [(0, 0), (0, 0), (0, 1)])
    with pytest.warns(pmemb.PmembWarning) as caught:
        fit = pmemb.fit_laplace(model, probes=probes)
    assert fit.diagnostics["negative_curvatures"] >= 1
    assert any("saddle point" in str(warning.message) for warning in caught)


def test_a_used_exact_fit_can_be_pickled(text_fit):
    exact, pairs = text_fit.exact(), np.array([(0, 70)])
    draws = z_draws(exact, pairs)
    np.testing.assert_array_equal(z_draws(pickle.loads(pickle.dumps(exact)), pairs), draws)


def test_separate_queries_share_their_draws(text_fit):
    together, alone = (z_draws(text_fit, np.array(p)) for p in ([(5, 9), (0, 70)], [(0, 70)]))
    np.testing.assert_allclose(together[:, 1], alone[:, 0], atol=1e-5)


@pytest.mark.parametrize("probes", [None, 32])
def test_no_interval_is_missing_far_from_the_mode(text_model, probes):
    with pytest.warns(pmemb.PmembWarning, match="did not converge"):
        fit = pmemb.fit_laplace(text_model, max_iterations=4, probes=probes)
    for version in (fit, fit.exact()):
        table = pmemb.table(version.similarity([("t0w0", "t1w1"), ("t0w3", "t4w15")]))
        assert (table["lower"] < table["upper"]).all()


def test_collapsed_dimensions_keep_their_uncertainty():
    truth = pmemb.simulate(30, 5, 400, seed=1)
    with pytest.warns(pmemb.PmembWarning, match="dimensions"):
        fit = pmemb.fit_laplace(pmemb.SGNS(truth.counts, 5, prior_scale=truth.prior_scale))
    assert fit.diagnostics["effective_rank"] == 0
    table = pmemb.table(fit.cooccurrence([(a, b) for a in fit.words for b in fit.words]))
    true = special.expit(truth.rho @ truth.alpha.T).ravel()
    assert 0.85 < np.mean((table["lower"] < true) & (true < table["upper"])) < 0.96
    with pytest.warns(pmemb.PmembWarning, match="length zero"):
        assert pmemb.table(fit.similarity([("w0", "w1")]))["estimate"].isna().all()


def test_lanczos_solves_and_survives_negative_curvature():
    axes = np.linalg.qr(np.random.default_rng(0).normal(size=(30, 30)))[0]
    curvatures, target = np.linspace(0.1, 2, 30), np.arange(30.0)
    expected = axes @ (axes.T @ target / curvatures)
    for first in (0.1, -0.1):
        matrix = axes * [first, *curvatures[1:]] @ axes.T
        np.testing.assert_allclose(lanczos_solve(matrix.dot, target, 1e-9)[0], expected, rtol=1e-5)
