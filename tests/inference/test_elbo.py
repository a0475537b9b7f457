"""ADVI's start by quadrature, against PyMC's own density; and PyMC's check of that start."""

import numpy as np
import pytest
from scipy import special

import pmemb
from pmemb.inference import advi, programs
from pmemb.inference.map import find_mode
from pmemb.model import kernels
from pmemb.optimize.elbo import Elbo


@pytest.fixture(scope="module", params=["triangular", "none"])
def model(text_model, request):
    return text_model.replace(constraint=request.param)


def elbo_and_start(model):
    elbo = Elbo(model.core_cells, model.prior_scale**-2, advi._anchors(model))
    return elbo, programs.default_normals(model, find_mode(model).theta)


def test_quadrature_matches_an_average_over_draws(text_model, monkeypatch):
    monkeypatch.setattr(kernels, "TILE_ROWS", 16)
    cells, rng = text_model.core_cells, np.random.default_rng(0)
    mean, sd = find_mode(text_model).theta, rng.uniform(0.05, 0.15, (2, 50, 5))
    errors = sd * rng.normal(size=(2000, *sd.shape))
    rho, alpha = np.concatenate([mean + errors, mean - errors]).swapaxes(0, 1)
    logits, positive, negative = rho @ alpha.mT, cells.positive.toarray(), cells.negative.toarray()
    drawn = positive * special.log_expit(logits) + negative * special.log_expit(-logits)
    kernel = kernels.TiledKernel(cells)
    at_mean, value = kernel.gradient(*mean)[0].sum(), kernel.expected_gradient(mean, sd**2)[0]
    assert value - at_mean == pytest.approx(drawn.sum(axis=(1, 2)).mean() - at_mean, rel=0.02)


def test_the_gradient_matches_finite_differences(model):
    elbo, (mean, _) = elbo_and_start(model)
    x, rng = np.stack([1.2 * mean, np.full_like(mean, -2)]), np.random.default_rng(0)
    on_diagonal = np.zeros_like(mean)
    on_diagonal[0, model.anchors, range(5)] = 1
    gradient = elbo.value_and_gradient(x)[1]
    for part, entries in [(0, 1), (1, 1), (0, on_diagonal), (1, on_diagonal)]:
        step = np.zeros_like(x)
        step[part] = 0.01 * np.sign(gradient[part]) * entries * rng.uniform(0.5, 1, mean.shape)
        rise = elbo.value_and_gradient(x + step)[0] - elbo.value_and_gradient(x - step)[0]
        assert rise / 2 == pytest.approx(np.vdot(gradient, step), rel=0.01, abs=0.01)


def test_the_best_axes_keep_the_logits_and_the_triangle_and_raise_the_elbo(model):
    elbo, (theta, _) = elbo_and_start(model)
    shear = np.eye(5) + np.tril(np.full((5, 5), 0.5), -1)
    theta = theta @ np.stack([shear, np.linalg.inv(shear).T])
    turned = elbo.best_axes(theta)
    np.testing.assert_allclose(turned[0] @ turned[1].T, theta[0] @ theta[1].T, atol=1e-9)
    triangle = turned[0, elbo.anchors]
    assert (abs(np.triu(triangle, 1)) < 1e-12).all() and (np.diagonal(triangle) > 0).all()
    starts = (programs.default_normals(model, each) for each in (theta, turned))
    before, after = (elbo.value_and_gradient(np.stack([m, np.log(sd)]))[0] for m, sd in starts)
    assert after > before + 100


def test_pymcs_long_ascent_finds_no_higher_elbo(text_model, monkeypatch):
    fit = pmemb.fit_advi(text_model)
    assert fit.diagnostics["converged"] and fit.diagnostics["change"] < 0.05
    assert fit.diagnostics["iterations"] < 1000

    # With a start that stops at once, PyMC's check must object, and its ascent must do the work.
    def one_sd_off(self, mean, sd, search):
        return maximize(self, mean + sd * np.sign(mean), sd, search._replace(max_iterations=0))

    maximize = Elbo.maximize
    monkeypatch.setattr(Elbo, "maximize", one_sd_off)
    slow = pmemb.fit_advi(text_model)
    assert slow.diagnostics["iterations"] > fit.diagnostics["iterations"]
    ours, theirs = fit.diagnostics["elbo"], slow.diagnostics["elbo"][-200:]
    assert ours.mean() > theirs.mean() - theirs.std() / 2  # six standard errors
    assert pmemb.cooccurrence_divergence(fit, slow) < 0.002


def test_too_few_steps_to_check_the_start_are_not_convergence(model):
    with pytest.warns(pmemb.PmembWarning, match="ADVI did not converge"):
        assert not pmemb.fit_advi(model, max_iterations=20).diagnostics["converged"]
