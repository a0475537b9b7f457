import arviz as az
import matplotlib.pyplot as plt
import numpy as np
import pytest
from scipy.spatial.distance import pdist

import pmemb
from pmemb.plots import plot_groups, plot_intervals, plot_map, plot_scores
from pmemb.reporting.figures.layout import MARKERS, label
from pmemb.reporting.figures.maps import map_positions

PAIRS = [("t0w0", "t0w1"), ("t0w0", "t1w1")]
LISTS = ["t0w0", "t0w1"], ["t1w0", "t1w1"], ["t0w2", "t0w3"], ["t1w2", "t1w3"]


@pytest.fixture(autouse=True)
def closed():
    yield
    plt.close("all")


@pytest.fixture(scope="module")
def crossed(text_model):
    """Two parties in three eras. One cell has two documents, which is too few."""
    party = np.array(["$a_$", "_b"] * 60)
    party[85::2] = "$a_$"
    with pytest.warns(pmemb.PmembWarning, match="masked"):
        return pmemb.fit_groups(text_model, [party, "era"], resamples=5)


def series(axes, linestyle="None"):
    marked = [line for line in axes.lines if line.get_marker() in MARKERS]
    return [line for line in marked if line.get_linestyle() == linestyle]


def has_zero_line(axes):
    return any(list(line.get_xdata()) == [0, 0] for line in axes.lines)


def test_rows_show_the_table_at_the_level_asked_for(text_fit):
    result = text_fit.similarity(PAIRS)
    figure, expected = plot_intervals(result, 0.8), pmemb.table(result, 0.8)
    (axes,) = figure.axes
    np.testing.assert_allclose(series(axes)[0].get_xdata(), expected["estimate"])
    bars = np.array(axes.collections[0].get_segments())[..., 0]
    np.testing.assert_allclose(bars, expected[["lower", "upper"]])
    assert "80%" in figure.get_supxlabel() and not has_zero_line(axes)


def test_arviz_draws_labels_with_dollars(text_model):
    labels = ["$$", "$50,000_$99,999"]
    groups = pmemb.fit_groups(text_model, labels * 60, resamples=5, unit=False)
    result = groups.similarity(PAIRS[:1])
    az.plot_forest(result).viz["figure"].item().canvas.draw()
    assert pmemb.table(result.sel(group="$$"))["group"].item() == "$$"
    assert pmemb.table(result).index.get_level_values("group").tolist() == labels


def test_joiners_stay_and_a_missing_glyph_is_told():
    assert label("می\u200cخواهم\x1b") == "می\u200cخواهم\\x1b"
    with pytest.warns(pmemb.PmembWarning, match="font.family"):
        assert label("北京 👩\u200d💻") == "北京 👩\u200d💻"


def test_weat_has_two_scales_with_zero_on_each(text_fit):
    statistic, size = plot_intervals(text_fit.weat(*LISTS)).axes
    assert statistic.get_xlim() != size.get_xlim()
    assert has_zero_line(statistic) and has_zero_line(size)


def test_crossed_groups_get_a_line_each_and_masked_cells_a_reason(crossed):
    result = crossed.similarity(PAIRS)
    figure, expected = plot_intervals(result), pmemb.table(result)["estimate"].to_numpy()
    figure.canvas.draw()  # "$a_$" is not valid mathtext
    assert [text.get_text() for text in figure.legends[0].get_texts()] == ["$a_$", "_b"]
    drawn = [[line.get_ydata() for line in series(axes, "-")] for axes in figure.axes]
    np.testing.assert_array_equal(np.transpose(drawn, (1, 2, 0)).ravel(), expected)
    assert np.isnan(expected).sum() == 2 and "in 2 units" in " ".join(
        figure.get_supxlabel().split()
    )


def test_unordered_groups_are_not_joined_and_a_contrast_is_drawn(text_model):
    groups = pmemb.fit_groups(text_model, [f"party {n % 20}" for n in range(120)], resamples=5)
    (axes,) = plot_groups(groups.similarity(PAIRS[:1])).axes
    assert [label.get_text() for label in axes.get_xticklabels()] == groups.labels
    assert series(axes) and not series(axes, "-")
    figure = plot_groups(groups.contrast("party 2", "party 1").similarity(PAIRS))
    assert figure.get_suptitle() == "party 2 minus party 1" and has_zero_line(figure.axes[0])


def test_the_map_is_the_principal_components_of_the_unit_vectors(text_fit):
    words = ["t0w0", "t0w1", "t1w0", "t1w1", "t1w2", "t2w0", "t3w0"]
    vectors = text_fit.vectors[[text_fit.words.index(word) for word in words]]
    vectors = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    u, s, _ = np.linalg.svd(vectors - vectors.mean(axis=0))
    points, _, shares = map_positions(text_fit, words)
    np.testing.assert_allclose(pdist(points), pdist(u[:, :2] * s[:2]), atol=1e-4)
    np.testing.assert_allclose(shares, s[:2] ** 2 / (s @ s), atol=1e-4)

    (axes,) = plot_map(text_fit, words, 0.8).axes
    clouds = map_positions(text_fit, words)[1].swapaxes(0, 1)
    for ellipse, cloud in zip(axes.patches, clouds, strict=True):
        radii = np.linalg.norm(ellipse.get_patch_transform().inverted().transform(cloud), axis=1)
        assert (radii <= 1).mean() == pytest.approx(0.8, abs=0.01)


def test_draws_that_no_vectors_could_give_stay_on_the_map(text_model):
    fit = pmemb.fit_bootstrap(text_model)
    for words in (["t0w0", "t0w1", "t0w2"], ["t0w0", "t0w9", "t1w0"]):
        assert abs(map_positions(fit, words)[1]).max() < 2


@pytest.mark.filterwarnings("ignore::FutureWarning")  # ArviZ's plots trigger xarray's
def test_arviz_draws_the_same_results(text_fit, crossed):
    contrast = crossed.contrast("_b / 0", "_b / 1")
    for result in [text_fit.weat(*LISTS), contrast.similarity(PAIRS)]:
        assert az.plot_forest(result, combined=True).viz["figure"].item().axes


def test_a_list_is_drawn_over_the_band_of_random_lists(text_model):
    groups = pmemb.fit_groups(text_model, "era", resamples=5)
    result = groups.association(LISTS[0], *LISTS[2:], average=True)
    table, (axes,) = pmemb.table(result), plot_intervals(result).axes
    band = axes.collections[-1].get_paths()[0].vertices[:, 1]
    assert set(band) == {*table["placebo_lower"], *table["placebo_upper"]}
    assert table["placebo_mean"].between(table["placebo_lower"], table["placebo_upper"]).all()


def test_the_placebo_band_leaves_out_the_words_that_its_p_value_rejects(text_fit):
    words = [word for word in text_fit.words[:60:2] if not word.endswith("w12")]
    table = pmemb.table(text_fit.association(words, ["t0w12"], ["t1w12"]))
    inside = table["estimate"].between(table["placebo_lower"], table["placebo_upper"])
    assert inside[table["placebo_p"] > 0.16].all() and not inside[table["placebo_p"] < 0.1].any()
    assert not inside.all()


def test_an_axis_names_its_poles_in_the_direction_of_their_sign(text_fit):
    result = text_fit.association(["t0w0"], *LISTS[2:])
    assert pmemb.table(result)["estimate"].item() > 0
    assert plot_intervals(result).axes[0].get_xlabel() == "association\n← t1w2… | t0w2… →"
    weat = plot_intervals(text_fit.weat(*LISTS, placebo=False)).axes[0].get_xlabel()
    assert weat == "WEAT: nearer t0w2… than t1w2…\n← t1w0… | t0w0… →"


def test_scores_run_along_a_column_that_is_called_year_or_is_named(speeches):
    years = 1900 + np.arange(len(speeches))
    scores = pmemb.count_words(pmemb.read_corpus(speeches.assign(year=years)), ["t0w0"])
    x, y = plot_scores(scores).axes[0].lines[0].get_data()
    np.testing.assert_allclose([x, y], [years, scores.documents()["estimate"]])

    scores = pmemb.count_words(pmemb.read_corpus(speeches.assign(born=years)), ["t0w0"])
    assert sum(bar.get_height() for bar in plot_scores(scores).axes[0].patches) == len(speeches)
    assert plot_scores(scores, along="born").axes[0].get_xlabel() == "born"
    with pytest.raises(pmemb.PmembError, match="no column 'party' of dates"):
        plot_scores(scores, along="party")
