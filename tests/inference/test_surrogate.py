"""The surrogate's steps, against dense answers and the plain optimiser."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, sparse, special

import pmemb
from pmemb.model.counts.cells import Cells, RankOne, information
from pmemb.optimize import normal_solver
from pmemb.optimize.curvature import SharedCurvature, Surrogate

PRECISION = 6.25


def rare_words(seed, spread=0.3):
    """Counts of 20 words, each seen with a few of 300 contexts; a start; and the contexts."""
    rng = np.random.default_rng(seed)
    positive = rng.gamma(0.5, 4, (20, 300)) * (rng.random((20, 300)) < 0.1)
    negative = RankOne(5 * positive.sum(axis=1), rng.dirichlet(np.ones(300)))
    rho, alpha = rng.normal(0, spread, (20, 8)), rng.normal(0, 0.5, (300, 8))
    return Cells(sparse.csr_array(positive), negative), rho.astype("f4"), alpha.astype("f4")


def step(cells, rho, alpha, gradient):
    curvature = SharedCurvature(alpha, information(cells, axis=0))
    model = Surrogate.of(cells)
    return -model.solve(
        gradient.astype("f4"), rho, alpha @ curvature.axes, curvature, PRECISION, 30
    )


def energy(cells, rho, alpha):
    """Each word's energy and gradient, densely."""
    positive, negative, s = cells.positive.toarray(), cells.negative.toarray(), rho @ alpha.T
    terms = positive * special.log_expit(s) + negative * special.log_expit(-s)
    residuals = positive - (positive + negative) * special.expit(s)
    return PRECISION * np.vecdot(rho, rho) / 2 - terms.sum(1), PRECISION * rho - residuals @ alpha


@pytest.mark.parametrize("axis", [0, 1])
def test_the_heavy_cells_are_those_of_a_dense_mask(axis, monkeypatch):
    monkeypatch.setattr("pmemb.optimize.curvature.HEAVY", 10)
    cells = rare_words(0)[0]
    turned = cells if axis else cells.transposed()
    positive, negative = turned.positive.toarray(), turned.negative.toarray()
    heavy = positive > 10 * information(cells, axis)[:, None] / positive.shape[1]
    assert 0 < heavy.sum() < cells.positive.nnz
    trials = Surrogate.of(cells, axis).trials
    np.testing.assert_allclose(trials.toarray(), (positive + negative) * heavy, rtol=1e-6)


def test_where_every_cell_is_heavy_one_step_reaches_the_mode(monkeypatch):
    cells, rho, alpha = rare_words(0)
    cells = Cells(sparse.csr_array(cells.positive.toarray() + 1e-6), cells.negative)
    monkeypatch.setattr("pmemb.optimize.curvature.HEAVY", 0)

    def total(x):
        values, gradient = energy(cells, x.reshape(rho.shape), alpha.astype(float))
        return values.sum(), gradient.ravel()

    mode = optimize.minimize(total, rho.ravel(), jac=True).x.reshape(rho.shape)
    moved = rho + step(cells, rho, alpha, energy(cells, rho, alpha)[1])
    assert np.linalg.norm(moved - mode) < 0.15 * np.linalg.norm(rho - mode)


@given(st.integers(0, 10**6), st.sampled_from([0.1, 1, 10]), st.sampled_from([1e-3, 1, 1e3]))
def test_a_step_goes_against_any_gradient_from_any_start(seed, spread, size):
    gradient = np.random.default_rng(seed).normal(0, size, (20, 8))
    assert (np.vecdot(gradient, step(*rare_words(seed, spread), gradient)) < 0).all()


@pytest.mark.parametrize("start", ["spectral", "random"])
def test_the_core_has_the_same_mode_by_the_surrogate(text_model, text_fit, start, monkeypatch):
    monkeypatch.setattr(normal_solver, "SURROGATE_CORE", 0)
    fit = pmemb.fit_map(text_model, start=start, tolerance=2e-3)
    assert fit.diagnostics["converged"]
    logits = [each.vectors @ each.context_vectors.T for each in (fit, text_fit)]
    np.testing.assert_allclose(*logits, atol=0.01)
