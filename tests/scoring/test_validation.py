"""Scores against ratings."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import pmemb

POLES = ["t0w0", "t0w1", "t0w2"], ["t1w0", "t1w3"]


def test_validation_is_the_jackknife_of_plain_correlations(unseen, scores):
    rng, estimates = np.random.default_rng(0), scores.documents()["estimate"].to_numpy()
    ratings = np.where(np.arange(240) < 180, estimates + rng.normal(0, 40, 240), np.nan)
    table = scores.validate(ratings, unit="author")
    counted = pmemb.count_words(unseen, POLES).documents()["estimate"]
    data = pd.DataFrame({"score": estimates, "counted seeds": counted})[:180]

    def plain(rows):
        found = rows.corrwith(pd.Series(ratings))
        return [*found, found["score"] - found["counted seeds"]]

    left_out = [plain(data[np.arange(180) // 6 != author]) for author in range(30)]
    np.testing.assert_allclose(table["estimate"], plain(data), atol=1e-5)
    np.testing.assert_allclose(table["se"], np.sqrt(29 * np.var(left_out, axis=0)), rtol=1e-4)
    reach = (table["upper"] - table["estimate"]) / table["se"]
    assert reach["difference"] == pytest.approx(stats.t.ppf(0.95, 29))
    assert list(table["rated"]) == [180] * 3


def test_random_ratings_agree_a_tenth_of_the_time(scores):
    ratings = np.random.default_rng(0).normal(size=(200, 240))
    tables = (scores.validate(each, unit=False) for each in ratings)
    found = np.mean([(table["lower"] > 0) | (table["upper"] < 0) for table in tables], axis=0)
    assert (found > 0.03).all() and (found < 0.18).all()


@pytest.mark.parametrize(
    ("ratings", "cause"),
    [
        ("party", "must be numbers"),
        ("nothing", "no column"),
        ([1, 2], "each of the 240"),
        ([3] * 240, "Every rating is 3"),
        ([1, 2] + [None] * 238, "Rate more"),
        ([np.inf] * 240, "must be numbers"),
    ],
)
def test_bad_ratings_are_refused(scores, ratings, cause):
    with pytest.raises(pmemb.PmembError, match=cause):
        scores.validate(ratings)


def test_ratings_are_matched_by_the_tables_index(fit, speeches):
    table = speeches.assign(rating=speeches["text"].str.count("t0"))[::2]
    scores = pmemb.score_documents(fit, pmemb.read_corpus(table), POLES)
    shuffled = table["rating"].sample(frac=1, random_state=0)
    pd.testing.assert_frame_equal(scores.validate(shuffled), scores.validate("rating"))


def test_validation_chooses_the_unit_that_the_ratings_belong_to(unseen, scores):
    table = scores.validate((unseen.metadata["party"] == "left").to_numpy())
    assert table.attrs["rating_unit"] == "author" and list(table["units"]) == [40] * 3
