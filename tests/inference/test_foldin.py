"""Fold-in's short cuts, against the plain way."""

import numpy as np
import pytest

from pmemb.model.counts.cells import information
from pmemb.model.kernels import gradient_at_one_vector, kernel_for
from pmemb.optimize.foldin import FoldIn


@pytest.mark.parametrize("name", ["text_model", "small_model"])
def test_a_shared_vector_needs_no_kernel(name, request):
    cells, rng = request.getfixturevalue(name).counts.take(slice(None)), np.random.default_rng(0)
    vector, alpha = rng.normal(size=4), rng.normal(size=(cells.shape[1], 4))
    expected = kernel_for(cells).gradient(np.tile(vector, (cells.shape[0], 1)), alpha)
    for ours, kernels in zip(gradient_at_one_vector(cells, vector, alpha), expected):
        np.testing.assert_allclose(ours, kernels, atol=1e-5 * abs(kernels).max())


@pytest.mark.parametrize("dtype", ["f4", "f8"])  # with the surrogate, and without
def test_a_forecast_last_step_lands_within_the_tolerance(text_model, text_fit, dtype):
    cells, start = text_model.counts.take(slice(None)), text_fit.vectors.mean(axis=0)
    alpha = text_fit.context_vectors.astype(dtype)
    problem = alpha, information(cells, axis=0), text_fit.word_prior
    checked, _ = FoldIn(*problem, 0.05)(cells, start)
    forecast, claimed = FoldIn(*problem, 0.05, extrapolate=True)(cells, start)
    unmoved, errors = FoldIn(*problem, np.inf)(cells, forecast)
    assert (unmoved == forecast).all() and (forecast != checked).any() and claimed.max() <= 0.05
    assert np.sqrt(np.mean(errors**2)) < 0.05
