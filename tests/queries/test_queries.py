import itertools
import json

import arviz as az
import numpy as np
import pytest

import pmemb

X, Y = ["t0w1", "t0w2", "t0w14"], ["t1w1", "t2w2", "t1w15"]
A, B = ["t0w0", "t0w3"], ["t1w0", "t1w3", "t1w4"]


def vector(fit, word):
    return fit.vectors[fit.words.index(word)]


def unit(v):
    return v / np.linalg.norm(v)


def cos(fit, a, b):
    return unit(vector(fit, a)) @ unit(vector(fit, b))


def association(fit, word):
    return np.mean([cos(fit, word, a) for a in A]) - np.mean([cos(fit, word, b) for b in B])


def estimate(result):
    return result["estimate"][result.attrs["quantity"]].values


def test_point_values_match_plain_formulas(text_fit):
    fit, (a, b) = text_fit, ("t0w14", "t1w0")
    assert estimate(fit.similarity([(a, b)])) == pytest.approx(cos(fit, a, b))
    assert estimate(fit.distance((a, b))) == pytest.approx(
        np.linalg.norm(vector(fit, a) - vector(fit, b))
    )
    score = vector(fit, a) @ fit.context_vectors[fit.contexts.index(b)]
    assert estimate(fit.cooccurrence([(a, b)])) == pytest.approx(1 / (1 + np.exp(-score)))
    assert estimate(fit.association(X, A, B)) == pytest.approx([association(fit, x) for x in X])
    poles = [np.mean([unit(vector(fit, word)) for word in pole], axis=0) for pole in (A, B)]
    expected = unit(vector(fit, a)) @ unit(poles[0] - poles[1])
    assert estimate(fit.projection([a], (A, B))) == pytest.approx(expected)


def test_weat_matches_its_definition(text_fit):
    result = text_fit.weat(X, Y, A, B)
    s = np.array([association(text_fit, word) for word in X + Y])
    statistic = s[:3].sum() - s[3:].sum()
    assert estimate(result) == pytest.approx([statistic, statistic / 3 / s.std()])
    splits = [2 * sum(chosen) - s.sum() for chosen in itertools.combinations(s, 3)]
    assert result["permutation"]["p_value"] == pytest.approx(np.mean(splits >= statistic - 1e-12))
    without = result["leave_one_out"]["statistic"].sel(word=X[0])
    assert without == pytest.approx(statistic - s[0])
    assert result["posterior"]["weat"].sel(measure="effect_size").max() <= 2
    assert list(pmemb.table(result).index) == ["statistic", "effect_size"]


def test_derived_quantities_have_the_draws_of_their_parts(text_fit):
    cosines = text_fit.similarity([("t0w1", "t2w0"), ("t0w1", "t3w0")])["posterior"]["similarity"]
    difference = text_fit.association(["t0w1"], ["t2w0"], ["t3w0"])["posterior"]["association"]
    error = difference.values[..., 0] - (cosines.values[..., 0] - cosines.values[..., 1])
    assert np.sqrt(np.mean(error**2)) < 0.1 * difference.std()  # independent draws would give 1.4


def test_own_quantities_are_checked(text_fit):
    own = text_fit.quantity(
        lambda v: np.linalg.norm(v[..., 0, :] - v[..., 1, :], axis=-1), [X[0], Y[0]]
    )
    built_in = text_fit.distance([[X[0], Y[0]]])
    assert pmemb.table(own)["se"].item() == pytest.approx(pmemb.table(built_in)["se"].item(), 0.1)
    with pytest.warns(pmemb.PmembWarning, match="rotated"):
        text_fit.quantity(lambda v: v[..., 0, 0], X)
    with pytest.raises(pmemb.PmembError, match="must map"):
        text_fit.quantity(np.sum, X)


def test_arviz_and_table_agree_and_repeats_get_their_own_label(text_fit):
    result = text_fit.similarity([("T0W1", "t1w1"), ("t0w1", "t1w1"), ("t0w1", "t0w1")])
    assert len(set(result["posterior"]["pair"].values)) == 3
    assert list(result["posterior"]["first"].values) == ["t0w1"] * 3
    summary, table = az.summary(result, ci_prob=0.8, round_to="none"), pmemb.table(result, 0.8)
    np.testing.assert_allclose(
        table[["se", "lower", "upper"]], summary[["sd", "eti80_lb", "eti80_ub"]], atol=1e-9
    )
    assert set(table["interval"]) == {"80% equal-tailed"}
    assert table["count_first"].iloc[0] == text_fit.vocabulary.counts[text_fit.words.index("t0w1")]


def test_results_and_tables_carry_the_settings(topics, tmp_path):
    model = pmemb.SGNS(topics, 4, core=50, window=3, prior_scale=0.5)
    expected = {"dim": 4, "window": 3, "prior": "Normal(0, 0.5)", "unit": "author", "seed": 7}
    expected |= {"version": pmemb.__version__}
    groups = pmemb.fit_groups(model, "party", unit="author", seed=7)
    regression = pmemb.fit_regression(model, "party", unit="author", seed=7)
    fit = pmemb.fit_bootstrap(model, unit="author", seed=7)
    for source in (fit, groups, groups.contrast("left", "right"), regression.at(party="left")):
        result = source.association(X[:1], A, B, resample_words=True)
        for each in (result, pmemb.table(result), source.neighbors("t0w0", 2)):
            assert each.attrs.items() >= expected.items()
        assert pmemb.table(result)["placebo_p"].between(0, 1).all()
    fit.weat(X, Y, A, B).to_netcdf(tmp_path / "result.nc", engine="h5netcdf")


def test_a_map_fit_has_no_intervals(text_model):
    fit = pmemb.fit_map(text_model)
    assert "posterior" not in fit.similarity([X[:2]]).children
    assert "lower" not in pmemb.table(fit.weat(X, Y, A, B)) and "lower" not in fit.neighbors("t0w0")
    assert fit.to_datatree()["estimate"]["rho"].shape == (80, 5)


def test_neighbors_are_the_nearest_and_their_chances_add_up(text_fit):
    others = sorted(set(text_fit.words) - {"t0w0"}, key=lambda word: -cos(text_fit, "t0w0", word))
    top = text_fit.neighbors("t0w0", k=5)
    assert list(top.index) == others[:5]
    assert ((top["lower"] < top["similarity"]) & (top["similarity"] < top["upper"])).all()
    draws = text_fit.similarity([("t0w0", w) for w in others])["posterior"]["similarity"].values[0]
    expected = (draws >= np.sort(draws)[:, [-5]]).mean(axis=0)
    np.testing.assert_allclose(top["p_top_k"], expected[:5], atol=0.005)


def test_unknown_words_are_named_or_dropped_on_request(text_fit):
    with pytest.raises(KeyError, match="(?s)'t0w1x' is unseen.*'t0w1'.*'nope'"):
        text_fit.association(["t0w1x"], A, ["nope"])
    with pytest.warns(pmemb.PmembWarning, match="nope"):
        result = text_fit.association([*X, "nope"], A, B, missing="drop")
    assert json.loads(result.attrs["dropped"]) == ["nope"] and len(estimate(result)) == 3


@pytest.mark.parametrize(
    ("query", "message"),
    [
        (lambda fit: fit.similarity([]), "empty"),
        (lambda fit: fit.similarity([X]), "not a pair"),
        (lambda fit: fit.similarity([(1, 2)]), "strings"),
        (lambda fit: fit.cooccurrence([("t0w0", "t0w15")]), "not contexts"),
        (lambda fit: fit.projection(X, A + B), "two word lists"),
        (lambda fit: fit.neighbors("t0w0", k=0), "whole number"),
        (lambda fit: pmemb.table(fit.similarity([A]), prob=90), "between 0 and 1"),
    ],
)
def test_bad_queries_are_refused(text_fit, query, message):
    with pytest.raises(pmemb.PmembError, match=message):
        query(text_fit)


def test_vector_draws_are_triangular_or_refused_when_too_many(text_model, text_fit):
    rho = text_fit.to_datatree()["posterior"]["rho"].values[0][:, text_model.anchors]
    assert (np.triu(rho, 1) == 0).all() and (np.diagonal(rho, 0, 1, 2) > 0).all()
    with pytest.raises(MemoryError, match="words="):
        pmemb.fit_laplace(text_model, draws=10**9).to_datatree()
