"""Whether two poles hold together, and a list's neighbours."""

import numpy as np
import pytest

import pmemb
from pmemb.queries.axes import held_out_margins
from pmemb.queries.directions import normalize

POLES = ["t0w0", "t0w1", "t0w2"], ["t1w0", "t1w3"]


@pytest.fixture(scope="module")
def groups(text_model):
    return pmemb.fit_groups(text_model, "party")


def test_poles_that_do_not_hold_together_are_told(text_fit, groups):
    mixed = ["t0w0", "t1w0", "t2w0", "t3w0"], ["t0w1", "t0w2", "t1w1", "t1w2", "t2w1", "t2w2"]
    for source in (text_fit, groups):
        assert (source.projection(["t0w5"], POLES, placebo=False)["poles"]["margin"] > 0).all()
        with pytest.warns(pmemb.PmembWarning, match="poles do not hold together"):
            result = source.projection(["t0w5"], mixed, average=True, placebo=False)
        assert "do not hold" in result.attrs["warnings"]


def test_a_pair_of_opposites_is_held_out_together():
    pairs, gender = np.eye(5)[:4], 0.2 * np.eye(5)[4]
    directions = normalize(np.vstack([pairs + gender, pairs - gender]))
    np.testing.assert_allclose(held_out_margins(directions, 4), 2 * 0.04 / 1.04)
    assert np.isnan(held_out_margins(directions[3:], 1)[0])


def test_a_lists_neighbours_leave_out_its_own_words(text_fit, groups):
    fit = text_fit
    nearest, rows = fit.neighbors(POLES[0], k=13), [fit.words.index(word) for word in POLES[0]]
    assert set(nearest.index) == {f"t0w{rank}" for rank in range(3, 16)}
    cosines = fit.directions[rows] @ fit.directions[fit.words.index(nearest.index[0])]
    assert nearest["similarity"].iloc[0] == pytest.approx(cosines.mean())
    assert set(groups.neighbors(POLES[0], k=13).loc["left"].index) == set(nearest.index)
    assert len(groups.contrast("left", "right").neighbors(POLES[0], k=3)) == 3
