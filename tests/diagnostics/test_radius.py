import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pmemb.errors import PmembError
from pmemb.stability import is_stable, stable_radius


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.integers(1, 8), min_size=1, max_size=20),
    st.integers(1, 9),
    st.integers(1, 19).map(lambda twentieths: twentieths / 20),
)
def test_verdict_and_radius_follow_the_definition(distances, r, p):
    def holds(radius):
        return np.mean(np.array(distances) < radius) > p

    assert is_stable(distances, r, p) is bool(holds(r))
    smallest = stable_radius(distances, p)
    assert holds(smallest) and not holds(np.nextafter(smallest, 0))


def test_each_word_is_judged_over_the_pairs_that_have_it():
    pairs = [
        pd.DataFrame({"distance": [1.0, 5.0]}, ["war", "peace"]),
        pd.DataFrame({"distance": [7.0, 2.0, 4.0]}, ["peace", "war", "navy"]),
    ]
    radius = stable_radius(pairs, 0.5, per_word=True).to_series()
    assert radius.to_dict() == pytest.approx({"war": 2, "peace": 7, "navy": 4})
    assert list(is_stable(pairs, 3, 0.5, per_word=True)) == [True, False, False]
    assert stable_radius(pairs, 0.5) == pytest.approx(4)
    assert stable_radius(pairs[0], 0.4) == pytest.approx(1)
    assert stable_radius(pairs[0], per_word=True).sel(word="peace") == pytest.approx(5)


@pytest.mark.parametrize(
    "arguments", [([1], 1, 90), ([1], -1), ([], 1), ([-1], 1), ("a.txt", 1), (pd.DataFrame(), 1)]
)
def test_bad_arguments_are_refused(arguments):
    with pytest.raises(PmembError):
        is_stable(*arguments)
