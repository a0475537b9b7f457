"""Columns and formulas as people write them give the design that was meant, or say why not."""

import numpy as np
import pandas as pd
import pytest

import pmemb
from pmemb import PmembError, PmembWarning
from pmemb.regression.design.formula import Factor, parse
from pmemb.regression.design.matrix import Design

YEARS = np.arange(1960, 2020)
MONTHS = pd.date_range("2018-07-01", periods=60, freq="MS")


def design(values, formula="x"):
    table = pd.DataFrame({"text": [f"w{n}" for n in range(len(values))], "x": values})
    return Design.read(pmemb.read_corpus(table, min_count=1), formula)[0]


@pytest.mark.parametrize("odd", ["-", "n.d.", "#DIV/0!", "ca. 1900"])
@pytest.mark.parametrize("values", [YEARS, MONTHS.strftime("%Y-%m-%d")])
def test_an_odd_cell_is_dropped_and_told(values, odd):
    with pytest.warns(PmembWarning, match=f"{odd}.* in 1 documents"):
        found = design([odd, *map(str, values[1:])])
    np.testing.assert_array_equal(found.values, design(values[1:]).values)


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["0,5", "−1,25", "2"], [0.5, -1.25, 2]),
        (["1.234,5", "900", "1 100,25"], [1234.5, 900, 1100.25]),
        (["$1,234.50", "$900", "$1,100"], [1234.5, 900, 1100]),
        (["１２．５", "30", "4"], [12.5, 30, 4]),
        (["0,125", "0,250", "1,500"], [0.125, 0.25, 1.5]),
    ],
)
def test_spellings_of_numbers(cells, numbers):
    assert design(cells).values.ravel().tolist() == numbers


def test_what_could_be_either_is_told():
    with pytest.raises(PmembError, match="'1,234' may mark decimals or thousands"):
        design(["1,234", "2,500", "3,100"])
    with pytest.warns(PmembWarning, match=r"'4\+'.*factor"):
        assert design(["1", "2", "3", "4+"]).covariates[0].kind == "category"


@pytest.mark.parametrize("formula", ["x", "smooth(x)"])
@pytest.mark.parametrize(
    ("values", "named"),
    [
        ([9999, *YEARS], "9999"),
        ([0, *YEARS], "0"),
        ([20019, *YEARS], "20019"),
        ([-99] * 20 + [*range(1, 8)] * 5, "-99"),
        ([-99, 99, *range(1, 8)], "-99 or 99"),
        ([pd.Timestamp(0) - pd.DateOffset(years=70), *MONTHS], "1900-01-01"),
    ],
)
def test_a_far_value_is_named(values, named, formula):
    with pytest.raises(PmembError, match=f"x is {named} in"):
        design(values, formula)


def test_a_long_tail_or_two_eras_are_no_far_values():
    design(np.random.default_rng(0).lognormal(size=200))
    design([*range(1800, 1830), *range(1990, 2020)], "smooth(x)")
    design([0] * 59 + [1])


@pytest.mark.parametrize(
    "values",
    [
        MONTHS.strftime("%Y%m%d").astype(int),
        MONTHS.strftime("%Y%m").astype(int),
        MONTHS.strftime("%YM%m"),
        MONTHS.to_period("M"),
        MONTHS.tz_localize("Asia/Tokyo"),
        MONTHS.tz_localize("America/New_York").astype(str),
    ],
)
def test_dates_are_as_written_and_their_own_values_can_be_asked_for(values):
    found, expected = design(values), design(MONTHS).values
    np.testing.assert_array_equal(found.values, expected)
    for value in values[-1], "2023-06-01":
        assert found.encode({"x": value}) == {"x": expected[-1, 0]}


@pytest.mark.parametrize(
    "values", [[20193, 20194, 20201], ["2019-W52", "2020-W01"], [201907011200, 201908011200]]
)
def test_times_that_are_not_read_as_dates_are_told(values):
    with pytest.warns(PmembWarning, match=f"times, such as {values[0]}"):
        design(values)


def test_quarters_years_and_times_of_day():
    quarters = design(["2019Q4", "2020-Q1", "Q2 2020"])
    assert np.diff(quarters.values.ravel()).tolist() == [92, 91]
    years = pd.period_range("2000", periods=5, freq="Y")
    assert design(years).encode({"x": years[-1]}) == {"x": 2004}
    afternoons = design(MONTHS + pd.Timedelta(hours=15))
    assert afternoons.encode({"x": "2018-07-01"}) == {"x": afternoons.values.min()}


@pytest.mark.parametrize(
    ("formula", "remedy"),
    [
        *[(f"age + {square}", "smooth") for square in ["age^2", "age**2", "age*age", "(age)^2"]],
        *[(f"party + {name}", "backticks") for name in ["party-size", "size + party-size"]],
    ],
)
def test_no_term_vanishes(formula, remedy):
    with pytest.raises(PmembError, match=remedy):
        parse(formula)


@pytest.mark.parametrize("name", ["class", "t", "year group", "Nº", "party-size", "_1", "वर्ष", "k"])
def test_any_name_may_stand_in_backticks(name):
    by, year = Factor(name, "category"), Factor("year", "smooth")
    assert parse(f"`{name}`") == [(Factor(name),)] and parse(f"C(`{name}`)") == [(by,)]
    assert parse(f"smooth(`{name}`, k=5)") == [(Factor(name, "smooth", 5),)]
    assert parse(f"smooth(`year`, by=`{name}`)") == [(year,), (by,), (year, by)]


def test_a_line_is_masked_far_past_its_partys_text(text_model):
    years = np.arange(1800, 2040, 2)
    party = np.where((years < 1900) & (years % 4 == 0), "Whig", "Other")
    corpus = text_model.data.subset(slice(None))
    corpus.metadata = pd.DataFrame({"party": party, "year": years})
    regression = pmemb.fit_regression(text_model.on(corpus), "party * year", unit=False)
    rows = pmemb.table(
        regression.at(party="Whig", year=[1850, 2020]).similarity([("t0w0", "t0w1")])
    )
    assert rows["estimate"].isna().tolist() == [False, True]
    assert "0 uses near 'party=Whig, year=2020'" in rows["masked"].iloc[1]


@pytest.mark.filterwarnings("ignore::pmemb.PmembWarning")
def test_an_empty_column_is_refused():
    with pytest.raises(PmembError):
        design([None, "", None])


def test_a_covariate_may_be_called_as_a_column_of_scores_is(speeches):
    """`pmemb score` writes the column ``estimate``, which results have too."""
    corpus = pmemb.read_corpus(speeches.assign(estimate=np.linspace(0, 1, len(speeches))))
    regression = pmemb.fit_regression(pmemb.SGNS(corpus, 5, core=50), "estimate")
    table = pmemb.table(regression.at(estimate=[0.2, 0.8]).similarity([("t0w0", "t0w1")]))
    assert list(table.index.get_level_values("estimate_value")) == [0.2, 0.8]
    drift = regression.drift(["t0w0"], along="estimate", since=0, at=[0.5, 1])
    assert pmemb.table(drift)["estimate"].between(0, 0.5).all()
