import itertools

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytensor.compile import Mode
from scipy import optimize

import pmemb
from pmemb import storage
from pmemb.regression.design.formula import parse
from pmemb.regression.design.matrix import Design
from pmemb.regression.estimator.comparison import Parts, margin, sign_flip_p
from pmemb.reporting.figures.maps import path_of

PAIR = [("t0w2", "t1w0")]
FORMULA = "party + smooth(year, k=6)"


@pytest.fixture(scope="module")
def table(speeches):
    """From 1980 on, t0w2 stands wherever t1w2 did. The label `late` follows the year, no more."""
    rng, year = np.random.default_rng(2), 1960 + np.arange(120) // 3
    text = speeches.text.mask(year >= 1980, speeches.text.str.replace("t1w2", "t0w2"))
    late = rng.random(120) < np.where(year >= 1980, 0.8, 0.2)
    dates = pd.to_datetime(year.astype(str)).strftime("%d %b %Y")
    extra = {"late": late, "date": dates, "twice": 2 * year, "id": [f"d{n}" for n in range(120)]}
    return speeches.assign(text=text, year=year, **extra)


@pytest.fixture(scope="module")
def model(table):
    return pmemb.SGNS(pmemb.read_corpus(table), 5, core=60, subsample=0)


@pytest.fixture(scope="module")
def regression(model):
    return pmemb.fit_regression(model, FORMULA, unit="author")


def test_a_takeover_is_found_dated_and_traced(regression):
    changes = regression.changes(along="year")
    first = changes.iloc[0]
    assert first.name == "t0w2" == changes["effect"].idxmax()
    assert 1978 <= first["when_lower"] <= 1980 <= first["when_upper"] <= 1982
    assert all(word.startswith("t1") for word in first["nearer_after"]) and first["nearer_after"]
    assert not changes.loc[changes["q"] >= 0.1, "nearer_after"].any()
    unchanged = changes.loc[changes["p"] >= 0.1, ["when_lower", "when_upper"]]
    assert len(unchanged) > 40 and (unchanged == [1961, 1999]).all(axis=None)
    before, after = pmemb.table(regression.at(year=[1965, 1995]).similarity(PAIR)).itertuples()
    assert before.upper + 0.15 < after.lower
    gap = pmemb.table(regression.contrast({"year": 1995}, {"year": 1965}).similarity(PAIR)).iloc[0]
    assert gap["lower"] > 0.5 * (after.estimate - before.estimate)
    drift = pmemb.table(regression.drift(["t0w2", "t3w2"], along="year", since=1965)).loc[1995]
    assert drift.loc["t0w2", "lower"] > 0.05 and drift.loc["t3w2", "lower"] == 0


def test_an_effect_has_an_interval_and_a_figure(regression):
    changes = regression.changes(along="year")
    gaps = regression.contrast({"year": 1995}, {"year": 1965}).differences()
    for ranking in (changes, gaps):
        planted, others = ranking.loc["t0w2"], ranking.filter(regex="t[234]", axis=0)
        assert 0.5 * planted["effect"] < planted["effect_lower"] < planted["effect"]
        assert ((others["effect_lower"] < 0) & (others["effect_upper"] > 0)).mean() > 0.85
    figure = pmemb.plots.plot_ranking(changes, 3)
    bars = np.array(figure.axes[0].collections[0].get_segments())[..., 0]
    np.testing.assert_allclose(bars, changes[["shrunk_lower", "shrunk_upper"]][:3])
    listed = [text.get_text() for text in figure.axes[1].texts]
    assert ", ".join(changes.loc["t0w2", "nearer_after"][:3]) in listed
    plt.close(figure)


@pytest.mark.parametrize("size", [0, 0.5, 2])
def test_the_margin_of_a_squared_length_holds(size):
    errors = np.random.default_rng(0).standard_normal((4000, 50)) / 10
    squares = np.square(errors + size * np.eye(50)[0]).sum(axis=1)
    reach = margin(4 * squares / 100, 2 * 50 / 100**2, 1000)
    assert 0.88 < (abs(squares - 0.5 - size**2) < reach).mean() < 0.96  # wide near zero


def test_a_path_runs_from_old_neighbours_to_new(regression):
    levels, word = regression.at(year=[1965, 1995]), np.array([regression.words.index("t0w2")])
    path = path_of(levels, word, 12)
    is_old = np.char.startswith(path.neighbors, "t0")
    toward_new = path.places[~is_old].mean(axis=0) - path.places[is_old].mean(axis=0)
    assert (np.diff(path.draws, axis=1) @ toward_new > 0).all() and path.shown > 0.8
    np.testing.assert_allclose(np.median(path.draws, axis=0), path.stops, atol=0.02)
    figure = pmemb.plots.plot_trajectory(regression, "t0w2", along="year")
    assert {"1960", "1999"} < {text.get_text() for text in figure.axes[0].texts}
    plt.close(figure)
    for bad in [{"along": "party"}, {"along": "year", "at": 1970}]:
        with pytest.raises(pmemb.PmembError, match="category|2 to 20"):
            pmemb.plots.plot_trajectory(regression, "t0w2", **bad)


def test_a_contrast_on_a_line_counts_the_text_near_each_value(model, table):
    gap = pmemb.fit_regression(model, "year", unit=False).contrast({"year": 1980}, {"year": 1960})
    result, near = gap.similarity(PAIR), table["text"][table["year"] < 1968]
    assert pmemb.table(result)["count_first[year=1960]"].item() == near.str.count("t0w2").sum()
    assert (
        f"year=1960 there are {480 * len(near):,} tokens in {len(near)} units"
        in result.attrs["nearby"]
    )


def test_discoveries_come_first_by_their_size(regression):
    changes = regression.changes(along="year")
    n_found = (changes["q"] < 0.1).sum()
    assert n_found > 1 and changes["shrunk_effect"][:n_found].is_monotonic_decreasing
    assert (changes["q"][:n_found] < 0.1).all() and changes["p"][n_found:].is_monotonic_increasing


def test_a_word_that_changes_far_more_than_most_is_not_drawn_flat(regression):
    row = pmemb.table(regression.contrast({"year": 1995}, {"year": 1965}).similarity(PAIR)).iloc[0]
    assert row["shrunk_gap"] == pytest.approx(row["estimate"], rel=0.1)


def test_a_trend_does_not_leak_into_a_label_that_follows_it(model):
    def p(formula):
        contrast = pmemb.fit_regression(model, formula).contrast({"late": True}, {"late": False})
        return contrast.differences(["t0w2"])["p"].item()

    assert p("late") < 1e-4 and p("late + smooth(year)") > 0.05


def test_p_values_are_uniform_where_nothing_differs(regression):
    contrast = regression.contrast({"year": 1975}, {"year": 1965})
    for ranking in (contrast.differences(), regression.changes(along="year")):
        p = ranking["p"].filter(regex="t[234]")  # the other topics' words gained or lost a context
        assert 0.35 < p.median() < 0.65 and (p < 0.1).mean() < 0.2


def test_the_estimate_is_near_the_mode_of_the_declared_model(model):
    regression = pmemb.fit_regression(model, "late")
    declared = regression.pymc_model(["t0w2"])
    outputs = [-declared.logp(), -declared.dlogp()]
    energy = declared.compile_fn(outputs, inputs=declared.value_vars, mode=Mode("py", None))
    shapes = {name: value.shape for name, value in declared.initial_point().items()}
    ends = np.cumsum([np.prod(shape) for shape in shapes.values()])

    def point(flat):
        return {name: x.reshape(shapes[name]) for name, x in zip(shapes, np.split(flat, ends[:-1]))}

    mode = point(
        optimize.minimize(
            lambda x: energy(point(x)), np.zeros(ends[-1]), jac=True, method="L-BFGS-B"
        ).x
    )
    exact = np.diff(mode["beta_late"][0], axis=0)[0]
    fast = regression.at(late=[False, True]).vectors_of(np.array([model.words.index("t0w2")]))
    assert np.linalg.norm(fast[1, 0] - fast[0, 0] - exact) < 0.1 * np.linalg.norm(exact)


@pytest.mark.parametrize("background", ["own", "pooled"])
def test_groups_are_the_regression_on_one_factor(model, background):
    groups = pmemb.fit_groups(model, "late", background=background)
    factor = pmemb.fit_regression(model, "late", background=background)
    for one, other in [
        (groups.contrast(True, False), factor.contrast({"late": True}, {"late": False})),
        (groups, factor.at(late=[False, True])),
    ]:
        a, b = (pmemb.table(each.similarity(PAIR))[["estimate", "se"]] for each in (one, other))
        np.testing.assert_allclose(a, b, rtol=1e-3)


@pytest.mark.parametrize("formula", ["C(era)", "era * party + late", "era + smooth(year, k=6)"])
def test_a_contrast_and_its_levels_add_up(model, formula):
    regression = pmemb.fit_regression(model, formula)
    low, high = pmemb.table(regression.at(era=[0, 2]).similarity(PAIR))["estimate"]
    row = pmemb.table(regression.contrast({"era": 2}, {"era": 0}).similarity(PAIR)).iloc[0]
    assert ("shrunk_gap" in row) == ("smooth" in formula)
    gap = row.get("shrunk_gap", row["estimate"] + row["size_effect"])
    assert gap == pytest.approx(high - low, abs=1e-5)


def test_only_targets_move_unless_all_are_asked_to(model):
    def gap(moving):
        contrast = pmemb.fit_groups(model, "era", moving=moving).contrast(2, 0)
        return pmemb.table(contrast.similarity([("t3w0", "t0w2"), ("t3w0", "t1w2"), PAIR[0]]))[
            "estimate"
        ]

    targets, everything = gap("targets"), gap("all")
    assert targets.iloc[:2].abs().max() < 0.12 and np.isnan(everything.iloc[1])
    assert 0.15 < targets.iloc[2] < everything.iloc[2] - 0.03  # there t1w0 moves toward t0w2 too


def test_neighbors_equal_a_search_of_all_words(model):
    groups = pmemb.fit_groups(model, "era", moving="all")
    others = [word for word in model.words if word != "t0w2"]
    cosines = pmemb.table(groups.similarity([("t0w2", word) for word in others]))["estimate"]
    found = groups.neighbors("t0w2", k=4)
    for era in groups.labels:
        assert list(found.loc[era].index) == list(cosines[era]["t0w2"].nlargest(4).index)


@pytest.mark.parametrize("moving", ["targets", "all"])
def test_a_ranking_takes_any_weights_and_names_what_one_side_owns(model, moving):
    contrast = pmemb.fit_groups(model, "era", moving=moving).contrast({0: -1, 1: -1, 2: 2})
    ranking = contrast.differences()
    assert ranking.index[0] == ranking["effect"].idxmax() == "t0w2"
    assert ranking.attrs["one_sided"] == {"t1w2": 0} and ranking.attrs["b"] == [0, 1]
    assert "almost belongs to 0" in contrast.differences(["t1w2"])["masked"].item()
    for column, sign in [("nearer_a", 1), ("nearer_b", -1)]:
        pairs = [("t0w2", word) for word in ranking.loc["t0w2", column]]
        assert (sign * pmemb.table(contrast.similarity(pairs))["estimate"] > 0).all()
    assert ranking.loc["t0w2", "nearer_a"]


def test_influences_add_up_to_the_standard_error(regression, model):
    contrast = regression.contrast({"party": "left"}, {"party": "right"})
    for source in (contrast, regression.at(year=1990)):
        why = pmemb.explain(source, model.data, lambda fit: fit.similarity(PAIR), unit="author")
        se = pmemb.table(source.similarity(PAIR))["se"].item()
        assert 0.55 * se < np.linalg.norm(why.units["change"]) < 1.1 * se


def test_a_file_holds_the_design_as_data(regression, tmp_path):
    regression.save(tmp_path / "a.nc")
    record = storage.read(tmp_path / "a.nc")
    record["shared"]["diagnostics"]["formula"] = "1 / 0 +* not a formula"
    storage.write(tmp_path / "a.nc", record)
    a, b = (
        source.at(year=[1970, 1990], party=["left", "right"]).similarity(PAIR)
        for source in (regression, pmemb.load(tmp_path / "a.nc"))
    )
    assert a.equals(b) and a["estimate"]["similarity"].dims == ("year", "party", "pair")


def test_dates_as_text_and_missing_values(table):
    corpus = pmemb.read_corpus(table.assign(date=table.date.mask(table.index == 7)))
    with pytest.warns(pmemb.PmembWarning, match="Dropped 1 of 120 .* date"):
        regression = pmemb.fit_regression(
            pmemb.SGNS(corpus, 5, core=60), "smooth(date, by=party, k=4)"
        )
    assert regression.changes(["t0w2"], along="date")["when"].item() == pd.Timestamp("1980")
    curve = pmemb.table(regression.at(date=["1965-06-01", "1995-06-01"]).similarity(PAIR))
    assert curve["estimate"].diff().iloc[1] > 0.15


def test_old_dates_and_odd_names(table):
    old = [f"{year - 500}-01-15" for year in table.year]
    gaps = table.era.mask(table.index == 7)
    corpus = pmemb.read_corpus(table.assign(**{"a/b": old, "era": gaps}))
    with pytest.warns(pmemb.PmembWarning, match="no value for era\\."):
        regression = pmemb.fit_regression(pmemb.SGNS(corpus, 5, core=60), "`a/b` + party * era")
    when = regression.changes(["t0w2"], along="a/b").iloc[0]
    assert 1460 <= when["when"].year < 1500 and (when["when"].month, when["when"].day) == (1, 15)
    curve = regression.at(**{"a/b": old[::100]}).similarity([("t0w2", "t1w0")])
    assert "a_b" in curve["estimate"].dims and "uses" in curve.children


def test_a_span_is_no_surer_than_the_dates_allow(table):
    hours = pd.Timestamp("2020") + pd.to_timedelta(6 * (table.year >= 1980), "h")
    model = pmemb.SGNS(pmemb.read_corpus(table.assign(time=hours)), 5, core=60, subsample=0)
    row = pmemb.fit_regression(model, "time", unit=False).changes(["t0w2"], along="time").iloc[0]
    assert (row["span_lower"], row["span_upper"]) == (pd.Timedelta(0), pd.Timedelta(hours=6))


def test_tied_words_are_warned_of(model):
    tied = model.replace(prior=pmemb.priors.Graph([("t0w0", "t0w1")], 0.3))
    with pytest.warns(pmemb.PmembWarning, match="cannot move together"):
        pmemb.fit_groups(tied, "party")


@pytest.mark.filterwarnings("ignore:.*are duplicates")
@pytest.mark.parametrize("length", [5, 10])
def test_cutting_one_groups_documents_short_changes_no_word(length):
    """Each word has a favourite successor, so near neighbours differ from far ones."""
    rng, pieces = np.random.default_rng(0), []
    for source in range(200):
        words = np.cumsum(np.where(rng.random(600) < 0.3, 1, rng.integers(60, size=600))) % 60
        cuts = range(length, 600, length) if source % 2 else []
        pieces += [([f"w{w}" for w in part], source % 2, source) for part in np.split(words, cuts)]
    corpus = pmemb.read_corpus(pd.DataFrame(pieces, columns=["text", "cut", "source"]))
    groups = pmemb.fit_groups(pmemb.SGNS(corpus, 30, subsample=0), "cut", unit="source")
    assert groups.contrast(0, 1).differences()["q"].min() > 0.1


@pytest.mark.parametrize(("start", "span"), [(1980, 0), (1965, 20)])
def test_a_step_and_a_ramp_are_dated_at_their_middle(speeches, start, span):
    rng, years = np.random.default_rng(0), 1960 + np.arange(120) // 3

    def edit(text, year):
        share = np.clip((year - start) / span, 0, 1) if span else year >= start
        return " ".join("t0w0" if w == "t1w0" and rng.random() < share else w for w in text.split())

    corpus = pmemb.read_corpus(pd.DataFrame({"text": map(edit, speeches.text, years), "y": years}))
    regression = pmemb.fit_regression(pmemb.SGNS(corpus, 10, subsample=0), "smooth(y)")
    row = regression.changes(["t0w0"], along="y").iloc[0]
    assert abs(row["when"] - (start + span / 2)) <= 4 and row["when_upper"] - row["when_lower"] < 16
    assert row["span_lower"] <= span <= row["span_upper"] <= 1.6 * span + 8


@pytest.mark.parametrize("shift", [0, 0.4, 0.7])
def test_the_sign_flip_p_is_near_that_of_every_pattern_of_signs(shift):
    parts = np.random.default_rng(0).standard_normal((14, 4)) + shift
    totals = np.square(np.array(list(itertools.product([1, -1], repeat=14))) @ parts).sum(axis=1)
    p = sign_flip_p(Parts(parts[:, None], np.ones(14), np.empty(0)))
    assert p == pytest.approx((totals >= totals[0]).mean(), abs=0.03)


@given(st.text("ab smoothC()`+*:~,=k1.-|{}'", max_size=16))
def test_any_formula_is_read_or_refused(formula):
    try:
        assert all(factor.name for term in parse(formula) for factor in term)
    except pmemb.PmembError as error:
        assert "formula" in str(error) or "k must" in str(error)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("yaer", "no column 'yaer'"),
        ("year + twice", "year is collinear with twice"),
        ("C(author) + party", "party is collinear with author"),
        ("year + smooth(year)", "collinear"),
        ("id", "120 levels"),
        ("smooth(party)", "needs numbers or dates"),
        ("(year + party) ** 99999", "too many terms"),
        ("text ~ year", "left side"),
        ("print(year)", "cannot hold"),
        ("C(year) * C(author)", "columns"),
    ],
)
def test_bad_formulas_are_refused(model, formula, message):
    with pytest.raises(pmemb.PmembError, match=message):
        Design.read(model.data, formula)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda r: r.at(year=2020), "1960 to 1999"),
        (lambda r: r.at(party="centre"), "no level 'centre'"),
        (lambda r: r.at(era=1), "no covariate 'era'"),
        (lambda r: r.at(year=[]), "from 1 to"),
        (lambda r: r.contrast({"year": 1970}, {"party": "left"}), "same covariates"),
        (lambda r: r.contrast({"year": [1970, 1980]}, {"year": 1990}), "one value"),
        (lambda r: r.changes(along="party"), "is a category"),
    ],
)
def test_bad_values_are_refused(regression, call, message):
    with pytest.raises(pmemb.PmembError, match=message):
        call(regression)
