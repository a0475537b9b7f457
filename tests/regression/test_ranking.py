"""What changed: its order, its size, its date, and the text that shows it."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import pmemb
from pmemb.regression.answers import ranking
from pmemb.regression.estimator import comparison as parts

YEARS = 1960 + np.arange(120) // 3


@pytest.fixture(scope="module")
def table(speeches):
    """t0w2 is silent from 1970 to 1984, and then takes t1w2's places too. t1w5 ends in 1985.

    In the last year alone, t3w3 takes t4w3's places. Every text has a rare word of its own.
    """
    text = speeches.text.mask(
        np.isin(YEARS, range(1970, 1985)), speeches.text.str.replace("t0w2 ", "")
    )
    text = text.str.removesuffix("t0w2")
    text = text.mask(YEARS >= 1985, text.str.replace("t1w2", "t0w2").str.replace("t1w5", ""))
    text = text.mask(np.arange(120) == 119, text.str.replace("t4w3", "t3w3"))
    text = [each.replace("t0w2", f"Rare{n}, t0w2", 1) for n, each in enumerate(text)]
    return pd.DataFrame({"text": text, "year": YEARS})


@pytest.fixture(scope="module")
def model(table):
    return pmemb.SGNS(pmemb.read_corpus(table, keep_text=True), 8, subsample=0)


@pytest.fixture(scope="module")
def regression(model):
    return pmemb.fit_regression(model, "smooth(year, k=8)")


@pytest.fixture(scope="module")
def changes(regression):
    return regression.changes(along="year")


def test_a_change_across_a_silence_is_dated_at_the_first_use_after_it(changes, table):
    row, uses = changes.loc["t0w2"], table["text"].str.count("t0w2")
    assert changes.index[0] == "t0w2" and row["when"] == 1985 and row["when_lower"] <= 1970
    assert row["count_before"] == uses[YEARS < 1985].sum()
    assert row["count_after"] == uses[YEARS >= 1985].sum()
    assert row["nearer_after"] and not {"t1w2", "t1w5"} & set(row["nearer_after"])


def test_every_date_is_a_use_with_enough_text_on_both_sides(changes, table):
    for word, row in changes.iterrows():
        uses = table["text"].str.count(rf"{word}\b")
        assert uses[row["when"] == YEARS].any() and row["when_lower"] <= row["when"]
        for side in (uses[row["when"] > YEARS], uses[row["when"] <= YEARS]):
            assert side.sum() >= 10 and np.count_nonzero(side) >= 3


def test_a_words_shrunk_effect_does_not_depend_on_the_others_asked(model, changes):
    regression, words = pmemb.fit_regression(model, "smooth(year, k=8)"), ["t0w2", "t2w4"]
    contrasts = [regression.contrast({"year": 1995}, {"year": 1965}) for _ in range(2)]
    for few, whole in [
        (regression.changes(words, along="year"), changes),
        (contrasts[0].differences(words), contrasts[1].differences()),
    ]:
        np.testing.assert_allclose(few["shrunk_effect"], whole["shrunk_effect"][few.index], 1e-2)


def test_shrinking_recovers_the_posterior_mean_of_a_known_prior():
    rng = np.random.default_rng(0)
    se = rng.choice([0.02, 0.2], 1000)
    effects = rng.uniform(0, 0.25, 1000) + se * rng.standard_normal(1000)
    estimates = effects[:, None] + 1.645 * se[:, None] * [0, -1, 1]
    shrunk = ranking.posterior(ranking.fit_prior(estimates), estimates)[:, 0]
    exact = stats.truncnorm.mean(-effects / se, (0.25 - effects) / se, effects, se)
    assert np.median(abs(shrunk - exact)) < 0.01
    assert (
        (se[np.argsort(-shrunk)[:40]] < 0.1).mean()
        > 0.8
        > (se[np.argsort(-effects)[:40]] < 0.1).mean()
    )


@pytest.mark.parametrize("size", [0, 0.3])
def test_the_distance_is_unbiased_and_its_interval_holds(size):
    rng, centre, rows = np.random.default_rng(0), 2 * np.eye(20)[0], []
    shares = rng.dirichlet(np.full(15, 5))
    for _ in range(600):
        noise = 0.06 * np.sqrt(shares)[:, None] * rng.standard_normal((15, 20))
        values = noise + np.outer(shares, size * np.eye(20)[1])
        found = parts.distance(
            parts.Parts(values[:, None], np.ones(15), shares[:, None, None]), centre
        )
        rows.append((found.tangent - size**2 / 4, found.margin))
    errors, margins = np.transpose(rows)
    assert (
        abs(errors.mean()) < 4 * stats.sem(errors) and 0.85 < np.mean(abs(errors) < margins) < 0.98
    )


@given(st.lists(st.floats(0, 1), min_size=1, max_size=30))
def test_q_is_benjamini_and_hochbergs(p):
    frame = pd.DataFrame({"p": p, "shrunk_effect": 0.0})
    q = ranking.ranked(frame, np.full(len(p), 999), "document")[0]["q"].sort_index()
    np.testing.assert_allclose(q, stats.false_discovery_control(p), atol=1e-12)


def test_a_takeover_has_the_distance_that_a_name_of_its_own_would_give(speeches):
    def model(name):
        edited = speeches.text.str.replace("t4w9", name).str.replace("t3w9", name)
        corpus = pmemb.read_corpus(speeches.assign(text=speeches.text.mask(left, edited)))
        return pmemb.SGNS(corpus, 5, core=40, subsample=0)

    left = speeches.party == "left"
    apart = pmemb.table(pmemb.fit_map(model("other")).similarity([("t4w9", "other")]))["estimate"]
    groups = pmemb.fit_groups(model("t4w9"), "party")
    row = groups.contrast("left", "right").differences(["t4w9"]).iloc[0]
    assert row["distance"] == pytest.approx(1 - apart.item(), rel=0.1)
    assert (
        row["effect"] == pytest.approx(row["distance"] - row["null_mean"])
        and row["null_mean"] < 0.05
    )


def test_passages_show_each_side_and_a_file_quotes_its_own_tokens(regression, model, tmp_path):
    regression.save(tmp_path / "a.nc")
    loaded, gap = pmemb.load(tmp_path / "a.nc"), regression.contrast({"year": 1995}, {"year": 1965})
    quoted, saved = (each.passages("t0w2", along="year", width=3) for each in (regression, loaded))
    assert list(quoted["side"]) == ["before"] * 3 + ["after"] * 3 and quoted.attrs["when"] == "1985"
    for frame, later in [(quoted, "after"), (gap.passages("t0w2", width=3), "a")]:
        is_later = frame["side"] == later
        assert (frame["year"] == YEARS[frame.index]).all() and (
            (frame["year"] >= 1985) == is_later
        ).all()
        assert ((frame["text"].str.count("t1") >= 4) == is_later).all()
    assert saved.index.equals(quoted.index) and (saved["text"].str.split().str[3] == "t0w2").all()
    wide = [each.passages("t0w2", along="year", width=999)["text"] for each in (regression, loaded)]
    assert (
        wide[0].str.contains("Rare").all() and wide[1].str.contains("[…] t0w2", regex=False).all()
    )
    assert loaded.passages("t0w2", along="year", width=3, corpus=model.data).equals(quoted)
    with pytest.raises(pmemb.PmembError, match="not the corpus"):
        loaded.passages("t0w2", along="year", corpus=model.data.subset(slice(50)))


def test_a_curve_shows_its_uses_and_has_no_line_across_a_silence(regression, table):
    for years in (range(1960, 2000), [1961, 1966, 1990, 1999]):
        result = regression.at(year=years).similarity([("t0w2", "t1w5")])
        figure = pmemb.plots.plot_intervals(result)
        x, y = figure.axes[0].lines[0].get_data()
        joined = ~np.isnan(y[:-1] + y[1:])
        assert joined[-1] and not (joined & (x[:-1] < 1985) & (x[1:] >= 1970)).any()
        assert [text.get_text().split(":")[0] for text in figure.axes[0].texts] == ["t1w5", "t0w2"]
        plt.close(figure)
    counts = table["text"].str.count("t1w5").groupby(YEARS).sum()
    np.testing.assert_array_equal(result["uses"]["count"].sel(used_word="t1w5"), counts)


def test_the_mean_of_a_list_has_no_uses_to_show(regression):
    curve, lists = regression.at(year=[1961, 1990, 1999]), (["t2w0", "t2w1"], ["t0w0"], ["t1w0"])
    for average in (False, True):
        result = curve.association(*lists, average=average, placebo=False)
        assert ("uses" in result.children) != average


def test_a_listed_neighbour_is_one_that_its_side_uses(regression):
    listed = regression.at(year=[1962, 1998]).neighbors("t1w0", k=20)
    assert "t1w5" in listed.loc[1962].index and "t1w5" not in listed.loc[1998].index


def test_too_few_units_for_a_ranking_are_told_and_bound_p(model):
    groups = pmemb.fit_groups(model, (YEARS - 1960) // 10, unit="year")
    contrast = pmemb.fit_groups(model, YEARS >= 1980, unit="8 periods").contrast(True, False)
    with pytest.warns(pmemb.PmembWarning, match="too few units.*chose beforehand"):
        assert contrast.differences()["p"].min() >= 2**-7
    # The units of the groups that a contrast leaves out do not count.
    row = groups.contrast(3, 0).differences(["t0w2"]).iloc[0]
    assert row["p"] >= 2.0 ** (1 - row["units_a"] - row["units_b"])


def test_a_passage_says_how_much_of_its_side_has_its_wording(table):
    """A set phrase is quoted once, so it would otherwise look as rare as the others."""
    formula = " t3w0 t3w1 t0w2 t3w2 t3w3" * 40
    corpus = pmemb.read_corpus(
        table.assign(text=table.text.mask(YEARS >= 1985, table.text + formula))
    )
    regression = pmemb.fit_regression(pmemb.SGNS(corpus, 8, subsample=0), "smooth(year, k=8)")
    quoted = regression.passages("t0w2", along="year", width=2)
    share, text = quoted.query("side == 'after'")[["phrase_share", "text"]].iloc[0]
    assert "t3w0 t3w1 t0w2" in text or "t0w2 t3w2 t3w3" in text
    later = np.greater_equal(YEARS, int(quoted.attrs["when"]))
    n_uses = sum(
        text.count("t0w2") for text, is_later in zip(corpus.documents(), later) if is_later
    )
    assert share == pytest.approx(40 * np.sum(YEARS >= 1985) / n_uses, abs=0.005)
    assert quoted["phrase_share"].nsmallest(5).max() < 0.2 and quoted.attrs["p"] < 0.01


def test_the_first_rows_of_a_ranking_say_how_many_were_found(changes, tmp_path):
    pmemb.report({"Top": changes.head(1)}, tmp_path / "top.html")
    found = f"{(changes['q'] < 0.1).sum()} of the {len(changes)} tested"
    assert found in (tmp_path / "top.html").read_text(encoding="utf-8")
