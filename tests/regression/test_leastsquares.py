"""Leverage and degrees of freedom, against the dense covariance of the clusters' parts."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from pmemb.regression.leastsquares import LeastSquares


@given(st.integers(0, 10**6), st.sampled_from([3, 12]), st.booleans(), st.booleans())
def test_leverage_and_degrees_of_freedom_are_those_of_dense_matrices(
    seed, n_clusters, is_survey, is_sparse
):
    rng, clusters = np.random.default_rng(seed), np.arange(60) % n_clusters
    design, patterns = rng.standard_normal((20, 4)), rng.integers(20, size=60)
    shares, ridge = rng.dirichlet(np.full(60, 3)), rng.uniform(0, 0.1, 4)
    variances, sums = shares**2 if is_survey else shares, rng.standard_normal((60, 2), "f4")
    stored, given_variances = sparse.csr_array(design), variances if is_survey else None
    fit = LeastSquares(
        sums, shares, patterns, clusters, stored if is_sparse else design, ridge, given_variances
    )
    weights = fit.weights(rng.standard_normal((1, 4)))

    x, c = design[patterns], weights[patterns, 0]
    hat = shares[:, None] * x @ np.linalg.solve(x.T * shares @ x + np.diag(ridge), x.T)
    adding = (np.arange(n_clusters)[:, None] == clusters) * c
    to_parts = adding @ (np.eye(60) - hat)
    covariance, before = to_parts * variances @ to_parts.T, adding**2 @ variances
    np.testing.assert_allclose(fit.parts(weights)[:, 0], to_parts @ sums, rtol=1e-3, atol=1e-3)
    np.testing.assert_allclose(fit.leverage(weights), 1 - covariance.diagonal() / before, atol=1e-8)
    inflated = covariance * np.outer(fit.inflation(weights), fit.inflation(weights))
    dof = inflated.trace() ** 2 / np.square(inflated).sum()
    np.testing.assert_allclose(fit.degrees_of_freedom(weights), dof, rtol=1e-6)
