"""Word lists whose words are not all there in every group."""

import json

import matplotlib.pyplot as plt
import numpy as np
import pytest

import pmemb

WORDS, A, B = ["t0w1", "t0w2", "t1w3"], ["t0w0", "t0w4"], ["t1w0", "t1w4"]
FIRST, SECOND = (["t0w1", "t0w2"], ["t1w1", "t2w2"]), (A, B)


@pytest.fixture(scope="module")
def model(speeches):
    """t1w3 comes into use after the first era."""
    texts = speeches.text.mask(speeches.era == 0, speeches.text.str.replace("t1w3", ""))
    corpus = pmemb.read_corpus(speeches.assign(text=texts, year=np.arange(120) // 3))
    return pmemb.SGNS(corpus, 5, subsample=0)


@pytest.fixture(scope="module")
def sources(model):
    groups, years = pmemb.fit_groups(model, "era"), pmemb.fit_regression(model, "smooth(year, k=4)")
    return {
        "groups": groups,
        "curve": years.at(year=[0, 20, 39]),
        "contrast": groups.contrast(2, 0),
    }


@pytest.mark.parametrize("name", ["groups", "curve", "contrast"])
def test_a_list_uses_the_same_words_at_every_point_and_names_the_rest(sources, name):
    source = sources[name]
    with pytest.warns(pmemb.PmembWarning, match="Left out of words.*t1w3"):
        result = source.association(WORDS, A, B, average=True)
    assert json.loads(result.attrs["left_out"]) == {"words": ["t1w3"]}
    each = source.association(WORDS[:2], A, B, placebo=False)["estimate"]["association"]
    table = pmemb.table(result)
    np.testing.assert_allclose(table["estimate"], each.mean("word"), atol=1e-6)
    assert table[["lower", "upper", "placebo_mean", "placebo_p"]].notna().all(axis=None)
    plt.close(pmemb.plots.plot_intervals(result))
    with pytest.warns(pmemb.PmembWarning, match="Left out of y"):
        assert pmemb.table(source.weat(WORDS[:2], ["t1w3", "t1w2"], A, B))["se"].notna().all()


def test_a_masked_value_gives_its_own_count(sources):
    row = pmemb.table(sources["curve"].similarity([("t1w3", "t1w0")])).iloc[0]
    assert row["count_first"] == 0 and "has 0 uses near 'year=0'" in row["masked"]


def test_the_cosine_of_two_axes_and_its_error_match_a_function_of_ones_own(text_fit):
    def own(vectors):
        units = vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)
        ends = [part.mean(axis=-2) for part in np.split(units, 4, axis=-2)]
        first, second = ends[0] - ends[1], ends[2] - ends[3]
        cosine = np.vecdot(first, second) / np.sqrt(
            np.vecdot(first, first) * np.vecdot(second, second)
        )
        return np.arctanh(cosine)

    expected = text_fit.quantity(own, [w for end in FIRST + SECOND for w in end])
    with pytest.warns(pmemb.PmembWarning, match="repeats"):
        found = text_fit.axis_similarity((FIRST[0] * 2, FIRST[1]), SECOND)
    for group in ("estimate", "posterior"):
        np.testing.assert_allclose(
            found[group]["axis_similarity"], np.tanh(expected[group]["quantity"]), atol=1e-4
        )


@pytest.mark.parametrize("name", ["groups", "curve", "contrast"])
def test_axes_are_compared_wherever_queries_are(sources, name):
    one, other = (
        pmemb.table(sources[name].axis_similarity(*axes, resample_words=True))
        for axes in [(FIRST, SECOND), (SECOND, FIRST)]
    )
    np.testing.assert_allclose(one["estimate"], other["estimate"], atol=1e-6)
    assert (one["lower"] < one["upper"]).all() and one["placebo_p"].between(0, 1).all()


def test_one_value_goes_through_robustness_and_explain(model):
    def query(fit):
        return fit.projection(WORDS[:2], (A, B), average=True)

    grid = pmemb.robustness(model, query, method="laplace", dim=[4, 5])
    assert len(grid) == 2 and grid["always_excludes_zero"].all()
    groups = pmemb.fit_groups(model, "party").contrast("left", "right")
    why = pmemb.explain(groups, model.data, lambda fit: fit.axis_similarity(FIRST, SECOND))
    se = pmemb.table(groups.axis_similarity(FIRST, SECOND))["se"].item()
    assert np.linalg.norm(why.units["change"]) == pytest.approx(se, rel=0.3)
