"""A result inside the user's own model."""

from types import SimpleNamespace

import numpy as np
import pymc as pm
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import pmemb
from pmemb import latent
from pmemb.queries.latent import covariance_root, true_values

WORDS = ["t0w1", "t1w2", "t2w9", "t3w0"]


@pytest.fixture(scope="module")
def result(text_fit):
    return text_fit.association(WORDS, ["t0w0", "t0w2"], ["t1w0", "t1w3"], placebo=False)


def drawn(variable, n=3000):
    return pm.draw(variable, n, random_seed=0, mode="FAST_COMPILE")


def test_it_has_the_joint_distribution_and_the_labels(result):
    with pm.Model() as model:
        ours = drawn(latent("x", result))
    theirs = result["posterior"]["association"].values[0]
    assert model.named_vars_to_dims["x"] == ("word",) and list(model.coords["word"]) == WORDS
    assert (abs(ours.mean(0) - theirs.mean(0)) < 0.1 * theirs.std(0)).all()
    np.testing.assert_allclose(ours.std(0), theirs.std(0), rtol=0.05)
    assert abs(np.corrcoef(theirs.T) - np.eye(4)).max() > 0.3  # the lists' error is shared
    np.testing.assert_allclose(np.corrcoef(ours.T), np.corrcoef(theirs.T), atol=0.08)


@given(st.integers(2, 30), st.integers(1, 30), st.integers(0, 99))
def test_the_root_gives_the_covariance_whatever_the_rank_and_units(n_draws, n_items, seed):
    rng = np.random.default_rng(seed)
    units = 10.0 ** rng.integers(-9, 9, n_items)
    draws = rng.normal(size=(n_draws, n_items)) * rng.integers(2, size=n_items)
    root = covariance_root(draws * units) / units
    np.testing.assert_allclose(root.T @ root, np.cov(draws.T), atol=1e-8)


def test_it_takes_scores_and_bare_draws_with_any_dims():
    values = np.arange(6.0).reshape(3, 2, 1, 1) + np.random.default_rng(0).normal(0, 0.01, 50)
    draws = xr.DataArray(values, {"year": [1900, 1950, 2000]}, ("year", "side", "chain", "draw"))
    with pm.Model() as model:
        for name, source in [("a", draws), ("b", SimpleNamespace(draws=lambda: draws))]:
            np.testing.assert_allclose(drawn(latent(name, source), 1), values[..., 0, 0], atol=0.1)
        assert drawn(latent("one", draws.isel(year=2, side=1)), 1) == pytest.approx(5, abs=0.1)
    assert model.coords["year"] == (1900, 1950, 2000)


def test_a_probability_keeps_within_its_bounds():
    logits = np.random.default_rng(0).normal(-4, 2, (1, 1000))
    draws = xr.DataArray(1 / (1 + np.exp(-logits)), dims=("chain", "draw"), name="cooccurrence")
    with pm.Model():
        ours = drawn(latent("p", draws))
    assert ours.min() > 0 and np.median(ours) == pytest.approx(float(draws.median()), rel=0.2)


def test_the_models_own_labels_decide_the_order(result):
    with pm.Model(coords={"word": [WORDS[1], WORDS[0]]}):
        ours = drawn(latent("x", result), 200).mean(0)
    np.testing.assert_allclose(ours, result["estimate"]["association"][[1, 0]], atol=0.03)
    with pm.Model(coords={"word": ["zebra"]}), pytest.raises(pmemb.PmembError, match="zebra"):
        latent("x", result)


def test_what_it_cannot_carry_is_refused_and_leaves_the_model_alone(result, text_model):
    draws = result["posterior"]["association"]
    with pytest.raises(pmemb.PmembError, match="with pm.Model"):
        latent("x", result)
    with pm.Model() as model:
        for name, source, message in [
            ("x", pmemb.fit_map(text_model).similarity([WORDS[:2]]), "no draws"),
            ("x", pmemb.table(result), "given a DataFrame"),
            ("x", draws.where(draws["word"] != "t2w9"), "1 of .* word=t2w9"),
            ("word", result, "another name"),
        ]:
            with pytest.raises(pmemb.PmembError, match=message):
                latent(name, source)
    assert not model.named_vars and not model.coords


def measurements(rng, sd, spread=1.0):
    """True values, and draws around one noisy measurement of each."""
    true = rng.normal(3, spread, len(sd))
    errors = rng.normal(0, sd, (400, len(sd)))
    return true, rng.normal(true, sd) + errors - errors.mean(axis=0)


def test_true_values_have_the_closed_forms_mean_and_spread():
    sd = np.tile([0.01, 0.5, 2], 500)
    true, draws = measurements(np.random.default_rng(0), sd)
    values, kappa = true_values(draws), 1 / (1 + sd**2)
    assert abs(values.mean(axis=0) - 3 - kappa * (draws.mean(axis=0) - 3)).max() < 0.3
    ratios = (values.std(axis=0) / (sd * kappa**0.5)).reshape(-1, 3).mean(axis=0)
    np.testing.assert_allclose(ratios, 1, atol=0.1)
    bare, ours = (np.polyfit(each.mean(axis=0), true, 1)[0] for each in (draws, values))
    assert bare < 0.6 and ours == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("n_items, spread", [(6, 1), (40, 1), (40, 0)])
def test_true_values_are_covered_among_few_items_and_where_all_are_equal(n_items, spread):
    rng, inside = np.random.default_rng(0), []
    for _ in range(25):
        true, draws = measurements(rng, rng.uniform(0.3, 1, n_items), spread)
        values = true_values(draws)
        inside.append(abs(values.mean(axis=0) - true) < 1.645 * values.std(axis=0))
    assert np.mean(inside) > 0.8 and (np.mean(inside) < 0.97 or not spread)


def test_an_error_that_shifts_or_stretches_all_items_shrinks_none():
    rng = np.random.default_rng(0)
    draws = rng.normal(0, 1, (500, 1)) + rng.normal(1, 0.3, (500, 1)) * rng.normal(size=30)
    values = true_values(draws)
    np.testing.assert_allclose(values.mean(axis=0), draws.mean(axis=0), atol=1e-9)
    np.testing.assert_allclose(values.std(axis=0), draws.std(axis=0), atol=1e-9)


def test_measurements_are_shrunk_and_a_posterior_is_not(text_model, text_fit):
    def centre(source, **options):
        with pm.Model() as model:
            x, z = latent("x", source, **options), model["x_z"]
        return x.eval({z: np.zeros(z.type.shape)}, mode="FAST_COMPILE")

    alike, poles = [f"t0w{rank}" for rank in range(4, 16)], (["t0w0", "t0w1"], ["t1w0", "t1w1"])
    for fit, is_shrunk in [(pmemb.fit_bootstrap(text_model), True), (text_fit, False)]:
        result = fit.association(alike, *poles, placebo=False)
        draws = result["posterior"]["association"]
        np.testing.assert_allclose(centre(result, shrink=False), draws.mean(["chain", "draw"]))
        np.testing.assert_array_equal(centre(draws), centre(result, shrink=is_shrunk))
        assert centre(result, shrink=True).std() < 0.99 * centre(result, shrink=False).std()


@pytest.mark.filterwarnings("ignore:Skipped 1 of 30")
def test_scores_after_a_blank_row_join_the_tables_own_rows(speeches, text_fit):
    table = speeches[:30].sample(frac=1, random_state=0)
    table.loc[table.index[3], "text"] = ""
    table.loc[7, "text"] = "t2w0 t2w1 " * 200
    scores = pmemb.score_documents(text_fit, pmemb.read_corpus(table, min_count=1), ["t2w0"])
    rated = table.index[table["text"] != ""]
    with pm.Model(coords={"document": rated}):
        assert rated[drawn(latent("x", scores), 20).mean(axis=0).argmax()] == 7
    with pm.Model(coords={"document": table.index}), pytest.raises(pmemb.PmembError, match="lacks"):
        latent("x", scores)
