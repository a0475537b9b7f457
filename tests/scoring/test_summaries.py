"""Means and regressions of scores: their units, their weights and their errors."""

import arviz as az
import numpy as np
import pandas as pd
import pytest
from scipy import signal, stats

import pmemb
from pmemb.corpus.units import named_units
from pmemb.queries.info import info_of


def rates(levels, **columns):
    """Documents that use the word "hawk" more at a higher level, and their counted scores."""
    rng = np.random.default_rng(0)
    counts = (40 + 8 * np.asarray(levels)).round().clip(0, 99).astype(int)
    texts = [["hawk"] * n + list(map(str, rng.integers(50, size=100 - n))) for n in counts]
    return pmemb.count_words(pmemb.read_corpus(pd.DataFrame({"text": texts, **columns})), ["hawk"])


def wander(rng, memory, n=240):
    shocks = rng.standard_normal(n + 50) * np.sqrt(1 - memory**2)
    return signal.lfilter([1], [1, -memory], shocks)[50:]


def slope(scores, formula="x", **options):
    return pmemb.table(scores.regress(formula, **options)).iloc[1]


def is_found(row):
    return row["lower"] > 0 or row["upper"] < 0


@pytest.fixture(scope="module")
def minutes():
    dates = pd.date_range("1995-01-10", periods=240, freq="45D").strftime("%Y-%m-%d")
    return rates(wander(np.random.default_rng(1), 0.85), date=dates)


def test_a_series_that_wanders_is_not_found_in_another(minutes):
    rng, found = np.random.default_rng(0), []
    for _ in range(40):
        minutes.corpus.metadata["x"] = wander(rng, 0.9)
        found.append([is_found(slope(minutes, unit=unit)) for unit in (None, False)])
    chosen, by_document = np.mean(found, axis=0)
    assert chosen < 0.35 and by_document > chosen + 0.15  # about 0.15 and 0.55


def test_periods_are_named_in_words_and_can_be_asked_for(minutes):
    minutes.corpus.metadata["x"] = np.sin(np.arange(240) / 20)
    name = slope(minutes)["unit"]
    assert name == "8 periods of about four years"
    assert slope(minutes, unit="8 periods")["unit"] == name
    dates = pd.to_datetime(minutes.corpus.metadata["date"])
    for unit, labels in {"year": dates.dt.year, "4 years of date": dates.dt.year // 4}.items():
        np.testing.assert_array_equal(
            named_units(minutes.corpus, unit).codes, pd.factorize(labels)[0]
        )
    with pytest.raises(pmemb.PmembError, match="no dates"):
        named_units(rates(np.zeros(9), year=np.arange(1990, 1999)).corpus, "month")


@pytest.mark.parametrize("written", ["%Y-%m-%d", "%m/01/%Y", "%a %b %d 10:20:30 +0000 %Y"])
def test_neither_a_bad_cell_nor_another_column_of_dates_hides_the_periods(written):
    rng, years = np.random.default_rng(0), np.arange(240) // 6
    dates = pd.to_datetime({"year": 1980 + years, "month": 1 + np.arange(240) % 6, "day": 3})
    sent = dates.dt.strftime(written).mask(np.arange(240) == 9, "1995-02-30")
    born = pd.Timestamp("1900") + pd.to_timedelta(rng.permutation(9999)[:240], "D")
    scores = rates(rng.standard_normal(40)[years], sent=sent, born=born, x=years % 2)
    assert slope(scores)["unit"] == "year of sent"


def test_a_column_called_year_gives_the_periods_whose_name_can_be_passed_back():
    years = 1980 + np.arange(40)
    corpus = rates(np.zeros(40), n_words=1500 + np.arange(40) * 7 % 41, year=years).corpus
    name, codes = named_units(corpus, "4 years").name, pd.factorize(years // 4)[0]
    assert name == "period of 4 years of year"
    np.testing.assert_array_equal(corpus.units(name), codes)


def test_an_age_is_no_cluster():
    rng = np.random.default_rng(0)
    ages = rng.integers(20, 70, 1000)
    x = ages / 10 + rng.standard_normal(1000)
    assert slope(rates(np.square(ages - 45) / 300, age=ages, x=x))["unit"] == "document"


def test_ids_in_order_of_party_are_clusters_though_some_change_party():
    rng, speakers = np.random.default_rng(0), np.arange(600) // 10
    party = (speakers >= 30) ^ (np.arange(600) % 97 == 0)
    scores = rates(rng.standard_normal(60)[speakers], speaker=speakers, x=party.astype(int))
    assert slope(scores)["unit"] == "speaker"


def test_independent_documents_mostly_stay_the_units():
    rng, dates = np.random.default_rng(0), pd.date_range("1995", periods=240, freq="45D")
    trials = (rates(rng.standard_normal(240), date=dates, x=wander(rng, 0.9)) for _ in range(20))
    assert sum(slope(scores)["unit"] == "document" for scores in trials) >= 10  # about 16


def test_the_unit_does_not_depend_on_a_covariates_direction_or_scale():
    rng, years = np.random.default_rng(0), np.arange(1800, 2000)
    presidents = np.arange(200) // 5
    levels, units = rng.standard_normal(40)[presidents] + rng.standard_normal(200), set()
    for values in (years, -years, 2020 - years, years / 100):
        scores = rates(levels, year=values, president=[f"p{n}" for n in presidents])
        units |= {slope(scores, formula)["unit"] for formula in ["smooth(year, k=3)"]}
    assert units == {"president"}


@pytest.mark.parametrize("written", [lambda y: y / 4 + 0.1, lambda y: [f"{v},25%" for v in y]])
def test_a_measurement_is_no_cluster(written):
    rng = np.random.default_rng(0)
    yields = rng.integers(20, size=200)
    levels = rng.standard_normal(20)[yields]
    scores = rates(levels, x=rng.standard_normal(20)[yields], bonds=written(yields), points=yields)
    assert slope(scores, "points")["unit"] == "document"
    del scores.corpus.metadata["points"]
    assert slope(scores)["unit"] == "document"


def test_a_column_that_leaves_a_level_too_few_clusters_gives_way():
    rng, authors = np.random.default_rng(0), np.arange(280) % 56
    parties = authors % 14
    levels = rng.standard_normal(14)[parties] + rng.standard_normal(56)[authors]
    blocs = np.array(list("abbbbbbccccccc"))[parties]
    scores = rates(levels, party=parties, author=authors, x=1 * (parties == 0), bloc=blocs)
    for formula in ("x", "bloc"):
        row = slope(scores, formula)
        assert row["unit"] == "author" and np.isfinite(row["se"])


def test_one_prolific_author_among_many_is_a_cluster():
    rng, authors = np.random.default_rng(0), np.append(np.zeros(80, int), np.arange(1, 901))
    levels, x = rng.standard_normal(980) + 2 * (authors == 0), np.append(0, np.arange(900) % 2)
    assert slope(rates(levels, author=authors, x=x[authors]))["unit"] == "author"


@pytest.mark.parametrize("unit", [False, "author"])
def test_weighted_means_agree_with_a_plain_loop(unit):
    rng, authors = np.random.default_rng(0), np.arange(400) // 4
    weights = rng.gamma(2, size=400) * (np.arange(400) > 0)
    scores = rates(rng.standard_normal(400) + weights / 2, g=authors % 2, author=authors, w=weights)
    table = pmemb.table(scores.mean("g", weights="w", unit=unit))
    y, clusters = scores.documents()["estimate"].to_numpy(), authors if unit else np.arange(400)
    for group in (0, 1):
        w = weights * (authors % 2 == group)
        mean, variance = w @ y / w.sum(), 0
        for cluster in set(clusters):
            variance += ((w * (y - mean))[clusters == cluster].sum() / w.sum()) ** 2
        assert table["estimate"][group] == pytest.approx(mean)
        assert table["se"][group] == pytest.approx(variance**0.5, rel=0.1)
    gap = slope(scores, "g", weights=weights, unit=unit)
    assert gap["estimate"] == pytest.approx(np.diff(table["estimate"])[0])
    for bad in ["nothing", -weights, weights[:9]]:
        with pytest.raises(pmemb.PmembError, match="(?i)weights|no column"):
            scores.mean("g", weights=bad)


def test_a_factor_of_many_levels_has_hc2s_error_and_its_degrees_of_freedom(monkeypatch):
    seen = []
    monkeypatch.setattr(
        "pmemb.scoring.sandwich.student_widths", lambda dof, *_: seen.append(dof) or 1
    )
    scores = rates(np.random.default_rng(0).standard_normal(600), g=np.arange(600) % 50)
    table = pmemb.table(scores.regress("C(g)", unit=False))[1:]
    squares = scores.documents()["estimate"].groupby(np.arange(600) % 50).agg(stats.sem) ** 2
    np.testing.assert_allclose(seen[0][1:], 22)
    assert (table["se"] / np.sqrt(squares[0] + squares[1:]).values).mean() == pytest.approx(1, 0.03)


def test_an_interaction_alone_fits_its_cells_and_a_random_effect_is_pointed_to_unit():
    cells = {"party": np.array(["l", "r"])[np.arange(120) % 2], "era": list("aabbcc") * 20}
    scores = rates(np.random.default_rng(0).standard_normal(120), **cells)
    table = pmemb.table(scores.regress("party:era"))["estimate"]
    means = scores.documents()["estimate"].groupby(list(map(np.array, cells.values()))).mean()
    assert len(table) == 6 and table["Intercept"] == pytest.approx(means["l", "a"])
    assert table["party[T.r]:era[c]"] == pytest.approx(means["r", "c"] - means["l", "c"])
    with pytest.raises(pmemb.PmembError, match="unit=.person."):
        scores.regress("party + (1 | person)")


def test_coefficients_and_their_errors_are_those_of_clustered_least_squares(unseen, scores):
    table, data = pmemb.table(scores.regress("party + year", unit="author")), unseen.metadata
    x = np.column_stack([np.ones(240), data["party"] == "right", data["year"]])
    y = scores.documents()["estimate"].to_numpy()
    parts = np.linalg.pinv(x) * (y - x @ np.linalg.pinv(x) @ y)
    sandwich = np.sqrt(np.square(parts.reshape(3, 40, 6).sum(axis=2)).sum(axis=1))
    assert list(table.index) == ["Intercept", "party[T.right]", "year"]
    np.testing.assert_allclose(table["estimate"], np.linalg.pinv(x) @ y, rtol=1e-5)
    np.testing.assert_allclose(table["se"], sandwich, rtol=0.15)
    assert table["upper"]["party[T.right]"] < 0


def test_means_agree_with_the_regression_and_choose_the_unit(unseen, scores):
    means, slope = scores.mean("party"), pmemb.table(scores.regress("party")).iloc[1]
    expected = scores.documents()["estimate"].groupby(unseen.metadata["party"]).mean()
    np.testing.assert_allclose(pmemb.table(means)["estimate"], expected)
    assert means.attrs["score_unit"] == slope["unit"] == "author"
    gap = means["posterior"]["score"].diff("group")
    assert float(gap.std()) == pytest.approx(slope["se"], rel=0.15)
    assert len(az.summary(means, kind="stats")) == 2


def test_a_mean_carries_the_error_that_its_documents_share(unseen, scores):
    draws = scores.draws(tokens=False).values[0]
    expected = draws[:, unseen.metadata["party"] == "left"].mean(axis=1).std(ddof=1)
    assert pmemb.table(scores.mean("party"))["se_vectors"]["left"] == pytest.approx(expected, 1e-3)
    assert expected > 3 * scores.documents()["se_vectors"].mean() / 120**0.5


def test_groups_of_one_unit_speak_of_their_own_documents(scores):
    with pytest.warns(pmemb.PmembWarning, match="these documents alone"):
        table = pmemb.table(scores.mean(np.arange(240)))
    np.testing.assert_allclose(table["se"], scores.documents()["se"], rtol=0.12)
    with pytest.warns(pmemb.PmembWarning, match="no intervals"):
        table = pmemb.table(scores.regress("C(author)", unit="author"))
    assert table["few_units"].all() and table["lower"].isna().all()


def test_labels_dealt_at_random_are_found_a_tenth_of_the_time(fit, unseen):
    corpus, rng, found = unseen.subset(slice(None)), np.random.default_rng(0), []
    scores = pmemb.score_documents(fit, corpus, (["t0w0", "t0w1", "t0w2"], ["t1w0", "t1w3"]))
    for _ in range(100):
        corpus.metadata["label"] = (rng.permutation(40) % 2).repeat(6)
        row = pmemb.table(scores.regress("label")).loc["label"]
        found.append(row["lower"] > 0 or row["upper"] < 0)
    assert 0.04 <= np.mean(found) <= 0.17


@pytest.fixture(scope="module")
def parties():
    party = np.array(["Federalist"] * 2 + ["Whig"] * 38 + ["Republican"] * 80)
    noise = np.random.default_rng(0).normal(0, 0.5, 120)
    return rates(noise + (party == "Whig"), party=party, at_war=np.arange(120) % 4 > 0)


@pytest.mark.filterwarnings("ignore:The coefficients")
@pytest.mark.parametrize(
    ("formula", "reference"),
    [
        ("party", "Republican"),
        ('C(party, Treatment("Whig"))', "Whig"),
        ("C(`party`, Treatment(reference='Whig'))", "Whig"),
        ("ordered", "Whig"),
    ],
)
def test_the_reference_level_is_the_largest_unless_another_is_asked_for(
    parties, formula, reference
):
    party = parties.corpus.metadata["party"]
    order = ["Whig", "Federalist", "Republican"]
    parties.corpus.metadata["ordered"] = pd.Categorical(party, order)
    result = parties.regress(formula, unit=False)
    table, means = pmemb.table(result), parties.documents()["estimate"].groupby(party).mean()
    assert list(info_of(result).references.values()) == [reference]
    assert list(table["reference"]) == ["", reference, reference]
    assert table["estimate"]["Intercept"] == pytest.approx(means[reference])
    for term, row in table[1:].iterrows():
        level = term.split("[T.")[1].removesuffix("]")
        assert row["estimate"] == pytest.approx(means[level] - means[reference])
        assert np.isfinite(row["se"]) == (level != "Federalist")


def test_no_comparison_with_a_reference_of_two_documents_has_an_interval(parties):
    with pytest.warns(pmemb.PmembWarning, match="no intervals"):
        table = pmemb.table(parties.regress('C(party, Treatment("Federalist"))', unit=False))
    assert table["few_units"].all() and table["lower"].isna().all()


def test_true_is_compared_with_false_and_an_unknown_reference_is_refused(parties):
    assert slope(parties, "at_war", unit=False).name == "at_war[T.True]"
    with pytest.raises(pmemb.PmembError, match="no level 'Tory'"):
        parties.regress('C(party, Treatment("Tory"))')
