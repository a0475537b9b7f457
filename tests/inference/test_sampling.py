"""NUTS, ADVI and the bootstrap, each against an independent answer."""

import os
import signal
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import arviz as az
import numpy as np
import nutpie
import pytest
from scipy import stats

import pmemb
from pmemb.inference import nuts
from pmemb.inference.engine.blocks import diagonal_variances
from pmemb.inference.engine.resampling import FAY_FACTOR, student_errors, unit_weights

PAIRS = [("w0", "w1"), ("w2", "w7"), ("w9", "w4"), ("w5", "w5")]
TEXT_PAIRS = [("t0w0", "t1w0"), ("t2w1", "t3w5"), ("t4w15", "t0w14")]

# Rounding steers a chain, so another processor gives other chains, and now and then a divergence.
ON_ANY_PROCESSOR = pytest.mark.filterwarnings(
    "ignore:NUTS did not converge", "ignore:The chains agree"
)


def assert_mixed(fit):
    known, n_draws = fit.diagnostics, np.prod(fit.approximation.shape)
    assert known["divergences"] < 0.01 * n_draws and known["r_hat"] < 1.05
    assert known["ess_bulk"] > 100


def spread(fit, query="cooccurrence", pairs=PAIRS):
    return pmemb.table(getattr(fit, query)(pairs))["se"].to_numpy()


@pytest.fixture(scope="module")
def model_of(small_model):
    """Models that share their compiled code."""
    firsts = {"triangular": small_model, "none": small_model.replace(constraint="none")}
    return lambda truth, constraint="triangular", **options: firsts[constraint].replace(
        data=truth.counts, **options
    )


@pytest.fixture(scope="module")
def reference(small_model):
    with warnings.catch_warnings(action="ignore", category=pmemb.PmembWarning):
        return pmemb.fit_nuts(small_model, chains=2, draws=3000)


def test_nuts_agrees_with_laplace_on_ample_data(reference, small_model):
    laplace = pmemb.fit_laplace(small_model, draws=4000)
    assert_mixed(reference)
    np.testing.assert_allclose(spread(laplace), spread(reference), rtol=0.08)
    assert pmemb.cooccurrence_divergence(laplace, reference) < 0.002


@pytest.mark.filterwarnings("ignore::pmemb.PmembWarning")
def test_the_triangle_leaves_invariant_posteriors_alone(truth, model_of):
    thin = truth.replicate(60, seed=0)  # so little data that a wrong prior would show
    invariants = []
    for constraint in ("triangular", "none"):
        model = model_of(thin, constraint=constraint)
        fit = pmemb.fit_nuts(model, chains=2, draws=6000)
        rho = fit.to_datatree()["posterior"]["rho"].values[:, :, model_of(thin).anchors]
        invariants.append((rho @ rho.swapaxes(-1, -2)).reshape(2, -1, 4))
    a, b = invariants
    error = np.hypot(az.mcse(a, method="mean"), az.mcse(b, method="mean"))
    assert (abs(a.mean((0, 1)) - b.mean((0, 1))) < 4 * error).all()
    assert (
        error.max() < 0.05 * truth.prior_scale**2
    )  # a half-normal would shift it by 20 times that


def test_predictive_groups_serve_arviz(reference, small_model, tmp_path):
    reference.save(tmp_path / "fit.nc")
    tree = pmemb.load(tmp_path / "fit.nc").to_datatree(predictive=True)
    assert tree.identical(reference.to_datatree(predictive=True))
    rho, alpha = (tree["posterior"][name].values[1, 7] for name in ("rho", "alpha"))
    positive, negative = (
        n.toarray() for n in (small_model.counts.positive, small_model.counts.negative)
    )
    expected = stats.binom.logpmf(positive, positive + negative, stats.logistic.cdf(rho @ alpha.T))
    np.testing.assert_allclose(tree["log_likelihood"]["pairs"].values[1, 7], expected.ravel())
    assert tree["sample_stats"]["diverging"].dtype == bool


def test_nuts_warns_before_sampling_a_large_model(small_model, monkeypatch):
    monkeypatch.setattr(nuts, "MAX_PARAMETERS", 10)
    monkeypatch.setattr(nuts, "compiled", None)  # never reached: the warning is an error here
    with pytest.raises(pmemb.PmembWarning, match="fit_laplace"):
        pmemb.fit_nuts(small_model)


def test_short_chains_say_so(small_model):
    with pytest.warns(pmemb.PmembWarning, match="NUTS did not converge"):
        assert not pmemb.fit_nuts(small_model, draws=20, tune=20).diagnostics["converged"]


@ON_ANY_PROCESSOR
def test_nuts_gives_rare_words_their_laplace_spread():
    truth = pmemb.simulate(13, 2, 100_000, scale=1.5, seed=4)
    model = pmemb.SGNS(truth.counts, 2, prior_scale=1.5 / 2**0.5, core=10, constraint="none")
    pairs = [(word, model.words[0]) for word in model.words[10:]]
    fits = pmemb.fit_nuts(model, chains=2, draws=2000), pmemb.fit_laplace(model, draws=4000)
    assert_mixed(fits[0])
    np.testing.assert_allclose(*(spread(fit, pairs=pairs) for fit in fits), rtol=0.15)


@pytest.mark.parametrize("constraint", ["triangular", "none"])
def test_advi_reaches_the_maps_accuracy(truth, constraint, reference, model_of):
    model = model_of(truth, constraint=constraint)
    fit = pmemb.fit_advi(model)
    errors = [pmemb.cooccurrence_divergence(f, truth) for f in (fit, pmemb.fit_map(model))]
    assert errors[0] == pytest.approx(errors[1], rel=0.1)
    assert (
        fit.diagnostics["converged"]
        and len(fit.diagnostics["elbo"]) == fit.diagnostics["iterations"]
    )
    np.testing.assert_allclose(spread(fit), spread(reference), rtol=0.5)
    np.testing.assert_array_equal(pmemb.fit_advi(model).vectors, fit.vectors)


def test_two_threads_can_run_advi_on_one_model(small_model):
    with ThreadPoolExecutor(2) as pool:
        fits = list(pool.map(lambda seed: pmemb.fit_advi(small_model, seed=seed), [0, 1]))
    np.testing.assert_array_equal(fits[1].vectors, pmemb.fit_advi(small_model, seed=1).vectors)


def test_ctrl_c_stops_nuts(small_model, reference, monkeypatch):
    sample = nutpie.sample

    def sample_and_interrupt(*arguments, **options):
        threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()
        return sample(*arguments, **options)

    monkeypatch.setattr(nutpie, "sample", sample_and_interrupt)
    with pytest.raises(KeyboardInterrupt):
        pmemb.fit_nuts(small_model, chains=2, tune=200_000)


def test_advi_cut_short_says_so(small_model):
    with pytest.warns(pmemb.PmembWarning, match="ADVI did not converge"):
        assert not pmemb.fit_advi(small_model, max_iterations=50).diagnostics["converged"]


def test_advi_runs_on_text_through_the_kernel(text_model, text_fit, tmp_path):
    fit = pmemb.fit_advi(text_model)
    assert pmemb.cooccurrence_divergence(fit, text_fit) < 0.01
    # The best independent normals for a Gaussian have the inverse of its Hessian's diagonal.
    cells, rho = text_model.core_cells.transposed(), fit.vectors[:50]
    expected = np.sqrt(diagonal_variances(cells, fit.context_vectors, rho, 0.4**-2))
    np.testing.assert_allclose(fit.approximation.alpha_sd, expected, rtol=0.15)
    fit.save(tmp_path / "fit.nc")
    assert (
        pmemb.load(tmp_path / "fit.nc").similarity(TEXT_PAIRS).identical(fit.similarity(TEXT_PAIRS))
    )


def test_bootstrap_of_observations_agrees_with_nuts(small_model, reference):
    fit = pmemb.fit_bootstrap(small_model, refits=150)
    np.testing.assert_allclose(spread(fit), spread(reference), rtol=0.25)


@pytest.mark.filterwarnings("ignore:The data support only")
def test_bootstrap_of_too_few_observations_says_so():
    truth = pmemb.simulate(10, 2, 100)
    with pytest.warns(pmemb.PmembWarning, match="prior rivals the data"):
        pmemb.fit_bootstrap(pmemb.SGNS(truth.counts, 2, prior_scale=truth.prior_scale), refits=5)


@pytest.mark.parametrize("n_refits", [6, 24])
def test_student_draws_cover_where_percentiles_do_not(n_refits):
    rng = np.random.default_rng(0)
    refits, error = rng.normal(size=(n_refits, 4000)), rng.normal(size=4000)
    for draws, covers in [(student_errors(refits, 1000, 0), True), (refits, False)]:
        lower, upper = np.quantile(draws, [0.05, 0.95], axis=0)
        assert (abs(np.mean((lower < error) & (error < upper)) - 0.9) < 0.02) == covers


@pytest.mark.parametrize("n_units, n_used", [(8, 8), (21, 21), (200, 200), (200, 3), (200, 10)])
def test_half_sampling_gives_the_standard_error_of_a_mean(n_units, n_used):
    # A group's cell uses only some of the units that are weighted.
    rng = np.random.default_rng(0)
    values = rng.normal(size=n_used)
    weights = np.array([unit_weights(n_units, rng)[:n_used] for _ in range(4000)])
    means = weights @ values / weights.sum(axis=1)
    assert means.std() / FAY_FACTOR == pytest.approx(values.std(ddof=1) / n_used**0.5, rel=0.1)


def test_a_named_unit_is_never_split(speeches):
    # An author's documents reorder the same runs, so only resampling authors shows the real spread.
    rng = np.random.default_rng(0)
    runs = [np.reshape(speeches.text[author].split(), (-1, 12)) for author in speeches.author]
    texts = [" ".join(rng.permuted(each, axis=1).ravel()) for each in runs]
    model = pmemb.SGNS(pmemb.read_corpus(speeches.assign(text=texts)), 5, core=50, subsample=0)
    by_document, by_author = (pmemb.fit_bootstrap(model, unit=unit) for unit in (None, "author"))
    assert by_author.diagnostics["effective_units"] == pytest.approx(30)
    ratio = spread(by_author, "similarity", TEXT_PAIRS) / spread(
        by_document, "similarity", TEXT_PAIRS
    )
    assert 1.5 < ratio.mean() < 2.8


def test_one_long_document_is_cut_into_blocks(speeches):
    model = pmemb.SGNS(pmemb.read_corpus([" ".join(speeches.text)]), 2, core=50)
    with pytest.warns(pmemb.PmembWarning, match="this text alone"):
        fit = pmemb.fit_bootstrap(model, refits=5)
    assert (fit.diagnostics["unit"], fit.diagnostics["n_units"]) == ("block", 200)


def test_few_units_are_warned_of(text_model):
    with pytest.warns(pmemb.PmembWarning, match="only 3.0"):
        pmemb.fit_bootstrap(text_model, unit="era", refits=5)
