import numpy as np
import pytensor
import pytensor.tensor as pt
import pytest
from pytensor.gradient import hessian_vector_product
from scipy import sparse, special

from pmemb.inference.engine.blocks import WordBlocks, diagonal_variances
from pmemb.model import kernels
from pmemb.model.components import LogLikelihood
from pmemb.model.counts.cells import Cells, RankOne
from pmemb.model.kernels import kernel_for


def problem(kind, shape, dim=3, spread=1.0):
    rng = np.random.default_rng(0)
    positive = sparse.csr_array(rng.poisson(0.3, shape) * rng.random(shape))
    negative = sparse.csr_array(rng.poisson(0.5, shape).astype(float))
    if kind == "expected":
        negative = RankOne(rng.random(shape[0]), rng.random(shape[1]))
    return Cells(positive, negative), [rng.normal(0, spread, (n, dim)) for n in shape * 2]


def derivatives(log_likelihood, arrays, mode="FAST_COMPILE"):
    rho, alpha, *direction = inputs = pt.dmatrices(4)
    value = log_likelihood(rho, alpha)
    products = hessian_vector_product(value, [rho, alpha], direction)
    outputs = [value, *pytensor.grad(value, [rho, alpha]), *products]
    return pytensor.function(inputs, outputs, mode=mode)(*arrays)


@pytest.mark.parametrize("spread", [0.3, 2.0])
@pytest.mark.parametrize(("kind", "tolerance"), [("expected", 2e-5), ("sparse", 1e-10)])
def test_kernels_match_a_plain_expression(kind, tolerance, spread, monkeypatch):
    monkeypatch.setattr(kernels, "TILE_ROWS", 16)
    monkeypatch.setattr(kernels, "BAND_CELLS", 1)
    cells, arrays = problem(kind, (45, kernels.TILE_COLUMNS + 19), spread=spread)

    def plain(rho, alpha):
        s = rho @ alpha.T
        positive, negative = cells.positive.toarray(), cells.negative.toarray()
        return -(positive * pt.softplus(-s) + negative * pt.softplus(s)).sum()

    op = LogLikelihood(kernel_for(cells))
    for ours, theirs in zip(derivatives(lambda *v: op(*v)[0], arrays), derivatives(plain, arrays)):
        np.testing.assert_allclose(ours, theirs, atol=tolerance * np.abs(theirs).max())


@pytest.mark.filterwarnings("error")
def test_ops_run_under_numba_too():
    cells, arrays = problem("expected", (5, 4))
    op = LogLikelihood(kernel_for(cells))
    results = [
        derivatives(lambda *v: op(*v)[0], arrays, mode) for mode in ("NUMBA", "FAST_COMPILE")
    ]
    for compiled, interpreted in zip(*results):
        np.testing.assert_allclose(compiled, interpreted)


def test_extreme_logits_stay_accurate():
    logits = np.array([[-500.0], [-20], [0], [20], [500]])
    cells = Cells(sparse.csr_array(np.ones((5, 1))), RankOne(np.full(5, 2.0), np.ones(1)))
    values, by_rho, _ = kernel_for(cells).gradient(logits, np.ones((1, 1)))
    expected = special.log_expit(logits) + 2 * special.log_expit(-logits)
    np.testing.assert_allclose(values, expected[:, 0], rtol=1e-6)
    np.testing.assert_allclose(by_rho, 1 - 3 * special.expit(logits), atol=1e-6)


@pytest.mark.parametrize("kind", ["expected", "sparse"])
def test_curvature_matches_the_hessian_product(kind):
    cells, (rho, alpha, d_rho, d_alpha) = problem(kind, (6, 9))
    kernel, curvature = kernel_for(cells), WordBlocks(cells, rho, alpha, 2.0)
    own = 2.0 * d_rho - kernel.hessian_product(rho, alpha, d_rho, 0 * d_alpha)[0]
    np.testing.assert_allclose(curvature.solve(own[:, None])[:, 0], d_rho, atol=1e-5)
    pull = kernel.hessian_product(rho, alpha, 0 * d_rho, d_alpha)[0]
    response = curvature.response(d_alpha[None])
    np.testing.assert_allclose(response, curvature.solve(pull[:, None]), atol=1e-5)
    pulled_back = curvature.pull_back(np.arange(6)[None], d_rho[None])
    assert pulled_back.at(d_alpha[None]).item() == pytest.approx(np.vdot(d_rho, response), rel=1e-4)


def test_inherited_diagonal_variance_matches_a_sum_over_entries():
    cells, (rho, alpha, _, spreads) = problem("sparse", (6, 9))
    kernel, nudges = kernel_for(cells), np.diag(spreads.ravel()).reshape(-1, *alpha.shape)
    pulls = sum(kernel.hessian_product(rho, alpha, 0 * rho, nudge)[0] ** 2 for nudge in nudges)
    own = diagonal_variances(cells, rho, alpha, 2.0)
    both = diagonal_variances(cells, rho, alpha, 2.0, spreads**2)
    np.testing.assert_allclose(both, own + own**2 * pulls)
