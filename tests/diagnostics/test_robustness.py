import matplotlib.pyplot as plt
import numpy as np
import pytest

import pmemb
from pmemb.model.counts.counting import Counting

PAIRS = [("t0w0", "t0w1"), ("t2w3", "t4w3")]


def query(fit):
    return fit.similarity(PAIRS)


def test_a_grid_equals_separate_fits_and_counts_once_a_window(text_model, topics, monkeypatch):
    counted, count = [], Counting.count
    monkeypatch.setattr(Counting, "count", lambda *args: counted.append(args[0]) or count(*args))
    options = {"method": "laplace", "dim": [3, 4], "window": (2, 3), "seed": 5}
    grid = pmemb.robustness(text_model, query, **options)
    assert [counting.window for counting in counted] == [2, 3]
    assert list(zip(grid["dim"], grid["window"]))[::2] == [(3, 2), (3, 3), (4, 2), (4, 3)]
    for (dim, window), rows in grid.groupby(["dim", "window"]):
        model = pmemb.SGNS(topics, dim, window=window, core=50, subsample=0)
        expected, columns = (
            pmemb.table(query(pmemb.fit_laplace(model, seed=5))),
            ["estimate", "lower"],
        )
        np.testing.assert_allclose(rows[columns], expected[columns], atol=1e-6)
    assert grid.attrs["seed"] == 5 and "dim" not in grid.attrs

    figure = pmemb.plots.plot_robustness(grid)
    heights = figure.axes[0].collections[1].get_offsets()[:, 1]
    np.testing.assert_allclose(heights, sorted(grid["estimate"][::2]))
    plt.close(figure)


def test_the_sign_holds_only_where_every_setting_agrees(text_model):
    def flips_with_dim(fit):
        a, b = (["t0w0"], ["t1w0"]) if fit.vectors.shape[1] == 3 else (["t1w0"], ["t0w0"])
        return fit.association(["t0w1"], a, b)

    for dims, holds in [([3, 4], False), ([4, 5], True)]:
        grid = pmemb.robustness(text_model, flips_with_dim, method="map", dim=dims)
        assert list(grid["sign_holds"]) == [holds] * 2


def test_a_warning_names_its_setting(text_model):
    with pytest.warns(pmemb.PmembWarning, match="With max_iterations=2: .*did not converge"):
        grid = pmemb.robustness(text_model, query, method="map", max_iterations=[2, 5000])
    assert list(grid["warnings"] != "") == [True, True, False, False]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({}, "Give settings"),
        ({"dim": []}, "empty"),
        ({"dim": [3, 0]}, "whole number"),
        ({"min_count": [1, 2]}, "min_count"),
        ({"dim": range(1, 200), "window": range(1, 200)}, "at most"),
    ],
)
def test_a_bad_grid_is_refused_before_any_fit(settings, message, text_model):
    with pytest.raises(pmemb.PmembError, match=message):
        pmemb.robustness(text_model, query, method=lambda model: 1 / 0, **settings)
