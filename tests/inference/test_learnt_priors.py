"""The priors that learn from the data or from outside vectors, and the growth test."""

import numpy as np
import pytest
from scipy import special

import pmemb
from pmemb.inference.map import find_mode

MEAN, SD = np.array([0.9, 0, 0]), np.array([0.4, 0.9, 0.6])


def observe(rho, alpha, trials, rng):
    positive = rng.binomial(trials, special.expit(rho @ alpha.T))
    return pmemb.PairCounts.from_arrays(positive, trials - positive)


def cosines(vectors, pairs):
    unit = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    return np.vecdot(unit[pairs[:, 0]], unit[pairs[:, 1]])


@pytest.fixture(scope="module")
def shifted():
    """True vectors with a mean and unlike axes; the last 300 words have some 20 observations."""
    rng = np.random.default_rng(0)
    rho, alpha = rng.normal([[MEAN], [-MEAN]], SD, (2, 500, 3))
    rates = np.zeros((500, 500))
    rates[:, :200] = np.where(np.arange(500) < 200, 10, 0.1)[:, None]
    counts = observe(rho, alpha, rng.poisson(rates), rng)
    model = pmemb.SGNS(counts, 3, core=200, prior=pmemb.priors.Hierarchical())
    return rho, model, pmemb.fit_laplace(model)


def test_the_hierarchical_prior_recovers_the_true_one(shifted):
    diagnostics = shifted[2].diagnostics
    assert diagnostics["prior_mean_length"] == pytest.approx(0.9, abs=0.1)
    assert diagnostics["prior_sd_range"] == pytest.approx([0.4, 0.9], abs=0.08)


def test_rare_words_are_covered_with_less_error_than_under_the_default(shifted):
    rho, model, fit = shifted
    rows = 200 + np.random.default_rng(0).permutation(np.arange(1200) % 300).reshape(-1, 2)
    rows = rows[rows[:, 0] != rows[:, 1]]
    pairs, true = np.char.add("w", rows.astype(str)), cosines(rho, rows)
    table = pmemb.table(fit.similarity(pairs))
    assert 0.85 < np.mean((table["lower"] < true) & (true < table["upper"])) < 0.98
    plain = pmemb.table(pmemb.fit_map(model.replace(prior=None)).similarity(pairs))
    errors = [np.mean((each["estimate"] - true) ** 2) for each in (table, plain)]
    assert errors[0] < 0.9 * errors[1]


def test_a_hierarchical_fit_saves_and_answers_every_query(shifted, tmp_path):
    fit, (x, y, a, b) = shifted[2], np.reshape(shifted[2].words[:12], (4, 3)).tolist()
    fit.save(tmp_path / "fit.nc")
    loaded = pmemb.load(tmp_path / "fit.nc")
    np.testing.assert_array_equal(loaded.description.prior.sds, fit.description.prior.sds)
    assert loaded.weat(x, y, a, b).identical(fit.weat(x, y, a, b))
    assert loaded.cooccurrence([(x[0], y[0])]).identical(fit.cooccurrence([(x[0], y[0])]))
    assert loaded.to_datatree(x).identical(fit.to_datatree(x))
    nearest = loaded.neighbors(x[0], 5)
    every = pmemb.table(fit.similarity([(x[0], word) for word in fit.words[1:]]))["estimate"]
    assert list(nearest.index) == [word for _, word in every.nlargest(5).index]


@pytest.fixture(scope="module")
def thin():
    """Few observations, and outside vectors of another dimension, in capitals, for most words."""
    truth, rng = pmemb.simulate(120, 2, 3000, scale=2, seed=0), np.random.default_rng(0)
    outside = np.hstack([truth.rho, truth.alpha, 3 + np.zeros((120, 1))]) @ rng.normal(size=(5, 7))
    return truth, {f"W{row}": outside[row] for row in range(10, 120)}


def test_pretrained_vectors_help_and_unmatched_words_keep_their_own(thin, tmp_path):
    truth, outside = thin
    priors = {"alone": None, "helped": pmemb.priors.Pretrained(outside)}
    fits = {
        name: pmemb.fit_laplace(pmemb.SGNS(truth.counts, 2, prior_scale=1.4, prior=prior))
        for name, prior in priors.items()
    }
    ranking = pmemb.compare_models(fits, truth.replicate(20_000, seed=1).counts)
    assert ranking.index[0] == "helped" and not ranking["within_se"]["alone"]
    fit = fits["helped"]
    assert fit.diagnostics["matched_words"] == 110 and fit.diagnostics["scale"] < 0.7
    assert np.linalg.norm(fit.vectors[:10], axis=1).min() > 0.1
    fit.save(tmp_path / "fit.nc")
    pairs = [("w0", "w50")]
    assert pmemb.load(tmp_path / "fit.nc").similarity(pairs).identical(fit.similarity(pairs))


def test_ample_data_override_the_pretrained_meaning_also_in_groups(topics, text_fit):
    outside = dict(zip(text_fit.words, text_fit.vectors))
    outside["t0w1"] = outside["t3w0"]
    prior = pmemb.priors.Pretrained(outside, 0.2)
    model = pmemb.SGNS(topics, 5, core=50, subsample=0, prior=prior)
    for fit in (pmemb.fit_bootstrap(model), pmemb.fit_groups(model, "party")):
        table = pmemb.table(fit.similarity([("t0w1", "t0w0"), ("t0w1", "t3w0")]))
        assert (table["lower"].xs("t0w0", level="second") > 0.9).all()
        assert (table["upper"].xs("t3w0", level="second") < 0.7).all()


@pytest.mark.filterwarnings("ignore:The data support only")
def test_pretrained_vectors_leave_both_sides_alike_and_a_loose_fit_near_the_mode(thin):
    truth, outside = thin
    model = pmemb.SGNS(truth.counts, 4, prior=pmemb.priors.Pretrained(outside, 0.05))
    loose, tight = (pmemb.fit_map(model, tolerance=tolerance) for tolerance in (0.03, 1e-4))
    logits = [fit.vectors @ fit.context_vectors.T for fit in (loose, tight)]
    assert np.std(logits[0] - logits[1]) < 0.02 * np.std(logits[1])
    # Cheap maps would make one side long and the other short, in the directions left to noise.
    sides = [np.linalg.svdvals(side) for side in (tight.vectors, tight.context_vectors)]
    np.testing.assert_allclose(*sides, atol=0.05 * sides[0][0])


def test_the_closed_form_of_the_maps_finds_the_declared_models_mode(thin):
    model = pmemb.SGNS(thin[0].counts, 2, prior=pmemb.priors.Pretrained(thin[1], 0.3))
    mode, objective = find_mode(model), model.solver().objective
    energy = objective.with_counts(model.core_cells)
    assert abs(energy.value_and_gradient(mode.variables)[1]).max() < 1e-2
    expected = model.solver().word_prior(energy, mode.variables)[0]
    np.testing.assert_allclose(mode.word_prior.mean, expected.mean, atol=1e-6)
    np.testing.assert_allclose(mode.word_prior.diagonals(), expected.diagonals())


def test_a_near_empty_match_is_refused(thin):
    prior = pmemb.priors.Pretrained({"w1": [1, 2], "war_NOUN": [2, 1]})
    with pytest.raises(pmemb.PmembError, match="Only 1 of the 120.*'war_NOUN'"):
        pmemb.fit_map(pmemb.SGNS(thin[0].counts, 2, prior=prior))


def test_a_small_corpus_is_pointed_to_pretrained_vectors():
    tokens = np.random.default_rng(0).integers(1500, size=(20, 1000)).astype(str)
    with pytest.warns(pmemb.PmembWarning, match="Pretrained"):
        pmemb.SGNS(pmemb.read_corpus(tokens.tolist()), 5)


@pytest.mark.filterwarnings("ignore::pmemb.PmembWarning")
def test_the_growth_test_sees_a_bias_that_halves_share(text_model):
    def overshrunk(model, **options):
        return pmemb.fit_laplace(model.replace(prior_scale=0.08), **options)

    fair, biased = (
        pmemb.check_calibration(text_model, method, test="growth", splits=1).loc["random"]
        for method in ("laplace", overshrunk)
    )
    assert fair["coverage"].min() > 0.8 and biased["coverage"].min() < 0.7
    assert biased["bias"].max() > 0.2 + fair["bias"].max()
