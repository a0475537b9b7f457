"""Every method fits the model that was declared, whatever its prior."""

import pickle
from functools import cache

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest

import pmemb

WORD, CONTEXT = ("word", "dim"), ("context", "dim")
PAIRS = [("w0", "w1"), ("w0", "w2"), ("w3", "w7"), ("w5", "w9")]
DRAWS = 40_000


def student(words):
    return pm.StudentT("rho", 4, sigma=0.5, dims=WORD), pm.StudentT("alpha", 4, dims=CONTEXT)


def shifted(words):
    mean = np.eye(len(pm.modelcontext(None).coords["dim"]))[0]
    return pm.Normal("rho", mean, 0.5, dims=WORD), pm.Normal("alpha", -mean, 0.7, dims=CONTEXT)


def tied(words):
    rho, alpha = pm.Normal("rho", 0, 0.8, dims=WORD), pm.Normal("alpha", 0, 0.8, dims=CONTEXT)
    pm.Potential("tie", -((rho[0] - rho[1]) ** 2).sum() / (2 * 0.02**2))
    return rho, alpha


def non_centred(words):
    scale, mean = pm.LogNormal("scale", -0.3, 0.05), pm.Normal("mean", 0, 0.3, dims="dim")
    return mean + scale * pm.Normal("z", dims=WORD), pm.Normal("contexts", 0, 0.8, dims=CONTEXT)


def symmetric(words):
    vectors = pm.Normal("vectors", dims=WORD)
    return vectors, vectors * pm.Normal("signs", pt.ones(vectors.shape[1]), 1, dims="dim")


GRAPH = pmemb.priors.Graph([("w0", "w1"), ("w1", "w2"), ("w7", "w3")], scale=0.1)


@cache
def model_with(prior):
    return pmemb.SGNS(pmemb.simulate(10, 3, 20_000, scale=2, seed=3).counts, 3, prior=prior)


def declared_functions(model):
    """The declared model's gradient and its vectors, as functions of a flat point."""
    declared, inputs = model.pymc_model, model.pymc_model.value_vars
    vectors = declared.replace_rvs_by_values([declared["rho"], declared["alpha"]])
    function = pm.compile(inputs, [declared.dlogp(), pt.stack(vectors)], mode="FAST_COMPILE")
    shapes = [value.shape for value in declared.initial_point().values()]
    cuts = np.cumsum([np.prod(shape, dtype=int) for shape in shapes])[:-1]
    return lambda x: function(*map(np.reshape, np.split(x, cuts), shapes))


def point_of(fit, model):
    estimate = {name: v.values for name, v in fit.to_datatree()["estimate"].items()}
    if "scale" in estimate:
        estimate["scale_log__"] = np.log(estimate["scale"])
        estimate["z"] = (estimate["rho"] - estimate["mean"]) / estimate["scale"]
        estimate["contexts"] = estimate["alpha"]
    estimate["rho"] = estimate["rho"][: model.core]
    return np.concatenate([np.ravel(estimate[v.name]) for v in model.pymc_model.value_vars])


def jacobian(function, x, step):
    return np.array([function(x + d) - function(x - d) for d in step * np.eye(len(x))]) / (2 * step)


def z_sd(fit, pairs):
    return np.arctanh(fit.similarity(pairs)["posterior"]["similarity"].values).std(axis=(0, 1))


@pytest.mark.parametrize("prior", [GRAPH, shifted, student, tied, non_centred, symmetric])
def test_laplace_matches_the_declared_models_dense_hessian(prior):
    model = model_with(prior)
    fit, declared = pmemb.fit_laplace(model, draws=DRAWS), declared_functions(model)
    x = point_of(fit, model)
    assert abs(declared(x)[0]).max() < 1e-3 < 0.1 < abs(declared(1.01 * x)[0]).max()

    def fisher_z(x):
        unit = (rho := declared(x)[1][0]) / np.linalg.norm(rho, axis=1, keepdims=True)
        return np.arctanh([unit[int(a[1:])] @ unit[int(b[1:])] for a, b in PAIRS])

    hessian = -jacobian(lambda x: declared(x)[0], x, 1e-5)
    gradients = jacobian(fisher_z, x, 1e-7)
    covariance = np.linalg.pinv(hessian, rtol=1e-7, hermitian=True)
    expected = np.sqrt(np.diag(gradients.T @ covariance @ gradients))
    np.testing.assert_allclose(z_sd(fit, PAIRS), expected, rtol=0.02)
    assert fit.diagnostics["covariance"] == "exact" and not fit.diagnostics["negative_curvatures"]


def chain(words):
    rho, alpha = pm.Normal("rho", 0, 0.4, dims=WORD), pm.Normal("alpha", 0, 0.4, dims=CONTEXT)
    pm.Potential("links", -((rho[:20:2] - rho[1:20:2]) ** 2).sum() / (2 * 0.02**2))
    return rho, alpha


@pytest.mark.parametrize("prior", [student, chain, non_centred])
def test_sampled_covariance_matches_the_exact_one(topics, prior):
    model = pmemb.SGNS(topics, 5, core=40, subsample=0, prior=prior)
    words = np.array(model.words)
    pairs = [*words[np.random.default_rng(0).permutation(80)].reshape(-1, 2), words[:2]]
    exact, sampled = (pmemb.fit_laplace(model, draws=5000, probes=n) for n in (None, 400))
    ratio = z_sd(sampled, pairs) / z_sd(exact, pairs)
    assert abs(ratio - 1).max() < 0.2 and ratio.mean() == pytest.approx(1, abs=0.04)


def test_the_normal_prior_as_a_function_gives_the_default_fit(topics, text_fit):
    def normal(words):
        return pm.Normal("rho", 0, 0.4, dims=WORD), pm.Normal("alpha", 0, 0.4, dims=CONTEXT)

    fit = pmemb.fit_laplace(pmemb.SGNS(topics, 5, core=50, subsample=0, prior=normal), draws=DRAWS)
    pairs = np.array(fit.words)[[(0, 1), (3, 70), (75, 79)]]
    ours, default = (pmemb.table(f.similarity(pairs)) for f in (fit, text_fit))
    np.testing.assert_allclose(ours["estimate"], default["estimate"], atol=1e-3)
    np.testing.assert_allclose(z_sd(fit, pairs), z_sd(text_fit, pairs), rtol=0.1)


@pytest.fixture(scope="module")
def laplace():
    return pmemb.fit_laplace(model_with(non_centred))


@pytest.mark.parametrize(
    "method, options, rtol",
    [
        ("nuts", {"chains": 2, "draws": 500, "tune": 300}, 0.2),
        ("advi", {}, 0.5),
        ("bootstrap", {"refits": 40}, 0.45),
    ],
)
@pytest.mark.filterwarnings("ignore:NUTS did not converge")  # rounding may bring a divergence
def test_every_method_fits_the_function_and_saves_without_it(
    laplace, method, options, rtol, tmp_path
):
    fit = getattr(pmemb, f"fit_{method}")(model_with(non_centred), **options)
    # A pair that is nearly always, or never, a positive has a skewed posterior.
    counts = model_with(non_centred).counts
    evenness = counts.positive.minimum(counts.negative).toarray()
    pairs = np.array(fit.words)[np.argwhere(evenness >= np.sort(evenness, axis=None)[-3])]
    tables = [pmemb.table(f.cooccurrence(pairs)) for f in (fit, laplace)]
    assert (abs(tables[0]["estimate"] - tables[1]["estimate"]) < tables[1]["se"]).all()
    np.testing.assert_allclose(tables[0]["se"], tables[1]["se"], rtol=rtol)
    fit.save(tmp_path / "fit.nc")
    tree = pmemb.load(tmp_path / "fit.nc").to_datatree()
    assert tree.identical(fit.to_datatree())
    assert tree["posterior"]["mean"].dims == ("chain", "draw", "dim")
    scale = laplace.to_datatree()["posterior"]["scale"].values
    assert abs(tree["posterior"]["scale"].values.mean() - scale.mean()) < 1.5 * scale.std()


def test_a_laplace_fit_answers_without_its_function(laplace, tmp_path):
    laplace.save(tmp_path / "fit.nc")
    loaded = pmemb.load(tmp_path / "fit.nc")
    assert loaded.similarity(PAIRS).identical(laplace.similarity(PAIRS))
    assert np.log(loaded.to_datatree()["posterior"]["scale"]).std() == pytest.approx(0.05, rel=0.1)


def test_the_fast_bootstrap_follows_the_prior(topics):
    model = pmemb.SGNS(topics, 5, core=50, subsample=0, prior=student)
    fast, full = pmemb.fit_bootstrap(model), pmemb.fit_bootstrap(model, refits=24)
    pairs = np.array(model.words)[np.random.default_rng(0).permutation(80)].reshape(-1, 2)
    assert fast.diagnostics["scheme"] == "fast"
    assert np.median(z_sd(fast, pairs) / z_sd(full, pairs)) == pytest.approx(1, abs=0.2)


def tie_in_place(model):
    with model.pymc_model as declared:
        pm.Potential("tie", -((declared["rho"][0] - declared["rho"][1]) ** 2).sum() / 0.005)


def empty_the_data(model):
    pm.set_data({"pairs_positives": np.zeros(100, "i4")}, model=model.pymc_model)


@pytest.mark.parametrize("edit", [tie_in_place, empty_the_data])
def test_an_edit_is_refused_with_a_pointer(truth, edit):
    model = pmemb.SGNS(truth.counts, 2)
    edit(model)
    for use in (pmemb.fit_map, pmemb.fit_laplace, pmemb.fit_bootstrap, pickle.dumps):
        with pytest.raises(pmemb.PmembError, match="edited.*prior="):
            use(model)


def test_advi_honours_an_edit_and_neither_floatx_nor_an_open_model_matters():
    expected = pmemb.fit_laplace(model_with(None)).distance(PAIRS)
    with pytensor.config.change_flags(floatX="float32"), pm.Model() as own:
        model = pmemb.SGNS(model_with(None).data, 3)
        assert pmemb.fit_laplace(model).distance(PAIRS).identical(expected)
        with pytensor.config.change_flags(floatX="float64"):
            tie_in_place(model)
        fit = pmemb.fit_advi(model)
    assert not own.named_vars
    before, after = (pmemb.table(r)["estimate"].iloc[0] for r in (expected, fit.distance(PAIRS)))
    assert after < 0.5 * before


def test_a_bare_pymc_model_is_pointed_to_prior(small_model):
    with pytest.raises(TypeError, match="prior="):
        pmemb.fit_laplace(small_model.pymc_model)


def test_a_collapsing_scale_is_named_and_a_supported_one_is_not():
    def learnt(words):
        tau = pm.HalfNormal("tau")
        return pm.Normal("rho", 0, tau, dims=WORD), pm.Normal("alpha", 0, tau, dims=CONTEXT)

    ample, thin = (pmemb.simulate(20, 2, n, scale=1.5).counts for n in (30_000, 200))
    tau = pmemb.fit_map(pmemb.SGNS(ample, 2, prior=learnt)).to_datatree()["estimate"]["tau"]
    assert tau == pytest.approx(1.5 / 2**0.5, rel=0.2)
    with pytest.warns(pmemb.PmembWarning, match="'tau' collapsed"):
        fit = pmemb.fit_laplace(pmemb.SGNS(thin, 2, prior=learnt))
    assert not fit.diagnostics["converged"] and "lower" not in pmemb.table(fit.cooccurrence(PAIRS))


@pytest.mark.parametrize(
    "prior, message",
    [
        (0.3, "prior_scale"),
        (lambda words: pm.Normal("rho", dims=WORD), "must return"),
        (lambda words: (pm.Normal("a", shape=3), pm.Normal("b", dims=CONTEXT)), "Give it dims"),
        (lambda words: shifted(words)[::-1], "in that order"),
        (lambda words: [v * pm.Bernoulli(v.name[0], 0.5) for v in shifted(words)], "discrete"),
    ],
)
def test_a_faulty_prior_is_refused_at_once(truth, prior, message):
    with pytest.raises(pmemb.PmembError, match=message):
        pmemb.SGNS(truth.counts, 2, prior=prior)


def test_a_start_that_the_prior_rules_out_is_not_taken_for_the_mode(truth):
    def walled(words):
        rho, alpha = shifted(words)
        pm.Potential("wall", pt.switch(abs(rho).max() < 0.01, 0, -np.inf))
        return rho, alpha

    with pytest.raises(pmemb.PmembError, match="rules out"):
        pmemb.fit_map(pmemb.SGNS(truth.counts, 2, prior=walled))


def test_a_graphs_scale_follows_the_data():
    truth = pmemb.simulate(40, 2, 4000, scale=1.5)
    distances = np.linalg.norm(truth.rho[:, None] - truth.rho, axis=-1) + 99 * np.eye(40)
    scales = [
        pmemb.fit_map(
            pmemb.SGNS(truth.counts, 2, prior_scale=1, prior=pmemb.priors.Graph(edges))
        ).diagnostics["scale"]
        for partners in (distances.argmin(axis=1), (distances % 99).argmax(axis=1))
        for edges in [[(f"w{a}", f"w{b}") for a, b in enumerate(partners)]]
    ]
    assert scales[0] < 1.5 and scales[1] > 2 * scales[0]


def test_edges_outside_the_core_are_told(topics):
    edges = [("T0W0", "t1w0"), ("t1w0", "t0w0"), ("t0w0", "t4w15"), ("t0w0", "unseen")]
    model = pmemb.SGNS(topics, 2, core=20, prior=pmemb.priors.Graph(edges, 0.5))
    with pytest.warns(pmemb.PmembWarning, match="1 edges were left out"):
        assert pmemb.fit_map(model).diagnostics["edges_used"] == 1
    with pytest.raises(pmemb.PmembError, match="None of the 1 edges"):
        pmemb.fit_map(pmemb.SGNS(topics, 2, prior=pmemb.priors.Graph([("a", "b")])))
